use hornwork_plugin_sdk::testing::TestHost;

use super::*;

const SETTINGS: &str = r#"{"prefix": "CHG-"}"#;
const EVIDENCE: &str = r#"{
    "issuer": "change-board", "phase": "pre_admission", "policy_outcome": "allow", "ticket": "CHG-1",
    "correlation": {"request_id": "r1"}, "signature": "AAAA",
    "freshness": {"issued_at": "2030-01-01T00:00:00Z", "expires_at": "2030-01-01T00:05:00Z", "nonce": "n1"}
}"#;

#[test]
fn only_a_ticket_with_the_prefix_is_allowed() {
    let host = TestHost::accepting().with_settings(SETTINGS);
    let outcome = |evidence: &str| host.validate::<Ticket>(evidence).map(|attestation| attestation.outcome);
    assert_eq!(outcome(EVIDENCE), Ok(Outcome::Allow));
    assert_eq!(outcome(&EVIDENCE.replace("CHG-1", "BUG-1")), Ok(Outcome::Deny));
}

#[test]
fn evidence_that_no_issuer_signed_is_an_error() {
    assert!(TestHost::refusing().with_settings(SETTINGS).validate::<Ticket>(EVIDENCE).is_err());
}
