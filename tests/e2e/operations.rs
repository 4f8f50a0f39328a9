//! The five operations, and what the agent and the manager see of them.

use std::thread::scope;

use serde_json::{Value, json};

use crate::harness::{Agent, Key, Setup, exec, pdu, query, until};

#[test]
fn each_side_sees_only_its_own_key_and_unknown_members_survive() {
    let setup = Setup::new();
    let proxy = setup.configure("key_id = \"towards-agent\"").serve();
    let mut request = query();
    request["x-extension"] = json!({"é": [1.5, null, "\u{1f600}"]});
    request["mock"] = json!({"reply": {"x-reply": true}});
    let response = proxy.send(&request);
    assert!(response.status() == 200 && setup.key.verifies(&response.body));
    assert_eq!([&response.body["key_id"], &response.body["x-reply"]], [&json!("manager-1"), &json!(true)]);
    assert_eq!(setup.agent.received()[0].body, Key::new(Some("towards-agent"), Agent::SECRET).sign(&request));

    let record = setup.record_of(&response);
    let seen = ["verdict", "peer", "key", "agent", "action", "route"].map(|name| record[name].as_str().unwrap());
    assert_eq!(seen, ["allowed", "manager", "manager-1", "helpdesk", "Samp::query", "samp"]);
    assert_eq!([&record["rules"], &record["message_id"]], [&json!(["samp-observe"]), &request["request_id"]]);
    assert_eq!(record["snapshot"], proxy.status()["snapshot"]);
}

#[test]
fn keys_overlap_during_a_rotation_with_or_without_key_id() {
    let setup = Setup::new();
    setup.configure("[keys.next]\npeer = \"manager\"\nagents = [\"helpdesk\"]\nsecret_env = \"TEST_SECRET\"");
    let proxy = setup.serve();
    for key in [setup.key.clone(), Key::new(Some("next"), "a secret from the environment")] {
        for key in [key.clone(), Key { id: None, ..key }] {
            let response = proxy.post(&key.sign(&query()));
            assert!(response.status() == 200 && key.verifies(&response.body));
            assert_eq!(response.body["key_id"], json!(key.id));
        }
    }
}

#[test]
fn an_agent_that_cannot_sign_gains_authentication() {
    let setup = Setup::new();
    *setup.agent.key.lock() = None;
    let proxy = setup.edit("secret_file = \"secrets/samp-upstream.secret\"", "unsigned = true").serve();
    let request = query();
    assert!(setup.key.verifies(&proxy.send(&request).body));
    assert_eq!(setup.agent.received()[0].body, request);
    proxy.expect_refusal((401, "auth_failed", "missing_tag"), || proxy.post(&query()));
}

#[test]
fn a_subscription_is_its_managers_alone_and_outlives_a_crash() {
    let setup = Setup::new();
    let other = setup.add_peer("other", "");
    let subscribe = |ttl| pdu("subscribe", json!({"category": "system", "ttl_seconds": ttl}));
    let id = setup.serve().send(&subscribe(3600)).body["payload"]["subscription_id"].clone();
    let proxy = setup.serve();
    let unsubscribe = |id: &Value| pdu("unsubscribe", json!({"subscription_id": id}));
    let unknown = (404, "invalid_value", "unknown_handle");
    let (foreign, _) = proxy.expect_refusal(unknown, || proxy.post(&other.sign(&unsubscribe(&id))));
    let (missing, _) = proxy.expect_refusal(unknown, || proxy.post(&other.sign(&unsubscribe(&json!("none")))));
    assert_eq!(foreign.body["payload"]["error"]["detail"], missing.body["payload"]["error"]["detail"]);

    let request = unsubscribe(&id);
    assert_eq!([proxy.send(&request).status(), proxy.send(&request).status()], [200, 200]);
    proxy.expect_refusal(unknown, || proxy.send(&unsubscribe(&id)));

    let mut brief = subscribe(1);
    brief["payload"]["subscription_id"] = proxy.send(&subscribe(1)).body["payload"]["subscription_id"].clone();
    until("renewing fails because the subscription has expired", || {
        brief["request_id"] = json!(uuid::Uuid::new_v4());
        proxy.send(&brief).status() == 404
    });
}

#[test]
fn cooldown_and_max_per_minute_hold_under_concurrency() {
    let setup = Setup::new();
    setup.replace("profiles/samp.toml", "[exec_policy]", "[exec_policy]\nmax_per_minute = 3");
    setup.replace("profiles/samp.toml", "[config_policy]", "[config_policy]\ncooldown = 3600");
    let other = setup.add_peer("other", "");
    let proxy = setup.permit_all().serve();
    let config = || pdu("config", json!({"fields": {"system.log_level": "debug"}, "scope": "agent"}));
    for (request, allowed) in [(exec as fn() -> Value, 3), (config, 1)] {
        let statuses: Vec<_> = scope(|threads| {
            let sending: Vec<_> = (0..20).map(|_| threads.spawn(|| proxy.send(&request()).status())).collect();
            sending.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        assert_eq!(statuses.iter().filter(|status| **status == 200).count(), allowed);
        let (refused, _) =
            proxy.expect_refusal((429, "rate_limited", "limit_reached"), || proxy.post(&other.sign(&request())));
        assert!(refused.header("retry-after").is_some());
    }
    assert_eq!(setup.agent.count(), 4);
    drop(proxy);
    assert_eq!(setup.serve().send(&config()).status(), 429, "a crash does not end a cooldown");
}

#[test]
fn credentials_in_a_query_reply_are_masked() {
    let setup = Setup::new();
    let mut request = query();
    request["mock"] = json!({"reply": {"payload": {"values": {"model.api_key": "k", "a/b": {"password": "p"}, "model.primary": "m"}}}});
    let response = setup.serve().send(&request);
    assert!(setup.key.verifies(&response.body));
    let want = json!({"model.api_key": "[masked]", "a/b": {"password": "[masked]"}, "model.primary": "m"});
    assert_eq!(response.body["payload"]["values"], want);
}

#[test]
fn the_agents_own_error_passes_with_its_status() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let mut request = query();
    let error = json!({"error": {"code": "unknown_field", "timestamp": request["timestamp"]}});
    request["mock"] = json!({"status": 400, "reply": {"direction": "error", "payload": error}});
    let response = proxy.send(&request);
    assert_eq!(response.outcome(), (400, "unknown_field"));
    assert!(setup.key.verifies(&response.body));
    assert_eq!(setup.record_of(&response)["notes"]["error"], json!(["unknown_field"]));
}
