//! The MCP binding (§8).

use hornwork_mcp_core::{
    self as mcp, CAPABILITIES_KEY, Call, Method, Profile, STATELESS, VERSION_HEADER, fields, jsonrpc,
};
use hornwork_plugin_sdk::json::{Document, Edits, Kind, ObjectWriter, Value, pointer_to, quote};
use hornwork_plugin_sdk::{
    Cause, Context, Edit, Halt, Handle, Lookup, Plan, Question, Refusal, Rejection, Release, Response, Scrub, Sought,
    Test, header_values,
};
use percent_encoding::percent_decode_str;

use crate::call::{self, Arguments, Binding, KINDS_KEPT_MS};
use crate::error::Code;
use crate::form::Form;
use crate::operation::{GET_PLAYBOOK, GET_REVIEW, LIST_REVIEW_KINDS, REVIEW, Tool, WITHDRAW_REVIEW};
use crate::outcome::{self, Memo};
use crate::{Ammp, card, review};

const ARGUMENTS: &str = "/params/arguments";

impl Binding for Call<'_> {
    const NAME: &'static str = "mcp";

    fn review_kinds(&self, context: &Context) -> Lookup {
        self.lookup(context, Method::ToolsCall, LIST_REVIEW_KINDS.tool().map(|tool| tool.name), KINDS_KEPT_MS)
    }

    fn with_review_kinds<T>(
        &self,
        status: u16,
        answer: Option<Value>,
        read: impl FnOnce(Value) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let copies = Copies::of(answer.and_then(|answer| answer.get("result")))?;
        let kinds = copies.first().map(outcome::list_in).filter(|kinds| kinds.kind() == Kind::Array);
        read(kinds.ok_or_else(|| mcp::Code::for_lookup(self, status, "the server lists no review kinds"))?)
    }
}

impl Profile for Ammp {
    fn tool(context: &Context, name: &str) -> Result<Question, Refusal> {
        Ok(Tool::named(name)?
            .map_or_else(|| mcp::tools::question(name), |tool| card::question(context, tool.operation, name)))
    }

    /// §8.1: reading one of these is calling its tool.
    fn resource(context: &Context, uri: &str) -> Result<(Question, Option<Handle>), Refusal> {
        let Some((tool, id)) = as_tool(uri)? else { return Ok((mcp::resource_question(uri), None)) };
        let is_one_review = tool.operation.is(&GET_REVIEW) && !uri.ends_with('}');
        Ok((
            card::question(context, tool.operation, tool.name),
            is_one_review.then(|| call::handle::<Call>(REVIEW, &id)),
        ))
    }

    fn refine(context: &Context, call: &Call, plan: &mut Plan) -> Result<String, Halt> {
        keep_to_requests(call, plan)?;
        match call.method {
            Method::ToolsList | Method::ResourcesList | Method::TemplatesList => _ = card::require(context, plan)?,
            Method::ToolsCall => {
                let arguments = Arguments { values: call.arguments, at: ARGUMENTS };
                let memo = Tool::named(call.subject)?
                    .map(|tool| call::read(context, call, tool, arguments, plan))
                    .transpose()?;
                call.arguments
                    .map(|values| call::guard::<Call>(values, &mut ARGUMENTS.to_owned(), false, plan))
                    .transpose()?;
                return Ok(memo.map(|memo| memo.write()).unwrap_or_default());
            }
            Method::Complete
                if call
                    .param("ref")?
                    .and_then(|subject| as_tool(subject.get("uri")?.as_str()?).ok()?)
                    .is_some_and(|(tool, _)| tool.operation.is(&GET_REVIEW)) =>
            {
                return Err(Code::InvalidArgument
                    .because("completing a review's id would show other clients' reviews")
                    .into());
            }
            Method::ResourcesRead => {
                if let Some((tool, id)) = as_tool(call.subject)? {
                    // Whatever looks like a template here is an id.
                    if tool.operation.is(&GET_REVIEW) {
                        plan.require(Test::Owns(call::handle::<Call>(REVIEW, &id)));
                        plan.scrubs.push(Scrub::pass("/params/uri"));
                    }
                    plan.scopes.push(tool.operation.scope.to_owned());
                    return Ok(call::admit::<Call>(context, tool, &id, plan)?.write());
                }
            }
            _ => {}
        }
        Ok(String::new())
    }

    fn inspect(context: &Context, message: Value, memo: &str, release: &mut Release) -> Result<(), Refusal> {
        let result = message.get("result");
        annotate(result, release);
        release.edits.extend(
            result
                .and_then(|result| result.pointer("/capabilities/tasks"))
                .map(|_| Edit::remove("/result/capabilities/tasks")),
        );
        let Some(memo) = Memo::read(memo) else { return Ok(()) };
        let speaks = memo.tool.operation.speaks;
        release.scrubs.extend(
            ["/result", "/error", "/params"]
                .into_iter()
                .filter(|_| speaks)
                .map(|at| Scrub::redact(at, Sought::Contacts)),
        );
        let Some(result) = result else { return Ok(()) };
        let copies = Copies::of(Some(result))?;
        if speaks {
            copies.remove_contacts(release);
        }
        match outcome::failure(copies.first(), result.get("isError").and_then(Value::as_bool) == Some(true)) {
            Some(note) => release.notes.push(note),
            // As a resource, a playbook or a review may be a plain document.
            None if result.get("contents").is_some()
                && copies.first().is_none_or(|first| first.get("status").is_none()) =>
            {
                if memo.tool.operation.is(&GET_REVIEW) {
                    review::delivered(
                        context,
                        memo.record,
                        call::handle::<Call>(REVIEW, memo.id),
                        copies.first(),
                        release,
                    );
                }
            }
            None => {
                outcome::read::<Call>(context, &memo, copies.first(), release)?;
                // Many clients show the model the text. A list may be spread over several texts, an item in each.
                if !memo.tool.replies.iter().any(|form| matches!(form, Form::List(..))) {
                    copies.texts.iter().try_for_each(|(_, text)| outcome::check(&memo, text.root()))?;
                }
            }
        }
        Ok(())
    }
}

/// §3.1: the client asks and the server answers. So the server is offered nothing to ask with, no stream of its own,
/// and no task, whose result would come back apart from its operation.
fn keep_to_requests(call: &Call, plan: &mut Plan) -> Result<(), Refusal> {
    if call.method == Method::Stream {
        plan.answer = Some(Response { status: 405, body: String::new() });
    }
    let [task, state, capabilities, cursor] = fields(call.params, ["task", "requestState", "capabilities", "cursor"])?;
    if task.or(state).is_some() {
        return Err(mcp::Code::InvalidParams.because("AMMP has no tasks, and no rounds of input"));
    }
    plan.scrubs.extend(cursor.map(|_| Scrub::refuse("/params/cursor", Sought::Patterns)));
    let in_meta =
        call.meta.and_then(|meta| meta.get(CAPABILITIES_KEY)).map(|_| pointer_to("/params/_meta", CAPABILITIES_KEY));
    for at in capabilities.map(|_| "/params/capabilities".to_owned()).into_iter().chain(in_meta) {
        plan.scrubs.push(Scrub::pass(&at));
        plan.edits.push(Edit::set(at, "{}"));
    }
    Ok(())
}

/// The tool and id that an `ammp:` URI stands for.
fn as_tool(uri: &str) -> Result<Option<(&'static Tool, String)>, Refusal> {
    let Some((_, rest)) = uri.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("ammp")) else {
        return Ok(None);
    };
    let named = match rest.strip_prefix("//").and_then(|rest| rest.split_once('/')) {
        Some(("playbooks", id)) => GET_PLAYBOOK.tool().zip(Some(id)),
        Some(("reviews", id)) if !id.contains(['/', '?', '#']) => GET_REVIEW.tool().zip(Some(id)),
        _ => None,
    };
    let (tool, id) = named.ok_or_else(|| {
        Code::UnknownOperation.because("AMMP's resources are ammp://playbooks/<id> and ammp://reviews/<id>")
    })?;
    Ok(Some((tool, percent_decode_str(id).decode_utf8_lossy().into_owned())))
}

/// Sets §8.3's annotations on each listed tool, whatever the server says.
fn annotate(result: Option<Value>, release: &mut Release) {
    for (position, listed) in
        result.and_then(|result| result.get("tools")).into_iter().flat_map(Value::items).enumerate()
    {
        let at = format!("/result/tools/{position}");
        release.edits.extend(listed.get("execution").map(|_| Edit::remove(format!("{at}/execution"))));
        let Some(tool) = listed.get("name").and_then(Value::as_str).and_then(|name| Tool::named(name).ok()?) else {
            continue;
        };
        let read_only = tool.operation.is_read_only();
        let hints = [
            ("readOnlyHint", read_only),
            ("destructiveHint", tool.operation.is(&WITHDRAW_REVIEW)),
            ("openWorldHint", !read_only),
        ];
        let others = listed
            .get("annotations")
            .into_iter()
            .flat_map(Value::members)
            .filter(|(name, _)| hints.iter().all(|(hint, _)| hint != name));
        let kept = others.fold(ObjectWriter::new(), |all, (name, value)| all.raw(name, value.raw()));
        let all = hints.into_iter().fold(kept, |all, (name, flag)| all.raw(name, if flag { "true" } else { "false" }));
        release.edits.push(Edit::set(format!("{at}/annotations"), all.finish()));
    }
}

/// A result's JSON, which may stand both in `structuredContent` and in blocks of text.
struct Copies<'a> {
    structured: Option<Value<'a>>,
    /// With the pointer to each text.
    texts: Vec<(String, Document)>,
}

impl<'a> Copies<'a> {
    fn of(result: Option<Value<'a>>) -> Result<Self, Refusal> {
        let [structured, content, contents] = fields(result, ["structuredContent", "content", "contents"])?;
        let member = if content.is_some() { "content" } else { "contents" };
        let texts =
            content.or(contents).into_iter().flat_map(Value::items).enumerate().filter_map(|(position, block)| {
                let text = block.get("text")?.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?;
                Some((format!("/result/{member}/{position}/text"), Document::parse(text).ok()?))
            });
        Ok(Self { structured, texts: texts.collect() })
    }

    fn first(&self) -> Option<Value<'_>> {
        self.structured.or(self.texts.first().map(|(_, document)| document.root()))
    }

    fn remove_contacts(&self, release: &mut Release) {
        self.structured
            .into_iter()
            .for_each(|value| outcome::find_contacts(value, "/result/structuredContent", &mut release.edits));
        outcome::spare_ids("/result/structuredContent", release);
        for (at, document) in &self.texts {
            outcome::spare_ids(at, release);
            let mut edits = Vec::new();
            outcome::find_contacts(document.root(), "", &mut edits);
            release.edits.extend((!edits.is_empty()).then(|| {
                Edit::set(
                    at,
                    quote(&Edits::apply_all(document.root(), edits.iter().map(Edit::parts)).unwrap_or_default()),
                )
            }));
        }
    }
}

/// An operation's own errors are tool results, which a model can read and act on. The rest are MCP's.
pub fn refuse(rejection: &Rejection) -> Response {
    let code = Code::of(rejection.cause).filter(|code| *code != Code::UnknownOperation);
    let request = rejection.request;
    let is_call = request.body.and_then(|body| body.get("method")?.as_str()) == Some(Method::ToolsCall.name());
    match (code, jsonrpc::request_id(rejection)) {
        (Some(code), Some(id)) if is_call => {
            let error = ObjectWriter::new()
                .string("error", code.name())
                .string("detail", rejection.detail)
                .string("decision_id", rejection.decision_id);
            let block = ObjectWriter::new().string("type", "text").string("text", &error.finish());
            let mut result =
                ObjectWriter::new().raw("content", &format!("[{}]", block.finish())).raw("isError", "true");
            if header_values(request.headers, VERSION_HEADER).any(|version| version == STATELESS) {
                result = result.string("resultType", "complete");
            }
            Response { status: 200, body: jsonrpc::response(Some(id), "result", &result.finish()) }
        }
        (Some(Code::NotFound), None) => mcp::refuse(&Rejection { cause: &Cause::NotFound, ..*rejection }),
        (Some(code), _) => mcp::refuse(&Rejection { cause: &Cause::Protocol(code.name().to_owned()), ..*rejection }),
        (None, _) => mcp::refuse(rejection),
    }
}
