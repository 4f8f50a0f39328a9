//! Who sent a message: HMAC-SHA256 over canonical JSON, or a client certificate.

mod certificate;
mod keys;
mod message;

pub use certificate::ClientCertificate;
pub use keys::{Key, identify};
pub use message::{Message, Signer};

/// What a request has shown.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Shown {
    pub hmac: bool,
    pub certificate: bool,
}

impl Shown {
    pub const HMAC: Self = Self { hmac: true, certificate: false };

    pub fn names(self) -> Vec<String> {
        [(self.hmac, "hmac"), (self.certificate, "certificate")]
            .iter()
            .filter(|(shown, _)| *shown)
            .map(|(_, name)| (*name).to_owned())
            .collect()
    }
}
