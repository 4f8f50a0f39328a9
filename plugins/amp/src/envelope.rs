//! A request (§4.1) and its response (§4.2), however they travel. Only what a decision rests on is held to its type.

use hornwork_plugin_sdk::json::{Document, Kind, ObjectWriter, Value};
use hornwork_plugin_sdk::{
    Context, Edit, Effect, Fact, FactValue, Grant, Halt, Handle, Header, Intent, Note, Plan, Privacy, Question,
    Refusal, Release, Scrub, Sought, Test, header_values,
};

use crate::error::{Code, fields};
use crate::keys::SIGNATURE;
use crate::manifest::Manifest;
use crate::{HUB, sender};

pub const TYPES: [&str; 7] = ["query", "discover", "delegate", "collaborate", "route", "notify", "negotiate"];
pub const READING_TYPES: [&str; 2] = ["query", "discover"];
pub const OPTIONAL_FACTS: [&str; 4] = ["no_external_sends", "allowlist", "max_tokens", "max_cost_microusd"];
pub const LEVELS: [&str; 3] = ["read-only", "read-write", "full"];
pub const PROOF_HEADER: &str = "amp-proof";
pub const JOB: &str = "job";
const STATUSES: [&str; 5] = ["ok", "error", "partial", "deferred", "refused"];
const MAX_RECIPIENTS: usize = 64;

pub fn action(kind: &str) -> String {
    ["Amp::", kind].concat()
}

/// Makes `plan` the one for this message, which stands at `at`. Returns the edits for it, from its own root.
pub fn read(context: &Context, message: Value, at: &str, via: &str, plan: &mut Plan) -> Result<Vec<Edit>, Halt> {
    let own = Manifest::require(context)?;
    let [intent, kind, trust, reply_to, shared] =
        fields(Some(message), ["intent", "type", "trust", "reply_to", "context"])?;
    let [level] = fields(trust, ["level"])?;
    let mut edits = Vec::new();
    let kind = one_of(kind, &TYPES, "type")?.unwrap_or_else(|| {
        edits.push(Edit::set("/type", r#""query""#));
        "query"
    });
    plan.question = Question::new(action(kind));
    if intent.and_then(Value::as_str).is_none() || trust.is_some_and(|trust| trust.kind() != Kind::Object) {
        return Err(Code::IntentUnclear.because("`intent` must be a string, and `trust` an object").into());
    }
    let level = one_of(level, &LEVELS, "trust.level")?.unwrap_or_else(|| {
        edits.push(if trust.is_some() {
            Edit::set("/trust/level", r#""read-only""#)
        } else {
            Edit::set("/trust", r#"{"level":"read-only"}"#)
        });
        "read-only"
    });
    plan.notes.push(Note::declared("trust_level", level));
    let recipients = address(context, own, message, plan, &mut edits)?;
    let stated = stated_facts(context, trust, shared)?;
    judge_each(context, own, &recipients, &Sending { kind, level, via, stated }, plan)?;
    if let Some(url) = reply_to.filter(|url| url.as_str() != Some("")) {
        plan.require(Test::Callback(url.as_str().unwrap_or_default().to_owned()));
    }
    if context.privacy != Privacy::Off {
        protect(message, at, plan, &mut edits);
    }
    if context.wants("approvals") {
        let kept = message.members().filter(|(name, _)| !["id", "timestamp", "trace_id", SIGNATURE].contains(name));
        plan.intent = Some(Intent {
            text: kept.fold(ObjectWriter::new(), |all, (name, value)| all.raw(name, value.raw())).finish(),
            masks: Vec::new(),
        });
    }
    if !edits.is_empty() || context.privacy == Privacy::Scrubbed {
        edits.push(Edit::remove("/signature"));
    }
    Ok(edits)
}

/// What any signed statement has: a version, an id, a time and a sender. Returns its recipients.
fn address<'a>(
    context: &Context,
    own: Manifest,
    message: Value<'a>,
    plan: &mut Plan,
    edits: &mut Vec<Edit>,
) -> Result<Vec<&'a str>, Halt> {
    let [version, id, from, to, timestamp, ttl, _] =
        fields(Some(message), ["amp", "id", "from", "to", "timestamp", "ttl", SIGNATURE])?;
    let ([sender], unclear) = (fields(from, ["id"])?, |why| Code::IntentUnclear.because(why));
    version
        .and_then(Value::as_str)
        .filter(|version| version.starts_with("1."))
        .ok_or_else(|| unclear("`amp` must be \"1.0\""))?;
    plan.replay_id = Some(
        id.and_then(Value::as_str)
            .filter(|id| !id.is_empty())
            .ok_or_else(|| unclear("`id` must be a string"))?
            .to_owned(),
    );
    let sent = timestamp
        .and_then(Value::as_timestamp)
        .ok_or_else(|| unclear("`timestamp` must be a time with its offset, such as 2030-01-31T12:00:00Z"))?;
    let ttl = ttl.map(|ttl| ttl.as_f64().ok_or_else(|| unclear("`ttl` must be a number"))).transpose()?;
    let recipients: Option<Vec<_>> =
        to.and_then(|to| to.as_str().map_or_else(|| to.items().map(Value::as_str).collect(), |one| Some(vec![one])));
    let recipients = recipients.filter(|all| {
        (1..=MAX_RECIPIENTS).contains(&all.len())
            && all.iter().all(|id| !id.is_empty() && id.trim() == *id && id.is_ascii())
    });
    let recipients = recipients.ok_or_else(|| unclear("`to` must be an id, or a list of 1 to 64"))?;
    let sender = sender.and_then(Value::as_str).unwrap_or_default();
    plan.notes.push(Note::listed("from", sender));
    plan.claim = Some(sender::bind(context, own, message, sender, edits)?);
    if ttl.is_some_and(|ttl| (context.now - sent) as f64 > ttl * 1000.0) {
        return Err(Code::Expired.because("its `ttl` has passed").into());
    }
    plan.sent = Some(sent);
    Ok(recipients)
}

/// A request on a job or a task has no envelope, so a sender without a credential signs a statement that names it.
pub fn read_proof(
    context: &Context,
    own: Manifest,
    headers: &[Header],
    (member, id): (&str, &str),
    plan: &mut Plan,
) -> Result<(), Halt> {
    let Some(proof) = header_values(headers, PROOF_HEADER).next() else { return Ok(()) };
    let statement = Document::parse(proof).map_err(|_| Code::AuthFailed.because("Amp-Proof is not JSON"))?;
    let recipients = address(context, own, statement.root(), plan, &mut Vec::new())?;
    if statement.root().get(member).and_then(Value::as_str) != Some(id)
        || !recipients.iter().all(|to| own.is_own(context, to))
    {
        return Err(Code::AuthFailed.because(format!("Amp-Proof is for another `{member}` or agent")).into());
    }
    Ok(())
}

pub struct Sending<'a> {
    pub kind: &'a str,
    pub level: &'a str,
    pub via: &'a str,
    pub stated: Vec<Fact>,
}

impl Sending<'_> {
    pub fn question(&self, to: &str, forwarded: bool) -> Question {
        let mut question = Question::new(action(self.kind))
            .with("trust_level", self.level)
            .with("to", &to.to_ascii_lowercase())
            .with("via", self.via);
        question.facts.push(Fact { name: "forwarded".to_owned(), value: FactValue::Boolean(forwarded) });
        question.facts.extend(self.stated.iter().cloned());
        question
    }
}

/// §9: a hub passes a message on, so policy is asked for the hub and for each recipient.
pub fn judge_each(
    context: &Context,
    own: Manifest,
    recipients: &[&str],
    sending: &Sending,
    plan: &mut Plan,
) -> Result<(), Refusal> {
    let is_hub = context.setting(HUB).and_then(Value::as_bool) == Some(true);
    for (position, to) in recipients.iter().enumerate() {
        let forwarded = !own.is_own(context, to);
        if forwarded && !is_hub {
            return Err(
                Code::CapabilityMismatch.because("`to` names someone other than this agent, which is not a hub")
            );
        }
        own.check(sending.level, (!forwarded).then_some(sending.kind))?;
        let question = sending.question(to, forwarded);
        if forwarded {
            plan.require(Test::PermittedFor(((*to).to_owned(), question.clone())));
        }
        match position {
            0 => plan.question = question,
            _ => plan.require(Test::Permitted(question)),
        }
    }
    Ok(())
}

/// What the sender says of its own limits. One of the wrong type is refused only if a rule reads it.
pub fn stated_facts(context: &Context, trust: Option<Value>, shared: Option<Value>) -> Result<Vec<Fact>, Refusal> {
    if !OPTIONAL_FACTS.iter().any(|fact| context.wants(fact)) {
        return Ok(Vec::new());
    }
    let ([no_sends, allowlist], [budget]) =
        (fields(trust, ["no_external_sends", "allowlist"])?, fields(shared, ["budget"])?);
    let [tokens, cost] = fields(budget, ["max_tokens", "max_cost_usd"])?;
    let scaled =
        |number: Value, scale: f64| number.as_f64().map(|number| FactValue::Integer((number * scale).ceil() as i64));
    let texts = |list: Value| {
        list.items()
            .map(|item| item.as_str().map(str::to_owned))
            .collect::<Option<_>>()
            .filter(|_| list.kind() == Kind::Array)
    };
    let values = [
        Some(no_sends.map_or(Some(false), Value::as_bool).map(FactValue::Boolean)),
        allowlist.map(|list| texts(list).map(FactValue::Texts)),
        tokens.map(|tokens| scaled(tokens, 1.0)),
        cost.map(|cost| scaled(cost, 1e6)),
    ];
    let wanted = OPTIONAL_FACTS
        .into_iter()
        .zip(values)
        .filter(|(name, _)| context.wants(name))
        .filter_map(|(name, value)| Some((name, value?)));
    wanted
        .map(|(name, value)| {
            Ok(Fact {
                name: name.to_owned(),
                value: value.ok_or_else(|| Code::IntentUnclear.because(format!("`{name}` has the wrong type")))?,
            })
        })
        .collect()
}

/// Checks that a response answers the request `id`, and keeps the job that it names.
pub fn answer(context: &Context, response: Value, id: Option<&str>, release: &mut Release) -> Result<(), Refusal> {
    let [in_reply_to, status, result] = fields(Some(response), ["in_reply_to", "status", "result"])?;
    let (in_reply_to, status) = (
        in_reply_to.and_then(Value::as_str),
        status.and_then(Value::as_str).filter(|status| STATUSES.contains(status)),
    );
    // An agent that could not read a request cannot name it.
    let is_excused = status == Some("error") && in_reply_to.is_none_or(str::is_empty);
    if id.is_some() && (status.is_none() || (in_reply_to != id && !is_excused)) {
        return Err(Code::IntentUnclear.because("its `in_reply_to` is not the request's id, or it has no `status`"));
    }
    release.notes.extend(status.map(|status| Note::declared("status", status)));
    if let Some(job) = result.filter(|_| status == Some("deferred")).and_then(|result| result.get("job_id")) {
        let handle = Handle::new(JOB, job.as_str().unwrap_or(job.raw()));
        release.effects.push(Effect::OpenHandle(Grant {
            handle,
            ttl_seconds: hornwork_a2a_core::handle_seconds(context),
            label: 0,
        }));
    }
    Ok(())
}

fn one_of(value: Option<Value>, choices: &[&'static str], name: &str) -> Result<Option<&'static str>, Refusal> {
    let known = |value: Value| choices.iter().copied().find(|choice| value.as_str() == Some(choice));
    value
        .map(|value| {
            known(value)
                .ok_or_else(|| Code::IntentUnclear.because(format!("`{name}` must be one of {}", choices.join(", "))))
        })
        .transpose()
}

/// On a route that scrubs. The sender's id stays, since the tiers are about it.
fn protect(message: Value, at: &str, plan: &mut Plan, edits: &mut Vec<Edit>) {
    let below = |pointer| [at, pointer].concat();
    plan.scrubs.push(Scrub::redact(at, Sought::Everything));
    plan.scrubs.extend(
        ["/amp", "/from/id", "/to", "/timestamp", "/ttl", "/signature", "/trace_id"]
            .map(|pointer| Scrub::pass(below(pointer))),
    );
    plan.scrubs
        .extend([Scrub::refuse(below("/id"), Sought::Everything), Scrub::refuse(below("/reply_to"), Sought::Contacts)]);
    edits.extend(message.get("trace_id").map(|_| Edit::remove("/trace_id")));
    // Other members of it were passed unread.
    edits.extend(message.get(SIGNATURE).map(|_| Edit::remove("/signature")));
}
