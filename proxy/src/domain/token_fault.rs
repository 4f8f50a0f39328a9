//! Why a bearer token does not count. Each message follows "the token".

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum TokenFault {
    #[error("is not sent as one `Authorization: Bearer` header")]
    Malformed,
    #[error("is no key's, and no issuer of this route vouches for it")]
    Unknown,
    #[error("is not signed by a key that its issuer publishes")]
    BadSignature,
    #[error("has expired, has no expiry, or is not valid yet")]
    Expired,
    #[error("has been revoked")]
    Revoked,
    #[error("is not active, its issuer says")]
    Inactive,
    #[error("is for another resource than this route's URL")]
    WrongAudience,
    #[error("is bound to a key, and the proxy cannot check that")]
    Bound,
    #[error("lacks the claim that names a peer, or fits none of its issuer's rules")]
    NoPeer,
}

impl TokenFault {
    pub fn code(self) -> &'static str {
        match self {
            Self::Malformed => "token_malformed",
            Self::Unknown => "token_unknown",
            Self::BadSignature => "token_bad_signature",
            Self::Expired => "token_expired",
            Self::Revoked => "token_revoked",
            Self::Inactive => "token_inactive",
            Self::WrongAudience => "token_wrong_audience",
            Self::Bound => "token_bound",
            Self::NoPeer => "token_no_peer",
        }
    }
}
