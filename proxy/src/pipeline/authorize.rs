//! Cedar's verdict, and the plugin's further conditions and edits.

use hornwork_json::{Document, Edits, pointer_steps};
use jiff::Timestamp;

use super::authenticate::Authenticated;
use super::look_up::{LookedUp, ReplayId};
use super::{Answer, Exchange};
use crate::audit::Verdict;
use crate::credential::Message;
use crate::domain::{Class, Refusal};
use crate::plugin::contract::{Condition, Edit, Handle, Limit, Question, Response, Test};
use crate::policy::{Call, Permit};
use crate::snapshot::Peer;
use crate::store::Key;

pub struct Permitted<'a> {
    pub request: Authenticated<'a>,
    pub id: Option<ReplayId<'a>>,
    pub changes_state: bool,
    /// The body to forward, if it is not the one received.
    pub edited: Option<Document>,
    pub limits: Vec<Limit>,
    pub answer: Option<Response>,
    pub memo: Option<String>,
    _proof: Permit,
}

impl<'a> LookedUp<'a> {
    pub fn authorize(self, exchange: &mut Exchange<'a>) -> Result<Permitted<'a>, Refusal> {
        let (request, plan, id) = self.into_parts();
        let changes_state =
            exchange.snapshot.policies.action(&exchange.route.plugin, &plan.question.action)?.changes_state;
        let permit = exchange.ask(request.peer(), plan.question)?;
        exchange.decision.rules = permit.rules();
        let mut conditions = plan.conditions;
        if id.as_ref().is_some_and(|id| id.is_retry) {
            // The first copy may have ended the handle that it named.
            conditions.retain(|condition| !matches!(condition.test, Test::Owns(_)));
        }
        let edited = exchange.amend(request.peer(), request.message().document, conditions, &plan.edits)?;
        exchange.proxy.audit.ready()?;
        Ok(Permitted {
            request,
            id,
            changes_state,
            edited,
            limits: plan.limits,
            answer: plan.answer,
            memo: plan.memo,
            _proof: permit,
        })
    }
}

impl Permitted<'_> {
    /// The first reply, if this is a retry.
    pub fn repeat(&self, exchange: &Exchange) -> Result<Option<Answer>, Refusal> {
        let Some(id) = self.id.as_ref().filter(|id| id.is_retry) else { return Ok(None) };
        let kept = exchange.proxy.replies.find(id.key, id.digest, self.changes_state).ok_or(Refusal::ReplyGone)?;
        // Signed afresh, since the caller's secret may have been rotated.
        let reply = Document::parse(&*kept.body)?;
        let answer = exchange.sign(kept.status, &Message::new(&reply, &exchange.route.plugin.manifest.envelope)?);
        exchange.record(Verdict::Repeated, &answer);
        Ok(Some(Answer { retry_after: kept.retry_after, ..answer }))
    }
}

impl Exchange<'_> {
    /// Tests each condition and applies the edits. Returns the new document, if anything changed.
    pub fn amend(
        &self,
        peer: &Peer,
        document: &Document,
        conditions: Vec<Condition>,
        edits: &[Edit],
    ) -> Result<Option<Document>, Refusal> {
        let mut removals = Vec::new();
        for Condition { test, remove } in conditions {
            match (self.test(peer, test), remove) {
                (Ok(()), _) => {}
                (Err(refusal), Some(pointer)) if matches!(refusal.class(), Class::Denied | Class::UnknownHandle) => {
                    removals.push(Edit { pointer, value: None });
                }
                (Err(refusal), _) => return Err(refusal),
            }
        }
        if edits.is_empty() && removals.is_empty() {
            return Ok(None);
        }
        let plugin = &self.route.plugin;
        let names = &plugin.manifest.envelope;
        let misplaced = || plugin.malformed("an edit of a place that does not exist, or of the host's members");
        let not_json = |_| plugin.malformed("an edit that is not JSON");
        let mut all = Edits::default();
        for Edit { pointer, value } in edits.iter().chain(&removals) {
            let member = pointer_steps(pointer).and_then(|mut steps| steps.next()).unwrap_or_default();
            if [&names.tag, &names.key_id, &names.timestamp, &names.agent].iter().any(|name| **name == member) {
                return Err(misplaced());
            }
            value.as_deref().map(Document::parse).transpose().map_err(not_json)?;
            all.add(pointer, value.as_deref()).map_err(|_| misplaced())?;
        }
        Document::parse(all.apply(document.root()).map_err(|_| misplaced())?).map(Some).map_err(not_json)
    }

    pub fn handle_key(&self, handle: &Handle) -> Key {
        self.proxy.store.key(&["handle", &self.route.agent.party.id, &handle.kind, &handle.id])
    }

    fn test(&self, peer: &Peer, test: Test) -> Result<(), Refusal> {
        match test {
            Test::Permitted(question) => self.ask(peer, question).map(drop),
            Test::Owns(handle) => {
                let holder =
                    self.proxy.store.get(self.handle_key(&handle), Timestamp::now()).map(|record| record.value);
                (holder == Some(self.owner(peer).fingerprint()))
                    .then_some(())
                    .ok_or(Refusal::UnknownHandle(handle.kind))
            }
        }
    }

    fn ask(&self, peer: &Peer, question: Question) -> Result<Permit, Refusal> {
        let call = Call {
            peer: &peer.party,
            agent: &self.route.agent.party,
            source: self.decision.source,
            now: Timestamp::now(),
        };
        self.snapshot.policies.decide(&self.route.plugin, &call, question)
    }
}
