//! Refusals as JSON-RPC errors.

use hornwork_jsonrpc::{self as jsonrpc, DENIED, NOT_FOUND, Wording};
use hornwork_plugin_sdk::json::quote;
use hornwork_plugin_sdk::{Cause, Refusal, Rejection, Response, header_values};

use crate::headers::{REVISIONS, SESSION_HEADER, STATELESS, VERSION_HEADER};
use crate::request::TASK;
use crate::{Call, Method};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidRequest,
    InvalidParams,
    MissingMeta,
    HeaderMismatch,
    UnsupportedVersion,
    UnknownMethod,
    NoSuchEndpoint,
    SessionEnded,
    NotPinned,
}

impl Code {
    pub const ALL: [Self; 9] = [
        Self::UnknownMethod,
        Self::InvalidRequest,
        Self::InvalidParams,
        Self::MissingMeta,
        Self::HeaderMismatch,
        Self::UnsupportedVersion,
        Self::NoSuchEndpoint,
        Self::SessionEnded,
        Self::NotPinned,
    ];

    pub fn name(self) -> &'static str {
        self.wording().0
    }

    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal::new(self.name(), detail)
    }

    /// For a lookup that found nothing. After a 404, the client must start a new session.
    pub fn for_lookup(call: &Call, status: u16, detail: &str) -> Refusal {
        match (status, call.session) {
            (404, Some(_)) => Self::SessionEnded.because("there is no such session"),
            _ => Self::InvalidParams.because(detail),
        }
    }

    fn wording(self) -> Wording<'static> {
        match self {
            Self::InvalidRequest => ("invalid_request", -32600, 400),
            Self::InvalidParams => ("invalid_params", -32602, 400),
            Self::MissingMeta => ("missing_meta", -32602, 400),
            Self::HeaderMismatch => ("header_mismatch", -32020, 400),
            Self::UnsupportedVersion => ("unsupported_version", -32022, 400),
            Self::UnknownMethod => ("unknown_method", -32601, 404),
            Self::NoSuchEndpoint => ("no_such_endpoint", NOT_FOUND, 404),
            Self::SessionEnded => ("session_ended", NOT_FOUND, 404),
            Self::NotPinned => ("not_pinned", DENIED, 403),
        }
    }
}

pub fn refuse(rejection: &Rejection) -> Response {
    let (request, id) = (rejection.request, jsonrpc::request_id(rejection));
    let header = |name| header_values(request.headers, name).next();
    let method = request.body.and_then(|body| body.get("method")?.as_str()).map(Method::named);
    let own = match rejection.cause {
        Cause::Protocol(name) => Code::ALL.into_iter().find(|code| code.name() == name),
        Cause::Denied if method == Some(Method::Other) && request.target.is_empty() => Some(Code::UnknownMethod),
        _ => None,
    };
    let (reason, code, status) = match (own, rejection.cause) {
        (Some(own), _) => own.wording(),
        (_, Cause::UnknownHandle(kind)) if kind == TASK => ("not_found", -32602, 404),
        _ => jsonrpc::wording(rejection),
    };
    // Some clients end the whole session on any other status than 200.
    let can_be_200 = match (own, rejection.cause) {
        (Some(Code::UnknownMethod), _) => header(VERSION_HEADER) != Some(STATELESS),
        (Some(own), _) => matches!(own, Code::InvalidParams | Code::NotPinned),
        (_, Cause::UnknownHandle(kind)) => kind == TASK,
        (_, Cause::Unavailable | Cause::Failed) => header(SESSION_HEADER).is_some(),
        (_, cause) => !jsonrpc::needs_its_status(cause) && *cause != Cause::NotFound,
    };
    let mut data = jsonrpc::references(rejection).string("reason", reason);
    if own == Some(Code::UnsupportedVersion) {
        data = data
            .raw("supported", &format!("[{}]", REVISIONS.map(quote).join(",")))
            .string("requested", header(VERSION_HEADER).unwrap_or_default());
    }
    let body = jsonrpc::response(id, "error", &jsonrpc::error(code, &jsonrpc::message(rejection), &data.finish()));
    Response { status: if can_be_200 && id.is_some() { 200 } else { status }, body }
}
