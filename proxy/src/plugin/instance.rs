//! Runs one call in a store of its own, under a plugin's limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::yield_now;
use wasmtime::{Engine, ResourceLimiter, Result, Store, Trap, bail};

use super::sandbox::{Compiled, MAX_TABLE_ELEMENTS, TICK};
use super::transcript::{self, Call, Transcript};
use super::validator::Verifications;
use crate::config;
use crate::domain::{Name, PluginFault};

/// How long a call may hold a thread that serves other requests too.
const QUICK: Duration = TICK;

/// After a slow call, a plugin's calls leave the serving thread at once for this long.
const SLOW_SPELL: Duration = Duration::from_secs(5);

/// After a call that ran out of time, a plugin's calls yield the processor to all else for as long.
#[cfg(target_os = "linux")]
const NICENESS_AFTER_OVERRUN: i32 = 19;

/// About what parsing takes.
const NANOSECONDS_PER_BYTE: u64 = 10;

pub struct Runner {
    name: Name,
    engine: Engine,
    transcript: Option<Arc<Transcript>>,
    limits: config::Plugin,
    slow_calls: Arc<Semaphore>,
    slow_until: Mutex<Option<Instant>>,
    overran_until: Mutex<Option<Instant>>,
}

/// The plugin asked WASI for this.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

impl Runner {
    pub fn new(name: &Name, compiled: &Compiled, limits: &config::Plugin) -> Self {
        Self {
            name: name.clone(),
            engine: compiled.engine().clone(),
            transcript: compiled.transcript.clone(),
            limits: limits.clone(),
            slow_calls: Semaphore::new(limits.calls_at_once.get() as usize).into(),
            slow_until: Mutex::default(),
            overran_until: Mutex::default(),
        }
    }

    /// Nearly every call takes microseconds and runs in place. One that does not is stopped and started
    /// again on a thread of its own, which is sound because a plugin is a pure function.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        function: &'static str,
        call: impl Fn(&mut Store<Guard>) -> Result<T> + Send + 'static,
    ) -> Result<T, PluginFault> {
        if let Some(transcript) = &self.transcript {
            return self.transcribe(transcript, function, transcript.repeats.get(), call);
        }
        // Yielding on both sides lets the calls of waiting requests run together, which keeps the sandbox's code cached.
        yield_now().await;
        if !lasts(&self.slow_until) && self.slow_calls.available_permits() > 0 {
            let finished = self.run_within(QUICK, &call);
            if !matches!(finished, Err(PluginFault::Time(_))) {
                yield_now().await;
                return finished;
            }
        }
        let turn = tokio::time::timeout(self.limits.time, self.slow_calls.clone().acquire_owned()).await;
        let (turn, runner, (answer, answered)) =
            (turn.map_err(|_| PluginFault::Busy)?, self.clone(), oneshot::channel());
        // Not a pooled thread, since a thread cannot take back its priority.
        let thread = std::thread::Builder::new().name("slow-plugin".into());
        let started = thread.spawn(move || {
            _ = answer.send(runner.run_slowly(call));
            drop(turn);
        });
        started.map_err(|_| PluginFault::Busy)?;
        answered.await.unwrap_or(Err(PluginFault::Busy))
    }

    /// Blocks, so it is for loading only.
    pub fn run_here<T>(
        &self,
        function: &'static str,
        call: impl Fn(&mut Store<Guard>) -> Result<T>,
    ) -> Result<T, PluginFault> {
        match &self.transcript {
            Some(transcript) => self.transcribe(transcript, function, 1, call),
            None => self.run_within(self.limits.time, call),
        }
    }

    /// What the last call answered, for a transcript.
    pub fn show(&self, answer: impl FnOnce() -> Value) {
        if let Some(transcript) = &self.transcript {
            transcript.set_answer(answer());
        }
    }

    fn run_slowly<T>(&self, call: impl Fn(&mut Store<Guard>) -> Result<T>) -> Result<T, PluginFault> {
        // Elsewhere this would be the whole process's priority.
        #[cfg(target_os = "linux")]
        if lasts(&self.overran_until) {
            _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICENESS_AFTER_OVERRUN);
        }
        let started = Instant::now();
        let finished = self.run_within(self.limits.time, call);
        let until = Some(Instant::now() + SLOW_SPELL);
        if started.elapsed() > 2 * QUICK {
            *self.slow_until.lock() = until;
        }
        if matches!(finished, Err(PluginFault::Time(_))) {
            *self.overran_until.lock() = until;
        }
        finished
    }

    fn run_within<T>(&self, time: Duration, call: impl Fn(&mut Store<Guard>) -> Result<T>) -> Result<T, PluginFault> {
        let mut store = self.store(time);
        call(&mut store).map_err(|error| self.fault(store.data(), time, &error))
    }

    fn transcribe<T>(
        &self,
        transcript: &Transcript,
        function: &'static str,
        repeats: u32,
        call: impl Fn(&mut Store<Guard>) -> Result<T>,
    ) -> Result<T, PluginFault> {
        let mut times = Vec::new();
        loop {
            let (started, mut store) = (Instant::now(), self.store(self.limits.time));
            store.data_mut().log = Some(Vec::new());
            let finished = call(&mut store);
            let guard = store.into_data();
            times.push(started.elapsed());
            if finished.is_ok() && times.len() < repeats as usize {
                continue;
            }
            let backtrace = finished.as_ref().err().map(transcript::backtrace).unwrap_or_default();
            let finished = finished.map_err(|error| self.fault(&guard, self.limits.time, &error));
            let log = String::from_utf8_lossy(guard.log.as_deref().unwrap_or_default());
            transcript.add(Call {
                plugin: self.name.clone(),
                function,
                log: log
                    .lines()
                    .filter(|line| !line.is_empty() && !line.contains("`RUST_BACKTRACE=1`"))
                    .map(str::to_owned)
                    .collect(),
                answer: Value::Null,
                fault: finished.as_ref().err().map(PluginFault::to_string),
                backtrace,
                memory: guard.memory,
                times,
                limits: self.limits.clone(),
            });
            return finished;
        }
    }

    fn store(&self, time: Duration) -> Store<Guard> {
        let allowance = Allowance { deadline: Instant::now() + time + TICK, memory: self.limits.memory };
        let guard = Guard { allowance, memory: 0, exceeded: false, log: None, verifications: Verifications::default() };
        let mut store = Store::new(&self.engine, guard);
        store.limiter(|guard| guard);
        store.set_hostcall_fuel(self.limits.output);
        // The first tick may come at once.
        store.set_epoch_deadline(time.div_duration_f64(TICK).ceil() as u64 + 1);
        store
    }

    fn fault(&self, guard: &Guard, time: Duration, error: &wasmtime::Error) -> PluginFault {
        let ungranted =
            |what: &str| PluginFault::Trap(format!("it asked WASI for {what}, which the sandbox does not grant"));
        match (error.downcast_ref(), error.downcast_ref()) {
            _ if guard.exceeded => PluginFault::Memory(self.limits.memory),
            (Some(Trap::Interrupt), _) => PluginFault::Time(time),
            (Some(trap), _) => PluginFault::Trap(trap.to_string()),
            (_, Some(Refused(what))) => ungranted(what),
            // wasmtime keeps these errors' types private, and their text can quote the plugin's memory.
            _ => match error.root_cause().to_string() {
                text if text.contains("fuel") => PluginFault::Output(self.limits.output),
                text if text.contains("maximum concurrent") => PluginFault::Busy,
                _ => PluginFault::Malformed("a value that the component model cannot read"),
            },
        }
    }
}

fn lasts(spell: &Mutex<Option<Instant>>) -> bool {
    spell.lock().is_some_and(|until| Instant::now() <= until)
}

/// The engine's own limits do not reach into the host's functions.
pub(super) struct Allowance {
    deadline: Instant,
    memory: usize,
}

impl Allowance {
    /// Before the host works through this many bytes.
    pub fn spend(&self, bytes: usize) -> Result<()> {
        let expected = Duration::from_nanos((bytes as u64).saturating_mul(NANOSECONDS_PER_BYTE));
        if self.deadline.saturating_duration_since(Instant::now()) <= expected {
            Err(Trap::Interrupt.into())
        } else {
            Ok(())
        }
    }

    /// The longest JSON text whose index, at its largest, fits into the plugin's memory.
    pub fn longest_json(&self) -> usize {
        self.memory / 8
    }
}

pub struct Guard {
    pub(super) allowance: Allowance,
    memory: usize,
    exceeded: bool,
    /// Kept only for a transcript.
    pub(super) log: Option<Vec<u8>>,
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
        self.memory = desired;
        self.allow(desired <= self.allowance.memory)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.allow(desired <= MAX_TABLE_ELEMENTS)
    }
}
