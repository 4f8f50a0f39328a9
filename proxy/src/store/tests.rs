use std::collections::HashSet;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::ledger::{Ledger, SHARDS};
use super::{Account, CommitError, Conflict, Key, Op, Record, Store};

const ROOMY: usize = 1000;

fn key(number: u8) -> Key {
    Key([number; 16])
}

fn account(number: u8) -> Account {
    Account::new(key(number), false)
}

fn id(number: u8, sent: u32, window: i64) -> Op {
    Op::Claim(key(number), Record { value: 7, expires: (i64::from(sent) + window + 1) * 1000, sent })
}

fn sweep(ledger: &mut Ledger, now: i64) {
    (0..SHARDS).for_each(|_| drop(ledger.sweep_next(now)));
}

#[test]
fn a_full_ledger_refuses_and_one_sender_cannot_fill_it() {
    let mut ledger = Ledger::new(0);
    let mut claim = |sender, number| ledger.commit(account(sender), &[id(number, 100, 300)], 4, 0).err();
    assert_eq!([claim(1, 1), claim(1, 2), claim(1, 3)], [None, None, Some(Conflict::Full)]);
    assert_eq!([claim(2, 4), claim(3, 5), claim(4, 6)], [None, None, Some(Conflict::Full)]);
    assert_eq!(claim(1, 1), Some(Conflict::Taken { op: 0, until: 401_000 }));
}

#[test]
fn a_commit_is_all_or_nothing() {
    let mut ledger = Ledger::new(0);
    let cooldown = Op::Limit { key: key(9), count: 1, window: 5000 };
    ledger.commit(account(1), &[id(1, 100, 300), cooldown], ROOMY, 0).unwrap();
    let refused = ledger.commit(account(1), &[id(2, 100, 300), cooldown], ROOMY, 4999);
    assert_eq!(refused.err(), Some(Conflict::Taken { op: 1, until: 5000 }));
    ledger.commit(account(1), &[id(2, 100, 300), cooldown], ROOMY, 5000).unwrap();
}

#[test]
fn a_forgotten_id_stays_refused_when_the_clock_steps_back_or_the_window_grows() {
    let mut ledger = Ledger::new(0);
    ledger.commit(account(1), &[id(1, 100, 300)], ROOMY, 100_000).unwrap();
    assert_eq!(ledger.commit(account(1), &[id(1, 100, 900)], ROOMY, 500_000).err(), Some(Conflict::BeforeMemory));
    sweep(&mut ledger, 500_000);
    assert_eq!(ledger.totals(), [0, 0]);
    assert_eq!(ledger.commit(account(1), &[id(1, 100, 300)], ROOMY, 100_000).err(), Some(Conflict::BeforeMemory));
    ledger.commit(account(1), &[id(2, 101, 300)], ROOMY, 100_000).unwrap();
}

#[tokio::test]
async fn durable_records_survive_a_crash_and_the_rest_a_clean_stop() {
    let folder = tempfile::tempdir().unwrap();
    let now = Timestamp::from_second(100).unwrap();
    let claim = async |store: &Store, name, durable| {
        let op = Op::Claim(store.key(&[name]), Record { value: 1, expires: 900_000, sent: 100 });
        store.commit(Account::new(key(1), durable), &[op], ROOMY, now).await
    };
    let store = Store::open(folder.path()).unwrap();
    claim(&store, "durable", true).await.unwrap();
    store.give_back(claim(&store, "given back", true).await.unwrap()).await;
    drop(store);

    let store = Store::open(folder.path()).unwrap();
    assert!(matches!(claim(&store, "durable", false).await, Err(CommitError::Conflict(Conflict::Taken { .. }))));
    claim(&store, "given back", false).await.unwrap();
    store.close();

    let store = Store::open(folder.path()).unwrap();
    assert_eq!(store.fill(), [1, 1]);
    (0..8).for_each(|_| store.sweep(Timestamp::from_second(900).unwrap()));
    store.close();

    let store = Store::open(folder.path()).unwrap();
    assert_eq!(store.fill(), [0, 0]);
    assert!(matches!(claim(&store, "durable", true).await, Err(CommitError::Conflict(Conflict::BeforeMemory))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(409), ..Default::default() })]

    #[test]
    fn no_message_is_admitted_twice(steps in prop::collection::vec((0u8..24, 0i64..80, 1i64..20, any::<bool>()), 1..120)) {
        let mut ledger = Ledger::new(0);
        let mut admitted = HashSet::new();
        for (message, clock, window, sweeps) in steps {
            if sweeps {
                sweep(&mut ledger, clock * 1000);
            }
            let claim = id(message, u32::from(message) * 2 + 1, window);
            if ledger.commit(account(message % 3), &[claim], 8, clock * 1000).is_ok() {
                prop_assert!(admitted.insert(message));
            }
        }
    }

    #[test]
    fn a_limit_matches_a_list_of_times(count in 1u32..6, steps in prop::collection::vec((0i64..400, any::<bool>()), 1..80)) {
        let mut ledger = Ledger::new(0);
        let (mut now, mut times) = (0, Vec::new());
        for (pause, given_back) in steps {
            now += pause;
            let within = times.iter().filter(|time| now - **time < 1000).count() as u32;
            let taken = ledger.commit(account(1), &[Op::Limit { key: key(1), count, window: 1000 }], ROOMY, now);
            prop_assert_eq!(taken.is_ok(), within < count);
            match taken {
                Ok(receipt) if given_back => drop(ledger.undo(receipt)),
                Ok(_) => times.push(now),
                Err(_) => {}
            }
        }
    }
}
