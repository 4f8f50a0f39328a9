//! Agents that enrol with a manager through the proxy (SAMP §8.2.2).

use crate::pdu::{Payload, Sender, Template};

pub const DISCOVER: &str = "discover";

/// The manager's answer to every DISCOVER.
pub const TRUSTED: &str = r#"{"manager_version":"0.1","state":"trusted"}"#;

/// The rest of the profile, after Appendix C. In RFC 8785 form, because it is signed as written.
const PROFILE: &str = concat!(
    r#""agent_type":"benchmark","agent_version":"1.0.0","autonomy_class":"operational-readonly","#,
    r#""config_policy":{"audit":true,"enabled":false,"writable_fields":[]},"#,
    r#""deployment":{"endpoint_model":"sidecar","evidence_path_survives_failure":true,"#,
    r#""independently_enforceable_operations":[],"management_path_survives_failure":true,"#,
    r#""shared_failure_domain":true,"shared_host":true,"shared_process":false},"#,
    r#""exec_policy":{"allowed_commands":[],"audit":true,"enabled":false},"#,
    r#""name":"Benchmark agent","profile_version":"0.1","#,
    r#""system":{"last_seen":"2026-08-14T09:00:00Z","status":"operational","uptime":86400,"version":"1.0.0"}"#,
);

/// Padded, so that a request is as long in a small fleet as in a large one.
pub fn agent_id(number: u16) -> String {
    format!("agent-{number:05}")
}

pub fn discover(agent: &Sender) -> Template {
    let profile = format!(r#"{{"agent_id":"{}",{PROFILE}}}"#, agent.agent_id);
    let payload = format!(r#"{{"capabilities":["query"],"endpoint":"http://127.0.0.1:1/samp","profile":{profile}}}"#);
    Template::request(agent, &Payload::sorted(payload))
}
