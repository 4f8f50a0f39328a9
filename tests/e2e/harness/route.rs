//! What `init` writes for a protocol whose callers show a bearer token, in front of a mock server.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::proxy::{Files, initialise};
use super::{Agent, Caller, Proxy, Server, Setup};

pub struct Route {
    setup: Setup,
    pub protocol: &'static str,
    pub server: Arc<Server>,
}

/// A route that is being served.
pub struct Gate<'a> {
    pub proxy: Proxy<'a>,
    pub route: &'a Route,
}

impl Route {
    /// It is served at `/<protocol>`, and its upstream is at `/up`.
    pub fn new(protocol: &'static str) -> Self {
        static MADE: Mutex<BTreeMap<&str, Arc<OnceLock<Files>>>> = Mutex::new(BTreeMap::new());
        let (made, server) = (MADE.lock().entry(protocol).or_default().clone(), Server::start());
        let files = made.get_or_init(|| initialise(&format!("--protocol {protocol} --upstream http://127.0.0.1:1/up")));
        let setup = Setup::copy(files, server.address, Agent::start(None));
        setup.edit("[listen]", "[audit]\nrefusal_budget = 10000\n\n[listen]");
        Self { setup, protocol, server }
    }

    /// Adds to the route's own table.
    pub fn set(&self, lines: &str) -> &Self {
        self.edit("\nagent = \"agent\"\n", &format!("\nagent = \"agent\"\n{lines}\n"));
        self
    }

    pub fn rules(&self, cedar: &str) -> &Self {
        self.write("policies/test.cedar", cedar);
        self
    }

    /// Adds a peer like `client`, with a key `<name>-1`.
    pub fn add_caller(&self, name: &str, settings: &str) -> &Self {
        let config: toml::Table = self.read("hornwork.toml").parse().unwrap();
        let (compartment, token) = (&config["peers"]["client"]["compartment"], uuid::Uuid::new_v4().to_string());
        self.write(format!("secrets/{name}-1.token"), &token).configure(&format!(
            "[peers.{name}]\ntrust = \"trusted\"\ncompartment = {compartment}\n{settings}\n\
             [keys.{name}-1]\npeer = \"{name}\"\nagents = [\"agent\"]\ntoken_sha256 = \"{}\"",
            const_hex::encode(Sha256::digest(token))
        ));
        self
    }

    pub fn token(&self, peer: &str) -> String {
        self.read(&format!("secrets/{peer}-1.token")).trim_end().to_owned()
    }

    pub fn serve(&self) -> Gate<'_> {
        Gate { proxy: self.setup.serve(), route: self }
    }

    /// Looks in the proxy's log, audit log and state.
    #[track_caller]
    pub fn expect_unwritten(&self, texts: &[&str]) {
        let entries = |folder| fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path());
        for file in
            entries("audit").chain(entries("state")).chain([self.path("log")]).filter(|path| Path::is_file(path))
        {
            let content = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
            texts.iter().for_each(|text| assert!(!content.contains(text), "{} holds {text}", file.display()));
        }
    }
}

impl Gate<'_> {
    pub fn anonymous(&self) -> Caller<'_> {
        Caller::new(self)
    }

    pub fn bearing(&self, token: &str) -> Caller<'_> {
        self.anonymous().with(&format!("Authorization: Bearer {token}"))
    }

    pub fn caller(&self, peer: &str) -> Caller<'_> {
        self.bearing(&self.route.token(peer))
    }

    pub fn client(&self) -> Caller<'_> {
        self.caller("client")
    }

    pub fn url(&self) -> String {
        format!("https://localhost:{}/{}", self.address.port(), self.route.protocol)
    }
}

impl Deref for Route {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl<'a> Deref for Gate<'a> {
    type Target = Proxy<'a>;

    fn deref(&self) -> &Proxy<'a> {
        &self.proxy
    }
}
