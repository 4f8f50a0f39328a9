//! A plugin for a made-up protocol that misbehaves as the message's `fault` member, or its path, asks.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use hornwork_plugin_sdk::json::{ObjectWriter, Value};
use hornwork_plugin_sdk::{
    AgentDocument, Checked, Condition, Context, Description, Edit, Envelope, Fact, FactValue, Halt, Note, Otherwise,
    Plan, Problem, Protocol, Question, Refusal, Rejection, Release, Reply, Request, Response, Test,
};

pub struct Faulty;

hornwork_plugin_sdk::export_protocol!(Faulty);

static CALLS: AtomicU32 = AtomicU32::new(0);

const SCHEMA: &str =
    "namespace Faulty { action call appliesTo { principal: Peer, resource: Agent, context: { item: String } }; }";

impl Protocol for Faulty {
    fn manifest() -> Description {
        Description {
            refusal_codes: vec!["declined".into()],
            headers: vec!["x-seen".into()],
            envelope: Some(Envelope {
                tag: "auth_tag".into(),
                key_id: "key_id".into(),
                timestamp: "timestamp".into(),
                agent: "agent_id".into(),
                required: Vec::new(),
                id: "request_id".into(),
                role: "direction".into(),
                reply_roles: vec!["response".into()],
                token: String::new(),
                thumbprint: String::new(),
                public_key: String::new(),
            }),
            ..Description::new("faulty", "1", SCHEMA)
        }
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        misbehave(member(Some(settings), "fault"));
        Vec::new()
    }

    fn check_document(_: Value, _: &AgentDocument) -> Result<Checked, Vec<Problem>> {
        Ok(Checked::new("{}".into()))
    }

    fn describe(_: &Context, request: &Request) -> Result<Plan, Halt> {
        let fault = request.target.strip_prefix('/').unwrap_or_else(|| member(request.body, "fault"));
        misbehave(fault);
        let mut plan =
            Plan { question: call(""), memo: Some(member(request.body, "reply_fault").into()), ..Plan::new("") };
        let edit = |pointer: &str, value: &str| vec![Edit { pointer: pointer.into(), value: Some(value.into()) }];
        match fault {
            "unknown action" => plan.question.action = "other".into(),
            "missing fact" => plan.question.facts.clear(),
            "mistyped fact" => plan.question.facts = vec![Fact { name: "item".into(), value: FactValue::Integer(1) }],
            "host's fact" => plan.add_fact("granted", FactValue::Boolean(true)),
            "edit is not JSON" => plan.edits = edit("/fault", "1,\"smuggled\":2"),
            "edit of nothing" => plan.edits = edit("/no/such", "1"),
            "edit of the agent" => plan.edits = edit("/agent_id", "\"other\""),
            "huge answer" => plan.notes.push(Note::chosen("huge", &"x".repeat(20 << 20))),
            "undeclared code" => return Err(Refusal::new("made up", "").into()),
            "refusal traps" => return Err(Refusal::new("declined", "").into()),
            "bad status" => plan.answer = Some(Response { status: 7, body: "{}".into() }),
            "count calls" => {
                let calls = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
                let body = ObjectWriter::new().raw("calls", &calls.to_string()).finish();
                plan.answer = Some(Response { status: 200, body });
            }
            _ => {}
        }
        Ok(plan)
    }

    /// Keeps those of the reply's `payload.items` that policy permits.
    fn review(_: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
        misbehave(memo);
        let items = reply.body.and_then(|body| body.pointer("/payload/items")).into_iter().flat_map(Value::items);
        let conditions = items.enumerate().map(|(position, item)| Condition {
            test: Test::Permitted(call(item.as_str().unwrap_or_default())),
            otherwise: Otherwise::Remove(format!("/payload/items/{position}")),
        });
        Ok(Release { conditions: conditions.collect(), ..Release::unchanged() })
    }

    fn refuse(rejection: &Rejection) -> Response {
        if member(rejection.request.body, "fault") == "refusal traps" {
            misbehave("trap");
        }
        let error = ObjectWriter::new().string("detail", rejection.detail).string("decision_id", rejection.decision_id);
        Response { status: 500, body: ObjectWriter::new().raw("error", &error.finish()).finish() }
    }
}

fn call(item: &str) -> Question {
    Question::new("Faulty::call").with("item", item)
}

fn member<'a>(object: Option<Value<'a>>, name: &str) -> &'a str {
    object.and_then(|object| object.get(name)?.as_str()).unwrap_or_default()
}

fn misbehave(fault: &str) {
    match fault {
        "loop" => loop {
            black_box(());
        },
        "allocate" => loop {
            black_box(Vec::<u8>::with_capacity(1 << 20).leak());
        },
        "recurse" => _ = recurse(0),
        "trap" => std::process::abort(),
        _ => {}
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) ^ depth }
}
