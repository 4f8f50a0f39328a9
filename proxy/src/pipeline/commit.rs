//! Takes everything single-use in one commit, and puts a state change on record before it can happen.

use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;

use super::Exchange;
use super::authorize::Permitted;
use super::identify::Parties;
use crate::audit::{Outcome, Verdict};
use crate::domain::{ANONYMOUS, Refusal, clock};
use crate::plugin::contract::{Position, Sender};
use crate::store::{Account, CommitError, Conflict, Key, Op, Receipt, Record};

pub struct Admitted<'a> {
    pub permitted: Permitted<'a>,
    /// To give back if nothing is sent.
    pub receipt: Receipt,
    _proof: (),
}

impl<'a> Permitted<'a> {
    pub async fn commit(mut self, exchange: &mut Exchange<'a>) -> Result<Admitted<'a>, Refusal> {
        let (proxy, parties, now) = (exchange.proxy, &self.request.parties, clock::now());
        parties.is_known_signer().then(|| parties.peer.limiter.check()).transpose()?;
        let (mut ops, refusals): (Vec<_>, Vec<_>) = std::mem::take(&mut self.case.spends).into_iter().unzip();
        ops.extend(self.plan.limits.iter().map(|limit| Op::Limit {
            key: proxy.store.key(&[
                "limit",
                parties.agent.key(),
                &limit.name,
                if limit.per_caller { parties.caller().key() } else { "" },
            ]),
            count: limit.count,
            window: limit.window_ms.try_into().unwrap_or(i64::MAX),
        }));
        ops.extend(self.claims(exchange, now).into_iter().flatten());
        let durable = self.changes_state || !refusals.is_empty();
        let receipt = exchange.commit(parties, durable, &ops, now).await.map_err(|error| {
            let CommitError::Conflict(Conflict::Taken { op, until }) = error else { return error.into() };
            let limit = op.checked_sub(refusals.len()).and_then(|position| self.plan.limits.get(position));
            let wait = Duration::from_millis(until.abs_diff(now.as_millisecond()));
            let reached = limit.map(|limit| Refusal::LimitReached(limit.name.clone(), wait));
            refusals.into_iter().nth(op).or(reached).unwrap_or(Refusal::ReplayedId)
        })?;
        match self.take_effect(exchange, now).await {
            Ok(()) => Ok(Admitted { permitted: self, receipt, _proof: () }),
            Err(refusal) => {
                proxy.store.give_back(receipt).await;
                Err(refusal)
            }
        }
    }

    async fn take_effect(&mut self, exchange: &mut Exchange<'a>, now: Timestamp) -> Result<(), Refusal> {
        let parties = &self.request.parties;
        if self.changes_state {
            exchange.recorded = true;
            // After a crash this is the only record, and by then the agent may have the request.
            exchange.decision.forwarded = self.plan.answer.is_none();
            let written = exchange
                .proxy
                .audit
                .record_durably(&exchange.decision, &Outcome::new(Verdict::Admitted, None), now)
                .await;
            exchange.decision.forwarded = false;
            written?;
        }
        if exchange.was_overtaken(parties) {
            return Err(Refusal::TrustChanged);
        }
        if parties.sender == Sender::Agent {
            exchange.hear(parties).await?;
        }
        if let Some(announcement) = self.announcement.take() {
            Box::pin(exchange.announce(parties, announcement)).await?;
        }
        if let Some(position) = &self.plan.position {
            Box::pin(exchange.count_gap(parties, position, now)).await;
        }
        if !self.reported.is_empty() {
            Box::pin(exchange.follow_recommendations(parties, &self.reported)).await?;
        }
        Ok(())
    }

    fn claims(&self, exchange: &Exchange, now: Timestamp) -> Option<impl Iterator<Item = Op>> {
        let (id, replay) = (self.id.as_ref()?, &exchange.snapshot.settings.replay);
        let sent = self.request.sent.as_second() + 1;
        let mut expires = (sent + 1) * 1000 + replay.window.as_millis() as i64;
        if self.changes_state {
            expires = expires.max(now.as_millisecond() + replay.durable_for.as_millis() as i64);
        }
        let record = Record { value: id.short_digest(), expires, sent: sent.clamp(1, u32::MAX.into()) as u32 };
        // An id is its sender's, by name. The message itself is claimed too, or renaming a peer would let it run again.
        let message = (self.changes_state && self.request.message.is_some())
            .then(|| exchange.proxy.store.key(&["message", &const_hex::encode(id.digest)]));
        Some([id.key].into_iter().chain(message).map(move |key| Op::Claim(key, record)))
    }
}

impl Exchange<'_> {
    pub fn owner(&self, parties: &Parties) -> Key {
        self.owner_named(if parties.sender == Sender::Stranger { "" } else { parties.caller().key() })
    }

    pub fn owner_named(&self, peer: &str) -> Key {
        self.proxy.store.key(&["peer", peer])
    }

    pub async fn commit(
        &self,
        parties: &Parties,
        durable: bool,
        ops: &[Op],
        now: Timestamp,
    ) -> Result<Receipt, CommitError> {
        if ops.is_empty() {
            return Ok(Receipt::default());
        }
        let replay = &self.snapshot.settings.replay;
        let capacity = if durable { replay.max_durable_records } else { replay.max_ids };
        let payer = if parties.peer.is_outsider() { self.owner_named(ANONYMOUS) } else { self.owner(parties) };
        self.proxy.store.commit(Account::new(payer, durable), ops, capacity.get() as usize, now).await
    }

    /// A gap is counted, never refused, so neither is a position that cannot be stored.
    async fn count_gap(&mut self, parties: &Parties, position: &Position, now: Timestamp) {
        let (store, handle) = (&self.proxy.store, &position.handle);
        let key = store.key(&["position", parties.agent.key(), &handle.kind, &handle.id]);
        let number = position.number.max(0) as u64;
        if store.get(key, now).is_some_and(|last| number > last.value + 1) {
            self.proxy.sequence_gaps.fetch_add(1, Ordering::Relaxed);
            self.note_own("sequence", "gap".to_owned());
        }
        let expires = (now + self.snapshot.settings.replay.durable_for).as_millisecond();
        _ = self.commit(parties, false, &[Op::Put(key, Record::new(number, expires))], now).await;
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
