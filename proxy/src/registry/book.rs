//! All entries, with the rules that span them: one id for one agent, one agent for a pre-registration, quotas.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::machine::{self, Entry, Event, Rejection};
use crate::domain::{Name, Trust};

/// An entry as it stands. Each change makes a new one.
pub struct Slot {
    pub entry: Entry,
    /// When it was last heard or changed, in milliseconds of serving.
    active_at: AtomicU64,
}

impl Slot {
    pub fn new(entry: Entry, now: u64) -> Arc<Self> {
        Arc::new(Self { entry, active_at: AtomicU64::new(now) })
    }

    pub fn touch(&self, now: u64) {
        self.active_at.store(now, Ordering::Relaxed);
    }

    pub fn silent_for(&self, now: u64) -> u64 {
        now.saturating_sub(self.active_at.load(Ordering::Relaxed))
    }
}

#[derive(Clone, Copy)]
pub struct Quotas {
    pub agents: usize,
    pub pending: usize,
}

impl Quotas {
    pub const NONE: Self = Self { agents: usize::MAX, pending: usize::MAX };
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Counted {
    Agents,
    Pending,
    /// Counted apart, so that strangers cannot keep agents with keys out.
    Strangers,
}

#[derive(Default)]
pub struct Book {
    slots: HashMap<Name, Arc<Slot>>,
    assigned: HashMap<Name, Name>,
    registered: HashMap<(Option<Name>, Name), Name>,
    counts: HashMap<(Name, Counted), usize>,
}

pub struct Change {
    pub key: Name,
    pub before: Option<Arc<Slot>>,
    pub after: Option<Arc<Slot>>,
}

impl Change {
    pub fn entries(&self) -> [Option<&Entry>; 2] {
        [&self.before, &self.after].map(|slot| slot.as_ref().map(|slot| &slot.entry))
    }
}

impl Book {
    /// By the id that it enrolled under, or the one assigned to it.
    pub fn find(&self, id: &str) -> Option<&Arc<Slot>> {
        self.slots.get(id).or_else(|| self.slots.get(self.assigned.get(id)?))
    }

    pub fn enrolled_as(&self, key: &str) -> Option<&Arc<Slot>> {
        self.slots.get(key)
    }

    pub fn slots(&self) -> impl Iterator<Item = &Arc<Slot>> {
        self.slots.values()
    }

    /// `key` is the id that the agent enrolled under.
    pub fn apply(&mut self, key: &Name, event: Event, quotas: Quotas, now: u64) -> Result<Change, Rejection> {
        let before = self.slots.get(key).cloned();
        let old = before.as_ref().map(|slot| &slot.entry);
        let is_announcement = matches!(event, Event::Announced(_));
        let new = machine::apply(key, old, event)?;
        if new.as_ref() == old {
            return Ok(Change { key: key.clone(), after: before.clone(), before });
        }
        if let Some(new) = &new {
            self.check_identity(old, new, is_announcement)?;
            let grows = |counted| is_announcement && !old.is_some_and(|old| counted_as(old).any(|was| was == counted));
            for counted in counted_as(new).filter(|counted| grows(counted.clone())) {
                let (limit, name) = if counted.1 == Counted::Agents {
                    (quotas.agents, "max_agents")
                } else {
                    (quotas.pending, "max_pending")
                };
                if self.counts.get(&counted).is_some_and(|count| *count >= limit) {
                    return Err(Rejection::Quota(name));
                }
            }
        }
        let after = new.map(|entry| Slot::new(entry, now));
        self.set(key, after.clone());
        Ok(Change { key: key.clone(), before, after })
    }

    pub fn set(&mut self, key: &Name, slot: Option<Arc<Slot>>) {
        if let Some(old) = self.slots.remove(key) {
            old.entry.assigned_id.iter().for_each(|id| _ = self.assigned.remove(id));
            registration(&old.entry).for_each(|registration| _ = self.registered.remove(&registration));
            counted_as(&old.entry).for_each(|counted| _ = self.counts.entry(counted).and_modify(|count| *count -= 1));
        }
        if let Some(slot) = slot {
            self.assigned.extend(slot.entry.assigned_id.clone().map(|id| (id, key.clone())));
            self.registered.extend(registration(&slot.entry).map(|registration| (registration, key.clone())));
            counted_as(&slot.entry).for_each(|counted| *self.counts.entry(counted).or_default() += 1);
            self.slots.insert(key.clone(), slot);
        }
    }

    fn check_identity(&self, old: Option<&Entry>, new: &Entry, is_announcement: bool) -> Result<(), Rejection> {
        let is_anothers = |id: &Name| self.find(id).is_some_and(|slot| slot.entry.enrolled_as != new.enrolled_as);
        let newly_assigned = new.assigned_id.as_ref().filter(|id| old.is_none_or(|old| old.id() != *id));
        if newly_assigned.is_some_and(is_anothers) || (is_announcement && is_anothers(&new.enrolled_as)) {
            return Err(Rejection::IdTaken);
        }
        if registration(new).any(|used| self.registered.get(&used).is_some_and(|user| *user != new.enrolled_as)) {
            return Err(Rejection::RegistrationUsed);
        }
        Ok(())
    }
}

/// What marks an entry's registration as used: its name in its fleet, and its secret anywhere.
fn registration(entry: &Entry) -> impl Iterator<Item = (Option<Name>, Name)> {
    let by_name = entry.registration.clone().map(|name| (entry.fleet.clone(), name));
    by_name.into_iter().chain(entry.registration_fingerprint.clone().map(|fingerprint| (None, fingerprint)))
}

fn counted_as(entry: &Entry) -> impl Iterator<Item = (Name, Counted)> {
    let kinds = match entry.trust {
        _ if entry.is_strangers() => &[Counted::Strangers][..],
        Trust::Pending => &[Counted::Agents, Counted::Pending],
        _ => &[Counted::Agents],
    };
    kinds.iter().filter_map(|kind| Some((entry.fleet.clone()?, *kind)))
}
