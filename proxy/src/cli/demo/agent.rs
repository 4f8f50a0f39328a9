//! A sample SAMP agent. It checks its own secret and otherwise does whatever it is asked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hornwork_json::Document;
use hornwork_samp::pdu::{Draft, Operation};
use http::Request;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::listen::{self, Sample};
use crate::cli::Output;
use crate::cli::samp::{is_signed, sign};
use crate::credential::Signer;

pub struct SampleAgent {
    pub url: String,
    /// Set once `init` has made the secret.
    pub signer: OnceLock<Signer>,
    requests: AtomicUsize,
    started: Instant,
}

impl Sample for SampleAgent {
    fn answer(&self, request: Request<Vec<u8>>) -> Result<Bytes> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        let signer = self.signer.get().context("no secret yet")?;
        let document = Document::parse(request.into_body())?;
        ensure!(is_signed(&document, signer), "not signed with this agent's secret");
        sign(&self.respond(&document)?, signer)
    }
}

/// One that does not sign, and prints what it gets. It accepts what is not SAMP, too.
pub struct Unsigned(pub SampleAgent, pub Output);

impl Sample for Unsigned {
    fn answer(&self, request: Request<Vec<u8>>) -> Result<Bytes> {
        let document = Document::parse(request.into_body())?;
        self.1.report(&document.text().parse::<Value>()?, [format!("got {}", document.text())]);
        Ok(self.0.respond(&document).map(Document::into_text).unwrap_or_default().into())
    }
}

impl SampleAgent {
    fn respond(&self, document: &Document) -> Result<Document> {
        let text = |name| document.root().get(name).and_then(|value| value.as_str()).unwrap_or_default();
        let operation = Operation::named(text("type")).context("unknown type")?;
        let payload = self.act(operation, document.root().get("payload").context("no payload")?).to_string();
        let (agent_id, request_id, now) = (text("agent_id"), text("request_id"), Timestamp::now().as_millisecond());
        Ok(Document::parse(
            Draft { operation, direction: "response", agent_id, request_id, now, payload: &payload }.write(),
        )?)
    }

    pub fn new(url: String) -> Self {
        Self { url, signer: OnceLock::new(), requests: AtomicUsize::new(0), started: Instant::now() }
    }

    pub async fn start() -> Result<Arc<Self>> {
        listen::start("/samp", Self::new).await
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }

    fn act(&self, operation: Operation, payload: hornwork_json::Value) -> Value {
        let fields = payload.get("fields").into_iter();
        match operation {
            Operation::Query => {
                let (mut values, mut unknown) = (Map::new(), Vec::new());
                for name in fields.flat_map(|fields| fields.items()).filter_map(|name| name.as_str()) {
                    match self.field(name) {
                        Some(value) => _ = values.insert(name.to_owned(), value),
                        None => unknown.push(name),
                    }
                }
                json!({"values": values, "unknown": unknown})
            }
            Operation::Subscribe => json!({"subscription_id": Uuid::new_v4(), "ttl_seconds": 300}),
            Operation::Unsubscribe => json!({"cancelled": true}),
            Operation::Config => {
                let applied: Vec<_> = fields.flat_map(|fields| fields.members()).map(|(name, _)| name).collect();
                json!({"applied": applied, "rejected": []})
            }
            Operation::Exec => json!({"result": "success", "output": {"reset": true}}),
            Operation::Discover => json!({"state": "trusted", "manager_version": "0.1"}),
            Operation::Ping | Operation::Push => json!({"status": "operational"}),
        }
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "system.status" => json!("operational"),
            "system.uptime" => json!(self.started.elapsed().as_secs()),
            "system.version" => json!("1.0"),
            "system.last_seen" => json!(Timestamp::now()),
            "model.primary" => json!("sample-model"),
            "model.api_key" => json!("a key that should not leave the agent"),
            _ => return None,
        })
    }
}
