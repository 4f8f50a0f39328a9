//! `serve` and `check`.

use std::num::NonZeroU8;
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::Output;
use crate::config::Sources;
use crate::plugin::Sandbox;
use crate::server::Server;
use crate::snapshot::Snapshot;

const MAX_DEFAULT_WORKERS: usize = 32;

pub async fn serve(config: &Path, workers: Option<NonZeroU8>, level: Level, output: Output) -> Result<()> {
    start_logging(level);
    let workers = match workers {
        Some(workers) => workers.get().into(),
        None => std::thread::available_parallelism()?.get().min(MAX_DEFAULT_WORKERS),
    };
    let mut server = Server::start(config, workers)?;
    let (url, admin_url) = (&server.url, &server.admin_url);
    output.report(&json!({"url": url, "admin_url": admin_url}), [format!("serving on {url}, admin on {admin_url}")]);
    server.run().await;
    server.stop().await;
    Ok(())
}

pub fn start_logging(level: Level) {
    // Libraries' own debug lines can hold message bodies.
    let ours = Targets::new().with_default(LevelFilter::OFF).with_target(env!("CARGO_CRATE_NAME"), level);
    let lines =
        tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(lines.with_filter(ours)).init();
}

pub fn check(config: &Path, output: Output) -> Result<()> {
    let snapshot = load(config)?;
    let (routes, permits, forbids) =
        (snapshot.settings.routes.len() + snapshot.fleets.len(), snapshot.policies.permits, snapshot.policies.forbids);
    output.warn(&snapshot.warnings);
    output.report(
        &json!({"snapshot": snapshot.digest, "routes": routes, "permits": permits, "forbids": forbids, "warnings": snapshot.warnings}),
        [format!("ok: snapshot {} (routes: {routes}, permits: {permits}, forbids: {forbids})", snapshot.digest)],
    );
    Ok(())
}

/// Builds a snapshot without touching any state.
pub fn load(config: &Path) -> Result<Snapshot> {
    Ok(Snapshot::build(config, &Sandbox::for_command(None)?, None, &mut Sources::default())?)
}
