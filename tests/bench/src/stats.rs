//! The figures of a round, and their medians.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

#[derive(Serialize)]
pub struct Round {
    pub cpu_us_per_request: f64,
    pub requests_per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// Well under 100 means that the proxy waited for the harness or the disk.
    pub core_percent: f64,
}

impl Round {
    pub fn new(mut latencies: Vec<Duration>, elapsed: Duration, cpu: Duration) -> Result<Self> {
        latencies.sort_unstable();
        let requests = latencies.len() as f64;
        Ok(Self {
            cpu_us_per_request: cpu.as_secs_f64() * 1e6 / requests,
            requests_per_second: requests / elapsed.as_secs_f64(),
            p50_ms: percentile_ms(&latencies, 50)?,
            p99_ms: percentile_ms(&latencies, 99)?,
            core_percent: 100.0 * cpu.as_secs_f64() / elapsed.as_secs_f64(),
        })
    }

    /// Each figure's own median.
    pub fn median(rounds: &[Round]) -> Result<Self> {
        let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure).collect());
        Ok(Self {
            cpu_us_per_request: of(|round| round.cpu_us_per_request)?,
            requests_per_second: of(|round| round.requests_per_second)?,
            p50_ms: of(|round| round.p50_ms)?,
            p99_ms: of(|round| round.p99_ms)?,
            core_percent: of(|round| round.core_percent)?,
        })
    }
}

pub fn median(mut values: Vec<f64>) -> Result<f64> {
    values.sort_by(f64::total_cmp);
    let middle = values.get(values.len().saturating_sub(1) / 2).zip(values.get(values.len() / 2));
    middle.map(|(low, high)| (low + high) / 2.0).context("nothing was measured")
}

fn percentile_ms(sorted: &[Duration], percent: usize) -> Result<f64> {
    let rank = (sorted.len() * percent).div_ceil(100);
    let latency = sorted.get(rank.saturating_sub(1)).context("no request was answered")?;
    Ok(latency.as_secs_f64() * 1e3)
}
