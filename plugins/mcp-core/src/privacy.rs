//! On a route that scrubs: which parts of a message are text, which are ids, and which only say who sent it.

use hornwork_plugin_sdk::json::{Kind, Value, pointer_to};
use hornwork_plugin_sdk::{Edit, HeaderEdit, Plan, Scrub, Sought};

use crate::headers::ACCEPT;
use crate::message::{CAPABILITIES_KEY, RELATED_TASK_KEY, VERSION_KEY};
use crate::{Call, Method};

/// `clientInfo` is required, so it is replaced.
const NAMELESS_CLIENT: &str = r#"{"name":"hornwork","version":"0"}"#;
const KEPT_META: [&str; 5] =
    ["progressToken", VERSION_KEY, CAPABILITIES_KEY, RELATED_TASK_KEY, "io.modelcontextprotocol/logLevel"];

pub fn protect(call: &Call, plan: &mut Plan) {
    plan.scrubs.extend([Scrub::redact("", Sought::Everything), Scrub::pass("/jsonrpc")]);
    plan.header_edits.push(HeaderEdit { name: "accept".to_owned(), value: Some(accepted(call).to_owned()) });
    plan.scrubs.extend(call.id.map(|id| identifier("/id", id)));
    plan.scrubs.push(if call.method == Method::Other {
        Scrub::refuse("/method", Sought::Everything)
    } else {
        Scrub::pass("/method")
    });
    for (name, value) in call.params.into_iter().flat_map(Value::members) {
        let at = || pointer_to("/params", name);
        let is_string = value.kind() == Kind::String;
        match name {
            // The server's own words, coming back.
            "cursor" if is_string && call.method.is_list() => plan.scrubs.push(Scrub::pass(at())),
            "requestState" if is_string && call.method.subject().is_some() => plan.scrubs.push(Scrub::pass(at())),
            // The server's names may hold a term of the caller's.
            _ if call.method.subject() == Some(name) => plan.scrubs.push(Scrub::refuse(at(), Sought::Patterns)),
            "ref" | "requestId" | "progressToken" | "protocolVersion" | "notifications" => {
                plan.scrubs.push(identifier(&at(), value))
            }
            "clientInfo" => {
                plan.scrubs.push(Scrub::pass(at()));
                plan.edits.push(Edit::set(at(), NAMELESS_CLIENT));
            }
            _ => {}
        }
    }
    for (name, value) in call.meta.into_iter().flat_map(Value::members) {
        let at = pointer_to("/params/_meta", name);
        if KEPT_META.contains(&name) {
            plan.scrubs.push(identifier(&at, value));
        } else {
            plan.scrubs.push(Scrub::pass(&at));
            plan.edits.push(Edit::remove(at));
        }
    }
}

/// With a placeholder in it, an id would name something else.
fn identifier(pointer: &str, value: Value) -> Scrub {
    if value.kind() == Kind::Number { Scrub::pass(pointer) } else { Scrub::refuse(pointer, Sought::Everything) }
}

fn accepted(call: &Call) -> &'static str {
    if call.method == Method::Stream { "text/event-stream" } else { ACCEPT }
}
