//! Evidence that is a claims object with a `signature`: Ed25519 over the RFC 8785 form of its other members.

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{Attestation, Host, NoSettings, Validator, ValidatorDescription, export_validator};

pub struct Ed25519Jcs;

export_validator!(Ed25519Jcs);

impl Validator for Ed25519Jcs {
    type Settings = NoSettings;

    fn manifest() -> ValidatorDescription {
        ValidatorDescription {
            name: "ed25519-jcs".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            formats: vec!["ed25519-jcs".to_owned()],
            findings: hornwork_claims::findings(),
        }
    }

    fn validate(host: &impl Host, _: &NoSettings, evidence: Value) -> Result<Attestation, String> {
        host.verify_object(hornwork_claims::issuer(evidence)?, evidence)?;
        hornwork_claims::read(evidence)
    }
}

#[cfg(test)]
mod tests;
