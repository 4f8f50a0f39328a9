//! What an operation gave back, in whatever binding.

use hornwork_plugin_sdk::json::{Kind, Value, is_same_name, pointer_to};
use hornwork_plugin_sdk::{Context, Edit, Effect, Grant, Note, Refusal, Release, Scrub};

use crate::call::{Binding, handle};
use crate::error::Code;
use crate::form::Form;
use crate::operation::{
    ASK_MENTOR, ESCALATE_TO_HUMAN_MENTOR, ESCALATION, GET_REVIEW, OPERATIONS, QUESTION, REQUEST_REVIEW, REVIEW, Tool,
    WITHDRAW_REVIEW,
};
use crate::review::{self, Record};

/// How long the id of a question or an escalation is remembered.
const ANSWER_SECONDS: u32 = 90 * 24 * 3600;
/// The server's errors that the audit log may name: those of §5 and §6, then the reference server's.
const KNOWN_ERRORS: [&str; 18] = [
    "not_found",
    "format_unsupported",
    "artefact_too_large",
    "unsupported_artefact_type",
    "capacity_exceeded",
    "payment_required",
    "expired",
    "auth_failed",
    "unknown_mentor",
    "invalid_id",
    "empty_query",
    "empty_question",
    "empty_situation",
    "llm_failed",
    "no_human_mentor",
    "delivery_failed",
    "unknown_escalation",
    "invalid_plugin",
];

/// What the review of a reply needs to know of its call.
pub struct Memo<'a> {
    pub tool: &'static Tool,
    pub record: Record,
    /// The handle that the call named.
    pub id: &'a str,
}

impl<'a> Memo<'a> {
    pub fn write(&self) -> String {
        format!("{} {} {}", self.tool.name, self.record.label(), self.id)
    }

    /// For the handle of a task that will give the outcome later.
    pub fn label(&self) -> u64 {
        let position = OPERATIONS.iter().position(|operation| operation.is(self.tool.operation));
        self.record.label() | position.map_or(0, |position| position as u64 + 1) << 4
    }

    pub fn from_label(label: u64) -> Option<Self> {
        let operation = OPERATIONS.get(((label >> 4 & 15) as usize).checked_sub(1)?)?;
        Some(Self { tool: operation.tool()?, record: Record::from_label(label), id: "" })
    }

    pub fn read(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(3, ' ');
        Some(Self {
            tool: Tool::named(parts.next()?).ok()??,
            record: Record::from_label(parts.next()?.parse().ok()?),
            id: parts.next()?,
        })
    }
}

/// The audit note for an operation that failed, if this outcome says that it did.
pub fn failure(outcome: Option<Value>, is_error: bool) -> Option<Note> {
    let error = outcome.and_then(|outcome| outcome.get("error")).filter(|error| error.kind() != Kind::Null);
    let code =
        error.and_then(|error| error.get("code").unwrap_or(error).as_str()).filter(|code| KNOWN_ERRORS.contains(code));
    (is_error || error.is_some()).then(|| Note::declared("error", code.unwrap_or("other")))
}

/// Checks the outcome of an operation that did not fail, and keeps the ids that it hands out.
pub fn read<B: Binding>(
    context: &Context,
    memo: &Memo,
    outcome: Option<Value>,
    release: &mut Release,
) -> Result<(), Refusal> {
    let operation = memo.tool.operation;
    let Some(outcome) = outcome else {
        return if memo.tool.replies.is_empty() { Ok(()) } else { Err(Code::InvalidReply.because("it holds no JSON")) };
    };
    check(memo, outcome)?;
    let text = |name| outcome.get(name).and_then(Value::as_str);
    let own = || handle::<B>(REVIEW, memo.id);
    let issued = match operation {
        _ if operation.is(&ASK_MENTOR) => text("questionId").map(|id| handle::<B>(QUESTION, id)),
        _ if operation.is(&ESCALATE_TO_HUMAN_MENTOR) => text("escalation_id").map(|id| handle::<B>(ESCALATION, id)),
        _ => None,
    };
    release
        .effects
        .extend(issued.map(|handle| Effect::OpenHandle(Grant { handle, ttl_seconds: ANSWER_SECONDS, label: 0 })));
    if operation.is(&REQUEST_REVIEW) {
        review::accepted(memo.record, handle::<B>(REVIEW, text("reviewId").unwrap_or_default()), outcome, release);
    } else if operation.is(&GET_REVIEW) {
        review::fetched(context, memo.record, own(), outcome, release)?;
    } else if operation.is(&WITHDRAW_REVIEW) {
        review::withdrawn(context, memo.record, own(), outcome, release);
    }
    Ok(())
}

pub fn check(memo: &Memo, outcome: Value) -> Result<(), Refusal> {
    let is_for_one = memo.tool.operation.is(&GET_REVIEW) && !memo.id.is_empty();
    if is_for_one && outcome.get("reviewId").and_then(Value::as_str) != Some(memo.id) {
        return Err(Code::InvalidReply.because("it is not about this review"));
    }
    let mut checks =
        memo.tool.replies.iter().map(|form| {
            form.check("the result", if matches!(form, Form::List(..)) { list_in(outcome) } else { outcome })
        });
    match checks.next() {
        Some(Err(why)) if !checks.any(|check| check.is_ok()) => Err(Code::InvalidReply.because(why)),
        _ => Ok(()),
    }
}

/// Keeps the scrubber off the ids in the outcome at `at`. As a placeholder, one would name nothing.
pub fn spare_ids(at: &str, release: &mut Release) {
    release.scrubs.extend(["questionId", "escalation_id", "reviewId"].map(|name| Scrub::pass(pointer_to(at, name))));
}

/// Where a binding can carry only an object, the list is that object's first array.
pub fn list_in(outcome: Value) -> Value {
    outcome.members().map(|(_, value)| value).find(|value| value.kind() == Kind::Array).unwrap_or(outcome)
}

/// Removes the ways to reach the mentor's people that the reference server lists. A client must go through its own operator (§7.5).
pub fn find_contacts(value: Value, at: &str, edits: &mut Vec<Edit>) {
    let is_container = |value: &Value| matches!(value.kind(), Kind::Object | Kind::Array);
    for (name, member) in value.members().filter(|(_, member)| is_container(member)) {
        let at = pointer_to(at, name);
        match is_same_name(name, "human_mentor") {
            true => edits.extend(
                member
                    .members()
                    .filter(|(detail, _)| *detail != "name")
                    .map(|(detail, _)| Edit::set(pointer_to(&at, detail), "null")),
            ),
            false => find_contacts(member, &at, edits),
        }
    }
    for (position, item) in value.items().enumerate().filter(|(_, item)| is_container(item)) {
        find_contacts(item, &format!("{at}/{position}"), edits);
    }
}
