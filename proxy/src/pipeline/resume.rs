//! Event ids. Some servers keep all callers' events in one store, so an id is sealed to the caller who was given it.

use http::{HeaderMap, HeaderName};

use super::Exchange;
use super::identify::Parties;
use crate::domain::Refusal;

const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

impl Exchange<'_> {
    /// Nothing on a route where no stream can be resumed.
    pub fn seal_event_id(&self, parties: &Parties, id: &str) -> Option<String> {
        match id {
            _ if !self.route.headers.contains(&LAST_EVENT_ID) => None,
            "" => Some(String::new()),
            _ => self.proxy.store.seal(&holder(parties), id),
        }
    }

    /// Gives the upstream its own id back.
    pub fn unseal_event_id(&self, parties: &Parties, headers: &mut HeaderMap) -> Result<(), Refusal> {
        let Some(sealed) = headers.remove(LAST_EVENT_ID).filter(|sealed| !sealed.is_empty()) else { return Ok(()) };
        let id =
            sealed.to_str().ok().and_then(|sealed| self.proxy.store.unseal(&holder(parties), sealed)?.parse().ok());
        headers.insert(LAST_EVENT_ID, id.ok_or_else(|| Refusal::UnknownHandle("event".to_owned()))?);
        Ok(())
    }
}

fn holder(parties: &Parties) -> [&str; 3] {
    [parties.agent.key(), parties.caller().key(), "event"]
}
