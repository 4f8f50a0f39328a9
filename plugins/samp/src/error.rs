//! Error codes (§8.4), their statuses (§10.1.4) and the error envelope (§8.3).

use hornwork_plugin_sdk::json::{ObjectWriter, Value};
use hornwork_plugin_sdk::{Cause, Refusal, Rejection, Response};

use crate::pdu::{self, Draft, Operation};

const NIL_UUID: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    MalformedPdu,
    UnknownType,
    InvalidValue,
    SchemaMismatch,
    VersionUnsupported,
    ProfileInvalid,
    AuthFailed,
    ReplayDetected,
    UnknownField,
    ExecDisabled,
    ConfigDisabled,
    PolicyDenied,
    RateLimited,
    BackPressure,
    BootstrapFailed,
    InternalError,
}

impl Code {
    pub const ALL: [Self; 16] = [
        Self::MalformedPdu,
        Self::UnknownType,
        Self::InvalidValue,
        Self::SchemaMismatch,
        Self::VersionUnsupported,
        Self::ProfileInvalid,
        Self::AuthFailed,
        Self::ReplayDetected,
        Self::UnknownField,
        Self::ExecDisabled,
        Self::ConfigDisabled,
        Self::PolicyDenied,
        Self::RateLimited,
        Self::BackPressure,
        Self::BootstrapFailed,
        Self::InternalError,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|code| code.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.name_and_status().0
    }

    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal::new(self.name(), detail)
    }

    fn name_and_status(self) -> (&'static str, u16) {
        match self {
            Self::MalformedPdu => ("malformed_pdu", 400),
            Self::UnknownType => ("unknown_type", 400),
            Self::InvalidValue => ("invalid_value", 400),
            Self::SchemaMismatch => ("schema_mismatch", 400),
            Self::VersionUnsupported => ("version_unsupported", 400),
            Self::ProfileInvalid => ("profile_invalid", 400),
            Self::AuthFailed => ("auth_failed", 401),
            Self::ReplayDetected => ("replay_detected", 409),
            Self::UnknownField => ("unknown_field", 400),
            Self::ExecDisabled => ("exec_disabled", 403),
            Self::ConfigDisabled => ("config_disabled", 403),
            Self::PolicyDenied => ("policy_denied", 403),
            Self::RateLimited => ("rate_limited", 429),
            Self::BackPressure => ("back_pressure", 503),
            Self::BootstrapFailed => ("bootstrap_failed", 403),
            Self::InternalError => ("internal_error", 500),
        }
    }
}

pub fn envelope(rejection: &Rejection) -> Response {
    let (code, status) = code_and_status(rejection.cause);
    let error = ObjectWriter::new()
        .string("code", code)
        .string("detail", rejection.detail)
        .string("timestamp", &pdu::timestamp(rejection.now))
        .string("decision_id", rejection.decision_id);
    let next_steps = [("challenge_ref", rejection.challenge), ("approval_id", rejection.approval)];
    let error = next_steps
        .into_iter()
        .filter_map(|(name, id)| Some((name, id?)))
        .fold(error, |error, (name, id)| error.string(name, id))
        .finish();
    // Only values of a known form are echoed, and the agent's id only to a caller who already knew it.
    let sent = |name| rejection.request.body.and_then(|body| body.get(name)).and_then(Value::as_str);
    let draft = Draft {
        operation: sent("type").and_then(Operation::named).unwrap_or(Operation::Query),
        direction: "error",
        agent_id: sent("agent_id").filter(|agent| *agent == rejection.agent).unwrap_or("unknown"),
        request_id: sent("request_id").filter(|id| pdu::is_uuid(id)).unwrap_or(NIL_UUID),
        now: rejection.now,
        payload: &ObjectWriter::new().raw("error", &error).finish(),
    };
    Response { status, body: draft.write() }
}

fn code_and_status(cause: &Cause) -> (&'static str, u16) {
    let code = match cause {
        Cause::TooLarge => return (Code::MalformedPdu.name(), 413),
        Cause::NotFound | Cause::Misdirected | Cause::UnknownHandle(_) => return (Code::InvalidValue.name(), 404),
        Cause::Protocol(name) if name == NO_SUCH_ENDPOINT => return (Code::InvalidValue.name(), 404),
        Cause::Protocol(name) => Code::named(name).unwrap_or(Code::InternalError),
        Cause::Malformed => Code::MalformedPdu,
        Cause::Unauthenticated => Code::AuthFailed,
        Cause::Replayed | Cause::Stale => Code::ReplayDetected,
        Cause::Denied | Cause::OutOfScope | Cause::Identifying => Code::PolicyDenied,
        Cause::BadDocument => Code::ProfileInvalid,
        Cause::NotEnrolled => Code::BootstrapFailed,
        Cause::RateLimited => Code::RateLimited,
        Cause::Unavailable => Code::BackPressure,
        Cause::Failed => Code::InternalError,
    };
    code.name_and_status()
}

/// §10.1.4 has a status for an unknown endpoint, but §8.4 has no code for one.
pub const NO_SUCH_ENDPOINT: &str = "no_such_endpoint";
