//! What a message does to the registry: an announcement, a sign of life, and the manager's ruling.

use std::sync::Arc;

use hornwork_json::{Document, quote};

use super::Exchange;
use super::authenticate::Authenticated;
use super::identify::Parties;
use crate::domain::{Name, Refusal, Trust};
use crate::plugin::contract::{self, Edit, Ruling, Sender};
use crate::registry::{Announcement, Cause, Event, Profile, Quotas, Rejection, Slot};
use crate::route::is_unambiguous;
use crate::snapshot::{Fleet, Target, path_segment};

const MAX_ENDPOINT_BYTES: usize = 2048;

impl<'a> Exchange<'a> {
    /// Validates an announcement, and puts the proxy's URL in place of the agent's.
    pub async fn read_announcement(
        &self,
        request: &Authenticated<'_>,
        announced: &contract::Announcement,
        edits: &mut Vec<Edit>,
    ) -> Result<Announcement, Refusal> {
        let (fleet, parties, settings) = (self.enrolling_fleet()?, &request.parties, &self.snapshot.settings);
        let key = parties.agent.key();
        let path = format!("{}/{}", fleet.agents_path.trim_end_matches('/'), path_segment(key));
        if !is_unambiguous(&path) {
            return Err(Refusal::NotEnrolled("its id cannot stand in a path; avoid `/`, `\\`, `;` and `%`".to_owned()));
        }
        if announced.document.len() > settings.limits.profile_size {
            return Err(Refusal::BadDocument(format!(
                "the profile is larger than {} bytes",
                settings.limits.profile_size
            )));
        }
        let document = Arc::new(Document::parse(self.masked(&announced.document, &announced.masks)?)?);
        // An agent that was assigned an id may still have the old one in its profile.
        let (agent_id, prepared) = match self.route.prepare(&parties.named, document.clone()).await {
            Err(Refusal::BadDocument(_)) if parties.named != *key => {
                (key, self.route.prepare(key, document.clone()).await?)
            }
            prepared => (&parties.named, prepared?),
        };
        let endpoint =
            request.received.body.as_ref().and_then(|body| body.root().pointer(&announced.endpoint_pointer)?.as_str());
        if endpoint.is_some() {
            let base = self.proxy.site(self.snapshot).base_url(self.route.host.as_deref(), None);
            edits.push(Edit {
                pointer: announced.endpoint_pointer.clone(),
                value: Some(quote(&format!("{base}{path}"))),
            });
        }
        Ok(Announcement {
            fleet: fleet.name.clone(),
            authenticated: parties.sender == Sender::Agent,
            registration: parties.registration.clone(),
            registration_fingerprint: parties
                .registration
                .as_ref()
                .and_then(|name| fleet.registration_fingerprint(name)),
            endpoint: endpoint.filter(|url| url.len() <= MAX_ENDPOINT_BYTES).map(str::to_owned),
            profile: Profile {
                text: document.text().into(),
                agent_id: agent_id.clone(),
                autonomy: prepared.traits.autonomy,
                essence: prepared.essence,
            },
            declared_essence: Some(parties.agent.prepared.essence.clone()),
        })
    }

    pub async fn announce(&self, parties: &Parties, announcement: Announcement) -> Result<(), Refusal> {
        let quotas = self.enrolling_fleet()?.quotas();
        let by = announcement.registration.as_ref().map_or("enrolment".to_owned(), |name| format!("enrolment:{name}"));
        match self.change(parties, Event::Announced(announcement), quotas, &by).await {
            // A stranger must not learn which ids are in use.
            Err(Refusal::NotEnrolled(_)) if parties.sender == Sender::Stranger => Ok(()),
            changed => changed.map(drop),
        }
    }

    pub async fn hear(&self, parties: &Parties) -> Result<(), Refusal> {
        let slot = &parties.agent.slot;
        slot.touch(self.proxy.registry.clock());
        if slot.entry.trust == Trust::Offline {
            Box::pin(self.change(parties, Event::Heard, Quotas::NONE, "heartbeat")).await?;
        }
        Ok(())
    }

    /// Applies the manager's answer. Returns the edit that tells the agent its real state.
    pub async fn rule(&self, parties: &Parties, ruling: &Ruling) -> Result<Option<Edit>, Refusal> {
        let (fleet, settings) = (self.enrolling_fleet()?, &self.snapshot.settings);
        let state = Trust::named(&ruling.state)
            .ok_or_else(|| self.route.plugin.malformed("a ruling that is not a trust state"))?;
        let is_own = |id: &Name| id == parties.agent.key() || id == parties.agent.slot.entry.id();
        let is_free = |id: &Name| {
            !settings.peers.contains_key(id) && !settings.agents.contains_key(id) && !self.snapshot.expects(id)
        };
        let assigned_id = ruling.assigned_id.as_ref().map(|id| {
            let id = id.parse().ok().filter(|id| is_own(id) || is_free(id));
            id.ok_or_else(|| Refusal::NotEnrolled("the assigned id is another's, or is not a name".to_owned()))
        });
        let assigned_id = assigned_id.transpose()?;
        if let Some(id) = &assigned_id {
            let cause = Cause { by: "manager", reason: Some("its id was assigned to an agent with a key") };
            _ = self.proxy.registry.apply_if(
                id,
                |slot| slot.is_some_and(|slot| slot.entry.is_strangers()),
                Event::Silent,
                Quotas::NONE,
                &cause,
            );
        }
        let event = Event::Ruled { state, assigned_id, may_trust: !fleet.settings.manual_approval };
        let slot = self.change(parties, event, Quotas::NONE, &format!("manager:{}", parties.peer.key())).await?;
        let real = slot.map(|slot| slot.entry.trust).filter(|real| *real != Trust::Trusted && *real != state);
        Ok(real.map(|real| Edit { pointer: ruling.state_pointer.clone(), value: Some(quote(real.name())) }))
    }

    /// Whether the agent has been restricted, or forgotten, since the message was authenticated.
    pub fn was_overtaken(&self, parties: &Parties) -> bool {
        let then = parties.agent.slot.entry.trust;
        match self.proxy.registry.enrolled_as(parties.agent.key()) {
            _ if parties.sender == Sender::Stranger => false,
            Some(now) => now.entry.trust != then && now.entry.trust.is_restriction(),
            None => then != Trust::Discovered,
        }
    }

    async fn change(
        &self,
        parties: &Parties,
        event: Event,
        quotas: Quotas,
        by: &str,
    ) -> Result<Option<Arc<Slot>>, Refusal> {
        let reason = format!("decision {}", self.decision.id);
        let applied =
            self.proxy.registry.apply(parties.agent.key(), event, quotas, &Cause { by, reason: Some(&reason) });
        let applied = applied.map_err(|rejection| match rejection {
            Rejection::Quota(setting) => Refusal::EnrolmentQuota(setting),
            other => Refusal::NotEnrolled(other.to_string()),
        })?;
        applied.saved().await.map_err(|_| Refusal::StoreUnavailable)
    }

    fn enrolling_fleet(&self) -> Result<&'a Fleet, Refusal> {
        match &self.route.target {
            Target::Manager(fleet) => Ok(fleet),
            _ => Err(Refusal::NotEnrolled("this route does not lead to a fleet's manager".to_owned())),
        }
    }
}
