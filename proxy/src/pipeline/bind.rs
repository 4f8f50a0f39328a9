//! Binds the sender that a message names to what its caller has shown.

use std::sync::Arc;

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};

use super::Exchange;
use super::identify::Parties;
use crate::config::Credential;
use crate::credential::{self, Shown};
use crate::domain::{Refusal, Tier};
use crate::plugin::Caller;
use crate::plugin::contract::{Claim, Proof};

const MAX_SIGNATURES: usize = 4;

#[derive(Clone, Default)]
pub struct Identity {
    /// The sender's id, if it is bound to a credential or a key.
    pub id: Option<Arc<str>>,
    /// A signature proved it; with whether the key is the agent's own.
    proved: Option<bool>,
    ceiling: Option<Tier>,
}

impl Identity {
    pub fn is_proved(&self) -> bool {
        self.proved.is_some()
    }
}

impl Parties {
    /// Anyone can resend what such a peer has signed, so its rate is used only by a message that is about to pass.
    pub fn is_known_signer(&self) -> bool {
        self.shown.proof == Some(credential::Proof::Signature) && !self.peer.is_outsider()
    }
}

impl Exchange<'_> {
    pub fn caller(&self, parties: &Parties) -> Option<Caller> {
        let peer = &parties.peer.standing;
        let identities = || self.snapshot.senders.identities(&peer.key);
        let caller = || Caller {
            tier: peer.tier,
            name: peer.key.clone(),
            identities: identities(),
            has_proved: parties.identity.is_proved(),
        };
        self.route.plugin.manifest.names_senders.then(caller)
    }

    /// The caller is now who it will be: let it in or not, and count its request once.
    pub fn settle(&mut self, parties: &Parties) -> Result<(), Refusal> {
        let is_outsider = parties.peer.is_outsider();
        if is_outsider && !self.route.credentials.contains(&Credential::Anonymous) {
            return Err(Refusal::NoCredential);
        }
        self.recognise(&parties.peer)?;
        // A key costs nothing to make, so a quarantine of the anonymous callers holds for those who bring their own.
        if is_outsider && self.proxy.callers.is_quarantined(self.snapshot.guests.anonymous.key()) {
            return Err(Refusal::PeerQuarantined);
        }
        if !std::mem::replace(&mut self.is_charged, true) {
            is_outsider.then(|| self.snapshot.guests.admit_source(self.decision.source)).transpose()?;
            if !parties.is_known_signer() {
                parties.peer.limiter.check()?;
            }
        }
        Ok(())
    }

    pub fn prove(&mut self, parties: &mut Parties, proof: Proof) -> Result<(), Refusal> {
        if parties.identity.is_proved() || !(1..=MAX_SIGNATURES).contains(&proof.signatures.len()) {
            return Err(self.route.plugin.malformed("a second proof, or one without 1 to 4 signatures"));
        }
        for signature in &proof.signatures {
            UnparsedPublicKey::new(&ED25519, &signature.key)
                .verify(&signature.message, &signature.value)
                .map_err(|_| Refusal::BadSignature)?;
        }
        self.adopt(parties, Identity { id: Some(proof.id.into()), proved: Some(proof.is_agents_key), ceiling: None })
    }

    /// An anonymous caller's word binds nothing, but it may not give the id of someone whom the operator knows.
    pub fn claim(&mut self, parties: &mut Parties, claim: &Claim) -> Result<(), Refusal> {
        let mut identity = Identity { ceiling: Some(claim.at_most.into()), ..parties.identity.clone() };
        if identity.is_proved() && identity.id.as_deref() != Some(&claim.id) {
            return Err(self.route.plugin.malformed("a claim of another id than its proof's"));
        }
        if !identity.is_proved() {
            let (peer, senders) = (parties.peer.key(), &self.snapshot.senders);
            let owner = senders.owner(&claim.id).cloned().or_else(|| self.proxy.callers.key_holder(&claim.id));
            let is_anothers = owner.is_some_and(|owner| owner != *peer);
            let identities = senders.identities(peer);
            if is_anothers || (!identities.is_empty() && senders.lister(&claim.id) != Some(peer)) {
                return Err(Refusal::ForeignIdentity);
            }
            // A peer that lists no ids goes by its own name.
            identity.id =
                (!parties.is_anonymous()).then(|| if identities.is_empty() { &**peer } else { &claim.id }.into());
        }
        self.adopt(parties, identity)
    }

    /// Makes the caller whoever `identity` says, under this snapshot. Doing so twice changes nothing.
    pub fn adopt(&mut self, parties: &mut Parties, identity: Identity) -> Result<(), Refusal> {
        let (snapshot, senders) = (self.snapshot, &self.snapshot.senders);
        if let Some((id, is_agents_key)) = identity.id.as_deref().zip(identity.proved) {
            let (lister, owner) = (senders.lister(id), senders.owner(id));
            let is_agent_itself = is_agents_key && owner == Some(parties.agent.key());
            if owner.is_some() && lister.is_none() && !is_agent_itself {
                return Err(Refusal::ForeignIdentity);
            }
            if parties.is_anonymous() {
                if !self.route.credentials.contains(&Credential::Signature) {
                    return Err(Refusal::NoCredential);
                }
                let listed = lister.and_then(|peer| snapshot.peers.get(peer)).cloned();
                parties.peer = listed
                    .or_else(|| snapshot.signer(id, is_agents_key.then_some(&parties.agent.party)))
                    .ok_or(Refusal::ForeignIdentity)?;
                parties.shown = Shown::only(credential::Proof::Signature);
            } else if lister.map_or(!senders.identities(parties.peer.key()).is_empty() && !is_agent_itself, |peer| {
                peer != parties.peer.key()
            }) {
                return Err(Refusal::ForeignIdentity);
            }
            if is_agents_key {
                parties.peer = snapshot.at_tier(&parties.peer, Tier::Owned);
            }
        }
        self.settle(parties)?;
        if let Some(ceiling) = identity.ceiling {
            parties.peer = snapshot.at_tier(&parties.peer, ceiling.min(parties.peer.standing.tier));
        }
        parties.identity = identity;
        Ok(())
    }
}
