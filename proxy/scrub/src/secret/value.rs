//! Reads the value that follows a credential's name, and tells a secret from a stand-in, code or prose.

use std::ops::Range;

use crate::fold::PLACEHOLDER;
use crate::scan::{Scan, UNLIMITED, alnum, digit, letter, word};

/// A value is judged by this many of its first bytes, so that one that is passed over costs a bounded time.
const JUDGED: usize = 96;

/// Parts of what people write where the secret would go.
#[rustfmt::skip]
const STAND_INS: &[&str] = &[
    "your", "xxxx", "****", "...", "redacted", "placeholder", "changeme", "change_me", "change-me", "replace",
    "insert", "_here", "-here", "masked", "••",
];

/// Words that follow `password:` in schemas, code and lists of requirements.
#[rustfmt::skip]
const PLAIN_WORDS: &[&str] = &[
    "password", "passwd", "pass", "pwd", "passphrase", "secret", "token", "key", "value", "string", "text", "bytes",
    "bool", "boolean", "number", "integer", "varchar", "char", "object", "true", "false", "null", "none", "nil",
    "undefined", "empty", "blank", "optional", "default", "unset", "hidden", "unknown", "todo", "test", "example",
    "dummy", "fake", "sample", "self", "this", "that", "same", "wrong", "incorrect", "invalid", "valid", "correct",
    "weak", "strong", "short", "long", "secure", "insecure", "safe", "fine", "gone", "lost", "stolen", "reset",
    "mandatory", "never", "always", "auto", "prompt", "input", "plain", "plaintext", "hash", "file", "stdin", "vault",
    "keyring", "keychain", "include", "omit", "inherit", "random", "ready", "okay", "done", "here", "there", "below",
    "above", "private", "public", "different", "error", "failure", "success", "mismatch", "forgotten", "from", "with",
    "bcrypt", "scrypt", "mypassword", "mysecret", "foobar", "name", "data", "await", "async", "write", "read",
    "minimum", "maximum", "opaque", "argon", "ephemeral", "temporary", "static", "dynamic", "unique", "manual",
    "external",
];

/// Names of algorithms, encodings and types, which have digits without being secrets.
#[rustfmt::skip]
const TECHNICAL: &[&str] = &[
    "sha", "md", "aes", "rsa", "utf", "base", "argon", "pbkdf", "hs", "rs", "es", "ps", "ed", "x", "p", "v", "u", "i",
    "f", "int", "uint", "pkcs", "oauth", "tls", "tlsv", "http", "rfc", "iso", "blake", "chacha", "poly", "secp",
    "curve", "fido", "ipv", "crc", "k", "s", "ec", "sec", "hmac", "wpa", "float", "bytes", "nistp",
];

/// How much like a secret a value must look, given how surely its context promised one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expect {
    /// Any word that is no stand-in: `DB_PASSWORD=swordfish`.
    Password,
    /// More than a word: "the password is hunter2".
    UnusualWord,
    /// Eight or more letters and digits.
    Token,
    /// Long and generated.
    Random,
}

pub(super) struct Value {
    pub(super) span: Range<usize>,
    quote: Option<u8>,
}

impl Value {
    pub(super) fn read(text: &[u8], at: usize) -> Option<Value> {
        let quote = Some(text.at(at)).filter(|mark| b"\"'`".contains(mark));
        let start = at + usize::from(quote.is_some());
        let mut value = Value { span: start..start, quote };
        value.span.end = value.end(text, JUDGED);
        // An apostrophe, or the quote that closes `"Password: "`.
        if quote.is_some_and(|quote| text.at(value.span.end) != quote) && value.span.len() < JUDGED - 4 {
            value.quote = None;
            value.span.end = value.end(text, JUDGED);
        }
        (!value.span.is_empty()).then_some(value)
    }

    pub(super) fn is_quoted(&self) -> bool {
        matches!(self.quote, Some(b'"' | b'\''))
    }

    /// The value however long it is.
    pub(super) fn whole(&self, text: &[u8]) -> Range<usize> {
        self.span.start..self.end(text, UNLIMITED)
    }

    pub(super) fn is_secret(&self, text: &[u8], expect: Expect) -> bool {
        let value = text.cut(self.span.start, self.span.end);
        let is_called = text.at(self.span.end) == b'(';
        fits(value, expect) && (self.is_quoted() || !(is_called || is_code(value))) && !is_stand_in(value)
    }

    fn end(&self, text: &[u8], limit: usize) -> usize {
        let start = self.span.start;
        if let Some(quote) = self.quote {
            return text.run(start, limit, |byte| byte != quote && byte != b'\n');
        }
        // Chinese and Japanese go on without a space; a lone accented letter is part of the value.
        let in_value = |byte| byte > b' ' && !b"\"'`".contains(&byte) && !(0xE0..0xF0).contains(&byte);
        let mut end = start;
        while end - start < limit && in_value(text.at(end)) && !starts_next_field(text, end) {
            end += 1;
        }
        let has_opener = text.cut(start, end).iter().any(|byte| b"([{<".contains(byte));
        text.run_back(end, end - start, |byte| b".,;:?".contains(&byte) || (!has_opener && b")]}>".contains(&byte)))
    }
}

/// `;Database=`, `&user=`, `,port:` and `</password>`.
fn starts_next_field(text: &[u8], at: usize) -> bool {
    match text.at(at) {
        b';' | b'&' | b',' => {
            let name_end =
                text.run(at + 1, 32, |byte| word(byte) || byte == b'-' || (byte == b' ' && text.at(at) == b';'));
            name_end > at + 1 && text.at(name_end) == b'='
        }
        b'<' => text.at(at + 1) == b'/',
        _ => false,
    }
}

pub(super) fn fits(value: &[u8], expect: Expect) -> bool {
    let (letters, digits) = (value.count(u8::is_ascii_alphabetic), value.count(u8::is_ascii_digit));
    // In prose the other marks are emphasis, links and sums.
    let has_symbol = value.iter().any(|byte| b"!@#$%^".contains(byte));
    if let [b'*', inside @ .., b'*'] | [b'_', inside @ .., b'_'] = value {
        return fits(inside, expect);
    }
    if value.contains(&b' ') {
        return expect == Expect::Password && is_passphrase(value);
    }
    match expect {
        Expect::Password => value.len() >= 4 && (fits(value, Expect::UnusualWord) || !is_name(value)),
        Expect::UnusualWord => {
            let is_mixed = letters > 0 && (digits > 0 || has_symbol) && !is_technical(value) && !is_constant(value);
            let is_dice_words = !value.holds("secret")
                && !value.holds("pass")
                && value.split(|byte| *byte == b'-').filter(|part| part.len() >= 4).count() >= 4;
            let is_exclaimed = digits == 0 && value.ends_with(b"!") && !value.at(0).is_ascii_uppercase();
            value.len() >= 6
                && ((is_mixed && !(is_exclaimed && letters + 1 == value.len()))
                    || digits == value.len()
                    || is_dice_words
                    || is_jumbled(value))
        }
        Expect::Token => {
            let is_unbroken = value.len() >= 24 && value.iter().all(u8::is_ascii_lowercase);
            let is_mixed = letters > 0 && (digits >= 2 || (digits > 0 && !value.contains(&b'_')));
            (value.len() >= 8 && is_mixed && !is_technical(value) && !is_constant(value))
                || is_random(value)
                || is_unbroken
        }
        Expect::Random => is_random(value),
    }
}

/// Whether this looks generated: long, and changing between digits and cases more often than names do.
pub(super) fn is_random(value: &[u8]) -> bool {
    let changes = value.windows(2).filter(|pair| alnum(pair.at(0)) && alnum(pair.at(1)));
    let digit_changes = changes.filter(|pair| digit(pair.at(0)) != digit(pair.at(1))).count();
    value.len() >= 16 && !is_technical(value) && (digit_changes >= 4 || is_jumbled(value))
}

/// Capitals that come too often for `camelCase`.
pub(super) fn is_jumbled(value: &[u8]) -> bool {
    let rises = value.windows(2).filter(|pair| pair.at(0).is_ascii_lowercase() && pair.at(1).is_ascii_uppercase());
    let (capitals, letters) = (value.count(u8::is_ascii_uppercase), value.count(u8::is_ascii_alphabetic));
    let rises = rises.count();
    rises >= 2 && capitals * 3 > letters && rises * 10 >= letters
}

pub(super) fn is_stand_in(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        name.iter().all(|byte| word(*byte)) && (is_constant(name) || !name.iter().any(u8::is_ascii_digit))
    };
    let is_template = match value {
        [b'$', b'{' | b'(', ..] | [b'{' | b'%' | b'#', b'{' | b'(', ..] | [b'%', b'A'..=b'Z', .., b'%'] => true,
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'(', .., b')'] => true,
        [b'<' | b'{' | b'[' | b'(', rest @ ..] => rest.iter().all(|byte| letter(*byte) || b"_-".contains(byte)),
        [b'@', b'_', ..] => true,
        [b'$', name @ ..] => is_variable(name.cut(0, name.run(0, JUDGED, |byte| !b"-[/.:".contains(&byte)))),
        [b'%' | b':' | b'@' | b'!', name @ ..] => name.iter().all(|byte| letter(*byte) || *byte == b'_'),
        _ => false,
    };
    let is_place =
        ["/", "./", "../", "~/", "arn:", "vault:", "env:", "file:"].iter().any(|start| value.has_at(0, start));
    is_template
        || (is_place && (value.at(0) != b'/' || !is_jumbled(value)))
        || value.contains(&PLACEHOLDER)
        || value.iter().all(|byte| *byte == value.at(0))
        || value.holds("://")
        || value.holds("${")
        || value.holds("](")
        || STAND_INS.iter().any(|part| value.holds(part) && (part.len() > 4 || !is_jumbled(value)))
}

/// `get_token()`, `os.environ[`, `Option<String>`, `config.db.password`, `&str`, `Token::Eof`.
fn is_code(value: &[u8]) -> bool {
    let start = value.run(0, 2, |byte| b"&*!".contains(&byte));
    let path_end = value.run(start, JUDGED, |byte| word(byte) || b".:".contains(&byte));
    let path = value.cut(start, path_end);
    let has_word = path.split(|byte| !byte.is_ascii_lowercase()).any(|letters| letters.len() >= 6);
    let is_wordy = !path.is_empty() && !digit(path.at(0)) && !is_jumbled(path) && path.count(u8::is_ascii_digit) <= 3;
    let is_type = [&b"Key"[..], b"Token", b"Types"].iter().any(|ending| path.ends_with(ending));
    let is_member = has_word && (value.at(path_end) == b'(' && path.iter().any(|byte| b"._".contains(byte)));
    if (is_type && has_word) || is_member || path.starts_with(b"base64.") {
        return true;
    }
    let is_qualified = path.contains(&b'.') || path.holds("::");
    let rest = value.tail(path_end);
    let is_closed = rest.len() == 1 || rest.iter().any(|byte| b")]>}".contains(byte));
    let is_plain_call = rest.iter().all(|byte| !b"@#%^~".contains(byte)) && !alnum(rest.back(rest.len(), 1));
    match rest.at(0) {
        _ if value.starts_with(b"&[") || value.starts_with(b"[u8") => true,
        b'(' | b'[' | b'<' | b'{' => {
            is_wordy
                && (is_qualified
                    || (path.contains(&b'_') && !path.iter().any(u8::is_ascii_uppercase))
                    || (is_closed && is_plain_call)
                    || !value.iter().any(u8::is_ascii_digit))
        }
        b'!' => is_wordy && b"([".contains(&rest.at(1)),
        b'-' => is_wordy && rest.at(1) == b'>',
        0 => {
            is_wordy
                && ((is_qualified
                    && (letter(path.back(path.len(), 1))
                        || path.iter().any(u8::is_ascii_uppercase) && path.at(0).is_ascii_lowercase()))
                    || path.holds("::")
                    || (start > 0 && is_technical(path)))
        }
        _ => false,
    }
}

/// A word of the language, a type or a variable rather than somebody's choice of password.
fn is_name(value: &[u8]) -> bool {
    let is_inflected =
        ["ed", "ing", "ly", "ble", "tion", "ive", "less"].iter().any(|end| value.has_before(value.len(), end));
    let is_identifier = value.iter().all(|byte| letter(*byte) || b"_-".contains(byte));
    let names_secret = ["pass", "secret", "token", "key", "pwd", "cred", "str"].iter().any(|part| value.holds(part));
    let has_parts = value.iter().skip(1).any(|byte| byte.is_ascii_uppercase() || b"_-".contains(byte));
    value.is_in(PLAIN_WORDS)
        || value.strip_suffix(b"s").is_some_and(|singular| singular.is_in(PLAIN_WORDS))
        || !value.iter().any(|byte| alnum(*byte))
        || is_constant(value)
        || (is_identifier && (is_inflected || (has_parts && (names_secret || value.contains(&b'_')))))
        || (value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic) && is_technical(value))
}

/// `DB_PASSWORD`: the name of a variable.
fn is_constant(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_uppercase() || digit(*byte) || *byte == b'_')
        && value.count(u8::is_ascii_digit) <= 2
        && (value.contains(&b'_') || !value.iter().any(u8::is_ascii_digit))
}

/// `base64-encoded`, `AES-256-GCM`, `argon2id`, `32-byte`, `Sha256`.
fn is_technical(value: &[u8]) -> bool {
    let is_timestamp = value.at(4) == b'-' && value.at(7) == b'-' && value.cut(0, 4).iter().all(u8::is_ascii_digit);
    let is_adjective =
        ["-based", "-only", "-native", "-backed", "-encoded", "-style", "-like", "-specific", "-compatible"]
            .iter()
            .any(|end| value.has_before(value.len(), end));
    let is_path = value.contains(&b'/')
        && value.split(|byte| b"/-_".contains(byte)).all(|part| {
            let stem_end = part.run(0, JUDGED, |byte| byte.is_ascii_lowercase());
            part.run(stem_end, 3, digit) == part.len()
        });
    is_timestamp
        || is_adjective
        || is_path
        || value.split(|byte| b"-_/.:+".contains(byte)).all(|part| {
            let stem_end = part.run(0, JUDGED, letter);
            let number_end = part.run(stem_end, 5, digit);
            let (stem, rest) = (part.cut(0, stem_end), part.tail(number_end));
            let is_word = |word: &[u8]| word.iter().all(u8::is_ascii_alphabetic) && !is_jumbled(word);
            let is_suffix =
                |rest: &[u8]| (rest.len() <= 3 && is_word(rest)) || rest.is_in(&["bits", "byte", "bytes", "chars"]);
            match (stem.is_empty(), number_end - stem_end) {
                (_, 0) => rest.is_empty() && is_word(stem),
                (true, digits) => digits <= 4 && is_suffix(rest) && (digits <= 3 || value.len() <= 10),
                (false, _) => {
                    (is_suffix(rest) || (stem.len() > 2 && is_word(rest)))
                        && TECHNICAL
                            .iter()
                            .any(|name| stem.is_in(&[name]) || (name.len() > 2 && stem.has_before(stem.len(), name)))
                }
            }
        })
}

/// Several words in quotes, unless they are a label or a message.
fn is_passphrase(value: &[u8]) -> bool {
    #[rustfmt::skip]
    const PROSE: &[&str] = &[
        "the", "a", "an", "is", "be", "to", "of", "for", "not", "must", "enter", "or", "and", "in", "if", "no", "at",
    ];
    let mut words = value.split(|byte| *byte == b' ');
    let is_label = value.at(0).is_ascii_uppercase() && !value.iter().any(u8::is_ascii_digit);
    !is_label
        && words.all(|word| {
            word.iter().any(|byte| alnum(*byte))
                && !word.is_in(PROSE)
                && !word.is_in(&["password", "token", "characters"])
        })
}
