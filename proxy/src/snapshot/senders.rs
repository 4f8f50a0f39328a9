//! Whose each sender id is, and where its manifest comes from.

use std::collections::HashMap;
use std::sync::Arc;

use hornwork_json::{Document, bare_id};
use rustls::pki_types::PrivateKeyDer;

use super::{Builder, read_document};
use crate::config::{self, Problem};
use crate::credential::CardKey;
use crate::domain::Name;
use crate::lookup::Manifests;
use crate::upstream::{MAX_PEM_BYTES, read_private_key};

pub struct Senders {
    /// By each identity, and each peer's and agent's own name, folded.
    owners: HashMap<String, Name>,
    listed: HashMap<Name, Listed>,
    pub fetched: Option<Arc<Manifests>>,
}

#[derive(Default)]
struct Listed {
    identities: Arc<[Name]>,
    manifest: Option<Arc<Document>>,
}

impl Senders {
    /// The peer or agent that this id could be taken for.
    pub fn owner(&self, id: &str) -> Option<&Name> {
        self.owners.get(&bare_id(id))
    }

    pub fn identities(&self, peer: &str) -> Arc<[Name]> {
        self.listed.get(peer).map(|listed| listed.identities.clone()).unwrap_or_default()
    }

    /// The peer that has exactly this among its `identities`.
    pub fn lister(&self, id: &str) -> Option<&Name> {
        self.owner(id).filter(|peer| self.identities(peer).iter().any(|own| &**own == id))
    }

    pub fn pinned(&self, id: &str) -> Option<Arc<Document>> {
        self.listed.get(self.lister(id)?)?.manifest.clone()
    }
}

impl Builder<'_> {
    pub(super) fn senders(&mut self) -> Result<Senders, Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        let (mut owners, mut listed) = (HashMap::new(), HashMap::new());
        for (peer, table) in
            settings.peers.iter().filter(|(_, table)| !table.identities.is_empty() || table.manifest_file.is_some())
        {
            let at = |key| ["peers", peer, key];
            for id in &table.identities {
                if let Some(other) = owners.insert(bare_id(id), peer.clone()).filter(|other| other != peer) {
                    return Err(config.problem(&at("identities"), format!("peer `{other}` has `{id}` too")));
                }
            }
            let read = |path| {
                read_document(&config.file(&at("manifest_file"), path, settings.limits.profile_size, self.sources)?)
            };
            let manifest = table.manifest_file.as_deref().map(read).transpose()?.map(Arc::new);
            if manifest.is_some() && table.identities.is_empty() {
                return Err(
                    config.problem(&at("manifest_file"), "list the manifest's id under this peer's `identities`")
                );
            }
            listed.insert(peer.clone(), Listed { identities: table.identities.as_slice().into(), manifest });
        }
        for name in settings.peers.keys().chain(settings.agents.keys()) {
            owners.entry(bare_id(name)).or_insert_with(|| name.clone());
        }
        Ok(Senders { owners, listed, fetched: self.fetched_manifests()? })
    }

    pub(super) fn card_key(&mut self, route: &str, table: &config::Route) -> Result<Option<Arc<CardKey>>, Problem> {
        let Some(path) = &table.card_key_file else { return Ok(None) };
        let text = self.config.file(&["routes", route, "card_key_file"], path, MAX_PEM_BYTES, self.sources)?;
        let key = if let PrivateKeyDer::Pkcs8(key) = read_private_key(&text)? {
            CardKey::new(key.secret_pkcs8_der())
        } else {
            None
        };
        let help = "make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`";
        key.map(|key| Some(key.into())).ok_or_else(|| text.problem(None, "expected a P-256 key in PKCS #8").help(help))
    }

    fn fetched_manifests(&mut self) -> Result<Option<Arc<Manifests>>, Problem> {
        let table = &self.config.settings.manifests;
        if table.fetch_from == Default::default() {
            return Ok(None);
        }
        let tls = self
            .client_tls(&["manifests"], &config::Upstream { ca_file: table.ca_file.clone(), ..Default::default() })?;
        let earlier = self.previous.and_then(|previous| previous.senders.fetched.clone());
        Ok(Some(
            earlier
                .filter(|earlier| earlier.settings == *table && earlier.tls == tls)
                .unwrap_or_else(|| Manifests::new(table, tls).into()),
        ))
    }
}
