//! Resource URIs, in the one spelling that policy sees.

use std::borrow::Cow;

use hornwork_plugin_sdk::Refusal;
use percent_encoding::percent_decode_str;

use crate::Code;

/// URL parsers fold the case of these schemes' hosts.
const WEB_SCHEMES: [&str; 6] = ["http", "https", "ws", "wss", "ftp", "file"];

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
    let has_web_host = WEB_SCHEMES.iter().any(|web| web.eq_ignore_ascii_case(scheme));
    let host = rest
        .strip_prefix("//")
        .filter(|_| has_web_host)
        .map_or(0, |rest| 2 + rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let (folded, kept) = uri.split_at(scheme.len() + 1 + host);
    Ok(if folded.contains(|letter: char| letter.is_ascii_uppercase()) {
        (folded.to_ascii_lowercase() + kept).into()
    } else {
        uri.into()
    })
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
        ] {
            assert_eq!(normal(uri).ok().as_deref(), want, "{uri}");
        }
    }
}
