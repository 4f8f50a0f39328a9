//! An HTTP request's way into the pipeline, and its answer's way out.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use hornwork_json::Document;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use uuid::Uuid;

use super::gauge::Place;
use super::{Answer, Exchange, Proxy, Received, judge};
use crate::audit::Decision;
use crate::domain::Refusal;
use crate::plugin;
use crate::route::{DECISION_HEADER, discard_body, host_of, is_json, read_body, select_headers, source_address};
use crate::snapshot::{Route, Snapshot};

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// How often a message is judged again because reloads overtook it.
const MAX_ROUNDS: usize = 4;

impl Proxy {
    /// `admission` is the listener's word on the connection.
    pub async fn serve(
        &self,
        request: Request<Incoming>,
        address: IpAddr,
        admission: Result<(), Refusal>,
    ) -> Response<Full<Bytes>> {
        let (head, mut incoming) = request.into_parts();
        let arrived = match admission {
            Ok(()) => self.receive(&head, &mut incoming, address).await,
            Err(refusal) => Err(refusal),
        };
        abandon(&head, incoming);
        let (_place, body, mut refusal) = match arrived {
            Ok((place, body)) => (Some(place), body.map(Arc::new), None),
            Err(refusal) => (None, None, Some(refusal)),
        };
        let mut rounds = 0;
        loop {
            // Taken only now: a sender who holds back the body must not keep an older policy in force.
            let snapshot = self.snapshot.load_full();
            let source = source_address(address, &head.headers, &snapshot.settings.listen.trusted_proxies);
            let mut decision = Decision::new(snapshot.digest.clone(), source);
            let (route, rest) = match find_route(&snapshot, &head) {
                Ok(found) => found,
                Err(refusal) => return respond(self.refuse_unrouted(&snapshot, &mut decision, &refusal), decision.id),
            };
            decision.route = Some(route.name.clone());
            decision.agent = Some(route.agent.party.id.clone());
            let mut exchange =
                Exchange { proxy: self, snapshot: &snapshot, route, decision, signer: None, recorded: false };
            let target = head.uri.query().map_or_else(|| rest.to_owned(), |query| format!("{rest}?{query}"));
            let headers = select_headers(&head.headers, &route.headers);
            let request = plugin::Request { method: head.method.clone(), target, headers, body: body.clone() };
            let judged = match refusal.take() {
                Some(refusal) => Err(refusal),
                None => judge(&mut exchange, Received(&request)).await,
            };
            rounds += 1;
            let refusal = match judged {
                Ok(Some(answer)) => return respond(answer, exchange.decision.id),
                Ok(None) if rounds < MAX_ROUNDS => continue,
                Ok(None) => Refusal::TwinTimeout,
                Err(refusal) => refusal,
            };
            return respond(Box::pin(exchange.refuse(&refusal, body.as_ref())).await, exchange.decision.id);
        }
    }

    /// Reads and parses the body. Only then does the request take a place, so that slow senders hold none.
    async fn receive(
        &self,
        head: &Parts,
        incoming: &mut Incoming,
        address: IpAddr,
    ) -> Result<(Place, Option<Document>), Refusal> {
        let snapshot = self.snapshot.load_full();
        let (limits, (route, _)) = (&snapshot.settings.limits, find_route(&snapshot, head)?);
        let source = source_address(address, &head.headers, &snapshot.settings.listen.trusted_proxies);
        let mut share = self.arriving.begin(source, limits.arriving_size)?;
        let reading = read_body(incoming, route.body_size, |bytes| share.grow(bytes));
        let bytes = tokio::time::timeout(limits.body_timeout, reading)
            .await
            .map_err(|_| Refusal::BodyTooSlow(limits.body_timeout))??;
        let place = self.requests.enter(limits.requests.get() as usize).ok_or(Refusal::TooManyRequests)?;
        if !bytes.is_empty() && !is_json(&head.headers) {
            return Err(Refusal::NotJson);
        }
        Ok((place, (!bytes.is_empty()).then(|| Document::parse(bytes)).transpose()?))
    }
}

fn find_route<'a>(snapshot: &'a Snapshot, head: &'a Parts) -> Result<(&'a Route, &'a str), Refusal> {
    snapshot.routes.find(host_of(head)?.host(), head.uri.path())
}

#[expect(clippy::expect_used, reason = "a UUID is hex digits and hyphens")]
pub fn decision_header(id: Uuid) -> HeaderValue {
    HeaderValue::from_str(id.hyphenated().encode_lower(&mut Uuid::encode_buffer())).expect("visible ASCII")
}

fn abandon(head: &Parts, body: Incoming) {
    // Reading would tell a caller that is waiting for `100 Continue` to send after all.
    if !body.is_end_stream() && !head.headers.contains_key(header::EXPECT) {
        tokio::spawn(discard_body(body));
    }
}

fn respond(answer: Answer, decision: Uuid) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(answer.body));
    *response.status_mut() = answer.status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, JSON);
    headers.insert(DECISION_HEADER, decision_header(decision));
    if let Some(wait) = answer.retry_after {
        headers.insert(header::RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
    }
    if answer.status == StatusCode::UNAUTHORIZED {
        // RFC 9110 §15.5.2 wants a challenge with every 401.
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("HMAC-SHA256"));
    }
    response
}
