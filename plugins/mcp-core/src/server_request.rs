//! Requests from the server, in whatever they travel, and the client's answers to them.

use hornwork_jsonrpc::{self as jsonrpc, DENIED};
use hornwork_plugin_sdk::json::{Kind, Value};
use hornwork_plugin_sdk::{
    Effect, Fact, FactValue, Grant, Handle, Header, Otherwise, Plan, Post, Question, Refusal, Release, Test,
};

use crate::headers::{ACCEPT, SESSION_HEADER, VERSION_HEADER};
use crate::message::fields;
use crate::reply::Memo;
use crate::{Call, Code, Method};

const SAMPLING: &str = "sampling/createMessage";
const ELICITATION: &str = "elicitation/create";
const ROOTS: &str = "roots/list";
/// Where there is no session, this says which client may answer.
const REQUEST: &str = "request";
const ANSWER_SECONDS: u32 = 24 * 3600;

/// One that travels in a stream. If it is refused, the server is told, so that it does not wait.
pub fn screen(
    method: &str,
    params: Option<Value>,
    id: Value,
    memo: &Memo,
    release: &mut Release,
) -> Result<(), Refusal> {
    let body =
        jsonrpc::response(Some(id), "error", &jsonrpc::error(DENIED, "policy does not allow this request", "{}"));
    let headers = [("accept", ACCEPT), (SESSION_HEADER, memo.session), (VERSION_HEADER, memo.version)];
    let headers = headers
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| Header::new(name, value))
        .collect();
    release.conditions.push(Test::Permitted(question(method, params)?).or(Otherwise::Bounce(Post {
        target: String::new(),
        headers,
        body,
    })));
    if memo.session.is_empty() {
        release.effects.push(Effect::MoveHandle(Grant { handle: handle(id), ttl_seconds: ANSWER_SECONDS, label: 0 }));
    }
    Ok(())
}

/// Those inside a result or a task, or an error (-32042). One refusal withholds it all.
pub fn screen_embedded(holder: Option<Value>, release: &mut Release) -> Result<(), Refusal> {
    let [requests, result, error, data] = fields(holder, ["inputRequests", "result", "error", "data"])?;
    let [elicitations] = fields(data, ["elicitations"])?;
    if requests.is_some_and(|requests| requests.kind() != Kind::Object)
        || elicitations.is_some_and(|list| list.kind() != Kind::Array)
    {
        return Err(Code::InvalidRequest.because("it holds requests in a form that cannot be read"));
    }
    for (_, request) in requests.into_iter().flat_map(Value::members) {
        let [method, params] = fields(Some(request), ["method", "params"])?;
        release.conditions.push(
            Test::Permitted(question(method.and_then(Value::as_str).unwrap_or_default(), params)?)
                .or(Otherwise::Refuse),
        );
    }
    for params in elicitations.into_iter().flat_map(Value::items) {
        release.conditions.push(Test::Permitted(question(ELICITATION, Some(params))?).or(Otherwise::Refuse));
    }
    // A finished task holds its call's result or error.
    [result, error].into_iter().filter(Option::is_some).try_for_each(|inner| screen_embedded(inner, release))
}

/// A client may answer only what it could have been asked.
pub fn check_responses(call: &Call, plan: &mut Plan) -> Result<(), Refusal> {
    if let (Method::Response, None, Some(id)) = (call.method, call.session, call.id) {
        plan.require(Test::Owns(handle(id)));
    }
    for (_, response) in call.param("inputResponses")?.into_iter().flat_map(Value::members) {
        // A response does not name its method.
        let [action, roots, role] = fields(Some(response), ["action", "roots", "role"])?;
        let shapes = [(action, ELICITATION), (roots, ROOTS), (role, SAMPLING)]
            .into_iter()
            .filter(|(member, _)| member.is_some());
        for (_, method) in shapes {
            plan.require(Test::Possible(Question::new(["Mcp::", method].concat())));
        }
    }
    Ok(())
}

fn question(method: &str, params: Option<Value>) -> Result<Question, Refusal> {
    let named = |name| Question::new(["Mcp::", name].concat());
    Ok(match method {
        SAMPLING => {
            let [tools] = fields(params, ["tools"])?;
            Question {
                facts: vec![Fact { name: "with_tools".to_owned(), value: FactValue::Boolean(tools.is_some()) }],
                ..named(method)
            }
        }
        ELICITATION => {
            let [mode, url] = fields(params, ["mode", "url"])?.map(|value| value.and_then(Value::as_str));
            let is_form = url.is_none() && mode.is_none_or(|mode| mode == "form");
            named(method).with("mode", if is_form { "form" } else { "url" }).with("url", url.unwrap_or_default())
        }
        ROOTS => named(method),
        "ping" => named("server/ping"),
        "tasks/get" | "tasks/result" | "tasks/list" | "tasks/cancel" => named("server/tasks"),
        _ => named("server/other").with("method", method),
    })
}

fn handle(id: Value) -> Handle {
    Handle::new(REQUEST, id.as_str().unwrap_or(id.raw()))
}
