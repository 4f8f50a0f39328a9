//! Who sent a message: HMAC-SHA256 over canonical JSON, a bearer token, or a client certificate.

mod bearer;
mod card_key;
mod certificate;
mod keys;
mod message;

pub use bearer::{KEY_PREFIX, TokenDigest, bearer_token, new_token, token_digest};
pub use card_key::CardKey;
pub use certificate::ClientCertificate;
pub use keys::{Key, identify};
pub use message::{Message, Signer};

/// What a request has shown.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Shown {
    pub proof: Option<Proof>,
    pub certificate: bool,
}

/// What a request itself can carry.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    Hmac,
    Bearer,
    OAuth,
    Signature,
}

impl Shown {
    pub const COMBINATIONS: usize = 10;

    pub fn only(proof: Proof) -> Self {
        Self { proof: Some(proof), certificate: false }
    }

    /// A number below [`Self::COMBINATIONS`].
    pub fn number(self) -> usize {
        self.proof.map_or(0, |proof| 1 + proof as usize) * 2 + usize::from(self.certificate)
    }

    pub fn names(self) -> Vec<String> {
        let proof = self.proof.map(|proof| match proof {
            Proof::Hmac => "hmac",
            Proof::Bearer => "bearer",
            Proof::OAuth => "oauth",
            Proof::Signature => "signature",
        });
        proof.into_iter().chain(self.certificate.then_some("certificate")).map(str::to_owned).collect()
    }
}
