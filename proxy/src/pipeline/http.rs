//! An HTTP request's way into the pipeline, and its answer's way out.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use hornwork_json::Document;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::arrival::{Arrival, Via, find_route, source};
use super::socket::is_upgrade;
use super::{Answer, Proxy, Remote};
use crate::domain::{Place, Refusal};
use crate::route::{DECISION_HEADER, EVENT_STREAM, discard_body, is_any_json, is_json, read_body};

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");

const STREAM_HEADERS: [(&str, &str); 3] =
    [("content-type", EVENT_STREAM), ("cache-control", "no-cache, no-transform"), ("x-accel-buffering", "no")];

/// Whole, or a stream of events.
pub type ResponseBody = Either<Full<Bytes>, UnsyncBoxBody<Bytes, Infallible>>;

impl Proxy {
    /// `admission` is the listener's word on the connection.
    pub async fn serve(
        self: Arc<Self>,
        request: Request<Incoming>,
        remote: Remote,
        admission: Result<(), Refusal>,
        gone: CancellationToken,
    ) -> Response<ResponseBody> {
        let (head, mut incoming) = request.into_parts();
        let arrived = match admission {
            Ok(()) if is_upgrade(&head) => match self.upgrade(&head, &remote) {
                Ok(switching) => return switching.map(|()| Either::Left(Full::default())),
                Err(refusal) => Err(refusal),
            },
            Ok(()) if Self::is_own_endpoint(&head) => {
                let (answer, decision) = Box::pin(self.serve_own(&head, &mut incoming, &remote)).await;
                abandon(&head, incoming);
                return respond(answer, decision);
            }
            Ok(()) => self.receive(&head, &mut incoming, &remote).await,
            Err(refusal) => Err(refusal),
        };
        abandon(&head, incoming);
        let (_place, body, refusal) = match arrived {
            Ok((place, body)) => (Some(place), body, None),
            Err(refusal) => (None, None, Some(refusal)),
        };
        let (mut answer, decision) =
            self.decide(&Arrival { head: &head, remote: &remote, via: Via::Http(&gone) }, body, refusal).await;
        let Some(stream) = answer.stream.take() else { return respond(answer, decision) };
        // One event waits for a slow caller. The rest wait in the upstream.
        let (caller, mut events) = mpsc::channel(1);
        self.drain.tasks.spawn(stream.run(self.clone(), head, remote, caller));
        let frames = futures_util::stream::poll_fn(move |waker| {
            events.poll_recv(waker).map(|event| event.map(|bytes| Ok(Frame::data(bytes))))
        });
        STREAM_HEADERS
            .into_iter()
            .for_each(|(name, value)| _ = answer.headers.insert(name, HeaderValue::from_static(value)));
        respond(answer, decision).map(|_| Either::Right(StreamBody::new(frames).boxed_unsync()))
    }

    /// Reads and parses the body. Only then does the request take a place, so that slow senders hold none.
    async fn receive(
        &self,
        head: &Parts,
        incoming: &mut Incoming,
        remote: &Remote,
    ) -> Result<(Place, Option<Document>), Refusal> {
        let snapshot = self.snapshot.load_full();
        let (limits, (route, _)) = (&snapshot.settings.limits, find_route(&snapshot, head)?);
        let mut share = self.arriving.begin(source(&snapshot, head, remote), limits.arriving_size)?;
        let reading = read_body(incoming, route.body_size, |bytes| share.grow(bytes));
        let bytes = tokio::time::timeout(limits.body_timeout, reading)
            .await
            .map_err(|_| Refusal::BodyTooSlow(limits.body_timeout))??;
        let place = self.requests.enter(limits.requests.get() as usize).ok_or(Refusal::TooManyRequests)?;
        let is_json = if route.plugin.manifest.envelope.is_some() { is_json } else { is_any_json };
        if !bytes.is_empty() && !is_json(&head.headers) {
            return Err(Refusal::NotJson);
        }
        Ok((place, (!bytes.is_empty()).then(|| Document::parse(bytes)).transpose()?))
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

fn respond(answer: Answer, decision: Uuid) -> Response<ResponseBody> {
    let has_body = !answer.body.is_empty();
    let mut response = Response::new(Either::Left(Full::new(answer.body)));
    *response.headers_mut() = answer.headers;
    *response.status_mut() = answer.status;
    let headers = response.headers_mut();
    if has_body {
        headers.entry(header::CONTENT_TYPE).or_insert(JSON);
    }
    headers.insert(DECISION_HEADER, decision_header(decision));
    if let Some(wait) = answer.retry_after {
        headers.insert(header::RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
    }
    if answer.status == StatusCode::UNAUTHORIZED {
        // RFC 9110 §15.5.2 wants a challenge with every 401.
        headers.entry(header::WWW_AUTHENTICATE).or_insert(HeaderValue::from_static("HMAC-SHA256"));
    }
    response
}
