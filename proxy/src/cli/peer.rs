//! `hornwork peer`: the callers of a running proxy.

use std::path::Path;

use anyhow::Result;

use super::Output;
use super::admin::Access;
use crate::admin::peers::{Order, PeerView};
use crate::snapshot::path_segment;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    access: Access,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the callers that you may see
    List,
    /// Refuse all that it sends, whatever its credential, and end its streams
    Quarantine(Change),
    /// Let a quarantined caller in again
    Release(Change),
}

#[derive(clap::Args)]
struct Change {
    id: String,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn run(config: &Path, Arguments { access, command }: Arguments, output: Output) -> Result<()> {
    let (verb, done, Change { id, reason }) = match command {
        Command::List => {
            let peers: Vec<PeerView> = access.get(config, "/v1/peers").await?;
            output.table(&peers, ["ID", "TRUST", "COMPARTMENT", "ROLES", "NOTE"], peers.iter().map(row));
            return Ok(());
        }
        Command::Quarantine(change) => ("quarantine", "quarantined", change),
        Command::Release(change) => ("release", "released", change),
    };
    let peer: Option<PeerView> =
        access.post(config, &format!("/v1/peers/{}/{verb}", path_segment(&id)), &Order { reason }).await?;
    output.report(&peer, [format!("{id} is {done}")]);
    Ok(())
}

fn row(peer: &PeerView) -> [String; 5] {
    let held = peer
        .quarantined_by
        .as_ref()
        .zip(peer.quarantined_since)
        .map(|(by, since)| format!("by {by}, since {since:.0}"));
    let compartment = peer.compartment.as_deref().unwrap_or("-");
    [
        peer.id.to_string(),
        peer.trust.name().to_owned(),
        compartment.to_owned(),
        peer.roles.join(","),
        held.unwrap_or_default(),
    ]
}
