//! Shared secrets, and choosing the one that signed a message.

use jiff::Timestamp;

use super::{Message, Signer};
use crate::domain::{KeyedHash, Name, Period, Refusal, Secret};

/// Without a key id, this many keys are tried. With more, callers must send one.
const MAX_TRIED_KEYS: usize = 8;

#[derive(Clone)]
pub struct Key {
    /// Its name in audit records.
    pub label: Name,
    /// The `key_id` that selects it.
    pub id: Option<Name>,
    pub hash: KeyedHash,
    pub validity: Period,
}

impl Key {
    pub fn new(label: &Name, id: Option<&Name>, secret: &Secret, validity: Period) -> Self {
        Self { label: label.clone(), id: id.cloned(), hash: KeyedHash::new(secret), validity }
    }

    pub fn signer(&self) -> Signer {
        Signer { hash: self.hash.clone(), key_id: self.id.clone() }
    }
}

/// The candidate whose tag the message carries, and how to sign for its holder.
/// A key id selects among them, and never falls back to one that lacks it.
pub fn identify<'a, Holder>(
    message: &Message,
    candidates: impl Iterator<Item = (&'a Key, Holder)>,
    now: Timestamp,
) -> Result<(&'a Key, Holder, Signer), Refusal> {
    let (tag, named) = (message.tag()?, message.key_id()?);
    let fits = |(key, _): &(&Key, Holder)| {
        if named.is_some() { key.id.as_deref() == named } else { key.validity.includes(now) }
    };
    let candidates: Vec<_> = candidates.filter(fits).take(MAX_TRIED_KEYS + 1).collect();
    if !(1..=MAX_TRIED_KEYS).contains(&candidates.len()) {
        return Err(Refusal::UnknownKey);
    }
    let (key, holder) =
        candidates.into_iter().find(|(key, _)| message.has_tag(&tag, &key.hash)).ok_or(Refusal::BadTag)?;
    if !key.validity.includes(now) {
        return Err(Refusal::KeyNotCurrent(key.label.clone()));
    }
    Ok((key, holder, Signer { hash: key.hash.clone(), key_id: key.id.clone().filter(|_| named.is_some()) }))
}
