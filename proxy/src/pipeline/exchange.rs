//! What the stages share while they judge one message.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hornwork_json::Document;
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use uuid::Uuid;

use super::arrival::{Arrival, Via};
use super::identify::Parties;
use super::stream::Stream;
use super::{Proxy, Remote};
use crate::audit::{Decision, Outcome, Verdict};
use crate::credential::{Message, Signer};
use crate::domain::{Name, Refusal, clock};
use crate::plugin::contract::{Note, NoteText, Privacy, Response};
use crate::plugin::{Context, Request};
use crate::policy::Particulars;
use crate::route::host_of;
use crate::snapshot::{Route, Snapshot, Target};

/// Bounds on what a plugin adds to one audit record.
const MAX_NOTES: usize = 256;
const MAX_NOTE_BYTES: usize = 256;

pub struct Exchange<'a> {
    pub proxy: &'a Proxy,
    pub snapshot: &'a Snapshot,
    pub route: &'a Route,
    pub head: &'a Parts,
    pub remote: &'a Remote,
    pub via: Via<'a>,
    /// As it came.
    pub request: &'a Request,
    /// The route's, as callers know it.
    pub url: Arc<str>,
    pub particulars: Particulars,
    /// The agent that the route, the path or the message names.
    pub named: Option<Name>,
    pub decision: Decision,
    /// Set once the caller is authenticated; from then on refusals are signed too.
    pub signer: Option<Signer>,
    /// The decision has a record already, so its end needs one whatever the refusal budget says.
    pub recorded: bool,
    /// The request has been counted against its caller's rate.
    pub is_charged: bool,
}

/// What goes back to the caller.
pub struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
    pub retry_after: Option<Duration>,
    pub headers: HeaderMap,
    /// In place of a body.
    pub stream: Option<Box<Stream>>,
}

impl Answer {
    pub fn new(status: StatusCode, body: impl Into<Bytes>) -> Self {
        Self { status, body: body.into(), retry_after: None, headers: HeaderMap::new(), stream: None }
    }

    pub fn empty(status: StatusCode) -> Self {
        Self::new(status, Bytes::new())
    }
}

impl<'a> Exchange<'a> {
    pub fn new(
        proxy: &'a Proxy,
        snapshot: &'a Snapshot,
        route: &'a Route,
        arrival: &Arrival<'a>,
        request: &'a Request,
        decision: Decision,
    ) -> Self {
        let Arrival { head, remote, via } = *arrival;
        let base = proxy.site(snapshot).base_url(route.host.as_deref(), host_of(head).ok().as_ref());
        Self {
            proxy,
            snapshot,
            route,
            head,
            remote,
            via,
            request,
            decision,
            url: (base + route.path.trim_end_matches('/')).into(),
            particulars: Particulars::default(),
            named: if let Target::Agent(id, _) = &route.target { Some(id.clone()) } else { None },
            signer: None,
            recorded: false,
            is_charged: false,
        }
    }

    pub fn context(&self, parties: &Parties, now: Timestamp) -> Context {
        Context {
            now,
            agent: parties.named.clone(),
            settings: self.route.settings.clone(),
            document: parties.agent.prepared.document.clone(),
            sender: parties.sender,
            url: self.url.clone(),
            upstream: self
                .upstream(parties)
                .ok()
                .filter(|_| !self.route.plugin.manifest.well_known.is_empty())
                .map(|upstream| upstream.url.to_string().into()),
            caller: self.caller(parties),
            privacy: if self.route.posture.is_some() { Privacy::Due } else { Privacy::Off },
            wanted: self.snapshot.policies.wanted(&self.route.plugin),
            found: self.route.lookups.standing(),
        }
    }

    /// Adds something that the host itself knows to the audit record.
    pub fn note_own(&mut self, name: &str, text: String) {
        let texts = self.decision.notes.entry(name.to_owned()).or_default();
        // A stream could go on adding them.
        if texts.len() < MAX_NOTES {
            texts.push(text);
        }
    }

    pub fn note_id(&mut self, id: &str) {
        let is_uuid = id.len() == 36 && Uuid::try_parse(id).is_ok();
        self.decision.message_id = Some(if is_uuid { id.to_owned() } else { self.proxy.audit.pseudonyms.of(id) });
    }

    pub fn note(&mut self, notes: Vec<Note>) {
        let room = MAX_NOTES.saturating_sub(self.decision.notes.values().map(Vec::len).sum());
        for Note { name, text } in notes.into_iter().take(room).filter(|note| note.name.len() <= MAX_NOTE_BYTES) {
            let is_marked_plain = || self.snapshot.settings.audit.plain.contains(&name);
            let (plain, text) = match text {
                NoteText::Declared(text) => (true, text),
                NoteText::Chosen(text) => (is_marked_plain(), text),
                NoteText::Listed(text) => (is_marked_plain() || self.is_listed(&text), text),
                NoteText::Payload(pointer) => {
                    let value = self.request.body.as_ref().and_then(|body| body.root().pointer(&pointer));
                    (true, self.proxy.audit.pseudonyms.payload(value.map_or("", |value| value.raw())))
                }
            };
            let written =
                if plain && text.len() <= MAX_NOTE_BYTES { text } else { self.proxy.audit.pseudonyms.of(&text) };
            self.decision.notes.entry(name).or_default().push(written);
        }
    }

    pub fn declare(&self, parties: &Parties, names: Vec<String>) {
        for name in names.into_iter().filter(|name| name.len() <= MAX_NOTE_BYTES) {
            let key = (parties.named.clone(), name);
            if !self.proxy.listed.contains_key(&key) {
                self.proxy.listed.insert(key, ());
            }
        }
    }

    fn is_listed(&self, text: &str) -> bool {
        let by_agent = |agent: &Name| self.proxy.listed.get(&(agent.clone(), text.to_owned())).is_some();
        self.snapshot.policies.names(text) || self.named.as_ref().is_some_and(by_agent)
    }

    /// A reply for the caller, signed in place of whoever signed it before if the protocol has tags.
    pub fn answer(&self, status: StatusCode, reply: &Document) -> Result<Answer, Refusal> {
        Ok(match &self.route.plugin.manifest.envelope {
            Some(names) => Answer::new(status, Message::new(reply, names)?.signed(self.signer.as_ref())),
            None => Answer::new(status, reply.text().to_owned()),
        })
    }

    /// Checks and signs a reply that the plugin wrote.
    pub fn sign_response(&self, response: Response) -> Result<Answer, Refusal> {
        let status = StatusCode::from_u16(response.status).ok().filter(|status| (200..600).contains(&status.as_u16()));
        let answer = status.and_then(|status| match response.body {
            none if none.is_empty() => Some(Answer::empty(status)),
            json => self.answer(status, &Document::parse(json).ok()?).ok(),
        });
        answer.ok_or_else(|| self.route.plugin.malformed("a response that is not a status and a JSON object"))
    }

    pub fn record(&self, verdict: Verdict, answer: &Answer) {
        self.proxy.audit.record(&self.decision, &Outcome::new(verdict, Some(answer.status.as_u16())), clock::now());
    }
}
