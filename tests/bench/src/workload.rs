//! What is sent and answered. A new workload is a row in [`WORKLOADS`].

use std::hash::{DefaultHasher, Hasher};

use crate::bearer::{self, Calls};
use crate::pdu::Payload;
use crate::samp;

pub struct Workload {
    pub name: &'static str,
    pub connections: u16,
    /// How many different payloads take turns.
    pub variants: u64,
    pub traffic: Traffic,
    /// A Cedar policy to add to those that `init` writes.
    pub policy: Option<&'static str>,
    /// Whether each request waits for the disk.
    pub durable: bool,
    /// Whether, meanwhile, another route's plugin spins to its time limit on every request.
    pub beside_spinner: bool,
}

pub enum Traffic {
    Signed(Pdus),
    Bearer(Calls),
}

pub struct Pdus {
    pub pdu_type: &'static str,
    /// How many agents enrol and then send to their manager. Without a fleet, a manager sends to one agent.
    pub fleet: Option<u16>,
    /// Builds the payload of one variant.
    pub payload: fn(u64) -> Payload,
    /// In RFC 8785 form, because it is signed as written.
    pub reply_payload: &'static str,
}

pub static WORKLOADS: &[Workload] = &[
    row("mcp-call", Traffic::Bearer(bearer::TOOL_CALL)),
    row("mcp-call-stream", Traffic::Bearer(Calls { streams: true, ..bearer::TOOL_CALL })),
    Workload { variants: 16, ..row("mcp-call-64k", Traffic::Bearer(bearer::LARGE_TOOL_CALL)) },
    Workload {
        policy: Some(
            r#"forbid (principal, action == Mcp::Action::"tools/call", resource) when { context.tool like "*7" };"#,
        ),
        ..row("mcp-list-500", Traffic::Bearer(bearer::TOOL_LIST))
    },
    row("ammp-question", Traffic::Bearer(bearer::QUESTION)),
    row("amp-message", Traffic::Bearer(bearer::AMP_MESSAGE)),
    Workload { durable: true, ..row("a2a-stream", Traffic::Bearer(bearer::A2A_STREAM)) },
    row("query", Traffic::Signed(QUERY)),
    Workload { connections: 8, ..row("query-8", Traffic::Signed(QUERY)) },
    Workload { connections: 8, beside_spinner: true, ..row("query-8-beside-spinner", Traffic::Signed(QUERY)) },
    // No two rulings are alike here, so Cedar runs for every request.
    Workload {
        policy: Some(
            r#"forbid (principal, action == Samp::Action::"query", resource)
            when { context.fields.contains("model.api_key") || context.now < datetime("2020-01-01") };"#,
        ),
        ..row("query-timed-rule", Traffic::Signed(QUERY))
    },
    Workload { variants: 16, ..row("query-64k", Traffic::Signed(Pdus { payload: samp::large_query, ..QUERY })) },
    Workload {
        connections: 64,
        policy: Some(r#"permit (principal, action == Samp::Action::"exec", resource);"#),
        durable: true,
        ..row("exec", Traffic::Signed(EXEC))
    },
    // Neighbours, so that their rounds are interleaved.
    SMALL_FLEET,
    LARGE_FLEET,
];

pub const SMALL_FLEET: Workload = Workload { variants: 1, ..row("ping-1", Traffic::Signed(PING)) };
pub const LARGE_FLEET: Workload =
    Workload { variants: 1, ..row("ping-10000", Traffic::Signed(Pdus { fleet: Some(10_000), ..PING })) };

const QUERY: Pdus = Pdus {
    pdu_type: "query",
    fleet: None,
    payload: samp::query,
    reply_payload: r#"{"unknown":[],"values":{"system.status":"operational","system.uptime":86400}}"#,
};

const EXEC: Pdus = Pdus {
    pdu_type: "exec",
    fleet: None,
    payload: samp::exec,
    reply_payload: r#"{"output":{"reset":true},"result":"success"}"#,
};

const PING: Pdus = Pdus {
    pdu_type: "ping",
    fleet: Some(1),
    payload: |_| Payload::sorted("{}".to_owned()),
    reply_payload: r#"{"status":"operational"}"#,
};

const fn row(name: &'static str, traffic: Traffic) -> Workload {
    Workload { name, connections: 32, variants: 4096, traffic, policy: None, durable: false, beside_spinner: false }
}

impl Workload {
    pub fn fleet(&self) -> Option<u16> {
        match &self.traffic {
            Traffic::Signed(pdus) => pdus.fleet,
            Traffic::Bearer(_) => None,
        }
    }
}

/// The same `seed` gives the same order.
pub fn shuffled<T>(items: impl IntoIterator<Item = T>, seed: u64) -> Vec<T> {
    let mut numbered: Vec<(u64, T)> = (0..).zip(items).collect();
    numbered.sort_by_cached_key(|(index, _)| scramble(seed << 32 | *index));
    numbered.into_iter().map(|(_, item)| item).collect()
}

/// Looks random but is the same in every run, so that runs can be compared.
pub fn scramble(number: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write_u64(number);
    hasher.finish()
}
