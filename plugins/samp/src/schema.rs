//! Typed schemas for EXEC parameters and CONFIG fields: a §5.2 type, with optional bounds.

use hornwork_plugin_sdk::Refusal;
use hornwork_plugin_sdk::json::{Kind, Value, pointer_to};
use regex_lite::Regex;

use crate::error::Code;
use crate::profile::Findings;

pub const TYPES: [&str; 7] = ["string", "int", "float", "boolean", "timestamp", "object", "array"];
const KEYS: [&str; 7] = ["type", "required", "enum", "min", "max", "pattern", "description"];

pub fn has_type(value: Value, name: &str) -> bool {
    match name {
        "string" => value.kind() == Kind::String,
        "int" => value.as_i64().is_some(),
        "float" => value.as_f64().is_some(),
        "boolean" => value.kind() == Kind::Boolean,
        "timestamp" => value.as_timestamp().is_some(),
        "object" => value.kind() == Kind::Object,
        "array" => value.kind() == Kind::Array,
        _ => false,
    }
}

pub fn is_required(schema: Value) -> bool {
    schema.get("required").and_then(Value::as_bool) == Some(true)
}

/// Holds `value` to a schema that [`check`] accepted. `name` is declared, so the refusal may show it.
pub fn admit(schema: Value, name: &str, value: Value) -> Result<(), Refusal> {
    for (key, rule) in schema.members() {
        let bounded =
            |holds: fn(&f64, &f64) -> bool| measure(value).zip(rule.as_f64()).is_some_and(|(a, b)| holds(&a, &b));
        let met = match key {
            "type" => rule.as_str().is_some_and(|name| has_type(value, name)),
            "enum" => rule.items().any(|allowed| same(allowed, value)),
            "min" => bounded(f64::ge),
            "max" => bounded(f64::le),
            "pattern" => whole_match(rule).zip(value.as_str()).is_some_and(|(pattern, text)| pattern.is_match(text)),
            _ => true,
        };
        if !met {
            return Err(Code::InvalidValue.because(format!("`{name}` does not meet its schema's `{key}`")));
        }
    }
    Ok(())
}

/// Validates a schema. A mistyped bound would otherwise let values through, so unknown keys are errors.
pub fn check(schema: Value, at: &str, findings: &mut Findings) {
    let Some(kind) = schema.get("type").and_then(Value::as_str).filter(|name| TYPES.contains(name)) else {
        return findings.error(at, format!("a schema needs a `type`: one of {}", TYPES.join(", ")));
    };
    for (key, rule) in schema.members() {
        let complaint = match key {
            "required" if rule.as_bool().is_none() => "`required` must be true or false".to_owned(),
            "enum" if matches!(kind, "object" | "array") => format!("`enum` does not apply to an {kind}"),
            "enum" if rule.items().len() == 0 || !rule.items().all(|item| has_type(item, kind)) => {
                format!("`enum` must list one or more values of type {kind}")
            }
            "min" | "max" if !matches!(kind, "int" | "float" | "string" | "array") || rule.as_f64().is_none() => {
                format!("`{key}` must be a number, and applies to int, float, string and array")
            }
            "pattern" if kind != "string" || whole_match(rule).is_none() => {
                "`pattern` must be a regular expression (no look-around or Unicode classes) for a string".to_owned()
            }
            _ if KEYS.contains(&key) => continue,
            _ => format!("unknown schema key `{key}`; the keys are {}", KEYS.join(", ")),
        };
        findings.error(&pointer_to(at, key), complaint);
    }
    let bound = |key| schema.get(key).and_then(Value::as_f64);
    if bound("min").zip(bound("max")).is_some_and(|(min, max)| min > max) {
        findings.error(&pointer_to(at, "min"), "`min` is greater than `max`");
    }
}

/// A number's value, a string's length in characters, or an array's in items.
fn measure(value: Value) -> Option<f64> {
    match value.kind() {
        Kind::String => value.as_str().map(|text| text.chars().count() as f64),
        Kind::Array => Some(value.items().len() as f64),
        _ => value.as_f64(),
    }
}

fn same(a: Value, b: Value) -> bool {
    match a.kind() {
        Kind::String => a.as_str() == b.as_str(),
        Kind::Number => a.as_f64() == b.as_f64(),
        _ => a.raw() == b.raw(),
    }
}

fn whole_match(pattern: Value) -> Option<Regex> {
    // `a)|(b` is valid only inside the group, where it would escape the anchors.
    let pattern = pattern.as_str().filter(|pattern| Regex::new(pattern).is_ok())?;
    Regex::new(&format!(r"\A(?:{pattern})\z")).ok()
}
