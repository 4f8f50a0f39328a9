//! On a route that scrubs: which parts of a request are text, and which are ids.

use hornwork_plugin_sdk::json::{Kind, pointer_to};
use hornwork_plugin_sdk::{Edit, HeaderEdit, Plan, Refusal, Request, Scrub, Sought};

use crate::member::Node;
use crate::{Call, Code, Content};

const TRACE_KEYS: [&str; 3] = ["traceparent", "tracestate", "baggage"];
/// What the agent handed out, and what the proxy has checked for that.
const HANDLES: [&str; 6] = ["taskId", "referenceTaskIds", "pageToken", "tenant", "name", "parent"];

pub fn protect(request: &Request, call: &Call, plan: &mut Plan) -> Result<(), Refusal> {
    plan.scrubs.push(Scrub::redact("", Sought::Everything));
    plan.header_edits
        .push(HeaderEdit { name: "accept".to_owned(), value: Some("application/json, text/event-stream".to_owned()) });
    // A query is not scrubbed, so it may hold only numbers, times, names of states and what the proxy has checked.
    let is_plain = |value: &str| {
        value.len() <= 40 && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:+".contains(&byte))
    };
    if call
        .query
        .iter()
        .any(|(key, value)| !key.starts_with("context") && !key.to_lowercase().ends_with("token") && !is_plain(value))
    {
        return Err(Code::InvalidParams.because("a parameter of the query is not a number, a time or a state"));
    }
    if let Some(id) = request.body.filter(|_| !call.dialect.is_rest).and_then(|body| body.get("id")) {
        plan.scrubs.push(if id.kind() == Kind::Number {
            Scrub::pass("/id")
        } else {
            Scrub::refuse("/id", Sought::Everything)
        });
    }
    let Some(params) = &call.params else { return Ok(()) };
    let message = call.message.as_ref();
    for node in [params].into_iter().chain(message.map(|message| &message.node)) {
        for name in
            HANDLES.into_iter().filter(|name| message.is_none() || !matches!(*name, "name" | "parent" | "pageToken"))
        {
            let is_checked =
                call.task.is_some() || message.is_some_and(|message| message.node.at == node.at) || name == "pageToken";
            plan.scrubs.extend(
                node.get(&[name])?
                    .map(|id| Scrub::refuse(id.at, if is_checked { Sought::Contacts } else { Sought::Everything })),
            );
        }
        for name in ["id", "messageId", "contextId"] {
            plan.scrubs.extend(node.get(&[name])?.map(|id| Scrub::refuse(id.at, Sought::Everything)));
        }
        if let Some(metadata) = node.get(&["metadata"])? {
            let traces = TRACE_KEYS.into_iter().filter(|key| metadata.value.get(key).is_some());
            plan.edits.extend(traces.map(|key| Edit::remove(pointer_to(&metadata.at, key))));
        }
    }
    if message.is_some_and(|message| message.parts.iter().any(|part| matches!(part.content, Content::Bytes))) {
        return Err(
            Code::UnsupportedContent.because("this route scrubs what it is sent, and cannot look inside a file")
        );
    }
    Ok(())
}

/// The operator has listed the URL, and the agent needs the credentials to call it.
pub fn spare_push_config(config: &Node, plan: &mut Plan) -> Result<(), Refusal> {
    for name in ["url", "token", "authentication"] {
        plan.scrubs.extend(config.get(&[name])?.map(|member| Scrub::refuse(member.at, Sought::Contacts)));
    }
    Ok(())
}
