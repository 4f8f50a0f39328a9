//! Ed25519 keys and signatures, as manifests and messages write them (§8.0, §8.2).

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hornwork_plugin_sdk::json::{Canonical, Value};
use hornwork_plugin_sdk::{Refusal, Signature};

use crate::error::{Code, fields};

pub const ALGORITHM: &str = "Ed25519";
pub const SIGNATURE: &str = "signature";
const DID_KEY: &str = "did:key:z";
/// The multicodec prefix of an Ed25519 public key.
const MULTICODEC: [u8; 2] = [0xed, 0x01];
const KEY_BYTES: usize = 32;
/// Decoding base58 is quadratic.
const MAX_DID_KEY_BYTES: usize = 64;

pub struct Key<'a> {
    pub id: Option<&'a str>,
    pub bytes: Vec<u8>,
}

pub fn did_key(key: &[u8]) -> String {
    [DID_KEY, &bs58::encode([&MULTICODEC, key].concat()).into_string()].concat()
}

pub fn from_did_key(did: &str) -> Option<Key<'static>> {
    let decoded = bs58::decode(did.strip_prefix(DID_KEY).filter(|encoded| encoded.len() <= MAX_DID_KEY_BYTES)?)
        .into_vec()
        .ok()?;
    Some(Key { id: None, bytes: decoded.strip_prefix(&MULTICODEC).filter(|key| key.len() == KEY_BYTES)?.to_vec() })
}

/// Those of its `certs`, and the one in its `did`.
pub fn of_manifest(manifest: Value<'_>) -> Vec<Key<'_>> {
    let certs = manifest.pointer("/identity/certs").into_iter().flat_map(Value::items);
    let listed = certs.filter(|cert| cert.get("type").and_then(Value::as_str) == Some(ALGORITHM)).filter_map(|cert| {
        Some(Key {
            id: cert.get("key_id").and_then(Value::as_str),
            bytes: decode(cert.get("public_key")?).filter(|key| key.len() == KEY_BYTES)?,
        })
    });
    let mut keys: Vec<_> = listed.collect();
    let in_did = manifest.pointer("/identity/did").and_then(|did| from_did_key(did.as_str()?));
    keys.extend(in_did.filter(|own| keys.iter().all(|key| key.bytes != own.bytes)));
    keys
}

/// What the host must check for `signed`, a manifest or a message, to be signed by one of these keys.
pub(crate) fn signature_of(signed: Value, what: &str, keys: &[Key]) -> Result<Signature, Refusal> {
    let failed = |why: &str| Code::AuthFailed.because(format!("the {what} {why}"));
    let [algorithm, value, key_id] = fields(signed.get(SIGNATURE), ["alg", "value", "key_id"])?;
    let value = value.and_then(decode).filter(|_| algorithm.and_then(Value::as_str) == Some(ALGORITHM));
    let value = value.ok_or_else(|| failed("has no `signature` with the `alg` Ed25519 and a `value` in base64url"))?;
    let named = keys.iter().find(|key| key.id.is_some() && key.id == key_id.and_then(Value::as_str));
    let key = named
        .or(keys.first().filter(|_| keys.len() == 1))
        .ok_or_else(|| failed("is signed by no key of the sender's manifest"))?;
    let message =
        Canonical::without(signed, SIGNATURE).map_err(|_| failed("has a number that has no canonical form"))?;
    Ok(Signature { key: key.bytes.clone(), message: message.into(), value })
}

fn decode(text: Value) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.as_str()?.trim_end_matches('=')).ok()
}
