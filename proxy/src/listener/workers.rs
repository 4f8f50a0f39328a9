//! The threads that serve connections. Each has a runtime of its own, and a connection stays on one.
//!
//! Such a runtime runs its tasks in turn, so under load each stage handles several requests in a row
//! while its code is still in the processor's cache. A work-stealing one carries each request through alone.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::policy::STACK_BYTES;

pub struct Workers {
    handles: Vec<Handle>,
    next: AtomicUsize,
}

impl Workers {
    /// With a count of zero, work stays on the caller's own runtime.
    pub fn start(count: usize) -> io::Result<Self> {
        let start = |number| {
            let runtime = runtime()?;
            let handle = runtime.handle().clone();
            let thread = std::thread::Builder::new().name(format!("worker-{number}")).stack_size(STACK_BYTES);
            thread.spawn(move || runtime.block_on(std::future::pending::<()>())).map(|_| handle)
        };
        Ok(Self { handles: (0..count).map(start).collect::<io::Result<_>>()?, next: AtomicUsize::new(0) })
    }

    pub fn next(&self) -> Handle {
        let turn = self.next.fetch_add(1, Ordering::Relaxed).checked_rem(self.handles.len());
        turn.and_then(|turn| self.handles.get(turn)).cloned().unwrap_or_else(Handle::current)
    }
}

pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().thread_stack_size(STACK_BYTES).enable_all().build()
}
