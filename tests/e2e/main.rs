//! End-to-end tests: the real binary between a caller and a mock upstream. Tags are made with serde_jcs,
//! which shares no code with the proxy.

#![cfg(test)]

mod ammp;
mod approvals;
mod audit;
mod callers;
mod certificates;
mod commands;
mod components;
mod edges;
mod enrolment;
mod evidence;
mod files;
mod harness;
mod mcp;
mod mistakes;
mod oauth;
mod operations;
mod plugins;
mod policy;
mod refusals;
mod reload;
mod replay;
mod trust;
mod upstream;
mod websocket;
