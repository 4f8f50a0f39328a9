//! The hardware: its cores, its disk and its description.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::Serialize;

use crate::stats::median;

const SYNC_SAMPLES: usize = 200;
const SYNC_TIME_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Cores {
    /// The number of the core that the proxy has to itself.
    pub proxy: usize,
    /// How many are left for the load generator and the upstream.
    pub harness: usize,
}

#[derive(Serialize)]
pub struct Machine {
    pub cpu: String,
    pub cores: usize,
    pub kernel: String,
}

impl Cores {
    /// Moves this thread, and those it starts later, off the last allowed core.
    pub fn reserve_one_for_proxy() -> Result<Self> {
        let mut allowed = sched_getaffinity(None).context("cannot list the allowed cores")?;
        let proxy = (0..CpuSet::MAX_CPU).rfind(|core| allowed.is_set(*core)).context("no core is allowed")?;
        allowed.unset(proxy);
        let harness = usize::try_from(allowed.count())?;
        ensure!(harness > 0, "the benchmark needs two cores: one for the proxy and one for the load");
        sched_setaffinity(None, &allowed).context("cannot leave the proxy's core")?;
        Ok(Self { proxy, harness })
    }
}

impl Machine {
    pub fn describe(cores: Cores) -> Result<Self> {
        let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
        Ok(Self {
            cpu: proc_field(&cpuinfo, "model name").unwrap_or(std::env::consts::ARCH).to_owned(),
            cores: cores.harness + 1,
            kernel: fs::read_to_string("/proc/sys/kernel/osrelease")?.trim().to_owned(),
        })
    }
}

/// The median time, in microseconds, of `fdatasync` after appending 4 KiB to a file in `folder`.
pub fn fdatasync_us(folder: &Path) -> Result<f64> {
    let mut file = tempfile::tempfile_in(folder)?;
    let deadline = Instant::now() + SYNC_TIME_LIMIT;
    let mut samples = Vec::new();
    while samples.len() < SYNC_SAMPLES && Instant::now() < deadline {
        file.write_all(&[b'x'; 4096])?;
        let started = Instant::now();
        file.sync_data()?;
        samples.push(started.elapsed().as_secs_f64() * 1e6);
    }
    median(samples)
}

/// The value on the first `name: value` line of a file from /proc.
pub fn proc_field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim())
}
