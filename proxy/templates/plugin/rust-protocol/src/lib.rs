//! A signed JSON webhook. The proxy checks the signature, the time and replays; this says what a message is.

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    Context, Description, Envelope, Halt, Note, Plan, Problem, Protocol, Question, Refusal, Request, present_fields,
    problems,
};
use serde::Deserialize;

const SCHEMA: &str =
    "namespace Hook { action deliver appliesTo { principal: Peer, resource: Agent, context: { event: String } }; }";
const DELIVER: &str = "Hook::deliver";
const INVALID: &str = "invalid_event";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    events: Vec<String>,
}

pub struct Hook;
hornwork_plugin_sdk::export_protocol!(Hook);

impl Protocol for Hook {
    fn manifest() -> Description {
        Description {
            envelope: Some(Envelope::new("signature", "key_id", "sent_at", "agent")),
            state_changing: vec![DELIVER.to_owned()],
            refusal_codes: vec![INVALID.to_owned()],
            ..Description::new("__NAME__", env!("CARGO_PKG_VERSION"), SCHEMA)
        }
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        problems::<Settings>(settings)
    }

    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt> {
        if request.method != "POST" || !request.target.is_empty() {
            return Err(Halt::Unknown);
        }
        let Settings { events } = context.typed_settings()?;
        // This refuses `Event` beside `event`, which the agent might read in its place.
        let members =
            present_fields(request.body, ["id", "event"]).map_err(|misspelt| Refusal::new(INVALID, misspelt))?;
        match members.map(|member| member?.as_str()) {
            [Some(id), Some(event)] if events.iter().any(|known| known == event) => Ok(Plan {
                question: Question::new(DELIVER).with("event", event),
                replay_id: Some(id.to_owned()),
                notes: vec![Note::declared("event", event)],
                // The agent's status is the whole answer.
                notification: true,
                ..Plan::new(DELIVER)
            }),
            _ => Err(Refusal::new(INVALID, "a message needs an `id` and a known `event`").into()),
        }
    }
}

#[cfg(test)]
mod tests;
