//! The project's only `unsafe`: what we need of librdkafka and its threads that the `rdkafka` crate does not wrap.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    iter,
    ops::Deref,
    ptr, slice,
    time::{Duration, UNIX_EPOCH},
};

use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message, TopicPartitionList,
    admin::AdminClient,
    bindings as sys,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    message::BorrowedMessage,
    producer::{BaseProducer, Producer, ProducerContext, ThreadedProducer},
};

use super::{
    context::{Callbacks, Context},
    login::Token,
};
use crate::eventing::kafka::{Header, Record};

/// Called on librdkafka's threads with its queue locked: it must not block, panic or call librdkafka.
pub type Waker = &'static (dyn Fn() + Sync);

/// A producer that calls a [`Waker`] when it has events, so that no thread has to wait in `poll`.
pub struct WakingProducer<C: ProducerContext> {
    client: Registered<BaseProducer<C>>,
    queue: *mut sys::rd_kafka_queue_t,
}

// SAFETY: librdkafka's queue handles may be used from any thread.
unsafe impl<C: ProducerContext> Send for WakingProducer<C> {}

impl<S: Callbacks> WakingProducer<Context<S>>
where
    Context<S>: ProducerContext,
{
    pub fn new(client: Registered<BaseProducer<Context<S>>>, waker: &'static Waker) -> Self {
        unsafe extern "C" fn wake(_: *mut sys::rd_kafka_t, waker: *mut c_void) {
            // SAFETY: it is the `&'static Waker` below.
            unsafe { (*waker.cast::<Waker>())() }
        }
        unsafe extern "C" fn throttle<S: Callbacks>(
            _: *mut sys::rd_kafka_t,
            _: *const c_char,
            broker: i32,
            millis: c_int,
            context: *mut c_void,
        ) {
            // SAFETY: the crate sets a client's opaque pointer to its context, which outlives the client.
            unsafe { &*context.cast::<Context<S>>() }.0.throttle(broker, Duration::from_millis(millis as u64));
        }
        // SAFETY: the client is alive, and outlives the queue handle, which `drop` destroys. The config is the
        // client's own, and its throttle callback is read only on a throttled response, to a request not yet made.
        let queue = unsafe {
            sys::rd_kafka_conf_set_throttle_cb(sys::rd_kafka_conf(client.handle()).cast_mut(), Some(throttle::<S>));
            let queue = sys::rd_kafka_queue_get_main(client.handle());
            sys::rd_kafka_queue_cb_event_enable(queue, Some(wake), ptr::from_ref(waker).cast_mut().cast());
            queue
        };
        Self { client, queue }
    }

    pub fn producer(&self) -> &BaseProducer<Context<S>> {
        &self.client
    }

    /// Runs the callbacks for all that is queued, since the waker is called only when an empty queue fills.
    /// Returns whether there was anything.
    pub fn poll(&self) -> bool {
        // SAFETY: the handle is alive until `drop`.
        let has_events = || unsafe { sys::rd_kafka_queue_length(self.queue) } > 0;
        iter::from_fn(|| has_events().then(|| self.client.poll(Duration::ZERO))).count() > 0
    }

    /// Blocks for one request. The crate can ask only about one topic, or about every topic of the cluster.
    pub fn fetch_metadata<'a>(&self, topics: impl Iterator<Item = &'a str>, timeout: Duration) {
        let (client, mut metadata) = (self.client.handle(), ptr::null());
        // SAFETY: the client is alive, each name is copied, and whatever is returned is destroyed once unless it is null.
        unsafe {
            let open = |name| sys::rd_kafka_topic_new(client, c_string(name).as_ptr(), ptr::null_mut());
            let handles: Vec<_> = topics.map(open).filter(|handle| !handle.is_null()).collect();
            // With no topic open, librdkafka would ask about them all.
            if !handles.is_empty() {
                sys::rd_kafka_metadata(client, 0, ptr::null_mut(), &mut metadata, timeout.as_millis() as i32);
            }
            (!metadata.is_null()).then(|| sys::rd_kafka_metadata_destroy(metadata));
            handles.into_iter().for_each(|handle| sys::rd_kafka_topic_destroy(handle));
        }
    }

    /// Runs `produce` with the partition paused, so that its records go out in one request. It waits twice for
    /// librdkafka's main thread, which does no I/O.
    pub fn while_paused<T>(&self, topic: &str, partition: i32, produce: impl FnOnce() -> T) -> T {
        let mut list = TopicPartitionList::new();
        list.add_partition(topic, partition);
        // SAFETY: the client and the list are alive.
        unsafe { sys::rd_kafka_pause_partitions(self.client.handle(), list.ptr()) };
        let produced = produce();
        // SAFETY: as above.
        unsafe { sys::rd_kafka_resume_partitions(self.client.handle(), list.ptr()) };
        // Resuming does not wake the broker's thread. A flush does, even one that does not wait.
        let _ = self.client.flush(Duration::ZERO);
        produced
    }

    pub fn inject_fatal_error(&self) {
        let code = sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
        // SAFETY: the client is alive and the reason is a C string.
        unsafe { sys::rd_kafka_test_fatal_error(self.client.handle(), code, c"injected".as_ptr()) };
    }
}

impl<C: ProducerContext> Drop for WakingProducer<C> {
    fn drop(&mut self) {
        // SAFETY: the handle is alive and not used again. Removing the callback takes the lock that it runs under.
        unsafe {
            sys::rd_kafka_queue_cb_event_enable(self.queue, None, ptr::null_mut());
            sys::rd_kafka_queue_destroy(self.queue);
        }
    }
}

/// Whether librdkafka knows of an attempt that may have reached the log. It can miss a retried one.
pub fn possibly_persisted(message: &BorrowedMessage<'_>) -> bool {
    // SAFETY: the message is alive for the borrow.
    let status = unsafe { sys::rd_kafka_message_status(message.ptr()) };
    status != sys::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED
}

/// # Safety
///
/// `handle` must return the same live librdkafka client for as long as the value lives.
pub unsafe trait Native {
    fn handle(&self) -> *mut sys::rd_kafka_t;
}

macro_rules! native {
    ($client:ident<$context:path>, $inner:ident) => {
        // SAFETY: each of the crate's clients owns one handle, and destroys it only when dropped.
        unsafe impl<C: $context + 'static> Native for $client<C> {
            fn handle(&self) -> *mut sys::rd_kafka_t {
                self.$inner().native_ptr()
            }
        }
    };
}
native!(BaseProducer<ProducerContext>, client);
native!(ThreadedProducer<ProducerContext>, client);
native!(BaseConsumer<ConsumerContext>, client);
native!(AdminClient<ClientContext>, inner);

/// The live clients, to give OAUTHBEARER tokens to. The crate's own way drops a token's extensions.
pub struct ClientRegistry(Mutex<Vec<*mut sys::rd_kafka_t>>);

// SAFETY: librdkafka's client handles may be used from any thread.
unsafe impl Sync for ClientRegistry {}

/// Unregisters itself from token renewal when dropped.
pub struct Registered<C> {
    // Dropped before the client.
    _registration: Registration,
    client: C,
}

struct Registration(&'static ClientRegistry, usize);

impl ClientRegistry {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn register<C: Native>(&'static self, client: C) -> Registered<C> {
        self.0.lock().push(client.handle());
        Registered { _registration: Registration(self, client.handle().addr()), client }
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
            // SAFETY: a client is alive while it is in the locked registry. Each length is its array's, each text is a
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
}

impl<C> Deref for Registered<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.client
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.0.lock().retain(|handle| handle.addr() != self.1);
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// Runs `create` so that the threads which it starts do not preempt the thread that wakes them.
///
/// librdkafka wakes a broker's thread for each record. If that thread took the core at once, it would send a batch
/// as several small requests, and then spin until the first had its response.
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
