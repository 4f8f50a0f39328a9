//! Checks a log offline, with the public key alone.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::chain::{self, FORMAT_VERSION, Head, Link};
use super::{Lines, list_files};

pub struct Expectations<'a> {
    pub public_key: &'a [u8],
    /// A checkpoint line kept apart from the log, which the log must contain.
    pub anchor: Option<&'a [u8]>,
    /// The log may start anywhere.
    pub partial: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub records: u64,
    pub checkpoints: u64,
    pub first_seq: u64,
    pub last_seq: u64,
    /// Records after the last checkpoint: chained, but not yet signed.
    pub unsigned_records: u64,
    /// Records that a crash left unsigned. The next start signed them as it found them.
    pub adopted_records: u64,
    pub torn_bytes: usize,
    pub anchored: bool,
}

pub fn verify(path: &Path, expected: &Expectations) -> Result<Report> {
    let anchor = expected.anchor.map(<[u8]>::trim_ascii).map(|line| {
        let link = Link::read(line).filter(|_| chain::is_signed(line, expected.public_key));
        link.map(|link| Head::at(link.seq, line)).context("the anchor is not a checkpoint signed with this key")
    });
    let mut walk = Walk {
        public_key: expected.public_key,
        chain: chain::name(expected.public_key),
        anchor: anchor.transpose()?,
        head: Head::default(),
        pruned_to: (1, 1),
        report: Report::default(),
    };
    for log in list_files(path)? {
        ensure!(walk.report.torn_bytes == 0, "the file before {} ends in part of a record", log.path.display());
        let mut lines = Lines::open(&log.path)?;
        for number in 1u64.. {
            let place = || format!("{}:{number}", log.path.display());
            let Some(line) = lines.next_line().with_context(place)? else { break };
            walk.step(line).with_context(place)?;
        }
        walk.report.torn_bytes = lines.torn_bytes();
    }
    let Walk { report, anchor, pruned_to: (_, signed_pruned_to), .. } = walk;
    ensure!(report.checkpoints > 0, "{} holds no signed audit records", path.display());
    ensure!(
        expected.partial || report.first_seq <= signed_pruned_to,
        "the records before {} are missing; if they were moved on purpose, pass --partial",
        report.first_seq
    );
    match anchor {
        Some(anchor) if anchor.seq > report.last_seq => {
            bail!(
                "the log ends at record {}, but record {} was written: it has been cut short",
                report.last_seq,
                anchor.seq
            )
        }
        _ => Ok(report),
    }
}

struct Walk<'a> {
    public_key: &'a [u8],
    chain: String,
    anchor: Option<Head>,
    head: Head,
    /// The first record that retention kept: as last claimed, and as last signed.
    pruned_to: (u64, u64),
    report: Report,
}

impl Walk<'_> {
    fn step(&mut self, line: &[u8]) -> Result<()> {
        let link = Link::read(line).context("this is not an audit record")?;
        ensure!(link.v == FORMAT_VERSION, "format version {} needs a newer hornwork", link.v);
        ensure!(link.chain == self.chain, "this record belongs to another key's chain");
        if self.report.records == 0 {
            self.report.first_seq = link.seq;
        } else if !self.head.precedes(&link) {
            let (before, found) = (self.head.seq, link.seq);
            ensure!(
                found.checked_sub(1) == Some(before),
                "record {found} follows record {before}: records were removed or moved"
            );
            bail!("record {found} does not name the hash of record {before}: one of them was edited");
        }
        self.head = Head::at(link.seq, line);
        self.report.records += 1;
        self.report.last_seq = link.seq;
        if link.kind == "start" {
            self.report.adopted_records += self.report.unsigned_records;
        }
        self.report.unsigned_records += 1;
        self.pruned_to.0 = link.first_kept.unwrap_or(self.pruned_to.0);
        if link.is_checkpoint() {
            ensure!(
                chain::is_signed(line, self.public_key),
                "this checkpoint's signature is wrong: it or what precedes it was edited"
            );
            self.report.checkpoints += 1;
            self.report.unsigned_records = 0;
            self.pruned_to.1 = self.pruned_to.0;
        }
        if let Some(anchor) = self.anchor.filter(|anchor| anchor.seq == link.seq) {
            ensure!(anchor == self.head, "this record is not the checkpoint that the anchor holds");
            self.report.anchored = true;
        }
        Ok(())
    }
}
