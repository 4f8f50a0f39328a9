//! Refusals that a single message earns. Each shows the status, the code, the record and an untouched agent.

use serde_json::{Value, json};

use crate::harness::{Key, Setup, exec, pdu, query, timestamp};

const POST: &str = "POST /samp HTTP/1.1\nHost: localhost\nContent-Type: application/json";

fn with(mut pdu: Value, member: &str, value: Value) -> Value {
    pdu[member] = value;
    pdu
}

fn without(mut pdu: Value, member: &str) -> Value {
    pdu.as_object_mut().unwrap().remove(member);
    pdu
}

#[test]
fn a_body_that_is_not_strict_json() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let good = setup.key.sign(&exec()).to_string();
    let adding = |members: &str| good.replacen('{', &format!("{{{members},"), 1).into_bytes();
    for (cause, body) in [
        ("invalid_json", b"{".to_vec()),
        ("invalid_json", format!("\u{feff}{good}").into_bytes()),
        ("invalid_json", format!("{good}{good}").into_bytes()),
        ("invalid_json", b"{\"a\":\"\xff\"}".to_vec()),
        ("invalid_json", adding(r#""type":"query""#)),
        ("invalid_json", adding(&format!(r#""deep":{}{}"#, "[".repeat(64), "]".repeat(64)))),
        ("inexact_number", adding(r#""big":9007199254740993"#)),
        ("missing_member", format!(" \r\n[{good}]").into_bytes()),
        ("missing_member", Vec::new()),
    ] {
        let (response, _) = proxy.expect_refusal((400, "malformed_pdu", cause), || proxy.raw(POST, body));
        assert_eq!(response.body["auth_tag"], Value::Null);
    }
    for member in ["version", "type", "direction", "agent_id", "timestamp", "request_id", "payload"] {
        let (response, _) =
            proxy.expect_refusal((400, "malformed_pdu", "missing_member"), || proxy.send(&without(exec(), member)));
        assert!(response.text.contains(&format!("`{member}`")));
    }
}

#[test]
fn another_content_type_method_or_path() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let json = "Content-Type: application/json";
    for (want, line, headers) in [
        ((400, "malformed_pdu", "not_json"), "POST /samp", "Content-Type: text/plain"),
        ((400, "malformed_pdu", "not_json"), "POST /samp", "Accept: */*"),
        ((400, "malformed_pdu", "not_json"), "POST /samp", "Content-Type: application/json; charset=utf-16"),
        ((400, "malformed_pdu", "not_json"), "POST /samp", "Content-Type: application/json\nContent-Type: text/plain"),
        ((400, "malformed_pdu", "not_json"), "POST /samp", "Content-Type: application/json\nContent-Encoding: gzip"),
        ((400, "malformed_pdu", "malformed_pdu"), "PUT /samp", json),
        ((400, "malformed_pdu", "malformed_pdu"), "GET /samp", json),
        ((404, "invalid_value", "no_such_endpoint"), "POST /samp/", json),
        ((404, "invalid_value", "no_such_endpoint"), "POST /samp/admin", json),
        ((404, "invalid_value", "no_such_endpoint"), "POST /samp?x=1", json),
        ((404, "", "no_route"), "POST /other", json),
        ((404, "", "no_route"), "POST /SAMP", json),
        ((404, "", "no_route"), "POST /v1/reload", json),
        ((400, "", "ambiguous_path"), "POST /x/../samp", json),
        ((400, "", "ambiguous_path"), "POST //samp", json),
        ((400, "", "ambiguous_path"), "POST /%73amp", json),
        ((400, "", "ambiguous_path"), "POST /samp;x", json),
        ((400, "", "ambiguous_host"), "POST /samp", "Content-Type: application/json\nHost: other"),
        ((400, "", "ambiguous_host"), "POST https://other/samp", json),
    ] {
        let head = format!("{line} HTTP/1.1\nHost: localhost\n{headers}");
        proxy.expect_refusal(want, || proxy.raw(&head, setup.key.sign(&exec()).to_string()));
    }
}

#[test]
fn a_content_type_in_another_case_is_still_judged() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let head = POST.replace("application/json", "Application/JSON; Charset=\"UTF-8\"");
    proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.raw(&head, setup.key.sign(&exec()).to_string()));
    assert_eq!(proxy.raw(&head, setup.key.sign(&query()).to_string()).status(), 200);
}

#[test]
fn a_bad_credential_is_refused_unsigned() {
    let setup = Setup::new();
    let expired = setup.add_key("expired", "manager", "not_after = 2020-01-01T00:00:00Z");
    let early = setup.add_key("early", "manager", "not_before = \"2999-01-01T00:00:00Z\"");
    let proxy = setup.serve();
    let signed = setup.key.sign(&query());
    let upper_case = json!(signed["auth_tag"].as_str().unwrap().to_uppercase());
    for (cause, pdu) in [
        ("missing_tag", query()),
        ("missing_tag", with(signed.clone(), "auth_tag", json!("not hex"))),
        ("missing_tag", with(signed.clone(), "auth_tag", upper_case)),
        ("bad_tag", with(signed.clone(), "payload", json!({"fields": ["model.primary"]}))),
        ("bad_tag", with(signed.clone(), "extension", json!(1))),
        ("bad_tag", without(signed.clone(), "key_id")),
        ("bad_tag", Key::new(None, crate::harness::Agent::SECRET).sign(&query())),
        ("bad_tag", Key::new(None, &expired.secret).sign(&query())),
        ("unknown_key", Key::new(Some("other"), &setup.key.secret).sign(&query())),
        ("key_not_current", expired.sign(&query())),
        ("key_not_current", early.sign(&query())),
    ] {
        let (response, record) = proxy.expect_refusal((401, "auth_failed", cause), || proxy.post(&pdu));
        assert_eq!([&response.body["auth_tag"], &record["peer"]], [&Value::Null; 2]);
        assert_eq!(response.body["request_id"], pdu["request_id"]);
    }
    assert_eq!(proxy.post(&signed).status(), 200, "a bad tag does not use up the id");
}

#[test]
fn the_timestamp_is_checked_before_the_tag() {
    let setup = Setup::new();
    let proxy = setup.serve();
    for (want, time) in [
        ((409, "replay_detected", "stale_timestamp"), json!(timestamp(-301))),
        ((409, "replay_detected", "stale_timestamp"), json!(timestamp(400))),
        ((400, "malformed_pdu", "bad_timestamp"), json!(timestamp(0).replace('Z', "+00:00"))),
        ((400, "malformed_pdu", "bad_timestamp"), json!(1_700_000_000)),
    ] {
        proxy.expect_refusal(want, || proxy.post(&with(query(), "timestamp", time)));
    }
    for seconds in [-200, 299] {
        assert_eq!(proxy.send(&with(query(), "timestamp", json!(timestamp(seconds)))).status(), 200);
    }
}

#[test]
fn an_authenticated_refusal_is_a_signed_error_envelope() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let config = |fields| pdu("config", json!({"fields": fields}));
    let reset = |params| pdu("exec", json!({"command": "session_reset", "params": params}));
    for (status, code, request) in [
        (400, "version_unsupported", with(query(), "version", json!("0.2"))),
        (400, "unknown_type", pdu("reboot", json!({}))),
        (400, "unknown_type", with(exec(), "type", json!("EXEC"))),
        (400, "malformed_pdu", with(query(), "Type", json!("exec"))),
        (400, "malformed_pdu", with(query(), "requestId", json!("x"))),
        (400, "malformed_pdu", with(query(), "payload", json!([]))),
        (400, "malformed_pdu", pdu("exec", json!({"command": "flush", "Command": "wipe"}))),
        (400, "invalid_value", with(query(), "direction", json!("response"))),
        (400, "invalid_value", with(query(), "sequence", json!("1"))),
        (400, "invalid_value", config(json!({"system.log_level": "loud"}))),
        (400, "invalid_value", reset(json!({"session_id": 1}))),
        (400, "schema_mismatch", pdu("query", json!({"fields": []}))),
        (400, "schema_mismatch", pdu("unsubscribe", json!({}))),
        (400, "schema_mismatch", reset(json!({}))),
        (400, "schema_mismatch", reset(json!({"session_id": "s", "force": true}))),
        (403, "exec_disabled", pdu("exec", json!({"command": "wipe"}))),
        (403, "policy_denied", config(json!({"system.log_level": "info", "model.primary": "x"}))),
        (403, "policy_denied", pdu("ping", json!({}))),
        (403, "policy_denied", pdu("discover", json!({}))),
        (403, "policy_denied", with(pdu("push", json!({})), "direction", json!("notification"))),
    ] {
        let (response, record) = proxy.expect_refusal((status, code, code), || proxy.send(&request));
        let error = &response.body;
        assert!(setup.key.verifies(error));
        assert_eq!(
            [&error["version"], &error["direction"], &error["agent_id"], &record["peer"]],
            ["0.1", "error", "helpdesk", "manager"]
        );
        assert_eq!(error["request_id"], request["request_id"]);
        assert!(error["payload"]["error"]["timestamp"].as_str().unwrap().ends_with('Z'));
    }
    let request = with(query(), "request_id", json!("<script>"));
    let (response, _) = proxy.expect_refusal((400, "invalid_value", "invalid_value"), || proxy.send(&request));
    assert!(!response.text.contains("script"));
}

#[test]
fn a_profile_that_disables_the_operation() {
    let setup = Setup::new();
    setup.replace("profiles/samp.toml", "enabled = true", "enabled = false").replace(
        "profiles/samp.toml",
        "true # exec",
        "false",
    );
    let proxy = setup.permit_all().serve();
    let (_, record) = proxy.expect_refusal((403, "exec_disabled", "exec_disabled"), || proxy.send(&exec()));
    assert_eq!(record["action"], "Samp::exec");
    let config = pdu("config", json!({"fields": {"system.log_level": "info"}}));
    proxy.expect_refusal((403, "config_disabled", "config_disabled"), || proxy.send(&config));
}

#[test]
fn an_agent_that_is_not_the_routes_or_the_keys() {
    let setup = Setup::new();
    setup.configure("[agents.other]\ntrust = \"trusted\"").edit("agents = [\"helpdesk\"]", "agents = [\"other\"]");
    let proxy = setup.serve();
    for id in [json!("other"), json!(""), json!(1)] {
        proxy.expect_refusal((404, "invalid_value", "wrong_agent"), || proxy.send(&with(query(), "agent_id", id)));
    }
    proxy.expect_refusal((403, "policy_denied", "key_not_for_agent"), || proxy.send(&query()));
}

#[test]
fn a_peer_past_its_rate_and_not_its_neighbour() {
    let setup = Setup::new();
    let slow = setup.add_peer("slow", "rate_per_second = 1");
    let proxy = setup.serve();
    let mut connection = proxy.connect();
    let mut passed = 0;
    let refused = crate::harness::eventually("the rate is exceeded", || {
        let response = connection.post("/samp", &slow.sign(&query())).unwrap();
        passed += usize::from(response.status() == 200);
        (response.status() != 200).then_some(response)
    });
    assert_eq!((refused.header("retry-after"), setup.agent.count()), (Some("1"), passed));
    proxy.expect_refusal((429, "rate_limited", "rate_limited"), || refused);
    assert_eq!(proxy.send(&query()).status(), 200);
}
