//! The A2A binding (§9). A call is one data part, `{"skill", "arguments"}`; plain text is a question.

use hornwork_a2a_core::card::Members;
use hornwork_a2a_core::{self as a2a, Call, Content, Message, Node, Outcome, Profile};
use hornwork_plugin_sdk::json::{Document, Kind, ObjectWriter, Value, pointer_to};
use hornwork_plugin_sdk::{
    Ask, Cause, Context, Edit, Halt, Lookup, Plan, Refusal, Rejection, Release, Response, Scrub, Sought, Source,
};

use crate::call::{self, Arguments, Binding, KINDS_KEPT_MS};
use crate::error::Code;
use crate::operation::{ASK_MENTOR, GET_REVIEW, REQUEST_REVIEW, REVIEW, Tool};
use crate::outcome::{self, Memo};
use crate::{Ammp, card, review};

const TASK: &str = "task";

impl Binding for Call<'_> {
    const NAME: &'static str = "a2a";

    fn review_kinds(&self, _: &Context) -> Lookup {
        let ask = Ask::Post(self.own_message(r#"{"skill":"ammp.list_review_kinds","arguments":{}}"#));
        Lookup { ask, answer_members: Vec::new(), listing: None, keep_ms: KINDS_KEPT_MS, standing: false }
    }

    fn with_review_kinds<T>(
        &self,
        _: u16,
        answer: Option<Value>,
        read: impl FnOnce(Value) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let outcome = answer.and_then(|answer| Outcome::of_send(answer, self.dialect));
        let data = outcome.map(|outcome| first_data(&outcome)).transpose()?.flatten();
        let kinds = data.map(|data| outcome::list_in(data.value)).filter(|kinds| kinds.kind() == Kind::Array);
        read(kinds.ok_or_else(|| Code::InvalidReply.because("the server lists no review kinds"))?)
    }
}

impl Profile for Ammp {
    fn refine(context: &Context, call: &Call, plan: &mut Plan) -> Result<String, Halt> {
        let (Some(params), Some(message)) = (&call.params, &call.message) else { return recall(context, call, plan) };
        // A server might take its skill from these, and they say more about the client than it needs.
        for holder in [params, &message.node].into_iter().chain(message.parts.iter().map(|part| &part.node)) {
            plan.edits.extend(holder.get(&["metadata"])?.map(|metadata| Edit::remove(metadata.at)));
        }
        let question;
        let (tool, values, at) = match message.parts.as_slice() {
            [part] if let Content::Data(value) = part.content => skill(&Node { value, at: part.at.clone() })?,
            _ => {
                question = plain_question(message)?;
                let parts = message.node.get(&["parts", "content"])?.map(|parts| parts.at).unwrap_or_default();
                (ASK_MENTOR.tool().ok_or_else(unknown)?, Some(question.root()), parts)
            }
        };
        plan.question = card::question(context, tool.operation, tool.name);
        // Its earlier outcome would be read as this operation's.
        if let Some(task) = message.node.text(&["taskId"])?
            && task_memo(context, call, task, plan)?.is_some_and(|earlier| !earlier.tool.operation.is(tool.operation))
        {
            return Err(Code::InvalidArgument.because("this task is for another operation").into());
        }
        let memo = call::read(context, call, tool, Arguments { values, at: &at }, plan)?.write();
        values.map(|values| call::guard::<Call>(values, &mut at.clone(), false, plan)).transpose()?;
        Ok(memo)
    }

    fn inspect(context: &Context, outcome: &Outcome, memo: &str, release: &mut Release) -> Result<(), Refusal> {
        let (memo, data) = (Memo::read(memo), first_data(outcome)?);
        // In a list of tasks, nothing says which are answers.
        if memo.as_ref().is_none_or(|memo| memo.tool.operation.speaks) {
            let is_id = |name: &str| name == "id" || name.ends_with("Id") || name.ends_with("_id");
            let others = outcome.node.value.members().filter(|(name, _)| !is_id(name));
            release
                .scrubs
                .extend(others.map(|(name, _)| Scrub::redact(pointer_to(&outcome.node.at, name), Sought::Contacts)));
            if let Some(data) = &data {
                outcome::find_contacts(data.value, &data.at, &mut release.edits);
                outcome::spare_ids(&data.at, release);
            }
        }
        let data = data.map(|data| data.value);
        match (memo, outcome::failure(data, outcome.has_failed()), data) {
            (Some(_), Some(note), _) => release.notes.push(note),
            (Some(memo), None, Some(data)) => read(context, &memo, data, release)?,
            _ => {}
        }
        Ok(())
    }

    fn label(memo: &str) -> u64 {
        Memo::read(memo).map_or(0, |memo| memo.label())
    }

    fn amend_card(_: &Context, served: &mut Members) {
        card::amend(served, "a2a");
    }
}

pub fn refuse(rejection: &Rejection) -> Response {
    let code = Code::of(rejection.cause);
    let cause = if code == Some(Code::NotFound) { &Cause::NotFound } else { rejection.cause };
    a2a::refuse(&Rejection { cause, ..*rejection }, code.map(Code::name))
}

fn skill<'a>(data: &Node<'a>) -> Result<(&'static Tool, Option<Value<'a>>, String), Refusal> {
    if data.value.members().any(|(name, _)| !matches!(name, "skill" | "arguments")) {
        return Err(Code::InvalidArgument.because("a call has only `skill` and `arguments`"));
    }
    let name = data.text(&["skill"])?.unwrap_or_default();
    let tool =
        Tool::named(&name.strip_prefix("ammp.").map_or_else(|| name.to_owned(), |rest| ["ammp_", rest].concat()))?;
    Ok((
        tool.ok_or_else(unknown)?,
        data.object(&["arguments"])?.map(|arguments| arguments.value),
        pointer_to(&data.at, "arguments"),
    ))
}

fn plain_question(message: &Message) -> Result<Document, Refusal> {
    // A server might read a call out of a text.
    let is_question =
        |text: &&str| !(text.trim_start().starts_with('{') && (text.contains("skill") || text.contains("\\u")));
    let texts = message
        .parts
        .iter()
        .map(|part| if let Content::Text(text) = part.content { Some(text).filter(is_question) } else { None });
    let question = texts
        .collect::<Option<Vec<_>>>()
        .filter(|texts| !texts.is_empty())
        .map(|texts| ObjectWriter::new().string("question", &texts.join("\n")).finish());
    question.and_then(|json| Document::parse(json).ok()).ok_or_else(|| {
        Code::InvalidArgument.because("send one data part with `skill` and `arguments`, or a question as text")
    })
}

/// The call that a task is for, so that its outcome is read as that call's.
fn recall(context: &Context, call: &Call, plan: &mut Plan) -> Result<String, Halt> {
    if call.operation == a2a::Operation::ListTasks {
        // A list holds answers and reviews alike.
        plan.scopes.extend([&ASK_MENTOR, &GET_REVIEW].map(|operation| operation.scope.to_owned()));
    }
    let Some(task) = call.task.as_deref().filter(|_| !call.operation.is_push()) else { return Ok(String::new()) };
    let memo = task_memo(context, call, task, plan)?;
    plan.scopes.extend(memo.as_ref().map(|memo| memo.tool.operation.scope.to_owned()));
    Ok(memo.map(|memo| memo.write()).unwrap_or_default())
}

fn task_memo(context: &Context, call: &Call, task: &str, plan: &mut Plan) -> Result<Option<Memo<'static>>, Halt> {
    let found =
        context.find(TASK).ok_or_else(|| plan.need(TASK, Source::Handle(a2a::task_handle(&call.tenant, task))))?;
    Ok(Memo::from_label(found.label))
}

/// A task may run until the review is done, and does not remember the id that its call named.
fn read(context: &Context, memo: &Memo, data: Value, release: &mut Release) -> Result<(), Refusal> {
    let is_status = data.get("status").is_some()
        && (memo.tool.operation.is(&REQUEST_REVIEW) || memo.tool.operation.is(&GET_REVIEW));
    match (data.get("reviewId").and_then(Value::as_str), GET_REVIEW.tool()) {
        (Some(id), Some(tool)) if is_status && memo.id.is_empty() && data.get("routingDecision").is_none() => {
            review::accepted(memo.record, call::handle::<Call>(REVIEW, id), data, release);
            outcome::read::<Call>(context, &Memo { tool, record: memo.record, id }, Some(data), release)
        }
        _ if memo.id.is_empty() && memo.tool.arguments.iter().any(|field| field.name == "reviewId") => {
            outcome::check(memo, data)
        }
        _ => outcome::read::<Call>(context, memo, Some(data), release),
    }
}

fn first_data<'a>(outcome: &Outcome<'a>) -> Result<Option<Node<'a>>, Refusal> {
    let parts = outcome.messages()?.into_iter().flat_map(|message| message.parts);
    Ok(parts.into_iter().find_map(|part| {
        if let Content::Data(value) = part.content { Some(Node { value, at: part.at }) } else { None }
    }))
}

fn unknown() -> Refusal {
    Code::UnknownOperation.because("AMMP has no skill of this name")
}
