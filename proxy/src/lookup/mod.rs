//! Read-only requests that a plugin needs the upstream to answer, and their answers for a short while.

mod manifests;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hornwork_json::{Document, Edits, Kind, Value};
use http::{Method, StatusCode};
use moka::sync::Cache;
use parking_lot::Mutex;

pub use manifests::Manifests;

use crate::domain::Refusal;
use crate::plugin::Found;
use crate::plugin::contract::{Listing, Lookup};
use crate::route::{EVENT_STREAM, has_type, is_compressed};
use crate::store::Key;
use crate::upstream::{Events, Outgoing, Reply, SendError, Upstream};

/// For each route.
const CACHE_BYTES: u64 = 64 << 20;
const ENTRY_OVERHEAD: usize = 256;
const MAX_KEPT: Duration = Duration::from_secs(300);
const MAX_PAGES: usize = 256;
const MAX_STANDING: usize = 8;

#[derive(Default)]
pub struct Lookups {
    kept: OnceLock<Cache<Key, Arc<Answer>>>,
    standing: Mutex<Vec<(Found, Instant)>>,
}

pub struct Answer {
    pub status: StatusCode,
    whole: Option<Arc<Document>>,
    /// Of a listing, by name. A name that is listed twice has no item.
    items: HashMap<String, Option<Arc<Document>>>,
    bytes: usize,
    until: Instant,
}

impl Answer {
    /// Those of a listing.
    pub fn items(&self) -> impl Iterator<Item = (&String, &Arc<Document>)> {
        self.items.iter().filter_map(|(name, item)| Some((name, item.as_ref()?)))
    }

    /// There may be a document that the proxy was not given.
    pub fn is_evasive(&self) -> bool {
        self.status.is_redirection() || matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
    }

    pub fn has_document(&self) -> bool {
        self.whole.is_some()
    }
}

impl Lookups {
    pub fn standing(&self) -> Vec<Found> {
        self.standing
            .lock()
            .iter()
            .filter(|(_, until)| Instant::now() < *until)
            .map(|(found, _)| found.clone())
            .collect()
    }

    pub fn get(&self, key: Key) -> Option<Arc<Answer>> {
        self.kept.get()?.get(&key).filter(|answer| Instant::now() < answer.until)
    }

    pub fn keep(&self, key: Key, answer: Answer) -> Arc<Answer> {
        let weigh = |_: &Key, answer: &Arc<Answer>| u32::try_from(answer.bytes + ENTRY_OVERHEAD).unwrap_or(u32::MAX);
        let cache = self
            .kept
            .get_or_init(|| Cache::builder().weigher(weigh).max_capacity(CACHE_BYTES).time_to_live(MAX_KEPT).build());
        let answer = Arc::new(answer);
        cache.insert(key, answer.clone());
        answer
    }

    /// What the plugin gets of an answer.
    pub fn found(&self, name: &str, lookup: &Lookup, answer: &Answer) -> Found {
        let item = |listing: &Listing| answer.items.get(&listing.name).cloned().flatten();
        let content = lookup.listing.as_ref().map_or_else(|| answer.whole.clone(), item);
        let found = Found { name: name.into(), status: answer.status, content, label: 0 };
        if lookup.standing {
            let mut standing = self.standing.lock();
            standing.retain(|(earlier, until)| earlier.name != found.name && Instant::now() < *until);
            let has_room = standing.len() < MAX_STANDING;
            standing.extend(has_room.then(|| (found.clone(), answer.until)));
        }
        found
    }

    /// Standing answers last out their time.
    pub fn forget(&self) {
        self.kept.get().map(Cache::invalidate_all);
    }
}

/// Asks, page by page if it is a listing. All pages together stay within `limit` bytes.
pub async fn fetch(upstream: &Upstream, first: Outgoing, lookup: &Lookup, limit: usize) -> Result<Answer, Refusal> {
    let _place = upstream.reserve()?;
    let mut answer =
        Answer { status: StatusCode::OK, whole: None, items: HashMap::new(), bytes: 0, until: Instant::now() };
    let mut outgoing = first.clone();
    for _ in 0..MAX_PAGES {
        let mut reply = upstream.open_endpoint(outgoing.clone()).await.map_err(SendError::into_refusal)?;
        if let Some(target) =
            upstream.redirect(&reply).filter(|_| reply.status.is_redirection() && outgoing.method == Method::GET)
        {
            reply = upstream.open(Outgoing { target, ..outgoing }).await.map_err(SendError::into_refusal)?;
        }
        let (status, page) = read_page(reply, &lookup.answer_members, limit.saturating_sub(answer.bytes)).await?;
        answer.status = status;
        answer.bytes += page.as_ref().map_or(0, |page| page.text().len());
        answer.until = Instant::now() + Duration::from_millis(lookup.keep_ms.into()).min(MAX_KEPT);
        let Some((listing, root)) = lookup.listing.as_ref().zip(page.as_ref().map(Document::root)) else {
            return Ok(Answer { whole: page.map(Arc::new), ..answer });
        };
        for item in root.pointer(&listing.items).into_iter().flat_map(Value::items) {
            if let Some(name) = item.get(&listing.key).and_then(Value::as_str) {
                let document = Arc::new(Document::parse(item.raw())?);
                answer.items.entry(name.to_owned()).and_modify(|twice| *twice = None).or_insert(Some(document));
            }
        }
        let Some(cursor) = root.pointer(&listing.next).filter(|cursor| cursor.kind() != Kind::Null) else {
            return Ok(answer);
        };
        let body = Edits::apply_all(Document::parse(&*first.body)?.root(), [(&*listing.cursor, Some(cursor.raw()))]);
        outgoing =
            Outgoing { body: body.map_err(|error| Refusal::LookupFailed(error.to_string()))?.into(), ..first.clone() };
    }
    Err(Refusal::LookupFailed(format!("its list has more than {MAX_PAGES} pages")))
}

/// A plain "no" is an answer, with no content. An upstream that fails has given none.
pub async fn read_page(
    mut reply: Reply,
    answer_members: &[String],
    limit: usize,
) -> Result<(StatusCode, Option<Document>), Refusal> {
    let status = reply.status;
    match status {
        StatusCode::OK if is_compressed(&reply.headers) => return Err(Refusal::Compressed),
        StatusCode::OK => {}
        _ if status.is_server_error()
            || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT) =>
        {
            return Err(Refusal::LookupFailed(format!("the status was {}", status.as_u16())));
        }
        _ => return Ok((status, None)),
    }
    if !has_type(&reply.headers, EVENT_STREAM) {
        let body = reply.whole(limit).await?;
        let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        // A page of HTML is how some servers say "not found". JSON that cannot be read strictly is doubt.
        return Ok((status, text.trim_ascii_start().starts_with(b"{").then(|| Document::parse(text)).transpose()?));
    }
    let mut events = Events::new(reply, limit);
    while let Some(event) = events.next().await? {
        let document = event.data.and_then(|data| Document::parse(data).ok());
        if document.as_ref().is_some_and(|event| answer_members.iter().any(|name| event.root().get(name).is_some())) {
            return Ok((status, document));
        }
    }
    Err(Refusal::LookupFailed("its stream ended without an answer".to_owned()))
}
