//! The trust registry: read from memory on the request path, with every change stored and audited.

mod book;
mod machine;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::RwLock;
use tokio::sync::{oneshot, watch};

pub use book::{Quotas, Slot};
pub use machine::{Announcement, Entry, Event, Profile, Rejection, Verb};

use self::book::{Book, Change};
use crate::audit::{self, Audit};
use crate::config::Settings;
use crate::domain::{Name, Trust, reached_disk};
use crate::store::{Shelf, Store};

/// An unauthenticated announcement that nobody acts on is dropped after this long.
const STRANGERS_WAIT: Duration = Duration::from_secs(24 * 3600);

pub struct Registry {
    book: RwLock<Book>,
    store: Arc<Store>,
    audit: Arc<Audit>,
    /// Timers count from here, so time spent stopped makes nobody offline.
    serving_since: Instant,
    /// Fires when something that was allowed may no longer be.
    pub restrictions: watch::Sender<()>,
}

/// Who made a change, and why.
pub struct Cause<'a> {
    pub by: &'a str,
    pub reason: Option<&'a str>,
}

/// A change that is in force, on its way to the disk.
pub struct Applied<'a> {
    registry: &'a Registry,
    change: Change,
    writes: Vec<oneshot::Receiver<bool>>,
}

pub struct Unsaved {
    /// A restriction stays in force in memory; anything else is taken back.
    pub in_force: bool,
}

impl Registry {
    pub fn open(store: Arc<Store>, audit: Arc<Audit>) -> anyhow::Result<Self> {
        let mut book = Book::default();
        for json in store.take_documents(Shelf::Agents) {
            let entry: Entry = serde_json::from_str(&json).context("the state store holds an unreadable agent")?;
            book.set(&entry.enrolled_as.clone(), Some(Slot::new(entry, 0)));
        }
        Ok(Self {
            book: RwLock::new(book),
            store,
            audit,
            serving_since: Instant::now(),
            restrictions: watch::Sender::new(()),
        })
    }

    pub fn find(&self, id: &str) -> Option<Arc<Slot>> {
        self.book.read().find(id).cloned()
    }

    pub fn enrolled_as(&self, key: &str) -> Option<Arc<Slot>> {
        self.book.read().enrolled_as(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Slot>> {
        self.book.read().slots().cloned().collect()
    }

    /// Milliseconds of serving.
    pub fn clock(&self) -> u64 {
        self.serving_since.elapsed().as_millis() as u64
    }

    pub fn apply(&self, key: &Name, event: Event, quotas: Quotas, cause: &Cause) -> Result<Applied<'_>, Rejection> {
        self.apply_if(key, |_| true, event, quotas, cause)
    }

    /// Applies `event` only if `holds` for the entry at that moment.
    pub fn apply_if(
        &self,
        key: &Name,
        holds: impl FnOnce(Option<&Arc<Slot>>) -> bool,
        event: Event,
        quotas: Quotas,
        cause: &Cause,
    ) -> Result<Applied<'_>, Rejection> {
        // An operator who repeats a command after a failed write must get it written.
        let insist = matches!(event, Event::Operator(_));
        let mut book = self.book.write();
        if !holds(book.enrolled_as(key)) {
            return Err(Rejection::Changed);
        }
        let change = book.apply(key, event, quotas, self.clock())?;
        let [before, after] = change.entries();
        let writes = if before != after || insist { self.record(&change, cause, insist) } else { Vec::new() };
        Ok(Applied { registry: self, change, writes })
    }

    /// Brings the entries of configured agents in line with the configuration.
    pub fn declare(&self, settings: &Settings) {
        let cause = Cause { by: "configuration", reason: None };
        let removed = self.all().into_iter().filter(|slot| slot.entry.declared.is_some());
        let removed = removed
            .map(|slot| (slot.entry.enrolled_as.clone(), None))
            .filter(|(id, _)| !settings.agents.contains_key(id));
        for (id, trust) in settings.agents.iter().map(|(id, agent)| (id.clone(), Some(agent.trust))).chain(removed) {
            // Not waited for: the next start derives the same from the same file.
            _ = self.apply(&id, Event::Declared(trust), Quotas::NONE, &cause);
        }
    }

    /// Runs the heartbeat timers.
    pub fn sweep(&self, settings: &Settings) {
        let now = self.clock();
        let is_overdue = |slot: &Arc<Slot>| {
            patience(&slot.entry, settings).is_some_and(|wait| u128::from(slot.silent_for(now)) > wait.as_millis())
        };
        let overdue: Vec<_> = self.book.read().slots().filter(|slot| is_overdue(slot)).cloned().collect();
        for slot in overdue {
            let cause = Cause { by: "timer", reason: Some("nothing was heard in time") };
            _ = self.apply_if(
                &slot.entry.enrolled_as,
                |now| now.is_some_and(is_overdue),
                Event::Silent,
                Quotas::NONE,
                &cause,
            );
        }
    }

    /// Called under the book's lock, so that the disk sees changes in their order.
    fn record(&self, change: &Change, cause: &Cause, insist: bool) -> Vec<oneshot::Receiver<bool>> {
        let [before, after] = change.entries();
        let mut writes = vec![self.store.save_document(Shelf::Agents, &change.key, after)];
        let [from, to] = [before, after].map(|entry| entry.map(|entry| entry.trust));
        let [old, new] = [before, after].map(|entry| entry.map(summary));
        if let Some(entry) = after.or(before).filter(|_| old != new || insist) {
            // Anyone can choose the id of an unauthenticated announcement.
            let is_vouched = entry.authenticated || entry.declared.is_some() || insist;
            let (_, assigned_id, profile, proposed) = new.unwrap_or_default();
            writes.push(self.audit.event_durably(&audit::Event::Trust {
                agent: &if is_vouched { change.key.to_string() } else { self.audit.pseudonyms.of(&change.key) },
                from,
                to,
                by: cause.by,
                reason: cause.reason,
                assigned_id,
                profile,
                proposed,
            }));
        }
        if to.is_none_or(Trust::is_restriction) {
            self.restrictions.send_replace(());
        }
        writes
    }
}

impl Applied<'_> {
    /// The entry as it now stands, once that is on disk.
    pub async fn saved(self) -> Result<Option<Arc<Slot>>, Unsaved> {
        let mut saved = true;
        for write in self.writes {
            saved &= reached_disk(write).await;
        }
        let Change { key, before, after } = self.change;
        if saved {
            return Ok(after);
        }
        let in_force = after.as_ref().is_some_and(|slot| slot.entry.trust.is_restriction());
        let mut book = self.registry.book.write();
        if !in_force && book.enrolled_as(&key).map(Arc::as_ptr) == after.as_ref().map(Arc::as_ptr) {
            book.set(&key, before.clone());
            let cause = Cause { by: "proxy", reason: Some("the change could not be saved") };
            self.registry.record(&Change { key, before: after, after: before }, &cause, false);
        }
        Err(Unsaved { in_force })
    }
}

/// What is worth a record when it changes.
fn summary(entry: &Entry) -> (Option<Trust>, Option<&Name>, Option<&str>, Option<&str>) {
    let [profile, proposed] =
        [&entry.profile, &entry.proposed].map(|profile| profile.as_ref().map(|profile| profile.essence.as_str()));
    (Some(entry.trust), entry.assigned_id.as_ref(), profile, proposed)
}

/// How long an agent may be silent before its state changes.
fn patience(entry: &Entry, settings: &Settings) -> Option<Duration> {
    let fleet = || {
        settings.fleets.get(match settings.agents.get(&entry.enrolled_as) {
            Some(agent) => agent.fleet.as_ref().filter(|_| agent.heartbeats)?,
            None => entry.fleet.as_ref()?,
        })
    };
    match entry.trust {
        Trust::Trusted => fleet().map(|fleet| fleet.offline_after),
        Trust::Offline => fleet().map(|fleet| fleet.stale_after),
        _ => entry.is_strangers().then_some(STRANGERS_WAIT),
    }
}

#[cfg(test)]
mod tests;
