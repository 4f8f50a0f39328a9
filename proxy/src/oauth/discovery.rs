//! An issuer's metadata (RFC 8414, OpenID Connect Discovery), and fetching JSON from the places that it names.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::config;
use crate::guard::Reach;
use crate::upstream::{ClientTls, Origin, Outgoing, Pool, Upstream, parse_url};

const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const MAX_AGE: Duration = Duration::from_secs(3600);
const WELL_KNOWN: [&str; 2] = ["/.well-known/openid-configuration", "/.well-known/oauth-authorization-server"];

pub struct Discovery {
    source: Upstream,
    pub tls: ClientTls,
    /// Held during a fetch, so that requests which arrive meanwhile share it.
    last: Mutex<Option<(Outcome, Instant)>>,
}

type Outcome = Result<Arc<Discovered>, String>;

pub struct Discovered {
    pub issuer: String,
    pub keys: Option<Upstream>,
    pub introspection: Option<Upstream>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: Option<String>,
    introspection_endpoint: Option<String>,
}

impl Discovery {
    pub fn new(source: Upstream, tls: ClientTls) -> Self {
        Self { source, tls, last: Mutex::default() }
    }

    pub async fn get(&self, settings: &config::OAuth) -> Outcome {
        let mut last = self.last.lock().await;
        if let Some((known, _)) = last.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return known.clone();
        }
        let fetched = self.fetch(settings).await;
        let holds_for = if fetched.is_ok() { MAX_AGE } else { settings.keys_refetch_interval };
        // Endpoints seldom move, and what they answer has an age limit of its own.
        let known = fetched.or_else(|why| last.take().and_then(|(earlier, _)| earlier.ok()).ok_or(why));
        *last = Some((known.clone(), Instant::now() + holds_for));
        known
    }

    async fn fetch(&self, settings: &config::OAuth) -> Outcome {
        let metadata: Metadata =
            fetch_json(&self.source, HeaderMap::new(), None).await.map_err(|why| format!("its metadata: {why}"))?;
        // RFC 8414 §3.3: otherwise one issuer could pose as another.
        let expected = WELL_KNOWN.iter().fold(self.source.url.to_string(), |url, part| url.replacen(part, "", 1));
        if metadata.issuer.trim_end_matches('/') != expected.trim_end_matches('/') {
            return Err("its metadata names another `issuer` than `discovery_url` implies".to_owned());
        }
        let endpoint = |url: Option<String>| {
            url.map(|url| self.endpoint(&url, settings).ok_or("its metadata names an endpoint that is not https"))
                .transpose()
        };
        Ok(Arc::new(Discovered {
            issuer: metadata.issuer,
            keys: endpoint(metadata.jwks_uri)?,
            introspection: endpoint(metadata.introspection_endpoint)?,
        }))
    }

    /// Plain HTTP is for an issuer that is itself on loopback.
    fn endpoint(&self, url: &str, settings: &config::OAuth) -> Option<Upstream> {
        let url = parse_url(url)?;
        let (tls, reach) = match url.scheme_str() {
            Some("https") => (Some(self.tls.clone()), Reach::anywhere()),
            _ => self.source.pool.origin.tls.is_none().then(|| (None, Reach::loopback()))?,
        };
        let table = config::Upstream { connect_timeout: settings.timeout, ..config::Upstream::default() };
        Upstream::new(Arc::new(Pool::new(Origin::new(&url, tls, reach, &table)?)), url, settings.timeout)
    }
}

/// Gets a document, or posts a form for one. No error quotes the reply.
pub async fn fetch_json<T: DeserializeOwned>(
    from: &Upstream,
    mut headers: HeaderMap,
    form: Option<String>,
) -> Result<T, String> {
    let _place = from.reserve().map_err(|_| "too many requests to it are in flight")?;
    headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
    let method = if form.is_some() { Method::POST } else { Method::GET };
    let target = from.target("").map_err(|refusal| refusal.to_string())?;
    let outgoing = Outgoing { method, target, headers, body: form.map(Bytes::from).unwrap_or_default() };
    let reply = from.send(outgoing, MAX_DOCUMENT_BYTES).await.map_err(|error| error.into_refusal().to_string())?;
    if reply.status != StatusCode::OK {
        return Err(format!("the status was {}, not 200", reply.status.as_u16()));
    }
    serde_json::from_slice(&reply.body).map_err(|_| "the reply is not the JSON that was expected".to_owned())
}
