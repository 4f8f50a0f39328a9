//! Evidence that is a CCS level 1 receipt, version 1.1, as the Python package `ccs-verifier` 1.2.0 signs it.

use base64::prelude::{BASE64_STANDARD, Engine};
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    Algorithm, Attestation, Fact, FactKind, FactValue, Host, NoSettings, Outcome, Validator, ValidatorDescription,
    export_validator, fields,
};

pub struct Ccs;

export_validator!(Ccs);

/// The finding that lists each rule that ran, as `name=verdict`.
const RULES: &str = "ccs_rules";

/// The start of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME_SECONDS: f64 = 253_402_300_800.0;

impl Validator for Ccs {
    type Settings = NoSettings;

    fn manifest() -> ValidatorDescription {
        ValidatorDescription {
            name: "ccs".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            formats: vec!["ccs".to_owned()],
            findings: vec![(RULES.to_owned(), FactKind::Texts)],
        }
    }

    fn validate(host: &impl Host, _: &NoSettings, receipt: Value) -> Result<Attestation, String> {
        authenticate(host, receipt)?;
        let [verdict, trace_id, tool, args_digest, audience, issued_at, expires_at, rule_summary] = fields(
            receipt,
            ["verdict", "trace_id", "tool", "args_digest", "audience", "issued_at", "expires_at", "rule_summary"],
        )?;
        let trace_id = text(trace_id, "trace_id")?;
        if trace_id.is_empty() {
            return Err("`trace_id` must not be empty".to_owned());
        }
        let bindings = [
            ("request_id", trace_id.to_ascii_lowercase()),
            ("agent_id", text(audience, "audience")?.to_owned()),
            ("command", text(tool, "tool")?.to_owned()),
            // Not `params_hash`, which is cut to 64 bits and is not over RFC 8785.
            ("params_digest", text(args_digest, "args_digest")?.to_owned()),
        ];
        let rules = text(rule_summary, "rule_summary")?.split_terminator('|').map(str::to_owned).collect();
        Ok(Attestation {
            outcome: match text(verdict, "verdict")? {
                "allow" => Outcome::Allow,
                "deny" => Outcome::Deny,
                "escalate" => Outcome::Indeterminate,
                _ => return Err("`verdict` must be allow, deny or escalate".to_owned()),
            },
            bindings: bindings
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
            issued_at: milliseconds(issued_at, "issued_at")?,
            expires_at: milliseconds(expires_at, "expires_at")?,
            // The receipt's `nonce` is the first 16 characters of this, which time-ordered ids can share.
            nonce: trace_id.to_owned(),
            challenge: None,
            recommendation: None,
            findings: vec![Fact { name: RULES.to_owned(), value: FactValue::Texts(rules) }],
        })
    }
}

fn authenticate(host: &impl Host, receipt: Value) -> Result<(), String> {
    let [signature, algorithm, version] = fields(receipt, ["signature", "signing_algorithm", "receipt_version"])?;
    if version.and_then(Value::as_str) != Some("1.1") {
        return Err("`receipt_version` must be 1.1".to_owned());
    }
    if algorithm.and_then(Value::as_str) != Some("Ed25519") {
        return Err("`signing_algorithm` must be Ed25519".to_owned());
    }
    let signature = BASE64_STANDARD.decode(text(signature, "signature")?);
    let signature = signature.map_err(|_| "`signature` must be padded base64")?;
    let signed = host.canonicalize(receipt, Some("signature"))?;
    // Every verifier calls itself "ccs-verifier" by default, and anyone can embed a key. Only the operator's
    // keys tell issuers apart.
    host.verify(None, Algorithm::Ed25519, signed.as_bytes(), &signature)
}

fn text<'a>(value: Option<Value<'a>>, name: &str) -> Result<&'a str, String> {
    value.and_then(Value::as_str).ok_or_else(|| format!("`{name}` must be a string"))
}

fn milliseconds(seconds: Option<Value>, name: &str) -> Result<i64, String> {
    let seconds = seconds.and_then(Value::as_f64).filter(|seconds| (0.0..END_OF_TIME_SECONDS).contains(seconds));
    seconds.map(|seconds| (seconds * 1000.0) as i64).ok_or_else(|| format!("`{name}` must be seconds since 1970"))
}

#[cfg(test)]
mod tests;
