//! Runs a plugin under plain `cargo test`.

use std::cell::RefCell;

use hornwork_json::{Canonical, Document, Value};
use sha2::{Digest, Sha256};

use crate::validator::UNVERIFIED;
use crate::{
    Algorithm, Attestation, Context, Halt, Host, Plan, Privacy, Protocol, Refusal, Release, Reply, Request, Sender,
    Settings, Validator,
};

/// Parses and canonicalizes as the proxy does. It holds no keys: it gives every signature one answer, and
/// records what it was asked.
pub struct TestHost {
    accepts: bool,
    settings: String,
    now: i64,
    verifications: RefCell<Vec<Verification>>,
}

/// One call of [`Host::verify`].
#[derive(Clone, Debug, PartialEq)]
pub struct Verification {
    pub issuer: Option<String>,
    pub algorithm: Algorithm,
    pub message: Vec<u8>,
    pub signature: Vec<u8>,
}

impl TestHost {
    pub fn accepting() -> Self {
        Self { accepts: true, settings: "{}".to_owned(), now: 0, verifications: RefCell::default() }
    }

    pub fn refusing() -> Self {
        Self { accepts: false, ..Self::accepting() }
    }

    /// As JSON. For a protocol, they are the route's.
    pub fn with_settings(self, settings: &str) -> Self {
        Self { settings: settings.to_owned(), ..self }
    }

    /// In milliseconds since the Unix epoch.
    pub fn at(self, now: i64) -> Self {
        Self { now, ..self }
    }

    /// Hands a JSON text to `V`.
    pub fn validate<V: Validator>(&self, evidence: &str) -> Result<Attestation, String> {
        let settings = V::Settings::read(self.parse(self.settings.as_bytes())?.root())?;
        V::validate(self, &settings, self.parse(evidence.as_bytes())?.root())
    }

    /// Hands `P` a POST of this JSON text to its route's own path.
    pub fn describe<P: Protocol>(&self, body: &str) -> Result<Plan, Halt> {
        let body = self.read(body)?;
        self.within::<P, _>(|context| {
            P::describe(context, &Request { method: "POST", target: "", headers: &[], body: Some(body.root()) })
        })
    }

    /// Hands `P` a reply with the status 200.
    pub fn review<P: Protocol>(&self, body: &str, memo: &str) -> Result<Release, Halt> {
        let body = self.read(body)?;
        self.within::<P, _>(|context| {
            P::review(context, &Reply { status: 200, headers: &[], body: Some(body.root()) }, memo)
        })
    }

    /// Calls `call` with the context of a peer's request, once `P` has accepted the settings.
    pub fn within<P: Protocol, T>(&self, call: impl FnOnce(&Context) -> Result<T, Halt>) -> Result<T, Halt> {
        let (settings, document) = (self.read(&self.settings)?, self.read("{}")?);
        if let Some(problem) = P::check_settings(settings.root()).pop() {
            return Err(Refusal::new("settings", problem).into());
        }
        call(&Context {
            now: self.now,
            agent: "agent",
            settings: Some(settings.root()),
            document: document.root(),
            sender: Sender::Peer,
            url: "https://proxy.example/route",
            upstream: "",
            caller: None,
            privacy: Privacy::Off,
            wanted: &[],
            found: &[],
        })
    }

    fn read(&self, json: &str) -> Result<Document, Refusal> {
        self.parse(json.as_bytes()).map_err(|why| Refusal::new("invalid_json", why))
    }

    pub fn verifications(&self) -> Vec<Verification> {
        self.verifications.borrow().clone()
    }
}

impl Host for TestHost {
    fn now(&self) -> i64 {
        self.now
    }

    fn digest(&self, data: &[u8]) -> Vec<u8> {
        Sha256::digest(data).to_vec()
    }

    fn canonicalize(&self, value: Value, without: Option<&str>) -> Result<String, String> {
        let canonical = without.map_or_else(|| value.canonical(), |name| Canonical::without(value, name));
        canonical.map_err(|error| error.to_string())
    }

    fn parse(&self, bytes: &[u8]) -> Result<Document, String> {
        Document::parse(bytes).map_err(|error| error.to_string())
    }

    fn verify(
        &self,
        issuer: Option<&str>,
        algorithm: Algorithm,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), String> {
        self.verifications.borrow_mut().push(Verification {
            issuer: issuer.map(str::to_owned),
            algorithm,
            message: message.to_vec(),
            signature: signature.to_vec(),
        });
        if self.accepts { Ok(()) } else { Err(UNVERIFIED.to_owned()) }
    }
}
