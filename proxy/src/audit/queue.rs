//! Records on their way to the writer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::config;

/// With this much waiting, new requests are refused. Those in flight may add as much again.
const MAX_QUEUED_BYTES: usize = 16 << 20;

/// After a write, records that need no sync gather for this long.
const GATHER: Duration = Duration::from_millis(5);

/// With nothing to write, the writer still wakes this often for checkpoints and retention.
const IDLE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    /// Left out, and counted, when the log takes no more.
    Ordinary,
    /// About something that has already happened.
    Promised,
}

pub struct Queue {
    state: Mutex<State>,
    wake: Condvar,
    /// Set by the writer: the last write succeeded and the log is under its cap.
    writable: AtomicBool,
}

struct State {
    batch: Batch,
    settings: config::Audit,
    writer_idle: bool,
    closed: bool,
    unrecorded: u64,
}

#[derive(Default)]
pub struct Batch {
    /// JSON objects, one after another.
    pub bytes: Vec<u8>,
    pub lengths: Vec<usize>,
    pub waiters: Vec<oneshot::Sender<bool>>,
    pub closing: bool,
}

impl Queue {
    pub fn new(settings: config::Audit) -> Self {
        let state = State { batch: Batch::default(), settings, writer_idle: false, closed: false, unrecorded: 0 };
        Self { state: Mutex::new(state), wake: Condvar::new(), writable: AtomicBool::new(true) }
    }

    pub fn configure(&self, settings: config::Audit) {
        self.state.lock().settings = settings;
        self.wake.notify_one();
    }

    pub fn settings(&self) -> config::Audit {
        self.state.lock().settings.clone()
    }

    pub fn is_open(&self) -> bool {
        self.has_room(&self.state.lock(), Priority::Ordinary)
    }

    /// Returns what it was before.
    pub fn set_writable(&self, writable: bool) -> bool {
        self.writable.swap(writable, Ordering::Relaxed)
    }

    pub fn push(&self, record: &[u8], priority: Priority) {
        let mut state = self.state.lock();
        self.add(&mut state, record, priority);
        if std::mem::take(&mut state.writer_idle) {
            self.wake.notify_one();
        }
    }

    pub fn push_durably(&self, record: &[u8]) -> oneshot::Receiver<bool> {
        let (done, written) = oneshot::channel();
        let mut state = self.state.lock();
        if self.add(&mut state, record, Priority::Promised) {
            state.batch.waiters.push(done);
            self.wake.notify_one();
        }
        written
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        (state.closed, state.batch.closing) = (true, true);
        self.wake.notify_one();
    }

    /// Waits for work. While `stalled`, records stay queued, where they are bounded.
    pub fn take(&self, stalled: bool) -> Batch {
        let mut state = self.state.lock();
        if state.batch.waiters.is_empty() && !state.batch.closing {
            self.wake.wait_for(&mut state, if stalled { IDLE } else { GATHER });
        }
        if state.batch.bytes.is_empty() && !state.batch.closing {
            state.writer_idle = true;
            self.wake.wait_for(&mut state, IDLE);
            state.writer_idle = false;
        }
        if stalled && !state.batch.closing {
            return Batch { waiters: std::mem::take(&mut state.batch.waiters), ..Batch::default() };
        }
        std::mem::take(&mut state.batch)
    }

    pub fn take_unrecorded(&self) -> u64 {
        std::mem::take(&mut self.state.lock().unrecorded)
    }

    fn add(&self, state: &mut State, record: &[u8], priority: Priority) -> bool {
        let fits = self.has_room(state, priority);
        if fits {
            state.batch.bytes.extend_from_slice(record);
            state.batch.lengths.push(record.len());
        } else {
            state.unrecorded += 1;
        }
        fits
    }

    fn has_room(&self, state: &State, priority: Priority) -> bool {
        match priority {
            _ if state.closed => false,
            Priority::Ordinary => self.writable.load(Ordering::Relaxed) && state.batch.bytes.len() < MAX_QUEUED_BYTES,
            Priority::Promised => state.batch.bytes.len() < 2 * MAX_QUEUED_BYTES,
        }
    }
}
