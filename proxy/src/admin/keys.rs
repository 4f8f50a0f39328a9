//! Bearer keys, for operators.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Failure, Operator};
use crate::caller::{IssuedKey, Revocation};
use crate::config::{Role, Settings};
use crate::credential::{TokenDigest, new_token, token_digest};
use crate::domain::{ANONYMOUS, Name, SIGNED};
use crate::pipeline::Proxy;
use crate::snapshot::Snapshot;

#[derive(Serialize, Deserialize)]
pub struct KeyView {
    pub id: Name,
    pub peer: Name,
    pub compartment: Option<Name>,
    pub agents: Vec<Name>,
    pub configured: bool,
    pub expires: Option<Timestamp>,
    pub revoked: bool,
    /// Only when the key is made. It is never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(skip)]
    digest: TokenDigest,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Order {
    pub peer: Option<Name>,
    pub agents: Vec<Name>,
    pub compartment: Option<Name>,
    pub roles: Vec<String>,
    pub expires: Option<Timestamp>,
}

pub fn list(proxy: &Proxy, operator: &Operator) -> Vec<KeyView> {
    let snapshot = proxy.snapshot.load_full();
    let configured = snapshot.credentials.bearers.iter().map(|(digest, key)| KeyView {
        id: key.id.clone(),
        peer: key.scope.peer.key().clone(),
        compartment: Some(key.scope.peer.standing.compartment.clone()),
        agents: snapshot.settings.keys.get(&key.id).map(|table| table.agents.clone()).unwrap_or_default(),
        configured: true,
        expires: key.validity.end,
        revoked: proxy.callers.is_revoked(digest, Timestamp::now()),
        token: None,
        digest: *digest,
    });
    let mut all: Vec<_> =
        configured.chain(proxy.callers.keys().iter().map(|key| view(proxy, &snapshot, key))).collect();
    all.retain(|key| operator.sees(key.compartment.as_ref()));
    all.sort_by(|a, b| (&a.peer, &a.id).cmp(&(&b.peer, &b.id)));
    all
}

pub async fn issue(proxy: &Proxy, operator: &Operator, order: Order) -> Result<KeyView, Failure> {
    operator.must_be(Role::Admin)?;
    let snapshot = proxy.snapshot.load_full();
    let peer = order.peer.ok_or_else(|| Failure::bad_request("say whose key it is, with `peer`"))?;
    let agents = agents_of(&snapshot.settings, order.agents).map_err(Failure::bad_request)?;
    let is_issuers = peer.split_once(':').is_some_and(|(issuer, _)| snapshot.oauth.contains_key(issuer));
    let compartment = match snapshot.peers.contains_key(&peer) {
        true if order.compartment.is_some() || !order.roles.is_empty() => {
            return Err(Failure::bad_request("this peer's compartment and roles are in the configuration"));
        }
        true => None,
        false
            if &*peer == ANONYMOUS
                || peer.starts_with(SIGNED)
                || snapshot.senders.owner(&peer).is_some()
                || is_issuers
                || proxy.registry.find(&peer).is_some()
                || snapshot.expects(&peer) =>
        {
            return Err(Failure::conflict("that name is an agent's or an issuer's, or is reserved"));
        }
        false => Some(
            order
                .compartment
                .or_else(|| usual_compartment(&snapshot.settings, &agents))
                .ok_or_else(|| Failure::bad_request("say which compartment this new peer is in, with --compartment"))?,
        ),
    };
    let earlier =
        proxy.callers.keys().into_iter().filter(|key| key.peer == peer).find_map(|key| key.compartment.clone());
    if let Some(earlier) = earlier.filter(|earlier| compartment.as_ref().is_some_and(|new| new != earlier)) {
        return Err(Failure::conflict(format!(
            "this peer has a key in compartment `{earlier}`; a peer is in one compartment"
        )));
    }
    let token = new_token().map_err(Failure::unavailable)?;
    let id = format!("key-{}", const_hex::encode(Uuid::new_v4().as_bytes().split_at(6).0))
        .parse()
        .map_err(Failure::unavailable)?;
    let key = IssuedKey {
        id,
        digest: token_digest(token.reveal()),
        peer,
        agents,
        compartment,
        roles: order.roles,
        expires: order.expires,
    };
    proxy.callers.issue(key.clone(), &operator.label()).await.map_err(Failure::unavailable)?;
    Ok(KeyView { token: Some(token.reveal().to_owned()), ..view(proxy, &snapshot, &key) })
}

pub async fn revoke(proxy: &Proxy, operator: &Operator, id: &str) -> Result<KeyView, Failure> {
    let key = list(proxy, operator).into_iter().find(|key| &*key.id == id);
    let key = key.ok_or_else(|| {
        Failure::not_found("there is no such bearer key; an HMAC key ends when it leaves the configuration")
    })?;
    operator.must_be(Role::Approver)?;
    // A configured key's end can be moved, so its revocation has none.
    let revocation = Revocation {
        digest: key.digest,
        key: &key.id,
        peer: &key.peer,
        until: key.expires.filter(|_| !key.configured),
    };
    let capacity = proxy.snapshot.load().settings.replay.max_durable_records.get() as usize;
    proxy.callers.revoke(revocation, &operator.label(), capacity).await.map_err(Failure::unavailable)?;
    Ok(KeyView { revoked: true, ..key })
}

/// Those named, or else the only agent that a route leads to.
fn agents_of(settings: &Settings, named: Vec<Name>) -> Result<Vec<Name>, String> {
    let routed: BTreeSet<_> = settings.routes.values().map(|route| &route.agent).collect();
    let choice = || routed.iter().take(20).map(|agent| agent.to_string()).collect::<Vec<_>>().join(", ");
    match named.iter().find(|agent| !routed.contains(agent)) {
        Some(unknown) => Err(format!("no route leads to an agent `{unknown}`; there are: {}", choice())),
        None if !named.is_empty() => Ok(named),
        None if routed.len() == 1 => Ok(routed.into_iter().cloned().collect()),
        None => Err(format!("say which agents the key is for, with --agent; there are: {}", choice())),
    }
}

/// The compartment of the peers that have configured keys for these agents, if they all share one.
fn usual_compartment(settings: &Settings, agents: &[Name]) -> Option<Name> {
    let keys = settings.keys.values().filter(|key| key.agents.iter().any(|agent| agents.contains(agent)));
    let mut compartments: BTreeSet<_> =
        keys.filter_map(|key| Some(&settings.peers.get(&key.peer)?.compartment)).collect();
    compartments.pop_first().filter(|_| compartments.is_empty()).cloned()
}

fn view(proxy: &Proxy, snapshot: &Snapshot, key: &IssuedKey) -> KeyView {
    KeyView {
        id: key.id.clone(),
        peer: key.peer.clone(),
        compartment: snapshot
            .settings
            .peers
            .get(&key.peer)
            .map(|peer| &peer.compartment)
            .or(key.compartment.as_ref())
            .cloned(),
        agents: key.agents.clone(),
        configured: false,
        expires: key.expires,
        revoked: proxy.callers.is_revoked(&key.digest, Timestamp::now()),
        token: None,
        digest: key.digest,
    }
}
