//! Takes everything single-use in one commit, and puts a state change on record before it can happen.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::SemaphorePermit;

use super::Exchange;
use super::authorize::Permitted;
use crate::audit::{Outcome, Verdict};
use crate::domain::Refusal;
use crate::snapshot::Peer;
use crate::store::{Account, CommitError, Conflict, Key, Op, Receipt, Record};

pub struct Admitted<'a> {
    pub permitted: Permitted<'a>,
    /// To give back if nothing is sent.
    pub receipt: Receipt,
    _place: Option<SemaphorePermit<'a>>,
}

impl<'a> Permitted<'a> {
    pub async fn commit(self, exchange: &mut Exchange<'a>) -> Result<Admitted<'a>, Refusal> {
        let (proxy, route, now) = (exchange.proxy, exchange.route, Timestamp::now());
        let place = self.answer.is_none().then(|| route.upstream.reserve()).transpose()?;
        let limits = self.limits.iter().map(|limit| Op::Limit {
            key: proxy.store.key(&["limit", &route.agent.party.id, &limit.name]),
            count: limit.count,
            window: limit.window_ms.try_into().unwrap_or(i64::MAX),
        });
        let ops: Vec<_> = limits.chain(self.claims(exchange, now).into_iter().flatten()).collect();
        let receipt =
            exchange.commit(self.request.peer(), self.changes_state, &ops, now).await.map_err(|error| match error {
                CommitError::Conflict(Conflict::Taken { op, until }) if let Some(limit) = self.limits.get(op) => {
                    Refusal::LimitReached(
                        limit.name.clone(),
                        Duration::from_millis(until.abs_diff(now.as_millisecond())),
                    )
                }
                other => other.into(),
            })?;
        if self.changes_state {
            exchange.recorded = true;
            // After a crash this is the only record, and by then the agent may have the request.
            exchange.decision.forwarded = self.answer.is_none();
            let admitted = Outcome::new(Verdict::Admitted, None);
            let written = proxy.audit.record_durably(&exchange.decision, &admitted, now).await;
            exchange.decision.forwarded = false;
            if let Err(refusal) = written {
                proxy.store.give_back(receipt).await;
                return Err(refusal);
            }
        }
        Ok(Admitted { permitted: self, receipt, _place: place })
    }

    fn claims(&self, exchange: &Exchange, now: Timestamp) -> Option<impl Iterator<Item = Op>> {
        let (id, replay) = (self.id.as_ref()?, &exchange.snapshot.settings.replay);
        let sent = self.request.sent().as_second() + 1;
        let mut expires = (sent + 1) * 1000 + replay.window.as_millis() as i64;
        if self.changes_state {
            expires = expires.max(now.as_millisecond() + replay.durable_for.as_millis() as i64);
        }
        let record = Record { value: id.digest, expires, sent: sent.clamp(1, u32::MAX.into()) as u32 };
        // An id is its sender's, by name. The message itself is claimed too, or renaming a peer would let it run again.
        let message = self
            .changes_state
            .then(|| exchange.proxy.store.key(&["message", &const_hex::encode(self.request.message().digest())]));
        Some([id.key].into_iter().chain(message).map(move |key| Op::Claim(key, record)))
    }
}

impl Exchange<'_> {
    pub fn owner(&self, peer: &Peer) -> Key {
        self.proxy.store.key(&["peer", &peer.party.id])
    }

    pub async fn commit(&self, peer: &Peer, durable: bool, ops: &[Op], now: Timestamp) -> Result<Receipt, CommitError> {
        let replay = &self.snapshot.settings.replay;
        let capacity = if durable { replay.max_durable_records } else { replay.max_ids };
        self.proxy.store.commit(Account::new(self.owner(peer), durable), ops, capacity.get() as usize, now).await
    }
}

impl From<CommitError> for Refusal {
    fn from(error: CommitError) -> Self {
        match error {
            CommitError::Conflict(Conflict::Taken { .. }) => Self::ReplayedId,
            CommitError::Conflict(Conflict::BeforeMemory) => Self::BeforeMemory,
            CommitError::Conflict(Conflict::Full) => Self::LedgerFull,
            CommitError::Unavailable => Self::StoreUnavailable,
        }
    }
}
