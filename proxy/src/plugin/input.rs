//! What a call is given. It is owned, so that a slow call can move to another thread.

use std::sync::Arc;

use hornwork_json::Document;
use http::{HeaderMap, Method};
use jiff::Timestamp;

use super::contract::{self, Cause, Header, lend};
use crate::domain::{Class, Name};

pub struct Context {
    pub now: Timestamp,
    pub agent: Name,
    pub settings: Arc<Document>,
    pub document: Arc<Document>,
    pub sender: contract::Sender,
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
    pub code: String,
    pub detail: String,
    pub decision_id: String,
    pub challenge: Option<String>,
    pub approval: Option<String>,
    pub now: Timestamp,
    pub agent: String,
    pub body: Option<Arc<Document>>,
}

impl Context {
    pub(super) fn lend(&self) -> contract::Context<'_> {
        contract::Context {
            now: self.now.as_millisecond(),
            agent: &self.agent,
            settings: (self.settings.root().members().len() > 0).then(|| lend(&self.settings)),
            document: lend(&self.document),
            sender: self.sender,
        }
    }
}

impl Request {
    pub(super) fn headers(&self) -> Vec<Header<'_>> {
        self.headers
            .iter()
            .filter_map(|(name, value)| Some(Header { name: name.as_str(), value: value.to_str().ok()? }))
            .collect()
    }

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
    pub(super) fn lend(&self) -> contract::Rejection<'_> {
        let cause = match self.class {
            Class::Protocol => Cause::Protocol(&self.code),
            Class::Malformed => Cause::Malformed,
            Class::TooLarge => Cause::TooLarge,
            Class::NotFound => Cause::NotFound,
            Class::Unauthenticated => Cause::Unauthenticated,
            Class::Replayed => Cause::Replayed,
            Class::Denied => Cause::Denied,
            Class::UnknownHandle => Cause::UnknownHandle,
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
            body: self.body.as_deref().map(lend),
        }
    }
}
