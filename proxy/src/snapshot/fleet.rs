//! A fleet: one manager, and agents that enrol with it through the proxy.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;

use hornwork_json::Value;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::{Agent, Limiter, Scope};
use crate::config;
use crate::credential::{Key, Signer};
use crate::domain::{Name, Refusal};
use crate::plugin::contract::Envelope;
use crate::registry::{Entry, Quotas};
use crate::upstream::{ClientTls, Origin, Pool, Upstream, leads_to};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Fleet {
    pub name: Name,
    pub settings: config::Fleet,
    /// The manager, which may name any agent of this fleet.
    pub manager: Scope,
    /// The way to the manager.
    pub upstream: Upstream,
    pub agents_path: String,
    /// Shared by agents that have a key and no entry yet.
    pub newcomers: Arc<Limiter>,
    pub strangers: Arc<Limiter>,
    /// The manager's secret for agents that have no manager-side file.
    pub(super) shared_key: Option<Key>,
    pub(super) secrets: HashMap<Name, Sides>,
    pub(super) registration_keys: HashMap<Name, Key>,
    /// Registrations by the SHA-256 of their token, in hex, and by thumbprint.
    pub(super) by_token: HashMap<String, Name>,
    pub(super) by_thumbprint: HashMap<String, Name>,
    pub registered_ids: HashSet<Name>,
    pub(super) declared_endpoints: HashMap<Name, String>,
    pub(super) admin_address: SocketAddr,
    pub(super) agent_tls: ClientTls,
    pub(super) pools: Mutex<HashMap<Name, Arc<Pool>>>,
}

/// One agent's secrets. The first of each side is the one that the proxy signs with.
#[derive(Default)]
pub struct Sides {
    pub agent: Vec<Key>,
    pub manager: Vec<Key>,
}

pub fn path_segment(id: &str) -> String {
    utf8_percent_encode(id, ESCAPED_IN_PATHS).to_string()
}

pub(super) fn sha256_hex(text: &str) -> String {
    const_hex::encode(Sha256::digest(text))
}

impl Fleet {
    pub fn quotas(&self) -> Quotas {
        Quotas { agents: self.settings.max_agents.get() as usize, pending: self.settings.max_pending.get() as usize }
    }

    /// Whether the operator has set this id aside for some agent.
    pub fn expects(&self, id: &str) -> bool {
        self.secrets.contains_key(id) || self.registered_ids.contains(id)
    }

    pub fn manager_keys(&self, agent: &str) -> &[Key] {
        let own = self.secrets.get(agent).map(|sides| sides.manager.as_slice()).filter(|keys| !keys.is_empty());
        own.unwrap_or(self.shared_key.as_slice())
    }

    /// The keys that may speak for an id, each with the registration that it proves.
    pub fn agent_keys<'a>(
        &'a self,
        id: &str,
        registration: Option<&'a Name>,
    ) -> impl Iterator<Item = (&'a Key, Option<&'a Name>)> + use<'a> {
        let own = self.secrets.get(id).into_iter().flat_map(|sides| &sides.agent).map(|key| (key, None));
        registration.and_then(|name| Some((self.registration_keys.get(name)?, Some(name)))).into_iter().chain(own)
    }

    /// The registration that a message selects, if that may enrol this id.
    pub fn registration(&self, message: Value, names: &Envelope, id: &Name, is_reserved: bool) -> Option<&Name> {
        let text = |pointer: &str| message.pointer(pointer)?.as_str();
        let by_token = text(&names.token).and_then(|token| self.by_token.get(&sha256_hex(token)));
        let thumbprint =
            || text(&names.thumbprint).map(str::to_owned).or_else(|| text(&names.public_key).map(sha256_hex));
        let name = by_token.or_else(|| self.by_thumbprint.get(&thumbprint()?))?;
        let may_enrol =
            self.settings.registrations.get(name)?.agent_id.as_ref().map_or(!is_reserved, |named| named == id);
        may_enrol.then_some(name)
    }

    /// Recognises a registration's secret under whatever name.
    pub fn registration_fingerprint(&self, name: &Name) -> Option<Name> {
        const_hex::encode(self.registration_keys.get(name)?.signer().fingerprint().split_at(16).0).parse().ok()
    }

    pub fn towards_agent(&self, entry: &Entry) -> Result<Signer, Refusal> {
        // A key file outranks the registration's key, so that one can be rotated by adding it.
        let own = self.secrets.get(&entry.enrolled_as).and_then(|sides| sides.agent.first());
        let key = own.or_else(|| self.registration_keys.get(entry.registration.as_ref()?));
        key.map(Key::signer)
            .ok_or_else(|| Refusal::UpstreamUnreachable("the fleet has no agent-side secret for it".to_owned()))
    }

    pub fn towards_manager(&self, agent: &str) -> Result<Option<Signer>, Refusal> {
        match self.manager_keys(agent).first() {
            None if !self.settings.upstream.unsigned => {
                Err(Refusal::UpstreamUnreachable("the fleet has no manager-side secret for this agent".to_owned()))
            }
            key => Ok(key.map(Key::signer)),
        }
    }

    /// The operator's word on an agent's endpoint, or else the agent's own.
    pub fn endpoint<'a>(&'a self, entry: &'a Entry) -> Option<&'a str> {
        self.declared_endpoints.get(&entry.enrolled_as).or(entry.endpoint.as_ref()).map(String::as_str)
    }

    pub fn way_to<'a>(&self, agent: &'a Agent) -> Result<&'a Upstream, Refusal> {
        let way = agent.upstream.get_or_init(|| Box::new(self.connect(agent)));
        way.as_ref().as_ref().map_err(|why| Refusal::UpstreamUnreachable(why.clone()))
    }

    pub fn close_idle(&self) {
        self.pools.lock().values().for_each(|pool| pool.close_idle());
    }

    fn connect(&self, agent: &Agent) -> Result<Upstream, String> {
        let table = &self.settings.agent_upstream;
        let endpoint = self.endpoint(&agent.slot.entry).ok_or("it has announced no endpoint")?;
        let admitted = self
            .settings
            .endpoints
            .admit(endpoint)
            .map_err(|why| format!("its endpoint is outside the fleet's `endpoints`: {why}"))?;
        if leads_to(&admitted.url, self.admin_address) {
            return Err("its endpoint is the admin listener".to_owned());
        }
        let tls = (admitted.url.scheme_str() == Some("https")).then(|| self.agent_tls.clone());
        let origin =
            Origin::new(&admitted.url, tls, admitted.reach.clone(), table).ok_or("its endpoint has no usable host")?;
        let mut pools = self.pools.lock();
        let pool = pools
            .get(agent.key())
            .filter(|pool| pool.origin == origin)
            .cloned()
            .unwrap_or_else(|| Arc::new(Pool::new(origin)));
        pools.insert(agent.key().clone(), pool.clone());
        let upstream =
            Upstream::new(pool, admitted.url.clone(), table.timeout).ok_or("its endpoint has no usable host")?;
        Ok(Upstream { websocket: table.websocket, ..upstream })
    }
}
