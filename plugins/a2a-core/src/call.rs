//! One request, in whichever spelling it came.

use std::borrow::Cow;

use hornwork_jsonrpc as jsonrpc;
use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value, is_same_name};
use hornwork_plugin_sdk::{Halt, Header, Post, Refusal, Request, header_values};
use percent_encoding::percent_decode_str;

use crate::card::Interface;
use crate::member::{Node, snake_case};
use crate::{Code, Dialect, Message, Operation};

pub const VERSION_HEADER: &str = "a2a-version";

pub struct Call<'a> {
    pub operation: Operation,
    pub dialect: Dialect,
    /// The JSON-RPC method, as written.
    pub method: &'a str,
    /// A REST body, or JSON-RPC's `params`.
    pub params: Option<Node<'a>>,
    pub query: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub tenant: String,
    /// The one that the operation is on.
    pub task: Option<String>,
    pub message: Option<Message<'a>>,
    pub headers: &'a [Header],
    /// Where a message is sent in this spelling.
    send_path: String,
}

impl<'a> Call<'a> {
    pub fn read(request: &Request<'a>, interfaces: &[Interface]) -> Result<Self, Halt> {
        let (path, query) = request.target.split_once('?').unwrap_or((request.target, ""));
        let is_endpoint = |interface: &Interface| {
            !interface.is_rest && interface.path.trim_end_matches('/') == path.trim_end_matches('/')
        };
        let mut call = match request.body.filter(|_| request.method == "POST" && interfaces.iter().any(is_endpoint)) {
            Some(body) => Self::json_rpc(body, path)?,
            None => {
                let rest = interfaces
                    .iter()
                    .filter(|interface| interface.is_rest)
                    .find_map(|interface| Self::rest(request, path, interface));
                rest.ok_or_else(|| stray(request, path))?
            }
        };
        call.headers = request.headers;
        call.read_query(query)?;
        call.check_version(request)?;
        if let Some(params) = call.params.clone() {
            call.read_params(&params)?;
        }
        if !call.tenant.is_empty() && interfaces.iter().all(|interface| interface.tenant != call.tenant) {
            return Err(Code::InvalidParams.because("the agent's card names no such tenant").into());
        }
        let has_subject = match call.operation {
            Operation::Send | Operation::Stream => call.message.is_some(),
            Operation::ListTasks | Operation::ExtendedCard | Operation::Other => true,
            _ => call.task.is_some(),
        };
        if has_subject {
            Ok(call)
        } else {
            Err(Code::InvalidParams.because("its message, or its task's id, is missing").into())
        }
    }

    /// A parameter, from the query or the body.
    pub fn text(&self, name: &'static str) -> Result<Option<&str>, Refusal> {
        let in_query = self
            .query
            .iter()
            .find(|(key, _)| is_same_name(key, name))
            .map(|(_, value)| &**value)
            .filter(|value| !value.is_empty());
        Ok(in_query.or(self.params.as_ref().map(|params| params.text(&[name])).transpose()?.flatten()))
    }

    /// A message of the proxy's own with one data part, in this caller's spelling.
    pub fn own_message(&self, data: &str) -> Post {
        let object = ObjectWriter::new;
        let Dialect { is_rest, is_old } = self.dialect;
        let (message, parts, part) = match (is_old, is_rest) {
            (true, false) => (
                object().string("kind", "message").string("role", "user"),
                "parts",
                object().string("kind", "data").raw("data", data),
            ),
            (true, true) => (
                object().string("role", "ROLE_USER"),
                "content",
                object().raw("data", &object().raw("data", data).finish()),
            ),
            (false, _) => (object().string("role", "ROLE_USER"), "parts", object().raw("data", data)),
        };
        let mut params = object().raw(
            "message",
            &message.string("messageId", "hornwork").raw(parts, &format!("[{}]", part.finish())).finish(),
        );
        if is_old {
            params = params.raw("configuration", r#"{"blocking":true}"#);
        } else if !self.tenant.is_empty() {
            params = params.string("tenant", &self.tenant);
        }
        let body =
            if is_rest { params.finish() } else { jsonrpc::request(Operation::Send.method(is_old), &params.finish()) };
        Post {
            target: self.send_path.clone(),
            headers: vec![Header::new(VERSION_HEADER, if is_old { "0.3" } else { "1.0" })],
            body,
        }
    }

    fn new(operation: Operation, dialect: Dialect, send_path: String) -> Self {
        Self {
            operation,
            dialect,
            method: "",
            params: None,
            query: Vec::new(),
            tenant: String::new(),
            task: None,
            message: None,
            headers: &[],
            send_path,
        }
    }

    fn json_rpc(body: Value<'a>, path: &str) -> Result<Self, Refusal> {
        let root = Node { value: body, at: String::new() };
        let has_id = root.get(&["id"])?.is_some_and(|id| jsonrpc::is_id(id.value));
        let method =
            root.text(&["method"])?.filter(|_| has_id && body.get("jsonrpc").and_then(Value::as_str) == Some("2.0"));
        let method = method.ok_or_else(|| {
            Code::InvalidRequest.because("send one JSON-RPC 2.0 request, with an id; batches are refused")
        })?;
        let (operation, is_old) = Operation::of_method(method);
        Ok(Self {
            method,
            params: root.object(&["params"])?,
            ..Self::new(operation, Dialect { is_rest: false, is_old }, path.to_owned())
        })
    }

    fn rest(request: &Request<'a>, path: &str, interface: &Interface) -> Option<Self> {
        let base = interface.path.trim_end_matches('/');
        let written: Vec<_> = path.strip_prefix(base)?.strip_prefix('/')?.split('/').collect();
        let decoded =
            written.iter().map(|segment| percent_decode_str(segment).decode_utf8().ok()).collect::<Option<Vec<_>>>()?;
        let segments: Vec<&str> = decoded.iter().map(|segment| &**segment).collect();
        let (is_old, has_tenant) = match segments.first() {
            Some(&"v1") => (true, false),
            first => (false, !interface.tenant.is_empty() && first == Some(&interface.tenant.as_str())),
        };
        let (prefix, below) =
            (written.get(..usize::from(is_old || has_tenant))?, segments.get(usize::from(is_old || has_tenant)..)?);
        let (operation, task) = Operation::of_path(request.method, below)?;
        let params = request.body.map(|value| Node { value, at: String::new() });
        if params.as_ref().is_some_and(|params| params.value.kind() != Kind::Object || request.method != "POST") {
            return None;
        }
        let send_path = [&[base], prefix, &["message:send"]].concat().join("/");
        let tenant = if has_tenant { interface.tenant.clone() } else { String::new() };
        Some(Self {
            params,
            tenant,
            task: task.map(str::to_owned),
            ..Self::new(operation, Dialect { is_rest: true, is_old }, send_path)
        })
    }

    /// Agents differ in which of two equal names they take, and in which names they read at all.
    fn read_query(&mut self, query: &'a str) -> Result<(), Refusal> {
        let known = if self.dialect.is_rest { self.operation.query_names() } else { &[] };
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            let is_known = key == "A2A-Version" || known.iter().any(|name| key == *name || key == snake_case(name));
            if !is_known || self.query.iter().any(|(earlier, _)| is_same_name(earlier, &key)) {
                return Err(Code::InvalidParams
                    .because("the query has a parameter twice, or one that this operation does not take"));
            }
            self.query.push((key, value));
        }
        Ok(())
    }

    /// In 1.0, `/v1/tasks` would be the tasks of a tenant.
    fn check_version(&self, request: &Request) -> Result<(), Refusal> {
        let in_query = self.query.iter().filter(|(key, _)| key == "A2A-Version").map(|(_, value)| &**value);
        let fits = |version: &str| {
            let numbers: Vec<_> = version.split('.').map(|number| number.parse::<u8>().ok()).take(4).collect();
            match numbers.as_slice() {
                [Some(0), Some(3)] | [Some(0), Some(3), Some(_)] => {
                    self.dialect.is_old || self.operation == Operation::Other
                }
                [Some(1), Some(0)] | [Some(1), Some(0), Some(_)] => !self.dialect.is_old,
                _ => version.is_empty(),
            }
        };
        let all_fit = header_values(request.headers, VERSION_HEADER).chain(in_query).all(fits);
        all_fit.then_some(()).ok_or_else(|| {
            Code::VersionNotSupported.because("A2A-Version must be 0.3 or 1.0, and match the method or path")
        })
    }

    fn read_params(&mut self, params: &Node<'a>) -> Result<(), Refusal> {
        let disagrees =
            || Code::InvalidParams.because("the path and the body, or two members, name different tasks or tenants");
        match params.text(&["tenant"])? {
            Some(tenant) if (self.dialect.is_rest || self.dialect.is_old) && tenant != self.tenant => {
                return Err(disagrees());
            }
            Some(tenant) => self.tenant = tenant.to_owned(),
            None => {}
        }
        if self.operation.is_send() {
            self.message = params
                .object(&["message", "request"])?
                .map(|message| Message::read(message, self.dialect))
                .transpose()?;
            return Ok(());
        }
        if matches!(self.operation, Operation::ListTasks | Operation::ExtendedCard | Operation::Other) {
            return Ok(());
        }
        // In 1.0's push operations, and in 0.3's that creates one, `id` is the configuration's.
        let id_is_task = !self.operation.is_push() || (self.dialect.is_old && self.operation != Operation::CreatePush);
        let mut named = vec![params.text(&["taskId"])?, params.text(&["id"])?.filter(|_| id_is_task)];
        let config = params.object(&["config"])?;
        for resource in [
            params.text(&["name"])?,
            params.text(&["parent"])?,
            config.map(|config| config.text(&["name"])).transpose()?.flatten(),
        ] {
            named.push(resource.map(|resource| {
                resource.strip_prefix("tasks/").unwrap_or(resource).split('/').next().unwrap_or_default()
            }));
        }
        for task in named.into_iter().flatten() {
            if self.task.get_or_insert_with(|| task.to_owned()) != task {
                return Err(disagrees());
            }
        }
        Ok(())
    }
}

/// A permit for other paths must not be a way round: the agent may serve an operation at more paths than its card says.
fn stray(request: &Request, path: &str) -> Halt {
    let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let names_operation =
        path.split('/').any(|segment| segment == "tasks" || segment.starts_with("message") || segment.contains("card"));
    let is_message = |body: Value| {
        body.kind() == Kind::Array
            || body
                .members()
                .any(|(name, _)| ["jsonrpc", "method", "message", "request"].iter().any(|own| is_same_name(own, name)))
    };
    match names_operation || request.body.is_some_and(is_message) {
        true => Code::NoSuchEndpoint.because("this is not an operation at a URL of the agent's card").into(),
        false => Halt::Unknown,
    }
}
