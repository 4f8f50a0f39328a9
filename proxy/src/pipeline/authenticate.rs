//! Envelope prechecks, the credential, and the caller's rate.

use governor::clock::Clock;
use jiff::Timestamp;

use super::Exchange;
use crate::credential::Message;
use crate::domain::Refusal;
use crate::plugin::Request;
use crate::snapshot::Peer;

/// A request that is well formed, and nothing more.
pub struct Received<'a>(pub &'a Request);

pub struct Authenticated<'a> {
    received: &'a Request,
    message: Message<'a>,
    peer: &'a Peer,
    sent: Timestamp,
}

impl<'a> Received<'a> {
    pub fn authenticate(self, exchange: &mut Exchange<'a>) -> Result<Authenticated<'a>, Refusal> {
        let (snapshot, route, now) = (exchange.snapshot, exchange.route, Timestamp::now());
        let names = &route.plugin.manifest.envelope;
        let document = self.0.body.as_deref().ok_or_else(|| Refusal::MissingMember(names.agent.clone()))?;
        let sent = Message::precheck(document, names, snapshot.settings.replay.window, now)?;
        let message = Message::new(document, names)?;
        let agent = &route.agent.party.id;
        let (key, signer) = snapshot.keys.verify(&message, agent, now)?;
        let peer = &key.holder;
        exchange.signer = Some(signer);
        exchange.decision.peer = Some(peer.party.id.clone());
        exchange.decision.key = Some(key.id.clone());

        peer.limiter.check().map_err(|until| Refusal::RateLimited(until.wait_time_from(peer.limiter.clock().now())))?;
        if message.agent() != Some(agent) {
            return Err(Refusal::WrongAgent);
        }
        if !key.agents.contains(agent) {
            return Err(Refusal::KeyNotForAgent);
        }
        Ok(Authenticated { received: self.0, message, peer, sent })
    }
}

impl<'a> Authenticated<'a> {
    pub fn received(&self) -> &'a Request {
        self.received
    }

    pub fn message(&self) -> &Message<'a> {
        &self.message
    }

    pub fn peer(&self) -> &'a Peer {
        self.peer
    }

    pub fn sent(&self) -> Timestamp {
        self.sent
    }
}
