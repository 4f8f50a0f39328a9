//! A request's context: checked against the schema, and cut down to what the rules can read.

use std::collections::BTreeSet;

use cedar_policy::{Context, RestrictedExpression as Expression};
use jiff::Timestamp;

use super::Call;
use super::index::Action;
use crate::plugin::contract::{Fact, FactValue};

/// Larger inputs are evaluated each time.
const MAX_KEY_BYTES: usize = 512;

/// A fact as a plugin's schema declares it.
#[derive(Clone)]
pub struct Declared {
    pub name: String,
    pub kind: Kind,
    pub required: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Boolean,
    Integer,
    Text,
    Texts,
}

/// Strict validation holds only for a context that fits the schema.
pub fn fit(declared: &[Declared], facts: &[Fact]) -> bool {
    let mut matched = 0;
    let each_fits = declared.iter().all(|wanted| match facts.iter().find(|fact| fact.name == wanted.name) {
        Some(fact) => {
            matched += 1;
            kind(&fact.value) == wanted.kind
        }
        None => !wanted.required,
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
    action: &'a Action,
    call: &'a Call<'a>,
    facts: Vec<Fact>,
}

impl<'a> Inputs<'a> {
    pub fn new(action: &'a Action, call: &'a Call, granted: bool, mut facts: Vec<Fact>) -> Self {
        facts.retain(|fact| action.reads(&fact.name));
        facts.push(Fact { name: "granted".to_owned(), value: FactValue::Boolean(granted) });
        Self { action, call, facts }
    }

    /// The inputs themselves, not a hash of them; nothing if they include the time or are large.
    pub fn key(&self) -> Option<Vec<u8>> {
        if self.action.reads("now") {
            return None;
        }
        let mut key = Vec::with_capacity(128);
        let mut put = |bytes: &[u8]| {
            (key.len() + bytes.len() < MAX_KEY_BYTES).then(|| {
                key.extend((bytes.len() as u16).to_le_bytes());
                key.extend(bytes);
            })
        };
        put(self.action.label.as_bytes())?;
        put(&self.call.peer.serial.to_le_bytes())?;
        put(&self.call.agent.serial.to_le_bytes())?;
        if self.action.reads("source") {
            put(self.call.source.to_string().as_bytes())?;
        }
        for Fact { name, value } in &self.facts {
            put(name.as_bytes())?;
            match value {
                FactValue::Boolean(flag) => put(&[u8::from(*flag)])?,
                FactValue::Integer(number) => put(&number.to_le_bytes())?,
                FactValue::Text(text) => put(text.as_bytes())?,
                FactValue::Texts(texts) => {
                    put(&texts.len().to_le_bytes())?;
                    texts.iter().try_for_each(|text| put(text.as_bytes()))?;
                }
            }
        }
        Some(key)
    }

    pub fn into_context(self) -> Option<Context> {
        let Self { action, call, facts } = self;
        let now = action.reads("now").then(|| ("now".to_owned(), datetime(call.now)));
        let source = action.reads("source").then(|| ("source".to_owned(), Expression::new_ip(call.source.to_string())));
        Context::from_pairs(facts.into_iter().map(|fact| (fact.name, expression(fact.value))).chain(now).chain(source))
            .ok()
    }
}

fn datetime(time: Timestamp) -> Expression {
    Expression::new_datetime(format!("{time:.3}"))
}

fn kind(value: &FactValue) -> Kind {
    match value {
        FactValue::Boolean(_) => Kind::Boolean,
        FactValue::Integer(_) => Kind::Integer,
        FactValue::Text(_) => Kind::Text,
        FactValue::Texts(_) => Kind::Texts,
    }
}

fn expression(value: FactValue) -> Expression {
    match value {
        FactValue::Boolean(flag) => Expression::new_bool(flag),
        FactValue::Integer(number) => Expression::new_long(number),
        FactValue::Text(text) => Expression::new_string(text),
        FactValue::Texts(texts) => Expression::new_set(texts.into_iter().map(Expression::new_string)),
    }
}
