//! The thread that chains records, writes them, signs checkpoints, and keeps the log within its size and age.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::KeyPair;
use jiff::Timestamp;

use super::chain::{self, Head, Link};
use super::files::{self, LogFile};
use super::keys::{ANCHOR_FILE, Keys};
use super::queue::Queue;
use super::record::{self, Event};
use crate::config::{self, WhenFull};
use crate::domain::write_private;

const HOUSEKEEPING: Duration = Duration::from_secs(1);

/// A quiet log starts a new file this often, so that retention can reach the old one.
const LONGEST_FILE: Duration = Duration::from_secs(24 * 3600);

/// Requests stop this far short of the cap, leaving the rest for what operators do.
fn request_cap(settings: &config::Audit) -> u64 {
    (settings.max_size - (settings.max_size / 16).min(64 << 20)) as u64
}

pub struct Writer {
    folder: PathBuf,
    _lock: File,
    anchor: PathBuf,
    keys: Keys,
    chain: String,
    queue: Arc<Queue>,
    head: Head,
    /// Lines that are in the chain but not yet in a file, and the number of the first.
    pending: Vec<u8>,
    written_seq: u64,
    current: Option<Current>,
    /// The size of every file but the current one.
    closed_bytes: u64,
    signed_seq: u64,
    last_checkpoint: Instant,
    last_housekeeping: Instant,
}

struct Current {
    log: LogFile,
    file: File,
    length: u64,
    created: SystemTime,
}

impl Writer {
    pub fn open(folder: &Path, state_dir: &Path, keys: Keys, queue: Arc<Queue>) -> Result<Self> {
        Self::resume(folder, state_dir, keys, queue)
            .with_context(|| format!("cannot open the audit log in {}", folder.display()))
    }

    fn resume(folder: &Path, state_dir: &Path, keys: Keys, queue: Arc<Queue>) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock = File::open(folder)?;
        lock.try_lock().context("another hornwork is writing it")?;
        let chain = chain::name(keys.signing.public_key().as_ref());
        let mut end = files::seal(folder)?;
        ensure!(
            end.chain.as_ref().is_none_or(|found| *found == chain),
            "it was signed with another key than the one in {}; restore that folder, or move the log away",
            state_dir.display()
        );
        let anchor = state_dir.join(ANCHOR_FILE);
        let anchored = fs::read(&anchor).unwrap_or_default();
        if let Some(link) = Link::read(&anchored).filter(|link| link.chain == chain && link.seq > end.head.seq) {
            // Carrying on from the anchor leaves a gap that `audit verify` reports, unless the files were only moved.
            tracing::warn!("the audit log ends at record {}, but record {} was written", end.head.seq, link.seq);
            (end.head, end.file) = (Head::at(link.seq, anchored.trim_ascii_end()), None);
        }
        let mut writer = Self {
            folder: folder.to_owned(),
            _lock: lock,
            anchor,
            keys,
            chain,
            queue,
            head: end.head,
            pending: Vec::new(),
            written_seq: end.head.seq,
            current: end.file.map(Current::open).transpose()?,
            closed_bytes: 0,
            signed_seq: end.head.seq,
            last_checkpoint: Instant::now(),
            last_housekeeping: Instant::now(),
        };
        let settings = writer.queue.settings();
        writer.add(&Event::Start {
            version: env!("CARGO_PKG_VERSION"),
            unsigned: end.unsigned,
            torn_bytes: end.torn_bytes,
        });
        writer.checkpoint()?;
        writer.housekeep(&settings, false)?;
        writer.report(&Ok(()), &settings);
        Ok(writer)
    }

    pub fn serve(mut self) {
        loop {
            let batch = self.queue.take(!self.pending.is_empty());
            let stalled = !self.pending.is_empty();
            let mut rest = batch.bytes.as_slice();
            for length in batch.lengths {
                let (record, after) = rest.split_at(length);
                self.head.append(&self.chain, record, None, &mut self.pending);
                rest = after;
            }
            let written = self.write(!batch.waiters.is_empty());
            // A stalled writer took these waiters without their records.
            batch.waiters.into_iter().for_each(|waiter| _ = waiter.send(written.is_ok() && !stalled));
            let settings = self.queue.settings();
            let result = written.map_err(Into::into).and_then(|()| self.maintain(&settings, batch.closing));
            if let Err(error) = &result {
                let kind = error.downcast_ref().map(io::Error::kind);
                _ = self.housekeep(
                    &settings,
                    matches!(kind, Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)),
                );
            }
            self.report(&result, &settings);
            if batch.closing {
                return;
            }
        }
    }

    fn maintain(&mut self, settings: &config::Audit, closing: bool) -> Result<()> {
        let has_room = self.size() < request_cap(settings);
        if has_room || closing {
            let count = self.queue.take_unrecorded();
            if count > 0 {
                self.add(&Event::Unrecorded { count });
            }
        }
        // Deleting goes by whole files, so a file must be a small part of the cap and of the retention.
        let file_size = settings.file_size.min(settings.max_size / 8) as u64;
        let file_age = (settings.retention / 8).min(LONGEST_FILE);
        let rotate = self.current.as_ref().is_some_and(|current| {
            current.length >= file_size || current.created.elapsed().is_ok_and(|age| age > file_age)
        });
        if closing || rotate || self.last_checkpoint.elapsed() >= settings.checkpoint_interval {
            self.checkpoint()?;
        }
        if rotate {
            self.current = None;
        }
        let must_delete = !has_room && settings.when_full == WhenFull::DeleteOldest;
        if rotate || must_delete || self.last_housekeeping.elapsed() >= HOUSEKEEPING {
            self.housekeep(settings, false)?;
        }
        Ok(self.write(false)?)
    }

    fn report(&self, result: &Result<()>, settings: &config::Audit) {
        let writable = result.is_ok() && self.size() < request_cap(settings);
        match (self.queue.set_writable(writable), writable, result) {
            (true, false, Err(error)) => {
                tracing::error!("cannot write the audit log, so requests are refused: {error:#}")
            }
            (true, false, Ok(())) => tracing::error!(
                "the audit log is full, so requests are refused; move old files out of {}, or raise audit.max_size",
                self.folder.display()
            ),
            (false, true, _) => tracing::info!("the audit log can be written again"),
            _ => {}
        }
    }

    fn size(&self) -> u64 {
        self.closed_bytes + self.current.as_ref().map_or(0, |current| current.length)
    }

    fn add(&mut self, event: &Event) {
        let key = matches!(event, Event::Checkpoint).then_some(&self.keys.signing);
        self.head.append(&self.chain, &record::event(event, Timestamp::now()), key, &mut self.pending);
    }

    fn checkpoint(&mut self) -> io::Result<()> {
        self.last_checkpoint = Instant::now();
        if self.signed_seq == self.head.seq {
            return Ok(());
        }
        let start = self.pending.len();
        self.add(&Event::Checkpoint);
        self.signed_seq = self.head.seq;
        let line = self.pending.split_at(start).1.to_vec();
        self.write(true)?;
        write_private(&self.anchor, &line)
    }

    /// On failure the lines stay pending, and the next try writes them at the same place.
    fn write(&mut self, sync: bool) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let current = match &mut self.current {
            Some(current) => current,
            none => none.insert(Current::open(LogFile::starting_at(&self.folder, self.written_seq + 1))?),
        };
        current.file.write_all_at(&self.pending, current.length)?;
        if sync {
            current.file.sync_data()?;
        }
        current.length += self.pending.len() as u64;
        self.written_seq = self.head.seq;
        self.pending.clear();
        self.pending.shrink_to(1 << 20);
        Ok(())
    }

    /// Measures the folder afresh, since an operator may have moved files, and deletes what the settings say.
    fn housekeep(&mut self, settings: &config::Audit, mut disk_full: bool) -> Result<()> {
        self.last_housekeeping = Instant::now();
        if self.current.as_ref().is_some_and(|current| !current.log.path.exists()) {
            self.current = None;
        }
        let open_from = self.current.as_ref().map_or(self.written_seq + 1, |current| current.log.first_seq);
        let closed = files::list_files(&self.folder)?.into_iter().filter(|log| log.first_seq < open_from);
        let closed: Vec<_> = closed.filter_map(|log| Some((fs::metadata(&log.path).ok()?, log))).collect();
        self.closed_bytes = closed.iter().map(|(file, _)| file.len()).sum();
        let mut size = self.size();
        let doomed = closed.iter().take_while(|(file, _)| {
            let age = file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
            let in_the_way = settings.when_full == WhenFull::DeleteOldest
                && (std::mem::take(&mut disk_full) || size >= request_cap(settings) / 8 * 7);
            size -= file.len();
            age > settings.retention || in_the_way
        });
        let (doomed, kept) = closed.split_at(doomed.count());
        if !doomed.is_empty() {
            // Signed first, so that a missing start is explained; on a full disk, as soon as deleting has made room.
            self.add(&Event::Pruned { first_kept: kept.first().map_or(open_from, |(_, log)| log.first_seq) });
            _ = self.checkpoint();
        }
        for (file, log) in doomed {
            fs::remove_file(&log.path)?;
            self.closed_bytes -= file.len();
        }
        Ok(())
    }
}

impl Current {
    fn open(log: LogFile) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&log.path)?;
        log.path.parent().map(|folder| File::open(folder)?.sync_all()).transpose()?;
        let metadata = file.metadata()?;
        Ok(Self { length: metadata.len(), created: metadata.created().unwrap_or(SystemTime::now()), log, file })
    }
}
