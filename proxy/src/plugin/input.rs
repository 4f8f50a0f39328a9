//! What a call is given. It is owned, so that a slow call can move to another thread.

use std::sync::Arc;

use hornwork_json::Document;
use http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;

use super::contract::{self, Cause, HeaderParam as Header, lend};
use crate::domain::{Class, Name, Tier};

#[derive(Clone)]
pub struct Context {
    pub now: Timestamp,
    pub agent: Name,
    pub settings: Arc<Document>,
    pub document: Arc<Document>,
    pub sender: contract::Sender,
    pub url: Arc<str>,
    pub upstream: Option<Arc<str>>,
    pub caller: Option<Caller>,
    pub privacy: contract::Privacy,
    pub wanted: Arc<[String]>,
    pub found: Vec<Found>,
}

#[derive(Clone)]
pub struct Caller {
    pub tier: Tier,
    pub name: Name,
    pub identities: Arc<[Name]>,
    pub has_proved: bool,
}

/// The parts of a context that the contract wants as slices.
pub(super) struct Lists<'a> {
    wanted: Vec<&'a str>,
    found: Vec<contract::Found<'a>>,
    identities: Vec<&'a str>,
}

#[derive(Clone)]
pub struct Found {
    pub name: Arc<str>,
    pub status: StatusCode,
    pub content: Option<Arc<Document>>,
    pub label: u64,
}

#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Option<Arc<Document>>,
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// What follows the route's path, query included.
    pub target: String,
    /// Only those that the route forwards.
    pub headers: HeaderMap,
    pub body: Option<Arc<Document>>,
}

pub struct Rejection {
    pub class: Class,
    /// The plugin's own code, or the kind of an unknown handle.
    pub code: String,
    pub detail: String,
    pub decision_id: String,
    pub challenge: Option<String>,
    pub approval: Option<String>,
    pub now: Timestamp,
    pub agent: String,
    pub settings: Arc<Document>,
    pub request: Request,
}

impl Context {
    pub(super) fn lists(&self) -> Lists<'_> {
        let found = self.found.iter().map(|Found { name, status, content, label }| contract::Found {
            name,
            status: status.as_u16(),
            content: content.as_deref().map(lend),
            label: *label,
        });
        let identities = self.caller.iter().flat_map(|caller| &*caller.identities).map(|id| &**id).collect();
        Lists { wanted: self.wanted.iter().map(String::as_str).collect(), found: found.collect(), identities }
    }

    pub(super) fn lend<'a>(&'a self, Lists { wanted, found, identities }: &'a Lists<'a>) -> contract::Context<'a> {
        contract::Context {
            now: self.now.as_millisecond(),
            agent: &self.agent,
            settings: lend_settings(&self.settings),
            document: lend(&self.document),
            sender: self.sender,
            url: &self.url,
            upstream: self.upstream.as_deref(),
            caller: self.caller.as_ref().map(|Caller { tier, name, has_proved, .. }| contract::Caller {
                tier: (*tier).into(),
                name,
                identities,
                has_proved: *has_proved,
            }),
            privacy: self.privacy,
            wanted,
            found,
        }
    }
}

fn lend_settings(settings: &Document) -> Option<contract::Json<'_>> {
    (settings.root().members().len() > 0).then(|| lend(settings))
}

pub(super) fn lend_headers(headers: &HeaderMap) -> Vec<Header<'_>> {
    headers
        .iter()
        .filter_map(|(name, value)| Some(Header { name: name.as_str(), value: value.to_str().ok()? }))
        .collect()
}

impl Request {
    pub(super) fn lend<'a>(&'a self, headers: &'a [Header<'a>]) -> contract::Request<'a> {
        contract::Request {
            method: self.method.as_str(),
            target: &self.target,
            headers,
            body: self.body.as_deref().map(lend),
        }
    }
}

impl Rejection {
    pub(super) fn lend<'a>(&'a self, headers: &'a [Header<'a>]) -> contract::Rejection<'a> {
        let cause = match self.class {
            Class::Protocol => Cause::Protocol(&self.code),
            Class::Malformed => Cause::Malformed,
            Class::TooLarge => Cause::TooLarge,
            Class::NotFound => Cause::NotFound,
            Class::Unauthenticated => Cause::Unauthenticated,
            Class::Replayed => Cause::Replayed,
            Class::Stale => Cause::Stale,
            Class::Denied => Cause::Denied,
            Class::OutOfScope => Cause::OutOfScope,
            Class::Misdirected => Cause::Misdirected,
            Class::Identifying => Cause::Identifying,
            Class::UnknownHandle => Cause::UnknownHandle(&self.code),
            Class::BadDocument => Cause::BadDocument,
            Class::NotEnrolled => Cause::NotEnrolled,
            Class::RateLimited => Cause::RateLimited,
            Class::Unavailable => Cause::Unavailable,
            Class::Failed => Cause::Failed,
        };
        let Self { detail, decision_id, agent, .. } = self;
        contract::Rejection {
            cause,
            detail,
            decision_id,
            challenge: self.challenge.as_deref(),
            approval: self.approval.as_deref(),
            now: self.now.as_millisecond(),
            agent,
            settings: lend_settings(&self.settings),
            request: self.request.lend(headers),
        }
    }
}

impl From<Tier> for contract::Tier {
    fn from(tier: Tier) -> Self {
        match tier {
            Tier::Public => Self::Public,
            Tier::Verified => Self::Verified,
            Tier::Trusted => Self::Trusted,
            Tier::Owned => Self::Owned,
        }
    }
}

impl From<contract::Tier> for Tier {
    fn from(tier: contract::Tier) -> Self {
        [Self::Verified, Self::Trusted, Self::Owned]
            .into_iter()
            .find(|ours| contract::Tier::from(*ours) == tier)
            .unwrap_or(Self::Public)
    }
}
