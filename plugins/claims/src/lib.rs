//! The claims object that the `ed25519-jcs` and `jws` formats sign. Its members follow SAMP §8.2.5.

use hornwork_plugin_sdk::json::{Kind, Value};
use hornwork_plugin_sdk::{Attestation, Fact, FactKind, FactValue, Outcome, Recommendation, fields};

const LABELS: &str = "labels";

/// For the manifest of a validator that calls [`read`].
pub fn findings() -> Vec<(String, FactKind)> {
    vec![(LABELS.to_owned(), FactKind::Texts)]
}

/// Who the claims say signed them. It only selects the keys to try.
pub fn issuer(claims: Value<'_>) -> Result<&str, String> {
    let [issuer] = fields(claims, ["issuer"])?;
    text(issuer, "issuer")
}

/// Reads claims whose signature has been verified.
pub fn read(claims: Value) -> Result<Attestation, String> {
    let [phase, outcome, correlation, freshness, action, labels] =
        fields(claims, ["phase", "policy_outcome", "correlation", "freshness", "recommended_action", LABELS])?;
    let [issued_at, expires_at, nonce, challenge] =
        fields(object(freshness, "freshness")?, ["issued_at", "expires_at", "nonce", "challenge_ref"])?;
    Ok(Attestation {
        outcome: match text(outcome, "policy_outcome")? {
            "allow" => Outcome::Allow,
            "deny" => Outcome::Deny,
            "indeterminate" => Outcome::Indeterminate,
            _ => return Err("`policy_outcome` must be allow, deny or indeterminate".to_owned()),
        },
        bindings: bindings(text(phase, "phase")?, object(correlation, "correlation")?)?,
        issued_at: time(issued_at, "issued_at")?,
        expires_at: time(expires_at, "expires_at")?,
        nonce: text(nonce, "nonce")?.to_owned(),
        challenge: optional_text(challenge, "challenge_ref")?.map(str::to_ascii_lowercase),
        recommendation: match optional_text(action, "recommended_action")? {
            None | Some("observe") => None,
            Some("quarantine") => Some(Recommendation::Quarantine),
            Some("revoke") => Some(Recommendation::Revoke),
            Some(_) => return Err("`recommended_action` must be observe, quarantine or revoke".to_owned()),
        },
        findings: labels.map(label_finding).into_iter().collect::<Result<_, _>>()?,
    })
}

fn bindings(phase: &str, correlation: Value) -> Result<Vec<(String, String)>, String> {
    if !matches!(phase, "pre_admission" | "post_execution" | "state_observation") {
        return Err("`phase` must be pre_admission, post_execution or state_observation".to_owned());
    }
    fields(
        correlation,
        ["request_id", "action_digest", "agent_id", "operation", "policy_profile_version", "command", "params_digest"],
    )?;
    let mut bindings = vec![("phase".to_owned(), phase.to_owned())];
    // Unknown members go to the host too: dropping one would lift a restriction that the issuer signed.
    for (name, value) in correlation.members() {
        let value = value.as_str().ok_or("each member of `correlation` must be a string")?;
        let value = match name {
            "phase" => return Err("`phase` belongs outside `correlation`".to_owned()),
            "request_id" => value.to_ascii_lowercase(),
            "action_digest" | "params_digest" => digest(value, name)?.to_owned(),
            _ => value.to_owned(),
        };
        bindings.push((name.to_owned(), value));
    }
    Ok(bindings)
}

fn digest<'a>(value: &'a str, name: &str) -> Result<&'a str, String> {
    Some(value.strip_prefix("sha256:").unwrap_or(value))
        .filter(|hex| !hex.is_empty() && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')))
        .ok_or_else(|| format!("`{name}` must be lower-case hex"))
}

fn label_finding(labels: Value) -> Result<Fact, String> {
    let texts: Option<_> = labels.items().map(|label| label.as_str().map(str::to_owned)).collect();
    let texts = texts.filter(|_| labels.kind() == Kind::Array).ok_or("`labels` must be a list of strings")?;
    Ok(Fact { name: LABELS.to_owned(), value: FactValue::Texts(texts) })
}

fn object<'a>(value: Option<Value<'a>>, name: &str) -> Result<Value<'a>, String> {
    value.filter(|value| value.kind() == Kind::Object).ok_or_else(|| format!("`{name}` must be an object"))
}

fn text<'a>(value: Option<Value<'a>>, name: &str) -> Result<&'a str, String> {
    let text = value.and_then(Value::as_str).filter(|text| !text.is_empty());
    text.ok_or_else(|| format!("`{name}` must be a non-empty string"))
}

fn optional_text<'a>(value: Option<Value<'a>>, name: &str) -> Result<Option<&'a str>, String> {
    value.map(|value| text(Some(value), name)).transpose()
}

fn time(value: Option<Value>, name: &str) -> Result<i64, String> {
    value.and_then(Value::as_timestamp).ok_or_else(|| format!("`{name}` must be an RFC 3339 time"))
}

#[cfg(test)]
mod tests;
