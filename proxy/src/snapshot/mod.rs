//! Everything that a message is judged on, built whole from the files and never changed.

mod admission;
mod documents;
mod fleet;
mod fleets;
mod guests;
mod identities;
mod issuers;
mod listen;
mod parties;
mod plugins;
mod routes;
mod scrubbing;
mod senders;
mod upstreams;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hornwork_json::Document;
use hornwork_scrub::Terms;
use rustls::server::danger::ClientCertVerifier;
use tokio_rustls::TlsAcceptor;

pub use documents::read_document;
pub use fleet::{Fleet, path_segment};
pub use identities::Scope;
pub use parties::{Agent, Limiter, Peer, Prepared, Roster};
pub use plugins::MAX_COMPONENT_BYTES;

use crate::approval::Webhook;
use crate::config::{Arg, ConfigFile, Credential, Problem, Problems, Settings, Sources};
use crate::credential::{CardKey, ClientCertificate, Key, Signer};
use crate::domain::{Name, Refusal};
use crate::evidence::Examiner;
use crate::guard::AllowList;
use crate::lookup::Lookups;
use crate::oauth::Issuer;
use crate::plugin::{Compiled, Plugin, Sandbox};
use crate::policy::{Policies, Vocabulary};
use crate::privacy::Posture;
use crate::registry::Entry;
use crate::route::{HeaderSet, Table};
use crate::upstream::{Pool, Upstream};

pub struct Snapshot {
    pub digest: Arc<str>,
    pub settings: Settings,
    pub state_dir: PathBuf,
    pub audit_dir: PathBuf,
    pub tls: Option<TlsAcceptor>,
    pub routes: Table<Route>,
    pub fleets: HashMap<Name, Arc<Fleet>>,
    pub peers: HashMap<Name, Arc<Peer>>,
    /// The autonomy classes of configured agents.
    pub declared_classes: HashMap<Name, String>,
    pub credentials: identities::Credentials,
    pub oauth: HashMap<Name, Arc<Issuer>>,
    pub senders: senders::Senders,
    pub guests: guests::Guests,
    /// By compartment.
    pub terms: HashMap<Name, Arc<Terms>>,
    pub policies: Policies,
    pub examiner: Examiner,
    pub webhook: Option<Webhook>,
    /// By the SHA-256 of their token.
    pub operators: HashMap<[u8; 32], Name>,
    pub warnings: Vec<Problem>,
    client_verifier: Option<Arc<dyn ClientCertVerifier>>,
    /// By the table that names them.
    pools: HashMap<String, Arc<Pool>>,
    compiled: Vec<Arc<Compiled>>,
}

#[derive(Clone)]
pub struct Route {
    pub name: Name,
    pub plugin: Arc<Plugin>,
    pub settings: Arc<Document>,
    pub target: Target,
    pub credentials: Vec<Credential>,
    pub body_size: usize,
    /// The only request headers that go on.
    pub headers: HeaderSet,
    pub reply_headers: HeaderSet,
    pub host: Option<String>,
    pub path: String,
    /// This copy stands at one of its plugin's well-known paths.
    pub is_alias: bool,
    pub admission: admission::Admission,
    pub callbacks: AllowList,
    pub card_key: Option<Arc<CardKey>>,
    pub args: BTreeMap<Name, Arg>,
    /// Present if the route scrubs.
    pub posture: Option<Posture>,
    pub lookups: Arc<Lookups>,
    roster: Arc<Roster>,
}

#[derive(Clone)]
pub enum Target {
    Agent(Name, Arc<Upstream>),
    /// A fleet's manager, called by its agents.
    Manager(Arc<Fleet>),
    /// Whichever of a fleet's agents the path names.
    Fleet(Arc<Fleet>),
}

/// What each step of building a snapshot works with.
struct Builder<'a> {
    config: &'a ConfigFile,
    sources: &'a mut Sources,
    sandbox: &'a Sandbox,
    /// Lends what must outlive a reload: connections, rate counters, compiled code.
    previous: Option<&'a Snapshot>,
    warnings: Vec<Problem>,
    /// Who holds each secret, by its SHA-256.
    holders: HashMap<[u8; 32], identities::Holder>,
    peers: HashMap<Name, Arc<Peer>>,
    oauth: HashMap<Name, Arc<Issuer>>,
    declared_classes: HashMap<Name, String>,
    fleets: HashMap<Name, Arc<Fleet>>,
    pools: HashMap<String, Arc<Pool>>,
    compiled: Vec<Arc<Compiled>>,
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
        let mut builder = Builder {
            config: &config,
            sources,
            sandbox,
            previous,
            warnings: Vec::new(),
            holders: HashMap::new(),
            peers: HashMap::new(),
            oauth: HashMap::new(),
            fleets: HashMap::new(),
            declared_classes: HashMap::new(),
            pools: HashMap::new(),
            compiled: Vec::new(),
        };
        builder.refuse_what_needs_a_restart()?;
        let client_verifier = builder.client_verifier()?;
        let tls = builder.listener_tls(client_verifier.clone())?;
        let (plugins, validators) = (builder.protocols()?, builder.validators()?);
        builder.peers = builder.peers()?;
        builder.oauth = builder.oauth_issuers()?;
        let (terms, senders) = (builder.terms()?, builder.senders()?);
        let credentials = builder.credentials()?;
        let operators = builder.operators()?;
        let routes = builder.routes(&plugins)?;
        let (examiner, webhook) = (builder.examiner(&validators)?, builder.webhook()?);
        let Builder { mut warnings, peers, oauth, declared_classes, fleets, pools, compiled, .. } = builder;
        let may_enrol = &|id: &str| fleets.values().any(|fleet| fleet.expects(id));
        let policies = Policies::load(
            &config,
            &Vocabulary { plugins: &plugins, validators: &validators, may_enrol },
            sources,
            &mut warnings,
        )?;
        Ok(Self {
            digest: sources.digest().into(),
            state_dir: config.resolve(&config.settings.state_dir),
            audit_dir: config.resolve(&config.settings.audit.dir),
            guests: guests::Guests::new(&config.settings.limits, previous.map(|previous| &previous.guests)),
            settings: config.settings,
            oauth,
            terms,
            senders,
            tls,
            routes,
            fleets,
            peers,
            declared_classes,
            credentials,
            policies,
            examiner,
            webhook,
            operators,
            warnings,
            client_verifier,
            pools,
            compiled,
        })
    }

    /// Whether some fleet has set this id aside for an agent.
    pub fn expects(&self, id: &str) -> bool {
        self.fleets.values().any(|fleet| fleet.expects(id))
    }

    /// Whom a client certificate stands for, if it is valid now and names exactly one peer.
    pub fn certified(&self, certificate: Option<&ClientCertificate>) -> Option<&Scope> {
        let mut named = certificate?
            .names(self.client_verifier.as_ref()?)
            .iter()
            .filter_map(|name| self.credentials.certificates.get(name));
        let first = named.next()?;
        named.all(|other| Arc::ptr_eq(&other.peer, &first.peer)).then_some(first)
    }

    /// The keys with which a peer might call this agent on this route.
    pub fn peer_keys<'a>(
        &'a self,
        route: &'a Route,
        key_id: Option<&str>,
        agent: Option<&Entry>,
    ) -> impl Iterator<Item = (&'a Key, &'a Scope)> + use<'a> {
        let (id, fleet) = (agent.map_or("", |entry| &entry.enrolled_as), route.target.fleet());
        let of_fleet = fleet.map(|fleet| fleet.manager_keys(id).iter().map(move |key| (key, &fleet.manager)));
        let fleet_name = fleet.map(|fleet| &fleet.name).or_else(|| self.fleet_of(agent?));
        self.credentials.keys(key_id, id, fleet_name).chain(of_fleet.into_iter().flatten())
    }

    pub fn covers(&self, scope: &Scope, agent: &Entry) -> bool {
        scope.covers(&agent.enrolled_as, self.fleet_of(agent))
    }

    pub fn close_idle_connections(&self) {
        self.pools.values().for_each(|pool| pool.close_idle());
        self.fleets.values().for_each(|fleet| fleet.close_idle());
    }
}

impl Target {
    pub fn fleet(&self) -> Option<&Fleet> {
        match self {
            Self::Agent(..) => None,
            Self::Manager(fleet) | Self::Fleet(fleet) => Some(fleet),
        }
    }

    /// What the proxy shares with the upstream, for messages between this agent and this peer.
    pub fn signer(&self, agent: &Entry, peer: &Peer) -> Result<Option<Signer>, Refusal> {
        match self {
            Self::Agent(_, upstream) => Ok(upstream.signer_for(peer.key()).cloned()),
            Self::Manager(fleet) => fleet.towards_manager(&agent.enrolled_as),
            Self::Fleet(fleet) => fleet.towards_agent(agent).map(Some),
        }
    }

    /// The longest that a request on this route waits for its reply, in either direction.
    pub fn timeout(&self) -> Duration {
        match self {
            Self::Agent(_, upstream) => upstream.timeout + upstream.pool.origin.connect_timeout,
            Self::Manager(fleet) | Self::Fleet(fleet) => {
                let [manager, agents] = [&fleet.settings.upstream, &fleet.settings.agent_upstream]
                    .map(|way| way.timeout + way.connect_timeout);
                manager.max(agents)
            }
        }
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
