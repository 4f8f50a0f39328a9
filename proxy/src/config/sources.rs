//! Reads a snapshot's files and remembers them, to name the snapshot and to notice changes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Problem;

const MAX_FOLDER_ENTRIES: usize = 200_000;

#[derive(Default)]
pub struct Sources(BTreeMap<PathBuf, Source>);

struct Source {
    kind: Kind,
    /// Taken before reading, so that a write during the read shows as a change.
    stamp: Option<Stamp>,
    digest: Option<[u8; 32]>,
}

#[derive(Clone, Copy)]
enum Kind {
    File { limit: usize },
    Folder { wanted: fn(&Path) -> bool },
}

/// Changes whenever the file or folder at a path does.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    identity: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl Sources {
    pub fn bytes(&mut self, path: &Path, limit: usize) -> Result<Vec<u8>, Problem> {
        let stamp = stamp(path);
        let content = read_file(path, limit);
        let digest = content.as_ref().ok().map(|content| Sha256::digest(content).into());
        self.0.insert(path.to_owned(), Source { kind: Kind::File { limit }, stamp, digest });
        content.map_err(|error| Problem::in_file(path, format!("cannot read it: {error}")))
    }

    pub fn text(&mut self, path: &Path, limit: usize) -> Result<Text, Problem> {
        Text::decode(path.to_owned(), self.bytes(path, limit)?)
    }

    /// The wanted entries of a folder, sorted. Hidden ones are editors' and Kubernetes' own.
    pub fn folder(&mut self, path: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Problem> {
        let stamp = stamp(path);
        let entries = read_folder(path, wanted);
        let digest = entries.as_ref().ok().map(|entries| digest_of_names(entries));
        self.0.insert(path.to_owned(), Source { kind: Kind::Folder { wanted }, stamp, digest });
        entries.map_err(|error| Problem::in_file(path, format!("cannot read this folder: {error}")))
    }

    /// The same for the same contents, wherever the files are.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        self.0.values().for_each(|source| hash.update(source.digest.unwrap_or_default()));
        const_hex::encode(hash.finalize().split_at(8).0)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    /// Whether anything has been touched since it was read.
    pub fn is_stale(&self) -> bool {
        self.0.iter().any(|(path, source)| stamp(path) != source.stamp)
    }

    /// The files as they are now, new ones in the folders included.
    pub fn stamps(&self) -> Vec<Option<Stamp>> {
        let entries = self.0.iter().flat_map(|(path, source)| match source.kind {
            Kind::File { .. } => Vec::new(),
            Kind::Folder { wanted } => read_folder(path, wanted).unwrap_or_default(),
        });
        self.paths().map(stamp).chain(entries.map(|entry| stamp(&entry))).collect()
    }

    /// The files and folders whose content is no longer what was read.
    pub fn changed(&self) -> Vec<PathBuf> {
        let digest_now = |path: &Path, kind| match kind {
            Kind::File { limit } => read_file(path, limit).ok().map(|content| Sha256::digest(content).into()),
            Kind::Folder { wanted } => read_folder(path, wanted).ok().map(|entries| digest_of_names(&entries)),
        };
        let changed = self.0.iter().filter(|(path, source)| digest_now(path, source.kind) != source.digest);
        changed.map(|(path, _)| path.clone()).collect()
    }
}

/// A text file without its byte-order mark.
pub struct Text {
    pub path: PathBuf,
    pub content: String,
}

impl Text {
    pub fn decode(path: PathBuf, bytes: Vec<u8>) -> Result<Self, Problem> {
        let mut content = String::from_utf8(bytes).map_err(|error| {
            let message = format!("byte {} is not UTF-8", error.utf8_error().valid_up_to());
            Problem::in_file(&path, message).help("save the file as UTF-8")
        })?;
        if content.starts_with('\u{feff}') {
            content.remove(0);
        }
        Ok(Self { path, content })
    }

    /// A problem at a byte offset.
    pub fn problem(&self, offset: Option<usize>, message: impl Into<String>) -> Problem {
        let before = offset.and_then(|offset| self.content.get(..offset));
        Problem {
            line: before.map(|before| before.matches('\n').count() as u32 + 1),
            column: before.map(|before| before.chars().rev().take_while(|&letter| letter != '\n').count() as u32 + 1),
            ..Problem::in_file(&self.path, message)
        }
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some(Stamp { identity: (file.dev(), file.ino()), size: file.size(), changed: (file.ctime(), file.ctime_nsec()) })
}

fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut content = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut content)?;
    if content.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {limit} bytes")));
    }
    Ok(content)
}

fn read_folder(path: &Path, wanted: fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for (count, entry) in fs::read_dir(path)?.enumerate() {
        if count == MAX_FOLDER_ENTRIES {
            return Err(io::Error::other(format!("it has more than {MAX_FOLDER_ENTRIES} entries")));
        }
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && wanted(&entry.path()) {
            entries.push(entry.path());
        }
    }
    entries.sort();
    Ok(entries)
}

fn digest_of_names(entries: &[PathBuf]) -> [u8; 32] {
    let names = entries.iter().filter_map(|entry| entry.file_name());
    names
        .fold(Sha256::new(), |hash, name| hash.chain_update(name.as_encoded_bytes()).chain_update("/"))
        .finalize()
        .into()
}
