//! The way to the agent, and replies that must not be passed on.

use std::sync::Arc;
use std::thread::scope;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;

use crate::harness::{Agent, Key, Setup, exec, query, timestamp};

const UNREACHABLE: (u16, &str, &str) = (503, "back_pressure", "upstream_unreachable");

#[test]
fn a_bad_reply_is_withheld_and_the_request_never_runs_again() {
    let setup = Setup::new();
    let proxy = setup.configure("key_id = \"ours\"").permit_all().serve();
    let leak = json!({"result": "leaked"});
    for (cause, detail, mock) in [
        ("bad_reply", "tag does not match", json!({"after_signing": {"payload": leak}})),
        ("bad_reply", "tag is missing", json!({"after_signing": {"auth_tag": null}})),
        ("bad_reply", "key id", json!({"reply": {"key_id": "other"}})),
        ("bad_reply", "invalid_value", json!({"reply": {"request_id": uuid::Uuid::new_v4(), "payload": leak}})),
        ("bad_reply", "invalid_value", json!({"reply": {"type": "query"}})),
        ("bad_reply", "invalid_value", json!({"reply": {"direction": "request"}})),
        ("bad_reply", "invalid_value", json!({"status": 302})),
        ("bad_reply", "version_unsupported", json!({"reply": {"version": "1"}})),
        ("bad_reply", "agent", json!({"reply": {"agent_id": "other"}})),
        ("bad_reply", "timestamp", json!({"reply": {"timestamp": timestamp(-3600)}})),
        ("bad_reply", "502", json!({"status": 502, "content_type": "text/html"})),
        ("upstream_failed", "larger than", json!({"padding": 16 << 20})),
        ("upstream_failed", "closed", json!({"hang_up": true})),
    ] {
        let mut request = exec();
        request["mock"] = mock;
        let response = proxy.send(&request);
        assert_eq!(response.outcome(), (500, "internal_error"), "{request}");
        assert!(setup.key.verifies(&response.body) && !response.text.contains("leaked"));
        let record = setup.record_of(&response);
        assert!(record["cause"] == cause && record["forwarded"] == true, "{record}");
        assert!(record["detail"].as_str().unwrap().contains(detail), "{record}");
        proxy.expect_refusal((409, "replay_detected", "reply_gone"), || proxy.send(&request));
    }
    assert_eq!(setup.agent.count(), 13);
}

#[test]
fn an_agent_that_hangs_costs_only_its_timeout() {
    let setup = Setup::new();
    let proxy = setup.configure("timeout = \"200ms\"").serve();
    let mut request = query();
    request["mock"] = json!({"hold": true});
    let response = proxy.send(&request);
    assert_eq!(response.outcome(), (500, "internal_error"));
    assert!(setup.record_of(&response)["detail"].as_str().unwrap().contains("upstream.timeout"));
    setup.agent.release();
}

#[test]
fn when_nothing_was_sent_the_id_and_the_cooldown_are_given_back() {
    let setup = Setup::new();
    // Bound but not listening, so that connecting is refused and nothing else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (good, bad) = (setup.agent.address.to_string(), closed.local_addr().unwrap().to_string());
    setup.replace("profiles/samp.toml", "[exec_policy]", "[exec_policy]\ncooldown = 3600");
    let proxy = setup.edit(&good, &bad).permit_all().serve();
    let request = exec();
    let (response, _) = proxy.expect_refusal(UNREACHABLE, || proxy.send(&request));
    assert!(!response.text.contains(&bad));
    drop(proxy);
    assert_eq!(setup.edit(&bad, &good).serve().send(&request).status(), 200);
}

#[test]
fn a_busy_upstream_pushes_back() {
    let setup = Setup::new();
    let proxy = setup.configure("requests = 1").serve();
    let mut slow = query();
    slow["mock"] = json!({"hold": true});
    scope(|threads| {
        threads.spawn(|| proxy.send(&slow));
        setup.agent.await_count(1);
        proxy.expect_refusal((503, "back_pressure", "upstream_busy"), || proxy.send(&query()));
        setup.agent.release();
    });
}

#[test]
fn connections_are_pooled_across_callers_and_reloads() {
    let setup = Setup::new();
    let proxy = setup.configure("idle_timeout = \"1h\"").serve();
    (0..10).for_each(|_| assert_eq!(proxy.send(&query()).status(), 200));
    setup.permit_all();
    proxy.reload();
    (0..10).for_each(|_| assert_eq!(proxy.send(&query()).status(), 200));
    assert!(setup.agent.connections() <= 2);
}

#[test]
fn a_peer_can_have_its_own_upstream_key() {
    let setup = Setup::new();
    let own = Key::new(Some("for-manager"), "the agent's secret for this manager");
    setup.write("own", &own.secret).configure("peers.manager = { secret_file = \"own\", key_id = \"for-manager\" }");
    *setup.agent.key.lock() = Some(own.clone());
    let request = query();
    assert_eq!(setup.serve().send(&request).status(), 200);
    assert_eq!(setup.agent.received()[0].body, own.sign(&request));
}

#[test]
fn an_https_upstream_is_verified_and_can_demand_a_client_certificate() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "private CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let issue = |name: &str| {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap(), key)
    };
    let ((server, server_key), (client, client_key)) = (issue("127.0.0.1"), issue("proxy"));
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = tls
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![server.der().clone()], PrivateKeyDer::from(server_key));

    let setup = Setup::before(Agent::start(Some(tls.unwrap())));
    setup
        .write("ca.pem", authority.pem())
        .write("client.pem", client.pem())
        .write("client.key", client_key.serialize_pem());
    let proxy = setup.edit("http://", "https://").serve();
    let (_, record) = proxy.expect_refusal(UNREACHABLE, || proxy.send(&query()));
    assert!(record["detail"].as_str().unwrap().contains("certificate"), "{record}");

    setup.configure("ca_file = \"ca.pem\"");
    proxy.reload();
    assert!(proxy.send(&query()).status() >= 500 && setup.agent.count() == 0);

    setup.configure("certificate_file = \"client.pem\"\nkey_file = \"client.key\"");
    proxy.reload();
    assert_eq!(proxy.send(&query()).status(), 200);

    setup.edit("https://127.0.0.1", "https://localhost");
    proxy.reload();
    proxy.expect_refusal(UNREACHABLE, || proxy.send(&query()));
}
