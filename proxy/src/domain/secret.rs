//! Secrets, which cannot be printed, and hashes keyed with them.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use aws_lc_rs::rand::SystemRandom;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zeroize::Zeroizing;

pub struct Secret(Zeroizing<String>);

impl Secret {
    /// A file's text without its line end.
    pub fn from_text(text: String) -> Self {
        let text = Zeroizing::new(text);
        Self(Zeroizing::new(text.trim_end_matches(['\r', '\n']).to_owned()))
    }

    /// 256 random bits, in hex.
    pub fn generate() -> io::Result<Self> {
        let random = aws_lc_rs::rand::generate::<[u8; 32]>(&SystemRandom::new())
            .map_err(|_| io::Error::other("the system gave no random numbers"))?;
        Ok(Self(Zeroizing::new(const_hex::encode(random.expose()))))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        write_private(path, Zeroizing::new(format!("{}\n", self.reveal())).as_bytes())
    }
}

/// HMAC-SHA256 under one secret.
#[derive(Clone)]
pub struct KeyedHash(Hmac<Sha256>);

impl KeyedHash {
    #[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
    pub fn new(secret: &Secret) -> Self {
        Self(Hmac::new_from_slice(secret.reveal().as_bytes()).expect("any length"))
    }

    pub fn start(&self) -> Hmac<Sha256> {
        self.0.clone()
    }

    /// The hash of a list, which no other list shares however its parts are cut.
    pub fn of(&self, parts: &[&str]) -> [u8; 32] {
        let mut mac = self.start();
        for part in parts {
            mac.update(&(part.len() as u32).to_le_bytes());
            mac.update(part.as_bytes());
        }
        mac.finalize().into_bytes().into()
    }
}

/// Writes a file that only its owner can read, whole or not at all, and waits until it is on disk.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
