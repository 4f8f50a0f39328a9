use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::book::{Book, Quotas, Slot};
use super::machine::{Actor, Announcement, Entry, Event, Profile, Rejection, Verb, may_move};
use crate::domain::{Name, Trust};

/// For each actor, a row for each state left and a column for each state entered, both in §4's order:
/// discovered, pending, trusted, quarantined, rejected, offline, stale, revoked.
/// `x` is one of §4.1's transitions, `+` one that Hornwork adds.
const TRANSITIONS: [(Actor, &str); 6] = [
    (Actor::Operator, ".x.+...x  ..xxx..x  ...x...x  ..+....x  ...+...x  ...+...x  ...+...x  ........"),
    (Actor::Manager, ".......x  ..xxx..x  ...x...x  .......x  .......x  .......x  .......x  ........"),
    (Actor::Evidence, "...+...x  ...x...x  ...x...x  .......x  .......x  ...+...x  ...+...x  ........"),
    (Actor::Enrolment, ".x......  ..x.....  ........  ........  ........  ........  .+......  ........"),
    (Actor::Heartbeat, "........  ........  ........  ........  ........  ..x.....  ........  ........"),
    (Actor::Timer, "........  ........  .....x..  ........  ........  ......x.  ........  ........"),
];

#[test]
fn all_64_pairs_for_each_actor() {
    for (actor, table) in TRANSITIONS {
        let cells: Vec<_> = table.bytes().filter(|cell| *cell != b' ').collect();
        assert_eq!(cells.len(), 64);
        for (at, cell) in cells.into_iter().enumerate() {
            let (from, to) = (Trust::ALL[at / 8], Trust::ALL[at % 8]);
            assert_eq!(may_move(actor, from, to), cell != b'.', "{actor:?}: {from:?} to {to:?}");
        }
    }
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn announced(authenticated: bool, registration: Option<&str>, essence: &str) -> Event {
    let profile = Profile { text: "{}".into(), agent_id: name("a"), autonomy: None, essence: essence.to_owned() };
    let (registration, endpoint) = (registration.map(name), Some("https://a.example".to_owned()));
    Event::Announced(Announcement {
        fleet: name("f"),
        authenticated,
        registration,
        registration_fingerprint: None,
        endpoint,
        profile,
        declared_essence: None,
    })
}

fn ruled(state: Trust, assigned_id: Option<&str>) -> Event {
    Event::Ruled { state, assigned_id: assigned_id.map(name), may_trust: true }
}

fn step(book: &mut Book, key: &str, event: Event) -> Result<Entry, Rejection> {
    let change = book.apply(&name(key), event, Quotas { agents: 3, pending: 2 }, 0)?;
    change.after.map(|slot| slot.entry.clone()).ok_or(Rejection::Unknown)
}

#[test]
fn a_changed_profile_waits_for_approval_even_after_going_stale() {
    let mut book = Book::default();
    let events = [announced(true, None, "old"), ruled(Trust::Trusted, None), Event::Silent, Event::Silent];
    assert_eq!(
        events.map(|event| step(&mut book, "a", event).unwrap().trust),
        [Trust::Pending, Trust::Trusted, Trust::Offline, Trust::Stale]
    );
    step(&mut book, "a", announced(true, None, "new")).unwrap();
    let essences = |entry: Entry| [entry.profile, entry.proposed].map(|profile| profile.map(|profile| profile.essence));
    assert_eq!(
        essences(step(&mut book, "a", ruled(Trust::Trusted, None)).unwrap()),
        [Some("old".into()), Some("new".into())]
    );
    assert_eq!(essences(step(&mut book, "a", Event::Operator(Verb::Approve)).unwrap()), [Some("new".into()), None]);
}

#[test]
fn ids_registrations_and_quotas_are_kept() {
    let mut book = Book::default();
    step(&mut book, "a", announced(true, Some("r"), "")).unwrap();
    assert_eq!(step(&mut book, "b", announced(true, Some("r"), "")), Err(Rejection::RegistrationUsed));
    step(&mut book, "b", announced(true, None, "")).unwrap();
    assert_eq!(step(&mut book, "c", announced(true, None, "")), Err(Rejection::Quota("max_pending")));
    assert_eq!(step(&mut book, "s", announced(false, None, "")).unwrap().endpoint, None);
    assert_eq!(step(&mut book, "a", ruled(Trust::Pending, Some("z"))).unwrap().trust, Trust::Trusted);
    for taken in ["a", "z", "s"] {
        assert_eq!(step(&mut book, "b", ruled(Trust::Trusted, Some(taken))), Err(Rejection::IdTaken));
    }
    assert_eq!(step(&mut book, "z", announced(false, None, "")), Err(Rejection::IdTaken));
    step(&mut book, "b", ruled(Trust::Trusted, None)).unwrap();
    step(&mut book, "c", announced(true, None, "")).unwrap();
    assert_eq!(step(&mut book, "d", announced(true, None, "")), Err(Rejection::Quota("max_agents")));
}

/// Anything but an operator's command; no event stands for a restart.
fn anything_else() -> impl Strategy<Value = (&'static str, Option<Event>)> {
    let trust = || select(&Trust::ALL[..]);
    let event = prop_oneof![
        (any::<bool>(), prop::option::of(Just("r")), select(&["x", "y"][..]))
            .prop_map(|(key, r, essence)| announced(key, r, essence)),
        (trust(), prop::option::of(select(&["a", "b", "c"][..]))).prop_map(|(state, id)| ruled(state, id)),
        Just(ruled(Trust::Trusted, None)),
        prop::option::of(trust()).prop_map(Event::Declared),
        trust().prop_map(Event::Evidence),
        Just(Event::Heard),
        Just(Event::Silent),
    ];
    (select(&["a", "a", "b", "c"][..]), prop::option::weighted(0.9, event))
}

fn run(book: &mut Book, (key, event): (&str, Option<Event>)) {
    match event {
        Some(event) => _ = step(book, key, event),
        None => {
            let stored: Vec<_> = book.slots().map(|slot| serde_json::to_string(&slot.entry).unwrap()).collect();
            *book = Book::default();
            for entry in stored.iter().map(|json| serde_json::from_str::<Entry>(json).unwrap()) {
                book.set(&entry.enrolled_as.clone(), Some(Slot::new(entry, 0)));
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(41), ..Default::default() })]

    #[test]
    fn nothing_but_an_operator_undoes_an_operators_restriction(
        before in prop::collection::vec(anything_else(), 0..8),
        verb in select(&[Verb::Quarantine, Verb::Revoke][..]),
        after in prop::collection::vec(anything_else(), 1..40),
    ) {
        let mut book = Book::default();
        before.into_iter().for_each(|event| run(&mut book, event));
        run(&mut book, ("a", Some(announced(true, None, "x"))));
        if step(&mut book, "a", Event::Operator(verb)).is_ok() {
            for event in after {
                run(&mut book, event);
                prop_assert!(book.find("a").is_some_and(|slot| matches!(slot.entry.trust, Trust::Quarantined | Trust::Revoked)));
            }
        }
    }
}
