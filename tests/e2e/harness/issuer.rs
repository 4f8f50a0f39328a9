//! An issuer of `ed25519-jcs` evidence, written from the format's description.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Setup, timestamp};

pub struct Issuer {
    name: String,
    key: Ed25519KeyPair,
}

impl Issuer {
    pub fn unknown(name: &str) -> Self {
        Self { name: name.to_owned(), key: Ed25519KeyPair::generate().unwrap() }
    }

    pub fn trusted(setup: &Setup, name: &str, settings: &str) -> Self {
        let issuer = Self::unknown(name);
        let key = const_hex::encode(issuer.key.public_key());
        setup.configure(&format!("[issuers.{name}]\nvalidator = \"ed25519-jcs\"\npublic_key = \"{key}\"\n{settings}"));
        issuer
    }

    /// Claims that allow exactly this request.
    pub fn claims(&self, request: &Value, challenge: Option<&str>) -> Value {
        let digest = |value: &Value| const_hex::encode(Sha256::digest(serde_jcs::to_vec(value).unwrap()));
        let (agent_id, payload) = (&request["agent_id"], &request["payload"]);
        let mut claims = json!({
            "issuer": self.name, "phase": "pre_admission", "policy_outcome": "allow",
            "correlation": {
                "request_id": request["request_id"], "agent_id": agent_id, "operation": request["type"],
                "action_digest": digest(&json!({"agent_id": agent_id, "type": request["type"], "payload": payload})),
            },
            "freshness": {"issued_at": timestamp(0), "expires_at": timestamp(300), "nonce": uuid::Uuid::new_v4()},
        });
        if request["type"] == "exec" {
            claims["correlation"]["command"] = payload["command"].clone();
            claims["correlation"]["params_digest"] = json!(digest(payload.get("params").unwrap_or(&json!({}))));
        }
        challenge.into_iter().for_each(|challenge| claims["freshness"]["challenge_ref"] = json!(challenge));
        claims
    }

    /// Signs, and wraps in a claim of verified approval whatever was signed.
    pub fn wrap(&self, mut claims: Value) -> Value {
        claims["signature"] = json!(BASE64_URL_SAFE_NO_PAD.encode(self.key.sign(&serde_jcs::to_vec(&claims).unwrap())));
        json!({"evidence_format": "ed25519-jcs", "policy_outcome": "allow", "processing_status": "verified", "evidence": claims})
    }

    pub fn allow(&self, request: &Value, challenge: Option<&str>) -> Value {
        self.wrap(self.claims(request, challenge))
    }
}
