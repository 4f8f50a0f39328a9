//! From what Cedar says of each rule to one ruling.

use cedar_policy::{AuthorizationError, Authorizer, Decision, Effect, Entities, PolicyId, PolicySet, Request};

use super::residual;
use crate::domain::{RuleId, Rules};

/// A ruling names this many of the rules that made it.
const MAX_NAMED_RULES: usize = 32;

#[derive(Clone)]
pub enum Ruling {
    Permitted(Rules),
    NoPermit,
    Forbidden(Rules),
    Failed(Rules),
}

/// The rules that have spoken.
#[derive(Default)]
pub struct Tally {
    permits: Vec<RuleId>,
    forbids: Vec<RuleId>,
    failures: Vec<RuleId>,
}

impl Tally {
    pub fn count(&mut self, authorizer: &Authorizer, request: &Request, rules: &PolicySet, entities: &Entities) {
        let answer = authorizer.is_authorized(request, rules, entities);
        let errors = answer.diagnostics().errors();
        self.failures.extend(errors.map(|AuthorizationError::PolicyEvaluationError(error)| rule_id(error.policy_id())));
        let deciding = if answer.decision() == Decision::Allow { &mut self.permits } else { &mut self.forbids };
        deciding.extend(answer.diagnostics().reason().map(rule_id));
    }

    /// Counts each permit that may hold, and each forbid that must.
    pub fn count_possible(
        &mut self,
        authorizer: &Authorizer,
        request: &Request,
        rules: &PolicySet,
        entities: &Entities,
    ) {
        let answer = authorizer.is_authorized_partial(request, rules, entities);
        self.failures.extend(answer.definitely_errored().map(rule_id));
        let open = answer.nontrivial_residuals().map(|rule| (residual::settle(&rule), rule));
        for (holds, rule) in answer.definitely_satisfied().map(|rule| (Some(true), rule)).chain(open) {
            match (rule.effect(), holds) {
                (Effect::Permit, Some(true) | None) => self.permits.push(rule_id(rule.id())),
                (Effect::Forbid, Some(true)) => self.forbids.push(rule_id(rule.id())),
                _ => {}
            }
        }
    }

    pub fn ruling(self) -> Ruling {
        let [permits, forbids, failures] = [self.permits, self.forbids, self.failures].map(|mut rules| {
            rules.sort();
            rules.truncate(MAX_NAMED_RULES);
            rules
        });
        match (failures.is_empty(), forbids.is_empty(), permits.is_empty()) {
            // Cedar leaves out a rule that errors, so a broken `forbid` could otherwise end in Allow.
            (false, ..) => Ruling::Failed(failures.into()),
            (true, false, _) => Ruling::Forbidden(forbids.into()),
            (true, true, true) => Ruling::NoPermit,
            (true, true, false) => Ruling::Permitted(permits.into()),
        }
    }
}

pub fn rule_id(id: &PolicyId) -> RuleId {
    AsRef::<str>::as_ref(id).into()
}
