//! The log's signing key and the secret behind its keyed hashes, both kept in the state folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};

use crate::domain::{KeyedHash, Secret, write_private};

const SECRET_FILE: &str = "audit.secret";
pub const PUBLIC_KEY_FILE: &str = "audit.pub";

/// A copy of the newest checkpoint, apart from the log, which shows a log that was cut short.
pub const ANCHOR_FILE: &str = "audit.anchor";

pub struct Keys {
    pub signing: Ed25519KeyPair,
    pub hash: KeyedHash,
}

impl Keys {
    pub fn load_or_create(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(SECRET_FILE);
        let context = || format!("cannot use the audit key {}", path.display());
        if !path.try_exists().with_context(context)? {
            Secret::generate()?.save(&path).with_context(context)?;
        }
        let hash = read_hash(state_dir)?;
        // Two parts, where a pseudonym has one: no caller's text can hash to the seed.
        let signing = Ed25519KeyPair::from_seed_unchecked(&hash.of(&["audit", "signing key"]))
            .map_err(|error| anyhow!("{}: {error}", context()))?;
        let public = const_hex::encode(signing.public_key()) + "\n";
        write_private(&state_dir.join(PUBLIC_KEY_FILE), public.as_bytes()).with_context(context)?;
        Ok(Self { signing, hash })
    }
}

pub fn read_hash(state_dir: &Path) -> Result<KeyedHash> {
    let path = state_dir.join(SECRET_FILE);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read the audit key {}", path.display()))?;
    Ok(KeyedHash::new(&Secret::from_text(text)))
}
