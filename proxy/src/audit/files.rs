//! The log's files, each named after the number of its first record.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::chain::{Head, Link};
use crate::domain::write_private;

/// Far above the longest record. Also how far back start-up looks for the last whole one.
const MAX_LINE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct LogFile {
    pub first_seq: u64,
    pub path: PathBuf,
}

impl LogFile {
    pub fn starting_at(folder: &Path, first_seq: u64) -> Self {
        Self { first_seq, path: folder.join(format!("{first_seq:016}.jsonl")) }
    }
}

/// The log files in a folder, oldest first; or the one file that `path` names.
pub fn list_files(path: &Path) -> Result<Vec<LogFile>> {
    if path.is_file() {
        return Ok(vec![LogFile { first_seq: 0, path: path.to_owned() }]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).with_context(|| format!("cannot read the audit log in {}", path.display()))? {
        let path = entry?.path();
        let number = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl")?.parse().ok());
        files.extend(number.map(|first_seq| LogFile { first_seq, path }));
    }
    files.sort_by_key(|file| file.first_seq);
    Ok(files)
}

/// Reads whole lines, in constant memory. A line still being written is returned once it is complete.
pub struct Lines {
    reader: BufReader<File>,
    line: Vec<u8>,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { reader: BufReader::with_capacity(1 << 16, file), line: Vec::new() })
    }

    pub fn next_line(&mut self) -> io::Result<Option<&[u8]>> {
        if self.line.ends_with(b"\n") {
            self.line.clear();
        }
        let room = MAX_LINE_BYTES - self.line.len() as u64;
        self.reader.by_ref().take(room).read_until(b'\n', &mut self.line)?;
        match self.line.strip_suffix(b"\n") {
            // A copy may have been saved with CRLF or a byte-order mark; neither is part of a record.
            Some(line) => Ok(Some(line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii_end())),
            None if self.line.len() as u64 == MAX_LINE_BYTES => {
                Err(io::Error::other("a line is longer than any record"))
            }
            None => Ok(None),
        }
    }

    /// After the last line: how many bytes follow it.
    pub fn torn_bytes(&self) -> usize {
        self.line.len()
    }
}

/// How a log ended.
#[derive(Default)]
pub struct End {
    pub head: Head,
    pub chain: Option<String>,
    pub unsigned: bool,
    pub torn_bytes: usize,
    pub file: Option<LogFile>,
}

/// Finds the last whole record, and moves whatever follows it to a file of its own.
pub fn seal(folder: &Path) -> Result<End> {
    let mut torn_bytes = 0;
    for log in list_files(folder)?.into_iter().rev() {
        let file = File::options().read(true).write(true).open(&log.path)?;
        let length = file.metadata()?.len();
        let start = length.saturating_sub(MAX_LINE_BYTES);
        let mut tail = vec![0; (length - start) as usize];
        file.read_exact_at(&mut tail, start)?;
        let mut torn = 0;
        let last = tail.split_inclusive(|byte| *byte == b'\n').rev().find_map(|piece| {
            let found = piece.strip_suffix(b"\n").and_then(|line| Some((Link::read(line)?, line.trim_ascii_end())));
            torn += if found.is_none() { piece.len() } else { 0 };
            found
        });
        ensure!(last.is_some() || start == 0, "{} does not end in audit records; move it away", log.path.display());
        if torn > 0 {
            let kept = length - torn as u64;
            write_private(&log.path.with_extension(format!("torn-at-{kept}")), tail.split_at(tail.len() - torn).1)?;
            file.set_len(kept)?;
            torn_bytes += torn;
        }
        match last {
            Some((link, line)) => {
                let (head, chain) = (Head::at(link.seq, line), Some(link.chain.to_owned()));
                return Ok(End { head, chain, unsigned: !link.is_checkpoint(), torn_bytes, file: Some(log) });
            }
            None => fs::remove_file(&log.path)?,
        }
    }
    Ok(End { torn_bytes, ..End::default() })
}

/// The records of one decision or message, oldest first.
pub fn find(folder: &Path, id: &str) -> Result<Vec<serde_json::Value>> {
    let mut found = Vec::new();
    for log in list_files(folder)?.iter().rev() {
        let mut here = Vec::new();
        let mut lines = Lines::open(&log.path)?;
        while let Some(line) = lines.next_line()? {
            let record = str::from_utf8(line)
                .ok()
                .filter(|line| line.contains(id))
                .and_then(|line| line.parse::<serde_json::Value>().ok());
            here.extend(record.filter(|record| {
                ["id", "message_id"].iter().any(|name| record.get(name).is_some_and(|own| own == id))
            }));
        }
        if here.is_empty() && !found.is_empty() {
            break;
        }
        found.splice(..0, here);
    }
    Ok(found)
}
