//! Builds a new snapshot and swaps it in, or leaves the old one serving and says why.

mod watch;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::audit::Event;
use crate::config::{Problem, Problems, Sources};
use crate::pipeline::Proxy;
use crate::plugin::Sandbox;
use crate::snapshot::Snapshot;

pub struct Reloader {
    path: PathBuf,
    sandbox: Sandbox,
    proxy: Arc<Proxy>,
    on_swap: Box<dyn Fn(&Snapshot) + Send + Sync>,
    /// Tells the watcher that there are other files to watch.
    nudge: mpsc::SyncSender<()>,
    building: Mutex<()>,
    state: Mutex<State>,
}

#[derive(Clone)]
struct State {
    live: Arc<Sources>,
    /// The files of the last attempt, whether it worked or not.
    tried: Arc<Sources>,
    generation: u64,
    loaded_at: Timestamp,
    failure: Option<Failure>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger<'a> {
    Watch,
    Signal,
    Operator(&'a str),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub at: Timestamp,
    /// The files are valid, and wait for an explicit reload.
    pub held: bool,
    pub problems: Problems,
}

#[derive(Serialize, Deserialize)]
pub struct Reloaded {
    pub snapshot: String,
    pub generation: u64,
    pub changed: bool,
    pub warnings: Vec<Problem>,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub snapshot: String,
    pub generation: u64,
    pub loaded_at: Timestamp,
    /// Files whose content is not what the live snapshot was built from.
    pub files_differ: Vec<PathBuf>,
    pub last_failure: Option<Failure>,
}

impl Reloader {
    /// Starts watching the files that the proxy's snapshot came from.
    pub fn start(
        path: PathBuf,
        sandbox: Sandbox,
        proxy: Arc<Proxy>,
        sources: Sources,
        on_swap: impl Fn(&Snapshot) + Send + Sync + 'static,
    ) -> anyhow::Result<Arc<Self>> {
        let live = Arc::new(sources);
        let state = State { tried: live.clone(), live, generation: 1, loaded_at: Timestamp::now(), failure: None };
        let (nudge, nudges) = mpsc::sync_channel(1);
        let on_swap = Box::new(on_swap);
        let reloader =
            Arc::new(Self { path, sandbox, proxy, on_swap, nudge, building: Mutex::new(()), state: Mutex::new(state) });
        reloader.announce(&reloader.proxy.snapshot.load(), "start");
        watch::start(&reloader, nudges)?;
        Ok(reloader)
    }

    /// Blocks until the new snapshot serves, or is refused.
    pub fn reload(&self, trigger: Trigger) -> Result<Reloaded, Problems> {
        let _one_at_a_time = self.building.lock();
        let live = self.proxy.snapshot.load_full();
        let mut sources = Sources::default();
        let built = Snapshot::build(&self.path, &self.sandbox, Some(&live), &mut sources);
        let sources = Arc::new(sources);
        let mut state = self.state.lock();
        state.tried = sources.clone();
        _ = self.nudge.try_send(());
        let trigger_name = match trigger {
            Trigger::Watch => "watch".to_owned(),
            Trigger::Signal => "signal".to_owned(),
            Trigger::Operator(name) => format!("operator:{name}"),
        };
        let hold = built
            .as_ref()
            .ok()
            .filter(|_| trigger == Trigger::Watch)
            .and_then(|built| self.reason_to_hold(&live, built, &sources));
        let held = hold.is_some();
        let snapshot = hold.map_or(built, |reason| Err(reason.into())).inspect_err(|problems| {
            problems.0.iter().for_each(|problem| tracing::error!("not reloaded: {problem}"));
            let places = problems.0.iter().map(Problem::place).collect();
            self.proxy.audit.event(&Event::ReloadRefused {
                snapshot: &live.digest,
                trigger: &trigger_name,
                held,
                places,
            });
            state.failure = Some(Failure { at: Timestamp::now(), held, problems: problems.clone() });
        })?;
        let changed = snapshot.digest != live.digest;
        let (digest, warnings) = (snapshot.digest.to_string(), snapshot.warnings.clone());
        if changed {
            self.announce(&snapshot, &trigger_name);
            self.proxy.swap(snapshot);
            // `reload.watch` may have changed.
            _ = self.nudge.try_send(());
            state.generation += 1;
            state.loaded_at = Timestamp::now();
        }
        (state.live, state.failure) = (sources, None);
        Ok(Reloaded { snapshot: digest, generation: state.generation, changed, warnings })
    }

    pub fn status(&self) -> Status {
        let (State { live, generation, loaded_at, failure, .. }, snapshot) = {
            let state = self.state.lock();
            (state.clone(), self.proxy.snapshot.load().digest.to_string())
        };
        Status { snapshot, generation, loaded_at, files_differ: live.changed(), last_failure: failure }
    }

    fn reason_to_hold(&self, live: &Snapshot, built: &Snapshot, sources: &Sources) -> Option<Problem> {
        let (before, after) = (live.policies.forbids, built.policies.forbids);
        // A file that is cut between two rules still parses.
        if after < before && live.settings.reload.hold_fewer_forbids {
            let folder = self.path.with_file_name("").join(&built.settings.policy_dir);
            let message = format!("this change leaves {after} of {before} forbid rules, so it is held");
            return Some(Problem::in_file(&folder, message).help("if that is meant, run `hornwork reload`"));
        }
        sources
            .is_stale()
            .then(|| Problem::in_file(&self.path, "the files changed while being read; waiting for them to settle"))
    }

    fn announce(&self, snapshot: &Snapshot, trigger: &str) {
        self.proxy.audit.event(&Event::Snapshot { snapshot: &snapshot.digest, trigger });
        tracing::info!(trigger, "serving snapshot {}", snapshot.digest);
        snapshot.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        (self.on_swap)(snapshot);
    }
}
