//! Allows a request whose issuer has signed a ticket of the right kind for it.

use std::collections::BTreeMap;

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    Attestation, FactKind, FactValue, Host, Outcome, Time, Validator, ValidatorDescription, typed,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    prefix: String,
}

#[derive(Deserialize)]
struct Claims {
    issuer: String,
    phase: String,
    policy_outcome: String,
    ticket: String,
    correlation: BTreeMap<String, String>,
    freshness: Freshness,
}

#[derive(Deserialize)]
struct Freshness {
    issued_at: Time,
    expires_at: Time,
    nonce: String,
    challenge_ref: Option<String>,
}

pub struct Ticket;
hornwork_plugin_sdk::export_validator!(Ticket);

impl Validator for Ticket {
    type Settings = Settings;

    fn manifest() -> ValidatorDescription {
        ValidatorDescription::new("__NAME__", env!("CARGO_PKG_VERSION")).finding("ticket", FactKind::Text)
    }

    fn validate(host: &impl Host, settings: &Settings, evidence: Value) -> Result<Attestation, String> {
        let claims: Claims = typed(evidence)?;
        host.verify_object(&claims.issuer, evidence)?;
        println!("checking ticket {}", claims.ticket);
        let is_good = claims.policy_outcome == "allow" && claims.ticket.starts_with(&settings.prefix);
        let outcome = if is_good { Outcome::Allow } else { Outcome::Deny };
        // The proxy holds these to the request and the clock, and accepts each nonce once.
        let Freshness { issued_at, expires_at, nonce, challenge_ref } = claims.freshness;
        Ok(Attestation { challenge: challenge_ref, ..Attestation::new(outcome, &nonce, issued_at.0..expires_at.0) }
            .bound_to(claims.correlation)
            .bound_to([("phase", claims.phase)])
            .finding("ticket", FactValue::Text(claims.ticket)))
    }
}

#[cfg(test)]
mod tests;
