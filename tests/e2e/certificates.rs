//! Client certificates as a credential.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SanType};
use rustls::client::ClientConfig;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::Value;

use crate::harness::{Connection, Setup, client_tls, exec, query};

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn holder(setup: &Setup, authority: &CertifiedIssuer<KeyPair>, uri: &str) -> Arc<ClientConfig> {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.subject_alt_names.push(SanType::URI(uri.try_into().unwrap()));
    let chain = vec![params.signed_by(&key, authority).unwrap().der().clone()];
    let mut config = client_tls(&setup.path("tls/ca.pem"), rustls::ALL_VERSIONS);
    let identity = CertifiedKey::from_der(chain, key.into(), config.crypto_provider()).unwrap();
    config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    config.into()
}

#[test]
fn a_certificate_stands_for_its_peer_where_the_route_says_so() {
    let (setup, ours) = (Setup::new(), authority("ours"));
    let other = setup.add_peer("other", "");
    setup.write("clients.pem", ours.pem()).edit("[listen]", "[listen]\nclient_ca_file = \"clients.pem\"");
    setup.configure(
        "[certificates.manager]\npeer = \"manager\"\nname = \"spiffe://corp/manager\"\nagents = [\"helpdesk\"]",
    );
    let both = r#"permit (principal, action == Samp::Action::"exec", resource) when { principal.credentials.containsAll(["hmac", "certificate"]) };"#;
    let proxy = setup.write("policies/both.cedar", both).serve();
    let mut manager = Connection::tls(proxy.address, holder(&setup, &ours, "spiffe://corp/manager"));
    let mut post = |request: &Value| manager.post("/samp", request).unwrap();

    proxy.expect_refusal((401, "auth_failed", "missing_tag"), || post(&query()));
    proxy.expect_refusal((401, "auth_failed", "mixed_credentials"), || post(&other.sign(&query())));
    proxy.expect_refusal((403, "policy_denied", "no_permit"), || proxy.send(&exec()));
    assert_eq!(post(&setup.key.sign(&exec())).status(), 200);

    setup.edit("path = \"/samp\"", "path = \"/samp\"\ncredentials = [\"certificate\"]");
    proxy.reload();
    let response = post(&query());
    assert_eq!(
        (response.status(), &response.body["auth_tag"], &setup.record_of(&response)["peer"]),
        (200, &Value::Null, &"manager".into())
    );
    let unknown = (401, "auth_failed", "unknown_certificate");
    proxy.expect_refusal(unknown, || proxy.send(&query()));
    proxy.expect_refusal(unknown, || {
        Connection::tls(proxy.address, holder(&setup, &ours, "spiffe://corp/intern")).post("/samp", &query()).unwrap()
    });
    let theirs = authority("theirs");
    assert!(
        Connection::tls(proxy.address, holder(&setup, &theirs, "spiffe://corp/manager"))
            .post("/samp", &query())
            .is_err()
    );

    setup.write("clients.pem", theirs.pem());
    proxy.reload();
    proxy.expect_refusal(unknown, || post(&query()));
}
