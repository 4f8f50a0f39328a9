//! The Model Context Protocol as a Hornwork plugin. The rules are in `hornwork-mcp-core`.

use hornwork_mcp_core::{self as mcp, Profile};
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    AgentDocument, Checked, Context, Description, Halt, Plan, Problem, Protocol, Rejection, Release, Reply, Request,
    Response,
};

pub struct Mcp;

hornwork_plugin_sdk::export_protocol!(Mcp);

impl Profile for Mcp {}

impl Protocol for Mcp {
    fn manifest() -> Description {
        mcp::manifest("mcp", env!("CARGO_PKG_VERSION"))
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        settings.members().filter_map(|(key, value)| mcp::jsonrpc::check_setting(key, value, &[])).collect()
    }

    fn check_document(_: Value, document: &AgentDocument) -> Result<Checked, Vec<Problem>> {
        mcp::tools::check_pins(document)
    }

    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt> {
        mcp::describe::<Self>(context, request)
    }

    fn review(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
        mcp::review::<Self>(context, reply, memo)
    }

    fn refuse(rejection: &Rejection) -> Response {
        mcp::refuse(rejection)
    }
}
