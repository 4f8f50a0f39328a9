//! Finds what a plugin needs, for a caller whose request could be permitted.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use jiff::Timestamp;

use super::Exchange;
use super::http::JSON;
use super::identify::Parties;
use crate::domain::Refusal;
use crate::lookup::{self, Answer};
use crate::plugin::Found;
use crate::plugin::contract::{Ask, Lookup, Need, Post, Source, Want};
use crate::upstream::{Outgoing, Upstream};

const MAX_WANTS: usize = 64;

impl Exchange<'_> {
    pub async fn consult(&mut self, parties: &Parties, need: Need) -> Result<Vec<Found>, Refusal> {
        let found = self.find_all(parties, &need).await;
        found.map_err(|refusal| self.learn(&need.question, need.notes).err().unwrap_or(refusal))
    }

    /// A plugin's own message, for the upstream's endpoint.
    pub fn post(&self, parties: &Parties, post: &Post) -> Result<Outgoing, Refusal> {
        let mut headers = HeaderMap::from_iter([(header::CONTENT_TYPE, JSON)]);
        for own in &post.headers {
            self.set_header(&mut headers, &own.name, Some(&own.value))?;
        }
        let upstream = self.upstream(parties)?;
        self.add_own_headers(parties, upstream, &mut headers);
        Ok(Outgoing { method: Method::POST, target: upstream.target("")?, headers, body: post.body.clone().into() })
    }

    async fn find_all(&self, parties: &Parties, need: &Need) -> Result<Vec<Found>, Refusal> {
        if need.wants.len() > MAX_WANTS {
            return Err(self.route.plugin.malformed("a need with more than 64 wants"));
        }
        self.rule_out(parties, &need.question)?;
        self.test_conditions(parties, &need.conditions)?;
        let mut found = Vec::new();
        for Want { name, source } in &need.wants {
            found.push(match source {
                Source::Handle(handle) => {
                    let label = self.label(parties, handle, Timestamp::now());
                    let status = if label.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
                    Found { name: name.as_str().into(), status, content: None, label: label.unwrap_or(0) }
                }
                Source::Upstream(lookup) => {
                    let asked =
                        tokio::time::timeout(self.route.target.timeout(), self.ask_upstream(parties, lookup)).await;
                    let answer = asked.unwrap_or_else(|_| {
                        Err(Refusal::LookupFailed("it took too long (upstream.timeout)".to_owned()))
                    })?;
                    self.route.lookups.found(name, lookup, &answer)
                }
            });
        }
        Ok(found)
    }

    async fn ask_upstream(&self, parties: &Parties, lookup: &Lookup) -> Result<Arc<Answer>, Refusal> {
        let (lookups, upstream) = (&self.route.lookups, self.upstream(parties)?);
        let mut parts = vec!["lookup", &self.route.name, if lookup.standing { "" } else { parties.caller().key() }];
        parts.push(lookup.listing.as_ref().map_or("", |listing| &listing.items));
        match &lookup.ask {
            Ask::Get(paths) => parts.extend(paths.iter().map(String::as_str)),
            Ask::Post(post) => {
                parts.extend(post.headers.iter().flat_map(|own| [&*own.name, &own.value]).chain([&*post.body]))
            }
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
        let (mut tried, mut last) = (Vec::new(), None);
        for target in paths.iter().take(MAX_WANTS).filter_map(|path| upstream.resolve(path)) {
            if !tried.contains(&target) && !last.as_ref().is_some_and(Answer::has_document) {
                tried.push(target.clone());
                let outgoing = Outgoing { method: Method::GET, target, headers: headers.clone(), body: Bytes::new() };
                last = Some(lookup::fetch(upstream, outgoing, lookup, limit).await?);
            }
        }
        last.ok_or_else(|| self.route.plugin.malformed("a lookup of something that is not a path"))
    }
}
