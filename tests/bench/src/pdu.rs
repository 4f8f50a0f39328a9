//! Signs and checks SAMP PDUs (§9.4), cheaply enough that the proxy stays the bottleneck.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::value::RawValue;
use sha2::Sha256;
use uuid::Uuid;

/// A shared secret, ready to sign with.
#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

/// A manager that addresses the agent `agent_id`, or that agent itself.
pub struct Sender {
    pub agent_id: String,
    pub key_id: Option<String>,
    pub key: Key,
}

/// One JSON object in two spellings.
pub struct Payload {
    /// The RFC 8785 form, which is signed.
    pub canonical: String,
    pub wire: String,
}

/// The members of a PDU that sort before `request_id`, hashed once, so that signing costs the same at any size.
pub struct Template {
    pub key: Key,
    head: String,
    hashed_head: Hmac<Sha256>,
}

pub fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

impl Key {
    pub fn new(secret: &str) -> Result<Self> {
        let mac = <Hmac<Sha256> as KeyInit>::new_from_slice(secret.as_bytes());
        mac.map(Self).map_err(|_| anyhow!("the secret cannot be an HMAC key"))
    }

    /// Checks that `body` is a response to `request_id`, signed with this key, and returns its payload.
    ///
    /// Only the envelope is sorted: the upstream writes each value in canonical form, and both proxies keep its text.
    pub fn check_reply<'a>(&self, body: &'a [u8], request_id: &str) -> Result<&'a str> {
        let mut members: BTreeMap<&str, &RawValue> = serde_json::from_slice(body).context("not a JSON object")?;
        let tag = members.remove("auth_tag").and_then(plain_string).context("no auth_tag")?;
        let member = |name: &str| members.get(name).copied().and_then(plain_string);
        ensure!(member("direction") == Some("response"), "the direction is not \"response\"");
        ensure!(member("request_id") == Some(request_id), "the request_id is not {request_id}");

        let mut mac = self.0.clone();
        let mut opening = "{\"";
        for (name, value) in &members {
            for part in [opening, *name, "\":", value.get()] {
                mac.update(part.as_bytes());
            }
            opening = ",\"";
        }
        mac.update(b"}");
        ensure!(hex_tag(mac) == tag, "the auth_tag is wrong");
        members.remove("payload").map(RawValue::get).context("no payload")
    }

    fn hash(&self, head: &str) -> Hmac<Sha256> {
        self.0.clone().chain_update(head)
    }
}

impl Payload {
    /// A payload that is sent in its canonical form.
    pub fn sorted(canonical: String) -> Self {
        Self { wire: canonical.clone(), canonical }
    }
}

impl Template {
    pub fn request(sender: &Sender, payload: &Payload) -> Self {
        let Sender { agent_id, key_id, key } = sender;
        let key_id = key_id.as_deref().map(|id| format!(r#""key_id":{},"#, serde_json::Value::from(id)));
        let key_id = key_id.unwrap_or_default();
        let head = |payload| format!(r#"{{"agent_id":"{agent_id}","direction":"request",{key_id}"payload":{payload}"#);
        Self { key: key.clone(), head: head(&payload.wire), hashed_head: key.hash(&head(&payload.canonical)) }
    }

    pub fn response(key: &Key, agent_id: &str, payload: &str) -> Self {
        let head = format!(r#"{{"agent_id":"{agent_id}","direction":"response","payload":{payload}"#);
        Self { key: key.clone(), hashed_head: key.hash(&head), head }
    }

    /// Completes the PDU and signs it.
    pub fn sign(&self, pdu_type: &str, request_id: &str, now: Timestamp) -> Bytes {
        let tail =
            format!(r#","request_id":"{request_id}","timestamp":"{now:.3}","type":"{pdu_type}","version":"0.1""#);
        let mut mac = self.hashed_head.clone();
        mac.update(tail.as_bytes());
        mac.update(b"}");
        let tag = hex_tag(mac);
        Bytes::from([self.head.as_str(), tail.as_str(), ",\"auth_tag\":\"", tag.as_str(), "\"}"].concat())
    }
}

fn hex_tag(mac: Hmac<Sha256>) -> String {
    const_hex::encode(mac.finalize().into_bytes())
}

fn plain_string(value: &RawValue) -> Option<&str> {
    value.get().strip_prefix('"')?.strip_suffix('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_reply_to_the_same_request_passes() {
        let key = Key::new("secret").unwrap();
        let reply = Template::response(&key, "agent", r#"{"n":1}"#).sign("query", "id", Timestamp::now());
        let altered = String::from_utf8_lossy(&reply).replace(r#""n":1"#, r#""n":2"#);

        assert_eq!(key.check_reply(&reply, "id").unwrap(), r#"{"n":1}"#);
        assert!(key.check_reply(&reply, "other").is_err());
        assert!(key.check_reply(altered.as_bytes(), "id").is_err());
        assert!(Key::new("other").unwrap().check_reply(&reply, "id").is_err());
    }
}
