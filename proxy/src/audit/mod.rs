//! The audit log: JSON lines in a hash chain, with signed checkpoints.
//!
//! Requests put records in a queue; one thread chains and writes them, many to a disk sync.

mod budget;
mod chain;
mod files;
mod keys;
mod pseudonyms;
mod queue;
mod record;
mod verify;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use uuid::Uuid;

pub use files::{Lines, find, list_files};
pub use keys::{ANCHOR_FILE, PUBLIC_KEY_FILE};
pub use pseudonyms::Pseudonyms;
pub use record::{Decision, Event, Outcome, Verdict};
pub use verify::{Expectations, Report, verify};

use self::budget::{Budget, Sender};
use self::queue::{Priority, Queue};
use self::writer::Writer;
use crate::config;
use crate::domain::{Refusal, reached_disk};

pub struct Audit {
    queue: Arc<Queue>,
    pub pseudonyms: Pseudonyms,
    budget: Mutex<Budget>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

impl Audit {
    pub fn open(folder: &Path, state_dir: &Path, settings: &config::Audit) -> anyhow::Result<Self> {
        let keys = keys::Keys::load_or_create(state_dir)?;
        let pseudonyms = Pseudonyms(keys.hash.clone());
        let queue = Arc::new(Queue::new(settings.clone()));
        let writer = Writer::open(folder, state_dir, keys, queue.clone())?;
        let writer = std::thread::Builder::new().name("audit".into()).spawn(move || writer.serve())?;
        Ok(Self { queue, pseudonyms, budget: Mutex::default(), writer: Mutex::new(Some(writer)) })
    }

    pub fn configure(&self, settings: &config::Audit) {
        self.queue.configure(settings.clone());
    }

    /// Whether a record made now would be written.
    pub fn ready(&self) -> Result<(), Refusal> {
        self.queue.is_open().then_some(()).ok_or(Refusal::AuditUnavailable)
    }

    pub fn record(&self, decision: &Decision, outcome: &Outcome, now: Timestamp) {
        self.queue.push(&record::decision(decision, outcome, now), Priority::Promised);
    }

    /// Returns once the record is on disk.
    pub async fn record_durably(
        &self,
        decision: &Decision,
        outcome: &Outcome<'_>,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let written = self.queue.push_durably(&record::decision(decision, outcome, now));
        reached_disk(written).await.then_some(()).ok_or(Refusal::AuditUnavailable)
    }

    /// The id of the summary that this refusal joins, if its sender is past the budget.
    pub fn summary_for(&self, decision: &Decision, cause: &str, budget: u32) -> Option<Uuid> {
        let sender = decision.peer.clone().map_or(Sender::Source(decision.source), Sender::Peer);
        self.budget.lock().charge(sender, cause, budget)
    }

    /// The id of the summary that this allowed heartbeat joins, if there have been more than the budget.
    pub fn summary_of_heartbeats(&self, route: &str, budget: u32) -> Option<Uuid> {
        self.budget.lock().charge(Sender::Heartbeats, route, budget)
    }

    /// Records a refusal that changed nothing, unless the log has no room for it.
    pub fn record_refusal(&self, decision: &Decision, outcome: &Outcome, now: Timestamp) {
        self.queue.push(&record::decision(decision, outcome, now), Priority::Ordinary);
    }

    /// Records something that the proxy or an operator did. These may use the log's reserve.
    pub fn event(&self, event: &Event) {
        self.queue.push(&record::event(event, Timestamp::now()), Priority::Promised);
    }

    /// The same, with word of when it is on disk.
    pub fn event_durably(&self, event: &Event) -> oneshot::Receiver<bool> {
        self.queue.push_durably(&record::event(event, Timestamp::now()))
    }

    /// Ends the period of the refusal budget.
    pub fn write_summaries(&self) {
        for summary in std::mem::take(&mut *self.budget.lock()).summaries() {
            self.queue.push(&record::event(&summary, Timestamp::now()), Priority::Ordinary);
        }
    }

    /// Writes what is queued and a last checkpoint.
    pub fn close(&self, abandoned: usize) {
        self.write_summaries();
        self.event(&Event::Stop { abandoned });
        self.queue.close();
        self.writer.lock().take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests;
