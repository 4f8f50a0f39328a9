//! The way to an agent: its URL, pooled connections, and the key that the proxy signs with.

mod pool;
mod tls;
mod url;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header};
use http_body_util::Full;
use tokio::sync::SemaphorePermit;

pub use pool::{Origin, Pool, Stream};
pub use tls::{ClientTls, MAX_PEM_BYTES, every_version, read_certificates, read_private_key, read_roots};
pub use url::{is_loopback, leads_to, parse_url};

use crate::credential::Signer;
use crate::domain::{Name, Refusal};
use crate::route::read_body;

pub struct Upstream {
    pub pool: Arc<Pool>,
    pub host: HeaderValue,
    pub url: Uri,
    pub timeout: Duration,
    /// A caller's WebSocket is carried on by one to the upstream.
    pub websocket: bool,
    /// Absent for an agent that cannot sign.
    pub signer: Option<Signer>,
    pub peer_signers: HashMap<Name, Signer>,
}

pub struct Outgoing {
    pub method: Method,
    pub target: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Incoming {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub enum SendError {
    NothingSent(Refusal),
    MayHaveRun(Refusal),
}

impl SendError {
    pub fn into_refusal(self) -> Refusal {
        let (Self::NothingSent(refusal) | Self::MayHaveRun(refusal)) = self;
        refusal
    }
}

impl Upstream {
    /// An upstream that signs nothing.
    pub fn new(pool: Arc<Pool>, url: Uri, timeout: Duration) -> Option<Self> {
        let host = url.authority()?.as_str().parse().ok()?;
        Some(Self { pool, host, url, timeout, websocket: true, signer: None, peer_signers: HashMap::new() })
    }

    pub fn signer_for(&self, peer: &str) -> Option<&Signer> {
        self.peer_signers.get(peer).or(self.signer.as_ref())
    }

    /// A place among the requests in flight, so that one slow upstream cannot hold them all.
    pub fn reserve(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        self.pool.requests.try_acquire().map_err(|_| Refusal::UpstreamBusy)
    }

    /// The upstream's path with `rest`, what followed the route's path, added.
    pub fn target(&self, rest: &str) -> Result<Uri, Refusal> {
        let target = match self.url.path_and_query() {
            Some(own) if rest.is_empty() && !own.as_str().is_empty() => Ok(own.clone().into()),
            _ if rest.starts_with('/') => [self.url.path().trim_end_matches('/'), rest].concat().try_into(),
            _ => [self.url.path(), rest].concat().try_into(),
        };
        target.map_err(|_| Refusal::AmbiguousPath)
    }

    /// Sends the request at most once, and reads a reply of up to `limit` bytes.
    pub async fn send(&self, outgoing: Outgoing, limit: usize) -> Result<Incoming, SendError> {
        let mut request = Request::new(Full::new(outgoing.body));
        *request.method_mut() = outgoing.method;
        *request.uri_mut() = outgoing.target;
        *request.headers_mut() = outgoing.headers;
        request.headers_mut().insert(header::HOST, self.host.clone());
        let unreachable = |why: String| SendError::NothingSent(Refusal::UpstreamUnreachable(why));
        let failed = |why: String| SendError::MayHaveRun(Refusal::UpstreamFailed(why));
        let mut connection = self.pool.connection().await.map_err(unreachable)?;
        let exchange = async {
            let response = loop {
                match connection.sender.try_send_request(request).await {
                    Ok(response) => break response,
                    // hyper hands a request back only if none of it was written.
                    Err(mut error) => match error.take_message() {
                        Some(unsent) if connection.reused => {
                            (request, connection) = (unsent, self.pool.connection().await.map_err(unreachable)?);
                        }
                        Some(_) => return Err(unreachable(pool::describe(&error.into_error()))),
                        None => return Err(failed(pool::describe(&error.into_error()))),
                    },
                }
            };
            let (head, mut body) = response.into_parts();
            let body = read_body(&mut body, limit, |_| Ok(())).await.map_err(|refusal| failed(refusal.to_string()))?;
            self.pool.put_back(connection);
            Ok(Incoming { status: head.status, headers: head.headers, body })
        };
        let finished = tokio::time::timeout(self.timeout, exchange).await;
        finished.unwrap_or_else(|_| Err(failed(format!("{:?} passed (upstream.timeout)", self.timeout))))
    }
}
