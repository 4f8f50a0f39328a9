//! What the server sends. It is read by its shape, not by what was asked: a result may arrive on another stream.

use std::collections::HashMap;

use hornwork_jsonrpc::handle_seconds;
use hornwork_plugin_sdk::json::{Kind, Value};
use hornwork_plugin_sdk::{Context, Edit, Effect, Grant, Halt, Handle, Note, Otherwise, Refusal, Release, Reply, Test};

use crate::headers::{self, REVISIONS, SESSION_HEADER};
use crate::message::fields;
use crate::request::{SESSION, TASK, prompt_question, resource_tests};
use crate::{Code, Method, Profile, server_request, tasks, tools};

/// What the review of a reply needs to know of its request.
pub struct Memo<'a> {
    pub method: &'a str,
    pub session: &'a str,
    pub version: &'a str,
    /// The profile's.
    pub own: &'a str,
}

impl<'a> Memo<'a> {
    /// No header holds a line end.
    pub fn write(&self) -> String {
        [self.method, self.session, self.version, self.own].join("\n")
    }

    fn read(text: &'a str) -> Self {
        let mut parts = text.splitn(4, '\n');
        let [method, session, version, own] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        Self { method, session, version, own }
    }

    fn is(&self, method: Method) -> bool {
        self.method == method.name()
    }
}

pub fn review<P: Profile>(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
    let (memo, mut release) = (Memo::read(memo), Release::unchanged());
    let is_success = (200..300).contains(&reply.status);
    if let Some(session) =
        headers::single(reply.headers, SESSION_HEADER)?.filter(|_| is_success && memo.is(Method::Initialize))
    {
        release.effects.push(Effect::OpenHandle(Grant {
            handle: Handle::new(SESSION, session),
            ttl_seconds: handle_seconds(context),
            label: 0,
        }));
    }
    if memo.is(Method::Close) && (is_success || reply.status == 404) && !memo.session.is_empty() {
        release.effects.push(Effect::CloseHandle(Handle::new(SESSION, memo.session)));
    }
    let Some(message) = reply.body else { return Ok(release) };
    let [id, method, params, result, error] = fields(Some(message), ["id", "method", "params", "result", "error"])?;
    match (method.map(Value::as_str), id, result.or(error)) {
        _ if message.kind() != Kind::Object => {
            return Err(Code::InvalidRequest.because("it is a batch, or no message at all").into());
        }
        (Some(Some(method)), Some(id), None) => server_request::screen(method, params, id, &memo, &mut release)?,
        (Some(Some(method)), None, None) => notification::<P>(context, method, params, &mut release)?,
        (Some(_), ..) => return Err(Code::InvalidRequest.because("it is both a request and a response").into()),
        (None, ..) => {
            server_request::screen_embedded(Some(message), &mut release)?;
            read_result::<P>(context, result, &memo, &mut release)?;
            let code = error.and_then(|error| error.get("code")?.as_i64());
            release.notes.extend(code.map(|code| Note::declared("error", &code.to_string())));
        }
    }
    P::inspect(context, message, memo.own, &mut release)?;
    Ok(release)
}

fn notification<P: Profile>(
    context: &Context,
    method: &str,
    params: Option<Value>,
    release: &mut Release,
) -> Result<(), Refusal> {
    let text = |name| fields(params, [name]).map(|[value]| value.and_then(Value::as_str).unwrap_or_default());
    let tests = match method {
        "notifications/resources/updated" => {
            resource_tests::<P>(context, text("uri")?).unwrap_or_else(|_| vec![never()])
        }
        "notifications/tasks/status" | "notifications/tasks" => {
            server_request::screen_embedded(params, release)?;
            vec![Test::Owns(Handle::new(TASK, text("taskId")?))]
        }
        "notifications/tools/list_changed" => {
            release.effects.push(Effect::Forget);
            Vec::new()
        }
        _ if method.starts_with("notifications/") => Vec::new(),
        // A client might act on a request that merely lacks its id.
        _ => vec![never()],
    };
    release.conditions.extend(tests.into_iter().map(|test| test.or(Otherwise::Drop)));
    Ok(())
}

/// No handle of this kind is ever opened.
fn never() -> Test {
    Test::Owns(Handle::new("message", ""))
}

fn read_result<P: Profile>(
    context: &Context,
    result: Option<Value>,
    memo: &Memo,
    release: &mut Release,
) -> Result<(), Halt> {
    let [tools, prompts, resources, templates, task_list] =
        fields(result, ["tools", "prompts", "resources", "resourceTemplates", "tasks"])?;
    if task_list.is_some() {
        tasks::seal_cursor(context, result, release)?;
    }
    let pins = tools::pins(context).filter(|_| tools.is_some()).map(|pins| pins.members().collect::<HashMap<_, _>>());
    let mut names = filter(tools, "tools", "name", release, |name, tool| {
        let is_pinned = pins.as_ref().is_none_or(|pins| tools::has_pin(tool, pins.get(name).copied()));
        let mut question = P::tool(context, name).ok().filter(|_| is_pinned)?;
        tools::annotate(context, tool, &mut question);
        Some(vec![Test::Possible(question)])
    })?;
    names.extend(filter(prompts, "prompts", "name", release, |name, _| {
        Some(vec![Test::Possible(prompt_question(name))])
    })?);
    release
        .effects
        .extend((!names.is_empty()).then(|| Effect::Declare(names.into_iter().map(str::to_owned).collect())));
    release.effects.extend(tools.map(|_| Effect::Forget));
    filter(resources, "resources", "uri", release, |uri, _| resource_tests::<P>(context, uri).ok())?;
    filter(templates, "resourceTemplates", "uriTemplate", release, |uri, _| resource_tests::<P>(context, uri).ok())?;
    filter(task_list, "tasks", "taskId", release, |id, _| Some(vec![Test::Owns(Handle::new(TASK, id))]))?;

    let [scope, agreed, supported] = fields(result, ["cacheScope", "protocolVersion", "supportedVersions"])?;
    // What one caller may see is not what another may.
    let is_list = [tools, prompts, resources, templates].iter().any(Option::is_some);
    if scope.is_some() || (is_list && memo.version == headers::STATELESS) {
        release.edits.push(Edit::set("/result/cacheScope", r#""private""#));
    }
    let is_known = |version: Value| version.as_str().is_some_and(|version| REVISIONS.contains(&version));
    if agreed.is_some_and(|agreed| !is_known(agreed)) {
        return Err(Code::UnsupportedVersion
            .because("the server chose a revision of MCP that is not supported")
            .into());
    }
    let unknown = supported.into_iter().flat_map(Value::items).enumerate().filter(|(_, version)| !is_known(*version));
    release.edits.extend(unknown.map(|(position, _)| Edit::remove(format!("/result/supportedVersions/{position}"))));
    Ok(tasks::open(context, result, release)?)
}

/// Keeps each item of a list for which `tests` gives tests and they hold. Returns the names of those with tests.
fn filter<'a>(
    list: Option<Value<'a>>,
    member: &str,
    key: &'static str,
    release: &mut Release,
    tests: impl Fn(&str, Value) -> Option<Vec<Test>>,
) -> Result<Vec<&'a str>, Refusal> {
    if list.is_some_and(|list| list.kind() != Kind::Array) {
        return Err(Code::InvalidRequest.because(format!("its `{member}` is not an array")));
    }
    let (mut names, mut unfit) = (Vec::new(), 0);
    for (position, item) in list.into_iter().flat_map(Value::items).enumerate() {
        let pointer = format!("/result/{member}/{position}");
        let name = fields(Some(item), [key]).ok().and_then(|[name]| name?.as_str());
        match name.and_then(|name| Some((name, tests(name, item)?))) {
            Some((name, tests)) => {
                names.push(name);
                release.conditions.extend(tests.into_iter().map(|test| test.or(Otherwise::Remove(pointer.clone()))));
            }
            None => {
                unfit += 1;
                release.edits.push(Edit::remove(pointer));
            }
        }
    }
    release.notes.extend((unfit > 0).then(|| Note::declared("unpinned_or_malformed", &unfit.to_string())));
    Ok(names)
}
