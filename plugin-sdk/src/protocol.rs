//! The `protocol` world as a Rust trait.

use std::mem::ManuallyDrop;

use hornwork_json::{Document, Value};

use crate::bindings::exports::hornwork::plugin::codec as raw;
use crate::{
    Cause, Checked, Description, Fact, FactValue, Header, Note, NoteText, Plan, Problem, Question, Refusal, Release,
    Response,
};

pub trait Protocol {
    fn manifest() -> Description;

    /// Validates a route's settings.
    fn check_settings(settings: Value) -> Vec<Problem>;

    /// Validates an agent's document, and prepares what [`Context::document`] will be.
    fn check_document(settings: Value, document: &AgentDocument) -> Result<Checked, Vec<Problem>>;

    /// Says what an authenticated request is.
    fn describe(context: &Context, request: &Request) -> Result<Plan, Refusal>;

    /// Reads an authenticated reply, if the plan had a memo.
    fn review(context: &Context, reply: &Reply, memo: &str) -> Result<Release, Refusal>;

    /// Words a refusal in the protocol's own form.
    fn refuse(rejection: &Rejection) -> Response;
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
    pub body: Option<Value<'a>>,
}

pub struct Rejection<'a> {
    pub cause: &'a Cause,
    pub detail: &'a str,
    pub decision_id: &'a str,
    pub challenge: Option<&'a str>,
    pub approval: Option<&'a str>,
    pub now: i64,
    pub agent: &'a str,
    /// The request, which may be unauthenticated.
    pub body: Option<Value<'a>>,
}

impl Plan {
    /// A plan that asks policy about `action` and nothing more.
    pub fn new(action: &str) -> Self {
        Self {
            question: Question { action: action.to_owned(), facts: Vec::new() },
            conditions: Vec::new(),
            edits: Vec::new(),
            replay_id: None,
            limits: Vec::new(),
            notes: Vec::new(),
            intent: None,
            evidence: None,
            announcement: None,
            position: None,
            opens: None,
            notification: false,
            answer: None,
            memo: None,
        }
    }

    pub fn add_fact(&mut self, name: &str, value: FactValue) {
        self.question.facts.push(Fact { name: name.to_owned(), value });
    }
}

impl Release {
    pub fn unchanged() -> Self {
        Self { conditions: Vec::new(), edits: Vec::new(), effects: Vec::new(), evidence: None, notes: Vec::new() }
    }
}

impl Checked {
    pub fn new(prepared: String) -> Self {
        Self { prepared, significant: String::new(), autonomy: None, deployment: None, warnings: Vec::new() }
    }
}

impl Refusal {
    pub fn new(code: &str, detail: impl Into<String>) -> Self {
        Self { code: code.to_owned(), detail: detail.into(), action: None, replay_id: None, notes: Vec::new() }
    }

    /// Keeps for the audit record what `plan` had learnt so far.
    pub fn during(self, plan: Plan) -> Self {
        Self { action: Some(plan.question.action), replay_id: plan.replay_id, notes: plan.notes, ..self }
    }
}

impl Note {
    /// An audit field whose text comes from the protocol or the agent's document.
    pub fn declared(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: NoteText::Declared(text.to_owned()) }
    }

    /// An audit field whose text the sender chose. Only a keyed hash is written.
    pub fn chosen(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: NoteText::Chosen(text.to_owned()) }
    }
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
        let raw::Request { method, target, headers, body } = request;
        let body = body.map(open);
        let request = Request { method: &method, target: &target, headers: &headers, body: root(&body) };
        within(context, |context| <P as Protocol>::describe(context, &request))
            .map_or_else(raw::Verdict::Refuse, raw::Verdict::Proceed)
    }

    fn review(context: raw::Context, reply: raw::Reply, memo: String) -> raw::ReplyVerdict {
        let body = reply.body.map(open);
        let reply = Reply { status: reply.status, body: root(&body) };
        within(context, |context| <P as Protocol>::review(context, &reply, &memo))
            .map_or_else(raw::ReplyVerdict::Refuse, raw::ReplyVerdict::Proceed)
    }

    fn refuse(rejection: raw::Rejection) -> Response {
        let raw::Rejection { cause, detail, decision_id, challenge, approval, now, agent, body } = rejection;
        let body = body.map(open);
        <P as Protocol>::refuse(&Rejection {
            cause: &cause,
            detail: &detail,
            decision_id: &decision_id,
            challenge: challenge.as_deref(),
            approval: approval.as_deref(),
            now,
            agent: &agent,
            body: root(&body),
        })
    }
}

fn within<T>(context: raw::Context, call: impl FnOnce(&Context) -> T) -> T {
    let (settings, document) = (context.settings.map(open), open(context.document));
    call(&Context {
        now: context.now,
        agent: &context.agent,
        settings: root(&settings),
        document: document.root(),
        sender: context.sender,
    })
}

/// The instance ends with the call, so freeing would be wasted work.
fn open(json: raw::Json) -> ManuallyDrop<Document> {
    ManuallyDrop::new(Document::from_parts(json.text, json.unescaped.unwrap_or_default(), json.index))
}

fn root(document: &Option<ManuallyDrop<Document>>) -> Option<Value<'_>> {
    document.as_ref().map(|document| document.root())
}
