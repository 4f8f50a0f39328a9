//! A plugin's conditions and edits, and the handles that they test.

use hornwork_json::{Document, Edits, pointer_steps};
use jiff::Timestamp;

use super::Exchange;
use super::arrival::Via;
use super::identify::Parties;
use crate::domain::{Class, Refusal};
use crate::plugin::contract::{Condition, Edit, Handle, Test};
use crate::policy::Support;
use crate::store::Key;

impl Exchange<'_> {
    /// Returns the removals that failed conditions ask for.
    pub fn test_conditions(&self, parties: &Parties, conditions: &[Condition]) -> Result<Vec<Edit>, Refusal> {
        let mut removals = Vec::new();
        for Condition { test, remove } in conditions {
            match (self.test(parties, test), remove) {
                (Ok(()), _) => {}
                (Err(refusal), Some(pointer)) if matches!(refusal.class(), Class::Denied | Class::UnknownHandle) => {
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
        let names = &plugin.manifest.envelope;
        let misplaced = || plugin.malformed("an edit of a place that does not exist, or of the host's members");
        let not_json = |_| plugin.malformed("an edit that is not JSON");
        let mut all = Edits::default();
        for Edit { pointer, value } in edits {
            let member = pointer_steps(pointer).and_then(|mut steps| steps.next()).unwrap_or_default();
            if [&names.tag, &names.key_id, &names.timestamp, &names.agent].iter().any(|name| **name == member) {
                return Err(misplaced());
            }
            value.as_deref().map(Document::parse).transpose().map_err(not_json)?;
            all.add(pointer, value.as_deref()).map_err(|_| misplaced())?;
        }
        Document::parse(all.apply(document.root()).map_err(|_| misplaced())?).map(Some).map_err(not_json)
    }

    /// A JSON text with a plugin's masks applied.
    pub fn masked(&self, json: &str, masks: &[Edit]) -> Result<String, Refusal> {
        let (whole, mut all) = (Document::parse(json)?, Edits::default());
        let added = masks.iter().try_for_each(|mask| all.add(&mask.pointer, mask.value.as_deref()));
        added
            .and_then(|()| all.apply(whole.root()))
            .map_err(|_| self.route.plugin.malformed("a mask of a place that does not exist"))
    }

    pub fn handle_key(&self, parties: &Parties, handle: &Handle) -> Key {
        self.proxy.store.key(&["handle", parties.agent.key(), &handle.kind, &handle.id])
    }

    /// Held while a request that opens a handle of this kind is on its way.
    pub fn opening_key(&self, parties: &Parties, kind: &str) -> Key {
        self.proxy.store.key(&["opening", parties.agent.key(), kind])
    }

    fn test(&self, parties: &Parties, test: &Test) -> Result<(), Refusal> {
        let holder = |handle| {
            self.proxy.store.get(self.handle_key(parties, handle), Timestamp::now()).map(|record| record.value)
        };
        // Back down a socket, a message reaches only the peer who opened that.
        let may_receive =
            |holder| !matches!(self.via, Via::Back(..)) || holder == self.owner_named(parties.peer.key()).fingerprint();
        let (handle, holds) = match test {
            Test::Permitted(question) => return self.ask(parties, question, &Support::default()).map(drop),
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
