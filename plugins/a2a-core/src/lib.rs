//! The Agent2Agent protocol, versions 0.3 and 1.0, over JSON-RPC and REST.
//! A protocol that rides on A2A adds its own rules as a [`Profile`].

mod call;
pub mod card;
mod error;
mod member;
mod message;
mod operation;
mod privacy;
mod reply;
mod request;

use hornwork_jsonrpc as jsonrpc;
use hornwork_plugin_sdk::json::{Value, pointer_to};
use hornwork_plugin_sdk::{Context, Description, Halt, Plan, Problem, Refusal, Release, Scrubbing};

pub use call::Call;
pub use error::{Code, refuse};
pub use hornwork_jsonrpc::handle_seconds;
pub use member::Node;
pub use message::{Content, Message, Part};
pub use operation::{Dialect, Operation};
pub use reply::{Outcome, review};
pub use request::{describe, task_handle};

const CLIENT_CONTEXTS: &str = "client_contexts";
const FILE_URLS: &str = "file_urls";

/// What a protocol on top of A2A decides for itself. The defaults are plain A2A.
pub trait Profile {
    /// Adds to the plan for a request. The text comes back to [`Self::inspect`] and [`Self::label`].
    fn refine(_: &Context, _: &Call, _: &mut Plan) -> Result<String, Halt> {
        Ok(String::new())
    }

    /// Adds to the review of a result or an event.
    fn inspect(_: &Context, _: &Outcome, _memo: &str, _: &mut Release) -> Result<(), Refusal> {
        Ok(())
    }

    /// What to keep with the handle of a task that this request has made.
    fn label(_memo: &str) -> u64 {
        0
    }

    /// Changes the card that callers get, before it is signed.
    fn amend_card(_: &Context, _card: &mut card::Members) {}
}

pub fn manifest(name: &str, version: &str) -> Description {
    let texts = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect();
    Description {
        refusal_codes: texts(&Code::ALL.map(Code::name)),
        headers: texts(&["accept", call::VERSION_HEADER, "a2a-extensions", "x-a2a-extensions"]),
        reply_headers: texts(&["a2a-extensions", "x-a2a-extensions", "allow"]),
        scrubbing: Scrubbing::Optional,
        on_demand: texts(&["approvals"]),
        well_known: texts(&card::PATHS),
        ..Description::new(name, version, include_str!("../policies/schema.cedarschema"))
    }
}

/// What is wrong with one of a route's settings. `others` are a profile's own, for the message.
pub fn check_setting(key: &str, value: Value, others: &[&str]) -> Option<Problem> {
    let expected = match (key, value.as_str()) {
        (CLIENT_CONTEXTS, _) if value.as_bool().is_some() => return None,
        (CLIENT_CONTEXTS, _) => "true or false",
        (FILE_URLS, Some("public" | "listed" | "any")) => return None,
        (FILE_URLS, _) => r#""public", "listed" or "any""#,
        (card::JSONRPC_PATH | card::REST_PATH, Some(path)) if path.starts_with('/') => return None,
        (card::JSONRPC_PATH | card::REST_PATH, _) => "a path below the upstream's URL, starting with `/`",
        _ => {
            return jsonrpc::check_setting(
                key,
                value,
                &[&[CLIENT_CONTEXTS, FILE_URLS, card::JSONRPC_PATH, card::REST_PATH], others].concat(),
            );
        }
    };
    Some(Problem::new(pointer_to("", key), format!("this must be {expected}")))
}
