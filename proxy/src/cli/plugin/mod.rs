//! `hornwork plugin`: the tools of a plugin's author.

mod inspect;
mod new;
mod run;

use std::fs::Permissions;
use std::io::Write;
use std::num::NonZeroU32;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::KeyPair;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Output;
use super::evidence::{make_key, read_key};
use crate::config::Sources;
use crate::plugin::signature;
use crate::snapshot::MAX_COMPONENT_BYTES;

/// How every component starts: WebAssembly's magic number, then a version and the layer 1.
const COMPONENT_START: &[u8] = b"\0asm\x0d\0\x01\0";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a project with a working plugin, a test, keys, and a configuration that uses it
    New(new::New),
    /// Judge one message as the proxy would, and show what each plugin did
    ///
    /// It is not forwarded, and nothing is kept. What a plugin needs first, such as the agent's card or tools, is
    /// really fetched.
    Run(run::Fixture),
    /// Measure each plugin call for one message, beside the plugin's limits
    Bench {
        #[command(flatten)]
        fixture: run::Fixture,
        /// How often each call is made
        #[arg(long, default_value = "200", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        calls: u32,
    },
    /// Show a plugin's world, version, imports, schema and digest
    Inspect {
        /// A component, or the name of a built-in plugin
        file: PathBuf,
    },
    /// Sign a component, and print the settings that demand that signature
    Sign {
        file: PathBuf,
        /// The private key
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// Make the key first
        #[arg(long)]
        new_key: bool,
        /// Where the signed component goes [default: in place]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

pub async fn run(config: &Path, command: Command, output: Output) -> Result<ExitCode> {
    match command {
        Command::New(new) => new::run(&new, output)?,
        Command::Run(fixture) => return run::show(config, &fixture, output).await,
        Command::Bench { fixture, calls } => {
            return run::measure(config, &fixture, NonZeroU32::try_from(calls)?, output).await;
        }
        Command::Inspect { file } => inspect::run(&file, output)?,
        Command::Sign { file, key, new_key, out } => {
            let component = read_component(&file)?;
            new_key.then(|| make_key(&key)).transpose()?;
            sign(&component, &key, out.as_ref().unwrap_or(&file), output)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn read_component(file: &Path) -> Result<Vec<u8>> {
    let bytes = Sources::default().bytes(file, MAX_COMPONENT_BYTES)?;
    ensure!(
        bytes.starts_with(COMPONENT_START),
        "{} is not a WebAssembly component; in Rust, build for the target wasm32-wasip2",
        file.display()
    );
    Ok(bytes)
}

fn sign(component: &[u8], key: &Path, out: &Path, output: Output) -> Result<()> {
    let key = read_key(key)?;
    let signed = signature::sign(component, &key);
    // In one step, since a running proxy may be watching it.
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(out)?.with_file_name(""))?;
        file.write_all(&signed)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        anyhow::Ok(file.persist(out)?)
    };
    write().with_context(|| format!("cannot write {}", out.display()))?;
    let (public_key, sha256) = (const_hex::encode(key.public_key()), const_hex::encode(Sha256::digest(&signed)));
    output.report(
        &json!({"file": out, "public_key": public_key, "sha256": sha256}),
        [
            format!("Signed {}. Its table can demand `sha256 = \"{sha256}\"`,", out.display()),
            format!("or `signed_by = \"NAME\"`, with NAME = \"{public_key}\" under [plugin_signers]."),
        ],
    );
    Ok(())
}
