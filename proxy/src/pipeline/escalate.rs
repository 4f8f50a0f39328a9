//! A request that is denied as it stands: does an approval cover it, or would evidence or an approval help?

use std::collections::BTreeSet;

use hornwork_json::Document;

use super::Exchange;
use super::authorize::Case;
use super::identify::Parties;
use crate::approval::{self, MAX_PREVIEW_BYTES};
use crate::config::Role;
use crate::domain::{EvidenceFault, Name, Refusal, clock};
use crate::evidence;
use crate::plugin::contract::{Intent, Plan, Scrub, Sought};
use crate::policy::{Permit, Summary, Support};

impl Exchange<'_> {
    pub async fn escalate(
        &mut self,
        parties: &Parties,
        plan: &Plan,
        case: &mut Case,
        denial: Refusal,
    ) -> Result<Permit, Refusal> {
        if case.support.evidence.as_ref().is_some_and(|evidence| evidence.denied) {
            return Err(EvidenceFault::Denies.into());
        }
        // Anyone can be one of these, and could bury the approvers in requests.
        if self.snapshot.policies.is_final(&denial) || parties.peer.is_outsider() {
            return Err(denial);
        }
        case.action_digest = case.action_digest.take().or_else(|| evidence::digest(&plan.intent.as_ref()?.text));
        let subject = self.approval_subject(parties, case);
        let Some((subject, intent)) = subject.zip(plan.intent.as_ref()) else { return Err(denial) };
        let standing = self.proxy.approvals.live(&subject, clock::now());
        if let Some(approval) = &standing {
            case.support.approvals = approval.approved_by(&self.snapshot.settings);
            self.decision.approval = Some(approval.id);
            if let Ok(permit) = self.ask(parties, &plan.question, &case.support) {
                case.spends.push((self.proxy.approvals.spend(approval), Refusal::ApprovalUsed));
                return Ok(permit);
            }
        }

        let passes = |evidence: &Option<Summary>, approvals: &[Name]| {
            self.ask(parties, &plan.question, &Support { evidence: evidence.clone(), approvals: approvals.to_vec() })
                .is_ok()
        };
        let best = plan.evidence.as_ref().filter(|evidence| evidence.gates).and_then(|_| self.best_evidence());
        let approvers = self.possible_approvers(parties);
        let needs_with = |evidence| approvers.iter().find(|compartments| passes(evidence, compartments)).cloned();
        let mut evidence_helps = best.is_some() && passes(&best, &case.support.approvals);
        let mut needs = needs_with(&case.support.evidence);
        if best.is_some() && !evidence_helps && needs.is_none() {
            needs = needs_with(&best);
            evidence_helps = needs.is_some();
        }
        // What a validator will find cannot be foreseen, so a rule on findings always earns a challenge.
        if evidence_helps || (best.is_some() && self.action(plan)?.reads("findings")) {
            self.issue_challenge(parties, case).await?;
        }
        let waits = match (standing, needs) {
            (Some(approval), _) if approval.denied_by.is_some() => Some(Refusal::ApprovalDenied),
            (_, Some(needs)) => self.request_approval(parties, plan, intent, subject, needs).await?,
            (_, None) => None,
        };
        self.decision.rules = denial.rules().unwrap_or_default();
        Err(match waits {
            Some(Refusal::ApprovalDenied) => Refusal::ApprovalDenied,
            _ if evidence_helps && case.support.evidence.is_none() => EvidenceFault::Missing.into(),
            _ if evidence_helps => EvidenceFault::Insufficient.into(),
            waits => waits.unwrap_or(denial),
        })
    }

    /// When evidence lets a request pass, its approval need wait no longer; but an approver's denial stands.
    pub fn settle_approval(&self, parties: &Parties, case: &Case) -> Result<(), Refusal> {
        let Some(subject) = case.support.evidence.as_ref().and_then(|_| self.approval_subject(parties, case)) else {
            return Ok(());
        };
        if self.proxy.approvals.live(&subject, clock::now()).is_some_and(|approval| approval.denied_by.is_some()) {
            return Err(Refusal::ApprovalDenied);
        }
        self.proxy.approvals.withdraw(&subject);
        Ok(())
    }

    /// Returns the refusal that says so; nothing if the action is too large to show an approver.
    async fn request_approval(
        &mut self,
        parties: &Parties,
        plan: &Plan,
        intent: &Intent,
        subject: String,
        needs: Vec<Name>,
    ) -> Result<Option<Refusal>, Refusal> {
        let preview = self.masked(&intent.text, &intent.masks)?;
        if preview.len() > MAX_PREVIEW_BYTES {
            return Ok(None);
        }
        let credentials = [Scrub { pointer: String::new(), sought: Sought::Credentials, refuses: false }];
        let scrubbed = self.scrub(parties, &Document::parse(preview.as_str())?.into(), &credentials).await?;
        let preview = scrubbed.map_or(preview, |scrubbed| scrubbed.document.into_text());
        let (peer, agent, action) =
            (&parties.caller().standing.id, parties.agent.slot.entry.id(), &*self.action(plan)?.label);
        let request = approval::Request { subject, peer, agent, action, needs, preview };
        match self.proxy.approvals.request(request, &self.snapshot.settings, clock::now()).await {
            Ok((approval, is_new)) => {
                self.decision.approval = Some(approval.id);
                // The record of its opening is not left to the refusal budget.
                self.recorded |= is_new;
                self.snapshot.webhook.iter().filter(|_| is_new).for_each(|webhook| webhook.announce(&approval));
                Ok(Some(Refusal::ApprovalNeeded))
            }
            Err(refusal) => Ok(Some(refusal)),
        }
    }

    fn approval_subject(&self, parties: &Parties, case: &Case) -> Option<String> {
        Some(self.proxy.approvals.subject(parties.caller().key(), parties.agent.key(), case.action_digest.as_ref()?))
    }

    /// What policy would see if every issuer allowed the request.
    fn best_evidence(&self) -> Option<Summary> {
        let issuers = &self.snapshot.settings.issuers;
        (!issuers.is_empty()).then(|| Summary {
            allowed: true,
            challenged: true,
            issuers: issuers.keys().map(Name::to_string).collect(),
            independent: issuers.values().filter(|issuer| issuer.independent).count(),
            ..Summary::default()
        })
    }

    /// Sets of compartments to try, smallest first: one, the parties' own with one more, and all.
    fn possible_approvers(&self, parties: &Parties) -> Vec<Vec<Name>> {
        let own = [&parties.callee().compartment, &parties.caller().standing.compartment];
        let staffed = self.snapshot.settings.operators.values().filter(|operator| operator.role >= Role::Approver);
        let all: BTreeSet<_> = staffed.map(|operator| &operator.compartment).chain(own).collect();
        let with_each = |base: &[&Name]| {
            all.iter()
                .map(|one| base.iter().chain([one]).map(|name| (*name).clone()).collect())
                .collect::<Vec<BTreeSet<_>>>()
        };
        let (callee, _) = own.split_at(1);
        let mut sets =
            [own.map(|one| BTreeSet::from([one.clone()])).to_vec(), with_each(&[]), with_each(callee), with_each(&own)]
                .concat();
        sets.push(all.iter().copied().cloned().collect());
        sets.sort_by_key(BTreeSet::len);
        let mut seen = BTreeSet::new();
        sets.into_iter().filter(|set| seen.insert(set.clone())).map(Vec::from_iter).collect()
    }
}
