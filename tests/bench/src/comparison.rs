//! Workloads through each proxy, every one from a fresh set-up.

use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::hornwork::Setup;
use crate::load::Load;
use crate::options::Options;
use crate::pdu::{Key, new_secret};
use crate::proxy::{Kind, Proxy};
use crate::report::{Comparison, Figures};
use crate::script::Script;
use crate::stats::Round;
use crate::upstream::Upstream;
use crate::workload::Workload;
use crate::{machine, nginx};

/// Twice what a plugin may run at once.
const SPINNING_CONNECTIONS: u16 = 16;
const WARM_UP: Duration = Duration::from_secs(1);

/// One workload's proxies, running and warm.
struct Rig {
    workload: &'static Workload,
    load: Load,
    spinner: Option<Load>,
    fdatasync_us: Option<f64>,
    contenders: Vec<Contender>,
    // Last, so that they outlive the proxies.
    _upstream: Upstream,
    _scratch: TempDir,
}

struct Contender {
    proxy: Proxy,
    idle_mib: f64,
    rounds: Vec<Round>,
}

/// The proxies of all these workloads take turns, so that a slow spell of the machine falls on each.
pub async fn run(workloads: &[&'static Workload], options: &Options, core: usize) -> Result<Vec<Comparison>> {
    let failed = |workload: &Workload| format!("the workload {} failed", workload.name);
    let mut rigs = Vec::new();
    for workload in workloads {
        rigs.push(Rig::start(workload, options, core).await.with_context(|| failed(workload))?);
    }
    let length = Duration::from_secs(u64::from(options.seconds));
    for number in 1..=options.rounds {
        for rig in &mut rigs {
            rig.round(number, length).await.with_context(|| failed(rig.workload))?;
        }
    }
    rigs.into_iter().map(Rig::finish).collect()
}

impl Rig {
    async fn start(workload: &'static Workload, options: &Options, core: usize) -> Result<Self> {
        let binary =
            options.hornwork.canonicalize().with_context(|| format!("cannot find {}", options.hornwork.display()))?;
        // The system's temporary folder may be in memory, where a sync costs nothing.
        let beside = binary.parent().context("--hornwork must name a file")?;
        let temporary = tempfile::Builder::new().prefix("bench-").tempdir_in(beside)?;
        let scratch = temporary.path();

        let upstream_secret = new_secret();
        let upstream_key = Key::new(&upstream_secret)?;
        let upstream = Upstream::start(upstream_key.clone(), &workload.traffic).await?;
        let setup = Setup::init(&binary, scratch, upstream.address, &upstream_secret, &workload.traffic, core).await?;
        if let Some(policy) = workload.policy {
            setup.add_policy(workload.name, policy)?;
        }
        let connections = options.connections.unwrap_or(workload.connections);
        let load = Load::new(Script::new(workload, &setup)?, connections, &setup.ca_file)?;
        let mut spinner = None;
        if workload.beside_spinner {
            setup.add_spinner(upstream.address)?;
            spinner = Some(Load::new(Script::new(workload, &setup)?.spinning(), SPINNING_CONNECTIONS, &setup.ca_file)?);
        }
        let fdatasync_us = if workload.durable { Some(machine::fdatasync_us(scratch)?) } else { None };

        let mut proxies = Vec::new();
        if options.includes(Kind::Nginx) {
            proxies.push(nginx::serve(scratch, &setup.folder.join("tls"), upstream.address, upstream_key, core).await?);
        }
        if options.includes(Kind::Hornwork) {
            proxies.push(setup.serve(scratch, core).await?);
        }

        let mut contenders = Vec::new();
        for proxy in proxies {
            eprintln!("{}: warming up {} (pid {})", workload.name, proxy.kind, proxy.process.id());
            let idle_mib = proxy.process.resident_mib()?;
            if workload.fleet().is_some() && proxy.kind == Kind::Hornwork {
                proxy.send_each_once(&load.enrolment(&setup.senders)).await.context("cannot enrol the fleet")?;
                // A timed warm-up might not reach every agent, and a first heartbeat may cost more than the rest.
                proxy.send_each_once(&load).await.context("a first heartbeat failed")?;
            }
            proxy.round(&load, spinner.as_ref(), WARM_UP).await?;
            contenders.push(Contender { proxy, idle_mib, rounds: Vec::new() });
        }
        Ok(Self { workload, load, spinner, fdatasync_us, contenders, _upstream: upstream, _scratch: temporary })
    }

    async fn round(&mut self, number: u16, length: Duration) -> Result<()> {
        for Contender { proxy, rounds, .. } in &mut self.contenders {
            let round = proxy.round(&self.load, self.spinner.as_ref(), length).await?;
            eprintln!(
                "{}: round {number}, {}: {:.1} µs of CPU a request, {:.0} requests/s",
                self.workload.name, proxy.kind, round.cpu_us_per_request, round.requests_per_second
            );
            rounds.push(round);
        }
        Ok(())
    }

    fn finish(self) -> Result<Comparison> {
        let mut proxies = Vec::new();
        for Contender { proxy, idle_mib, rounds } in self.contenders {
            let loaded_mib = proxy.process.resident_mib()?;
            proxies.push(Figures { proxy: proxy.kind, median: Round::median(&rounds)?, idle_mib, loaded_mib, rounds });
        }
        let cpu = |kind| Figures::cpu_of(kind, &proxies);
        Ok(Comparison {
            workload: self.workload.name,
            request_bytes: self.load.mean_request_bytes(),
            connections: self.load.connections,
            fdatasync_us: self.fdatasync_us,
            cpu_ratio: cpu(Kind::Hornwork).zip(cpu(Kind::Nginx)).map(|(ours, theirs)| ours / theirs),
            proxies,
        })
    }
}
