//! Puts the parts together, and takes them apart in order.

mod presence;

use std::fs::{DirBuilder, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::spawn_blocking;

pub use presence::Presence;

use crate::admin::Admin;
use crate::config::{ConfigFile, Sources};
use crate::listener::{Listener, Workers};
use crate::pipeline::{Drain, Proxy};
use crate::plugin::Sandbox;
use crate::reload::{Reloader, Trigger};
use crate::snapshot::Snapshot;

const BACKLOG: u32 = 4096;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// The refusal budget's period, in sweeps.
const SWEEPS_PER_SUMMARY: u64 = 10;

pub struct Server {
    pub url: String,
    pub admin_url: String,
    proxy: Arc<Proxy>,
    reloader: Arc<Reloader>,
    signals: Signals,
    _lock: File,
}

struct Signals {
    hang_up: Signal,
    terminate: Signal,
    interrupt: Signal,
}

impl Server {
    /// Returns once requests are being served. `path` is absolute.
    pub fn start(path: &Path, workers: usize) -> Result<Self> {
        let signals = Signals {
            hang_up: signal(SignalKind::hangup())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        };
        let maximum = getrlimit(Resource::Nofile).maximum;
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
            tracing::warn!("cannot raise the limit on open files: {error}");
        }
        let config = ConfigFile::read(path, &mut Sources::default())?;
        let state_dir = config.resolve(&config.settings.state_dir);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&state_dir);
        created.with_context(|| format!("cannot create the state folder {}", state_dir.display()))?;
        let lock = Presence::lock(&state_dir)?;
        let sandbox = Sandbox::for_serving(&state_dir.join("cache"))?;
        let mut sources = Sources::default();
        let snapshot = Snapshot::build(path, &sandbox, None, &mut sources)?;

        let data = bind(snapshot.settings.listen.address, "listen.address")?;
        let admin = bind(snapshot.settings.admin.address, "admin.address")?;
        let admin_tls = !snapshot.settings.admin.address.ip().is_loopback();
        // The certificate need not name this machine, so local commands get a plain way in of their own.
        let local = admin_tls.then(|| bind((Ipv4Addr::LOCALHOST, 0).into(), "loopback")).transpose()?;
        let url = url_of(data.local_addr()?, snapshot.tls.is_some());
        let admin_url = url_of(admin.local_addr()?, admin_tls);
        let presence = Presence::new(data.local_addr()?, local.as_ref().unwrap_or(&admin).local_addr()?);

        let proxy = Arc::new(Proxy::open(snapshot, data.local_addr()?)?);
        let config_path = path.to_owned();
        let publish = move |snapshot: &Snapshot| presence.publish(&config_path, snapshot);
        let reloader = Reloader::start(path.to_owned(), sandbox, proxy.clone(), sources, publish)?;
        let drain = proxy.drain.clone();
        Listener { proxy: proxy.clone(), handler: proxy.clone(), drain, workers: Workers::start(workers)?, tls: true }
            .spawn(data);
        let handler = Arc::new(Admin { proxy: proxy.clone(), reloader: reloader.clone() });
        for (socket, tls) in [(admin, admin_tls)].into_iter().chain(local.map(|local| (local, false))) {
            Listener {
                proxy: proxy.clone(),
                handler: handler.clone(),
                drain: Drain::default(),
                workers: Workers::start(0)?,
                tls,
            }
            .spawn(socket);
        }
        tokio::spawn(sweep(proxy.clone()));
        Ok(Self { url, admin_url, proxy, reloader, signals, _lock: lock })
    }

    /// Reloads on SIGHUP, and returns on SIGTERM or SIGINT.
    pub async fn run(&mut self) {
        loop {
            tokio::select! {
                _ = self.signals.hang_up.recv() => {
                    let reloader = self.reloader.clone();
                    // Failures are logged and kept for `status`.
                    spawn_blocking(move || reloader.reload(Trigger::Signal));
                }
                _ = self.signals.terminate.recv() => return,
                _ = self.signals.interrupt.recv() => return,
            }
        }
    }

    /// Finishes the requests in flight, unless that takes too long or another signal comes, and saves state.
    pub async fn stop(mut self) {
        let (drain, patience) = (self.proxy.drain.clone(), self.proxy.snapshot.load().settings.limits.drain_timeout);
        tracing::info!("draining");
        let drained = tokio::select! {
            finished = tokio::time::timeout(patience, drain.finish()) => finished.is_ok(),
            () = self.run() => false,
        };
        if !drained {
            tracing::warn!("stopping with {} requests in flight", self.proxy.requests.count());
        }
        let proxy = self.proxy.clone();
        tokio::select! {
            _ = spawn_blocking(move || proxy.close()) => {}
            () = self.run() => tracing::warn!("stopping before the state was saved"),
        }
    }
}

/// How this machine reaches a listener.
pub fn url_of(address: SocketAddr, tls: bool) -> String {
    let scheme = if tls { "https" } else { "http" };
    if address.ip().is_unspecified() {
        format!("{scheme}://localhost:{}", address.port())
    } else {
        format!("{scheme}://{address}")
    }
}

fn bind(address: SocketAddr, setting: &str) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address} ({setting})"))
}

async fn sweep(proxy: Arc<Proxy>) {
    for round in 1.. {
        tokio::time::sleep(SWEEP_EVERY).await;
        let proxy = proxy.clone();
        let swept = spawn_blocking(move || {
            proxy.sweep();
            if round % SWEEPS_PER_SUMMARY == 0 {
                proxy.audit.write_summaries();
            }
        });
        _ = swept.await;
    }
}
