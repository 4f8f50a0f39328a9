//! The demo's steps. Each shows what really came back, and the tour fails if that is not what it announced.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use hornwork_samp::pdu::Operation;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Stage;
use crate::cli::admin::Access;
use crate::cli::client::Client;
use crate::cli::samp::{Manager, Target};
use crate::cli::{Output, audit};
use crate::domain::Secret;
use crate::reload::Reloaded;
use crate::route::DECISION_HEADER;
use crate::upstream::Incoming;

const EXEC_PERMIT: &str = r#"@id("reset-sessions")
permit (principal, action == Samp::Action::"exec", resource)
when { context.command == "session_reset" };
"#;

/// A refusal's record is written just after it is sent.
const RECORD_WAIT: (u32, Duration) = (500, Duration::from_millis(10));

#[derive(Serialize)]
pub struct Step {
    title: &'static str,
    status: u16,
    reached_agent: bool,
    cause: Option<Value>,
    /// What the agent got, where the tour shows that.
    #[serde(skip_serializing_if = "Option::is_none")]
    arrived: Option<Value>,
}

pub struct Tour<'a> {
    pub stage: &'a Stage,
    output: Output,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Agent,
    ProxyOnly,
}

pub async fn run(stage: &Stage, output: Output) -> Result<Vec<Step>> {
    let mut tour = Tour { stage, output, steps: Vec::new() };
    let manager = tour.manager("samp")?;
    let fresh = |manager: &Manager, operation, payload: &Value| {
        manager.sign(operation, payload, Uuid::new_v4(), Timestamp::now())
    };
    let query = json!({"fields": ["system.status", "model.api_key"]});
    let exec = |session| json!({"command": "session_reset", "params": {"session_id": session}});

    let title = "A signed QUERY is allowed. The key in its reply is masked.";
    tour.step(title, &manager, fresh(&manager, Operation::Query, &query)?, 200, Reach::Agent).await?;

    let signed = fresh(&manager, Operation::Query, &query)?;
    let tampered = str::from_utf8(&signed)?.replace("system.status", "system.uptime");
    tour.step("A request is changed after signing.", &manager, tampered.into(), 401, Reach::ProxyOnly).await?;

    let id = Uuid::new_v4();
    let reset = manager.sign(Operation::Exec, &exec("sess-1"), id, Timestamp::now())?;
    let title = "An EXEC that the agent would run, but that no policy permits.";
    tour.step(title, &manager, reset.clone(), 403, Reach::ProxyOnly).await?;

    tour.edit_policy().await?;
    tour.step("The same EXEC, after the edit.", &manager, reset.clone(), 200, Reach::Agent).await?;
    tour.step("A retry gets the first reply, without a second run.", &manager, reset, 200, Reach::ProxyOnly).await?;

    let replayed = manager.sign(Operation::Exec, &exec("sess-2"), id, Timestamp::now())?;
    tour.step("Its id is replayed on another EXEC.", &manager, replayed, 409, Reach::ProxyOnly).await?;

    let crossing = tour.manager("payments")?;
    let title = "A valid key and a permit, but payments is in another compartment.";
    tour.step(title, &crossing, fresh(&crossing, Operation::Query, &query)?, 403, Reach::ProxyOnly).await?;

    super::fleet_tour::run(&mut tour).await?;
    super::guild_tour::run(&mut tour).await?;
    super::planner_tour::run(&mut tour).await?;

    output.say("");
    output.say("Every one of these is in the hash-chained audit log:");
    audit::describe(&audit::verify(&stage.config, &audit::Verify::default())?)
        .iter()
        .for_each(|line| tour.detail(line));
    Ok(tour.steps)
}

impl Tour<'_> {
    fn manager(&self, route: &str) -> Result<Manager> {
        Manager::new(&self.stage.config, &Target { route: Some(route.to_owned()), ..Target::default() })
    }

    /// Returns the payload that came back.
    pub async fn step(
        &mut self,
        title: &'static str,
        manager: &Manager,
        request: Bytes,
        status: u16,
        reach: Reach,
    ) -> Result<Value> {
        self.announce(title);
        let seen = self.stage.requests_seen();
        let answer = manager.post(request).await?;
        let reached_agent = self.stage.requests_seen() > seen;
        let at = |pointer| answer.reply.pointer(pointer).unwrap_or(&Value::Null);
        let mut cause = None;
        match (at("/payload/error/code").as_str(), at("/payload/error/decision_id").as_str()) {
            (Some(code), Some(decision)) => {
                let record = self.record(decision).await?;
                let field = |name| record.get(name).map(|value| format!(" {name}={value}")).unwrap_or_default();
                self.detail(&format!("sender    {} {code}", answer.status));
                self.detail(&format!("audit    {}{}", field("cause"), field("rules")));
                cause = record.get("cause").cloned();
            }
            _ => self.detail(&format!("sender    {} {}", answer.status, at("/payload"))),
        }
        self.detail(if reached_agent { "receiver  got it" } else { "receiver  got nothing" });
        ensure!(
            answer.status == status && reached_agent == (reach == Reach::Agent),
            "that is not what should have happened"
        );
        self.steps.push(Step { title, status: answer.status, reached_agent, cause, arrived: None });
        Ok(at("/payload").clone())
    }

    pub fn announce(&self, title: &str) {
        self.output.say("");
        self.output.say(&format!("{}. {title}", self.steps.len() + 1));
    }

    /// Ends a step that was taken with a bearer token.
    pub async fn conclude(&mut self, title: &'static str, reply: &Incoming, arrived: Option<Value>) -> Result<()> {
        let decision = reply.headers.get(DECISION_HEADER).context("the reply names no decision")?.to_str()?;
        let cause = self.record(decision).await?.get("cause").cloned();
        self.steps.push(Step {
            title,
            status: reply.status.as_u16(),
            reached_agent: arrived.is_some(),
            cause,
            arrived,
        });
        Ok(())
    }

    pub fn anonymous(&self, route: &str) -> Result<Client> {
        Client::new(&format!("{}/{route}", self.stage.url), Some(&self.stage.config.with_file_name("tls/ca.pem")))
    }

    pub fn client(&self, route: &str, token: &Secret) -> Result<Client> {
        self.anonymous(route)?.with_token(token)
    }

    async fn edit_policy(&self) -> Result<()> {
        fs::write(self.stage.config.with_file_name("policies/exec.cedar"), EXEC_PERMIT)?;
        let reloaded: Reloaded = Access::default().post(&self.stage.config, "/v1/reload", &()).await?;
        let what = format!("The operator writes policies/exec.cedar, and snapshot {} goes live:", reloaded.snapshot);
        self.aside(&what, EXEC_PERMIT.lines().map(str::to_owned));
        Ok(())
    }

    async fn record(&self, decision: &str) -> Result<Value> {
        let (tries, pause) = RECORD_WAIT;
        for _ in 0..tries {
            match audit::find(&self.stage.config, decision)?.pop() {
                Some(record) => return Ok(record),
                None => tokio::time::sleep(pause).await,
            }
        }
        bail!("decision {decision} has no audit record")
    }

    /// Tells of something that happens between steps.
    pub fn aside(&self, what: &str, details: impl IntoIterator<Item = String>) {
        self.output.say("");
        self.output.say(&format!("   {what}"));
        details.into_iter().for_each(|line| self.detail(&line));
    }

    pub fn detail(&self, line: &str) {
        self.output.say(&format!("     {line}"));
    }
}
