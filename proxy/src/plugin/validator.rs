//! Evidence validators, and the pure functions that the host offers them.

use std::sync::Arc;

use aws_lc_rs::signature::{self, ParsedPublicKey, VerificationAlgorithm};
use hornwork_json::{Canonical, Document};
use serde_json::json;
use sha2::{Digest, Sha256};
use wasmtime::component::{HasSelf, Linker};

use self::bindings::exports::hornwork::plugin::reader::{Attestation, Context, Description};
use self::bindings::hornwork::plugin::host::{self, Algorithm};
use self::bindings::hornwork::plugin::types::Json;
use super::contract::{self, FactValue, Kind};
use super::instance::{Guard, Runner};
use super::sandbox::{Compiled, World, misfit};
use super::transcript;
use crate::config;
use crate::domain::{Name, PluginFault, Refusal, clock};

pub(super) mod bindings {
    wasmtime::component::bindgen!({ world: "validator", imports: { default: trappable }, additional_derives: [PartialEq] });
}

/// A signature check is the one host call that costs much, so a call gets only so many.
const MAX_VERIFICATIONS: usize = 256;

pub struct Validator {
    pub name: Name,
    /// What it calls itself.
    pub own_name: String,
    pub version: String,
    pub formats: Vec<String>,
    pub findings: Vec<(String, Kind)>,
    anchors: Arc<[Anchor]>,
    settings: Document,
    runner: Arc<Runner>,
    world: bindings::ValidatorPre<Guard>,
}

/// An issuer's public key.
pub struct Anchor {
    name: Name,
    /// What the issuer calls itself in its evidence.
    id: String,
    algorithm: Algorithm,
    key: ParsedPublicKey,
}

pub enum Reading {
    Attested { issuer: Name, attestation: super::Attestation },
    UnknownIssuer,
    Unverified(String),
}

/// What one call has had verified.
#[derive(Default)]
pub struct Verifications {
    anchors: Arc<[Anchor]>,
    tried: usize,
    asked: bool,
    matched: Vec<Name>,
}

impl Anchor {
    /// From a SubjectPublicKeyInfo, or the 32 bytes of an Ed25519 key.
    pub fn new(name: Name, id: String, key: &[u8]) -> Option<Self> {
        let algorithms: [(_, &'static dyn VerificationAlgorithm); 3] = [
            (Algorithm::Ed25519, &signature::ED25519),
            (Algorithm::Es256, &signature::ECDSA_P256_SHA256_FIXED),
            (Algorithm::Rs256, &signature::RSA_PKCS1_2048_8192_SHA256),
        ];
        let (algorithm, key) =
            algorithms.into_iter().find_map(|(name, kind)| Some((name, ParsedPublicKey::new(kind, key).ok()?)))?;
        Some(Self { name, id, algorithm, key })
    }
}

impl Validator {
    /// Fails with a sentence that follows the plugin's name.
    pub fn start(
        name: Name,
        compiled: Arc<Compiled>,
        limits: &config::Plugin,
        anchors: Vec<Anchor>,
        settings: Document,
    ) -> Result<Self, String> {
        let mut linker = Linker::new(compiled.engine());
        let misfit = |error: wasmtime::Error| misfit(World::Validator, error);
        host::add_to_linker::<Guard, HasSelf<_>>(&mut linker, |guard| guard).map_err(misfit)?;
        let instance = compiled.link(linker, World::Validator)?;
        let indices = bindings::ValidatorIndices::new(&instance).map_err(misfit)?;
        let runner = Arc::new(Runner::new(&name, &compiled, limits));
        let started = runner.run_here("manifest", |store| {
            let instance = instance.instantiate(&mut *store)?;
            match indices.load(&mut *store, &instance) {
                Ok(plugin) => plugin.hornwork_plugin_reader().call_manifest(store).map(Ok),
                Err(mismatch) => Ok(Err(mismatch)),
            }
        });
        let Description { name: own_name, version, formats, findings, .. } =
            started.map_err(|fault| format!("{fault} while starting"))?.map_err(misfit)?;
        let world = bindings::ValidatorPre::new(instance).map_err(misfit)?;
        let findings = findings.into_iter().map(|(name, kind)| (name, kind.into())).collect();
        Ok(Self { name, own_name, version, formats, findings, anchors: anchors.into(), settings, runner, world })
    }

    /// What is wrong with its settings. Blocks, so it is for loading only.
    pub fn check(&self) -> Result<Vec<contract::Problem>, Refusal> {
        let checked = self.runner.run_here("check", |store| {
            self.world.instantiate(&mut *store)?.hornwork_plugin_reader().call_check(store, &copy(&self.settings))
        });
        let problems = checked.map_err(|fault| Refusal::Plugin(self.name.clone(), fault))?;
        Ok(problems
            .into_iter()
            .map(|problem| contract::Problem { pointer: problem.pointer, message: problem.message })
            .collect())
    }

    pub async fn validate(self: &Arc<Self>, evidence: Arc<Document>) -> Result<Reading, Refusal> {
        let validator = self.clone();
        let call = self.runner.run("validate", move |store| {
            store.data_mut().verifications.anchors = validator.anchors.clone();
            let reader = validator.world.instantiate(&mut *store)?;
            let context = Context { now: clock::now().as_millisecond(), settings: copy(&validator.settings) };
            let answer = reader.hornwork_plugin_reader().call_validate(&mut *store, &context, &copy(&evidence))?;
            Ok((answer, std::mem::take(&mut store.data_mut().verifications)))
        });
        let fault = |fault| Refusal::Plugin(self.name.clone(), fault);
        let (answer, verified) = call.await.map_err(fault)?;
        let reading = match (answer, verified.matched.as_slice()) {
            // The issuer is whoever the host saw sign, never whom the validator names.
            (Ok(attestation), [issuer]) => {
                Reading::Attested { issuer: issuer.clone(), attestation: self.adopt(attestation).map_err(fault)? }
            }
            _ if verified.asked && verified.tried == 0 => Reading::UnknownIssuer,
            (Ok(_), _) => Reading::Unverified("it was not signed by exactly one known issuer".to_owned()),
            (Err(why), _) => Reading::Unverified(why),
        };
        self.runner.show(|| match &reading {
            Reading::Attested { issuer, attestation } => transcript::of_attestation(issuer, attestation),
            Reading::UnknownIssuer => json!({"unverified": "no issuer of this validator has that id"}),
            Reading::Unverified(why) => json!({"unverified": why}),
        });
        Ok(reading)
    }

    fn adopt(&self, attestation: Attestation) -> Result<super::Attestation, PluginFault> {
        use self::bindings::hornwork::plugin::types::Value;
        let Attestation { outcome, bindings, issued_at, expires_at, nonce, challenge, recommendation, findings } =
            attestation;
        let findings = findings.into_iter().map(|finding| {
            let value = match finding.value {
                Value::Boolean(flag) => FactValue::Boolean(flag),
                Value::Integer(number) => FactValue::Integer(number),
                Value::Text(text) => FactValue::Text(text),
                Value::Texts(texts) => FactValue::Texts(texts),
            };
            let is_declared = self.findings.iter().any(|(name, kind)| *name == finding.name && *kind == value.kind());
            is_declared.then_some(contract::Fact { name: finding.name, value })
        });
        let findings = findings
            .collect::<Option<_>>()
            .ok_or(PluginFault::Malformed("a finding that its manifest does not declare"))?;
        Ok(super::Attestation { outcome, bindings, issued_at, expires_at, nonce, challenge, recommendation, findings })
    }
}

impl From<bindings::hornwork::plugin::types::Kind> for Kind {
    fn from(kind: bindings::hornwork::plugin::types::Kind) -> Self {
        use self::bindings::hornwork::plugin::types::Kind as Declared;
        match kind {
            Declared::Boolean => Self::Boolean,
            Declared::Integer => Self::Integer,
            Declared::Text => Self::Text,
            Declared::Texts => Self::Texts,
        }
    }
}

impl host::Host for Guard {
    fn digest(&mut self, data: Vec<u8>) -> wasmtime::Result<Vec<u8>> {
        self.allowance.spend(data.len())?;
        Ok(Sha256::digest(data).to_vec())
    }

    fn canonicalize(&mut self, text: String, without: Option<String>) -> wasmtime::Result<Result<String, String>> {
        Ok(self.read(text.into())?.and_then(|document| {
            let canonical = match without.filter(|member| document.root().get(member).is_some()) {
                Some(member) => Canonical::without(document.root(), &member),
                None => document.root().canonical(),
            };
            canonical.map_err(|error| error.to_string())
        }))
    }

    fn parse(&mut self, bytes: Vec<u8>) -> wasmtime::Result<Result<Json, String>> {
        Ok(self.read(bytes)?.map(|document| copy(&document)))
    }

    fn verify(
        &mut self,
        issuer: Option<String>,
        algorithm: Algorithm,
        message: Vec<u8>,
        signature: Vec<u8>,
    ) -> wasmtime::Result<bool> {
        self.allowance.spend(message.len())?;
        Ok(self.verifications.verify(issuer, algorithm, &message, &signature))
    }
}

impl Guard {
    fn read(&self, json: Vec<u8>) -> wasmtime::Result<Result<Document, String>> {
        if json.len() > self.allowance.longest_json() {
            return Ok(Err("the JSON is larger than an eighth of the plugin's `memory`".to_owned()));
        }
        self.allowance.spend(json.len())?;
        Ok(Document::parse(json).map_err(|error| error.to_string()))
    }
}

impl Verifications {
    fn verify(&mut self, issuer: Option<String>, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
        self.asked = true;
        let named = self.anchors.iter().filter(|anchor| issuer.as_ref().is_none_or(|id| *id == anchor.id));
        let mut affordable = named.take(MAX_VERIFICATIONS.saturating_sub(self.tried)).inspect(|_| self.tried += 1);
        let signer = affordable
            .find(|anchor| anchor.algorithm == algorithm && anchor.key.verify_sig(message, signature).is_ok());
        self.matched.extend(signer.map(|anchor| anchor.name.clone()).filter(|name| !self.matched.contains(name)));
        signer.is_some()
    }
}

fn copy(document: &Document) -> Json {
    let contract::Json { text, unescaped, index } = contract::lend(document);
    Json { text: text.to_owned(), unescaped: unescaped.map(str::to_owned), index: index.to_vec() }
}
