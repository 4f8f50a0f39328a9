//! A call of an operation, in whatever binding.

use hornwork_plugin_sdk::json::{Kind, Value, pointer_to};
use hornwork_plugin_sdk::{Context, Halt, Handle, Limit, Lookup, Note, Plan, Refusal, Scrub, Sought, Test};

use crate::error::Code;
use crate::form::{self, Form};
use crate::operation::{ASK_MENTOR, DAILY_QUESTIONS, Operation, QUESTION, REQUEST_REVIEW, REVIEW, Tool, Track};
use crate::outcome::Memo;
use crate::review::{self, Record};
use crate::{card, settings};

/// Parts of a name, without case or separators, under which a URL is one for the server to call.
const CALLBACK_NAMES: [&str; 5] = ["callback", "webhook", "replyto", "notif", "postback"];

/// What the rules need of the transport.
pub trait Binding {
    /// Keeps each binding's handles apart (§9).
    const NAME: &'static str;

    /// Asks the server for its review kinds.
    fn review_kinds(&self, context: &Context) -> Lookup;

    /// Calls `read` with the list in the answer to that.
    fn with_review_kinds<T>(
        &self,
        status: u16,
        answer: Option<Value>,
        read: impl FnOnce(Value) -> Result<T, Refusal>,
    ) -> Result<T, Refusal>;
}

/// A tool's arguments, and where in the body they stand.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub values: Option<Value<'a>>,
    pub at: &'a str,
}

impl<'a> Arguments<'a> {
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.values?.get(name)?.as_str()
    }
}

pub fn handle<B: Binding>(kind: &str, id: &str) -> Handle {
    Handle::new(kind, &[B::NAME, " ", id].concat())
}

pub fn read<'a, B: Binding>(
    context: &Context,
    binding: &B,
    tool: &'static Tool,
    arguments: Arguments<'a>,
    plan: &mut Plan,
) -> Result<Memo<'a>, Halt> {
    if !tool.arguments.is_empty() {
        plan.notes.push(Note::payload("payload", arguments.at));
    }
    form::check(tool.arguments, arguments.values).map_err(|why| Code::InvalidArgument.because(why))?;
    plan.scrubs.push(match tool.operation.track {
        Track::Mentoring => Scrub::redact(arguments.at, Sought::Everything),
        Track::Review => settings::review_posture(context, arguments.at),
    });
    let mut id = "";
    for field in
        tool.arguments.iter().filter(|field| arguments.values.is_some_and(|values| values.get(field.name).is_some()))
    {
        let at = pointer_to(arguments.at, field.name);
        let scrub = match field.form {
            Form::Handle(kind) => {
                id = arguments.text(field.name).unwrap_or_default();
                plan.require(Test::Owns(handle::<B>(kind, id)));
                Scrub::pass(at)
            }
            Form::OneOf(_) | Form::Integer(..) => Scrub::pass(at),
            _ if tool.operation.track == Track::Review => settings::review_posture(context, &at),
            Form::Hint => Scrub::refuse(at, Sought::Everything),
            Form::Id | Form::Number => Scrub::refuse(at, Sought::Patterns),
            _ => Scrub::redact(at, Sought::Everything),
        };
        plan.scrubs.push(scrub);
    }
    let mut memo = admit::<B>(context, tool, id, plan)?;
    if tool.operation.is(&REQUEST_REVIEW) {
        memo.record = review::request(context, binding, arguments, plan)?;
    }
    Ok(memo)
}

/// What holds for an operation however it is reached: its scope and rate, the card, and its review's retention.
pub fn admit<'a, B: Binding>(
    context: &Context,
    tool: &'static Tool,
    id: &'a str,
    plan: &mut Plan,
) -> Result<Memo<'a>, Halt> {
    let operation = tool.operation;
    plan.scopes.push(operation.scope.to_owned());
    plan.skips_plain = false;
    let card = card::require(context, plan)?;
    plan.limits.extend(limit(context, operation, card));
    let names_review = tool.arguments.iter().any(|field| matches!(field.form, Form::Handle(REVIEW)));
    let record = if names_review { review::recall(context, handle::<B>(REVIEW, id), plan)? } else { Record::default() };
    Ok(Memo { tool, record, id })
}

/// For any tool on the route, AMMP's or not: URLs for the server to call (§3.1), and the ids of questions.
pub fn guard<B: Binding>(value: Value, at: &str, is_callback: bool, plan: &mut Plan) {
    for (name, member) in value.members() {
        let folded = name.replace(['_', '-'], "").to_lowercase();
        if folded == "questionid" {
            plan.require(Test::Owns(handle::<B>(QUESTION, member.as_str().unwrap_or_default())));
        }
        let is_callback = is_callback || CALLBACK_NAMES.iter().any(|part| folded.contains(part));
        if is_callback || matches!(member.kind(), Kind::Object | Kind::Array) {
            guard::<B>(member, &pointer_to(at, name), is_callback, plan);
        }
    }
    for (position, item) in
        value.items().enumerate().filter(|(_, item)| is_callback || matches!(item.kind(), Kind::Object | Kind::Array))
    {
        guard::<B>(item, &format!("{at}/{position}"), is_callback, plan);
    }
    // A bare host or address is a place to call too; a word such as "never" is not.
    if let Some(url) = value.as_str().filter(|text| is_callback && text.contains(['/', '.', ':'])) {
        plan.require(Test::Callback(url.to_owned()));
        plan.scrubs.push(Scrub::pass(at));
    }
}

fn limit(context: &Context, operation: &Operation, card: Option<Value>) -> Option<Limit> {
    let default =
        if operation.is(&ASK_MENTOR) && card::answers_asynchronously(card) { DAILY_QUESTIONS } else { operation.rate };
    let (count, seconds) = settings::rate(context, operation, default)?;
    Some(Limit { name: operation.name.to_owned(), count, window_ms: u64::from(seconds) * 1000, per_caller: true })
}
