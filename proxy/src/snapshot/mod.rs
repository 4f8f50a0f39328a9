//! Everything that a message is judged on, built whole from the files and never changed.

mod documents;
mod identities;
mod listen;
mod plugins;
mod routes;
mod upstreams;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use governor::DefaultDirectRateLimiter;
use hornwork_json::Document;
use http::{HeaderName, HeaderValue};
use tokio_rustls::TlsAcceptor;

pub use documents::read_document;

use crate::config::{ConfigFile, Problem, Problems, Settings, Sources};
use crate::credential::KeyRing;
use crate::domain::Name;
use crate::plugin::{Plugin, Sandbox};
use crate::policy::{Party, Policies};
use crate::route::Table;
use crate::upstream::{Pool, Upstream};

pub struct Snapshot {
    pub digest: Arc<str>,
    pub settings: Settings,
    pub state_dir: PathBuf,
    pub audit_dir: PathBuf,
    pub tls: Option<TlsAcceptor>,
    pub routes: Table<Route>,
    pub keys: KeyRing<Arc<Peer>>,
    pub policies: Policies,
    /// By the SHA-256 of their token.
    pub operators: HashMap<[u8; 32], Name>,
    pub warnings: Vec<Problem>,
    /// By route.
    pub pools: HashMap<Name, Arc<Pool>>,
    peers: HashMap<Name, Arc<Peer>>,
    plugins: Vec<Arc<Plugin>>,
}

pub struct Peer {
    pub party: Party,
    /// The id, as the upstream is told it.
    pub header: HeaderValue,
    pub limiter: Arc<DefaultDirectRateLimiter>,
    rate: NonZeroU32,
}

pub struct Agent {
    pub party: Party,
    /// As the route's plugin prepared it.
    pub document: Arc<Document>,
}

pub struct Route {
    pub name: Name,
    pub plugin: Arc<Plugin>,
    pub settings: Arc<Document>,
    pub agent: Agent,
    pub upstream: Upstream,
    pub body_size: usize,
    /// The only request headers that go on.
    pub headers: Vec<HeaderName>,
}

/// What each step of building a snapshot works with.
struct Builder<'a> {
    config: &'a ConfigFile,
    sources: &'a mut Sources,
    /// Lends what must outlive a reload: connections, rate counters, compiled code.
    previous: Option<&'a Snapshot>,
    warnings: Vec<Problem>,
    /// Who holds each secret, by its SHA-256.
    holders: HashMap<[u8; 32], identities::Holder>,
}

impl Snapshot {
    /// Reads through `sources`, which afterwards names every file that was tried, also on failure.
    pub fn build(
        path: &Path,
        sandbox: &Sandbox,
        previous: Option<&Snapshot>,
        sources: &mut Sources,
    ) -> Result<Self, Problems> {
        let config = ConfigFile::read(path, sources)?;
        let mut builder = Builder { config: &config, sources, previous, warnings: Vec::new(), holders: HashMap::new() };
        builder.refuse_what_needs_a_restart()?;
        let tls = builder.listener_tls()?;
        let plugins = builder.plugins(sandbox)?;
        let peers = builder.peers()?;
        let keys = builder.keys(&peers)?;
        let operators = builder.operators()?;
        let routes = builder.routes(&plugins, tls.is_some())?;
        let Builder { mut warnings, .. } = builder;
        let policies = Policies::load(&config, &plugins, sources, &mut warnings)?;
        Ok(Self {
            digest: sources.digest().into(),
            state_dir: config.resolve(&config.settings.state_dir),
            audit_dir: config.resolve(&config.settings.audit.dir),
            settings: config.settings,
            tls,
            pools: routes.iter().map(|route| (route.name.clone(), route.upstream.pool.clone())).collect(),
            routes,
            keys,
            policies,
            operators,
            warnings,
            peers,
            plugins,
        })
    }
}

impl Builder<'_> {
    fn refuse_what_needs_a_restart(&self) -> Result<(), Problem> {
        let (Some(previous), new) = (self.previous, &self.config.settings) else { return Ok(()) };
        let old = &previous.settings;
        let fixed: [(&[&str], bool); 5] = [
            (&["listen", "address"], old.listen.address == new.listen.address),
            (&["admin", "address"], old.admin.address == new.admin.address),
            (&["state_dir"], old.state_dir == new.state_dir),
            (&["audit", "dir"], old.audit.dir == new.audit.dir),
            (&["replay", "reply_cache_size"], old.replay.reply_cache_size == new.replay.reply_cache_size),
        ];
        match fixed.into_iter().find(|(_, unchanged)| !unchanged) {
            Some((keys, _)) => {
                let problem = self.config.problem(keys, format!("`{}` cannot change while serving", keys.join(".")));
                Err(problem.help("restart, or put the old value back"))
            }
            None => Ok(()),
        }
    }
}
