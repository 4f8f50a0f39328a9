//! The server's card (§4.1): what it declares, and the copy that callers get.

use hornwork_a2a_core::{self as a2a, card::Members};
use hornwork_plugin_sdk::json::{Document, Edits, Value, quote};
use hornwork_plugin_sdk::{Context, Edit, Fact, FactValue, Halt, Plan, Question, Response};

use crate::error::Code;
use crate::operation::{ASK_MENTOR, ESCALATE_TO_HUMAN, ESCALATE_TO_HUMAN_MENTOR, Operation, Track};
use crate::outcome::find_contacts;
use crate::settings;

pub const PATH: &str = "/.well-known/agent.json";
const CARD: &str = "card";
const UNDECLARED: &str = "undeclared";
/// These would send a client past the proxy, or to sign in for another resource, or no longer match.
const DROPPED: [&str; 6] =
    ["securitySchemes", "security", "additionalInterfaces", "supportedInterfaces", "signatures", "signature"];

/// The card, if the server has one.
pub fn require<'a>(context: &Context<'a>, plan: &Plan) -> Result<Option<Value<'a>>, Halt> {
    context.find(CARD).map(|found| found.content).ok_or_else(|| {
        let usual = match settings::is_over_a2a(context.settings) {
            true => {
                [PATH, a2a::card::PATHS[0]].iter().flat_map(|path| [[".", path].concat(), (*path).to_owned()]).collect()
            }
            false => vec![["..", PATH].concat(), PATH.to_owned()],
        };
        plan.need_all([a2a::card::published(
            CARD,
            settings::card_path(context).map_or(usual, |path| vec![path.to_owned()]),
        )])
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
    Ok(Plan { answer: Some(Response { status: 200, body: rewrite(context, card) }), ..plan })
}

fn rewrite(context: &Context, card: Value) -> String {
    let mut served = a2a::card::members(card);
    served.retain(|name, _| !DROPPED.contains(&name.as_str()));
    a2a::card::remove_links(&mut served, &a2a::card::hosts(context, card.get("url").and_then(Value::as_str)));
    served.insert("url".to_owned(), context.url.into());
    amend(&mut served, "mcp");
    a2a::card::write(served)
}

/// AMMP's own part of the card, for a route that serves this binding.
pub fn amend(card: &mut Members, binding: &str) {
    card.remove("auth");
    let declared = card.get("ammp").and_then(|declared| Document::parse(declared.to_string()).ok());
    let Some(declared) = declared.as_ref().map(Document::root) else { return };
    let mut edits = vec![Edit::set("/bindings", format!("[{}]", quote(binding)))];
    find_contacts(declared, "", &mut edits);
    let amended = Edits::apply_all(declared, edits.iter().map(Edit::parts)).ok().and_then(|json| json.parse().ok());
    card.insert("ammp".to_owned(), amended.unwrap_or_default());
}
