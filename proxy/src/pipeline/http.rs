//! An HTTP request's way into the pipeline, and its answer's way out.

use std::net::IpAddr;

use bytes::Bytes;
use hornwork_json::Document;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use uuid::Uuid;

use super::{Answer, Exchange, Proxy, Received, judge};
use crate::audit::Decision;
use crate::domain::Refusal;
use crate::route::{DECISION_HEADER, discard_body, host_of, is_json, read_body, select_headers, source_address};

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");

impl Proxy {
    /// `admission` is the listener's word on the connection.
    pub async fn serve(
        &self,
        request: Request<Incoming>,
        address: IpAddr,
        admission: Result<(), Refusal>,
    ) -> Response<Full<Bytes>> {
        let snapshot = self.snapshot.load_full();
        let (head, mut incoming) = request.into_parts();
        let source = source_address(address, &head.headers, &snapshot.settings.listen.trusted_proxies);
        let mut decision = Decision::new(snapshot.digest.clone(), source);
        let (route, rest) = match host_of(&head).and_then(|host| snapshot.routes.find(host.host(), head.uri.path())) {
            Ok(found) => found,
            Err(refusal) => {
                abandon(&head, incoming);
                return respond(self.refuse_unrouted(&snapshot, &mut decision, &refusal), decision.id);
            }
        };
        decision.route = Some(route.name.clone());
        decision.agent = Some(route.agent.party.id.clone());
        let mut exchange =
            Exchange { proxy: self, snapshot: &snapshot, route, decision, signer: None, recorded: false };

        let limits = &snapshot.settings.limits;
        let read = async {
            admission?;
            let place = self.requests.enter(limits.requests.get() as usize).ok_or(Refusal::TooManyRequests)?;
            let bytes = tokio::time::timeout(limits.body_timeout, read_body(&mut incoming, route.body_size)).await;
            let bytes = bytes.map_err(|_| Refusal::BodyTooSlow(limits.body_timeout))??;
            if !bytes.is_empty() && !is_json(&head.headers) {
                return Err(Refusal::NotJson);
            }
            Ok((place, (!bytes.is_empty()).then(|| Document::parse(bytes)).transpose()?))
        };
        let (_place, body) = match read.await {
            Ok(read) => read,
            Err(refusal) => {
                abandon(&head, incoming);
                return respond(exchange.refuse(&refusal, None).await, exchange.decision.id);
            }
        };

        let target = head.uri.query().map_or_else(|| rest.to_owned(), |query| format!("{rest}?{query}"));
        let headers = select_headers(&head.headers, &route.headers);
        let received = Received { method: &head.method, target: &target, headers, body: body.as_ref() };
        let answer = match judge(&mut exchange, received).await {
            Ok(answer) => answer,
            Err(refusal) => exchange.refuse(&refusal, body.as_ref()).await,
        };
        respond(answer, exchange.decision.id)
    }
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
