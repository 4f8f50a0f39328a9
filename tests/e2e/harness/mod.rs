mod agent;
mod authority;
mod caller;
mod fleet;
mod http;
mod issuer;
mod pdu;
mod proxy;
mod route;
mod server;

use std::time::{Duration, Instant};

pub use agent::Agent;
pub use authority::Authority;
pub use caller::{Caller, Events, Trip};
pub use fleet::{Fleet, agent_key, from_agent, to_agent};
pub use http::{Connection, Message, client_tls};
pub use issuer::Issuer;
pub use pdu::{Key, exec, pdu, query, timestamp};
pub use proxy::{PERMIT_ALL, PROFILE, Proxy, Setup, hornwork};
pub use route::{Gate, Route};
pub use server::{Feed, Reply, Server};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
