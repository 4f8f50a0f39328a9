//! Reading TOML, and finding a key's place in it.

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use super::{Problem, Text};
use crate::domain::nearest;

fn parse<T: DeserializeOwned>(text: &Text) -> Result<T, Problem> {
    toml::from_str(&text.content).map_err(|error| {
        let offset = error.span().map(|span| span.start);
        // serde words these as "unknown field `x`, expected one of `a`, `b`".
        let mut quoted = error.message().split('`');
        match (quoted.next(), quoted.next()) {
            (Some("unknown field "), Some(key)) => {
                let problem = text.problem(offset, format!("unknown key `{key}`"));
                match nearest(key, quoted.skip(1).step_by(2)) {
                    Some(known) => problem.help(format!("did you mean `{known}`?")),
                    None => problem,
                }
            }
            _ => text.problem(offset, error.message().trim_end()),
        }
    })
}

/// The offset of the last of `keys` that the text has.
pub fn toml_offset(text: &str, keys: &[&str]) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&root, None);
    for key in keys {
        let found = match value {
            DeValue::Table(table) => table.get_key_value(*key).map(|(key, value)| (key.span(), value)),
            DeValue::Array(items) => {
                key.parse().ok().and_then(|at: usize| items.get(at)).map(|item| (item.span(), item))
            }
            _ => None,
        };
        let Some((span, next)) = found else { break };
        (value, offset) = (next.get_ref(), Some(span.start));
    }
    offset
}

/// Dates become RFC 3339 strings; `nan` and `inf`, which JSON lacks, become null.
pub fn toml_to_json(value: &toml::Value) -> serde_json::Value {
    match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.iter().map(toml_to_json).collect(),
        toml::Value::Table(table) => table.iter().map(|(key, value)| (key, toml_to_json(value))).collect(),
    }
}

impl Text {
    pub fn parse_toml<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        parse(self)
    }
}
