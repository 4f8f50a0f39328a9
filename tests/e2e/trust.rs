//! Trust states: what each allows, who moves them, and what operators may do.

use serde_json::{Value, json};

use crate::harness::{Fleet, PROFILE, Setup, agent_key, exec, from_agent, pdu, query, until};

const STATES: [&str; 8] =
    ["discovered", "pending", "trusted", "quarantined", "rejected", "offline", "stale", "revoked"];
const CLASSES: [&str; 4] = ["advisory", "operational-readonly", "operational-write", "critical-write"];
const TYPES: [&str; 8] = ["discover", "ping", "push", "query", "subscribe", "unsubscribe", "config", "exec"];
const COMPARTMENTS: [&str; 3] = ["default", "granted", "sealed"];

/// Under a policy that permits everything, with no evidence and no approval.
fn specification_allows(state: &str, class: &str, kind: &str) -> bool {
    match kind {
        // §4.1: whoever is not under a manager's restriction may announce itself.
        "discover" => !matches!(state, "quarantined" | "rejected" | "revoked"),
        // §4.1: an offline agent "returns and re-authenticates".
        "ping" => matches!(state, "trusted" | "offline"),
        // §4.1: QUERY and PUSH may be accepted in quarantine.
        "push" => matches!(state, "trusted" | "offline" | "quarantined"),
        "query" => matches!(state, "trusted" | "quarantined"),
        // §4: trust is the prerequisite of management; §6: what each class rules out.
        "config" => state == "trusted" && matches!(class, "operational-readonly" | "operational-write"),
        "exec" => state == "trusted" && class == "operational-write",
        _ => state == "trusted",
    }
}

#[test]
fn trust_state_by_autonomy_class_by_pdu_type_by_compartment() {
    let fleet = Fleet::new("", &[]);
    let cases = STATES.iter().flat_map(|state| CLASSES.map(|class| (*state, class)));
    let cases = cases.flat_map(|(state, class)| TYPES.map(|kind| (state, class, kind)));
    let cases: Vec<_> =
        cases.flat_map(|(state, class, kind)| COMPARTMENTS.map(|place| [state, class, kind, place])).collect();
    let actions = json!(TYPES.map(|kind| format!("Samp::{kind}")));
    let mut tables = "[limits]\nrate_per_second = 100000\n".to_owned();
    for (from, to) in [("default", "granted"), ("granted", "default")] {
        tables += &format!("[[grants]]\nfrom = \"{from}\"\nto = \"{to}\"\nactions = {actions}\n");
    }
    // An agent for each case, since some of these messages change its state.
    for case @ [state, class, _, compartment] in &cases {
        let id = case.join("_");
        fleet.setup.write(format!("secrets/lab/{id}.agent"), agent_key(&id).secret);
        fleet
            .setup
            .write(format!("profiles/{id}"), PROFILE.replace("helpdesk", &id).replace("operational-write", class));
        tables += &format!(
            "[agents.{id}]\nfleet = \"lab\"\ntrust = \"{state}\"\ncompartment = \"{compartment}\"\n\
             profile_file = \"profiles/{id}\"\nendpoint = \"{}\"\n",
            fleet.endpoint()
        );
    }
    let proxy = fleet.setup.configure(&tables).serve();
    assert_eq!(cases.len(), 768);
    for case @ [state, class, kind, compartment] in &cases {
        let id = &case.join("_");
        let subscribe = || fleet.order(&proxy, id, pdu("subscribe", json!({})));
        let subscription = (*kind == "unsubscribe")
            .then(|| subscribe().body["payload"]["subscription_id"].as_str().unwrap_or("none").to_owned());
        let received = || proxy.agent.count() + fleet.manager.count();
        let before = received();
        let response = match *kind {
            "discover" => fleet.report(&proxy, &fleet.discover(id)),
            "ping" => fleet.report(&proxy, &from_agent(id, kind, json!({}))),
            "push" => fleet.report(&proxy, &from_agent(id, kind, json!({"event": "alert"}))),
            "query" => fleet.order(&proxy, id, query()),
            "subscribe" => subscribe(),
            "unsubscribe" => fleet.order(&proxy, id, pdu(kind, json!({"subscription_id": subscription}))),
            "config" => fleet.order(&proxy, id, pdu(kind, json!({"fields": {"system.log_level": "info"}}))),
            _ => fleet.order(&proxy, id, exec()),
        };
        let allowed = *compartment != "sealed" && specification_allows(state, class, kind);
        let want = if allowed { ((200, ""), 1) } else { ((403, "policy_denied"), 0) };
        assert_eq!((response.outcome(), received() - before), want, "{id}: {}", response.text);
    }
}

#[test]
fn a_quarantine_holds_against_the_agent_the_manager_a_reload_and_a_crash() {
    let fleet = Fleet::new("", &["a"]);
    let proxy = fleet.setup.serve();
    fleet.enrol(&proxy, "a");
    let mut late = fleet.discover("a");
    late["mock"] = json!({"hold": true});
    let response = std::thread::scope(|threads| {
        let announcing = threads.spawn(|| fleet.report(&proxy, &late));
        fleet.manager.await_count(2);
        for id in ["a", "helpdesk"] {
            assert_eq!(
                proxy.run(&["agent", "quarantine", id, "--reason=odd traffic", "--json"]).json()["trust"],
                "quarantined"
            );
        }
        fleet.manager.release();
        announcing.join().unwrap()
    });
    assert_eq!(response.body["payload"]["state"], "quarantined");
    let transition = proxy.records().into_iter().find(|record| record["to"] == "quarantined").unwrap();
    assert_eq!(
        ["agent", "from", "by", "reason"].map(|name| transition[name].clone()),
        ["a", "trusted", "operator:admin", "odd traffic"]
    );

    let (trusted, offline) = ("[agents.helpdesk]\ntrust = \"trusted\"", "[agents.helpdesk]\ntrust = \"offline\"");
    for (old, new) in [(trusted, offline), (offline, trusted)] {
        proxy.edit(old, new);
        proxy.reload();
    }
    drop(proxy);
    let proxy = fleet.setup.serve();
    let statuses = || {
        [fleet.order(&proxy, "a", exec()), proxy.send(&exec()), fleet.order(&proxy, "a", query())]
            .map(|response| response.status())
    };
    assert_eq!(statuses(), [403, 403, 200]);
    proxy.run(&["agent", "approve", "a"]).expect_failure(&["is quarantined"]);
    ["a", "helpdesk"].iter().for_each(|id| assert!(proxy.run(&["agent", "release", id]).success));
    assert_eq!(statuses(), [200, 200, 200]);

    proxy.run(&["agent", "revoke", "a", "--json"]).json();
    proxy.run(&["agent", "release", "a"]).expect_failure(&["is revoked"]);
    assert_eq!(fleet.report(&proxy, &fleet.discover("a")).status(), 403);
    assert_eq!(proxy.run(&["agent", "forget", "a", "--json"]).json(), Value::Null);
    fleet.enrol(&proxy, "a");
}

#[test]
fn silence_makes_an_agent_offline_and_then_stale() {
    let fleet = Fleet::new("offline_after = \"300ms\"\nstale_after = \"1h\"", &["a"]);
    let proxy = fleet.setup.serve();
    fleet.enrol(&proxy, "a");
    let ping = || fleet.report(&proxy, &from_agent("a", "ping", json!({}))).status();
    until("it is offline", || fleet.show(&proxy, "a")["trust"] == "offline");
    assert_eq!([fleet.order(&proxy, "a", query()).status(), ping()], [403, 200]);
    proxy.edit("\"1h\"", "\"300ms\"");
    proxy.reload();
    until("it is stale", || fleet.show(&proxy, "a")["trust"] == "stale");
    assert_eq!(ping(), 403);
    fleet.enrol(&proxy, "a");
    assert_eq!(fleet.show(&proxy, "helpdesk")["trust"], "trusted", "an agent that sends no heartbeats has no timer");
    let moves = proxy.records().into_iter().filter(|record| record["kind"] == "trust" && record["agent"] == "a");
    let moves: Vec<_> =
        moves.map(|record| format!("{} {}", record["by"].as_str().unwrap(), record["to"].as_str().unwrap())).collect();
    let first = ["enrolment pending", "manager:manager trusted"];
    assert_eq!(
        moves[..8],
        [&first[..], &["timer offline", "heartbeat trusted", "timer offline", "timer stale"], &first].concat()
    );
}

#[test]
fn time_spent_stopped_does_not_count_as_silence() {
    let fleet = Fleet::new("offline_after = \"1h\"", &["a"]);
    fleet.enrol(&fleet.setup.serve(), "a");
    std::thread::sleep(std::time::Duration::from_secs(3));
    let started = std::time::Instant::now();
    let proxy = fleet.setup.serve();
    let silent = fleet.show(&proxy, "a")["silent_seconds"].as_u64().unwrap();
    assert!(silent <= started.elapsed().as_secs());
}

#[test]
fn operators_act_within_their_role_and_compartment() {
    let setup = Setup::new();
    let viewer = setup.add_operator("viewer", "role = \"viewer\"");
    let approver = setup.add_operator("approver", "role = \"approver\"");
    let outsider = setup.add_operator("outsider", "role = \"approver\"\ncompartment = \"finance\"");
    let _proxy = setup.serve();
    assert_eq!(setup.run(&["agent", "list", "--json", &viewer]).json()[0]["id"], "helpdesk");
    assert_eq!(setup.run(&["agent", "list", "--json", &outsider]).json(), json!([]));
    setup.run(&["agent", "quarantine", "helpdesk", &viewer]).expect_failure(&["role `approver`"]);
    setup.run(&["agent", "quarantine", "helpdesk", &outsider]).expect_failure(&["no such agent"]);
    setup.run(&["agent", "quarantine", "helpdesk", "--json", &approver]).json();
    for verb in [
        &["agent", "release", "helpdesk"][..],
        &["agent", "revoke", "helpdesk"],
        &["agent", "forget", "helpdesk"],
        &["reload"],
    ] {
        setup.run(&[verb, &[&approver]].concat()).expect_failure(&["role `admin`"]);
    }
}

#[test]
fn when_the_store_fails_a_restriction_holds_and_a_release_does_not() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    proxy.send(&exec());
    let database = rusqlite::Connection::open(setup.path("state/state.db")).unwrap();
    database
        .execute_batch("CREATE TRIGGER broken BEFORE INSERT ON documents BEGIN SELECT RAISE(FAIL, 'full'); END")
        .unwrap();
    setup.run(&["agent", "quarantine", "helpdesk"]).expect_failure(&["in force, but could not be saved"]);
    setup.run(&["agent", "release", "helpdesk"]).expect_failure(&["nothing changed"]);
    proxy.expect_refusal((403, "policy_denied", "forbidden"), || proxy.send(&exec()));
}

#[test]
fn an_exec_that_a_quarantine_overtakes_is_not_forwarded() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    proxy.send(&exec());
    // Holding the database keeps the EXEC waiting between its verdict and the agent.
    let database = rusqlite::Connection::open(setup.path("state/state.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let token = setup.read("secrets/admin.token");
    proxy.expect_refusal((403, "policy_denied", "trust_changed"), || {
        std::thread::scope(|threads| {
            let sending = threads.spawn(|| proxy.send(&exec()));
            until("it has been judged", || proxy.status()["durable_records"] == 4);
            threads.spawn(|| proxy.admin("POST /v1/agents/helpdesk/quarantine", token.trim_end()));
            until("it is in force", || {
                proxy.admin("GET /v1/agents/helpdesk", token.trim_end()).body["trust"] == "quarantined"
            });
            database.execute_batch("COMMIT").unwrap();
            sending.join().unwrap()
        })
    });
}
