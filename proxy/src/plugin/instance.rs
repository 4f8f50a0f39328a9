//! Runs one call in a store of its own, under a plugin's limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::{spawn_blocking, yield_now};
use wasmtime::{Engine, ResourceLimiter, Result, Store, Trap, bail};

use super::sandbox::{MAX_TABLE_ELEMENTS, TICK};
use super::validator::Verifications;
use crate::config;
use crate::domain::PluginFault;

/// How long a call may hold a thread that serves other requests too.
const QUICK: Duration = TICK;

/// After a slow call, a plugin's calls leave the serving thread at once for this long.
const SLOW_SPELL: Duration = Duration::from_secs(5);

pub struct Runner {
    engine: Engine,
    limits: config::Plugin,
    slow_calls: Semaphore,
    slow_until: Mutex<Option<Instant>>,
}

impl Runner {
    pub fn new(engine: Engine, limits: &config::Plugin) -> Self {
        let slow_calls = Semaphore::new(limits.calls_at_once.get() as usize);
        Self { engine, limits: limits.clone(), slow_calls, slow_until: Mutex::new(None) }
    }

    /// Nearly every call takes microseconds and runs in place. One that does not is stopped and started
    /// again on a thread of its own, which is sound because a plugin is a pure function.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl Fn(&mut Store<Guard>) -> Result<T> + Send + 'static,
    ) -> Result<T, PluginFault> {
        // Yielding on both sides lets the calls of waiting requests run together, which keeps the sandbox's code cached.
        yield_now().await;
        if self.slow_until.lock().is_none_or(|until| until < Instant::now()) {
            let finished = self.run_within(QUICK, &call);
            if !matches!(finished, Err(PluginFault::Time(_))) {
                yield_now().await;
                return finished;
            }
        }
        let turn = tokio::time::timeout(self.limits.time, self.slow_calls.acquire()).await;
        let _turn = turn.map_err(|_| PluginFault::Busy)?;
        let runner = self.clone();
        let finished = spawn_blocking(move || {
            let started = Instant::now();
            let finished = runner.run_here(call);
            if started.elapsed() > 2 * QUICK {
                *runner.slow_until.lock() = Some(Instant::now() + SLOW_SPELL);
            }
            finished
        });
        finished.await.unwrap_or(Err(PluginFault::Busy))
    }

    pub fn run_here<T>(&self, call: impl Fn(&mut Store<Guard>) -> Result<T>) -> Result<T, PluginFault> {
        self.run_within(self.limits.time, call)
    }

    fn run_within<T>(&self, time: Duration, call: impl Fn(&mut Store<Guard>) -> Result<T>) -> Result<T, PluginFault> {
        let mut store = Store::new(
            &self.engine,
            Guard { memory: self.limits.memory, exceeded: false, verifications: Verifications::default() },
        );
        store.limiter(|guard| guard);
        store.set_hostcall_fuel(self.limits.output);
        // The first tick may come at once.
        store.set_epoch_deadline(time.div_duration_f64(TICK).ceil() as u64 + 1);
        call(&mut store).map_err(|error| match error.downcast_ref() {
            _ if store.data().exceeded => PluginFault::Memory(self.limits.memory),
            Some(Trap::Interrupt) => PluginFault::Time(time),
            Some(trap) => PluginFault::Trap(trap.to_string()),
            // wasmtime keeps these errors' types private, and their text can quote the plugin's memory.
            None => match error.root_cause().to_string() {
                text if text.contains("fuel") => PluginFault::Output(self.limits.output),
                text if text.starts_with("unknown import") => {
                    PluginFault::Trap("it called WASI, which grants nothing".into())
                }
                text if text.contains("maximum concurrent") => PluginFault::Busy,
                _ => PluginFault::Malformed("a value that the component model cannot read"),
            },
        })
    }
}

pub struct Guard {
    memory: usize,
    exceeded: bool,
    pub(super) verifications: Verifications,
}

impl Guard {
    fn allow(&mut self, within_limit: bool) -> Result<bool> {
        self.exceeded |= !within_limit;
        if self.exceeded {
            bail!("over the memory limit");
        }
        Ok(true)
    }
}

impl ResourceLimiter for Guard {
    fn memory_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.allow(desired <= self.memory)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.allow(desired <= MAX_TABLE_ELEMENTS)
    }
}
