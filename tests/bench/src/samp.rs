//! SAMP payloads.

use crate::pdu::Payload;
use crate::workload::{scramble, shuffled};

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

pub fn query(variant: u64) -> Payload {
    Payload::sorted(format!(r#"{{"fields":[{}]}}"#, field_list(variant)))
}

pub fn large_query(variant: u64) -> Payload {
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

pub fn exec(variant: u64) -> Payload {
    let session = scramble(variant);
    Payload::sorted(format!(r#"{{"command":"session_reset","params":{{"session_id":"sess-{session:016x}"}}}}"#))
}

fn field_list(variant: u64) -> String {
    let fields = shuffled(FIELDS, variant);
    let quoted: Vec<String> = fields.iter().take(FIELDS_PER_QUERY).map(|field| format!(r#""{field}""#)).collect();
    quoted.join(",")
}
