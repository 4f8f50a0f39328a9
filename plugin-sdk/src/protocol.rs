//! The `protocol` world as a Rust trait.

use std::mem::ManuallyDrop;

use hornwork_json::{Document, ObjectWriter, Value};

use crate::bindings::exports::hornwork::plugin::codec as raw;
use crate::{
    Caller, Cause, Checked, Description, Header, Need, NoSettings, Plan, Privacy, Problem, Proof, Refusal, Release,
    Response, Settings, problems,
};

/// The index of `{}`.
const EMPTY_OBJECT: [u32; 4] = [7, 0, 2, 1];

/// Says what the messages of one protocol are.
///
/// ```
/// use hornwork_plugin_sdk::{Context, Description, Halt, Plan, Protocol, Question, Refusal, Request, present_fields};
///
/// const SCHEMA: &str =
///     "namespace Bell { action ring appliesTo { principal: Peer, resource: Agent, context: { door: String } }; }";
///
/// struct Bell;
/// hornwork_plugin_sdk::export_protocol!(Bell);
///
/// impl Protocol for Bell {
///     fn manifest() -> Description {
///         Description { refusal_codes: vec!["no_door".into()], ..Description::new("bell", "1.0.0", SCHEMA) }
///     }
///
///     fn describe(_: &Context, request: &Request) -> Result<Plan, Halt> {
///         let door = present_fields(request.body, ["door"]).ok().and_then(|[door]| door?.as_str());
///         let door = door.ok_or_else(|| Refusal::new("no_door", "`door` must be a string"))?;
///         Ok(Plan { question: Question::new("Bell::ring").with("door", door), ..Plan::new("") })
///     }
/// }
/// ```
pub trait Protocol {
    fn manifest() -> Description;

    /// Validates a route's settings. For typed ones, return [`problems`] and read them with [`Context::typed_settings`].
    fn check_settings(settings: Value) -> Vec<Problem> {
        problems::<NoSettings>(settings)
    }

    /// Validates an agent's document, and prepares what [`Context::document`] will be.
    fn check_document(_settings: Value, document: &AgentDocument) -> Result<Checked, Vec<Problem>> {
        Ok(Checked::new(document.content.map_or("{}", Value::raw).to_owned()))
    }

    /// Says what an authenticated request is.
    fn describe(context: &Context, request: &Request) -> Result<Plan, Halt>;

    /// Reads an authenticated reply, if the plan had a memo.
    fn review(_: &Context, _: &Reply, _memo: &str) -> Result<Release, Halt> {
        Ok(Release::unchanged())
    }

    /// Words a refusal in the protocol's own form.
    fn refuse(rejection: &Rejection) -> Response {
        let status = match rejection.cause {
            Cause::Protocol(_) | Cause::Malformed | Cause::BadDocument | Cause::Identifying => 400,
            Cause::Unauthenticated | Cause::Stale => 401,
            Cause::Denied | Cause::OutOfScope | Cause::Misdirected | Cause::NotEnrolled => 403,
            Cause::NotFound | Cause::UnknownHandle(_) => 404,
            Cause::Replayed => 409,
            Cause::TooLarge => 413,
            Cause::RateLimited => 429,
            Cause::Failed => 502,
            Cause::Unavailable => 503,
        };
        let given = [
            ("error", Some(rejection.detail)),
            ("decision_id", Some(rejection.decision_id)),
            ("challenge", rejection.challenge),
            ("approval", rejection.approval),
        ];
        let members = given.into_iter().filter_map(|(name, text)| Some((name, text?)));
        Response {
            status,
            body: members.fold(ObjectWriter::new(), |all, (name, text)| all.string(name, text)).finish(),
        }
    }
}

/// Why there is no plan, or no release.
#[derive(Debug)]
pub enum Halt {
    Refuse(Refusal),
    /// The host is to find something and ask again.
    Need(Box<Need>),
    /// The host is to check who sent this, and ask again.
    Prove(Proof),
    /// The request is not of this protocol.
    Unknown,
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal)
    }
}

pub struct AgentDocument<'a> {
    pub agent: &'a str,
    pub content: Option<Value<'a>>,
    /// The agent sent it, rather than the operator.
    pub announced: bool,
}

pub struct Context<'a> {
    /// Milliseconds since the Unix epoch.
    pub now: i64,
    pub agent: &'a str,
    pub settings: Option<Value<'a>>,
    pub document: Value<'a>,
    pub sender: raw::Sender,
    /// The route's URL, as callers know it.
    pub url: &'a str,
    /// Empty unless the manifest has well-known paths.
    pub upstream: &'a str,
    pub caller: Option<&'a Caller>,
    pub privacy: Privacy,
    pub wanted: &'a [String],
    pub found: &'a [Found<'a>],
}

/// What the host found for a [`Need`].
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub name: &'a str,
    pub status: u16,
    pub content: Option<Value<'a>>,
    pub label: u64,
}

impl<'a> Context<'a> {
    pub fn setting(&self, name: &str) -> Option<Value<'a>> {
        self.settings?.get(name)
    }

    /// The host has had them checked, so this fails only if `check_settings` reads another type.
    pub fn typed_settings<S: Settings>(&self) -> Result<S, Refusal> {
        let none = Document::from_parts("{}".to_owned(), String::new(), EMPTY_OBJECT.to_vec());
        // No manifest lists this code, so the host reports a malformed answer.
        S::read(self.settings.unwrap_or(none.root())).map_err(|problem| Refusal::new("", problem))
    }

    pub fn find(&self, name: &str) -> Option<Found<'a>> {
        self.found.iter().find(|found| found.name == name).copied()
    }

    /// Whether policy reads this member of the manifest's `on_demand`.
    pub fn wants(&self, member: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted == member)
    }
}

pub struct Request<'a> {
    pub method: &'a str,
    /// What follows the route's own path, query included.
    pub target: &'a str,
    pub headers: &'a [Header],
    pub body: Option<Value<'a>>,
}

pub struct Reply<'a> {
    pub status: u16,
    pub headers: &'a [Header],
    pub body: Option<Value<'a>>,
}

/// The values of the headers with this name, which is in lower case.
pub fn header_values<'a>(headers: &'a [Header], name: &str) -> impl Iterator<Item = &'a str> {
    headers.iter().filter(move |header| header.name == name).map(|header| header.value.as_str())
}

pub struct Rejection<'a> {
    pub cause: &'a Cause,
    pub detail: &'a str,
    pub decision_id: &'a str,
    pub challenge: Option<&'a str>,
    pub approval: Option<&'a str>,
    pub now: i64,
    pub agent: &'a str,
    pub settings: Option<Value<'a>>,
    /// It may be unauthenticated.
    pub request: &'a Request<'a>,
}

impl<P: Protocol> raw::Guest for P {
    fn manifest() -> Description {
        <P as Protocol>::manifest()
    }

    fn check(settings: raw::Json, document: Option<raw::Document>) -> Result<Checked, Vec<Problem>> {
        let settings = open(settings);
        match document {
            Some(raw::Document { agent, content, announced }) => P::check_document(
                settings.root(),
                &AgentDocument { agent: &agent, content: root(&content.map(open)), announced },
            ),
            None => match P::check_settings(settings.root()) {
                problems if problems.is_empty() => Ok(Checked::new("{}".to_owned())),
                problems => Err(problems),
            },
        }
    }

    fn describe(context: raw::Context, request: raw::Request) -> raw::Verdict {
        match within(context, |context| reading(request, |request| <P as Protocol>::describe(context, request))) {
            Ok(plan) => raw::Verdict::Proceed(plan),
            Err(Halt::Refuse(refusal)) => raw::Verdict::Refuse(refusal),
            Err(Halt::Need(need)) => raw::Verdict::Need(*need),
            Err(Halt::Prove(proof)) => raw::Verdict::Prove(proof),
            Err(Halt::Unknown) => raw::Verdict::Unknown,
        }
    }

    fn review(context: raw::Context, reply: raw::Reply, memo: String) -> raw::ReplyVerdict {
        let body = reply.body.map(open);
        let reply = Reply { status: reply.status, headers: &reply.headers, body: root(&body) };
        match within(context, |context| <P as Protocol>::review(context, &reply, &memo)) {
            Ok(release) => raw::ReplyVerdict::Proceed(release),
            Err(Halt::Refuse(refusal)) => raw::ReplyVerdict::Refuse(refusal),
            Err(Halt::Need(need)) => raw::ReplyVerdict::Need(need.wants),
            // No manifest lists this code, so the host reports a malformed answer.
            Err(Halt::Prove(_) | Halt::Unknown) => raw::ReplyVerdict::Refuse(Refusal::new("", "")),
        }
    }

    fn refuse(rejection: raw::Rejection) -> Response {
        let raw::Rejection { cause, detail, decision_id, challenge, approval, now, agent, settings, request } =
            rejection;
        let settings = settings.map(open);
        reading(request, |request| {
            <P as Protocol>::refuse(&Rejection {
                cause: &cause,
                detail: &detail,
                decision_id: &decision_id,
                challenge: challenge.as_deref(),
                approval: approval.as_deref(),
                now,
                agent: &agent,
                settings: root(&settings),
                request,
            })
        })
    }
}

fn reading<T>(request: raw::Request, call: impl FnOnce(&Request) -> T) -> T {
    let raw::Request { method, target, headers, body } = request;
    call(&Request { method: &method, target: &target, headers: &headers, body: root(&body.map(open)) })
}

fn within<T>(context: raw::Context, call: impl FnOnce(&Context) -> T) -> T {
    let (settings, document) = (context.settings.map(open), open(context.document));
    let opened: Vec<_> =
        context.found.into_iter().map(|one| (one.name, one.status, one.content.map(open), one.label)).collect();
    let found = opened.iter().map(|(name, status, content, label)| Found {
        name,
        status: *status,
        content: root(content),
        label: *label,
    });
    call(&Context {
        now: context.now,
        agent: &context.agent,
        settings: root(&settings),
        document: document.root(),
        sender: context.sender,
        url: &context.url,
        upstream: context.upstream.as_deref().unwrap_or_default(),
        caller: context.caller.as_ref(),
        privacy: context.privacy,
        wanted: &context.wanted,
        found: &found.collect::<Vec<_>>(),
    })
}

/// The instance ends with the call, so freeing would be wasted work.
fn open(json: raw::Json) -> ManuallyDrop<Document> {
    ManuallyDrop::new(Document::from_parts(json.text, json.unescaped.unwrap_or_default(), json.index))
}

fn root(document: &Option<ManuallyDrop<Document>>) -> Option<Value<'_>> {
    document.as_ref().map(|document| document.root())
}
