//! Cedar: the only thing that permits a message.

mod entities;
mod facts;
mod grants;
mod index;
mod rules;
mod schema;
mod support;

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use cedar_policy::{AuthorizationError, Authorizer, Decision, Entities, PolicyId, Request};
use jiff::Timestamp;
use moka::sync::Cache;

pub use entities::{AUTONOMY_CLASSES, Party, Standing, Traits};
pub use index::Action;
pub use support::{Summary, Support};

use self::facts::Inputs;
use self::grants::Grants;
use crate::config::{ConfigFile, Problem, Problems, Sources};
use crate::domain::{Refusal, RuleId, Rules};
use crate::plugin::contract::{Fact, Question};
use crate::plugin::{Plugin, Validator};

/// The stack of any thread that parses or evaluates policies, which Cedar does by recursion.
pub const STACK_BYTES: usize = 8 << 20;

const MAX_RULINGS: u64 = 131_072;

/// Stands where a plugin's name would, for the host's own actions. No name is empty.
const HOST: &str = "";

/// A ruling names this many of the rules that made it.
const MAX_NAMED_RULES: usize = 32;

pub struct Policies {
    /// By plugin, then by action name.
    actions: HashMap<String, HashMap<String, Action>>,
    grants: Grants,
    swayed_by_support: HashSet<RuleId>,
    authorizer: Authorizer,
    /// Cedar is a pure function, so the same inputs need not be evaluated twice under one snapshot.
    rulings: Cache<Vec<u8>, Ruling>,
    /// The operator's own rules.
    pub permits: usize,
    pub forbids: usize,
}

/// Who calls whom, from where and when.
pub struct Call<'a> {
    pub peer: &'a Party,
    pub agent: &'a Party,
    pub source: IpAddr,
    pub now: Timestamp,
    pub support: &'a Support,
    /// The route takes callers from outside its compartment, which counts as a grant.
    pub invited: bool,
}

/// What policies may speak of, beyond the configuration.
pub struct Vocabulary<'a> {
    pub plugins: &'a [Arc<Plugin>],
    pub validators: &'a [Arc<Validator>],
    pub may_enrol: &'a dyn Fn(&str) -> bool,
}

/// Proof that Cedar allowed a request, with the rules that did.
pub struct Permit(Rules);

#[derive(Clone)]
enum Ruling {
    Permitted(Rules),
    NoPermit,
    Forbidden(Rules),
    Failed(Rules),
}

impl Permit {
    pub fn rules(&self) -> Rules {
        self.0.clone()
    }
}

impl Policies {
    pub fn load(
        config: &ConfigFile,
        vocabulary: &Vocabulary,
        sources: &mut Sources,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problems> {
        let (schema, namespaces) = schema::merge(config, vocabulary.plugins, vocabulary.validators)?;
        let rules = rules::load(config, vocabulary.plugins, &schema, sources, warnings)?;
        rules.check_names(&config.settings, vocabulary.may_enrol, warnings)?;
        let owners = vocabulary.plugins.iter().map(|plugin| (&*plugin.name, plugin.manifest.state_changing.as_slice()));
        let mut actions = HashMap::new();
        for ((owner, state_changing), namespace) in [(HOST, &[][..])].into_iter().chain(owners).zip(&namespaces) {
            let indexed = index::by_action(&schema, namespace, &rules, state_changing)
                .map_err(|why| config.problem(&["plugins", owner], format!("plugin `{owner}` {why}")))?;
            actions.insert(owner.to_owned(), indexed);
        }
        let swayed =
            rules.all.policies().filter(|rule| support::MEMBERS.iter().any(|member| rules.mentions(rule.id(), member)));
        Ok(Self {
            grants: Grants::load(config, actions.values().flat_map(HashMap::values))?,
            actions,
            swayed_by_support: swayed.map(|rule| rule_id(rule.id())).collect(),
            authorizer: Authorizer::new(),
            rulings: Cache::new(MAX_RULINGS),
            permits: rules.permits,
            forbids: rules.forbids,
        })
    }

    pub fn action(&self, plugin: &Plugin, name: &str) -> Result<&Action, Refusal> {
        let action = self.actions.get(&*plugin.name).and_then(|actions| actions.get(name));
        action.ok_or_else(|| plugin.malformed("an action that its schema does not declare"))
    }

    pub fn decide(&self, plugin: &Plugin, call: &Call, question: &Question) -> Result<Permit, Refusal> {
        let action = self.action(plugin, &question.action)?;
        if !facts::fit(&action.facts, &question.facts) {
            return Err(plugin.malformed("facts that do not fit its schema"));
        }
        self.rule_on(action, call, &question.facts)
    }

    /// May evidence bring about this change of trust, an action of the `Evidence` namespace?
    pub fn decide_restriction(&self, name: &str, call: &Call) -> Result<Permit, Refusal> {
        self.rule_on(self.actions.get(HOST).and_then(|actions| actions.get(name)).ok_or(Refusal::NoPermit)?, call, &[])
    }

    /// Whether a refusal stands whatever evidence or approvals were added.
    pub fn is_final(&self, refusal: &Refusal) -> bool {
        match refusal {
            Refusal::NoPermit => false,
            Refusal::Forbidden(rules) => rules.iter().any(|rule| !self.swayed_by_support.contains(rule)),
            _ => true,
        }
    }

    fn rule_on(&self, action: &Action, call: &Call, facts: &[Fact]) -> Result<Permit, Refusal> {
        let granted =
            call.invited || self.grants.cover(&call.peer.compartment, &call.agent.compartment, &action.label, call.now);
        let inputs = Inputs { action, call, granted, facts };
        let ruling = match inputs.key() {
            Some(key) => self.rulings.get(&key).unwrap_or_else(|| {
                let ruling = self.evaluate(action, call, inputs);
                self.rulings.insert(key, ruling.clone());
                ruling
            }),
            None => self.evaluate(action, call, inputs),
        };
        match ruling {
            Ruling::Permitted(rules) => Ok(Permit(rules)),
            Ruling::NoPermit => Err(Refusal::NoPermit),
            Ruling::Forbidden(rules) => Err(Refusal::Forbidden(rules)),
            Ruling::Failed(rules) => Err(Refusal::RuleFailed(rules)),
        }
    }

    fn evaluate(&self, action: &Action, call: &Call, inputs: Inputs) -> Ruling {
        let (peer, agent) = (&call.peer.entity, &call.agent.entity);
        let request = inputs
            .context()
            .and_then(|context| Request::new(peer.uid(), action.entity.uid(), agent.uid(), context, None).ok());
        let entities = Entities::from_entities([peer, agent, &action.entity].map(Clone::clone), None).ok();
        let Some((request, entities)) = request.zip(entities) else { return Ruling::Failed(Arc::default()) };

        let (mut permits, mut forbids, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for rules in action.rules_for(&call.peer.id, &call.agent.id) {
            let answer = self.authorizer.is_authorized(&request, rules, &entities);
            let errors = answer.diagnostics().errors();
            failures.extend(errors.map(|AuthorizationError::PolicyEvaluationError(error)| rule_id(error.policy_id())));
            let deciding = if answer.decision() == Decision::Allow { &mut permits } else { &mut forbids };
            deciding.extend(answer.diagnostics().reason().map(rule_id));
        }
        [&mut permits, &mut forbids, &mut failures].into_iter().for_each(|rules| {
            rules.sort();
            rules.truncate(MAX_NAMED_RULES);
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

fn rule_id(id: &PolicyId) -> RuleId {
    AsRef::<str>::as_ref(id).into()
}
