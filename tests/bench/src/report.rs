//! The results, as JSON (`Serialize`) or Markdown (`Display`).

use std::fmt;

use serde::Serialize;

use crate::machine::Machine;
use crate::proxy::Kind;
use crate::stats::Round;
use crate::workload::{LARGE_FLEET, SMALL_FLEET};

const TABLE_HEAD: &str = "\
| workload | bytes | connections | proxy | CPU µs/request | × nginx | requests/s | p50 ms | p99 ms | core used \
| idle MiB | loaded MiB |
|---|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|";

#[derive(Serialize)]
pub struct Report {
    pub machine: Machine,
    pub nginx: Option<String>,
    pub rounds: u16,
    pub seconds: u16,
    pub workloads: Vec<Comparison>,
    /// Hornwork's median CPU per request with the large fleet over that with the small one.
    pub fleet_cpu_ratio: Option<f64>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub workload: &'static str,
    pub request_bytes: usize,
    pub connections: u16,
    pub fdatasync_us: Option<f64>,
    /// Hornwork's median CPU per request over nginx's.
    pub cpu_ratio: Option<f64>,
    pub proxies: Vec<Figures>,
}

#[derive(Serialize)]
pub struct Figures {
    pub proxy: Kind,
    pub median: Round,
    /// Resident memory before the first request.
    pub idle_mib: f64,
    /// Resident memory after the last round.
    pub loaded_mib: f64,
    pub rounds: Vec<Round>,
}

pub fn fleet_cpu_ratio(comparisons: &[Comparison]) -> Option<f64> {
    let cpu = |name| Figures::cpu_of(Kind::Hornwork, &comparisons.iter().find(|of| of.workload == name)?.proxies);
    Some(cpu(LARGE_FLEET.name)? / cpu(SMALL_FLEET.name)?)
}

impl Figures {
    /// The median CPU per request of one proxy, if it ran.
    pub fn cpu_of(kind: Kind, proxies: &[Self]) -> Option<f64> {
        proxies.iter().find(|of| of.proxy == kind).map(|of| of.median.cpu_us_per_request)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{TABLE_HEAD}")?;
        for comparison in &self.workloads {
            for figures in &comparison.proxies {
                write_row(f, comparison, figures)?;
            }
        }
        writeln!(
            f,
            "\nMedians of {} × {} s, over TLS 1.3 and HTTP/1.1, each proxy on one core.",
            self.rounds, self.seconds
        )?;
        write!(f, "{}, {} cores, Linux {}", self.machine.cpu, self.machine.cores, self.machine.kernel)?;
        if let Some(nginx) = &self.nginx {
            write!(f, ", {nginx}")?;
        }
        writeln!(f, ".")?;
        if let Some(ratio) = self.fleet_cpu_ratio {
            let (large, small) = (LARGE_FLEET.name, SMALL_FLEET.name);
            writeln!(f, "{large}: hornwork's CPU per request is {ratio:.3} × that of {small}, in interleaved rounds.")?;
        }
        for comparison in &self.workloads {
            if let Some(micros) = comparison.fdatasync_us {
                writeln!(
                    f,
                    "{}: fdatasync after a 4 KiB append takes {micros:.0} µs on this disk.",
                    comparison.workload
                )?;
            }
        }
        Ok(())
    }
}

fn write_row(f: &mut fmt::Formatter<'_>, comparison: &Comparison, figures: &Figures) -> fmt::Result {
    let Comparison { workload, request_bytes, connections, cpu_ratio, .. } = comparison;
    let Figures { proxy, median, idle_mib, loaded_mib, .. } = figures;
    let Round { cpu_us_per_request, requests_per_second, p50_ms, p99_ms, core_percent } = median;
    let ratio = match (proxy, cpu_ratio) {
        (Kind::Hornwork, Some(ratio)) => format!("{ratio:.2}"),
        _ => String::new(),
    };
    write!(f, "| {workload} | {request_bytes} | {connections} | {proxy} | {cpu_us_per_request:.1} | {ratio} ")?;
    write!(f, "| {requests_per_second:.0} | {p50_ms:.2} | {p99_ms:.2} | {core_percent:.0}% ")?;
    writeln!(f, "| {idle_mib:.1} | {loaded_mib:.1} |")
}
