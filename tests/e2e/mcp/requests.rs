//! What is forwarded is one message, and means what was judged.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{call, forbid_call, notification, ping, request, route, stateless};
use crate::harness::Reply;

#[test]
fn a_denied_call_passes_in_no_disguise() {
    let route = route();
    let gate = route.set("body_size = \"2KiB\"").serve();
    let (client, denied) = (gate.client(), call("secret", json!({})).to_string());
    let allowed = r#" {"jsonrpc":"2.0", "id":"a", "method":"tools/call", "params":{"name":"echo","new":1.50}}"#;
    assert_eq!(client.send("POST", allowed).passed().text.trim(), allowed.trim());

    let with = |rest: &str| format!(r#"{{"jsonrpc":"2.0","id":1,{rest}}}"#);
    for (body, status, cause) in [
        (denied.clone(), 200, "forbidden"),
        (denied.replace("secret", "\\u0073ecret"), 200, "forbidden"),
        (format!(" \r\n\t[{denied}]"), 400, "invalid_request"),
        (format!("[{}]", ping()), 400, "invalid_request"),
        ("[]".to_owned(), 400, "invalid_request"),
        (String::new(), 400, "invalid_request"),
        (format!("{}\n{denied}", ping()), 400, "invalid_json"),
        (with(r#""method":"tools/call","params":{"name":"secret","name":"echo"}"#), 400, "invalid_json"),
        (with(r#""method":"tools/call","params":{"name":"echo","Name":"secret"}"#), 400, "invalid_request"),
        (with(r#""method":"ping","Method":"tools/call","params":{"name":"secret"}"#), 400, "invalid_request"),
        (with(r#""method":"tools/call","params":{"name":"secret"},"result":{}"#), 400, "invalid_request"),
        (with(r#""method":"tools/call","params":["secret"]"#), 200, "invalid_params"),
        (with(r#""method":"tools/call","params":{"name":["secret"]}"#), 200, "invalid_params"),
        (with(r#""method":"Tools/Call","params":{"name":"secret"}"#), 200, "no_permit"),
        (with(r#""method":"admin/wipe""#), 200, "no_permit"),
        (notification("tools/call", json!({"name": "echo"})).to_string(), 400, "invalid_request"),
        (notification("notifications/new", json!({})).to_string(), 404, "no_permit"),
    ] {
        client.send("POST", &body).refused(status, cause);
    }
    for (headers, status, cause) in [
        ("Content-Type: text/plain", 400, "not_json"),
        ("Content-Type", 400, "not_json"),
        ("Content-Type: Application/JSON", 200, "forbidden"),
        ("Content-Type: application/json; charset=utf-16", 400, "not_json"),
        ("Content-Type: application/json\nContent-Type: text/plain", 400, "not_json"),
        ("Content-Encoding: gzip", 400, "not_json"),
    ] {
        client.with(headers).send("POST", &denied).refused(status, cause);
    }
    let error = &client.send("POST", &denied).response.body;
    assert_eq!((&error["id"], &error["error"]["code"]), (&json!(1), &json!(-31001)));

    client.post_chunked(&format!("{:2048}", ping().to_string())).passed();
    client.post_chunked(&format!("{:2049}", ping().to_string())).refused(413, "body_too_large");
}

#[test]
fn other_paths_and_methods_need_a_permit_and_never_carry_a_message() {
    let route = route();
    route.server.reply("GET /up/health", Reply::status(200).body("text/plain", "well").header("Set-Cookie: a=b"));
    let gate = route.serve();
    let (client, denied) = (gate.client(), call("secret", json!({})).to_string());
    for (method, path) in [("GET", "/mcp/health"), ("GET", "/mcp/"), ("PUT", "/mcp"), ("OPTIONS", "/mcp")] {
        client.at(path).send(method, "").refused(403, "no_permit");
    }
    route.rules(
        r#"permit (principal, action == Http::Action::"request", resource) unless { context.path like "/admin*" };"#,
    );
    gate.reload();
    assert_eq!(client.at("/mcp/health?deep=1").send("GET", "").lacks("cookie").text, "well");
    for (method, path, body, status, cause) in [
        ("GET", "/mcp/admin", "", 403, "no_permit"),
        ("GET", "/mcp/%61dmin", "", 400, "ambiguous_path"),
        ("GET", "/mcp/x/../admin", "", 400, "ambiguous_path"),
        ("GET", "/mcpx", "", 404, "no_route"),
        ("POST", "/mcp/", &denied, 404, "no_such_endpoint"),
        ("POST", "/mcp?a=1", &denied, 404, "no_such_endpoint"),
        ("POST", "/mcp/messages", &format!("[{denied}]"), 404, "no_such_endpoint"),
        ("PUT", "/mcp", &denied, 400, "invalid_request"),
        ("GET", "/mcp", &denied, 400, "invalid_request"),
    ] {
        client.at(path).send(method, body).refused(status, cause);
    }
}

#[test]
fn headers_must_say_what_the_body_says() {
    let route = route();
    let properties = json!({
        "region": {"type": "string", "x-mcp-header": "Region"}, "count": {"type": "integer", "x-mcp-header": "Count"},
    });
    route.server.result("tools/list", json!({"tools": [{"name": "echo", "inputSchema": {"properties": properties}}]}));
    let gate = route.serve();
    let (client, echo) = (gate.client(), || call("echo", json!({"region": "Zürich", "count": 42})));
    let encoded = |name, text| format!("{name}: =?base64?{}?=", BASE64_STANDARD.encode(text));
    let mirroring = client.with(&encoded("Mcp-Param-Region", "Zürich")).with("Mcp-Param-Count: 42");
    for headers in ["", &encoded("Mcp-Name", "echo")] {
        assert_eq!(stateless(&mirroring, headers, echo()).passed().header("mcp-param-count"), Some("42"));
    }
    for headers in [
        "Mcp-Name: secret",
        "Mcp-Name: Echo",
        "Mcp-Name",
        "Mcp-Name: echo\nMcp-Name: secret",
        &encoded("Mcp-Name", "secret"),
        "Mcp-Name: =?base64?echo!?=",
        "Mcp-Method: ping",
        "Mcp-Method",
        "MCP-Protocol-Version: 2025-11-25",
        "MCP-Protocol-Version",
        "Mcp-Param-Count: 43",
        "Mcp-Param-Count",
        &encoded("Mcp-Param-Region", "Bern"),
    ] {
        assert_eq!(
            stateless(&mirroring, headers, echo()).refused(400, "header_mismatch").body["error"]["code"],
            -32020
        );
    }
    stateless(&mirroring, "", call("echo", json!({"count": 42}))).refused(400, "header_mismatch");
    stateless(&client, "Mcp-Name: echo", call("secret", json!({}))).refused(400, "header_mismatch");
    client.with("Mcp-Name: echo").post(&call("secret", json!({}))).refused(400, "header_mismatch");
    client.with("MCP-Protocol-Version: 2026-07-28").post(&ping()).refused(400, "missing_meta");
    client.with("MCP-Protocol-Version: 2099-01-01").post(&ping()).refused(400, "unsupported_version");
    assert_eq!(
        stateless(&client, "", request("new/method", json!({}))).refused(404, "no_permit").body["error"]["code"],
        -32601
    );
}

#[test]
fn a_web_page_elsewhere_cannot_call() {
    let route = route();
    route.edit("[listen]", "[listen]\npublic_url = \"https://gate.example\"\nother_hosts = [\"old.example\"]");
    let gate = route.set("origins = [\"https://app.example\"]").serve();
    for headers in
        ["Host: GATE.example", "Host: old.example:8443", "Origin: https://app.example", "Origin: https://localhost"]
    {
        gate.client().with(headers).post(&ping()).passed();
    }
    for (headers, cause) in [
        ("Host: other.example", "foreign_host"),
        ("Host: other.example\nOrigin: https://other.example", "foreign_host"),
        ("Host: other.example\nX-Forwarded-Host: gate.example", "foreign_host"),
        ("Host: localhost.other.example", "foreign_host"),
        ("Origin: https://app.example.other.example", "foreign_origin"),
        ("Origin: http://app.example", "foreign_origin"),
        ("Origin: https://localhost:3000", "foreign_origin"),
        ("Origin: null", "foreign_origin"),
        ("Origin: https://app.example\nOrigin: https://other.example", "foreign_origin"),
    ] {
        gate.client().with(headers).post(&ping()).refused(403, cause);
    }
}

#[test]
fn a_rule_sees_the_argument_that_the_server_will_see() {
    let route = route();
    route.set(
        r#"args.a = { pointer = "/params/arguments/a", type = "integer", when = { "/params/name" = "add" } }
           args.force = { pointer = "/params/arguments/options/force", type = "boolean" }
           args.tags = { pointer = "/params/arguments/tags", type = "strings" }"#,
    );
    let rules = [
        "context.args has a && context.args.a * 2 > 10",
        "context.args has force && context.args.force",
        r#"context.args has tags && context.args.tags.contains("live")"#,
    ];
    let gate = route.rules(&rules.map(forbid_call).concat()).serve();
    let client = gate.client();
    client.post(&call("add", json!({"a": 5, "options": {"force": false}, "tags": ["test"]}))).passed();
    client.post(&call("echo", json!({"a": "another tool's"}))).passed();
    for (arguments, cause) in [
        (json!({"a": 6}), "forbidden"),
        (json!({"a": i64::MAX}), "rule_failed"),
        (json!({"a": "6"}), "bad_argument"),
        (json!({"a": 6.5}), "bad_argument"),
        (json!({"a": [6]}), "bad_argument"),
        (json!({"A": 6}), "bad_argument"),
        (json!({"a": 1, "A": 6}), "bad_argument"),
        (json!({"options": {"force": true}}), "forbidden"),
        (json!({"options": {"force": 1}}), "bad_argument"),
        (json!({"Options": {"force": true}}), "bad_argument"),
        (json!({"options": "{\"force\": true}"}), "bad_argument"),
        (json!({"tags": ["test", "live"]}), "forbidden"),
        (json!({"tags": "live"}), "bad_argument"),
        (json!({"tags": [["live"]]}), "bad_argument"),
    ] {
        client.post(&call("add", arguments)).refused(200, cause);
    }
}
