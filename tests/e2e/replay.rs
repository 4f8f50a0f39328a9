//! A state-changing request runs at most once.

use std::sync::Barrier;
use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Connection, Proxy, Setup, exec, query, timestamp, until};

const GONE: (u16, &str, &str) = (409, "replay_detected", "reply_gone");
const REPLAYED: (u16, &str, &str) = (409, "replay_detected", "replayed_id");

fn held(mut request: Value) -> Value {
    request["mock"] = json!({"hold": true});
    request
}

/// A signed EXEC that the agent has received and holds, and the connection that waits for its reply.
fn exec_in_progress(setup: &Setup, proxy: &Proxy) -> (Value, Connection) {
    let request = setup.key.sign(&held(exec()));
    let mut connection = proxy.connect();
    connection.send("POST /samp HTTP/1.1\nHost: h\nContent-Type: application/json", request.to_string()).unwrap();
    setup.agent.await_count(1);
    (request, connection)
}

#[test]
fn a_hundred_concurrent_copies_run_once_and_not_again_after_a_kill() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let (request, start) = (setup.key.sign(&held(exec())), Barrier::new(100));
    let replies: Vec<_> = scope(|threads| {
        let send = || {
            let mut connection = proxy.connect();
            start.wait();
            connection.post("/samp", &request).unwrap()
        };
        let sending: Vec<_> = (0..100).map(|_| threads.spawn(send)).collect();
        until("all are in flight", || proxy.status()["requests_in_flight"] == 100);
        setup.agent.release();
        sending.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(setup.agent.count(), 1);
    assert!(replies.iter().all(|reply| reply.status() == 200 && reply.text == replies[0].text));
    assert!(setup.key.verifies(&replies[0].body));
    let verdicts: Vec<_> = replies.iter().map(|reply| setup.record_of(reply)["verdict"].clone()).collect();
    assert_eq!(verdicts.iter().filter(|verdict| *verdict == "repeated").count(), 99);

    drop(proxy);
    let proxy = setup.serve();
    proxy.expect_refusal(GONE, || proxy.post(&request));
    assert_eq!(setup.agent.count(), 1);
}

#[test]
fn a_kill_while_the_agent_works_leaves_the_id_taken_and_the_request_on_record() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let (request, _connection) = exec_in_progress(&setup, &proxy);
    drop(proxy);
    assert!(setup.records().iter().any(|record| record["verdict"] == "admitted"
        && record["forwarded"] == true
        && record["message_id"] == request["request_id"]));
    setup.agent.release();
    let proxy = setup.serve();
    proxy.expect_refusal(GONE, || proxy.post(&request));
    setup.run(&["audit", "verify", "--json"]).json();
}

#[test]
fn a_caller_that_hangs_up_gets_the_reply_on_its_retry() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let (request, connection) = exec_in_progress(&setup, &proxy);
    drop(connection);
    let mut different = held(exec());
    different["request_id"] = request["request_id"].clone();
    proxy.expect_refusal(REPLAYED, || proxy.send(&different));
    setup.agent.release();
    assert_eq!((proxy.post(&request).status(), setup.agent.count()), (200, 1));
}

#[test]
fn an_id_belongs_to_its_sender_whatever_its_case_type_or_key() {
    let setup = Setup::new();
    let (other, second_key) = (setup.add_peer("other", ""), setup.add_key("second", "manager", ""));
    let proxy = setup.permit_all().serve();
    let request = exec();
    assert_eq!(proxy.send(&request).status(), 200);
    let (mut upper_case, mut as_query) = (request.clone(), query());
    upper_case["request_id"] = json!(request["request_id"].as_str().unwrap().to_uppercase());
    as_query["request_id"] = request["request_id"].clone();
    for signed in [setup.key.sign(&upper_case), setup.key.sign(&as_query), second_key.sign(&request)] {
        proxy.expect_refusal(REPLAYED, || proxy.post(&signed));
    }
    assert_eq!(proxy.post(&other.sign(&request)).body["payload"]["output"]["run"], 2);
}

#[test]
fn a_retry_is_judged_again_and_a_refusal_spends_no_id() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let mut request = exec();
    assert_eq!(proxy.send(&request).status(), 403);
    setup.permit_all();
    proxy.reload();
    request["timestamp"] = json!(timestamp(1));
    assert_eq!(proxy.send(&request).status(), 200);
    setup.write("policies/all.cedar", "");
    proxy.reload();
    proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.send(&request));
}

#[test]
fn a_full_ledger_pushes_back_and_forgets_nothing() {
    let setup = Setup::new();
    let other = setup.add_peer("other", "");
    let proxy = setup.configure("[replay]\nmax_durable_records = 6").permit_all().serve();
    let first = exec();
    assert_eq!(proxy.send(&first).status(), 200);
    proxy.expect_refusal((503, "back_pressure", "ledger_full"), || proxy.send(&exec()));
    assert_eq!([proxy.post(&other.sign(&exec())).status(), proxy.send(&query()).status()], [200, 200]);
    setup.edit("max_durable_records = 6", "max_durable_records = 1");
    proxy.reload();
    assert_eq!((proxy.send(&first).body["payload"]["output"]["run"].as_u64(), setup.agent.count()), (Some(1), 3));
}

#[test]
fn an_expired_id_stays_refused_when_the_window_is_widened() {
    let setup = Setup::new();
    let proxy = setup.configure("[replay]\nwindow = \"100s\"\ndurable_for = \"1ms\"").permit_all().serve();
    let mut request = exec();
    crate::harness::until("a request at the window's edge passes", || {
        request["timestamp"] = json!(timestamp(-99));
        proxy.send(&request).status() == 200
    });
    sleep(Duration::from_secs(3));
    proxy.expect_refusal((409, "replay_detected", "stale_timestamp"), || proxy.send(&request));
    setup.edit("100s", "300s");
    proxy.reload();
    proxy.expect_refusal((409, "replay_detected", "before_memory"), || proxy.send(&request));
}

#[test]
fn ids_of_queries_survive_a_clean_restart() {
    let setup = Setup::new();
    let (proxy, request) = (setup.serve(), query());
    assert_eq!(proxy.send(&request).status(), 200);
    proxy.stop();
    let proxy = setup.serve();
    proxy.expect_refusal(GONE, || proxy.send(&request));
}

#[test]
fn a_store_that_cannot_be_written_refuses_state_changes_only() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let database = rusqlite::Connection::open(setup.path("state/state.db")).unwrap();
    database
        .execute_batch("CREATE TRIGGER broken BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'full'); END")
        .unwrap();
    let request = exec();
    proxy.expect_refusal((503, "back_pressure", "store_unavailable"), || proxy.send(&request));
    assert_eq!(proxy.send(&query()).status(), 200);
    database.execute_batch("DROP TRIGGER broken").unwrap();
    assert_eq!(proxy.send(&request).status(), 200);
}

#[test]
fn a_twin_waits_only_as_long_as_its_own_route_would() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let request = held(exec());
    scope(|threads| {
        let first = threads.spawn(|| proxy.send(&request));
        setup.agent.await_count(1);
        setup.configure("timeout = \"50ms\"\nconnect_timeout = \"50ms\"");
        proxy.reload();
        proxy.expect_refusal((503, "back_pressure", "twin_timeout"), || proxy.send(&request));
        setup.agent.release();
        assert_eq!(first.join().unwrap().status(), 200);
    });
}

#[test]
fn two_proxies_cannot_share_a_state_folder() {
    let setup = Setup::new();
    let proxy = setup.serve();
    setup.refused().expect_failure(&["another hornwork is using"]);
    proxy.reload();
}

#[test]
fn renaming_a_peer_does_not_let_its_exec_run_again() {
    let setup = Setup::new();
    let (proxy, request) = (setup.permit_all().serve(), exec());
    assert_eq!(proxy.send(&request).status(), 200);
    setup.edit("[peers.manager]", "[peers.boss]").edit("peer = \"manager\"", "peer = \"boss\"");
    proxy.reload();
    proxy.expect_refusal(REPLAYED, || proxy.send(&request));
}

#[test]
fn a_twin_is_judged_on_the_policy_in_force_when_its_wait_ends() {
    let setup = Setup::new();
    let (proxy, request) = (setup.permit_all().serve(), held(exec()));
    let mut statuses = scope(|threads| {
        let copies = [(); 2].map(|()| threads.spawn(|| proxy.send(&request).status()));
        setup.agent.await_count(1);
        until("both are in flight", || proxy.status()["requests_in_flight"] == 2);
        setup.write("policies/all.cedar", "");
        proxy.reload();
        setup.agent.release();
        copies.map(|copy| copy.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 403]);
}

#[test]
fn a_config_is_applied_once() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let mut request = crate::harness::pdu("config", json!({"fields": {"system.log_level": "info"}}));
    assert_eq!((proxy.send(&request).text, setup.agent.count()), (proxy.send(&request).text, 1));
    request["payload"]["fields"]["system.log_level"] = json!("debug");
    proxy.expect_refusal(REPLAYED, || proxy.send(&request));
}
