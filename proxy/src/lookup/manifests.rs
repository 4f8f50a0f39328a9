//! Senders' manifests, fetched from wherever their ids say. Anyone can name any domain, so this is strictly bounded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hornwork_json::Document;
use moka::sync::Cache;
use tokio::sync::OnceCell;

use crate::config;
use crate::domain::Refusal;
use crate::guard::{FetchLimits, Fetcher, Unfetched};
use crate::upstream::ClientTls;

/// With the default `fetch_size`, a lane's cache holds 64 MiB at worst.
const MAX_KEPT: u64 = 1024;
const FAILURE_KEPT: Duration = Duration::from_secs(10);

/// One lane for the ids that the operator lists and one for all others, so that strangers cannot crowd those out.
pub struct Manifests {
    pub settings: config::Manifests,
    pub tls: ClientTls,
    listed: Lane,
    strangers: Lane,
}

struct Lane {
    fetcher: Fetcher,
    /// By URL. Requests for one manifest share one fetch.
    kept: Cache<String, Arc<OnceCell<Fetched>>>,
}

type Fetched = (Result<Arc<Document>, String>, Instant);

impl Manifests {
    pub fn new(settings: &config::Manifests, tls: ClientTls) -> Self {
        let lane = || {
            let limits = FetchLimits {
                size: settings.fetch_size,
                timeout: settings.fetch_timeout,
                per_second: settings.fetches_per_second,
            };
            let mut fetcher = Fetcher::new(settings.fetch_from.clone(), tls.clone(), limits);
            fetcher.resolve = settings.resolve.iter().map(|(host, address)| (host.to_lowercase(), *address)).collect();
            Lane { fetcher, kept: Cache::new(MAX_KEPT) }
        };
        Self { listed: lane(), strangers: lane(), settings: settings.clone(), tls }
    }

    pub async fn get(&self, url: &str, is_listed: bool) -> Result<Arc<Document>, Refusal> {
        let Lane { fetcher, kept } = if is_listed { &self.listed } else { &self.strangers };
        if kept.get(url).is_some_and(|cell| cell.get().is_some_and(|(_, until)| *until < Instant::now())) {
            kept.invalidate(url);
        }
        let fetch = async || {
            let read = match fetcher.fetch_unpinned(url).await {
                Err(Unfetched::Busy) => return Err(Refusal::TooManyFetches),
                Err(failed) => Err(failed.to_string()),
                Ok(bytes) => Document::parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
                    .map(Arc::new)
                    .map_err(|error| error.to_string()),
            };
            let until = Instant::now() + if read.is_ok() { self.settings.keep_for } else { FAILURE_KEPT };
            Ok((read, until))
        };
        let cell = kept.get_with_by_ref(url, Arc::default);
        let (read, _) = cell.get_or_try_init(fetch).await.inspect_err(|_| kept.invalidate(url))?;
        read.clone().map_err(Refusal::ManifestUnfetched)
    }
}
