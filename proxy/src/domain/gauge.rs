//! Counts things in progress against a limit that a reload may change.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub struct Gauge(Arc<AtomicUsize>);

/// Counted until dropped.
pub struct Place(Arc<AtomicUsize>);

impl Gauge {
    pub fn enter(&self, limit: usize) -> Option<Place> {
        let entered =
            self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |count| (count < limit).then_some(count + 1));
        entered.ok().map(|_| Place(self.0.clone()))
    }

    pub fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
