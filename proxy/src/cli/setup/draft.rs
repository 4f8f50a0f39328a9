//! New files and configuration text, saved together only if the whole set-up loads.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zeroize::Zeroizing;

use crate::cli::serve::load;
use crate::config::{Problem, Problems};
use crate::domain::{Secret, write_private};

pub struct Draft {
    pub config: PathBuf,
    text: String,
    files: Vec<NewFile>,
}

struct NewFile {
    path: PathBuf,
    content: Zeroizing<String>,
    private: bool,
    /// What it is a copy of, which is the file for its owner to correct.
    original: Option<PathBuf>,
}

impl Draft {
    pub fn new(config: PathBuf, text: String) -> Self {
        Self { config, text, files: Vec::new() }
    }

    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.config.with_file_name("").join(path)
    }

    pub fn append(&mut self, text: &str) {
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.text.push_str(&text.replace('\n', line_end));
    }

    pub fn add_file(&mut self, path: impl AsRef<Path>, content: &str) {
        self.add(path, content.to_owned(), false, None);
    }

    pub fn add_copy(&mut self, path: &str, original: &Path, content: String) {
        self.add(path, content, false, Some(original.to_owned()));
    }

    pub fn add_secret(&mut self, path: &str, secret: &Secret) {
        self.add(path, format!("{}\n", secret.reveal()), true, None);
    }

    /// Returns the set-up's warnings. On failure nothing is left behind.
    pub fn save(self) -> Result<Vec<Problem>> {
        self.save_with(Self::try_and_write)
    }

    /// For a set-up that cannot load until its plugin is built.
    pub fn save_untried(self) -> Result<()> {
        self.save_with(|draft| Ok(fs::write(&draft.config, &draft.text)?))
    }

    fn save_with<T>(&self, write_config: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        for file in &self.files {
            ensure!(
                file.path.symlink_metadata().is_err(),
                "{} is in the way; move it, or choose another name",
                file.path.display()
            );
        }
        let folders = self.files.iter().flat_map(|file| file.path.ancestors().skip(1));
        let mut new_folders: Vec<_> = folders.filter(|folder| !folder.exists()).collect();
        new_folders.sort_by(|a, b| b.cmp(a));
        self.write_files().and_then(|()| write_config(self)).inspect_err(|_| {
            self.files.iter().for_each(|file| _ = fs::remove_file(&file.path));
            new_folders.into_iter().for_each(|folder| _ = fs::remove_dir(folder));
        })
    }

    fn add(&mut self, path: impl AsRef<Path>, content: String, private: bool, original: Option<PathBuf>) {
        self.files.push(NewFile { path: self.resolve(path), content: content.into(), private, original });
    }

    fn write_files(&self) -> Result<()> {
        let folder = self.resolve("");
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        for NewFile { path, content, private, .. } in &self.files {
            let written = match private {
                true => write_private(path, content.as_bytes()),
                false => fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, content.as_bytes())),
            };
            let is_script = !private && content.starts_with("#!/");
            let written = written.and_then(|()| {
                if is_script { fs::set_permissions(path, fs::Permissions::from_mode(0o755)) } else { Ok(()) }
            });
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Under another name first, so that a running proxy never sees a set-up that fails.
    fn try_and_write(&self) -> Result<Vec<Problem>> {
        let mut trial = tempfile::NamedTempFile::new_in(self.resolve(""))?;
        trial.write_all(self.text.as_bytes())?;
        let blame = |problem: Problem| match self.files.iter().find(|file| file.path == problem.file) {
            Some(NewFile { original: Some(original), .. }) => Problem { file: original.clone(), ..problem },
            _ if problem.file == trial.path() => {
                Problem { file: self.config.clone(), line: None, column: None, ..problem }
            }
            _ => problem,
        };
        let snapshot = load(trial.path()).map_err(|error| match error.downcast::<Problems>() {
            Ok(problems) => Problems(problems.0.into_iter().map(blame).collect()).into(),
            Err(other) => other,
        })?;
        let warnings = snapshot.warnings.into_iter().map(blame).collect();
        let permissions = fs::metadata(&self.config).map_or(fs::Permissions::from_mode(0o644), |old| old.permissions());
        trial.as_file().set_permissions(permissions)?;
        trial.as_file().sync_all()?;
        trial.persist(self.config.canonicalize().unwrap_or_else(|_| self.config.clone()))?;
        Ok(warnings)
    }
}

/// Replaces each `{name}` of the template, and nothing in the values.
pub fn fill(template: &str, values: &[(&str, String)]) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match values.iter().find_map(|(name, value)| Some((value, piece.strip_prefix(name)?.strip_prefix('}')?))) {
            Some((value, rest)) => filled.extend([value, rest]),
            None => filled.extend(["{", piece]),
        }
    }
    filled
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub fn is_bare(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

pub fn key(name: &str) -> String {
    if is_bare(name) { name.to_owned() } else { quoted(name) }
}
