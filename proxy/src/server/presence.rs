//! How commands find the running proxy: a note in its state folder, which holds while the folder is locked.
//! They cannot go by the configuration, which may be broken or name port 0.

use std::fs::{self, File, TryLockError};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use toml::de::DeTable;

use crate::config::{DEFAULT_STATE_DIR, Sources};
use crate::domain::write_private;
use crate::snapshot::Snapshot;

const NOTE_FILE: &str = "running.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Presence {
    pub address: SocketAddr,
    /// Plain HTTP, on loopback.
    pub admin_address: SocketAddr,
    /// Where the operators' tokens are.
    pub token_files: Vec<PathBuf>,
    pub token_variables: Vec<String>,
}

impl Presence {
    pub fn new(address: SocketAddr, admin_address: SocketAddr) -> Self {
        Self { address, admin_address, token_files: Vec::new(), token_variables: Vec::new() }
    }

    /// Two proxies on one state folder would each miss the other's ids.
    pub(super) fn lock(state_dir: &Path) -> Result<File> {
        let folder = File::open(state_dir)?;
        folder.try_lock().with_context(|| format!("another hornwork is using {}", state_dir.display()))?;
        // A crash leaves its note behind.
        _ = fs::remove_file(state_dir.join(NOTE_FILE));
        Ok(folder)
    }

    pub(super) fn publish(&self, config_path: &Path, snapshot: &Snapshot) {
        let mut operators: Vec<_> = snapshot.settings.operators.values().collect();
        operators.sort_by_key(|operator| std::cmp::Reverse(operator.role));
        let operators = operators.iter();
        let note = Self {
            token_files: operators
                .clone()
                .filter_map(|one| Some(config_path.parent()?.join(one.token_file.as_ref()?)))
                .collect(),
            token_variables: operators.filter_map(|one| one.token_env.clone()).collect(),
            ..self.clone()
        };
        let path = snapshot.state_dir.join(NOTE_FILE);
        let written = serde_json::to_vec(&note).map_err(Into::into).and_then(|note| match fs::read(&path) {
            Ok(earlier) if earlier == note => Ok(()),
            _ => write_private(&path, &note),
        });
        if let Err(error) = written {
            tracing::warn!("cannot write {}, so commands will need --admin: {error}", path.display());
        }
    }

    pub fn find(config_path: &Path) -> Result<Self> {
        let text = Sources::default().text(config_path, usize::MAX / 4).map(|text| text.content).unwrap_or_default();
        let (table, _errors) = DeTable::parse_recoverable(&text);
        let named = table.get_ref().get("state_dir").and_then(|value| value.get_ref().as_str());
        let state_dir = config_path.with_file_name(named.unwrap_or(DEFAULT_STATE_DIR));
        let path = state_dir.join(NOTE_FILE);
        match File::open(&state_dir).map(|folder| folder.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => {}
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                bail!("cannot read {}: {error}", state_dir.display())
            }
            _ => bail!("no proxy is serving {}; start one with `hornwork serve`", config_path.display()),
        }
        let note = fs::read(&path)
            .with_context(|| format!("the proxy is still starting, or {} is unreadable", path.display()))?;
        Ok(serde_json::from_slice(&note)?)
    }
}
