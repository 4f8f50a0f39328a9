//! Someone else's session, task or event looks like one that does not exist.

use serde_json::{Value, json};

use super::{call, expect_flow, listen, notification, ping, request, response, route};
use crate::harness::{Reply, Trip};

/// All that a caller could tell two refusals apart by.
fn appearance(trip: &Trip) -> String {
    trip.text.replace(trip.header("hornwork-decision-id").unwrap(), "")
}

fn task(method: &str, id: &str) -> Value {
    request(method, json!({"taskId": id}))
}

#[test]
fn a_session_is_its_peers_whatever_the_key_and_across_a_crash() {
    let route = route();
    let gate = route.add_caller("other", "").serve();
    let agreed = response(json!({"protocolVersion": "2025-11-25"}));
    for (id, reply) in [("in-json", Reply::json(&agreed)), ("in-events", Reply::events(format!("data: {agreed}\n\n")))]
    {
        route.server.reply("initialize", reply.header(&format!("Mcp-Session-Id: {id}")));
        assert_eq!(gate.client().post(&request("initialize", json!({}))).header("mcp-session-id"), Some(id));
    }
    drop(gate);

    let gate = route.serve();
    let key = route.run(&["key", "new", "client", "--json"]).json();
    let unknown =
        appearance(gate.caller("other").with("Mcp-Session-Id: none").post(&ping()).refused(404, "unknown_handle"));
    route.server.reply("DELETE", Reply::status(200));
    for id in ["in-json", "in-events"] {
        let header = format!("Mcp-Session-Id: {id}");
        let (owner, other) =
            (gate.bearing(key["token"].as_str().unwrap()).with(&header), gate.caller("other").with(&header));
        assert_eq!(appearance(other.post(&ping()).refused(404, "unknown_handle")), unknown);
        other.send("GET", "").refused(404, "unknown_handle");
        other.send("DELETE", "").refused(404, "unknown_handle");
        owner.with(&format!("{header}\nMcp-Session-Id: none")).post(&ping()).refused(400, "header_mismatch");
        owner.post(&call("secret", json!({}))).refused(200, "forbidden");
        assert_eq!(owner.post(&ping()).passed().header("mcp-session-id"), Some(id));
        owner.send("DELETE", "").passed();
        owner.post(&ping()).refused(404, "unknown_handle");
    }
    route.expect_unwritten(&["in-json", "in-events"]);
}

#[test]
fn a_task_is_its_peers_across_a_crash() {
    let route = route();
    let gate = route.add_caller("other", "").serve();
    for (peer, result) in
        [("client", json!({"task": {"taskId": "a"}})), ("other", json!({"resultType": "task", "taskId": "b"}))]
    {
        route.server.result("slow", result);
        gate.caller(peer).post(&call("slow", json!({}))).passed();
    }
    drop(gate);

    let gate = route.serve();
    let (client, other) = (gate.client(), gate.caller("other"));
    for method in ["tasks/get", "tasks/result", "tasks/cancel", "tasks/update"] {
        let [foreign, unknown] =
            ["a", "none"].map(|id| appearance(other.post(&task(method, id)).refused(200, "unknown_handle")));
        assert_eq!(foreign, unknown);
        client.post(&task(method, "a")).passed();
        other.post(&task(method, "b")).passed();
    }
    other
        .post(&request("ping", json!({"_meta": {"io.modelcontextprotocol/related-task": {"taskId": "a"}}})))
        .refused(200, "unknown_handle");
    other
        .post(&request("subscriptions/listen", json!({"notifications": {"taskIds": ["b", "a"]}})))
        .refused(200, "unknown_handle");
    route.server.result("tasks/list", json!({"tasks": [{"taskId": "b"}, {"taskId": "a"}], "nextCursor": "a"}));
    let page = other.post(&request("tasks/list", json!({}))).result();
    assert_eq!(page["tasks"], json!([{"taskId": "b"}]));
    assert_ne!(page["nextCursor"], "a");
    let next = request("tasks/list", json!({"cursor": page["nextCursor"]}));
    assert_eq!(other.post(&next).passed().body["params"]["cursor"], "a");

    let (mut events, mut feed) = listen(&route, &other);
    let statuses = ["a", "b"].map(|id| notification("notifications/tasks/status", json!({"taskId": id})));
    statuses.iter().for_each(|status| feed.event(status));
    assert_eq!(events.next().as_ref(), statuses.last());
}

#[test]
fn a_reply_cannot_hand_over_what_another_peer_holds() {
    let route = route();
    route.server.reply("initialize", Reply::json(&response(json!({}))).header("Mcp-Session-Id: same"));
    route.server.result("slow", json!({"task": {"taskId": "same"}}));
    let gate = route.add_caller("other", "").serve();
    let (client, other) = (gate.client(), gate.caller("other"));
    for opening in [request("initialize", json!({})), call("slow", json!({}))] {
        client.post(&opening).passed();
        other.post(&opening).withheld("");
    }
    other.with("Mcp-Session-Id: same").post(&ping()).refused(404, "unknown_handle");
    other.post(&task("tasks/get", "same")).refused(200, "unknown_handle");
    client.with("Mcp-Session-Id: same").post(&task("tasks/get", "same")).passed();
}

#[test]
fn only_the_peer_who_was_given_an_event_resumes_after_it() {
    let route = route();
    route.server.reply("GET", Reply::events("id: stream~7\nretry: 250\ndata:\n\n"));
    let gate = route.add_caller("other", "").serve();
    let text = gate.client().send("GET", "").response.text;
    assert!(text.contains("retry: 250\n"), "{text}");
    let resume = format!("Last-Event-ID: {}", text.lines().find_map(|line| line.strip_prefix("id: ")).unwrap());
    drop(gate);

    let gate = route.serve();
    assert_eq!(gate.client().with(&resume).send("GET", "").passed().header("last-event-id"), Some("stream~7"));
    for (peer, header) in
        [("other", &*resume), ("client", "Last-Event-ID: stream~7"), ("client", &resume.replacen(": ", ": AAAA", 1))]
    {
        gate.caller(peer).with(header).send("GET", "").refused(404, "unknown_handle");
    }
}

#[test]
fn anonymous_callers_need_a_setting_and_a_grant_and_can_list_no_handle() {
    let route = route();
    let gate = route.serve();
    let anonymous = gate.anonymous();
    assert!(
        anonymous.post(&ping()).refused(401, "no_credential").header("www-authenticate").unwrap().starts_with("Bearer")
    );
    route.set("credentials = [\"bearer\", \"anonymous\"]");
    gate.reload();
    anonymous.post(&ping()).refused(200, "forbidden");
    route.configure("[[grants]]\nfrom = \"public\"\nto = \"default\"\nactions = [\"Mcp::*\"]");
    gate.reload();
    gate.bearing("wrong").post(&ping()).refused(401, "token_unknown");

    for (caller, id) in [(&anonymous, "a"), (&gate.client(), "b")] {
        route.server.result("slow", json!({"task": {"taskId": id}}));
        caller.post(&call("slow", json!({}))).passed();
    }
    anonymous.post(&task("tasks/get", "a")).passed();
    anonymous.post(&task("tasks/get", "b")).refused(200, "unknown_handle");
    route.server.result("tasks/list", json!({"tasks": [{"taskId": "a"}, {"taskId": "b"}]}));
    assert_eq!(anonymous.post(&request("tasks/list", json!({}))).result(), json!({"tasks": []}));

    let mut stream = listen(&route, &gate.client());
    route.run(&["peer", "quarantine", "anonymous", "--json"]).json();
    anonymous.post(&ping()).refused(200, "peer_quarantined");
    expect_flow(&mut stream);
}
