//! The configuration file: its settings, their defaults, and errors that point into it.

mod content;
mod oauth;
mod problem;
mod settings;
mod sources;
mod table;
mod toml_text;
mod units;

use std::path::{Path, PathBuf};

pub use content::{Arg, ArgKind, Compartment, Scrub};
pub use oauth::{ClaimRule, OAuth};
pub use problem::{Problem, Problems};
pub use settings::*;
pub use sources::{Sources, Text};
pub use toml_text::{toml_offset, toml_to_json};
pub use units::parse_duration;

use crate::domain::{Name, Secret, nearest};

const MAX_CONFIG_BYTES: usize = 64 << 20;
pub const MAX_SECRET_BYTES: usize = 4096;

/// A parsed configuration, with its text for pointing at a key.
pub struct ConfigFile {
    pub settings: Settings,
    text: Text,
}

impl ConfigFile {
    pub fn read(path: &Path, sources: &mut Sources) -> Result<Self, Problem> {
        let text = sources.text(path, MAX_CONFIG_BYTES).map_err(|problem| {
            if path.exists() {
                problem
            } else {
                problem.help("name it with --config, or make one with `hornwork init`")
            }
        })?;
        Ok(Self { settings: text.parse_toml()?, text })
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    /// Paths in the file are relative to it.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.text.path.parent().unwrap_or(Path::new("/")).join(path)
    }

    /// A problem at the given key, or at the nearest table above it that is written down.
    pub fn problem(&self, keys: &[&str], message: impl Into<String>) -> Problem {
        self.text.problem(toml_offset(&self.text.content, keys), message)
    }

    /// Finds what the key at `keys` refers to in another of the file's tables.
    pub fn lookup<'a, T>(
        &self,
        keys: &[&str],
        table_name: &str,
        table: &'a std::collections::BTreeMap<Name, T>,
        name: &str,
    ) -> Result<&'a T, Problem> {
        table.get(name).ok_or_else(|| {
            let problem = self.problem(keys, format!("`{name}` is not defined under [{table_name}]"));
            match nearest(name, table.keys().map(|known| &**known)) {
                Some(known) => problem.help(format!("did you mean `{known}`?")),
                None => problem.help(format!("add a table [{table_name}.{name}]")),
            }
        })
    }

    /// Reads the file that the key at `keys` names.
    pub fn bytes(&self, keys: &[&str], path: &Path, limit: usize, sources: &mut Sources) -> Result<Vec<u8>, Problem> {
        sources.bytes(&self.resolve(path), limit).map_err(|problem| self.problem(keys, problem.to_string()))
    }

    pub fn file(&self, keys: &[&str], path: &Path, limit: usize, sources: &mut Sources) -> Result<Text, Problem> {
        Text::decode(self.resolve(path), self.bytes(keys, path, limit, sources)?)
    }

    /// The secret that the table at `keys` gives as `<stem>_file` or `<stem>_env`.
    pub fn secret(
        &self,
        keys: &[&str],
        stem: &str,
        (file, variable): (&Option<PathBuf>, &Option<String>),
        sources: &mut Sources,
    ) -> Result<Secret, Problem> {
        let (file_key, env_key) = (format!("{stem}_file"), format!("{stem}_env"));
        let keys = [keys, &[if variable.is_some() { &env_key } else { &file_key }]].concat();
        let secret = Secret::from_text(match (file, variable) {
            (Some(path), None) => self.file(&keys, path, MAX_SECRET_BYTES, sources)?.content,
            (None, Some(name)) => std::env::var(name)
                .map_err(|_| self.problem(&keys, "this environment variable is not set, or is not UTF-8"))?,
            _ => return Err(self.problem(&keys, format!("give exactly one of `{file_key}` and `{env_key}`"))),
        });
        if secret.reveal().is_empty() {
            return Err(self.problem(&keys, format!("the {stem} is empty")));
        }
        Ok(secret)
    }
}
