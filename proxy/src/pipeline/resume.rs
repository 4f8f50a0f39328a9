//! Event ids. Some servers keep all callers' events in one store, so an id is sealed to the caller who was given it.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::{HeaderMap, HeaderName};

use super::Exchange;
use super::identify::Parties;
use crate::domain::Refusal;

const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

impl Exchange<'_> {
    /// Nothing on a route where no stream can be resumed.
    pub fn seal_event_id(&self, parties: &Parties, id: &str) -> Option<String> {
        let sealed = || if id.is_empty() { String::new() } else { [id, "~", &self.seal(parties, id)].concat() };
        self.route.headers.contains(&LAST_EVENT_ID).then(sealed)
    }

    /// Gives the upstream its own id back.
    pub fn unseal_event_id(&self, parties: &Parties, headers: &mut HeaderMap) -> Result<(), Refusal> {
        let Some(sealed) = headers.remove(LAST_EVENT_ID).filter(|sealed| !sealed.is_empty()) else { return Ok(()) };
        let parts = sealed.to_str().ok().and_then(|sealed| sealed.rsplit_once('~'));
        let is_ours = |(id, seal): &(&str, &str)| {
            verify_slices_are_equal(seal.as_bytes(), self.seal(parties, id).as_bytes()).is_ok()
        };
        let id = parts.filter(is_ours).and_then(|(id, _)| id.parse().ok());
        headers.insert(LAST_EVENT_ID, id.ok_or_else(|| Refusal::UnknownHandle("event".to_owned()))?);
        Ok(())
    }

    fn seal(&self, parties: &Parties, id: &str) -> String {
        self.proxy.store.key(&["event", parties.agent.key(), parties.caller().key(), id]).to_hex()
    }
}
