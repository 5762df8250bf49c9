//! The project's only `unsafe`: parts of librdkafka that the `rdkafka` crate does not wrap.
#![allow(unsafe_code)]

use std::{ffi::c_void, ptr, time::Duration};

use rdkafka::{
    bindings as sys,
    message::BorrowedMessage,
    producer::{BaseProducer, Producer, ProducerContext},
};

/// Called on librdkafka's threads with its queue locked: it must not block, panic or call librdkafka.
pub type Doorbell = &'static (dyn Fn() + Sync);

/// A producer that rings when it has reports, so that no thread has to wait in `poll`.
pub struct RingingProducer<C: ProducerContext> {
    pub client: BaseProducer<C>,
    queue: *mut sys::rd_kafka_queue_t,
    _doorbell: Box<Doorbell>,
}

// SAFETY: librdkafka's queue handles may be used from any thread.
unsafe impl<C: ProducerContext> Send for RingingProducer<C> {}

impl<C: ProducerContext> RingingProducer<C> {
    pub fn new(client: BaseProducer<C>, doorbell: Doorbell) -> Self {
        unsafe extern "C" fn ring(_: *mut sys::rd_kafka_t, doorbell: *mut c_void) {
            // SAFETY: it is the box below, which lives until `drop` has removed this callback.
            unsafe { (*doorbell.cast::<Doorbell>())() }
        }
        let mut doorbell = Box::new(doorbell);
        // SAFETY: the client is alive, and outlives the handle, which `drop` destroys.
        let queue = unsafe {
            let queue = sys::rd_kafka_queue_get_main(client.client().native_ptr());
            sys::rd_kafka_queue_cb_event_enable(queue, Some(ring), (&raw mut *doorbell).cast());
            queue
        };
        Self { client, queue, _doorbell: doorbell }
    }

    /// Runs the context's callbacks for all that is queued. The bell rings only when an empty queue fills.
    pub fn serve(&self) {
        // SAFETY: the handle is alive until `drop`.
        while unsafe { sys::rd_kafka_queue_length(self.queue) } > 0 {
            self.client.poll(Duration::ZERO);
        }
    }

    #[cfg(feature = "fault-injection")]
    pub fn raise_fatal_error(&self) {
        let code = sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
        // SAFETY: the client is alive and the reason is a C string.
        unsafe { sys::rd_kafka_test_fatal_error(self.client.client().native_ptr(), code, c"injected".as_ptr()) };
    }
}

impl<C: ProducerContext> Drop for RingingProducer<C> {
    fn drop(&mut self) {
        // SAFETY: the handle is alive and not used again. Removing the callback takes the lock that it runs under.
        unsafe {
            sys::rd_kafka_queue_cb_event_enable(self.queue, None, ptr::null_mut());
            sys::rd_kafka_queue_destroy(self.queue);
        }
    }
}

/// Whether librdkafka knows of an attempt that may have reached the log. It can miss one; see `Report::of`.
pub fn possibly_persisted(message: &BorrowedMessage<'_>) -> bool {
    // SAFETY: the message is alive for the borrow.
    let status = unsafe { sys::rd_kafka_message_status(message.ptr()) };
    status != sys::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED
}
