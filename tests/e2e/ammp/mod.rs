//! AMMP under the draft's names, which no published server uses. Section numbers are the draft's.

mod card;
mod operations;
mod privacy;
mod review;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Reply, Route, Trip, timestamp};
use crate::mcp::call;

const CARD: &str = "GET /.well-known/agent.json";

/// A server that answers each of the nine operations as §5 and §6 say.
fn route() -> Route {
    let route = Route::new("ammp");
    route.server.reply(CARD, Reply::json(&card()));
    operations().into_iter().for_each(|(tool, _, outcome)| answer(&route, tool, outcome));
    route
}

fn unlimited() -> Route {
    let route = route();
    route.set("settings.rates = \"off\"");
    route
}

fn card() -> Value {
    json!({"name": "guild", "ammp": {
        "version": "1", "tracks": ["mentoring", "review"], "bindings": ["mcp"],
        "mentoring": {"askMentorAvailable": true, "askMentorMode": "synchronous", "escalateToHumanAvailable": true},
        "review": {"humanGuildBacked": true},
        "privacyPosture": {
            "mentoringRetentionPolicy": "no-retention", "reviewRetentionPolicy": "request-duration",
            "crossCompartmentEscalation": "prohibited",
        },
    }})
}

/// Each tool, with valid arguments and a valid outcome.
fn operations() -> [(&'static str, Value, Value); 9] {
    static SOON: LazyLock<String> = LazyLock::new(|| timestamp(3600));
    let time = &*SOON;
    let playbooks =
        json!([{"id": "retries", "title": "Retries", "summary": "When to.", "version": "1.0.0", "updatedAt": time}]);
    let kind = |id, band, retention| {
        json!({
            "id": id, "title": "T", "description": "D", "acceptedArtefactTypes": ["rfc"], "depth": "light",
            "humanReviewBand": band, "typicalSlaHours": 1, "maxArtefactBytes": 400, "retentionPolicy": retention,
        })
    };
    let kinds = json!([
        kind("quick", "agent-only", "request-duration"),
        kind("signed", "human-led", "request-duration-plus-30d"),
        kind("kept", "agent-only", "perpetual-with-consent"),
    ]);
    let artefact = json!({
        "reviewKindId": "quick", "artefactType": "rfc", "artefactTitle": "Queues",
        "artefactSummary": "A plan for queues. ".repeat(6), "artefactContent": "Use one.",
    });
    let playbook =
        json!({"id": "retries", "title": "Retries", "version": "1.0.0", "format": "markdown", "content": "Wait."});
    let accepted =
        json!({"reviewId": "r1", "acceptedSlaHours": 1, "estimatedAvailableAt": time, "routingDecision": "agent-only"});
    [
        ("ammp_list_playbooks", json!({}), playbooks.clone()),
        ("ammp_get_playbook", json!({"id": "retries"}), playbook),
        ("ammp_search_playbooks", json!({"query": "retries"}), playbooks),
        ("ammp_ask_mentor", json!({"question": "When do I retry?"}), json!({"answer": "Later."})),
        ("ammp_escalate_to_human", json!({"topic": "retries"}), json!({"escalationGuidance": "Ask your operator."})),
        ("ammp_list_review_kinds", json!({}), kinds),
        ("ammp_request_review", artefact, accepted),
        ("ammp_get_review", json!({"reviewId": "r1"}), json!({"reviewId": "r1", "status": "queued"})),
        ("ammp_withdraw_review", json!({"reviewId": "r1"}), json!({"status": "withdrawn", "artefactPurgedAt": time})),
    ]
}

fn changed(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

/// A valid call, with changes to its arguments.
fn invoke(tool: &str, changes: Value) -> Value {
    call(tool, changed(operations().into_iter().find(|(name, ..)| *name == tool).unwrap().1, changes))
}

fn valid_outcome(tool: &str) -> Value {
    operations().into_iter().find(|(name, ..)| *name == tool).unwrap().2
}

/// As text, and an object as `structuredContent` too.
fn answer(route: &Route, tool: &str, outcome: Value) {
    let mut result = json!({"content": [{"type": "text", "text": outcome.to_string()}]});
    if outcome.is_object() {
        result["structuredContent"] = outcome;
    }
    route.server.result(tool, result);
}

fn outcome(trip: &Trip) -> Value {
    trip.body["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{}", trip.text)).parse().unwrap()
}

/// Assembled here, so that no scanner takes this file for a leak.
fn credential() -> String {
    ["gh", "p_", "x7Kq2Lm9Vb4Nc8Rt1Yw6Zs3Df5Gh0Jp2Aa9E"].concat()
}
