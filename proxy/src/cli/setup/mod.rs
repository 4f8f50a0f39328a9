//! `init` and `route add`.

mod certificates;
mod draft;
mod samp;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

pub use self::draft::key;

use self::draft::{Draft, fill, quoted};
use super::Output;
use crate::config::{ConfigFile, DEFAULT_ADMIN, DEFAULT_COMPARTMENT, DEFAULT_LISTEN, Problem, Settings, Sources};
use crate::domain::{Name, Secret};
use crate::server::{Presence, url_of};

const CONFIG_FILE: &str = "hornwork.toml";

#[derive(clap::Parser)]
pub struct Init {
    /// The folder to write into
    dir: PathBuf,
    /// Where callers connect
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_LISTEN)]
    listen: SocketAddr,
    /// Where operators and probes connect
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADMIN)]
    admin: SocketAddr,
    #[command(flatten)]
    route: RouteOptions,
}

#[derive(clap::Subcommand)]
pub enum RouteCommand {
    /// Add a route, with its agent, a peer and that peer's credential
    Add(AddRoute),
}

#[derive(clap::Parser)]
pub struct AddRoute {
    /// Letters, digits, - and _
    name: String,
    #[command(flatten)]
    route: RouteOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    Samp,
}

#[derive(clap::Args)]
struct RouteOptions {
    #[arg(long, ignore_case = true)]
    protocol: Protocol,
    /// Stand between a manager, the upstream, and all the agents that enrol with it
    #[arg(long, conflicts_with_all = ["agent_id", "profile"])]
    fleet: bool,
    /// Where the fleet's agents may be, such as "https://*.agents.example:8443"; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "fleet")]
    endpoint: Vec<String>,
    /// The agent's own endpoint, or with --fleet the manager's
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// The agent's id [default: the profile's]
    #[arg(long, value_name = "ID")]
    agent_id: Option<Name>,
    /// The agent's SAMP profile, in TOML or JSON [default: a sample to edit]
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// The secret that the agent already has [default: a new one, to give to the agent]
    #[arg(long, value_name = "FILE")]
    upstream_secret_file: Option<PathBuf>,
    /// The key id that the agent expects
    #[arg(long, value_name = "ID")]
    upstream_key_id: Option<Name>,
    /// The agent cannot sign; it must be on loopback
    #[arg(long, conflicts_with_all = ["upstream_secret_file", "upstream_key_id"])]
    upstream_unsigned: bool,
    /// The private CA of an https agent
    #[arg(long, value_name = "FILE")]
    upstream_ca_file: Option<PathBuf>,
    /// The compartment of the agent and its peer
    #[arg(long, value_name = "NAME", default_value = DEFAULT_COMPARTMENT)]
    compartment: Name,
    /// The route's path [default: /NAME]
    #[arg(long)]
    path: Option<String>,
    /// Serve the route under this host name only
    #[arg(long)]
    host: Option<String>,
}

/// What a caller of the new route needs.
#[derive(Serialize)]
pub struct Created {
    pub config: PathBuf,
    route: String,
    url: String,
    ca_file: Option<PathBuf>,
    #[serde(flatten)]
    pub credential: samp::Credential,
    warnings: Vec<Problem>,
}

pub fn init(init: &Init) -> Result<Created> {
    let config = std::path::absolute(init.dir.join(CONFIG_FILE))?;
    ensure!(
        !config.exists(),
        "{} exists; extend it with `hornwork route add`, or choose another folder",
        config.display()
    );
    let addresses = [
        ("listen", quoted(&init.listen.to_string())),
        ("admin", quoted(&init.admin.to_string())),
        ("compartment", quoted(&init.route.compartment)),
    ];
    let mut draft = Draft::new(config, fill(include_str!("../../../templates/base.toml"), &addresses));
    certificates::add(&mut draft, init.listen.ip())?;
    draft.add_secret("secrets/admin.token", &Secret::generate()?);
    draft.add_file("secrets/.gitignore", "*\n");
    let Protocol::Samp = init.route.protocol;
    finish(draft, &Settings::default(), "samp", &init.route)
}

pub fn add_route(config: &Path, add: &AddRoute) -> Result<Created> {
    let existing = ConfigFile::read(config, &mut Sources::default())?;
    let name = &add.name;
    ensure!(draft::is_bare(name), "a route's name has only letters, digits, - and _");
    ensure!(
        !existing.settings.routes.contains_key(name.as_str()) && !existing.settings.fleets.contains_key(name.as_str()),
        "there is already a route `{name}`"
    );
    finish(Draft::new(config.to_owned(), existing.text().content.clone()), &existing.settings, name, &add.route)
}

fn finish(mut draft: Draft, existing: &Settings, name: &str, options: &RouteOptions) -> Result<Created> {
    let path = options.path.clone().unwrap_or_else(|| format!("/{name}"));
    let credential = match options.protocol {
        Protocol::Samp => samp::add(&mut draft, existing, name, &path, options)?,
    };
    let config = draft.config.clone();
    let warnings = draft.save()?;
    let saved = ConfigFile::read(&config, &mut Sources::default())?;
    let listen = &saved.settings.listen;
    let address = Presence::find(&config).map_or(listen.address, |running| running.address);
    let base = listen.public_url.clone().unwrap_or_else(|| url_of(address, listen.certificate_file.is_some()));
    let url = format!("{}{path}", base.trim_end_matches('/'));
    Ok(Created { config, route: name.to_owned(), url, ca_file: local_authority(&saved), credential, warnings })
}

/// The CA that `init` made, as long as its certificate is the one in use.
pub fn local_authority(config: &ConfigFile) -> Option<PathBuf> {
    let in_use = config.settings.listen.certificate_file.as_deref() == Some(Path::new(certificates::SERVER_FILE));
    Some(config.resolve(Path::new(certificates::AUTHORITY_FILE))).filter(|path| in_use && path.exists())
}

impl Created {
    pub fn report(&self, output: Output) {
        let config = self.config.display();
        let mut lines = vec![format!("Wrote route `{}` to {config}", self.route), String::new()];
        let caller =
            if self.credential.secrets_dir.is_some() { "Agents now send to      " } else { "The manager now sends to" };
        lines.push(format!("{caller}  {}", self.url));
        lines.extend(self.ca_file.iter().map(|path| format!("  trusting the CA in      {}", path.display())));
        lines.extend(self.credential.describe());
        let next = match self.credential.secrets_dir {
            Some(_) => format!("agent list --config {config}"),
            None => format!("samp send --config {config} --route {} query system.status", self.route),
        };
        lines.extend([String::new(), format!("  hornwork serve --config {config}"), format!("  hornwork {next}")]);
        output.warn(&self.warnings);
        output.report(self, lines);
    }
}
