//! What is sent and answered. A new workload is a row in [`WORKLOADS`].

use std::hash::{DefaultHasher, Hasher};

use crate::pdu::Payload;

pub struct Workload {
    pub name: &'static str,
    pub pdu_type: &'static str,
    pub connections: u16,
    /// How many agents enrol and then send to their manager. Without a fleet, a manager sends to one agent.
    pub fleet: Option<u16>,
    /// How many different payloads take turns.
    pub variants: u64,
    /// Builds the payload of one variant.
    pub payload: fn(u64) -> Payload,
    /// In RFC 8785 form, because it is signed as written.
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
        fleet: None,
        variants: 4096,
        payload: exec,
        reply_payload: r#"{"output":{"reset":true},"result":"success"}"#,
        policy: Some(r#"permit (principal, action == Samp::Action::"exec", resource);"#),
        durable: true,
    },
    // Neighbours, so that their rounds are interleaved.
    SMALL_FLEET,
    LARGE_FLEET,
];

pub const SMALL_FLEET: Workload = Workload {
    name: "ping-1",
    pdu_type: "ping",
    connections: 32,
    fleet: Some(1),
    variants: 1,
    payload: |_| Payload::sorted("{}".to_owned()),
    reply_payload: r#"{"status":"operational"}"#,
    policy: None,
    durable: false,
};

pub const LARGE_FLEET: Workload = Workload { name: "ping-10000", fleet: Some(10_000), ..SMALL_FLEET };

const QUERY: Workload = Workload {
    name: "query",
    pdu_type: "query",
    connections: 32,
    fleet: None,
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

/// The same `seed` gives the same order.
pub fn shuffled<T>(items: impl IntoIterator<Item = T>, seed: u64) -> Vec<T> {
    let mut numbered: Vec<(u64, T)> = (0..).zip(items).collect();
    numbered.sort_by_cached_key(|(index, _)| scramble(seed << 32 | *index));
    numbered.into_iter().map(|(_, item)| item).collect()
}

fn query(variant: u64) -> Payload {
    Payload::sorted(format!(r#"{{"fields":[{}]}}"#, field_list(variant)))
}

fn large_query(variant: u64) -> Payload {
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
    let text =
        |members: &[String]| format!(r#"{{"context":{{{}}},"fields":[{}]}}"#, members.join(","), field_list(variant));
    // Members that arrive sorted would spare the proxy most of the work of sorting them.
    Payload { canonical: text(&members), wire: text(&shuffled(members, variant)) }
}

fn exec(variant: u64) -> Payload {
    let session = scramble(variant);
    Payload::sorted(format!(r#"{{"command":"session_reset","params":{{"session_id":"sess-{session:016x}"}}}}"#))
}

fn field_list(variant: u64) -> String {
    let fields = shuffled(FIELDS, variant);
    let quoted: Vec<String> = fields.iter().take(FIELDS_PER_QUERY).map(|field| format!(r#""{field}""#)).collect();
    quoted.join(",")
}

/// Looks random but is the same in every run, so that runs can be compared.
fn scramble(number: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write_u64(number);
    hasher.finish()
}
