//! Evidence that is a compact JWS (RFC 7515 §7.1) of a claims object, as a string or as `{"jws": "..."}`.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    Algorithm, Attestation, Host, NoSettings, Validator, ValidatorDescription, export_validator, fields,
};

pub struct Jws;

export_validator!(Jws);

impl Validator for Jws {
    type Settings = NoSettings;

    fn manifest() -> ValidatorDescription {
        ValidatorDescription {
            name: "jws".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            formats: vec!["jws".to_owned()],
            findings: hornwork_claims::findings(),
        }
    }

    fn validate(host: &impl Host, _: &NoSettings, evidence: Value) -> Result<Attestation, String> {
        let [wrapped] = fields(evidence, ["jws"])?;
        let token =
            wrapped.unwrap_or(evidence).as_str().ok_or("the evidence must be a string, or hold one in `jws`")?;
        let (signed, signature) = token.rsplit_once('.').ok_or(NOT_COMPACT)?;
        let (header, payload) = signed.split_once('.').ok_or(NOT_COMPACT)?;
        let algorithm = algorithm(host.parse(&decode(header)?)?.root())?;
        let claims = host.parse(&decode(payload)?)?;
        host.verify(Some(hornwork_claims::issuer(claims.root())?), algorithm, signed.as_bytes(), &decode(signature)?)?;
        hornwork_claims::read(claims.root())
    }
}

const NOT_COMPACT: &str = "a compact JWS is three parts in unpadded base64url";

fn decode(part: &str) -> Result<Vec<u8>, &'static str> {
    BASE64_URL_SAFE_NO_PAD.decode(part).map_err(|_| NOT_COMPACT)
}

/// Keys come only from the operator, so `jwk`, `jku`, `x5c`, `x5u` and `kid` are never read.
fn algorithm(header: Value) -> Result<Algorithm, String> {
    let [alg, crit, b64] = fields(header, ["alg", "crit", "b64"])?;
    // RFC 7515 §4.1.11 has us refuse extensions that we do not implement; RFC 7797's changes what is signed.
    if crit.is_some() || b64.is_some() {
        return Err("`crit` and `b64` are not supported".to_owned());
    }
    match alg.and_then(Value::as_str) {
        Some("EdDSA" | "Ed25519") => Ok(Algorithm::Ed25519),
        Some("ES256") => Ok(Algorithm::Es256),
        Some("RS256") => Ok(Algorithm::Rs256),
        _ => Err("`alg` must be EdDSA, Ed25519, ES256 or RS256".to_owned()),
    }
}

#[cfg(test)]
mod tests;
