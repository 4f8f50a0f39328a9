//! The SQLite file behind the ledger. One thread writes it, many commits to a transaction.

use std::path::Path;
use std::sync::mpsc::Receiver;

use anyhow::{Context, ensure};
use rusqlite::{Connection, params};
use tokio::sync::oneshot;

use super::ledger::{Account, Key, Ledger, Row};
use crate::domain::Secret;

const FORMAT_VERSION: u32 = 1;
const JOBS_PER_TRANSACTION: usize = 4096;
const PACKED_BYTES: usize = 40;

const TABLES: &str = "
    CREATE TABLE store (secret TEXT NOT NULL, floor INTEGER NOT NULL) STRICT;
    CREATE TABLE records (key BLOB PRIMARY KEY, packed BLOB NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE documents (shelf TEXT, id TEXT, json TEXT NOT NULL, PRIMARY KEY (shelf, id)) STRICT;
    CREATE TABLE parked (packed BLOB NOT NULL) STRICT;";

pub enum Job {
    Write { rows: Vec<(Key, Option<Row>)>, floor: u32, done: oneshot::Sender<bool> },
    Document { shelf: &'static str, id: String, json: Option<String>, done: oneshot::Sender<bool> },
    Close { parked: Vec<Vec<u8>>, floor: u32 },
}

pub struct Database(Connection);

impl Database {
    /// Opens or creates the file, and returns the secret that keys its names and all that it holds.
    pub fn open(path: &Path) -> anyhow::Result<(Self, Secret, Ledger)> {
        Self::read(path).with_context(|| format!("cannot open the state store {}", path.display()))
    }

    fn read(path: &Path) -> anyhow::Result<(Self, Secret, Ledger)> {
        let mut connection = Connection::open(path)?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version <= FORMAT_VERSION, "its format, version {version}, needs a newer hornwork");
        if version == 0 {
            let creation = connection.transaction()?;
            creation.execute_batch(TABLES)?;
            creation.execute("INSERT INTO store VALUES (?, 0)", [Secret::generate()?.reveal()])?;
            creation.pragma_update(None, "user_version", FORMAT_VERSION)?;
            creation.commit()?;
        }
        let (secret, floor) = connection.query_one("SELECT secret, floor FROM store", [], |row| row.try_into())?;
        let mut ledger = Ledger::new(floor);
        // Durable records come last: after a crash they are newer than the parked ones.
        for query in ["SELECT packed FROM parked", "SELECT packed FROM records"] {
            let mut statement = connection.prepare(query)?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                for packed in row.get_ref(0)?.as_blob()?.chunks(PACKED_BYTES) {
                    let (key, row) = unpack(packed).context("a record is cut short")?;
                    ledger.set(key, Some(row));
                }
            }
        }
        Ok((Self(connection), Secret::from_text(secret), ledger))
    }

    /// Each document's shelf and JSON.
    pub fn documents(&self) -> rusqlite::Result<Vec<(String, String)>> {
        self.0.prepare("SELECT shelf, json FROM documents")?.query_map([], |row| row.try_into())?.collect()
    }

    pub fn serve(mut self, queue: &Receiver<Job>) {
        let mut failing = false;
        while let Ok(first) = queue.recv() {
            let jobs: Vec<_> = std::iter::once(first).chain(queue.try_iter().take(JOBS_PER_TRANSACTION)).collect();
            let result = self.write(&jobs);
            match &result {
                Err(error) if !failing => tracing::error!("cannot write the state store: {error}"),
                Ok(()) if failing => tracing::info!("the state store can be written again"),
                _ => {}
            }
            failing = result.is_err();
            for job in jobs {
                match job {
                    Job::Write { done, .. } | Job::Document { done, .. } => _ = done.send(!failing),
                    Job::Close { .. } => return,
                }
            }
        }
    }

    fn write(&mut self, jobs: &[Job]) -> rusqlite::Result<()> {
        let transaction = self.0.transaction()?;
        let mut highest_floor = 0;
        for job in jobs {
            if let Job::Write { floor, .. } | Job::Close { floor, .. } = job {
                highest_floor = highest_floor.max(*floor);
            }
            match job {
                Job::Document { shelf, id, json: Some(json), .. } => {
                    transaction
                        .prepare_cached("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)")?
                        .execute(params![shelf, id, json])?;
                }
                Job::Document { shelf, id, json: None, .. } => {
                    transaction
                        .prepare_cached("DELETE FROM documents WHERE shelf = ? AND id = ?")?
                        .execute(params![shelf, id])?;
                }
                Job::Write { rows, .. } => {
                    let mut put = transaction.prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?)")?;
                    let mut delete = transaction.prepare_cached("DELETE FROM records WHERE key = ?")?;
                    for (key, row) in rows {
                        match row {
                            Some(row) => put.execute(params![key.0, pack([(key, row)])])?,
                            None => delete.execute([key.0])?,
                        };
                    }
                }
                Job::Close { parked, .. } => {
                    transaction.execute("DELETE FROM parked", [])?;
                    for packed in parked.iter().filter(|packed| !packed.is_empty()) {
                        transaction.execute("INSERT INTO parked VALUES (?)", [packed])?;
                    }
                }
            }
        }
        transaction.prepare_cached("UPDATE store SET floor = ?1 WHERE floor < ?1")?.execute([highest_floor])?;
        transaction.commit()
    }
}

pub fn pack<'a>(rows: impl IntoIterator<Item = (&'a Key, &'a Row)>) -> Vec<u8> {
    let mut packed = Vec::new();
    for (key, row) in rows {
        packed.extend(key.0);
        packed.extend(row.value.to_le_bytes());
        packed.extend(row.expires.to_le_bytes());
        packed.extend(row.sent.to_le_bytes());
        packed.extend(row.account.0.to_le_bytes());
    }
    packed
}

fn unpack(packed: &[u8]) -> Option<(Key, Row)> {
    let (key, rest) = packed.split_first_chunk()?;
    let (value, rest) = rest.split_first_chunk()?;
    let (expires, rest) = rest.split_first_chunk()?;
    let (sent, rest) = rest.split_first_chunk()?;
    let row = Row {
        value: u64::from_le_bytes(*value),
        expires: i64::from_le_bytes(*expires),
        sent: u32::from_le_bytes(*sent),
        account: Account(u32::from_le_bytes(*rest.first_chunk()?)),
    };
    Some((Key(*key), row))
}
