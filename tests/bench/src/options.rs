//! The command line.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};

use crate::proxy::Kind;
use crate::workload::{WORKLOADS, Workload};

/// Measures Hornwork beside nginx, on loopback, with each proxy pinned to one core.
#[derive(Parser)]
pub struct Options {
    /// The binary to measure; temporary files go in its folder
    #[arg(long, value_name = "FILE")]
    pub hornwork: PathBuf,

    /// A workload to run; may be repeated [default: all]
    #[arg(long, value_name = "NAME", value_parser = workload_names())]
    workload: Vec<String>,

    /// Measured rounds for each proxy
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..=50))]
    pub rounds: u16,

    /// Length of a round
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..=60))]
    pub seconds: u16,

    /// Keep-alive connections [default: the workload's own number]
    #[arg(long, value_parser = value_parser!(u16).range(1..=256))]
    pub connections: Option<u16>,

    /// Run one proxy alone, for profiling
    #[arg(long, value_enum, value_name = "PROXY")]
    only: Option<Kind>,

    /// Print JSON, with every round, in place of Markdown
    #[arg(long)]
    pub json: bool,
}

impl Options {
    pub fn workloads(&self) -> Vec<&'static Workload> {
        let chosen = |name: &str| self.workload.is_empty() || self.workload.iter().any(|given| given == name);
        WORKLOADS.iter().filter(|workload| chosen(workload.name)).collect()
    }

    pub fn includes(&self, kind: Kind) -> bool {
        self.only.is_none_or(|only| only == kind)
    }
}

fn workload_names() -> PossibleValuesParser {
    PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name))
}
