//! Finds what a plugin needs, for a caller whose request could be permitted.

use std::sync::Arc;

use bytes::Bytes;
use hornwork_json::{Document, quote};
use http::{HeaderMap, Method, StatusCode, header};

use super::Exchange;
use super::http::JSON;
use super::identify::Parties;
use crate::domain::{Refusal, Trust, clock};
use crate::lookup::{self, Answer};
use crate::plugin::Found;
use crate::plugin::contract::{Ask, Lookup, Need, Post, Source, Want, Whereabouts};
use crate::policy::Support;
use crate::route::is_unambiguous;
use crate::upstream::{Outgoing, Upstream};

const MAX_WANTS: usize = 1024;
const MAX_PATHS: usize = 8;

impl Exchange<'_> {
    pub async fn consult(&mut self, parties: &Parties, need: Need) -> Result<Vec<Found>, Refusal> {
        let Some(question) = &need.question else {
            let is_for_anyone = |want: &Want| {
                matches!(want.source, Source::Upstream(Lookup { standing: true, .. }) | Source::Manifest(_))
            };
            if !need.wants.iter().all(is_for_anyone) {
                return Err(self.route.plugin.malformed("a need that must come with a question"));
            }
            return self.find(parties, &need.wants, false).await;
        };
        let finding = async {
            if !self.is_charged && self.route.plugin.manifest.envelope.is_none() {
                self.settle(parties)?;
            }
            self.require_scopes(parties, &need.scopes)?;
            self.rule_out(parties, question)?;
            self.test_conditions(parties, &need.conditions, &Support::default())?;
            self.find(parties, &need.wants, false).await
        };
        finding.await.map_err(|refusal| self.learn(question, need.notes).err().unwrap_or(refusal))
    }

    /// A plugin's own message, for the upstream's endpoint.
    pub fn post(&self, parties: &Parties, post: &Post) -> Result<Outgoing, Refusal> {
        let mut headers = HeaderMap::from_iter([(header::CONTENT_TYPE, JSON)]);
        for own in &post.headers {
            self.set_header(&mut headers, &own.name, Some(&own.value))?;
        }
        let upstream = self.upstream(parties)?;
        self.add_own_headers(parties, upstream, &mut headers);
        Ok(Outgoing {
            method: Method::POST,
            target: upstream
                .target(&post.target)
                .ok()
                .filter(|target| is_unambiguous(target.path()))
                .ok_or(Refusal::AmbiguousPath)?,
            headers,
            body: post.body.clone().into(),
        })
    }

    pub async fn find(&mut self, parties: &Parties, wants: &[Want], for_reply: bool) -> Result<Vec<Found>, Refusal> {
        if wants.len() > MAX_WANTS {
            return Err(self.route.plugin.malformed("more wants than a need may have"));
        }
        let (store, holder) = (&self.proxy.store, [&**parties.agent.key(), parties.caller().key()]);
        let parsed = |json: Option<String>| {
            json.and_then(|json| Document::parse(json).ok()).map(|content| (Some(Arc::new(content)), 0))
        };
        let mut found = Vec::new();
        for Want { name, source } in wants {
            let outcome = match source {
                Source::Upstream(lookup) => {
                    let asked =
                        tokio::time::timeout(self.route.target.timeout(), self.ask_upstream(parties, lookup)).await;
                    let answer = asked.unwrap_or_else(|_| {
                        Err(Refusal::LookupFailed("it took too long (upstream.timeout)".to_owned()))
                    })?;
                    found.push(self.route.lookups.found(name, lookup, &answer));
                    continue;
                }
                Source::Handle(_) if for_reply && parties.is_anonymous() => None,
                Source::Handle(handle) => self.label(parties, handle, clock::now()).map(|label| (None, label)),
                Source::Manifest(whereabouts) => {
                    self.manifest(parties, whereabouts).await?.map(|manifest| (Some(manifest), 0))
                }
                Source::Seal(text) => parsed(store.seal(&holder, text).as_deref().map(quote)),
                Source::Unseal(text) => parsed(store.unseal(&holder, text).as_deref().map(quote)),
                Source::Sign(payload) => parsed(
                    self.route.card_key.as_ref().and_then(|key| Some(key.sign(payload, &self.keys_url())?.to_string())),
                ),
            };
            let status = if outcome.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
            let (content, label) = outcome.unwrap_or_default();
            found.push(Found { name: name.as_str().into(), status, content, label });
        }
        Ok(found)
    }

    /// The pinned one, or else the published one if that may be fetched.
    async fn manifest(
        &mut self,
        parties: &Parties,
        Whereabouts { id, url }: &Whereabouts,
    ) -> Result<Option<Arc<Document>>, Refusal> {
        let senders = &self.snapshot.senders;
        let (Some(url), Some(fetched), None) = (url, &senders.fetched, senders.pinned(id)) else {
            return Ok(senders.pinned(id));
        };
        let is_listed = senders.lister(id).is_some();
        if !is_listed {
            self.settle(parties)?;
        }
        fetched.get(url, is_listed).await.map(Some)
    }

    async fn ask_upstream(&self, parties: &Parties, lookup: &Lookup) -> Result<Arc<Answer>, Refusal> {
        let (lookups, upstream) = (&self.route.lookups, self.upstream(parties)?);
        if parties.agent.slot.entry.trust != Trust::Trusted {
            return Err(Refusal::NoPermit);
        }
        let mut parts = vec!["lookup", &self.route.name, if lookup.standing { "" } else { parties.caller().key() }];
        parts.push(lookup.listing.as_ref().map_or("", |listing| &listing.items));
        match &lookup.ask {
            Ask::Get(paths) => parts.extend(paths.iter().map(String::as_str)),
            Ask::Post(post) => parts.extend(
                post.headers.iter().flat_map(|own| [&*own.name, &own.value]).chain([&*post.target, &post.body]),
            ),
        }
        let key = self.proxy.store.key(&parts);
        if let Some(answer) = lookups.get(key) {
            return Ok(answer);
        }
        // Requests that need the same answer share one fetch.
        let mut turn = self.proxy.turns.join(key, usize::MAX).ok_or(Refusal::UpstreamBusy)?;
        turn.wait().await;
        if let Some(answer) = lookups.get(key) {
            return Ok(answer);
        }
        let fetched = self.fetch(parties, upstream, lookup).await;
        fetched.map(|answer| lookups.keep(key, answer)).map_err(|refusal| match refusal {
            Refusal::UpstreamUnreachable(_) | Refusal::UpstreamBusy | Refusal::LookupFailed(_) => refusal,
            other => Refusal::LookupFailed(other.to_string()),
        })
    }

    async fn fetch(&self, parties: &Parties, upstream: &Upstream, lookup: &Lookup) -> Result<Answer, Refusal> {
        let limit = self.snapshot.settings.limits.reply_size;
        let paths = match &lookup.ask {
            Ask::Post(post) => return lookup::fetch(upstream, self.post(parties, post)?, lookup, limit).await,
            Ask::Get(paths) => paths,
        };
        let mut headers = HeaderMap::from_iter([(header::ACCEPT, JSON)]);
        self.add_own_headers(parties, upstream, &mut headers);
        let (mut tried, mut last, mut evasive) = (Vec::new(), None, None);
        for target in paths.iter().take(MAX_PATHS).filter_map(|path| upstream.resolve(path)) {
            if !tried.contains(&target) && !last.as_ref().is_some_and(Answer::has_document) {
                tried.push(target.clone());
                let outgoing = Outgoing { method: Method::GET, target, headers: headers.clone(), body: Bytes::new() };
                let answer = lookup::fetch(upstream, outgoing, lookup, limit).await?;
                evasive = evasive.or(answer.is_evasive().then_some(answer.status));
                last = Some(answer);
            }
        }
        // What a document rules out must not pass because it was not shown.
        if let Some(status) = evasive.filter(|_| !last.as_ref().is_some_and(Answer::has_document)) {
            return Err(Refusal::LookupFailed(format!("asked for its card, it answered {}", status.as_u16())));
        }
        last.ok_or_else(|| self.route.plugin.malformed("a lookup of something that is not a path"))
    }
}
