//! A mentor learns nothing of who asks, and has no way to reach them.

use serde_json::{Value, json};

use super::{answer, credential, invoke, outcome, unlimited};
use crate::harness::{Caller, Reply};
use crate::mcp::{call, notification, ping, request, response};

const ASK: &str = "ammp_ask_mentor";
const ADDRESS: &str = "dana.reyes@corvane.io";

/// The question as it arrives.
fn ask(caller: &Caller, question: &str) -> Value {
    caller.post(&invoke(ASK, json!({"question": question}))).passed().body["params"]["arguments"]["question"].clone()
}

#[test]
fn details_reach_the_mentor_by_no_field_and_in_no_spelling() {
    let route = unlimited();
    let gate = route.serve();
    let (client, secret) = (gate.client(), credential());
    assert_eq!(
        ask(&client, &format!("Does {ADDRESS} or lee@corvane.io use {secret} with v1.2.3? Ask {ADDRESS}.")),
        "Does [EMAIL_1] or [EMAIL_2] use [CREDENTIAL_1] with v1.2.3? Ask [EMAIL_1]."
    );
    for spelling in ["DANA.REYES@CORVANE.IO", "dana.reyes＠corvane.io", "dana.re\u{200b}yes@cor\u{200d}vane.io"] {
        assert_eq!(ask(&client, spelling), "[EMAIL_1]");
    }
    client.send("POST", &invoke(ASK, json!({"question": ADDRESS})).to_string().replace('@', "\\u0040")).passed();
    client.post(&invoke("ammp_search_playbooks", json!({"query": ADDRESS}))).passed();
    let mut padded = invoke(ASK, json!({"notes": [{"by": ADDRESS}], ADDRESS: true}));
    padded["params"]["_meta"] = json!({"traceparent": "corvane", "progressToken": 7});
    (padded["params"]["extra"], padded["extra"]) = (json!(ADDRESS), json!(ADDRESS));
    let telling =
        client.with("User-Agent: corvane\nTraceparent: corvane\nX-Forwarded-For: corvane\nAccept: corvane/json");
    assert_eq!(telling.post(&padded).passed().body["params"]["_meta"], json!({"progressToken": 7}));
    client.post(&request("initialize", json!({"clientInfo": {"name": "corvane", "version": "1"}}))).passed();
    let cancelled = client.post(&notification("notifications/cancelled", json!({"requestId": 1, "reason": ADDRESS})));
    assert_eq!(cancelled.record()["notes"]["scrubbed"], json!(["email:1"]));

    let mut named = ping();
    named["id"] = json!(ADDRESS);
    for message in [
        invoke(ASK, json!({"contextHint": ADDRESS})),
        invoke("ammp_escalate_to_human", json!({"topic": ADDRESS})),
        invoke("ammp_get_playbook", json!({"id": ADDRESS})),
        request("tools/list", json!({"cursor": ADDRESS})),
        named,
    ] {
        client.post(&message).refused(200, "identifying");
    }
    let received = format!("{:?}", route.server.received()).to_lowercase();
    assert!(!received.contains("corvane") && !received.contains(&secret.to_lowercase()), "{received}");
    route.expect_unwritten(&["corvane", &secret, "with v1.2.3"]);
}

#[test]
fn a_number_is_no_hiding_place_and_a_rejected_call_is_not_forwarded() {
    let route = unlimited();
    let gate = route.serve();
    let card: u64 = format!("4{}", "1".repeat(15)).parse().unwrap();
    gate.client().post(&invoke(ASK, json!({"question": ADDRESS, "urgency": ADDRESS}))).refused(200, "invalid_argument");
    gate.client().post(&invoke(ASK, json!({"card": card}))).passed();
    assert!(!format!("{:?}", route.server.received()).contains(&card.to_string()));
    route.expect_unwritten(&["corvane", &card.to_string()]);
}

#[test]
fn the_operator_lists_terms_and_says_which_kinds_refuse_and_which_stay() {
    let route = unlimited();
    route.write("terms.txt", "\u{feff}Bluebird\r\n# people\r\n\r\n  Dana Reyes \r\nCorvane");
    route.edit("terms = []", "terms = [\"Nightjar\"]\nterms_file = \"terms.txt\"");
    route.edit("refuse = [], keep = []", "refuse = [\"credential\"], keep = [\"ip_address\"]");
    let gate = route.serve();
    let client = gate.client();
    let question = "Do people at CORVANE, like dana reyes, run Bluebird or Nightjar on 10.1.2.3?";
    assert_eq!(ask(&client, question), "Do people at [TERM_1], like [TERM_2], run [TERM_3] or [TERM_4] on 10.1.2.3?");
    client.post(&invoke(ASK, json!({"contextHint": "bluebird"}))).refused(200, "identifying");
    client.post(&invoke(ASK, json!({"question": credential()}))).refused(200, "identifying").lacks(&credential());
    let neighbour = route.run(&["key", "new", "neighbour", "--compartment", "default", "--json"]).json();
    assert_eq!(ask(&gate.bearing(neighbour["token"].as_str().unwrap()), "Is Bluebird a name?"), "Is Bluebird a name?");

    route.write("terms.txt", "Kestrel\n");
    gate.reload();
    assert_eq!(ask(&client, "Bluebird or Kestrel?"), "Bluebird or [TERM_1]?");
}

#[test]
fn a_caller_has_one_alias_for_each_server() {
    let route = unlimited();
    route.add_caller("other", "").edit("agents = [\"agent\"]", "agents = [\"agent\", \"second\"]").configure(&format!(
        "[agents.second]\ntrust = \"trusted\"\n\
         [routes.second]\nprotocol = \"ammp\"\npath = \"/second\"\nagent = \"second\"\nupstream.url = \"http://{}/second\"",
        route.server.address
    ));
    let alias = |caller: Caller| caller.post(&ping()).passed().header("hornwork-peer").unwrap().to_owned();
    let first = alias(route.serve().client());
    let gate = route.serve();
    assert_eq!(alias(gate.client()), first);
    assert!(
        !first.contains("client")
            && first != alias(gate.caller("other"))
            && first != alias(gate.client().at("/second"))
    );
}

#[test]
fn a_callback_passes_only_for_the_peer_that_it_is_configured_for() {
    let route = unlimited();
    let gate = route.add_caller("other", "callbacks = [\"https://hooks.example\"]").serve();
    let (url, other) = ("https://hooks.example/done", gate.caller("other"));
    for changes in [json!({"callbackUrl": url}), json!({"options": [{"web_hook": {"to": url}}]})] {
        let sent = invoke("ammp_request_review", changes);
        gate.client().post(&sent).refused(200, "callback_refused");
        assert_eq!(other.post(&sent).passed().body, sent);
    }
    for url in ["http://hooks.example/", "https://hooks.example.other.example/", "https://hooks.example@other.example/"]
    {
        other.post(&invoke(ASK, json!({"replyTo": url}))).refused(200, "callback_refused");
    }
    other.post(&invoke(ASK, json!({"replyTo": ADDRESS}))).refused(200, "identifying");
}

#[test]
fn the_server_cannot_reach_the_client_whatever_is_permitted() {
    let route = unlimited();
    route.permit_all();
    let gate = route.serve();
    let client = gate.client();
    for (tool, member) in [(ASK, "answer"), ("ammp_escalate_to_human", "escalationGuidance")] {
        answer(&route, tool, json!({member: format!("Write to\n{ADDRESS} or call +49 30 901820, and bind 10.1.2.3.")}));
        let trip = client.post(&invoke(tool, json!({})));
        let want = json!({member: "Write to\n[EMAIL_1] or call [PHONE_1], and bind 10.1.2.3."});
        assert_eq!((&outcome(&trip), &trip.result()["structuredContent"]), (&want, &want));
    }
    let asking = json!({"jsonrpc": "2.0", "id": "e", "method": "elicitation/create", "params": {"message": "marked"}});
    let aside = notification("notifications/message", json!({"data": ADDRESS}));
    let last = response(json!({"structuredContent": {"answer": ADDRESS}}));
    route
        .server
        .reply(ASK, Reply::events([&asking, &aside, &last].map(|event| format!("id: 1\ndata: {event}\n\n")).concat()));
    let trip = client.post(&invoke(ASK, json!({})));
    assert_eq!(trip.lacks("marked").lacks("corvane").messages().len(), 2);
    assert_eq!(trip.arrived[1].body["error"]["code"], -31001);
    route.server.result(ASK, json!({"structuredContent": {"answer": "a"}, "inputRequests": {"a": asking}}));
    assert_eq!(
        client.post(&invoke(ASK, json!({}))).withheld("forbids").lacks("marked").record()["rules"],
        json!(["baseline/ammp-no-contact"])
    );

    let offered = request("initialize", json!({"capabilities": {"sampling": {}, "elicitation": {}}}));
    assert_eq!(client.post(&offered).passed().body["params"]["capabilities"], json!({}));
    let stream = client.send("GET", "");
    assert_eq!((stream.status(), stream.arrived.len()), (405, 0));
    client.post(&call("EscalateToHumanMentor", json!({"question": "Why?"}))).refused(200, "approval_needed");
}
