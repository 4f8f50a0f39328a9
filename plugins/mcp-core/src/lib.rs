//! The Model Context Protocol over Streamable HTTP, revisions 2025-03-26 to 2026-07-28.
//! A protocol that rides on MCP adds its own rules as a [`Profile`].

mod error;
mod headers;
mod message;
mod method;
mod privacy;
mod reply;
mod request;
mod server_request;
mod tasks;
pub mod tools;
mod uri;

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{Context, Description, Halt, Handle, Plan, Question, Refusal, Release, Scrubbing, Shape};

pub use error::{Code, refuse};
pub use headers::{ACCEPT, METHOD_HEADER, REVISIONS, SESSION_HEADER, STATELESS, VERSION_HEADER};
pub use hornwork_jsonrpc as jsonrpc;
pub use message::{CAPABILITIES_KEY, Call, VERSION_KEY, fields};
pub use method::Method;
pub use reply::review;
pub use request::{describe, resource_question};

/// What a protocol on top of MCP decides for itself. The defaults are plain MCP.
pub trait Profile {
    /// What policy is asked about a call of this tool.
    fn tool(_: &Context, name: &str) -> Result<Question, Refusal> {
        Ok(tools::question(name))
    }

    /// What policy is asked about reading this resource, and the handle that the reader must own.
    fn resource(_: &Context, uri: &str) -> Result<(Question, Option<Handle>), Refusal> {
        Ok((resource_question(uri), None))
    }

    /// Adds to the plan for a request. The text comes back to [`Self::inspect`].
    fn refine(_: &Context, _: &Call, _: &mut Plan) -> Result<String, Halt> {
        Ok(String::new())
    }

    /// Adds to the review of a message from the server.
    fn inspect(_: &Context, _message: Value, _memo: &str, _: &mut Release) -> Result<(), Refusal> {
        Ok(())
    }
}

pub fn manifest(name: &str, version: &str) -> Description {
    let texts = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect();
    let content = [
        "content",
        "structuredContent",
        "isError",
        "resultType",
        "_meta",
        "description",
        "messages",
        "contents",
        "completion",
    ];
    Description {
        refusal_codes: texts(&Code::ALL.map(Code::name)),
        headers: texts(&headers::FORWARDED),
        reply_headers: texts(&[SESSION_HEADER, VERSION_HEADER, "allow"]),
        scrubbing: Scrubbing::Optional,
        on_demand: texts(&[&tools::ANNOTATION_FACTS[..], &["approvals"]].concat()),
        plain_reply: vec![
            Shape { pointer: String::new(), members: texts(&["jsonrpc", "id", "result"]) },
            Shape { pointer: "/result".to_owned(), members: texts(&content) },
        ],
        ..Description::new(name, version, include_str!("../policies/schema.cedarschema"))
    }
}
