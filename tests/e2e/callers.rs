//! Bearer keys and quarantine: they act at once, and last through a crash.

use serde_json::{Value, json};

use crate::harness::{Setup, query};
use crate::mcp::{expect_end, expect_flow, listen, ping, route};

fn listed(setup: &Setup, noun: &str, id: &str) -> Value {
    let all = setup.run(&[noun, "list", "--json"]).json();
    all.as_array().unwrap().iter().find(|entry| entry["id"] == id).unwrap().clone()
}

#[test]
fn a_key_works_from_when_it_is_made_until_it_is_revoked_or_expires() {
    let route = route();
    let viewer = route.add_operator("viewer", "role = \"viewer\"");
    let gate = route.serve();
    let new = |flags: &[&str]| {
        let key = route.run(&[&["key", "new", "guest", "--json"], flags].concat()).json();
        ["id", "token"].map(|member| key[member].as_str().unwrap().to_owned())
    };
    let ([id, token], [_, spare], [_, brief]) = (new(&[]), new(&[]), new(&["--valid-for", "3s"]));
    let [expiring, revoked, mut kept] = [&brief, &token, &spare].map(|token| listen(&route, &gate.bearing(token)));
    assert_eq!(gate.bearing(&token).post(&ping()).record()["key"], id);
    route.run(&["key", "new", "guest", &viewer]).expect_failure(&["admin"]);
    route.run(&["key", "revoke", &id, &viewer]).expect_failure(&["approver"]);
    route.run(&["key", "new", "guest", "--agent", "nobody"]).expect_failure(&["no route leads"]);
    route.run(&["key", "new", "anonymous"]).expect_failure(&["reserved"]);
    route.run(&["key", "revoke", "none"]).expect_failure(&["no such bearer key"]);

    for id in [&*id, "client-1"] {
        assert_eq!(listed(&route, "key", id)["revoked"], false);
        route.run(&["key", "revoke", id, "--json"]).json();
    }
    expect_end(revoked, "token_revoked");
    expect_end(expiring, "token_expired");
    expect_flow(&mut kept);
    drop(gate);

    let gate = route.serve();
    gate.bearing(&spare).post(&ping()).passed();
    for (token, cause) in
        [(&token, "token_revoked"), (&route.token("client"), "token_revoked"), (&brief, "token_expired")]
    {
        gate.bearing(token).post(&ping()).refused(401, cause);
    }
    assert_eq!(listed(&route, "key", "client-1")["revoked"], true);
    let keys = route.run(&["key", "list", "--json"]).json().to_string();
    assert!(!keys.contains(&id) && !keys.contains(&spare), "{keys}");
    route.expect_unwritten(&[&token, &spare, &brief]);
}

#[test]
fn a_key_counts_only_in_its_own_header_and_for_its_own_agent() {
    let route = route();
    route.configure(&format!(
        "[agents.second]\ntrust = \"trusted\"\n\
         [routes.second]\nprotocol = \"mcp\"\npath = \"/second\"\nagent = \"second\"\nupstream.url = \"http://{}/second\"",
        route.server.address
    ));
    let (gate, token) = (route.serve(), route.token("client"));
    gate.anonymous().with(&format!("authorization: bearer {token}")).post(&ping()).passed();
    for (headers, cause) in [
        (format!("Authorization: Bearer {token}x"), "token_unknown"),
        (format!("Authorization: Bearer {}", route.read("secrets/admin.token").trim_end()), "token_unknown"),
        (format!("Authorization: Basic {token}"), "token_malformed"),
        (format!("Authorization: Bearer {token}\nAuthorization: Bearer other"), "token_malformed"),
        (format!("X-Api-Key: {token}\nHornwork-Peer: client"), "no_credential"),
    ] {
        gate.anonymous().with(&headers).post(&ping()).refused(401, cause);
    }
    gate.anonymous().at(&format!("/mcp?access_token={token}")).post(&ping()).refused(401, "no_credential");
    gate.client().at("/second").post(&ping()).refused(200, "key_not_for_agent");
    assert_eq!(gate.admin("GET /v1/status", &token).status(), 401);
    route.expect_unwritten(&[&token]);
}

#[test]
fn a_quarantined_peer_is_refused_under_every_key_until_an_admin_releases_it() {
    let route = route();
    let approver = route.add_operator("approver", "role = \"approver\"");
    let gate = route.add_caller("other", "").serve();
    let (ended, mut kept) = (listen(&route, &gate.client()), listen(&route, &gate.caller("other")));
    route.run(&["peer", "quarantine", "clinet"]).expect_failure(&["did you mean `client`"]);
    route.run(&["peer", "quarantine", "client", "--reason", "a lost laptop", "--json", &approver]).json();
    gate.client().post(&ping()).refused(200, "peer_quarantined");
    expect_end(ended, "peer_quarantined");
    expect_flow(&mut kept);
    let key = route.run(&["key", "new", "client", "--json"]).json();
    drop(gate);

    let gate = route.serve();
    gate.reload();
    gate.bearing(key["token"].as_str().unwrap()).post(&ping()).refused(200, "peer_quarantined");
    assert_eq!(["client", "other"].map(|id| listed(&route, "peer", id)["trust"].clone()), ["quarantined", "trusted"]);
    assert!(route.records().iter().any(|record| record["kind"] == "peer" && record["reason"] == "a lost laptop"));
    route.run(&["peer", "release", "client", &approver]).expect_failure(&["admin"]);
    route.run(&["peer", "release", "client", "--json"]).json();
    drop(gate);
    route.serve().client().post(&ping()).passed();
}

#[test]
fn a_quarantined_samp_manager_gets_not_even_a_reply_that_it_has_had() {
    let setup = Setup::new();
    let (proxy, answered) = (setup.serve(), query());
    assert_eq!(proxy.send(&answered).status(), 200);
    setup.run(&["peer", "quarantine", "manager", "--json"]).json();
    proxy.expect_refusal((403, "policy_denied", "peer_quarantined"), || proxy.send(&answered));
    drop(proxy);

    let proxy = setup.serve();
    proxy.expect_refusal((403, "policy_denied", "peer_quarantined"), || proxy.send(&query()));
    assert_eq!(setup.run(&["peer", "release", "manager", "--json"]).json()["trust"], json!("trusted"));
    assert_eq!(proxy.send(&query()).status(), 200);
}
