//! Secrets in URLs: user information, query parameters and the paths of webhooks.

use std::ops::Range;

use super::value::{Expect, fits, is_random, is_stand_in};
use crate::scan::{Scan, UNLIMITED, alnum, word};
use crate::{Finds, Kind};

/// How much of a value is read to judge it, so that one that is passed over costs a bounded time.
const MAX_JUDGED: usize = 128;
/// Cloud databases and registries take signed tokens as passwords.
const MAX_USER_INFORMATION: usize = 2048;

const PASSWORD_ENDINGS: [&str; 4] = ["password", "passwd", "pwd", "secret"];
#[rustfmt::skip]
const TOKEN_ENDINGS: &[&str] = &[
    "token", "apikey", "api_key", "api-key", "access_key", "accesskey", "accesskeyid", "secret_key", "private_key",
    "auth_key", "authkey", "subscription-key", "signature", "credential", "sessionid", "session_id", "sessid",
    "assertion", "code_verifier", "authorization",
];
#[rustfmt::skip]
const TOKEN_NAMES: &[&str] = &[
    "key", "sig", "auth", "code", "sid", "session", "jwt", "hmac", "otp", "ticket", "appid", "app_key", "appkey",
    "pass", "sas", "rlkey", "invite", "magic", "reset",
];
const CURSORS: [&str; 4] = ["page", "next", "continuation", "sync"];

/// What comes before a path that is itself the credential.
#[rustfmt::skip]
const HOOKS: &[&str] = &[
    "hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/", "/webhooks/", "/webhook/",
    "/webhookb2/", "/hooks/catch/", "/hooks/", "/hook/", "api.telegram.org/bot", "/with/key/", "hc-ping.com/",
    "webhook.site/", "/reset-password/", "/password-reset/", "/password/reset/", "/reset/", "/magic-link/", "/invite/",
    "/verify/", "/token/", "infura.io/v3/", "alchemy.com/v2/", "pagerduty.com/integration/",
];

pub(crate) fn find(text: &[u8], finds: &mut Finds) {
    let mut done = 0;
    for at in memchr::memchr2_iter(b'=', b':', text) {
        if at < done {
            continue;
        }
        let secrets = match text.at(at) {
            b'=' => [parameter(text, at), None],
            _ if text.has_at(at, "://") => [user_information(text, at + 3), hook(text, at + 3)],
            _ => continue,
        };
        for secret in secrets.into_iter().flatten() {
            done = secret.end;
            finds.push(Kind::UrlSecret, secret);
        }
    }
}

fn in_url(byte: u8) -> bool {
    byte > b' ' && !b"\"'`<>".contains(&byte)
}

/// The name goes with the password, because it identifies somebody. A name alone stays unless it is a token.
fn user_information(text: &[u8], start: usize) -> Option<Range<usize>> {
    // Stopping at the next URL keeps the search linear.
    let reach = text.cut(start, start + MAX_USER_INFORMATION);
    let next_url = memchr::memchr_iter(b':', reach).find(|at| reach.has_at(*at, "://"));
    let url = text.cut(start, text.run(start, next_url.unwrap_or(reach.len()), in_url));
    // People paste passwords with `@` and `/` in them unescaped, and folding has undone any escapes.
    let first_at = memchr::memchr(b'@', url)?;
    let name = url.cut(0, url.run(0, first_at, |byte| !b":/?#".contains(&byte)));
    if name.len() == first_at && url.at(url.run(first_at + 1, 64, |byte| word(byte) || b".-".contains(&byte))) != b':' {
        return is_random(name).then_some(start..start + first_at);
    }
    let end = memchr::memrchr(b'@', url.cut(0, url.run(first_at, MAX_JUDGED, |byte| !b"/,".contains(&byte))))?;
    let colon = memchr::memchr(b':', url.cut(0, url.run(0, end, |byte| !b"/?#[".contains(&byte))));
    let Some(colon) = colon else {
        return is_random(name).then_some(start..start + name.len()).filter(|_| name.len() == first_at);
    };
    let password = url.cut(colon + 1, end);
    let port_end = password.run(0, 5, |byte| byte.is_ascii_digit());
    let is_port = port_end > 0 && b"/?".contains(&password.at(port_end));
    let is_example = password.is_in(&["pass", "passwd", "pwd", "pw", "token", "bar"])
        || (password.is_in(&["secret"]) && name.holds("user"))
        || (password.holds("password")
            && password.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(byte)))
        || password.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
    (!is_port && (is_random(name) || !(is_example || is_stand_in(password)))).then_some(start..start + end)
}

fn parameter(text: &[u8], equals: usize) -> Option<Range<usize>> {
    let name_start = text.run_back(equals, 40, |byte| word(byte) || byte == b'-');
    let name = text.cut(name_start, equals);
    if !(b"?&#".contains(&text.back(name_start, 1)) || name.is_in(&["jsessionid"])) {
        return None;
    }
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.has_before(name.len(), ending));
    let expect = if ends_in(&PASSWORD_ENDINGS) {
        Expect::Password
    } else if (ends_in(TOKEN_ENDINGS) || name.is_in(TOKEN_NAMES)) && !CURSORS.iter().any(|cursor| name.holds(cursor)) {
        Expect::Token
    } else {
        return None;
    };
    let end = |limit| {
        let end = text.run(equals + 1, limit, |byte| in_url(byte) && !b"&#".contains(&byte) && byte < 0xE0);
        text.run_back(end, end - equals - 1, |byte| b".,;:?)]".contains(&byte))
    };
    let value = text.cut(equals + 1, end(MAX_JUDGED));
    // `?key=reports/2024.csv` names an object.
    let is_file = name.is_in(&["key"]) && value.contains(&b'.') && value.contains(&b'/');
    let is_word = value.len() >= 6
        && (ends_in(TOKEN_ENDINGS) || name.is_in(&["auth", "pass", "sig"]))
        && fits(value, Expect::Password);
    (!is_stand_in(value) && !is_file && (fits(value, expect) || is_word)).then(|| equals + 1..end(UNLIMITED))
}

fn hook(text: &[u8], start: usize) -> Option<Range<usize>> {
    let in_path = |byte| word(byte) || b"/-.:@~".contains(&byte);
    let url = text.cut(start, text.run(start, 2 * MAX_JUDGED, in_path));
    let is_generated = |part: &[u8]| {
        is_random(part) || (part.len() >= 20 && part.iter().all(|byte| alnum(*byte)) && !part.holds("xxxx"))
    };
    let is_zapier = url.has_at(0, "hooks.zapier.com/");
    if !is_zapier && !url.split(|byte| *byte == b'/').skip(1).any(is_generated) {
        return None;
    }
    let after = |hook: &&str| (0..url.len()).find(|at| url.has_at(*at, hook)).map(|at| at + hook.len());
    let path_start = HOOKS.iter().find_map(after)?;
    let path = url.tail(path_start);
    let is_secret =
        path.split(|byte| *byte == b'/').any(is_generated) || (is_zapier && path.iter().any(u8::is_ascii_digit));
    is_secret.then(|| {
        let end = text.run(start + path_start, UNLIMITED, in_path);
        start + path_start..text.run_back(end, 3, |byte| b".:".contains(&byte))
    })
}
