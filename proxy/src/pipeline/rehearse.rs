//! Judges one message with a store that is thrown away, and forwards nothing.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use hornwork_json::{Document, Edits, pointer_to, quote};
use http::{HeaderValue, Request, header};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::arrival::{Arrival, Via, find_route, named_agent};
use super::{Proxy, Remote};
use crate::caller::IssuedKey;
use crate::credential::{Message, Signer, new_token, token_digest};
use crate::domain::{Name, clock};
use crate::snapshot::Snapshot;

#[derive(Serialize)]
pub struct Rehearsal {
    /// The audit record.
    pub record: Value,
    /// What the proxy itself would answer.
    pub response: Option<Value>,
}

/// The message is sent with a credential of `peer`, or of the first peer that may call the agent.
pub async fn rehearse(
    mut snapshot: Snapshot,
    request: Request<Option<Document>>,
    peer: Option<&Name>,
) -> Result<Rehearsal> {
    let scratch = tempfile::tempdir()?;
    let (audit_dir, address) = (scratch.path().join("audit"), snapshot.settings.listen.address);
    (snapshot.state_dir, snapshot.audit_dir, snapshot.webhook) = (scratch.path().to_owned(), audit_dir.clone(), None);
    let proxy = Proxy { is_rehearsal: true, ..Proxy::open(snapshot, address)? };
    let (snapshot, (mut head, mut body)) = (proxy.snapshot.load_full(), request.into_parts());
    let (route, rest) = find_route(&snapshot, &head)?;
    let agent = named_agent(route, rest, body.as_ref()).0.context("the message names no agent")?;
    let is_chosen = |name: &Name| peer.is_none_or(|peer| peer == name);
    match (&route.plugin.manifest.envelope, &body) {
        (Some(names), Some(unsigned)) => {
            let slot = proxy.registry.find(&agent);
            let named = snapshot.settings.keys.keys().map(|id| Some(&**id)).chain([None]);
            let mut keys = named.flat_map(|id| snapshot.peer_keys(route, id, slot.as_ref().map(|slot| &slot.entry)));
            let covers = |scope| slot.as_ref().is_some_and(|slot| snapshot.covers(scope, &slot.entry));
            let (key, _) = keys
                .find(|(_, scope)| is_chosen(scope.peer.key()) && covers(scope))
                .context("no key of that peer may name the agent")?;
            let (at, now) = (pointer_to("", &names.timestamp), quote(&format!("{:.3}", clock::now())));
            let dated = Document::parse(Edits::apply_all(unsigned.root(), [(&*at, Some(&*now))])?)?;
            body = Some(Document::parse(
                &*Message::new(&dated, names)?.signed(Some(&Signer { hash: key.hash.clone(), key_id: key.id.clone() })),
            )?);
        }
        (Some(_), None) => {}
        (None, _) => {
            let mut holders = snapshot.settings.keys.values().filter(|key| key.agents.contains(&agent));
            let peer = peer.or_else(|| holders.next().map(|key| &key.peer)).context("say who calls, with --peer")?;
            let (token, id) = (new_token()?, Name::literal("rehearsal"));
            let digest = token_digest(token.reveal());
            let key = IssuedKey {
                id,
                digest,
                peer: peer.clone(),
                agents: vec![agent],
                compartment: None,
                roles: Vec::new(),
                expires: None,
            };
            proxy.callers.issue(key, "rehearsal").await?;
            head.headers.insert(header::AUTHORIZATION, HeaderValue::try_from(["Bearer ", token.reveal()].concat())?);
        }
    }
    let (remote, present) =
        (Remote { address: Ipv4Addr::LOCALHOST.into(), certificate: None }, CancellationToken::new());
    let (answer, decision) =
        proxy.decide(&Arrival { head: &head, remote: &remote, via: Via::Http(&present) }, body, None).await;
    tokio::task::spawn_blocking(move || proxy.close()).await?;
    let record = crate::audit::find(&audit_dir, &decision.to_string())?.pop().context("the decision has no record")?;
    Ok(Rehearsal { record, response: serde_json::from_slice(&answer.body).ok() })
}
