//! Replies: each must answer the request that was sent (§8.1.2).

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{Context, Effect, Grant, Handle, Note, Refusal, Release, Reply};

use crate::error::Code;
use crate::pdu::{Operation, Pdu, fields, optional};
use crate::{evidence, from_agent, mask};

pub const SUBSCRIPTION: &str = "subscription";

/// How long a subscription is remembered when neither side gave it a TTL.
const DEFAULT_TTL_SECONDS: i64 = 24 * 3600;

/// What the review of a reply needs to know of its request.
pub struct Memo<'a> {
    pub operation: Operation,
    pub request_id: &'a str,
    pub ttl_seconds: Option<i64>,
    pub subscription: &'a str,
}

impl<'a> Memo<'a> {
    pub fn write(&self) -> String {
        let ttl = self.ttl_seconds.map(|ttl| ttl.to_string()).unwrap_or_default();
        [self.operation.name(), self.request_id, &ttl, self.subscription].join(" ")
    }

    fn read(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(4, ' ');
        Some(Self {
            operation: Operation::named(parts.next()?)?,
            request_id: parts.next()?,
            ttl_seconds: parts.next()?.parse().ok(),
            subscription: parts.next()?,
        })
    }
}

pub fn subscription_handle(id: &str) -> Handle {
    Handle::new(SUBSCRIPTION, id)
}

pub fn review(_context: &Context, reply: &Reply, memo: &str) -> Result<Release, Refusal> {
    let memo = Memo::read(memo).ok_or_else(|| Code::InternalError.because("the memo is not this plugin's"))?;
    let pdu = Pdu::read(reply.body)?;
    if pdu.request_id != memo.request_id || pdu.operation != memo.operation {
        return Err(Code::InvalidValue.because("its `request_id` or `type` is not the request's"));
    }
    let mut release = Release::unchanged();
    match (pdu.direction, reply.status) {
        ("response", 200) => read_response(&pdu, &memo, &mut release)?,
        ("error", 200 | 400..600) => release.notes.push(error_note(pdu.payload)?),
        _ => return Err(Code::InvalidValue.because("it is neither a response with status 200 nor an error")),
    }
    if matches!(pdu.operation, Operation::Config | Operation::Exec) {
        release.evidence = evidence::in_reply(pdu.payload)?;
    }
    if pdu.operation == Operation::Query {
        release.edits = pdu
            .payload
            .members()
            .flat_map(|(name, value)| mask::member(name, value, "/payload", mask::Extent::Whole))
            .collect();
        if !release.edits.is_empty() {
            release.notes.push(Note::declared("masked", &release.edits.len().to_string()));
        }
    }
    Ok(release)
}

fn read_response(pdu: &Pdu, memo: &Memo, release: &mut Release) -> Result<(), Refusal> {
    match pdu.operation {
        Operation::Subscribe => {
            let id = pdu.subscription()?.ok_or_else(|| Code::SchemaMismatch.because("it has no `subscription_id`"))?;
            let [ttl] = fields(pdu.payload, ["ttl_seconds"])?;
            let ttl = optional(ttl, "`ttl_seconds` must be an integer", Value::as_i64)?;
            let ttl_seconds = ttl.or(memo.ttl_seconds).unwrap_or(DEFAULT_TTL_SECONDS).clamp(0, u32::MAX.into()) as u32;
            release.notes.push(Note::chosen("subscription", id));
            release.effects.push(Effect::OpenHandle(Grant { handle: subscription_handle(id), ttl_seconds, label: 0 }));
        }
        Operation::Unsubscribe => {
            let [cancelled] = fields(pdu.payload, ["cancelled"])?;
            if cancelled.and_then(Value::as_bool) != Some(false) {
                release.effects.push(Effect::CloseHandle(subscription_handle(memo.subscription)));
            }
        }
        Operation::Exec => {
            if let Some(result) = pdu.payload.get("result").and_then(Value::as_str) {
                release.notes.push(outcome_note("result", result));
            }
        }
        Operation::Config => release.notes.extend(
            ["applied", "rejected"]
                .into_iter()
                .filter_map(|name| Some(Note::declared(name, &pdu.payload.get(name)?.items().len().to_string()))),
        ),
        Operation::Discover => release.effects.push(from_agent::ruling(pdu.payload)?),
        Operation::Query | Operation::Ping | Operation::Push => {}
    }
    Ok(())
}

fn error_note(payload: Value) -> Result<Note, Refusal> {
    // Appendix E.5 sketches the error's members directly in the payload.
    let code = payload.get("error").unwrap_or(payload).get("code").and_then(Value::as_str);
    code.map(|code| outcome_note("error", code)).ok_or_else(|| Code::SchemaMismatch.because("its error has no `code`"))
}

fn outcome_note(name: &str, outcome: &str) -> Note {
    if matches!(outcome, "success" | "failure") || Code::named(outcome).is_some() {
        Note::declared(name, outcome)
    } else {
        Note::chosen(name, outcome)
    }
}
