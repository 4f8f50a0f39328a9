//! What a card's signatures cover. No client verifies the JSON as served: each first reads it into its own model,
//! and the models differ. One valid signature is enough for any of them, so there is one for each reading.

use hornwork_plugin_sdk::json::Document;
use serde_json::{Value, json};

use super::Members;
use crate::member::snake_case;

/// The members that a model keeps. With no entry for a member's name, its value is kept whole.
type Model = &'static [(&'static str, &'static [&'static str])];

const SHARED: [&str; 10] = [
    "name",
    "description",
    "version",
    "provider",
    "documentationUrl",
    "iconUrl",
    "capabilities",
    "defaultInputModes",
    "defaultOutputModes",
    "skills",
];
const PROVIDER: (&str, &[&str]) = ("provider", &["organization", "url"]);
const EXTENSION: (&str, &[&str]) = ("extensions", &["uri", "description", "required", "params"]);
const SKILL: (&str, &[&str]) =
    ("skills", &["id", "name", "description", "tags", "examples", "inputModes", "outputModes"]);
const NEW: Model = &[
    PROVIDER,
    EXTENSION,
    SKILL,
    ("capabilities", &["streaming", "pushNotifications", "extensions", "extendedAgentCard"]),
];
const OLD: Model = &[
    PROVIDER,
    EXTENSION,
    SKILL,
    ("capabilities", &["streaming", "pushNotifications", "extensions", "stateTransitionHistory"]),
];

pub fn payloads(card: &Members, is_extended: bool) -> Vec<String> {
    let mut lists = vec![card.get("supportedInterfaces").cloned().unwrap_or_default()];
    let has_old = card.contains_key("url");
    // In 0.3 an extended card reaches a 1.0 client without the new list, and the SDKs rebuild that differently.
    lists.extend(
        ["0.3.0", "0.3"].into_iter().filter(|_| is_extended && has_old).map(|version| from_old_members(card, version)),
    );
    let mut payloads = Vec::new();
    for list in lists {
        let mut new = as_new(card, list);
        // The JavaScript SDK loses an extended card's schemes before it verifies.
        payloads.extend(is_extended.then(|| canonical(new.clone())));
        // Over 0.3's REST it loses the icon too.
        let without_icon =
            new.iter().filter(|(name, _)| *name != "iconUrl").map(|(name, value)| (name.clone(), value.clone()));
        payloads.extend((is_extended && has_old).then(|| canonical(without_icon.collect())));
        new.insert("securitySchemes".to_owned(), json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}}));
        payloads.push(canonical(new));
    }
    payloads.extend(has_old.then(|| ascii_only(&canonical(as_old(card)))));
    payloads.sort();
    payloads.dedup();
    payloads
}

/// As 1.0's Protocol Buffers print it, which is the specification's form.
fn as_new(card: &Members, interfaces: Value) -> Members {
    let mut new = keep(card, &SHARED, NEW);
    let extensions =
        new.get_mut("capabilities").and_then(|capabilities| capabilities.get_mut("extensions")?.as_array_mut());
    for extension in extensions.into_iter().flatten().filter_map(Value::as_object_mut) {
        extension.retain(|name, value| name != "required" || *value == true);
    }
    new.insert("supportedInterfaces".to_owned(), interfaces);
    new
}

/// As the Python SDK for 0.3 prints it, without defaults.
fn as_old(card: &Members) -> Members {
    let names =
        [&SHARED[..], &["url", "preferredTransport", "additionalInterfaces", "supportsAuthenticatedExtendedCard"]]
            .concat();
    let mut old = keep(card, &names, OLD);
    old.retain(|name, value| name != "preferredTransport" || *value != super::JSONRPC);
    old.insert("securitySchemes".to_owned(), json!({"bearer": {"scheme": "bearer"}}));
    old
}

fn from_old_members(card: &Members, version_of_others: &str) -> Value {
    let first = json!({"url": card.get("url"), "protocolBinding": card.get("preferredTransport"), "protocolVersion": card.get("protocolVersion")});
    let others = card.get("additionalInterfaces").and_then(Value::as_array).into_iter().flatten();
    let others = others.map(|one| json!({"url": one.get("url"), "protocolBinding": one.get("transport"), "protocolVersion": version_of_others}));
    [first].into_iter().chain(others).collect()
}

fn keep(object: &Members, names: &[&str], model: Model) -> Members {
    let kept = names.iter().filter_map(|name| {
        let value = object.get(*name).or_else(|| object.get(&snake_case(name)))?;
        let Some((_, inner)) = model.iter().find(|(own, _)| own == name) else {
            return Some(((*name).to_owned(), value.clone()));
        };
        let cut = |value: &Value| value.as_object().map_or(Value::Null, |object| keep(object, inner, model).into());
        Some(((*name).to_owned(), value.as_array().map_or_else(|| cut(value), |items| items.iter().map(cut).collect())))
    });
    kept.collect()
}

fn canonical(card: Members) -> String {
    let mut card = Value::from(card);
    has_content(&mut card);
    Document::parse(card.to_string()).ok().and_then(|card| card.root().canonical().ok()).unwrap_or_default()
}

/// Removes whatever is empty, from the leaves up.
fn has_content(value: &mut Value) -> bool {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| has_content(member));
            !members.is_empty()
        }
        Value::Array(items) => {
            items.retain_mut(has_content);
            !items.is_empty()
        }
        _ => !value.is_null() && *value != "",
    }
}

/// As Python's `json.dumps` writes it.
fn ascii_only(json: &str) -> String {
    json.encode_utf16()
        .map(|unit| {
            u8::try_from(unit)
                .ok()
                .filter(|byte| *byte < 0x7f)
                .map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).into())
        })
        .collect()
}
