//! The way to an agent: its URL, pooled connections, and the key that the proxy signs with.

mod events;
mod pool;
mod reply;
mod tls;
mod url;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri, header};
use http_body_util::Full;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

pub use events::{Event, Events};
pub use pool::{Origin, Pool, Stream};
pub use reply::{Reply, parse_reply};
pub use tls::{ClientTls, MAX_PEM_BYTES, every_version, read_certificates, read_private_key, read_roots};
pub use url::{is_loopback, leads_to, parse_url, split_url};

use crate::credential::Signer;
use crate::domain::{Name, Refusal};
use crate::route::is_unambiguous;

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
    pub token: Option<Token>,
    pub peer_tokens: HashMap<Name, Token>,
    /// A stream that says nothing for this long is ended.
    pub stream_silence: Duration,
}

/// The header in which the proxy shows a token of its own.
pub type Token = (HeaderName, HeaderValue);

#[derive(Clone)]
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
        Some(Self {
            pool,
            host,
            url,
            timeout,
            websocket: true,
            signer: None,
            peer_signers: HashMap::new(),
            token: None,
            peer_tokens: HashMap::new(),
            stream_silence: timeout,
        })
    }

    pub fn signer_for(&self, peer: &str) -> Option<&Signer> {
        self.peer_signers.get(peer).or(self.signer.as_ref())
    }

    pub fn token_for(&self, peer: &str) -> Option<&Token> {
        self.peer_tokens.get(peer).or(self.token.as_ref())
    }

    pub fn free_places(&self) -> usize {
        self.pool.requests.available_permits()
    }

    /// A place among the requests in flight, so that one slow upstream cannot hold them all.
    pub fn reserve(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.pool.requests.clone().try_acquire_owned().map_err(|_| Refusal::UpstreamBusy)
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

    /// A path from the root of its host (`/`), below its endpoint (`./`) or beside that (`../`).
    pub fn resolve(&self, path: &str) -> Option<Uri> {
        let endpoint = self.url.path().trim_end_matches('/');
        let whole = match path.split_once('/')? {
            (".", rest) => [endpoint, "/", rest].concat(),
            ("..", rest) => [endpoint.rsplit_once('/').unwrap_or_default().0, "/", rest].concat(),
            _ => path.to_owned(),
        };
        whole.parse().ok().filter(|_| is_unambiguous(&whole))
    }

    /// Where a redirect leads on the upstream's own host, as a path and query.
    pub fn redirect(&self, reply: &Reply) -> Option<Uri> {
        let location: Uri = reply.headers.get(header::LOCATION)?.to_str().ok()?.parse().ok()?;
        let is_here = location.authority().is_none_or(|named| Some(named) == self.url.authority());
        location.path_and_query().filter(|_| is_here && is_unambiguous(location.path())).cloned().map(Uri::from)
    }

    /// Sends the request at most once, and reads a reply of up to `limit` bytes.
    pub async fn send(&self, outgoing: Outgoing, limit: usize) -> Result<Incoming, SendError> {
        let mut reply = self.open(outgoing).await?;
        let body = reply.whole(limit).await.map_err(SendError::MayHaveRun)?;
        Ok(Incoming { status: reply.status, headers: reply.headers, body })
    }

    /// Like [`Self::open`], but an upstream that only wants a slash added to its path, or taken off, gets that.
    pub async fn open_endpoint(&self, outgoing: Outgoing) -> Result<Reply, SendError> {
        let reply = self.open(outgoing.clone()).await?;
        let is_redirect = matches!(reply.status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let asked = (outgoing.target.path().trim_end_matches('/'), outgoing.target.query());
        match is_redirect.then(|| self.redirect(&reply)).flatten() {
            Some(target) if (target.path().trim_end_matches('/'), target.query()) == asked => {
                Box::pin(self.open(Outgoing { target, ..outgoing })).await
            }
            _ => Ok(reply),
        }
    }

    /// Sends the request at most once, and waits for the head of its reply.
    pub async fn open(&self, outgoing: Outgoing) -> Result<Reply, SendError> {
        let mut request = Request::new(Full::new(outgoing.body));
        *request.method_mut() = outgoing.method;
        *request.uri_mut() = outgoing.target;
        *request.headers_mut() = outgoing.headers;
        request.headers_mut().insert(header::HOST, self.host.clone());
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let unreachable = |why: String| SendError::NothingSent(Refusal::UpstreamUnreachable(why));
        let mut connection = self.pool.connection().await.map_err(unreachable)?;
        let deadline = Instant::now() + self.timeout;
        let exchange = async {
            loop {
                match connection.sender.try_send_request(request).await {
                    Ok(response) => return Ok(Reply::new(response, connection, self, deadline)),
                    // hyper hands a request back only if none of it was written.
                    Err(mut error) => match error.take_message() {
                        Some(unsent) if connection.reused => {
                            (request, connection) = (unsent, self.pool.connection().await.map_err(unreachable)?);
                        }
                        Some(_) => return Err(unreachable(pool::describe(&error.into_error()))),
                        None => {
                            return Err(SendError::MayHaveRun(Refusal::UpstreamFailed(pool::describe(
                                &error.into_error(),
                            ))));
                        }
                    },
                }
            }
        };
        timeout_at(deadline, exchange)
            .await
            .unwrap_or_else(|_| Err(SendError::MayHaveRun(reply::too_slow(self.timeout))))
    }
}
