//! SAMP §8.1 and §9.4, from the manager's side.

use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const AGENT_ID: &str = "helpdesk";

pub fn timestamp(seconds_from_now: i64) -> String {
    (Timestamp::now() + SignedDuration::from_secs(seconds_from_now)).to_string()
}

pub fn pdu(kind: &str, payload: Value) -> Value {
    json!({
        "version": "0.1", "type": kind, "direction": "request", "agent_id": AGENT_ID,
        "timestamp": timestamp(0), "request_id": uuid::Uuid::new_v4(), "payload": payload,
    })
}

pub fn query() -> Value {
    pdu("query", json!({"fields": ["system.status"]}))
}

pub fn exec() -> Value {
    pdu("exec", json!({"command": "session_reset", "params": {"session_id": "sess-1"}}))
}

#[derive(Clone)]
pub struct Key {
    pub id: Option<String>,
    pub secret: String,
}

impl Key {
    pub fn new(id: Option<&str>, secret: &str) -> Self {
        Self { id: id.map(str::to_owned), secret: secret.to_owned() }
    }

    pub fn sign(&self, pdu: &Value) -> Value {
        let mut signed = pdu.clone();
        if let Some(id) = &self.id {
            signed["key_id"] = json!(id);
        }
        signed["auth_tag"] = json!(self.tag(&signed));
        signed
    }

    pub fn verifies(&self, pdu: &Value) -> bool {
        pdu["auth_tag"] == self.tag(pdu)
    }

    fn tag(&self, pdu: &Value) -> String {
        let mut covered = pdu.as_object().unwrap().clone();
        covered.remove("auth_tag");
        let mac = Hmac::<sha2::Sha256>::new_from_slice(self.secret.as_bytes()).unwrap();
        const_hex::encode(mac.chain_update(serde_jcs::to_vec(&covered).unwrap()).finalize().into_bytes())
    }
}
