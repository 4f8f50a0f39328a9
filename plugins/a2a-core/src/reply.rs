//! What the agent sends back: a result, or one event of a stream.

use hornwork_jsonrpc::handle_seconds;
use hornwork_plugin_sdk::json::{Kind, Value};
use hornwork_plugin_sdk::{Context, Edit, Effect, Grant, Halt, Note, Refusal, Release, Reply, Source, Want};

use crate::member::Node;
use crate::request::{PAGE_TOKEN, TASK, context_handle, task_handle};
use crate::{Code, Dialect, Message, Operation, Profile, card};

/// What the review of a reply needs to know of its request.
pub struct Memo<'a> {
    pub operation: Operation,
    pub dialect: Dialect,
    pub tenant: &'a str,
    /// The profile's.
    pub own: &'a str,
}

/// A task, a message, or news of a task.
pub struct Outcome<'a> {
    pub node: Node<'a>,
    dialect: Dialect,
}

impl<'a> Memo<'a> {
    pub fn write(&self) -> String {
        let binding = if self.dialect.is_rest { "rest" } else { "rpc" };
        format!(
            "{} {binding} {} {}{}",
            self.operation.method(self.dialect.is_old),
            self.tenant.len(),
            self.tenant,
            self.own
        )
    }

    fn read(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(4, ' ');
        let ((operation, is_old), is_rest) = (Operation::of_method(parts.next()?), parts.next()? == "rest");
        let length = parts.next()?.parse().ok()?;
        let (tenant, own) = parts.next()?.split_at_checked(length)?;
        Some(Self { operation, dialect: Dialect { is_rest, is_old }, tenant, own })
    }
}

impl<'a> Outcome<'a> {
    /// From the whole body of a reply to a send.
    pub fn of_send(body: Value<'a>, dialect: Dialect) -> Option<Self> {
        let root = Node { value: body, at: String::new() };
        Some(Self { node: unwrap(if dialect.is_rest { root } else { root.get(&["result"]).ok()?? }).ok()?, dialect })
    }

    /// What the agent says in it: its artifacts, then its status message, or else itself. A task's history is left out.
    pub fn messages(&self) -> Result<Vec<Message<'a>>, Refusal> {
        let in_status =
            self.node.object(&["status"])?.map(|status| status.object(&["message", "update"])).transpose()?.flatten();
        let all = self
            .node
            .list(&["artifacts"])?
            .into_iter()
            .chain(self.node.object(&["artifact"])?)
            .chain(in_status)
            .chain([self.node.clone()]);
        all.map(|node| Message::read(node, self.dialect)).collect()
    }

    pub fn has_failed(&self) -> bool {
        let state = self.node.value.pointer("/status/state").and_then(Value::as_str).unwrap_or_default().to_lowercase();
        state.ends_with("failed") || state.ends_with("rejected")
    }
}

pub fn review<P: Profile>(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Halt> {
    let memo = Memo::read(memo).ok_or_else(|| Code::InvalidRequest.because("the memo is not this plugin's"))?;
    let mut release = Release::unchanged();
    let Some(body) = reply.body else { return Ok(release) };
    if body.kind() != Kind::Object {
        return Err(Code::InvalidRequest.because("it is not a JSON object").into());
    }
    let root = Node { value: body, at: String::new() };
    let error = root.get(&["error"])?;
    if error.is_some() || reply.status >= 400 {
        let code = error.and_then(|error| error.value.get("code")?.as_i64()).unwrap_or(reply.status.into());
        release.notes.push(Note::declared("error", &code.to_string()));
    }
    let Some(result) = (if memo.dialect.is_rest { Some(root) } else { root.get(&["result"])? }) else {
        return Ok(release);
    };
    let outcomes = match memo.operation {
        Operation::ExtendedCard if reply.status < 400 => {
            release.edits = card::extended::<P>(context, &result)?;
            Vec::new()
        }
        Operation::ListTasks => keep_own_tasks(context, &result, &memo, &mut release)?,
        Operation::Send | Operation::Stream | Operation::Subscribe => {
            vec![unwrap(result)?]
        }
        Operation::GetTask | Operation::CancelTask => vec![result],
        _ => Vec::new(),
    };
    for node in outcomes {
        if memo.operation.is_send() {
            open_handles(context, &node, &memo, P::label(memo.own), &mut release)?;
        }
        P::inspect(context, &Outcome { node, dialect: memo.dialect }, memo.own, &mut release)?;
    }
    Ok(release)
}

/// 0.3 over JSON-RPC has no wrapper, and an error of its REST form has a `message` that is a string.
fn unwrap(result: Node) -> Result<Node, Refusal> {
    Ok(result
        .get(&["task", "message", "msg", "statusUpdate", "artifactUpdate"])?
        .filter(|inner| inner.value.kind() == Kind::Object)
        .unwrap_or(result))
}

fn open_handles(
    context: &Context,
    outcome: &Node,
    memo: &Memo,
    label: u64,
    release: &mut Release,
) -> Result<(), Refusal> {
    let is_task = outcome.value.get("status").is_some();
    let task = outcome
        .text(&["taskId"])?
        .or(outcome.text(&["id"])?.filter(|_| is_task))
        .map(|id| (task_handle(memo.tenant, id), label));
    let handles = task.into_iter().chain(outcome.text(&["contextId"])?.map(|id| (context_handle(id), 0)));
    release.effects.extend(
        handles
            .map(|(handle, label)| Effect::OpenHandle(Grant { handle, ttl_seconds: handle_seconds(context), label })),
    );
    Ok(())
}

/// Returns those that stay. The total and the page token would tell of the others.
fn keep_own_tasks<'a>(
    context: &Context,
    result: &Node<'a>,
    memo: &Memo,
    release: &mut Release,
) -> Result<Vec<Node<'a>>, Halt> {
    if result.value.kind() != Kind::Object {
        return Err(Code::InvalidRequest.because("its list of tasks is not in the form that A2A gives it").into());
    }
    let (tasks, token) =
        (result.list(&["tasks"])?, result.get(&["nextPageToken"])?.filter(|token| token.value.as_str() != Some("")));
    if context.find(PAGE_TOKEN).is_none() {
        let id = |task: &Node<'a>| task.value.get("id").and_then(Value::as_str).unwrap_or_default();
        let handles = tasks.iter().map(|task| Want::new(TASK, Source::Handle(task_handle(memo.tenant, id(task)))));
        let seal = Source::Seal(token.and_then(|token| token.value.as_str()).unwrap_or_default().to_owned());
        return Err(Halt::need(handles.chain([Want::new(PAGE_TOKEN, seal)])));
    }
    let sealed = context.find(PAGE_TOKEN).and_then(|found| found.content).map(|sealed| sealed.raw().to_owned());
    release.edits.extend(token.map(|token| Edit { pointer: token.at, value: sealed }));
    let mut owned = context.found.iter().filter(|found| found.name == TASK).map(|found| found.status == 200);
    let (kept, others): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|_| owned.next() == Some(true));
    release.edits.extend(others.into_iter().map(|task| Edit::remove(task.at)));
    for count in ["totalSize", "pageSize"] {
        release.edits.extend(result.get(&[count])?.map(|count| Edit::set(count.at, kept.len().to_string())));
    }
    Ok(kept)
}
