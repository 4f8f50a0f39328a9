//! A release pipeline's signed webhook. The proxy checks the signature, the time and replays; this says what an
//! event asks for, how often that may happen, and what an approver is shown.

use hornwork_plugin_sdk::json::{ObjectWriter, Value};
use hornwork_plugin_sdk::{
    Context, Description, Envelope, FactValue, Halt, Intent, Limit, Note, Plan, Problem, Protocol, Question, Refusal,
    Request, problems, typed,
};
use serde::Deserialize;

const SCHEMA: &str = "namespace Release {
    action deploy appliesTo {
        principal: Peer, resource: Agent, context: { environment: String, service: String, tests_passed: Bool }
    };
    action rollback appliesTo { principal: Peer, resource: Agent, context: { environment: String, service: String } };
}";
const DEPLOY: &str = "Release::deploy";
const ROLLBACK: &str = "Release::rollback";
const INVALID: &str = "invalid_event";
const MEMBERS: [&str; 7] = ["id", "event", "data", "agent", "sent_at", "key_id", "signature"];
const HOUR_MS: u64 = 3_600_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    environments: Vec<String>,
    deploys_per_hour: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Data {
    environment: String,
    service: String,
    version: String,
    #[serde(default)]
    tests_passed: bool,
}

pub struct Webhook;
hornwork_plugin_sdk::export_protocol!(Webhook);

impl Protocol for Webhook {
    fn manifest() -> Description {
        Description {
            envelope: Some(Envelope::new("signature", "key_id", "sent_at", "agent")),
            state_changing: vec![DEPLOY.to_owned(), ROLLBACK.to_owned()],
            refusal_codes: vec![INVALID.to_owned()],
            ..Description::new("webhook", env!("CARGO_PKG_VERSION"), SCHEMA)
        }
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        problems::<Settings>(settings)
    }

    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt> {
        match (request.method, request.target, request.body) {
            ("POST", "", Some(body)) => {
                Ok(plan(&context.typed_settings()?, body).map_err(|why| Refusal::new(INVALID, why))?)
            }
            _ => Err(Halt::Unknown),
        }
    }
}

fn plan(settings: &Settings, body: Value) -> Result<Plan, String> {
    // The agent might act on a member that neither policy nor an approver saw.
    if let Some((name, _)) = body.members().find(|(name, _)| !MEMBERS.contains(name)) {
        return Err(format!("unknown member `{name}`"));
    }
    let text = |name| body.get(name).and_then(Value::as_str).ok_or_else(|| format!("`{name}` must be a string"));
    let (id, event) = (text("id")?, text("event")?);
    let Data { environment, service, version, tests_passed } = typed(body.get("data").ok_or("`data` is missing")?)?;
    if !settings.environments.contains(&environment) {
        return Err("unknown environment".to_owned());
    }
    let action = match event {
        "deploy" => DEPLOY,
        "rollback" => ROLLBACK,
        _ => return Err("unknown event".to_owned()),
    };
    // Without the id and the time, so that an approval holds when the event is sent again.
    let intent = [("event", event), ("environment", &environment), ("service", &service), ("version", &version)]
        .into_iter()
        .fold(ObjectWriter::new(), |all, (name, text)| all.string(name, text))
        .raw("tests_passed", &tests_passed.to_string());
    let mut plan = Plan {
        question: Question::new(action).with("environment", &environment).with("service", &service),
        replay_id: Some(id.to_owned()),
        intent: Some(Intent { text: intent.finish(), masks: Vec::new() }),
        notes: vec![Note::declared("environment", &environment), Note::listed("service", &service)],
        notification: true,
        ..Plan::new(action)
    };
    if action == DEPLOY {
        plan.add_fact("tests_passed", FactValue::Boolean(tests_passed));
        let name = format!("deploys to {environment}");
        plan.limits.push(Limit { name, count: settings.deploys_per_hour, window_ms: HOUR_MS, per_caller: false });
    }
    Ok(plan)
}

#[cfg(test)]
mod tests;
