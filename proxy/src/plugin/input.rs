//! What a call is given. It is owned, so that a slow call can move to another thread.

use std::sync::Arc;

use hornwork_json::Document;
use http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;

use super::contract::{self, Cause, HeaderParam as Header, lend};
use crate::domain::{Class, Name};

#[derive(Clone)]
pub struct Context {
    pub now: Timestamp,
    pub agent: Name,
    pub settings: Arc<Document>,
    pub document: Arc<Document>,
    pub sender: contract::Sender,
    pub url: Arc<str>,
    pub privacy: contract::Privacy,
    pub wanted: Arc<[String]>,
    pub found: Vec<Found>,
}

#[derive(Clone)]
pub struct Found {
    pub name: Arc<str>,
    pub status: StatusCode,
    pub content: Option<Arc<Document>>,
    pub label: u64,
}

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
    pub request: Request,
}

impl Context {
    pub(super) fn lists(&self) -> (Vec<&str>, Vec<contract::Found<'_>>) {
        let found = self.found.iter().map(|Found { name, status, content, label }| contract::Found {
            name,
            status: status.as_u16(),
            content: content.as_deref().map(lend),
            label: *label,
        });
        (self.wanted.iter().map(String::as_str).collect(), found.collect())
    }

    pub(super) fn lend<'a>(
        &'a self,
        (wanted, found): &'a (Vec<&'a str>, Vec<contract::Found<'a>>),
    ) -> contract::Context<'a> {
        contract::Context {
            now: self.now.as_millisecond(),
            agent: &self.agent,
            settings: (self.settings.root().members().len() > 0).then(|| lend(&self.settings)),
            document: lend(&self.document),
            sender: self.sender,
            url: &self.url,
            privacy: self.privacy,
            wanted,
            found,
        }
    }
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
            request: self.request.lend(headers),
        }
    }
}
