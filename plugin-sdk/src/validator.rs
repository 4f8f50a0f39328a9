//! The `validator` world as a Rust trait.

use hornwork_json::{Document, Value};

use crate::bindings::hornwork::plugin::types::Json;
use crate::validator_bindings::exports::hornwork::plugin::reader;
use crate::validator_bindings::hornwork::plugin::host;
use crate::{Algorithm, Attestation, Misspelt, ValidatorDescription};

/// Reads one format of evidence.
pub trait Validator {
    fn manifest() -> ValidatorDescription;

    /// Reports what the issuer signed, and nothing else. The host compares that with the request and the clock.
    ///
    /// The error is for the sender only.
    fn validate(host: &impl Host, evidence: Value) -> Result<Attestation, String>;
}

/// What the host does for a validator. The `testing` feature has a stand-in for native tests.
pub trait Host {
    /// SHA-256.
    fn digest(&self, data: &[u8]) -> Vec<u8>;

    /// The RFC 8785 form of `value`, without the named top-level member.
    fn canonicalize(&self, value: Value, without: Option<&str>) -> Result<String, String>;

    /// Parses JSON as strictly as a message.
    fn parse(&self, bytes: &[u8]) -> Result<Document, String>;

    /// Checks a signature against the operator's trust anchors with this issuer id, or against all of them.
    fn verify(
        &self,
        issuer: Option<&str>,
        algorithm: Algorithm,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), String>;
}

pub(crate) const UNVERIFIED: &str = "the signature is not that of a trusted issuer";

impl From<Misspelt> for String {
    fn from(Misspelt(name): Misspelt) -> Self {
        format!("a member is another spelling of `{name}`")
    }
}

impl<V: Validator> reader::Guest for V {
    fn manifest() -> ValidatorDescription {
        <V as Validator>::manifest()
    }

    fn validate(evidence: Json) -> Result<Attestation, String> {
        <V as Validator>::validate(&Imports, open(evidence).root())
    }
}

struct Imports;

impl Host for Imports {
    fn digest(&self, data: &[u8]) -> Vec<u8> {
        host::digest(data)
    }

    fn canonicalize(&self, value: Value, without: Option<&str>) -> Result<String, String> {
        host::canonicalize(value.raw(), without)
    }

    fn parse(&self, bytes: &[u8]) -> Result<Document, String> {
        host::parse(bytes).map(open)
    }

    fn verify(
        &self,
        issuer: Option<&str>,
        algorithm: Algorithm,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), String> {
        if host::verify(issuer, algorithm, message, signature) { Ok(()) } else { Err(UNVERIFIED.to_owned()) }
    }
}

fn open(json: Json) -> Document {
    Document::from_parts(json.text, json.unescaped.unwrap_or_default(), json.index)
}
