//! `hornwork key`: the bearer keys of a running proxy.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::Output;
use super::admin::Access;
use crate::admin::keys::{KeyView, Order};
use crate::config::parse_duration;
use crate::domain::Name;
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
    /// Make a key, and print its token this once
    New {
        /// Whose it is: a peer in the configuration, or a new name
        peer: Name,
        /// An agent that it may call; may be repeated [default: the only one]
        #[arg(long, value_name = "ID")]
        agent: Vec<Name>,
        /// A new peer's compartment [default: that of the agent's configured callers]
        #[arg(long, value_name = "NAME")]
        compartment: Option<Name>,
        /// A new peer's role; may be repeated
        #[arg(long)]
        role: Vec<String>,
        /// How long it works, such as 12h or 90d [default: until revoked]
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        valid_for: Option<Duration>,
    },
    /// List the keys that you may see
    List,
    /// End a key for good, and its open streams with it
    Revoke { id: String },
}

pub async fn run(config: &Path, Arguments { access, command }: Arguments, output: Output) -> Result<()> {
    match command {
        Command::New { peer, agent, compartment, role, valid_for } => {
            let order = Order {
                peer: Some(peer),
                agents: agent,
                compartment,
                roles: role,
                expires: valid_for.map(|time| Timestamp::now() + time),
            };
            let key: KeyView = access.post(config, "/v1/keys", &order).await?;
            let [id, peer, compartment, agents, _] = row(&key);
            output.aside(&format!(
                "Key {id} lets {peer}, in compartment {compartment}, call {agents}. Its token is shown only now:"
            ));
            output.report(&key, key.token.clone());
        }
        Command::List => {
            let keys: Vec<KeyView> = access.get(config, "/v1/keys").await?;
            output.table(&keys, ["ID", "PEER", "COMPARTMENT", "AGENTS", "NOTE"], keys.iter().map(row));
        }
        Command::Revoke { id } => {
            let key: KeyView = access.post(config, &format!("/v1/keys/{}/revoke", path_segment(&id)), &()).await?;
            output.report(&key, [format!("{}, a key of {}, is revoked", key.id, key.peer)]);
        }
    }
    Ok(())
}

fn row(key: &KeyView) -> [String; 5] {
    let note = match key.expires {
        _ if key.revoked => "revoked".to_owned(),
        Some(end) if end < Timestamp::now() => "expired".to_owned(),
        Some(end) => format!("until {end:.0}"),
        None => String::new(),
    };
    let agents: Vec<_> = key.agents.iter().map(Name::to_string).collect();
    [
        key.id.to_string(),
        key.peer.to_string(),
        key.compartment.as_deref().unwrap_or("-").to_owned(),
        agents.join(","),
        note,
    ]
}
