use hornwork_plugin_sdk::testing::TestHost;

use super::*;

fn describe(body: &str) -> Result<Plan, Halt> {
    TestHost::accepting().with_settings(r#"{"events": ["deployed"]}"#).describe::<Hook>(body)
}

#[test]
fn policy_is_told_the_event() {
    let plan = describe(r#"{"id": "evt-1", "event": "deployed"}"#).unwrap();
    assert_eq!(plan.question, Question::new(DELIVER).with("event", "deployed"));
    assert_eq!(plan.replay_id.as_deref(), Some("evt-1"));
}

#[test]
fn a_doubtful_message_is_refused() {
    for body in [
        r#"{"event": "deployed"}"#,
        r#"{"id": "evt-1", "event": "wiped"}"#,
        r#"{"id": "evt-1", "event": "deployed", "Event": "wiped"}"#,
    ] {
        assert!(matches!(describe(body), Err(Halt::Refuse(refusal)) if refusal.code == INVALID), "{body}");
    }
}
