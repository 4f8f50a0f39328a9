//! `hornwork approval`: requests that wait for a person.

use std::io::{IsTerminal, stdin};
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use uuid::Uuid;

use super::Output;
use super::admin::Access;
use crate::admin::approvals::{ApprovalView, Granting};
use crate::domain::Name;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    access: Access,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the approvals that you may see
    List,
    /// Show one, with its payload if you could grant it
    Show { id: Uuid },
    /// Show the payload and, at a terminal once you confirm, let it run once
    Grant {
        id: Uuid,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Refuse it, also after it was granted
    Deny { id: Uuid },
}

pub async fn run(config: &Path, Arguments { access, command }: Arguments, output: Output) -> Result<()> {
    let path = |id: Uuid, verb: &str| format!("/v1/approvals/{id}{verb}");
    let approval: ApprovalView = match command {
        Command::List => {
            let approvals: Vec<ApprovalView> = access.get(config, "/v1/approvals").await?;
            output.table(
                &approvals,
                ["ID", "STATE", "PEER", "AGENT", "ACTION", "WAITS FOR", "EXPIRES"],
                approvals.iter().map(row),
            );
            return Ok(());
        }
        Command::Show { id } => {
            let approval = access.get(config, &path(id, "")).await?;
            output.report(&approval, describe(&approval));
            return Ok(());
        }
        Command::Grant { id, yes } => {
            let shown: ApprovalView = access.get(config, &path(id, "")).await?;
            describe(&shown).iter().for_each(|line| output.say(line));
            if !yes && !output.json && shown.seen.is_some() && stdin().is_terminal() {
                output.say("Let this run once? [y/N]");
                let answer = stdin().lines().next().transpose()?.unwrap_or_default();
                ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "not granted");
            }
            let granted =
                access.post(config, &path(id, "/grant"), &Granting { seen: shown.seen.unwrap_or_default() }).await?;
            ApprovalView { payload: shown.payload, ..granted }
        }
        Command::Deny { id } => access.post(config, &path(id, "/deny"), &json!({})).await?,
    };
    let [id, state, .., waits_for, _] = row(&approval);
    output.report(
        &approval,
        [format!(
            "{id} is {state}{}",
            if state == "pending" { format!("; it waits for {waits_for}") } else { String::new() }
        )],
    );
    Ok(())
}

pub fn describe(approval: &ApprovalView) -> Vec<String> {
    let [id, state, peer, agent, action, waits_for, expires] = row(approval);
    let mut lines =
        vec![format!("approval   {id} ({state}, until {expires})"), format!("request    {peer} -> {agent}  {action}")];
    lines
        .extend(approval.grants.iter().map(|grant| format!("granted by {} for {}", grant.operator, grant.compartment)));
    lines.extend(approval.denied_by.iter().map(|operator| format!("denied by  {operator}")));
    lines.push(format!("waits for  {waits_for}"));
    lines.push(format!(
        "payload    {}",
        approval.payload.as_deref().unwrap_or("(not yours to grant, or lost in a restart)")
    ));
    lines
}

fn row(approval: &ApprovalView) -> [String; 7] {
    let waits_for: Vec<_> = approval.waiting_for.iter().map(Name::to_string).collect();
    [
        approval.id.to_string(),
        json!(approval.state).as_str().unwrap_or_default().to_owned(),
        approval.peer.to_string(),
        approval.agent.to_string(),
        approval.action.clone(),
        if waits_for.is_empty() { "-".to_owned() } else { waits_for.join(", ") },
        format!("{:.0}", approval.expires),
    ]
}
