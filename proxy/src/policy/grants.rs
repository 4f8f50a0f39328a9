//! Grants: the declared exceptions to sealed compartments.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::index::Action;
use crate::config::{self, ConfigFile, Problem};
use crate::domain::{Name, nearest};

/// By the caller's compartment.
pub struct Grants(HashMap<Name, Vec<config::Grant>>);

impl Grants {
    pub fn load<'a>(config: &ConfigFile, actions: impl Iterator<Item = &'a Action>) -> Result<Self, Problem> {
        let known: BTreeSet<&str> = actions.map(|action| &*action.label).collect();
        let mut grants = HashMap::<_, Vec<_>>::new();
        for (position, grant) in config.settings.grants.iter().enumerate() {
            if let Some(unknown) = grant.actions.iter().find(|named| !known.iter().any(|action| names(named, action))) {
                let keys = ["grants", &position.to_string(), "actions"];
                let in_full = known
                    .iter()
                    .copied()
                    .find(|action| action.split_once("::").is_some_and(|(_, name)| name == unknown));
                let nearest =
                    in_full.or_else(|| nearest(unknown, known.iter().copied())).unwrap_or("Namespace::action");
                return Err(config
                    .problem(&keys, format!("unknown action `{unknown}`"))
                    .help(format!("did you mean `{nearest}`?")));
            }
            grants.entry(grant.from.clone()).or_default().push(grant.clone());
        }
        Ok(Self(grants))
    }

    pub fn cover(&self, from: &Name, to: &Name, action: &str, now: Timestamp) -> bool {
        self.0.get(from).into_iter().flatten().any(|grant| {
            grant.to == *to
                && grant.actions.iter().any(|named| names(named, action))
                && grant.expires.is_none_or(|end| now < end)
        })
    }
}

/// `Mcp::*` names every action of a namespace.
fn names(named: &str, action: &str) -> bool {
    named == action
        || named.strip_suffix('*').is_some_and(|namespace| namespace.ends_with("::") && action.starts_with(namespace))
}
