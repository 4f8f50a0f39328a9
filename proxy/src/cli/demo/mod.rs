//! `demo`: sample agents behind the real proxy, set up by the real `init`.

mod agent;
mod fleet_tour;
mod guild;
mod guild_tour;
mod listen;
mod planner;
mod planner_tour;
mod tour;

use std::fs;
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::json;

use self::agent::{SampleAgent, Unsigned};
use self::guild::Guild;
use self::planner::Planner;
use super::Output;
use super::admin::read_secret;
use super::evidence::{issuer_table, make_key};
use super::serve::start_logging;
use super::setup::{self, AddRoute, Created, Init};
use crate::credential::Signer;
use crate::domain::{KeyedHash, Secret};
use crate::server::Server;

/// A key lets the manager name the agent in the other compartment, so that it is policy that refuses.
const CROSSING_KEY: &str = r#"
[keys.manager-payments]
peer = "manager"
agents = ["payments"]
secret_file = "secrets/manager-payments.secret"
"#;

/// With this, it is the tier table alone that holds strangers back.
const OPEN_DELEGATION: &str = r#"
[[grants]]
from = "public"
to = "default"
actions = ["Amp::delegate"]
"#;

const DEPLOYER_SECRET: &str = "secrets/fleet/deployer.agent";
const ISSUER_KEY: &str = "secrets/verifier.key";

struct Stage {
    config: PathBuf,
    helpdesk: Arc<SampleAgent>,
    payments: Arc<SampleAgent>,
    /// The fleet's manager, and the one agent that will enrol with it.
    manager: Arc<SampleAgent>,
    deployer: Arc<SampleAgent>,
    mentor: Arc<Guild>,
    reviewer: Arc<Guild>,
    planner: Arc<Planner>,
    url: String,
}

pub async fn run(once: bool, output: Output) -> Result<()> {
    start_logging(tracing::Level::WARN);
    let folder = tempfile::Builder::new().prefix("hornwork-demo-").tempdir()?;
    let mut stage = Stage::build(folder.path()).await?;
    let mut server = Server::start(&stage.config, 1)?;
    stage.url.clone_from(&server.url);
    let config = stage.config.display();
    output.say(&format!(
        "Hornwork is on {}, before sample agents: two for SAMP, a SAMP fleet, an AMMP mentor and reviewer, and one for AMP.",
        server.url
    ));
    let toured = tour::run(&stage, output).await;
    if let Ok(steps) = &toured {
        output.report(&json!({"url": server.url, "config": stage.config, "steps": steps}), []);
    }
    if toured.is_ok() && !once {
        let program = std::env::current_exe()?;
        output.say("");
        output.say("Still serving; Ctrl-C stops it and removes the set-up. In another terminal, try:");
        for verb in ["samp send --route samp query system.status model.primary", "agent list", "audit tail", "status"] {
            output.say(&format!("  {} --config {config} {verb}", program.display()));
        }
        output.say(&format!("or edit the policies in {}.", stage.config.with_file_name("policies").display()));
        server.run().await;
    }
    server.stop().await;
    toured.map(drop)
}

pub async fn run_agent(address: SocketAddr, output: Output) -> Result<()> {
    let agent = listen::start_on(address, "/", |url| Unsigned(SampleAgent::new(url), output)).await?;
    output.report(&json!({"url": agent.0.url}), [format!("A sample agent is on {}; Ctrl-C stops it.", agent.0.url)]);
    std::future::pending().await
}

impl Stage {
    async fn build(folder: &Path) -> Result<Self> {
        let (helpdesk, payments) = (SampleAgent::start().await?, SampleAgent::start().await?);
        let flags = |id: &str, agent: &SampleAgent| {
            let profile = folder.join(format!("{id}.toml"));
            fs::write(&profile, include_str!("../../../templates/demo-profile.toml").replace("{agent}", id))?;
            anyhow::Ok([
                "--protocol=samp".into(),
                format!("--upstream={}", agent.url),
                format!("--profile={}", profile.display()),
            ])
        };
        let place =
            ["init", &folder.to_string_lossy(), "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"].map(str::to_owned);
        let first = setup::init(&Init::try_parse_from(place.into_iter().chain(flags("helpdesk", &helpdesk)?))?)?;
        let name = ["add", "payments", "--compartment=finance"].map(str::to_owned);
        let second = setup::add_route(
            &first.config,
            &AddRoute::try_parse_from(name.into_iter().chain(flags("payments", &payments)?))?,
        )?;
        give_secret(&helpdesk, &first)?;
        give_secret(&payments, &second)?;
        let (manager, deployer) = (SampleAgent::start().await?, SampleAgent::start().await?);
        let fleet =
            ["add", "fleet", "--protocol=samp", "--fleet", "--upstream", &manager.url, "--endpoint", &deployer.url];
        give_secret(&manager, &setup::add_route(&first.config, &AddRoute::try_parse_from(fleet)?)?)?;
        let secret = Secret::generate()?;
        secret.save(&folder.join(DEPLOYER_SECRET))?;
        deployer.signer.get_or_init(|| Signer { hash: KeyedHash::new(&secret), key_id: None });
        let (mentor, reviewer) = (Guild::start("mentoring").await?, Guild::start("review").await?);
        for (name, guild) in [("mentor", &mentor), ("reviewer", &reviewer)] {
            setup::add_route(
                &first.config,
                &AddRoute::try_parse_from(["add", name, "--protocol=ammp", "--upstream", &guild.url])?,
            )?;
        }
        let planner = Planner::start().await?;
        let flags = ["add", "planner", "--protocol=amp", "--allow-anonymous", "--upstream", &planner.url];
        setup::add_route(&first.config, &AddRoute::try_parse_from(flags)?)?;
        fs::write(
            &first.config,
            fs::read_to_string(&first.config)?.replacen("terms = []", r#"terms = ["Falcon", "Dana"]"#, 1),
        )?;
        let issuer = issuer_table("verifier", &make_key(&folder.join(ISSUER_KEY))?);
        Secret::generate()?.save(&folder.join("secrets/manager-payments.secret"))?;
        fs::File::options()
            .append(true)
            .open(&first.config)?
            .write_all(format!("{CROSSING_KEY}{OPEN_DELEGATION}\n{issuer}").as_bytes())?;
        Ok(Self {
            config: first.config,
            helpdesk,
            payments,
            manager,
            deployer,
            mentor,
            reviewer,
            planner,
            url: String::new(),
        })
    }

    fn requests_seen(&self) -> usize {
        [&self.helpdesk, &self.payments, &self.manager, &self.deployer].iter().map(|agent| agent.requests()).sum()
    }
}

fn give_secret(agent: &SampleAgent, route: &Created) -> Result<()> {
    let secret = read_secret(route.credential.upstream_secret_file.as_deref().context("the route is unsigned")?)?;
    agent.signer.get_or_init(|| Signer { hash: KeyedHash::new(&secret), key_id: None });
    Ok(())
}
