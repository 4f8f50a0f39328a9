//! One WebSocket as a way to send a request and get its reply.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Message as Frame, Utf8Bytes};
use tokio_util::sync::CancellationToken;

use crate::domain::Refusal;
use crate::pipeline::http::JSON;
use crate::upstream::{Incoming, SendError};

/// Frames that wait for a slow reader. Beyond them, senders wait.
const OUTBOX_FRAMES: usize = 16;

pub struct Link {
    outbox: mpsc::Sender<Frame>,
    /// By request id in lower case. There is one for each request in flight, at most.
    awaited: Mutex<HashMap<String, oneshot::Sender<String>>>,
    pub(super) gone: CancellationToken,
}

impl Link {
    pub(super) fn new() -> (Self, mpsc::Receiver<Frame>) {
        let (outbox, frames) = mpsc::channel(OUTBOX_FRAMES);
        (Self { outbox, awaited: Mutex::default(), gone: CancellationToken::new() }, frames)
    }

    /// Sends a message and, if an id is given, waits for the frame that answers it.
    pub async fn call(
        &self,
        body: Bytes,
        id: Option<&str>,
        patience: Duration,
        queued: impl FnOnce(),
    ) -> Result<Incoming, SendError> {
        let unsent = |why: &str| SendError::NothingSent(Refusal::UpstreamUnreachable(why.to_owned()));
        let failed = |why: &str| SendError::MayHaveRun(Refusal::UpstreamFailed(why.to_owned()));
        let text = Utf8Bytes::try_from(body).map_err(|_| unsent("the message is not text"))?;
        let room =
            timeout(patience, self.outbox.reserve()).await.map_err(|_| unsent("its WebSocket is not being read"))?;
        let room = room.ok().filter(|_| !self.gone.is_cancelled()).ok_or_else(|| unsent("its WebSocket has closed"))?;
        let Some(id) = id.map(str::to_ascii_lowercase) else {
            room.send(Frame::Text(text));
            return Ok(Incoming { status: StatusCode::ACCEPTED, headers: HeaderMap::new(), body: Vec::new() });
        };
        let (answer, answered) = oneshot::channel();
        match self.awaited.lock().entry(id.clone()) {
            Entry::Vacant(place) => place.insert(answer),
            Entry::Occupied(_) => return Err(SendError::NothingSent(Refusal::ReplayedId)),
        };
        room.send(Frame::Text(text));
        queued();
        let reply = tokio::select! {
            biased;
            reply = timeout(patience, answered) => reply.ok().and_then(Result::ok).ok_or_else(|| failed("no frame answered in time")),
            () = self.gone.cancelled() => Err(failed("its WebSocket closed")),
        };
        self.awaited.lock().remove(&id);
        Ok(Incoming {
            status: StatusCode::OK,
            headers: HeaderMap::from_iter([(header::CONTENT_TYPE, JSON)]),
            body: reply?.into_bytes(),
        })
    }

    /// Hands a reply to whoever waits for it.
    pub(super) fn deliver(&self, id: &str, reply: String) -> bool {
        self.awaited.lock().remove(&id.to_ascii_lowercase()).is_some_and(|waiting| waiting.send(reply).is_ok())
    }

    pub(super) async fn send(&self, frame: Frame) {
        // A socket that has closed needs no answer.
        _ = self.outbox.send(frame).await;
    }

    pub(super) fn ping(&self) {
        _ = self.outbox.try_send(Frame::Ping(Bytes::new()));
    }
}
