use super::*;

fn rule(pointer: &str, sought: Sought, refuses: bool) -> Scrub {
    Scrub { pointer: pointer.to_owned(), sought, refuses }
}

fn scrub(json: &str, rules: &[Scrub]) -> Result<String, String> {
    let scrubbed = Posture::default().scrub(&Document::parse(json).unwrap(), rules, &Terms::default());
    Ok(scrubbed
        .map_err(|refusal| refusal.for_caller())?
        .map_or(json.to_owned(), |scrubbed| scrubbed.document.into_text()))
}

#[test]
fn values_names_numbers_and_embedded_json_are_scrubbed_and_the_rest_keeps_its_bytes() {
    for (json, want) in [
        (
            r#"{ "a" : ["x\u0040mail.net", 1.50], "b":"x@mail.net" }"#,
            r#"{ "a" : ["[EMAIL_1]", 1.50], "b":"[EMAIL_1]" }"#,
        ),
        (r#"{"x@mail.net":true}"#, r#"{"[EMAIL_1]":true}"#),
        (r#"{"n":4111111111111111}"#, r#"{"n":"[CARD_1]"}"#),
        (r#"{"password":"Tr0ub4dor&3"}"#, r#"{"password":"[CREDENTIAL_1]"}"#),
        (r#"["{\"n\":4111111111111111}"]"#, r#"["{\"n\":\"[CARD_1]\"}"]"#),
    ] {
        assert_eq!(scrub(json, &[rule("", Sought::Everything, false)]).as_deref(), Ok(want));
    }
}

#[test]
fn the_deepest_rule_decides() {
    let rules = [
        rule("/a", Sought::Everything, false),
        rule("/a/1", Sought::Nothing, false),
        rule("/a/1/c", Sought::Contacts, true),
    ];
    let json = r#"{"z":"x@mail.net","a":["x@mail.net",{"b":"x@mail.net","c":"10.1.2.3"}]}"#;
    assert_eq!(scrub(json, &rules), Ok(json.replace(r#"["x@mail.net""#, r#"["[EMAIL_1]""#)));
    let refused = scrub(&json.replace("10.1.2.3", "y@mail.net"), &rules).unwrap_err();
    assert!(refused.ends_with("email, in /a/1/c"), "{refused}");
}
