//! What each call of a plugin did, for its author. A serving proxy keeps none, since this holds what messages say.

use std::num::NonZeroU32;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value, json};
use wasmtime::WasmBacktrace;

use super::contract::{Fact, FactValue, Verdict};
use super::{Attestation, Outcome};
use crate::config;
use crate::domain::Name;

pub struct Transcript {
    /// How often each call for a message is made.
    pub repeats: NonZeroU32,
    calls: Mutex<Vec<Call>>,
}

#[derive(Serialize)]
pub struct Call {
    pub plugin: Name,
    pub function: &'static str,
    pub log: Vec<String>,
    pub answer: Value,
    pub fault: Option<String>,
    /// Innermost first.
    pub backtrace: Vec<String>,
    /// The most that the instance had, in bytes.
    pub memory: usize,
    #[serde(skip)]
    pub times: Vec<Duration>,
    #[serde(skip)]
    pub limits: config::Plugin,
}

impl Transcript {
    pub fn new(repeats: NonZeroU32) -> Self {
        Self { repeats, calls: Mutex::default() }
    }

    /// The calls since the last time.
    pub fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock())
    }

    pub(super) fn add(&self, call: Call) {
        self.calls.lock().push(call);
    }

    /// Of the last call.
    pub(super) fn set_answer(&self, answer: Value) {
        self.calls.lock().last_mut().into_iter().zip([answer]).for_each(|(call, answer)| call.answer = answer);
    }
}

pub(super) fn backtrace(error: &wasmtime::Error) -> Vec<String> {
    let frames = error.downcast_ref::<WasmBacktrace>().into_iter().flat_map(WasmBacktrace::frames);
    let named = |name| format!("{:#}", rustc_demangle::demangle(name));
    let mut frames: Vec<_> = frames
        .map(|frame| frame.func_name().map_or_else(|| format!("function {}", frame.func_index()), named))
        .collect();
    // How a Rust panic becomes a trap is of no interest.
    frames.split_off(frames.iter().rposition(|frame| frame.starts_with("core::panicking::")).map_or(0, |last| last + 1))
}

pub(super) fn of_verdict(verdict: &Verdict) -> Value {
    match verdict {
        Verdict::Proceed(plan) => json!({"action": plan.question.action, "facts": facts(&plan.question.facts)}),
        Verdict::Refuse(refusal) => json!({"refused": refusal.code, "detail": refusal.detail}),
        Verdict::Need(need) => json!({"needs": need.wants.iter().map(|want| &want.name).collect::<Vec<_>>()}),
        Verdict::Prove(proof) => json!({"proves": proof.id}),
        Verdict::Unknown => json!({"action": crate::policy::HTTP_REQUEST}),
    }
}

pub(super) fn of_attestation(issuer: &Name, attestation: &Attestation) -> Value {
    let outcome = match attestation.outcome {
        Outcome::Allow => "allow",
        Outcome::Deny => "deny",
        Outcome::Indeterminate => "indeterminate",
    };
    let time = |milliseconds| jiff::Timestamp::from_millisecond(milliseconds).ok();
    let bindings: Map<_, _> = attestation.bindings.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    json!({
        "issuer": issuer, "outcome": outcome, "bindings": bindings, "findings": facts(&attestation.findings),
        "issued_at": time(attestation.issued_at), "expires_at": time(attestation.expires_at), "nonce": attestation.nonce,
    })
}

fn facts(facts: &[Fact]) -> Map<String, Value> {
    let value = |fact: &Fact| match &fact.value {
        FactValue::Boolean(flag) => json!(flag),
        FactValue::Integer(number) => json!(number),
        FactValue::Text(text) => json!(text),
        FactValue::Texts(texts) => json!(texts),
    };
    facts.iter().map(|fact| (fact.name.clone(), value(fact))).collect()
}
