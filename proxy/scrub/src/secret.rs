//! Credentials, by their own form ([`token`]), by their place in a URL ([`url`]), or by what leads up to them.

mod assignment;
pub(crate) mod token;
pub(crate) mod url;
mod value;

use std::ops::Range;

use crate::scan::{Scan, UNLIMITED, alnum, letter, space, word};
use value::{Expect, Value};

/// What a keyword promises about the text after it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lead {
    Password,
    Secret,
    Token,
    Key,
    /// `Authorization`, or one of its schemes.
    Scheme,
    Cookie,
    /// A flag or a clause that takes a password in some commands.
    Command,
    KeyBlock,
}

/// The credential that `keyword` leads up to.
pub(crate) fn after(lead: Lead, text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    match lead {
        Lead::Password | Lead::Secret | Lead::Token | Lead::Key => assignment::find(lead, text, keyword),
        Lead::Scheme => authorization(text, keyword),
        Lead::Cookie => cookies(text, keyword.end),
        Lead::Command => argument(text, keyword),
        Lead::KeyBlock => key_block(text, keyword),
    }
}

fn authorization(text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    let is_header = text.back(keyword.end, 1) != b' ';
    let mut start = text.run(keyword.end, 6, |byte| space(byte) || (is_header && b"\"':=,]>".contains(&byte)));
    let mut scheme = text.cut(keyword.start, keyword.end - 1);
    if is_header {
        if !text.cut(keyword.end, start).iter().any(|byte| b":=,".contains(byte)) {
            return None;
        }
        let scheme_end = text.run(start, 16, |byte| letter(byte) || byte == b'-');
        if text.at(scheme_end) == b' ' {
            (scheme, start) = (text.cut(start, scheme_end), text.run(scheme_end, 4, space));
        }
    }
    let value = Value::read(text, start)?;
    let written = text.cut(value.span.start, value.span.end);
    let is_secret = match scheme.is_in(&["basic"]) {
        true => is_basic_pair(written),
        false => value.is_secret(text, if is_header { Expect::Token } else { Expect::Random }),
    };
    is_secret.then(|| value.whole(text))
}

/// Whether this is the base64 of printable text with a colon in it, as RFC 7617 has it.
fn is_basic_pair(encoded: &[u8]) -> bool {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let (mut bits, mut held, mut decoded) = (0_usize, 0, Vec::new());
    for byte in encoded.iter().take_while(|byte| **byte != b'=') {
        let Some(sextet) = memchr::memchr(*byte, ALPHABET) else { return false };
        (bits, held) = (bits << 6 | sextet, held + 6);
        if held >= 8 {
            held -= 8;
            decoded.push((bits >> held) as u8);
        }
    }
    let is_pair = str::from_utf8(&decoded).is_ok_and(|pair| pair.contains(':') && !pair.contains(char::is_control));
    (encoded.len() >= 8 && is_pair) || value::is_random(encoded)
}

/// A `Cookie` or `Set-Cookie` header, from its first long value to its last.
fn cookies(text: &[u8], keyword_end: usize) -> Option<Range<usize>> {
    const MAX_PLAIN_COOKIES: usize = 8;
    let mut at = text.run(keyword_end, 6, |byte| b"\"':= ".contains(&byte));
    let (mut found, mut plain) = (None::<Range<usize>>, 0);
    while plain < MAX_PLAIN_COOKIES && at > keyword_end {
        let name_end = text.run(at, 64, |byte| word(byte) || b"-.".contains(&byte));
        let Some(value) = Value::read(text, name_end + 1).filter(|_| text.at(name_end) == b'=') else { break };
        if value.is_secret(text, Expect::Token) && !text.cut(at, name_end).is_in(&["domain", "path", "expires"]) {
            let span = value.whole(text);
            at = span.end;
            found = Some(found.map_or(span.start, |found| found.start)..span.end);
        } else {
            (at, plain) = (value.span.end, plain + 1);
        }
        if text.at(at) != b';' {
            break;
        }
        at = text.run(at + 1, 2, space);
    }
    found
}

/// `mysql -pSECRET`, `sshpass -p SECRET`, `curl -u name:SECRET`, `IDENTIFIED BY 'SECRET'`.
fn argument(text: &[u8], flag: Range<usize>) -> Option<Range<usize>> {
    let line = text.cut(text.run_back(flag.start, 120, |byte| byte != b'\n'), flag.start);
    let runs = |commands: &[&str]| commands.iter().any(|command| line.holds(command));
    let mut start = text.run(flag.end, 1, |byte| b" =".contains(&byte));
    let is_attached = start == flag.end;
    match text.cut(flag.start, flag.end) {
        b" -p" if is_attached && runs(&["mysql", "mariadb", "sshpass"]) => {}
        b" -p" if !is_attached && runs(&["sshpass", " login", "mongo"]) && !runs(&[" ssh ", "docker run"]) => {}
        b" -P" if runs(&["sqlcmd", "mosquitto"]) => {}
        b" -a " if runs(&["redis-cli"]) => {}
        b" -u" | b" --user" if runs(&["curl", "wget"]) || (!is_attached && text.at(flag.start + 2) == b'-') => {
            let name_end = text.run(start, 64, |byte| word(byte) || b"'\".-@".contains(&byte));
            start = Some(name_end + 1).filter(|_| text.at(name_end) == b':' && letter(text.at(start + 1)))?;
        }
        [b'i' | b'I', ..] if text.at(start) == b'\'' => {}
        _ => return None,
    }
    let value = Value::read(text, start)?;
    value.is_secret(text, Expect::Password).then(|| value.whole(text))
}

/// A private key, from its first line to its last or to where its body stops. A header alone is talk about keys.
fn key_block(text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    let is_base64 = |byte| alnum(byte) || b"+/=".contains(&byte);
    let label = text.run_back(keyword.start, 32, |byte| alnum(byte) || byte == b' ');
    let is_putty = text.has_at(keyword.start, "putty");
    if !is_putty && !text.cut(label, keyword.start).holds("begin") {
        return None;
    }
    let start = if is_putty { keyword.start } else { text.run_back(label, 5, |byte| byte == b'-') };
    // Headers such as `Proc-Type` may come before the body.
    let head = text.cut(keyword.end, keyword.end + 256);
    let mut pieces = head.split(|byte| !is_base64(*byte)).scan(keyword.end, |at, piece| {
        *at += piece.len() + 1;
        Some((*at - piece.len() - 1, piece))
    });
    let is_body = |piece: &[u8]| value::is_random(piece) || (piece.len() >= 16 && piece.starts_with(b"MI"));
    let (mut at, _) =
        pieces.find(|(_, piece)| *piece == b"END" || is_body(piece)).filter(|(_, piece)| piece.len() > 3)?;
    let mut end = at;
    loop {
        // Lines may be indented, quoted or joined in code.
        let line = text.run(at, 64, |byte| byte.is_ascii_whitespace() || b"\"'\\,#>.".contains(&byte));
        let line = if text.has_at(line, "+ ") { text.run(line + 1, 8, |byte| b" \"'".contains(&byte)) } else { line };
        if text.has_at(line, "-----end") {
            let label_end = text.run(line + 5, 48, |byte| alnum(byte) || byte == b' ');
            return Some(start..text.run(label_end, 5, |byte| byte == b'-'));
        }
        if is_putty && text.has_at(line, "private-") {
            at = text.run(line, 96, |byte| byte != b'\n');
            end = at;
            continue;
        }
        at = text.run(line, UNLIMITED, is_base64);
        let is_last_line = b"-=".contains(&text.at(text.run(at, 64, |byte| byte.is_ascii_whitespace())));
        if at == line || (at - line < 16 && !is_last_line && text.back(at, 1) != b'=' && !is_putty) {
            return Some(start..end);
        }
        end = at;
    }
}
