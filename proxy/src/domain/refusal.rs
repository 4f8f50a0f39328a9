//! Every reason to refuse a message. None holds text that a caller chose.

use std::sync::Arc;
use std::time::Duration;

use hornwork_json::{InexactNumber, ParseError};

use super::{EvidenceFault, Name, TokenFault};

pub type RuleId = Arc<str>;
pub type Rules = Arc<[RuleId]>;

/// `Display` is the operator's explanation, for the audit record.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("too many connections are open (limits.connections)")]
    TooManyConnections,
    #[error("too many WebSockets are open (limits.websockets)")]
    TooManySockets,
    #[error("too many streams are open (limits.open_streams, limits.streams_per_peer)")]
    TooManyStreams,
    #[error("the Host is not one of the proxy's names (listen.public_url, listen.other_hosts)")]
    ForeignHost,
    #[error("the Origin is neither the proxy's own nor one of the route's `origins`")]
    ForeignOrigin,
    #[error("this route needs a credential, such as `Authorization: Bearer <token>`")]
    NoCredential,
    #[error("the token {0}")]
    Token(#[from] TokenFault),
    /// The scopes, with spaces between them.
    #[error("the token needs the scope `{0}`")]
    OutOfScope(String),
    #[error("the token's issuer could not be asked: {0}")]
    IssuerUnavailable(String),
    #[error("an operator has quarantined the caller")]
    PeerQuarantined,
    /// `place` may hold a name that the caller chose, so only the caller gets it.
    #[error("the scrubber found what may not pass: {kinds}")]
    Identifying { kinds: String, place: String },
    #[error("the argument `{0}` must be {1}, under one spelling of its name")]
    BadArgument(Name, &'static str),
    #[error("the agent could not be asked about this request: {0}")]
    LookupFailed(String),
    #[error("the URL is not among the `callbacks` of this peer or route: {0}")]
    Callback(String),
    #[error("the sender's id is not one that this credential or key may use")]
    ForeignIdentity,
    #[error("a signature does not verify")]
    BadSignature,
    #[error("the sender's manifest could not be fetched: {0}")]
    ManifestUnfetched(String),
    #[error("too many senders' manifests are being fetched (manifests.fetches_per_second)")]
    TooManyFetches,
    #[error("the caller hung up")]
    CallerGone,
    #[error("it is compressed, although the proxy asked for `identity`; turn compression off in the upstream")]
    Compressed,
    #[error("it is a redirect to somewhere outside the upstream's URL")]
    ForeignRedirect,
    #[error("it refuses the proxy's credential; check the route's `upstream.token_file`")]
    UpstreamUnauthenticated,
    #[error("a reload gave the route another plugin or agent, or `args` that this request can no longer be read for")]
    RouteChanged,
    #[error("too many requests are in flight (limits.requests)")]
    TooManyRequests,
    #[error("too many bodies are still arriving, from this source or in all (limits.arriving_size)")]
    TooManyBodies,
    #[error("the path is ambiguous: it has a dot segment, an empty segment, `;`, `\\` or a needless escape")]
    AmbiguousPath,
    #[error("the request names no host, or more than one")]
    AmbiguousHost,
    #[error("no route has this host and path")]
    NoRoute,
    #[error("the body is larger than {0} bytes (body_size)")]
    BodyTooLarge(usize),
    #[error("the body did not arrive within {0:?} (limits.body_timeout)")]
    BodyTooSlow(Duration),
    #[error("the body ended early or was badly framed")]
    BodyBroken,
    #[error("the body must have one Content-Type, application/json, and no other encoding than UTF-8")]
    NotJson,
    #[error("the body is not strict JSON: {0}")]
    InvalidJson(#[from] ParseError),
    #[error(transparent)]
    InexactNumber(#[from] InexactNumber),
    #[error("the body must be a JSON object with the member `{0}`")]
    MissingMember(String),
    #[error("`{0}` must be an RFC 3339 time in UTC, ending in Z")]
    BadTimestamp(String),
    #[error("the timestamp is more than {0:?} from the proxy's clock (replay.window)")]
    StaleTimestamp(Duration),
    #[error("the tag is missing, or is not 64 lower-case hex digits")]
    MissingTag,
    #[error("the key id is unknown, or none was given and no key or too many fit")]
    UnknownKey,
    #[error("key `{0}` is outside its not_before and not_after")]
    KeyNotCurrent(Name),
    #[error("the tag does not match")]
    BadTag,
    #[error("the message names an agent that is not this route's or fleet's")]
    WrongAgent,
    #[error("the credential may not name this agent")]
    KeyNotForAgent,
    #[error("no client certificate names a peer")]
    UnknownCertificate,
    #[error("the certificate and the key belong to different peers")]
    MixedCredentials,
    #[error("this WebSocket already carries another manager and agent")]
    OtherPair,
    #[error("a reply came that answers no request")]
    StrayReply,
    #[error("the WebSocket handshake is malformed, or this route takes none")]
    BadUpgrade,
    /// The problems may quote the document, so only its sender gets them.
    #[error("the announced profile is invalid")]
    BadDocument(String),
    #[error("the agent cannot enrol: {0}")]
    NotEnrolled(String),
    #[error("the fleet has as many agents as its `{0}` allows")]
    EnrolmentQuota(&'static str),
    #[error("the agent was restricted while this was being judged")]
    TrustChanged,
    #[error("the evidence {0}")]
    Evidence(#[from] EvidenceFault),
    #[error("this needs approval; send it again once that is granted")]
    ApprovalNeeded,
    #[error("an approver has denied this")]
    ApprovalDenied,
    #[error("another request has just used this approval")]
    ApprovalUsed,
    #[error("too many approvals are waiting (approvals.per_peer)")]
    TooManyApprovals,
    #[error("the caller sends faster than its rate_per_second")]
    RateLimited(Duration),
    /// `detail` may describe the payload, so only the caller gets it.
    #[error("the plugin refused it as {code}")]
    Protocol { code: String, detail: String },
    #[error("this id was already used")]
    ReplayedId,
    #[error("this message was already forwarded, and its reply is not known; it will not run again")]
    ReplyGone,
    #[error("the message is as old as ids that have been forgotten; it needs a new id and a later timestamp")]
    BeforeMemory,
    #[error("an earlier copy of this message is still being served")]
    TwinTimeout,
    #[error("no policy permits this")]
    NoPermit,
    #[error("a policy forbids this")]
    Forbidden(Rules),
    #[error("a policy failed to evaluate")]
    RuleFailed(Rules),
    #[error("there is no such {0}")]
    UnknownHandle(String),
    #[error("it hands out an id that another caller holds; the agent must not use an id twice, even after a restart")]
    HandleTaken,
    #[error("the agent's limit `{0}` is reached")]
    LimitReached(String, Duration),
    #[error("the replay ledger has no room for this sender (replay.max_ids, replay.max_durable_records)")]
    LedgerFull,
    #[error("the state store cannot be written")]
    StoreUnavailable,
    #[error("the audit log is full or cannot be written")]
    AuditUnavailable,
    #[error("plugin `{0}` {1}")]
    Plugin(Name, PluginFault),
    #[error("too many requests are in flight to this upstream (upstream.requests)")]
    UpstreamBusy,
    #[error("the upstream could not be reached: {0}")]
    UpstreamUnreachable(String),
    #[error("the upstream gave no complete reply: {0}")]
    UpstreamFailed(String),
    #[error("the upstream's reply, with status {0}, was withheld: {1}{hint}", hint = secret_hint(.1))]
    BadReply(u16, Box<Refusal>),
}

#[derive(Debug, thiserror::Error)]
pub enum PluginFault {
    #[error("ran past its time limit of {0:?}")]
    Time(Duration),
    #[error("went past its memory limit of {0} bytes")]
    Memory(usize),
    #[error("answered with more than its output limit of {0} bytes")]
    Output(usize),
    #[error("is busy with as many slow calls as its calls_at_once allows")]
    Busy,
    #[error("trapped: {0}")]
    Trap(String),
    #[error("gave a malformed answer: {0}")]
    Malformed(&'static str),
}

/// What a caller is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Protocol,
    Malformed,
    TooLarge,
    NotFound,
    Unauthenticated,
    Replayed,
    Stale,
    Denied,
    OutOfScope,
    Misdirected,
    Identifying,
    UnknownHandle,
    BadDocument,
    NotEnrolled,
    RateLimited,
    /// Nothing reached the agent.
    Unavailable,
    Failed,
}

impl Refusal {
    /// The audit record's `cause`.
    pub fn code(&self) -> &str {
        self.code_and_class().0
    }

    pub fn class(&self) -> Class {
        self.code_and_class().1
    }

    /// Whether a test came out against the caller, rather than could not be made.
    pub fn is_verdict(&self) -> bool {
        matches!(self.class(), Class::Denied | Class::UnknownHandle)
    }

    /// The caller's explanation, which says nothing of keys, rules or the network behind the proxy.
    pub fn for_caller(&self) -> String {
        match self {
            Self::Protocol { detail, .. } | Self::BadDocument(detail) => detail.clone(),
            Self::Evidence(EvidenceFault::Unverified(why)) => format!("{self}: {why}"),
            Self::Evidence(EvidenceFault::Unreachable(_)) => "the evidence could not be fetched".into(),
            Self::Identifying { place, .. } if !place.is_empty() => format!("{self}, in {place}"),
            Self::Token(
                TokenFault::Unknown | TokenFault::BadSignature | TokenFault::Revoked | TokenFault::Inactive,
            ) => "the token is not valid".into(),
            Self::ManifestUnfetched(_) => "the sender's manifest is not pinned, and could not be fetched".into(),
            Self::IssuerUnavailable(_) => "the token could not be checked; try again".into(),
            Self::LookupFailed(_) => "the agent could not be asked about this request; it was not sent".into(),
            Self::UnknownKey | Self::KeyNotCurrent(_) | Self::BadTag => "the key id or the tag is not valid".into(),
            Self::NoPermit | Self::Forbidden(_) | Self::RuleFailed(_) => "policy does not allow this".into(),
            Self::HandleTaken => "it hands out an id that cannot be used".into(),
            Self::UpstreamUnreachable(_) => "the agent could not be reached; nothing was sent".into(),
            Self::UpstreamFailed(_) => "the agent gave no complete reply; the request may have run".into(),
            Self::BadReply(_, why) if why.class() == Class::Unauthenticated => {
                "the request may have run, but the agent's reply failed authentication".into()
            }
            Self::BadReply(_, why) => {
                format!("the request may have run, but its reply was withheld: {}", why.for_caller())
            }
            _ => self.to_string(),
        }
    }

    pub fn rules(&self) -> Option<Rules> {
        match self {
            Self::Forbidden(rules) | Self::RuleFailed(rules) => Some(rules.clone()),
            Self::NoPermit => Some(Rules::default()),
            Self::BadReply(_, why) => why.rules(),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::RateLimited(wait) | Self::LimitReached(_, wait) => Some(*wait),
            _ => (self.class() == Class::Unavailable).then_some(Duration::from_secs(1)),
        }
    }

    fn code_and_class(&self) -> (&str, Class) {
        match self {
            Self::TooManyConnections => ("too_many_connections", Class::Unavailable),
            Self::TooManySockets => ("too_many_websockets", Class::Unavailable),
            Self::TooManyStreams => ("too_many_streams", Class::Unavailable),
            Self::ForeignHost => ("foreign_host", Class::Misdirected),
            Self::ForeignOrigin => ("foreign_origin", Class::Misdirected),
            Self::NoCredential => ("no_credential", Class::Unauthenticated),
            Self::Token(fault) => (fault.code(), Class::Unauthenticated),
            Self::OutOfScope(_) => ("out_of_scope", Class::OutOfScope),
            Self::IssuerUnavailable(_) => ("issuer_unavailable", Class::Unavailable),
            Self::PeerQuarantined => ("peer_quarantined", Class::Denied),
            Self::Identifying { .. } => ("identifying", Class::Identifying),
            Self::BadArgument(..) => ("bad_argument", Class::Malformed),
            Self::LookupFailed(_) => ("lookup_failed", Class::Unavailable),
            Self::Callback(_) => ("callback_refused", Class::Denied),
            Self::ForeignIdentity => ("foreign_identity", Class::Unauthenticated),
            Self::BadSignature => ("bad_signature", Class::Unauthenticated),
            Self::ManifestUnfetched(_) => ("manifest_unfetched", Class::Unauthenticated),
            Self::TooManyFetches => ("too_many_fetches", Class::Unavailable),
            Self::CallerGone => ("caller_gone", Class::Malformed),
            Self::Compressed => ("compressed", Class::Failed),
            Self::ForeignRedirect => ("foreign_redirect", Class::Failed),
            Self::UpstreamUnauthenticated => ("upstream_unauthenticated", Class::Failed),
            Self::RouteChanged => ("route_changed", Class::Denied),
            Self::TooManyRequests => ("too_many_requests", Class::Unavailable),
            Self::TooManyBodies => ("too_many_bodies", Class::Unavailable),
            Self::AmbiguousPath => ("ambiguous_path", Class::Malformed),
            Self::AmbiguousHost => ("ambiguous_host", Class::Malformed),
            Self::NoRoute => ("no_route", Class::NotFound),
            Self::BodyTooLarge(_) => ("body_too_large", Class::TooLarge),
            Self::BodyTooSlow(_) => ("body_too_slow", Class::Malformed),
            Self::BodyBroken => ("body_broken", Class::Malformed),
            Self::NotJson => ("not_json", Class::Malformed),
            Self::InvalidJson(_) => ("invalid_json", Class::Malformed),
            Self::InexactNumber(_) => ("inexact_number", Class::Malformed),
            Self::MissingMember(_) => ("missing_member", Class::Malformed),
            Self::BadTimestamp(_) => ("bad_timestamp", Class::Malformed),
            Self::StaleTimestamp(_) => ("stale_timestamp", Class::Stale),
            Self::MissingTag => ("missing_tag", Class::Unauthenticated),
            Self::UnknownKey => ("unknown_key", Class::Unauthenticated),
            Self::KeyNotCurrent(_) => ("key_not_current", Class::Unauthenticated),
            Self::BadTag => ("bad_tag", Class::Unauthenticated),
            Self::WrongAgent => ("wrong_agent", Class::NotFound),
            Self::KeyNotForAgent => ("key_not_for_agent", Class::Denied),
            Self::UnknownCertificate => ("unknown_certificate", Class::Unauthenticated),
            Self::MixedCredentials => ("mixed_credentials", Class::Unauthenticated),
            Self::OtherPair => ("other_pair", Class::Denied),
            Self::StrayReply => ("stray_reply", Class::Malformed),
            Self::BadUpgrade => ("bad_upgrade", Class::Malformed),
            Self::BadDocument(_) => ("bad_profile", Class::BadDocument),
            Self::NotEnrolled(_) => ("not_enrolled", Class::NotEnrolled),
            Self::EnrolmentQuota(_) => ("enrolment_quota", Class::RateLimited),
            Self::TrustChanged => ("trust_changed", Class::Denied),
            Self::Evidence(fault @ EvidenceFault::Unreachable(_)) => (fault.code(), Class::Unavailable),
            Self::Evidence(fault) => (fault.code(), Class::Denied),
            Self::ApprovalNeeded => ("approval_needed", Class::Denied),
            Self::ApprovalDenied => ("approval_denied", Class::Denied),
            Self::ApprovalUsed => ("approval_used", Class::Denied),
            Self::TooManyApprovals => ("too_many_approvals", Class::RateLimited),
            Self::RateLimited(_) => ("rate_limited", Class::RateLimited),
            Self::Protocol { code, .. } => (code, Class::Protocol),
            Self::ReplayedId => ("replayed_id", Class::Replayed),
            Self::ReplyGone => ("reply_gone", Class::Replayed),
            Self::BeforeMemory => ("before_memory", Class::Replayed),
            Self::TwinTimeout => ("twin_timeout", Class::Unavailable),
            Self::NoPermit => ("no_permit", Class::Denied),
            Self::Forbidden(_) => ("forbidden", Class::Denied),
            Self::RuleFailed(_) => ("rule_failed", Class::Denied),
            Self::UnknownHandle(_) => ("unknown_handle", Class::UnknownHandle),
            Self::HandleTaken => ("handle_taken", Class::Failed),
            Self::LimitReached(..) => ("limit_reached", Class::RateLimited),
            Self::LedgerFull => ("ledger_full", Class::Unavailable),
            Self::StoreUnavailable => ("store_unavailable", Class::Unavailable),
            Self::AuditUnavailable => ("audit_unavailable", Class::Unavailable),
            Self::Plugin(_, PluginFault::Busy) => ("plugin_busy", Class::Unavailable),
            Self::Plugin(..) => ("plugin_fault", Class::Failed),
            Self::UpstreamBusy => ("upstream_busy", Class::Unavailable),
            Self::UpstreamUnreachable(_) => ("upstream_unreachable", Class::Unavailable),
            Self::UpstreamFailed(_) => ("upstream_failed", Class::Failed),
            Self::BadReply(_, why) if matches!(**why, Self::Plugin(..)) => ("plugin_fault", Class::Failed),
            Self::BadReply(_, why) if why.class() == Class::Denied => ("reply_denied", Class::Denied),
            Self::BadReply(..) => ("bad_reply", Class::Failed),
        }
    }
}

fn secret_hint(why: &Refusal) -> &'static str {
    match why.class() {
        Class::Unauthenticated => "; check that the agent has the route's upstream secret and key_id",
        _ => "",
    }
}
