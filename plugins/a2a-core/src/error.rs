//! Refusals, in the form that the caller's binding and version have.

use hornwork_jsonrpc::{self as jsonrpc, Wording};
use hornwork_plugin_sdk::json::ObjectWriter;
use hornwork_plugin_sdk::{Cause, Refusal, Rejection, Response};

use crate::Operation;
use crate::request::{CONTEXT, TASK};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidRequest,
    InvalidParams,
    NoSuchEndpoint,
    VersionNotSupported,
    UnsupportedContent,
}

impl Code {
    pub const ALL: [Self; 5] = [
        Self::InvalidRequest,
        Self::InvalidParams,
        Self::NoSuchEndpoint,
        Self::VersionNotSupported,
        Self::UnsupportedContent,
    ];

    pub fn name(self) -> &'static str {
        self.wording().0
    }

    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal::new(self.name(), detail)
    }

    fn wording(self) -> Wording<'static> {
        match self {
            Self::InvalidRequest => ("invalid_request", -32600, 400),
            Self::InvalidParams => ("invalid_params", -32602, 400),
            Self::NoSuchEndpoint => ("method_not_found", -32601, 404),
            Self::VersionNotSupported => ("version_not_supported", -32009, 400),
            Self::UnsupportedContent => ("content_type_not_supported", -32005, 400),
        }
    }
}

/// `profile_code` is what a protocol on top of A2A calls this refusal.
pub fn refuse(rejection: &Rejection, profile_code: Option<&str>) -> Response {
    let (request, id) = (rejection.request, jsonrpc::request_id(rejection));
    let is_unknown = request
        .body
        .and_then(|body| body.get("method")?.as_str())
        .is_some_and(|method| Operation::of_method(method).0 == Operation::Other);
    let (reason, code, status) = match rejection.cause {
        Cause::Protocol(name) if let Some(own) = Code::ALL.into_iter().find(|code| code.name() == name) => {
            own.wording()
        }
        Cause::Denied if is_unknown => Code::NoSuchEndpoint.wording(),
        Cause::UnknownHandle(kind) if kind == TASK => ("task_not_found", -32001, 404),
        Cause::UnknownHandle(kind) if kind == CONTEXT => Code::InvalidParams.wording(),
        _ => jsonrpc::wording(rejection),
    };
    let metadata = profile_code.into_iter().fold(jsonrpc::references(rejection), |all, code| all.string("code", code));
    let domain = if (-32768..=-32000).contains(&code) { "a2a-protocol.org" } else { "hornwork" };
    let info = ObjectWriter::new()
        .string("@type", "type.googleapis.com/google.rpc.ErrorInfo")
        .string("reason", &reason.to_uppercase());
    let details = format!("[{}]", info.string("domain", domain).raw("metadata", &metadata.finish()).finish());
    let message = jsonrpc::message(rejection);
    let names_operation = ["/message", "/tasks", "/card", "/extendedAgentCard", "/.well-known/"]
        .iter()
        .any(|part| request.target.contains(part));
    if id.is_some() || (request.method == "POST" && !names_operation) {
        // The Python client reads no body of any other status than 200.
        let status = if jsonrpc::needs_its_status(rejection.cause) { status } else { 200 };
        return Response { status, body: jsonrpc::response(id, "error", &jsonrpc::error(code, &message, &details)) };
    }
    let error = ObjectWriter::new()
        .raw("code", &status.to_string())
        .string("status", status_name(status))
        .string("message", &message);
    let mut body = ObjectWriter::new().raw("error", &error.raw("details", &details).finish());
    if request.target.contains("/v1/") {
        // Clients of 0.3 each look somewhere else.
        let kind = if code == -32001 { "TaskNotFoundError" } else { reason };
        body = body.raw("code", &code.to_string()).string("message", &message).string("type", kind);
    }
    Response { status, body: body.finish() }
}

/// As in `google.rpc.Code`.
fn status_name(status: u16) -> &'static str {
    match status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        409 => "ABORTED",
        429 => "RESOURCE_EXHAUSTED",
        503 => "UNAVAILABLE",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    }
}
