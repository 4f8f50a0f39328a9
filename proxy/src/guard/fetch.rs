//! Fetching content that a message names by URL.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use moka::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::resolve::OUT_OF_REACH;
use super::{Admitted, AllowList, Blocked};
use crate::config;
use crate::route::is_compressed;
use crate::upstream::{ClientTls, Incoming, Origin, Outgoing, Pool, SendError, Upstream};

const MAX_FETCHES_AT_ONCE: usize = 16;
const CACHE_BYTES: u64 = 32 << 20;
/// Charged for each entry, so that tiny ones cannot outgrow the bound.
const CACHE_ENTRY_BYTES: usize = 256;
const CACHE_TIME: Duration = Duration::from_secs(60);

pub struct Fetcher {
    allowed: AllowList,
    tls: ClientTls,
    limits: FetchLimits,
    cache: Cache<Key, Arc<[u8]>>,
    rate: DefaultDirectRateLimiter,
    places: Semaphore,
    /// Addresses in place of DNS, by host name or under `*`.
    pub resolve: BTreeMap<String, SocketAddr>,
}

type Key = (String, [u8; 32]);

#[derive(Clone, Copy, PartialEq)]
pub struct FetchLimits {
    pub size: usize,
    pub timeout: Duration,
    pub per_second: NonZeroU32,
}

/// No message quotes the URL or the body.
#[derive(Debug, thiserror::Error)]
pub enum Unfetched {
    #[error(transparent)]
    Blocked(#[from] Blocked),
    #[error("too many URLs are being fetched")]
    Busy,
    #[error("the URL could not be fetched: {0}")]
    Failed(String),
    #[error("the fetched content does not have the given SHA-256 digest")]
    WrongDigest,
}

impl Fetcher {
    pub fn new(allowed: AllowList, tls: ClientTls, limits: FetchLimits) -> Self {
        let weigh = |key: &Key, content: &Arc<[u8]>| {
            u32::try_from(CACHE_ENTRY_BYTES + key.0.len() + content.len()).unwrap_or(u32::MAX)
        };
        Self {
            allowed,
            tls,
            limits,
            cache: Cache::builder().weigher(weigh).max_capacity(CACHE_BYTES).time_to_live(CACHE_TIME).build(),
            rate: RateLimiter::direct(Quota::per_second(limits.per_second)),
            places: Semaphore::new(MAX_FETCHES_AT_ONCE),
            resolve: BTreeMap::new(),
        }
    }

    pub async fn fetch(&self, url: &str, sha256: [u8; 32]) -> Result<Arc<[u8]>, Unfetched> {
        let admitted = self.allowed.admit(url)?;
        let key = (admitted.url.to_string(), sha256);
        if let Some(content) = self.cache.get(&key) {
            return Ok(content);
        }
        let content = verified(self.get_within_limits(admitted).await?, sha256)?;
        self.cache.insert(key, content.clone());
        Ok(content)
    }

    /// Content with no digest to go by. It is not kept.
    pub async fn fetch_unpinned(&self, url: &str) -> Result<Vec<u8>, Unfetched> {
        plain(self.get_within_limits(self.allowed.admit(url)?).await?)
    }

    async fn get_within_limits(&self, admitted: Admitted) -> Result<Incoming, Unfetched> {
        let _place = self.places.try_acquire().map_err(|_| Unfetched::Busy)?;
        self.rate.check().map_err(|_| Unfetched::Busy)?;
        let timeout = self.limits.timeout;
        // Boxed, so that requests which fetch nothing do not carry room for it.
        let finished = tokio::time::timeout(timeout, Box::pin(self.get(admitted))).await;
        finished.map_err(|_| Unfetched::Failed(format!("{timeout:?} passed")))?
    }

    async fn get(&self, admitted: Admitted) -> Result<Incoming, Unfetched> {
        let Admitted { url, reach, .. } = admitted;
        let FetchLimits { size, timeout, .. } = self.limits;
        let tls = (url.scheme_str() != Some("http")).then(|| self.tls.clone());
        let table = config::Upstream { connect_timeout: timeout, ..config::Upstream::default() };
        let address = url.host().and_then(|host| self.resolve.get(host)).or(self.resolve.get("*")).copied();
        let origin = Origin { address, ..Origin::new(&url, tls, reach, &table).ok_or(Blocked::AmbiguousHost)? };
        let upstream = Upstream::new(Arc::new(Pool::new(origin)), url, timeout).ok_or(Blocked::AmbiguousHost)?;
        let target = upstream.target("").map_err(|_| Blocked::AmbiguousPath)?;
        let mut headers = HeaderMap::new();

        headers.insert(header::USER_AGENT, HeaderValue::from_static("hornwork"));
        let outgoing = Outgoing { method: Method::GET, target, headers, body: Bytes::new() };
        // The cause is not passed on, because a certificate error quotes the host.
        upstream.send(outgoing, size).await.map_err(|error| {
            Unfetched::Failed(match error {
                SendError::NothingSent(why) if why.to_string().contains(OUT_OF_REACH) => OUT_OF_REACH.to_owned(),
                SendError::NothingSent(_) => "the host could not be resolved, reached or verified".to_owned(),
                SendError::MayHaveRun(_) => format!("the reply was incomplete, or larger than {size} bytes"),
            })
        })
    }
}

fn verified(reply: Incoming, sha256: [u8; 32]) -> Result<Arc<[u8]>, Unfetched> {
    let body = plain(reply)?;
    if <[u8; 32]>::from(Sha256::digest(&body)) == sha256 { Ok(body.into()) } else { Err(Unfetched::WrongDigest) }
}

fn plain(reply: Incoming) -> Result<Vec<u8>, Unfetched> {
    // A redirect would lead to a URL that was never admitted.
    if reply.status != StatusCode::OK {
        return Err(Unfetched::Failed(format!("the status was {}, not 200", reply.status.as_u16())));
    }
    if is_compressed(&reply.headers) {
        return Err(Unfetched::Failed("the reply has a Content-Encoding".to_owned()));
    }
    Ok(reply.body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_200_with_the_digest_is_kept() {
        let sha256: [u8; 32] = Sha256::digest(b"abc").into();
        for (status, coding, body, want) in [
            (200, None, "abc", true),
            (200, Some("identity"), "abc", true),
            (200, Some("gzip"), "abc", false),
            (200, None, "abd", false),
            (206, None, "abc", false),
            (302, None, "abc", false),
        ] {
            let mut headers = HeaderMap::new();
            if let Some(coding) = coding {
                headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding));
            }
            let reply = Incoming { status: StatusCode::from_u16(status).unwrap(), headers, body: body.into() };
            assert_eq!(verified(reply, sha256).is_ok(), want, "{status} {coding:?} {body}");
        }
    }
}
