//! Refusals as JSON-RPC errors.

use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value, quote};
use hornwork_plugin_sdk::{Cause, Refusal, Rejection, Response, header_values};

use crate::headers::{REVISIONS, SESSION_HEADER, STATELESS, VERSION_HEADER};
use crate::request::TASK;
use crate::{Call, Method};

/// The proxy's own codes lie outside the range that JSON-RPC and MCP reserve.
pub const DENIED: i32 = -31001;
const RATE_LIMITED: i32 = -31002;
const IDENTIFYING: i32 = -31003;
const UNAVAILABLE: i32 = -31004;
const FAILED: i32 = -31005;
const UNAUTHENTICATED: i32 = -31006;
const NOT_FOUND: i32 = -31007;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidRequest,
    InvalidParams,
    MissingMeta,
    HeaderMismatch,
    UnsupportedVersion,
    NoSuchEndpoint,
    SessionEnded,
    NotPinned,
}

/// Whether a status must be given even to a request that could be answered with 200.
#[derive(Clone, Copy)]
enum Status {
    Always(u16),
    /// Some clients end the whole session on any other status than 200.
    WithoutId(u16),
    WithoutSession(u16),
}

impl Code {
    pub const ALL: [Self; 8] = [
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

    fn wording(self) -> (&'static str, i32, Status) {
        match self {
            Self::InvalidRequest => ("invalid_request", -32600, Status::Always(400)),
            Self::InvalidParams => ("invalid_params", -32602, Status::WithoutId(400)),
            Self::MissingMeta => ("missing_meta", -32602, Status::Always(400)),
            Self::HeaderMismatch => ("header_mismatch", -32020, Status::Always(400)),
            Self::UnsupportedVersion => ("unsupported_version", -32022, Status::Always(400)),
            Self::NoSuchEndpoint => ("no_such_endpoint", NOT_FOUND, Status::Always(404)),
            Self::SessionEnded => ("session_ended", NOT_FOUND, Status::Always(404)),
            Self::NotPinned => ("not_pinned", DENIED, Status::WithoutId(403)),
        }
    }
}

/// The id of the refused request, if it is one that waits for an answer.
pub fn request_id<'a>(rejection: &Rejection<'a>) -> Option<Value<'a>> {
    let body = rejection.request.body.filter(|body| body.get("method").is_some())?;
    body.get("id").filter(|id| matches!(id.kind(), Kind::String | Kind::Number))
}

pub fn refuse(rejection: &Rejection) -> Response {
    let (request, id) = (rejection.request, request_id(rejection));
    let header = |name| header_values(request.headers, name).next();
    let method = request.body.and_then(|body| body.get("method")?.as_str()).map(Method::named);
    let (reason, code, status) = match rejection.cause {
        Cause::Protocol(name) => Code::ALL
            .into_iter()
            .find(|code| code.name() == name)
            .map_or((name.as_str(), -32602, Status::WithoutId(400)), |code| code.wording()),
        Cause::Denied if method == Some(Method::Other) && request.target.is_empty() => (
            "unknown_method",
            -32601,
            if header(VERSION_HEADER) == Some(STATELESS) { Status::Always(404) } else { Status::WithoutId(400) },
        ),
        Cause::Malformed if request.body.is_none() => ("malformed", -32700, Status::Always(400)),
        Cause::Malformed | Cause::BadDocument => ("malformed", -32602, Status::WithoutId(400)),
        Cause::TooLarge => ("too_large", -32600, Status::Always(413)),
        Cause::Unauthenticated => ("unauthenticated", UNAUTHENTICATED, Status::Always(401)),
        Cause::OutOfScope => ("insufficient_scope", UNAUTHENTICATED, Status::Always(403)),
        Cause::Misdirected => ("misdirected", DENIED, Status::Always(403)),
        Cause::UnknownHandle(kind) if kind == TASK => ("not_found", -32602, Status::WithoutId(404)),
        Cause::NotFound | Cause::UnknownHandle(_) => ("not_found", NOT_FOUND, Status::Always(404)),
        Cause::Denied if rejection.approval.is_some() => ("approval", DENIED, Status::WithoutId(403)),
        Cause::Denied | Cause::NotEnrolled | Cause::Replayed => ("denied", DENIED, Status::WithoutId(403)),
        Cause::Identifying => ("identifying", IDENTIFYING, Status::WithoutId(400)),
        Cause::RateLimited => ("rate_limited", RATE_LIMITED, Status::WithoutId(429)),
        Cause::Unavailable => ("unavailable", UNAVAILABLE, Status::WithoutSession(503)),
        Cause::Failed => ("failed", FAILED, Status::WithoutSession(502)),
    };
    let status = match (status, id, header(SESSION_HEADER)) {
        (Status::WithoutId(_), Some(_), _) | (Status::WithoutSession(_), Some(_), Some(_)) => 200,
        (Status::Always(status) | Status::WithoutId(status) | Status::WithoutSession(status), ..) => status,
    };
    let mut data = ObjectWriter::new().string("reason", reason).string("decision_id", rejection.decision_id);
    data = rejection.approval.into_iter().fold(data, |data, approval| data.string("approval_id", approval));
    if reason == Code::UnsupportedVersion.name() {
        data = data
            .raw("supported", &format!("[{}]", REVISIONS.map(quote).join(",")))
            .string("requested", header(VERSION_HEADER).unwrap_or_default());
    }
    // Most clients show only the message.
    let next = rejection
        .approval
        .map_or_else(|| format!("decision {}", rejection.decision_id), |approval| format!("approval {approval}"));
    let error = ObjectWriter::new()
        .raw("code", &code.to_string())
        .string("message", &format!("{} ({next})", rejection.detail))
        .raw("data", &data.finish());
    let body = ObjectWriter::new()
        .string("jsonrpc", "2.0")
        .raw("id", id.map_or("null", Value::raw))
        .raw("error", &error.finish());
    Response { status, body: body.finish() }
}
