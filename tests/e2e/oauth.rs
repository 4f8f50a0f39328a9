//! The proxy as a resource server, before an issuer that can be made to misbehave.

use aws_lc_rs::hmac;
use jiff::Timestamp;
use serde_json::json;

use crate::harness::{Authority, Reply, until};
use crate::mcp::{expect_end, expect_flow, listen, ping, request, response, route};

#[test]
fn a_token_counts_only_if_its_issuer_signed_it_for_this_route_and_this_time() {
    let route = route();
    let issuer = Authority::trusted(&route, "");
    let gate = route.serve();
    let (url, now) = (gate.url(), Timestamp::now().as_second());
    for changes in [json!({}), json!({"aud": ["https://other.example", url]})] {
        let got = gate.bearing(&issuer.token(&url, changes)).post(&ping()).passed();
        assert_eq!((got.header("hornwork-peer"), got.header("authorization")), (Some("idp:ada"), None));
    }
    let (claims, good) = (issuer.claims(&url, json!({})), issuer.token(&url, json!({})));
    let shared =
        |input: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, issuer.public_key()), input).as_ref().to_vec();
    let other = issuer.token(&url, json!({"sub": "admin"}));
    for (token, cause) in [
        (Authority::assemble(&json!({"alg": "none"}), &claims, |_| Vec::new()), "token_bad_signature"),
        (
            Authority::assemble(&json!({"alg": "ES256", "kid": "first"}), &claims, |_| vec![0; 64]),
            "token_bad_signature",
        ),
        (Authority::assemble(&json!({"alg": "HS256", "kid": "first"}), &claims, shared), "token_bad_signature"),
        (Authority::assemble(&json!({"alg": "HS256", "kid": "shared"}), &claims, shared), "token_bad_signature"),
        (issuer.sign(&json!({"alg": "ES256", "crit": ["new"], "new": 1}), &claims), "token_bad_signature"),
        (format!("{}.{}", other.rsplit_once('.').unwrap().0, good.rsplit_once('.').unwrap().1), "token_bad_signature"),
        (issuer.token(&url, json!({"iss": "https://other.example"})), "token_unknown"),
        (issuer.token(&url, json!({"exp": now - 1})), "token_expired"),
        (issuer.token(&url, json!({"exp": null})), "token_expired"),
        (issuer.token(&url, json!({"nbf": now + 500})), "token_expired"),
        (issuer.token(&url, json!({"aud": null})), "token_wrong_audience"),
        (issuer.token(&format!("{url}2"), json!({})), "token_wrong_audience"),
        (issuer.token(url.trim_end_matches("/mcp"), json!({})), "token_wrong_audience"),
        (issuer.token(&url, json!({"sub": null})), "token_no_peer"),
        (issuer.token(&url, json!({"cnf": {"jkt": "a"}})), "token_bound"),
    ] {
        let trip = gate.bearing(&token).post(&ping());
        assert!(trip.refused(401, cause).header("www-authenticate").unwrap().contains("error=\"invalid_token\""));
    }
    route.expect_unwritten(&[good.rsplit_once('.').unwrap().1]);
}

#[test]
fn a_new_key_works_at_once_and_a_thousand_unknown_ones_share_one_fetch() {
    let route = route();
    let mut issuer = Authority::trusted(&route, "keys_refetch_interval = \"1h\"");
    let gate = route.serve();
    let url = gate.url();
    gate.bearing(&issuer.token(&url, json!({}))).post(&ping()).passed();
    let withdrawn = issuer.token(&url, json!({}));
    issuer.rotate();
    gate.bearing(&issuer.token(&url, json!({}))).post(&ping()).passed();
    gate.bearing(&withdrawn).post(&ping()).refused(401, "token_bad_signature");

    let (mut connection, claims) = (gate.connect(), issuer.claims(&url, json!({})));
    for number in 0..1000 {
        let token = issuer.sign(&json!({"alg": "ES256", "kid": number.to_string()}), &claims);
        connection.send(&gate.bearing(&token).head("POST"), ping().to_string()).unwrap();
        assert_eq!(connection.read().unwrap().status(), 401);
    }
    gate.reload();
    gate.bearing(&issuer.token(&url, json!({}))).post(&ping()).passed();
    assert_eq!((issuer.key_fetches(), route.server.count()), (2, 3));
}

#[test]
fn an_issuer_that_is_away_admits_nobody_new_and_locks_out_nobody_known() {
    let route = route();
    route.write("secrets/idp", "the secret for introspection");
    let settings = "keys_refetch_interval = \"100ms\"\nclient_id = \"proxy\"\nclient_secret_file = \"secrets/idp\"";
    let issuer = Authority::trusted(&route, settings);
    issuer.server.reply("GET /keys", Reply::status(500));
    let gate = route.serve();
    let fresh = || gate.bearing(&issuer.token(&gate.url(), json!({}))).post(&ping());
    assert_eq!(fresh().refused(503, "issuer_unavailable").header("www-authenticate"), None);
    gate.client().post(&ping()).passed();
    issuer.publish();
    until("the issuer is asked again", || fresh().status() == 200);
    issuer.server.reply("GET", Reply::status(500));
    fresh().passed();

    let told = |changes| Reply::json(&issuer.claims(&gate.url(), changes));
    issuer.server.reply("POST /introspect", told(json!({"active": true})));
    gate.bearing("opaque").post(&ping()).passed();
    for (reply, status, cause) in [
        (Reply::status(500), 503, "issuer_unavailable"),
        (told(json!({"active": false})), 401, "token_inactive"),
        (told(json!({"active": "true"})), 401, "token_inactive"),
        (told(json!({"active": true, "token_type": "refresh_token"})), 401, "token_inactive"),
        (told(json!({"active": true, "aud": null})), 401, "token_wrong_audience"),
    ] {
        issuer.server.reply("POST /introspect", reply);
        gate.bearing("opaque").post(&ping()).refused(status, cause);
    }
}

#[test]
fn a_token_for_the_advertised_resource_works_there_and_not_on_a_sibling() {
    let route = route();
    let issuer = Authority::trusted(&route, "[[oauth.idp.rules]]\nwhen = { groups = \"staff\" }");
    route.set("scopes = [\"tools\"]").edit("path = \"/mcp\"", "path = \"/team/a\"");
    route.edit("[listen]", "[listen]\npublic_url = \"https://gate.example\"").configure(&format!(
        "[routes.b]\nprotocol = \"mcp\"\npath = \"/team/b\"\nagent = \"agent\"\noauth = [\"idp\"]\nupstream.url = \"http://{}/b\"",
        route.server.address
    ));
    let gate = route.serve();
    let challenge = gate.anonymous().at("/team/a").post(&ping()).refused(401, "no_credential").response.clone();
    let path = "/.well-known/oauth-protected-resource/team/a";
    assert!(
        challenge
            .header("www-authenticate")
            .unwrap()
            .contains(&format!("resource_metadata=\"https://gate.example{path}\""))
    );
    let metadata = gate.anonymous().at(path).send("GET", "").response.body;
    assert_eq!(
        (&metadata["resource"], &metadata["authorization_servers"]),
        (&json!("https://gate.example/team/a"), &json!([issuer.url]))
    );

    let bearer = |changes| gate.bearing(&issuer.token("https://gate.example/team/a", changes)).at("/team/a");
    let staff = bearer(json!({"groups": ["all", "staff"], "scope": "mail tools"}));
    staff.post(&ping()).passed();
    staff.at("/team/b").post(&ping()).refused(401, "token_wrong_audience");
    bearer(json!({"groups": ["all"], "scope": "tools"})).post(&ping()).refused(401, "token_no_peer");
    let trip = bearer(json!({"groups": "staff", "scope": "toolsets"})).post(&ping());
    assert!(trip.refused(403, "out_of_scope").header("www-authenticate").unwrap().contains("scope=\"tools\""));
}

#[test]
fn a_session_outlasts_its_token_and_a_stream_does_not() {
    let route = route();
    let issuer = Authority::trusted(&route, "");
    route.edit("[listen]", "[listen]\npublic_url = \"https://gate.example\"");
    route.server.reply("initialize", Reply::json(&response(json!({}))).header("Mcp-Session-Id: s"));
    let gate = route.serve();
    let token = |changes| issuer.token("https://gate.example/mcp", changes);
    let in_session = |token: &str| gate.bearing(token).with("Mcp-Session-Id: s");
    let (first, second) = (token(json!({})), token(json!({})));
    gate.bearing(&first).post(&request("initialize", json!({}))).passed();
    in_session(&token(json!({"sub": "bob"}))).post(&ping()).refused(404, "unknown_handle");
    let (revoked, mut kept) = (listen(&route, &in_session(&first)), listen(&route, &in_session(&second)));
    let expiring = listen(&route, &in_session(&token(json!({"exp": Timestamp::now().as_second() + 4}))));

    let head = "POST /.well-known/hornwork/revoke/mcp HTTP/1.1\nHost: localhost\nContent-Type: application/x-www-form-urlencoded";
    assert_eq!([&*first, "unknown"].map(|token| gate.raw(head, format!("token={token}")).status()), [200, 200]);
    expect_end(revoked, "token_revoked");
    expect_end(expiring, "token_expired");
    expect_flow(&mut kept);
    route.run(&["peer", "quarantine", "idp:ada", "--json"]).json();
    expect_end(kept, "peer_quarantined");
    in_session(&token(json!({}))).post(&ping()).refused(200, "peer_quarantined");
    route.run(&["peer", "release", "idp:ada", "--json"]).json();
    drop(gate);

    let gate = route.serve();
    gate.bearing(&first).post(&ping()).refused(401, "token_revoked");
    gate.bearing(&second).with("Mcp-Session-Id: s").post(&ping()).passed();
}
