//! The proxy's own endpoints as a resource server: metadata (RFC 9728), challenges (RFC 6750), revocation (RFC 7009),
//! and the keys that sign cards.

use std::time::Duration;

use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use hyper::body::Incoming;
use serde_json::json;
use uuid::Uuid;

use super::arrival::source;
use super::{Answer, Exchange, Proxy, Remote};
use crate::audit::Decision;
use crate::caller::Revocation;
use crate::domain::{Refusal, clock};
use crate::route::{FORM, has_type, host_of, read_body};
use crate::snapshot::{Route, Snapshot};
use crate::upstream::split_url;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const REVOCATION_PATH: &str = "/.well-known/hornwork/revoke";
const KEYS_PATH: &str = "/.well-known/hornwork/jwks";
const MAX_FORM_BYTES: usize = 32 << 10;

impl Proxy {
    pub(super) fn is_own_endpoint(head: &Parts) -> bool {
        [METADATA_PATH, REVOCATION_PATH, KEYS_PATH].iter().any(|own| head.uri.path().starts_with(own))
    }

    pub(super) async fn serve_own(&self, head: &Parts, body: &mut Incoming, remote: &Remote) -> (Answer, Uuid) {
        let snapshot = self.snapshot.load_full();
        let mut decision = Decision::new(snapshot.digest.clone(), source(&snapshot, head, remote));
        let path = head.uri.path();
        let answered = async {
            match (&head.method, path.strip_prefix(METADATA_PATH), path.strip_prefix(REVOCATION_PATH)) {
                (&Method::GET, Some(resource), _) => self.metadata(&snapshot, head, resource).await,
                (&Method::POST, _, Some(resource)) => self.revoke(&snapshot, head, resource, body, &decision).await,
                (&Method::GET, ..) if let Some(resource) = path.strip_prefix(KEYS_PATH) => {
                    let key = self.resource(&snapshot, head, resource)?.0.card_key.as_ref().ok_or(Refusal::NoRoute)?;
                    Ok(Answer::new(StatusCode::OK, json!({"keys": [key.public]}).to_string()))
                }
                _ => Err(Refusal::NoRoute),
            }
        };
        (answered.await.unwrap_or_else(|refusal| self.refuse_unrouted(&snapshot, &mut decision, &refusal)), decision.id)
    }

    /// The route whose URL has exactly this path, and that URL.
    fn resource<'a>(&self, snapshot: &'a Snapshot, head: &Parts, path: &str) -> Result<(&'a Route, String), Refusal> {
        let (site, host) = (self.site(snapshot), host_of(head)?);
        let public = site.base_url(None, None);
        let path = path.strip_prefix(split_url(&public).1).unwrap_or(path);
        let (route, rest) = snapshot.routes.find(host.host(), if path.is_empty() { "/" } else { path })?;
        site.check(head, route.host.as_deref(), &route.admission.origins)?;
        let is_exact = rest.is_empty() && !route.is_alias && route.plugin.manifest.envelope.is_none();
        is_exact
            .then(|| (route, site.base_url(route.host.as_deref(), Some(&host)) + route.path.trim_end_matches('/')))
            .ok_or(Refusal::NoRoute)
    }

    async fn metadata(&self, snapshot: &Snapshot, head: &Parts, path: &str) -> Result<Answer, Refusal> {
        let (route, url) = self.resource(snapshot, head, path)?;
        let (mut servers, mut refusal) = (Vec::new(), Refusal::NoRoute);
        for (_, issuer) in &route.admission.issuers {
            _ = issuer.identifier().await.map(|server| servers.push(server)).map_err(|away| refusal = away);
        }
        if servers.is_empty() {
            return Err(refusal);
        }
        let mut metadata = serde_json::Map::from_iter(
            [
                ("resource", json!(url)),
                ("authorization_servers", json!(servers)),
                ("bearer_methods_supported", json!(["header"])),
                ("revocation_endpoint", json!(own_url(REVOCATION_PATH, &url))),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        metadata.extend(
            Some(scopes(route))
                .filter(|scopes| !scopes.is_empty())
                .map(|scopes| ("scopes_supported".to_owned(), json!(scopes))),
        );
        Ok(Answer::new(StatusCode::OK, json!(metadata).to_string()))
    }

    /// Whoever holds a token may end it. An invalid one gets the same answer (RFC 7009 §2.2), and is not stored.
    async fn revoke(
        &self,
        snapshot: &Snapshot,
        head: &Parts,
        path: &str,
        body: &mut Incoming,
        decision: &Decision,
    ) -> Result<Answer, Refusal> {
        let (limits, (route, _)) = (&snapshot.settings.limits, self.resource(snapshot, head, path)?);
        // Until the token is read, the caller is anonymous.
        snapshot.guests.admit_source(decision.source)?;
        let mut share = self.arriving.begin(decision.source, limits.arriving_size)?;
        let reading =
            tokio::time::timeout(limits.body_timeout, read_body(body, MAX_FORM_BYTES, |bytes| share.grow(bytes)));
        let form = reading.await.map_err(|_| Refusal::BodyTooSlow(limits.body_timeout))??;
        let mut tokens = form_urlencoded::parse(&form).filter(|(name, _)| name == "token");
        let (Some((_, token)), None, true) = (tokens.next(), tokens.next(), has_type(&head.headers, FORM)) else {
            return Ok(Answer::new(
                StatusCode::BAD_REQUEST,
                r#"{"error":"invalid_request","error_description":"post a form with one `token`"}"#,
            ));
        };
        match self.holder_of(snapshot, &token, None, &route.admission.issuers, Duration::ZERO, clock::now()).await {
            Ok(holder) => {
                let revocation = Revocation {
                    digest: holder.digest,
                    key: &holder.key,
                    peer: holder.peer.key(),
                    until: holder.ends(),
                };
                let capacity = snapshot.settings.replay.max_durable_records.get() as usize;
                self.callers.revoke(revocation, "holder", capacity).await.map_err(|_| Refusal::StoreUnavailable)?;
            }
            Err(Refusal::Token(_)) => {}
            Err(other) => return Err(other),
        }
        Ok(Answer::empty(StatusCode::OK))
    }
}

impl Exchange<'_> {
    /// Where the key that signs this route's cards is published.
    pub fn keys_url(&self) -> String {
        own_url(KEYS_PATH, &self.url)
    }

    /// The `WWW-Authenticate` for a refusal on a route that takes bearer tokens.
    pub fn challenge(&self, refusal: &Refusal) -> Option<HeaderValue> {
        let has_issuers = !self.route.admission.issuers.is_empty();
        let (error, scope) = match refusal {
            Refusal::OutOfScope(needed) => (Some("insufficient_scope"), needed.clone()),
            Refusal::Token(_) | Refusal::MixedCredentials => (Some("invalid_token"), scopes(self.route).join(" ")),
            Refusal::NoCredential
            | Refusal::ForeignIdentity
            | Refusal::BadSignature
            | Refusal::ManifestUnfetched(_) => (None, scopes(self.route).join(" ")),
            _ => return None,
        };
        let metadata = own_url(METADATA_PATH, &self.url);
        let oauth = [("resource_metadata", metadata.as_str()), ("scope", &scope)]
            .into_iter()
            .filter(|(_, value)| has_issuers && !value.is_empty());
        let parameters = [("realm", "hornwork")].into_iter().chain(error.map(|error| ("error", error))).chain(oauth);
        let parameters: Vec<_> = parameters.map(|(name, value)| format!("{name}=\"{value}\"")).collect();
        format!("Bearer {}", parameters.join(", ")).parse().ok()
    }
}

fn scopes(route: &Route) -> Vec<&str> {
    route.admission.scopes.iter().chain(&route.plugin.manifest.scopes).map(String::as_str).collect()
}

/// RFC 9728 §3.1: the well-known part goes between the resource's host and its path.
fn own_url(well_known: &str, resource: &str) -> String {
    let (origin, path) = split_url(resource);
    [origin, well_known, path].concat()
}
