//! Hornwork with the settings that `init` writes; only rate limits are raised.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::fleet;
use crate::pdu::{Key, Sender, new_secret};
use crate::process::Process;
use crate::proxy::{Kind, Proxy};
use crate::workload::{Pdus, Traffic};

pub const ROUTE_PATH: &str = "/agent";
pub const SPINNING_PATH: &str = "/faulty/loop";
pub const AGENT_ID: &str = "bench-agent";
const PROFILE: &str = include_str!("profile.toml");
const RAISED_LIMITS: &str = "\n[limits]\nrate_per_second = 1000000\n";

/// A folder made by `hornwork init`.
pub struct Setup {
    pub folder: PathBuf,
    pub ca_file: PathBuf,
    /// The one manager, or every agent of a fleet.
    pub senders: Vec<Sender>,
    /// Or else the one caller's bearer token.
    pub token: String,
    binary: PathBuf,
}

#[derive(Deserialize)]
struct Initialised {
    ca_file: PathBuf,
    token_file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct ManagerSecret {
    key_id: String,
    secret_file: PathBuf,
}

#[derive(Deserialize)]
struct FleetSecrets {
    secrets_dir: PathBuf,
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
        traffic: &Traffic,
        core: usize,
    ) -> Result<Self> {
        let folder = scratch.join("hornwork");
        let secret_file = scratch.join("upstream.secret");
        write_secret(&secret_file, upstream_secret)?;

        let mut command = Command::new(binary);
        command.arg("init").arg(&folder).args([
            "--json",
            "--path",
            ROUTE_PATH,
            "--listen",
            "127.0.0.1:0",
            "--admin",
            "127.0.0.1:0",
        ]);
        command.arg("--upstream").arg(format!("http://{upstream}{ROUTE_PATH}"));
        let mut added = RAISED_LIMITS.to_owned();
        match traffic {
            Traffic::Signed(Pdus { fleet: Some(_), .. }) => {
                command.args([
                    "--protocol",
                    "samp",
                    "--fleet",
                    "--endpoint",
                    "http://127.0.0.1:*",
                    "--upstream-secret-file",
                ]);
            }
            Traffic::Signed(_) => {
                let profile = scratch.join("profile.toml");
                fs::write(&profile, format!("agent_id = \"{AGENT_ID}\"\n{PROFILE}"))?;
                command
                    .args(["--protocol", "samp", "--agent-id", AGENT_ID, "--profile"])
                    .arg(&profile)
                    .arg("--upstream-secret-file");
            }
            Traffic::Bearer(calls) => {
                added += &format!("[routes.{}.settings]\n{}\n", calls.protocol, calls.settings);
                command.args(["--protocol", calls.protocol, "--agent-id", AGENT_ID, "--upstream-token-file"]);
            }
        }
        let output = Process::spawn("hornwork-init", command.arg(&secret_file), core, scratch)?.output().await?;
        OpenOptions::new().append(true).open(folder.join("hornwork.toml"))?.write_all(added.as_bytes())?;

        let Initialised { ca_file, token_file } = printed(&output)?;
        let senders = match traffic {
            Traffic::Signed(Pdus { fleet: Some(size), .. }) => printed::<FleetSecrets>(&output)?.add_agents(*size)?,
            Traffic::Signed(_) => vec![printed::<ManagerSecret>(&output)?.read()?],
            Traffic::Bearer(_) => Vec::new(),
        };
        let token = token_file.map(fs::read_to_string).transpose()?.unwrap_or_default().trim_end().to_owned();
        Ok(Self { folder, ca_file, senders, token, binary: binary.to_path_buf() })
    }

    pub fn add_policy(&self, name: &str, policy: &str) -> Result<()> {
        let path = self.folder.join(format!("policies/{name}.cedar"));
        fs::write(&path, policy).with_context(|| format!("cannot write {}", path.display()))
    }

    /// A route whose plugin loops for any request to [`SPINNING_PATH`], under the default limits.
    pub fn add_spinner(&self, upstream: SocketAddr) -> Result<()> {
        fs::write(self.folder.join("faulty.wasm"), include_bytes!("../../e2e/faulty.wasm"))?;
        let tables = format!(
            "[plugins.faulty]\nfile = \"faulty.wasm\"\n\n[routes.faulty]\nprotocol = \"faulty\"\npath = \"/faulty\"\nagent = \"{AGENT_ID}\"\nupstream = {{ url = \"http://{upstream}/\", unsigned = true }}\n"
        );
        Ok(OpenOptions::new().append(true).open(self.folder.join("hornwork.toml"))?.write_all(tables.as_bytes())?)
    }

    pub async fn serve(&self, scratch: &Path, core: usize) -> Result<Proxy> {
        let mut command = Command::new(&self.binary);
        command.args(["serve", "--workers", "1", "--json", "--config"]).arg(self.folder.join("hornwork.toml"));
        let mut process = Process::spawn("hornwork", &command, core, scratch)?;
        let line = process.ready(|stdout| stdout.split_once('\n').map(|(line, _)| line.to_owned())).await?;
        let address = listening_address(&line).with_context(|| format!("`hornwork serve` printed {line}"))?;
        Ok(Proxy { kind: Kind::Hornwork, process, address, reply_key: None })
    }
}

impl ManagerSecret {
    fn read(self) -> Result<Sender> {
        let secret = fs::read_to_string(&self.secret_file).context("cannot read the manager's secret")?;
        let key = Key::new(secret.trim_end_matches(['\r', '\n']))?;
        Ok(Sender { agent_id: AGENT_ID.to_owned(), key_id: Some(self.key_id), key })
    }
}

impl FleetSecrets {
    fn add_agents(&self, count: u16) -> Result<Vec<Sender>> {
        let mut agents = Vec::new();
        for agent_id in (0..count).map(fleet::agent_id) {
            let secret = new_secret();
            write_secret(&self.secrets_dir.join(format!("{agent_id}.agent")), &secret)?;
            agents.push(Sender { agent_id, key_id: None, key: Key::new(&secret)? });
        }
        Ok(agents)
    }
}

fn printed<T: DeserializeOwned>(output: &str) -> Result<T> {
    serde_json::from_str(output).context("cannot read what `hornwork init` printed")
}

fn write_secret(path: &Path, secret: &str) -> Result<()> {
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(secret.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn listening_address(line: &str) -> Result<SocketAddr> {
    let listening: Listening = serde_json::from_str(line)?;
    let address: SocketAddr = listening.url.strip_prefix("https://").context("the url is not HTTPS")?.parse()?;
    ensure!(address.ip().is_loopback(), "load is sent only to loopback");
    Ok(address)
}
