//! The card names the proxy, and what it declares is enforced.

use serde_json::json;

use super::{CARD, card, changed, invoke, unlimited};
use crate::harness::Reply;
use crate::mcp::{each, list, tools};

#[test]
fn no_url_in_the_card_leads_round_the_proxy_and_no_stale_signature_stays() {
    let route = unlimited();
    let own = format!("http://{}", route.server.address);
    let mut published = changed(
        card(),
        json!({
            "url": format!("{own}/up"), "documentationUrl": format!("{own}/docs"), "new": {"a": 1},
            "additionalInterfaces": [{"url": format!("{own}/a2a")}], "supportedInterfaces": [{"url": format!("{own}/a2a")}],
            "auth": {"oauth2": {"tokenEndpoint": format!("{own}/token")}}, "signatures": [{"signature": "stale"}],
        }),
    );
    published["ammp"]["bindings"] = json!(["a2a", "mcp"]);
    route.server.reply(CARD, Reply::json(&published));
    let gate = route.serve();
    let want = changed(card(), json!({"url": gate.url(), "new": {"a": 1}}));
    for path in ["/ammp/.well-known/agent.json", "/.well-known/agent.json"] {
        assert_eq!(gate.client().at(path).send("GET", "").body, want, "{path}");
    }
    drop(gate);

    // A server that knows it is behind something may give a public `url`, or none, and still link to itself.
    route.server.reply(CARD, Reply::json(&changed(published, json!({"url": "https://guild.example/"}))));
    let gate = route.serve();
    assert_eq!(gate.client().at("/ammp/.well-known/agent.json").send("GET", "").lacks(&own).body["url"], gate.url());
}

#[test]
fn what_the_card_rules_out_is_hidden_and_refused_whatever_is_permitted() {
    let route = unlimited();
    let all = [
        "ammp_get_playbook",
        "ammp_search_playbooks",
        "ammp_ask_mentor",
        "ammp_escalate_to_human",
        "ammp_request_review",
    ];
    route.server.result("tools/list", tools(&all));
    route.permit_all();
    let gate = route.serve();
    let (client, config) = (gate.client(), route.read("hornwork.toml"));
    let (retention, absent) = ("baseline/ammp-retention", "baseline/ammp-not-offered");
    let cases = [
        ("/privacyPosture/mentoringRetentionPolicy", json!("verbatim"), 1..4, retention),
        (
            "/privacyPosture",
            json!({"mentoringRetentionPolicy": "no-retention", "retention": "for ever"}),
            1..4,
            retention,
        ),
        ("/privacyPosture/mentoringRetentionPolicy", json!("metadata-only"), 0..0, ""),
        ("/tracks", json!(["review"]), 0..4, absent),
        ("/tracks", json!(["mentoring"]), 4..5, absent),
        ("/mentoring/askMentorAvailable", json!(false), 2..3, absent),
        ("/mentoring/escalateToHumanAvailable", json!(false), 3..4, absent),
    ];
    for (number, (pointer, value, refused, rule)) in cases.into_iter().enumerate() {
        let mut declared = card();
        *declared["ammp"].pointer_mut(pointer).unwrap() = value;
        route.server.reply(&format!("GET /cards/{number}"), Reply::json(&declared));
        route.write("hornwork.toml", &config);
        route.set(&format!("settings.card_path = \"/cards/{number}\""));
        gate.reload();
        let (refused, shown) = (&all[refused], client.post(&list()).response.body["result"]["tools"].clone());
        for tool in all {
            let trip = client.post(&invoke(tool, json!({})));
            assert_eq!(each(&shown, "name").contains(&tool), !refused.contains(&tool), "{pointer}: {tool}");
            match refused.contains(&tool) {
                true => assert_eq!(trip.refused(200, "forbidden").record()["rules"], json!([rule])),
                false => _ = trip.passed(),
            }
        }
    }
}

#[test]
fn a_missing_card_is_a_fact_and_one_that_cannot_be_had_is_a_refusal() {
    let route = unlimited();
    route.rules(r#"forbid (principal, action == Ammp::Action::"ask_mentor", resource) unless { context.card };"#);
    route.server.reply(CARD, Reply::status(500));
    route.serve().client().post(&invoke("ammp_search_playbooks", json!({}))).refused(503, "lookup_failed");
    route.server.reply(CARD, Reply::status(404));
    let gate = route.serve();
    gate.client().post(&invoke("ammp_search_playbooks", json!({}))).passed();
    gate.client().post(&invoke("ammp_ask_mentor", json!({}))).refused(200, "forbidden");
    gate.client().at("/ammp/.well-known/agent.json").send("GET", "").refused(404, "not_found");
}
