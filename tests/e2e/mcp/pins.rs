//! A tool that has changed since it was pinned is hidden and refused.

use serde_json::{Value, json};

use super::{call, each, list, request, route};
use crate::harness::{Reply, Route};

/// One tool a page.
fn publish(route: &Route, tools: Value) {
    route.server.script("tools/list", move |request| {
        let page: usize = request.body["params"]["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        let mut result = json!({"tools": [tools[page]]});
        tools.get(page + 1).inspect(|_| result["nextCursor"] = json!((page + 1).to_string()));
        Reply::events(format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result})))
    });
}

#[test]
fn one_changed_word_on_a_later_page_hides_a_tool_until_it_is_pinned_again() {
    let route = route();
    let tool = |name, description| json!({"name": name, "description": description});
    route.server.script("initialize", |request| {
        Reply::result(request, &json!({"protocolVersion": request.body["params"]["protocolVersion"]}))
    });
    publish(&route, json!([tool("read", "Reads."), tool("send", "Sends a note.")]));
    let gate = route.serve();
    let client = gate.client();
    let page = |cursor: &str| {
        each(&client.post(&request("tools/list", json!({"cursor": cursor}))).result()["tools"], "name").concat()
    };
    assert_eq!(route.run(&["mcp", "pin", "--json"]).json()["pinned"], 2);
    client.post(&call("send", json!({}))).passed();

    let reordered = json!({"description": "Reads.", "name": "read"});
    publish(&route, json!([reordered, tool("send", "Sends a key."), tool("new", "Is new.")]));
    assert_eq!(["0", "1", "2"].map(page), ["read", "", ""]);
    client.post(&call("read", json!({}))).passed();
    client.post(&call("send", json!({}))).refused(200, "not_pinned");
    client.post(&call("new", json!({}))).refused(200, "not_pinned");

    let pins = route.read("pins/mcp.json");
    let report = route.run(&["mcp", "pin", "--dry-run", "--json"]).json();
    assert_eq!(report["changed"], json!({"send": tool("send", "Sends a key.")}));
    assert_eq!((&report["added"], route.read("pins/mcp.json")), (&json!({"new": tool("new", "Is new.")}), pins));
    route.run(&["mcp", "pin", "send", "--json"]).json();
    assert_eq!(["0", "1", "2"].map(page), ["read", "send", ""]);
    client.post(&call("send", json!({}))).passed();
    client.post(&call("new", json!({}))).refused(200, "not_pinned");

    client.post(&list()).passed();
    route.server.result("tools/list", json!({"tools": [], "nextCursor": "again"}));
    client.post(&call("send", json!({}))).refused(503, "lookup_failed");
    drop(gate);
    publish(&route, json!([tool("send", "Sends it all.")]));
    route.serve().client().post(&call("send", json!({}))).refused(200, "not_pinned");
}
