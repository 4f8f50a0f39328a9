//! Cedar's verdict, with the evidence and approvals that the request has, and the plugin's further conditions.

use hornwork_json::Document;

use super::authenticate::Authenticated;
use super::identify::Parties;
use super::look_up::{LookedUp, ReplayId};
use super::{Answer, Exchange};
use crate::audit::Verdict;
use crate::domain::{Refusal, clock};
use crate::evidence::{self, Expectations, Vouched};
use crate::plugin::contract::{Edit, Plan, Question, Sender};
use crate::policy::{Call, Permit, Support, args};
use crate::registry::Announcement;
use crate::store::Op;

pub struct Permitted<'a> {
    pub request: Authenticated<'a>,
    pub plan: Plan,
    pub id: Option<ReplayId<'a>>,
    pub changes_state: bool,
    pub case: Case,
    /// The body to forward, if it is not the one received.
    pub edited: Option<Document>,
    pub announcement: Option<Announcement>,
    /// Evidence that the message reports.
    pub reported: Vec<Vouched>,
    _proof: Permit,
}

/// What is gathered in a request's favour.
#[derive(Default)]
pub struct Case {
    pub support: Support,
    pub action_digest: Option<String>,
    pub expectations: Expectations,
    /// What is single-use in it, each with the refusal for finding it used.
    pub spends: Vec<(Op, Refusal)>,
}

impl<'a> LookedUp<'a> {
    /// The first reply, if this is a retry and policy would still let it through.
    pub fn repeat(&self, exchange: &mut Exchange) -> Result<Option<Answer>, Refusal> {
        let Some(id) = self.id.as_ref().filter(|id| id.is_retry) else { return Ok(None) };
        // Anyone who has seen such a message can send it again, and must not get its reply for that.
        if self.request.parties.peer.is_outsider() || self.request.parties.identity.is_proved() {
            return Err(Refusal::ReplayedId);
        }
        let changes_state = exchange.action(&self.plan)?.changes_state;
        let kept = exchange.proxy.replies.find(id.key, id.short_digest(), changes_state).ok_or(Refusal::ReplyGone)?;
        // Its evidence and approvals are spent by now, so it is judged on what they were.
        let support = kept.support.as_deref().cloned().unwrap_or_default();
        exchange.read_args(self.request.received.body.as_deref(), &self.plan.edits)?;
        exchange.decision.rules = exchange.ask(&self.request.parties, &self.plan.question, &support)?.rules();
        exchange.proxy.audit.ready()?;
        let answer = match &*kept.body {
            [] => Answer::empty(kept.status),
            // Signed afresh, since the caller's secret may have been rotated.
            body => exchange.answer(kept.status, &Document::parse(body)?)?,
        };
        exchange.record(Verdict::Repeated, &answer);
        Ok(Some(Answer { retry_after: kept.retry_after, ..answer }))
    }

    pub async fn authorize(self, exchange: &mut Exchange<'a>) -> Result<Permitted<'a>, Refusal> {
        let LookedUp { request, mut plan, id, .. } = self;
        let (parties, plugin) = (&request.parties, &exchange.route.plugin);
        if parties.sender == Sender::Stranger && (plan.answer.is_none() || plan.announcement.is_none()) {
            return Err(Refusal::MissingTag);
        }
        // A registration's key speaks for an agent only once it has enrolled that agent.
        if parties.registration.is_some()
            && parties.registration != parties.agent.slot.entry.registration
            && plan.announcement.is_none()
        {
            return Err(Refusal::KeyNotForAgent);
        }
        exchange.require_scopes(parties, &plan.scopes)?;
        let body = request.received.body.as_deref();
        exchange.read_args(body, &plan.edits)?;
        let mut case = Case::default();
        // Without evidence, only a denied request needs its digest.
        if let Some(intent) = plan.intent.as_ref().filter(|_| plan.evidence.is_some()) {
            case.action_digest =
                Some(evidence::digest(&intent.text).ok_or_else(|| plugin.malformed("an intent that is not JSON"))?);
        }
        if let Some(evidence) = &plan.evidence {
            case.expectations = Expectations::default().with(evidence, case.action_digest.as_deref());
        }
        if plan.evidence.as_ref().is_some_and(|evidence| evidence.gates && !evidence.pieces.is_empty()) {
            Box::pin(exchange.gate(parties, &plan, &mut case)).await?;
        }
        let permit = match exchange.ask(parties, &plan.question, &case.support) {
            Ok(permit) => {
                exchange.settle_approval(parties, &case)?;
                permit
            }
            Err(refusal) => Box::pin(exchange.escalate(parties, &plan, &mut case, refusal)).await?,
        };
        exchange.decision.rules = permit.rules();
        exchange.proxy.audit.ready()?;

        let mut edits = std::mem::take(&mut plan.edits);
        let judged_edits = edits.len();
        edits.extend(exchange.test_conditions(parties, &plan.conditions, &case.support)?);
        let announcement = match &plan.announcement {
            Some(announced) => Some(Box::pin(exchange.read_announcement(&request, announced, &mut edits)).await?),
            None => None,
        };
        let reported = match plan.evidence.as_ref().filter(|evidence| !evidence.gates) {
            Some(evidence) => {
                Box::pin(exchange.examine_report(parties, evidence, &case.expectations, &mut edits)).await?
            }
            None => Vec::new(),
        };
        let edited = body.map(|body| exchange.amend(body, &edits)).transpose()?.flatten();
        // What was judged must be what is forwarded.
        if edits.len() > judged_edits && !exchange.route.args.is_empty() {
            exchange.read_args(edited.as_ref(), &[])?;
            exchange.ask(parties, &plan.question, &case.support)?;
        }
        for grant in &plan.takes {
            let ops = exchange.opening(parties, grant, clock::now(), Op::Hold);
            case.spends.extend(ops.into_iter().map(|op| (op, Refusal::UnknownHandle(grant.handle.kind.clone()))));
        }
        let changes_state = exchange.action(&plan)?.changes_state;
        Ok(Permitted { request, plan, id, changes_state, case, edited, announcement, reported, _proof: permit })
    }
}

impl<'a> Exchange<'a> {
    pub fn action(&self, plan: &Plan) -> Result<&'a crate::policy::Action, Refusal> {
        self.snapshot.policies.action(&self.route.plugin, &plan.question.action)
    }

    pub fn ask(&self, parties: &Parties, question: &Question, support: &Support) -> Result<Permit, Refusal> {
        self.snapshot.policies.decide(&self.route.plugin, &self.call(parties, support), question)
    }

    /// For a message that the agent will pass on to `recipient`.
    pub fn ask_for(
        &self,
        parties: &Parties,
        recipient: &str,
        question: &Question,
        support: &Support,
    ) -> Result<(), Refusal> {
        let slot = self.proxy.registry.find(self.snapshot.senders.owner(recipient).map_or(recipient, |name| name));
        let (known, call) = (slot.and_then(|slot| self.snapshot.recipient(&slot.entry)), self.call(parties, support));
        self.snapshot
            .policies
            .decide(&self.route.plugin, &Call { agent: known.as_deref().unwrap_or(call.agent), ..call }, question)
            .map(drop)
    }

    pub fn rule_out(&self, parties: &Parties, question: &Question) -> Result<(), Refusal> {
        self.snapshot.policies.rule_out(&self.route.plugin, &self.call(parties, &Support::default()), question)
    }

    /// Reads the route's `args` from the body as these edits will leave it.
    pub fn read_args(&mut self, body: Option<&Document>, edits: &[Edit]) -> Result<(), Refusal> {
        if let Some(body) = body.filter(|_| !self.route.args.is_empty()) {
            self.particulars.args =
                args::read(&self.route.args, self.amend(body, edits)?.as_ref().unwrap_or(body).root())?;
        }
        Ok(())
    }

    pub fn call<'b>(&'b self, parties: &'b Parties, support: &'b Support) -> Call<'b> {
        Call {
            peer: parties.caller().as_caller(parties.shown),
            agent: parties.callee(),
            source: self.decision.source,
            now: clock::now(),
            protocol: &self.route.plugin.manifest.name,
            support,
            particulars: &self.particulars,
            invited: parties.sender == Sender::Stranger,
        }
    }
}
