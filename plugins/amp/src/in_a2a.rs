//! AMP inside A2A (§12): an envelope in a text or data part, `x-amp-*` metadata, or nothing at all.

use hornwork_a2a_core::{Call, Content, Message, Node, Outcome, Part, Profile};
use hornwork_plugin_sdk::json::{Document, Edits, Kind, ObjectWriter, Reason, Value, pointer_to, quote};
use hornwork_plugin_sdk::{Context, Edit, Halt, Plan, Refusal, Release, Test};

use crate::envelope::{self, Sending};
use crate::error::Code;
use crate::keys::SIGNATURE;
use crate::manifest::Manifest;
use crate::native::is_envelope;
use crate::{Amp, sender};

const PREFIX: &str = "x-amp-";
/// Those that say something about a response, and nothing about a request.
const REMARKS: [&str; 2] = ["confidence", "uncertainty"];

const ONE_ENVELOPE: &str = "a message has at most one envelope: as a whole part, or as its own `x-amp-*` metadata";
/// JSON in a text in JSON, and so on. Each level is parsed anew.
const MAX_NESTED_TEXTS: u8 = 4;

impl Profile for Amp {
    fn refine(context: &Context, call: &Call, plan: &mut Plan) -> Result<String, Halt> {
        let own = Manifest::require(context)?;
        let (Some(params), Some(message)) = (&call.params, &call.message) else {
            let on_task =
                call.task.as_ref().map(|id| envelope::read_proof(context, own, call.headers, ("task_id", id), plan));
            return on_task.transpose().map(|_| String::new());
        };
        let metadata = metadata(params, message)?;
        let texts: Vec<_> = message.parts.iter().map(parsed_text).collect();
        let carried = message
            .parts
            .iter()
            .zip(&texts)
            .find_map(|(part, text)| Some((part, content(part, text).filter(|value| is_envelope(*value))?)));
        refuse_strays(params.value, carried.map(|(part, _)| part.content), MAX_NESTED_TEXTS)?;
        let (a2a_intent, mut alone) = (plan.intent.take(), true);
        match (carried, metadata.is_empty()) {
            (None, true) => {
                let (name, delegation) = (&sender::caller(context)?.name, delegation(context)?);
                let id = sender::caller(context)?.identities.first().unwrap_or(name);
                plan.claim = Some(sender::claim(context, own, id)?);
                envelope::judge_each(context, own, &[own.id().unwrap_or(context.agent)], &delegation, plan)?;
                alone = false;
            }
            (None, false) => {
                from_metadata(context, own, message, &metadata, plan)?;
                if !matches!(message.parts.as_slice(), [Part { content: Content::Text(_), .. }]) {
                    beside(context, own, plan)?;
                }
                alone = false;
            }
            (Some((part, envelope)), true) => {
                let edits = envelope::read(context, envelope, &part.at, "a2a", plan)?;
                place(part, envelope, edits, plan)?;
                let has_metadata = |node: &Node| {
                    node.get(&["metadata"]).is_ok_and(|metadata| {
                        metadata.is_some_and(|metadata| metadata.value.members().next().is_some())
                    })
                };
                if envelope.get(SIGNATURE).is_some()
                    && (message.parts.len() > 1 || [params, &message.node, &part.node].into_iter().any(has_metadata))
                {
                    return Err(Code::AuthFailed
                        .because("no signature covers other parts or metadata, so a signed envelope comes alone")
                        .into());
                }
                if message.parts.len() > 1 {
                    beside(context, own, plan)?;
                    alone = false;
                }
            }
            (Some(_), false) => return Err(Code::IntentUnclear.because(ONE_ENVELOPE).into()),
        }
        if !alone {
            plan.intent = a2a_intent;
        }
        Ok(carried.and(plan.replay_id.clone()).unwrap_or_default())
    }

    fn inspect(context: &Context, outcome: &Outcome, id: &str, release: &mut Release) -> Result<(), Refusal> {
        // What looks like a response to anything but an envelope may be the caller's own text, repeated.
        if id.is_empty() {
            return Ok(());
        }
        for part in outcome.messages()?.iter().flat_map(|message| &message.parts) {
            let text = parsed_text(part);
            if let Some(response) =
                content(part, &text).filter(|value| value.get("amp").is_some() && value.get("status").is_some())
            {
                envelope::answer(context, response, Some(id), release)?;
            }
        }
        Ok(())
    }
}

/// What an A2A message is where nothing says otherwise, so that it is no way round the tiers.
fn delegation(context: &Context) -> Result<Sending<'static>, Refusal> {
    Ok(Sending {
        kind: "delegate",
        level: "read-only",
        via: "plain",
        stated: envelope::stated_facts(context, None, None)?,
    })
}

/// Further parts are a delegation of their own.
fn beside(context: &Context, own: Manifest, plan: &mut Plan) -> Result<(), Refusal> {
    let delegation = delegation(context)?;
    own.check(delegation.level, Some(delegation.kind))?;
    plan.require(Test::Permitted(delegation.question(own.id().unwrap_or(context.agent), false)));
    Ok(())
}

fn parsed_text(part: &Part) -> Option<Document> {
    let Content::Text(text) = part.content else { return None };
    text.trim_start().starts_with('{').then(|| Document::parse(text).ok()).flatten()
}

fn content<'a>(part: &Part<'a>, text: &'a Option<Document>) -> Option<Value<'a>> {
    if let Content::Data(data) = part.content { Some(data) } else { text.as_ref().map(Document::root) }
}

/// Any envelope but the `carried` one, wherever a lenient agent might find it. What is inside that one belongs to it.
fn refuse_strays(value: Value, carried: Option<Content>, nestings_left: u8) -> Result<(), Refusal> {
    match carried {
        Some(Content::Data(data)) if std::ptr::eq(data.raw(), value.raw()) => return Ok(()),
        Some(Content::Text(text)) if value.as_str().is_some_and(|own| std::ptr::eq(own, text)) => return Ok(()),
        _ if is_envelope(value) => return Err(Code::IntentUnclear.because(ONE_ENVELOPE)),
        _ => {}
    }
    if let Some(text) = value.as_str().filter(|text| text.contains('{')) {
        let quotes = |name: &str| ['"', '\''].iter().any(|mark| text.contains(&format!("{mark}{name}{mark}")));
        let is_doubtful = match Document::parse(text) {
            Ok(_) if nestings_left == 0 => true,
            Ok(inner) => return refuse_strays(inner.root(), None, nestings_left - 1),
            Err(error) => {
                let is_json = text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with('{');
                (quotes("intent") && (quotes("amp") || quotes("trust")))
                    || (is_json && (text.contains("\\u00") || error.reason == Reason::RepeatedMember))
            }
        };
        if is_doubtful {
            return Err(Code::IntentUnclear
                .because("a text holds what may be an envelope, but is not one piece of strict JSON"));
        }
    }
    value
        .members()
        .map(|(_, member)| member)
        .chain(value.items())
        .try_for_each(|inner| refuse_strays(inner, carried, nestings_left))
}

/// Puts an envelope's edits where it stands.
fn place(part: &Part, envelope: Value, edits: Vec<Edit>, plan: &mut Plan) -> Result<(), Refusal> {
    match part.content {
        Content::Text(_) if !edits.is_empty() => {
            let edited = Edits::apply_all(envelope, edits.iter().map(Edit::parts))
                .map_err(|error| Code::IntentUnclear.because(error.to_string()))?;
            plan.edits.push(Edit::set(&part.at, quote(&edited)));
        }
        _ => plan
            .edits
            .extend(edits.into_iter().map(|edit| Edit { pointer: [&*part.at, &edit.pointer].concat(), ..edit })),
    }
    Ok(())
}

/// Each `x-amp-*` member of the message's metadata, by the rest of its name. An agent might miss one that stood elsewhere.
fn metadata<'a>(params: &Node<'a>, message: &Message<'a>) -> Result<Vec<(String, Node<'a>)>, Refusal> {
    let mut found: Vec<(String, Node)> = Vec::new();
    for holder in [params, &message.node].into_iter().chain(message.parts.iter().map(|part| &part.node)) {
        let Some(metadata) = holder.object(&["metadata"])? else { continue };
        for (key, value) in metadata.value.members() {
            let folded = key.to_lowercase().replace(['_', '.'], "-");
            let Some(name) = folded
                .strip_prefix(PREFIX)
                .or((folded == "x-amp").then_some(""))
                .filter(|name| !REMARKS.contains(name))
            else {
                continue;
            };
            if key != folded || holder.at != message.node.at || value.kind() == Kind::Null {
                return Err(Code::IntentUnclear.because(
                    "`x-amp-*` goes in the message's own metadata, in lower case, with hyphens, and not null",
                ));
            }
            found.push((name.to_owned(), Node { value, at: pointer_to(&metadata.at, key) }));
        }
    }
    Ok(found)
}

/// Reads the metadata as the envelope that it stands for. What it leaves out is as for a plain message.
fn from_metadata(
    context: &Context,
    own: Manifest,
    message: &Message,
    metadata: &[(String, Node)],
    plan: &mut Plan,
) -> Result<(), Halt> {
    let (caller, given) =
        (sender::caller(context)?, |name: &str| metadata.iter().find(|(own, _)| own == name).map(|(_, node)| node));
    let known = [
        "version",
        "id",
        "from",
        "to",
        "intent",
        "type",
        "context",
        "trust",
        "trust-level",
        "reply-to",
        "sync",
        "ttl",
        "trace-id",
        "timestamp",
    ];
    if metadata.iter().any(|(name, _)| !known.contains(&name.as_str()))
        || (given("trust").is_some() && given("trust-level").is_some())
    {
        return Err(Code::IntentUnclear
            .because(format!("`x-amp-` metadata is one of {}; a signed message needs an envelope", known.join(", ")))
            .into());
    }
    // `from` and `trust` may be given as just their one member that matters.
    let whole = |node: &Node, member| {
        if node.value.kind() == Kind::String {
            ObjectWriter::new().raw(member, node.value.raw()).finish()
        } else {
            node.value.raw().to_owned()
        }
    };
    let raw = |name, default: &str| given(name).map_or_else(|| quote(default), |node| node.value.raw().to_owned());
    let (from, trust) = (given("from"), given("trust").or(given("trust-level")));
    let sender = ObjectWriter::new().string("id", caller.identities.first().unwrap_or(&caller.name)).finish();
    let now = jiff::Timestamp::from_millisecond(context.now).unwrap_or_default().to_string();
    let mut envelope = ObjectWriter::new()
        .raw("amp", &raw("version", "1.0"))
        .raw("id", &raw("id", message.node.text(&["messageId"])?.unwrap_or_default()))
        .raw("from", &from.map_or(sender, |from| whole(from, "id")))
        .raw("to", &raw("to", own.id().unwrap_or(context.agent)))
        .raw("intent", &raw("intent", ""))
        .raw("type", &raw("type", "delegate"))
        .raw("timestamp", &raw("timestamp", &now));
    envelope = trust.into_iter().fold(envelope, |envelope, trust| envelope.raw("trust", &whole(trust, "level")));
    for (name, member) in [("context", "context"), ("reply-to", "reply_to"), ("ttl", "ttl")] {
        envelope = given(name).into_iter().fold(envelope, |envelope, node| envelope.raw(member, node.value.raw()));
    }
    let envelope =
        Document::parse(envelope.finish()).map_err(|error| Code::IntentUnclear.because(error.to_string()))?;
    let scrubs = plan.scrubs.len();
    let edits = envelope::read(context, envelope.root(), "", "a2a", plan)?;
    // They are for an envelope that is not in the body.
    plan.scrubs.truncate(scrubs);
    let within = |node: &Node, member| {
        if node.value.kind() == Kind::String { node.at.clone() } else { pointer_to(&node.at, member) }
    };
    let beside = metadata.first().and_then(|(_, node)| node.at.rsplit_once('/')).unwrap_or_default().0;
    plan.edits.extend(edits.into_iter().filter_map(|edit| {
        let pointer = match edit.pointer.as_str() {
            "/from/id" => within(from?, "id"),
            "/trust/level" => within(trust?, "level"),
            "/trust" => pointer_to(beside, "x-amp-trust"),
            _ => return None,
        };
        Some(Edit { pointer, ..edit })
    }));
    Ok(())
}
