//! A call of an operation, in whatever binding.

use std::borrow::Cow;

use hornwork_plugin_sdk::json::{Value, pointer_to};
use hornwork_plugin_sdk::{Context, Halt, Handle, Limit, Lookup, Note, Plan, Privacy, Refusal, Scrub, Sought, Test};

use crate::error::Code;
use crate::form::{self, Form};
use crate::operation::{ASK_MENTOR, DAILY_QUESTIONS, Operation, QUESTION, REQUEST_REVIEW, REVIEW, Tool, Track};
use crate::outcome::Memo;
use crate::review::{self, Record};
use crate::{card, settings};

/// Parts of a name, without case or separators, under which a URL is one for the server to call.
const CALLBACK_NAMES: [&str; 5] = ["callback", "webhook", "replyto", "notif", "postback"];

pub const KINDS_KEPT_MS: u32 = 10_000;
const MAX_CALLBACKS: usize = 16;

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
    plan.scopes.push(tool.operation.scope.to_owned());
    if !tool.arguments.is_empty() {
        plan.notes.push(Note::payload("payload", arguments.at));
    }
    // A placeholder may be longer than what it stands for, which is not the caller's doing.
    if context.privacy != Privacy::Scrubbed {
        form::check(tool.arguments, arguments.values).map_err(|why| Code::InvalidArgument.because(why))?;
    }
    plan.scrubs.push(Scrub::redact(arguments.at, Sought::Everything));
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
            Form::Hint | Form::Id | Form::Number => Scrub::refuse(at, Sought::Everything),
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

/// What holds for an operation however it is reached: its rate, the card, and its review's retention.
pub fn admit<'a, B: Binding>(
    context: &Context,
    tool: &'static Tool,
    id: &'a str,
    plan: &mut Plan,
) -> Result<Memo<'a>, Halt> {
    let operation = tool.operation;
    plan.skips_plain = false;
    let card = card::require(context, plan)?;
    plan.limits.extend(limit(context, operation, card));
    let names_review = tool.arguments.iter().any(|field| matches!(field.form, Form::Handle(REVIEW)));
    let record = if names_review { review::recall(context, handle::<B>(REVIEW, id), plan)? } else { Record::default() };
    Ok(Memo { tool, record, id })
}

/// For any tool on the route, AMMP's or not: URLs for the server to call (§3.1), and the ids of questions.
pub fn guard<B: Binding>(value: Value, at: &mut String, is_callback: bool, plan: &mut Plan) -> Result<(), Refusal> {
    let members = value.members().map(|(name, member)| (Cow::Borrowed(name), member));
    let items = value.items().enumerate().map(|(position, item)| (Cow::Owned(position.to_string()), item));
    for (name, member) in members.chain(items) {
        let folded = name.replace(['_', '-'], "").to_lowercase();
        if folded == "questionid" {
            plan.require(Test::Owns(handle::<B>(QUESTION, member.as_str().unwrap_or_default())));
        }
        let length = at.len();
        at.push_str(&pointer_to("", &name));
        guard::<B>(member, at, is_callback || CALLBACK_NAMES.iter().any(|part| folded.contains(part)), plan)?;
        at.truncate(length);
    }
    // A bare host or address is a place to call too; "never" and "Done." are not.
    let is_place = |text: &&str| {
        text.contains("://") || (!text.trim().contains(' ') && text.trim_end_matches('.').contains(['/', '.', ':']))
    };
    if let Some(url) = value.as_str().filter(|_| is_callback).filter(is_place) {
        if plan.conditions.len() > MAX_CALLBACKS {
            return Err(Code::InvalidArgument.because("it names too many callbacks"));
        }
        plan.require(Test::Callback(url.to_owned()));
        plan.scrubs.push(Scrub::refuse(at.clone(), Sought::Contacts));
    }
    Ok(())
}

fn limit(context: &Context, operation: &Operation, card: Option<Value>) -> Option<Limit> {
    let default =
        if operation.is(&ASK_MENTOR) && card::answers_asynchronously(card) { DAILY_QUESTIONS } else { operation.rate };
    let (count, seconds) = settings::rate(context, operation, default)?;
    Some(Limit { name: operation.name.to_owned(), count, window_ms: u64::from(seconds) * 1000, per_caller: true })
}
