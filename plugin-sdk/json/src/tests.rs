use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use crate::{Canonical, Document, EditError, Edits, InexactNumber, Reason};

fn canonical(text: &str) -> Result<String, InexactNumber> {
    Document::parse(text).unwrap().root().canonical()
}

#[test]
fn canonical_form_follows_rfc_8785() {
    for (case, input, want) in [
        ("members are sorted", r#"{ "to":1, "at":2 }"#, r#"{"at":2,"to":1}"#),
        ("minus zero is zero", "[-0.0,-0]", "[0,0]"),
        (
            "exponents from 1e21 and below 1e-6",
            "[1E21,1e20,0.000001,1e-7]",
            "[1e+21,100000000000000000000,0.000001,1e-7]",
        ),
        ("only needed escapes", r#""\u0041\/\u000A\u001F\u007f""#, "\"A/\\n\\u001f\u{7f}\""),
        ("UTF-16 order", "{\"\u{fb33}\":1,\"\u{1f600}\":2}", "{\"\u{1f600}\":2,\"\u{fb33}\":1}"),
        ("2^53 is exact", "9007199254740992", "9007199254740992"),
    ] {
        assert_eq!(canonical(input).as_deref(), Ok(want), "{case}");
    }
}

#[test]
fn numbers_that_would_change_are_refused() {
    for input in ["[9007199254740993]", "[-9007199254740993]", "[123456789012345678901234567890]", "[1e400]"] {
        assert_eq!(canonical(input), Err(InexactNumber { offset: 1 }), "{input}");
    }
}

#[test]
fn parsing_is_strict() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Document::parse(nested(64)).is_ok());
    for (input, reason, offset) in [
        (nested(65).into_bytes(), Reason::TooDeep, 64),
        (br#"{"to":1,"t\u006f":2}"#.to_vec(), Reason::RepeatedMember, 8),
        (br#"[{"a":{"b":1,"b":1}}]"#.to_vec(), Reason::RepeatedMember, 13),
        (b"\xef\xbb\xbf{}".to_vec(), Reason::ByteOrderMark, 0),
        (b"\"\xff\"".to_vec(), Reason::NotUtf8, 1),
    ] {
        let error = Document::parse(input).unwrap_err();
        assert_eq!((error.reason, error.offset), (reason, offset));
    }
    for input in ["", "{}{}", "[1,]", "{\"a\":1,}", "NaN", "-Infinity", "01", "1.", r#""\ud800""#, "\"\n\"", "[1]//"] {
        assert!(matches!(Document::parse(input).unwrap_err().reason, Reason::Syntax(_)), "{input}");
    }
}

#[test]
fn timestamps_follow_rfc_3339() {
    for (text, want) in [
        ("1970-01-01T00:00:01Z", Some(1000)),
        ("1970-01-01T00:00:01.25Z", Some(1250)),
        ("1970-01-01T01:00:01+01:00", Some(1000)),
        ("1970-01-01 00:00:01Z", None),
        ("1970-01-01T00:00Z", None),
        ("19700101T000001Z", None),
        ("1970-01-01T00:00:01", None),
        ("1970-02-30T00:00:01Z", None),
        ("1970-01-01T00:00:01Z[UTC]", None),
    ] {
        assert_eq!(Document::parse(crate::quote(text)).unwrap().root().as_timestamp(), want, "{text}");
    }
}

#[test]
fn edits_keep_untouched_text() {
    let document = Document::parse(r#"{"big":12345678901234567890,"a/b":[1,2.50,3],"c":{"d": 1}}"#).unwrap();
    let apply = |list: &[(&str, Option<&str>)]| {
        let mut edits = Edits::default();
        list.iter().try_for_each(|(pointer, json)| edits.add(pointer, *json))?;
        edits.apply(document.root())
    };
    assert_eq!(
        apply(&[("/a~1b/0", None), ("/a~1b/2", None), ("/new", Some("true")), ("/absent", None)]).unwrap(),
        r#"{"big":12345678901234567890,"a/b":[2.50],"c":{"d": 1},"new":true}"#
    );
    assert_eq!(apply(&[("/big", None), ("/big", Some("1")), ("/a~1b", None)]).unwrap(), r#"{"c":{"d": 1}}"#);
    assert_eq!(apply(&[("/a~1b/3", None)]), Err(EditError::NoSuchPlace));
    assert_eq!(apply(&[("/x/y", Some("1"))]), Err(EditError::NoSuchPlace));
    assert_eq!(apply(&[("", None)]), Err(EditError::BadPointer));
}

const NAME: &str = "[a-d\"\\\\\\x00-\\x02\u{e000}\u{ffff}\u{10000}é]{0,3}";

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        (-(1i64 << 53)..=1 << 53).prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        any::<String>().prop_map(Json::from),
        NAME.prop_map(Json::from),
    ];
    leaf.prop_recursive(4, 48, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Json::from),
            prop::collection::vec((NAME, inner), 0..6).prop_map(Json::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(8785), ..Default::default() })]

    #[test]
    fn canonical_form_matches_serde_jcs(value in any_json()) {
        prop_assert_eq!(canonical(&format!("{value:#}")).unwrap(), serde_jcs::to_string(&value).unwrap());
    }

    #[test]
    fn the_variable_member_matches_serde_jcs(
        members in prop::collection::vec(("[a-d]", any_json()), 0..4),
        replacement in prop::option::of(NAME),
    ) {
        let mut want: serde_json::Map<_, _> = members.into_iter().collect();
        let document = Document::parse(json!(want).to_string()).unwrap();
        let form = Canonical::of_object(document.root(), "c", "b").unwrap();
        want.remove("c");
        prop_assert_eq!(form.as_str(), serde_jcs::to_string(&want).unwrap());
        want.remove("b");
        want.extend(replacement.iter().map(|text| ("b".to_owned(), json!(text))));
        let mut got = String::new();
        form.with(replacement.as_deref(), |piece| got.push_str(piece));
        prop_assert_eq!(got, serde_jcs::to_string(&want).unwrap());
    }

    #[test]
    fn damaged_text_is_accepted_only_if_serde_json_accepts_it(value in any_json(), at: prop::sample::Index, byte: u8) {
        let mut bytes = value.to_string().into_bytes();
        *at.get_mut(&mut bytes) = byte;
        if let Ok(form) = Document::parse(bytes.clone()).map(|document| document.root().canonical()) {
            let oracle = serde_json::from_slice::<Json>(&bytes);
            prop_assert!(form.is_err() || form.ok() == oracle.ok().map(|value| serde_jcs::to_string(&value).unwrap()));
        }
    }
}
