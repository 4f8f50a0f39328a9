//! What answers a retry: the first reply, and a turn so that copies of one message go one at a time.
//! The ids themselves are in the store.

mod turns;

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

pub use turns::{Turn, Turns};

use crate::store::Key;

/// What an entry costs beyond its body.
const ENTRY_OVERHEAD: usize = 256;

/// Replies may be lost: a retry is then refused, never run again.
pub struct Replies(Cache<Key, Kept>);

#[derive(Clone)]
pub struct Kept {
    pub digest: u64,
    pub status: StatusCode,
    pub body: Bytes,
}

impl Replies {
    pub fn new(bytes: usize, keep_for: Duration) -> Self {
        let cache = Cache::builder()
            .max_capacity(bytes as u64)
            .weigher(|_, kept: &Kept| u32::try_from(kept.body.len() + ENTRY_OVERHEAD).unwrap_or(u32::MAX))
            // The default policy turns newcomers away when full, and it is the newest that get retried.
            .eviction_policy(EvictionPolicy::lru())
            .time_to_live(keep_for);
        Self(cache.build())
    }

    pub fn keep(&self, id: Key, reply: Kept) {
        self.0.insert(id, reply);
    }

    pub fn find(&self, id: Key, digest: u64) -> Option<Kept> {
        self.0.get(&id).filter(|kept| kept.digest == digest)
    }

    pub fn sweep(&self) {
        self.0.run_pending_tasks();
    }
}
