//! Asking the issuer about a token (RFC 7662).

use base64::prelude::{BASE64_STANDARD, Engine};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{HeaderMap, HeaderValue, header};
use serde_json::Value;

use super::discovery::{Discovered, fetch_json};
use crate::config;
use crate::domain::{Refusal, Secret, TokenFault};
use crate::route::FORM;

pub struct Introspector {
    pub authorization: HeaderValue,
    /// Made-up tokens must neither flood the issuer nor crowd out the real ones.
    strangers: DefaultDirectRateLimiter,
}

impl Introspector {
    #[expect(clippy::expect_used, reason = "base64 is visible ASCII")]
    pub fn new(client_id: &str, secret: &Secret, settings: &config::OAuth) -> Self {
        // RFC 6749 §2.3.1 encodes both parts as in a form first.
        let parts = [client_id, secret.reveal()]
            .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
        let mut authorization =
            HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(parts.join(":")))).expect("ASCII");
        authorization.set_sensitive(true);
        Self { authorization, strangers: RateLimiter::direct(Quota::per_second(settings.introspections_per_second)) }
    }

    /// The claims of an active token.
    pub async fn ask(&self, token: &str, issuer: &Discovered, was_active: bool) -> Result<Value, Refusal> {
        let unavailable = |why: &str| Refusal::IssuerUnavailable(format!("introspection: {why}"));
        let endpoint = issuer.introspection.as_ref().ok_or_else(|| unavailable("its metadata has no endpoint"))?;
        if !was_active && self.strangers.check().is_err() {
            return Err(unavailable("too many new tokens (introspections_per_second)"));
        }
        let headers = HeaderMap::from_iter([
            (header::AUTHORIZATION, self.authorization.clone()),
            (header::CONTENT_TYPE, HeaderValue::from_static(FORM)),
        ]);
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("token", token), ("token_type_hint", "access_token")])
            .finish();
        let claims: Value = fetch_json(endpoint, headers, Some(form)).await.map_err(|why| unavailable(&why))?;
        let is_access_token = claims
            .get("token_type")
            .and_then(Value::as_str)
            .is_none_or(|kind| !kind.to_lowercase().starts_with("refresh"));
        let is_ours = claims.get("iss").is_none_or(|named| *named == issuer.issuer);
        if claims.get("active") == Some(&Value::Bool(true)) && is_access_token && is_ours {
            Ok(claims)
        } else {
            Err(TokenFault::Inactive.into())
        }
    }
}
