//! The state store: expiring records, changed in atomic commits, and documents that others keep in memory.
//!
//! Every record is in memory. Durable ones are also in SQLite before their commit returns; the rest are
//! written at a clean stop.

mod database;
mod ledger;

use std::path::Path;
use std::sync::mpsc;
use std::thread::JoinHandle;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, Nonce, UnboundKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::oneshot;

pub use ledger::{Account, Conflict, Key, Op, Receipt, Record};

use self::database::{Database, Job};
use self::ledger::Ledger;
use crate::domain::{KeyedHash, reached_disk};

/// Each call to `sweep` looks at this share of the ledger.
const SHARDS_PER_SWEEP: usize = ledger::SHARDS / 8;

/// Writes that wait for the disk: enough for a whole fleet to go offline at once.
const MAX_QUEUED_JOBS: usize = 65_536;

pub struct Store {
    names: KeyedHash,
    ledger: Mutex<Ledger>,
    /// As read at the start, until their keepers take them.
    documents: Mutex<Vec<(String, String)>>,
    jobs: mpsc::SyncSender<Job>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Clone, Copy)]
pub enum Shelf {
    Agents,
    Approvals,
    Keys,
    Quarantines,
}

impl Shelf {
    fn name(self) -> &'static str {
        match self {
            Self::Agents => "agents",
            Self::Approvals => "approvals",
            Self::Keys => "keys",
            Self::Quarantines => "quarantines",
        }
    }
}

#[derive(Debug)]
pub enum CommitError {
    Conflict(Conflict),
    Unavailable,
}

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let (database, secret, ledger) = Database::open(&folder.join("state.db"))?;
        let documents = Mutex::new(database.documents()?);
        let (jobs, queue) = mpsc::sync_channel(MAX_QUEUED_JOBS);
        let writer = std::thread::Builder::new().name("store".into()).spawn(move || database.serve(&queue))?;
        Ok(Self {
            names: KeyedHash::new(&secret),
            documents,
            ledger: Mutex::new(ledger),
            jobs,
            writer: Mutex::new(Some(writer)),
        })
    }

    /// Keyed, so that no caller can aim one name at another's record, and no name is written down.
    pub fn key(&self, parts: &[&str]) -> Key {
        Key::from_hash(&self.names.of(parts))
    }

    /// Encrypts text, so that only [`Self::unseal`] under the same `holder` gives it back. Equal texts give equal seals.
    pub fn seal(&self, holder: &[&str], text: &str) -> Option<String> {
        let mut sealed = text.as_bytes().to_vec();
        self.cipher(holder)?.seal_in_place_append_tag(no_nonce(), Aad::empty(), &mut sealed).ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode(sealed))
    }

    pub fn unseal(&self, holder: &[&str], sealed: &str) -> Option<String> {
        let mut sealed = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        Some(
            str::from_utf8(self.cipher(holder)?.open_in_place(no_nonce(), Aad::empty(), &mut sealed).ok()?)
                .ok()?
                .to_owned(),
        )
    }

    pub fn get(&self, key: Key, now: Timestamp) -> Option<Record> {
        self.ledger.lock().get(key, now.as_millisecond())
    }

    /// Applies all of `ops` or none. `capacity` bounds the records of the account's kind.
    pub async fn commit(
        &self,
        account: Account,
        ops: &[Op],
        capacity: usize,
        now: Timestamp,
    ) -> Result<Receipt, CommitError> {
        let (receipt, written) = {
            let mut ledger = self.ledger.lock();
            let receipt = ledger.commit(account, ops, capacity, now.as_millisecond()).map_err(CommitError::Conflict)?;
            let written = self.persist(&ledger, &receipt);
            (receipt, written)
        };
        if let Some(written) = written
            && !reached_disk(written).await
        {
            self.give_back(receipt).await;
            return Err(CommitError::Unavailable);
        }
        Ok(receipt)
    }

    /// Undoes a commit whose message was never sent.
    pub async fn give_back(&self, receipt: Receipt) {
        let written = {
            let mut ledger = self.ledger.lock();
            let undone = ledger.undo(receipt);
            self.persist(&ledger, &undone)
        };
        if let Some(written) = written {
            // If this fails, a restart finds the records still taken, which refuses and never repeats.
            reached_disk(written).await;
        }
    }

    pub fn take_documents(&self, shelf: Shelf) -> Vec<String> {
        self.documents.lock().extract_if(.., |(on, _)| on == shelf.name()).map(|(_, json)| json).collect()
    }

    /// Writes or deletes a document, in the order of the calls, with word of when that is on disk.
    pub fn save_document(&self, shelf: Shelf, id: &str, document: Option<&impl Serialize>) -> oneshot::Receiver<bool> {
        let (done, written) = oneshot::channel();
        if let Ok(json) = document.map(serde_json::to_string).transpose() {
            _ = self.jobs.try_send(Job::Document { shelf: shelf.name(), id: id.to_owned(), json, done });
        }
        written
    }

    /// Frees expired records in the next part of the ledger.
    pub fn sweep(&self, now: Timestamp) {
        for _ in 0..SHARDS_PER_SWEEP {
            let mut ledger = self.ledger.lock();
            let swept = ledger.sweep_next(now.as_millisecond());
            self.persist(&ledger, &swept);
        }
    }

    /// How many records are held in memory only, and how many on disk too.
    pub fn fill(&self) -> [usize; 2] {
        self.ledger.lock().totals()
    }

    /// Writes the records that were only in memory, and stops the writer.
    pub fn close(&self) {
        let parting = {
            let ledger = self.ledger.lock();
            Job::Close { parked: ledger.volatile_shards().map(database::pack).collect(), floor: ledger.floor }
        };
        if self.jobs.send(parting).is_ok() {
            self.writer.lock().take().map(JoinHandle::join);
        }
    }

    fn cipher(&self, holder: &[&str]) -> Option<LessSafeKey> {
        UnboundKey::new(&AES_256_GCM_SIV, &self.names.of(&[&["seal"], holder].concat())).ok().map(LessSafeKey::new)
    }

    /// Takes the locked ledger, so that the disk sees changes in the order in which memory did.
    fn persist(&self, ledger: &Ledger, receipt: &Receipt) -> Option<oneshot::Receiver<bool>> {
        let rows: Vec<_> = receipt.durable_changes().collect();
        (!rows.is_empty()).then(|| {
            let (done, written) = oneshot::channel();
            // A job that finds no room is dropped, which its receiver sees as a failure.
            _ = self.jobs.try_send(Job::Write { rows, floor: ledger.floor, done });
            written
        })
    }
}

/// Under GCM-SIV (RFC 8452) a repeated nonce shows only which texts are equal.
fn no_nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

#[cfg(test)]
mod tests;
