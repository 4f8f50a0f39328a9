//! What answers a retry: the first reply, and a turn so that copies of one message go one at a time.
//! The ids themselves are in the store.

mod turns;

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

pub use turns::{Turn, Turns};

use crate::policy::Support;
use crate::store::Key;

/// What an entry costs beyond its body.
const ENTRY_OVERHEAD: usize = 256;

/// Replies may be lost: a retry is then refused, never run again.
pub struct Replies {
    of_reads: Cache<Key, Kept>,
    /// Kept apart, so that many reads do not push them out.
    of_changes: Cache<Key, Kept>,
}

#[derive(Clone)]
pub struct Kept {
    pub digest: u64,
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub body: Arc<[u8]>,
    /// The evidence and approvals that the request was admitted on.
    pub support: Option<Arc<Support>>,
}

impl Replies {
    pub fn new(bytes: usize, keep_for: Duration) -> Self {
        let half = || {
            Cache::builder()
                .max_capacity(bytes as u64 / 2)
                .weigher(|_, kept: &Kept| u32::try_from(kept.body.len() + ENTRY_OVERHEAD).unwrap_or(u32::MAX))
                // The default policy turns newcomers away when full, and it is the newest that get retried.
                .eviction_policy(EvictionPolicy::lru())
                .time_to_live(keep_for)
                .build()
        };
        Self { of_reads: half(), of_changes: half() }
    }

    pub fn keep(&self, id: Key, reply: Kept, changes_state: bool) {
        self.cache(changes_state).insert(id, reply);
    }

    pub fn find(&self, id: Key, digest: u64, changes_state: bool) -> Option<Kept> {
        self.cache(changes_state).get(&id).filter(|kept| kept.digest == digest)
    }

    pub fn sweep(&self) {
        [&self.of_reads, &self.of_changes].into_iter().for_each(Cache::run_pending_tasks);
    }

    fn cache(&self, changes_state: bool) -> &Cache<Key, Kept> {
        if changes_state { &self.of_changes } else { &self.of_reads }
    }
}
