//! A request's context: checked against the schema, and cut down to what the rules can read.

use std::collections::BTreeSet;

use cedar_policy::{Context, RestrictedExpression as Expression};
use jiff::Timestamp;

use super::Call;
use super::index::Action;
use crate::plugin::contract::{Fact, FactValue, Kind};

/// Larger inputs are evaluated each time.
const MAX_KEY_BYTES: usize = 512;

/// `Circumstances` in the core schema.
pub const HOSTS_MEMBERS: [&str; 9] =
    ["now", "source", "protocol", "args", "scrubbed", "granted", "approvals", "evidence", "findings"];

/// A fact as a plugin's schema declares it.
#[derive(Clone)]
pub struct Declared {
    pub name: String,
    pub kind: Kind,
    pub required: bool,
}

/// Strict validation holds only for a context that fits the schema.
/// A required fact may be left out where it is to be `open`, or is `on_demand` and no rule reads it.
pub fn fit(action: &Action, facts: &[Fact], on_demand: &[String], open: bool) -> bool {
    let mut matched = 0;
    let each_fits = action.facts.iter().all(|wanted| match facts.iter().find(|fact| fact.name == wanted.name) {
        Some(fact) => {
            matched += 1;
            fact.value.kind() == wanted.kind
        }
        None => open || !wanted.required || (on_demand.contains(&wanted.name) && !action.reads(&wanted.name)),
    });
    each_fits && matched == facts.len()
}

/// Every name that rules in Cedar's JSON form could use to reach a context member, and many that they could not.
pub fn mentioned(rule: &serde_json::Value, names: &mut BTreeSet<String>) {
    match rule {
        serde_json::Value::String(text) => _ = names.insert(text.clone()),
        serde_json::Value::Array(items) => items.iter().for_each(|item| mentioned(item, names)),
        serde_json::Value::Object(members) => members.iter().for_each(|(name, member)| {
            names.insert(name.clone());
            mentioned(member, names);
        }),
        _ => {}
    }
}

/// All that one evaluation depends on.
pub struct Inputs<'a> {
    pub action: &'a Action,
    pub call: &'a Call<'a>,
    pub granted: bool,
    pub facts: &'a [Fact],
    /// Whatever may differ from one of this caller's requests to the next is unknown.
    pub open: bool,
}

impl Inputs<'_> {
    /// The inputs themselves, not a hash of them; nothing if they are large, or include the time, evidence or approvals.
    pub fn key(&self) -> Option<Vec<u8>> {
        let Self { action, call, open, .. } = self;
        if !open && (action.reads("now") || call.support.evidence.is_some() || !call.support.approvals.is_empty()) {
            return None;
        }
        let mut key = KeyWriter(Vec::with_capacity(128));
        key.put(action.label.as_bytes())?;
        key.put(call.protocol.as_bytes())?;
        key.put(&call.peer.serial.to_le_bytes())?;
        key.put(&call.agent.serial.to_le_bytes())?;
        key.put(&[u8::from(self.granted), u8::from(*open)])?;
        key.put_facts(self.read_facts())?;
        let varies = |member| !open && action.reads(member);
        if varies("source") {
            key.put(call.source.to_string().as_bytes())?;
        }
        if varies("args") {
            key.put_facts(call.particulars.args.iter())?;
        }
        if varies("scrubbed") {
            key.put_facts(call.particulars.scrubbed_facts().iter())?;
        }
        Some(key.0)
    }

    pub fn context(&self) -> Option<Context> {
        let Self { action, call, .. } = self;
        let evidence = call.support.evidence.clone().unwrap_or_default();
        let record = |facts: &[Fact]| Expression::new_record(facts.iter().map(member)).ok();
        let mut members: Vec<_> = self.read_facts().map(member).collect();
        let left_out = action
            .facts
            .iter()
            .filter(|declared| self.open && self.facts.iter().all(|fact| fact.name != declared.name));
        members.extend(left_out.map(|declared| (declared.name.clone(), Expression::new_unknown(&declared.name))));
        for name in HOSTS_MEMBERS.into_iter().filter(|name| action.reads(name)) {
            let value = match name {
                "granted" => Expression::new_bool(self.granted),
                "protocol" => Expression::new_string(call.protocol.to_owned()),
                _ if self.open => Expression::new_unknown(name),
                "now" => datetime(call.now),
                "source" => Expression::new_ip(call.source.to_string()),
                "args" => record(&call.particulars.args)?,
                "scrubbed" => record(&call.particulars.scrubbed_facts())?,
                "approvals" => Expression::new_set(
                    call.support.approvals.iter().map(|name| Expression::new_string(name.to_string())),
                ),
                "evidence" => record(&evidence.facts())?,
                _ => record(&evidence.findings)?,
            };
            members.push((name.to_owned(), value));
        }
        Context::from_pairs(members).ok()
    }

    fn read_facts(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(|fact| self.action.reads(&fact.name))
    }
}

struct KeyWriter(Vec<u8>);

impl KeyWriter {
    fn put(&mut self, bytes: &[u8]) -> Option<()> {
        (self.0.len() + bytes.len() < MAX_KEY_BYTES).then(|| {
            self.0.extend((bytes.len() as u16).to_le_bytes());
            self.0.extend(bytes);
        })
    }

    fn put_facts<'a>(&mut self, facts: impl Iterator<Item = &'a Fact>) -> Option<()> {
        for Fact { name, value } in facts {
            self.put(name.as_bytes())?;
            match value {
                FactValue::Boolean(flag) => self.put(&[u8::from(*flag)])?,
                FactValue::Integer(number) => self.put(&number.to_le_bytes())?,
                FactValue::Text(text) => self.put(text.as_bytes())?,
                FactValue::Texts(texts) => {
                    self.put(&texts.len().to_le_bytes())?;
                    texts.iter().try_for_each(|text| self.put(text.as_bytes()))?;
                }
            }
        }
        // No fact has an empty name.
        self.put(&[])
    }
}

fn datetime(time: Timestamp) -> Expression {
    Expression::new_datetime(format!("{time:.3}"))
}

fn member(fact: &Fact) -> (String, Expression) {
    let value = match fact.value.clone() {
        FactValue::Boolean(flag) => Expression::new_bool(flag),
        FactValue::Integer(number) => Expression::new_long(number),
        FactValue::Text(text) => Expression::new_string(text),
        FactValue::Texts(texts) => Expression::new_set(texts.into_iter().map(Expression::new_string)),
    };
    (fact.name.clone(), value)
}
