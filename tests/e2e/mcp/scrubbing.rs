//! An MCP route scrubs when it is told to.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{call, forbid_call, request, route, stateless};

#[test]
fn what_is_scrubbed_from_the_body_is_gone_from_the_headers_and_from_policy() {
    let route = route();
    let schema = json!({"properties": {"to": {"type": "string", "x-mcp-header": "To"}}});
    route.server.result("tools/list", json!({"tools": [{"name": "send", "inputSchema": schema}]}));
    let gate = route.serve();
    let (client, address) = (gate.client(), "dana.reyes@corvane.io");
    let send = |to: &str| call("send", json!({"to": to}));
    assert_eq!(client.post(&send(address)).passed().body, send(address));

    route.set("scrub = {}\nargs.to = { pointer = \"/params/arguments/to\", type = \"string\" }");
    route.rules(
        &["context.args has to && context.args.to like \"*@*\"", "context.scrubbed.email > 1"]
            .map(forbid_call)
            .concat(),
    );
    gate.reload();
    let encoded = |text: &str| format!("=?base64?{}?=", BASE64_STANDARD.encode(text));
    for (to, sent, scrubbed, mirrored) in [
        (address.to_owned(), address.to_owned(), "[EMAIL_1]", "[EMAIL_1]".to_owned()),
        (format!("à {address}"), encoded(&format!("à {address}")), "à [EMAIL_1]", encoded("à [EMAIL_1]")),
    ] {
        let got = stateless(&client, &format!("Mcp-Param-To: {sent}\nMcp-Param-Stray: {address}"), send(&to)).passed();
        assert_eq!(got.body["params"]["arguments"]["to"], scrubbed);
        assert_eq!((got.header("mcp-param-to"), got.header("mcp-param-stray")), (Some(&*mirrored), None));
    }
    stateless(&client, "Mcp-Param-To: someone else", send("the team")).refused(400, "header_mismatch");
    client.post(&send(&format!("{address}, lee@corvane.io"))).refused(200, "forbidden");
    client.post(&request("resources/read", json!({"uri": format!("mailto:{address}")}))).refused(200, "identifying");
    assert!(!format!("{:?}", &route.server.received()[1..]).contains("corvane"));
    route.expect_unwritten(&["corvane"]);
}
