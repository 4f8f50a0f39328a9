//! `context.args`: the values that an operator names in a request's body.

use std::collections::BTreeMap;

use hornwork_json::{Kind as Json, Value, is_same_name, pointer_steps};

use crate::config::{Arg, ArgKind, ConfigFile, Problem};
use crate::domain::{Name, Refusal};
use crate::plugin::contract::{Fact, FactValue, Kind};

/// Every route's, for the schema.
pub fn declared(config: &ConfigFile) -> Result<BTreeMap<&str, Kind>, Problem> {
    let mut all = BTreeMap::new();
    for (route, table) in &config.settings.routes {
        for (name, arg) in &table.args {
            let problem = |message: &str| Err(config.problem(&["routes", route, "args", name], message));
            if !arg.when.keys().chain([&arg.pointer]).all(|pointer| pointer.starts_with('/')) {
                return problem("a JSON pointer starts with `/`, as in \"/params/arguments/path\"");
            }
            let kind = describe(arg.kind).0;
            if *all.entry(&**name).or_insert(kind) != kind {
                return problem("another route gives this name another type");
            }
        }
    }
    Ok(all)
}

pub fn read(args: &BTreeMap<Name, Arg>, body: Value) -> Result<Vec<Fact>, Refusal> {
    let mut facts = Vec::new();
    'args: for (name, arg) in args {
        let wrong = || Refusal::BadArgument(name.clone(), describe(arg.kind).1);
        for (pointer, wanted) in &arg.when {
            if follow(body, pointer).ok_or_else(wrong)?.and_then(Value::as_str) != Some(wanted) {
                continue 'args;
            }
        }
        if let Some(value) = follow(body, &arg.pointer).ok_or_else(wrong)? {
            facts.push(Fact { name: name.to_string(), value: convert(value, arg.kind).ok_or_else(wrong)? });
        }
    }
    Ok(facts)
}

/// The value, if there is one. Fails wherever the agent might find a value that this would not.
fn follow<'a>(root: Value<'a>, pointer: &str) -> Option<Option<Value<'a>>> {
    let mut value = root;
    for step in pointer_steps(pointer)? {
        let next = match value.kind() {
            Json::Object if value.members().any(|(name, _)| name != step && is_same_name(name, &step)) => return None,
            Json::Object => value.get(&step),
            Json::Array => value.items().nth(step.parse().ok()?),
            Json::Null => None,
            // Some servers parse a string that stands where they expect an object.
            Json::String | Json::Number | Json::Boolean => return None,
        };
        let Some(next) = next else { return Some(None) };
        value = next;
    }
    Some(Some(value))
}

fn convert(value: Value, kind: ArgKind) -> Option<FactValue> {
    let text = |value: Value| value.as_str().map(str::to_owned);
    match kind {
        ArgKind::Boolean => value.as_bool().map(FactValue::Boolean),
        ArgKind::Integer => value.as_i64().map(FactValue::Integer),
        ArgKind::String => text(value).map(FactValue::Text),
        ArgKind::Strings if value.kind() == Json::Array => {
            value.items().map(text).collect::<Option<_>>().map(FactValue::Texts)
        }
        ArgKind::Strings => None,
    }
}

fn describe(kind: ArgKind) -> (Kind, &'static str) {
    match kind {
        ArgKind::Boolean => (Kind::Boolean, "true or false"),
        ArgKind::Integer => (Kind::Integer, "an integer"),
        ArgKind::String => (Kind::Text, "a string"),
        ArgKind::Strings => (Kind::Texts, "an array of strings"),
    }
}
