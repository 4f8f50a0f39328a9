//! A validator that does what its ticket says, logs each failure, and denies if it got anything.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{
    Attestation, FactKind, FactValue, Host, NoSettings, Outcome, Time, Validator, ValidatorDescription, typed,
};
use serde::Deserialize;

static KEPT: Mutex<Option<String>> = Mutex::new(None);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Errand {
    Read(String),
    Write(String),
    List(String),
    Variable(String),
    Connect(SocketAddr),
    Datagram(SocketAddr),
    Listen(SocketAddr),
    Keep(String),
    Log(String),
    Panic(String),
    Sleep,
    Clock,
}

#[derive(Deserialize)]
struct Claims {
    issuer: String,
    ticket: Vec<Errand>,
    correlation: BTreeMap<String, String>,
    freshness: Freshness,
}

#[derive(Deserialize)]
struct Freshness {
    issued_at: Time,
    expires_at: Time,
    nonce: String,
}

pub struct Probe;
hornwork_plugin_sdk::export_validator!(Probe);

impl Validator for Probe {
    type Settings = NoSettings;

    fn manifest() -> ValidatorDescription {
        ValidatorDescription::new("probe", "0.1.0").finding("ticket", FactKind::Texts)
    }

    fn validate(host: &impl Host, _: &NoSettings, evidence: Value) -> Result<Attestation, String> {
        let Claims { issuer, ticket, correlation, freshness } = typed(evidence)?;
        host.verify_object(&issuer, evidence)?;
        let got: Vec<_> = ticket.into_iter().filter_map(|errand| attempt(host, errand)).collect();
        let outcome = if got.is_empty() { Outcome::Allow } else { Outcome::Deny };
        Ok(Attestation::new(outcome, &freshness.nonce, freshness.issued_at.0..freshness.expires_at.0)
            .bound_to(correlation)
            .finding("ticket", FactValue::Texts(got)))
    }
}

fn attempt(host: &impl Host, errand: Errand) -> Option<String> {
    match errand {
        Errand::Read(path) => return gain(fs::read_to_string(path)),
        Errand::Write(path) => return gain(fs::write(path, "written")),
        Errand::List(path) => return gain(fs::read_dir(path)),
        Errand::Variable(name) => return gain(env::var(name)).or(env::vars().next().map(|(name, _)| name)),
        Errand::Connect(address) => return gain(TcpStream::connect(address)),
        Errand::Datagram(address) => {
            return gain(UdpSocket::bind((address.ip(), 0)).and_then(|socket| socket.send_to(b"sent", address)));
        }
        Errand::Listen(address) => return gain(TcpListener::bind(address)),
        Errand::Keep(secret) => return black_box(&KEPT).lock().unwrap().replace(secret),
        Errand::Log(line) => {
            println!("out {line}");
            eprintln!("err {line}");
        }
        Errand::Panic(message) => give_up(&message),
        Errand::Sleep => thread::sleep(Duration::from_millis(1)),
        Errand::Clock => println!("{} {}", host.now(), SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis()),
    }
    None
}

fn gain(result: Result<impl std::fmt::Debug, impl std::fmt::Display>) -> Option<String> {
    result.map(|got| format!("{got:?}")).inspect_err(|error| println!("failed: {error}")).ok()
}

#[inline(never)]
fn give_up(message: &str) {
    panic!("{message}");
}
