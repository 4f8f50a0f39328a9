//! What the stages share while they judge one message.

use std::time::Duration;

use bytes::Bytes;
use hornwork_json::Document;
use http::StatusCode;
use jiff::Timestamp;
use uuid::Uuid;

use super::arrival::Via;
use super::identify::Parties;
use super::{Proxy, Remote};
use crate::audit::{Decision, Outcome, Verdict};
use crate::credential::{Message, Signer};
use crate::domain::{Name, Refusal};
use crate::plugin::Context;
use crate::plugin::contract::{Note, NoteText, Response};
use crate::snapshot::{Route, Snapshot};

/// Bounds on what a plugin adds to one audit record.
const MAX_NOTES: usize = 256;
const MAX_NOTE_BYTES: usize = 256;

pub struct Exchange<'a> {
    pub proxy: &'a Proxy,
    pub snapshot: &'a Snapshot,
    pub route: &'a Route,
    pub remote: &'a Remote,
    pub via: Via<'a>,
    /// The agent that the route, the path or the message names.
    pub named: Option<Name>,
    pub decision: Decision,
    /// Set once the caller is authenticated; from then on refusals are signed too.
    pub signer: Option<Signer>,
    /// The decision has a record already, so its end needs one whatever the refusal budget says.
    pub recorded: bool,
}

/// What goes back to the caller.
pub struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
    pub retry_after: Option<Duration>,
}

impl Answer {
    pub fn empty(status: StatusCode) -> Self {
        Self { status, body: Bytes::new(), retry_after: None }
    }
}

impl Exchange<'_> {
    pub fn context(&self, parties: &Parties, now: Timestamp) -> Context {
        let (settings, document) = (self.route.settings.clone(), parties.agent.prepared.document.clone());
        Context { now, agent: parties.named.clone(), settings, document, sender: parties.sender }
    }

    /// Adds something that the host itself knows to the audit record.
    pub fn note_own(&mut self, name: &str, text: String) {
        self.decision.notes.entry(name.to_owned()).or_default().push(text);
    }

    pub fn note_id(&mut self, id: &str) {
        let is_uuid = id.len() == 36 && Uuid::try_parse(id).is_ok();
        self.decision.message_id = Some(if is_uuid { id.to_owned() } else { self.proxy.audit.pseudonym(id) });
    }

    pub fn note(&mut self, notes: Vec<Note>) {
        for Note { name, text } in notes.into_iter().take(MAX_NOTES).filter(|note| note.name.len() <= MAX_NOTE_BYTES) {
            let (plain, text) = match text {
                NoteText::Declared(text) => (true, text),
                NoteText::Chosen(text) => (self.snapshot.settings.audit.plain.contains(&name), text),
            };
            let written = if plain && text.len() <= MAX_NOTE_BYTES { text } else { self.proxy.audit.pseudonym(&text) };
            self.decision.notes.entry(name).or_default().push(written);
        }
    }

    /// Signs a reply for the caller, in place of whoever signed it before.
    pub fn sign(&self, status: StatusCode, reply: &Message) -> Answer {
        Answer { status, body: reply.signed(self.signer.as_ref()), retry_after: None }
    }

    /// Checks and signs a reply that the plugin wrote.
    pub fn sign_response(&self, response: Response) -> Result<Answer, Refusal> {
        let plugin = &self.route.plugin;
        let status = StatusCode::from_u16(response.status).ok().filter(|status| (200..600).contains(&status.as_u16()));
        let document = Document::parse(response.body).ok();
        let reply = document.as_ref().and_then(|document| Message::new(document, &plugin.manifest.envelope).ok());
        let answer = status.zip(reply).map(|(status, reply)| self.sign(status, &reply));
        answer.ok_or_else(|| plugin.malformed("a response that is not a status and a JSON object"))
    }

    pub fn record(&self, verdict: Verdict, answer: &Answer) {
        self.proxy.audit.record(&self.decision, &Outcome::new(verdict, Some(answer.status.as_u16())), Timestamp::now());
    }
}
