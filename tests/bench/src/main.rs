//! Measures what a request costs in Hornwork, beside nginx passing on the same bytes unchecked.

mod bearer;
mod comparison;
mod fleet;
mod hornwork;
mod load;
mod machine;
mod nginx;
mod options;
mod pdu;
mod process;
mod proxy;
mod report;
mod samp;
mod script;
mod stats;
mod upstream;
mod workload;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::machine::{Cores, Machine};
use crate::options::Options;
use crate::report::Report;

/// More threads than this add nothing against a proxy that has one core.
const MAX_HARNESS_THREADS: usize = 4;

fn main() -> Result<()> {
    let options = Options::parse();
    // Before the runtime starts, so that its threads inherit the affinity.
    let cores = Cores::reserve_one_for_proxy()?;
    let threads = cores.harness.min(MAX_HARNESS_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let report = runtime.block_on(run_until_signal(&options, cores))?;
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{report}");
    }
    Ok(())
}

/// A signal drops the run, which ends its children and removes its files.
async fn run_until_signal(options: &Options, cores: Cores) -> Result<Report> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        report = run(options, cores) => report,
        _ = interrupt.recv() => bail!("stopped by SIGINT"),
        _ = terminate.recv() => bail!("stopped by SIGTERM"),
        _ = hangup.recv() => bail!("stopped by SIGHUP"),
    }
}

async fn run(options: &Options, cores: Cores) -> Result<Report> {
    let machine = Machine::describe(cores)?;
    let nginx = if options.includes(proxy::Kind::Nginx) { Some(nginx::version()?) } else { None };
    let mut workloads = Vec::new();
    // Fleets are compared with each other, so they run together.
    for together in options.workloads().chunk_by(|one, next| one.fleet().is_some() && next.fleet().is_some()) {
        workloads.extend(comparison::run(together, options, cores.proxy).await?);
    }
    let fleet_cpu_ratio = report::fleet_cpu_ratio(&workloads);
    Ok(Report { machine, nginx, rounds: options.rounds, seconds: options.seconds, workloads, fleet_cpu_ratio })
}
