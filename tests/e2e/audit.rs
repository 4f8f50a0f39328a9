//! What the audit log holds, what it never holds, and the commands that read it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Setup, exec, pdu, query, until};

pub fn any_file_holds(path: &Path, needle: &str) -> bool {
    match fs::read_dir(path) {
        Ok(_) if path.is_symlink() => false,
        Ok(mut entries) => entries.any(|entry| any_file_holds(&entry.unwrap().path(), needle)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(needle),
    }
}

#[test]
fn what_a_caller_or_an_agent_chose_is_written_nowhere() {
    const MARK: &str = "zq-marked-text";
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let mut requests = vec![
        pdu("query", json!({"fields": [MARK, "system.status"]})),
        pdu("subscribe", json!({"category": MARK, "event_types": [MARK]})),
        pdu("unsubscribe", json!({"subscription_id": MARK})),
        pdu("config", json!({"fields": {"model.fallback": MARK}})),
        pdu("config", json!({"fields": {MARK: 1}})),
        pdu("exec", json!({"command": MARK})),
        pdu("exec", json!({"command": "session_reset", "params": {"session_id": MARK}})),
        pdu("exec", json!({"command": "flush", "params": {MARK: 1}})),
    ];
    requests
        .iter_mut()
        .for_each(|request| request["mock"] = json!({"reply": {"payload": {"result": MARK, "subscription_id": MARK}}}));
    for member in ["version", "type", "direction", "agent_id", "timestamp", "request_id", "key_id", "auth_tag", MARK] {
        let mut request = query();
        request[member] = json!(MARK);
        proxy.post(&request);
        requests.push(request);
    }
    let responses: Vec<_> = requests.iter().map(|request| proxy.send(request)).collect();
    proxy.raw(&format!("{MARK} /{MARK} HTTP/1.1\nHost: {MARK}"), "");
    proxy.raw(
        "POST /samp HTTP/1.1\nHost: h\nContent-Type: application/json",
        format!("{{\"{MARK}\":1,\"{MARK}\":{MARK}}}"),
    );
    proxy.stop();
    assert!(any_file_holds(&setup.path(""), "session_reset") && !any_file_holds(&setup.path(""), MARK));

    let fields = setup.record_of(&responses[0])["notes"]["field"].clone();
    assert!(fields[0] == "system.status" && fields[1].as_str().unwrap().starts_with("hash:"));
    assert_eq!(setup.record_of(&responses[5])["notes"]["command"][0], fields[1], "equal texts have equal hashes");

    let proxy = setup.configure("[audit]\nplain = [\"command\"]").serve();
    assert_eq!(
        setup.record_of(&proxy.send(&pdu("exec", json!({"command": "a\u{1b}[2J\u{9b}"}))))["notes"]["command"][0],
        "a\u{1b}[2J\u{9b}"
    );
    assert!(!setup.run(&["audit", "tail", "--json"]).stdout.contains(['\u{1b}', '\u{9b}']));
}

#[test]
fn verify_tail_and_show() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let request = exec();
    let decision = proxy.send(&request).header("hornwork-decision-id").unwrap().to_owned();
    proxy.post(&query());
    proxy.stop();

    let shown = setup.run(&["audit", "show", &decision, "--json"]).json();
    assert_eq!(
        [&shown[0]["verdict"], &shown[1]["verdict"], &shown[1]["notes"]["command"][0]],
        ["admitted", "allowed", "session_reset"]
    );
    assert_eq!(setup.run(&["audit", "show", request["request_id"].as_str().unwrap(), "--json"]).json(), shown);
    setup.run(&["audit", "show", &uuid::Uuid::new_v4().to_string()]).expect_failure(&["no record has this id"]);
    let tail = setup.run(&["audit", "tail", "-n", "2"]).stdout;
    assert!(tail.lines().count() == 2 && tail.contains("missing_tag") && tail.contains("stop"), "{tail}");

    let offline = ["audit", "verify", "audit", "--public-key=state/audit.pub", "--config=none", "--json"];
    assert_eq!(setup.run(&offline).json()["records"], setup.records().len());
    let file = "audit/0000000000000001.jsonl";
    setup.replace(file, "session_reset", "session_start").run(&offline).expect_failure(&[file, "was edited"]);
}

#[test]
fn past_its_budget_a_senders_refusals_share_a_summary() {
    let setup = Setup::new();
    let proxy = setup.configure("[audit]\nrefusal_budget = 3").serve();
    let mut connection = proxy.connect();
    let responses: Vec<_> = (0..50).map(|_| connection.post("/samp", &query()).unwrap()).collect();
    proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.send(&exec()));
    proxy.stop();
    let records = setup.records();
    let alone = records.iter().filter(|record| record["cause"] == "missing_tag").count() as u64;
    let summarised: u64 = records.iter().filter_map(|record| record["causes"]["missing_tag"].as_u64()).sum();
    assert!(alone + summarised == 50 && summarised > alone);
    responses.iter().for_each(|response| assert_ne!(setup.record_of(response), Value::Null));
}

#[test]
fn a_full_log_refuses_until_there_is_room() {
    let setup = Setup::new();
    let proxy = setup.configure("[audit]\nmax_size = \"16KiB\"").permit_all().serve();
    until("the log is full", || proxy.send(&exec()).status() == 503);
    let seen = setup.agent.count();
    for request in [exec(), query()] {
        let response = proxy.send(&request);
        assert!(response.outcome() == (503, "back_pressure") && response.text.contains("audit log is full"));
    }
    assert_eq!((setup.agent.count(), proxy.admin("GET /readyz", "").status()), (seen, 503));
    setup.edit("16KiB", "16MiB");
    proxy.reload();
    until("it serves again", || proxy.send(&exec()).status() == 200);
    proxy.stop();
    assert!(setup.records().iter().any(|record| record["kind"] == "unrecorded" && record["count"].as_u64() >= Some(3)));
    setup.run(&["audit", "verify", "--json"]).json();
}
