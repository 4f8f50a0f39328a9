//! Why evidence does not count. Each message follows "the evidence".

#[derive(Debug, thiserror::Error)]
pub enum EvidenceFault {
    #[error("is missing; send it with evidence that quotes the challenge")]
    Missing,
    #[error("is not enough for policy: it must allow, quote the challenge, and come from the issuers asked for")]
    Insufficient,
    #[error("denies this")]
    Denies,
    #[error("has more than 8 pieces")]
    TooMuch,
    #[error("is in a format that no issuer is configured for")]
    Unsupported,
    /// The validator's reason may quote the evidence, so only its sender gets it.
    #[error("could not be verified")]
    Unverified(String),
    #[error("is not from an issuer that is trusted for this agent")]
    UnknownIssuer,
    #[error("is for another {binding}")]
    Wrong { binding: String, code: String },
    #[error("is not about what its wrapper says")]
    Misquoted,
    #[error("is not bound to a request and an action")]
    Unbound,
    #[error("has expired, or is older than its issuer's max_age")]
    Expired,
    #[error("is dated in the future")]
    Premature,
    #[error("has been used before")]
    Reused,
    #[error("quotes a challenge that is unknown, expired, used, or for another request")]
    BadChallenge,
    #[error("has pieces whose findings contradict each other")]
    Contradictory,
    #[error("is at a URL that may not be fetched: {0}")]
    NotFetched(String),
    #[error("could not be fetched: {0}")]
    Unreachable(String),
    #[error("does not match the digest in its reference")]
    WrongDigest,
}

impl EvidenceFault {
    /// `binding` is a name that a plugin declared.
    pub fn wrong(binding: &str) -> Self {
        Self::Wrong { binding: binding.to_owned(), code: format!("evidence_wrong_{binding}") }
    }

    pub fn code(&self) -> &str {
        match self {
            Self::Missing => "evidence_missing",
            Self::Insufficient => "evidence_insufficient",
            Self::Denies => "evidence_denies",
            Self::TooMuch => "evidence_too_much",
            Self::Unsupported => "evidence_unsupported",
            Self::Unverified(_) => "evidence_unverified",
            Self::UnknownIssuer => "evidence_unknown_issuer",
            Self::Wrong { code, .. } => code,
            Self::Misquoted => "evidence_misquoted",
            Self::Unbound => "evidence_unbound",
            Self::Expired => "evidence_expired",
            Self::Premature => "evidence_premature",
            Self::Reused => "evidence_reused",
            Self::BadChallenge => "evidence_bad_challenge",
            Self::Contradictory => "evidence_contradictory",
            Self::NotFetched(_) => "evidence_url_refused",
            Self::Unreachable(_) => "evidence_unreachable",
            Self::WrongDigest => "evidence_digest_mismatch",
        }
    }
}
