//! The records in memory: a pure state machine that never drops a live one. Times are Unix milliseconds.

use std::collections::HashMap;

/// Growing or sweeping one small map at a time keeps pauses short.
pub const SHARDS: usize = 256;

/// A limit's slots are taken in a ring, so the oldest is next. Further ones are free only if given back.
const SLOTS_PROBED: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub(super) [u8; 16]);

impl Key {
    /// From a hash that no caller can aim.
    pub fn from_hash(hash: &[u8; 32]) -> Self {
        Self(hash.first_chunk().copied().unwrap_or_default())
    }

    /// A short form, for a record's value.
    pub fn fingerprint(self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }

    pub fn to_hex(self) -> String {
        const_hex::encode(self.0)
    }

    fn slot(self, number: u32) -> Self {
        Self((u128::from_le_bytes(self.0) ^ (u128::from(number) + 1)).to_le_bytes())
    }
}

/// Whose share of the ledger a record counts against, and whether it is durable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Account(pub(super) u32);

impl Account {
    pub fn new(owner: Key, durable: bool) -> Self {
        Self((owner.fingerprint() as u32) << 1 | u32::from(durable))
    }

    pub fn is_durable(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub value: u64,
    pub expires: i64,
    /// For a replay id, its message's timestamp in seconds, rounded up; otherwise 0.
    pub sent: u32,
}

impl Record {
    /// Any record but a replay id's.
    pub fn new(value: u64, expires: i64) -> Self {
        Self { value, expires, sent: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Row {
    pub value: u64,
    pub expires: i64,
    pub sent: u32,
    pub account: Account,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// Creates a record that must not exist.
    Claim(Key, Record),
    Put(Key, Record),
    /// Creates a record, or renews one that has the same value.
    Hold(Key, Record),
    Remove(Key),
    /// Removes a record that must exist with this value.
    Take(Key, u64),
    /// Takes one of `count` slots for `window` milliseconds.
    Limit {
        key: Key,
        count: u32,
        window: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conflict {
    /// The op at this position found its record taken, until the given time.
    Taken {
        op: usize,
        until: i64,
    },
    /// The message is no newer than an id that has been forgotten, so it may be that one.
    BeforeMemory,
    Full,
}

/// What a commit changed.
#[derive(Debug, Default)]
pub struct Receipt(Vec<Change>);

#[derive(Debug)]
struct Change {
    key: Key,
    before: Option<Row>,
    after: Option<Row>,
}

impl Receipt {
    /// The rows to write to disk, or to delete from it.
    pub(super) fn durable_changes(&self) -> impl Iterator<Item = (Key, Option<Row>)> {
        let durable = |row: Option<Row>| row.filter(|row| row.account.is_durable());
        let changes = self.0.iter().filter(move |change| durable(change.before).or(durable(change.after)).is_some());
        changes.map(move |change| (change.key, durable(change.after)))
    }
}

pub(super) struct Ledger {
    shards: Box<[HashMap<Key, Row>; SHARDS]>,
    held: HashMap<Account, usize>,
    totals: [usize; 2],
    next_swept: u8,
    /// The newest `sent` of any id that was forgotten. It holds whatever the clock or the window does later.
    pub floor: u32,
}

impl Ledger {
    pub fn new(floor: u32) -> Self {
        let shards = Box::new(std::array::from_fn(|_| HashMap::new()));
        Self { shards, held: HashMap::new(), totals: [0; 2], next_swept: 0, floor }
    }

    pub fn get(&mut self, key: Key, now: i64) -> Option<Record> {
        let row = self.row(key).filter(|row| row.expires > now)?;
        Some(Record { value: row.value, expires: row.expires, sent: row.sent })
    }

    pub fn commit(&mut self, account: Account, ops: &[Op], capacity: usize, now: i64) -> Result<Receipt, Conflict> {
        let mut receipt = Receipt::default();
        let mut write = |ledger: &mut Self, key, record: Option<Record>| {
            let after = record.map(|Record { value, expires, sent }| Row { value, expires, sent, account });
            if after.is_some() && ledger.row(key).is_none() && !ledger.has_room(account, capacity) {
                return Err(Conflict::Full);
            }
            receipt.0.push(Change { key, before: ledger.set(key, after), after });
            Ok(())
        };
        let applied = ops.iter().enumerate().try_for_each(|(op, change)| match *change {
            Op::Claim(key, record) => {
                match self.row(key) {
                    Some(row) if row.expires > now => return Err(Conflict::Taken { op, until: row.expires }),
                    Some(forgotten) => self.floor = self.floor.max(forgotten.sent),
                    None => {}
                }
                if (1..=self.floor).contains(&record.sent) {
                    return Err(Conflict::BeforeMemory);
                }
                write(self, key, Some(record))
            }
            Op::Put(key, record) => write(self, key, Some(record)),
            Op::Hold(key, record) => match self.get(key, now) {
                Some(held) if held.value != record.value => Err(Conflict::Taken { op, until: held.expires }),
                _ => write(self, key, Some(record)),
            },
            Op::Remove(key) => write(self, key, None),
            Op::Take(key, value) => match self.get(key, now) {
                Some(record) if record.value == value => write(self, key, None),
                _ => Err(Conflict::Taken { op, until: i64::MAX }),
            },
            Op::Limit { key, count, window } => {
                let slot = self.free_slot(key, count, window, now).map_err(|until| Conflict::Taken { op, until })?;
                let record = |value| Some(Record::new(value, now.saturating_add(window)));
                write(self, key.slot(slot), record(now as u64))?;
                write(self, key, record(u64::from(slot) + 1))
            }
        });
        match applied {
            Ok(()) => Ok(receipt),
            Err(conflict) => {
                self.undo(receipt);
                Err(conflict)
            }
        }
    }

    /// Restores each record that nothing has changed since.
    pub fn undo(&mut self, receipt: Receipt) -> Receipt {
        let mut undone = Receipt::default();
        for Change { key, before, after } in receipt.0.into_iter().rev() {
            if self.row(key) == after {
                undone.0.push(Change { key, before: self.set(key, before), after: before });
            }
        }
        undone
    }

    pub fn sweep_next(&mut self, now: i64) -> Receipt {
        self.next_swept = self.next_swept.wrapping_add(1);
        let shard = self.shard(self.next_swept);
        let expired: Vec<_> = shard.extract_if(|_, row| row.expires <= now).collect();
        if shard.len() < shard.capacity() / 4 {
            shard.shrink_to(shard.len() * 2);
        }
        for (_, row) in &expired {
            self.floor = self.floor.max(row.sent);
            self.count(row.account, -1);
        }
        Receipt(expired.into_iter().map(|(key, row)| Change { key, before: Some(row), after: None }).collect())
    }

    pub fn set(&mut self, key: Key, row: Option<Row>) -> Option<Row> {
        let [.., last] = key.0;
        let before = match row {
            Some(row) => self.shard(last).insert(key, row),
            None => self.shard(last).remove(&key),
        };
        for (row, step) in [(before, -1), (row, 1)] {
            row.into_iter().for_each(|row| self.count(row.account, step));
        }
        before
    }

    pub fn totals(&self) -> [usize; 2] {
        self.totals
    }

    pub fn volatile_shards(&self) -> impl Iterator<Item = impl Iterator<Item = (&Key, &Row)>> {
        self.shards.iter().map(|shard| shard.iter().filter(|(_, row)| !row.account.is_durable()))
    }

    /// An account may hold less than what is still free, so one alone takes half at most.
    fn has_room(&self, account: Account, capacity: usize) -> bool {
        let [volatile, durable] = self.totals;
        let free = capacity.saturating_sub(if account.is_durable() { durable } else { volatile });
        self.held.get(&account).copied().unwrap_or(0) < free
    }

    /// A free slot of a limit, or when the first will be.
    fn free_slot(&mut self, key: Key, count: u32, window: i64, now: i64) -> Result<u32, i64> {
        let next = self.get(key, now).map_or(0, |cursor| cursor.value);
        let mut soonest = i64::MAX;
        for step in 0..count.min(SLOTS_PROBED) {
            let slot = (next.wrapping_add(step.into()) % u64::from(count)) as u32;
            // Counted from when the slot was taken, so that a shortened window takes effect at once.
            match self
                .get(key.slot(slot), now)
                .map(|taken| taken.expires.min((taken.value as i64).saturating_add(window)))
            {
                Some(until) if until > now => soonest = soonest.min(until),
                _ => return Ok(slot),
            }
        }
        Err(soonest)
    }

    fn count(&mut self, account: Account, step: isize) {
        let [volatile, durable] = &mut self.totals;
        let held = self.held.entry(account).or_default();
        for number in [if account.is_durable() { durable } else { volatile }, &mut *held] {
            *number = number.saturating_add_signed(step);
        }
        if *held == 0 {
            self.held.remove(&account);
        }
    }

    fn row(&mut self, key: Key) -> Option<Row> {
        let [.., last] = key.0;
        self.shard(last).get(&key).copied()
    }

    #[expect(clippy::indexing_slicing, reason = "there is a shard for every byte")]
    fn shard(&mut self, number: u8) -> &mut HashMap<Key, Row> {
        &mut self.shards[usize::from(number)]
    }
}
