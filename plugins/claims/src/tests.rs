use hornwork_json::Document;

use super::*;

const CLAIMS: &str = r#"{
  "issuer": "checker", "phase": "post_execution", "policy_outcome": "allow", "comment": 1,
  "correlation": {
    "request_id": "0B5E-7C1A", "agent_id": "Agent-7", "action_digest": "sha256:0a1b", "params_digest": "2c3d",
    "region": "EU"
  },
  "freshness": {
    "issued_at": "2001-09-09T01:46:40Z", "expires_at": "2001-09-09T02:47:40.5+01:00",
    "nonce": "N-1", "challenge_ref": "9C3D-8E1F"
  },
  "recommended_action": "revoke", "labels": ["pii", "slow"]
}"#;

fn read_with(from: &str, to: &str) -> Result<Attestation, String> {
    assert_eq!(CLAIMS.matches(from).count(), 1, "{from}");
    read(Document::parse(CLAIMS.replace(from, to)).unwrap().root())
}

#[test]
fn every_claim_is_read() {
    let bindings = [
        ("phase", "post_execution"),
        ("request_id", "0b5e-7c1a"),
        ("agent_id", "Agent-7"),
        ("action_digest", "0a1b"),
        ("params_digest", "2c3d"),
        ("region", "EU"),
    ];
    let labels = FactValue::Texts(vec!["pii".to_owned(), "slow".to_owned()]);
    let want = Attestation {
        outcome: Outcome::Allow,
        bindings: bindings.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
        issued_at: 1_000_000_000_000,
        expires_at: 1_000_000_060_500,
        nonce: "N-1".to_owned(),
        challenge: Some("9c3d-8e1f".to_owned()),
        recommendation: Some(Recommendation::Revoke),
        findings: vec![Fact { name: "labels".to_owned(), value: labels }],
    };
    assert_eq!(read(Document::parse(CLAIMS).unwrap().root()), Ok(want));
}

#[test]
fn words_keep_their_meaning() {
    for (word, want) in [("deny", Outcome::Deny), ("indeterminate", Outcome::Indeterminate)] {
        assert_eq!(read_with("allow", word).unwrap().outcome, want);
    }
    for (word, want) in [("quarantine", Some(Recommendation::Quarantine)), ("observe", None)] {
        assert_eq!(read_with("revoke", word).unwrap().recommendation, want);
    }
}

#[test]
fn optional_claims_may_be_absent() {
    assert_eq!(read_with("challenge_ref", "other").unwrap().challenge, None);
    assert_eq!(read_with("recommended_action", "other").unwrap().recommendation, None);
    assert_eq!(read_with("labels", "other").unwrap().findings, []);
}

#[test]
fn a_bad_claim_is_named() {
    for (from, to, want) in [
        ("post_execution", "later", "`phase` must"),
        ("phase", "other", "`phase` must"),
        ("region", "phase", "`phase` belongs"),
        ("allow", "Allow", "`policy_outcome` must"),
        ("comment", "policyOutcome", "spelling of `policy_outcome`"),
        ("correlation", "other", "`correlation` must be an object"),
        ("region", "agentId", "spelling of `agent_id`"),
        (r#""EU""#, "null", "must be a string"),
        ("2c3d", "2C3D", "`params_digest` must"),
        ("sha256:0a1b", "sha512:0a1b", "`action_digest` must"),
        ("sha256:0a1b", "sha256:", "`action_digest` must"),
        ("freshness", "other", "`freshness` must"),
        ("01:46:40Z", "01:46:40", "`issued_at` must"),
        ("expires_at", "other", "`expires_at` must"),
        ("N-1", "", "`nonce` must"),
        (r#""9C3D-8E1F""#, "7", "`challenge_ref` must"),
        ("revoke", "trust", "`recommended_action` must"),
        (r#""slow""#, "1", "`labels` must"),
        (r#"["pii", "slow"]"#, r#""pii""#, "`labels` must"),
    ] {
        let error = read_with(from, to).unwrap_err();
        assert!(error.contains(want), "{from} to {to}: {error}");
    }
}
