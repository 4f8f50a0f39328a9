//! The agent's card: where it serves each binding, and the copy that callers get.

mod rewrite;
mod signed;

use hornwork_plugin_sdk::json::{Value, pointer_to};
use hornwork_plugin_sdk::{Ask, Context, Edit, Halt, Lookup, Plan, Response, Source, Want};

pub use rewrite::{Members, hosts, members, remove_links, write};

use crate::member::{Node, snake_case};
use crate::{Code, Profile};

pub const PATHS: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
pub(crate) const JSONRPC_PATH: &str = "jsonrpc_path";
pub(crate) const REST_PATH: &str = "rest_path";
const JSONRPC: &str = "JSONRPC";
const REST: &str = "HTTP+JSON";
const CARD: &str = "agent card";
const SIGNATURE: &str = "signature";
const KEPT_MS: u32 = 10_000;

/// A binding that the proxy serves.
#[derive(Clone, PartialEq)]
pub struct Interface {
    pub is_rest: bool,
    /// What follows the route's path, and the upstream's.
    pub path: String,
    pub version: String,
    pub tenant: String,
}

/// A document that is the same for every caller, at the first of these places that has one.
pub fn published(name: &str, paths: Vec<String>) -> Want {
    Want::new(
        name,
        Source::Upstream(Lookup {
            ask: Ask::Get(paths),
            answer_members: Vec::new(),
            listing: None,
            keep_ms: KEPT_MS,
            standing: true,
        }),
    )
}

/// Whether a document is an A2A card. Other protocols publish theirs at one of the same paths.
pub fn is_card(document: Value) -> bool {
    ["url", "supportedInterfaces"].into_iter().any(|name| member(document, name).is_some())
}

/// The card, if the agent has one.
pub fn require<'a>(context: &Context<'a>) -> Result<Option<Value<'a>>, Halt> {
    let found = context.find(CARD).ok_or_else(|| {
        Halt::need([published(
            CARD,
            PATHS.iter().flat_map(|path| [[".", path].concat(), (*path).to_owned()]).collect(),
        )])
    })?;
    Ok(found.content.filter(|document| is_card(*document)))
}

/// What follows the upstream's own path in a URL, if that is below it. A card may give the agent another host's name.
pub fn below_upstream<'a>(context: &Context, url: &'a str) -> Option<&'a str> {
    let path_of = |url| split(url).1;
    let rest = path_of(url).strip_prefix(split(context.upstream).1.trim_end_matches('/'))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(if rest == "/" { "" } else { rest })
}

/// Those of the card's that lie below the upstream's URL. If none does, the upstream's URL is the preferred one's.
pub fn interfaces(context: &Context, card: Option<Value>) -> Vec<Interface> {
    let declared = card.map(declared).unwrap_or_default();
    let place = |(url, interface): &(&str, Interface)| {
        let set = context.setting(if interface.is_rest { REST_PATH } else { JSONRPC_PATH }).and_then(Value::as_str);
        let path = set.map(|path| if path == "/" { "" } else { path }).or_else(|| below_upstream(context, url))?;
        Some(Interface { path: path.to_owned(), ..interface.clone() })
    };
    let mut served: Vec<_> = declared.iter().filter_map(place).collect();
    if served.is_empty() {
        let preferred = declared.first().map(|(url, _)| *url);
        served
            .extend(declared.iter().filter(|(url, _)| Some(*url) == preferred).map(|(_, interface)| interface.clone()));
    }
    if card.is_none() {
        let bare =
            |is_rest| ("", Interface { is_rest, path: String::new(), version: String::new(), tenant: String::new() });
        served = [false, true].map(bare).into_iter().map(|both| place(&both).unwrap_or(both.1)).collect();
    }
    served
        .iter()
        .enumerate()
        .filter(|(position, one)| !served.iter().take(*position).any(|earlier| earlier == *one))
        .map(|(_, one)| one.clone())
        .collect()
}

pub(crate) fn serve<P: Profile>(context: &Context) -> Result<Plan, Halt> {
    let plan = Plan::new("A2a::get_card");
    let card = require(context)?
        .ok_or_else(|| Code::NoSuchEndpoint.because("the agent publishes no card").during(plan.clone()))?;
    let served = sign(context, copy::<P>(context, card), false, |wants| plan.need_all(wants))?;
    Ok(Plan { answer: Some(Response { status: 200, body: write(served) }), ..plan })
}

/// The edits that turn an extended card into the copy that callers get.
pub(crate) fn extended<P: Profile>(context: &Context, card: &Node) -> Result<Vec<Edit>, Halt> {
    require(context)?;
    let served = sign(context, copy::<P>(context, card.value), true, Halt::need)?;
    let dropped = card
        .value
        .members()
        .filter(|(name, _)| !served.contains_key(*name))
        .map(|(name, _)| Edit::remove(pointer_to(&card.at, name)));
    Ok(dropped
        .chain(served.iter().map(|(name, value)| Edit::set(pointer_to(&card.at, name), value.to_string())))
        .collect())
}

/// Unsigned. It names the interfaces that requests are read by, which are the public card's.
pub fn copy<P: Profile>(context: &Context, card: Value) -> Members {
    let public = require(context).ok().flatten().unwrap_or(card);
    let mut served = rewrite::rewrite(context, card, &interfaces(context, Some(public)));
    P::amend_card(context, &mut served);
    served
}

/// Signs it if the route has a key.
pub fn sign(
    context: &Context,
    mut card: Members,
    is_extended: bool,
    need: impl FnOnce(Vec<Want>) -> Halt,
) -> Result<Members, Halt> {
    if context.find(SIGNATURE).is_none() {
        return Err(need(
            signed::payloads(&card, is_extended)
                .into_iter()
                .map(|payload| Want::new(SIGNATURE, Source::Sign(payload)))
                .collect(),
        ));
    }
    let made = context
        .found
        .iter()
        .filter(|found| found.name == SIGNATURE)
        .filter_map(|found| found.content?.raw().parse().ok());
    let signatures: Vec<serde_json::Value> = made.collect();
    card.extend((!signatures.is_empty()).then(|| ("signatures".to_owned(), signatures.into())));
    Ok(card)
}

/// Each interface in a binding that the proxy serves, with its URL, the preferred one first.
fn declared(card: Value<'_>) -> Vec<(&str, Interface)> {
    let text = |object, name| member(object, name).and_then(Value::as_str);
    let listed = |name| member(card, name).into_iter().flat_map(Value::items);
    let old_version = text(card, "protocolVersion").unwrap_or("0.3.0");
    let new = listed("supportedInterfaces")
        .map(|one| (one, text(one, "protocolBinding"), text(one, "protocolVersion").unwrap_or("0.3")));
    let old = [(card, text(card, "preferredTransport").or(Some(JSONRPC)), old_version)].into_iter();
    let old = old.chain(listed("additionalInterfaces").map(|one| (one, text(one, "transport"), old_version)));
    // Clients that know the new list ignore the old members.
    let all: Vec<_> = if listed("supportedInterfaces").next().is_some() { new.collect() } else { old.collect() };
    let read = |(object, binding, version): (_, Option<&str>, &str)| {
        let is_rest = [JSONRPC, REST]
            .iter()
            .position(|known| binding.is_some_and(|binding| known.eq_ignore_ascii_case(binding)))?
            == 1;
        let tenant = text(object, "tenant").unwrap_or_default().to_owned();
        let version = Some(if version.is_empty() { "0.3" } else { version })
            .filter(|version| version.starts_with("0.") || version.starts_with("1.0"))?;
        Some((text(object, "url")?, Interface { is_rest, path: String::new(), version: version.to_owned(), tenant }))
    };
    all.into_iter().filter_map(read).collect()
}

fn member<'a>(object: Value<'a>, name: &str) -> Option<Value<'a>> {
    object.get(name).or_else(|| object.get(&snake_case(name)))
}

/// A URL's authority and its path.
fn split(url: &str) -> (&str, &str) {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    url.split_once("://").map_or(("", url), |(_, rest)| rest.split_at(rest.find('/').unwrap_or(rest.len())))
}
