//! Peers, their credentials, and operators.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Builder, Limiter, Peer};
use crate::config::{self, Problem};
use crate::credential::{Key, TokenDigest};
use crate::domain::{ANONYMOUS, Name, Period, SIGNED, Secret};
use crate::policy::Standing;

/// One captured message lets a short secret be guessed offline.
const MIN_SECRET_BYTES: usize = 16;

/// Whose a credential is, and which agents it may name.
pub struct Scope {
    pub peer: Arc<Peer>,
    pub(super) agents: BTreeSet<Name>,
    pub(super) fleets: Vec<Name>,
}

impl Scope {
    pub fn covers(&self, agent: &str, fleet: Option<&Name>) -> bool {
        self.agents.contains(agent) || fleet.is_some_and(|fleet| self.fleets.contains(fleet))
    }
}

pub struct BearerKey {
    pub id: Name,
    pub validity: Period,
    pub scope: Scope,
}

#[derive(Default)]
pub struct Credentials {
    pub bearers: HashMap<TokenDigest, BearerKey>,
    by_id: HashMap<Name, Arc<(Key, Scope)>>,
    by_agent: HashMap<Name, Vec<Arc<(Key, Scope)>>>,
    by_fleet: HashMap<Name, Vec<Arc<(Key, Scope)>>>,
    /// By subject alternative name.
    pub certificates: HashMap<String, Scope>,
}

impl Credentials {
    /// The key with this id; without one, those that may name the agent.
    pub fn keys(
        &self,
        id: Option<&str>,
        agent: &str,
        fleet: Option<&Name>,
    ) -> impl Iterator<Item = (&Key, &Scope)> + use<'_> {
        let named = id.and_then(|id| self.by_id.get(id));
        let lists = [self.by_agent.get(agent), fleet.and_then(|fleet| self.by_fleet.get(fleet))]
            .map(|list| list.filter(|_| id.is_none()));
        named.into_iter().chain(lists.into_iter().flatten().flatten()).map(|held| (&held.0, &held.1))
    }
}

#[derive(Clone, PartialEq)]
pub enum Holder {
    Peer(Name),
    Agent(Name),
    Registration(Name),
    Operator(Name),
    Upstream,
}

impl Builder<'_> {
    pub(super) fn peers(&self) -> Result<HashMap<Name, Arc<Peer>>, Problem> {
        let settings = &self.config.settings;
        if let Some(id) = settings.peers.keys().find(|id| &***id == ANONYMOUS || id.starts_with(SIGNED)) {
            return Err(self.config.problem(&["peers", id], "this name stands for callers that are not configured"));
        }
        let build = |(id, peer): (&Name, &crate::config::Peer)| {
            let rate = peer.rate_per_second.unwrap_or(settings.limits.rate_per_second);
            let earlier =
                self.previous.and_then(|previous| previous.peers.get(id)).map(|earlier| earlier.limiter.clone());
            let limiter = earlier.filter(|limiter| limiter.rate == rate).unwrap_or_else(|| Limiter::new(rate));
            let standing = Standing {
                key: id.clone(),
                id: id.clone(),
                compartment: peer.compartment.clone(),
                trust: peer.trust,
                tier: peer.tier,
                tags: peer.roles.clone(),
            };
            (id.clone(), Peer::new(standing, limiter))
        };
        Ok(settings.peers.iter().map(build).collect())
    }

    pub(super) fn credentials(&mut self) -> Result<Credentials, Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        let mut all = Credentials::default();
        for (id, table) in &settings.keys {
            let scope = self.scope(["keys", id], &table.peer, &table.agents, &table.fleets)?;
            if table.not_before.zip(table.not_after).is_some_and(|(start, end)| start >= end) {
                return Err(config.problem(&["keys", id, "not_after"], "`not_after` must be later than `not_before`"));
            }
            if let Some(hex) = &table.token_sha256 {
                all.bearers.insert(
                    self.token_digest(id, table, hex)?,
                    BearerKey { id: id.clone(), validity: table.validity(), scope },
                );
                continue;
            }
            let secret = self.secret(
                &["keys", id],
                "secret",
                (&table.secret_file, &table.secret_env),
                Holder::Peer(table.peer.clone()),
            )?;
            let held = Arc::new((Key::new(id, Some(id), &secret, table.validity()), scope));
            table.agents.iter().for_each(|agent| all.by_agent.entry(agent.clone()).or_default().push(held.clone()));
            table.fleets.iter().for_each(|fleet| all.by_fleet.entry(fleet.clone()).or_default().push(held.clone()));
            all.by_id.insert(id.clone(), held);
        }
        for (id, table) in &settings.certificates {
            if settings.listen.client_ca_file.is_none() {
                return Err(
                    config.problem(&["certificates", id], "client certificates need `client_ca_file` under [listen]")
                );
            }
            let name = if table.name.contains(':') { table.name.clone() } else { table.name.to_lowercase() };
            if all
                .certificates
                .insert(name, self.scope(["certificates", id], &table.peer, &table.agents, &table.fleets)?)
                .is_some()
            {
                return Err(config.problem(&["certificates", id, "name"], "another certificate has this name"));
            }
        }
        Ok(all)
    }

    fn token_digest(&mut self, id: &Name, table: &config::Key, hex: &str) -> Result<TokenDigest, Problem> {
        let problem = |message: &str| self.config.problem(&["keys", id, "token_sha256"], message);
        let digest = const_hex::decode_to_array(hex)
            .map_err(|_| problem("expected 64 hex digits: the SHA-256 of the token, without a line end"))?;
        if table.secret_file.is_some() || table.secret_env.is_some() {
            return Err(problem("a key has either a secret or a token"));
        }
        // As a holder, so that it cannot also be an operator's or an upstream's.
        if self.holders.insert(digest, Holder::Peer(table.peer.clone())).is_some() {
            return Err(problem("another key has this token too"));
        }
        Ok(digest)
    }

    pub(super) fn operators(&mut self) -> Result<HashMap<[u8; 32], Name>, Problem> {
        let (config, mut operators) = (self.config, HashMap::new());
        for (name, operator) in &config.settings.operators {
            for peer in &operator.acts_as {
                config.lookup(&["operators", name, "acts_as"], "peers", &config.settings.peers, peer)?;
            }
            let source = (&operator.token_file, &operator.token_env);
            let token = self.secret(&["operators", name], "token", source, Holder::Operator(name.clone()))?;
            operators.insert(Sha256::digest(token.reveal()).into(), name.clone());
        }
        Ok(operators)
    }

    pub(super) fn scope(
        &self,
        table: [&str; 2],
        peer: &Name,
        agents: &[Name],
        fleets: &[Name],
    ) -> Result<Scope, Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        let at = |key| [&table[..], &[key]].concat();
        agents
            .iter()
            .try_for_each(|agent| config.lookup(&at("agents"), "agents", &settings.agents, agent).map(drop))?;
        fleets
            .iter()
            .try_for_each(|fleet| config.lookup(&at("fleets"), "fleets", &settings.fleets, fleet).map(drop))?;
        if agents.is_empty() && fleets.is_empty() {
            return Err(config.problem(&table, "say what this credential may name, with `agents` or `fleets`"));
        }
        config.lookup(&at("peer"), "peers", &settings.peers, peer)?;
        let peer =
            self.peers.get(peer).cloned().ok_or_else(|| config.problem(&at("peer"), "this peer could not be built"))?;
        Ok(Scope { peer, agents: agents.iter().cloned().collect(), fleets: fleets.to_vec() })
    }

    pub(super) fn secret(
        &mut self,
        keys: &[&str],
        stem: &str,
        source: (&Option<PathBuf>, &Option<String>),
        holder: Holder,
    ) -> Result<Secret, Problem> {
        let config = self.config;
        let secret = config.secret(keys, stem, source, self.sources)?;
        self.vet(&secret, stem, holder, |message| config.problem(keys, message)).map(|()| secret)
    }

    /// A secret must be long enough, and no other holder may have it.
    pub(super) fn vet(
        &mut self,
        secret: &Secret,
        stem: &str,
        holder: Holder,
        problem: impl Fn(String) -> Problem,
    ) -> Result<(), Problem> {
        if secret.reveal().len() < MIN_SECRET_BYTES {
            let problem = problem(format!("this {stem} is shorter than {MIN_SECRET_BYTES} bytes"))
                .help("make one with `openssl rand -hex 32`");
            // An upstream's secret may be one that the operator cannot change.
            if holder != Holder::Upstream {
                return Err(problem);
            }
            self.warnings.push(problem);
        }
        let other = match self.holders.entry(Sha256::digest(secret.reveal()).into()).or_insert(holder.clone()) {
            same if *same == holder => return Ok(()),
            Holder::Peer(peer) => format!("peer `{peer}`"),
            Holder::Agent(agent) => format!("agent `{agent}`"),
            Holder::Registration(name) => format!("registration `{name}`"),
            Holder::Operator(operator) => format!("operator `{operator}`"),
            Holder::Upstream => "an upstream".to_owned(),
        };
        let problem = problem(format!("{other} has this {stem} too"));
        Err(problem.help("whoever shares it can pose as the other, or go round the proxy; give each its own"))
    }
}
