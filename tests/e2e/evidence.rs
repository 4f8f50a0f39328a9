//! The evidence gate, and evidence that only reports.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Connection, Fleet, Issuer, Proxy, Setup, exec, from_agent, pdu, timestamp};

fn denied(cause: &str) -> (u16, &str, &str) {
    (403, "policy_denied", cause)
}

pub fn carrying(request: &Value, evidence: Value) -> Value {
    let mut request = request.clone();
    request["payload"]["runtime_evidence"] = evidence;
    request
}

fn challenge_for(proxy: &Proxy, request: &Value) -> String {
    proxy.expect_refusal(denied("evidence_missing"), || proxy.send(request)).0.error("challenge_ref").to_owned()
}

#[test]
fn bad_evidence_is_refused_each_with_its_own_cause_and_spends_nothing() {
    let setup = Setup::new();
    let issuer = Issuer::trusted(&setup, "verifier", "max_age = \"10m\"");
    let foreign = Issuer::trusted(&setup, "foreign", "compartments = [\"finance\"]");
    let proxy = setup.make_critical().serve();
    let request = exec();
    let challenge = challenge_for(&proxy, &request);
    let good = issuer.claims(&request, Some(&challenge));
    let for_another = |pointer: &str, value: Value| {
        let mut other = request.clone();
        *other.pointer_mut(pointer).unwrap() = value;
        issuer.allow(&other, Some(&challenge))
    };
    let signed_with = |changes: &[(&str, &str, Value)]| {
        let mut claims = good.clone();
        for (parent, member, value) in changes {
            let parent = claims.pointer_mut(parent).unwrap().as_object_mut().unwrap();
            parent.insert((*member).to_owned(), value.clone());
            parent.retain(|_, value| !value.is_null());
        }
        issuer.wrap(claims)
    };
    let deny = signed_with(&[("", "policy_outcome", json!("deny")), ("/freshness", "nonce", json!("deny"))]);
    let mut flipped = deny.clone();
    flipped["evidence"]["policy_outcome"] = json!("allow");
    let mut with_extra = request.clone();
    with_extra["payload"]["note"] = json!(1);
    let others_challenge = challenge_for(&proxy, &pdu("exec", json!({"command": "flush"})));
    for (cause, evidence) in [
        ("evidence_wrong_request_id", for_another("/request_id", json!(uuid::Uuid::new_v4()))),
        ("evidence_wrong_agent_id", for_another("/agent_id", json!("other"))),
        ("evidence_wrong_operation", for_another("/type", json!("config"))),
        ("evidence_wrong_command", for_another("/payload/command", json!("flush"))),
        ("evidence_wrong_params_digest", for_another("/payload/params/session_id", json!("sess-2"))),
        ("evidence_wrong_action_digest", issuer.allow(&with_extra, Some(&challenge))),
        ("evidence_wrong_phase", signed_with(&[("", "phase", json!("post_execution"))])),
        (
            "evidence_wrong_policy_profile_version",
            signed_with(&[("/correlation", "policy_profile_version", json!("0.2"))]),
        ),
        ("evidence_wrong_binding", signed_with(&[("/correlation", "region", json!("eu"))])),
        ("evidence_unbound", signed_with(&[("/correlation", "request_id", Value::Null)])),
        (
            "evidence_unbound",
            signed_with(&[("/correlation", "action_digest", Value::Null), ("/correlation", "command", Value::Null)]),
        ),
        (
            "evidence_expired",
            signed_with(&[
                ("/freshness", "issued_at", json!(timestamp(-9))),
                ("/freshness", "expires_at", json!(timestamp(-1))),
            ]),
        ),
        ("evidence_expired", signed_with(&[("/freshness", "issued_at", json!(timestamp(-601)))])),
        ("evidence_premature", signed_with(&[("/freshness", "issued_at", json!(timestamp(200)))])),
        ("evidence_unknown_issuer", Issuer::unknown("nobody").allow(&request, Some(&challenge))),
        ("evidence_unknown_issuer", foreign.allow(&request, Some(&challenge))),
        ("evidence_unverified", Issuer::unknown("verifier").allow(&request, Some(&challenge))),
        (
            "evidence_unverified",
            json!({"evidence_format": "ed25519-jcs", "processing_status": "verified", "evidence": good}),
        ),
        ("evidence_unverified", flipped),
        ("evidence_unsupported", json!({"evidence_format": "trust-me", "policy_outcome": "allow", "evidence": {}})),
        ("evidence_denies", deny.clone()),
        ("evidence_denies", json!([issuer.wrap(good.clone()), deny])),
        ("evidence_insufficient", signed_with(&[("", "policy_outcome", json!("indeterminate"))])),
        ("evidence_insufficient", issuer.allow(&request, None)),
        ("evidence_bad_challenge", issuer.allow(&request, Some(&others_challenge))),
        ("evidence_reused", json!([issuer.wrap(good.clone()), issuer.wrap(good.clone())])),
        ("evidence_too_much", json!(vec![issuer.wrap(good.clone()); 9])),
        ("evidence_missing", json!([])),
    ] {
        proxy.expect_refusal(denied(cause), || proxy.send(&carrying(&request, evidence)));
    }

    let admitted = carrying(&request, issuer.wrap(good.clone()));
    let response = proxy.send(&admitted);
    assert_eq!(setup.record_of(&response)["notes"]["evidence_allows"], json!(["verifier"]));
    assert_eq!((response.status(), proxy.send(&admitted).text, setup.agent.count()), (200, response.text, 1));
    assert_eq!(
        setup.run(&["approval", "list", "--json"]).json().as_array().unwrap().len(),
        1,
        "only the other command's still waits"
    );

    let next = exec();
    proxy.expect_refusal(denied("evidence_bad_challenge"), || {
        proxy.send(&carrying(&next, issuer.allow(&next, Some(&challenge))))
    });
    drop(proxy);
    let proxy = setup.serve();
    let mut again = issuer.claims(&next, Some(&challenge_for(&proxy, &next)));
    again["freshness"]["nonce"] = good["freshness"]["nonce"].clone();
    proxy.expect_refusal(denied("evidence_reused"), || proxy.send(&carrying(&next, issuer.wrap(again))));
}

#[test]
fn a_challenge_is_its_callers_and_may_be_met_as_the_request_id() {
    let setup = Setup::new();
    let (issuer, other) = (Issuer::trusted(&setup, "verifier", ""), setup.add_peer("other", ""));
    let proxy = setup.make_critical().serve();
    let mut request = exec();
    let challenge = challenge_for(&proxy, &request);
    proxy.expect_refusal(denied("evidence_bad_challenge"), || {
        proxy.post(&other.sign(&carrying(&request, issuer.allow(&request, Some(&challenge)))))
    });
    request["request_id"] = json!(challenge);
    assert_eq!(proxy.send(&carrying(&request, issuer.allow(&request, None))).status(), 200);
}

#[test]
fn policy_can_ask_for_two_independent_issuers_and_read_findings() {
    let setup = Setup::new();
    let [one, two] = ["one", "two"].map(|name| Issuer::trusted(&setup, name, "independent = true"));
    let inside = Issuer::trusted(&setup, "inside", "");
    let rules = r#"permit (principal, action == Samp::Action::"exec", resource) when { context.evidence.independent >= 2 };
        permit (principal, action == Samp::Action::"config", resource)
        when { context.findings has labels && context.findings.labels.contains("reviewed") };"#;
    let proxy = setup.write("policies/two.cedar", rules).serve();
    let request = exec();
    let from = |issuers: [&Issuer; 2]| {
        proxy.send(&carrying(&request, json!(issuers.map(|issuer| issuer.allow(&request, None)))))
    };
    proxy.expect_refusal(denied("evidence_insufficient"), || from([&one, &one]));
    proxy.expect_refusal(denied("evidence_insufficient"), || from([&one, &inside]));
    assert_eq!(from([&one, &two]).status(), 200);

    let config = pdu("config", json!({"fields": {"system.log_level": "info"}}));
    let mut claims = inside.claims(&config, None);
    proxy.expect_refusal(denied("no_permit"), || proxy.send(&carrying(&config, inside.wrap(claims.clone()))));
    claims["labels"] = json!(["reviewed"]);
    assert_eq!(proxy.send(&carrying(&config, inside.wrap(claims))).status(), 200);
}

#[test]
fn a_refusal_for_rate_does_not_spend_evidence() {
    let setup = Setup::new();
    let issuer = Issuer::trusted(&setup, "verifier", "");
    let proxy =
        setup.make_critical().replace("profiles/samp.toml", "[exec_policy]", "[exec_policy]\ncooldown = 3600").serve();
    let [first, second] = [exec(), exec()]
        .map(|request| carrying(&request, issuer.allow(&request, Some(&challenge_for(&proxy, &request)))));
    assert_eq!(proxy.send(&first).status(), 200);
    proxy.expect_refusal((429, "rate_limited", "limit_reached"), || proxy.send(&second));
    setup.replace("profiles/samp.toml", "cooldown = 3600", "");
    proxy.reload();
    assert_eq!(proxy.send(&second).status(), 200);
}

#[test]
fn evidence_by_reference_comes_only_from_approved_places_and_must_match_its_digest() {
    let setup = Setup::new();
    let (issuer, stranger) =
        (Issuer::trusted(&setup, "verifier", ""), setup.add_peer("stranger", "compartment = \"other\""));
    let store = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}", store.local_addr().unwrap());
    let proxy = setup
        .configure(&format!("[evidence]\nfetch_from = [\"{base}/receipts\"]\nfetch_size = 4096"))
        .make_critical()
        .serve();
    let request = exec();
    let receipt = issuer.allow(&request, Some(&challenge_for(&proxy, &request)))["evidence"].to_string();
    let (served, fetches) = (receipt.clone(), Arc::new(AtomicUsize::new(0)));
    let counted = fetches.clone();
    std::thread::spawn(move || {
        for mut connection in store.incoming().map(|stream| Connection::over(stream.unwrap())) {
            let line = connection.read().unwrap().start_line;
            counted.fetch_add(1, SeqCst);
            let head =
                if line.contains("moved") { "HTTP/1.1 302 Found\nLocation: /receipts/1" } else { "HTTP/1.1 200 OK" };
            _ = connection.send(head, if line.contains("huge") { " ".repeat(5000) } else { served.clone() });
        }
    });
    let referring = |path: &str, content: &str| {
        let reference = json!({"url": format!("{base}{path}"), "digest": format!("sha256:{}", const_hex::encode(Sha256::digest(content)))});
        carrying(&request, json!({"evidence_format": "ed25519-jcs", "evidence": reference}))
    };
    for path in ["/secrets/1", "/receipts/../secrets", "/receipts-2/1"] {
        proxy.expect_refusal(denied("evidence_url_refused"), || proxy.send(&referring(path, &receipt)));
    }
    proxy.expect_refusal(denied("forbidden"), || proxy.post(&stranger.sign(&referring("/receipts/1", &receipt))));
    assert_eq!(fetches.load(SeqCst), 0);
    proxy.expect_refusal(denied("evidence_digest_mismatch"), || proxy.send(&referring("/receipts/1", "other")));
    for path in ["/receipts/moved", "/receipts/huge"] {
        proxy.expect_refusal((503, "back_pressure", "evidence_unreachable"), || proxy.send(&referring(path, &receipt)));
    }
    assert_eq!((proxy.send(&referring("/receipts/1", &receipt)).status(), fetches.load(SeqCst)), (200, 4));
}

#[test]
fn evidence_in_a_reply_is_validated_and_marked() {
    let setup = Setup::new();
    let issuer = Issuer::trusted(&setup, "verifier", "");
    let proxy = setup.permit_all().serve();
    let mut request = exec();
    let after = |request: &Value, outcome: &str| {
        let mut claims = issuer.claims(request, None);
        (claims["phase"], claims["policy_outcome"]) = (json!("post_execution"), json!(outcome));
        issuer.wrap(claims)
    };
    let mut misquoted = after(&request, "allow");
    misquoted["correlation"] = json!({"command": "flush"});
    let pieces = json!([after(&request, "deny"), after(&exec(), "allow"), misquoted, {"evidence_format": "other", "processing_status": "verified"}]);
    request["mock"] = json!({"reply": {"payload": {"result": "success", "runtime_evidence": pieces}}});
    let response = proxy.send(&request);
    let marks = response.body["payload"]["runtime_evidence"].as_array().unwrap().iter();
    let marks: Vec<_> = marks.map(|piece| json!([piece["policy_outcome"], piece["processing_status"]])).collect();
    assert_eq!(
        json!(marks),
        json!([
            ["deny", "verified"],
            ["indeterminate", "unverifiable"],
            ["indeterminate", "unverifiable"],
            ["indeterminate", "unsupported"]
        ])
    );
    let notes = &setup.record_of(&response)["notes"];
    assert_eq!(
        [&notes["evidence_denies"][0], &notes["evidence_refused"][0]],
        ["verifier", "evidence_wrong_request_id"]
    );
}

#[test]
fn a_signed_recommendation_changes_trust_only_if_policy_permits_and_only_once() {
    let fleet = Fleet::new("", &["a", "b"]);
    let issuer = Issuer::trusted(&fleet.setup, "verifier", "");
    let proxy = fleet.setup.write("policies/all.cedar", "").serve();
    ["a", "b"].iter().for_each(|id| fleet.enrol(&proxy, id));
    let mut claims = issuer.claims(&crate::harness::to_agent("a", exec()), None);
    (claims["phase"], claims["policy_outcome"]) = (json!("post_execution"), json!("deny"));
    let mut unsigned_advice = issuer.wrap(claims.clone());
    unsigned_advice["recommended_action"] = json!("quarantine");
    claims["recommended_action"] = json!("quarantine");
    let advice = issuer.wrap(claims);
    let trust_after = |id: &str, evidence: &Value| {
        assert_eq!(
            fleet
                .report(&proxy, &from_agent(id, "push", json!({"event": "runtime_evidence", "data": evidence})))
                .status(),
            200
        );
        fleet.show(&proxy, id)["trust"].clone()
    };
    assert_eq!(trust_after("a", &advice), "trusted");
    proxy.write(
        "policies/all.cedar",
        r#"permit (principal, action == Evidence::Action::"quarantine", resource) when { context.evidence.denied };"#,
    );
    proxy.reload();
    assert_eq!(
        [trust_after("a", &unsigned_advice), trust_after("b", &advice), trust_after("a", &advice)],
        ["trusted", "trusted", "quarantined"]
    );
    assert!(proxy.records().iter().any(|record| record["by"] == "evidence:verifier" && record["to"] == "quarantined"));
    proxy.run(&["agent", "release", "a", "--json"]).json();
    assert_eq!(trust_after("a", &advice), "trusted");
}

#[test]
fn the_commands_mint_evidence_that_the_gate_admits() {
    let setup = Setup::new();
    let _proxy = setup.configure(&setup.run(&["evidence", "key", "issuer.key"]).stdout).make_critical().serve();
    let id = uuid::Uuid::new_v4().to_string();
    let send = |more: &[&str]| {
        setup.run(
            &[&["samp", "send", "--json", "--request-id", &id, "exec", "session_reset", "session_id=s"], more].concat(),
        )
    };
    let refusal: Value = send(&[]).stdout.parse().unwrap();
    let challenge = refusal["reply"]["payload"]["error"]["challenge_ref"].as_str().unwrap();
    setup.write("request.json", send(&["--dry-run"]).stdout);
    setup.write(
        "evidence.json",
        setup.run(&["evidence", "mint", "request.json", "--key=issuer.key", "--challenge", challenge]).stdout,
    );
    assert_eq!(send(&["--evidence=evidence.json"]).json()["status"], 200);
}
