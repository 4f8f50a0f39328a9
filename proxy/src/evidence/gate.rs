//! Compares what an issuer signed with the request and the clock, whatever the validator thought of it.

use std::collections::BTreeSet;
use std::time::Duration;

use hornwork_json::Document;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::config;
use crate::domain::{EvidenceFault, Name};
use crate::plugin::contract::{Evidence, Expected, Fact, FactValue};
use crate::plugin::{Attestation, Outcome};
use crate::policy::Summary;

#[derive(Clone, Default)]
pub struct Expectations {
    /// For each name, the values allowed; nothing if any is.
    values: Vec<(String, Option<Vec<String>>)>,
    sufficient: Vec<Vec<String>>,
}

/// A piece that is authentic, fresh, and about the subject.
pub struct Vouched {
    pub issuer: Name,
    pub independent: bool,
    pub attestation: Attestation,
    pub unbound: Vec<String>,
    /// When it stops being accepted, in milliseconds since the Unix epoch.
    pub lapses: i64,
}

/// SHA-256 of a JSON text's canonical form, in hex.
pub fn digest(json: &str) -> Option<String> {
    Some(const_hex::encode(Sha256::digest(Document::parse(json).ok()?.root().canonical().ok()?)))
}

impl Expectations {
    /// Adds what a plugin expects, in place of what was expected under the same names.
    pub fn with(mut self, evidence: &Evidence, action_digest: Option<&str>) -> Self {
        for expectation in &evidence.expectations {
            let allowed = match &expectation.expected {
                Expected::OneOf(values) => Some(values.clone()),
                Expected::DigestOf(json) => Some(digest(json).into_iter().collect()),
                Expected::ActionDigest => Some(action_digest.map(str::to_owned).into_iter().collect()),
                Expected::Anything => None,
            };
            match self.values.iter_mut().find(|(name, _)| *name == expectation.name) {
                Some((_, earlier)) => *earlier = allowed,
                None => self.values.push((expectation.name.clone(), allowed)),
            }
        }
        Self { sufficient: evidence.sufficient.clone(), ..self }
    }
}

pub fn admit(
    name: Name,
    issuer: &config::Issuer,
    attestation: Attestation,
    expected: &Expectations,
    clock_skew: Duration,
    now: Timestamp,
) -> Result<Vouched, EvidenceFault> {
    let signed = |wanted: &str| {
        attestation.bindings.iter().filter(|(name, _)| name == wanted).map(|(_, value)| value).collect::<Vec<_>>()
    };
    let mut unbound = Vec::new();
    for (name, allowed) in expected.values.iter().filter_map(|(name, allowed)| Some((name, allowed.as_ref()?))) {
        match signed(name) {
            values if values.iter().any(|value| !allowed.contains(value)) => return Err(EvidenceFault::wrong(name)),
            values if values.is_empty() && !allowed.is_empty() => unbound.push(name.clone()),
            _ => {}
        }
    }
    // The issuer meant its verdict to depend on something that nobody here can check.
    if attestation.bindings.iter().any(|(name, _)| expected.values.iter().all(|(known, _)| known != name)) {
        return Err(EvidenceFault::wrong("binding"));
    }
    if !expected.sufficient.iter().any(|names| names.iter().all(|name| !signed(name).is_empty())) {
        return Err(EvidenceFault::Unbound);
    }
    let now = now.as_millisecond();
    let lapses = attestation.expires_at.min(attestation.issued_at.saturating_add(issuer.max_age.as_millis() as i64));
    if attestation.issued_at > now + clock_skew.as_millis() as i64 {
        return Err(EvidenceFault::Premature);
    }
    if lapses <= now {
        return Err(EvidenceFault::Expired);
    }
    Ok(Vouched { issuer: name, independent: issuer.independent, attestation, unbound, lapses })
}

/// What policy sees. One deny outweighs any number of allows.
pub fn summarise(pieces: &[Vouched], challenged: bool) -> Result<Summary, EvidenceFault> {
    let any = |outcome| pieces.iter().any(|piece| piece.attestation.outcome == outcome);
    let denied = any(Outcome::Deny);
    let outcome = if denied { Outcome::Deny } else { Outcome::Allow };
    let agreeing = || pieces.iter().filter(|piece| piece.attestation.outcome == outcome);
    let names = |pieces: &mut dyn Iterator<Item = &Vouched>| {
        pieces.map(|piece| piece.issuer.to_string()).collect::<BTreeSet<_>>()
    };
    Ok(Summary {
        allowed: !denied && any(Outcome::Allow),
        denied,
        challenged,
        issuers: names(&mut agreeing()).into_iter().collect(),
        independent: names(&mut agreeing().filter(|piece| piece.independent)).len(),
        unbound: pieces.iter().flat_map(|piece| piece.unbound.clone()).collect::<BTreeSet<_>>().into_iter().collect(),
        findings: merge_findings(agreeing())?,
    })
}

fn merge_findings<'a>(pieces: impl Iterator<Item = &'a Vouched>) -> Result<Vec<Fact>, EvidenceFault> {
    let mut merged: Vec<Fact> = Vec::new();
    for finding in pieces.flat_map(|piece| &piece.attestation.findings) {
        match (merged.iter_mut().find(|known| known.name == finding.name).map(|known| &mut known.value), &finding.value)
        {
            (None, _) => merged.push(finding.clone()),
            (Some(FactValue::Texts(known)), FactValue::Texts(more)) => known.extend(more.iter().cloned()),
            (Some(known), new) if known == new => {}
            (Some(_), _) => return Err(EvidenceFault::Contradictory),
        }
    }
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(value: FactValue) -> Vouched {
        let attestation = Attestation {
            outcome: Outcome::Allow,
            bindings: Vec::new(),
            issued_at: 0,
            expires_at: 0,
            nonce: String::new(),
            challenge: None,
            recommendation: None,
            findings: vec![Fact { name: "risk".to_owned(), value }],
        };
        Vouched { issuer: Name::literal("issuer"), independent: false, attestation, unbound: Vec::new(), lapses: 0 }
    }

    #[test]
    fn sets_of_findings_are_joined_and_single_values_must_agree() {
        let merged = |values: [FactValue; 2]| {
            summarise(&values.map(finding), false).map(|mut summary| summary.findings.remove(0).value)
        };
        let texts = |texts: &[&str]| FactValue::Texts(texts.iter().map(|text| (*text).to_owned()).collect());
        assert_eq!(merged([texts(&["a"]), texts(&["b"])]).unwrap(), texts(&["a", "b"]));
        assert_eq!(merged([1, 1].map(FactValue::Integer)).unwrap(), FactValue::Integer(1));
        assert!(matches!(merged([1, 2].map(FactValue::Integer)), Err(EvidenceFault::Contradictory)));
    }
}
