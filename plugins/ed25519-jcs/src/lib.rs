//! Evidence that is a claims object with a `signature`: Ed25519 over the RFC 8785 form of its other members.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{Algorithm, Attestation, Host, Validator, ValidatorDescription, export_validator, fields};

pub struct Ed25519Jcs;

export_validator!(Ed25519Jcs);

impl Validator for Ed25519Jcs {
    fn manifest() -> ValidatorDescription {
        ValidatorDescription {
            name: "ed25519-jcs".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            formats: vec!["ed25519-jcs".to_owned()],
            findings: hornwork_claims::findings(),
        }
    }

    fn validate(host: &impl Host, evidence: Value) -> Result<Attestation, String> {
        let [signature] = fields(evidence, ["signature"])?;
        let signature = signature
            .and_then(Value::as_str)
            .and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok())
            .ok_or("`signature` must be unpadded base64url")?;
        let signed = host.canonicalize(evidence, Some("signature"))?;
        host.verify(Some(hornwork_claims::issuer(evidence)?), Algorithm::Ed25519, signed.as_bytes(), &signature)?;
        hornwork_claims::read(evidence)
    }
}

#[cfg(test)]
mod tests;
