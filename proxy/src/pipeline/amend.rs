//! A plugin's conditions, edits and scrubs, and the handles that they test.

use std::sync::Arc;

use hornwork_json::{Document, Edits, pointer_steps};
use http::{HeaderMap, HeaderName};
use jiff::Timestamp;

use super::Exchange;
use super::arrival::Via;
use super::identify::Parties;
use crate::domain::{Refusal, clock};
use crate::guard::AllowList;
use crate::plugin::contract::{Condition, Edit, Grant, Handle, Otherwise, Scrub, Test};
use crate::policy::Support;
use crate::privacy::{Counts, Scrubbed};
use crate::store::{Key, Op, Record};

/// A larger body is scrubbed off the thread that serves other requests too.
const SCRUBBED_IN_PLACE: usize = 16 << 10;

impl Exchange<'_> {
    /// Returns the removals that failed conditions ask for.
    pub fn test_conditions(
        &self,
        parties: &Parties,
        conditions: &[Condition],
        support: &Support,
    ) -> Result<Vec<Edit>, Refusal> {
        let mut removals = Vec::new();
        for Condition { test, otherwise } in conditions {
            match (self.test(parties, test, support), otherwise) {
                // Anonymous callers are one owner, so to them a handle is a secret that no list may show.
                (Ok(()), Otherwise::Remove(pointer)) if matches!(test, Test::Owns(_)) && parties.is_anonymous() => {
                    removals.push(Edit { pointer: pointer.clone(), value: None });
                }
                (Ok(()), _) => {}
                (Err(refusal), Otherwise::Remove(pointer)) if refusal.is_verdict() => {
                    removals.push(Edit { pointer: pointer.clone(), value: None });
                }
                (Err(refusal), _) => return Err(refusal),
            }
        }
        Ok(removals)
    }

    /// The edited document, if there are edits.
    pub fn amend(&self, document: &Document, edits: &[Edit]) -> Result<Option<Document>, Refusal> {
        if edits.is_empty() {
            return Ok(None);
        }
        let plugin = &self.route.plugin;
        let hosts = plugin
            .manifest
            .envelope
            .iter()
            .flat_map(|names| [&names.tag, &names.key_id, &names.timestamp, &names.agent]);
        let misplaced = || plugin.malformed("an edit of a place that does not exist, or of the host's members");
        let not_json = |_| plugin.malformed("an edit that is not JSON");
        let mut all = Edits::default();
        for Edit { pointer, value } in edits {
            let member = pointer_steps(pointer).and_then(|mut steps| steps.next()).unwrap_or_default();
            if hosts.clone().any(|name| *name == member) {
                return Err(misplaced());
            }
            value.as_deref().map(Document::parse).transpose().map_err(not_json)?;
            all.add(pointer, value.as_deref()).map_err(|_| misplaced())?;
        }
        Document::parse(all.apply(document.root()).map_err(|_| misplaced())?).map(Some).map_err(not_json)
    }

    /// Sets or removes one of the headers that the route forwards.
    pub fn set_header(&self, headers: &mut HeaderMap, name: &str, value: Option<&str>) -> Result<(), Refusal> {
        let unfit = || self.route.plugin.malformed("a header that its manifest does not list, or that is not text");
        let name: HeaderName = name.parse().ok().filter(|name| self.route.headers.contains(name)).ok_or_else(unfit)?;
        match value {
            Some(value) => headers.insert(name, value.parse().map_err(|_| unfit())?),
            None => headers.remove(name),
        };
        Ok(())
    }

    /// With the terms of the caller's compartment.
    pub async fn scrub(
        &self,
        parties: &Parties,
        body: &Arc<Document>,
        rules: &[Scrub],
    ) -> Result<Option<Scrubbed>, Refusal> {
        if rules.is_empty() {
            return Ok(None);
        }
        let posture = self.route.posture.unwrap_or_default();
        let terms = self.snapshot.terms.get(&parties.caller().standing.compartment).cloned().unwrap_or_default();
        if body.text().len() <= SCRUBBED_IN_PLACE {
            return posture.scrub(body, rules, &terms);
        }
        let (body, rules) = (body.clone(), rules.to_vec());
        tokio::task::spawn_blocking(move || posture.scrub(&body, &rules, &terms))
            .await
            .map_err(|_| Refusal::TooManyRequests)?
    }

    pub fn note_counts(&mut self, name: &str, counts: &Counts) {
        counts.iter().for_each(|(kind, count)| self.note_own(name, format!("{}:{count}", kind.name())));
    }

    /// A JSON text with a plugin's masks applied.
    pub fn masked(&self, json: &str, masks: &[Edit]) -> Result<String, Refusal> {
        Edits::apply_all(
            Document::parse(json)?.root(),
            masks.iter().map(|mask| (&*mask.pointer, mask.value.as_deref())),
        )
        .map_err(|_| self.route.plugin.malformed("a mask of a place that does not exist"))
    }

    pub fn handle_key(&self, parties: &Parties, handle: &Handle) -> Key {
        self.proxy.store.key(&["handle", parties.agent.key(), &handle.kind, &handle.id])
    }

    /// What makes a handle the caller's. Nothing if it already is, with that label and for half that time yet.
    pub fn opening(&self, parties: &Parties, grant: &Grant, now: Timestamp, op: fn(Key, Record) -> Op) -> Vec<Op> {
        let (store, lifetime) = (&self.proxy.store, i64::from(grant.ttl_seconds) * 1000);
        let (key, label_key, owner) = (
            self.handle_key(parties, &grant.handle),
            self.label_key(parties, &grant.handle),
            self.owner(parties).fingerprint(),
        );
        let record = |value| Record::new(value, now.as_millisecond() + lifetime);
        let label = if grant.label == 0 { Op::Remove(label_key) } else { Op::Put(label_key, record(grant.label)) };
        match store.get(key, now).filter(|held| held.value == owner) {
            Some(held)
                if (lifetime / 2..=lifetime).contains(&(held.expires - now.as_millisecond()))
                    && store.get(label_key, now).map_or(0, |label| label.value) == grant.label =>
            {
                Vec::new()
            }
            _ => vec![op(key, record(owner)), label],
        }
    }

    pub fn label_key(&self, parties: &Parties, handle: &Handle) -> Key {
        self.proxy.store.key(&["label", parties.agent.key(), &handle.kind, &handle.id])
    }

    /// The label of a handle, if it is the caller's.
    pub fn label(&self, parties: &Parties, handle: &Handle, now: Timestamp) -> Option<u64> {
        self.test(parties, &Test::Owns(handle.clone()), &Support::default()).ok()?;
        Some(self.proxy.store.get(self.label_key(parties, handle), now).map_or(0, |record| record.value))
    }

    /// Held while a request that opens a handle of this kind is on its way.
    pub fn opening_key(&self, parties: &Parties, kind: &str) -> Key {
        self.proxy.store.key(&["opening", parties.agent.key(), kind])
    }

    /// By the caller's own list, or else the route's.
    fn admit_callback(&self, parties: &Parties, url: &str) -> Result<(), Refusal> {
        let own = self.snapshot.settings.peers.get(parties.caller().key()).map(|peer| &peer.callbacks);
        let admitted = own.and_then(|own| own.admit(url).ok()).map_or_else(|| self.route.callbacks.admit(url), Ok);
        admitted.map(drop).map_err(|why| Refusal::Callback(why.to_string()))
    }

    pub fn test(&self, parties: &Parties, test: &Test, support: &Support) -> Result<(), Refusal> {
        let holder =
            |handle| self.proxy.store.get(self.handle_key(parties, handle), clock::now()).map(|record| record.value);
        // Back down a socket, a message reaches only the peer who opened that.
        let may_receive =
            |holder| !matches!(self.via, Via::Back(..)) || holder == self.owner_named(parties.peer.key()).fingerprint();
        let (handle, holds) = match test {
            Test::Permitted(question) => return self.ask(parties, question, support).map(drop),
            Test::Callback(url) => return self.admit_callback(parties, url),
            Test::PublicUrl(url) => return AllowList::admit_public(url).or_else(|_| self.admit_callback(parties, url)),
            Test::PermittedFor((agent, question)) => return self.ask_for(parties, agent, question, support),
            Test::Possible(question) => return self.rule_out(parties, question),
            Test::Owns(handle) => (handle, holder(handle) == Some(self.owner(parties).fingerprint())),
            // In this order: the handle is stored before its opening ends.
            Test::Exists(handle) => (
                handle,
                self.proxy.turns.is_held(self.opening_key(parties, &handle.kind))
                    || holder(handle).is_some_and(may_receive),
            ),
        };
        holds.then_some(()).ok_or_else(|| Refusal::UnknownHandle(handle.kind.clone()))
    }
}
