//! Moves one socket's frames: replies to whoever waits for them, and anything else into the pipeline.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::SplitStream;
use futures_util::{SinkExt, StreamExt};
use hornwork_json::Document;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message as Frame, Utf8Bytes};

use super::{Link, Session, Socket, Ticket};
use crate::domain::Refusal;
use crate::pipeline::arrival::{Arrival, Via, find_route};

/// How long a closing socket may take to send what it still holds.
const PARTING: Duration = Duration::from_secs(2);

/// A session ends after this many frames if none has been admitted.
const MAX_UNADMITTED_FRAMES: usize = 32;

#[derive(Clone, Copy)]
pub enum Side {
    Caller,
    Upstream,
}

impl Session {
    pub(super) async fn pump(self: &Arc<Self>, socket: Socket, mut outbox: mpsc::Receiver<Frame>, side: Side) {
        let limits = self.proxy.snapshot.load().settings.limits.clone();
        let (mut sink, mut stream) = socket.split();
        let write = async {
            while let Some(frame) = outbox.recv().await
                && matches!(timeout(limits.body_timeout, sink.send(frame)).await, Ok(Ok(())))
            {}
            CloseCode::Error
        };
        let ended = tokio::select! {
            biased;
            () = self.closing.cancelled() => None,
            code = self.read(&mut stream, side, limits.idle_timeout) => Some(code),
            code = write => Some(code),
        };
        outbox.close();
        self.link(side).iter().for_each(|link| link.gone.cancel());
        let part = async {
            let code = ended.or(self.close_code.get().copied()).unwrap_or(CloseCode::Normal);
            while let Some(frame) = outbox.try_recv().ok().filter(|_| code != CloseCode::Policy) {
                sink.feed(frame).await?;
            }
            _ = sink.send(Frame::Close(Some(CloseFrame { code, reason: Utf8Bytes::default() }))).await;
            sink.close().await?;
            // Closing with unread data would reset the connection, and the close frame with it.
            while let Some(Ok(_)) = stream.next().await {}
            Ok::<_, Error>(())
        };
        _ = timeout(PARTING, part).await;
        if let Some(code) = ended {
            // What this side sent last may still be on its way to the other.
            self.finish_frames(limits.header_timeout).await;
            self.close(if code == CloseCode::Normal { code } else { CloseCode::Away });
        }
    }

    pub(super) async fn finish_frames(&self, patience: Duration) {
        _ = timeout(patience, self.frames.acquire_many(self.max_frames)).await;
    }

    /// Pings go out twice in `silence`, so a side that says nothing for that long is gone.
    async fn read(self: &Arc<Self>, stream: &mut SplitStream<Socket>, side: Side, silence: Duration) -> CloseCode {
        loop {
            match timeout(silence, stream.next()).await {
                Ok(Some(Ok(Frame::Text(text)))) => {
                    self.dispatch(Document::parse(text.as_bytes()).map_err(Refusal::from), side).await
                }
                Ok(Some(Ok(Frame::Ping(_) | Frame::Pong(_) | Frame::Frame(_)))) => {}
                Ok(Some(Ok(Frame::Binary(_)))) => return CloseCode::Unsupported,
                Ok(Some(Ok(Frame::Close(_))) | None) => return CloseCode::Normal,
                Ok(Some(Err(Error::Capacity(_)))) => {
                    self.refuse(None, Refusal::BodyTooLarge(self.frame_size), side).await;
                    return CloseCode::Size;
                }
                Ok(Some(Err(_))) => return CloseCode::Protocol,
                Err(_) => return CloseCode::Away,
            }
        }
    }

    async fn dispatch(self: &Arc<Self>, read: Result<Document, Refusal>, side: Side) {
        let document = match read {
            Ok(document) => document,
            Err(refusal) => return self.refuse(None, refusal, side).await,
        };
        if let Some(id) = self.answered_id(&document) {
            if !self.link(side).is_some_and(|link| link.deliver(&id, document.into_text())) {
                self.refuse(None, Refusal::StrayReply, side).await;
            }
            return;
        }
        let limit = self.proxy.snapshot.load().settings.limits.requests.get() as usize;
        // A burst of frames waits for those before it, but not for long: they may be waiting for a reply behind it.
        let turn = timeout(PARTING, self.frames.clone().acquire_owned()).await.ok().and_then(Result::ok);
        let Some((turn, place)) = turn.zip(self.proxy.requests.enter(limit)) else {
            return self.refuse(Some(document), Refusal::TooManyRequests, side).await;
        };
        let (session, [callers, upstreams]) = (self.clone(), &self.order);
        let order = if matches!(side, Side::Caller) { callers } else { upstreams }.clone();
        // Tasks start in the order in which they were spawned, and the queue is fair.
        self.proxy.drain.tasks.spawn(async move {
            let ticket = Ticket(Some(order.lock_owned().await).into());
            let (answer, _) =
                Box::pin(session.proxy.decide(&session.arrival(side, &ticket), Some(document), None)).await;
            // A side that does not read must hold up only itself.
            drop((ticket, place));
            session.send_back(answer.body, side).await;
            drop(turn);
        });
    }

    async fn refuse(&self, frame: Option<Document>, refusal: Refusal, side: Side) {
        // Two parties must never trade errors for ever, so a stray reply is recorded but not answered.
        let is_answered = !matches!(refusal, Refusal::StrayReply);
        let (answer, _) =
            Box::pin(self.proxy.decide(&self.arrival(side, &Ticket::default()), frame, Some(refusal))).await;
        self.send_back(if is_answered { answer.body } else { Bytes::new() }, side).await;
    }

    async fn send_back(&self, body: Bytes, side: Side) {
        if let Some((link, text)) = self.link(side).zip(Utf8Bytes::try_from(body).ok().filter(|text| !text.is_empty()))
        {
            link.send(Frame::Text(text)).await;
        }
        if !self.admitted.is_cancelled() && self.refusals.fetch_add(1, Ordering::Relaxed) >= MAX_UNADMITTED_FRAMES {
            self.close(CloseCode::Policy);
        }
    }

    /// The id of the request that a frame answers, if it is a reply.
    fn answered_id(&self, frame: &Document) -> Option<String> {
        let snapshot = self.proxy.snapshot.load();
        let names = find_route(&snapshot, &self.head).ok()?.0.plugin.manifest.envelope.as_ref()?;
        let text = |name| frame.root().get(name).and_then(|value| value.as_str()).unwrap_or_default();
        names.reply_roles.iter().any(|role| role == text(&names.role)).then(|| text(&names.id).to_owned())
    }

    fn arrival<'a>(&'a self, side: Side, ticket: &'a Ticket) -> Arrival<'a> {
        let via = match side {
            Side::Caller => Via::Socket(self, ticket),
            Side::Upstream => Via::Back(self, ticket),
        };
        Arrival { head: &self.head, remote: &self.remote, via }
    }

    pub(super) fn link(&self, side: Side) -> Option<&Link> {
        match side {
            Side::Caller => Some(&self.caller),
            Side::Upstream => self.upstream.get().map(|(link, ..)| link),
        }
    }
}
