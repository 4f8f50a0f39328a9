use hornwork_plugin_sdk::Outcome;
use hornwork_plugin_sdk::testing::{TestHost, Verification};

use super::*;

// A token from PyJWT, with the seed 00 01 .. 1f, in which "checker" denies.
const HEADER: &str = "eyJhbGciOiJFZERTQSIsInR5cCI6IkpXVCJ9";
const PAYLOAD: &str = concat!(
    "eyJpc3N1ZXIiOiJjaGVja2VyIiwicGhhc2UiOiJwcmVfYWRtaXNzaW9uIiwicG9saWN5X291dGNvbWUiOiJkZW55IiwiY29ycmVs",
    "YXRpb24iOnsiYWdlbnRfaWQiOiJhZ2VudC03In0sImZyZXNobmVzcyI6eyJpc3N1ZWRfYXQiOiIyMDI2LTAxLTAxVDAwOjAwOjAw",
    "WiIsImV4cGlyZXNfYXQiOiIyMDI2LTAxLTAxVDAwOjA1OjAwWiIsIm5vbmNlIjoibi0xIn19",
);
const SIGNATURE: &str = "tWlrADx38bDNEOBkjcJ3WL6oGZ6AbD1wTqQOIXm_nhK43l5CVxaWwVLENRPvplAztV7zbUU53ji1x4MQGOzIDg";
const SIGNATURE_BYTES: &[u8] =
    b"\xb5\x69\x6b\x00\x3c\x77\xf1\xb0\xcd\x10\xe0\x64\x8d\xc2\x77\x58\xbe\xa8\x19\x9e\x80\x6c\
    \x3d\x70\x4e\xa4\x0e\x21\x79\xbf\x9e\x12\xb8\xde\x5e\x42\x57\x16\x96\xc1\x52\xc4\x35\x13\
    \xef\xa6\x50\x33\xb5\x5e\xf3\x6d\x45\x39\xde\x38\xb5\xc7\x83\x10\x18\xec\xc8\x0e";

fn token(header: &str) -> String {
    format!(r#""{header}.{PAYLOAD}.{SIGNATURE}""#)
}

fn with_header(json: &str) -> String {
    token(&BASE64_URL_SAFE_NO_PAD.encode(json))
}

#[test]
fn the_signing_input_is_verified_for_the_named_issuer() {
    let token = token(HEADER);
    for evidence in [format!(r#"{{"jws":{token},"policy_outcome":"allow","issuer":"other"}}"#), token] {
        let host = TestHost::accepting();
        assert_eq!(host.validate::<Jws>(&evidence).unwrap().outcome, Outcome::Deny);
        let want = Verification {
            issuer: Some("checker".to_owned()),
            algorithm: Algorithm::Ed25519,
            message: format!("{HEADER}.{PAYLOAD}").into(),
            signature: SIGNATURE_BYTES.into(),
        };
        assert_eq!(host.verifications(), [want]);
    }
}

#[test]
fn an_untrusted_signature_is_an_error() {
    assert!(TestHost::refusing().validate::<Jws>(&token(HEADER)).unwrap_err().contains("trusted issuer"));
}

#[test]
fn the_header_chooses_the_algorithm_and_not_the_issuer() {
    for (header, want) in [
        (r#"{"alg":"Ed25519"}"#, Algorithm::Ed25519),
        (r#"{"alg":"ES256","kid":"other","jwk":{"kty":"EC"}}"#, Algorithm::Es256),
        (r#"{"alg":"RS256","issuer":"other"}"#, Algorithm::Rs256),
    ] {
        let host = TestHost::accepting();
        host.validate::<Jws>(&with_header(header)).unwrap();
        let asked = &host.verifications()[0];
        assert_eq!((asked.algorithm, asked.issuer.as_deref()), (want, Some("checker")), "{header}");
    }
}

#[test]
fn malformed_evidence_never_reaches_a_key() {
    for (evidence, want) in [
        (with_header(r#"{"alg":"none"}"#), "`alg` must"),
        (with_header(r#"{"alg":"HS256"}"#), "`alg` must"),
        (with_header(r#"{"alg":"PS256"}"#), "`alg` must"),
        (with_header(r#"{"alg":"eddsa"}"#), "`alg` must"),
        (with_header("{}"), "`alg` must"),
        (with_header(r#"{"alg":"EdDSA","ALG":"none"}"#), "spelling of `alg`"),
        (with_header(r#"{"alg":"EdDSA","crit":[]}"#), "not supported"),
        (with_header(r#"{"alg":"EdDSA","b64":true}"#), "not supported"),
        (format!(r#""{HEADER}.{PAYLOAD}""#), "three parts"),
        (format!(r#""{HEADER}.{PAYLOAD}.{PAYLOAD}.{SIGNATURE}""#), "three parts"),
        (format!(r#""{HEADER}.{PAYLOAD}.{SIGNATURE}==""#), "three parts"),
        (format!(r#""{HEADER}.e30.{SIGNATURE}""#), "`issuer`"),
        (r#"{"jws":1}"#.to_owned(), "must be a string"),
        ("{}".to_owned(), "must be a string"),
    ] {
        let host = TestHost::accepting();
        let error = host.validate::<Jws>(&evidence).unwrap_err();
        assert!(error.contains(want), "{evidence}: {error}");
        assert_eq!(host.verifications(), [], "{evidence}");
    }
}
