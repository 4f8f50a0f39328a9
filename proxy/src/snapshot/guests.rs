//! Callers that the configuration does not list: holders of issued keys and of OAuth tokens, signers, and anonymous ones.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use ipnet::IpNet;
use moka::sync::Cache;

use super::fleet::sha256_hex;
use super::{Limiter, Peer, Snapshot};
use crate::caller::IssuedKey;
use crate::config::Limits;
use crate::domain::{ANONYMOUS, Name, PUBLIC, Refusal, SIGNED, Tier, Trust};
use crate::oauth::Identity;
use crate::policy::{Party, Standing, Traits};
use crate::registry::Entry;

/// One that is dropped is built again when it next calls.
const MAX_GUESTS: u64 = 65_536;
/// One source may use this part of the anonymous callers' rate.
const SOURCES_SHARE: u32 = 4;
/// One IPv6 site has this many bits in common.
const SITE_BITS: u8 = 64;

pub struct Guests {
    pub anonymous: Arc<Peer>,
    peers: Cache<(Standing, Vec<String>), Arc<Peer>>,
    limiters: Cache<(Name, NonZeroU32), Arc<Limiter>>,
    recipients: Cache<Standing, Arc<Party>>,
    /// By whether it is for requests that may yet prove their sender.
    sources: Cache<(IpAddr, bool), Arc<Limiter>>,
}

impl Guests {
    pub(super) fn new(limits: &Limits, earlier: Option<&Self>) -> Self {
        let limiters = earlier.map_or_else(|| Cache::new(MAX_GUESTS), |earlier| earlier.limiters.clone());
        let (id, rate) = (Name::literal(ANONYMOUS), limits.anonymous_per_second);
        let limiter = limiters.get_with((id.clone(), rate), || Limiter::new(rate));
        Self {
            anonymous: Peer::new(Standing { tier: Tier::Public, ..trusted(&id, &Name::literal(PUBLIC), &[]) }, limiter),
            peers: Cache::new(MAX_GUESTS),
            limiters,
            sources: Cache::new(MAX_GUESTS),
            recipients: Cache::new(MAX_GUESTS),
        }
    }

    /// Counts an anonymous request against its source.
    pub fn admit_source(&self, source: IpAddr) -> Result<(), Refusal> {
        let rate = NonZeroU32::new(self.anonymous.limiter.rate.get() / SOURCES_SHARE).unwrap_or(NonZeroU32::MIN);
        self.sources.get_with((site(source), false), || Limiter::new(rate)).check()
    }

    /// Bounds what one source can have read before anything says who it is.
    pub fn admit_unproved(&self, source: IpAddr, rate: NonZeroU32) -> Result<(), Refusal> {
        self.sources.get_with((site(source), true), || Limiter::new(rate)).check()
    }

    /// Those that have called under this snapshot.
    pub fn seen(&self) -> impl Iterator<Item = Arc<Peer>> {
        self.peers.iter().map(|(_, peer)| peer)
    }
}

impl Snapshot {
    pub fn key_holder(&self, key: &IssuedKey) -> Option<Arc<Peer>> {
        self.peers
            .get(&key.peer)
            .cloned()
            .or_else(|| self.guest(trusted(&key.peer, key.compartment.as_ref()?, &key.roles), &[]))
    }

    /// It is `<issuer>:<subject>`, unless a rule names a peer. What `[peers]` says under that name outranks the rules.
    pub fn token_holder(&self, issuer: &Name, identity: &Identity) -> Option<Arc<Peer>> {
        let id = identity.peer.clone().or_else(|| prefixed(&[issuer, ":"].concat(), &identity.subject))?;
        let configured = self.peers.get(&id).map(|peer| peer.standing.clone());
        self.guest(configured.unwrap_or_else(|| trusted(&id, &identity.compartment, &identity.roles)), &identity.scopes)
    }

    /// A sender who has proved an id that is no peer's. With the agent's own key, it is in the agent's compartment.
    pub fn signer(&self, id: &str, owner_of: Option<&Party>) -> Option<Arc<Peer>> {
        let (id, public) = (prefixed(SIGNED, id)?, Name::literal(PUBLIC));
        let (tier, compartment) = owner_of.map_or((Tier::Verified, &public), |agent| (Tier::Owned, &agent.compartment));
        self.guest(Standing { tier, ..trusted(&id, compartment, &[]) }, &[])
    }

    /// The same peer at another tier.
    pub fn at_tier(&self, peer: &Arc<Peer>, tier: Tier) -> Arc<Peer> {
        let other =
            (peer.standing.tier != tier).then(|| self.guest(Standing { tier, ..peer.standing.clone() }, &peer.scopes));
        other.flatten().unwrap_or_else(|| peer.clone())
    }

    /// An agent as policy sees it where no route of its own is involved.
    pub fn recipient(&self, entry: &Entry) -> Option<Arc<Party>> {
        let standing = self.standing(entry)?;
        Some(self.guests.recipients.get_with_by_ref(&standing, || Party::agent(&standing, &Traits::default()).into()))
    }

    fn guest(&self, standing: Standing, scopes: &[String]) -> Option<Arc<Peer>> {
        // An agent calls under its own name, and would share its handles with a guest of that name.
        if self.settings.agents.contains_key(&standing.key) || self.expects(&standing.key) {
            return None;
        }
        let key = (standing, scopes.to_vec());
        Some(self.guests.peers.get_with_by_ref(&key, || {
            let (id, rate) = (&key.0.key, self.settings.limits.rate_per_second);
            let outsiders = (id.starts_with(SIGNED) && &*key.0.compartment == PUBLIC).then_some(&self.guests.anonymous);
            let configured = self.peers.get(id).or(outsiders).map(|peer| peer.limiter.clone());
            let limiter =
                configured.unwrap_or_else(|| self.guests.limiters.get_with((id.clone(), rate), || Limiter::new(rate)));
            Peer::with_scopes(key.0.clone(), limiter, scopes.to_vec())
        }))
    }
}

fn site(source: IpAddr) -> IpAddr {
    IpNet::new(source, SITE_BITS).map_or(source, |site| site.network())
}

/// What is too long for a name, or unfit for one, stands there as its hash.
fn prefixed(prefix: &str, id: &str) -> Option<Name> {
    [prefix, id].concat().parse().or_else(|_| [prefix, &sha256_hex(id)].concat().parse()).ok()
}

fn trusted(id: &Name, compartment: &Name, roles: &[String]) -> Standing {
    Standing {
        key: id.clone(),
        id: id.clone(),
        compartment: compartment.clone(),
        trust: Trust::Trusted,
        tier: Tier::Trusted,
        tags: roles.to_vec(),
    }
}
