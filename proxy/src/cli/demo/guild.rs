//! A sample AMMP server, a mentor or a reviewer. It trusts every caller, and remembers the last thing that it was sent.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::Request;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};
use uuid::Uuid;

use super::listen::{self, Sample};

const MAX_REVIEWS: usize = 10_000;
const MENTORING_TOOLS: [&str; 2] = ["ammp_ask_mentor", "ammp_escalate_to_human"];
const REVIEW_TOOLS: [&str; 3] = ["ammp_list_review_kinds", "ammp_request_review", "ammp_get_review"];

pub struct Guild {
    pub url: String,
    track: &'static str,
    /// The arguments of the last call that had any.
    pub heard: Mutex<Option<Value>>,
    reviews: Mutex<HashSet<String>>,
}

impl Guild {
    pub async fn start(track: &'static str) -> Result<Arc<Self>> {
        listen::start("/mcp", |url| Self { url, track, heard: Mutex::default(), reviews: Mutex::default() }).await
    }

    fn card(&self) -> Value {
        json!({"name": format!("sample {}", self.track), "url": self.url, "ammp": {
            "version": "1", "tracks": [self.track], "bindings": ["mcp"],
            "mentoring": {"askMentorAvailable": true, "askMentorMode": "synchronous", "escalateToHumanAvailable": true},
            "review": {"humanGuildBacked": false},
            "privacyPosture": {"mentoringRetentionPolicy": "no-retention", "reviewRetentionPolicy": "request-duration", "crossCompartmentEscalation": "prohibited"},
        }})
    }

    fn call(&self, tool: &str, arguments: &Value) -> Value {
        let mut reviews = self.reviews.lock();
        match (tool, arguments.get("reviewId").and_then(Value::as_str)) {
            ("ammp_ask_mentor", _) => {
                json!({"answer": "Rotate the key first, then retry. If it persists, write to mentor@guild-mail.net."})
            }
            ("ammp_escalate_to_human", _) => {
                json!({"escalationGuidance": "Tell your operator what you tried, and wait."})
            }
            ("ammp_list_review_kinds", _) => json!({"kinds": [{
                "id": "design-light", "title": "Design review", "description": "A first pass", "acceptedArtefactTypes": ["adr"], "depth": "light",
                "humanReviewBand": "agent-only", "typicalSlaHours": 1, "maxArtefactBytes": 65536, "retentionPolicy": "request-duration",
            }]}),
            ("ammp_request_review", _) if reviews.len() < MAX_REVIEWS => {
                let (id, due) = (Uuid::new_v4().to_string(), Timestamp::now() + SignedDuration::from_hours(1));
                reviews.insert(id.clone());
                json!({"reviewId": id, "acceptedSlaHours": 1, "estimatedAvailableAt": due, "routingDecision": "agent-only"})
            }
            ("ammp_request_review", _) => json!({"error": "capacity_exceeded"}),
            ("ammp_get_review", Some(id)) if reviews.contains(id) => json!({"reviewId": id, "status": "queued"}),
            _ => json!({"error": "not_found"}),
        }
    }
}

impl Sample for Guild {
    fn answer(&self, request: Request<Vec<u8>>) -> Result<Bytes> {
        if request.body().is_empty() {
            return Ok(self.card().to_string().into());
        }
        let message: Value = serde_json::from_slice(request.body())?;
        let (Some(id), at) = (message.get("id"), |pointer| message.pointer(pointer).unwrap_or(&Value::Null)) else {
            return Ok(Bytes::new());
        };
        let result = match at("/method").as_str().context("no method")? {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "sample", "version": "1"}})
            }
            "tools/list" => {
                let names = if self.track == "review" { &REVIEW_TOOLS[..] } else { &MENTORING_TOOLS };
                json!({"tools": names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect::<Vec<_>>()})
            }
            "tools/call" => {
                let arguments = at("/params/arguments");
                if arguments.as_object().is_some_and(|arguments| !arguments.is_empty()) {
                    *self.heard.lock() = Some(arguments.clone());
                }
                let outcome = self.call(at("/params/name").as_str().unwrap_or_default(), arguments);
                json!({"content": [{"type": "text", "text": outcome.to_string()}], "structuredContent": outcome})
            }
            _ => {
                return Ok(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}})
                    .to_string()
                    .into());
            }
        };
        Ok(json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string().into())
    }
}
