//! A fleet: how agents enrol, and what passes between them and their manager.

use std::thread::scope;

use serde_json::{Value, json};

use crate::harness::{Fleet, Key, agent_key, exec, from_agent, pdu, query, to_agent, until};

const NOT_ENROLLED: (u16, &str, &str) = (403, "bootstrap_failed", "not_enrolled");
const FORBIDDEN: (u16, &str, &str) = (403, "policy_denied", "forbidden");

fn answered(mut discover: Value, payload: Value) -> Value {
    discover["mock"] = json!({"reply": {"payload": payload}});
    discover
}

#[test]
fn the_manager_learns_only_the_proxys_url_and_each_side_keeps_its_secret() {
    let fleet = Fleet::new("", &["a", "b"]);
    let proxy = fleet.setup.serve();
    fleet.expect_refusal(&proxy, FORBIDDEN, || fleet.report(&proxy, &from_agent("a", "ping", json!({}))));
    fleet.enrol(&proxy, "a");
    let received = fleet.manager.received().remove(0);
    assert_eq!(received.body["payload"]["endpoint"], format!("https://{}/lab/agents/a", proxy.address));
    assert!(fleet.manager_key.verifies(&received.body) && received.header("hornwork-peer") == Some("a"));
    assert!(agent_key("a").verifies(&fleet.report(&proxy, &from_agent("a", "ping", json!({}))).body));
    assert!(fleet.manager_key.verifies(&fleet.order(&proxy, "a", exec()).body));
    assert_eq!(proxy.agent.received()[0].start_line, "POST /own HTTP/1.1");

    let bad_tag = (401, "auth_failed", "bad_tag");
    fleet.expect_refusal(&proxy, bad_tag, || fleet.post(&proxy, &agent_key("b").sign(&fleet.discover("a"))));
    fleet.expect_refusal(&proxy, bad_tag, || {
        proxy.connect().post("/lab/agents/a", &agent_key("a").sign(&to_agent("a", exec()))).unwrap()
    });
    fleet.expect_refusal(&proxy, (403, "policy_denied", "policy_denied"), || {
        fleet.report(&proxy, &to_agent("a", exec()))
    });
    fleet.expect_refusal(&proxy, (404, "invalid_value", "wrong_agent"), || fleet.order(&proxy, "b", query()));
    fleet.expect_refusal(&proxy, (404, "invalid_value", "wrong_agent"), || fleet.order(&proxy, "helpdesk", query()));
    fleet.expect_refusal(&proxy, (401, "auth_failed", "missing_tag"), || fleet.post(&proxy, &fleet.discover("b")));
    drop(proxy);
    assert_eq!(fleet.order(&fleet.setup.serve(), "a", exec()).status(), 200, "enrolment outlives a crash");
}

#[test]
fn secrets_are_picked_up_from_the_folder_by_id_side_and_key_id() {
    let fleet = Fleet::new("", &[]);
    let proxy = fleet.setup.serve();
    fleet.expect_refusal(&proxy, (401, "auth_failed", "unknown_key"), || fleet.report(&proxy, &fleet.discover("late")));
    proxy.write("secrets/lab/late.agent", format!("{}\r\n", agent_key("late").secret));
    until("the new file applies", || fleet.report(&proxy, &fleet.discover("late")).status() == 200);

    let (next, own) =
        (Key::new(Some("k2"), "the agent's next secret"), Key::new(None, "the manager's secret for this one"));
    proxy.write("secrets/lab/late.agent@k2", &next.secret).write("secrets/lab/late.manager", &own.secret);
    proxy.reload();
    *fleet.manager.key.lock() = Some(own.clone());
    assert!(next.verifies(&fleet.post(&proxy, &next.sign(&from_agent("late", "ping", json!({})))).body));
    assert_eq!(proxy.connect().post("/lab/agents/late", &own.sign(&to_agent("late", query()))).unwrap().status(), 200);
    fleet.expect_refusal(&proxy, (401, "auth_failed", "bad_tag"), || fleet.order(&proxy, "late", query()));
    proxy
        .write("secrets/lab/twin.agent", &next.secret)
        .run(&["reload"])
        .expect_failure(&["twin.agent", "agent `late` has this secret too"]);
}

#[test]
fn manual_approval_outranks_the_managers_word() {
    let fleet = Fleet::new("manual_approval = true\nmax_pending = 1", &["a", "b"]);
    let proxy = fleet.setup.serve();
    let response = fleet.report(&proxy, &fleet.discover("a"));
    assert!(response.body["payload"]["state"] == "pending" && agent_key("a").verifies(&response.body));
    fleet.expect_refusal(&proxy, FORBIDDEN, || fleet.order(&proxy, "a", query()));
    fleet.expect_refusal(&proxy, (429, "rate_limited", "enrolment_quota"), || {
        fleet.report(&proxy, &fleet.discover("b"))
    });
    proxy.run(&["agent", "approve", "a", "--profile=0000"]).expect_failure(&["changed since it was shown"]);
    assert_eq!(proxy.run(&["agent", "approve", "a", "--json"]).json()["trust"], "trusted");
    assert_eq!(fleet.order(&proxy, "a", query()).status(), 200);
    fleet.report(&proxy, &fleet.discover("b"));
    assert_eq!(proxy.run(&["agent", "reject", "b", "--json"]).json()["trust"], "rejected");
    fleet.expect_refusal(&proxy, FORBIDDEN, || fleet.report(&proxy, &fleet.discover("b")));
}

#[test]
fn a_token_or_thumbprint_selects_a_registration_and_trust_needs_its_key() {
    let fleet = Fleet::new("manual_approval = true", &["keyed"]);
    let grant = "[[grants]]\nfrom = \"ci\"\nto = \"default\"\nactions = [\"Samp::discover\"]";
    fleet.setup.write("token", "a token").write("one", agent_key("one").secret).write("two", agent_key("two").secret).configure(&format!(
        "[fleets.lab.registrations]\none = {{ token_file = \"token\", secret_file = \"one\", compartment = \"ci\" }}\n\
         two = {{ thumbprint = \"ab:cd\", secret_file = \"two\", agent_id = \"two\" }}\n{grant}"
    ));
    let proxy = fleet.setup.serve();
    let showing = |id: &str, member: &str, value: &str| {
        let mut discover = answered(fleet.discover(id), json!({"state": "pending"}));
        discover["payload"][member] = json!(value);
        discover
    };
    let with_token = |id| showing(id, "enrollment_token", "a token");
    fleet.expect_refusal(&proxy, (401, "auth_failed", "bad_tag"), || fleet.report(&proxy, &with_token("three")));
    fleet.expect_refusal(&proxy, (401, "auth_failed", "unknown_key"), || {
        fleet.report(&proxy, &showing("one", "enrollment_token", "wrong"))
    });
    fleet.expect_refusal(&proxy, (401, "auth_failed", "bad_tag"), || {
        fleet.post(&proxy, &agent_key("one").sign(&with_token("keyed")))
    });
    fleet.report(&proxy, &with_token("keyed"));
    fleet.report(&proxy, &with_token("one"));
    fleet.report(&proxy, &showing("two", "public_key_thumbprint", "ab:cd"));
    let seen =
        ["keyed", "one", "two"].map(|id| ["trust", "compartment"].map(|name| fleet.show(&proxy, id)[name].clone()));
    assert_eq!(json!(seen), json!([["pending", "default"], ["trusted", "ci"], ["trusted", "default"]]));
    proxy.run(&["agent", "quarantine", "one", "--json"]).json();
    fleet.expect_refusal(&proxy, NOT_ENROLLED, || fleet.post(&proxy, &agent_key("one").sign(&with_token("reborn"))));
}

#[test]
fn a_stranger_is_answered_by_the_proxy_and_changes_nothing_that_exists() {
    let fleet =
        Fleet::new("accept_unauthenticated = true\nmax_pending = 1\nunauthenticated_per_second = 1000", &["a", "b"]);
    let proxy = fleet.setup.serve();
    fleet.enrol(&proxy, "a");
    for id in ["<new>", "a", "helpdesk"] {
        let mut discover = fleet.discover(id);
        discover["payload"]["endpoint"] = json!("https://elsewhere.invalid/");
        let response = fleet.post(&proxy, &discover);
        assert_eq!([&response.body["payload"]["state"], &response.body["auth_tag"]], [&json!("pending"), &Value::Null]);
    }
    let (a, new) = (fleet.show(&proxy, "a"), fleet.show(&proxy, "%3Cnew%3E"));
    assert_eq!(
        json!([a["trust"], a["endpoint"], new["trust"], new["endpoint"]]),
        json!(["trusted", fleet.endpoint(), "pending", null])
    );
    assert_eq!(fleet.manager.count(), 1);
    fleet.expect_refusal(&proxy, (429, "rate_limited", "enrolment_quota"), || {
        fleet.post(&proxy, &fleet.discover("another"))
    });
    fleet.expect_refusal(&proxy, (401, "auth_failed", "auth_failed"), || {
        fleet.post(&proxy, &from_agent("a", "ping", json!({})))
    });
    fleet.enrol(&proxy, "b");
    assert!(proxy.run(&["agent", "list"]).stdout.contains("unauthenticated"));
    assert!(!json!(proxy.records()).to_string().contains("<new>"));
}

#[test]
fn an_assigned_id_is_used_from_then_on_and_cannot_be_anothers() {
    let fleet = Fleet::new("", &["a", "b", "reserved"]);
    let proxy = fleet.setup.serve();
    let assign = |id: &str, assigned: &str| {
        fleet.report(&proxy, &answered(fleet.discover(id), json!({"state": "trusted", "assigned_id": assigned})))
    };
    assert_eq!(assign("a", "agent-001").body["payload"]["assigned_id"], "agent-001");
    assert_eq!(fleet.post(&proxy, &agent_key("a").sign(&from_agent("agent-001", "ping", json!({})))).status(), 200);
    assert_eq!(fleet.post(&proxy, &agent_key("b").sign(&from_agent("agent-001", "ping", json!({})))).status(), 401);
    for taken in ["a", "agent-001", "helpdesk", "manager", "reserved", " "] {
        assert_eq!(assign("b", taken).outcome(), (500, "internal_error"), "{taken}");
        assert_eq!(fleet.show(&proxy, "b")["trust"], "pending");
    }
    proxy.run(&["agent", "quarantine", "agent-001", "--json"]).json();
    fleet.expect_refusal(&proxy, FORBIDDEN, || assign("a", "agent-002"));
}

#[test]
fn a_profile_is_validated_and_a_change_to_it_waits_for_approval() {
    let fleet = Fleet::new("", &["a"]);
    let proxy = fleet.setup.serve();
    let with = |pointer: &str, value: Value| {
        let mut discover = fleet.discover("a");
        *discover.pointer_mut(&format!("/payload/profile{pointer}")).unwrap() = value;
        discover
    };
    for (cause, discover) in [
        ("bad_profile", with("/autonomy_class", json!("root"))),
        ("bad_profile", with("/agent_id", json!("helpdesk"))),
        ("bad_profile", with("/name", json!("x".repeat(256 << 10)))),
        ("profile_invalid", with("", json!("https://example.invalid/profile"))),
    ] {
        fleet.expect_refusal(&proxy, (400, "profile_invalid", cause), || fleet.report(&proxy, &discover));
    }
    fleet.enrol(&proxy, "a");
    fleet.report(&proxy, &with("/system/uptime", json!(99)));
    assert_eq!(fleet.show(&proxy, "a")["proposed"], Value::Null);

    let wipe = || fleet.order(&proxy, "a", pdu("exec", json!({"command": "wipe"})));
    assert_eq!(fleet.report(&proxy, &with("/exec_policy/allowed_commands", json!(["wipe"]))).status(), 200);
    fleet.expect_refusal(&proxy, (403, "exec_disabled", "exec_disabled"), wipe);
    assert_eq!(fleet.order(&proxy, "a", exec()).status(), 200);
    let digest = fleet.show(&proxy, "a")["proposed"]["digest"].as_str().unwrap().to_owned();
    proxy.run(&["agent", "approve", "a", "--profile", &digest, "--json"]).json();
    assert_eq!([wipe().status(), fleet.order(&proxy, "a", exec()).status()], [200, 403]);
}

#[test]
fn an_endpoint_outside_the_allow_list_is_never_called() {
    let fleet = Fleet::new("", &["a"]);
    let proxy = fleet.setup.serve();
    let mut discover = fleet.discover("a");
    discover["payload"]["endpoint"] = json!(format!("http://{}/", fleet.manager.address));
    fleet.report(&proxy, &discover);
    assert_eq!(fleet.show(&proxy, "a")["endpoint_allowed"], false);
    fleet.expect_refusal(&proxy, (503, "back_pressure", "upstream_unreachable"), || fleet.order(&proxy, "a", query()));
}

#[test]
fn a_push_needs_a_live_subscription_of_its_own_agent_and_gaps_are_counted() {
    let fleet = Fleet::new("", &["a", "b"]);
    let proxy = fleet.setup.serve();
    ["a", "b"].iter().for_each(|id| fleet.enrol(&proxy, id));
    let push = |id: &str, sequence: u32| {
        let mut push = from_agent(id, "push", json!({"event": "alert", "data": {}}));
        (push["subscription_id"], push["sequence"]) = (json!("sub-1"), json!(sequence));
        fleet.report(&proxy, &push)
    };
    let unknown = (404, "invalid_value", "unknown_handle");
    fleet.expect_refusal(&proxy, unknown, || push("a", 1));
    let mut subscribe = pdu("subscribe", json!({"ttl_seconds": 300}));
    subscribe["mock"] = json!({"hold": true});
    scope(|threads| {
        threads.spawn(|| assert_eq!(fleet.order(&proxy, "a", subscribe).status(), 200));
        proxy.agent.await_count(1);
        assert_eq!(push("a", 1).status(), 200, "the first PUSH may overtake the reply");
        proxy.agent.release();
    });
    fleet.expect_refusal(&proxy, unknown, || push("b", 1));
    assert_eq!([push("a", 2).status(), push("a", 5).status()], [200, 200]);
    assert_eq!(proxy.status()["sequence_gaps"], 1);
    fleet.order(&proxy, "a", pdu("unsubscribe", json!({"subscription_id": "sub-1"})));
    fleet.expect_refusal(&proxy, unknown, || push("a", 6));
}

#[test]
fn a_manager_cannot_rename_an_agent_out_of_a_policy() {
    let fleet = Fleet::new("", &["a"]);
    let rule = r#"forbid (principal, action == Samp::Action::"exec", resource == Agent::"a");"#;
    let proxy = fleet.setup.write("policies/not-a.cedar", rule).serve();
    fleet.report(&proxy, &answered(fleet.discover("a"), json!({"state": "trusted", "assigned_id": "other"})));
    assert_eq!(fleet.show(&proxy, "a")["id"], "other");
    assert_eq!(fleet.order(&proxy, "a", query()).status(), 200);
    fleet.expect_refusal(&proxy, FORBIDDEN, || fleet.order(&proxy, "other", exec()));
}

#[test]
fn a_revoked_agents_registration_enrols_and_speaks_for_nobody_else() {
    let fleet = Fleet::new("accept_unauthenticated = true", &[]);
    let key = agent_key("x");
    fleet.setup.write("token", "a token").write("x", &key.secret);
    let proxy = fleet.setup.configure("registrations.first = { token_file = \"token\", secret_file = \"x\" }").serve();
    let with_token = |mut message: Value| {
        message["payload"]["enrollment_token"] = json!("a token");
        fleet.post(&proxy, &key.sign(&message))
    };
    assert_eq!(with_token(fleet.discover("x")).status(), 200);
    proxy.run(&["agent", "revoke", "x", "--json"]).json();
    proxy.edit("registrations.first", "registrations.renamed").configure("[agents.x]\ntrust = \"revoked\"");
    proxy.reload();
    fleet.expect_refusal(&proxy, NOT_ENROLLED, || with_token(fleet.discover("x2")));
    fleet.post(&proxy, &fleet.discover("stranger"));
    proxy.run(&["agent", "approve", "stranger", "--json"]).json();
    fleet.expect_refusal(&proxy, (403, "policy_denied", "key_not_for_agent"), || {
        with_token(from_agent("stranger", "ping", json!({})))
    });
}

#[test]
fn a_strangers_announcement_neither_blocks_an_id_nor_lends_it_a_profile() {
    let fleet = Fleet::new("accept_unauthenticated = true", &["a", "b"]);
    let proxy = fleet.setup.serve();
    let mut discover = fleet.discover("a");
    discover["payload"]["profile"]["model"] = json!({"api_key": "zq-secret"});
    [discover, fleet.discover("agent-001")]
        .iter()
        .for_each(|discover| assert_eq!(fleet.post(&proxy, discover).status(), 200));
    assert_eq!(fleet.show(&proxy, "a")["profile"]["content"]["model"]["api_key"], "[masked]");
    let assigning = answered(fleet.discover("b"), json!({"state": "trusted", "assigned_id": "agent-001"}));
    assert_eq!(fleet.report(&proxy, &assigning).status(), 200);

    proxy.run(&["agent", "approve", "a", "--json"]).json();
    let mut real = fleet.discover("a");
    real["payload"]["profile"]["autonomy_class"] = json!("critical-write");
    fleet.report(&proxy, &real);
    fleet.expect_refusal(&proxy, (403, "exec_disabled", "exec_disabled"), || fleet.order(&proxy, "a", exec()));
    assert_eq!(fleet.show(&proxy, "a")["proposed"]["autonomy_class"], "critical-write");
}

#[test]
fn past_their_budget_heartbeats_are_counted_in_a_summary() {
    let fleet = Fleet::new("[audit]\nheartbeat_budget = 2", &["a"]);
    let proxy = fleet.setup.serve();
    fleet.enrol(&proxy, "a");
    let responses: Vec<_> = (0..30).map(|_| fleet.report(&proxy, &from_agent("a", "ping", json!({})))).collect();
    proxy.stop();
    let records = fleet.setup.records();
    let alone = records.iter().filter(|record| record["action"] == "Samp::ping").count() as u64;
    let counted: u64 = records.iter().filter_map(|record| record["routes"]["lab"].as_u64()).sum();
    assert!(alone + counted == 30 && counted > alone);
    assert!(responses.iter().all(|response| fleet.setup.record_of(response).is_object()));
}

#[test]
fn an_agents_claims_about_itself_earn_it_nothing() {
    let fleet = Fleet::new("manual_approval = true", &["parent", "child"]);
    let claim =
        r#"@id("claimed") permit (principal, action, resource) when { resource.claimed_deployment == "gateway" };"#;
    let proxy = fleet.setup.write("policies/claim.cedar", claim).serve();
    let mut parent = fleet.discover("parent");
    parent["payload"]["profile"]["autonomy_class"] = json!("critical-write");
    parent["payload"]["profile"]["deployment"] =
        json!({"endpoint_model": "gateway", "independently_enforceable_operations": ["exec"]});
    fleet.report(&proxy, &parent);
    proxy.run(&["agent", "approve", "parent", "--json"]).json();
    assert_eq!(proxy.record_of(&fleet.order(&proxy, "parent", query()))["rules"][1], "claimed");
    fleet.expect_refusal(&proxy, (403, "policy_denied", "approval_needed"), || fleet.order(&proxy, "parent", exec()));

    let mut child = fleet.discover("child");
    child["payload"]["profile"]["parent_agent_id"] = json!("parent");
    assert_eq!(fleet.report(&proxy, &child).body["payload"]["state"], "pending");
    child["request_id"] = json!(uuid::Uuid::new_v4());
    child["payload"]["profile"].as_object_mut().unwrap().remove("exec_policy");
    fleet.expect_refusal(&proxy, (400, "profile_invalid", "profile_invalid"), || fleet.report(&proxy, &child));
}

#[test]
fn strangers_have_a_rate() {
    let fleet = Fleet::new("accept_unauthenticated = true\nunauthenticated_per_second = 1", &[]);
    let proxy = fleet.setup.serve();
    let attempt = || Some(fleet.post(&proxy, &fleet.discover("new"))).filter(|response| response.status() != 200);
    fleet.expect_refusal(&proxy, (429, "rate_limited", "rate_limited"), || {
        crate::harness::eventually("the rate is exceeded", attempt)
    });
}
