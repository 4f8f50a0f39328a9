//! The Agent Message Protocol, version 1.0, as a Hornwork plugin: natively, and inside A2A.

mod envelope;
mod error;
mod in_a2a;
pub mod keys;
mod manifest;
mod native;
mod sender;

use hornwork_a2a_core as a2a;
use hornwork_plugin_sdk::json::{Kind, Value, pointer_to};
use hornwork_plugin_sdk::{
    AgentDocument, Checked, Context, Description, Halt, HeaderEdit, Plan, Problem, Protocol, Rejection, Release, Reply,
    Request, Response, header_values,
};

pub use native::MESSAGE_PATH;

use crate::envelope::{OPTIONAL_FACTS, PROOF_HEADER, READING_TYPES, TYPES};
use crate::error::Code;

const HUB: &str = "hub";
const ALIASES: &str = "aliases";

pub struct Amp;

hornwork_plugin_sdk::export_protocol!(Amp);

impl Protocol for Amp {
    fn manifest() -> Description {
        let mut manifest = a2a::manifest("amp", env!("CARGO_PKG_VERSION"));
        manifest.schema.push_str(include_str!("../policies/schema.cedarschema"));
        manifest.refusal_codes.extend(Code::ALL.map(|code| code.name().to_owned()));
        manifest.headers.push(PROOF_HEADER.to_owned());
        manifest.on_demand.extend(OPTIONAL_FACTS.map(Into::into));
        Description {
            baseline: include_str!("../policies/baseline.cedar").into(),
            state_changing: TYPES
                .into_iter()
                .filter(|kind| !READING_TYPES.contains(kind))
                .map(envelope::action)
                .collect(),
            names_senders: true,
            ..manifest
        }
    }

    fn check_settings(settings: Value) -> Vec<Problem> {
        let check = |(key, value): (&str, Value)| match key {
            HUB => value.as_bool().is_none().then(|| Problem::new(pointer_to("", key), "this must be true or false")),
            ALIASES if value.kind() == Kind::Array && value.items().all(|alias| alias.as_str().is_some()) => None,
            ALIASES => Some(Problem::new(pointer_to("", key), "this must be a list of ids")),
            _ => a2a::check_setting(key, value, &[HUB, ALIASES]),
        };
        settings.members().filter_map(check).collect()
    }

    /// An agent's document is its manifest, in place of the one that it serves.
    fn check_document(_: Value, document: &AgentDocument) -> Result<Checked, Vec<Problem>> {
        match document.content {
            Some(own) if own.get("id").and_then(Value::as_str).is_none() => {
                Err(vec![Problem::new("/id", "a manifest needs an `id`")])
            }
            own => Ok(Checked::new(own.map_or("{}", Value::raw).to_owned())),
        }
    }

    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt> {
        let mut plan = native::describe(context, request).unwrap_or_else(|| a2a::describe::<Self>(context, request))?;
        if header_values(request.headers, PROOF_HEADER).next().is_some() {
            plan.header_edits.push(HeaderEdit { name: PROOF_HEADER.to_owned(), value: None });
        }
        Ok(plan)
    }

    fn review(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
        match memo.strip_prefix(native::MEMO_MARK) {
            Some(memo) => Ok(native::review(context, reply, memo)?),
            None => a2a::review::<Self>(context, reply, memo),
        }
    }

    fn refuse(rejection: &Rejection) -> Response {
        error::refuse(rejection)
    }
}
