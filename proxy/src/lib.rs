//! Hornwork: an inline proxy that judges every message on its way to an AI agent.
//!
//! Dependencies point one way: `cli` and `admin`, then `server`, `listener` and `reload`, then `pipeline`,
//! then `snapshot`, then the stages and stores, then `config` and `domain`. Start reading at `pipeline`.

pub mod cli;

mod admin;
mod approval;
mod audit;
mod caller;
mod config;
mod credential;
mod domain;
mod evidence;
mod guard;
mod listener;
mod lookup;
mod oauth;
mod pipeline;
mod plugin;
mod policy;
mod privacy;
mod registry;
mod reload;
mod replay;
mod route;
mod server;
mod snapshot;
mod store;
mod upstream;
