//! What commands, rather than the configuration, say of callers: keys made and revoked, and quarantines.
//! It is read from memory on the request path.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use hornwork_json::bare_id;
use jiff::Timestamp;
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};

use crate::audit::{Audit, Event};
use crate::credential::TokenDigest;
use crate::domain::{Name, clock, reached_disk};
use crate::store::{Account, Key, Op, Record, Shelf, Store};

const MAX_KEYS: usize = 100_000;
const MAX_QUARANTINES: usize = 100_000;

pub struct Callers {
    keys: RwLock<HashMap<TokenDigest, Arc<IssuedKey>>>,
    /// The peers that have had a key since the start, by their bare names.
    holders: RwLock<HashMap<String, Name>>,
    quarantines: RwLock<HashMap<Name, Quarantine>>,
    store: Arc<Store>,
    audit: Arc<Audit>,
    restrictions: watch::Sender<()>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct IssuedKey {
    pub id: Name,
    pub digest: TokenDigest,
    pub peer: Name,
    pub agents: Vec<Name>,
    /// Given if the configuration does not list the peer. Without it, the key ends when the peer is removed there.
    pub compartment: Option<Name>,
    pub roles: Vec<String>,
    pub expires: Option<Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Quarantine {
    pub peer: Name,
    pub since: Timestamp,
    pub by: String,
}

/// A token to refuse from now on.
pub struct Revocation<'a> {
    pub digest: TokenDigest,
    /// Its key's id, or its issuer's name.
    pub key: &'a Name,
    pub peer: &'a Name,
    /// When it would have ended anyway.
    pub until: Option<Timestamp>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unchanged {
    #[error("the limit of {0} is reached; remove some first")]
    Full(usize),
    #[error("this could not be saved; repeat it")]
    Unsaved,
}

impl Callers {
    pub fn open(store: Arc<Store>, audit: Arc<Audit>, restrictions: watch::Sender<()>) -> anyhow::Result<Self> {
        let keys = read::<Arc<IssuedKey>>(&store, Shelf::Keys)?;
        let held = read::<Quarantine>(&store, Shelf::Quarantines)?.into_iter().map(|one| (one.peer.clone(), one));
        Ok(Self {
            holders: RwLock::new(keys.iter().map(|key| (bare_id(&key.peer), key.peer.clone())).collect()),
            keys: RwLock::new(keys.into_iter().map(|key| (key.digest, key)).collect()),
            quarantines: RwLock::new(held.collect()),
            store,
            audit,
            restrictions,
        })
    }

    pub fn key(&self, digest: &TokenDigest) -> Option<Arc<IssuedKey>> {
        self.keys.read().get(digest).cloned()
    }

    /// The holder of an issued key that this id could be taken for.
    pub fn key_holder(&self, id: &str) -> Option<Name> {
        self.holders.read().get(&bare_id(id)).cloned()
    }

    pub fn keys(&self) -> Vec<Arc<IssuedKey>> {
        self.keys.read().values().cloned().collect()
    }

    pub fn is_revoked(&self, digest: &TokenDigest, now: Timestamp) -> bool {
        self.store.get(Key::from_hash(digest), now).is_some()
    }

    pub fn is_quarantined(&self, peer: &str) -> bool {
        self.quarantines.read().contains_key(peer)
    }

    pub fn quarantines(&self) -> HashMap<Name, Quarantine> {
        self.quarantines.read().clone()
    }

    /// The key works only once it is on disk.
    pub async fn issue(&self, key: IssuedKey, by: &str) -> Result<(), Unchanged> {
        if self.keys.read().len().max(self.holders.read().len()) >= MAX_KEYS {
            return Err(Unchanged::Full(MAX_KEYS));
        }
        let event = Event::Key { key: &key.id, peer: &key.peer, revoked: false, by };
        saved([self.store.save_document(Shelf::Keys, &key.id, Some(&key)), self.audit.event_durably(&event)]).await?;
        self.holders.write().insert(bare_id(&key.peer), key.peer.clone());
        self.keys.write().insert(key.digest, Arc::new(key));
        Ok(())
    }

    /// `capacity` bounds the store's durable records.
    pub async fn revoke(&self, token: Revocation<'_>, by: &str, capacity: usize) -> Result<(), Unchanged> {
        let Revocation { digest, key, peer, until } = token;
        let record = Record::new(0, until.map_or(i64::MAX, Timestamp::as_millisecond));
        let account = Account::new(self.store.key(&["revocations", peer]), true);
        let committed =
            self.store.commit(account, &[Op::Put(Key::from_hash(&digest), record)], capacity, clock::now()).await;
        committed.map_err(|_| Unchanged::Unsaved)?;
        if let Some(issued) = self.keys.write().remove(&digest) {
            self.store.save_document(Shelf::Keys, &issued.id, None::<&IssuedKey>);
        }
        self.restrictions.send_replace(());
        saved([self.audit.event_durably(&Event::Key { key, peer, revoked: true, by })]).await
    }

    /// A quarantine holds at once, saved or not; a release only once it is saved.
    pub async fn set_quarantine(
        &self,
        peer: &Name,
        quarantined: bool,
        by: &str,
        reason: Option<&str>,
    ) -> Result<(), Unchanged> {
        let (before, writes) = {
            let mut all = self.quarantines.write();
            if quarantined && all.len() >= MAX_QUARANTINES && !all.contains_key(peer) {
                return Err(Unchanged::Full(MAX_QUARANTINES));
            }
            let entry = quarantined.then(|| Quarantine { peer: peer.clone(), since: clock::now(), by: by.to_owned() });
            let stored = self.store.save_document(Shelf::Quarantines, peer, entry.as_ref());
            all.extend(entry.map(|entry| (peer.clone(), entry)));
            (
                all.get(peer).map(|held| held.since),
                [stored, self.audit.event_durably(&Event::Peer { peer, quarantined, by, reason })],
            )
        };
        self.restrictions.send_replace(());
        saved(writes).await?;
        let mut all = self.quarantines.write();
        // A newer quarantine outranks this release.
        if !quarantined && all.get(peer).map(|held| held.since) == before {
            all.remove(peer);
        }
        Ok(())
    }
}

fn read<T: DeserializeOwned>(store: &Store, shelf: Shelf) -> anyhow::Result<Vec<T>> {
    let documents = store.take_documents(shelf);
    documents
        .iter()
        .map(|json| serde_json::from_str(json).context("the state store holds an unreadable key or quarantine"))
        .collect()
}

async fn saved<const N: usize>(writes: [oneshot::Receiver<bool>; N]) -> Result<(), Unchanged> {
    for write in writes {
        reached_disk(write).await.then_some(()).ok_or(Unchanged::Unsaved)?;
    }
    Ok(())
}
