//! Reloads once changed files have been quiet for a moment.
//!
//! Folders are watched, not files, and every folder on the way to a file: a rename, a swapped symlink
//! or a folder made anew then all show as events.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Context;
use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{Reloader, Trigger};
use crate::config::Sources;

const QUIET: Duration = Duration::from_millis(300);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_secs(5);

pub(super) fn start(reloader: &Arc<Reloader>, nudges: Receiver<()>) -> anyhow::Result<()> {
    let mut _watcher =
        watcher(reloader).context("cannot watch the files; raise the inotify limits, or set reload.watch = false")?;
    let reloader = reloader.clone();
    let run = move || {
        loop {
            let tried = reloader.state.lock().tried.clone();
            if reloader.proxy.snapshot.load().settings.reload.watch && tried.is_stale() {
                wait_for_quiet(&tried);
                // An explicit reload may have come first. Failures are logged and kept for `status`.
                if Arc::ptr_eq(&tried, &reloader.state.lock().tried) {
                    _ = reloader.reload(Trigger::Watch);
                }
            }
            _ = nudges.recv();
            _watcher = loop {
                match watcher(&reloader) {
                    Ok(watcher) => break watcher,
                    Err(error) => tracing::error!("cannot watch the files: {error}"),
                }
                sleep(RETRY_AFTER);
            };
        }
    };
    std::thread::Builder::new().name("watch".into()).stack_size(crate::policy::STACK_BYTES).spawn(run)?;
    Ok(())
}

fn wait_for_quiet(sources: &Sources) {
    let (mut seen, mut since) = (sources.stamps(), Instant::now());
    while since.elapsed() < QUIET {
        sleep(LOOK_EVERY);
        let now = sources.stamps();
        if now != seen {
            (seen, since) = (now, Instant::now());
        }
    }
}

fn watcher(reloader: &Reloader) -> notify::Result<Option<RecommendedWatcher>> {
    if !reloader.proxy.snapshot.load().settings.reload.watch {
        return Ok(None);
    }
    let tried = reloader.state.lock().tried.clone();
    let sources: HashSet<_> = tried.paths().flat_map(aliases).collect();
    let on_the_way: HashSet<_> = sources.iter().flat_map(|path| path.ancestors()).map(Path::to_owned).collect();
    // Events name real paths, so a folder that is reached by two names is watched under its real one.
    let folders: HashSet<_> =
        on_the_way.iter().filter(|path| path.is_dir()).filter_map(|path| path.canonicalize().ok()).collect();
    let names: HashSet<_> = on_the_way.iter().filter_map(|path| path.file_name()).map(ToOwned::to_owned).collect();
    let nudge = reloader.nudge.clone();
    let on_event = move |event: notify::Result<Event>| {
        let matters = |path: &PathBuf| {
            path.file_name().is_some_and(|name| names.contains(name))
                || path.parent().is_some_and(|folder| sources.contains(folder))
        };
        if event.map_or(true, |event| event.need_rescan() || event.paths.iter().any(matters)) {
            _ = nudge.try_send(());
        }
    };
    let mut watcher = RecommendedWatcher::new(on_event, Config::default().with_event_kinds(EventKindMask::CORE))?;
    for folder in folders {
        match watcher.watch(&folder, RecursiveMode::NonRecursive) {
            Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => return Err(error),
            // A folder far up may be unreadable, and one nearby may just have gone.
            _ => {}
        }
    }
    Ok(Some(watcher))
}

/// A path, where it points if it is a symlink, and where it ends up.
fn aliases(path: &Path) -> impl Iterator<Item = PathBuf> {
    let pointed_at = path.read_link().ok().map(|target| path.with_file_name("").join(target));
    [Some(path.to_owned()), pointed_at, path.canonicalize().ok()].into_iter().flatten()
}
