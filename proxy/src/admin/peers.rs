//! Callers, for operators.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Failure, Operator};
use crate::config::Role;
use crate::domain::{ANONYMOUS, Name, SIGNED, Trust, nearest};
use crate::pipeline::Proxy;
use crate::policy::Standing;

#[derive(Serialize, Deserialize)]
pub struct PeerView {
    pub id: Name,
    pub trust: Trust,
    /// Unknown for one that has not called since the last reload.
    pub compartment: Option<Name>,
    pub roles: Vec<String>,
    pub configured: bool,
    pub quarantined_since: Option<Timestamp>,
    pub quarantined_by: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub reason: Option<String>,
}

/// Configured peers, holders of issued keys, holders of tokens who have called, and whoever is in quarantine.
pub fn list(proxy: &Proxy, operator: &Operator) -> Vec<PeerView> {
    let (snapshot, quarantines) = (proxy.snapshot.load_full(), proxy.callers.quarantines());
    let holders = proxy.callers.keys().into_iter().filter_map(|key| snapshot.key_holder(&key));
    let known = snapshot.guests.seen().chain(holders).chain(snapshot.peers.values().cloned());
    let mut all: BTreeMap<_, Option<Standing>> = quarantines.keys().map(|id| (id.clone(), None)).collect();
    all.extend(known.map(|peer| (peer.key().clone(), Some(peer.standing.clone()))));
    let views = all.into_iter().map(|(id, standing)| {
        let held = quarantines.get(&id);
        PeerView {
            trust: standing.as_ref().filter(|_| held.is_none()).map_or(Trust::Quarantined, |standing| standing.trust),
            compartment: standing.as_ref().map(|standing| standing.compartment.clone()),
            roles: standing.map(|standing| standing.tags).unwrap_or_default(),
            configured: snapshot.peers.contains_key(&id),
            quarantined_since: held.map(|held| held.since),
            quarantined_by: held.map(|held| held.by.clone()),
            id,
        }
    });
    views.filter(|peer| operator.sees(peer.compartment.as_ref())).collect()
}

/// Gives the peer as it then stands, if it is still known.
pub async fn set_quarantine(
    proxy: &Proxy,
    operator: &Operator,
    id: &str,
    quarantined: bool,
    order: Order,
) -> Result<Option<PeerView>, Failure> {
    let known = list(proxy, operator);
    // An admin can stop a token's holder before it has called, the anonymous callers, or an agent that calls.
    let is_issuers = id.split_once(':').is_some_and(|(issuer, _)| proxy.snapshot.load().oauth.contains_key(issuer));
    let unlisted = proxy
        .registry
        .find(id)
        .map(|slot| slot.entry.enrolled_as.clone())
        .or_else(|| id.parse().ok().filter(|_| is_issuers || id == ANONYMOUS || id.starts_with(SIGNED)));
    let peer = known
        .iter()
        .find(|peer| &*peer.id == id)
        .map(|peer| peer.id.clone())
        .or(unlisted.filter(|_| operator.sees(None)));
    // A mistyped name must not look like a quarantine.
    let peer = peer.ok_or_else(|| {
        let nearest = nearest(id, known.iter().map(|peer| &*peer.id)).map(|name| format!("; did you mean `{name}`?"));
        Failure::not_found(format!("there is no such peer{}", nearest.unwrap_or_default()))
    })?;
    operator.must_be(if quarantined { Role::Approver } else { Role::Admin })?;
    if !quarantined && !proxy.callers.is_quarantined(&peer) {
        return Err(Failure::conflict("no operator has quarantined this peer; its `trust` is in the configuration"));
    }
    proxy
        .callers
        .set_quarantine(&peer, quarantined, &operator.label(), order.reason.as_deref())
        .await
        .map_err(Failure::unavailable)?;
    Ok(list(proxy, operator).into_iter().find(|view| view.id == peer))
}
