//! One agent's trust, as a pure state machine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::domain::{Name, Trust};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Never changes, so that nothing is shed along with a name.
    pub enrolled_as: Name,
    pub assigned_id: Option<Name>,
    pub trust: Trust,
    /// Restricted by something other than the configuration. Only an operator lifts this.
    pub held: bool,
    /// It has been trusted, so its profile changes only with approval.
    pub settled: bool,
    /// What the configuration last said, if it lists the agent.
    pub declared: Option<Trust>,
    /// The fleet that it enrolled in.
    pub fleet: Option<Name>,
    pub registration: Option<Name>,
    /// Of that registration's secret, so that renaming it does not free it.
    pub registration_fingerprint: Option<Name>,
    /// It has announced itself with its key.
    pub authenticated: bool,
    pub endpoint: Option<String>,
    /// In force, or awaiting the first decision. A configured agent's is its file.
    pub profile: Option<Profile>,
    pub proposed: Option<Profile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub text: Arc<str>,
    /// The id that it gives the agent.
    pub agent_id: Name,
    pub autonomy: Option<String>,
    /// A digest of what policy can see of it.
    pub essence: String,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The configuration lists the agent so, or no longer lists it.
    Declared(Option<Trust>),
    Announced(Announcement),
    /// The manager's authenticated answer to an announcement.
    Ruled {
        state: Trust,
        assigned_id: Option<Name>,
        may_trust: bool,
    },
    /// Any fresh, permitted message from the agent.
    Heard,
    /// Its heartbeat is overdue, or nobody has decided on its unauthenticated announcement.
    Silent,
    Evidence(Trust),
    Operator(Verb),
}

#[derive(Clone, Debug)]
pub struct Announcement {
    pub fleet: Name,
    pub authenticated: bool,
    /// The pre-registration whose key signed it.
    pub registration: Option<Name>,
    pub registration_fingerprint: Option<Name>,
    pub endpoint: Option<String>,
    pub profile: Profile,
    /// The essence of a configured agent's file.
    pub declared_essence: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Approve,
    Reject,
    Quarantine,
    Release,
    Revoke,
    Forget,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Operator,
    /// The agent announcing itself, or proving a pre-registration.
    Enrolment,
    Manager,
    Heartbeat,
    Timer,
    Evidence,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("the registry has no such agent")]
    Unknown,
    #[error("that does not apply to an agent that is {}", .0.name())]
    NotFrom(Trust),
    #[error("this agent's profile is its `profile_file`; make the change there")]
    ProfileIsDeclared,
    #[error("the agent has changed since it was shown; look again")]
    Changed,
    #[error("that id is another's")]
    IdTaken,
    #[error("that pre-registration has been used for another agent")]
    RegistrationUsed,
    #[error("the fleet has as many agents as its `{0}` allows")]
    Quota(&'static str),
}

/// SAMP §4.1, with an operator's release, quarantine from any unrevoked state, and a stale agent's new enrolment.
pub fn may_move(actor: Actor, from: Trust, to: Trust) -> bool {
    use Actor::{Enrolment, Evidence, Heartbeat, Manager, Operator, Timer};
    use Trust::{Discovered, Offline, Pending, Quarantined, Rejected, Revoked, Stale, Trusted};
    match (actor, from, to) {
        _ if from == to || from == Revoked => false,
        (Operator | Manager | Evidence, _, Revoked) | (Operator, _, Quarantined) => true,
        (Evidence, _, Quarantined) => from != Rejected,
        (Manager, Pending | Trusted, Quarantined)
        | (Operator | Manager, Pending, Trusted | Rejected)
        | (Operator | Enrolment, Discovered, Pending)
        | (Operator, Quarantined, Trusted)
        | (Enrolment, Stale, Pending)
        | (Enrolment, Pending, Trusted)
        | (Heartbeat, Offline, Trusted)
        | (Timer, Trusted, Offline)
        | (Timer, Offline, Stale) => true,
        _ => false,
    }
}

/// The entry after `event`; nothing if the agent is forgotten.
pub fn apply(id: &Name, entry: Option<&Entry>, event: Event) -> Result<Option<Entry>, Rejection> {
    let mut entry = match (entry, &event) {
        // Anyone can send one of these, so it never touches what is there.
        (Some(entry), Event::Announced(announced)) if !announced.authenticated => return Ok(Some(entry.clone())),
        (Some(entry), _) => entry.clone(),
        (None, Event::Declared(Some(_)) | Event::Announced(_)) => Entry::new(id),
        (None, _) => return Err(Rejection::Unknown),
    };
    match event {
        Event::Declared(None) if !entry.trust.is_restriction() => return Ok(None),
        Event::Declared(declared) => entry.declare(declared),
        Event::Announced(announced) => entry.announce(announced)?,
        Event::Ruled { state, assigned_id, may_trust } => entry.rule(state, assigned_id, may_trust)?,
        Event::Heard => _ = entry.shift(Actor::Heartbeat, Trust::Trusted),
        Event::Silent if entry.is_strangers() => return Ok(None),
        Event::Silent => _ = entry.shift(Actor::Timer, Trust::Offline) || entry.shift(Actor::Timer, Trust::Stale),
        Event::Evidence(to) => entry.restrict(Actor::Evidence, to)?,
        Event::Operator(Verb::Forget) => {
            return Ok(entry.declared.map(|trust| Entry { trust, declared: Some(trust), ..Entry::new(id) }));
        }
        Event::Operator(Verb::Approve) => entry.approve()?,
        Event::Operator(Verb::Release) if entry.trust == Trust::Quarantined => {
            entry.held = !entry.shift(Actor::Operator, Trust::Trusted);
        }
        Event::Operator(Verb::Release) => return Err(Rejection::NotFrom(entry.trust)),
        Event::Operator(Verb::Reject) => entry.reject()?,
        Event::Operator(Verb::Quarantine) => entry.restrict(Actor::Operator, Trust::Quarantined)?,
        Event::Operator(Verb::Revoke) => entry.restrict(Actor::Operator, Trust::Revoked)?,
    }
    Ok(Some(entry))
}

impl Entry {
    pub fn new(id: &Name) -> Self {
        Self {
            enrolled_as: id.clone(),
            assigned_id: None,
            trust: Trust::Discovered,
            held: false,
            settled: false,
            declared: None,
            fleet: None,
            registration: None,
            registration_fingerprint: None,
            authenticated: false,
            endpoint: None,
            profile: None,
            proposed: None,
        }
    }

    /// The id that policy and operators know it by.
    pub fn id(&self) -> &Name {
        self.assigned_id.as_ref().unwrap_or(&self.enrolled_as)
    }

    /// Pending on the word of someone without a key.
    pub fn is_strangers(&self) -> bool {
        self.trust == Trust::Pending && !self.authenticated && self.declared.is_none()
    }

    fn shift(&mut self, actor: Actor, to: Trust) -> bool {
        let allowed = may_move(actor, self.trust, to);
        if allowed {
            self.trust = to;
            self.settled |= to == Trust::Trusted;
            self.held |= to.is_restriction();
        }
        allowed
    }

    fn restrict(&mut self, actor: Actor, to: Trust) -> Result<(), Rejection> {
        if !to.is_restriction() || (self.trust != to && !self.shift(actor, to)) {
            return Err(Rejection::NotFrom(self.trust));
        }
        self.held = true;
        Ok(())
    }

    fn declare(&mut self, declared: Option<Trust>) {
        if let Some(trust) = declared.filter(|trust| self.declared != Some(*trust)) {
            if !self.held || trust == Trust::Revoked {
                self.trust = trust;
            }
            (self.assigned_id, self.profile) = (None, None);
        }
        self.declared = declared;
    }

    fn announce(&mut self, announced: Announcement) -> Result<(), Rejection> {
        if self.trust.is_restriction() {
            return Err(Rejection::NotFrom(self.trust));
        }
        self.shift(Actor::Enrolment, Trust::Pending);
        if self.declared.is_some() {
            self.proposed =
                Some(announced.profile).filter(|new| Some(&new.essence) != announced.declared_essence.as_ref());
        } else {
            let differs = self.profile.as_ref().is_none_or(|old| old.essence != announced.profile.essence);
            // What was approved on a stranger's word was not this agent's profile, so it enables nothing.
            self.profile.take_if(|_| differs && !self.authenticated);
            (self.profile, self.proposed) = match self.settled && differs {
                true => (self.profile.take(), Some(announced.profile)),
                false => (Some(announced.profile), None),
            };
            self.fleet = Some(announced.fleet);
            self.registration = announced.registration.or(self.registration.take());
            self.registration_fingerprint = announced.registration_fingerprint.or(self.registration_fingerprint.take());
        }
        self.authenticated = announced.authenticated;
        self.endpoint = announced.endpoint.filter(|_| announced.authenticated);
        Ok(())
    }

    fn rule(&mut self, state: Trust, assigned_id: Option<Name>, may_trust: bool) -> Result<(), Rejection> {
        if let Some(assigned) = assigned_id.filter(|assigned| assigned != self.id()) {
            if self.trust.is_restriction() || self.declared.is_some() {
                return Err(Rejection::NotFrom(self.trust));
            }
            self.assigned_id = Some(assigned).filter(|assigned| *assigned != self.enrolled_as);
        }
        match state {
            // §4.1 has no way from trusted to rejected, and a manager's refusal must not leave the agent trusted.
            Trust::Rejected => _ = self.shift(Actor::Manager, state) || self.shift(Actor::Manager, Trust::Quarantined),
            Trust::Quarantined | Trust::Revoked => _ = self.shift(Actor::Manager, state),
            _ if !self.authenticated => {}
            Trust::Discovered | Trust::Pending | Trust::Trusted if self.registration.is_some() => {
                self.shift(Actor::Enrolment, Trust::Trusted);
            }
            Trust::Trusted if may_trust => _ = self.shift(Actor::Manager, state),
            _ => {}
        }
        Ok(())
    }

    /// Trusts a pending agent, or else accepts a changed profile.
    fn approve(&mut self) -> Result<(), Rejection> {
        self.shift(Actor::Operator, Trust::Pending);
        match (self.trust, &self.proposed) {
            (Trust::Pending, _) => _ = self.shift(Actor::Operator, Trust::Trusted),
            (_, Some(_)) if self.declared.is_some() => return Err(Rejection::ProfileIsDeclared),
            (_, Some(_)) => self.profile = self.proposed.take(),
            (trust, None) => return Err(Rejection::NotFrom(trust)),
        }
        Ok(())
    }

    /// Refuses a pending agent, or else drops a changed profile.
    fn reject(&mut self) -> Result<(), Rejection> {
        self.shift(Actor::Operator, Trust::Pending);
        if self.trust != Trust::Pending && self.proposed.take().is_some() {
            return Ok(());
        }
        self.restrict(Actor::Operator, Trust::Rejected)
    }
}
