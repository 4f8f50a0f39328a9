//! Peers and agents, ready to be judged. An agent is built from the snapshot and its registry entry
//! when first needed, and again when that entry changes.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use hornwork_json::Document;
use http::HeaderValue;
use moka::sync::Cache;
use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use super::{Route, Snapshot};
use crate::credential::Shown;
use crate::domain::{ANONYMOUS, Gauge, Name, PUBLIC, Refusal, SIGNED, Tier};
use crate::plugin::Plugin;
use crate::plugin::contract::Checked;
use crate::policy::{AUTONOMY_CLASSES, Party, Standing, Traits};
use crate::registry::{Entry, Slot};
use crate::route::header_text;
use crate::upstream::Upstream;

/// The limiter counts in nanoseconds.
const MAX_RATE: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

const SHARED_DOCUMENTS: u64 = 128;

pub struct Limiter {
    pub rate: NonZeroU32,
    bucket: DefaultDirectRateLimiter,
    /// Its open streams.
    pub streams: Gauge,
    /// Its requests that wait for an upstream.
    pub requests: Gauge,
}

impl Limiter {
    pub fn new(rate: NonZeroU32) -> Arc<Self> {
        Arc::new(Self {
            rate,
            streams: Gauge::default(),
            requests: Gauge::default(),
            bucket: RateLimiter::direct(Quota::per_second(rate.min(MAX_RATE))),
        })
    }

    pub fn check(&self) -> Result<(), Refusal> {
        self.bucket.check().map_err(|until| Refusal::RateLimited(until.wait_time_from(self.bucket.clock().now())))
    }
}

pub struct Peer {
    pub standing: Standing,
    /// The id, as the upstream is told it.
    pub header: HeaderValue,
    pub limiter: Arc<Limiter>,
    /// Those of the OAuth token that it stands for.
    pub scopes: Vec<String>,
    /// By what it has shown.
    as_caller: [OnceLock<Box<Party>>; Shown::COMBINATIONS],
    as_callee: OnceLock<Box<Party>>,
}

impl Peer {
    pub fn new(standing: Standing, limiter: Arc<Limiter>) -> Arc<Self> {
        Self::with_scopes(standing, limiter, Vec::new())
    }

    pub fn with_scopes(standing: Standing, limiter: Arc<Limiter>, scopes: Vec<String>) -> Arc<Self> {
        let header = header_text(&standing.id);
        Arc::new(Self { standing, header, limiter, scopes, as_caller: Default::default(), as_callee: OnceLock::new() })
    }

    /// It has no credential of the operator's, and shares the anonymous callers' quota.
    pub fn is_outsider(&self) -> bool {
        &**self.key() == ANONYMOUS || (self.key().starts_with(SIGNED) && &*self.standing.compartment == PUBLIC)
    }

    pub fn key(&self) -> &Name {
        &self.standing.key
    }

    #[expect(clippy::indexing_slicing, reason = "there is a place for every combination")]
    pub fn as_caller(&self, shown: Shown) -> &Party {
        self.as_caller[shown.number()].get_or_init(|| Party::peer(&self.standing, shown, &self.scopes).into())
    }

    /// A manager, when its agents call it.
    pub fn as_callee(&self) -> &Party {
        self.as_callee.get_or_init(|| Party::agent(&self.standing, &Traits::default()).into())
    }
}

pub struct Agent {
    pub slot: Arc<Slot>,
    pub party: Party,
    /// The same agent, when it calls.
    pub as_peer: Arc<Peer>,
    pub prepared: Prepared,
    /// In a fleet: the way to the endpoint that it announced.
    pub(super) upstream: OnceLock<Box<Result<Upstream, String>>>,
}

impl Agent {
    pub fn new(slot: Arc<Slot>, standing: Standing, prepared: Prepared, limiter: Arc<Limiter>) -> Arc<Self> {
        let party = Party::agent(&standing, &prepared.traits);
        let as_peer = Peer::new(Standing { tags: Vec::new(), ..standing }, limiter);
        Arc::new(Self { slot, party, as_peer, prepared, upstream: OnceLock::new() })
    }

    pub fn key(&self) -> &Name {
        &self.slot.entry.enrolled_as
    }
}

/// What a plugin made of an agent's document.
#[derive(Clone)]
pub struct Prepared {
    pub document: Arc<Document>,
    pub traits: Traits,
    /// A digest of the part whose change needs approval.
    pub essence: String,
}

impl Prepared {
    pub fn new(plugin: &Plugin, checked: Checked) -> Result<Self, Refusal> {
        let Checked { prepared, significant, autonomy, deployment, .. } = checked;
        if autonomy.as_deref().is_some_and(|class| !AUTONOMY_CLASSES.contains(&class)) {
            return Err(plugin.malformed("an autonomy class that policy does not know"));
        }
        let document =
            Document::parse(prepared).map_err(|_| plugin.malformed("a prepared document that is not JSON"))?;
        // Members may come in any order without that being a change.
        let significant = crate::evidence::digest(&significant).unwrap_or(significant);
        let essence = Sha256::digest(serde_json::json!([significant, autonomy, deployment]).to_string());
        Ok(Self {
            document: document.into(),
            traits: Traits { autonomy, deployment },
            essence: const_hex::encode(essence.split_at(16).0),
        })
    }

    /// For an agent with no valid document, which therefore enables nothing.
    pub fn empty(autonomy: Option<String>) -> Result<Self, Refusal> {
        Ok(Self {
            document: Document::parse("{}")?.into(),
            traits: Traits { autonomy, deployment: None },
            essence: String::new(),
        })
    }
}

/// The agents of one route or fleet.
pub struct Roster {
    pub(super) declared: HashMap<Name, Prepared>,
    built: RwLock<HashMap<Name, Arc<Agent>>>,
    /// Most of a fleet has the same few profiles, and one copy of each stays in the processor's cache.
    documents: Cache<String, Arc<Document>>,
}

impl Roster {
    pub(super) fn of(declared: HashMap<Name, Prepared>) -> Arc<Self> {
        Arc::new(Self { declared, built: RwLock::default(), documents: Cache::new(SHARED_DOCUMENTS) })
    }
}

impl Snapshot {
    pub fn fleet_of<'a>(&'a self, entry: &'a Entry) -> Option<&'a Name> {
        self.settings.agents.get(&entry.enrolled_as).map_or(entry.fleet.as_ref(), |agent| agent.fleet.as_ref())
    }

    /// Nothing if the configuration no longer has a place for this agent, or has given its id to another.
    pub fn standing(&self, entry: &Entry) -> Option<Standing> {
        let (key, id, trust, settings) = (entry.enrolled_as.clone(), entry.id().clone(), entry.trust, &self.settings);
        if let Some(agent) = settings.agents.get(&entry.enrolled_as) {
            return Some(Standing {
                key,
                id,
                trust,
                tier: Tier::Trusted,
                compartment: agent.compartment.clone(),
                tags: agent.labels.clone(),
            });
        }
        let is_taken = |id| settings.peers.contains_key(id) || settings.agents.contains_key(id);
        let fleet = settings
            .fleets
            .get(entry.fleet.as_ref()?)
            .filter(|_| !is_taken(entry.id()) && !is_taken(&entry.enrolled_as))?;
        let registration = match &entry.registration {
            Some(name) => Some(fleet.registrations.get(name)?),
            None => None,
        };
        let compartment =
            registration.and_then(|registration| registration.compartment.as_ref()).unwrap_or(&fleet.compartment);
        let tags = fleet.labels.iter().chain(registration.into_iter().flat_map(|registration| &registration.labels));
        Some(Standing {
            key,
            id,
            trust,
            tier: Tier::Trusted,
            compartment: compartment.clone(),
            tags: tags.cloned().collect(),
        })
    }

    pub async fn agent(&self, route: &Route, slot: Arc<Slot>) -> Result<Arc<Agent>, Refusal> {
        let earlier = route.roster.built.read().get(&slot.entry.enrolled_as).cloned();
        match earlier {
            Some(agent) if Arc::ptr_eq(&agent.slot, &slot) => Ok(agent),
            earlier => Box::pin(self.build_agent(route, slot, earlier)).await,
        }
    }

    async fn build_agent(
        &self,
        route: &Route,
        slot: Arc<Slot>,
        earlier: Option<Arc<Agent>>,
    ) -> Result<Arc<Agent>, Refusal> {
        let entry = &slot.entry;
        let standing = self.standing(entry).ok_or(Refusal::WrongAgent)?;
        let prepared = match (route.roster.declared.get(&entry.enrolled_as), &entry.profile, &earlier) {
            (Some(declared), ..) => declared.clone(),
            (None, _, Some(earlier)) if earlier.slot.entry.profile == entry.profile => earlier.prepared.clone(),
            (None, Some(profile), _) => {
                match route.prepare(&profile.agent_id, Document::parse(&*profile.text)?.into()).await {
                    // The settings or the plugin have changed since it was approved.
                    Err(Refusal::BadDocument(_)) => Prepared::empty(profile.autonomy.clone())?,
                    prepared => prepared?,
                }
            }
            (None, None, _) => Prepared::empty(None)?,
        };
        let limiter = earlier
            .map_or_else(|| Limiter::new(self.settings.limits.rate_per_second), |agent| agent.as_peer.limiter.clone());
        let document = route.roster.documents.get_with_by_ref(prepared.document.text(), || prepared.document.clone());
        let agent = Agent::new(slot, standing, Prepared { document, ..prepared }, limiter);
        route.roster.built.write().insert(agent.key().clone(), agent.clone());
        Ok(agent)
    }
}

impl Route {
    /// Checks a document that an agent announced.
    pub async fn prepare(&self, agent: &Name, document: Arc<Document>) -> Result<Prepared, Refusal> {
        match self.plugin.check_announced(self.settings.clone(), agent.clone(), document).await? {
            Ok(checked) => Prepared::new(&self.plugin, checked),
            Err(problems) => {
                let first = problems.iter().take(5).map(|problem| format!("{}: {}", problem.pointer, problem.message));
                Err(Refusal::BadDocument(first.collect::<Vec<_>>().join("; ")))
            }
        }
    }
}
