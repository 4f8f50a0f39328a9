//! Makes a card name the proxy, in the shapes of both versions at once.

use hornwork_plugin_sdk::Context;
use hornwork_plugin_sdk::json::{self, is_same_name};
use serde_json::{Value, json};

use super::{Interface, JSONRPC, REST, declared, split};

pub type Members = serde_json::Map<String, Value>;

/// The proxy writes these itself, or they would no longer be true.
const REPLACED: [&str; 10] = [
    "url",
    "preferredTransport",
    "protocolVersion",
    "additionalInterfaces",
    "supportedInterfaces",
    "supportsAuthenticatedExtendedCard",
    "securitySchemes",
    "security",
    "securityRequirements",
    "signatures",
];

/// With numbers as they are signed: `3`, not `3.0`.
pub fn members(object: json::Value) -> Members {
    serde_json::from_str(object.canonical().as_deref().unwrap_or(object.raw())).unwrap_or_default()
}

pub fn write(members: Members) -> String {
    Value::from(members).to_string()
}

/// The upstream's host and port, and those that a document gives it in these URLs.
pub fn hosts<'a>(context: &Context<'a>, urls: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    urls.into_iter().chain([context.upstream]).map(|url| split(url).0).filter(|host| !host.is_empty()).collect()
}

/// Removes each URL that leads to one of these hosts. An extension's `uri` is a name, which nobody fetches.
pub fn remove_links(members: &mut Members, hosts: &[&str]) {
    members.retain(|name, value| name == "uri" || keeps(value, hosts));
}

fn keeps(value: &mut Value, hosts: &[&str]) -> bool {
    match value {
        Value::Object(members) => remove_links(members, hosts),
        Value::Array(items) => items.retain_mut(|item| keeps(item, hosts)),
        Value::String(text) => {
            return !text.starts_with("http") || hosts.iter().all(|host| !split(text).0.eq_ignore_ascii_case(host));
        }
        _ => {}
    }
    true
}

pub(super) fn rewrite(context: &Context, card: json::Value, interfaces: &[Interface]) -> Members {
    let mut served = members(card);
    let is_set = |members: Option<&Members>, flag| {
        members.into_iter().flatten().any(|(name, value)| is_same_name(name, flag) && *value == true)
    };
    let has_extended = is_set(Some(&served), "supportsAuthenticatedExtendedCard")
        || is_set(served.get("capabilities").and_then(Value::as_object), "extendedAgentCard");
    served.retain(|name, _| !REPLACED.iter().any(|replaced| is_same_name(replaced, name)));
    remove_links(&mut served, &hosts(context, declared(card).into_iter().map(|(url, _)| url)));
    // 0.3 requires it.
    if let Some(Value::Object(provider)) = served.get_mut("provider") {
        provider.entry("url").or_insert(context.url.into());
    }
    for skill in
        served.get_mut("skills").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
    {
        skill.retain(|name, _| !name.starts_with("security"));
    }
    if let Value::Object(capabilities) = served.entry("capabilities").or_insert(json!({})) {
        capabilities.retain(|name, _| !is_same_name(name, "extendedAgentCard"));
        capabilities.extend(has_extended.then(|| ("extendedAgentCard".to_owned(), true.into())));
    }

    let place = |interface: &Interface| {
        ([context.url, &interface.path].concat(), if interface.is_rest { REST } else { JSONRPC })
    };
    let new = interfaces.iter().map(|interface| {
        let (url, binding) = place(interface);
        let mut listed = json!({"url": url, "protocolBinding": binding, "protocolVersion": interface.version});
        listed
            .as_object_mut()
            .into_iter()
            .filter(|_| !interface.tenant.is_empty())
            .for_each(|listed| _ = listed.insert("tenant".to_owned(), json!(interface.tenant)));
        listed
    });
    let mut own = vec![
        ("supportedInterfaces", new.collect()),
        (
            "securitySchemes",
            json!({"bearer": {"type": "http", "scheme": "bearer", "httpAuthSecurityScheme": {"scheme": "bearer"}}}),
        ),
        ("securityRequirements", json!([{"schemes": {"bearer": {"list": []}}}])),
    ];
    let mut old = interfaces.iter().filter(|interface| interface.version.starts_with("0.")).map(place);
    if let Some((url, binding)) = old.next() {
        let others: Vec<_> = old.map(|(url, binding)| json!({"url": url, "transport": binding})).collect();
        own.extend([
            ("url", json!(url)),
            ("preferredTransport", json!(binding)),
            ("protocolVersion", json!("0.3.0")),
            ("security", json!([{"bearer": []}])),
        ]);
        own.extend((!others.is_empty()).then(|| ("additionalInterfaces", others.into())));
        own.extend(has_extended.then(|| ("supportsAuthenticatedExtendedCard", true.into())));
    }
    served.extend(own.into_iter().map(|(name, value)| (name.to_owned(), value)));
    served
}
