//! What a token's claims come to under its issuer's rules.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::config::{self, toml_to_json};
use crate::credential::TokenDigest;
use crate::domain::{Name, Period, TokenFault};
use crate::upstream::split_url;

/// An issuer whose clock is ahead must not make its new tokens fail. Expiry gets no such grace.
const EARLY_GRACE: SignedDuration = SignedDuration::from_secs(60);

pub struct Claims {
    /// What a revocation goes by.
    pub fingerprint: TokenDigest,
    pub validity: Period,
    pub audiences: Vec<String>,
    pub identity: Identity,
    pub(super) introspected: bool,
}

pub struct Identity {
    /// The value of `peer_claim`.
    pub subject: String,
    /// The configured peer that a rule names.
    pub peer: Option<Name>,
    pub compartment: Name,
    pub roles: Vec<String>,
    pub scopes: Vec<String>,
}

impl Claims {
    pub(super) fn new(
        claims: &Value,
        fingerprint: TokenDigest,
        introspected: bool,
        settings: &config::OAuth,
    ) -> Result<Self, TokenFault> {
        // RFC 8705 and RFC 9449: taken as a plain bearer token, it would lose the protection that it was issued with.
        if claims.get("cnf").is_some() {
            return Err(TokenFault::Bound);
        }
        let time = |name| {
            claims
                .get(name)
                .map(|value| {
                    value
                        .as_f64()
                        .and_then(|seconds| Timestamp::from_millisecond((seconds * 1000.0) as i64).ok())
                        .ok_or(TokenFault::Expired)
                })
                .transpose()
        };
        let validity =
            Period { start: time("nbf")?.and_then(|start| start.checked_sub(EARLY_GRACE).ok()), end: time("exp")? };
        if validity.end.is_none() && !introspected {
            return Err(TokenFault::Expired);
        }
        Ok(Self {
            fingerprint,
            validity,
            audiences: texts(claims.get("aud")),
            identity: identify(claims, settings).ok_or(TokenFault::NoPeer)?,
            introspected,
        })
    }

    /// Scheme and host are compared without case, and a closing slash does not count.
    pub fn is_for(&self, resource: &str) -> bool {
        let (our_origin, our_path) = split_url(resource.trim_end_matches('/'));
        let mut audiences = self.audiences.iter().map(|audience| split_url(audience.trim_end_matches('/')));
        audiences.any(|(origin, path)| origin.eq_ignore_ascii_case(our_origin) && path == our_path)
    }
}

fn identify(claims: &Value, settings: &config::OAuth) -> Option<Identity> {
    let claim = |name: &str| if name.starts_with('/') { claims.pointer(name) } else { claims.get(name) };
    let meets = |(name, wanted): (&String, &toml::Value)| {
        let wanted = toml_to_json(wanted);
        claim(name)
            .is_some_and(|value| *value == wanted || value.as_array().is_some_and(|items| items.contains(&wanted)))
    };
    let anyone = config::ClaimRule::default();
    let rule = if settings.rules.is_empty() {
        &anyone
    } else {
        settings.rules.iter().find(|rule| rule.when.iter().all(meets))?
    };
    // RFC 9068 says `scope`; some issuers say `scp`.
    let scopes = texts(claims.get("scope").or(claims.get("scp")));
    Some(Identity {
        subject: claim(&settings.peer_claim)?.as_str().filter(|subject| !subject.is_empty())?.to_owned(),
        peer: rule.peer.clone(),
        compartment: rule.compartment.as_ref().unwrap_or(&settings.compartment).clone(),
        roles: [rule.roles.clone(), texts(settings.roles_claim.as_deref().and_then(claim))].concat(),
        scopes: scopes.iter().flat_map(|list| list.split_whitespace()).map(str::to_owned).collect(),
    })
}

/// A string, or the strings of an array.
fn texts(value: Option<&Value>) -> Vec<String> {
    let items = value.map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    items.into_iter().flatten().filter_map(|item| item.as_str().map(str::to_owned)).collect()
}
