//! What a server asks of a client is judged too, whatever it travels in.

use serde_json::{Value, json};

use super::{call, expect_flow, listen, notification, response, route, stateless};
use crate::harness::{Reply, Route, eventually};

fn guarded() -> Route {
    let route = route();
    route.rules(
        r#"forbid (principal, action == Mcp::Action::"sampling/createMessage", resource);
           forbid (principal, action == Mcp::Action::"elicitation/create", resource) when { context.mode == "url" };"#,
    );
    route
}

fn asking(id: &str, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

#[test]
fn a_refused_request_is_answered_for_the_client_and_the_stream_goes_on() {
    let route = guarded();
    let gate = route.add_caller("other", "").serve();
    let mut stream = listen(&route, &gate.client());
    for (method, params, action, cause) in [
        ("sampling/createMessage", json!({}), "Mcp::sampling/createMessage", "forbidden"),
        (
            "elicitation/create",
            json!({"mode": "form", "url": "https://a.example"}),
            "Mcp::elicitation/create",
            "forbidden",
        ),
        ("new/method", json!({}), "Mcp::server/other", "no_permit"),
    ] {
        stream.1.event(&asking(method, method, params.clone()));
        stream.1.event(&notification(method, params));
        expect_flow(&mut stream);
        let bounced = eventually("the server is told", || {
            route.server.received().into_iter().find(|got| got.body["id"] == method)
        });
        assert_eq!(bounced.body["error"]["code"], -31001);
        let record =
            eventually("it is on record", || route.records().into_iter().find(|record| record["action"] == action));
        assert_eq!(record["cause"], cause);
    }
    let form = asking("form", "elicitation/create", json!({"message": "Which?"}));
    stream.1.event(&form);
    assert_eq!(stream.0.next(), Some(form));
    let answer = |id| json!({"jsonrpc": "2.0", "id": id, "result": {"action": "accept"}});
    gate.caller("other").post(&answer("form")).refused(404, "unknown_handle");
    gate.client().post(&answer("sampling/createMessage")).refused(404, "unknown_handle");
    assert_eq!(gate.client().post(&answer("form")).passed().body, answer("form"));
}

#[test]
fn a_refused_request_inside_a_result_or_an_error_withholds_it() {
    let route = guarded();
    let gate = route.serve();
    let (client, echo) = (gate.client(), call("echo", json!({})));
    let input = |method| json!({"resultType": "input_required", "requestState": "s", "inputRequests": {"a": {"method": method, "params": {"message": "marked"}}}});
    let error = json!({"code": -32042, "message": "marked", "data": {"elicitations": [{"mode": "url", "url": "https://a.example"}]}});
    for message in [
        response(input("sampling/createMessage")),
        response(json!({"status": "completed", "result": input("sampling/createMessage")})),
        json!({"jsonrpc": "2.0", "id": 1, "error": error}),
        response(json!({"status": "failed", "error": error})),
    ] {
        for reply in [Reply::json(&message), Reply::events(format!("data: {message}\n\n"))] {
            route.server.reply("echo", reply);
            client.post(&echo).withheld("forbids").lacks("marked");
        }
    }
    route.server.reply("echo", Reply::json(&asking("a", "sampling/createMessage", json!({"message": "marked"}))));
    client.post(&echo).withheld("").lacks("marked");

    route.server.result("echo", input("elicitation/create"));
    assert_eq!(stateless(&client, "", echo.clone()).result(), input("elicitation/create"));
    let mut retry = echo;
    retry["params"]["requestState"] = json!("s");
    retry["params"]["inputResponses"] = json!({"a": {"action": "accept"}});
    assert_eq!(stateless(&client, "", retry.clone()).passed().body["params"]["requestState"], "s");
    retry["params"]["inputResponses"] = json!({"a": {"role": "assistant"}});
    stateless(&client, "", retry).refused(200, "forbidden");
}
