//! A value given to a credential's name: in an environment, YAML, JSON, XML, code, a flag or a sentence.

use std::ops::Range;

use super::Lead;
use super::value::{Expect, Value};
use crate::fold::{Escapes, Folded};
use crate::scan::{Scan, digit, letter, space, word};

/// What makes a `key` a credential and not a map's or a cache's.
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "access", "account", "auth", "encryption", "hmac", "license", "licence", "master", "private", "secret",
    "shared", "signing", "app", "application", "client", "subscription", "session", "service", "admin", "consumer",
    "deploy", "storage", "recovery", "preshared", "priv", "aes", "webhook",
];

/// Keys and tokens that open nothing.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "public", "pub", "publishable", "cache", "primary", "foreign", "partition", "sort", "idempotency", "object", "row",
    "routing", "page", "next", "continuation", "pagination", "cancellation", "sync", "resume", "progress", "host",
    "eos", "bos", "pad", "unk", "websocket", "gpg", "dedup", "shard", "lookup", "s3", "map",
];

/// What may follow the keyword in a name without changing what it holds: `SECRET_KEY_BASE`, `PASSWORD_PROD`.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "", "s", "value", "base", "prod", "production", "staging", "dev", "test", "live", "old", "new", "admin", "root",
    "db", "data", "hash", "hex", "b", "string", "confirmation", "code",
];

/// Verbs that join a name to its value in a sentence.
const LINKS: [&str; 17] =
    ["is", "was", "to", "be", "are", "ist", "lautet", "est", "es", "e", "er", "ar", "on", "jest", "je", "adalah", "la"];
/// Words that begin to say which password is meant.
#[rustfmt::skip]
const MODIFIERS: &[&str] = &[
    "for", "of", "on", "in", "at", "from", "that", "which", "i", "we", "you", "he", "she", "they", "it", "i'm", "we're",
    "used", "set", "changed", "reset", "has", "should", "will", "would", "might", "here", "below", "now", "value",
    "fur", "von", "de", "del", "du", "para", "pour", "do", "da", "di", "per", "voor", "van",
];
const UNSPACED_LINKS: [&str; 5] = ["是", "为", "為", "は", "는"];
const MAX_WORDS_TO_LINK: usize = 7;

pub(super) fn find(lead: Lead, text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    let name = Name::read(lead, text, keyword)?;
    assigned(&name, text).or_else(|| told(&name, text))
}

struct Name {
    span: Range<usize>,
    /// What a value must look like when plainly assigned to this name.
    expect: Expect,
    is_pin: bool,
    /// A word such as "pass" or "key", which says little in a sentence.
    is_vague: bool,
}

impl Name {
    fn read(lead: Lead, text: &[u8], keyword: Range<usize>) -> Option<Name> {
        let in_name = |byte| word(byte) || byte == b'-';
        let end = text.run(keyword.end, 16, in_name);
        let mut qualifiers = text.cut(keyword.end, end).split(|byte| !letter(*byte));
        if !qualifiers.all(|qualifier| qualifier.is_in(QUALIFIERS)) {
            return None;
        }
        let start = text.run_back(keyword.start, 48, in_name);
        let written = text.cut(keyword.start, keyword.end);
        let is_compound = text.cut(start, keyword.start).iter().any(u8::is_ascii_alphabetic);
        let is_capitals = !text.cut(start, end).iter().any(u8::is_ascii_lowercase);
        let is_mid_word = letter(text.back(keyword.start, 1)) && !written.at(0).is_ascii_uppercase();
        let previous_end = text.run_back(keyword.start, 1, |byte| b" _-.".contains(&byte));
        let follows = |words: &[&str]| words.iter().any(|word| ends_in_part(text, previous_end, word));
        let is_short = written.is_in(&["pass", "pw", "pin", "psk", "mdp", "auth", "clave"]);
        let is_pin = written.is_in(&["pin"]);

        let expect = match lead {
            // `bypass`, `spin` and `oauth`; `render_pass` and `LED_PIN`.
            _ if is_short && (is_mid_word || follows(&["by", "com", "render", "first", "second", "led", "gpio"])) => {
                return None;
            }
            Lead::Password if written.is_in(&["pass"]) && !is_compound && digit(text.at(end + 2)) => Expect::Token,
            Lead::Password if is_short && !is_pin && !(is_compound && is_capitals) => Expect::UnusualWord,
            Lead::Password => Expect::Password,
            Lead::Secret if is_compound && is_capitals && written.is_in(&["secret"]) => Expect::Password,
            Lead::Secret => Expect::UnusualWord,
            Lead::Token | Lead::Key if follows(HARMLESS) => return None,
            Lead::Key if follows(&["secret"]) => Expect::UnusualWord,
            Lead::Key if follows(SECRET_KEYS) => Expect::Token,
            Lead::Key if is_mid_word => return None,
            Lead::Key => Expect::Random,
            _ => Expect::Token,
        };
        let is_vague =
            (is_short && !is_pin && !written.is_in(&["pw"])) || (lead == Lead::Key && expect == Expect::Random);
        Some(Name { span: start..end, expect, is_pin, is_vague })
    }

    fn judge(&self, text: &[u8], value: &Value, expect: Expect) -> Option<Range<usize>> {
        let written = text.cut(value.span.start, value.span.end);
        let is_secret = match self.is_pin {
            true => (4..=8).contains(&written.len()) && written.iter().all(u8::is_ascii_digit),
            false => value.is_secret(text, expect),
        };
        // A bare `key` that is a hash or a UUID is as likely a cache's as a service's.
        let is_digest = || written.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
        let is_bare_key = text.cut(self.span.start, self.span.end).is_in(&["key"])
            || text.has_before(self.span.end, "keys") && self.is_vague;
        let is_count =
            digit(written.at(0)) && text.word_after(value.span.end).is_in(&["bits", "bytes", "times", "iterations"]);
        (is_secret && !is_count && !(is_bare_key && is_digest())).then(|| value.whole(text))
    }
}

/// Whether `part` is the last word of what ends at `end`, as in `x-api`, `myApi` and `API`.
fn ends_in_part(text: &[u8], end: usize, part: &str) -> bool {
    text.has_before(end, part)
        && (!letter(text.back(end, part.len() + 1)) || text.back(end, part.len()).is_ascii_uppercase())
}

fn assigned(name: &Name, text: &[u8]) -> Option<Range<usize>> {
    let closed = text.run(name.span.end, 3, |byte| b"\"'`]*".contains(&byte));
    let mark = text.run(closed, 24, space);
    let is_flag = text.at(name.span.start) == b'-';
    let is_quoted_name = b"\"'".contains(&text.at(name.span.end));
    let after = match (text.at(mark), text.at(mark + 1)) {
        (b':', b':') | (b'=', b'=') => return None,
        (b':', b'=') | (b'=', b'>') => mark + 2,
        (b':' | b'=', _) => mark + 1,
        (b'>', _) if text.back(name.span.start, 1) == b'<' && text.cut(mark, mark + 256).holds("</") => mark + 1,
        // `setPassword("…")` and `put("password", "…")`.
        (b'(', b'"' | b'\'') if mark == closed => mark + 1,
        (b',', _) if is_quoted_name && text.back(name.span.start, 2) == b'(' => mark + 1,
        _ if is_flag && mark > closed && text.at(mark) != b'-' => mark,
        _ => return paired(name, text, mark),
    };
    let start = text.run(after, 24, space);
    let start = if text.has_at(after, "** ") { after + 3 } else { start };
    // A type stands between a name and its value: `password: str = "…"`.
    let type_end = text.run(start, 16, |byte| letter(byte) || byte == b'&');
    let start = if text.has_at(type_end, " = \"") { type_end + 3 } else { start };
    let start = start + usize::from(text.has_at(start, "b\"") || text.has_at(start, "b'"));
    if matches!(text.at(start), b'\r' | b'\n') && text.at(mark) == b':' {
        return on_next_line(name, text, start);
    }
    let value = Value::read(text, start)?;

    // A plain word is a value where the syntax leaves no doubt, and otherwise the start of a sentence or a variable.
    let is_tight = start == after && mark == closed && b"=>".contains(&text.at(mark));
    let is_argument = b",)".contains(&text.at(value.span.end)) && text.back(name.span.start, 1) != b';';
    let ends_line = matches!(text.at(text.run(value.span.end, 8, space)), 0 | b'\n' | b'\r' | b'#');
    let is_last = ends_line && (text.at(mark) == b':' || is_flag);
    let is_certain = (value.is_quoted() && text.at(mark) != b',') || (is_tight && !is_argument) || is_last;
    let expect = match name.expect {
        _ if !is_certain => doubtful(name.expect),
        Expect::UnusualWord if is_tight && text.has_before(name.span.end, "secret") && !is_flag => Expect::Password,
        expect => expect,
    };
    name.judge(text, &value, expect)
}

fn on_next_line(name: &Name, text: &[u8], from: usize) -> Option<Range<usize>> {
    let value = Value::read(text, text.run(from, 24, |byte| byte.is_ascii_whitespace()))?;
    let is_alone =
        matches!(text.at(value.span.end), 0 | b'\r' | b'\n') && !text.cut(from, value.span.end).contains(&b'=');
    name.judge(text, &value, doubtful(name.expect)).filter(|_| is_alone)
}

/// A name and its value in fields of their own: `name: DB_PASSWORD`, then `value: …`.
fn paired(name: &Name, text: &[u8], from: usize) -> Option<Range<usize>> {
    let field = text.run(from, 32, |byte| byte.is_ascii_whitespace() || b",\"".contains(&byte));
    let mark = text.run(field + "value".len(), 1, |byte| byte == b'"');
    if !text.has_at(field, "value") || !b":=".contains(&text.at(mark)) {
        return None;
    }
    name.judge(text, &Value::read(text, text.run(mark + 1, 4, space))?, name.expect)
}

/// "The password for staging is …", "use token …".
fn told(name: &Name, text: &[u8]) -> Option<Range<usize>> {
    let expect = if name.is_vague { Expect::Random } else { doubtful(name.expect) };
    let mut at = name.span.end;
    if text.at(at) >= 0x80 {
        let link = UNSPACED_LINKS.iter().find_map(|link| {
            let link = Folded::new(link, Escapes::Keep);
            text.has_at(at, link.text()).then(|| link.text().len())
        })?;
        return name.judge(text, &Value::read(text, text.run(at + link, 2, |byte| b" :".contains(&byte)))?, expect);
    }
    let is_mine = text.word_before(name.span.start).is_in(&["my"]) && name.expect == Expect::Password;
    let mut is_linked = text.has_at(at, "'s ");
    at += if is_linked { 2 } else { 0 };
    for words in 0..=MAX_WORDS_TO_LINK {
        let start = Some(text.run(at, 2, space)).filter(|start| *start > at)?;
        if words == 0 || is_linked {
            let value = Value::read(text, start)?;
            let ends_clause = matches!(text.at(value.span.end), 0 | b'.' | b',' | b'\n')
                || text.word_after(value.span.end).is_in(&["and", "but"]);
            let is_announced = words == 1 && is_linked && (is_mine || text.back(at, 1) == b':');
            let is_certain =
                value.is_quoted() && (is_linked || text.at(start) == b'\'') || (is_announced && ends_clause);
            let expect = match expect {
                // "Secret" is also an adjective, and plurals head titles.
                _ if !is_linked
                    && (name.expect != Expect::Password || text.has_before(name.span.end, "s"))
                    && value.span.len() < 16 =>
                {
                    Expect::Random
                }
                Expect::UnusualWord if is_certain && name.expect == Expect::Password => Expect::Password,
                // Far from its name, or with no verb, a short id is not enough: "the token for job a1b2c3d4".
                Expect::Token if (!is_linked || words > 2) && value.span.len() < 16 => Expect::Random,
                _ => expect,
            };
            if let Some(secret) = name.judge(text, &value, expect) {
                return Some(secret);
            }
        }
        at = text.run(start, 40, |byte| byte > b' ');
        let (word, last) = (text.cut(start, at), text.back(at, 1));
        if b".,;?!".contains(&last) || (name.is_pin && words > 0) {
            return None;
        }
        let is_far_to =
            word.is_in(&["to", "on"]) && words > 0 && !text.word_before(start).is_in(&["set", "changed", "reset"]);
        is_linked = (word.is_in(&LINKS) && !is_far_to)
            || last == b':'
            || word == b"-"
            // "The credentials are admin / …".
            || word == b"/"
            || (is_linked && text.has_at(at, " / "))
            || (is_linked && word.is_in(&["now", "still", "just", "currently", "actually"]));
        // In "the password policy is …" the subject is no longer the password.
        if words == 0 && !is_linked && word.is_ascii() && letter(word.at(0)) && !word.is_in(MODIFIERS) {
            return None;
        }
        // After "is stored" the rest of the sentence is about something else.
        if !is_linked
            && text.word_before(start).is_in(&["is", "are", "was", "be"])
            && !word.is_in(&["set", "changed", "reset"])
        {
            return None;
        }
    }
    None
}

fn doubtful(expect: Expect) -> Expect {
    if expect == Expect::Password { Expect::UnusualWord } else { expect }
}
