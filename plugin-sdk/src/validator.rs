//! The `validator` world as a Rust trait.

use std::ops::Range;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hornwork_json::{Document, Value};

use crate::bindings::hornwork::plugin::types::Json;
use crate::validator_bindings::exports::hornwork::plugin::reader;
use crate::validator_bindings::hornwork::plugin::host;
use crate::{
    Algorithm, Attestation, Fact, FactKind, FactValue, Misspelt, Outcome, Problem, Settings, ValidatorDescription,
    fields, problems,
};

/// Reads one format of evidence.
///
/// ```
/// use hornwork_plugin_sdk::{Attestation, Host, Outcome, Time, Validator, ValidatorDescription, json::Value, typed};
///
/// #[derive(serde::Deserialize)]
/// struct Settings { most: u32 }
///
/// #[derive(serde::Deserialize)]
/// struct Claims { issuer: String, request_id: String, action_digest: String, risk: u32, at: Time }
///
/// struct Risk;
/// hornwork_plugin_sdk::export_validator!(Risk);
///
/// impl Validator for Risk {
///     type Settings = Settings;
///
///     fn manifest() -> ValidatorDescription {
///         ValidatorDescription::new("risk", "1.0.0")
///     }
///
///     fn validate(host: &impl Host, settings: &Settings, evidence: Value) -> Result<Attestation, String> {
///         let claims: Claims = typed(evidence)?;
///         host.verify_object(&claims.issuer, evidence)?;
///         let outcome = if claims.risk <= settings.most { Outcome::Allow } else { Outcome::Deny };
///         Ok(Attestation::new(outcome, &claims.request_id, claims.at.0..claims.at.0 + 60_000)
///             .bound_to([("request_id", claims.request_id), ("action_digest", claims.action_digest)]))
///     }
/// }
/// ```
pub trait Validator {
    /// Any type that serde can read, or [`NoSettings`](crate::NoSettings). A mistake in them stops the load.
    type Settings: Settings;

    fn manifest() -> ValidatorDescription;

    /// Reports what the issuer signed, and nothing else. The host compares that with the request and the clock.
    ///
    /// The error is for the sender only.
    fn validate(host: &impl Host, settings: &Self::Settings, evidence: Value) -> Result<Attestation, String>;
}

/// What the host does for a validator. The `testing` feature has a stand-in for native tests.
pub trait Host {
    /// Milliseconds since the Unix epoch.
    fn now(&self) -> i64;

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

    /// Checks an object's `signature` member: Ed25519 over the RFC 8785 form of the rest, in unpadded base64url.
    fn verify_object(&self, issuer: &str, object: Value) -> Result<(), String> {
        let [signature] = fields(object, ["signature"])?;
        let signature = signature.and_then(Value::as_str).and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
        let signature = signature.ok_or("`signature` must be unpadded base64url")?;
        let signed = self.canonicalize(object, Some("signature"))?;
        self.verify(Some(issuer), Algorithm::Ed25519, signed.as_bytes(), &signature)
    }
}

impl ValidatorDescription {
    /// A validator of the format that has its name.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            formats: vec![name.to_owned()],
            findings: Vec::new(),
        }
    }

    /// Declares a member of policy's `context.findings`.
    pub fn finding(mut self, name: &str, kind: FactKind) -> Self {
        self.findings.push((name.to_owned(), kind));
        self
    }
}

impl Attestation {
    /// `valid` is in milliseconds since the Unix epoch.
    pub fn new(outcome: Outcome, nonce: &str, valid: Range<i64>) -> Self {
        Self {
            outcome,
            bindings: Vec::new(),
            issued_at: valid.start,
            expires_at: valid.end,
            nonce: nonce.to_owned(),
            challenge: None,
            recommendation: None,
            findings: Vec::new(),
        }
    }

    /// What the evidence is about. Pass on all that was signed: one left out is a restriction lifted.
    pub fn bound_to(mut self, bindings: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.bindings.extend(bindings.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn finding(mut self, name: &str, value: FactValue) -> Self {
        self.findings.push(Fact { name: name.to_owned(), value });
        self
    }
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

    fn check(settings: Json) -> Vec<Problem> {
        problems::<V::Settings>(open(settings).root())
    }

    fn validate(context: reader::Context, evidence: Json) -> Result<Attestation, String> {
        let settings = V::Settings::read(open(context.settings).root())?;
        <V as Validator>::validate(&Imports { now: context.now }, &settings, open(evidence).root())
    }
}

struct Imports {
    now: i64,
}

impl Host for Imports {
    fn now(&self) -> i64 {
        self.now
    }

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
