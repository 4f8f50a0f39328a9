//! Verifies a reply, has the plugin review it, carries out its effects, and signs it for the caller.

use std::sync::Arc;
use std::time::Duration;

use hornwork_json::{Document, Kind};
use http::{HeaderMap, StatusCode, header};

use super::authorize::{Case, Permitted};
use super::describe::MAX_NEEDS;
use super::identify::Parties;
use super::{Answer, Exchange};
use crate::credential::{Message, Signer};
use crate::domain::{Refusal, clock};
use crate::plugin::Reply;
use crate::plugin::contract::{Effect, Envelope, Plan, Release, ReplyVerdict, Shape};
use crate::policy::Support;
use crate::route::is_json;
use crate::store::{CommitError, Conflict, Op};
use crate::upstream::Incoming;

impl Permitted<'_> {
    pub(super) async fn release(
        &self,
        exchange: &mut Exchange<'_>,
        names: &Envelope,
        incoming: Incoming,
        signer: Option<&Signer>,
    ) -> Result<Answer, Refusal> {
        let (parties, now) = (&self.request.parties, clock::now());
        let Incoming { status, headers, body } = incoming;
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
        let mut edited = None;
        if exchange.must_review(&self.plan, status, Some(&document)) {
            let read = Reply { status, headers: HeaderMap::new(), body: Some(document.clone()) };
            let release = exchange.review(parties, &self.plan, read).await?;
            edited = exchange.apply(parties, &self.case, release, Some(&document)).await?;
        }
        let edited = edited.as_ref().map(|edited| Message::new(edited, names)).transpose()?;
        let body = edited.as_ref().unwrap_or(&reply).signed(exchange.signer.as_ref());
        Ok(Answer { retry_after: retry_after(&headers), ..Answer::new(status, body) })
    }
}

impl Exchange<'_> {
    pub fn must_review(&self, plan: &Plan, status: StatusCode, body: Option<&Document>) -> bool {
        let has_shape = |body: &Document, Shape { pointer, members }: &Shape| {
            let is_listed = |(name, _): (&str, _)| members.iter().any(|member| member == name);
            body.root()
                .pointer(pointer)
                .is_none_or(|value| value.kind() == Kind::Object && value.members().all(is_listed))
        };
        let is_plain = |body| self.route.plugin.manifest.plain_reply.iter().all(|shape| has_shape(body, shape));
        plan.memo.is_some() && !(plan.skips_plain && status.is_success() && body.is_none_or(is_plain))
    }

    pub async fn review(&mut self, parties: &Parties, plan: &Plan, reply: Reply) -> Result<Release, Refusal> {
        let (mut context, memo) = (self.context(parties, clock::now()), plan.memo.clone().unwrap_or_default());
        for _ in 0..=MAX_NEEDS {
            match self.route.plugin.review(context.clone(), reply.clone(), memo.clone()).await? {
                ReplyVerdict::Refuse(refusal) => return Err(self.plugin_refusal(refusal)),
                ReplyVerdict::Need(wants) => context.found.extend(Box::pin(self.find(parties, &wants, true)).await?),
                ReplyVerdict::Proceed(release) => return Ok(release),
            }
        }
        Err(self.route.plugin.malformed("more needs than a message may have"))
    }

    /// The reply as the caller gets it.
    pub async fn carry_out(
        &mut self,
        parties: &Parties,
        case: &Case,
        mut release: Release,
        reply: Option<Arc<Document>>,
    ) -> Result<Option<Document>, Refusal> {
        let scrubs = std::mem::take(&mut release.scrubs);
        let edited = self.apply(parties, case, release, reply.as_deref()).await?;
        let Some(reply) = edited.map(Arc::new).or(reply) else { return Ok(None) };
        let Some(scrubbed) = self.scrub(parties, &reply, &scrubs).await? else {
            return Ok(Some(Arc::unwrap_or_clone(reply)));
        };
        self.note_counts("scrubbed_in_reply", &scrubbed.counts);
        Ok(Some(scrubbed.document))
    }

    /// The edited reply, if there are edits. Handles and changes of trust are on disk before the reply that names them leaves.
    async fn apply(
        &mut self,
        parties: &Parties,
        case: &Case,
        release: Release,
        reply: Option<&Document>,
    ) -> Result<Option<Document>, Refusal> {
        let (Release { conditions, mut edits, effects, evidence, notes, .. }, now) = (release, clock::now());
        self.note(notes);
        edits.extend(self.test_conditions(parties, &conditions, &Support::default())?);
        if let Some(evidence) = evidence {
            let expectations = case.expectations.clone().with(&evidence, case.action_digest.as_deref());
            let reported = Box::pin(self.examine_report(parties, &evidence, &expectations, &mut edits)).await?;
            Box::pin(self.follow_recommendations(parties, &reported)).await?;
        }
        let mut ops = Vec::new();
        for effect in effects {
            match effect {
                Effect::OpenHandle(grant) => ops.extend(self.opening(parties, &grant, now, Op::Hold)),
                Effect::MoveHandle(grant) => ops.extend(self.opening(parties, &grant, now, Op::Put)),
                Effect::CloseHandle(handle) => {
                    ops.extend([self.handle_key(parties, &handle), self.label_key(parties, &handle)].map(Op::Remove))
                }
                Effect::Rule(ruling) => edits.extend(Box::pin(self.rule(parties, &ruling)).await?),
                Effect::Declare(names) => self.declare(parties, names),
                Effect::Forget => self.route.lookups.forget(),
            }
        }
        if !ops.is_empty() {
            Box::pin(self.commit(parties, true, &ops, now)).await.map_err(|error| match error {
                CommitError::Conflict(Conflict::Taken { .. }) => Refusal::HandleTaken,
                other => other.into(),
            })?;
        }
        Ok(reply.map(|reply| self.amend(reply, &edits)).transpose()?.flatten())
    }
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    headers
        .get(header::RETRY_AFTER)?
        .to_str()
        .ok()?
        .parse::<u32>()
        .ok()
        .map(|seconds| Duration::from_secs(seconds.into()))
}
