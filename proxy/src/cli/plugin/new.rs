//! `plugin new`: a project that needs nothing but this binary and its language's tools.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::KeyPair;
use clap::ValueEnum;
use include_dir::{Dir, DirEntry, File, include_dir};
use serde_json::json;

use crate::cli::Output;
use crate::cli::evidence::key_of;
use crate::cli::setup::{self, Listeners};
use crate::config::DEFAULT_COMPARTMENT;
use crate::domain::Secret;
use crate::plugin::BUILT_IN;

/// A project is the union of the folders `common`, KIND, LANGUAGE and LANGUAGE-KIND.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/plugin");
/// What a template of this name holds is added to the configuration.
const TABLES: &str = "tables.toml";
const RUST_TARGET: &str = "wasm32-wasip2";
const MAX_NAME_BYTES: usize = 40;

#[derive(clap::Args)]
pub struct New {
    /// The folder to make; its name is the plugin's
    dir: PathBuf,
    #[arg(long, value_enum, default_value_t = Kind::Validator)]
    kind: Kind,
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    language: Language,
    /// The plugin's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Where the sample agent is to listen
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    agent: SocketAddr,
    #[command(flatten)]
    listeners: Listeners,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Validator,
    Protocol,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    Python,
    #[value(alias = "js")]
    Javascript,
}

pub fn run(new: &New, output: Output) -> Result<()> {
    let (dir, name) = (std::path::absolute(&new.dir)?, new.name()?);
    let is_taken = dir
        .read_dir()
        .is_ok_and(|mut entries| entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git")));
    ensure!(!is_taken, "{} is not empty; choose another folder", dir.display());
    let mut draft = setup::begin(&dir, &new.listeners, DEFAULT_COMPARTMENT)?;
    let mut values =
        vec![("__NAME__", name.clone()), ("__CRATE__", name.replace('-', "_")), ("__AGENT__", new.agent.to_string())];
    let issuer = matches!(new.kind, Kind::Validator).then_some(("__ISSUER_KEY__", "secrets/issuer.key"));
    for (mark, file) in issuer.into_iter().chain([("__SIGNER_KEY__", "secrets/signer.key")]) {
        let secret = Secret::generate()?;
        values.push((mark, const_hex::encode(key_of(&secret).context("cannot make a key")?.public_key())));
        draft.add_secret(file, &secret);
    }
    draft.add_secret("secrets/sender-1.secret", &Secret::generate()?);
    let (kind, language) = (word(new.kind), word(new.language));
    for layer in [&kind, "common", &language, &format!("{language}-{kind}")] {
        for file in TEMPLATES.get_dir(layer).map(files).unwrap_or_default() {
            let template = file.contents_utf8().context("a template is not text")?;
            let text = values.iter().fold(template.to_owned(), |text, (mark, value)| text.replace(mark, value));
            // Cargo and git would act on some files under their own names.
            match file.path().strip_prefix(layer)?.to_string_lossy().trim_end_matches(".in") {
                TABLES => draft.append(&text),
                path => draft.add_file(path, &text),
            }
        }
    }
    draft.save_untried()?;
    let missing = new.language.missing_tools();
    let steps = [format!("cd {}", new.dir.display()), "./test.sh".to_owned(), "./build.sh".to_owned()];
    let lines =
        [format!("Wrote the {kind} `{name}`, in {language}. README.md has every step; the first are:"), String::new()];
    let lines = lines.into_iter().chain(steps.map(|step| format!("  {step}")));
    output.report(
        &json!({"dir": dir, "name": name, "kind": kind, "language": language, "missing": missing}),
        lines.chain(missing.iter().map(|tool| format!("missing: {tool}"))),
    );
    Ok(())
}

impl New {
    fn name(&self) -> Result<String> {
        let of_folder = || {
            Some(
                std::path::absolute(&self.dir)
                    .ok()?
                    .file_name()?
                    .to_str()?
                    .to_lowercase()
                    .replace([' ', '.', '_'], "-"),
            )
        };
        let name = self.name.clone().or_else(of_folder).unwrap_or_default();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        ensure!(
            is_plain && name.starts_with(|first: char| first.is_ascii_lowercase()) && name.len() <= MAX_NAME_BYTES,
            "a plugin's name is a letter and then letters, digits and -, in lower case and at most {MAX_NAME_BYTES}; give one with --name"
        );
        ensure!(
            BUILT_IN.iter().all(|(own, _)| *own != name),
            "`{name}` is a built-in plugin; give another with --name"
        );
        Ok(name)
    }
}

impl Language {
    /// Each with how to get it.
    fn missing_tools(self) -> Vec<String> {
        let tools: &[_] = match self {
            Self::Rust => &[("cargo", "install Rust with rustup")],
            Self::Python => {
                &[("python3", "install Python 3.11 or later"), ("componentize-py", "pip install -r requirements.txt")]
            }
            Self::Javascript => &[
                ("node", "install Node.js 20 or later"),
                ("npm", "it comes with Node.js, and build.sh gets jco with it"),
            ],
        };
        let absent = tools
            .iter()
            .chain([&("hornwork", "put it on your PATH, for the scripts")])
            .filter(|(tool, _)| which::which(tool).is_err());
        let target = (matches!(self, Self::Rust) && !has_rust_target())
            .then(|| format!("the target {RUST_TARGET} (rustup target add {RUST_TARGET})"));
        absent.map(|(tool, fix)| format!("{tool} ({fix})")).chain(target).collect()
    }
}

fn has_rust_target() -> bool {
    let printed = Command::new("rustc").args(["--print", "target-libdir", "--target", RUST_TARGET]).output();
    printed.is_ok_and(|printed| Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir())
}

fn word(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn files(dir: &'static Dir) -> Vec<&'static File<'static>> {
    let below = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(dir) => files(dir),
        DirEntry::File(file) => vec![file],
    };
    dir.entries().iter().flat_map(below).collect()
}
