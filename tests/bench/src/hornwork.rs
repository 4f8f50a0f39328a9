//! Hornwork with the settings that `init` writes; only the rate limit is raised.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::pdu::{AGENT_ID, Key};
use crate::process::Process;
use crate::proxy::{Kind, Proxy};

const PROFILE: &str = include_str!("profile.toml");
const RAISED_LIMITS: &str = "\n[limits]\nrate_per_second = 1000000\n";

/// A folder made by `hornwork init`.
pub struct Setup {
    pub folder: PathBuf,
    pub ca_file: PathBuf,
    pub key_id: String,
    pub manager_key: Key,
    binary: PathBuf,
}

#[derive(Deserialize)]
struct Initialised {
    ca_file: PathBuf,
    key_id: String,
    secret_file: PathBuf,
}

#[derive(Deserialize)]
struct Listening {
    url: String,
}

impl Setup {
    pub async fn init(
        binary: &Path,
        scratch: &Path,
        upstream: SocketAddr,
        upstream_secret: &str,
        core: usize,
    ) -> Result<Self> {
        let folder = scratch.join("hornwork");
        let profile = scratch.join("profile.toml");
        fs::write(&profile, format!("agent_id = \"{AGENT_ID}\"\n{PROFILE}"))?;
        let secret_file = scratch.join("upstream.secret");
        writeln!(OpenOptions::new().write(true).create_new(true).mode(0o600).open(&secret_file)?, "{upstream_secret}")?;

        let mut command = Command::new(binary);
        command.arg("init").arg(&folder).args(["--protocol", "samp", "--agent-id", AGENT_ID, "--json"]);
        command.args(["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]);
        command.arg("--upstream").arg(format!("http://{upstream}/samp"));
        command.arg("--profile").arg(&profile).arg("--upstream-secret-file").arg(&secret_file);
        let output = Process::spawn("hornwork-init", &command, core, scratch)?.output().await?;
        let made: Initialised = serde_json::from_str(&output).context("cannot read what `hornwork init` printed")?;

        OpenOptions::new().append(true).open(folder.join("hornwork.toml"))?.write_all(RAISED_LIMITS.as_bytes())?;
        let secret = fs::read_to_string(&made.secret_file).context("cannot read the manager's secret")?;
        let manager_key = Key::new(secret.trim_end_matches(['\r', '\n']))?;
        Ok(Self { folder, ca_file: made.ca_file, key_id: made.key_id, manager_key, binary: binary.to_path_buf() })
    }

    pub fn add_policy(&self, name: &str, policy: &str) -> Result<()> {
        let path = self.folder.join(format!("policies/{name}.cedar"));
        fs::write(&path, policy).with_context(|| format!("cannot write {}", path.display()))
    }

    pub async fn serve(&self, scratch: &Path, core: usize) -> Result<Proxy> {
        let mut command = Command::new(&self.binary);
        command.args(["serve", "--workers", "1", "--json", "--config"]).arg(self.folder.join("hornwork.toml"));
        let mut process = Process::spawn("hornwork", &command, core, scratch)?;
        let line = process.ready(|stdout| stdout.split_once('\n').map(|(line, _)| line.to_owned())).await?;
        let address = listening_address(&line).with_context(|| format!("`hornwork serve` printed {line}"))?;
        Ok(Proxy { kind: Kind::Hornwork, process, address, reply_key: self.manager_key.clone() })
    }
}

fn listening_address(line: &str) -> Result<SocketAddr> {
    let listening: Listening = serde_json::from_str(line)?;
    let address: SocketAddr = listening.url.strip_prefix("https://").context("the url is not HTTPS")?.parse()?;
    ensure!(address.ip().is_loopback(), "load is sent only to loopback");
    Ok(address)
}
