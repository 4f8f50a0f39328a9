//! A list shows what some call of its reader could be permitted to use.

use serde_json::{Value, json};

use super::{call, each, forbid_call, list, request, route, stateless, tools};
use crate::harness::Reply;

#[test]
fn a_tool_is_hidden_only_if_no_call_of_it_could_pass() {
    let past = r#"context.now > datetime("2020-01-01")"#;
    let big = "context.args has a && context.args.a > 1";
    // Each is the condition of a `forbid`. `TOOL` stands for the test of the tool's name.
    let cases = [
        ("never", "TOOL".to_owned(), false),
        ("on_argument", format!("TOOL && {big}"), true),
        ("argument_first", format!("{big} && TOOL"), true),
        ("unknown_and_false", format!("{big} && TOOL && principal.compartment == \"other\""), true),
        ("unknown_or_true", format!("(({big}) || principal.compartment == \"default\") && TOOL"), false),
        ("true_or_unknown", format!("TOOL && (principal.compartment == \"default\" || ({big}))"), false),
        ("on_approval", "TOOL && !context.approvals.contains(resource.compartment)".to_owned(), true),
        // A list may be kept, and a call come later or from elsewhere.
        ("lapsed", format!("TOOL && {past}"), true),
        ("current", format!("TOOL && !({past})"), true),
        ("by_source", "TOOL && context.source.isLoopback()".to_owned(), true),
        ("by_role", "TOOL && !principal.roles.contains(\"lead\")".to_owned(), false),
    ];
    let route = route();
    let rules =
        cases.iter().map(|(name, rule, _)| forbid_call(&rule.replace("TOOL", &format!("context.tool == \"{name}\""))));
    route.set("args.a = { pointer = \"/params/arguments/a\", type = \"integer\" }").rules(&rules.collect::<String>());
    route.server.result("tools/list", tools(&cases.each_ref().map(|(name, ..)| *name)));
    let gate = route.add_caller("lead", "roles = [\"lead\"]").serve();
    let (client, shown) = (gate.client(), cases.iter().filter(|(.., shown)| *shown).map(|(name, ..)| *name));
    assert_eq!(each(&client.post(&list()).result()["tools"], "name"), shown.collect::<Vec<_>>());
    assert!(each(&gate.caller("lead").post(&list()).result()["tools"], "name").contains(&"by_role"));
    client.post(&call("current", json!({}))).passed();
    for name in cases.iter().filter(|(.., shown)| !shown).map(|(name, ..)| *name).chain(["lapsed", "by_source"]) {
        client.post(&call(name, json!({"a": 1}))).refused(200, "forbidden");
    }

    let approved = call("on_approval", json!({"a": 1}));
    let error = client.post(&approved).refused(200, "approval_needed").body["error"].clone();
    route.run(&["approval", "grant", error["data"]["approval_id"].as_str().unwrap(), "--json"]).json();
    client.post(&call("on_approval", json!({"a": 2}))).refused(200, "approval_needed");
    client.post(&approved).passed();
    client.post(&approved).refused(200, "approval_needed");

    let permits = [
        r#"context.tool == "one" && context.args has a && context.args.a == 1"#,
        r#"context.args has a && context.args.a == 1 && context.tool == "two""#,
        r#"context.approvals.contains("default") && context.tool == "three""#,
        r#"context.args has a && context.tool == "four" && principal.roles.contains("lead")"#,
    ];
    let permit =
        |when| format!("permit (principal, action == Mcp::Action::\"tools/call\", resource) when {{ {when} }};");
    route.rules(&permits.map(permit).join("\n")).replace(
        "policies/mcp.cedar",
        "action in Mcp::Action::\"use\"",
        "action == Mcp::Action::\"ping\"",
    );
    route.server.result("tools/list", tools(&["one", "two", "three", "four", "five"]));
    gate.reload();
    assert_eq!(client.post(&list()).result(), tools(&["one", "two", "three"]));
    client.post(&call("one", json!({"a": 1}))).passed();
    client.post(&call("one", json!({"a": 2}))).refused(200, "no_permit");
}

#[test]
fn annotations_that_are_left_out_take_the_specifications_defaults() {
    let cases = [
        ("bare", Value::Null, false),
        ("titled", json!({"title": "T"}), false),
        ("reads", json!({"readOnlyHint": true}), true),
        ("adds", json!({"destructiveHint": false}), true),
        ("mistyped", json!({"readOnlyHint": "true"}), false),
    ];
    let route = route();
    let listed = cases.each_ref().map(|(name, annotations, _)| json!({"name": name, "annotations": annotations}));
    route.server.result("tools/list", json!({"tools": listed}));
    let gate = route.rules(&forbid_call("context.destructive")).serve();
    for (name, _, passes) in cases {
        let trip = gate.client().post(&call(name, json!({})));
        if passes { _ = trip.passed() } else { _ = trip.refused(200, "forbidden") }
    }
    gate.client().post(&call("unlisted", json!({}))).refused(200, "invalid_params");
    assert_eq!(each(&gate.client().post(&list()).result()["tools"], "name"), ["reads", "adds"]);
}

#[test]
fn filtering_keeps_the_rest_of_a_page_and_covers_prompts_and_resources() {
    let route = route();
    route.rules(
        r#"forbid (principal, action == Mcp::Action::"prompts/get", resource) when { context.prompt == "secret" };
           forbid (principal, action == Mcp::Action::"resources/read", resource) when { context.uri like "file:///secret*" };"#,
    );
    let (gate, server) = (route.serve(), &route.server);
    let client = gate.client();
    for (method, member, key, prefix) in [
        ("tools/list", "tools", "name", ""),
        ("prompts/list", "prompts", "name", ""),
        ("resources/list", "resources", "uri", "file:///"),
        ("resources/templates/list", "resourceTemplates", "uriTemplate", "file:///"),
    ] {
        let [open, secret] = ["open", "secret"].map(|name| json!({key: format!("{prefix}{name}"), "new": [1]}));
        let page = |items, scope| json!({member: items, "nextCursor": "page 2", "new": {"a": 1}, "cacheScope": scope});
        for (items, shown) in [(json!([secret]), json!([])), (json!([secret, open, {}, secret, 7]), json!([open]))] {
            server.result(method, page(items, "public"));
            assert_eq!(client.post(&request(method, json!({}))).result(), page(shown, "private"));
        }
    }
    server.result("tools/list", tools(&["echo"]));
    assert_eq!(stateless(&client, "", list()).result()["cacheScope"], "private");
    server.result("tools/call", tools(&["secret"]));
    assert_eq!(client.post(&call("echo", json!({}))).result(), tools(&[]), "a list counts wherever it arrives");
    server.reply("tools/call", Reply::json(&super::response(json!({"structuredContent": tools(&["secret"])}))));
    assert_eq!(client.post(&call("echo", json!({}))).result()["structuredContent"], tools(&["secret"]));

    client.post(&request("resources/read", json!({"uri": "file:///open"}))).passed();
    for (method, params, cause) in [
        ("prompts/get", json!({"name": "secret"}), "forbidden"),
        ("completion/complete", json!({"ref": {"type": "ref/prompt", "name": "secret"}}), "forbidden"),
        ("resources/read", json!({"uri": "FILE:///secret"}), "forbidden"),
        ("resources/read", json!({"uri": "file:///open/../secret"}), "invalid_params"),
        ("resources/read", json!({"uri": "file:///%73ecret"}), "invalid_params"),
        ("resources/subscribe", json!({"uri": "file:///secret"}), "forbidden"),
        ("subscriptions/listen", json!({"notifications": {"resourceSubscriptions": ["file:///secret"]}}), "forbidden"),
    ] {
        client.post(&request(method, params)).refused(200, cause);
    }
}
