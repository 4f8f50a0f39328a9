//! One lock for each id in flight. It holds no more entries than there are requests.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

use crate::store::Key;

#[derive(Default)]
pub struct Turns(Mutex<HashMap<Key, Waiting>>);

/// The queue, and how many are in it.
type Waiting = (Arc<Queue<()>>, usize);

/// A place in the queue for one id.
pub struct Turn<'a> {
    turns: &'a Turns,
    id: Key,
    queue: Arc<Queue<()>>,
    held: Option<OwnedMutexGuard<()>>,
}

impl Turns {
    pub fn is_held(&self, id: Key) -> bool {
        self.0.lock().contains_key(&id)
    }

    /// Nothing if `limit` have joined already.
    pub fn join(&self, id: Key, limit: usize) -> Option<Turn<'_>> {
        let mut queues = self.0.lock();
        let (queue, members) = queues.entry(id).or_default();
        if *members == limit {
            return None;
        }
        *members += 1;
        Some(Turn { turns: self, id, queue: queue.clone(), held: queue.clone().try_lock_owned().ok() })
    }
}

impl Turn<'_> {
    pub fn is_first(&self) -> bool {
        self.held.is_some()
    }

    pub async fn wait(&mut self) {
        if self.held.is_none() {
            self.held = Some(self.queue.clone().lock_owned().await);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queues = self.turns.0.lock();
        match queues.get_mut(&self.id) {
            Some((_, members @ 2..)) => *members -= 1,
            _ => drop(queues.remove(&self.id)),
        }
    }
}
