//! One connection's life: HTTP/1.1 or HTTP/2, until it is closed, idle or drained.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use hyper::{
    Request, Version,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{
    Gateway,
    answers::Response,
    gateway::Role,
    socket::Socket,
    tls::{self, Opened},
};
use crate::telemetry::Phase;

/// 64 KiB of attributes, and the rest of a request's head.
const MAX_HEAD_BYTES: usize = 96 << 10;
const MAX_HEADERS: usize = 1100;

const HTTP2_STREAMS: u32 = 100;
const HTTP2_STREAM_WINDOW: u32 = 32 << 10;

/// How long a closing connection may stay quiet. A request that is already on the wire arrives within it.
pub const GRACE: Duration = Duration::from_secs(1);

/// What a connection may buffer outside the byte budget. A few get the room to be fast, and the rest the least.
#[derive(Clone, Copy)]
pub struct Buffers {
    max_read: usize,
    http2_window: u32,
}

impl Buffers {
    pub const ROOMY: Self = Self { max_read: MAX_HEAD_BYTES, http2_window: HTTP2_STREAMS * HTTP2_STREAM_WINDOW };
    pub const TIGHT: Self = Self { max_read: (8 << 10) - 1, http2_window: 65_535 };
}

pub async fn serve(gateway: &'static Gateway, stream: TcpStream, role: Role, buffers: Buffers) {
    let opened = match gateway.certificates.as_ref().filter(|_| role != Role::Admin) {
        Some(certificates) => Box::pin(tls::open(gateway, certificates, stream, role)).await,
        None => Some(Opened::Plain(stream, role)),
    };
    match opened {
        Some(Opened::Plain(stream, role)) => speak(gateway, stream, role, buffers).await,
        Some(Opened::Secure(stream, role)) => speak(gateway, stream, role, buffers).await,
        None => {}
    }
}

async fn speak<S>(gateway: &'static Gateway, stream: S, role: Role, buffers: Buffers)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let mut builder = Builder::new(TokioExecutor::new());
    // Without `half_close`, a client that has finished sending and says so would get no answer.
    builder.http1().max_buf_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS).half_close(true);
    builder
        .http2()
        .max_header_list_size(MAX_HEAD_BYTES as u32)
        .max_concurrent_streams(HTTP2_STREAMS)
        .initial_stream_window_size(HTTP2_STREAM_WINDOW)
        .initial_connection_window_size(buffers.http2_window);

    let activity = Arc::new(Activity::new());
    let socket = TokioIo::new(Socket::new(stream, buffers.max_read, activity.clone()));
    let service = service_fn(|request| answer(gateway, request, role, Busy::new(activity.clone())));
    let mut connection = pin!(builder.serve_connection(socket, service));

    let drained = async {
        gateway.lifecycle.reached(if role == Role::Admin { Phase::Stopped } else { Phase::DrainingHttp }).await;
        // hyper would close an idle connection at once, under a request that has just been sent.
        activity.quiet_from_now(GRACE).await;
    };
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = activity.quiet_from_now(role.patience(gateway)) => {}
        () = activity.go_away.notified() => {}
        () = drained => {}
    }
    activity.dismissed.store(true, SeqCst);
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        _ = connection => {}
        () = activity.quiet_from_now(GRACE) => {}
    }
}

async fn answer(
    gateway: &'static Gateway,
    request: Request<Incoming>,
    role: Role,
    busy: Busy,
) -> Result<Response, Infallible> {
    let version = request.version();
    let mut response = gateway.answer(request, role).await;
    if role.is_brief() || gateway.lifecycle.phase() != Phase::Serving {
        match version {
            Version::HTTP_2 => busy.0.go_away.notify_one(),
            _ => drop(response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"))),
        }
    }
    Ok(response)
}

/// One clock for idle connections, slow request heads and unread answers, none of which hyper times by itself.
pub struct Activity {
    opened: Instant,
    requests: AtomicUsize,
    /// Milliseconds from `opened` to the end of the last request.
    last_request: AtomicU64,
    go_away: Notify,
    dismissed: AtomicBool,
}

impl Activity {
    fn new() -> Self {
        let (requests, last_request, go_away, dismissed) = Default::default();
        Self { opened: Instant::now(), requests, last_request, go_away, dismissed }
    }

    /// Whether we chose to close the connection between requests.
    pub fn is_dismissed(&self) -> bool {
        self.dismissed.load(SeqCst)
    }

    /// Ends when there has been no request for `span`.
    async fn quiet_from_now(&self, span: Duration) {
        let mut due = Instant::now() + span;
        while due > Instant::now() {
            sleep_until(due).await;
            due = match self.requests.load(SeqCst) {
                0 => self.opened + Duration::from_millis(self.last_request.load(SeqCst)) + span,
                _ => Instant::now() + span,
            };
        }
    }
}

/// A request in progress.
struct Busy(Arc<Activity>);

impl Busy {
    fn new(activity: Arc<Activity>) -> Self {
        activity.requests.fetch_add(1, SeqCst);
        Self(activity)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.last_request.store(self.0.opened.elapsed().as_millis() as u64, SeqCst);
        self.0.requests.fetch_sub(1, SeqCst);
    }
}
