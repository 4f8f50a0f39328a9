//! The server's card (§4.1): what it declares, and the copy that callers get.

use hornwork_plugin_sdk::json::{Edits, Kind, Value, pointer_to, quote};
use hornwork_plugin_sdk::{
    Ask, Context, Edit, Fact, FactValue, Halt, Lookup, Plan, Question, Refusal, Response, Source,
};

use crate::error::Code;
use crate::operation::{ASK_MENTOR, ESCALATE_TO_HUMAN, ESCALATE_TO_HUMAN_MENTOR, Operation, Track};
use crate::outcome::find_contacts;
use crate::settings;

pub const PATH: &str = "/.well-known/agent.json";
const CARD: &str = "card";
const KEPT_MS: u32 = 10_000;
const UNDECLARED: &str = "undeclared";
/// These would send a client past the proxy, or to sign in for another resource, or no longer match.
const DROPPED: [&str; 7] =
    ["auth", "securitySchemes", "security", "additionalInterfaces", "supportedInterfaces", "signatures", "signature"];

/// The card, if the server has one.
pub fn require<'a>(context: &Context<'a>, plan: &Plan) -> Result<Option<Value<'a>>, Halt> {
    context.find(CARD).map(|found| found.content).ok_or_else(|| {
        let paths = settings::card_path(context)
            .map_or_else(|| vec![["..", PATH].concat(), PATH.to_owned()], |path| vec![path.to_owned()]);
        plan.need(
            CARD,
            Source::Upstream(Lookup {
                ask: Ask::Get(paths),
                answer_members: Vec::new(),
                listing: None,
                keep_ms: KEPT_MS,
                standing: true,
            }),
        )
    })
}

/// With what the card says of the operation, once that has been looked up.
pub fn question(context: &Context, operation: &Operation, tool: &str) -> Question {
    let question = Question::new(operation.action()).with("tool", tool);
    let Some(found) = context.find(CARD) else { return question };
    let declared = found.content.and_then(|card| card.get("ammp"));
    let at = |pointer| declared.and_then(|declared| declared.pointer(pointer));
    let (track, policy) = match operation.track {
        Track::Mentoring => ("mentoring", "/privacyPosture/mentoringRetentionPolicy"),
        Track::Review => ("review", "/privacyPosture/reviewRetentionPolicy"),
    };
    let switch = match operation {
        _ if operation.is(&ASK_MENTOR) => at("/mentoring/askMentorAvailable"),
        _ if operation.is(&ESCALATE_TO_HUMAN) || operation.is(&ESCALATE_TO_HUMAN_MENTOR) => {
            at("/mentoring/escalateToHumanAvailable")
        }
        _ => None,
    };
    let offered = at("/tracks").is_none_or(|tracks| tracks.items().any(|listed| listed.as_str() == Some(track)))
        && switch.is_none_or(|switch| switch.as_bool() == Some(true));
    // The reference server says `retention`. If a card says both, the one that keeps more counts.
    let policies = [at(policy), at("/privacyPosture/retention").filter(|_| operation.track == Track::Mentoring)];
    let policies = policies.into_iter().flatten().map(|policy| policy.as_str().unwrap_or(policy.raw()));
    let retention = policies
        .max_by_key(|policy| (!matches!(*policy, "no-retention" | "metadata-only"), *policy == "metadata-only"));
    let escalation = at("/privacyPosture/crossCompartmentEscalation").and_then(Value::as_str);
    let mut question = question
        .with("retention", retention.unwrap_or(UNDECLARED))
        .with("escalation", escalation.unwrap_or(UNDECLARED));
    question.facts.extend(
        [(CARD, declared.is_some()), ("offered", offered)]
            .map(|(name, flag)| Fact { name: name.to_owned(), value: FactValue::Boolean(flag) }),
    );
    question
}

pub fn answers_asynchronously(card: Option<Value>) -> bool {
    card.and_then(|card| card.pointer("/ammp/mentoring/askMentorMode")?.as_str()) == Some("asynchronous")
}

pub fn serve(context: &Context) -> Result<Plan, Halt> {
    let plan = Plan::new("Ammp::card");
    let card = require(context, &plan)?.ok_or_else(|| Code::NotFound.because("the server publishes no card"))?;
    Ok(Plan { answer: Some(Response { status: 200, body: rewrite(card, context.url)? }), ..plan })
}

fn rewrite(card: Value, url: &str) -> Result<String, Refusal> {
    let mut edits: Vec<_> = DROPPED.iter().map(|name| Edit::remove(pointer_to("", name))).collect();
    edits.push(Edit::set("/url", quote(url)));
    edits.extend(card.pointer("/ammp/bindings").map(|_| Edit::set("/ammp/bindings", r#"["mcp"]"#)));
    find_contacts(card, "", &mut edits);
    let origin = card
        .get("url")
        .and_then(Value::as_str)
        .and_then(|own| own.split_once("://")?.1.split('/').next())
        .filter(|host| !host.is_empty());
    for (name, value) in card.members().filter(|(name, _)| *name != "url") {
        origin
            .into_iter()
            .for_each(|origin| find_links(value, &pointer_to("", name), &["://", origin].concat(), &mut edits));
    }
    apply(card, &edits).ok_or_else(|| Code::InvalidReply.because("the server's card cannot be rewritten"))
}

/// Removes each URL that leads to the server itself.
fn find_links(value: Value, at: &str, origin: &str, edits: &mut Vec<Edit>) {
    match value.kind() {
        Kind::Object => {
            value.members().for_each(|(name, member)| find_links(member, &pointer_to(at, name), origin, edits))
        }
        Kind::Array => value
            .items()
            .enumerate()
            .for_each(|(position, item)| find_links(item, &format!("{at}/{position}"), origin, edits)),
        _ => edits.extend(
            value.as_str().filter(|text| text.starts_with("http") && text.contains(origin)).map(|_| Edit::remove(at)),
        ),
    }
}

pub fn apply(value: Value, edits: &[Edit]) -> Option<String> {
    let mut all = Edits::default();
    edits.iter().try_for_each(|edit| all.add(&edit.pointer, edit.value.as_deref())).and_then(|()| all.apply(value)).ok()
}
