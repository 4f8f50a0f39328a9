//! WebSockets. A session is the caller's socket and, once a frame has been admitted, one to the upstream.
//! It carries one manager and one agent; every frame, in either direction, is judged like a request.

mod frames;
mod link;
mod supervise;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use http::request::Parts;
use http::{HeaderMap, Method, Request, Response, Uri, header};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OnceCell, OwnedMutexGuard, Semaphore, mpsc};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message as Frame;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::handshake::server::create_response;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use tokio_util::sync::CancellationToken;

use self::link::Link;
use super::Proxy;
use super::arrival::{Remote, find_route};
use super::identify::Parties;
use crate::credential::Signer;
use crate::domain::{Name, Refusal};
use crate::plugin::contract::Sender;
use crate::upstream::{Origin, Stream, Upstream};

const READ_BUFFER_BYTES: usize = 4 << 10;

type Socket = WebSocketStream<Box<dyn Stream>>;

pub struct Session {
    proxy: Arc<Proxy>,
    /// The upgrade request, standing in for each frame's own.
    head: Parts,
    remote: Remote,
    frame_size: usize,
    pair: Mutex<Option<Pair>>,
    /// A frame has been admitted.
    admitted: CancellationToken,
    refusals: AtomicUsize,
    /// The caller's frames, and the upstream's, are judged and sent on in the order in which they came.
    order: [Arc<Queue<()>>; 2],
    pub caller: Link,
    upstream: OnceCell<(Link, Uri, Origin)>,
    dialled: mpsc::Sender<(Socket, mpsc::Receiver<Frame>)>,
    /// Frames being judged, and how many may be.
    frames: Arc<Semaphore>,
    max_frames: u32,
    closing: CancellationToken,
    close_code: OnceLock<CloseCode>,
}

/// Whom a session is between, and the key that its caller last used.
#[derive(Clone)]
pub struct Pair {
    pub peer: Name,
    pub agent: Name,
    pub signer: Option<Signer>,
    showed_certificate: bool,
}

/// A frame's turn on its socket, held until it has been sent on.
#[derive(Default)]
pub struct Ticket(Mutex<Option<OwnedMutexGuard<()>>>);

impl Ticket {
    pub fn give_up(&self) {
        self.0.lock().take();
    }
}

pub fn is_upgrade(head: &Parts) -> bool {
    head.headers.get(header::UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

impl Proxy {
    /// Answers an upgrade, and serves the socket in a task of its own.
    pub(super) fn upgrade(self: &Arc<Self>, head: &Parts, remote: &Remote) -> Result<Response<()>, Refusal> {
        let snapshot = self.snapshot.load();
        let (limits, (route, _)) = (&snapshot.settings.limits, find_route(&snapshot, head)?);
        route.plugin.manifest.envelope.as_ref().ok_or(Refusal::BadUpgrade)?;
        let mut request = Request::from_parts(head.clone(), ());
        let response = create_response(&request).map_err(|_| Refusal::BadUpgrade)?;
        let place = self.sockets.enter(limits.websockets.get() as usize).ok_or(Refusal::TooManySockets)?;
        let upgraded = hyper::upgrade::on(&mut request);
        let (mut head, ()) = request.into_parts();
        head.method = Method::POST;
        let ((caller, outbox), (dialled, dials)) = (Link::new(), mpsc::channel(1));
        let session = Arc::new(Session {
            proxy: self.clone(),
            head,
            remote: remote.clone(),
            frame_size: route.body_size,
            pair: Mutex::new(None),
            admitted: CancellationToken::new(),
            refusals: AtomicUsize::new(0),
            order: Default::default(),
            caller,
            upstream: OnceCell::new(),
            dialled,
            frames: Arc::new(Semaphore::new(limits.streams.get() as usize)),
            max_frames: limits.streams.get(),
            closing: CancellationToken::new(),
            close_code: OnceLock::new(),
        });
        self.drain.tasks.spawn(async move {
            if let Ok(upgraded) = upgraded.await {
                let stream: Box<dyn Stream> = Box::new(TokioIo::new(upgraded));
                let socket = Socket::from_raw_socket(stream, Role::Server, Some(session.socket_config())).await;
                session.run(socket, outbox, dials).await;
            }
            drop(place);
        });
        Ok(response)
    }
}

impl Session {
    pub fn pair(&self) -> Option<Pair> {
        self.pair.lock().clone()
    }

    /// Ties the session to the parties of its first authenticated frame.
    pub fn bind(&self, parties: &Parties, signer: Option<&Signer>) -> Result<(), Refusal> {
        if parties.sender == Sender::Stranger {
            return Ok(());
        }
        let (peer, agent) = (parties.peer.key(), parties.agent.key());
        let mut pair = self.pair.lock();
        if pair.as_ref().is_some_and(|pair| pair.peer != *peer || pair.agent != *agent) {
            return Err(Refusal::OtherPair);
        }
        *pair = Some(Pair {
            peer: peer.clone(),
            agent: agent.clone(),
            signer: signer.cloned(),
            showed_certificate: parties.shown.certificate,
        });
        Ok(())
    }

    pub fn admit(&self) {
        self.admitted.cancel();
    }

    /// The socket to the upstream, opened when first needed.
    pub async fn upstream(&self, upstream: &Upstream, headers: HeaderMap) -> Result<&Link, Refusal> {
        let dial = async || {
            let stream = upstream.pool.connect().await?;
            let url = format!(
                "ws://{}{}",
                upstream.host.to_str().unwrap_or_default(),
                upstream.target("").map_err(|error| error.to_string())?
            );
            let mut request = url.into_client_request().map_err(|error| error.to_string())?;
            request.headers_mut().extend(headers);
            let handshake =
                timeout(upstream.timeout, client_async_with_config(request, stream, Some(self.socket_config()))).await;
            let refused =
                |_| "it did not accept a WebSocket; set `websocket = false` to send it frames by HTTP".to_owned();
            let (socket, _) = handshake.map_err(|_| "its WebSocket handshake took too long")?.map_err(refused)?;
            let (link, outbox) = Link::new();
            self.dialled.try_send((socket, outbox)).map_err(|_| "the session has ended")?;
            Ok((link, upstream.url.clone(), upstream.pool.origin.clone()))
        };
        let (link, url, origin) = self.upstream.get_or_try_init(dial).await.map_err(Refusal::UpstreamUnreachable)?;
        if *url != upstream.url || *origin != upstream.pool.origin {
            self.close(CloseCode::Restart);
            return Err(Refusal::UpstreamUnreachable("it has moved since this WebSocket was opened".to_owned()));
        }
        Ok(link)
    }

    async fn run(
        self: &Arc<Self>,
        socket: Socket,
        outbox: mpsc::Receiver<Frame>,
        mut dials: mpsc::Receiver<(Socket, mpsc::Receiver<Frame>)>,
    ) {
        let upstream = async {
            if let Some(Some((socket, outbox))) = self.closing.run_until_cancelled(dials.recv()).await {
                self.pump(socket, outbox, frames::Side::Upstream).await;
            }
        };
        let supervisor = async {
            if let Some(code) = self.closing.run_until_cancelled(self.supervise()).await {
                self.close(code);
            }
        };
        tokio::join!(self.pump(socket, outbox, frames::Side::Caller), upstream, supervisor);
    }

    fn close(&self, code: CloseCode) {
        self.close_code.get_or_init(|| code);
        self.closing.cancel();
    }

    fn socket_config(&self) -> WebSocketConfig {
        let limit = Some(self.frame_size);
        WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .write_buffer_size(0)
            .max_message_size(limit)
            .max_frame_size(limit)
    }
}
