use hornwork_plugin_sdk::testing::TestHost;

use super::*;

const SETTINGS: &str = r#"{"environments": ["staging"], "deploys_per_hour": 3}"#;
const EVENT: &str = r#"{
    "id": "evt-1", "event": "deploy",
    "data": {"environment": "staging", "service": "billing", "version": "1.2.3", "tests_passed": true}
}"#;

fn describe(body: &str) -> Result<Plan, Halt> {
    TestHost::accepting().with_settings(SETTINGS).describe::<Webhook>(body)
}

#[test]
fn only_a_deploy_is_limited() {
    let [deploy, rollback] = [EVENT, &EVENT.replace("deploy", "rollback")].map(|body| describe(body).unwrap());
    assert_eq!((&*deploy.question.action, deploy.limits[0].count), (DEPLOY, 3));
    assert_eq!(rollback.question, Question::new(ROLLBACK).with("environment", "staging").with("service", "billing"));
    assert_eq!(rollback.limits, []);
}

#[test]
fn an_approval_covers_the_data_and_not_the_id() {
    let intent = |from, to| describe(&EVENT.replace(from, to)).unwrap().intent;
    let first = describe(EVENT).unwrap().intent;
    assert_eq!(intent("evt-1", "evt-2"), first);
    for (from, to) in [("1.2.3", "6.6.6"), ("billing", "mail"), ("true", "false")] {
        assert_ne!(intent(from, to), first, "{to}");
    }
}

#[test]
fn a_doubtful_event_is_refused() {
    for (from, to) in [
        ("staging", "moon"),
        ("deploy", "wipe"),
        (r#""evt-1""#, "1"),
        (r#""id""#, r#""Event": "wipe", "id""#),
        ("tests_passed", "force"),
    ] {
        let answer = describe(&EVENT.replace(from, to));
        assert!(matches!(answer, Err(Halt::Refuse(refusal)) if refusal.code == INVALID), "{to}");
    }
}
