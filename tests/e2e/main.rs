//! End-to-end tests: the real binary between a manager and a mock agent. Tags are made with serde_jcs,
//! which shares no code with the proxy.

#![cfg(test)]

mod approvals;
mod audit;
mod certificates;
mod commands;
mod components;
mod edges;
mod enrolment;
mod evidence;
mod files;
mod harness;
mod operations;
mod plugins;
mod policy;
mod refusals;
mod reload;
mod replay;
mod trust;
mod upstream;
mod websocket;
