//! Resource URIs, in the one spelling that policy sees.

use std::borrow::Cow;

use hornwork_plugin_sdk::Refusal;
use percent_encoding::percent_decode_str;

use crate::Code;

/// URL parsers read many spellings of these as one. With each, its default port.
const WEB_SCHEMES: [(&str, &str); 6] =
    [("http", "80"), ("https", "443"), ("ws", "80"), ("wss", "443"), ("ftp", "21"), ("file", "")];

/// Folds what has no case, and refuses what a server could read as another resource than a rule does.
pub fn normal(uri: &str) -> Result<Cow<'_, str>, Refusal> {
    let decoded = percent_decode_str(uri).decode_utf8_lossy();
    let escapes_needlessly = uri.split('%').skip(1).any(|rest| {
        let byte = rest.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte))
    });
    let path = decoded.split(['?', '#']).next().unwrap_or_default();
    let climbs = |text: &str| text.split(['/', '\\', ':']).any(|segment| matches!(segment, "." | ".."));
    let is_plain = uri.trim() == uri
        && !decoded.contains(char::is_control)
        && !escapes_needlessly
        && !climbs(path)
        && !decoded.contains("/../");
    let (scheme, rest) = uri.split_once(':').filter(|_| is_plain).ok_or_else(|| {
        Code::InvalidParams
            .because("a URI needs a scheme, and may have no dot segment, control character or needless escape")
    })?;
    let host = match WEB_SCHEMES.iter().find(|(web, _)| web.eq_ignore_ascii_case(scheme)) {
        Some((web, port)) => 2 + web_authority(web, port, rest).ok_or_else(|| {
            Code::InvalidParams.because("write this URL in its normal form: with `//`, and no backslash, user, default port or empty segment")
        })?.len(),
        None => 0,
    };
    let (folded, kept) = uri.split_at(scheme.len() + 1 + host);
    Ok(if folded.contains(|letter: char| letter.is_ascii_uppercase()) {
        (folded.to_ascii_lowercase() + kept).into()
    } else {
        uri.into()
    })
}

fn web_authority<'a>(scheme: &str, default_port: &str, rest: &'a str) -> Option<&'a str> {
    let rest = rest.strip_prefix("//").filter(|rest| !rest.contains('\\'))?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let port = authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).map(|(_, port)| port);
    let is_normal = match scheme {
        "file" => !authority.eq_ignore_ascii_case("localhost") && !path.contains("//"),
        _ => !authority.is_empty(),
    };
    let has_odd_port = port.is_some_and(|port| port.is_empty() || port == default_port || port.starts_with('0'));
    (is_normal && authority.is_ascii() && !authority.contains(['@', '%']) && !has_odd_port).then_some(authority)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_has_one_spelling() {
        for (uri, want) in [
            ("demo://Resource/a%20b/{id}", Some("demo://Resource/a%20b/{id}")),
            ("HTTPS://Example.COM/A", Some("https://example.com/A")),
            ("file:///public/../secret", None),
            ("file:///public%2F..%2Fsecret", None),
            ("file:///public\\..\\secret", None),
            ("file:///%73ecret", None),
            ("file:///sec\tret", None),
            (" file:///secret", None),
            ("/secret", None),
            ("file:/secret", None),
            ("file://localhost/secret", None),
            ("file:////secret", None),
            ("https:example.com/a", None),
            ("https://example.com:443/a", None),
            ("https://u@example.com/a", None),
            ("https://example.com:8443/a", Some("https://example.com:8443/a")),
        ] {
            assert_eq!(normal(uri).ok().as_deref(), want, "{uri}");
        }
    }
}
