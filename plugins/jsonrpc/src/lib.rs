//! What MCP and A2A share: JSON-RPC 2.0 errors, and how long their handles last.

use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value, pointer_to};
use hornwork_plugin_sdk::{Cause, Context, Problem, Rejection};

/// The proxy's own codes lie outside the range that JSON-RPC and the protocols on it reserve.
pub const DENIED: i32 = -31001;
pub const NOT_FOUND: i32 = -31007;

const HANDLE_SECONDS: &str = "handle_seconds";
const DEFAULT_HANDLE_SECONDS: u32 = 7 * 24 * 3600;

/// A refusal's reason and code, and the HTTP status that says the same.
pub type Wording<'a> = (&'a str, i32, u16);

/// For a cause to which the protocol gives no error of its own.
pub fn wording<'a>(rejection: &Rejection<'a>) -> Wording<'a> {
    match rejection.cause {
        Cause::Protocol(name) => (name, -32602, 400),
        Cause::Malformed if rejection.request.body.is_none() => ("malformed", -32700, 400),
        Cause::Malformed | Cause::BadDocument => ("malformed", -32602, 400),
        Cause::TooLarge => ("too_large", -32600, 413),
        Cause::Denied if rejection.approval.is_some() => ("approval", DENIED, 403),
        Cause::Denied | Cause::NotEnrolled => ("denied", DENIED, 403),
        Cause::Misdirected => ("misdirected", DENIED, 403),
        Cause::Replayed => ("replayed", DENIED, 409),
        Cause::Stale => ("expired", DENIED, 409),
        Cause::RateLimited => ("rate_limited", -31002, 429),
        Cause::Identifying => ("identifying", -31003, 400),
        Cause::Unavailable => ("unavailable", -31004, 503),
        Cause::Failed => ("failed", -31005, 502),
        Cause::Unauthenticated => ("unauthenticated", -31006, 401),
        Cause::OutOfScope => ("insufficient_scope", -31006, 403),
        Cause::NotFound | Cause::UnknownHandle(_) => ("not_found", NOT_FOUND, 404),
    }
}

/// Whether only the HTTP status can say this: a client acts on it before it reads the body.
pub fn needs_its_status(cause: &Cause) -> bool {
    matches!(cause, Cause::Unauthenticated | Cause::OutOfScope | Cause::Misdirected | Cause::TooLarge)
}

/// The id of the refused request, if it is one that waits for an answer.
pub fn request_id<'a>(rejection: &Rejection<'a>) -> Option<Value<'a>> {
    rejection.request.body.filter(|body| body.get("method").is_some())?.get("id").filter(|id| is_id(*id))
}

pub fn is_id(id: Value) -> bool {
    matches!(id.kind(), Kind::String | Kind::Number)
}

/// Most clients show only the message, so it says where to look next.
pub fn message(rejection: &Rejection) -> String {
    let (what, id) = rejection.approval.map_or(("decision", rejection.decision_id), |approval| ("approval", approval));
    format!("{} ({what} {id})", rejection.detail)
}

/// The ids that a refusal names, as members for its `data`.
pub fn references(rejection: &Rejection) -> ObjectWriter {
    let data = ObjectWriter::new().string("decision_id", rejection.decision_id);
    rejection.approval.into_iter().fold(data, |data, approval| data.string("approval_id", approval))
}

/// `data` is JSON.
pub fn error(code: i32, message: &str, data: &str) -> String {
    ObjectWriter::new().raw("code", &code.to_string()).string("message", message).raw("data", data).finish()
}

/// `member` is `result` or `error`.
pub fn response(id: Option<Value>, member: &str, json: &str) -> String {
    ObjectWriter::new().string("jsonrpc", "2.0").raw("id", id.map_or("null", Value::raw)).raw(member, json).finish()
}

/// A request of the proxy's own.
pub fn request(method: &str, params: &str) -> String {
    ObjectWriter::new()
        .string("jsonrpc", "2.0")
        .string("id", &["hornwork-", method].concat())
        .string("method", method)
        .raw("params", params)
        .finish()
}

/// What is wrong with one of a route's settings. `others` are the plugin's own, for the message.
pub fn check_setting(key: &str, value: Value, others: &[&str]) -> Option<Problem> {
    let message = match key {
        HANDLE_SECONDS if seconds(value).is_some_and(|seconds| seconds > 0) => return None,
        HANDLE_SECONDS => "this must be a positive number of seconds".to_owned(),
        _ => format!("unknown setting `{key}`; there is {}", [&[HANDLE_SECONDS], others].concat().join(", ")),
    };
    Some(Problem::new(pointer_to("", key), message))
}

/// How long a session, a task or a context is remembered.
pub fn handle_seconds(context: &Context) -> u32 {
    context.setting(HANDLE_SECONDS).and_then(seconds).unwrap_or(DEFAULT_HANDLE_SECONDS)
}

pub fn seconds(value: Value) -> Option<u32> {
    value.as_i64()?.try_into().ok()
}
