//! Signs and checks SAMP PDUs (§9.4), cheaply enough that the proxy stays the bottleneck.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::value::RawValue;
use sha2::Sha256;

pub const AGENT_ID: &str = "bench-agent";

/// A shared secret, ready to sign with.
#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

/// The members of a PDU that sort before `request_id`, hashed once, so that signing costs the same at any size.
pub struct Template {
    head: String,
    hashed_head: Hmac<Sha256>,
}

impl Key {
    pub fn new(secret: &str) -> Result<Self> {
        let mac = <Hmac<Sha256> as KeyInit>::new_from_slice(secret.as_bytes());
        mac.map(Self).map_err(|_| anyhow!("the secret cannot be an HMAC key"))
    }

    /// Checks that `body` is a response to `request_id`, signed with this key.
    ///
    /// Only the envelope is sorted: the upstream writes each value in canonical form, and both proxies keep its text.
    pub fn check_reply(&self, body: &[u8], request_id: &str) -> Result<()> {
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
        Ok(())
    }
}

impl Template {
    pub fn request(key: &Key, key_id: &str, payload: &str) -> Self {
        let key_id = serde_json::Value::from(key_id);
        Self::new(
            key,
            format!(r#"{{"agent_id":"{AGENT_ID}","direction":"request","key_id":{key_id},"payload":{payload}"#),
        )
    }

    pub fn response(key: &Key, payload: &str) -> Self {
        Self::new(key, format!(r#"{{"agent_id":"{AGENT_ID}","direction":"response","payload":{payload}"#))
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

    fn new(key: &Key, head: String) -> Self {
        let mut hashed_head = key.0.clone();
        hashed_head.update(head.as_bytes());
        Self { head, hashed_head }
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
        let reply = Template::response(&key, r#"{"n":1}"#).sign("query", "id", Timestamp::now());
        let altered = String::from_utf8_lossy(&reply).replace(r#""n":1"#, r#""n":2"#);

        key.check_reply(&reply, "id").unwrap();
        assert!(key.check_reply(&reply, "other").is_err());
        assert!(key.check_reply(altered.as_bytes(), "id").is_err());
        assert!(Key::new("other").unwrap().check_reply(&reply, "id").is_err());
    }
}
