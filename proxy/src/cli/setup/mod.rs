//! `init` and `route add`.

mod bearer;
mod certificates;
mod created;
mod draft;
mod samp;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hornwork_amp::MESSAGE_PATH;

pub use self::created::Created;
pub use self::draft::key;

use self::created::Credential;
use self::draft::{Draft, fill, quoted};
use super::admin::read_secret;
use crate::config::{ConfigFile, DEFAULT_ADMIN, DEFAULT_COMPARTMENT, DEFAULT_LISTEN, Settings, Sources};
use crate::domain::{Name, Secret};
use crate::server::{Presence, url_of};
use crate::upstream::MAX_PEM_BYTES;

const CONFIG_FILE: &str = "hornwork.toml";

#[derive(clap::Parser)]
pub struct Init {
    /// The folder to write into
    dir: PathBuf,
    #[command(flatten)]
    listeners: Listeners,
    #[command(flatten)]
    route: RouteOptions,
}

#[derive(clap::Args)]
pub struct Listeners {
    /// Where callers connect
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_LISTEN)]
    listen: SocketAddr,
    /// Where operators and probes connect
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADMIN)]
    admin: SocketAddr,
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Protocol {
    Samp,
    Mcp,
    Ammp,
    A2a,
    Amp,
}

impl Protocol {
    fn name(self) -> &'static str {
        match self {
            Self::Samp => "samp",
            Self::Mcp => "mcp",
            Self::Ammp => "ammp",
            Self::A2a => "a2a",
            Self::Amp => "amp",
        }
    }

    fn starter(self) -> &'static str {
        match self {
            Self::Samp => include_str!("../../../policies/samp/starter.cedar"),
            Self::Mcp => include_str!("../../../policies/mcp/starter.cedar"),
            Self::Ammp => include_str!("../../../policies/ammp/starter.cedar"),
            Self::A2a => include_str!("../../../policies/a2a/starter.cedar"),
            Self::Amp => include_str!("../../../policies/amp/starter.cedar"),
        }
    }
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
    /// The agent's SAMP profile, in TOML or JSON [default: a sample to edit], its pinned MCP tools or its AMP manifest
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// The bearer token that the agent asks for
    #[arg(long, value_name = "FILE", conflicts_with_all = ["upstream_secret_file", "upstream_key_id", "upstream_unsigned"])]
    upstream_token_file: Option<PathBuf>,
    /// Also let in callers who have no credential
    #[arg(long)]
    allow_anonymous: bool,
    /// Also take access tokens from this OAuth issuer
    #[arg(long, value_name = "URL")]
    oauth_issuer: Option<String>,
    /// Replace personal details and credentials in what callers send; AMMP always does
    #[arg(long)]
    scrub: bool,
    /// The AMMP server speaks A2A, not MCP
    #[arg(long)]
    over_a2a: bool,
    /// The SAMP secret that the agent already has [default: a new one, to give to the agent]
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

pub fn init(init: &Init) -> Result<Created> {
    let draft = begin(&init.dir, &init.listeners, &init.route.compartment)?;
    finish(draft, &Settings::default(), init.route.protocol.name(), &init.route)
}

/// A set-up with listeners, certificates and an operator, and no route yet.
pub fn begin(dir: &Path, listeners: &Listeners, compartment: &str) -> Result<Draft> {
    let config = std::path::absolute(dir.join(CONFIG_FILE))?;
    ensure!(
        !config.exists(),
        "{} exists; extend it with `hornwork route add`, or choose another folder",
        config.display()
    );
    let addresses = [
        ("listen", quoted(&listeners.listen.to_string())),
        ("admin", quoted(&listeners.admin.to_string())),
        ("compartment", quoted(compartment)),
    ];
    let mut draft = Draft::new(config, fill(include_str!("../../../templates/base.toml"), &addresses));
    certificates::add(&mut draft, listeners.listen.ip())?;
    draft.add_secret("secrets/admin.token", &Secret::generate()?);
    draft.add_file("secrets/.gitignore", "*\n");
    Ok(draft)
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
    ensure!(!options.over_a2a || options.protocol == Protocol::Ammp, "--over-a2a is for --protocol ammp");
    let credential = match options.protocol {
        Protocol::Samp => samp::add(&mut draft, existing, name, &path, options)?,
        _ => bearer::add(&mut draft, existing, name, &path, options)?,
    };
    // An operator who has narrowed or removed the starter permits does not get them back.
    let protocol = options.protocol.name();
    let starter = existing.policy_dir.join(format!("{protocol}.cedar"));
    let mut in_use = existing
        .routes
        .values()
        .map(|route| &route.protocol)
        .chain(existing.fleets.values().map(|fleet| &fleet.protocol));
    if !in_use.any(|used| &**used == protocol) && !draft.resolve(&starter).exists() {
        draft.add_file(starter, options.protocol.starter());
    }
    let config = draft.config.clone();
    let warnings = draft.save()?;
    let saved = ConfigFile::read(&config, &mut Sources::default())?;
    let listen = &saved.settings.listen;
    let address = Presence::find(&config).map_or(listen.address, |running| running.address);
    let base = listen.public_url.clone().unwrap_or_else(|| url_of(address, listen.certificate_file.is_some()));
    let url = format!("{}{path}{}", base.trim_end_matches('/'), options.split_upstream().1);
    Ok(Created { config, route: name.to_owned(), url, ca_file: local_authority(&saved), credential, warnings })
}

/// The CA that `init` made, as long as its certificate is the one in use.
pub fn local_authority(config: &ConfigFile) -> Option<PathBuf> {
    let in_use = config.settings.listen.certificate_file.as_deref() == Some(Path::new(certificates::SERVER_FILE));
    Some(config.resolve(Path::new(certificates::AUTHORITY_FILE))).filter(|path| in_use && path.exists())
}

impl RouteOptions {
    /// An AMP agent's URL is its base, under which its jobs and its manifest are too. With what was cut off for that.
    fn split_upstream(&self) -> (&str, &str) {
        let base = self.upstream.strip_suffix(MESSAGE_PATH).filter(|_| self.protocol == Protocol::Amp);
        base.map_or((&self.upstream, ""), |base| (base, MESSAGE_PATH))
    }

    /// A route's `host` and `path`.
    fn place(&self, path: &str) -> String {
        self.host
            .iter()
            .map(|host| format!("host = {}\n", quoted(host)))
            .chain([format!("path = {}", quoted(path))])
            .collect()
    }

    /// The lines of the upstream's table that any protocol has.
    fn upstream(&self, draft: &mut Draft, route: &str) -> Result<Vec<String>> {
        let mut lines = vec![format!("url = {}", quoted(self.split_upstream().0))];
        lines.extend(self.upstream_unsigned.then(|| "unsigned = true".to_owned()));
        if let Some(original) = &self.upstream_ca_file {
            let file = format!("tls/{route}-upstream-ca.pem");
            draft.add_copy(&file, original, Sources::default().text(original, MAX_PEM_BYTES)?.content);
            lines.push(format!("ca_file = {}", quoted(&file)));
        }
        if let Some(original) = &self.upstream_token_file {
            let file = format!("secrets/{route}-upstream.token");
            draft.add_secret(&file, &read_secret(original)?);
            lines.push(format!("token_file = {}", quoted(&file)));
        }
        Ok(lines)
    }
}
