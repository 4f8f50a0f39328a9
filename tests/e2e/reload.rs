//! A bad reload changes nothing, and a good one drops no request.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::scope;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Connection, Key, PERMIT_ALL, Proxy, Setup, client_tls, eventually, exec, query, until};

fn await_exec(proxy: &Proxy, status: u16, after: &str) {
    until(after, || proxy.send(&exec()).status() == status);
}

fn await_failure(proxy: &Proxy) -> Value {
    eventually("the failure shows", || Some(proxy.status()).filter(|status| status["last_failure"].is_object()))
}

#[test]
fn two_hundred_reloads_under_load_a_third_of_them_broken_fail_no_request() {
    let setup = Setup::new();
    let proxy = setup.configure("[limits]\nrate_per_second = 100000").permit_all().serve();
    let good = setup.read("hornwork.toml");
    let done = AtomicBool::new(false);
    let sent: usize = scope(|threads| {
        let load = |request: fn() -> Value| {
            let (proxy, done) = (&proxy, &done);
            threads.spawn(move || {
                let mut connection = proxy.connect();
                let requests = (0..200_000).take_while(|_| !done.load(SeqCst));
                requests
                    .inspect(|_| {
                        assert_eq!(connection.post("/samp", &proxy.key.sign(&request())).unwrap().outcome(), (200, ""))
                    })
                    .count()
            })
        };
        let senders = [query, query, query, exec].map(load);
        let reloading = threads.spawn(|| {
            for round in 0..200 {
                let (policy, config) = match round % 9 {
                    2 => ("permit (principal,".to_owned(), good.clone()),
                    5 => (String::new(), format!("{good}\n[limts]")),
                    8 => (String::new(), format!("{good}\n[plugins.gone]\nfile = \"gone.wasm\"")),
                    _ => (
                        format!("@id(\"round {round}\") permit (principal, action, resource);"),
                        format!("{good}# {round}"),
                    ),
                };
                setup.write("policies/round.cedar", policy).write("hornwork.toml", config);
                assert_eq!(setup.run(&["reload"]).success, round % 3 != 2, "round {round}");
            }
        });
        let reloaded = reloading.join();
        done.store(true, SeqCst);
        reloaded.unwrap();
        senders.into_iter().map(|sender| sender.join().unwrap()).sum()
    });
    assert!(sent >= 200 && setup.agent.count() == sent);
    assert!(proxy.status()["generation"].as_u64().unwrap() >= 135);
    assert_eq!(setup.record_of(&proxy.send(&exec()))["rules"], json!(["all", "round 199"]));
}

#[test]
fn every_way_of_saving_a_file_is_noticed() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let file = setup.path("policies/all.cedar");
    setup.permit_all();
    await_exec(&proxy, 200, "a new file, renamed into place, applies");
    fs::write(&file, "").unwrap();
    await_exec(&proxy, 403, "a write in place applies");
    fs::remove_dir_all(setup.path("policies")).unwrap();
    await_failure(&proxy);
    assert_eq!(proxy.send(&query()).status(), 200);
    fs::create_dir(setup.path("policies")).unwrap();
    until("the empty folder applies", || proxy.send(&query()).status() == 403);
    fs::write(&file, PERMIT_ALL).unwrap();
    await_exec(&proxy, 200, "a file in the new folder applies");
    fs::remove_file(&file).unwrap();
    await_exec(&proxy, 403, "a deletion applies");
}

#[test]
fn a_kubernetes_symlink_swap_is_noticed() {
    let setup = Setup::new();
    let swap = |version: usize, policy: &str| {
        setup.write(format!("policies/..v{version}/all.cedar"), policy);
        symlink(format!("..v{version}"), setup.path("policies/..data_tmp")).unwrap();
        fs::rename(setup.path("policies/..data_tmp"), setup.path("policies/..data")).unwrap();
    };
    swap(0, "");
    symlink("..data/all.cedar", setup.path("policies/all.cedar")).unwrap();
    let proxy = setup.serve();
    for (version, policy, status) in [(1, PERMIT_ALL, 200), (2, "", 403), (3, PERMIT_ALL, 200)] {
        swap(version, policy);
        await_exec(&proxy, status, "the swap applies");
    }
}

#[test]
fn secrets_and_certificates_rotate_without_a_restart() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let mut open = proxy.connect();
    let rotated = Key::new(Some("manager-1"), "a rotated secret, long enough");
    let request = query();
    assert_eq!(open.post("/samp", &setup.key.sign(&request)).unwrap().status(), 200);
    setup.write("secrets/manager-1.secret", format!("{}\r\n", rotated.secret));
    until("the old secret is refused", || open.post("/samp", &setup.key.sign(&query())).unwrap().status() == 401);
    assert!(rotated.verifies(&open.post("/samp", &rotated.sign(&request)).unwrap().body), "a retry is signed anew");

    let new = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    setup.write("tls/server.pem", new.cert.pem());
    assert!(await_failure(&proxy)["last_failure"].to_string().contains("does not go with"));
    setup.write("tls/server.key", new.signing_key.serialize_pem());
    let trusting_new = std::sync::Arc::new(client_tls(&setup.path("tls/server.pem"), rustls::ALL_VERSIONS));
    let post = || Connection::tls(proxy.address, trusting_new.clone()).post("/samp", &rotated.sign(&query())).ok();
    assert_eq!(eventually("the new certificate is served", post).status(), 200);
}

#[test]
fn a_broken_file_is_reported_and_the_old_snapshot_serves() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let live = proxy.status()["snapshot"].clone();
    setup
        .write("policies/bad.cedar", "// a comment\npermit (principal, action, resource) when { principal.rank > 1 };");
    let status = await_failure(&proxy);
    let problem = &status["last_failure"]["problems"][0];
    assert_eq!(
        [&problem["file"], &problem["line"], &status["snapshot"]],
        [&json!(setup.path("policies/bad.cedar")), &json!(2), &live]
    );
    setup.run(&["reload"]).expect_failure(&["bad.cedar:2:", "`rank`"]);
    assert!(setup.read("log").contains("bad.cedar:2:"));

    let good = setup.read("hornwork.toml");
    setup.write("policies/bad.cedar", "").write("hornwork.toml", "[[[");
    setup.run(&["reload"]).expect_failure(&["hornwork.toml:1:"]);
    let shown = setup.run(&["status"]).stdout;
    assert!(shown.contains("DIFFER") && shown.contains("FAILED") && shown.contains("hornwork.toml:1:"), "{shown}");
    setup.write("hornwork.toml", good.replacen("127.0.0.1:0", "127.0.0.2:0", 1));
    setup.run(&["reload"]).expect_failure(&["`listen.address` cannot change while serving"]);
    assert_eq!(proxy.send(&query()).status(), 200);

    setup.write("hornwork.toml", good);
    until("the repair applies", || proxy.status()["last_failure"].is_null());
    assert_eq!(proxy.status()["files_differ"], json!([]));
}

#[test]
fn a_watched_change_that_drops_a_forbid_is_held_until_asked_for() {
    let setup = Setup::new();
    let whole = format!("{PERMIT_ALL}\nforbid (principal, action == Samp::Action::\"exec\", resource);");
    let proxy = setup.write("policies/all.cedar", &whole).serve();
    setup.write("policies/all.cedar", PERMIT_ALL);
    let status = await_failure(&proxy);
    assert_eq!(
        [&status["last_failure"]["held"], &status["files_differ"]],
        [&json!(true), &json!([setup.path("policies/all.cedar")])]
    );
    assert_eq!(proxy.send(&exec()).status(), 403);
    proxy.signal(Signal::HUP);
    await_exec(&proxy, 200, "SIGHUP applies it");

    setup.configure("[reload]\nhold_fewer_forbids = false").write("policies/all.cedar", &whole);
    proxy.reload();
    setup.write("policies/all.cedar", PERMIT_ALL);
    await_exec(&proxy, 200, "it applies unasked");
}

#[test]
fn without_watching_status_shows_what_differs() {
    let setup = Setup::new();
    let proxy = setup.configure("[reload]\nwatch = false").serve();
    assert_eq!(proxy.reload()["changed"], false);
    setup.permit_all();
    assert_eq!(setup.run(&["status", "--json"]).json()["files_differ"], json!([setup.path("policies")]));
    assert_eq!(proxy.send(&exec()).status(), 403);
    let reloaded = proxy.reload();
    assert_eq!(proxy.send(&exec()).status(), 200);
    assert!(
        setup
            .records()
            .iter()
            .any(|record| record["snapshot"] == reloaded["snapshot"] && record["trigger"] == "operator:admin")
    );
    proxy.stop();
    setup.run(&["reload"]).expect_failure(&["no proxy is serving"]);
}

#[test]
fn watching_can_be_switched_on_by_a_reload() {
    let setup = Setup::new();
    let proxy = setup.configure("[reload]\nwatch = false").serve();
    setup.edit("watch = false", "watch = true");
    proxy.reload();
    setup.permit_all();
    await_exec(&proxy, 200, "the edit applies");
}

#[test]
fn holding_back_a_body_does_not_keep_an_old_policy_in_force() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    let (body, mut connection) = (setup.key.sign(&exec()).to_string(), proxy.connect());
    let head = "POST /samp HTTP/1.1\r\nHost: h\r\nContent-Type: application/json\r\nExpect: 100-continue";
    connection.write(format!("{head}\r\nContent-Length: {}\r\n\r\n", body.len())).unwrap();
    assert_eq!(connection.read().unwrap().status(), 100);
    setup.write("policies/all.cedar", "");
    proxy.reload();
    connection.write(body).unwrap();
    proxy.expect_refusal((403, "policy_denied", "no_permit"), || connection.read().unwrap());
}
