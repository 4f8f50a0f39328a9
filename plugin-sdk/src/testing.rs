//! Runs a validator under plain `cargo test`.

use std::cell::RefCell;

use hornwork_json::{Canonical, Document, Value};
use sha2::{Digest, Sha256};

use crate::validator::UNVERIFIED;
use crate::{Algorithm, Attestation, Host, Validator};

/// Parses and canonicalizes as the proxy does. It holds no keys: it gives every signature one answer, and
/// records what it was asked.
pub struct TestHost {
    accepts: bool,
    verifications: RefCell<Vec<Verification>>,
}

/// One call of [`Host::verify`].
#[derive(Clone, Debug, PartialEq)]
pub struct Verification {
    pub issuer: Option<String>,
    pub algorithm: Algorithm,
    pub message: Vec<u8>,
    pub signature: Vec<u8>,
}

impl TestHost {
    pub fn accepting() -> Self {
        Self { accepts: true, verifications: RefCell::default() }
    }

    pub fn refusing() -> Self {
        Self { accepts: false, verifications: RefCell::default() }
    }

    /// Hands a JSON text to `V`.
    pub fn validate<V: Validator>(&self, evidence: &str) -> Result<Attestation, String> {
        V::validate(self, self.parse(evidence.as_bytes())?.root())
    }

    pub fn verifications(&self) -> Vec<Verification> {
        self.verifications.borrow().clone()
    }
}

impl Host for TestHost {
    fn digest(&self, data: &[u8]) -> Vec<u8> {
        Sha256::digest(data).to_vec()
    }

    fn canonicalize(&self, value: Value, without: Option<&str>) -> Result<String, String> {
        let canonical = without.map_or_else(|| value.canonical(), |name| Canonical::without(value, name));
        canonical.map_err(|error| error.to_string())
    }

    fn parse(&self, bytes: &[u8]) -> Result<Document, String> {
        Document::parse(bytes).map_err(|error| error.to_string())
    }

    fn verify(
        &self,
        issuer: Option<&str>,
        algorithm: Algorithm,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), String> {
        self.verifications.borrow_mut().push(Verification {
            issuer: issuer.map(str::to_owned),
            algorithm,
            message: message.to_vec(),
            signature: signature.to_vec(),
        });
        if self.accepts { Ok(()) } else { Err(UNVERIFIED.to_owned()) }
    }
}
