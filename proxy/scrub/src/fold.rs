//! A plain view of a text for the finders, and the way back from it to the original.
//!
//! Escapes are decoded, compatibility forms decomposed (NFKD), accents and invisible characters dropped, and every
//! script's digits, dashes and spaces made ASCII. Case stays, because identifiers and tokens are told apart by it.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::char::decompose_compatible;

use crate::placeholder;
use crate::scan::{Scan, alnum, char_at, letter, position};

/// What a placeholder folds to. It is in no word or value, so nothing is found in a placeholder or cued by one.
pub(crate) const PLACEHOLDER: u8 = 0x1A;

/// The zero of each script's decimal digits that NFKD leaves alone.
const ZEROS: [u32; 35] = [
    0x660, 0x6F0, 0x7C0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xB66, 0xBE6, 0xC66, 0xCE6, 0xD66, 0xDE6, 0xE50, 0xED0, 0xF20,
    0x1040, 0x1090, 0x17E0, 0x1810, 0x1946, 0x19D0, 0x1A80, 0x1A90, 0x1B50, 0x1BB0, 0x1C40, 0x1C50, 0xA620, 0xA8D0,
    0xA900, 0xA9D0, 0xAA50, 0xABF0, 0x1E950,
];

const ENTITIES: [(&str, char); 8] = [
    ("&amp;", '&'),
    ("&quot;", '"'),
    ("&apos;", '\''),
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&nbsp;", ' '),
    ("&commat;", '@'),
    ("&shy;", '\u{AD}'),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Escapes {
    Decode,
    KeepPercent,
    Keep,
}

pub(crate) struct Folded<'t> {
    text: Cow<'t, str>,
    changes: Vec<Change>,
    had_escapes: bool,
}

struct Change {
    folded: Range<usize>,
    original: Range<usize>,
}

impl<'t> Folded<'t> {
    pub(crate) fn new(text: &'t str, escapes: Escapes) -> Self {
        let bytes = text.as_bytes();
        let (mut out, mut changes, mut piece) = (String::new(), Vec::<Change>::new(), String::new());
        let (mut next, mut copied, mut path_end, mut had_escapes) = (0, 0, 0, false);
        let is_special = |byte| (byte >= 0x80) | (byte == b'\\') | (byte == b'%') | (byte == b'&') | (byte == b'[');
        while let Some(at) = position(bytes, next, is_special) {
            if at >= path_end && starts_windows_path(bytes, at) {
                path_end = bytes.run(at, 260, |byte| !b"\"'\n ".contains(&byte));
            }
            next = at + unchanged(bytes.tail(at));
            if next > at {
                continue;
            }
            let read = match bytes.at(at) {
                b'[' => bracketed(bytes.tail(at)),
                0x80.. => char_at(text, at).map(|character| (character, character.len_utf8())),
                b'%' if escapes == Escapes::KeepPercent => None,
                _ if escapes == Escapes::Keep => None,
                _ => escape(bytes.tail(at), at < path_end).inspect(|_| had_escapes = true),
            };
            next = at + read.map_or(1, |(_, length)| length);
            let Some((character, _)) = read else { continue };
            piece.clear();
            fold_char(character, &mut piece);
            if piece.as_bytes() == bytes.cut(at, next) {
                continue;
            }
            out.push_str(text.get(copied..at).unwrap_or_default());
            let start = out.len();
            out.push_str(&piece);
            copied = next;
            changes.push(Change { folded: start..out.len(), original: at..next });
        }
        let text = match copied {
            0 => Cow::Borrowed(text),
            _ => Cow::Owned(out + text.get(copied..).unwrap_or_default()),
        };
        Folded { text, changes, had_escapes }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn had_escapes(&self) -> bool {
        self.had_escapes
    }

    /// The part of the original that `span` came from, with whatever was dropped from its end, such as an accent.
    pub(crate) fn original(&self, span: &Range<usize>) -> Range<usize> {
        let last_before = |count: usize| self.changes.get(count.checked_sub(1)?);
        let start = match last_before(self.changes.partition_point(|change| change.folded.start <= span.start)) {
            Some(change) if span.start < change.folded.end => change.original.start,
            Some(change) => change.original.end + (span.start - change.folded.end),
            None => span.start,
        };
        let is_taken = |change: &Change| change.folded.start < span.end || change.folded.end == span.end;
        let end = last_before(self.changes.partition_point(is_taken))
            .map_or(span.end, |change| change.original.end + span.end.saturating_sub(change.folded.end));
        start..end
    }
}

/// The length of the Cyrillic and Chinese characters at the start of `text` that are known to fold to themselves.
fn unchanged(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        length += match text.tail(length) {
            [0xD0, 0x90..=0x98 | 0x9A..=0xB8 | 0xBA..=0xBF, ..] | [0xD1, 0x80..=0x8F, ..] => 2,
            [0xE5..=0xE9, ..] => 3,
            _ => return length,
        };
    }
}

fn fold_char(character: char, out: &mut String) {
    match character {
        '\0'..='\x7F' => out.push(character),
        // As digits, footnote marks and fractions would lengthen the number that they follow.
        '²' | '³' | '¹' | '¼'..='¾' | '⁰'..='⁹' | '™' => out.push('^'),
        _ => decompose_compatible(character, |part| out.extend(plain(part))),
    }
}

fn plain(character: char) -> Option<char> {
    let code = u32::from(character);
    Some(match code {
        // Accents, and Unicode's default-ignorable characters.
        0xAD | 0x300..=0x36F | 0x61C | 0x115F | 0x1160 | 0x17B4 | 0x17B5 | 0x180B..=0x180F | 0x200B..=0x200F => {
            return None;
        }
        0x202A..=0x202E | 0x2060..=0x206F | 0x20E3 | 0xFE00..=0xFE0F | 0xFEFF | 0xE0000..=0xE0FFF => return None,
        0x2D7 | 0x58A | 0x5BE | 0x2010..=0x2015 | 0x2043 | 0x2212 | 0x2796 | 0x2E3A | 0x2E3B | 0x30FC => '-',
        0x85 | 0x2028 | 0x2029 => '\n',
        0x1680 | 0x2800 => ' ',
        0x2018 | 0x2019 | 0x2BC => '\'',
        0x201C..=0x201E | 0xAB | 0xBB | 0x300C | 0x300D => '"',
        0x2044 | 0x2215 => '/',
        0x3002 => '.',
        0x60C | 0x3001 => ',',
        _ if code >= 0x660 && character.is_numeric() => {
            ZEROS.iter().find_map(|zero| char::from_digit(code.wrapping_sub(*zero), 10)).unwrap_or(character)
        }
        _ => character,
    })
}

/// A placeholder, or the `[.]` and `[@]` that keep an address from becoming a link.
fn bracketed(text: &[u8]) -> Option<(char, usize)> {
    match text {
        [_, mark @ (b'.' | b'@'), b']', ..] => Some((char::from(*mark), 3)),
        _ => placeholder::length(text).map(|length| (char::from(PLACEHOLDER), length)),
    }
}

/// In `C:\Users\nancy` and `\Users\tom`, `\n` and `\t` are no escapes.
fn starts_windows_path(text: &[u8], at: usize) -> bool {
    let is_drive = || text.back(at, 1) == b':' && letter(text.back(at, 2)) && !alnum(text.back(at, 3));
    text.at(at) == b'\\' && (is_drive() || ["users", "home", "settings"].iter().any(|name| is_folder(text, at, name)))
}

fn is_folder(text: &[u8], end: usize, name: &str) -> bool {
    text.has_before(end, name) && (text.back(end, name.len() + 1) == b'\\' || text.has_before(end, "and settings"))
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &[u8], in_path: bool) -> Option<(char, usize)> {
    match text.at(0) {
        b'\\' => backslashed(text, in_path),
        b'%' => percent_encoded(text),
        _ if text.at(1) == b'#' => {
            let (start, radix) = if text.has_at(2, "x") { (3, 16) } else { (2, 10) };
            let end = text.run(start, 7, alnum);
            let character = char::from_u32(number(text.cut(start, end), radix)?)?;
            (text.at(end) == b';').then_some((character, end + 1))
        }
        _ => ENTITIES.iter().find(|(name, _)| text.has_at(0, name)).map(|(name, meaning)| (*meaning, name.len())),
    }
}

fn backslashed(text: &[u8], in_path: bool) -> Option<(char, usize)> {
    // JSON inside JSON doubles the backslashes at each level.
    let mark = text.run(0, 8, |byte| byte == b'\\');
    let hex = |from: usize, digits: usize| number(text.get(from..from + digits)?, 16);
    match text.at(mark) {
        // As another kind of quote, it can open and close a string of its own without closing the one around it.
        b'"' => Some(('\'', mark + 1)),
        quoted @ (b'\'' | b'/' | b'@') => Some((char::from(quoted), mark + 1)),
        b'n' | b'r' if !in_path => Some(('\n', mark + 1)),
        b't' if !in_path => Some(('\t', mark + 1)),
        b'x' if !in_path => Some((char::from_u32(hex(mark + 1, 2)?)?, mark + 3)),
        b'u' if text.at(mark + 1) == b'{' => {
            let end = text.run(mark + 2, 6, alnum);
            Some((char::from_u32(number(text.cut(mark + 2, end), 16)?)?, end + 1)).filter(|_| text.at(end) == b'}')
        }
        b'u' => match hex(mark + 1, 4)? {
            high @ 0xD800..=0xDBFF if text.cut(mark + 5, 2 * mark + 6) == text.cut(0, mark + 1) => {
                let low = hex(2 * mark + 6, 4)?.checked_sub(0xDC00).filter(|low| *low < 0x400)?;
                Some((char::from_u32(0x10000 + ((high - 0xD800) << 10) + low)?, 2 * mark + 10))
            }
            code => Some((char::from_u32(code)?, mark + 5)),
        },
        _ => None,
    }
}

fn percent_encoded(text: &[u8]) -> Option<(char, usize)> {
    let (mut bytes, mut at) = ([0; 4], 0);
    for length in 1..=bytes.len() {
        // A URL inside a URL is encoded twice: `%2540`.
        let is_twice = text.has_at(at, "%25") && text.get(at + 3..at + 5).and_then(|hex| number(hex, 16)).is_some();
        let start = at + if is_twice { 3 } else { 1 };
        let byte = number(text.get(start..start + 2).filter(|_| text.at(at) == b'%')?, 16)?;
        *bytes.get_mut(length - 1)? = u8::try_from(byte).ok()?;
        at = start + 2;
        if let Ok(decoded) = str::from_utf8(bytes.cut(0, length)) {
            let character = decoded.chars().next()?;
            return (!character.is_control() || character.is_whitespace()).then_some((character, at));
        }
    }
    None
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.first()?;
    digits.iter().try_fold(0, |sum: u32, byte| Some(sum.checked_mul(radix)? + char::from(*byte).to_digit(radix)?))
}
