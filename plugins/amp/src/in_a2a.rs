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

impl Profile for Amp {
    fn refine(context: &Context, call: &Call, plan: &mut Plan) -> Result<String, Halt> {
        let (Some(params), Some(message)) = (&call.params, &call.message) else { return Ok(String::new()) };
        let (own, metadata, mut count) = (Manifest::require(context)?, metadata(params, message)?, 0);
        count_envelopes(params.value, &mut count)?;
        let texts: Vec<_> = message.parts.iter().map(parsed_text).collect();
        let carried = message
            .parts
            .iter()
            .zip(&texts)
            .find_map(|(part, text)| Some((part, content(part, text).filter(|value| is_envelope(*value))?)));
        let (a2a_intent, mut alone) = (plan.intent.take(), true);
        match (count, carried, metadata.is_empty()) {
            (0, _, true) => {
                let (name, delegation) = (&sender::caller(context)?.name, delegation(context)?);
                let id = sender::caller(context)?.identities.first().unwrap_or(name);
                plan.claim = Some(sender::claim(context, own, id)?);
                envelope::judge_each(context, own, &[own.id().unwrap_or(context.agent)], &delegation, plan)?;
                alone = false;
            }
            (0, _, false) => {
                from_metadata(context, own, message, &metadata, plan)?;
                alone = false;
            }
            (1, Some((part, envelope)), true) => {
                let edits = envelope::read(context, envelope, &part.at, "a2a", plan)?;
                place(part, envelope, edits, plan)?;
                if message.parts.len() > 1 {
                    beside(context, own, envelope, plan)?;
                    alone = false;
                }
            }
            _ => {
                return Err(Code::IntentUnclear
                    .because("a message has at most one envelope: as a whole part, or as `x-amp-*` metadata")
                    .into());
            }
        }
        if !alone {
            plan.intent = a2a_intent;
        }
        Ok(carried.and(plan.replay_id.clone()).unwrap_or_default())
    }

    fn inspect(context: &Context, outcome: &Outcome, id: &str, release: &mut Release) -> Result<(), Refusal> {
        for part in outcome.messages()?.iter().flat_map(|message| &message.parts) {
            let text = parsed_text(part);
            if let Some(response) =
                content(part, &text).filter(|value| value.get("amp").is_some() && value.get("status").is_some())
            {
                envelope::answer(context, response, Some(id).filter(|id| !id.is_empty()), release)?;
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

/// Further parts are a delegation of their own, and no signature covers them.
fn beside(context: &Context, own: Manifest, envelope: Value, plan: &mut Plan) -> Result<(), Refusal> {
    if envelope.get(SIGNATURE).is_some() {
        return Err(Code::AuthFailed.because("a signed envelope must be its message's only part"));
    }
    plan.require(Test::Permitted(delegation(context)?.question(own.id().unwrap_or(context.agent), false)));
    Ok(())
}

fn parsed_text(part: &Part) -> Option<Document> {
    let Content::Text(text) = part.content else { return None };
    text.trim_start().starts_with('{').then(|| Document::parse(text).ok()).flatten()
}

fn content<'a>(part: &Part<'a>, text: &'a Option<Document>) -> Option<Value<'a>> {
    if let Content::Data(data) = part.content { Some(data) } else { text.as_ref().map(Document::root) }
}

/// Wherever a lenient agent might find one. What is inside an envelope belongs to it.
fn count_envelopes(value: Value, count: &mut usize) -> Result<(), Refusal> {
    if is_envelope(value) {
        *count += 1;
        return Ok(());
    }
    if let Some(text) = value.as_str().filter(|text| text.contains('{')) {
        let quotes = |name: &str| ['"', '\''].iter().any(|mark| text.contains(&format!("{mark}{name}{mark}")));
        let is_doubtful = match Document::parse(text) {
            Ok(inner) => return count_envelopes(inner.root(), count),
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
    value.members().map(|(_, member)| member).chain(value.items()).try_for_each(|inner| count_envelopes(inner, count))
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

/// Each `x-amp-*` member of any metadata, by the rest of its name.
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
            if found.len() == 32 || found.iter().any(|(earlier, _)| earlier == name) {
                return Err(Code::IntentUnclear.because("an `x-amp-*` member is there twice, or there are too many"));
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
