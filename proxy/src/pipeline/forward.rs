//! Signs and sends an admitted request, and keeps its answer for a retry.

use std::sync::Arc;

use bytes::Bytes;
use http::{StatusCode, header};

use super::arrival::Via;
use super::authorize::Permitted;
use super::commit::Admitted;
use super::http::{JSON, decision_header};
use super::{Answer, Exchange};
use crate::audit::Verdict;
use crate::credential::Message;
use crate::domain::Refusal;
use crate::plugin::contract::Plan;
use crate::replay::Kept;
use crate::route::{DECISION_HEADER, PEER_HEADER};
use crate::upstream::{Incoming, Outgoing, SendError};

impl<'a> Admitted<'a> {
    pub async fn forward(self, exchange: &mut Exchange<'a>) -> Result<Answer, Refusal> {
        let Admitted { mut permitted, receipt, .. } = self;
        let answered = match permitted.plan.answer.take() {
            Some(response) => exchange.sign_response(response),
            None if exchange.proxy.is_rehearsal => Ok(Answer::empty(StatusCode::ACCEPTED)),
            None => match &permitted.request.message {
                Some(message) => permitted.call(exchange, message).await,
                None => permitted.relay(exchange).await,
            },
        };
        match &answered {
            // A stream writes its own records.
            Ok(answer) if answer.stream.is_some() => {}
            Ok(answer) => {
                let parties = &permitted.request.parties;
                if let Some(id) =
                    permitted.id.as_ref().filter(|_| !parties.peer.is_outsider() && !parties.identity.is_proved())
                {
                    let support = permitted.case.support;
                    let support =
                        (support.evidence.is_some() || !support.approvals.is_empty()).then(|| Arc::new(support));
                    let kept = Kept {
                        digest: id.short_digest(),
                        status: answer.status,
                        retry_after: answer.retry_after,
                        body: (*answer.body).into(),
                        support,
                    };
                    exchange.proxy.replies.keep(id.key, kept, permitted.changes_state);
                }
                if !exchange.joins_heartbeats(&permitted.plan) {
                    exchange.record(Verdict::Allowed, answer);
                }
            }
            Err(_) if exchange.decision.forwarded => {}
            Err(_) => exchange.proxy.store.give_back(receipt).await,
        }
        answered
    }
}

impl Exchange<'_> {
    /// A large fleet's heartbeats would fill the log within days, so past a budget they are only counted.
    fn joins_heartbeats(&mut self, plan: &Plan) -> bool {
        let is_heartbeat = self.route.plugin.manifest.heartbeats.contains(&plan.question.action) && !self.recorded;
        let budget = self.snapshot.settings.audit.heartbeat_budget.get();
        let summary = is_heartbeat.then(|| self.proxy.audit.summary_of_heartbeats(&self.route.name, budget)).flatten();
        self.decision.id = summary.unwrap_or(self.decision.id);
        summary.is_some()
    }
}

impl Permitted<'_> {
    async fn call(&self, exchange: &mut Exchange<'_>, message: &Message<'_>) -> Result<Answer, Refusal> {
        let (proxy, parties) = (exchange.proxy, &self.request.parties);
        let signer = exchange.onward_signer(parties)?;
        let edited = self.edited.as_ref().map(|edited| Message::new(edited, message.names)).transpose()?;
        let body = edited.as_ref().unwrap_or(message).signed(signer.as_ref());
        let _opening =
            self.plan.opens.as_ref().map(|kind| proxy.turns.join(exchange.opening_key(parties, kind), usize::MAX));
        let sent = self.send(exchange, message, body).await;
        exchange.decision.forwarded = !matches!(sent, Err(SendError::NothingSent(_)));
        let incoming = sent.map_err(SendError::into_refusal)?;
        let status = incoming.status.as_u16();
        self.release(exchange, message.names, incoming, signer.as_ref())
            .await
            .map_err(|refusal| Refusal::BadReply(status, Box::new(refusal)))
    }

    async fn send(&self, exchange: &Exchange<'_>, message: &Message<'_>, body: Bytes) -> Result<Incoming, SendError> {
        let (route, parties, received) = (exchange.route, &self.request.parties, &self.request.received);
        let awaited = || {
            let id = message.document.root().get(&message.names.id)?.as_str();
            id.filter(|_| !self.plan.notification)
        };
        if let Via::Back(session, _) = exchange.via {
            return Box::pin(session.caller.call(body, awaited(), route.target.timeout(), || exchange.via.give_way()))
                .await;
        }
        let upstream = exchange.upstream(parties).map_err(SendError::NothingSent)?;
        let _place = upstream.reserve().map_err(SendError::NothingSent)?;
        let mut headers = received.headers.clone();
        headers.insert(PEER_HEADER, parties.caller().header.clone());
        if let Via::Socket(session, _) = exchange.via {
            session.admit();
        }
        if let (Via::Socket(session, _), true) = (exchange.via, upstream.websocket) {
            let link = Box::pin(session.upstream(upstream, headers)).await.map_err(SendError::NothingSent)?;
            return Box::pin(link.call(body, awaited(), upstream.timeout, || exchange.via.give_way())).await;
        }
        // Separate requests keep no order, so the next frame waits for a notification to have arrived.
        if !self.plan.notification {
            exchange.via.give_way();
        }
        headers.insert(header::CONTENT_TYPE, JSON);
        headers.insert(DECISION_HEADER, decision_header(exchange.decision.id));
        let target = upstream.target(&received.target).map_err(SendError::NothingSent)?;
        upstream
            .send(
                Outgoing { method: received.method.clone(), target, headers, body },
                exchange.snapshot.settings.limits.reply_size,
            )
            .await
    }
}
