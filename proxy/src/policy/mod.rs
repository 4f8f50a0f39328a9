//! Cedar: the only thing that permits a message.

mod entities;
mod grants;
mod index;
mod rules;
mod schema;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use cedar_policy::{
    AuthorizationError, Authorizer, Context, Decision, Entities, PolicyId, Request, RestrictedExpression as Expression,
    Schema,
};
use jiff::Timestamp;

pub use entities::{Party, Traits};

use self::grants::Grants;
use self::index::Action;
use crate::config::{ConfigFile, Problem, Problems, Sources};
use crate::domain::{Name, Refusal, RuleId};
use crate::plugin::Plugin;
use crate::plugin::contract::{FactValue, Question};

/// The stack of any thread that parses or evaluates policies, which Cedar does by recursion.
pub const STACK_BYTES: usize = 8 << 20;

pub struct Policies {
    schema: Schema,
    /// By plugin, then by action name.
    actions: HashMap<Name, HashMap<String, Action>>,
    grants: Grants,
    authorizer: Authorizer,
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
pub struct Permit(Vec<RuleId>);

impl Permit {
    pub fn rules(&self) -> &[RuleId] {
        &self.0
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
            let indexed = index::by_action(&schema, namespace, &rules.all, &plugin.manifest.state_changing)
                .map_err(|why| config.problem(&["plugins", &plugin.name], format!("plugin `{}` {why}", plugin.name)))?;
            actions.insert(plugin.name.clone(), indexed);
        }
        let grants = Grants::load(config, actions.values().flat_map(HashMap::values))?;
        Ok(Self {
            schema,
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
        let bad_facts = || plugin.malformed("facts that do not fit its schema");
        let granted = self.grants.cover(&call.peer.compartment, &call.agent.compartment, &action.label, call.now);
        let circumstances = [
            ("now", Expression::new_datetime(format!("{:.3}", call.now))),
            ("source", Expression::new_ip(call.source.to_string())),
            ("granted", Expression::new_bool(granted)),
        ];
        let facts = question.facts.into_iter().map(|fact| (fact.name, expression(fact.value)));
        // A fact named like one of the host's is a repeated key, and so an error.
        let context = Context::from_pairs(facts.chain(circumstances.map(|(name, value)| (name.to_owned(), value))))
            .map_err(|_| bad_facts())?;
        let (peer, agent) = (&call.peer.entity, &call.agent.entity);
        let request = Request::new(peer.uid(), action.entity.uid(), agent.uid(), context, Some(&self.schema))
            .map_err(|_| bad_facts())?;
        let entities = Entities::from_entities([peer, agent, &action.entity].map(Clone::clone), None)
            .map_err(|_| Refusal::RuleFailed(Vec::new()))?;

        let (mut permits, mut forbids, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for rules in action.rules_for(&call.peer.id, &call.agent.id) {
            let answer = self.authorizer.is_authorized(&request, rules, &entities);
            let errors = answer.diagnostics().errors();
            failures.extend(errors.map(|AuthorizationError::PolicyEvaluationError(error)| rule_id(error.policy_id())));
            let deciding = if answer.decision() == Decision::Allow { &mut permits } else { &mut forbids };
            deciding.extend(answer.diagnostics().reason().map(rule_id));
        }
        [&mut permits, &mut forbids, &mut failures].into_iter().for_each(|rules| rules.sort());
        match (failures.is_empty(), forbids.is_empty(), permits.is_empty()) {
            // Cedar leaves out a rule that errors, so a broken `forbid` could otherwise end in Allow.
            (false, ..) => Err(Refusal::RuleFailed(failures)),
            (true, false, _) => Err(Refusal::Forbidden(forbids)),
            (true, true, true) => Err(Refusal::NoPermit),
            (true, true, false) => Ok(Permit(permits)),
        }
    }
}

fn rule_id(id: &PolicyId) -> RuleId {
    AsRef::<str>::as_ref(id).into()
}

fn expression(value: FactValue) -> Expression {
    match value {
        FactValue::Boolean(flag) => Expression::new_bool(flag),
        FactValue::Integer(number) => Expression::new_long(number),
        FactValue::Text(text) => Expression::new_string(text),
        FactValue::Texts(texts) => Expression::new_set(texts.into_iter().map(Expression::new_string)),
    }
}
