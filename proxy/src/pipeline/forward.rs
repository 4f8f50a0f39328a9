//! Signs and sends an admitted request; verifies, reviews and signs its reply.

use std::sync::Arc;
use std::time::Duration;

use hornwork_json::Document;
use http::{HeaderValue, header};
use jiff::Timestamp;

use super::authorize::Permitted;
use super::commit::Admitted;
use super::http::{JSON, decision_header};
use super::{Answer, Exchange};
use crate::audit::Verdict;
use crate::credential::Message;
use crate::domain::Refusal;
use crate::plugin::contract::{Effect, Release, ReplyVerdict};
use crate::replay::Kept;
use crate::route::{DECISION_HEADER, PEER_HEADER, is_json};
use crate::snapshot::Peer;
use crate::store::{Op, Record};
use crate::upstream::{Incoming, Outgoing, SendError};

impl<'a> Admitted<'a> {
    pub async fn forward(mut self, exchange: &mut Exchange<'a>) -> Result<Answer, Refusal> {
        let answered = match self.permitted.answer.take() {
            Some(response) => exchange.sign_response(response),
            None => self.permitted.call_upstream(exchange).await,
        };
        match (&answered, &self.permitted.id) {
            (Ok(answer), id) => {
                if let Some(id) = id {
                    let kept = Kept {
                        digest: id.digest,
                        status: answer.status,
                        retry_after: answer.retry_after,
                        body: (*answer.body).into(),
                    };
                    exchange.proxy.replies.keep(id.key, kept, self.permitted.changes_state);
                }
                exchange.record(Verdict::Allowed, answer);
            }
            (Err(_), _) if exchange.decision.forwarded => {}
            (Err(_), _) => exchange.proxy.store.give_back(self.receipt).await,
        }
        answered
    }
}

impl Permitted<'_> {
    async fn call_upstream(&self, exchange: &mut Exchange<'_>) -> Result<Answer, Refusal> {
        let route = exchange.route;
        let sent = route.upstream.send(self.outgoing(exchange)?, route.body_size).await;
        exchange.decision.forwarded = !matches!(sent, Err(SendError::NothingSent(_)));
        let incoming = sent.map_err(|(SendError::NothingSent(refusal) | SendError::MayHaveRun(refusal))| refusal)?;
        let status = incoming.status.as_u16();
        self.release(exchange, incoming).await.map_err(|refusal| Refusal::BadReply(status, Box::new(refusal)))
    }

    fn outgoing(&self, exchange: &Exchange) -> Result<Outgoing, Refusal> {
        let (route, received, peer) = (exchange.route, self.request.received(), self.request.peer());
        let edited =
            self.edited.as_ref().map(|edited| Message::new(edited, &route.plugin.manifest.envelope)).transpose()?;
        let body = edited.as_ref().unwrap_or(self.request.message()).signed(route.upstream.signer_for(&peer.party.id));
        let mut headers = received.headers.clone();
        headers.insert(header::CONTENT_TYPE, JSON);
        headers.insert(PEER_HEADER, peer.header.clone());
        headers.insert(DECISION_HEADER, decision_header(exchange.decision.id));
        Ok(Outgoing {
            method: received.method.clone(),
            target: route.upstream.target(&received.target)?,
            headers,
            body,
        })
    }

    async fn release(&self, exchange: &mut Exchange<'_>, incoming: Incoming) -> Result<Answer, Refusal> {
        let (route, peer, now) = (exchange.route, self.request.peer(), Timestamp::now());
        let names = &route.plugin.manifest.envelope;
        if !is_json(&incoming.headers) {
            return Err(Refusal::NotJson);
        }
        let document = Arc::new(Document::parse(incoming.body)?);
        Message::precheck(&document, names, exchange.snapshot.settings.replay.window, now)?;
        let reply = Message::new(&document, names)?;
        route.upstream.signer_for(&peer.party.id).map(|signer| reply.verify(signer)).transpose()?;
        if reply.agent() != Some(&route.agent.party.id) {
            return Err(Refusal::WrongAgent);
        }

        let mut edited = None;
        if let Some(memo) = &self.memo {
            let Release { conditions, edits, effects, notes } = match route
                .plugin
                .review(exchange.context(now), incoming.status.as_u16(), document.clone(), memo.clone())
                .await?
            {
                ReplyVerdict::Refuse(refusal) => return Err(exchange.plugin_refusal(refusal)),
                ReplyVerdict::Proceed(release) => release,
            };
            exchange.note(notes);
            edited = exchange.amend(peer, &document, conditions, &edits)?;
            exchange.carry_out(peer, &effects, now).await?;
        }
        let edited = edited.as_ref().map(|edited| Message::new(edited, names)).transpose()?;
        let retry_after = incoming.headers.get(header::RETRY_AFTER).and_then(seconds);
        Ok(Answer { retry_after, ..exchange.sign(incoming.status, edited.as_ref().unwrap_or(&reply)) })
    }
}

impl Exchange<'_> {
    /// Handles are on disk before the reply that names them leaves.
    async fn carry_out(&self, peer: &Peer, effects: &[Effect], now: Timestamp) -> Result<(), Refusal> {
        let op = |effect: &Effect| match effect {
            Effect::OpenHandle(grant) => {
                let expires = now.as_millisecond() + i64::from(grant.ttl_seconds) * 1000;
                Op::Put(
                    self.handle_key(&grant.handle),
                    Record { value: self.owner(peer).fingerprint(), expires, sent: 0 },
                )
            }
            Effect::CloseHandle(handle) => Op::Remove(self.handle_key(handle)),
        };
        if !effects.is_empty() {
            self.commit(peer, true, &effects.iter().map(op).collect::<Vec<_>>(), now).await?;
        }
        Ok(())
    }
}

fn seconds(value: &HeaderValue) -> Option<Duration> {
    value.to_str().ok()?.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()))
}
