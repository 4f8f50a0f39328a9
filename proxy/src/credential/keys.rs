//! Callers' keys. Each is bound to one peer and to the agents that it may name.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Message, Signer};
use crate::domain::{KeyedHash, Name, Period, Refusal};

/// Without a key id, this many of an agent's keys are tried. With more, callers must send one.
const MAX_TRIED_KEYS: usize = 8;

pub struct Key<Holder> {
    pub id: Name,
    pub holder: Holder,
    pub agents: BTreeSet<Name>,
    pub hash: KeyedHash,
    pub validity: Period,
}

pub struct KeyRing<Holder> {
    by_id: HashMap<Name, Arc<Key<Holder>>>,
    by_agent: HashMap<Name, Vec<Arc<Key<Holder>>>>,
}

impl<Holder> KeyRing<Holder> {
    pub fn new(keys: Vec<Key<Holder>>) -> Self {
        let mut ring = Self { by_id: HashMap::new(), by_agent: HashMap::new() };
        for key in keys.into_iter().map(Arc::new) {
            key.agents.iter().for_each(|agent| ring.by_agent.entry(agent.clone()).or_default().push(key.clone()));
            ring.by_id.insert(key.id.clone(), key);
        }
        ring
    }

    /// The key whose tag the message carries, and how to sign for its holder.
    pub fn verify(&self, message: &Message, agent: &str, now: Timestamp) -> Result<(&Key<Holder>, Signer), Refusal> {
        let tag = message.tag()?;
        let named = message.key_id()?;
        let candidates: Vec<_> = match named {
            Some(id) => self.by_id.get(id).into_iter().collect(),
            None => {
                let keys = self.by_agent.get(agent).into_iter().flatten();
                keys.filter(|key| key.validity.includes(now)).take(MAX_TRIED_KEYS + 1).collect()
            }
        };
        if !(1..=MAX_TRIED_KEYS).contains(&candidates.len()) {
            return Err(Refusal::UnknownKey);
        }
        let key = candidates.into_iter().find(|key| message.has_tag(&tag, &key.hash)).ok_or(Refusal::BadTag)?;
        if !key.validity.includes(now) {
            return Err(Refusal::KeyNotCurrent(key.id.clone()));
        }
        Ok((key, Signer { hash: key.hash.clone(), key_id: named.map(|_| key.id.clone()) }))
    }
}
