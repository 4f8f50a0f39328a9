//! The Agent2Agent protocol as a Hornwork plugin. The rules are in `hornwork-a2a-core`.

use hornwork_a2a_core::{self as a2a, Profile};
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    Context, Description, Halt, Plan, Problem, Protocol, Rejection, Release, Reply, Request, Response, Shape,
};

pub struct A2a;

hornwork_plugin_sdk::export_protocol!(A2a);

impl Profile for A2a {}

impl Protocol for A2a {
    fn manifest() -> Description {
        let shape = |pointer: &str, members: &[&str]| Shape {
            pointer: pointer.to_owned(),
            members: members.iter().map(|name| (*name).to_owned()).collect(),
        };
        // Most events are pieces of an artifact, whose task an earlier event has named.
        let plain_reply = vec![
            shape("", &["jsonrpc", "id", "result", "artifactUpdate"]),
            shape("/result", &["artifactUpdate", "kind", "taskId", "contextId", "artifact", "append", "lastChunk"]),
        ];
        Description { plain_reply, ..a2a::manifest("a2a", env!("CARGO_PKG_VERSION")) }
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        settings.members().filter_map(|(key, value)| a2a::check_setting(key, value, &[])).collect()
    }

    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt> {
        Ok(Plan { skips_plain: true, ..a2a::describe::<Self>(context, request)? })
    }

    fn review(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
        a2a::review::<Self>(context, reply, memo)
    }

    fn refuse(rejection: &Rejection) -> Response {
        a2a::refuse(rejection, None)
    }
}
