//! Runtime evidence (§8.2.5). Of its wrapper only the format and the evidence itself are read:
//! whatever else it claims is unsigned.

use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value, pointer_to, quote};
use hornwork_plugin_sdk::{
    Content, Context, Edit, Evidence, Expectation, Expected, Finding, Intent, Piece, Plan, Reference, Refusal,
};

use crate::error::Code;
use crate::mask;
use crate::pdu::{Pdu, fields};

pub const MEMBER: &str = "runtime_evidence";

/// The names under which evidence is bound to a request, in the order in which they are compared.
const BINDINGS: [&str; 8] = [
    "phase",
    "request_id",
    "agent_id",
    "operation",
    "command",
    "params_digest",
    "action_digest",
    "policy_profile_version",
];

/// The JSON whose canonical form the action digest covers.
pub fn action(agent_id: &str, operation: &str, payload: Value) -> String {
    let members = payload.members().filter(|(name, _)| *name != MEMBER);
    let payload = members.fold(ObjectWriter::new(), |object, (name, value)| object.raw(name, value.raw())).finish();
    ObjectWriter::new().string("agent_id", agent_id).string("type", operation).raw("payload", &payload).finish()
}

/// The JSON whose canonical form `params_digest` covers.
pub fn params(payload: Value<'_>) -> &str {
    payload.get("params").filter(|params| params.kind() == Kind::Object).map_or("{}", Value::raw)
}

/// Describes a CONFIG or EXEC for the gate and for approvers.
pub(crate) fn gate(context: &Context, pdu: &Pdu, plan: &mut Plan) -> Result<(), Refusal> {
    let operation = pdu.operation.name();
    let shown = pdu.payload.members().filter(|(name, _)| *name != MEMBER);
    let masks = shown.flat_map(|(name, value)| mask::member(name, value, "/payload", mask::Extent::Words)).collect();
    plan.intent = Some(Intent { text: action(context.agent, operation, pdu.payload), masks });

    let command = pdu.payload.get("command").and_then(Value::as_str).filter(|_| operation == "exec");
    let version = context.document.get("profile_version").and_then(Value::as_str);
    let expected = [
        one_of(["pre_admission"]),
        one_of([pdu.request_id.as_str()]),
        one_of([context.agent]),
        one_of([operation]),
        one_of(command),
        command.map_or(one_of([]), |_| Expected::DigestOf(params(pdu.payload).to_owned())),
        Expected::ActionDigest,
        one_of(version),
    ];
    let [presented] = fields(pdu.payload, [MEMBER])?;
    plan.evidence = Some(Evidence {
        pieces: pieces(presented, None)?,
        expectations: expectations(expected),
        sufficient: bound_to_an_action(),
        gates: true,
    });
    Ok(())
}

pub(crate) fn in_reply(payload: Value) -> Result<Option<Evidence>, Refusal> {
    let [presented] = fields(payload, [MEMBER])?;
    let pieces = pieces(presented, Some(&pointer_to("/payload", MEMBER)))?;
    let expectations = expectations([one_of(["pre_admission", "post_execution"])]);
    Ok((!pieces.is_empty()).then(|| Evidence { pieces, expectations, sufficient: bound_to_an_action(), gates: false }))
}

/// Pushed evidence may concern any earlier action, but only of the agent that sends it.
pub(crate) fn in_push(context: &Context, data: Value) -> Result<Evidence, Refusal> {
    let expected = BINDINGS.map(|name| match name {
        "phase" => one_of(["post_execution", "state_observation"]),
        "agent_id" => one_of([context.agent]),
        _ => Expected::Anything,
    });
    Ok(Evidence {
        pieces: pieces(Some(data), Some("/payload/data"))?,
        expectations: expectations(expected),
        sufficient: vec![vec!["agent_id".to_owned()]],
        gates: false,
    })
}

fn one_of<'a>(values: impl IntoIterator<Item = &'a str>) -> Expected {
    Expected::OneOf(values.into_iter().map(str::to_owned).collect())
}

fn expectations(expected: impl IntoIterator<Item = Expected>) -> Vec<Expectation> {
    BINDINGS.into_iter().zip(expected).map(|(name, expected)| Expectation { name: name.to_owned(), expected }).collect()
}

/// The request, and the action either whole or by its parts.
fn bound_to_an_action() -> Vec<Vec<String>> {
    let lists: [&[&str]; 2] =
        [&["request_id", "action_digest"], &["request_id", "agent_id", "command", "params_digest"]];
    lists.map(|names| names.iter().map(|name| (*name).to_owned()).collect()).into()
}

/// Reads one wrapper or a list of them. With `at`, each is marked there with what the host found.
fn pieces(presented: Option<Value>, at: Option<&str>) -> Result<Vec<Piece>, Refusal> {
    match presented.filter(|presented| presented.kind() != Kind::Null) {
        Some(list) if list.kind() == Kind::Array => {
            let place = |position: usize| at.map(|at| pointer_to(at, &position.to_string()));
            list.items().enumerate().map(|(position, wrapper)| piece(wrapper, place(position).as_deref())).collect()
        }
        single => single.into_iter().map(|wrapper| piece(wrapper, at)).collect(),
    }
}

fn piece(wrapper: Value, at: Option<&str>) -> Result<Piece, Refusal> {
    let [format, evidence, ..] =
        fields(wrapper, ["evidence_format", "evidence", "policy_outcome", "processing_status"])?;
    let format = format.and_then(Value::as_str);
    if wrapper.kind() != Kind::Object || (at.is_none() && (format.is_none() || evidence.is_none())) {
        return Err(Code::SchemaMismatch.because("runtime evidence is an object with `evidence_format` and `evidence`"));
    }
    let text = |name| evidence.and_then(|evidence| evidence.get(name)?.as_str());
    let content = match (text("url"), text("digest")) {
        (Some(url), Some(digest)) => Content::Reference(Reference {
            url: url.to_owned(),
            sha256: digest.trim_start_matches("sha256:").to_owned(),
        }),
        _ => Content::Inline(evidence.map_or("null", Value::raw).to_owned()),
    };
    let claimed =
        |name| if name == "phase" { wrapper.get(name) } else { wrapper.get("correlation")?.get(name) }?.as_str();
    let quoted = BINDINGS
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), claimed(name)?.trim_start_matches("sha256:").to_owned())));
    Ok(Piece {
        format: format.unwrap_or_default().to_owned(),
        quoted: quoted.collect(),
        content,
        marks: at.map(marks).unwrap_or_default(),
    })
}

/// The receiver may go by the wrapper, so it is made to say what was signed.
fn marks(at: &str) -> Vec<(Finding, Edit)> {
    let set = |member, value| Edit { pointer: pointer_to(at, member), value: Some(quote(value)) };
    let meanings = [
        (Finding::Allow, "allow", "verified"),
        (Finding::Deny, "deny", "verified"),
        (Finding::Indeterminate, "indeterminate", "verified"),
        (Finding::Invalid, "indeterminate", "unverifiable"),
        (Finding::Unsupported, "indeterminate", "unsupported"),
    ];
    let edits = |(finding, outcome, status)| {
        [(finding, set("policy_outcome", outcome)), (finding, set("processing_status", status))]
    };
    meanings.into_iter().flat_map(edits).collect()
}
