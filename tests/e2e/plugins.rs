//! The sandbox, tried with a plugin that misbehaves on request (tests/faulty-plugin).

use serde_json::{Value, json};

use crate::harness::{Message, Proxy, Setup, query};

pub const FAULTY: &[u8] = include_bytes!("faulty.wasm");

fn with_faulty_route(component: &[u8]) -> Setup {
    let setup = Setup::new();
    setup.write("faulty.wasm", component).permit_all().configure(&format!(
        r#"[routes.faulty]
protocol = "faulty"
path = "/faulty"
agent = "helpdesk"
upstream = {{ url = "http://{}/base", secret_file = "secrets/samp-upstream.secret" }}

[plugins.faulty]
file = "faulty.wasm"
memory = "48MiB"
time = "1s""#,
        setup.agent.address
    ));
    setup
}

fn call(proxy: &Proxy, members: Value) -> Message {
    let mut request = query();
    request.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    proxy.connect().post("/faulty", &proxy.key.sign(&request)).unwrap()
}

/// The component with a start function that loops.
fn spinning_at_start() -> Vec<u8> {
    let source = wasmprinter::print_bytes(FAULTY).unwrap();
    wat::parse_str(source.replacen("(data ", "(func $spin (loop br 0)) (start $spin) (data ", 1)).unwrap()
}

#[test]
fn each_fault_costs_one_request_and_the_next_is_served() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.serve();
    for (fault, named) in [
        ("loop", "time limit of 1s"),
        ("allocate", "memory limit of 50331648 bytes"),
        ("recurse", "trapped"),
        ("trap", "trapped"),
        ("huge answer", "output limit of 16777216 bytes"),
        ("unknown action", "malformed answer"),
        ("missing fact", "malformed answer"),
        ("mistyped fact", "malformed answer"),
        ("host's fact", "malformed answer"),
        ("edit is not JSON", "malformed answer"),
        ("edit of nothing", "malformed answer"),
        ("edit of the agent", "malformed answer"),
        ("undeclared code", "malformed answer"),
        ("bad status", "malformed answer"),
    ] {
        let (_, record) = proxy.expect_refusal((500, "", "plugin_fault"), || call(&proxy, json!({"fault": fault})));
        let detail = record["detail"].as_str().unwrap();
        assert!(detail.starts_with("plugin `faulty`") && detail.contains(named), "{fault}: {detail}");
        assert_eq!([call(&proxy, json!({})).status(), proxy.send(&query()).status()], [200, 200], "after {fault}");
    }
    proxy.expect_refusal((400, "", "declined"), || call(&proxy, json!({"fault": "refusal traps"})));
}

#[test]
fn a_fault_in_review_withholds_the_reply() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.serve();
    for fault in ["loop", "allocate", "trap"] {
        let response = call(&proxy, json!({"reply_fault": fault}));
        assert!(response.status() == 500 && !response.text.contains("operational"));
        assert_eq!(setup.record_of(&response)["cause"], "plugin_fault");
        assert_eq!(call(&proxy, json!({})).status(), 200);
    }
}

#[test]
fn nothing_passes_from_one_call_to_the_next() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.serve();
    (0..5).for_each(|_| assert_eq!(call(&proxy, json!({"fault": "count calls"})).body["calls"], 1));
    assert_eq!(setup.agent.count(), 0);
}

#[test]
fn spinning_calls_do_not_hold_up_another_route() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.edit("time = \"1s\"", "time = \"1h\"").serve();
    let mut request = query();
    request["fault"] = json!("loop");
    // More of them than there are workers, and they outlast the test.
    let _spinning = [(); 3].map(|()| {
        let mut connection = proxy.connect();
        connection
            .send(
                "POST /faulty HTTP/1.1\nHost: h\nContent-Type: application/json",
                setup.key.sign(&request).to_string(),
            )
            .unwrap();
        connection
    });
    crate::harness::until("they are in flight", || proxy.status()["requests_in_flight"] == 3);
    assert_eq!(proxy.send(&query()).status(), 200);
}

#[test]
fn a_plugins_own_answer_needs_a_permit_and_its_conditions_filter_a_reply() {
    let setup = with_faulty_route(FAULTY);
    let rule =
        r#"forbid (principal, action == Faulty::Action::"call", resource) when { context.item like "hidden*" };"#;
    let proxy = setup.write("policies/hide.cedar", rule).serve();
    let response = call(&proxy, json!({"mock": {"reply": {"payload": {"items": ["hidden 1", "shown", "hidden 2"]}}}}));
    assert!(response.body["payload"]["items"] == json!(["shown"]) && setup.key.verifies(&response.body));
    setup.write("policies/all.cedar", "");
    proxy.reload();
    proxy.expect_refusal((500, "", "no_permit"), || call(&proxy, json!({"fault": "count calls"})));
}

#[test]
fn a_plugin_that_cannot_start_is_named_and_the_old_one_serves() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.serve();
    for (component, cause) in [
        (spinning_at_start(), "time limit of 1s while starting"),
        (wat::parse_str(r#"(component (import "example:net/sockets" (func)))"#).unwrap(), "example:net/sockets"),
        (wat::parse_str("(component)").unwrap(), "`protocol` world"),
        (wat::parse_str("(module)").unwrap(), "not a usable WebAssembly component"),
        (FAULTY[..1000].to_vec(), "not a usable WebAssembly component"),
    ] {
        setup.write("faulty.wasm", component);
        setup.run(&["reload"]).expect_failure(&["hornwork.toml:", "plugin `faulty`", cause]);
        assert_eq!(call(&proxy, json!({})).status(), 200);
    }
    setup.write("faulty.wasm", FAULTY).edit("path = \"/faulty\"", "path = \"/faulty\"\nsettings.fault = \"loop\"");
    setup.run(&["reload"]).expect_failure(&["plugin `faulty` ran past its time limit"]);
}

#[test]
fn a_plugin_file_is_reloaded_when_it_changes() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.serve();
    setup.write("faulty.wasm", with_item_type("item: Bool  "));
    crate::harness::until("the new plugin's schema applies", || {
        call(&proxy, json!({})).text.contains("do not fit its schema")
    });
}

#[test]
fn more_slow_calls_than_a_plugin_may_have_get_back_pressure() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.edit("time = \"1s\"", "time = \"500ms\"\ncalls_at_once = 1").serve();
    let responses = std::thread::scope(|threads| {
        [(); 6].map(|()| threads.spawn(|| call(&proxy, json!({"fault": "loop"})))).map(|thread| thread.join().unwrap())
    });
    let causes = responses.map(|response| setup.record_of(&response)["cause"].clone());
    assert!(causes.contains(&json!("plugin_busy")) && causes.contains(&json!("plugin_fault")), "{causes:?}");
    assert_eq!((setup.agent.count(), call(&proxy, json!({})).status()), (0, 200));
}

fn with_item_type(kind: &str) -> Vec<u8> {
    let mut changed = FAULTY.to_vec();
    let at = changed.windows(12).position(|bytes| bytes == b"item: String").unwrap();
    changed[at..at + 12].copy_from_slice(kind.as_bytes());
    changed
}

#[test]
fn the_wrong_world_or_contract_is_refused_by_name() {
    let setup = with_faulty_route(FAULTY);
    let proxy = setup.serve();
    let source = wasmprinter::print_bytes(FAULTY).unwrap();
    let built_for = |version| wat::parse_str(source.replace("@0.1.0", version)).unwrap();
    let needing_host = r#"(component (import "hornwork:plugin/host@0.1.0" (instance)))"#;
    for (component, cause) in [
        (include_bytes!("../../proxy/components/jws.wasm").to_vec(), "is for the `validator` world, not `protocol`"),
        (built_for("@0.2.0"), "built for version 0.2.0 of the contract, and this proxy has 0.1.0"),
        (wat::parse_str(needing_host).unwrap(), "imports `hornwork:plugin/host@0.1.0`, which the host does not offer"),
    ] {
        setup.write("faulty.wasm", component);
        setup.run(&["reload"]).expect_failure(&["plugin `faulty`", cause]);
    }
    setup.write("faulty.wasm", built_for("@0.1.7"));
    proxy.reload();
    assert_eq!(call(&proxy, json!({})).status(), 200);
    setup.configure(&format!("[issuers.one]\nvalidator = \"faulty\"\npublic_key = \"{BASE_POINT}\""));
    setup.run(&["reload"]).expect_failure(&["plugin `faulty` is for the `protocol` world, not `validator`"]);
}

/// Ed25519's base point, which is a valid public key.
const BASE_POINT: &str = "5866666666666666666666666666666666666666666666666666666666666666";

#[test]
fn a_pinned_plugin_is_that_file_and_no_other() {
    let setup = with_faulty_route(FAULTY);
    assert!(setup.run(&["check", "--json"]).json()["warnings"].to_string().contains("signed_by"));
    let pin = const_hex::encode_upper(<sha2::Sha256 as sha2::Digest>::digest(FAULTY));
    let proxy = setup.edit("memory = ", &format!("sha256 = \"{pin}\"\nmemory = ")).serve();
    assert!(!setup.run(&["check", "--json"]).json()["warnings"].to_string().contains("signed_by"));
    setup.write("faulty.wasm", with_item_type("item: Bool  "));
    setup.run(&["reload"]).expect_failure(&["hornwork.toml:", "not the pinned one"]);
    assert_eq!(call(&proxy, json!({})).status(), 200);
}

#[test]
fn a_plugin_that_must_be_signed_is_so_by_that_key_and_unchanged() {
    let setup = with_faulty_route(FAULTY);
    let sign = |key, out| {
        setup.run(&["plugin", "sign", "faulty.wasm", "--key", key, "--new-key", "--out", out, "--json"]).json()
    };
    let ours = sign("ours.key", "ours.wasm");
    sign("theirs.key", "theirs.wasm");
    setup
        .edit("memory = ", "signed_by = \"ours\"\nmemory = ")
        .configure(&format!("[plugin_signers]\nours = {}", ours["public_key"]));
    let [signed, foreign] = ["ours.wasm", "theirs.wasm"].map(|file| std::fs::read(setup.path(file)).unwrap());
    wasmprinter::print_bytes(&signed).expect("a signed component is still a component");
    let changed = [&with_item_type("item: Bool  ")[..], &signed[FAULTY.len()..]].concat();
    for (component, cause) in
        [(FAULTY.to_vec(), "has no signature"), (foreign, "another key"), (changed, "has changed")]
    {
        setup.write("faulty.wasm", component).run(&["check"]).expect_failure(&["plugin `faulty`", cause, "`ours`"]);
    }
    assert_eq!(call(&setup.write("faulty.wasm", signed).serve(), json!({})).status(), 200);
}

#[test]
fn swapping_a_plugin_500_times_under_load_fails_no_request_and_memory_levels_off() {
    let setup = with_faulty_route(FAULTY);
    let (proxy, is_done) = (setup.serve(), std::sync::atomic::AtomicBool::new(false));
    let builds = [with_item_type("item:String "), FAULTY.to_vec()];
    let (early, late) = std::thread::scope(|threads| {
        let load = [(); 2].map(|()| {
            threads.spawn(|| {
                let going = std::iter::repeat(()).take_while(|()| !is_done.load(std::sync::atomic::Ordering::Relaxed));
                let statuses = going.take(100_000).map(|()| call(&proxy, json!({})).status());
                statuses.inspect(|status| assert_eq!(*status, 200)).count()
            })
        });
        let swap = |times: usize| {
            for build in builds.iter().cycle().take(times) {
                let before = proxy.status()["snapshot"].clone();
                setup.write("faulty.wasm", build);
                assert_eq!(proxy.admin("POST /v1/reload", setup.read("secrets/admin.token").trim_end()).status(), 200);
                assert_ne!(proxy.status()["snapshot"], before);
            }
            proxy.resident_bytes()
        };
        let resident = (swap(100), swap(400));
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        assert!(load.into_iter().all(|thread| thread.join().unwrap() > 0));
        resident
    });
    println!("resident after 100 swaps: {early}; after 500: {late}");
    // Keeping each build would take more than its file's size.
    assert!(late < early + 400 * FAULTY.len() / 2, "{early} bytes grew to {late}");
}

#[test]
fn a_validator_of_a_compatible_contract_can_call_the_host_and_one_that_wants_more_is_refused() {
    let setup = Setup::new();
    let source = wasmprinter::print_bytes(include_bytes!("../../proxy/components/ed25519-jcs.wasm")).unwrap();
    let key = setup.run(&["evidence", "key", "issuer.key", "--json"]).json();
    setup.permit_all().write("own.wasm", wat::parse_str(source.replace("@0.1.0", "@0.1.7")).unwrap());
    setup.configure(&format!(
        "[plugins.own]\nfile = \"own.wasm\"\n[issuers.verifier]\nvalidator = \"own\"\npublic_key = {}",
        key["public_key"]
    ));
    let exec = crate::harness::exec();
    setup.write("request.json", exec.to_string());
    let request = setup.run(&["evidence", "mint", "request.json", "--attach", "--key", "issuer.key", "--json"]).json();
    let trial =
        setup.write("attached.json", request.to_string()).run(&["plugin", "run", "attached.json", "--json"]).json();
    assert_eq!(trial["record"]["notes"]["evidence_allows"], json!(["verifier"]));

    let wanting = source.replace("\"canonicalize\"", "\"fetch\"");
    setup
        .write("own.wasm", wat::parse_str(wanting).unwrap())
        .run(&["check"])
        .expect_failure(&["plugin `own`", "fetch"]);
}
