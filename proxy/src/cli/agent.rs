//! `hornwork agent`: the registry of a running proxy.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::Output;
use super::admin::Access;
use crate::admin::agents::{AgentView, Command as Order};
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
    /// List the agents that you may see
    List,
    /// Show one, with its profile and any change that waits for approval
    Show { id: String },
    /// Trust a pending agent, or accept its changed profile
    Approve(Change),
    /// Refuse a pending agent, or drop its changed profile
    Reject(Change),
    /// Leave it only what reads or reports, at once
    Quarantine(Change),
    /// Trust a quarantined agent again
    Release(Change),
    /// End all trust in it, and close its WebSockets
    Revoke(Change),
    /// Remove it from the registry, so that it can enrol anew
    Forget(Change),
}

#[derive(clap::Args)]
struct Change {
    id: String,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Act only if the profile awaiting a decision still has this digest, from `agent show`
    #[arg(long, value_name = "DIGEST")]
    profile: Option<String>,
}

pub async fn run(config: &Path, Arguments { access, command }: Arguments, output: Output) -> Result<()> {
    let (verb, Change { id, reason, profile }) = match command {
        Command::List => {
            let agents: Vec<AgentView> = access.get(config, "/v1/agents").await?;
            output.table(&agents, ["ID", "TRUST", "COMPARTMENT", "FLEET", "CLASS", "NOTE"], agents.iter().map(row));
            return Ok(());
        }
        Command::Show { id } => {
            let agent: AgentView = access.get(config, &format!("/v1/agents/{}", path_segment(&id))).await?;
            output.report(&agent, format!("{:#}", json!(agent)).lines().map(str::to_owned));
            return Ok(());
        }
        Command::Approve(change) => ("approve", change),
        Command::Reject(change) => ("reject", change),
        Command::Quarantine(change) => ("quarantine", change),
        Command::Release(change) => ("release", change),
        Command::Revoke(change) => ("revoke", change),
        Command::Forget(change) => ("forget", change),
    };
    let path = format!("/v1/agents/{}/{verb}", path_segment(&id));
    let agent: Option<AgentView> = access.post(config, &path, &Order { reason, profile }).await?;
    let line = match &agent {
        Some(agent) => {
            let class = agent.autonomy_class.as_deref().map(|class| format!(", as {class}")).unwrap_or_default();
            format!("{} is {}{class}", agent.id, agent.trust.name())
        }
        None => format!("{id} is forgotten"),
    };
    output.report(&agent, [line]);
    Ok(())
}

fn row(agent: &AgentView) -> [String; 6] {
    let notes = [
        (agent.proposed.is_some(), "changed profile waits"),
        (!agent.configured && !agent.authenticated, "unauthenticated"),
        (agent.endpoint_allowed == Some(false), "endpoint not allowed"),
    ];
    let notes: Vec<_> = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect();
    let cells = [
        Some(&*agent.id),
        Some(agent.trust.name()),
        agent.compartment.as_deref(),
        agent.fleet.as_deref(),
        agent.autonomy_class.as_deref(),
    ];
    let [id, trust, compartment, fleet, class] = cells.map(|cell| cell.unwrap_or("-").to_owned());
    [id, trust, compartment, fleet, class, notes.join(", ")]
}
