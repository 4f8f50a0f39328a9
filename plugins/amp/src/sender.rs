//! Who sent a message. A manifest is public, so naming one proves nothing: only a credential or a signature does.

use hornwork_plugin_sdk::json::{Value, quote};
use hornwork_plugin_sdk::{Caller, Claim, Context, Edit, Halt, Proof, Source, Tier, Want, Whereabouts};

use crate::error::Code;
use crate::keys::{self, SIGNATURE};
use crate::manifest::{self, Manifest};

const SENDERS_MANIFEST: &str = "sender's manifest";
const MAX_ID_BYTES: usize = 256;

pub fn caller<'a>(context: &Context<'a>) -> Result<&'a Caller, Halt> {
    Ok(context.caller.ok_or_else(|| Code::AuthFailed.because("the host names no caller"))?)
}

/// Two ids that look alike must be alike.
pub fn is_id(text: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Binds `id`, which `message` gives as its sender. Adds the edits, from the message's root, that make it tell the truth.
pub fn bind(context: &Context, own: Manifest, message: Value, id: &str, edits: &mut Vec<Edit>) -> Result<Claim, Halt> {
    let caller = caller(context)?;
    if !is_id(id) {
        return Err(Code::IntentUnclear
            .because(format!("`from.id` must be 1 to {MAX_ID_BYTES} visible ASCII characters"))
            .into());
    }
    let has_credential = caller.tier != Tier::Public;
    if !caller.has_proved {
        if message.get(SIGNATURE).is_some_and(|signature| signature.raw() != "null") {
            match proof(context, own, message, id)? {
                Some(proof) => return Err(Halt::Prove(proof)),
                // The agent must not take a signature that nobody checked for one that passed.
                None if has_credential => edits.push(Edit::remove("/signature")),
                None => {
                    return Err(Code::AuthFailed
                        .because("the sender's manifest is not pinned, and may not be fetched")
                        .into());
                }
            }
        }
        if own.resembles_own(context, id) && caller.identities.iter().all(|listed| listed != id) {
            return Err(Code::AuthFailed
                .because("only a message signed with the agent's own key may come from the agent's id")
                .into());
        }
        if has_credential && caller.identities.is_empty() && id != caller.name {
            edits.push(Edit::set("/from/id", quote(&caller.name)));
        }
    }
    claim(context, own, id)
}

pub fn claim(context: &Context, own: Manifest, id: &str) -> Result<Claim, Halt> {
    let at_most = own
        .ceiling(caller(context)?.tier)
        .ok_or_else(|| Code::TrustInsufficient.because("the agent's `trust_tiers` start above this sender's"))?;
    Ok(Claim { id: id.to_owned(), at_most })
}

/// Nothing if the sender's manifest cannot be had.
fn proof(context: &Context, own: Manifest, message: Value, id: &str) -> Result<Option<Proof>, Halt> {
    let own_keys = own.0.map(keys::of_manifest).unwrap_or_default();
    let signatures = if let Some(key) = keys::from_did_key(id) {
        vec![keys::signature_of(message, "message", &[key])?]
    } else if own.is_own(context, id) {
        vec![keys::signature_of(message, "message", &own_keys)?]
    } else {
        let source = || Source::Manifest(Whereabouts { id: id.to_owned(), url: manifest_url(id) });
        let found =
            context.find(SENDERS_MANIFEST).ok_or_else(|| Halt::need([Want::new(SENDERS_MANIFEST, source())]))?;
        let Some(manifest) = found.content else { return Ok(None) };
        if !["/id", "/identity/did"].into_iter().any(|at| manifest.pointer(at).and_then(Value::as_str) == Some(id)) {
            return Err(Code::AuthFailed.because("the sender's manifest is for another id").into());
        }
        let keys = keys::of_manifest(manifest);
        vec![keys::signature_of(message, "message", &keys)?, keys::signature_of(manifest, "sender's manifest", &keys)?]
    };
    let is_agents_key =
        signatures.first().is_some_and(|signature| own_keys.iter().any(|key| key.bytes == signature.key));
    Ok(Some(Proof { id: id.to_owned(), signatures, is_agents_key }))
}

/// Where an id that is a domain, or a `did:web`, publishes its manifest.
fn manifest_url(id: &str) -> Option<String> {
    let place = id
        .strip_prefix("did:web:")
        .map_or_else(|| id.to_owned(), |rest| rest.replace(':', "/").replacen("%3A", ":", 1));
    let (authority, path) = place.split_once('/').filter(|_| id.starts_with("did:web:")).unwrap_or((&place, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "443"));
    // One spelling for each, or one key could have any number of ids and fetches.
    let is_plain = |text: &str, others: &[u8]| {
        text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || others.contains(&byte))
    };
    let is_domain = host.contains('.') && !host.ends_with('.') && is_plain(host, b".-") && port.parse::<u16>().is_ok();
    (is_domain && is_plain(&path.to_ascii_lowercase(), b"/._-")).then(|| ["https://", &place, manifest::PATH].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_domain_or_a_did_web_names_a_place() {
        for (id, want) in [
            ("agent.example", Some("https://agent.example")),
            ("did:web:agent.example", Some("https://agent.example")),
            ("did:web:agent.example%3A8443:team:a", Some("https://agent.example:8443/team/a")),
            ("agent.example/uploads/x", None),
            ("agent.example?", None),
            ("me@agent.example", None),
            ("did:web:agent.example:x#", None),
            ("urn:agent:a.b", None),
            ("localhost", None),
        ] {
            assert_eq!(manifest_url(id), want.map(|base| format!("{base}/.well-known/agent.json")), "{id}");
        }
    }
}
