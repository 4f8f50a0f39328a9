//! `demo`, `init`, `route add`, `check` and `samp send`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Agent, Key, PROFILE, Setup, hornwork, query};

#[test]
fn the_demo_tour_passes_in_an_empty_folder() {
    let folder = tempfile::tempdir().unwrap();
    let tour = hornwork(folder.path(), &["demo", "--once", "--json"]).json();
    let steps: Vec<_> = tour["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| json!([step["status"], step["reached_agent"], step["cause"]]))
        .collect();
    let want = json!([
        [200, true, null],
        [401, false, "bad_tag"],
        [403, false, "no_permit"],
        [200, true, null],
        [200, false, null],
        [409, false, "replayed_id"],
        [403, false, "forbidden"],
        [200, true, null],
        [403, false, "evidence_missing"],
        [200, true, null],
        [403, false, "evidence_missing"],
        [200, true, null],
        [403, false, "forbidden"],
        [200, true, null],
        [200, false, "identifying"],
        [200, true, null],
        [200, false, "unknown_handle"],
        [200, false, "forbidden"],
        [200, false, "foreign_identity"],
        [200, true, null],
        [200, false, "forbidden"],
        [200, true, null],
        [200, true, null],
    ]);
    let tiers = [19, 21, 22].map(|step| &tour["steps"][step]["arrived"]["tier"]);
    assert_eq!(tiers, ["verified", "trusted", "owned"]);
    assert_eq!(json!(steps), want);
    let question = tour["steps"][13]["arrived"]["question"].as_str().unwrap();
    assert!(question.contains("[EMAIL_1]") && !question.contains('@'), "{question}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn init_writes_private_secrets_and_never_overwrites() {
    let folder = tempfile::tempdir().unwrap();
    let init = [
        "init",
        "a b",
        "--protocol=samp",
        "--upstream=http://localhost:1/samp",
        "--agent-id=<b>\"é\" {peer}.x",
        "--json",
    ];
    let made = hornwork(folder.path(), &init).json();
    assert_eq!(made["url"], "https://127.0.0.1:8443/samp");
    for name in ["secret_file", "upstream_secret_file"] {
        assert_eq!(fs::metadata(made[name].as_str().unwrap()).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let checked = hornwork(&folder.path().join("a b"), &["check", "--json"]).json();
    assert_eq!([&checked["routes"], &checked["permits"], &checked["warnings"]], [&json!(1), &json!(2), &json!([])]);
    hornwork(folder.path(), &init).expect_failure(&["exists"]);
}

#[test]
fn a_failed_init_blames_the_users_file_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mine.toml"), PROFILE.replace("operational-write", "x")).unwrap();
    let init = ["init", "new/place", "--protocol=samp", "--upstream=http://localhost:1", "--profile=mine.toml"];
    hornwork(folder.path(), &init).expect_failure(&["mine.toml:6:"]);
    assert!(!folder.path().join("new").exists());
}

#[test]
fn route_add_extends_a_running_set_up() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let (second, before) = (Agent::start(None), setup.read("hornwork.toml"));
    *second.key.lock() = None;
    let add = |name, upstream: &str| {
        let upstream = format!("--upstream={upstream}");
        setup.run(&[
            "route",
            "add",
            name,
            "--protocol=samp",
            &upstream,
            "--upstream-unsigned",
            "--host=billing.example",
            "--path=/samp",
            "--json",
        ])
    };
    add("billing", "https://billing.invalid/").expect_failure(&["must be on loopback"]);
    add("samp", "http://localhost:1").expect_failure(&["already a route"]);
    assert_eq!(setup.read("hornwork.toml"), before);

    let made = add("billing", &format!("http://{}/in", second.address)).json();
    proxy.reload();
    let key = Key::new(
        made["key_id"].as_str(),
        fs::read_to_string(made["secret_file"].as_str().unwrap()).unwrap().trim_end(),
    );
    let mut request = query();
    request["agent_id"] = json!("billing");
    let head = "POST /samp HTTP/1.1\nHost: Billing.example:443\nContent-Type: application/json";
    assert_eq!(proxy.raw(head, key.sign(&request).to_string()).status(), 200);
    assert_eq!(proxy.raw(head, setup.key.sign(&request).to_string()).status(), 403);
    assert_eq!((second.received()[0].start_line.as_str(), proxy.send(&query()).status()), ("POST /in HTTP/1.1", 200));
    setup.run(&["samp", "send", "query", "system.status"]).expect_failure(&["--route: billing, samp"]);
    setup.run(&["samp", "send", "--route=billing", "query", "system.status", "--json"]).json();
}

#[test]
fn samp_send_covers_each_operation() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let send = |words: &str| setup.run(&format!("samp send --json {words}").split(' ').collect::<Vec<_>>());
    for (words, payload) in [
        ("subscribe alert --ttl 60", json!({"event_types": ["alert"], "category": "system", "ttl_seconds": 60})),
        ("unsubscribe sub-1", json!({"subscription_id": "sub-1"})),
        (
            "config model.fallback=3 system.log_level=info",
            json!({"fields": {"model.fallback": 3, "system.log_level": "info"}, "scope": "agent"}),
        ),
        ("exec session_reset session_id=\"7\"", json!({"command": "session_reset", "params": {"session_id": "7"}})),
    ] {
        assert_eq!(send(words).json()["verified"], true);
        assert_eq!(setup.agent.received().pop().unwrap().body["payload"], payload);
    }
    let direct = format!(
        "--url https://{}/samp --agent-id helpdesk --secret-file secrets/manager-1.secret --ca-file tls/ca.pem",
        proxy.address
    );
    assert_eq!(send(&format!("{direct} --config none query system.status")).json()["status"], 200);
    let refused = send("exec wipe");
    assert!(!refused.success && refused.stdout.contains("exec_disabled"));
}
