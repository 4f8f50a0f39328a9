//! Mistakes in files are named with their place, and files as people save them load.

use crate::harness::{PROFILE, Setup, exec};

/// `file:line:` for the line that holds `text`.
fn place(setup: &Setup, file: &str, text: &str) -> String {
    format!("{file}:{}:", setup.read(file).lines().position(|line| line.contains(text)).unwrap() + 1)
}

#[test]
fn configuration_mistakes() {
    let setup = Setup::new();
    let good = setup.read("hornwork.toml");
    setup.write("secrets/short", "short\n").write("secrets/empty", "\n");
    for (old, new, message) in [
        ("certificate_file =", "certifcate_file =", "unknown key `certifcate_file` (did you mean `certificate_file`?)"),
        ("protocol =", "Protocol =", "did you mean `protocol`?"),
        ("[operators.admin]", "[operator.admin]", "did you mean `operators`?"),
        ("url = \"http", "timeuot = \"1s\"\nurl = \"http", "did you mean `timeout`?"),
        ("url = \"http", "timeout = 30\nurl = \"http", "with its unit"),
        ("url = \"http", "requests = 0\nurl = \"http", "nonzero"),
        ("trust = \"trusted\"", "trust = \"Trusted\"", "`trusted`"),
        ("protocol = \"samp\"", "protocol = \"smap\"", "did you mean `samp`?"),
        ("peer = \"manager\"", "peer = \"manger\"", "did you mean `manager`?"),
        ("agent = \"helpdesk\"", "agent = \"help-desk\"", "did you mean `helpdesk`?"),
        ("path = \"/samp\"", "path = \"samp\"", "starts with `/`"),
        ("path = \"/samp\"", "forward_headers = [\"Hornwork_Peer\"]\npath = \"/samp\"", "may be forwarded"),
        ("path = \"/samp\"", "settings.comands = {}\npath = \"/samp\"", "unknown setting `comands`"),
        ("secrets/manager-1.secret", "secrets/missing", "cannot read it"),
        ("secrets/manager-1.secret", "secrets/empty", "is empty"),
        ("\"secrets/manager-1.secret\"", "\"/dev/null\"", "not a regular file"),
        ("url = \"http://127.0.0.1", "url = \"http://agent.invalid", "plain HTTP is for loopback only"),
        ("url = \"http://", "url = \"http://me:pw@", "no user name"),
    ] {
        setup.write("hornwork.toml", &good).edit(old, new);
        setup.refused().expect_failure(&[&place(&setup, "hornwork.toml", new.lines().next().unwrap()), message]);
    }
    for (old, new, message) in [
        ("secrets/manager-1.secret", "secrets/short", "shorter than 16 bytes"),
        ("secrets/samp-upstream.secret", "secrets/manager-1.secret", "go round the proxy"),
        ("secret_file = \"secrets/samp-upstream.secret\"", "", "exactly one of `secret_file` and `secret_env`"),
        ("url = \"http://127.0.0.1", "allow_plain_http = true\nurl = \"http://agent.invalid", "loopback only"),
        ("url = \"http://127.0.0.1", "unsigned = true\nurl = \"https://agent.invalid", "must be on loopback"),
        (
            "[admin]",
            "[[grants]]\nfrom = \"a\"\nto = \"b\"\nactions = [\"query\"]\n[admin]",
            "did you mean `Samp::query`?",
        ),
        (
            "[admin]",
            "[fleets.f]\npath = \"/samp\"\nupstream.url = \"http://localhost:1\"\n[admin]",
            "same host and path",
        ),
        ("[admin]", "[fleets.f]\nendpoints = [\"http://agents.example\"]\n[admin]", "entry 1"),
        (
            "[admin]",
            "[issuers.i]\nvalidator = \"jws\"\npublic_key = \"abcd\"\n[admin]",
            "not an Ed25519, P-256 or RSA public key",
        ),
        ("[admin]", "[limits]\nprofile_size = 100\n[admin]", "larger than the limit of 100 bytes"),
    ] {
        setup.write("hornwork.toml", &good).edit(old, new).refused().expect_failure(&["hornwork.toml:", message]);
    }
    setup.write("hornwork.toml", &good).edit("secret_file = \"secrets/manager-1.secret\"", "secret = \"pasted in\"");
    let refused = setup.refused();
    assert!(refused.stderr.contains("did you mean `secret_") && !refused.stderr.contains("pasted in"));
}

#[test]
fn samp_never_listens_in_the_clear_off_loopback() {
    let setup = Setup::new();
    setup
        .edit("127.0.0.1:0", "0.0.0.0:0")
        .edit("certificate_file = \"tls/server.pem\"\nkey_file = \"tls/server.key\"", "");
    setup.run(&["check"]).expect_failure(&["plain HTTP is for loopback only"]);
    setup
        .edit("[listen]", "[listen]\nallow_plain_http = true")
        .run(&["check"])
        .expect_failure(&["never runs over plain HTTP"]);
}

#[test]
fn policy_mistakes() {
    let setup = Setup::new();
    setup.permit_all();
    let forbid = |condition: &str| {
        format!("forbid (principal, action == Samp::Action::\"exec\", resource) when {{ {condition} }};")
    };
    for (rule, message) in [
        (forbid("context.comand == \"x\""), "did you mean `command`?"),
        (forbid("context has comand"), "can never apply"),
        (forbid("principal == Peer::\"mangaer\""), "did you mean `manager`?"),
        (forbid("resource.autonomy == Autonomy::\"critcal-write\""), "critcal-write"),
        (forbid("resource.trust == \"trusted\""), "String"),
        (forbid("true").replace("exec", "exce"), "exce"),
        (forbid("true").replace(';', ""), "unexpected end of input"),
        (forbid(&format!("{}true{}", "(".repeat(100_000), ")".repeat(100_000))), "depth"),
        (format!("@id(\"all\") {}", forbid("true")), "already has the id `all`"),
        (format!("@id(\"baseline/mine\") {}", forbid("true")), "reserved"),
        ("permit (principal == ?principal, action, resource);".to_owned(), "templates"),
    ] {
        setup
            .write("policies/mine.cedar", format!("// é\r\n{rule}"))
            .refused()
            .expect_failure(&["mine.cedar:2:", message]);
    }
}

#[test]
fn profile_mistakes_in_toml_and_json() {
    let setup = Setup::new();
    setup.replace("profiles/samp.toml", "operational-write", "godlike");
    setup.refused().expect_failure(&[&place(&setup, "profiles/samp.toml", "godlike"), "must be one of advisory"]);
    let as_json = serde_json::to_string_pretty(
        &PROFILE.replace("2026-08-14T09:00:00Z", "\"soon\"").parse::<toml::Table>().unwrap(),
    );
    setup.write("profiles/samp.toml", as_json.unwrap());
    setup.refused().expect_failure(&[&place(&setup, "profiles/samp.toml", "soon"), "of type timestamp"]);
    setup.edit("profile_file =", "# ").refused().expect_failure(&["needs a profile", "`profile_file`"]);
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing_and_utf_16_is_named() {
    let setup = Setup::new();
    setup.permit_all();
    let files = [
        "hornwork.toml",
        "policies/all.cedar",
        "policies/samp.cedar",
        "profiles/samp.toml",
        "tls/server.pem",
        "tls/server.key",
    ];
    for file in
        files.into_iter().chain(["secrets/manager-1.secret", "secrets/samp-upstream.secret", "secrets/admin.token"])
    {
        setup.write(file, format!("\u{feff}{}", setup.read(file).replace('\n', "\r\n")));
    }
    let proxy = setup.serve();
    assert_eq!(proxy.send(&exec()).status(), 200);
    let utf_16: Vec<_> = setup.read("hornwork.toml").encode_utf16().flat_map(u16::to_le_bytes).collect();
    setup.write("hornwork.toml", utf_16).run(&["reload"]).expect_failure(&["save the file as UTF-8"]);
}

#[test]
fn no_route_may_lead_to_the_admin_listener() {
    let setup = Setup::new();
    setup.edit("[admin]\naddress = \"127.0.0.1:0\"", &format!("[admin]\naddress = \"{}\"", setup.agent.address));
    setup.run(&["check"]).expect_failure(&["this is the admin listener"]);
}
