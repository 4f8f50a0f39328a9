//! One JSON-RPC message from a client.

use hornwork_jsonrpc::is_id;
use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value};
use hornwork_plugin_sdk::{Ask, Context, Header, Lookup, Misspelt, Post, Privacy, Refusal, Request};

use crate::headers::{self, ACCEPT, METHOD_HEADER, NAME_HEADER, SESSION_HEADER, STATELESS, VERSION_HEADER};
use crate::{Code, Method};

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const RELATED_TASK_KEY: &str = "io.modelcontextprotocol/related-task";

pub struct Call<'a> {
    pub method: Method,
    /// As written; empty if there is none.
    pub name: &'a str,
    pub id: Option<Value<'a>>,
    pub params: Option<Value<'a>>,
    pub meta: Option<Value<'a>>,
    /// The tool, prompt, resource or task.
    pub subject: &'a str,
    pub arguments: Option<Value<'a>>,
    pub headers: &'a [Header],
    pub session: Option<&'a str>,
    pub version: Option<&'a str>,
}

/// The members of an object, if it is there. Null counts as absent.
pub fn fields<'a, const N: usize>(
    object: Option<Value<'a>>,
    names: [&'static str; N],
) -> Result<[Option<Value<'a>>; N], Refusal> {
    hornwork_plugin_sdk::present_fields(object, names)
        .map_err(|Misspelt(name)| Code::InvalidRequest.because(format!("a member is another spelling of `{name}`")))
}

impl<'a> Call<'a> {
    /// Nothing for an HTTP method that the endpoint does not have.
    pub fn read(request: &Request<'a>) -> Result<Option<Self>, Refusal> {
        let (session, version) =
            (headers::single(request.headers, SESSION_HEADER)?, headers::single(request.headers, VERSION_HEADER)?);
        let bare = |method| Self {
            method,
            name: "",
            id: None,
            params: None,
            meta: None,
            subject: "",
            arguments: None,
            headers: request.headers,
            session,
            version,
        };
        match (request.method, request.body) {
            ("GET", None) => Ok(Some(bare(Method::Stream))),
            ("DELETE", None) => Ok(Some(bare(Method::Close))),
            ("POST", Some(body)) if body.kind() == Kind::Object => bare(Method::Response).with_body(body).map(Some),
            ("POST", _) => {
                Err(Code::InvalidRequest.because("send one JSON-RPC message in each request; batches are refused"))
            }
            (_, Some(_)) => Err(Code::InvalidRequest.because("a message is sent by POST")),
            (_, None) => Ok(None),
        }
    }

    pub fn is_stateless(&self) -> bool {
        self.version == Some(STATELESS)
    }

    pub fn param(&self, name: &'static str) -> Result<Option<Value<'a>>, Refusal> {
        fields(self.params, [name]).map(|[value]| value)
    }

    /// A request of the proxy's own, in this caller's session and revision.
    pub fn lookup(&self, context: &Context, method: Method, tool: Option<&str>, keep_ms: u32) -> Lookup {
        let mut headers = vec![Header::new("accept", ACCEPT)];
        let mut params = tool
            .into_iter()
            .fold(ObjectWriter::new(), |params, tool| params.string("name", tool).raw("arguments", "{}"));
        headers.extend(self.session.map(|session| Header::new(SESSION_HEADER, session)));
        headers.extend(self.version.map(|version| Header::new(VERSION_HEADER, version)));
        if self.is_stateless() {
            headers.push(Header::new(METHOD_HEADER, method.name()));
            headers.extend(tool.map(|tool| Header::new(NAME_HEADER, tool)));
            // Nothing of the caller's has been scrubbed yet.
            let capabilities =
                self.meta.and_then(|meta| meta.get(CAPABILITIES_KEY)).filter(|_| context.privacy == Privacy::Off);
            let meta = ObjectWriter::new()
                .string(VERSION_KEY, STATELESS)
                .raw(CAPABILITIES_KEY, capabilities.map_or("{}", Value::raw));
            params = params.raw("_meta", &meta.finish());
        }
        let body = hornwork_jsonrpc::request(method.name(), &params.finish());
        Lookup {
            ask: Ask::Post(Post { target: String::new(), headers, body }),
            answer_members: vec!["result".into(), "error".into()],
            listing: None,
            keep_ms,
            standing: false,
        }
    }

    fn with_body(self, body: Value<'a>) -> Result<Self, Refusal> {
        let [jsonrpc, id, method, params, result, error] =
            fields(Some(body), ["jsonrpc", "id", "method", "params", "result", "error"])?;

        if jsonrpc.and_then(Value::as_str) != Some("2.0") || !id.is_none_or(is_id) {
            return Err(Code::InvalidRequest.because("`jsonrpc` must be \"2.0\", and an `id` a string or a number"));
        }
        let name = match (method.map(Value::as_str), params, result.or(error)) {
            (Some(Some(name)), _, None) => name,
            (None, None, Some(_)) => return Ok(Self { id, ..self }),
            _ => return Err(Code::InvalidRequest.because("a message has either a `method`, or a `result` or `error`")),
        };
        let method = Method::named(name);
        if self.is_stateless() && method.is_dropped() {
            return Err(Code::UnknownMethod.because("this revision has no such method"));
        }
        let [meta, arguments] = fields(params, ["_meta", "arguments"])?;
        if [params, meta, arguments].into_iter().flatten().any(|value| value.kind() != Kind::Object) {
            return Err(Code::InvalidParams.because("`params`, `_meta` and `arguments` must be objects"));
        }
        // Sent as a notification, a call could run with nobody to see its result reviewed.
        if method != Method::Other && id.is_none() != name.starts_with("notifications/") {
            return Err(Code::InvalidRequest.because("a request has an `id`, and a notification has none"));
        }
        let subject = method.subject().map(|member| {
            let [value] = fields(params, [member])?;
            value
                .and_then(Value::as_str)
                .ok_or_else(|| Code::InvalidParams.because(format!("`{member}` must be a string")))
        });
        Ok(Self {
            method,
            name,
            id,
            params,
            meta,
            arguments,
            subject: subject.transpose()?.unwrap_or_default(),
            ..self
        })
    }
}
