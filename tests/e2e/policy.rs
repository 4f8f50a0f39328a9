//! The baseline, compartments, and the operator's own rules.

use serde_json::{Value, json};

use crate::harness::{Setup, exec, pdu, query};

const DENIED: (u16, &str, &str) = (403, "policy_denied", "forbidden");

fn config() -> Value {
    pdu("config", json!({"fields": {"system.log_level": "debug"}}))
}

#[test]
fn the_starter_policy_leaves_config_and_exec_off_and_no_policy_permits_nothing() {
    let setup = Setup::new();
    let proxy = setup.serve();
    for request in [exec(), config()] {
        proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.send(&request));
    }
    std::fs::remove_file(setup.path("policies/samp.cedar")).unwrap();
    proxy.reload();
    proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.send(&query()));
}

#[test]
fn only_the_trusted_call_or_are_called_except_to_query_a_quarantined_agent() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    for state in ["discovered", "pending", "quarantined", "rejected", "offline", "stale", "revoked"] {
        for (table, rule) in
            [("[agents.helpdesk]", "baseline/agent-standing"), ("[peers.manager]", "baseline/peer-standing")]
        {
            let (trusted, changed) = (format!("{table}\ntrust = \"trusted\""), format!("{table}\ntrust = \"{state}\""));
            setup.edit(&trusted, &changed);
            proxy.reload();
            for request in [query(), pdu("subscribe", json!({})), config(), exec()] {
                if (state, table, request["type"].as_str()) == ("quarantined", "[agents.helpdesk]", Some("query")) {
                    assert_eq!(proxy.send(&request).status(), 200);
                } else {
                    assert_eq!(proxy.expect_refusal(DENIED, || proxy.send(&request)).1["rules"], json!([rule]));
                }
            }
            setup.edit(&changed, &trusted);
        }
    }
}

#[test]
fn a_grant_opens_one_direction_for_its_actions_until_it_expires() {
    let setup = Setup::new();
    let grant =
        |from, to, more| format!("[[grants]]\nfrom = \"{from}\"\nto = \"{to}\"\nactions = [\"Samp::query\"]\n{more}");
    let [granted, reversed, expired] =
        ["a", "b", "c"].map(|name| setup.add_peer(name, &format!("compartment = \"{name}\"")));
    setup.configure(&grant("a", "default", "expires = 2999-01-01T00:00:00Z")).configure(&grant("default", "b", ""));
    let proxy = setup.configure(&grant("c", "default", "expires = 2020-01-01T00:00:00Z")).permit_all().serve();
    assert_eq!(proxy.post(&granted.sign(&query())).status(), 200);
    for request in [granted.sign(&exec()), reversed.sign(&query()), expired.sign(&query())] {
        let (response, record) = proxy.expect_refusal(DENIED, || proxy.post(&request));
        assert_eq!(record["rules"], json!(["baseline/sealed-compartments"]));
        assert!(!response.text.contains("baseline"), "the caller is not told the rule");
    }
}

#[test]
fn rules_see_the_caller_the_agent_and_the_message() {
    let setup = Setup::new();
    let on_call = setup.add_peer("on-call", "roles = [\"sre\"]");
    setup.edit("profile_file", "labels = [\"staging\"]\nprofile_file").write(
        "policies/teams/sre.CEDAR",
        r#"// No @id, so the file and line name it.
permit (principal, action == Samp::Action::"exec", resource == Agent::"helpdesk")
when {
  principal.roles.contains("sre") && principal.credentials.contains("hmac") && resource.labels.contains("staging") &&
  context.command == "session_reset" && context.source.isLoopback() && context.now > datetime("2025-01-01")
};
@id("no-model") forbid (principal == Peer::"manager", action == Samp::Action::"query", resource)
when { context.categories.contains("model") };"#,
    );
    let proxy = setup.serve();
    assert_eq!(setup.record_of(&proxy.post(&on_call.sign(&exec())))["rules"], json!(["teams/sre.CEDAR:2"]));
    let no_permit = (403, "policy_denied", "no_permit");
    proxy.expect_refusal(no_permit, || proxy.send(&exec()));
    proxy.expect_refusal(no_permit, || proxy.post(&on_call.sign(&pdu("exec", json!({"command": "flush"})))));
    let model = pdu("query", json!({"fields": ["system.status", "model.primary"]}));
    assert_eq!(proxy.expect_refusal(DENIED, || proxy.send(&model)).1["rules"], json!(["no-model"]));
    assert_eq!(proxy.post(&on_call.sign(&model)).status(), 200);
}

#[test]
fn a_forbid_that_overflows_denies() {
    let setup = Setup::new();
    let rule = r#"@id("overflows") forbid (principal, action == Samp::Action::"subscribe", resource)
                  when { context has ttl_seconds && context.ttl_seconds * 9223372036854775807 < 0 };"#;
    let proxy = setup.permit_all().write("policies/broken.cedar", rule).serve();
    let request = pdu("subscribe", json!({"ttl_seconds": 2}));
    let (_, record) = proxy.expect_refusal((403, "policy_denied", "rule_failed"), || proxy.send(&request));
    assert_eq!(record["rules"], json!(["overflows"]));
}

#[test]
fn subscribing_to_everything_does_not_pass_an_allow_list() {
    let setup = Setup::new();
    let rule = r#"permit (principal, action == Samp::Action::"subscribe", resource) when { ["alert"].containsAll(context.event_types) };"#;
    let proxy = setup.write("policies/samp.cedar", rule).serve();
    assert_eq!(proxy.send(&pdu("subscribe", json!({"event_types": ["alert"]}))).status(), 200);
    for payload in [json!({}), json!({"event_types": []}), json!({"event_types": ["alert", "other"]})] {
        proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.send(&pdu("subscribe", payload)));
    }
}

#[test]
fn a_remembered_ruling_never_stands_in_for_another_request() {
    let setup = Setup::new();
    let rule = r#"forbid (principal, action == Samp::Action::"query", resource) when {
        context["f\u{69}elds"].contains("ab") || (context has "s\u{6f}urce" && !context["s\u{6f}urce"].isLoopback())
    };"#;
    let proxy = setup
        .edit("[listen]", "[listen]\ntrusted_proxies = [\"127.0.0.1\"]")
        .write("policies/more.cedar", rule)
        .serve();
    for (fields, source, want) in
        [(["a", "b"], "::1", 200), (["ab", ""], "::1", 403), (["a", "b"], "192.0.2.1", 403)].repeat(2)
    {
        let head = format!("POST /samp HTTP/1.1\nHost: h\nContent-Type: application/json\nX-Forwarded-For: {source}");
        assert_eq!(
            proxy.raw(&head, setup.key.sign(&pdu("query", json!({"fields": fields}))).to_string()).status(),
            want
        );
    }
}
