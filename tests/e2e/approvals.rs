//! An approval admits exactly one run of exactly that action.

use std::sync::Barrier;
use std::thread::scope;

use serde_json::{Value, json};

use crate::evidence::carrying;
use crate::harness::{Agent, Issuer, Proxy, Setup, exec, pdu, timestamp, until};

const NEEDED: (u16, &str, &str) = (403, "policy_denied", "approval_needed");

fn ask(proxy: &Proxy, request: &Value) -> String {
    proxy.expect_refusal(NEEDED, || proxy.send(request)).0.error("approval_id").to_owned()
}

#[test]
fn racing_retries_run_once_and_nothing_else_rides_on_the_approval() {
    let setup = Setup::new();
    let other = setup.add_peer("other", "");
    let proxy = setup.make_critical().serve();
    let id = ask(&proxy, &exec());
    assert_eq!(ask(&proxy, &exec()), id);
    assert_eq!(setup.run(&["approval", "grant", &id, "--json"]).json()["state"], "granted");

    let mut different = exec();
    different["payload"]["params"]["session_id"] = json!("sess-2");
    assert_ne!(ask(&proxy, &different), id);
    proxy.expect_refusal(NEEDED, || proxy.post(&other.sign(&exec())));

    let start = Barrier::new(20);
    let sent: Vec<_> = scope(|threads| {
        let race = || {
            let (request, mut connection) = (setup.key.sign(&exec()), proxy.connect());
            connection.post("/samp", &json!({})).unwrap();
            start.wait();
            (connection.post("/samp", &request).unwrap(), request)
        };
        [(); 20].map(|()| threads.spawn(race)).into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let (passed, refused): (Vec<_>, Vec<_>) = sent.iter().partition(|(response, _)| response.status() == 200);
    assert!(passed.len() == 1 && refused.iter().all(|(response, _)| response.outcome() == (403, "policy_denied")));
    assert_eq!(setup.record_of(&passed[0].0)["approval"], id);
    assert_eq!((proxy.post(&passed[0].1).text, setup.agent.count()), (passed[0].0.text.clone(), 1));
    drop(proxy);
    assert_ne!(ask(&setup.serve(), &exec()), id, "it stays used after a crash");
}

#[test]
fn a_retry_under_the_same_id_passes_long_after_and_across_a_crash() {
    let setup = Setup::new();
    let proxy = setup.make_critical().serve();
    let mut request = exec();
    request["timestamp"] = json!(timestamp(-280));
    let id = ask(&proxy, &request);
    drop(proxy);

    let proxy = setup.serve();
    setup.run(&["approval", "grant", &id]).expect_failure(&["lost in a restart"]);
    assert_eq!(ask(&proxy, &exec()), id);
    setup.run(&["approval", "grant", &id, "--json"]).json();
    drop(proxy);

    request["timestamp"] = json!(timestamp(299));
    let proxy = setup.serve();
    assert_eq!(proxy.send(&request).status(), 200);
    assert_eq!(setup.run(&["approval", "show", &id, "--json"]).json()["state"], "used");
    assert!(
        setup
            .records()
            .iter()
            .any(|record| record["kind"] == "approval" && record["operator"] == "admin" && record["granted"] == true)
    );
}

#[test]
fn each_compartment_approves_through_its_own_operator_and_never_the_caller() {
    let setup = Setup::new();
    let security = setup.add_operator("security", "role = \"approver\"\ncompartment = \"security\"");
    let viewer = setup.add_operator("viewer", "role = \"viewer\"");
    let selves = [("manager", ""), ("alias", "acts_as = [\"manager\"]")]
        .map(|(name, more)| setup.add_operator(name, &format!("role = \"approver\"\n{more}")));
    let rule = r#"permit (principal, action == Samp::Action::"exec", resource)
                  when { context.approvals.containsAll([resource.compartment, "security"]) };"#;
    let proxy = setup.write("policies/two.cedar", rule).serve();
    let id = ask(&proxy, &exec());
    let shown = setup.run(&["approval", "show", &id, "--json", &viewer]).json();
    assert_eq!([&shown["waiting_for"], &shown["payload"]], [&json!(["default", "security"]), &Value::Null]);
    setup.run(&["approval", "grant", &id, &viewer]).expect_failure(&["role `approver`"]);
    selves
        .iter()
        .for_each(|token| setup.run(&["approval", "grant", &id, token]).expect_failure(&["their own request"]));
    let unseen = proxy.admin(&format!("POST /v1/approvals/{id}/grant"), setup.read("secrets/admin.token").trim_end());
    assert!(unseen.status() == 409 && unseen.text.contains("seen"));

    assert_eq!(setup.run(&["approval", "grant", &id, "--json"]).json()["waiting_for"], json!(["security"]));
    setup.run(&["approval", "grant", &id]).expect_failure(&["twice"]);
    assert_eq!(ask(&proxy, &exec()), id);
    setup.run(&["approval", "grant", &id, "--json", &security]).json();
    assert_eq!(proxy.send(&exec()).status(), 200);
    let config = pdu("config", json!({"fields": {"system.log_level": "info"}}));
    let (refusal, _) = proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.send(&config));
    assert!(!refusal.text.contains("approval_id"), "no approval would help");
}

#[test]
fn approvals_can_be_denied_expire_and_are_capped() {
    let setup = Setup::new();
    let proxy = setup.configure("[approvals]\nper_peer = 2\nvalid_for = \"1h\"").make_critical().serve();
    let (id, flush) = (ask(&proxy, &exec()), pdu("exec", json!({"command": "flush"})));
    setup.run(&["approval", "grant", &id, "--json"]).json();
    setup.run(&["approval", "deny", &id, "--json"]).json();
    proxy.expect_refusal((403, "policy_denied", "approval_denied"), || proxy.send(&exec()));
    let brief = ask(&proxy, &flush);
    let third = pdu("config", json!({"fields": {"system.log_level": "info"}}));
    proxy.expect_refusal((429, "rate_limited", "too_many_approvals"), || proxy.send(&third));
    setup.edit("\"1h\"", "\"1ms\"");
    proxy.reload();
    setup.run(&["approval", "grant", &brief, "--json"]).json();
    until("it has expired", || !setup.run(&["approval", "show", &brief]).success);
    assert_ne!(ask(&proxy, &flush), brief);
}

#[test]
fn the_payload_reaches_the_approver_masked_and_nothing_else_at_all() {
    let (setup, hook) = (Setup::new(), Agent::start(None));
    *hook.key.lock() = None;
    setup.write("hook", format!("http://{}/hook", hook.address)).configure("[approvals]\nwebhook_url_file = \"hook\"");
    let proxy = setup.make_critical().serve();
    let mut request =
        pdu("exec", json!({"command": "session_reset", "params": {"session_id": "zq-marked"}, "api_key": "zq-secret"}));
    let id = ask(&proxy, &request);
    request["request_id"] = json!(uuid::Uuid::new_v4());
    ask(&proxy, &request);
    let shown = setup.run(&["approval", "grant", &id]).stdout;
    assert!(shown.contains("zq-marked") && shown.contains("[masked]") && !shown.contains("zq-secret"), "{shown}");
    hook.await_count(1);
    proxy.stop();
    let announced = hook.received();
    assert!(announced.len() == 1 && announced[0].body["approval"] == id && !announced[0].text.contains("zq-"));
    assert!(!crate::audit::any_file_holds(&setup.path(""), "zq-"));
}

#[test]
fn waiting_for_approval_spends_no_evidence_and_a_signed_deny_beats_an_approval() {
    let setup = Setup::new();
    let issuer = Issuer::trusted(&setup, "verifier", "");
    let rule = r#"permit (principal, action == Samp::Action::"exec", resource)
                  when { context.evidence.allowed && context.approvals.contains(resource.compartment) };"#;
    let proxy = setup.write("policies/both.cedar", rule).serve();
    let request = exec();
    let with_evidence = carrying(&request, issuer.allow(&request, None));
    let id = ask(&proxy, &with_evidence);
    setup.run(&["approval", "grant", &id, "--json"]).json();
    proxy.expect_refusal((403, "policy_denied", "evidence_missing"), || proxy.send(&request));
    let mut deny = issuer.claims(&request, None);
    deny["policy_outcome"] = json!("deny");
    proxy.expect_refusal((403, "policy_denied", "evidence_denies"), || {
        proxy.send(&carrying(&request, issuer.wrap(deny)))
    });
    assert_eq!(proxy.send(&with_evidence).status(), 200);
}

#[test]
fn evidence_does_not_overrule_an_approvers_denial() {
    let setup = Setup::new();
    let issuer = Issuer::trusted(&setup, "verifier", "");
    let (proxy, request) = (setup.make_critical().serve(), exec());
    let refusal = proxy.send(&request);
    setup.run(&["approval", "deny", refusal.error("approval_id"), "--json"]).json();
    let with_evidence = carrying(&request, issuer.allow(&request, Some(refusal.error("challenge_ref"))));
    proxy.expect_refusal((403, "policy_denied", "approval_denied"), || proxy.send(&with_evidence));
}
