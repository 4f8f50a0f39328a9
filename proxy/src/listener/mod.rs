//! Accepts connections, within their cap, until told to drain.

mod connection;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use workers::{Workers, runtime};

use crate::domain::{Gauge, Refusal};
use crate::pipeline::{Drain, Proxy, Remote, ResponseBody};

/// Past the cap, this many more connections are kept just long enough to answer 503. Further ones are closed.
const REFUSING_CONNECTIONS: usize = 256;

/// `accept` fails when descriptors run out; trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub trait Handler: Send + Sync + 'static {
    /// `gone` fires if the caller hangs up first.
    fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        remote: Remote,
        admission: Result<(), Refusal>,
        gone: CancellationToken,
    ) -> impl Future<Output = Response<ResponseBody>> + Send;
}

impl Handler for Proxy {
    fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        remote: Remote,
        admission: Result<(), Refusal>,
        gone: CancellationToken,
    ) -> impl Future<Output = Response<ResponseBody>> + Send {
        self.serve(request, remote, admission, gone)
    }
}

pub struct Listener<H> {
    /// Gives the limits and the certificate in force.
    pub proxy: Arc<Proxy>,
    pub handler: Arc<H>,
    pub drain: Drain,
    pub workers: Workers,
    /// Use the snapshot's certificate, if it has one.
    pub tls: bool,
}

impl<H: Handler> Listener<H> {
    pub fn spawn(self, socket: TcpListener) {
        self.drain.tasks.clone().spawn(Arc::new(self).accept(socket));
    }

    async fn accept(self: Arc<Self>, socket: TcpListener) {
        let (serving, refusing) = (Gauge::default(), Gauge::default());
        while let Some(accepted) = self.drain.begun.run_until_cancelled(socket.accept()).await {
            let (stream, address) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let place = serving.enter(self.proxy.snapshot.load().settings.limits.connections.get() as usize);
            let over_cap = place.is_none();
            let Some(place) = place.or_else(|| refusing.enter(REFUSING_CONNECTIONS)) else { continue };
            let listener = self.clone();
            // Taken off this runtime, for the worker's to pick up.
            let stream = stream.into_std();
            let serve = async move {
                if let Err(error) = listener.serve(stream, address.ip(), over_cap).await {
                    tracing::debug!(%address, "connection ended: {error}");
                }
                drop(place);
            };
            self.drain.tasks.spawn_on(serve, &self.workers.next());
        }
    }
}
