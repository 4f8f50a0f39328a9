use std::borrow::Cow;

use hornwork_scrub::{Kind, Kinds, Scrubber, TermError, Terms};

use crate::scrub;

#[test]
fn a_value_keeps_its_number_through_a_message() {
    let terms = Terms::default();
    let mut scrubber = Scrubber::new(Kinds::ALL, &terms);
    assert_eq!(scrubber.scrub("ana@example.org, bo@example.org"), "[EMAIL_1], [EMAIL_2]");
    assert_eq!(scrubber.scrub("BO%40example.org 415-555-0132 or (415) 555 0132"), "[EMAIL_2] [PHONE_1] or [PHONE_1]");
    assert_eq!(scrubber.found().collect::<Vec<_>>(), [(Kind::Email, 3), (Kind::Phone, 2)]);
}

#[test]
fn a_cue_covers_its_list() {
    assert_eq!(scrub("phones: 4155550132, 4155550133 or 4155550134"), "phones: [PHONE_1], [PHONE_2] or [PHONE_3]");
    assert_eq!(scrub("415-555-0132 415-555-0133 / 415-555-0134"), "[PHONE_1] [PHONE_2] / [PHONE_3]");
    assert_eq!(scrub("+1 415 555 0132 / 415 555 0133"), "[PHONE_1] / [PHONE_2]");
}

#[test]
fn only_the_chosen_kinds_are_replaced() {
    let terms = Terms::new(&["call"]).unwrap();
    let text = "call 415-555-0132 or ana@example.org";
    let mut scrubber = Scrubber::new([Kind::Email].into_iter().collect(), &terms);
    assert_eq!(scrubber.scrub(text), "call 415-555-0132 or [EMAIL_1]");
    assert!(matches!(Scrubber::new(Kinds::NONE, &terms).scrub(text), Cow::Borrowed(_)));
}

#[test]
fn clean_text_is_borrowed_however_it_folds() {
    assert!(matches!(Scrubber::new(Kinds::ALL, &Terms::default()).scrub(r"Ｃａｆé\n%20"), Cow::Borrowed(_)));
}

#[test]
fn a_placeholder_is_not_searched() {
    let terms = Terms::new(&["email", "term"]).unwrap();
    let text = "password=[CREDENTIAL_1] [EMAIL_1] [TERM_2] [PHONE_1] 4155550132";
    assert_eq!(Scrubber::new(Kinds::ALL, &terms).scrub(text), text);
}

#[test]
fn a_text_that_yields_one_find_a_pass_is_replaced_whole() {
    // Each of these has an edge only once the one before it has gone.
    let chain = |links| format!("see ana@example.org{}", "+14155550132".repeat(links));
    assert_eq!(scrub(&chain(6)), format!("see [EMAIL_1]{}", "[PHONE_1]".repeat(6)));
    assert_eq!(scrub(&chain(7)), "[PHONE_2]");
}

#[test]
fn kinds_are_named() {
    assert!(Kind::ALL.into_iter().all(|kind| kind.name().parse() == Ok(kind) && Kinds::ALL.contains(kind)));
    assert!("mail".parse::<Kind>().unwrap_err().to_string().starts_with("expected one of email, phone, card"));
}

#[test]
fn terms_have_limits() {
    let numbered = |count| (0..count).map(|number| format!("name{number}")).collect::<Vec<_>>();
    assert!(Terms::new(&numbered(Terms::MAX_TERMS)).is_ok());
    assert!(Terms::new(&["é".repeat(Terms::MAX_CHARACTERS)]).is_ok());
    for (terms, want) in [
        (numbered(Terms::MAX_TERMS + 1), TermError::TooMany),
        (vec!["é".repeat(Terms::MAX_CHARACTERS + 1)], TermError::TooLong(1)),
        (vec!["a".into(), String::new()], TermError::Empty(2)),
        (vec![" \u{200B}-".into()], TermError::Empty(1)),
    ] {
        assert_eq!(Terms::new(&terms).unwrap_err(), want);
    }
}
