//! Each event is judged as it comes, and a stream lasts as long as it would be admitted.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::{call, expect_end, expect_flow, list, listen, notification, ping, request, response, route, tools};
use crate::harness::{Reply, until};

#[test]
fn a_hidden_tool_shows_in_no_framing_and_no_chunking() {
    let route = route();
    let gate = route.serve();
    let whole = response(tools(&["écho", "secret"])).to_string();
    let (start, end) = whole.split_once("\"tools\"").map(|(start, end)| (start, format!("\"tools\"{end}"))).unwrap();
    for framing in [
        format!("data: {whole}\n\n"),
        format!("event:message\ndata:{whole}\n\n"),
        format!("data: {start}\ndata: {end}\n\n"),
        format!("data: {start}\r\ndata\r\n: a comment\r\ndata: {end}\r\n\r\n"),
        format!("data: {start}\rdata: {end}\r\r"),
        format!("data: {start}\rdata: {end}\n\r\n"),
        format!("\u{feff}data: {whole}\n\n"),
        format!("id: 0\nretry: 500\ndata:\n\n\n\ndata: {whole}\nid: 1\nevent: message\n\n"),
        format!(": {whole}\nData: {whole}\nother: {whole}\ndata: {whole}\n\n"),
        format!("event: other\ndata: {whole}\n\n"),
        format!("event: ping\ndata: secret\n\ndata: {whole}\n\n"),
        format!("data: {whole}\n\ndata: {whole}"),
    ] {
        for size in [1, 2, 7, usize::MAX] {
            route.server.reply("tools/list", Reply::events(&framing).in_chunks_of(size));
            let trip = gate.client().post(&list());
            assert_eq!(
                trip.lacks("secret").messages(),
                [response(tools(&["écho"]))],
                "{framing:?} in chunks of {size}"
            );
        }
    }
}

#[test]
fn a_stream_outlives_every_timeout_but_its_own() {
    let route = route();
    route.edit("timeout = \"5m\"", "timeout = \"1s\"\nidle_timeout = \"1s\"");
    route.configure("[limits]\nidle_timeout = \"1s\"\nheader_timeout = \"1s\"\nbody_timeout = \"1s\"");
    route.server.reply("tools/call", Reply::open());
    let gate = route.serve();
    let mut calling = (gate.client().open("POST", &call("slow", json!({})).to_string()), route.server.feed());
    expect_flow(&mut calling);
    let mut listening = listen(&route, &gate.client());
    route.server.reply("ping", Reply::never());
    gate.client().post(&ping()).withheld("no complete reply");
    sleep(Duration::from_millis(1500));
    expect_flow(&mut listening);
    let (mut events, mut feed) = calling;
    feed.event(&response(json!({"content": []})));
    feed.send("");
    assert_eq!([events.next(), events.next()], [Some(response(json!({"content": []}))), None]);

    route.edit("[routes.mcp.upstream]", "[routes.mcp.upstream]\nstream_silence = \"1s\"");
    gate.reload();
    expect_end(listening, "upstream_failed");
}

#[test]
fn hanging_up_on_either_side_reaches_the_other_and_frees_a_place() {
    let route = route();
    route.edit("timeout = \"5m\"", "requests = 2").configure("[limits]\nopen_streams = 3\nstreams_per_peer = 2");
    let gate = route.add_caller("other", "").serve();
    let (client, other) = (gate.client(), gate.caller("other"));
    let (first, second) = (listen(&route, &client), listen(&route, &client));
    client.send("GET", "").refused(503, "too_many_streams");
    client.post(&request("subscriptions/listen", json!({}))).refused(503, "too_many_streams");
    route.configure("# The count outlasts a reload.");
    gate.reload();
    route.server.reply("GET /up ", Reply::events(""));
    client.send("GET", "").refused(503, "too_many_streams");
    let mut third = listen(&route, &other);
    other.send("GET", "").refused(503, "too_many_streams");
    client.post(&ping()).passed();

    drop(first.0);
    first.1.expect_close();
    route.server.reply("GET /up ", Reply::events(""));
    until("the place is free", || client.send("GET", "").status() == 200);
    drop(second.1);
    second.0.expect_end("upstream_failed");
    expect_flow(&mut third);

    route.server.reply("tools/call", Reply::never());
    let mut connection = gate.connect();
    connection.send(&client.head("POST"), call("slow", json!({})).to_string()).unwrap();
    let feed = route.server.feed();
    drop(connection);
    feed.expect_close();

    let (mut events, _feed) = third;
    gate.signal(Signal::TERM);
    assert_eq!(events.next(), None, "a stream with no end of its own ends cleanly at a stop");
}

#[test]
fn a_reload_ends_just_the_streams_that_it_would_refuse() {
    let route = route();
    route.server.reply("tools/call", Reply::open());
    let gate = route.add_caller("other", "").serve();
    let (mut kept, ended) = (listen(&route, &gate.client()), listen(&route, &gate.caller("other")));
    let (mut calling, _feed) =
        (gate.caller("other").open("POST", &call("slow", json!({})).to_string()), route.server.feed());

    let config = route.read("hornwork.toml");
    route.configure("[plugins.gone]\nfile = \"gone.wasm\"").run(&["reload"]).expect_failure(&["gone.wasm"]);
    assert!(gate.status()["last_failure"].is_object());
    expect_flow(&mut kept);

    route.rules(
        r#"forbid (principal == Peer::"other", action, resource);
           forbid (principal, action == Mcp::Action::"resources/read", resource) when { context.uri == "file:///a" };"#,
    );
    route.write("hornwork.toml", config);
    gate.reload();
    expect_end(ended, "forbidden");
    let last = calling.next().unwrap();
    assert_eq!((&last["id"], &last["error"]["code"]), (&json!(1), &json!(-31001)), "a waiting caller is answered");
    calling.expect_end("forbidden");
    kept.1.event(&notification("notifications/resources/updated", json!({"uri": "file:///a"})));
    expect_flow(&mut kept);

    route.run(&["agent", "quarantine", "agent", "--json"]).json();
    expect_end(kept, "forbidden");
}
