//! The nine operations: their forms, scopes, rates and annotations.

use serde_json::{Value, json};

use super::{CARD, answer, card, changed, invoke, operations, outcome, route, unlimited, valid_outcome};
use crate::harness::{Authority, Reply};
use crate::mcp::{call, each, list, request, response, tools};

#[test]
fn each_operation_passes_unchanged_and_is_exported_as_section_7_3_says() {
    let route = route();
    let gate = route.add_caller("other", "").serve();
    for (tool, arguments, want) in operations() {
        let trip = gate.client().post(&call(tool, arguments.clone()));
        assert_eq!((trip.passed().body, outcome(&trip)), (call(tool, arguments), want));
    }
    gate.caller("other").post(&invoke("ammp_ask_mentor", json!({}))).passed();
    route.server.result(
        "ammp_get_playbook",
        json!({"isError": true, "content": [{"type": "text", "text": r#"{"error":"not_found"}"#}]}),
    );
    assert_eq!(gate.client().post(&invoke("ammp_get_playbook", json!({}))).result()["isError"], true);

    let export = route.run(&["audit", "export", "--peer", "client", "--format", "ammp"]).stdout;
    let entries: Value = export.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(
        each(&entries, "operation").join(" "),
        "ListPlaybooks GetPlaybook SearchPlaybooks AskMentor EscalateToHuman ListReviewKinds RequestReview GetReview \
         WithdrawReview GetPlaybook"
    );
    assert_eq!(each(&entries, "outcome")[8..], ["success", "not_found"]);
    let members: Vec<_> = entries[6].as_object().unwrap().keys().collect();
    assert_eq!(
        members,
        ["timestamp", "caller", "operation", "outcome", "payloadHash", "artefactTitle", "reviewKindId"]
    );
    route.expect_unwritten(&["When do I retry", "A plan for queues", "Ask your operator"]);
}

#[test]
fn arguments_are_held_to_their_forms_and_lengths_count_characters() {
    let route = unlimited();
    let gate = route.serve();
    let (client, text) = (gate.client(), |length| "🦀".repeat(length));
    client.post(&invoke("ammp_request_review", json!({}))).passed();
    let mut invalid = vec![
        ("ammp_ask_mentor", json!({"question": null})),
        ("ammp_ask_mentor", json!({"question": ["Why?"]})),
        ("ammp_ask_mentor", json!({"Question": text(4001)})),
        ("ammp_ask_mentor", json!({"context_hint": "a"})),
        ("ammp_ask_mentor", json!({"urgency": "HIGH"})),
        ("ammp_get_playbook", json!({"format": "pdf"})),
        ("ammp_search_playbooks", json!({"maxResults": 51})),
        ("ammp_request_review", json!({"artefactSummary": text(99)})),
        ("ammp_request_review", json!({"specificQuestions": vec!["Why?"; 11]})),
        ("ammp_request_review", json!({"specificQuestions": [text(501)]})),
        ("ammp_request_review", json!({"clientContext": {"organisationCategory": "bank"}})),
    ];
    for (tool, field, most) in [
        ("ammp_search_playbooks", "query", 500),
        ("ammp_ask_mentor", "question", 4000),
        ("ammp_ask_mentor", "contextHint", 200),
        ("ammp_escalate_to_human", "topic", 200),
        ("ammp_request_review", "artefactTitle", 200),
        ("ammp_request_review", "artefactSummary", 500),
        ("ammp_withdraw_review", "reason", 500),
    ] {
        client.post(&invoke(tool, json!({field: text(most)}))).passed();
        invalid.push((tool, json!({field: text(most + 1)})));
    }
    for (tool, changes) in invalid {
        let trip = client.post(&invoke(tool, changes));
        assert_eq!(outcome(trip.refused(200, "invalid_argument").lacks("🦀"))["error"], "invalid_argument");
    }
    for (tool, cause) in
        [("ammp_new", "unknown_operation"), ("AMMP_ASK_MENTOR", "unknown_operation"), ("get_weather", "no_permit")]
    {
        client.post(&call(tool, json!({"question": "Why?"}))).refused(200, cause);
    }
}

#[test]
fn a_reply_that_breaks_its_form_is_withheld() {
    let route = unlimited();
    let gate = route.serve();
    let client = gate.client();
    client.post(&invoke("ammp_request_review", json!({}))).passed();
    let but = |tool, changes| (tool, changed(valid_outcome(tool), changes));
    let summary = changed(valid_outcome("ammp_list_playbooks")[0].clone(), json!({"summary": "é".repeat(501)}));
    for (tool, broken) in [
        ("ammp_list_playbooks", json!([summary])),
        ("ammp_search_playbooks", json!([{"id": "a"}])),
        ("ammp_list_review_kinds", json!([{"id": "a"}])),
        ("ammp_ask_mentor", json!("Only words.")),
        ("ammp_ask_mentor", json!({"questionId": "q"})),
        but("ammp_ask_mentor", json!({"confidence": "total"})),
        but("ammp_get_playbook", json!({"content": null})),
        but("ammp_escalate_to_human", json!({"escalationGuidance": 1})),
        but("ammp_request_review", json!({"estimatedAvailableAt": "soon"})),
        but("ammp_get_review", json!({"reviewId": "r2"})),
        but("ammp_get_review", json!({"status": "completed"})),
        but("ammp_withdraw_review", json!({"artefactPurgedAt": null})),
    ] {
        answer(&route, tool, broken);
        client.post(&invoke(tool, json!({}))).withheld("invalid_reply");
    }
    let streamed = response(json!({"structuredContent": {"reviewId": "another's", "status": "queued"}}));
    route.server.reply("ammp_get_review", Reply::events(format!("data: {streamed}\n\n")));
    client.post(&invoke("ammp_get_review", json!({}))).withheld("invalid_reply").lacks("another's");
}

#[test]
fn a_valid_copy_of_a_result_does_not_vouch_for_another() {
    let route = unlimited();
    let gate = route.serve();
    gate.client().post(&invoke("ammp_request_review", json!({}))).passed();
    let [own, foreign] = ["r1", "another's"].map(|id| json!({"reviewId": id, "status": "queued"}));
    let content = json!([{"type": "text", "text": foreign.to_string()}]);
    route.server.result("ammp_get_review", json!({"structuredContent": own, "content": content}));
    gate.client().post(&invoke("ammp_get_review", json!({}))).withheld("invalid_reply").lacks("another's");
}

#[test]
fn each_operation_needs_the_scope_of_section_8_2() {
    let route = route();
    let issuer = Authority::trusted(&route, "compartment = \"ammp-clients\"");
    let gate = route.serve();
    let scoped = |scope: &str| gate.bearing(&issuer.token(&gate.url(), json!({"scope": scope})));
    let needs =
        ["read", "read", "ask", "ask", "ask", "read", "review", "review", "review"].map(|name| format!("ammp:{name}"));
    for ((tool, arguments, _), scope) in operations().into_iter().zip(needs) {
        let trip = scoped(&"ammp:read ammp:ask ammp:review".replace(&scope, "")).post(&call(tool, arguments.clone()));
        assert!(
            trip.refused(403, "out_of_scope")
                .header("www-authenticate")
                .unwrap()
                .contains(&format!("scope=\"{scope}\""))
        );
        scoped(&scope).post(&call(tool, arguments)).passed();
    }
    for uri in ["ammp://playbooks/retries", "ammp://reviews/r1"] {
        scoped("ammp:ask").post(&request("resources/read", json!({"uri": uri}))).refused(403, "out_of_scope");
    }
}

#[test]
fn rates_are_for_each_caller_and_operation_under_any_of_its_names() {
    let route = route();
    let gate = route.set("settings.rates.get_playbook = { count = 1, seconds = 3600 }").add_caller("other", "").serve();
    let client = gate.client();
    client.post(&invoke("ammp_ask_mentor", json!({"question": null}))).refused(200, "invalid_argument");
    for (tool, most) in [("ammp_ask_mentor", 10), ("ammp_request_review", 5), ("ammp_get_playbook", 1)] {
        (0..most).for_each(|_| _ = client.post(&invoke(tool, json!({}))).passed());
        assert!(client.post(&invoke(tool, json!({}))).refused(200, "limit_reached").header("retry-after").is_some());
    }
    gate.caller("other").post(&invoke("ammp_ask_mentor", json!({}))).passed();
    gate.reload();
    client.post(&call("AskMentor", json!({"question": "Why?"}))).refused(200, "limit_reached");
    client.post(&request("resources/read", json!({"uri": "ammp://playbooks/retries"}))).refused(200, "limit_reached");

    let mut declared = card();
    declared["ammp"]["mentoring"]["askMentorMode"] = json!("asynchronous");
    route.server.reply(CARD, Reply::json(&declared));
    route.add_caller("patient", "");
    drop(gate);
    let gate = route.serve();
    let ask = || gate.caller("patient").post(&invoke("ammp_ask_mentor", json!({})));
    (0..60).for_each(|_| assert_eq!(ask().arrived.len(), 1));
    ask().refused(200, "limit_reached");
}

#[test]
fn listed_tools_carry_the_annotations_of_section_8_3_whatever_the_server_says() {
    let route = route();
    let names = operations().map(|(name, ..)| name);
    let mut listed = tools(&[&["ammp_new", "get_weather"], &names[..]].concat());
    listed["tools"][10]["annotations"] = json!({"readOnlyHint": true, "destructiveHint": false, "title": "Withdraw"});
    route.server.result("tools/list", listed);
    let shown = route.serve().client().post(&list()).result()["tools"].clone();
    assert_eq!(each(&shown, "name"), names);
    for (name, tool) in names.into_iter().zip(shown.as_array().unwrap()) {
        let want = match name {
            "ammp_request_review" => [false, false, true],
            "ammp_withdraw_review" => [false, true, true],
            _ => [true, false, false],
        };
        assert_eq!(
            ["readOnlyHint", "destructiveHint", "openWorldHint"].map(|hint| tool["annotations"][hint].clone()),
            want,
            "{name}"
        );
    }
    assert_eq!(shown[8]["annotations"]["title"], "Withdraw");
}
