//! Calls whose credential is a bearer token.

use crate::workload::{scramble, shuffled};

/// Stands where each request's own id goes, in a request and in its reply.
pub const ID: &str = "@ID@";
/// Stands where the time goes.
pub const NOW: &str = "@NOW@";

pub struct Calls {
    pub protocol: &'static str,
    /// For the route's `settings` table.
    pub settings: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// Builds one variant. Its first member `id` holds the request's id.
    pub request: fn(u64) -> String,
    /// The reply, or each event of it.
    pub reply: fn() -> Vec<String>,
    pub streams: bool,
    /// What the upstream answers to a GET.
    pub card: &'static str,
    /// Every reply must hold this.
    pub expected: &'static str,
    /// What must not get through Hornwork, in either direction.
    pub withheld: Option<&'static str>,
}

const MCP_HEADERS: &[(&str, &str)] =
    &[("accept", "application/json, text/event-stream"), ("mcp-protocol-version", "2025-11-25")];

pub const TOOL_CALL: Calls = Calls {
    protocol: "mcp",
    settings: "",
    headers: MCP_HEADERS,
    request: |variant| {
        let arguments = format!(
            r#"{{"query":"{}","limit":{},"cursor":"{:016x}"}}"#,
            prose(variant, 46),
            variant % 50,
            scramble(variant)
        );
        call(&format!("search_{}", variant % 8), &arguments)
    },
    reply: || vec![result(r#"{"content":[{"type":"text","text":"Three documents match."}],"isError":false}"#)],
    streams: false,
    card: "",
    expected: "Three documents match.",
    withheld: None,
};

pub const LARGE_TOOL_CALL: Calls = Calls {
    request: |variant| {
        let members = shuffled(0..3600, variant)
            .into_iter()
            .map(|index: u64| format!(r#""m{index:05}":"v{:05x}""#, scramble(variant << 32 | index) >> 44));
        call("store", &format!("{{{}}}", members.collect::<Vec<_>>().join(",")))
    },
    ..TOOL_CALL
};

pub const TOOL_LIST: Calls = Calls {
    request: |_| format!(r#"{{"jsonrpc":"2.0","id":"{ID}","method":"tools/list"}}"#),
    reply: || {
        let schema = r#"{"type":"object","properties":{"query":{"type":"string"},"limit":{"type":"integer"}},"required":["query"]}"#;
        let tools = (0..500).map(|number| {
            format!(r#"{{"name":"tool_{number}","description":"{}","inputSchema":{schema}}}"#, prose(number, 20))
        });
        vec![result(&format!(r#"{{"tools":[{}]}}"#, tools.collect::<Vec<_>>().join(",")))]
    },
    expected: r#""tool_499""#,
    withheld: Some(r#""tool_17""#),
    ..TOOL_CALL
};

/// One question in four has an address in it.
pub const QUESTION: Calls = Calls {
    protocol: "ammp",
    settings: "rates = { ask_mentor = { count = 1000000, seconds = 1 } }",
    request: |variant| {
        let detail = if variant % 4 == 0 { format!("user{variant}@corp-mail.net") } else { prose(!variant, 3) };
        let question = format!("{} {detail} {}?", prose(variant, 24), prose(variant << 16, 20));
        call("ammp_ask_mentor", &format!(r#"{{"question":"{question}","contextHint":"OAuth callback"}}"#))
    },
    reply: || {
        let answer = r#"{"answer":"Register the exact redirect URI, and retry with backoff.","confidence":"high"}"#;
        vec![result(&format!(
            r#"{{"content":[{{"type":"text","text":{}}}],"structuredContent":{answer}}}"#,
            serde_json::Value::from(answer)
        ))]
    },
    card: r#"{"name":"mentor","url":"https://mentor.example/","ammp":{"version":"1","tracks":["mentoring"],
        "mentoring":{"askMentorAvailable":true,"askMentorMode":"synchronous","escalateToHumanAvailable":true},
        "privacyPosture":{"mentoringRetentionPolicy":"no-retention","crossCompartmentEscalation":"prohibited"},"bindings":["mcp"]}}"#,
    expected: "exact redirect URI",
    withheld: Some("@corp-mail.net"),
    ..TOOL_CALL
};

pub const AMP_MESSAGE: Calls = Calls {
    protocol: "amp",
    settings: "",
    headers: &[],
    request: |variant| {
        let (intent, topic) = (prose(variant, 40), prose(!variant, 3));
        format!(
            r#"{{"amp":"1.0","id":"{ID}","from":{{"id":"client","type":"agent"}},"to":"agent.example","type":"query","intent":"{intent}","context":{{"topic":"{topic}"}},"trust":{{"level":"read-only"}},"timestamp":"{NOW}"}}"#
        )
    },
    reply: || {
        vec![format!(
            r#"{{"amp":"1.0","id":"reply-{ID}","in_reply_to":"{ID}","from":{{"id":"agent.example"}},"status":"ok","result":"Three documents match.","timestamp":"{NOW}"}}"#
        )]
    },
    card: r#"{"amp":"1.0","id":"agent.example","name":"agent","capabilities":[],"endpoints":{}}"#,
    ..TOOL_CALL
};

/// A task, eight pieces of its artifact, and its end.
pub const A2A_STREAM: Calls = Calls {
    protocol: "a2a",
    headers: &[("accept", "text/event-stream"), ("a2a-version", "1.0")],
    request: |variant| {
        let message =
            format!(r#"{{"messageId":"m{variant}","role":"ROLE_USER","parts":[{{"text":"{}"}}]}}"#, prose(variant, 50));
        format!(r#"{{"jsonrpc":"2.0","id":"{ID}","method":"SendStreamingMessage","params":{{"message":{message}}}}}"#)
    },
    reply: || {
        let ids = format!(r#""taskId":"{ID}","contextId":"{ID}""#);
        let task =
            format!(r#"{{"task":{{"id":"{ID}","contextId":"{ID}","status":{{"state":"TASK_STATE_WORKING"}}}}}}"#);
        let pieces = (0..8).map(|piece| {
            let artifact = format!(r#"{{"artifactId":"answer","parts":[{{"text":"{}"}}]}}"#, prose(piece, 12));
            format!(r#"{{"artifactUpdate":{{{ids},"artifact":{artifact},"append":true}}}}"#)
        });
        let end = format!(r#"{{"statusUpdate":{{{ids},"status":{{"state":"TASK_STATE_COMPLETED"}}}}}}"#);
        [task].into_iter().chain(pieces).chain([end]).map(|event| result(&event)).collect()
    },
    streams: true,
    card: r#"{"name":"agent","version":"1","capabilities":{"streaming":true},"skills":[],
        "supportedInterfaces":[{"url":"https://agent.example/agent","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}"#,
    expected: "TASK_STATE_COMPLETED",
    ..TOOL_CALL
};

const WORDS: [&str; 32] = [
    "deploy",
    "callback",
    "fails",
    "after",
    "the",
    "token",
    "refresh",
    "when",
    "workers",
    "restart",
    "and",
    "queue",
    "latency",
    "rises",
    "above",
    "250ms",
    "version",
    "2.4.1",
    "of",
    "our",
    "gateway",
    "returns",
    "503",
    "during",
    "rollout",
    "should",
    "we",
    "retry",
    "schema",
    "migration",
    "timeout",
    "cluster",
];

pub fn prose(seed: u64, words: u64) -> String {
    let chosen = (0..words).filter_map(|index| WORDS.get((scramble(scramble(seed) ^ index) % 32) as usize).copied());
    chosen.collect::<Vec<_>>().join(" ")
}

fn call(tool: &str, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":"{ID}","method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    )
}

fn result(result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":"{ID}","result":{result}}}"#)
}
