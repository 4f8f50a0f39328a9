//! A route's settings.

use hornwork_a2a_core as a2a;
use hornwork_mcp_core::jsonrpc::{self, seconds};
use hornwork_plugin_sdk::json::{Kind, Value, pointer_to};
use hornwork_plugin_sdk::{Context, Problem, Scrub, Sought};

use crate::operation::{OPERATIONS, Operation};

const BINDING: &str = "binding";
const CARD_PATH: &str = "card_path";
const ARTEFACT_CREDENTIALS: &str = "artefact_credentials";
const DELIVERY_GRACE: &str = "delivery_grace_seconds";
const RATES: &str = "rates";
const OFF: &str = "off";
/// A client whose GetReview was cut off must be able to ask again.
const DEFAULT_DELIVERY_GRACE: u32 = 24 * 3600;

pub fn check(settings: Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (key, value) in settings.members() {
        let expected = match (key, value.as_str()) {
            (BINDING, Some("mcp" | "a2a")) => continue,
            (BINDING, _) => r#""mcp" or "a2a""#,
            (CARD_PATH, Some(path)) if path.starts_with('/') => continue,
            (CARD_PATH, _) => "a path that starts with `/`",
            (ARTEFACT_CREDENTIALS, Some("refuse" | "redact" | "pass")) | (RATES, Some(OFF)) => continue,
            (ARTEFACT_CREDENTIALS, _) => r#""refuse", "redact" or "pass""#,
            (DELIVERY_GRACE, _) if seconds(value).is_some() => continue,
            (DELIVERY_GRACE, _) => "a number of seconds",
            (RATES, _) if value.kind() == Kind::Object => {
                problems.extend(value.members().filter_map(check_rate));
                continue;
            }
            (RATES, _) => r#"a table of operations, or "off""#,
            _ => {
                let check = if is_over_a2a(Some(settings)) { a2a::check_setting } else { jsonrpc::check_setting };
                problems.extend(check(key, value, &[BINDING, CARD_PATH, ARTEFACT_CREDENTIALS, DELIVERY_GRACE, RATES]));
                continue;
            }
        };
        problems.push(Problem::new(pointer_to("", key), format!("this must be {expected}")));
    }
    problems
}

pub fn is_over_a2a(settings: Option<Value>) -> bool {
    settings.and_then(|settings| settings.get(BINDING)?.as_str()) == Some("a2a")
}

pub fn card_path<'a>(context: &Context<'a>) -> Option<&'a str> {
    context.setting(CARD_PATH)?.as_str()
}

pub fn delivery_grace(context: &Context) -> u32 {
    context.setting(DELIVERY_GRACE).and_then(seconds).unwrap_or(DEFAULT_DELIVERY_GRACE)
}

/// §7.2: what is sent for review passes whole, but for credentials.
pub fn review_posture(context: &Context, pointer: &str) -> Scrub {
    match context.setting(ARTEFACT_CREDENTIALS).and_then(Value::as_str) {
        Some("pass") => Scrub::pass(pointer),
        Some("redact") => Scrub::redact(pointer, Sought::Credentials),
        _ => Scrub::refuse(pointer, Sought::Credentials),
    }
}

/// Nothing if it is turned off.
pub fn rate(context: &Context, operation: &Operation, default: (u32, u32)) -> Option<(u32, u32)> {
    let set = context
        .setting(RATES)
        .and_then(|rates| if rates.kind() == Kind::String { Some(rates) } else { rates.get(operation.name) });
    set.map_or(Some(default), read_rate)
}

fn read_rate(rate: Value) -> Option<(u32, u32)> {
    let positive = |name| rate.get(name).and_then(seconds).filter(|number| *number > 0);
    positive("count").zip(positive("seconds")).filter(|_| rate.members().len() == 2)
}

fn check_rate((name, rate): (&str, Value)) -> Option<Problem> {
    let message = match OPERATIONS.iter().any(|operation| operation.name == name) {
        true if rate.as_str() == Some(OFF) || read_rate(rate).is_some() => return None,
        true => r#"this must be like `{ count = 10, seconds = 3600 }`, or "off""#.to_owned(),
        false => {
            format!("there is no such operation; there are {}", OPERATIONS.map(|operation| operation.name).join(", "))
        }
    };
    Some(Problem::new(pointer_to("/rates", name), message))
}
