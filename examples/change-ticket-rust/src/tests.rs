use hornwork_plugin_sdk::json::timestamp;
use hornwork_plugin_sdk::testing::TestHost;

use super::*;

const SETTINGS: &str = r#"{"approvers": 2, "longest_window_hours": 4}"#;
const EVIDENCE: &str = r#"{
    "issuer": "change-board", "phase": "pre_admission", "policy_outcome": "allow", "signature": "AAAA",
    "ticket": {
        "id": "CHG-1", "requested_by": "ana", "approved_by": ["bo", "cy"], "commands": ["restart"],
        "opens": "2030-01-01T02:00:00Z", "closes": "2030-01-01T04:00:00Z"
    },
    "correlation": {"request_id": "r1", "command": "restart"},
    "freshness": {"issued_at": "2030-01-01T03:00:00Z", "expires_at": "2030-01-01T03:05:00Z", "nonce": "n1"}
}"#;

fn outcome(time: &str, evidence: &str) -> Outcome {
    let now = timestamp(&format!("2030-01-01T{time}Z")).unwrap();
    TestHost::accepting().with_settings(SETTINGS).at(now).validate::<ChangeTicket>(evidence).unwrap().outcome
}

#[test]
fn the_window_includes_its_start_and_not_its_end() {
    let outcomes = ["01:59:59", "02:00:00", "03:59:59", "04:00:00"].map(|time| outcome(time, EVIDENCE));
    assert_eq!(outcomes, [Outcome::Deny, Outcome::Allow, Outcome::Allow, Outcome::Deny]);
}

#[test]
fn each_flaw_denies() {
    for (good, bad) in [
        (r#""allow""#, r#""deny""#),
        (r#""cy""#, r#""bo""#),
        (r#""cy""#, r#""ana""#),
        (r#"["restart"]"#, r#"["wipe"]"#),
        ("T04:00:00Z", "T06:00:01Z"),
    ] {
        assert_eq!(outcome("03:00:00", &EVIDENCE.replace(good, bad)), Outcome::Deny, "{bad}");
    }
}

#[test]
fn evidence_that_no_issuer_signed_is_an_error() {
    let refused = TestHost::refusing().with_settings(SETTINGS).validate::<ChangeTicket>(EVIDENCE);
    assert!(refused.unwrap_err().contains("signature"));
}
