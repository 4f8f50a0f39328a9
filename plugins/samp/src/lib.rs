//! The Simple Agent Management Protocol, version 0.1, as a Hornwork plugin.
//!
//! Section numbers refer to draft-efstathiou-samp-agent-management-01.

mod error;
pub mod evidence;
mod from_agent;
mod mask;
pub mod pdu;
mod profile;
mod reply;
mod request;
mod schema;
mod settings;

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    AgentDocument, Checked, Context, Description, Envelope, Halt, Plan, Problem, Protocol, Rejection, Release, Reply,
    Request, Response,
};

use crate::error::Code;
use crate::pdu::Operation;

pub struct Samp;

hornwork_plugin_sdk::export_protocol!(Samp);

impl Protocol for Samp {
    fn manifest() -> Description {
        let state_changing = [Operation::Subscribe, Operation::Unsubscribe, Operation::Config, Operation::Exec];
        Description {
            baseline: include_str!("../policies/baseline.cedar").into(),
            state_changing: state_changing.map(|operation| operation.action()).into(),
            heartbeats: vec![Operation::Ping.action()],
            refusal_codes: Code::ALL
                .map(Code::name)
                .into_iter()
                .chain([error::NO_SUCH_ENDPOINT])
                .map(Into::into)
                .collect(),
            envelope: Some(Envelope {
                tag: pdu::TAG.into(),
                key_id: pdu::KEY_ID.into(),
                timestamp: pdu::TIMESTAMP.into(),
                agent: pdu::AGENT_ID.into(),
                required: ["version", "type", "direction", "request_id", "payload"].map(Into::into).into(),
                id: "request_id".into(),
                role: "direction".into(),
                reply_roles: ["response", "error"].map(Into::into).into(),
                token: "/payload/enrollment_token".into(),
                thumbprint: "/payload/public_key_thumbprint".into(),
                public_key: "/payload/public_key".into(),
            }),
            requires_tls: true,
            ..Description::new("samp", env!("CARGO_PKG_VERSION"), include_str!("../policies/schema.cedarschema"))
        }
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        settings::check(settings)
    }

    fn check_document(settings: Value, document: &AgentDocument) -> Result<Checked, Vec<Problem>> {
        profile::check(settings, document)
    }

    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt> {
        Ok(request::describe(context, request)?)
    }

    fn review(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
        Ok(reply::review(context, reply, memo)?)
    }

    fn refuse(rejection: &Rejection) -> Response {
        error::envelope(rejection)
    }
}

#[cfg(test)]
mod tests;
