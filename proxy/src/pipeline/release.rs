//! Verifies a reply, has the plugin review it, carries out its effects, and signs it for the caller.

use std::sync::Arc;
use std::time::Duration;

use hornwork_json::Document;
use http::{HeaderValue, header};
use jiff::Timestamp;

use super::authorize::Permitted;
use super::{Answer, Exchange};
use crate::credential::{Message, Signer};
use crate::domain::Refusal;
use crate::plugin::contract::{Effect, Release, ReplyVerdict};
use crate::route::is_json;
use crate::store::{Op, Record};
use crate::upstream::Incoming;

impl Permitted<'_> {
    pub(super) async fn release(
        &self,
        exchange: &mut Exchange<'_>,
        incoming: Incoming,
        signer: Option<&Signer>,
    ) -> Result<Answer, Refusal> {
        let (route, parties, now) = (exchange.route, &self.request.parties, Timestamp::now());
        let (names, Incoming { status, headers, body }) = (&route.plugin.manifest.envelope, incoming);
        let document =
            if is_json(&headers) { Document::parse(body).map_err(Refusal::from) } else { Err(Refusal::NotJson) };
        let is_message = |document: &Document| document.root().get(&names.role).is_some();
        if self.plan.notification && status.is_success() && !document.as_ref().is_ok_and(is_message) {
            // Whatever else the receiver said cannot be verified, so only its status goes back.
            return Ok(Answer::empty(status));
        }
        let document = Arc::new(document?);
        Message::precheck(&document, names, exchange.snapshot.settings.replay.window, now)?;
        let reply = Message::new(&document, names)?;
        signer.map(|signer| reply.verify(signer)).transpose()?;
        if reply.agent() != Some(&parties.named) {
            return Err(Refusal::WrongAgent);
        }
        let edited = match &self.plan.memo {
            Some(memo) => match route
                .plugin
                .review(exchange.context(parties, now), status.as_u16(), document.clone(), memo.clone())
                .await?
            {
                ReplyVerdict::Refuse(refusal) => return Err(exchange.plugin_refusal(refusal)),
                ReplyVerdict::Proceed(release) => self.carry_out(exchange, release, &document, now).await?,
            },
            None => None,
        };
        let edited = edited.as_ref().map(|edited| Message::new(edited, names)).transpose()?;
        let retry_after = headers.get(header::RETRY_AFTER).and_then(seconds);
        Ok(Answer { retry_after, ..exchange.sign(status, edited.as_ref().unwrap_or(&reply)) })
    }

    /// Handles and changes of trust are on disk before the reply that names them leaves.
    async fn carry_out(
        &self,
        exchange: &mut Exchange<'_>,
        release: Release,
        reply: &Document,
        now: Timestamp,
    ) -> Result<Option<Document>, Refusal> {
        let (parties, Release { conditions, mut edits, effects, evidence, notes }) = (&self.request.parties, release);
        exchange.note(notes);
        edits.extend(exchange.test_conditions(parties, &conditions)?);
        if let Some(evidence) = evidence {
            let expectations = self.case.expectations.clone().with(&evidence, self.case.action_digest.as_deref());
            let reported = Box::pin(exchange.examine_report(parties, &evidence, &expectations, &mut edits)).await?;
            Box::pin(exchange.follow_recommendations(parties, &reported)).await?;
        }
        let mut ops = Vec::new();
        for effect in &effects {
            match effect {
                Effect::OpenHandle(grant) => {
                    let expires = now.as_millisecond() + i64::from(grant.ttl_seconds) * 1000;
                    let record = Record::new(exchange.owner(parties).fingerprint(), expires);
                    ops.push(Op::Put(exchange.handle_key(parties, &grant.handle), record));
                }
                Effect::CloseHandle(handle) => ops.push(Op::Remove(exchange.handle_key(parties, handle))),
                Effect::Rule(ruling) => edits.extend(Box::pin(exchange.rule(parties, ruling)).await?),
            }
        }
        if !ops.is_empty() {
            Box::pin(exchange.commit(parties, true, &ops, now)).await?;
        }
        exchange.amend(reply, &edits)
    }
}

fn seconds(value: &HeaderValue) -> Option<Duration> {
    value.to_str().ok()?.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()))
}
