//! E-mail addresses, with `@` or with it spelled out.

use std::ops::Range;

use crate::scan::{Scan, alnum, char_at, char_before, digit, in_word, space, unspaced};
use crate::{Finds, Kind};

/// RFC 5321 §4.5.3.1 allows 64 bytes before the `@` and 255 after; folding can lengthen other scripts.
const MAX_PART: usize = 256;

const DOTS: [&str; 11] =
    ["[dot]", "(dot)", "{dot}", "<dot>", "[ dot ]", "( dot )", "(.)", "_dot_", "-dot-", "[punto]", "(punto)"];

/// `logo@2x.png` and `getty@tty1.service` have an address's shape. None of these is a top-level domain.
#[rustfmt::skip]
const FILE_ENDINGS: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "svg", "webp", "js", "ts", "css", "json", "yaml", "yml", "toml", "txt", "html",
    "service", "socket", "timer", "tgz", "gz", "lock",
];

/// "Ana at gmail.com" is an address, though "hosted at example.com" is not.
const MAIL_HOSTS: [&str; 9] =
    ["gmail.", "hotmail.", "outlook.", "yahoo.", "icloud.", "protonmail.", "proton.", "gmx.", "fastmail."];

#[rustfmt::skip]
const NOT_MAILBOXES: &[&str] = &[
    "look", "looking", "looked", "is", "are", "it", "them", "this", "that", "be", "was", "and", "or", "not",
    "hosted", "available", "found", "lives", "works", "work", "account", "address", "mail", "email", "us", "me",
];

pub(crate) fn find(text: &str, finds: &mut Finds) {
    for at in memchr::memchr_iter(b'@', text.as_bytes()) {
        finds.extend(Kind::Email, with_sign(text, at));
    }
}

/// The address around an `at` in brackets or between spaces.
pub(crate) fn spelled_out(text: &str, at: Range<usize>) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let (mailbox_end, domain_start) = (bytes.run_back(at.start, 2, space), bytes.run(at.end, 2, space));
    let domain = domain(text, domain_start, true)?;
    let start = mailbox(text, mailbox_end, true)?;
    let is_bracketed = b"[({<".contains(&bytes.at(at.start));
    // "ana.ruiz at example.com", but not "node.js at nodejs.org".
    let last_part = bytes.run_back(mailbox_end, 32, alnum);
    let is_full_name = !bytes.has_before(domain.end, ".rs")
        && !bytes.has_before(domain.end, ".py")
        && bytes.back(last_part, 1) == b'.'
        && last_part > start + 1
        && mailbox_end - last_part > 2
        && !has_common_ending(bytes, mailbox_end)
        && !bytes.cut(last_part, mailbox_end).is_in(FILE_ENDINGS)
        && has_common_ending(bytes, domain.end)
        && bytes.at(domain.end) != b'/'
        && !b":(".contains(&bytes.at(domain.end));
    let is_shouted = bytes.cut(at.start, at.end) == b" AT " && has_common_ending(bytes, domain.end);
    let is_address = is_bracketed
        || ((domain.is_spelled_out
            || is_full_name
            || is_shouted
            || MAIL_HOSTS.iter().any(|host| bytes.has_at(domain_start, host)))
            && !bytes.cut(start, mailbox_end).is_in(NOT_MAILBOXES)
            && !bytes.word_after(domain_start).is_in(&["the", "a", "each", "every"]));
    is_address.then_some(start..domain.end)
}

fn with_sign(text: &str, at: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let is_spaced = space(bytes.back(at, 1)) && space(bytes.at(at + 1));
    let (mailbox_end, domain_start) = (at - usize::from(is_spaced), at + 1 + usize::from(is_spaced));
    let end = domain(text, domain_start, false)?.end;
    // With spaces it may be a matrix product or a pattern binding: `x @ self.weight`.
    if is_spaced && !has_common_ending(bytes, end) {
        return None;
    }
    let start = mailbox(text, mailbox_end, false)?;
    let authority = bytes.run_back(start, MAX_PART, |byte| byte.is_ascii_graphic() && !b"/?&,\"".contains(&byte));
    let is_in_url = bytes.has_before(authority, "://");
    let is_call = bytes.at(end) == b'(' && !has_common_ending(bytes, end);
    (!is_in_url && !is_call && bytes.cut(start, at) != b"git").then_some(start..end)
}

fn has_common_ending(text: &[u8], end: usize) -> bool {
    let ending = text.cut(text.run_back(end, 8, alnum), end);
    ending.len() == 2 || ending.is_in(&["com", "org", "net", "edu", "gov", "info", "biz", "dev", "example"])
}

/// Where the mailbox that ends at `end` begins.
fn mailbox(text: &str, end: usize, spelled_out: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    if bytes.back(end, 1) == b'"' {
        let inside = bytes.run_back(end - 1, 64, |byte| !b"\"\n".contains(&byte));
        return (bytes.back(inside, 1) == b'"' && inside + 1 < end).then(|| inside - 1);
    }
    // In Chinese or Japanese the sentence runs up to the address without a space.
    let is_unspaced = unspaced(char_before(text, end)?);
    let mut start = end;
    while let Some(character) = char_before(text, start).filter(|_| end - start < MAX_PART) {
        if (in_word(character) && (is_unspaced || !unspaced(character))) || "._+-'%".contains(character) {
            start -= character.len_utf8();
        } else if let Some(before) = spelled_out.then(|| dot_before(bytes, start)).flatten() {
            start = before;
        } else {
            break;
        }
    }
    Some(bytes.run(start, end - start, |byte| b".+-'%".contains(&byte))).filter(|start| *start < end)
}

struct Domain {
    end: usize,
    is_spelled_out: bool,
}

fn domain(text: &str, start: usize, spelled_out: bool) -> Option<Domain> {
    let bytes = text.as_bytes();
    let (mut at, mut found, mut is_spelled_out) = (start, None, false);
    // `react@18.2.0-canary.next` is a version.
    let first_end = bytes.run(start + usize::from(bytes.at(start) == b'v'), 8, digit);
    if digit(bytes.back(first_end, 1)) && bytes.at(first_end) == b'.' && digit(bytes.at(first_end + 1)) {
        return None;
    }
    while at - start < MAX_PART {
        let is_unspaced = char_at(text, at).is_some_and(unspaced);
        let in_label = |character: char| (in_word(character) && unspaced(character) == is_unspaced) || character == '-';
        let length: usize = text.get(at..)?.chars().take(64).take_while(|c| in_label(*c)).map(char::len_utf8).sum();
        let label = bytes.cut(at, at + length);
        let name = label.cut(0, label.run(0, length, |byte| label.has_at(0, "xn--") || !(byte == b'-' || digit(byte))));
        // After `.com`, an ideographic full stop ends the sentence.
        if length == 0 || (is_unspaced && found.is_some()) {
            break;
        }
        if at > start && name.len() >= 2 {
            if !name.is_in(FILE_ENDINGS) {
                found = Some(Domain { end: at + name.len(), is_spelled_out });
            } else if bytes.at(at + length) != b'.' {
                break;
            }
        }
        at += length;
        if bytes.at(at) == b'.' {
            at += 1;
        } else if let Some(after) = dot_after(bytes, at, spelled_out) {
            (at, is_spelled_out) = (after, true);
        } else {
            break;
        }
    }
    found
}

fn dot_after(text: &[u8], at: usize, bare_word: bool) -> Option<usize> {
    let start = text.run(at, 1, space);
    let bracketed = DOTS.iter().find(|dot| text.has_at(start, dot)).map(|dot| text.run(start + dot.len(), 1, space));
    let bare = || [" dot ", " punto "].iter().find(|dot| bare_word && text.has_at(at, dot)).map(|dot| at + dot.len());
    bracketed.or_else(bare)
}

fn dot_before(text: &[u8], at: usize) -> Option<usize> {
    let end = text.run_back(at, 1, space);
    let dot = DOTS.iter().chain(&[" dot"]).find(|dot| text.has_before(end, dot))?;
    Some(text.run_back(end - dot.len(), 1, space))
}
