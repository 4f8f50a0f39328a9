//! The registry, for operators.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Failure, Operator};
use crate::config::Role;
use crate::domain::{Name, Trust};
use crate::pipeline::Proxy;
use crate::registry::{Cause, Event, Profile, Quotas, Rejection, Slot, Verb};
use crate::snapshot::Snapshot;

#[derive(Serialize, Deserialize)]
pub struct AgentView {
    pub id: Name,
    pub enrolled_as: Name,
    pub trust: Trust,
    pub compartment: Option<Name>,
    pub fleet: Option<Name>,
    pub registration: Option<Name>,
    pub configured: bool,
    /// It has announced itself with its key.
    pub authenticated: bool,
    pub endpoint: Option<String>,
    pub endpoint_allowed: Option<bool>,
    pub silent_seconds: u64,
    pub autonomy_class: Option<String>,
    /// As announced. A configured agent's is its file.
    pub profile: Option<ProfileView>,
    pub proposed: Option<ProfileView>,
}

#[derive(Serialize, Deserialize)]
pub struct ProfileView {
    pub digest: String,
    pub autonomy_class: Option<String>,
    /// Only when one agent is shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub reason: Option<String>,
    /// Act only if this is the digest of the profile that awaits a decision.
    pub profile: Option<String>,
}

pub fn list(proxy: &Proxy, operator: &Operator) -> Vec<AgentView> {
    let snapshot = proxy.snapshot.load_full();
    let mut all: Vec<_> = proxy.registry.all().iter().map(|slot| view(proxy, &snapshot, slot, false)).collect();
    all.retain(|agent| operator.sees(agent.compartment.as_ref()));
    all.sort_by(|a, b| a.id.cmp(&b.id));
    all
}

pub fn show(proxy: &Proxy, operator: &Operator, id: &str) -> Result<AgentView, Failure> {
    let found = proxy.registry.find(id).map(|slot| view(proxy, &proxy.snapshot.load(), &slot, true));
    found
        .filter(|agent| operator.sees(agent.compartment.as_ref()))
        .ok_or_else(|| Failure::not_found(Rejection::Unknown))
}

/// Gives the agent as it then stands; nothing if it was forgotten.
pub async fn act(
    proxy: &Proxy,
    operator: &Operator,
    id: &str,
    verb: Verb,
    command: Command,
) -> Result<Option<AgentView>, Failure> {
    let key = show(proxy, operator, id)?.enrolled_as;
    operator.must_be(match verb {
        Verb::Approve | Verb::Reject | Verb::Quarantine => Role::Approver,
        Verb::Release | Verb::Revoke | Verb::Forget => Role::Admin,
    })?;
    let is_as_shown = |slot: Option<&Arc<Slot>>| {
        let awaiting = slot.and_then(|slot| slot.entry.proposed.as_ref().or(slot.entry.profile.as_ref()));
        command.profile.as_ref().is_none_or(|digest| awaiting.is_some_and(|profile| profile.essence == *digest))
    };
    let cause = Cause { by: &operator.label(), reason: command.reason.as_deref() };
    let applied = proxy
        .registry
        .apply_if(&key, is_as_shown, Event::Operator(verb), Quotas::NONE, &cause)
        .map_err(Failure::conflict)?;
    let slot = applied.saved().await.map_err(|unsaved| match unsaved.in_force {
        true => {
            Failure::unavailable("this is in force, but could not be saved and would not survive a restart; repeat it")
        }
        false => Failure::unavailable("this could not be saved, so nothing changed"),
    })?;
    Ok(slot.map(|slot| view(proxy, &proxy.snapshot.load(), &slot, false)))
}

fn view(proxy: &Proxy, snapshot: &Snapshot, slot: &Slot, in_full: bool) -> AgentView {
    let entry = &slot.entry;
    let fleet = snapshot.fleet_of(entry).and_then(|name| snapshot.fleets.get(name));
    let endpoint = fleet.and_then(|fleet| fleet.endpoint(entry));
    let profile = |profile: &Profile| ProfileView {
        digest: profile.essence.clone(),
        autonomy_class: profile.autonomy.clone(),
        content: in_full.then(|| profile.text.parse().ok()).flatten(),
    };
    AgentView {
        id: entry.id().clone(),
        enrolled_as: entry.enrolled_as.clone(),
        trust: entry.trust,
        compartment: snapshot.standing(entry).map(|standing| standing.compartment),
        fleet: snapshot.fleet_of(entry).cloned(),
        registration: entry.registration.clone(),
        configured: entry.declared.is_some(),
        authenticated: entry.authenticated,
        endpoint: endpoint.map(str::to_owned),
        endpoint_allowed: fleet.zip(endpoint).map(|(fleet, url)| fleet.settings.endpoints.admit(url).is_ok()),
        silent_seconds: slot.silent_for(proxy.registry.clock()) / 1000,
        autonomy_class: snapshot
            .declared_classes
            .get(&entry.enrolled_as)
            .cloned()
            .or_else(|| entry.profile.as_ref()?.autonomy.clone()),
        profile: entry.profile.as_ref().map(profile),
        proposed: entry.proposed.as_ref().map(profile),
    }
}
