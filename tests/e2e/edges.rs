//! The listener: protocol versions, limits, headers and draining.

use std::net::TcpStream;
use std::sync::Arc;
use std::thread::scope;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Connection, Setup, client_tls, eventually, exec, query, until};

const POST: &str = "POST /samp HTTP/1.1\nHost: localhost\nContent-Type: application/json";
const MIB: usize = 1 << 20;

fn chunked_head() -> String {
    format!("{}\r\nTransfer-Encoding: chunked\r\n\r\n", POST.replace('\n', "\r\n"))
}

#[test]
fn tls_1_3_and_1_2() {
    let setup = Setup::new();
    let proxy = setup.serve();
    for version in [&rustls::version::TLS13, &rustls::version::TLS12] {
        let mut connection = Connection::tls(proxy.address, client_tls(&setup.path("tls/ca.pem"), &[version]).into());
        assert_eq!(connection.post("/samp", &setup.key.sign(&query())).unwrap().status(), 200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn http_2_multiplexes_up_to_its_stream_limit() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let mut tls = client_tls(&setup.path("tls/ca.pem"), rustls::ALL_VERSIONS);
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let socket = tokio::net::TcpStream::connect(proxy.address).await.unwrap();
    let stream =
        tokio_rustls::TlsConnector::from(Arc::new(tls)).connect("localhost".try_into().unwrap(), socket).await.unwrap();
    let (sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    let send = |hold: bool, padding: usize| {
        let mut pdu = query();
        pdu["mock"] = json!({"hold": hold});
        let request = http::Request::post("https://localhost/samp").header("content-type", "application/json");
        let request = request.header("padding", "~".repeat(padding));
        tokio::spawn(
            sender
                .clone()
                .send_request(request.body(Full::new(Bytes::from(setup.key.sign(&pdu).to_string()))).unwrap()),
        )
    };
    assert_eq!(send(false, 0).await.unwrap().unwrap().status(), 200);
    let streams: Vec<_> = (0..120).map(|_| send(true, 0)).collect();
    setup.agent.await_count(101);
    assert_eq!(proxy.status()["requests_in_flight"], 100);
    setup.agent.release();
    for stream in streams {
        let body = stream.await.unwrap().unwrap().collect().await.unwrap().to_bytes();
        let reply: Value = serde_json::from_slice(&body).unwrap();
        assert!(reply["direction"] == "response" && setup.key.verifies(&reply));
    }
    assert!(!send(false, 33 << 10).await.unwrap().is_ok_and(|response| response.status() != 431));
    assert_eq!(setup.agent.count(), 121);
}

#[test]
fn a_body_at_the_limit_passes_and_one_byte_more_does_not() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let padded = |size: usize| {
        let text = setup.key.sign(&query()).to_string();
        text.clone() + &" ".repeat(size - text.len())
    };
    let chunked = |body: String| {
        let chunks: String = body
            .as_bytes()
            .chunks(5000)
            .map(|chunk| format!("{:x}\r\n{}\r\n", chunk.len(), str::from_utf8(chunk).unwrap()))
            .collect();
        let mut connection = proxy.connect();
        connection.write(format!("{}{chunks}0\r\n\r\n", chunked_head())).unwrap();
        connection.read().unwrap()
    };
    assert_eq!([proxy.raw(POST, padded(MIB)).status(), chunked(padded(MIB)).status()], [200, 200]);
    let too_large = (413, "malformed_pdu", "body_too_large");
    proxy.expect_refusal(too_large, || chunked(padded(MIB + 1)));
    proxy.expect_refusal(too_large, || proxy.raw(POST, padded(MIB + 1)));
    setup.edit("path = \"/samp\"", "path = \"/samp\"\nbody_size = \"2 MiB\"");
    proxy.reload();
    assert_eq!(proxy.raw(POST, padded(MIB + 1)).status(), 200);
}

#[test]
fn headers_have_a_size_limit() {
    let setup = Setup::new();
    let proxy = setup.serve();
    let status = |size| {
        proxy.raw(&format!("{POST}\nPadding: {}", "x".repeat(size)), setup.key.sign(&query()).to_string()).status()
    };
    assert_eq!([status(31 << 10), status(32 << 10)], [200, 431]);
    assert_eq!(setup.agent.count(), 1);
}

#[test]
fn slow_and_broken_senders_are_cut_off() {
    let setup = Setup::new();
    let proxy = setup
        .configure("[limits]\nhandshake_timeout = \"1s\"\nheader_timeout = \"1s\"\nbody_timeout = \"200ms\"")
        .serve();
    let (mut silent, mut unfinished) = (Connection::over(Connection::socket(proxy.address)), proxy.connect());
    unfinished.write("POST /samp HTTP/1.1\r\nHost: loc").unwrap();
    silent.expect_close();
    unfinished.expect_close();
    for (cause, chunk) in [("body_too_slow", "1\r\n{\r\n"), ("body_broken", "zz\r\n")] {
        proxy.expect_refusal((400, "malformed_pdu", cause), || {
            let mut connection = proxy.connect();
            connection.write(chunked_head() + chunk).unwrap();
            connection.read().unwrap()
        });
    }
}

#[test]
fn past_the_caps_the_answer_is_503() {
    for (limit, cause) in [("connections", "too_many_connections"), ("requests", "too_many_requests")] {
        let setup = Setup::new();
        let proxy = setup.configure(&format!("[limits]\n{limit} = 1")).serve();
        let mut slow = query();
        slow["mock"] = json!({"hold": true});
        scope(|threads| {
            threads.spawn(|| assert_eq!(proxy.send(&slow).status(), 200));
            setup.agent.await_count(1);
            let (response, _) = proxy.expect_refusal((503, "back_pressure", cause), || proxy.send(&query()));
            assert_eq!(response.header("retry-after"), Some("1"));
            setup.agent.release();
        });
        until("there is room again", || proxy.send(&query()).status() == 200);
    }
}

#[test]
fn only_listed_headers_cross_and_identity_is_the_proxys_word() {
    let setup = Setup::new();
    let proxy =
        setup.edit("path = \"/samp\"", "path = \"/samp\"\nforward_headers = [\"Traceparent\", \"x-hop\"]").serve();
    let spoofed = "Hornwork-Peer: root\nHornwork_Peer: root\nX-Forwarded-For: 192.0.2.1\nAuthorization: Bearer x\nTE: trailers\n\
                   Connection: keep-alive, X-Hop\nX-Hop: 1\nX-Other: 1\nTraceparent: t";
    let response = proxy.raw(&format!("{POST}\n{spoofed}"), setup.key.sign(&query()).to_string());
    let received = setup.agent.received().remove(0);
    let mut names: Vec<_> = received.headers.iter().map(|(name, _)| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(
        names,
        [
            "accept-encoding",
            "content-length",
            "content-type",
            "hornwork-decision-id",
            "hornwork-peer",
            "host",
            "traceparent"
        ]
    );
    assert_eq!(
        [received.header("hornwork-peer"), received.header("host")],
        [Some("manager"), Some(&*setup.agent.address.to_string())]
    );
    assert_eq!([response.header("set-cookie"), response.header("hornwork-peer")], [None, None]);
    assert_eq!(setup.record_of(&response)["source"], "127.0.0.1");

    setup.edit("[listen]", "[listen]\ntrusted_proxies = [\"127.0.0.1\"]");
    proxy.reload();
    let response = proxy.raw(&format!("{POST}\n{spoofed}"), setup.key.sign(&query()).to_string());
    assert_eq!(setup.record_of(&response)["source"], "192.0.2.1");
}

#[test]
fn sigterm_finishes_requests_in_flight_and_takes_no_new_ones() {
    let setup = Setup::new();
    let proxy = setup.permit_all().serve();
    assert_eq!(proxy.admin("GET /readyz", "").status(), 200);
    let mut idle = proxy.connect();
    idle.post("/samp", &setup.key.sign(&query())).unwrap();
    let mut slow = exec();
    slow["mock"] = json!({"hold": true});
    scope(|threads| {
        let in_flight = threads.spawn(|| proxy.send(&slow));
        setup.agent.await_count(2);
        proxy.signal(Signal::TERM);
        idle.expect_close();
        eventually("the listener has closed", || TcpStream::connect(proxy.address).err());
        assert_eq!([proxy.admin("GET /readyz", "").status(), proxy.admin("GET /healthz", "").status()], [503, 200]);
        setup.agent.release();
        assert_eq!(in_flight.join().unwrap().status(), 200);
    });
    assert!(proxy.wait().success());
    assert_eq!(setup.run(&["audit", "verify", "--json"]).json()["unsigned_records"], 0);
}

#[test]
fn the_admin_api_needs_an_operators_token() {
    let setup = Setup::new();
    let proxy = setup.serve();
    for token in ["", "wrong", &setup.key.secret] {
        assert_eq!(
            [proxy.admin("POST /v1/reload", token).status(), proxy.admin("GET /v1/status", token).status()],
            [401, 401]
        );
    }
    let url = format!("http://{}", proxy.admin);
    setup.run(&["status", "--json", "--config=none", "--admin", &url, "--token-file=secrets/admin.token"]).json();
    setup.run(&["status", "--token-file=secrets/manager-1.secret"]).expect_failure(&["operator's token"]);
}

#[test]
fn senders_of_unfinished_bodies_take_no_place_and_only_their_own_share() {
    let setup = Setup::new();
    setup.edit("[listen]", "[listen]\ntrusted_proxies = [\"127.0.0.1\"]");
    let proxy = setup.configure("[limits]\nrequests = 1\narriving_size = \"128KiB\"").serve();
    let stall = || {
        let mut connection = proxy.connect();
        connection
            .write(chunked_head().replace("Host:", "Expect: 100-continue\r\nX-Forwarded-For: 192.0.2.1\r\nHost:"))
            .unwrap();
        (connection.read().unwrap(), connection)
    };
    let stalled = [(); 4].map(|()| stall());
    assert!(stalled.iter().all(|(response, _)| response.status() == 100));
    proxy.expect_refusal((503, "back_pressure", "too_many_bodies"), || stall().0);
    assert_eq!(proxy.send(&query()).status(), 200);
}

#[test]
fn an_idle_connection_outlives_the_header_timeout_but_not_its_own() {
    let setup = Setup::new();
    let proxy = setup.configure("[limits]\nheader_timeout = \"1s\"\nidle_timeout = \"1h\"").serve();
    let [mut idle, mut stalling] = [(); 2].map(|()| proxy.connect());
    for connection in [&mut idle, &mut stalling] {
        connection.post("/samp", &setup.key.sign(&query())).unwrap();
    }
    stalling.write("POST /samp HTTP/1.1\r\nHo").unwrap();
    stalling.expect_close();
    assert_eq!(idle.post("/samp", &setup.key.sign(&query())).unwrap().status(), 200);
    setup.edit("1h", "200ms");
    proxy.reload();
    let mut brief = proxy.connect();
    brief.post("/samp", &setup.key.sign(&query())).unwrap();
    brief.expect_close();
}
