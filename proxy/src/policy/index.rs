//! Rules sorted by action, principal and resource, so that a request meets only those that can apply to it.

use std::collections::HashMap;
use std::sync::Arc;

use cedar_policy::{ActionConstraint, Entity, EntityUid, PolicySet, PrincipalConstraint, ResourceConstraint, Schema};

use super::facts::{Declared, HOSTS_MEMBERS};
use super::rules::Rules;
use super::schema::Namespace;

pub struct Action {
    /// Such as `Samp::exec`: its name in grants and audit records.
    pub label: Arc<str>,
    pub changes_state: bool,
    pub(super) entity: Entity,
    pub(super) facts: Vec<Declared>,
    /// The context members that some rule for this action may read.
    read: Vec<String>,
    rules: ById<ById<PolicySet>>,
}

#[derive(Default)]
struct ById<T> {
    any: T,
    named: HashMap<String, T>,
}

impl<T: Default> ById<T> {
    fn slot(&mut self, named: Option<EntityUid>) -> &mut T {
        match named {
            Some(uid) => self.named.entry(uid.id().unescaped().to_owned()).or_default(),
            None => &mut self.any,
        }
    }

    fn matching(&self, id: &str) -> impl Iterator<Item = &T> {
        std::iter::once(&self.any).chain(self.named.get(id))
    }
}

impl Action {
    pub fn reads(&self, member: &str) -> bool {
        self.read.iter().any(|read| read == member)
    }

    pub(super) fn rules_for<'a>(&'a self, peer: &'a str, agent: &'a str) -> impl Iterator<Item = &'a PolicySet> {
        self.rules.matching(peer).flat_map(|by_agent| by_agent.matching(agent)).filter(|rules| !rules.is_empty())
    }
}

/// Indexes `rules` for each action of one plugin. Fails with a sentence that follows the plugin's name.
pub fn by_action(
    schema: &Schema,
    namespaces: &[Namespace],
    rules: &Rules,
    state_changing: &[String],
) -> Result<HashMap<String, Action>, String> {
    let hierarchy = schema.action_entities().map_err(|error| error.to_string())?;
    let mut actions = HashMap::new();
    for entity in hierarchy.iter() {
        let own = entity.uid();
        let namespace = namespaces.iter().find(|namespace| namespace.name == own.type_name().namespace());
        // A group has no context, and is never asked about.
        let Some(facts) = namespace.and_then(|namespace| namespace.facts.get(own.id().unescaped())) else { continue };
        let name = format!("{}::{}", own.type_name().namespace(), own.id().unescaped());
        let mut action = Action {
            label: name.as_str().into(),
            changes_state: state_changing.contains(&name),
            entity: entity.clone(),
            facts: facts.clone(),
            read: Vec::new(),
            rules: ById::default(),
        };
        let applying = rules.all.policies().filter(|rule| match rule.action_constraint() {
            ActionConstraint::Any => true,
            ActionConstraint::Eq(named) => named == own,
            ActionConstraint::In(groups) => {
                groups.iter().any(|group| *group == own || hierarchy.is_ancestor_of(group, &own))
            }
        });
        let applying: Vec<_> = applying.collect();
        let members = action.facts.iter().map(|fact| fact.name.as_str()).chain(HOSTS_MEMBERS);
        action.read = members
            .filter(|member| applying.iter().any(|rule| rules.mentions(rule.id(), member)))
            .map(str::to_owned)
            .collect();
        for rule in applying {
            let peer = if let PrincipalConstraint::Eq(uid) = rule.principal_constraint() { Some(uid) } else { None };
            let agent = if let ResourceConstraint::Eq(uid) = rule.resource_constraint() { Some(uid) } else { None };
            action.rules.slot(peer).slot(agent).add(rule.clone()).map_err(|error| error.to_string())?;
        }
        actions.insert(name, action);
    }
    match state_changing.iter().find(|name| !actions.contains_key(*name)) {
        Some(unknown) => Err(format!("lists `{unknown}` as state-changing, but its schema has no such action")),
        None => Ok(actions),
    }
}
