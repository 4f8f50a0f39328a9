//! Words a refusal for the caller, and records it for the operator.

use std::sync::Arc;

use hornwork_json::{Document, ObjectWriter};
use http::{StatusCode, header};
use serde_json::json;

use super::{Answer, Exchange, Proxy};
use crate::audit::{Decision, Outcome, Verdict};
use crate::domain::{Class, Refusal, clock};
use crate::plugin::{Rejection, Request};
use crate::snapshot::Snapshot;

/// A larger body is cut down before a plugin sees it, since anyone may have sent it.
pub const MAX_SHOWN_BYTES: usize = 16 << 10;
const MAX_SHOWN_MEMBERS: usize = 32;

impl Exchange<'_> {
    pub async fn refuse(&mut self, refusal: &Refusal) -> Answer {
        let in_full = self.recorded || self.decision.forwarded;
        let summarised = !in_full && self.proxy.join_summary(self.snapshot, &mut self.decision, refusal);
        let mut answer = self.word(refusal).await;
        if !summarised {
            self.proxy.record_refusal(&mut self.decision, refusal, answer.status, in_full);
        }
        answer.headers.extend(self.challenge(refusal).map(|challenge| (header::WWW_AUTHENTICATE, challenge)));
        Answer { retry_after: refusal.retry_after(), ..answer }
    }

    pub async fn word(&self, refusal: &Refusal) -> Answer {
        let body = self.request.body.as_ref().and_then(shown);
        let rejection = Rejection {
            class: refusal.class(),
            code: if let Refusal::UnknownHandle(kind) = refusal { kind } else { refusal.code() }.to_owned(),
            detail: refusal.for_caller(),
            decision_id: self.decision.id.to_string(),
            now: clock::now(),
            challenge: self.decision.challenge.map(|id| id.to_string()),
            approval: self.decision.approval.map(|id| id.to_string()),
            agent: self.named.as_deref().unwrap_or_default().to_owned(),
            settings: self.route.settings.clone(),
            request: Request { body, ..self.request.clone() },
        };
        let worded = self.route.plugin.refuse(rejection).await.and_then(|response| self.sign_response(response));
        worded.unwrap_or_else(|_| plain(refusal, &self.decision))
    }
}

impl Proxy {
    /// Refuses a request that belongs to no route, and so to no protocol.
    pub(super) fn refuse_unrouted(&self, snapshot: &Snapshot, decision: &mut Decision, refusal: &Refusal) -> Answer {
        let summarised = self.join_summary(snapshot, decision, refusal);
        let answer = plain(refusal, decision);
        if !summarised {
            self.record_refusal(decision, refusal, answer.status, false);
        }
        answer
    }

    pub(super) fn join_summary(&self, snapshot: &Snapshot, decision: &mut Decision, refusal: &Refusal) -> bool {
        let summary = self.audit.summary_for(decision, refusal.code(), snapshot.settings.audit.refusal_budget.get());
        decision.id = summary.unwrap_or(decision.id);
        summary.is_some()
    }

    pub(super) fn record_refusal(&self, decision: &mut Decision, refusal: &Refusal, status: StatusCode, in_full: bool) {
        if let Some(rules) = refusal.rules() {
            decision.rules = rules;
        }
        if refusal.class() == Class::Failed
            || matches!(
                refusal,
                Refusal::UpstreamUnreachable(_)
                    | Refusal::RuleFailed(_)
                    | Refusal::IssuerUnavailable(_)
                    | Refusal::LookupFailed(_)
            )
        {
            tracing::warn!(decision = %decision.id, route = decision.route.as_deref(), "{refusal}");
        }
        let (cause, detail) = (Some(refusal.code()), Some(refusal.to_string()));
        let outcome = Outcome { cause, detail, ..Outcome::new(Verdict::Refused, Some(status.as_u16())) };
        if in_full {
            self.audit.record(decision, &outcome, clock::now());
        } else {
            self.audit.record_refusal(decision, &outcome, clock::now());
        }
    }
}

/// As much of a body as wording a refusal needs.
pub fn shown(body: &Arc<Document>) -> Option<Arc<Document>> {
    if body.text().len() > MAX_SHOWN_BYTES { outline(body).map(Arc::new) } else { Some(body.clone()) }
}

/// The short members of a body's top level.
fn outline(body: &Document) -> Option<Document> {
    let is_short = |length: usize| length <= MAX_SHOWN_BYTES / MAX_SHOWN_MEMBERS;
    let short = body.root().members().filter(|(name, value)| is_short(name.len() + value.raw().len()));
    let written =
        short.take(MAX_SHOWN_MEMBERS).fold(ObjectWriter::new(), |all, (name, value)| all.raw(name, value.raw()));
    Document::parse(written.finish()).ok()
}

/// The host's own form, for when there is no plugin or it cannot answer.
fn plain(refusal: &Refusal, decision: &Decision) -> Answer {
    let (status, code) = match refusal.class() {
        Class::Protocol | Class::Malformed | Class::BadDocument | Class::Identifying => {
            (StatusCode::BAD_REQUEST, "malformed")
        }
        Class::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
        Class::NotFound | Class::UnknownHandle => (StatusCode::NOT_FOUND, "not_found"),
        Class::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
        Class::Replayed | Class::Stale => (StatusCode::CONFLICT, "replayed"),
        Class::Denied | Class::NotEnrolled | Class::OutOfScope | Class::Misdirected => {
            (StatusCode::FORBIDDEN, "denied")
        }
        Class::RateLimited => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
        Class::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        Class::Failed => (StatusCode::INTERNAL_SERVER_ERROR, "failed"),
    };
    let body = json!({"error": {"code": code, "detail": refusal.for_caller(), "decision_id": decision.id}});
    Answer { retry_after: refusal.retry_after(), ..Answer::new(status, body.to_string()) }
}
