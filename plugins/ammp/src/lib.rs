//! The Agentic Mentor-Mentee Protocol, version 1, as a Hornwork plugin.
//!
//! Section numbers refer to draft-arturo-ammp-01. `over_mcp` is the binding; the other modules know no transport.

mod call;
mod card;
mod error;
mod form;
mod operation;
mod outcome;
mod over_mcp;
mod review;
mod settings;

use hornwork_mcp_core as mcp;
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    AgentDocument, Checked, Context, Description, Halt, Plan, Problem, Protocol, Refusal, Rejection, Release, Reply,
    Request, Response, Scrubbing,
};

use crate::error::Code;
use crate::operation::{OPERATIONS, SCOPES};

pub struct Ammp;

hornwork_plugin_sdk::export_protocol!(Ammp);

impl Protocol for Ammp {
    fn manifest() -> Description {
        let mut manifest = mcp::manifest("ammp", env!("CARGO_PKG_VERSION"));
        manifest.schema.push_str(include_str!("../policies/schema.cedarschema"));
        manifest.refusal_codes.extend(Code::ALL.map(|code| code.name().to_owned()));
        // A result on a resumed stream could not be tied to its operation, so no stream is resumed.
        manifest.headers.retain(|name| name != "last-event-id");
        Description {
            baseline: include_str!("../policies/baseline.cedar").into(),
            state_changing: OPERATIONS
                .iter()
                .filter(|operation| !operation.is_read_only())
                .map(|operation| operation.action())
                .collect(),
            scrubbing: Scrubbing::Always,
            scopes: SCOPES.map(Into::into).into(),
            well_known: vec![card::PATH.into()],
            ..manifest
        }
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        settings::check(settings)
    }

    fn check_document(_: Value, document: &AgentDocument) -> Result<Checked, Vec<Problem>> {
        mcp::tools::check_pins(document)
    }

    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt> {
        match (request.method, request.target, request.body) {
            ("GET", card::PATH, None) => card::serve(context),
            _ => mcp::describe::<Self>(context, request),
        }
    }

    fn review(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Refusal> {
        mcp::review::<Self>(context, reply, memo)
    }

    fn refuse(rejection: &Rejection) -> Response {
        over_mcp::refuse(rejection)
    }
}
