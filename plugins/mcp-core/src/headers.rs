//! The headers that repeat parts of the body. Something behind the proxy may act on them, so they must agree with it.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use hornwork_plugin_sdk::json::{Kind, Value, is_same_name};
use hornwork_plugin_sdk::{Header, HeaderEdit, Plan, Privacy, Refusal, header_values};

use crate::message::{CAPABILITIES_KEY, VERSION_KEY, fields};
use crate::{Call, Code, Method};

pub const SESSION_HEADER: &str = "mcp-session-id";
pub const VERSION_HEADER: &str = "mcp-protocol-version";
pub const METHOD_HEADER: &str = "mcp-method";
pub const NAME_HEADER: &str = "mcp-name";
const PARAM_PREFIX: &str = "mcp-param-";
pub const FORWARDED: [&str; 7] =
    ["accept", SESSION_HEADER, VERSION_HEADER, METHOD_HEADER, NAME_HEADER, "mcp-param-*", "last-event-id"];
pub const ACCEPT: &str = "application/json, text/event-stream";

pub const STATELESS: &str = "2026-07-28";
/// The oldest has no Streamable HTTP of its own, but servers agree to it there.
pub const REVISIONS: [&str; 5] = [STATELESS, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const SENTINEL: (&str, &str) = ("=?base64?", "?=");

pub fn single<'a>(headers: &'a [Header], name: &str) -> Result<Option<&'a str>, Refusal> {
    let mut values = header_values(headers, name);
    let first = values.next();
    values.next().map_or(Ok(first), |_| Err(Code::HeaderMismatch.because("an MCP header is repeated")))
}

pub fn check(call: &Call) -> Result<(), Refusal> {
    let [declared, capabilities] = fields(call.meta, [VERSION_KEY, CAPABILITIES_KEY])?;
    let is_request = call.id.is_some() && call.method != Method::Response;
    let is_demanded = is_request && (call.is_stateless() || declared.is_some());
    if is_demanded && (declared.is_none() || capabilities.is_none()) {
        return Err(Code::MissingMeta.because("`_meta` must give the protocol version and the client's capabilities"));
    }
    if declared.is_some_and(|declared| declared.as_str().is_none() || declared.as_str() != call.version) {
        return Err(mismatch("MCP-Protocol-Version"));
    }
    // A handshake goes through, so that the two sides can settle on a revision that is known here.
    let is_handshake =
        |version: &str| matches!(call.method, Method::Initialize | Method::Discover) && looks_like_revision(version);
    if call.version.is_some_and(|version| !REVISIONS.contains(&version) && !is_handshake(version)) {
        return Err(Code::UnsupportedVersion.because("this revision of MCP is not supported"));
    }
    if single(call.headers, METHOD_HEADER)?.map_or(is_demanded, |method| method != call.name) {
        return Err(mismatch("Mcp-Method"));
    }
    let differs = |name| call.method.subject().is_none() || decode(name).as_deref() != Some(call.subject);
    if single(call.headers, NAME_HEADER)?.map_or(is_demanded && call.method.is_named_in_header(), differs) {
        return Err(mismatch("Mcp-Name"));
    }
    if call.method != Method::ToolsCall && has_params(call) {
        return Err(mismatch("an Mcp-Param header"));
    }
    Ok(())
}

pub fn has_params(call: &Call) -> bool {
    call.headers.iter().any(|header| header.name.starts_with(PARAM_PREFIX))
}

/// Holds the `Mcp-Param-*` headers to the arguments that the tool's schema ties them to. Once the arguments have
/// been scrubbed, writes them again.
pub fn mirror(call: &Call, schema: Option<Value>, privacy: Privacy, plan: &mut Plan) -> Result<(), Refusal> {
    let mut mirrored = Vec::new();
    schema.map(|schema| find_mirrored(schema, call.arguments, &mut mirrored)).transpose()?;
    for (name, argument) in &mirrored {
        let sent = single(call.headers, name)?;
        if privacy == Privacy::Scrubbed {
            let value = argument.filter(|_| sent.is_some()).map(|value| encode(value.as_str().unwrap_or(value.raw())));
            plan.header_edits.push(HeaderEdit { name: name.clone(), value });
        } else if sent.map_or(argument.is_some() && call.is_stateless(), |sent| {
            !argument.is_some_and(|value| agrees(sent, value))
        }) {
            return Err(mismatch("an Mcp-Param header"));
        }
    }
    // An intermediary passes on those that it does not know, but one could hold what was scrubbed from the body.
    let is_stray = |header: &&Header| {
        header.name.starts_with(PARAM_PREFIX) && mirrored.iter().all(|(name, _)| *name != header.name)
    };
    let strays = call.headers.iter().filter(|_| privacy != Privacy::Off).filter(is_stray);
    plan.header_edits.extend(strays.map(|header| HeaderEdit { name: header.name.clone(), value: None }));
    Ok(())
}

/// `x-mcp-header` counts only on a path of `properties`.
fn find_mirrored<'a>(
    schema: Value,
    arguments: Option<Value<'a>>,
    found: &mut Vec<(String, Option<Value<'a>>)>,
) -> Result<(), Refusal> {
    for (name, property) in schema.get("properties").into_iter().flat_map(Value::members) {
        let header = property.get("x-mcp-header").and_then(Value::as_str);
        if header.is_none() && property.get("properties").is_none() {
            continue;
        }
        let argument = arguments.and_then(|arguments| arguments.get(name)).filter(|value| value.kind() != Kind::Null);
        if header.is_some()
            && arguments
                .into_iter()
                .flat_map(Value::members)
                .any(|(other, _)| other != name && is_same_name(other, name))
        {
            return Err(mismatch("an Mcp-Param header"));
        }
        found.extend(header.map(|header| ([PARAM_PREFIX, &header.to_ascii_lowercase()].concat(), argument)));
        find_mirrored(property, argument, found)?;
    }
    Ok(())
}

fn agrees(sent: &str, argument: Value) -> bool {
    decode(sent).is_some_and(|sent| match argument.kind() {
        Kind::String => argument.as_str() == Some(&sent),
        // 42.0 is 42. Past 2^53, neighbours would pass for one another.
        Kind::Number => {
            sent == argument.raw()
                || sent.parse().is_ok_and(|sent: f64| sent.abs() < 9e15 && argument.as_f64() == Some(sent))
        }
        _ => sent == argument.raw(),
    })
}

fn decode(value: &str) -> Option<Cow<'_, str>> {
    match value.strip_prefix(SENTINEL.0).and_then(|rest| rest.strip_suffix(SENTINEL.1)) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(value)),
    }
}

fn encode(text: &str) -> String {
    let is_plain =
        text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !text.starts_with(SENTINEL.0);
    if is_plain { text.to_owned() } else { [SENTINEL.0, &BASE64_STANDARD.encode(text), SENTINEL.1].concat() }
}

/// Such as `2025-11-25`, `v2` or `DRAFT-2026-v1`: too little to carry anything else.
fn looks_like_revision(version: &str) -> bool {
    version.len() <= 16 && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.'))
}

fn mismatch(header: &str) -> Refusal {
    Code::HeaderMismatch.because(format!("{header} is missing, malformed or not what the body says"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_encoded_as_in_the_specifications_examples() {
        for (text, header) in [
            ("us-west1", "us-west1"),
            ("Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="),
            (" padded ", "=?base64?IHBhZGRlZCA=?="),
            ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
        ] {
            assert_eq!((encode(text).as_str(), decode(header).as_deref()), (header, Some(text)));
        }
        assert_eq!(decode("=?base64?not base64?="), None);
    }
}
