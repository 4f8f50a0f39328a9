//! What the server is told, and what of its answer is let through.

use serde_json::json;

use super::{list, ping, request, response, route, tools};
use crate::harness::Reply;

#[test]
fn the_server_gets_its_own_host_and_token_and_never_the_callers() {
    let route = route();
    route
        .add_caller("other", "")
        .write("secrets/up", "the-token-for-everyone\n")
        .write("secrets/up-other", "the-token-for-the-other");
    let gate = route.serve();
    let forged = "Cookie: a=b\nHornwork-Peer: admin\nX-Api-Key: mine\nAccept-Encoding: gzip";
    let expect = |peer, authorization, api_key| {
        let got = gate.caller(peer).with(forged).post(&ping()).passed();
        assert_eq!((got.header("authorization"), got.header("x-api-key")), (authorization, api_key));
        assert_eq!((got.header("hornwork-peer"), got.header("cookie")), (Some(peer), None));
        assert_eq!(got.header("host").unwrap(), route.server.address.to_string());
        assert!(got.header("accept-encoding").is_none_or(|encoding| encoding == "identity"));
        assert!(!format!("{got:?}").contains(&route.token(peer)));
    };
    expect("client", None, None);
    route.edit("timeout = \"5m\"", "token_file = \"secrets/up\"\npeers.other.token_file = \"secrets/up-other\"");
    gate.reload();
    expect("client", Some("Bearer the-token-for-everyone"), None);
    expect("other", Some("Bearer the-token-for-the-other"), None);
    route.edit("[routes.mcp.upstream]", "[routes.mcp.upstream]\ntoken_header = \"X-Api-Key\"");
    gate.reload();
    expect("client", None, Some("the-token-for-everyone"));
    expect("other", None, Some("the-token-for-the-other"));

    route.server.reply("ping", Reply::status(401).header("WWW-Authenticate: Bearer realm=\"elsewhere\""));
    assert_eq!(gate.client().post(&ping()).withheld("token_file").lacks("elsewhere").status(), 502);
    route.expect_unwritten(&["the-token-for", &route.token("client")]);
}

#[test]
fn no_redirect_leads_a_caller_round_the_proxy() {
    let (route, elsewhere) = (route(), crate::harness::Server::start());
    let (gate, own) = (route.serve(), route.server.address);
    for location in [
        format!("http://{}/up", elsewhere.address),
        format!("//{}/up", elsewhere.address),
        "/upper".into(),
        format!("http://{own}/admin"),
    ] {
        route.server.reply("ping", Reply::status(307).header(&format!("Location: {location}")));
        assert_eq!(gate.client().post(&ping()).withheld("redirect").lacks("127.0.0.1").header("location"), None);
    }
    assert_eq!(elsewhere.count(), 0);

    route.server.reply("ping", Reply::status(307).header(&format!("Location: http://{own}/up/v2?a=1")));
    assert_eq!(gate.client().post(&ping()).header("location").unwrap(), format!("{}/v2?a=1", gate.url()));
    // The caller could not follow this one: the endpoint has no second spelling.
    route.server.reply("POST /up ", Reply::status(307).header(&format!("Location: http://{own}/up/")));
    route.server.result("POST /up/ ", tools(&["echo", "secret"]));
    assert_eq!(gate.client().post(&list()).body["result"], tools(&["echo"]));
}

#[test]
fn a_reply_that_cannot_be_inspected_is_withheld() {
    let route = route();
    route.configure("[limits]\nreply_size = \"4KiB\"");
    let gate = route.serve();
    let listed = response(tools(&["echo", "secret"])).to_string();
    let typed = |content_type, body: &str| Reply::status(200).body(content_type, body);
    let plain = |body: &str| typed("application/json", body);
    let event = |body: &str| Reply::events(format!("data: {body}\n\n"));
    let mut cases = vec![
        (typed("text/plain", &listed), "Content-Type"),
        (typed("application/json; charset=utf-16", &listed), "Content-Type"),
        (plain(&listed).header("Content-Type: text/event-stream"), "Content-Type"),
    ];
    for wrap in [&plain as &dyn Fn(&str) -> Reply, &event] {
        for encoding in ["gzip", "br", "zstd", "identity, gzip", "identity\r\nContent-Encoding: GZIP"] {
            cases.push((wrap(&listed).header(&format!("Content-Encoding: {encoding}")), "compressed"));
        }
        cases.extend([
            (wrap(&format!("[{listed}]")), "invalid_request"),
            (wrap(&listed.replace("\"tools\"", "\"Tools\"")), "invalid_request"),
            (wrap(&listed.replace("\"tools\"", "\"tools\":[],\"tools\"")), "strict JSON"),
            (wrap(&format!("{listed}{listed}")), "strict JSON"),
            (wrap(&format!("{listed:4097}")), "4096"),
            (wrap(&format!("{listed:5000}")).in_chunks_of(100), "4096"),
        ]);
    }
    for (reply, why) in cases {
        route.server.reply("tools/list", reply);
        gate.client().post(&list()).withheld(why).lacks("secret");
    }
    let long_stream =
        format!("{}data: {listed}\n\n", format!("data: {:3000}\n\n", response(json!({})).to_string()).repeat(3));
    for reply in [
        plain(&format!("{listed:4096}")),
        plain(&listed).header("Content-Encoding: identity"),
        Reply::events(long_stream),
    ] {
        route.server.reply("tools/list", reply);
        assert_eq!(gate.client().post(&list()).result(), tools(&["echo"]));
    }
    route.server.reply("tools/list", Reply::status(500).body("text/html", &listed));
    assert_eq!(gate.client().post(&list()).lacks("secret").status(), 500);
    route.server.result("initialize", json!({"protocolVersion": "2099-01-01"}));
    gate.client().post(&request("initialize", json!({}))).withheld("unsupported_version");
}
