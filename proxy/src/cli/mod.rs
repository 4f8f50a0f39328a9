//! The command line.

mod admin;
mod agent;
mod amp;
mod approval;
mod audit;
mod client;
mod demo;
mod evidence;
mod export;
mod key;
mod output;
mod peer;
mod pin;
mod plugin;
mod samp;
mod serve;
mod setup;

use std::num::NonZeroU8;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::output::Output;

/// An inline proxy that authenticates, judges and records every message to an AI agent
#[derive(Parser)]
#[command(name = "hornwork", version)]
struct Cli {
    /// The configuration file
    #[arg(long, global = true, default_value = "hornwork.toml", value_name = "FILE")]
    config: PathBuf,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Tour the proxy with sample agents, then keep serving
    Demo {
        /// Stop after the tour
        #[arg(long)]
        once: bool,
        /// Run only a sample agent, which does not sign, on this loopback address
        #[arg(long, value_name = "ADDR", conflicts_with = "once")]
        agent: Option<std::net::SocketAddr>,
    },
    /// Write a working set-up in front of one agent
    Init(setup::Init),
    /// Extend a set-up
    #[command(subcommand)]
    Route(setup::RouteCommand),
    /// Run the proxy
    Serve {
        /// Threads that serve requests [default: one for each core, up to 32]
        #[arg(long, value_name = "N")]
        workers: Option<NonZeroU8>,
        /// error, warn, info, debug or trace
        #[arg(long, default_value = "info", value_name = "LEVEL")]
        log_level: tracing::Level,
    },
    /// Load the configuration, keys, plugins and policies as `serve` would, and report what is wrong
    Check,
    /// Make the running proxy load its files again, and wait for the result
    Reload(admin::Access),
    /// Show what the running proxy serves, and whether its files differ
    Status(admin::Access),
    /// Look at agents, and change their trust
    Agent(agent::Arguments),
    /// Look at callers, and stop one
    Peer(peer::Arguments),
    /// Make, list and revoke bearer keys
    Key(key::Arguments),
    /// Look at requests that wait for a person, and decide them
    Approval(approval::Arguments),
    /// Act as an issuer of evidence
    #[command(subcommand)]
    Evidence(evidence::Command),
    /// Read and verify the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Pin an MCP server's tools
    #[command(subcommand)]
    Mcp(pin::Command),
    /// Make a key, and sign an AMP manifest or message
    #[command(subcommand)]
    Amp(amp::Command),
    /// Make, try, measure, inspect and sign plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Act as a SAMP manager
    #[command(subcommand)]
    Samp(samp::Command),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    run(cli, output).unwrap_or_else(|error| output.fail(&error))
}

fn run(cli: Cli, output: Output) -> Result<ExitCode> {
    let config = std::path::absolute(&cli.config)?;
    let runtime = crate::listener::runtime()?;
    let finished = runtime.block_on(async {
        match cli.command {
            Command::Demo { agent: Some(address), .. } => demo::run_agent(address, output).await?,
            Command::Demo { once, .. } => demo::run(once, output).await?,
            Command::Init(init) => setup::init(&init)?.report(output),
            Command::Route(setup::RouteCommand::Add(add)) => setup::add_route(&config, &add)?.report(output),
            Command::Serve { workers, log_level } => serve::serve(&config, workers, log_level, output).await?,
            Command::Check => serve::check(&config, output)?,
            Command::Reload(access) => admin::reload(&config, &access, output).await?,
            Command::Status(access) => admin::status(&config, &access, output).await?,
            Command::Agent(arguments) => agent::run(&config, arguments, output).await?,
            Command::Approval(arguments) => approval::run(&config, arguments, output).await?,
            Command::Peer(arguments) => peer::run(&config, arguments, output).await?,
            Command::Key(arguments) => key::run(&config, arguments, output).await?,
            Command::Mcp(pin::Command::Pin(pin)) => pin::run(&config, &pin, output).await?,
            Command::Amp(command) => amp::run(command, output)?,
            Command::Evidence(command) => evidence::run(command, output)?,
            Command::Audit(command) => audit::run(&config, command, output)?,
            Command::Plugin(command) => return plugin::run(&config, command, output).await,
            Command::Samp(samp::Command::Send(send)) => return samp::send(&config, send, output).await,
        }
        Ok(ExitCode::SUCCESS)
    });
    runtime.shutdown_background();
    finished
}
