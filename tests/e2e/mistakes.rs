//! A mistake in a bearer route's set-up is refused, with words that lead to it.

use crate::harness::Route;
use crate::mcp::{forbid_call, ping};

/// Each case adds to the route's table, and then to the end of the file, which is the upstream's table.
fn expect_refused(route: &Route, cases: &[(&str, &str, &str)]) {
    let good = route.read("hornwork.toml");
    let mut missed = Vec::new();
    for (own, last, words) in cases {
        let run = route.set(own).configure(last).run(&["reload"]);
        let is_named = !run.success && run.stderr.contains("hornwork.toml") && run.stderr.contains(words);
        missed.extend((!is_named).then(|| format!("{own}{last}: {}{}", run.stdout, run.stderr)));
        route.write("hornwork.toml", &good);
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn mistakes_in_an_mcp_route_change_nothing() {
    let route = Route::new("mcp");
    let gate = route.serve();
    expect_refused(
        &route,
        &[
            ("credentials = []", "", "at least one"),
            ("credentials = [\"hmac\"]", "", "takes only"),
            ("credentials = [\"oauth\"]", "", "go together"),
            ("oauth = [\"idp\"]", "", "idp"),
            ("scopes = [\"a b\"]", "", "without spaces"),
            ("args.a = { pointer = \"a\", type = \"string\" }", "", "starts with `/`"),
            ("args.a = { pointer = \"/a\", type = \"float\" }", "", "integer"),
            ("scrub.refuse = [\"e-mail\"]", "", "email"),
            ("scrub = { refuse = [\"email\"], keep = [\"email\"] }", "", "both"),
            ("settings.handle_second = 1", "", "handle_seconds"),
            ("settings.handle_seconds = 0", "", "positive"),
            ("forward_headers = [\"Authorization\"]", "", "uthorization"),
            ("", "secret_env = \"TEST_SECRET\"", "token_file"),
            ("", "token_file = \"secrets/none\"", "secrets/none"),
            ("", "token_file = \"secrets/client-1.token\"", "too"),
            ("", "token_env = \"TEST_SECRET\"\ntoken_header = \"a b\"", "token_header"),
            ("", "token_header = \"X-Api-Key\"", "token_header"),
            ("", "peers.clint.token_env = \"TEST_SECRET\"", "client"),
            ("", "[keys.k]\npeer = \"client\"\nagents = [\"agent\"]\ntoken_sha256 = \"abc\"", "64 hex digits"),
            ("", "[peers.anonymous]\ntrust = \"trusted\"", "not configured"),
            ("", "[oauth.idp]\ndiscovery_url = \"idp\"", "discovery_url"),
            ("", "[oauth.idp]\ndiscovery_url = \"http://127.0.0.1:1\"\nintrospect_jwts = true", "client_id"),
        ],
    );
    for condition in ["context.tol == \"a\"", "context.tool == 1", "context.args.undeclared == 1"] {
        route.rules(&forbid_call(condition)).run(&["reload"]).expect_failure(&["test.cedar"]);
    }
    route
        .rules("")
        .write("pins/mcp.json", r#"{"tools": {"a": ["abc"]}}"#)
        .run(&["reload"])
        .expect_failure(&["sha256:"]);
    gate.client().post(&ping()).passed();
}

#[test]
fn mistakes_in_an_ammp_route_change_nothing() {
    let route = Route::new("ammp");
    let gate = route.serve();
    expect_refused(
        &route,
        &[
            ("settings.rates.ask = \"off\"", "", "ask_mentor"),
            ("settings.rates.ask_mentor = { count = 0, seconds = 1 }", "", "count = 10"),
            ("settings.artefact_credentials = \"allow\"", "", "redact"),
            ("settings.card_path = \"card.json\"", "", "starts with `/`"),
            ("", "[compartments.default]\nterms_file = \"none.txt\"", "none.txt"),
        ],
    );
    gate.client().post(&ping()).passed();
}
