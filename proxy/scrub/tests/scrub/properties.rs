use std::time::{Duration, Instant};

use hornwork_scrub::{Kind, Kinds, Scrubber, Terms};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

/// Pieces of everything that a finder reacts to. Placeholders come only from the scrubber.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", "\n", ".", ",", ":", "::", "-", "_", "/", "\\", "(", ")", "[", "]", "\"", "'", "=", "&", "?", "+", "@", "~",
    "%", "$", ";", "0", "1", "12", "415", "0132", "1 ", "1.", "12 ", "012 ", "a", "A", "x", "é", "\u{301}", "\u{200B}",
    "４", "ﬁ", "㈱", "电话", "\\n", "\\u00", "%40", "&#64;", "ana@example.org", "a@b.", " at ", "a dot ", "[at]",
    "415-555-0132", "+44 20 ", "4111 1111 1111 1111", "DE89", "DE89 370400440532013000", "078-05-1120", "10.1.2.3",
    "2001:db8::1", "phone ", "ssn ", "iban ", "password", "password=", "password is ", "token=$", "key ", "hunter2",
    "Bearer ", "Cookie: a=", " -p", "https://", "://a:", "?token=", "?sig=$", "/hooks/", "/home/", "C:\\Users\\", "sk-",
    "aB3dE5gH7jK9mN1pQ", "$6$", "-----BEGIN PRIVATE KEY-", "Falcon", "blue ", "heron",
];

fn terms() -> Terms {
    Terms::new(&["Falcon", "blue heron", "fi", "株"]).unwrap_or_default()
}

fn texts() -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => select(PIECES).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

/// Whether `scrubbed` is `text` with some non-empty stretches replaced.
fn keeps_the_rest(text: &str, scrubbed: &str) -> bool {
    let mut marked = scrubbed.to_owned();
    for (kind, number) in Kind::ALL.into_iter().flat_map(|kind| (1..=24).map(move |number| (kind, number))) {
        marked = marked.replace(&format!("[{}_{number}]", kind.name().to_uppercase()), "⟦⟧");
    }
    let kept: Vec<_> = marked.split("⟦⟧").collect();
    let [first, middle @ .., last] = kept.as_slice() else { return text == scrubbed };
    let after_a_find = |rest: &str| rest.chars().skip(1).collect::<String>();
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)).map(String::from);
    let rest = middle.iter().fold(inner, |rest, piece| Some(after_a_find(&rest?).split_once(piece)?.1.to_owned()));
    rest.is_some_and(|rest| !rest.is_empty())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn scrubbing_is_idempotent_and_keeps_the_rest(text in texts(), kinds in subsequence(&Kind::ALL, 5..=10)) {
        let (terms, kinds) = (terms(), kinds.into_iter().collect());
        let mut scrubber = Scrubber::new(kinds, &terms);
        let once = scrubber.scrub(&text);
        prop_assert!(keeps_the_rest(&text, &once), "{once:?}");
        prop_assert_eq!(once == text, scrubber.found().next().is_none());
        prop_assert_eq!(Scrubber::new(kinds, &terms).scrub(&once), &*once);
    }
}

#[test]
fn repetition_takes_linear_time() {
    let terms = terms();
    let time = |text: &str| {
        let runs = (0..3).map(|_| {
            let started = Instant::now();
            Scrubber::new(Kinds::ALL, &terms).scrub(text);
            started.elapsed()
        });
        runs.min().unwrap()
    };
    for piece in PIECES {
        let (short, long) = (time(&piece.repeat(4096 / piece.len())), time(&piece.repeat(131_072 / piece.len())));
        // 32 times the text would take 1,024 times as long if it were quadratic.
        assert!(long < short * 200 + Duration::from_millis(50), "{piece:?}: {short:?}, then {long:?}");
    }
}
