//! The project's only `unsafe`: what we need of librdkafka and its threads that the `rdkafka` crate does not wrap.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_void},
    ops::Deref,
    ptr, slice,
    time::{Duration, UNIX_EPOCH},
};

use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message,
    admin::AdminClient,
    bindings as sys,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    message::BorrowedMessage,
    producer::{BaseProducer, Producer, ProducerContext, ThreadedProducer},
};

use super::login::Token;
use crate::eventing::kafka::{Header, Record};

/// Called on librdkafka's threads with its queue locked: it must not block, panic or call librdkafka.
pub type Doorbell = &'static (dyn Fn() + Sync);

/// A producer that rings when it has reports, so that no thread has to wait in `poll`.
pub struct RingingProducer<C: ProducerContext> {
    pub client: Enrolled<BaseProducer<C>>,
    queue: *mut sys::rd_kafka_queue_t,
    _doorbell: Box<Doorbell>,
}

// SAFETY: librdkafka's queue handles may be used from any thread.
unsafe impl<C: ProducerContext> Send for RingingProducer<C> {}

impl<C: ProducerContext> RingingProducer<C> {
    pub fn new(client: Enrolled<BaseProducer<C>>, doorbell: Doorbell) -> Self {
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

/// A client that keeps one librdkafka handle for all its life.
pub trait Native {
    fn handle(&self) -> *mut sys::rd_kafka_t;
}

impl<C: ProducerContext> Native for BaseProducer<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ProducerContext + 'static> Native for ThreadedProducer<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ConsumerContext> Native for BaseConsumer<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ClientContext> Native for AdminClient<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.inner().native_ptr()
    }
}

/// The living clients that take OAUTHBEARER tokens. The crate's own way drops a token's extensions.
pub struct Roll(Mutex<Vec<*mut sys::rd_kafka_t>>);

// SAFETY: librdkafka's client handles may be used from any thread.
unsafe impl Sync for Roll {}

/// A client that leaves its roll, if it is on one, before it is destroyed.
pub struct Enrolled<C: Native> {
    client: C,
    roll: Option<&'static Roll>,
}

impl Roll {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn set_token(&self, token: &Token) {
        let (value, principal) = (c_string(&token.value), c_string(&token.principal));
        let extensions: Vec<_> = token.extensions.iter().map(|text| c_string(text)).collect();
        let mut extensions: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
        let expires = token.expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        // librdkafka counts it in microseconds.
        let expires = expires.min(i64::MAX as u128 / 2000) as i64;
        for &client in &*self.0.lock() {
            let mut why = [0; 256];
            // SAFETY: a client is alive while it is on the locked roll. Each length is its array's, each text is a
            // C string that is copied. `why` is not passed on, since it may quote the token.
            unsafe {
                let code = sys::rd_kafka_oauthbearer_set_token(
                    client,
                    value.as_ptr(),
                    expires,
                    principal.as_ptr(),
                    extensions.as_mut_ptr(),
                    extensions.len(),
                    why.as_mut_ptr(),
                    why.len(),
                );
                if code != sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
                    sys::rd_kafka_oauthbearer_set_token_failure(
                        client,
                        c"the token has expired, or has an illegal character".as_ptr(),
                    );
                }
            }
        }
    }

    /// Each client reports it as an authentication error, and keeps the token that it has.
    pub fn report_no_token(&self, why: &str) {
        let why = c_string(why);
        for &client in &*self.0.lock() {
            // SAFETY: a client is alive while it is on the locked roll, and the text is a C string that is copied.
            unsafe { sys::rd_kafka_oauthbearer_set_token_failure(client, why.as_ptr()) };
        }
    }
}

impl<C: Native> Enrolled<C> {
    pub fn new(client: C, roll: Option<&'static Roll>) -> Self {
        if let Some(roll) = roll {
            roll.0.lock().push(client.handle());
        }
        Self { client, roll }
    }
}

impl<C: Native> Deref for Enrolled<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.client
    }
}

impl<C: Native> Drop for Enrolled<C> {
    fn drop(&mut self) {
        if let Some(roll) = self.roll {
            roll.0.lock().retain(|handle| *handle != self.client.handle());
        }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// Runs `create` so that the threads which it starts do not preempt the thread that wakes them.
///
/// librdkafka wakes a broker's thread for each record. If that thread took the core at once, it would send a wave
/// as several small requests, and then spin until the first was answered.
pub fn without_preemption<T>(create: impl FnOnce() -> T) -> T {
    set_batch_policy(true);
    let created = create();
    set_batch_policy(false);
    created
}

#[cfg(target_os = "linux")]
fn set_batch_policy(batch: bool) {
    let policy = if batch { libc::SCHED_BATCH } else { libc::SCHED_OTHER };
    // SAFETY: it only reads the parameter, for which zero is valid. If it is not allowed, nothing changes.
    unsafe { libc::pthread_setschedparam(libc::pthread_self(), policy, &std::mem::zeroed()) };
}

#[cfg(not(target_os = "linux"))]
fn set_batch_policy(_: bool) {}

/// Gives the system the memory that librdkafka has freed. glibc would keep a burst's worth for each of its threads.
pub fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it may be called from any thread at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// A message's content. The crate's own header reader panics on a name that is not UTF-8, which anyone can write.
pub fn record<'a>(message: &'a BorrowedMessage<'_>) -> Record<'a> {
    let (mut list, mut headers) = (ptr::null_mut(), Vec::with_capacity(12));
    let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
    let found = sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
    // SAFETY: the list and all that it points to belong to the message, which is alive for the borrow.
    unsafe {
        let has_headers = sys::rd_kafka_message_headers(message.ptr(), &mut list) == found;
        while has_headers
            && sys::rd_kafka_header_get_all(list, headers.len(), &mut name, &mut value, &mut size) == found
        {
            let value = (!value.is_null()).then(|| slice::from_raw_parts(value.cast::<u8>(), size).into());
            headers.push(Header { name: CStr::from_ptr(name).to_string_lossy(), value });
        }
    }
    Record { key: message.key().map(Into::into), headers, value: message.payload().map(Into::into) }
}
