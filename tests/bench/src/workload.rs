//! What is sent and answered. A new workload is a row in [`WORKLOADS`].
//!
//! Payloads must be in RFC 8785 form, because they are signed as written.

use std::hash::{DefaultHasher, Hasher};

pub struct Workload {
    pub name: &'static str,
    pub pdu_type: &'static str,
    pub connections: u16,
    /// How many different payloads take turns.
    pub variants: u64,
    /// Builds the payload of one variant.
    pub payload: fn(u64) -> String,
    pub reply_payload: &'static str,
    /// A Cedar policy to add to those that `init` writes.
    pub policy: Option<&'static str>,
    /// Whether each request waits for the disk.
    pub durable: bool,
}

pub static WORKLOADS: &[Workload] = &[
    QUERY,
    // No two rulings are alike here, so Cedar runs for every request.
    Workload {
        name: "query-timed-rule",
        policy: Some(
            r#"forbid (principal, action == Samp::Action::"query", resource)
               when { context.fields.contains("model.api_key") || context.now < datetime("2020-01-01") };"#,
        ),
        ..QUERY
    },
    Workload { name: "query-64k", variants: 16, payload: large_query, ..QUERY },
    Workload {
        name: "exec",
        pdu_type: "exec",
        connections: 64,
        variants: 4096,
        payload: exec,
        reply_payload: r#"{"output":{"reset":true},"result":"success"}"#,
        policy: Some(r#"permit (principal, action == Samp::Action::"exec", resource);"#),
        durable: true,
    },
];

const QUERY: Workload = Workload {
    name: "query",
    pdu_type: "query",
    connections: 32,
    variants: 4096,
    payload: query,
    reply_payload: r#"{"unknown":[],"values":{"system.status":"operational","system.uptime":86400}}"#,
    policy: None,
    durable: false,
};

const FIELDS: [&str; 16] = [
    "system.status",
    "system.uptime",
    "system.version",
    "system.last_seen",
    "system.log_level",
    "system.hostname",
    "system.platform",
    "system.started_at",
    "model.primary",
    "model.fallback",
    "model.provider",
    "model.context_window",
    "model.temperature",
    "model.max_tokens",
    "model.tokens_used",
    "model.last_error",
];

/// Brings a QUERY to about 500 bytes.
const FIELDS_PER_QUERY: usize = 11;

/// Leaves room for the envelope and the field list in a body of 64 KiB.
const FILLER_BYTES: usize = 64 * 1024 - 550;

fn query(variant: u64) -> String {
    format!(r#"{{"fields":[{}]}}"#, field_list(variant))
}

fn large_query(variant: u64) -> String {
    let mut members = Vec::new();
    let mut length = 0;
    for index in 0..u64::from(u16::MAX) {
        let number = scramble(variant << 32 | index) % 100_000;
        // Padding the names with zeros keeps them in canonical order.
        let member = match index % 4 {
            0 => format!(r#""m{index:05}":{number}"#),
            1 => format!(r#""m{index:05}":{}"#, number.is_multiple_of(2)),
            _ => format!(r#""m{index:05}":"v{number:x}""#),
        };
        length += member.len() + 1;
        if length > FILLER_BYTES {
            break;
        }
        members.push(member);
    }
    // SAMP §8.6: an unknown payload member is ignored, but the tag covers it.
    format!(r#"{{"context":{{{}}},"fields":[{}]}}"#, members.join(","), field_list(variant))
}

fn exec(variant: u64) -> String {
    format!(r#"{{"command":"session_reset","params":{{"session_id":"sess-{:016x}"}}}}"#, scramble(variant))
}

fn field_list(variant: u64) -> String {
    let mut fields: Vec<(u64, &str)> = (0u64..).zip(FIELDS).collect();
    fields.sort_by_key(|(index, _)| scramble(variant << 32 | *index));
    let quoted: Vec<String> = fields.iter().take(FIELDS_PER_QUERY).map(|(_, field)| format!(r#""{field}""#)).collect();
    quoted.join(",")
}

/// Looks random but is the same in every run, so that runs can be compared.
fn scramble(number: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write_u64(number);
    hasher.finish()
}
