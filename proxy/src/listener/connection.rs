//! One connection: the handshake, HTTP/1.1 or HTTP/2, and the timers that end it.

use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::{Handler, Listener};
use crate::config::Limits;
use crate::domain::Refusal;

/// How long a connection that is being closed may take to send what it still holds.
const PARTING: Duration = Duration::from_secs(2);

/// The read buffer holds the headers, and a body passes through it in pieces of this size.
const MIN_BUFFER_BYTES: usize = 128 << 10;

#[derive(Default)]
struct Activity {
    begun: AtomicU64,
    finished: AtomicU64,
}

impl Activity {
    /// How many requests there have been, if none is in flight.
    fn at_rest(&self) -> Option<u64> {
        Some(self.finished.load(Relaxed)).filter(|finished| *finished == self.begun.load(Relaxed))
    }
}

impl<H: Handler> Listener<H> {
    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream, address: IpAddr, over_cap: bool) -> Result<()> {
        stream.set_nodelay(true)?;
        let (limits, tls) = {
            let snapshot = self.proxy.snapshot.load();
            (snapshot.settings.limits.clone(), snapshot.tls.clone().filter(|_| self.tls))
        };
        let Some(tls) = tls else { return self.speak(stream, false, address, over_cap, &limits).await };
        let handshake = self.drain.begun.run_until_cancelled(timeout(limits.handshake_timeout, tls.accept(stream)));
        let Some(stream) = Box::pin(handshake).await.transpose()?.transpose()? else { return Ok(()) };
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Box::pin(self.speak(stream, is_http2, address, over_cap, &limits)).await
    }

    async fn speak(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_http2: bool,
        address: IpAddr,
        over_cap: bool,
        limits: &Limits,
    ) -> Result<()> {
        let activity = Arc::new(Activity::default());
        let service = service_fn(|request| {
            let (handler, activity) = (self.handler.clone(), activity.clone());
            let admission = if over_cap { Err(Refusal::TooManyConnections) } else { Ok(()) };
            activity.begun.fetch_add(1, Relaxed);
            // In a task of its own, so that a caller who hangs up cannot stop it between commit and audit.
            self.drain.tasks.spawn(async move {
                let response = handler.handle(request, address, admission).await;
                activity.finished.fetch_add(1, Relaxed);
                response
            })
        });
        let patience = if over_cap { [PARTING; 2] } else { [limits.header_timeout, limits.idle_timeout] };
        if is_http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.timer(TokioTimer::new()).max_concurrent_streams(limits.streams.get());
            builder.max_header_list_size(limits.header_size.try_into().unwrap_or(u32::MAX));
            let connection = Box::pin(builder.serve_connection(TokioIo::new(stream), service));
            self.supervise(connection, http2::Connection::graceful_shutdown, &activity, patience, over_cap).await
        } else {
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(limits.header_timeout).keep_alive(!over_cap);
            builder.max_header_size(limits.header_size).max_buf_size(limits.header_size.max(MIN_BUFFER_BYTES));
            let connection = Box::pin(builder.serve_connection(TokioIo::new(stream), service));
            self.supervise(connection, http1::Connection::graceful_shutdown, &activity, patience, over_cap).await
        }
    }

    /// Drives a connection until it ends, stays silent too long, or the listener drains.
    async fn supervise<C: Future<Output = hyper::Result<()>>>(
        &self,
        mut connection: Pin<Box<C>>,
        shut_down: fn(Pin<&mut C>),
        activity: &Activity,
        [first_request, later_requests]: [Duration; 2],
        over_cap: bool,
    ) -> Result<()> {
        let mut draining = pin!(self.drain.begun.cancelled());
        let (mut patience, mut seen) = (first_request, Some(0));
        loop {
            tokio::select! {
                biased;
                ended = &mut connection => return Ok(ended?),
                () = &mut draining => break,
                () = sleep(patience) => {}
            }
            let now = activity.at_rest();
            if over_cap || (now.is_some() && now == seen) {
                break;
            }
            (patience, seen) = (later_requests, now);
        }
        shut_down(connection.as_mut());
        loop {
            let was_at_rest = activity.at_rest();
            match timeout(PARTING, &mut connection).await {
                Ok(ended) => return Ok(ended?),
                Err(_) if over_cap || was_at_rest.is_some_and(|count| activity.at_rest() == Some(count)) => {
                    return Ok(());
                }
                Err(_) => {}
            }
        }
    }
}
