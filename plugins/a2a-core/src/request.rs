//! What a request is.

use hornwork_jsonrpc::handle_seconds;
use hornwork_plugin_sdk::json::{ObjectWriter, Value, is_same_name};
use hornwork_plugin_sdk::{
    Context, Edit, FactValue, Grant, Halt, Handle, Intent, Note, Plan, Privacy, Question, Refusal, Request, Source,
    Test,
};

use crate::member::Node;
use crate::reply::Memo;
use crate::{CLIENT_CONTEXTS, Call, Code, Content, FILE_URLS, Message, Operation, Profile, card, privacy};

pub const TASK: &str = "task";
pub const CONTEXT: &str = "context";
pub const PAGE_TOKEN: &str = "pageToken";
/// What holds a push configuration, in a send or in a request to create one.
const PUSH_HOLDERS: [&str; 5] =
    ["configuration", "config", "taskPushNotificationConfig", "pushNotificationConfig", "pushNotification"];
const MAX_REFERENCES: usize = 256;

pub fn task_handle(tenant: &str, id: &str) -> Handle {
    Handle::new(TASK, &format!("a2a {tenant:?} {id}"))
}

/// Not by tenant: an agent may keep all tenants' contexts together, and a caller can choose the id.
pub fn context_handle(id: &str) -> Handle {
    Handle::new(CONTEXT, id)
}

pub fn describe<P: Profile>(context: &Context, request: &Request) -> Result<Plan, Halt> {
    if request.method == "GET" && card::PATHS.contains(&request.target) {
        return card::serve::<P>(context);
    }
    let call = Call::read(request, &card::interfaces(context, card::require(context)?))?;
    let mut plan = Plan::new(call.operation.action());
    match read::<P>(context, request, &call, &mut plan) {
        Ok(()) => Ok(plan),
        Err(halt) => Err(halt.during(plan)),
    }
}

fn read<P: Profile>(context: &Context, request: &Request, call: &Call, plan: &mut Plan) -> Result<(), Halt> {
    match call.operation {
        Operation::ExtendedCard => {}
        Operation::Other => {
            plan.notes.push(Note::listed("method", call.method));
            plan.add_fact("method", FactValue::Text(call.method.to_owned()));
        }
        _ => plan.add_fact("tenant", FactValue::Text(call.tenant.clone())),
    }
    if let Some(task) = &call.task {
        require_task(call, task, plan);
    }
    plan.endless = call.operation == Operation::Subscribe;
    plan.notification = call.operation == Operation::DeletePush;
    if context.privacy != Privacy::Off {
        privacy::protect(request, call, plan)?;
    }
    match (call.operation, &call.params, &call.message) {
        (_, Some(params), Some(message)) => {
            read_message(context, call, message, plan)?;
            for url in push_urls(call, params, false, plan)? {
                plan.require(Test::Permitted(
                    Question::new(Operation::CreatePush.action()).with("tenant", &call.tenant).with("url", url),
                ));
            }
        }
        (Operation::CreatePush, params, _) => {
            match params.as_ref().map(|params| push_urls(call, params, true, plan)).transpose()?.as_deref() {
                Some([url]) => plan.add_fact("url", FactValue::Text((*url).to_owned())),
                _ => return Err(Code::InvalidParams.because("a push configuration has exactly one `url`").into()),
            }
        }
        (Operation::ListTasks, ..) => list_tasks(context, call, plan)?,
        _ => {}
    }
    if context.wants("approvals") {
        plan.intent = Some(intent(call));
    }
    let own = P::refine(context, call, plan)?;
    plan.memo =
        Some(Memo { operation: call.operation, dialect: call.dialect, tenant: &call.tenant, own: &own }.write());
    Ok(())
}

fn read_message(context: &Context, call: &Call, message: &Message, plan: &mut Plan) -> Result<(), Refusal> {
    let (task, references) = (message.node.text(&["taskId"])?, message.node.list(&["referenceTaskIds"])?);
    if references.len() > MAX_REFERENCES {
        return Err(Code::InvalidParams.because(format!("a message refers to at most {MAX_REFERENCES} tasks")));
    }
    for id in task.into_iter().chain(references.iter().map(|reference| reference.value.as_str().unwrap_or_default())) {
        require_task(call, id, plan);
    }
    match message.node.text(&["contextId"])?.map(context_handle) {
        Some(handle) if context.setting(CLIENT_CONTEXTS).and_then(Value::as_bool) == Some(false) => {
            plan.require(Test::Owns(handle))
        }
        Some(handle) => plan.takes.push(Grant { handle, ttl_seconds: handle_seconds(context), label: 0 }),
        None => {}
    }
    let (mut kinds, mut urls) = (Vec::new(), Vec::new());
    for part in &message.parts {
        let kind = match part.content {
            Content::Text(_) => "text",
            Content::Data(_) => "data",
            Content::Bytes => "file",
            Content::Url(url) => {
                urls.push(url.to_owned());
                "file"
            }
        };
        kinds.extend((!kinds.iter().any(|known| known == kind)).then(|| kind.to_owned()));
    }
    // The agent will fetch these, from where it stands.
    match context.setting(FILE_URLS).and_then(Value::as_str) {
        Some("any") => {}
        Some("public") => urls.iter().for_each(|url| plan.require(Test::PublicUrl(url.clone()))),
        _ => urls.iter().for_each(|url| plan.require(Test::Callback(url.clone()))),
    }
    plan.add_fact("streaming", FactValue::Boolean(call.operation == Operation::Stream));
    plan.add_fact("continues", FactValue::Boolean(task.is_some()));
    plan.add_fact("parts", FactValue::Texts(kinds));
    plan.add_fact("file_urls", FactValue::Texts(urls));
    Ok(())
}

/// Guards every push URL, under whichever version's names it stands.
fn push_urls<'a>(call: &Call, node: &Node<'a>, is_config: bool, plan: &mut Plan) -> Result<Vec<&'a str>, Refusal> {
    let mut urls = Vec::new();
    if is_config {
        if let Some(task) = node.text(&["taskId"])? {
            require_task(call, task, plan);
        }
        if let Some(url) = node.text(&["url"])? {
            plan.require(Test::Callback(url.to_owned()));
            privacy::spare_push_config(node, plan)?;
            urls.push(url);
        }
    }
    for name in PUSH_HOLDERS {
        if let Some(inner) = node.object(&[name])? {
            urls.extend(push_urls(call, &inner, true, plan)?);
        }
    }
    Ok(urls)
}

/// A page token may hold the id of another caller's task, so callers get it sealed.
fn list_tasks(context: &Context, call: &Call, plan: &mut Plan) -> Result<(), Halt> {
    if let Some(id) = call.text("contextId")? {
        plan.require(Test::Owns(context_handle(id)));
    }
    let Some(sealed) = call.text(PAGE_TOKEN)? else { return Ok(()) };
    let found = context.find(PAGE_TOKEN).ok_or_else(|| plan.need(PAGE_TOKEN, Source::Unseal(sealed.to_owned())))?;
    let token =
        found.content.ok_or_else(|| Code::InvalidParams.because("this is not a page token that you were given"))?;
    match call.params.as_ref().map(|params| params.get(&[PAGE_TOKEN])).transpose()?.flatten() {
        Some(member) => plan.edits.push(Edit::set(member.at, token.raw())),
        None => {
            let pairs = call.query.iter().map(|(key, value)| {
                (key, if is_same_name(key, PAGE_TOKEN) { token.as_str().unwrap_or_default() } else { value })
            });
            plan.query = Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish());
        }
    }
    Ok(())
}

fn require_task(call: &Call, id: &str, plan: &mut Plan) {
    plan.notes.push(Note::chosen(TASK, id));
    plan.require(Test::Owns(task_handle(&call.tenant, id)));
}

/// Everything but the message's own id, which a retry makes anew.
fn intent(call: &Call) -> Intent {
    let without = |object: Value, name: &str| {
        object
            .members()
            .filter(|(member, _)| !is_same_name(member, name))
            .fold(ObjectWriter::new(), |all, (member, value)| all.raw(member, value.raw()))
    };
    let mut text = ObjectWriter::new()
        .string("action", &call.operation.action())
        .string("method", if call.operation == Operation::Other { call.method } else { "" });
    text = text.string("task", call.task.as_deref().unwrap_or_default()).string("tenant", &call.tenant);
    let params =
        call.params.iter().flat_map(|params| params.value.members()).fold(ObjectWriter::new(), |all, (name, value)| {
            match matches!(name, "message" | "request") {
                true => all.raw(name, &without(value, "messageId").finish()),
                false => all.raw(name, value.raw()),
            }
        });
    Intent { text: text.raw("params", &params.finish()).finish(), masks: Vec::new() }
}
