//! The proxy as an OAuth resource server: what an issuer says of an access token.

mod claims;
mod discovery;
mod introspection;
mod keys;

use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::sync::Cache;
use serde_json::Value;

pub use claims::{Claims, Identity};

use self::discovery::{Discovered, Discovery};
use self::introspection::Introspector;
use self::keys::KeySet;
use crate::config;
use crate::credential::{TokenDigest, token_digest};
use crate::domain::{Refusal, Secret, TokenFault};
use crate::upstream::{ClientTls, Upstream};

const MAX_CACHED_TOKENS: u64 = 65_536;
/// A JWT is verified again after this long, so that a key which its issuer has withdrawn stops counting.
const VERIFIED_FOR: Duration = Duration::from_secs(10);

/// One issuer. A reload keeps it, with all that it has fetched, unless its settings have changed.
pub struct Issuer {
    pub settings: config::OAuth,
    discovery: Discovery,
    keys: KeySet,
    introspector: Option<Introspector>,
    vouched: Cache<TokenDigest, (Arc<Claims>, Instant)>,
}

impl Issuer {
    pub fn new(settings: &config::OAuth, discovery: Upstream, tls: ClientTls, client_secret: Option<&Secret>) -> Self {
        Self {
            discovery: Discovery::new(discovery, tls),
            keys: KeySet::default(),
            introspector: settings
                .client_id
                .as_ref()
                .zip(client_secret)
                .map(|(id, secret)| Introspector::new(id, secret, settings)),
            vouched: Cache::new(MAX_CACHED_TOKENS),
            settings: settings.clone(),
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|issuer| issuer.introspector.as_ref().map(|one| &one.authorization));
        self.settings == other.settings && self.discovery.tls == other.discovery.tls && ours == theirs
    }

    pub fn has_vouched_for(&self, digest: &TokenDigest) -> bool {
        self.vouched.contains_key(digest)
    }

    /// What it calls itself.
    pub async fn identifier(&self) -> Result<String, Refusal> {
        Ok(self.discovered().await?.issuer.clone())
    }

    /// The token's claims; nothing if it is not this issuer's. An introspection holds for `tolerated` at least.
    pub async fn read(
        &self,
        token: &str,
        digest: &TokenDigest,
        tolerated: Duration,
    ) -> Result<Option<Arc<Claims>>, Refusal> {
        let known = self.vouched.get(digest);
        let holds_for = |claims: &Claims| match claims.introspected {
            true => self.settings.introspection_cache.unwrap_or_default().max(tolerated),
            false => VERIFIED_FOR,
        };
        let claims = match &known {
            Some((claims, at)) if at.elapsed() < holds_for(claims) => claims.clone(),
            _ => {
                let asked = Instant::now();
                let Some(claims) = Box::pin(self.examine(token, known.is_some())).await.inspect_err(|refusal| {
                    if matches!(refusal, Refusal::Token(_)) {
                        self.vouched.invalidate(digest);
                    }
                })?
                else {
                    return Ok(None);
                };
                let claims = Arc::new(claims);
                self.vouched.insert(*digest, (claims.clone(), asked));
                claims
            }
        };
        Ok(Some(claims))
    }

    async fn examine(&self, token: &str, was_active: bool) -> Result<Option<Claims>, Refusal> {
        let unverified = jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token).ok();
        if unverified.is_none() && self.introspector.is_none() {
            return Ok(None);
        }
        let discovered = self.discovered().await?;
        let (mut signed, mut fingerprint) = (None, token_digest(token));
        if let Some(unverified) = unverified {
            if unverified.get("iss").and_then(Value::as_str) != Some(&discovered.issuer) {
                return Ok(None);
            }
            signed = Some(self.keys.verify(token, &discovered, &self.settings).await?);
            // Anyone can turn an ECDSA signature into another valid one, so a JWT is known by what is signed.
            fingerprint = token_digest(token.rsplit_once('.').map_or(token, |(content, _)| content));
        }
        let asked = self.introspector.as_ref().filter(|_| signed.is_none() || self.settings.introspect_jwts);
        let told = match asked {
            Some(introspector) => Some(introspector.ask(token, &discovered, was_active).await?),
            None => None,
        };
        let claims = signed.or(told).ok_or(TokenFault::Unknown)?;
        Ok(Some(Claims::new(&claims, fingerprint, asked.is_some(), &self.settings)?))
    }

    async fn discovered(&self) -> Result<Arc<Discovered>, Refusal> {
        self.discovery.get(&self.settings).await.map_err(Refusal::IssuerUnavailable)
    }
}
