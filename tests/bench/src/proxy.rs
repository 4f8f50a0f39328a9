//! A running proxy, and one measured round against it.

use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use crate::load::Load;
use crate::pdu::Key;
use crate::process::Process;
use crate::script::Replier;
use crate::stats::Round;

/// Work that a proxy puts off, such as writing its audit log, belongs to the round that caused it.
const SETTLE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Nginx,
    Hornwork,
}

pub struct Proxy {
    pub kind: Kind,
    pub process: Process,
    pub address: SocketAddr,
    /// What replies are signed with, unless this proxy signs each anew with its sender's key.
    pub reply_key: Option<Key>,
}

impl Proxy {
    /// Hornwork is sent `beside` too, which is not measured.
    pub async fn round(&self, load: &Load, beside: Option<&Load>, length: Duration) -> Result<Round> {
        let disturb = async {
            let Some(beside) = beside.filter(|_| self.kind == Kind::Hornwork) else { return Ok(()) };
            beside.connect(self.address, &self.replier()).await?.run(length).await.map(drop)
        };
        tokio::try_join!(self.measure(load, length), disturb)
            .map(|(round, ())| round)
            .with_context(|| format!("a round through {} failed{}", self.kind, self.process.log()))
    }

    pub async fn send_each_once(&self, load: &Load) -> Result<()> {
        let sent = async { load.connect(self.address, &self.replier()).await?.send_each_once().await };
        sent.await.with_context(|| format!("a request through {} failed{}", self.kind, self.process.log()))
    }

    fn replier(&self) -> Replier {
        Replier { kind: self.kind, key: self.reply_key.clone() }
    }

    async fn measure(&self, load: &Load, length: Duration) -> Result<Round> {
        // Hornwork closes connections that stay idle during another proxy's turn.
        let connected = load.connect(self.address, &self.replier()).await?;
        let cpu_before = self.process.cpu_time()?;
        let started = Instant::now();
        let latencies = connected.run(length).await?;
        let elapsed = started.elapsed();
        tokio::time::sleep(SETTLE).await;
        Round::new(latencies, elapsed, self.process.cpu_time()?.saturating_sub(cpu_before))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nginx => "nginx",
            Self::Hornwork => "hornwork",
        })
    }
}
