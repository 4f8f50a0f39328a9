//! An issuer's key set, fetched again when it is old or a token names a key that it lacks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::HeaderMap;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, decode, decode_header};
use serde::Deserialize;
use serde_json::Value;

use super::discovery::{Discovered, fetch_json};
use crate::config;
use crate::domain::{Refusal, TokenFault};

const MAX_KEYS: usize = 256;
/// A token that names no key is tried against this many.
const MAX_TRIED_KEYS: usize = 8;
/// While the issuer is away, its keys count this much longer than `keys_max_age`.
const GRACE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct KeySet {
    fetched: parking_lot::Mutex<Option<(Keys, Instant)>>,
    /// When the last fetch that may not be repeated at once ended, and how. Held during a fetch.
    last_try: tokio::sync::Mutex<Option<(Instant, Result<(), String>)>>,
}

type Keys = Arc<[(Option<String>, DecodingKey)]>;

impl KeySet {
    /// The claims of a JWT that one of the keys has signed.
    pub async fn verify(&self, token: &str, issuer: &Discovered, settings: &config::OAuth) -> Result<Value, Refusal> {
        let fresh = self.younger_than(settings.keys_max_age);
        if let Some(claims) = fresh.as_ref().and_then(|keys| signed_by(keys, token)) {
            return Ok(claims);
        }
        let refreshed = self.refresh(issuer, settings, fresh.is_some()).await;
        let claims = self.younger_than(settings.keys_max_age + GRACE).and_then(|keys| signed_by(&keys, token));
        claims.ok_or_else(|| refreshed.map_or_else(Refusal::IssuerUnavailable, |()| TokenFault::BadSignature.into()))
    }

    fn younger_than(&self, age: Duration) -> Option<Keys> {
        self.fetched.lock().as_ref().filter(|(_, at)| at.elapsed() < age).map(|(keys, _)| keys.clone())
    }

    /// Anyone can send a token that no key fits, so those share one fetch in each interval.
    async fn refresh(
        &self,
        issuer: &Discovered,
        settings: &config::OAuth,
        for_unknown_key: bool,
    ) -> Result<(), String> {
        let mut last_try = self.last_try.lock().await;
        match &*last_try {
            _ if !for_unknown_key && self.younger_than(settings.keys_max_age).is_some() => return Ok(()),
            Some((at, outcome)) if at.elapsed() < settings.keys_refetch_interval => return outcome.clone(),
            _ => {}
        }
        let outcome = fetch(issuer).await.map(|keys| *self.fetched.lock() = Some((keys, Instant::now())));
        *last_try = (for_unknown_key || outcome.is_err()).then(|| (Instant::now(), outcome.clone()));
        outcome
    }
}

async fn fetch(issuer: &Discovered) -> Result<Keys, String> {
    #[derive(Deserialize)]
    struct Published {
        keys: Vec<Value>,
    }

    let source = issuer.keys.as_ref().ok_or("its metadata has no `jwks_uri`")?;
    let published: Published =
        fetch_json(source, HeaderMap::new(), None).await.map_err(|why| format!("its key set: {why}"))?;
    // RFC 7517 §5: a key of an unknown kind is skipped, and does not spoil the set.
    let usable = published.keys.into_iter().filter_map(|key| {
        let key: Jwk = serde_json::from_value(key).ok()?;
        let signs = key.common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature);
        // A published shared secret would let anyone sign.
        let decoding = DecodingKey::from_jwk(&key).ok().filter(|key| signs && key.family() != AlgorithmFamily::Hmac)?;
        Some((key.common.key_id, decoding))
    });
    Ok(usable.take(MAX_KEYS).collect())
}

fn signed_by(keys: &Keys, token: &str) -> Option<Value> {
    let header = decode_header(token).ok().filter(|header| header.crit.is_none())?;
    let mut signature_only = Validation::new(header.alg);
    // `Claims` checks these, the same way as for an introspected token.
    signature_only.required_spec_claims.clear();
    (signature_only.validate_exp, signature_only.validate_aud) = (false, false);
    let named = keys.iter().filter(|(id, key)| {
        (header.kid.is_none() || *id == header.kid) && key.family().algorithms().contains(&header.alg)
    });
    named
        .take(MAX_TRIED_KEYS)
        .find_map(|(_, key)| decode(token, key, &signature_only).ok())
        .map(|verified| verified.claims)
}
