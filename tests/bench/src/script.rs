//! The requests of one workload, and what their replies must be.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode, Uri};
use jiff::Timestamp;

use crate::bearer::{Calls, ID, NOW};
use crate::fleet;
use crate::hornwork::Setup;
use crate::pdu::{Key, Sender, Template};
use crate::proxy::Kind;
use crate::workload::{Traffic, Workload, shuffled};

pub struct Script {
    pub path: Uri,
    pub headers: HeaderMap,
    lines: Lines,
    /// Each request must be refused for what its plugin did.
    spins: bool,
}

enum Lines {
    Signed {
        pdu_type: &'static str,
        templates: Vec<Template>,
        /// The payload that each reply must have, where a signed 200 is not proof enough.
        required_reply: Option<&'static str>,
    },
    /// Each body, cut where the id goes.
    Bearer(&'static Calls, Vec<(String, String)>),
}

/// Whose reply is being checked.
#[derive(Clone)]
pub struct Replier {
    pub kind: Kind,
    /// What it is signed with, unless this proxy signs each anew with its sender's key.
    pub key: Option<Key>,
}

impl Script {
    pub fn new(workload: &'static Workload, setup: &Setup) -> Result<Self> {
        match &workload.traffic {
            Traffic::Signed(pdus) => {
                let mut templates = Vec::new();
                for payload in (0..workload.variants).map(pdus.payload) {
                    templates.extend(setup.senders.iter().map(|sender| Template::request(sender, &payload)));
                }
                // In the order of enrolment, a fleet would walk the proxy's memory from end to end, which flatters its caches.
                Ok(Self::of(Lines::Signed {
                    pdu_type: pdus.pdu_type,
                    templates: shuffled(templates, 0),
                    required_reply: None,
                }))
            }
            Traffic::Bearer(calls) => {
                let cut = |body: String| {
                    body.split_once(ID)
                        .map(|(head, tail)| (head.to_owned(), tail.to_owned()))
                        .context("a request has no id")
                };
                let mut script = Self::of(Lines::Bearer(
                    calls,
                    (0..workload.variants).map(calls.request).map(cut).collect::<Result<_>>()?,
                ));
                calls
                    .headers
                    .iter()
                    .for_each(|(name, value)| _ = script.headers.insert(*name, HeaderValue::from_static(value)));
                script.headers.insert(AUTHORIZATION, format!("Bearer {}", setup.token).parse()?);
                Ok(script)
            }
        }
    }

    pub fn spinning(self) -> Self {
        Self { path: Uri::from_static(crate::hornwork::SPINNING_PATH), spins: true, ..self }
    }

    /// A DISCOVER from each agent.
    pub fn enrolment(agents: &[Sender]) -> Self {
        Self::of(Lines::Signed {
            pdu_type: fleet::DISCOVER,
            templates: agents.iter().map(fleet::discover).collect(),
            required_reply: Some(fleet::TRUSTED),
        })
    }

    pub fn len(&self) -> usize {
        match &self.lines {
            Lines::Signed { templates, .. } => templates.len(),
            Lines::Bearer(_, bodies) => bodies.len(),
        }
    }

    pub fn request(&self, turn: usize, id: &str) -> Option<Bytes> {
        Some(match &self.lines {
            Lines::Signed { pdu_type, templates, .. } => templates.get(turn)?.sign(pdu_type, id, Timestamp::now()),
            Lines::Bearer(_, bodies) => {
                let (head, tail) = bodies.get(turn)?;
                match tail.strip_suffix(&["\"", NOW, "\"}"].concat()) {
                    Some(tail) => format!("{head}{id}{tail}\"{:.3}\"}}", Timestamp::now()).into(),
                    None => [head, id, tail].concat().into(),
                }
            }
        })
    }

    pub fn check(&self, turn: usize, id: &str, (status, reply): (StatusCode, &[u8]), from: &Replier) -> Result<()> {
        if self.spins {
            let reply = str::from_utf8(reply)?;
            ensure!(reply.contains("time limit") || reply.contains("calls_at_once"), "the plugin did not spin");
            return Ok(());
        }
        ensure!(status == StatusCode::OK, "status {status}");
        match &self.lines {
            Lines::Signed { templates, required_reply, .. } => {
                let key = from.key.as_ref().or(templates.get(turn).map(|template| &template.key)).context("no key")?;
                let payload = key.check_reply(reply, id)?;
                ensure!(
                    required_reply.is_none_or(|required| payload == required),
                    "the payload is not the one required"
                );
            }
            Lines::Bearer(calls, _) => {
                let reply = str::from_utf8(reply)?;
                ensure!(reply.contains(id) && reply.contains(calls.expected), "it does not answer the request");
                ensure!(
                    from.kind == Kind::Nginx || !calls.withheld.is_some_and(|text| reply.contains(text)),
                    "it holds what must be withheld"
                );
            }
        }
        Ok(())
    }

    fn of(lines: Lines) -> Self {
        Self {
            path: Uri::from_static(crate::hornwork::ROUTE_PATH),
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]),
            lines,
            spins: false,
        }
    }
}
