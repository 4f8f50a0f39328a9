//! The agent's own manifest (§6): what it declares, and the copy that callers get.

use hornwork_a2a_core::card::{self, Members};
use hornwork_plugin_sdk::json::{Value, bare_id};
use hornwork_plugin_sdk::{Context, Halt, Plan, Refusal, Response, Tier};

use crate::envelope::LEVELS;
use crate::error::Code;
use crate::keys::SIGNATURE;
use crate::native::MESSAGE_PATH;
use crate::{ALIASES, Amp};

pub const PATH: &str = "/.well-known/agent.json";
const MANIFEST: &str = "manifest";
const TIERS: [(&str, Tier); 4] =
    [("owned", Tier::Owned), ("trusted", Tier::Trusted), ("verified", Tier::Verified), ("public", Tier::Public)];

/// Empty if the agent has none.
#[derive(Clone, Copy)]
pub struct Manifest<'a>(pub Option<Value<'a>>);

impl<'a> Manifest<'a> {
    pub fn require(context: &Context<'a>) -> Result<Self, Halt> {
        if context.document.get("id").is_some() {
            return Ok(Self(Some(context.document)));
        }
        let found = context
            .find(MANIFEST)
            .ok_or_else(|| Halt::need([card::published(MANIFEST, vec![[".", PATH].concat(), PATH.to_owned()])]))?;
        Ok(Self(found.content.filter(|document| document.get("amp").or(document.get("endpoints")).is_some())))
    }

    pub fn id(self) -> Option<&'a str> {
        self.0?.get("id")?.as_str()
    }

    /// Whether a recipient or a sender by this id is the agent itself.
    pub fn is_own(self, context: &Context, id: &str) -> bool {
        self.ids(context).any(|own| own.eq_ignore_ascii_case(id))
    }

    /// Whether an agent might take this id for its own.
    pub fn resembles_own(self, context: &Context, id: &str) -> bool {
        let did = self.0.and_then(|own| own.pointer("/identity/did")?.as_str());
        self.ids(context).chain(did).any(|own| bare_id(own) == bare_id(id))
    }

    fn ids<'c>(self, context: &Context<'c>) -> impl Iterator<Item = &'c str>
    where
        'a: 'c,
    {
        let aliases = context.setting(ALIASES).into_iter().flat_map(Value::items).filter_map(Value::as_str);
        // The name in the configuration may be one that other agents have too.
        aliases.chain([self.id().unwrap_or(context.agent)])
    }

    /// Holds a message to `trust_tiers` and, if it is of a `kind` that the agent itself must take, to `accepts`.
    pub fn check(self, level: &str, kind: Option<&str>) -> Result<(), Refusal> {
        if self.speaks_of(&LEVELS) && !self.lists("trust_tiers", level) {
            return Err(Code::TrustInsufficient.because("the agent's `trust_tiers` do not have this level"));
        }
        if kind.is_some_and(|kind| !self.lists("accepts", kind)) {
            return Err(Code::CapabilityMismatch.because("the agent's manifest does not accept this type of message"));
        }
        Ok(())
    }

    /// Whether a list has this entry. An absent list rules nothing out.
    fn lists(self, list: &str, entry: &str) -> bool {
        self.0
            .and_then(|own| own.get(list))
            .is_none_or(|list| list.items().any(|listed| listed.as_str() == Some(entry)))
    }

    /// Whether `trust_tiers` has any of these.
    fn speaks_of(self, names: &[&str]) -> bool {
        self.0.is_some_and(|own| own.get("trust_tiers").is_some())
            && names.iter().any(|name| self.lists("trust_tiers", name))
    }

    /// The highest tier that the agent knows and that a sender at `tier` has reached.
    pub fn ceiling(self, tier: Tier) -> Option<Tier> {
        if !self.speaks_of(&TIERS.map(|(name, _)| name)) {
            return Some(tier);
        }
        TIERS
            .into_iter()
            .skip_while(|(_, known)| *known != tier)
            .find(|(name, _)| self.lists("trust_tiers", name))
            .map(|(_, tier)| tier)
    }

    /// What follows the upstream's path in one of its `endpoints`.
    pub fn endpoint(self, context: &Context, name: &str) -> Option<&'a str> {
        card::below_upstream(context, self.0?.get("endpoints")?.get(name)?.as_str()?)
    }
}

/// It names the proxy, so its signature would no longer match. One document may be an A2A card as well.
pub fn serve(context: &Context, own: Value) -> Result<Plan, Halt> {
    let (plan, manifest) = (Plan::new("Amp::manifest"), Manifest(Some(own)));
    let is_card = own.get("skills").is_some() && card::is_card(own);
    let mut served =
        if is_card { card::require(context).map(|_| card::copy::<Amp>(context, own))? } else { card::members(own) };
    let endpoints = own.get("endpoints").into_iter().flat_map(Value::members);
    served.remove(SIGNATURE);
    if !is_card {
        card::remove_links(&mut served, &card::hosts(context, endpoints.clone().filter_map(|(_, url)| url.as_str())));
    }
    let placed = endpoints.filter_map(|(name, _)| Some((name, manifest.endpoint(context, name)?)));
    let placed = [("message", MESSAGE_PATH)]
        .into_iter()
        .chain(placed)
        .map(|(name, path)| (name.to_owned(), [context.url, path].concat().into()));
    served.insert("endpoints".to_owned(), placed.collect::<Members>().into());
    if is_card {
        served = card::sign(context, served, false, |wants| plan.need_all(wants))?;
    }
    Ok(Plan { answer: Some(Response { status: 200, body: card::write(served) }), ..plan })
}
