//! One workload through each proxy, from a fresh set-up.

use std::time::Duration;

use anyhow::{Context, Result};
use uuid::Uuid;

use crate::hornwork::Setup;
use crate::load::Load;
use crate::options::Options;
use crate::pdu::{Key, Template};
use crate::proxy::{Kind, Proxy};
use crate::report::{Comparison, Figures};
use crate::stats::Round;
use crate::upstream::Upstream;
use crate::workload::Workload;
use crate::{machine, nginx};

const WARM_UP: Duration = Duration::from_secs(1);

pub async fn run(workload: &Workload, options: &Options, core: usize) -> Result<Comparison> {
    compare(workload, options, core).await.with_context(|| format!("the workload {} failed", workload.name))
}

async fn compare(workload: &Workload, options: &Options, core: usize) -> Result<Comparison> {
    let binary =
        options.hornwork.canonicalize().with_context(|| format!("cannot find {}", options.hornwork.display()))?;
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let beside = binary.parent().context("--hornwork must name a file")?;
    let temporary = tempfile::Builder::new().prefix("bench-").tempdir_in(beside)?;
    let scratch = temporary.path();

    let upstream_secret = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let upstream_key = Key::new(&upstream_secret)?;
    let upstream = Upstream::start(Template::response(&upstream_key, workload.reply_payload)).await?;
    let setup = Setup::init(&binary, scratch, upstream.address, &upstream_secret, core).await?;
    if let Some(policy) = workload.policy {
        setup.add_policy(workload.name, policy)?;
    }
    let connections = options.connections.unwrap_or(workload.connections);
    let load = Load::new(workload, connections, &setup.ca_file, &setup.manager_key, &setup.key_id)?;
    let fdatasync_us = if workload.durable { Some(machine::fdatasync_us(scratch)?) } else { None };

    let mut proxies = Vec::new();
    if options.includes(Kind::Nginx) {
        proxies.push(nginx::serve(scratch, &setup.folder.join("tls"), upstream.address, upstream_key, core).await?);
    }
    if options.includes(Kind::Hornwork) {
        proxies.push(setup.serve(scratch, core).await?);
    }
    let figures = interleave(workload.name, &proxies, &load, options).await?;

    let cpu = |kind: Kind| figures.iter().find(|of| of.proxy == kind).map(|of| of.median.cpu_us_per_request);
    let cpu_ratio = cpu(Kind::Hornwork).zip(cpu(Kind::Nginx)).map(|(ours, theirs)| ours / theirs);
    let request_bytes = load.mean_request_bytes();
    Ok(Comparison { workload: workload.name, request_bytes, connections, fdatasync_us, cpu_ratio, proxies: figures })
}

/// The proxies take turns, so that a slow spell of the machine falls on both.
async fn interleave(workload: &str, proxies: &[Proxy], load: &Load, options: &Options) -> Result<Vec<Figures>> {
    let mut runs: Vec<(&Proxy, f64, Vec<Round>)> = Vec::new();
    for proxy in proxies {
        eprintln!("{workload}: warming up {} (pid {})", proxy.kind, proxy.process.id());
        runs.push((proxy, proxy.process.resident_mib()?, Vec::new()));
        proxy.round(load, WARM_UP).await?;
    }
    for number in 1..=options.rounds {
        for (proxy, _, rounds) in &mut runs {
            let round = proxy.round(load, Duration::from_secs(u64::from(options.seconds))).await?;
            eprintln!(
                "{workload}: round {number}, {}: {:.1} µs of CPU a request, {:.0} requests/s",
                proxy.kind, round.cpu_us_per_request, round.requests_per_second
            );
            rounds.push(round);
        }
    }
    let mut figures = Vec::new();
    for (proxy, idle_mib, rounds) in runs {
        let loaded_mib = proxy.process.resident_mib()?;
        figures.push(Figures { proxy: proxy.kind, median: Round::median(&rounds)?, idle_mib, loaded_mib, rounds });
    }
    Ok(figures)
}
