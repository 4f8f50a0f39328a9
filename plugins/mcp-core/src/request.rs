//! What a client's request is.

use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value};
use hornwork_plugin_sdk::{
    Context, Halt, Handle, Intent, Note, Plan, Privacy, Question, Refusal, Request, Response, Test,
};

use crate::message::{RELATED_TASK_KEY, fields};
use crate::reply::Memo;
use crate::{Call, Code, Method, Profile, headers, privacy, server_request, tasks, tools, uri};

pub const SESSION: &str = "session";
pub const TASK: &str = "task";
/// Of resources and tasks, in one `subscriptions/listen`.
const MAX_SUBSCRIPTIONS: usize = 1024;

pub fn describe<P: Profile>(context: &Context, request: &Request) -> Result<Plan, Halt> {
    if !request.target.is_empty() {
        // Many servers also answer with a slash or a query added. A permit for other paths must not be a way round.
        let is_message = |body: Value| {
            body.kind() == Kind::Array
                || !matches!(hornwork_plugin_sdk::fields(body, ["jsonrpc", "method"]), Ok([None, None]))
        };
        return Err(match request.body.is_some_and(is_message) {
            true => Code::NoSuchEndpoint.because("the MCP endpoint is the route's path, with nothing after it").into(),
            false => Halt::Unknown,
        });
    }
    let call = Call::read(request)?.ok_or(Halt::Unknown)?;
    let mut plan = Plan::new(call.method.action());
    match read::<P>(context, &call, &mut plan) {
        Ok(()) => Ok(plan),
        Err(halt) => Err(halt.during(plan)),
    }
}

fn read<P: Profile>(context: &Context, call: &Call, plan: &mut Plan) -> Result<(), Halt> {
    headers::check(call)?;
    if let Some(session) = call.session {
        plan.require(Test::Owns(Handle::new(SESSION, session)));
    }
    let [related] = fields(call.meta.filter(|_| call.id.is_some()), [RELATED_TASK_KEY])?;
    if let [Some(task)] = fields(related, ["taskId"])? {
        require_task(task, plan)?;
    }
    plan.notification = call.id.is_none() || call.method == Method::Response;
    plan.endless = matches!(call.method, Method::Stream | Method::Listen);
    plan.skips_plain = !matches!(call.method, Method::Initialize | Method::Close);
    server_request::check_responses(call, plan)?;
    read_method::<P>(context, call, plan)?;
    if context.privacy != Privacy::Off {
        privacy::protect(call, plan);
    }
    if context.wants("approvals") && call.method.subject().is_some() {
        let text = ObjectWriter::new()
            .string("method", call.name)
            .string("name", call.subject)
            .raw("arguments", call.arguments.map_or("{}", Value::raw));
        let text = call
            .param("inputResponses")?
            .into_iter()
            .fold(text, |text, responses| text.raw("inputResponses", responses.raw()));
        plan.intent = Some(Intent { text: text.finish(), masks: Vec::new() });
    }
    let own = P::refine(context, call, plan)?;
    plan.memo = Some(
        Memo {
            method: call.method.name(),
            session: call.session.unwrap_or_default(),
            version: call.version.unwrap_or_default(),
            own: &own,
        }
        .write(),
    );
    Ok(())
}

fn read_method<P: Profile>(context: &Context, call: &Call, plan: &mut Plan) -> Result<(), Halt> {
    match call.method {
        Method::Initialize => plan.opens = Some(SESSION.to_owned()),
        Method::Stream => plan.notification = false,
        Method::ToolsCall => {
            plan.notes.push(Note::listed("tool", call.subject));
            plan.question = P::tool(context, call.subject)?;
            tools::check_call(context, call, plan)?;
        }
        Method::PromptsGet => {
            plan.notes.push(Note::listed("prompt", call.subject));
            plan.question = prompt_question(call.subject);
        }
        Method::ResourcesRead => {
            plan.notes.push(Note::chosen("uri", call.subject));
            let (question, handle) = P::resource(context, &uri::normal(call.subject)?)?;
            plan.question = question;
            handle.into_iter().for_each(|handle| plan.require(Test::Owns(handle)));
        }
        Method::Subscribe | Method::Unsubscribe => {
            plan.notes.push(Note::chosen("uri", call.subject));
            plan.question = Question::new(call.method.action()).with("uri", &uri::normal(call.subject)?);
            resource_tests::<P>(context, call.subject)?.into_iter().for_each(|test| plan.require(test));
        }
        Method::Complete => {
            let [kind, name, uri] =
                fields(call.param("ref")?, ["type", "name", "uri"])?.map(|value| value.and_then(Value::as_str));
            match (kind, name, uri) {
                (Some("ref/prompt"), Some(name), None) => plan.require(Test::Possible(prompt_question(name))),
                (Some("ref/resource"), None, Some(uri)) => {
                    resource_tests::<P>(context, uri)?.into_iter().for_each(|test| plan.require(test))
                }
                _ => return Err(Code::InvalidParams.because("`ref` must name one prompt or one resource").into()),
            }
        }
        Method::TasksList => tasks::unseal_cursor(context, call, plan)?,
        // Without a session, the id could be another caller's. To hang up is the way to cancel there.
        Method::Cancelled if call.session.is_none() => {
            plan.answer = Some(Response { status: 202, body: String::new() })
        }
        Method::Listen => listen::<P>(context, call, plan)?,
        Method::TasksGet | Method::TasksResult | Method::TasksCancel | Method::TasksUpdate => {
            plan.notes.push(Note::chosen(TASK, call.subject));
            plan.require(Test::Owns(Handle::new(TASK, call.subject)));
        }
        Method::Other => {
            plan.notes.push(Note::listed("method", call.name));
            plan.question = Question::new(call.method.action()).with("method", call.name);
        }
        _ => {}
    }
    Ok(())
}

fn listen<P: Profile>(context: &Context, call: &Call, plan: &mut Plan) -> Result<(), Refusal> {
    let [resources, tasks] = fields(call.param("notifications")?, ["resourceSubscriptions", "taskIds"])?;
    if [resources, tasks]
        .into_iter()
        .flatten()
        .any(|list| list.kind() != Kind::Array || list.items().len() > MAX_SUBSCRIPTIONS)
    {
        return Err(
            Code::InvalidParams.because(format!("resources and tasks come in arrays of at most {MAX_SUBSCRIPTIONS}"))
        );
    }
    for resource in resources.into_iter().flat_map(Value::items) {
        let uri = resource.as_str().unwrap_or_default();
        plan.require(Test::Permitted(Question::new(Method::Subscribe.action()).with("uri", &uri::normal(uri)?)));
        resource_tests::<P>(context, uri)?.into_iter().for_each(|test| plan.require(test));
    }
    tasks.into_iter().flat_map(Value::items).try_for_each(|task| require_task(task, plan))
}

fn require_task(id: Value, plan: &mut Plan) -> Result<(), Refusal> {
    let id = id.as_str().ok_or_else(|| Code::InvalidParams.because("a task's id must be a string"))?;
    plan.require(Test::Owns(Handle::new(TASK, id)));
    Ok(())
}

pub fn resource_question(uri: &str) -> Question {
    Question::new(Method::ResourcesRead.action()).with("uri", uri)
}

pub fn prompt_question(name: &str) -> Question {
    Question::new(Method::PromptsGet.action()).with("prompt", name)
}

/// What must hold for a caller to hear of a resource. A template is judged as if its text were a URI.
pub fn resource_tests<P: Profile>(context: &Context, uri: &str) -> Result<Vec<Test>, Refusal> {
    let (question, handle) = P::resource(context, &uri::normal(uri)?)?;
    Ok([Test::Possible(question)].into_iter().chain(handle.map(Test::Owns)).collect())
}
