//! Refusals, with the codes of §5.

use hornwork_a2a_core as a2a;
use hornwork_plugin_sdk::json::{ObjectWriter, Value};
use hornwork_plugin_sdk::{Cause, Misspelt, Refusal, Rejection, Response};

use crate::native;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    TrustInsufficient,
    IntentUnclear,
    CapabilityMismatch,
    Expired,
    AuthFailed,
}

impl Code {
    pub const ALL: [Self; 5] =
        [Self::TrustInsufficient, Self::IntentUnclear, Self::CapabilityMismatch, Self::Expired, Self::AuthFailed];

    pub fn name(self) -> &'static str {
        match self {
            Self::TrustInsufficient => "trust_insufficient",
            Self::IntentUnclear => "intent_unclear",
            Self::CapabilityMismatch => "capability_mismatch",
            Self::Expired => "expired",
            Self::AuthFailed => "auth_failed",
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal::new(self.name(), detail)
    }
}

/// An object's members, if it is there. Null counts as absent.
pub fn fields<'a, const N: usize>(
    object: Option<Value<'a>>,
    names: [&'static str; N],
) -> Result<[Option<Value<'a>>; N], Refusal> {
    hornwork_plugin_sdk::present_fields(object, names)
        .map_err(|Misspelt(name)| Code::IntentUnclear.because(format!("a member is another spelling of `{name}`")))
}

pub fn refuse(rejection: &Rejection) -> Response {
    let own = if let Cause::Protocol(name) = rejection.cause {
        Code::ALL.into_iter().find(|code| code.name() == name)
    } else {
        None
    };
    let (status, code) = match (own, rejection.cause) {
        (Some(own @ (Code::TrustInsufficient | Code::CapabilityMismatch)), _) => ("refused", own.name()),
        (Some(own), _) => ("error", own.name()),
        (_, Cause::Denied | Cause::OutOfScope | Cause::NotEnrolled | Cause::Misdirected) => {
            ("refused", Code::TrustInsufficient.name())
        }
        (_, Cause::Unauthenticated) => ("error", Code::AuthFailed.name()),
        // §5 has no code for a message that comes twice.
        (_, Cause::Stale | Cause::Replayed) => ("error", Code::Expired.name()),
        (_, Cause::RateLimited | Cause::Unavailable | Cause::Failed) => ("error", "overloaded"),
        (_, Cause::NotFound | Cause::UnknownHandle(_)) => ("error", Code::CapabilityMismatch.name()),
        (_, Cause::Identifying) => ("refused", Code::IntentUnclear.name()),
        (_, Cause::Protocol(_) | Cause::Malformed | Cause::TooLarge | Cause::BadDocument) => {
            ("error", Code::IntentUnclear.name())
        }
    };
    if !native::is_native(rejection.request) {
        let cause = match own {
            Some(Code::AuthFailed) => &Cause::Unauthenticated,
            Some(Code::TrustInsufficient) => &Cause::Denied,
            Some(Code::Expired) => &Cause::Stale,
            _ => rejection.cause,
        };
        return a2a::refuse(&Rejection { cause, ..*rejection }, Some(code));
    }
    let error = ObjectWriter::new()
        .string("code", code)
        .string("message", rejection.detail)
        .string("decision_id", rejection.decision_id);
    let error = rejection.approval.into_iter().fold(error, |error, approval| error.string("approval_id", approval));
    let sent = |name| rejection.request.body.and_then(|body| body.get(name)?.as_str());
    let body = ObjectWriter::new()
        .string("amp", "1.0")
        .string("id", rejection.decision_id)
        .string("in_reply_to", sent("id").unwrap_or_default())
        .raw("from", &ObjectWriter::new().string("id", rejection.agent).finish())
        .string("status", status)
        .raw("error", &error.finish())
        .string("timestamp", &jiff::Timestamp::from_millisecond(rejection.now).unwrap_or_default().to_string());
    let body = sent("trace_id").into_iter().fold(body, |body, trace| body.string("trace_id", trace));
    // AMP's SDKs mangle any other status.
    Response { status: 200, body: body.finish() }
}
