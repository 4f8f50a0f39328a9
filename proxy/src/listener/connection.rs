//! One connection: the handshake, HTTP/1.1 or HTTP/2, and the timers that end it.

use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Either};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use super::{Handler, Listener};
use crate::config::Limits;
use crate::credential::ClientCertificate;
use crate::domain::Refusal;
use crate::pipeline::Remote;

/// How long a connection that is being closed may take to send what it still holds.
const PARTING: Duration = Duration::from_secs(2);

/// The read buffer holds the headers, and a body passes through it in pieces of this size.
const MIN_BUFFER_BYTES: usize = 128 << 10;

#[derive(Default)]
struct Activity {
    begun: AtomicU64,
    finished: AtomicU64,
    /// Bytes have come since the last response, so a request's headers are on their way.
    heard: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    /// Waiting, after this many requests.
    Headers(u64),
    Idle(u64),
}

/// A request, until its response is made or its stream has ended.
struct Serving(Arc<Activity>);

impl Serving {
    fn begin(activity: &Arc<Activity>) -> Self {
        activity.begun.fetch_add(1, Relaxed);
        Self(activity.clone())
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.heard.store(false, Relaxed);
        self.0.finished.fetch_add(1, Relaxed);
    }
}

impl Activity {
    fn phase(&self) -> Phase {
        match self.finished.load(Relaxed) {
            finished if finished != self.begun.load(Relaxed) => Phase::Serving,
            finished if finished == 0 || self.heard.load(Relaxed) => Phase::Headers(finished),
            finished => Phase::Idle(finished),
        }
    }
}

impl<H: Handler> Listener<H> {
    pub(super) async fn serve(
        self: Arc<Self>,
        stream: std::io::Result<std::net::TcpStream>,
        address: IpAddr,
        over_cap: bool,
    ) -> Result<()> {
        let stream = TcpStream::from_std(stream?)?;
        stream.set_nodelay(true)?;
        let (limits, tls) = {
            let snapshot = self.proxy.snapshot.load();
            (snapshot.settings.limits.clone(), snapshot.tls.clone().filter(|_| self.tls))
        };
        let Some(tls) = tls else {
            return self.speak(stream, false, Remote { address, certificate: None }, over_cap, &limits).await;
        };
        let handshake = self.drain.begun.run_until_cancelled(timeout(limits.handshake_timeout, tls.accept(stream)));
        let Some(stream) = Box::pin(handshake).await.transpose()?.transpose()? else { return Ok(()) };
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let certificate = stream.get_ref().1.peer_certificates().and_then(ClientCertificate::new).map(Arc::new);
        Box::pin(self.speak(stream, is_http2, Remote { address, certificate }, over_cap, &limits)).await
    }

    async fn speak(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_http2: bool,
        remote: Remote,
        over_cap: bool,
        limits: &Limits,
    ) -> Result<()> {
        let activity = Arc::new(Activity::default());
        let service = service_fn(|request| {
            let (handler, serving, remote) = (self.handler.clone(), Serving::begin(&activity), remote.clone());
            let admission = if over_cap { Err(Refusal::TooManyConnections) } else { Ok(()) };
            let gone = CancellationToken::new();
            let waiting = gone.clone().drop_guard();
            // In a task of its own, so that a caller who hangs up cannot stop it between commit and audit.
            let response = self.drain.tasks.spawn(async move {
                Box::pin(handler.handle(request, remote, admission, gone)).await.map(|body| match body {
                    Either::Right(stream) => Either::Right(stream.inspect_frame(move |_| _ = &serving).boxed_unsync()),
                    whole => whole,
                })
            });
            response.inspect(|_| _ = waiting.disarm())
        });
        if is_http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.timer(TokioTimer::new()).max_concurrent_streams(limits.streams.get());
            builder.max_header_list_size(limits.header_size.try_into().unwrap_or(u32::MAX));
            let connection = Box::pin(builder.serve_connection(TokioIo::new(stream), service));
            self.supervise(connection, http2::Connection::graceful_shutdown, &activity, limits, over_cap).await
        } else {
            let mut builder = http1::Builder::new();
            // hyper's own header timer would also run while the connection is idle.
            builder.header_read_timeout(None).keep_alive(!over_cap);
            builder.max_header_size(limits.header_size).max_buf_size(limits.header_size.max(MIN_BUFFER_BYTES));
            let listening = activity.clone();
            let stream = InspectReader::new(stream, move |_| listening.heard.store(true, Relaxed));
            let connection = Box::pin(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
            self.supervise(connection, http1::UpgradeableConnection::graceful_shutdown, &activity, limits, over_cap)
                .await
        }
    }

    /// Drives a connection until it ends, waits too long in one phase, or the listener drains.
    async fn supervise<C: Future<Output = hyper::Result<()>>>(
        &self,
        mut connection: Pin<Box<C>>,
        shut_down: fn(Pin<&mut C>),
        activity: &Activity,
        limits: &Limits,
        over_cap: bool,
    ) -> Result<()> {
        let look_every = if over_cap { PARTING } else { limits.header_timeout.min(limits.idle_timeout) / 4 };
        let mut draining = pin!(self.drain.begun.cancelled());
        let (mut phase, mut since) = (Phase::Headers(0), Instant::now());
        let parting = loop {
            tokio::select! {
                biased;
                ended = &mut connection => return Ok(ended?),
                () = &mut draining => break limits.header_timeout,
                () = sleep(look_every) => {}
            }
            if activity.phase() != phase {
                (phase, since) = (activity.phase(), Instant::now());
            }
            match phase {
                _ if over_cap => break PARTING,
                Phase::Headers(_) if since.elapsed() >= limits.header_timeout => return Ok(()),
                Phase::Idle(_) if since.elapsed() >= limits.idle_timeout => break PARTING,
                _ => {}
            }
        };
        shut_down(connection.as_mut());
        loop {
            let before = activity.phase();
            match timeout(parting, &mut connection).await {
                Ok(ended) => return Ok(ended?),
                Err(_) if over_cap || (before != Phase::Serving && before == activity.phase()) => return Ok(()),
                Err(_) => {}
            }
        }
    }
}
