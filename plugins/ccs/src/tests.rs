use hornwork_plugin_sdk::testing::{TestHost, Verification};

use super::*;

/// Minted by `ccs-verifier` 1.2.0 with the seed 00 01 .. 1f, for `restart` with `{"service":"web"}`.
const RECEIPT: &str = r#"{
  "trace_id": "0B5E7C1A-4D2F-4A6B-9C3D-8E1F2A3B4C5D",
  "receipt_version": "1.1",
  "verdict": "allow",
  "timestamp": 1798882313.656311,
  "tool": "restart",
  "tool_call_id": "",
  "params_hash": "7b487d9ce815e001",
  "args_digest": "7b487d9ce815e0011c9a0b17013c6e7376fd1376111a8e12dc32f7b944e4f24d",
  "rule_summary": "rce_protection=allow|credential_leak=allow",
  "rule_version": "1.1.20",
  "request_hash": "e0e9b03db6846b1162bbf92536ba234059bb9b17b26a2f9ee6644ec1cc98cb31",
  "response_hash": "94445627dad389ef4d657956c6843129ea473d6d334aa75a2f6b44a9efd2655a",
  "runtime_context_hash": "ef5bb2f6c474fbb56401eb2b9a1d771217e81b65d540d9ccf3ff95ed69d3ca94",
  "config_hash": "2eeb57c42c5333f2d536ad29341a7c8411c082aade7c0dd36fa554cf2116d2cf",
  "verifier_source_class": "ccs_verifier.server.VerifierServer",
  "deployment_mode": "in-process",
  "issuer": "ccs-verifier",
  "audience": "agent-7",
  "nonce": "0B5E7C1A-4D2F-4A",
  "sequence": 1,
  "issued_at": 1798882308.656216,
  "expires_at": 1798882613.656216,
  "max_clock_skew": 5.0,
  "action": "ccs.verify.allow",
  "signature": "T9OReR/OHLb5ICXpDbe7c7zRP/ndSZArFuTGDVXqvld9qlbYED7+Eukx7Z+gzuKYvIsjr7CLe2roceEqEaTHBg==",
  "signing_algorithm": "Ed25519",
  "public_key_fingerprint": "56475aa75463474c",
  "public_key": "A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=",
  "verified_at": 1798882313.6563308,
  "latency_us": 64.58099960582331
}"#;

/// What the package's `signing_payload` gives for it.
const SIGNED: &str = concat!(
    r#"{"action":"ccs.verify.allow","args_digest":"7b487d9ce815e0011c9a0b17013c6e7376fd1376111a8e12dc32f7b9"#,
    r#"44e4f24d","audience":"agent-7","config_hash":"2eeb57c42c5333f2d536ad29341a7c8411c082aade7c0dd36fa554"#,
    r#"cf2116d2cf","deployment_mode":"in-process","expires_at":1798882613.656216,"issued_at":1798882308.656"#,
    r#"216,"issuer":"ccs-verifier","latency_us":64.58099960582331,"max_clock_skew":5,"nonce":"0B5E7C1A-4D2F"#,
    r#"-4A","params_hash":"7b487d9ce815e001","public_key":"A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=","p"#,
    r#"ublic_key_fingerprint":"56475aa75463474c","receipt_version":"1.1","request_hash":"e0e9b03db6846b1162"#,
    r#"bbf92536ba234059bb9b17b26a2f9ee6644ec1cc98cb31","response_hash":"94445627dad389ef4d657956c6843129ea4"#,
    r#"73d6d334aa75a2f6b44a9efd2655a","rule_summary":"rce_protection=allow|credential_leak=allow","rule_ver"#,
    r#"sion":"1.1.20","runtime_context_hash":"ef5bb2f6c474fbb56401eb2b9a1d771217e81b65d540d9ccf3ff95ed69d3c"#,
    r#"a94","sequence":1,"signing_algorithm":"Ed25519","timestamp":1798882313.656311,"tool":"restart","tool"#,
    r#"_call_id":"","trace_id":"0B5E7C1A-4D2F-4A6B-9C3D-8E1F2A3B4C5D","verdict":"allow","verified_at":17988"#,
    r#"82313.6563308,"verifier_source_class":"ccs_verifier.server.VerifierServer"}"#,
);

const SIGNATURE: &[u8] = b"\x4f\xd3\x91\x79\x1f\xce\x1c\xb6\xf9\x20\x25\xe9\x0d\xb7\xbb\x73\xbc\xd1\x3f\xf9\xdd\x49\
    \x90\x2b\x16\xe4\xc6\x0d\x55\xea\xbe\x57\x7d\xaa\x56\xd8\x10\x3e\xfe\x12\xe9\x31\xed\x9f\
    \xa0\xce\xe2\x98\xbc\x8b\x23\xaf\xb0\x8b\x7b\x6a\xe8\x71\xe1\x2a\x11\xa4\xc7\x06";

const TRACE_ID: &str = "0B5E7C1A-4D2F-4A6B-9C3D-8E1F2A3B4C5D";

/// The receipt with one member's value replaced.
fn with(name: &str, json: &str) -> String {
    let receipt = TestHost::accepting().parse(RECEIPT.as_bytes()).unwrap();
    let mut text = RECEIPT.to_owned();
    text.replace_range(receipt.root().get(name).unwrap().span(), json);
    text
}

fn validate(receipt: &str) -> Result<Attestation, String> {
    TestHost::accepting().validate::<Ccs>(receipt)
}

#[test]
fn a_real_receipt_is_verified_and_read() {
    let host = TestHost::accepting();
    let bindings = [
        ("request_id", "0b5e7c1a-4d2f-4a6b-9c3d-8e1f2a3b4c5d"),
        ("agent_id", "agent-7"),
        ("command", "restart"),
        ("params_digest", "7b487d9ce815e0011c9a0b17013c6e7376fd1376111a8e12dc32f7b944e4f24d"),
    ];
    let rules = vec!["rce_protection=allow".to_owned(), "credential_leak=allow".to_owned()];
    let want = Attestation {
        outcome: Outcome::Allow,
        bindings: bindings.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
        issued_at: 1_798_882_308_656,
        expires_at: 1_798_882_613_656,
        nonce: TRACE_ID.to_owned(),
        challenge: None,
        recommendation: None,
        findings: vec![Fact { name: "ccs_rules".to_owned(), value: FactValue::Texts(rules) }],
    };
    assert_eq!(host.validate::<Ccs>(RECEIPT), Ok(want));
    assert_eq!(
        host.verifications(),
        [Verification {
            issuer: None,
            algorithm: Algorithm::Ed25519,
            message: SIGNED.into(),
            signature: SIGNATURE.into()
        }]
    );
}

#[test]
fn an_untrusted_signature_is_an_error() {
    assert!(TestHost::refusing().validate::<Ccs>(RECEIPT).unwrap_err().contains("trusted issuer"));
}

#[test]
fn only_allow_allows() {
    for (verdict, want) in [(r#""deny""#, Outcome::Deny), (r#""escalate""#, Outcome::Indeterminate)] {
        assert_eq!(validate(&with("verdict", verdict)).unwrap().outcome, want);
    }
}

#[test]
fn an_empty_field_binds_nothing() {
    for (field, want) in [
        ("audience", ["request_id", "command", "params_digest"]),
        ("tool", ["request_id", "agent_id", "params_digest"]),
        ("args_digest", ["request_id", "agent_id", "command"]),
    ] {
        let bindings = validate(&with(field, r#""""#)).unwrap().bindings;
        assert_eq!(bindings.iter().map(|(name, _)| name).collect::<Vec<_>>(), want);
    }
}

#[test]
fn a_bad_field_is_named() {
    for (field, json) in [
        ("receipt_version", r#""1.0""#),
        ("signing_algorithm", r#""HMAC-SHA256""#),
        ("signature", r#""AA""#),
        ("signature", r#""AB==""#),
        ("signature", "null"),
        ("verdict", r#""ALLOW""#),
        ("trace_id", r#""""#),
        ("tool", "null"),
        ("issued_at", "-1"),
        ("issued_at", r#""1700000000""#),
        ("expires_at", "253402300800"),
    ] {
        let error = validate(&with(field, json)).unwrap_err();
        assert!(error.contains(&format!("`{field}`")), "{field} = {json}: {error}");
    }
}
