//! A sample AMP agent. It believes every sender, and remembers the last thing that it was sent.

use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::signature::Ed25519KeyPair;
use bytes::Bytes;
use http::Request;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use uuid::Uuid;

use super::listen::{self, Sample};
use crate::cli::amp::cert;

pub const ID: &str = "planner.example";

pub struct Planner {
    pub url: String,
    pub key: Ed25519KeyPair,
    /// Who sent the last message, and at what tier, by the proxy's word.
    pub heard: Mutex<Option<Value>>,
}

impl Planner {
    pub async fn start() -> Result<Arc<Self>> {
        let key = Ed25519KeyPair::generate()?;
        listen::start("/", |url| Self { url, key, heard: Mutex::default() }).await
    }
}

impl Sample for Planner {
    fn answer(&self, request: Request<Vec<u8>>) -> Result<Bytes> {
        if request.body().is_empty() {
            let manifest = json!({
                "amp": "1.0", "id": ID, "name": "sample planner", "capabilities": [], "identity": {"certs": [cert(&self.key)]},
                "endpoints": {"message": format!("{}api/amp/message", self.url)},
            });
            return Ok(manifest.to_string().into());
        }
        let message: Value = serde_json::from_slice(request.body())?;
        let told = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        *self.heard.lock() = Some(json!({"identity": told("hornwork-identity"), "tier": told("hornwork-tier")}));
        let response = json!({
            "amp": "1.0", "id": Uuid::new_v4(), "in_reply_to": message.get("id"), "from": {"id": ID}, "status": "ok",
            "result": "Booked.", "timestamp": Timestamp::now(),
        });
        Ok(response.to_string().into())
    }
}
