//! A WebSocket's limits and its end. The frames of both directions are tested in tests/interop.

use std::net::TcpStream;
use std::sync::Arc;

use rustix::process::Signal;
use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message as Frame, WebSocket};

use crate::harness::{Connection, Fleet, Proxy, Setup, agent_key, client_tls, eventually, exec, from_agent, query};

type Socket = WebSocket<StreamOwned<ClientConnection, TcpStream>>;

fn bridged() -> Setup {
    let setup = Setup::new();
    setup.configure("websocket = false");
    setup
}

fn open(proxy: &Proxy) -> Socket {
    open_at(proxy, "/samp")
}

fn open_at(proxy: &Proxy, path: &str) -> Socket {
    let session = ClientConnection::new(
        Arc::new(client_tls(&proxy.path("tls/ca.pem"), rustls::ALL_VERSIONS)),
        "localhost".try_into().unwrap(),
    );
    tungstenite::client(
        format!("ws://localhost{path}"),
        StreamOwned::new(session.unwrap(), Connection::socket(proxy.address)),
    )
    .unwrap()
    .0
}

fn next(socket: &mut Socket) -> Frame {
    std::iter::repeat_with(|| socket.read().unwrap()).find(|frame| !frame.is_ping()).unwrap()
}

fn call(socket: &mut Socket, request: &Value) -> Value {
    socket.send(Frame::text(request.to_string())).unwrap();
    next(socket).to_text().unwrap().parse().unwrap()
}

fn close_code(socket: &mut Socket) -> u16 {
    match next(socket) {
        Frame::Close(frame) => frame.unwrap().code.into(),
        other => panic!("{other}"),
    }
}

fn bound(proxy: &Proxy) -> Socket {
    let mut socket = open(proxy);
    assert!(proxy.key.verifies(&call(&mut socket, &proxy.key.sign(&query()))));
    socket
}

#[test]
fn each_frame_is_judged_and_a_socket_carries_one_pair() {
    let setup = bridged();
    let other = setup.add_peer("other", "");
    let proxy = setup.serve();
    let mut socket = bound(&proxy);
    let mut reply = query();
    reply["direction"] = json!("error");
    socket.send(Frame::text(setup.key.sign(&reply).to_string())).unwrap();
    for (code, cause, request) in [
        ("auth_failed", "missing_tag", query()),
        ("policy_denied", "no_permit", setup.key.sign(&exec())),
        ("policy_denied", "other_pair", other.sign(&query())),
        ("malformed_pdu", "missing_member", json!([])),
    ] {
        let error = call(&mut socket, &request)["payload"]["error"].clone();
        let record = eventually("it is recorded", || {
            setup.records().into_iter().find(|record| record["id"] == error["decision_id"])
        });
        assert_eq!([&error["code"], &record["cause"]], [code, cause]);
    }
    assert!(setup.agent.count() == 1 && setup.records().iter().any(|record| record["cause"] == "stray_reply"));

    let burst: Vec<_> = (0..300).map(|_| setup.key.sign(&query())).collect();
    burst.iter().for_each(|request| socket.write(Frame::text(request.to_string())).unwrap());
    socket.flush().unwrap();
    assert!(burst.iter().all(|_| next(&mut socket).to_text().unwrap().contains("\"response\"")));
}

#[test]
fn an_idle_socket_closes_when_its_standing_ends() {
    let setup = bridged();
    let proxy = setup.configure("[agents.other]\ntrust = \"trusted\"").serve();
    let mut socket = bound(&proxy);
    setup.run(&["agent", "quarantine", "helpdesk", "--json"]).json();
    assert_eq!(call(&mut socket, &setup.key.sign(&query()))["direction"], "response");
    setup.run(&["agent", "revoke", "helpdesk", "--json"]).json();
    assert_eq!(close_code(&mut socket), 1008);
    setup.run(&["agent", "forget", "helpdesk", "--json"]).json();

    let trusted = "[peers.manager]\ntrust = \"trusted\"";
    for (file, old, new) in [
        ("hornwork.toml", trusted, "[peers.manager]\ntrust = \"revoked\""),
        ("hornwork.toml", "agents = [\"helpdesk\"]", "agents = [\"other\"]"),
        ("secrets/manager-1.secret", &setup.key.secret, "a rotated secret, long enough"),
    ] {
        let mut socket = bound(&proxy);
        setup.replace(file, old, new);
        proxy.reload();
        assert_eq!(close_code(&mut socket), 1008);
        setup.replace(file, new, old);
        proxy.reload();
    }
    let mut socket = bound(&proxy);
    proxy.signal(Signal::TERM);
    assert_eq!(close_code(&mut socket), 1001);
    assert!(proxy.wait().success());
}

#[test]
fn sockets_and_frames_have_limits() {
    let setup = bridged();
    let proxy = setup.configure("[limits]\nwebsockets = 2\nbody_size = 2048").serve();
    let upgrade = "GET /samp HTTP/1.1\nHost: h\nConnection: upgrade\nUpgrade: websocket";
    proxy.expect_refusal((400, "malformed_pdu", "bad_upgrade"), || proxy.raw(upgrade, ""));
    let [mut large, mut binary] = [(); 2].map(|()| open(&proxy));
    let upgrade = format!("{upgrade}\nSec-WebSocket-Version: 13\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==");
    proxy.expect_refusal((503, "back_pressure", "too_many_websockets"), || proxy.raw(&upgrade, ""));
    assert_eq!(call(&mut large, &json!("x".repeat(2047)))["payload"]["error"]["code"], "malformed_pdu");
    binary.send(Frame::binary(setup.key.sign(&query()).to_string())).unwrap();
    assert_eq!([close_code(&mut large), close_code(&mut binary)], [1009, 1003]);

    setup.edit("websockets = 2", "idle_timeout = \"1s\"");
    proxy.reload();
    assert!(matches!(close_code(&mut open(&proxy)), 1001 | 1008));
    assert_eq!(setup.agent.count(), 0);
}

#[test]
fn notifications_keep_their_order_and_a_forgotten_agents_socket_closes() {
    let fleet = Fleet::new("", &["a"]);
    let proxy = fleet.setup.edit("lab-manager\" }", "lab-manager\", websocket = false }").serve();
    fleet.enrol(&proxy, "a");
    let mut socket = open_at(&proxy, "/lab");
    for number in 0..50 {
        let push = from_agent("a", "push", json!({"event": "alert", "data": {"number": number}}));
        socket.write(Frame::text(agent_key("a").sign(&push).to_string())).unwrap();
    }
    socket.flush().unwrap();
    (0..50).for_each(|_| drop(next(&mut socket)));
    let numbers =
        fleet.manager.received().into_iter().filter_map(|push| push.body["payload"]["data"]["number"].as_u64());
    assert!(numbers.eq(0..50));
    proxy.run(&["agent", "forget", "a", "--json"]).json();
    assert_eq!(close_code(&mut socket), 1008);
}

#[test]
fn neither_a_stranger_nor_one_key_can_hold_many_sockets() {
    let setup = bridged();
    let proxy = setup.serve();
    let mut stranger = open(&proxy);
    (0..40).for_each(|_| stranger.write(Frame::text("{}")).unwrap());
    stranger.flush().unwrap();
    assert!(std::iter::repeat_with(|| next(&mut stranger)).take(41).any(|frame| frame.is_close()));
    let _held = [(); 16].map(|()| bound(&proxy));
    assert_eq!(close_code(&mut bound(&proxy)), 1013);
}
