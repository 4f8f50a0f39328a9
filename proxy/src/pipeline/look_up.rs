//! Has this id been seen? Copies of one message pass one at a time, so a twin finds what the first left.

use hornwork_json::Document;
use sha2::{Digest, Sha256};

use super::Exchange;
use super::authenticate::Authenticated;
use super::describe::Described;
use crate::credential::Message;
use crate::domain::{Refusal, clock};
use crate::plugin::Request;
use crate::plugin::contract::{Plan, Sender};
use crate::replay::Turn;
use crate::store::Key;

/// Copies of one message that may be in flight together.
const MAX_COPIES: usize = 256;

pub struct LookedUp<'a> {
    pub request: Authenticated<'a>,
    pub plan: Plan,
    pub id: Option<ReplayId<'a>>,
    _proof: (),
}

/// A message's id, held against its copies until the reply is kept.
pub struct ReplayId<'a> {
    pub key: Key,
    pub digest: [u8; 32],
    /// This very message was forwarded before.
    pub is_retry: bool,
    _turn: Turn<'a>,
}

impl ReplayId<'_> {
    pub fn short_digest(&self) -> u64 {
        shorten(&self.digest)
    }
}

/// 64 bits suffice: a collision gets its own sender an earlier reply, and runs nothing.
fn shorten(digest: &[u8; 32]) -> u64 {
    u64::from_le_bytes(digest.first_chunk().copied().unwrap_or_default())
}

impl<'a> Described<'a> {
    pub async fn look_up(self, exchange: &Exchange<'a>) -> Result<Option<LookedUp<'a>>, Refusal> {
        let (request, plan) = self.into_parts();
        // Nothing vouches for a stranger's id, and it gets no cached reply.
        let Some(id) = plan.replay_id.as_ref().filter(|_| request.parties.sender != Sender::Stranger) else {
            return Ok(Some(LookedUp { request, plan, id: None, _proof: () }));
        };
        let store = &exchange.proxy.store;
        // A signed message is the same message under whatever credential it comes, and through whatever hub.
        let identity = &request.parties.identity;
        let agent = if identity.is_proved() { "" } else { &**request.parties.agent.key() };
        let key = match (&identity.id, &plan.claim) {
            (Some(sender), _) => store.key(&["id of a sender", agent, sender, id]),
            (None, Some(claim)) => store.key(&["id of a stranger", agent, &claim.id, id]),
            (None, None) => store.key(&["id", request.parties.caller().key(), id]),
        };
        let of_body = || {
            let Request { method, target, body, .. } = &exchange.request;
            let parts = [
                &*exchange.route.name,
                " ",
                method.as_str(),
                " ",
                target,
                " ",
                body.as_deref().map_or("", Document::text),
            ];
            parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize().into()
        };
        let digest = request.message.as_ref().map_or_else(of_body, Message::digest);
        let was_forwarded = || match store.get(key, clock::now()) {
            Some(record) if record.value != shorten(&digest) => Err(Refusal::ReplayedId),
            record => Ok(record.is_some()),
        };
        let mut turn = exchange.proxy.turns.join(key, MAX_COPIES).ok_or(Refusal::TwinTimeout)?;
        if !turn.is_first() {
            was_forwarded()?;
            exchange.via.give_way();
            tokio::time::timeout(exchange.route.target.timeout(), turn.wait())
                .await
                .map_err(|_| Refusal::TwinTimeout)?;
            if !std::ptr::eq(exchange.snapshot, &**exchange.proxy.snapshot.load())
                || exchange.was_overtaken(&request.parties)
            {
                return Ok(None);
            }
        }
        let id = ReplayId { key, digest, is_retry: was_forwarded()?, _turn: turn };
        Ok(Some(LookedUp { request, plan, id: Some(id), _proof: () }))
    }
}
