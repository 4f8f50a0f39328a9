//! The commands' HTTP client: the same one that the proxy uses towards agents.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};

use crate::config::{self, Sources};
use crate::domain::{Refusal, Secret};
use crate::guard::Reach;
use crate::upstream::{
    ClientTls, Incoming, MAX_PEM_BYTES, Origin, Outgoing, Pool, SendError, Upstream, is_loopback, parse_url,
};

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 64 << 20;

pub struct Client {
    upstream: Upstream,
    pub headers: HeaderMap,
}

impl Client {
    pub fn new(url: &str, ca_file: Option<&Path>) -> Result<Self> {
        let parsed = parse_url(url).with_context(|| format!("`{url}` is not an http or https URL"))?;
        let https = parsed.scheme_str() == Some("https");
        ensure!(
            https || parsed.host().is_some_and(is_loopback),
            "plain HTTP is for loopback only; use https for {url}"
        );
        let authority = ca_file.map(|path| Sources::default().text(path, MAX_PEM_BYTES)).transpose()?;
        let tls = https.then(|| ClientTls::new(authority.as_ref(), None)).transpose()?;
        let origin = Origin::new(
            &parsed,
            tls,
            if https { Reach::anywhere() } else { Reach::loopback() },
            &config::Upstream::default(),
        )
        .context("the URL has no usable host")?;
        let upstream =
            Upstream::new(Arc::new(Pool::new(origin)), parsed, TIMEOUT).context("the URL has no usable host")?;
        Ok(Self {
            upstream,
            headers: HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]),
        })
    }

    pub fn with_token(mut self, token: &Secret) -> Result<Self> {
        let mut bearer =
            HeaderValue::try_from(format!("Bearer {}", token.reveal())).context("the token is not one line of text")?;
        bearer.set_sensitive(true);
        self.headers.insert(header::AUTHORIZATION, bearer);
        Ok(self)
    }

    pub fn set_host(&mut self, host: &str) -> Result<()> {
        self.upstream.host = host.parse()?;
        Ok(())
    }

    pub async fn send(&self, method: Method, path: &str, body: Bytes) -> Result<Incoming> {
        let outgoing = Outgoing { method, target: self.upstream.target(path)?, headers: self.headers.clone(), body };
        self.upstream.send(outgoing, MAX_REPLY_BYTES).await.map_err(|error| match error {
            SendError::NothingSent(Refusal::UpstreamUnreachable(why)) => {
                anyhow!("cannot reach {}: {why}", self.upstream.url)
            }
            SendError::NothingSent(refusal) | SendError::MayHaveRun(refusal) => {
                anyhow!("{}: {refusal}", self.upstream.url)
            }
        })
    }
}
