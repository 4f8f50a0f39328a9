//! Peers, their keys, and operators.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use governor::{Quota, RateLimiter};
use sha2::{Digest, Sha256};

use super::{Builder, Peer};
use crate::config::Problem;
use crate::credential::{Key, KeyRing};
use crate::domain::{KeyedHash, Name, Secret};
use crate::policy::Party;
use crate::route::header_text;

/// One captured message lets a short secret be guessed offline.
const MIN_SECRET_BYTES: usize = 16;

/// The limiter counts in nanoseconds.
const MAX_RATE: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

#[derive(Clone, PartialEq)]
pub enum Holder {
    Peer(Name),
    Operator(Name),
    Upstream,
}

impl Builder<'_> {
    pub(super) fn peers(&self) -> Result<HashMap<Name, Arc<Peer>>, Problem> {
        let settings = &self.config.settings;
        let build = |(id, peer): (&Name, &crate::config::Peer)| {
            let rate = peer.rate_per_second.unwrap_or(settings.limits.rate_per_second);
            let earlier =
                self.previous.and_then(|previous| previous.peers.get(id)).filter(|earlier| earlier.rate == rate);
            let fresh = || Arc::new(RateLimiter::direct(Quota::per_second(rate.min(MAX_RATE))));
            let limiter = earlier.map_or_else(fresh, |earlier| earlier.limiter.clone());
            let party = Party::peer(id, peer).map_err(|why| self.config.problem(&["peers", id], why))?;
            Ok((id.clone(), Arc::new(Peer { party, header: header_text(id), limiter, rate })))
        };
        settings.peers.iter().map(build).collect()
    }

    pub(super) fn keys(&mut self, peers: &HashMap<Name, Arc<Peer>>) -> Result<KeyRing<Arc<Peer>>, Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        let mut keys = Vec::new();
        for (id, key) in &settings.keys {
            config.lookup(&["keys", id, "peer"], "peers", &settings.peers, &key.peer)?;
            for agent in &key.agents {
                config.lookup(&["keys", id, "agents"], "agents", &settings.agents, agent)?;
            }
            if key.not_before.zip(key.not_after).is_some_and(|(start, end)| start >= end) {
                return Err(config.problem(&["keys", id, "not_after"], "`not_after` must be later than `not_before`"));
            }
            let source = (&key.secret_file, &key.secret_env);
            let secret = self.secret(&["keys", id], "secret", source, Holder::Peer(key.peer.clone()))?;
            keys.extend(peers.get(&key.peer).map(|peer| Key {
                id: id.clone(),
                holder: peer.clone(),
                agents: key.agents.iter().cloned().collect(),
                hash: KeyedHash::new(&secret),
                validity: key.validity(),
            }));
        }
        Ok(KeyRing::new(keys))
    }

    pub(super) fn operators(&mut self) -> Result<HashMap<[u8; 32], Name>, Problem> {
        let mut operators = HashMap::new();
        for (name, operator) in &self.config.settings.operators {
            let source = (&operator.token_file, &operator.token_env);
            let token = self.secret(&["operators", name], "token", source, Holder::Operator(name.clone()))?;
            operators.insert(Sha256::digest(token.reveal()).into(), name.clone());
        }
        Ok(operators)
    }

    /// Reads a secret that is long enough and that no other kind of holder has.
    pub(super) fn secret(
        &mut self,
        keys: &[&str],
        stem: &str,
        source: (&Option<PathBuf>, &Option<String>),
        holder: Holder,
    ) -> Result<Secret, Problem> {
        let secret = self.config.secret(keys, stem, source, self.sources)?;
        if secret.reveal().len() < MIN_SECRET_BYTES {
            let problem = self.config.problem(keys, format!("this {stem} is shorter than {MIN_SECRET_BYTES} bytes"));
            let problem = problem.help("make one with `openssl rand -hex 32`");
            // An upstream's secret may be one that the operator cannot change.
            if holder != Holder::Upstream {
                return Err(problem);
            }
            self.warnings.push(problem);
        }
        let other = match self.holders.entry(Sha256::digest(secret.reveal()).into()).or_insert(holder.clone()) {
            same if *same == holder => return Ok(secret),
            Holder::Peer(peer) => format!("peer `{peer}`"),
            Holder::Operator(operator) => format!("operator `{operator}`"),
            Holder::Upstream => "an upstream".to_owned(),
        };
        let problem = self.config.problem(keys, format!("{other} has this {stem} too"));
        Err(problem.help("whoever shares it can pose as the other, or go round the proxy; give each its own"))
    }
}
