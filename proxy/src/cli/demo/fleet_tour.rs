//! The tour's second half: enrolment, evidence, an approval and a quarantine.

use anyhow::{Context, Result};
use clap::Parser;
use hornwork_samp::pdu::Operation;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::tour::{Reach, Tour};
use super::{DEPLOYER_SECRET, ISSUER_KEY};
use crate::admin::agents::{AgentView, Command};
use crate::admin::approvals::{ApprovalView, Granting};
use crate::cli::admin::Access;
use crate::cli::approval::describe;
use crate::cli::evidence::{Claims, mint};
use crate::cli::samp::{Manager, Target};
use crate::config::toml_to_json;

const AGENT: &str = "deployer";

pub async fn run(tour: &mut Tour<'_>) -> Result<()> {
    let (stage, access, now) = (tour.stage, Access::default(), Timestamp::now);
    let (config, file) = (&stage.config, |name| stage.config.with_file_name(name));
    let named = || Target { agent_id: Some(AGENT.to_owned()), ..Target::default() };
    let url = Some(format!("{}/fleet", stage.url));
    let agent = Manager::new(
        config,
        &Target { url, secret_file: Some(file(DEPLOYER_SECRET)), ca_file: Some(file("tls/ca.pem")), ..named() },
    )?;
    let manager = Manager::new(config, &Target { route: Some("fleet".to_owned()), ..named() })?;

    let profile = include_str!("../../../templates/demo-profile.toml")
        .replace("{agent}", AGENT)
        .replace("operational-write", "critical-write");
    let discover =
        json!({"profile": toml_to_json(&profile.parse::<toml::Table>()?.into()), "endpoint": stage.deployer.url});
    let title = "A critical-write agent, deployer, enrols. Its manager is told the proxy's URL, not the agent's.";
    tour.step(title, &agent, agent.sign(Operation::Discover, &discover, Uuid::new_v4(), now())?, 200, Reach::Agent)
        .await?;

    let exec = |session: &str| json!({"command": "session_reset", "params": {"session_id": session}});
    let fresh = |payload: &Value| manager.sign(Operation::Exec, payload, Uuid::new_v4(), now());
    let title = "For such an agent a permit is not enough. The refusal carries a challenge.";
    let refusal = tour.step(title, &manager, fresh(&exec("sess-3"))?, 403, Reach::ProxyOnly).await?;

    let (id, key) = (Uuid::new_v4(), file(ISSUER_KEY));
    let claims = Claims::try_parse_from([
        "mint",
        "--key",
        &key.to_string_lossy(),
        "--challenge",
        member(&refusal, "challenge_ref")?,
    ])?;
    let mut payload: Map<_, _> = serde_json::from_value(exec("sess-3"))?;
    payload.insert(
        "runtime_evidence".to_owned(),
        mint(&manager.draft(Operation::Exec, &exec("sess-3"), id, now())?, &claims)?,
    );
    let title = "A verifier signs for that very request and challenge, and it runs.";
    tour.step(title, &manager, manager.sign(Operation::Exec, &payload.into(), id, now())?, 200, Reach::Agent).await?;

    let title = "Another EXEC comes with no evidence. A person's approval would do too.";
    let refusal = tour.step(title, &manager, fresh(&exec("sess-4"))?, 403, Reach::ProxyOnly).await?;
    let path = format!("/v1/approvals/{}", member(&refusal, "approval_id")?);
    let shown: ApprovalView = access.get(config, &path).await?;
    tour.aside("The operator runs `hornwork approval grant`, and sees:", describe(&shown));
    let _: ApprovalView =
        access.post(config, &format!("{path}/grant"), &Granting { seen: shown.seen.unwrap_or_default() }).await?;
    tour.step("Sent again, it runs, once.", &manager, fresh(&exec("sess-4"))?, 200, Reach::Agent).await?;

    let reason = Command { reason: Some("part of the tour".to_owned()), profile: None };
    let agent: AgentView = access.post(config, &format!("/v1/agents/{AGENT}/quarantine"), &reason).await?;
    tour.aside(
        "The operator runs `hornwork agent quarantine deployer`:",
        [format!("{} is {}", agent.id, agent.trust.name())],
    );
    tour.step("Now no evidence or approval would help.", &manager, fresh(&exec("sess-5"))?, 403, Reach::ProxyOnly)
        .await?;
    Ok(())
}

fn member<'a>(refusal: &'a Value, name: &str) -> Result<&'a str> {
    refusal
        .get("error")
        .and_then(|error| error.get(name)?.as_str())
        .with_context(|| format!("the refusal has no {name}"))
}
