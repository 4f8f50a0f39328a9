//! Cedar: the only thing that permits a message.

mod entities;
mod facts;
mod grants;
mod index;
mod rules;
mod schema;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use cedar_policy::{AuthorizationError, Authorizer, Decision, Entities, PolicyId, Request};
use jiff::Timestamp;
use moka::sync::Cache;

pub use entities::{Party, Traits};

use self::facts::Inputs;
use self::grants::Grants;
use self::index::Action;
use crate::config::{ConfigFile, Problem, Problems, Sources};
use crate::domain::{Name, Refusal, RuleId, Rules};
use crate::plugin::Plugin;
use crate::plugin::contract::Question;

/// The stack of any thread that parses or evaluates policies, which Cedar does by recursion.
pub const STACK_BYTES: usize = 8 << 20;

const MAX_RULINGS: u64 = 32_768;

/// A ruling names this many of the rules that made it.
const MAX_NAMED_RULES: usize = 32;

pub struct Policies {
    /// By plugin, then by action name.
    actions: HashMap<Name, HashMap<String, Action>>,
    grants: Grants,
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
        plugins: &[Arc<Plugin>],
        sources: &mut Sources,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problems> {
        let (schema, namespaces) = schema::merge(config, plugins)?;
        let rules = rules::load(config, plugins, &schema, sources, warnings)?;
        let mut actions = HashMap::new();
        for (plugin, namespace) in plugins.iter().zip(&namespaces) {
            let indexed = index::by_action(&schema, namespace, &rules, &plugin.manifest.state_changing)
                .map_err(|why| config.problem(&["plugins", &plugin.name], format!("plugin `{}` {why}", plugin.name)))?;
            actions.insert(plugin.name.clone(), indexed);
        }
        let grants = Grants::load(config, actions.values().flat_map(HashMap::values))?;
        Ok(Self {
            rulings: Cache::new(MAX_RULINGS),
            actions,
            grants,
            authorizer: Authorizer::new(),
            permits: rules.permits,
            forbids: rules.forbids,
        })
    }

    pub fn action(&self, plugin: &Plugin, name: &str) -> Result<&Action, Refusal> {
        let action = self.actions.get(&plugin.name).and_then(|actions| actions.get(name));
        action.ok_or_else(|| plugin.malformed("an action that its schema does not declare"))
    }

    pub fn decide(&self, plugin: &Plugin, call: &Call, question: Question) -> Result<Permit, Refusal> {
        let action = self.action(plugin, &question.action)?;
        if !facts::fit(&action.facts, &question.facts) {
            return Err(plugin.malformed("facts that do not fit its schema"));
        }
        let granted = self.grants.cover(&call.peer.compartment, &call.agent.compartment, &action.label, call.now);
        let inputs = Inputs::new(action, call, granted, question.facts);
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
            .into_context()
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
