//! Who is calling whom: a peer an agent, an agent its manager, or either of them back over a WebSocket.

use std::sync::Arc;

use jiff::Timestamp;

use super::Exchange;
use super::bind::Identity;
use super::socket::Session;
use crate::config::Credential;
use crate::credential::{self, Message, Proof, Shown, Signer};
use crate::domain::{ANONYMOUS, Name, PUBLIC, Refusal, Tier, Trust};
use crate::plugin::contract::Sender;
use crate::policy::{Party, Standing};
use crate::registry::{Entry, Slot};
use crate::snapshot::{Agent, Fleet, Peer, Prepared, Scope, Target};
use crate::upstream::Upstream;

pub struct Parties {
    pub sender: Sender,
    pub shown: Shown,
    /// The agent that the message concerns, whichever way it goes.
    pub agent: Arc<Agent>,
    /// The id that the message gives it.
    pub named: Name,
    /// The other party: the caller, or the manager that is called.
    pub peer: Arc<Peer>,
    /// The pre-registration whose key signed the message.
    pub registration: Option<Name>,
    pub identity: Identity,
}

impl Parties {
    pub fn caller(&self) -> &Arc<Peer> {
        if self.sender == Sender::Peer { &self.peer } else { &self.agent.as_peer }
    }

    pub fn is_anonymous(&self) -> bool {
        &**self.caller().key() == ANONYMOUS
    }

    pub fn callee(&self) -> &Party {
        if self.sender == Sender::Peer { &self.agent.party } else { self.peer.as_callee() }
    }
}

impl<'a> Exchange<'a> {
    pub async fn identify_peer(&mut self, message: &Message<'_>, now: Timestamp) -> Result<Parties, Refusal> {
        let (snapshot, fleet) = (self.snapshot, self.route.target.fleet());
        let slot = self.named.as_ref().and_then(|id| self.proxy.registry.find(id));
        let slot = slot.filter(|slot| fleet.is_none_or(|fleet| snapshot.fleet_of(&slot.entry) == Some(&fleet.name)));
        let entry = slot.as_ref().map(|slot| &slot.entry);
        let covers = |scope| entry.is_some_and(|entry| snapshot.covers(scope, entry));

        let accepts = |kind| self.route.credentials.contains(&kind);
        let certified = self.certified().filter(|_| accepts(Credential::Certificate));
        let (scope, shown) = if accepts(Credential::Hmac) && !(certified.is_some() && message.is_unsigned()) {
            let candidates = snapshot.peer_keys(self.route, message.key_id()?, entry);
            let (key, scope, signer) = credential::identify(message, candidates, now)?;
            // Policy may ask for both, also where a certificate alone is not enough.
            let certified = self.certified();
            if certified.is_some_and(|other| !Arc::ptr_eq(&other.peer, &scope.peer)) {
                return Err(Refusal::MixedCredentials);
            }
            (self.signer, self.decision.key) = (Some(signer), Some(key.label.clone()));
            (scope, Shown { proof: Some(Proof::Hmac), certificate: certified.is_some_and(covers) })
        } else {
            (certified.ok_or(Refusal::UnknownCertificate)?, Shown { proof: None, certificate: true })
        };
        self.admit_caller(&scope.peer)?;
        let is_covered = covers(scope);
        let (agent, named) = self.subject(message, slot).await?;
        if !is_covered {
            return Err(Refusal::KeyNotForAgent);
        }
        Ok(Parties {
            sender: Sender::Peer,
            shown,
            agent,
            named,
            peer: scope.peer.clone(),
            registration: None,
            identity: Identity::default(),
        })
    }

    pub async fn identify_agent(
        &mut self,
        message: &Message<'_>,
        fleet: &Fleet,
        now: Timestamp,
    ) -> Result<Parties, Refusal> {
        let (snapshot, peer) = (self.snapshot, fleet.manager.peer.clone());
        let named = self.named.clone().ok_or(Refusal::UnknownKey)?;
        if message.is_unsigned() && fleet.settings.accept_unauthenticated {
            fleet.strangers.check()?;
            let standing = Standing {
                key: Name::literal("unauthenticated"),
                id: Name::literal("unauthenticated"),
                compartment: Name::literal(PUBLIC),
                trust: Trust::Discovered,
                tier: Tier::Public,
                tags: Vec::new(),
            };
            let agent =
                Agent::new(Slot::new(Entry::new(&named), 0), standing, Prepared::empty(None)?, fleet.strangers.clone());
            return Ok(Parties {
                sender: Sender::Stranger,
                shown: Shown::default(),
                agent,
                named,
                peer,
                registration: None,
                identity: Identity::default(),
            });
        }
        // What a stranger announced stands in nobody's way.
        let slot = self.proxy.registry.find(&named).filter(|slot| !slot.entry.is_strangers());
        let entry = slot.as_ref().map(|slot| &slot.entry);
        let registration = match entry {
            // An identity that someone has proved, or the operator declared, is not open to a registration.
            Some(entry) if entry.authenticated || entry.declared.is_some() => entry.registration.as_ref(),
            _ => fleet.registration(message.document.root(), message.names, &named, snapshot.expects(&named)),
        };
        let candidates = fleet.agent_keys(entry.map_or(&named, |entry| &entry.enrolled_as), registration);
        // An id that is pre-registered enrols that way only, or it could shed the registration's compartment.
        let must_register = entry.is_none_or(|entry| !entry.authenticated && entry.declared.is_none())
            && fleet.registered_ids.contains(&named);
        let candidates = candidates.filter(|(_, registration)| registration.is_some() || !must_register);
        let (key, registration, signer) = credential::identify(message, candidates, now)?;
        (self.signer, self.decision.key) = (Some(signer), Some(key.label.clone()));
        let registration = registration.cloned();

        let taken = || Refusal::NotEnrolled("that id is another's".to_owned());
        let agent = match slot {
            Some(slot) if snapshot.fleet_of(&slot.entry).is_some_and(|other| *other != fleet.name) => {
                return Err(taken());
            }
            Some(slot) => snapshot.agent(self.route, slot).await.map_err(|refusal| match refusal {
                Refusal::WrongAgent => taken(),
                other => other,
            })?,
            None => {
                let entry =
                    Entry { fleet: Some(fleet.name.clone()), registration: registration.clone(), ..Entry::new(&named) };
                let standing = snapshot.standing(&entry).ok_or_else(taken)?;
                Agent::new(Slot::new(entry, 0), standing, Prepared::empty(None)?, fleet.newcomers.clone())
            }
        };
        if snapshot.fleet_of(&agent.slot.entry) != Some(&fleet.name) {
            return Err(taken());
        }
        self.decision.agent = Some(agent.slot.entry.id().clone());
        self.admit_caller(&agent.as_peer)?;
        Ok(Parties {
            sender: Sender::Agent,
            shown: Shown::only(Proof::Hmac),
            agent,
            named,
            peer,
            registration,
            identity: Identity::default(),
        })
    }

    /// The upstream of a WebSocket can be only the other half of the pair that the caller proved.
    pub async fn identify_upstream(&mut self, message: &Message<'_>, session: &Session) -> Result<Parties, Refusal> {
        let pair = session.pair().ok_or(Refusal::OtherPair)?;
        let peer = self.snapshot.peers.get(&pair.peer).cloned().ok_or(Refusal::UnknownKey)?;
        let slot = self.proxy.registry.enrolled_as(&pair.agent).ok_or(Refusal::WrongAgent)?;
        let sender = if matches!(self.route.target, Target::Manager(_)) { Sender::Peer } else { Sender::Agent };
        if sender == Sender::Peer && !self.route.credentials.contains(&Credential::Hmac) {
            return Err(Refusal::UnknownCertificate);
        }
        let signer = self.route.target.signer(&slot.entry, &peer)?;
        signer.as_ref().map(|signer| message.verify(signer)).transpose()?;
        let shown = Shown { proof: signer.as_ref().map(|_| Proof::Hmac), certificate: false };
        self.signer = signer;
        let (agent, named) = self.subject(message, Some(slot)).await?;
        let parties = Parties { sender, shown, agent, named, peer, registration: None, identity: Identity::default() };
        self.admit_caller(parties.caller())?;
        Ok(parties)
    }

    pub fn upstream<'b>(&self, parties: &'b Parties) -> Result<&'b Upstream, Refusal>
    where
        'a: 'b,
    {
        match &self.route.target {
            Target::Agent(_, upstream) => Ok(upstream),
            Target::Manager(fleet) => Ok(&fleet.upstream),
            Target::Fleet(fleet) => fleet.way_to(&parties.agent),
        }
    }

    /// What the proxy signs with towards the party that is called, and expects of its reply.
    pub fn onward_signer(&self, parties: &Parties) -> Result<Option<Signer>, Refusal> {
        match self.via {
            super::arrival::Via::Back(session, _) => Ok(session.pair().ok_or(Refusal::OtherPair)?.signer),
            _ => self.route.target.signer(&parties.agent.slot.entry, &parties.peer),
        }
    }

    pub fn certified(&self) -> Option<&'a Scope> {
        self.snapshot.certified(self.remote.certificate.as_deref())
    }

    fn admit_caller(&mut self, caller: &Peer) -> Result<(), Refusal> {
        self.recognise(caller)?;
        caller.limiter.check()
    }

    /// Names the caller in the record, and stops it if it is in quarantine.
    pub fn recognise(&mut self, caller: &Peer) -> Result<(), Refusal> {
        self.decision.peer = Some(caller.standing.id.clone());
        if self.proxy.callers.is_quarantined(caller.key()) { Err(Refusal::PeerQuarantined) } else { Ok(()) }
    }

    /// The agent of this entry, which the message must name by one of its ids.
    async fn subject(&mut self, message: &Message<'_>, slot: Option<Arc<Slot>>) -> Result<(Arc<Agent>, Name), Refusal> {
        let slot = slot.ok_or(Refusal::WrongAgent)?;
        let ids = [slot.entry.id(), &slot.entry.enrolled_as];
        let named = ids.into_iter().find(|id| message.agent() == Some(id)).cloned().ok_or(Refusal::WrongAgent)?;
        (self.named, self.decision.agent) = (Some(named.clone()), Some(slot.entry.id().clone()));
        Ok((self.snapshot.agent(self.route, slot).await?, named))
    }
}
