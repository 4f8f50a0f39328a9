//! MCP, with a server and a client that do what no SDK would.

mod handles;
mod lists;
mod pins;
mod requests;
mod scrubbing;
mod server_requests;
mod streams;
mod upstream;

use serde_json::{Value, json};

use crate::harness::{Caller, Events, Feed, Reply, Route, Trip};

pub const STATELESS: &str = "2026-07-28";

/// Every tool but `secret` may be called.
pub fn route() -> Route {
    let route = Route::new("mcp");
    route.write("policies/secret.cedar", forbid_call(r#"context.tool == "secret""#));
    route
}

pub fn forbid_call(condition: &str) -> String {
    format!("forbid (principal, action == Mcp::Action::\"tools/call\", resource) when {{ {condition} }};\n")
}

pub fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn response(result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "result": result})
}

pub fn ping() -> Value {
    request("ping", json!({}))
}

pub fn list() -> Value {
    request("tools/list", json!({}))
}

pub fn call(tool: &str, arguments: Value) -> Value {
    request("tools/call", json!({"name": tool, "arguments": arguments}))
}

pub fn tools(names: &[&str]) -> Value {
    json!({"tools": names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect::<Value>()})
}

/// One member of each item in a list.
pub fn each<'a>(list: &'a Value, member: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[member].as_str().unwrap()).collect()
}

/// Sends in the stateless revision, with the headers that it demands and then `headers`.
pub fn stateless<'a>(caller: &Caller<'a>, headers: &str, mut message: Value) -> Trip<'a> {
    message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(STATELESS);
    message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let method = message["method"].as_str().unwrap();
    let name = message["params"]["name"].as_str().map(|name| format!("Mcp-Name: {name}")).unwrap_or_default();
    caller
        .with(&format!("MCP-Protocol-Version: {STATELESS}\nMcp-Method: {method}\n{name}"))
        .with(headers)
        .post(&message)
}

/// Opens a GET stream, and shows that events flow.
pub fn listen<'a>(route: &Route, caller: &Caller<'a>) -> (Events<'a>, Feed) {
    route.server.reply("GET /up ", Reply::open());
    let mut stream = (caller.open("GET", ""), route.server.feed());
    expect_flow(&mut stream);
    stream
}

#[track_caller]
pub fn expect_flow((events, feed): &mut (Events, Feed)) {
    let message = notification("notifications/message", json!({"data": uuid::Uuid::new_v4()}));
    feed.event(&message);
    assert_eq!(events.next(), Some(message));
}

/// Both sides of the stream are closed.
#[track_caller]
pub fn expect_end((events, feed): (Events, Feed), cause: &str) {
    events.expect_end(cause);
    feed.expect_close();
}
