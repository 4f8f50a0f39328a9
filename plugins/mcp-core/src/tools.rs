//! Tool definitions: what policy sees of them, and their pins.

use hornwork_plugin_sdk::json::{Kind, Value, pointer_to};
use hornwork_plugin_sdk::{
    AgentDocument, Checked, Context, Fact, FactValue, Halt, Listing, Lookup, Plan, Problem, Question, Refusal, Source,
};
use sha2::{Digest, Sha256};

use crate::{Call, Code, Method, headers};

pub(crate) const ANNOTATION_FACTS: [&str; 4] = ["read_only", "destructive", "idempotent", "open_world"];
/// A list that passes through ends this early, so a client never knows a newer definition than the proxy does.
const DEFINITIONS_KEPT_MS: u32 = 1000;
const DEFINITION: &str = "definition";
const DIGEST_PREFIX: &str = "sha256:";

/// What a pin holds: the digest of the whole definition, whatever the order of its members.
pub fn digest(definition: Value) -> String {
    // A schema may have a bound, such as 2^63, that has no canonical form.
    let text = definition.canonical().unwrap_or_else(|_| definition.raw().to_owned());
    [DIGEST_PREFIX, &const_hex::encode(Sha256::digest(text))].concat()
}

/// An agent's document is `{"tools": {name: [digest, ...]}}`, as a definition may differ between revisions.
/// Without `tools`, nothing is pinned.
pub fn check_pins(document: &AgentDocument) -> Result<Checked, Vec<Problem>> {
    let mut problems = Vec::new();
    for (key, pins) in document.content.into_iter().flat_map(Value::members) {
        if key != "tools" || pins.kind() != Kind::Object {
            problems.push(Problem::new(
                pointer_to("", key),
                "expected only a table `tools`, as `hornwork mcp pin` writes it",
            ));
        }
        let is_digest = |pin: &str| {
            pin.strip_prefix(DIGEST_PREFIX).is_some_and(|hex| const_hex::decode_to_array::<_, 32>(hex).is_ok())
        };
        let unfit = pins.members().filter(|(_, pin)| {
            pin.kind() != Kind::Array || !pin.items().all(|pin| pin.as_str().is_some_and(is_digest))
        });
        problems.extend(unfit.map(|(name, _)| {
            Problem::new(pointer_to("/tools", name), "expected a list of digests: `sha256:` and 64 hex digits")
        }));
    }
    if problems.is_empty() {
        Ok(Checked::new(document.content.map_or("{}", Value::raw).to_owned()))
    } else {
        Err(problems)
    }
}

pub fn question(name: &str) -> Question {
    Question::new(Method::ToolsCall.action()).with("tool", name)
}

pub(crate) fn pins<'a>(context: &Context<'a>) -> Option<Value<'a>> {
    context.document.get("tools")
}

pub(crate) fn has_pin(definition: Value, pin: Option<Value>) -> bool {
    pin.is_some_and(|pin| {
        let digest = digest(definition);
        pin.items().filter_map(Value::as_str).any(|pinned| pinned.eq_ignore_ascii_case(&digest))
    })
}

/// Adds a tool's annotations to a question about calling it, if any rule reads them.
pub(crate) fn annotate(context: &Context, definition: Value, question: &mut Question) {
    if !reads_annotations(context, question) {
        return;
    }
    let hint =
        |name, default| definition.get("annotations").and_then(|hints| hints.get(name)?.as_bool()).unwrap_or(default);
    let read_only = hint("readOnlyHint", false);
    let flags = [
        read_only,
        !read_only && hint("destructiveHint", true),
        read_only || hint("idempotentHint", false),
        hint("openWorldHint", true),
    ];
    question.facts.extend(
        ANNOTATION_FACTS
            .into_iter()
            .zip(flags)
            .map(|(name, flag)| Fact { name: name.to_owned(), value: FactValue::Boolean(flag) }),
    );
}

/// The checks of a call that rest on its tool's definition. The server is asked for that only if one applies.
pub(crate) fn check_call(context: &Context, call: &Call, plan: &mut Plan) -> Result<(), Halt> {
    let pin = pins(context).map(|pins| pins.get(call.subject).ok_or_else(not_pinned)).transpose()?;
    if pin.is_none() && !headers::has_params(call) && !reads_annotations(context, &plan.question) {
        return Ok(());
    }
    let Some(found) = context.find(DEFINITION) else {
        let [items, key, name, next, cursor] =
            ["/result/tools", "name", call.subject, "/result/nextCursor", "/params/cursor"].map(str::to_owned);
        let listing = Some(Listing { items, key, name, next, cursor });
        return Err(plan.need(
            DEFINITION,
            Source::Upstream(Lookup { listing, ..call.lookup(context, Method::ToolsList, None, DEFINITIONS_KEPT_MS) }),
        ));
    };
    let definition =
        found.content.ok_or_else(|| Code::for_lookup(call, found.status, "the server does not list this tool"))?;
    if pin.is_some() && !has_pin(definition, pin) {
        return Err(not_pinned().into());
    }
    annotate(context, definition, &mut plan.question);
    Ok(headers::mirror(call, definition.get("inputSchema"), context.privacy, plan)?)
}

fn reads_annotations(context: &Context, question: &Question) -> bool {
    ANNOTATION_FACTS.iter().any(|fact| context.wants(fact)) && question.action == Method::ToolsCall.action()
}

fn not_pinned() -> Refusal {
    Code::NotPinned.because("this tool is new or has changed; an operator must pin it again")
}
