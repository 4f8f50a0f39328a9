//! Short ways to build what a protocol plugin answers.

use crate::{
    Checked, Condition, Description, Edit, Envelope, Fact, FactValue, Halt, Handle, Header, Need, Note, NoteText,
    Otherwise, Plan, Problem, Question, Refusal, Release, Scrub, Scrubbing, Sought, Source, Test, Want,
};

impl Description {
    /// A protocol with its credential in a header, and nothing optional.
    pub fn new(name: &str, version: &str, schema: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            schema: schema.to_owned(),
            baseline: String::new(),
            state_changing: Vec::new(),
            heartbeats: Vec::new(),
            refusal_codes: Vec::new(),
            headers: Vec::new(),
            reply_headers: Vec::new(),
            envelope: None,
            scrubbing: Scrubbing::Never,
            names_senders: false,
            scopes: Vec::new(),
            on_demand: Vec::new(),
            well_known: Vec::new(),
            plain_reply: Vec::new(),
            requires_tls: false,
        }
    }
}

impl Envelope {
    /// For a protocol over HTTP whose agents are all in the configuration. The arguments name top-level members.
    pub fn new(tag: &str, key_id: &str, timestamp: &str, agent: &str) -> Self {
        let [tag, key_id, timestamp, agent] = [tag, key_id, timestamp, agent].map(str::to_owned);
        let [id, role, token, thumbprint, public_key] = Default::default();
        Self {
            tag,
            key_id,
            timestamp,
            agent,
            required: Vec::new(),
            id,
            role,
            reply_roles: Vec::new(),
            token,
            thumbprint,
            public_key,
        }
    }
}

impl Plan {
    /// A plan that asks policy about `action` and nothing more.
    pub fn new(action: impl Into<String>) -> Self {
        Self {
            question: Question::new(action),
            conditions: Vec::new(),
            edits: Vec::new(),
            header_edits: Vec::new(),
            scrubs: Vec::new(),
            scopes: Vec::new(),
            query: None,
            claim: None,
            sent: None,
            takes: Vec::new(),
            replay_id: None,
            limits: Vec::new(),
            notes: Vec::new(),
            intent: None,
            evidence: None,
            announcement: None,
            position: None,
            opens: None,
            notification: false,
            endless: false,
            answer: None,
            memo: None,
            skips_plain: false,
        }
    }

    pub fn add_fact(&mut self, name: &str, value: FactValue) {
        self.question.facts.push(Fact { name: name.to_owned(), value });
    }

    /// Refuses the message unless `test` holds.
    pub fn require(&mut self, test: Test) {
        self.conditions.push(test.or(Otherwise::Refuse));
    }

    /// Asks the host to find something, provided that the plan so far could pass.
    pub fn need(&self, name: &str, source: Source) -> Halt {
        self.need_all([Want::new(name, source)])
    }

    pub fn need_all(&self, wants: impl IntoIterator<Item = Want>) -> Halt {
        let required = self.conditions.iter().filter(|condition| condition.otherwise == Otherwise::Refuse);
        Halt::Need(Box::new(Need {
            question: Some(self.question.clone()),
            scopes: self.scopes.clone(),
            conditions: required.cloned().collect(),
            notes: self.notes.clone(),
            wants: wants.into_iter().collect(),
        }))
    }
}

impl Question {
    pub fn new(action: impl Into<String>) -> Self {
        Self { action: action.into(), facts: Vec::new() }
    }

    pub fn with(mut self, name: &str, text: &str) -> Self {
        self.facts.push(Fact { name: name.to_owned(), value: FactValue::Text(text.to_owned()) });
        self
    }
}

impl Test {
    pub fn or(self, otherwise: Otherwise) -> Condition {
        Condition { test: self, otherwise }
    }
}

impl Handle {
    pub fn new(kind: &str, id: &str) -> Self {
        Self { kind: kind.to_owned(), id: id.to_owned() }
    }
}

impl Header {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.to_owned() }
    }
}

impl Edit {
    pub fn set(pointer: impl Into<String>, json: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), value: Some(json.into()) }
    }

    /// Its pointer and its JSON.
    pub fn parts(&self) -> (&str, Option<&str>) {
        (&self.pointer, self.value.as_deref())
    }

    pub fn remove(pointer: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), value: None }
    }
}

impl Scrub {
    pub fn redact(pointer: impl Into<String>, sought: Sought) -> Self {
        Self { pointer: pointer.into(), sought, refuses: false }
    }

    pub fn refuse(pointer: impl Into<String>, sought: Sought) -> Self {
        Self { pointer: pointer.into(), sought, refuses: true }
    }

    pub fn pass(pointer: impl Into<String>) -> Self {
        Self::redact(pointer, Sought::Nothing)
    }
}

impl Problem {
    pub fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into() }
    }
}

impl Release {
    pub fn unchanged() -> Self {
        Self {
            conditions: Vec::new(),
            edits: Vec::new(),
            scrubs: Vec::new(),
            effects: Vec::new(),
            evidence: None,
            notes: Vec::new(),
        }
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

impl Want {
    pub fn new(name: &str, source: Source) -> Self {
        Self { name: name.to_owned(), source }
    }
}

impl Halt {
    /// Asks the host to find something before the request's action is known, or for a reply.
    pub fn need(wants: impl IntoIterator<Item = Want>) -> Self {
        Self::Need(Box::new(Need {
            question: None,
            scopes: Vec::new(),
            conditions: Vec::new(),
            notes: Vec::new(),
            wants: wants.into_iter().collect(),
        }))
    }

    /// See [`Refusal::during`].
    pub fn during(self, plan: Plan) -> Self {
        match self {
            Self::Refuse(refusal) => refusal.during(plan).into(),
            other => other,
        }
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

    /// An audit field that is written as it is only if the agent has listed the text, or policy names it.
    pub fn listed(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: NoteText::Listed(text.to_owned()) }
    }

    /// An audit field with the keyed hash of the request's value at `pointer`.
    pub fn payload(name: &str, pointer: &str) -> Self {
        Self { name: name.to_owned(), text: NoteText::Payload(pointer.to_owned()) }
    }
}
