use hornwork_plugin_sdk::testing::{TestHost, Verification};
use hornwork_plugin_sdk::{Algorithm, Outcome};

use super::*;

/// Signed with Python's `jcs` and `cryptography`, and the seed 00 01 .. 1f.
const EVIDENCE: &str = r#"{
  "issuer": "pr\u00fcfer",
  "phase": "pre_admission",
  "policy_outcome": "deny",
  "score": 1.0,
  "correlation": {
    "agent_id": "agent-7"
  },
  "freshness": {
    "issued_at": "2026-01-01T00:00:00Z",
    "expires_at": "2026-01-01T00:05:00Z",
    "nonce": "n-1"
  },
  "signature": "ImDhIh69kiLc9OQPBzu95a8CG0Y5oW9BnZOMuYtte9lZvADptS7FRE0LIM46f_tLX1Vq5N2Qbu66f7M0QhmeCA"
}"#;

const SIGNED: &str = concat!(
    r#"{"correlation":{"agent_id":"agent-7"},"freshness":{"expires_at":"2026-01-01T00:05:00Z","issued_at":""#,
    r#"2026-01-01T00:00:00Z","nonce":"n-1"},"issuer":"prüfer","phase":"pre_admission","policy_outcome":"den"#,
    r#"y","score":1}"#,
);

const SIGNATURE: &[u8] = b"\x22\x60\xe1\x22\x1e\xbd\x92\x22\xdc\xf4\xe4\x0f\x07\x3b\xbd\xe5\xaf\x02\x1b\x46\x39\xa1\
    \x6f\x41\x9d\x93\x8c\xb9\x8b\x6d\x7b\xd9\x59\xbc\x00\xe9\xb5\x2e\xc5\x44\x4d\x0b\x20\xce\
    \x3a\x7f\xfb\x4b\x5f\x55\x6a\xe4\xdd\x90\x6e\xee\xba\x7f\xb3\x34\x42\x19\x9e\x08";

#[test]
fn the_canonical_form_is_verified_for_the_named_issuer() {
    let host = TestHost::accepting();
    let attestation = host.validate::<Ed25519Jcs>(EVIDENCE).unwrap();
    assert_eq!((attestation.outcome, attestation.nonce.as_str()), (Outcome::Deny, "n-1"));
    let want = Verification {
        issuer: Some("prüfer".to_owned()),
        algorithm: Algorithm::Ed25519,
        message: SIGNED.into(),
        signature: SIGNATURE.into(),
    };
    assert_eq!(host.verifications(), [want]);
}

#[test]
fn an_untrusted_signature_is_an_error() {
    assert!(TestHost::refusing().validate::<Ed25519Jcs>(EVIDENCE).unwrap_err().contains("trusted issuer"));
}

#[test]
fn malformed_evidence_never_reaches_a_key() {
    for (evidence, want) in [
        (r#"{"issuer":"a"}"#, "base64url"),
        (r#"{"issuer":"a","signature":"AA=="}"#, "base64url"),
        (r#"{"issuer":"a","signature":"+/AA"}"#, "base64url"),
        (r#"{"issuer":"a","signature":"AB"}"#, "base64url"),
        (r#"["signature"]"#, "`issuer`"),
        (r#"{"issuer":"a","signature":"AA","Signature":"AA"}"#, "spelling of `signature`"),
        (r#"{"signature":"AA"}"#, "`issuer`"),
    ] {
        let host = TestHost::accepting();
        let error = host.validate::<Ed25519Jcs>(evidence).unwrap_err();
        assert!(error.contains(want), "{evidence}: {error}");
        assert_eq!(host.verifications(), [], "{evidence}");
    }
}
