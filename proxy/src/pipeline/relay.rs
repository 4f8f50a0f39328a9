//! Sends on a request of a protocol without tags, and brings back its reply: whole, or as a stream.

use bytes::Bytes;
use hornwork_json::Document;
use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::arrival::Via;
use super::authorize::Permitted;
use super::http::{JSON, decision_header};
use super::identify::Parties;
use super::release::retry_after;
use super::stream::Stream;
use super::{Answer, Exchange};
use crate::domain::{Place, Refusal};
use crate::plugin;
use crate::policy::HTTP_REQUEST;
use crate::route::{
    DECISION_HEADER, EVENT_STREAM, IDENTITY_HEADER, PEER_HEADER, TIER_HEADER, has_type, header_text, is_any_json,
    is_compressed,
};
use crate::upstream::{Events, Outgoing, Reply, SendError, Upstream, parse_reply};

/// What such a request asks for is held for as long as its stream lasts.
const MAX_ENDLESS_BYTES: usize = 64 << 10;

impl Permitted<'_> {
    pub(super) async fn relay(&mut self, exchange: &mut Exchange<'_>) -> Result<Answer, Refusal> {
        let (upstream, parties) = (exchange.upstream(&self.request.parties)?, &self.request.parties);
        // A caller may hold fewer of the upstream's places than are still free, so one alone takes half at most.
        let share = parties.caller().limiter.requests.enter(upstream.free_places()).ok_or(Refusal::UpstreamBusy)?;
        let (turn, places) =
            (upstream.reserve()?, self.plan.endless.then(|| exchange.stream_places(parties)).transpose()?);
        if self.plan.endless
            && self.request.received.body.as_ref().is_some_and(|body| body.text().len() > MAX_ENDLESS_BYTES)
        {
            return Err(Refusal::BodyTooLarge(MAX_ENDLESS_BYTES));
        }
        let sending = upstream.open_endpoint(self.outgoing(exchange, upstream)?);
        let _opening = self
            .plan
            .opens
            .as_ref()
            .map(|kind| exchange.proxy.turns.join(exchange.opening_key(parties, kind), usize::MAX));
        // To hang up is to cancel, but what must be on record or be answered again is seen through.
        let sent = match exchange.via {
            Via::Http(gone) if !self.changes_state && self.id.is_none() => gone.run_until_cancelled(sending).await,
            _ => Some(sending.await),
        };
        exchange.decision.forwarded = !matches!(sent, Some(Err(SendError::NothingSent(_))));
        let reply = sent.ok_or(Refusal::CallerGone)?.map_err(SendError::into_refusal)?;
        let status = reply.status;
        let (mut answer, events) =
            self.bring_back(exchange, upstream, reply).await.map_err(|refusal| match refusal {
                Refusal::UpstreamFailed(_) => refusal,
                other => Refusal::BadReply(status.as_u16(), Box::new(other)),
            })?;
        if let Some(events) = events {
            // Its request has run, so a stream that finds no place of its own keeps the request's.
            let held = places.or_else(|| exchange.stream_places(parties).ok()).ok_or((turn, share));
            answer.stream = Some(Box::new(Stream::new(events, status, self, exchange, held)));
        }
        Ok(answer)
    }

    fn outgoing(&self, exchange: &Exchange, upstream: &Upstream) -> Result<Outgoing, Refusal> {
        let (received, body) = (&self.request.received, self.edited.as_ref().or(self.request.received.body.as_deref()));
        let mut headers = received.headers.clone();
        for edit in &self.plan.header_edits {
            exchange.set_header(&mut headers, &edit.name, edit.value.as_deref())?;
        }
        exchange.unseal_event_id(&self.request.parties, &mut headers)?;
        headers.extend(body.map(|_| (header::CONTENT_TYPE, JSON)));
        exchange.add_own_headers(&self.request.parties, upstream, &mut headers);
        let body = body.map_or_else(Bytes::new, |body| Bytes::copy_from_slice(body.text().as_bytes()));
        let path = received.target.split('?').next().unwrap_or_default();
        let target = match self.plan.query.as_deref() {
            None => upstream.target(&received.target),
            Some("") => upstream.target(path),
            Some(query) => upstream.target(&[path, "?", query].concat()),
        }?;
        Ok(Outgoing { method: received.method.clone(), target, headers, body })
    }

    async fn bring_back(
        &self,
        exchange: &mut Exchange<'_>,
        upstream: &Upstream,
        mut reply: Reply,
    ) -> Result<(Answer, Option<Events>), Refusal> {
        let (status, limit) = (reply.status, exchange.snapshot.settings.limits.reply_size);
        let mut answer = Answer {
            retry_after: retry_after(&reply.headers),
            headers: exchange.route.reply_headers.select(&reply.headers),
            ..Answer::empty(status)
        };
        let is_stream = has_type(&reply.headers, EVENT_STREAM);
        let body = match status {
            // Passed on, it would send the caller to sign in somewhere else.
            StatusCode::UNAUTHORIZED => return Err(Refusal::UpstreamUnauthenticated),
            _ if status.is_redirection() => {
                answer
                    .headers
                    .insert(header::LOCATION, exchange.redirect(upstream, &reply).ok_or(Refusal::ForeignRedirect)?);
                return Ok((answer, None));
            }
            _ if is_compressed(&reply.headers) => return Err(Refusal::Compressed),
            _ if self.plan.question.action == HTTP_REQUEST => {
                let kind = reply
                    .headers
                    .get(header::CONTENT_TYPE)
                    .cloned()
                    .unwrap_or(HeaderValue::from_static("application/octet-stream"));
                let headers = HeaderMap::from_iter([
                    (header::CONTENT_TYPE, kind),
                    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
                ]);
                let body = if is_stream { return Err(Refusal::NotJson) } else { reply.whole(limit).await? };
                return Ok((Answer { headers, body: body.into(), ..answer }, None));
            }
            _ if is_stream && status.is_success() => {
                if self.plan.opens.is_some() {
                    self.review(exchange, &answer, None).await?;
                }
                return Ok((answer, Some(Events::new(reply, limit))));
            }
            _ if is_stream => None,
            _ => match reply.whole(limit).await? {
                bytes if bytes.is_empty() => None,
                bytes if is_any_json(&reply.headers) => Some(parse_reply(bytes)?),
                // Words that cannot be inspected are left out. The status says enough.
                _ if !status.is_success() || self.plan.notification => None,
                _ => return Err(Refusal::NotJson),
            },
        };
        answer.body = self.review(exchange, &answer, body).await?.map(Document::into_text).unwrap_or_default().into();
        Ok((answer, None))
    }

    async fn review(
        &self,
        exchange: &mut Exchange<'_>,
        answer: &Answer,
        body: Option<Document>,
    ) -> Result<Option<Document>, Refusal> {
        if !exchange.must_review(&self.plan, answer.status, body.as_ref()) {
            return Ok(body);
        }
        let reply =
            plugin::Reply { status: answer.status, headers: answer.headers.clone(), body: body.map(Into::into) };
        let (parties, body) = (&self.request.parties, reply.body.clone());
        let release = exchange.review(parties, &self.plan, reply).await?;
        Box::pin(exchange.carry_out(parties, &self.case, release, body)).await
    }
}

impl Exchange<'_> {
    /// Says who calls, and shows the proxy's own credential. A route that scrubs gives only an alias.
    pub fn add_own_headers(&self, parties: &Parties, upstream: &Upstream, headers: &mut HeaderMap) {
        let caller = parties.caller();
        let alias = self
            .route
            .posture
            .map(|_| header_text(&self.proxy.audit.pseudonyms.alias(parties.agent.key(), caller.key())));
        headers.insert(PEER_HEADER, alias.unwrap_or_else(|| caller.header.clone()));
        if self.route.plugin.manifest.names_senders {
            headers.insert(TIER_HEADER, HeaderValue::from_static(caller.standing.tier.name()));
            headers.extend(parties.identity.id.as_deref().map(|id| (IDENTITY_HEADER, header_text(id))));
        }
        headers.insert(DECISION_HEADER, decision_header(self.decision.id));
        headers.extend(upstream.token_for(caller.key()).cloned());
    }

    fn stream_places(&self, parties: &Parties) -> Result<[Place; 2], Refusal> {
        let limits = &self.snapshot.settings.limits;
        let own = parties.caller().limiter.streams.enter(limits.streams_per_peer.get() as usize);
        let places = own.zip(self.proxy.streams.enter(limits.open_streams.get() as usize));
        places.map(Into::into).ok_or(Refusal::TooManyStreams)
    }

    /// Where a redirect within the upstream's URL leads, as callers know it.
    fn redirect(&self, upstream: &Upstream, reply: &Reply) -> Option<HeaderValue> {
        let target = upstream.redirect(reply)?.to_string();
        let rest = target.strip_prefix(upstream.url.path().trim_end_matches('/'))?;
        (rest.is_empty() || rest.starts_with(['/', '?'])).then(|| [&self.url, rest].concat().parse().ok())?
    }
}
