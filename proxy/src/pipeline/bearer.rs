//! Who is calling, where the credential is in a header or on the connection.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::bind::Identity;
use super::identify::Parties;
use super::{Exchange, Proxy};
use crate::config::Credential;
use crate::credential::{KEY_PREFIX, Proof, Shown, TokenDigest, bearer_token, token_digest};
use crate::domain::{Name, Period, Refusal, TokenFault};
use crate::oauth::{Claims, Issuer};
use crate::plugin::contract::Sender;
use crate::registry::Entry;
use crate::snapshot::{Peer, Snapshot};

/// An open stream's token is introspected this often, not at each event.
const STREAM_INTROSPECTION: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Request,
    /// An open stream is judged again, which uses none of the caller's rate.
    Renewal,
}

/// A bearer key or an OAuth token that is valid, for whatever agent.
pub struct Holder {
    pub peer: Arc<Peer>,
    /// The key's id, or the issuer's name.
    pub key: Name,
    pub digest: TokenDigest,
    validity: Period,
    reach: Reach,
}

enum Reach {
    /// A key, and whether it may name the agent.
    Key(bool),
    Token(Arc<Claims>),
}

impl Holder {
    /// How long a revocation must be kept. A key's end can be moved, so for a key that is for ever.
    pub fn ends(&self) -> Option<Timestamp> {
        self.validity.end.filter(|_| matches!(self.reach, Reach::Token(_)))
    }
}

impl Exchange<'_> {
    pub async fn identify_bearer(&mut self, occasion: Occasion, now: Timestamp) -> Result<Parties, Refusal> {
        let (snapshot, route) = (self.snapshot, self.route);
        let slot = self.named.as_ref().and_then(|id| self.proxy.registry.find(id)).ok_or(Refusal::WrongAgent)?;
        let accepts = |kind| route.credentials.contains(&kind);
        let certified = self.certified();
        let is_certified = certified.is_some_and(|scope| snapshot.covers(scope, &slot.entry));
        // A credential that fails never falls back to a weaker one.
        let (peer, proof, is_covered) = match (bearer_token(&self.head.headers)?, certified) {
            (Some(token), _) => {
                let tolerated = if occasion == Occasion::Renewal { STREAM_INTROSPECTION } else { Duration::ZERO };
                let issuers = &route.admission.issuers;
                let holder = self.proxy.holder_of(snapshot, token, Some(&slot.entry), issuers, tolerated, now).await?;
                let (proof, is_covered) = match holder.reach {
                    Reach::Key(is_covered) if accepts(Credential::Bearer) => (Proof::Bearer, is_covered),
                    Reach::Key(_) => return Err(TokenFault::Unknown.into()),
                    Reach::Token(claims) => {
                        let mut ours = route.admission.audiences.iter().map(String::as_str).chain([&*self.url]);
                        (
                            Proof::OAuth,
                            ours.any(|resource| claims.is_for(resource))
                                .then_some(true)
                                .ok_or(TokenFault::WrongAudience)?,
                        )
                    }
                };
                if certified.is_some_and(|other| other.peer.key() != holder.peer.key()) {
                    return Err(Refusal::MixedCredentials);
                }
                self.decision.key = Some(holder.key);
                (holder.peer, Some(proof), is_covered)
            }
            (None, Some(scope)) if accepts(Credential::Certificate) => (scope.peer.clone(), None, is_certified),
            (None, None) if accepts(Credential::Anonymous) || accepts(Credential::Signature) => {
                (snapshot.guests.anonymous.clone(), None, true)
            }
            (None, _) => return Err(Refusal::NoCredential),
        };

        let (named, shown) = (slot.entry.id().clone(), Shown { proof, certificate: is_certified });
        let (agent, identity) = (snapshot.agent(route, slot).await?, Identity::default());
        let parties = Parties { sender: Sender::Peer, shown, agent, named, peer, registration: None, identity };
        self.is_charged = occasion == Occasion::Renewal;
        // The message itself may yet prove who sent it.
        if !(parties.is_anonymous() && accepts(Credential::Signature)) {
            self.settle(&parties)?;
        } else if occasion == Occasion::Request {
            snapshot.guests.admit_unproved(self.decision.source, snapshot.settings.limits.rate_per_second)?;
        }
        if !is_covered {
            return Err(Refusal::KeyNotForAgent);
        }
        self.require_scopes(&parties, &[])?;
        Ok(parties)
    }

    /// An OAuth token needs these and the route's own. A key has no scopes to lack.
    pub fn require_scopes(&self, parties: &Parties, scopes: &[String]) -> Result<(), Refusal> {
        let needed = self.route.admission.scopes.iter().chain(scopes);
        if parties.shown.proof == Some(Proof::OAuth) && !needed.clone().all(|scope| parties.peer.scopes.contains(scope))
        {
            return Err(Refusal::OutOfScope(needed.map(String::as_str).collect::<Vec<_>>().join(" ")));
        }
        Ok(())
    }
}

impl Proxy {
    pub(super) async fn holder_of(
        &self,
        snapshot: &Snapshot,
        token: &str,
        agent: Option<&Entry>,
        issuers: &[(Name, Arc<Issuer>)],
        tolerated: Duration,
        now: Timestamp,
    ) -> Result<Holder, Refusal> {
        let digest = token_digest(token);
        let holder = if let Some(key) = snapshot.credentials.bearers.get(&digest) {
            let reach = Reach::Key(agent.is_some_and(|agent| snapshot.covers(&key.scope, agent)));
            Holder { peer: key.scope.peer.clone(), key: key.id.clone(), digest, validity: key.validity, reach }
        } else if let Some(key) = self.callers.key(&digest) {
            let reach = Reach::Key(agent.is_some_and(|agent| key.agents.contains(&agent.enrolled_as)));
            let (peer, validity) =
                (snapshot.key_holder(&key).ok_or(TokenFault::Unknown)?, Period { start: None, end: key.expires });
            Holder { peer, key: key.id.clone(), digest, validity, reach }
        } else if self.callers.is_revoked(&digest, now) {
            return Err(TokenFault::Revoked.into());
        } else {
            let issuers = if token.starts_with(KEY_PREFIX) { &[] } else { issuers };
            let (issuer, claims) = vouched(issuers, token, &digest, tolerated).await?;
            let peer = snapshot.token_holder(issuer, &claims.identity).ok_or(TokenFault::NoPeer)?;
            Holder {
                peer,
                key: issuer.clone(),
                digest: claims.fingerprint,
                validity: claims.validity,
                reach: Reach::Token(claims),
            }
        };
        match holder {
            _ if self.callers.is_revoked(&holder.digest, now) => Err(TokenFault::Revoked.into()),
            _ if !holder.validity.includes(now) => Err(TokenFault::Expired.into()),
            _ => Ok(holder),
        }
    }
}

/// One issuer being away does not keep out the others' tokens.
async fn vouched<'a>(
    issuers: &'a [(Name, Arc<Issuer>)],
    token: &str,
    digest: &TokenDigest,
    tolerated: Duration,
) -> Result<(&'a Name, Arc<Claims>), Refusal> {
    let mut refusal = TokenFault::Unknown.into();
    let knowing = issuers.iter().find(|(_, issuer)| issuer.has_vouched_for(digest));
    for (name, issuer) in knowing.map_or(issuers, std::slice::from_ref) {
        match issuer.read(token, digest, tolerated).await {
            Ok(Some(claims)) => return Ok((name, claims)),
            Ok(None) => {}
            Err(away @ Refusal::IssuerUnavailable(_)) => refusal = away,
            Err(fault) => return Err(fault),
        }
    }
    Err(refusal)
}
