//! The review track: kinds, the artefact's posture, and whose review it is.

use serde_json::{Value, json};

use super::{answer, changed, credential, invoke, outcome, unlimited, valid_outcome};
use crate::harness::{Caller, Route, timestamp};
use crate::mcp::{each, request};

const REQUEST: &str = "ammp_request_review";
const GET: &str = "ammp_get_review";
const WITHDRAW: &str = "ammp_withdraw_review";

fn submit(route: &Route, caller: &Caller, kind: &str, id: &str) {
    answer(route, REQUEST, changed(valid_outcome(REQUEST), json!({"reviewId": id})));
    caller.post(&invoke(REQUEST, json!({"reviewKindId": kind}))).passed();
}

fn completed(id: &str, review: Value) -> Value {
    json!({"reviewId": id, "status": "completed", "review": changed(json!({"summary": "Fine.", "findings": []}), review)})
}

fn read(uri: &str) -> Value {
    request("resources/read", json!({"uri": uri}))
}

#[test]
fn an_artefact_is_held_to_its_kind_and_passes_whole_but_for_credentials() {
    let route = unlimited();
    route.rules(
        r#"forbid (principal, action == Ammp::Action::"request_review", resource)
           when { context.kind_retention == "perpetual-with-consent" };"#,
    );
    let gate = route.serve();
    let (client, secret) = (gate.client(), credential());
    for content in ["é".repeat(200), "Mail dana.reyes@corvane.io from 10.1.2.3.".to_owned()] {
        let sent = invoke(REQUEST, json!({"artefactContent": content}));
        assert_eq!(client.post(&sent).passed().body, sent);
    }
    let leaking = json!({"artefactContent": format!("Push with {secret} daily.")});
    for (changes, cause) in [
        (json!({"artefactContent": "é".repeat(200) + "."}), "artefact_too_large"),
        (json!({"artefactType": "RFC"}), "unsupported_artefact_type"),
        (json!({"reviewKindId": "none"}), "invalid_argument"),
        (json!({"reviewKindId": "kept"}), "forbidden"),
        (leaking.clone(), "identifying"),
        (json!({"artefactTitle": secret}), "identifying"),
        (json!({"specificQuestions": [secret]}), "identifying"),
    ] {
        client.post(&invoke(REQUEST, changes)).refused(200, cause).lacks(&secret);
    }
    client.post(&invoke(REQUEST, json!({"attachment": {"text": secret}}))).passed();
    assert!(!format!("{:?}", route.server.received()).contains(&secret));
    let config = route.read("hornwork.toml");
    for (setting, want) in [("redact", "[CREDENTIAL_1]"), ("pass", &secret)] {
        route.write("hornwork.toml", &config);
        route.set(&format!("settings.artefact_credentials = \"{setting}\""));
        gate.reload();
        let got = client.post(&invoke(REQUEST, leaking.clone())).passed();
        assert_eq!(got.body["params"]["arguments"]["artefactContent"], format!("Push with {want} daily."));
    }
    route.expect_unwritten(&[&secret, "corvane"]);
}

#[test]
fn anothers_review_is_not_found_and_ones_own_expires_also_as_a_resource() {
    let route = unlimited();
    let gate = route.set("settings.delivery_grace_seconds = 0").add_caller("other", "").serve();
    submit(&route, &gate.client(), "quick", "r1");
    submit(&route, &gate.client(), "signed", "r2");
    drop(gate);

    let gate = route.serve();
    let (client, other) = (gate.client(), gate.caller("other"));
    for tool in [GET, WITHDRAW] {
        let [foreign, unknown] = ["r1", "r9"].map(|id| {
            changed(
                outcome(other.post(&invoke(tool, json!({"reviewId": id}))).refused(200, "unknown_handle")),
                json!({"decision_id": 0}),
            )
        });
        assert_eq!((&foreign["error"], &foreign), (&json!("not_found"), &unknown));
    }
    for (uri, cause) in [
        ("ammp://reviews/r1", "unknown_handle"),
        ("AMMP://reviews/r1", "unknown_handle"),
        ("ammp://reviews/{id}", "unknown_handle"),
        ("ammp://reviews/r1/", "unknown_operation"),
        ("ammp://Reviews/r1", "unknown_operation"),
        ("ammp://playbooks/../reviews/r1", "invalid_params"),
    ] {
        other.post(&read(uri)).refused(200, cause);
    }
    route
        .server
        .result("resources/list", json!({"resources": [{"uri": "ammp://playbooks/a"}, {"uri": "ammp://reviews/r1"}]}));
    let listed =
        |caller: &Caller| each(&caller.post(&request("resources/list", json!({}))).result()["resources"], "uri").len();
    assert_eq!((listed(&client), listed(&other)), (2, 1));
    let queued = json!({"reviewId": "r1", "status": "queued"}).to_string();
    route.server.result("resources/read", json!({"contents": [{"uri": "ammp://reviews/r1", "text": queued}]}));
    assert_eq!(client.post(&read("ammp://reviews/r1")).record()["action"], "Ammp::get_review");
    route.server.result("resources/read", json!({"contents": [{"uri": "ammp://playbooks/a", "text": "# A playbook"}]}));
    other.post(&read("ammp://playbooks/a")).passed();

    for id in ["r1", "r2", "r2"] {
        answer(&route, GET, completed(id, json!({})));
        client.post(&invoke(GET, json!({"reviewId": id}))).passed();
    }
    assert_eq!(outcome(client.post(&invoke(GET, json!({}))).refused(200, "expired"))["error"], "expired");
    client.post(&read("ammp://reviews/r1")).refused(200, "expired");
    other.post(&invoke(GET, json!({}))).refused(200, "unknown_handle");

    answer(&route, "ammp_ask_mentor", json!({"questionId": "q1", "estimatedAvailableAt": timestamp(60)}));
    client.post(&invoke("ammp_ask_mentor", json!({}))).passed();
    other.post(&invoke("ammp_ask_mentor", json!({"questionId": "q1"}))).refused(200, "unknown_handle");
    client.post(&invoke("ammp_ask_mentor", json!({"questionId": "q1"}))).passed();
}

#[test]
fn a_missing_signature_and_a_late_purge_are_flagged() {
    const DAY: i64 = 24 * 3600;
    let route = unlimited();
    let gate = route.serve();
    let client = gate.client();
    let flag = |tool, id: &str, outcome| {
        answer(&route, tool, outcome);
        let trip = client.post(&invoke(tool, json!({"reviewId": id})));
        trip.passed();
        trip.record()["notes"]["flag"][0].as_str().unwrap_or_default().to_owned()
    };
    let signed = json!({"humanReviewerSignature": {"guildMemberOpaqueId": "m1", "reviewedAt": timestamp(0)}});
    for (id, kind, review, want) in [
        ("a", "signed", json!({}), "human_signature_missing"),
        ("b", "signed", signed, ""),
        ("c", "quick", json!({}), ""),
    ] {
        submit(&route, &client, kind, id);
        assert_eq!(flag(GET, id, completed(id, review)), want, "{id}");
    }
    for (id, status, purged_in, want) in [
        ("d", "queued", DAY - 600, ""),
        ("e", "queued", DAY + 600, "purge_late"),
        ("f", "in-human-review", 30 * DAY, ""),
        ("g", "in-human-review", 31 * DAY, "purge_late"),
    ] {
        submit(&route, &client, "signed", id);
        flag(GET, id, json!({"reviewId": id, "status": status}));
        assert_eq!(
            flag(WITHDRAW, id, json!({"status": "withdrawn", "artefactPurgedAt": timestamp(purged_in)})),
            want,
            "{id}"
        );
    }
}
