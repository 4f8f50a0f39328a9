//! The Agentic Mentor-Mentee Protocol, version 1, as a Hornwork plugin.
//!
//! Section numbers refer to draft-arturo-ammp-01. `over_mcp` and `over_a2a` are the bindings; the other modules know no transport.

mod call;
mod card;
mod error;
mod form;
mod operation;
mod outcome;
mod over_a2a;
mod over_mcp;
mod review;
mod settings;

use hornwork_a2a_core as a2a;
use hornwork_mcp_core as mcp;
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    AgentDocument, Checked, Context, Description, Halt, Plan, Problem, Protocol, Rejection, Release, Reply, Request,
    Response, Scrubbing,
};

use crate::error::Code;
use crate::operation::{OPERATIONS, SCOPES};

pub struct Ammp;

hornwork_plugin_sdk::export_protocol!(Ammp);

impl Protocol for Ammp {
    fn manifest() -> Description {
        let mut manifest = mcp::manifest("ammp", env!("CARGO_PKG_VERSION"));
        let over_a2a = a2a::manifest("", "");
        manifest.schema.extend([&over_a2a.schema, include_str!("../policies/schema.cedarschema")]);
        manifest.refusal_codes.extend(over_a2a.refusal_codes);
        manifest.headers.extend(over_a2a.headers);
        manifest.reply_headers.extend(over_a2a.reply_headers);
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
            well_known: over_a2a.well_known,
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
            _ if settings::is_over_a2a(context.settings) => a2a::describe::<Self>(context, request),
            ("GET", card::PATH, None) => card::serve(context),
            _ => mcp::describe::<Self>(context, request),
        }
    }

    fn review(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
        if settings::is_over_a2a(context.settings) {
            a2a::review::<Self>(context, reply, memo)
        } else {
            mcp::review::<Self>(context, reply, memo)
        }
    }

    fn refuse(rejection: &Rejection) -> Response {
        if settings::is_over_a2a(rejection.settings) {
            over_a2a::refuse(rejection)
        } else {
            over_mcp::refuse(rejection)
        }
    }
}
