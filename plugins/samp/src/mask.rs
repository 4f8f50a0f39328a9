//! Masks credentials in QUERY replies (§13.1) and from approvers: by the name that they stand under, and by their form.

use hornwork_plugin_sdk::Edit;
use hornwork_plugin_sdk::json::{Kind, Value, pointer_to, quote};

const MASK: &str = "[masked]";
const KEY_BLOCK: &str = "PRIVATE KEY-----";

/// How much of a string goes when a credential is found inside it.
#[derive(Clone, Copy)]
pub enum Extent {
    Whole,
    /// For approvers: a caller must not be able to hide a value from them by adding `token=x` to it.
    Words,
}

/// Endings of names, without case or separators, that hold a credential.
const SECRET_NAMES: [&str; 22] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "authorization",
    "cookie",
    "bearer",
    "apikey",
    "accesskey",
    "accountkey",
    "authkey",
    "encryptionkey",
    "hmackey",
    "licensekey",
    "masterkey",
    "privatekey",
    "secretkey",
    "sharedkey",
    "signingkey",
];

/// How well-known issuers begin their keys, and how long the shortest is.
const KEY_PREFIXES: [(&str, usize); 19] = [
    ("sk-", 23),
    ("sk_live_", 20),
    ("sk_test_", 20),
    ("rk_live_", 20),
    ("ghp_", 24),
    ("gho_", 24),
    ("ghs_", 24),
    ("ghu_", 24),
    ("github_pat_", 30),
    ("glpat-", 24),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("AKIA", 20),
    ("ASIA", 20),
    ("AIza", 35),
    ("hf_", 30),
    ("gsk_", 30),
    ("npm_", 36),
    ("eyJ", 30),
];

/// Edits that replace each credential in a member of the object at `parent`.
pub fn member(name: &str, value: Value, parent: &str, extent: Extent) -> Vec<Edit> {
    let mut search = Search { root: parent, extent, path: Vec::new(), edits: Vec::new() };
    search.member(name, value, Under::Ordinary);
    search.edits
}

/// The same for a field of a profile, whose category's name counts too.
pub fn field(category: &str, name: &str, value: Value) -> Vec<Edit> {
    let mut search =
        Search { root: &pointer_to("", category), extent: Extent::Whole, path: Vec::new(), edits: Vec::new() };
    search.member(name, value, classify(category));
    search.edits
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Under {
    Ordinary,
    /// Counts stand under such names too (`max_tokens`), so only strings are masked.
    SecretName,
    PasswordName,
}

enum Step<'a> {
    Member(&'a str),
    Item(usize),
}

struct Search<'a> {
    root: &'a str,
    extent: Extent,
    path: Vec<Step<'a>>,
    edits: Vec<Edit>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, value: Value<'a>, under: Under) {
        match value.kind() {
            Kind::Object => value.members().for_each(|(name, member)| self.member(name, member, under)),
            Kind::Array => value.items().enumerate().for_each(|(at, item)| self.descend(Step::Item(at), item, under)),
            Kind::String => {
                let text = value.as_str().unwrap_or_default();
                match (under, self.extent) {
                    _ if text.is_empty() || (under == Under::Ordinary && !holds_credential(text)) => {}
                    (Under::Ordinary, Extent::Words) => {
                        let shown = words(text)
                            .flat_map(|(word, rest, is_credential)| [if is_credential { MASK } else { word }, rest]);
                        self.replace(&shown.collect::<String>());
                    }
                    _ => self.replace(MASK),
                }
            }
            Kind::Number if under == Under::PasswordName => self.replace(MASK),
            Kind::Number | Kind::Boolean | Kind::Null => {}
        }
    }

    fn member(&mut self, name: &'a str, value: Value<'a>, under: Under) {
        let named = name.split('.').map(classify).fold(under, |a, b| if b > a { b } else { a });
        self.descend(Step::Member(name), value, named);
    }

    fn descend(&mut self, step: Step<'a>, value: Value<'a>, under: Under) {
        self.path.push(step);
        self.visit(value, under);
        self.path.pop();
    }

    fn replace(&mut self, text: &str) {
        let pointer = self.path.iter().fold(self.root.to_owned(), |parent, step| match step {
            Step::Member(name) => pointer_to(&parent, name),
            Step::Item(position) => pointer_to(&parent, &position.to_string()),
        });
        self.edits.push(Edit { pointer, value: Some(quote(text)) });
    }
}

fn classify(name: &str) -> Under {
    let backwards = || name.strip_suffix(['s', 'S']).unwrap_or(name).bytes().rev().filter(u8::is_ascii_alphabetic);
    let last = backwards().next().map(|letter| letter.to_ascii_lowercase());
    let ends_in = |ending: &&str| {
        ending.bytes().last() == last
            && backwards().take(ending.len()).map(|letter| letter.to_ascii_lowercase()).eq(ending.bytes().rev())
    };
    match SECRET_NAMES.into_iter().find(ends_in) {
        Some(ending) if ending.starts_with("pass") => Under::PasswordName,
        Some(_) => Under::SecretName,
        None => Under::Ordinary,
    }
}

/// Each word of `text`, what follows it, and whether it is a credential or the start of one.
fn words(text: &str) -> impl Iterator<Item = (&str, &str, bool)> {
    let (is_key_block, has_url) =
        (text.contains('-') && text.contains(KEY_BLOCK), text.contains('@') && text.contains("://"));
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | '.' | '+');
    let (mut previous, mut joint) = ("", "");
    text.split_inclusive(move |letter| !is_word(letter)).map(move |piece| {
        let (word, separator) = piece.split_at(piece.trim_end_matches(|letter| !is_word(letter)).len());
        if word.is_empty() {
            // `name: value` and `"name":"value"` keep their joint across the spaces and quotes.
            joint = match separator {
                "=" | ":" => separator,
                " " | "\"" | "'" => joint,
                _ => "",
            };
            return (word, separator, false);
        }
        let found = is_issued_key(word)
            || (is_key_block && word.len() >= 8)
            || match joint {
                "=" => classify(previous) != Under::Ordinary || matches!(previous, "key" | "sig" | "signature"),
                ":" => classify(previous) != Under::Ordinary || (has_url && separator == "@"),
                " " => matches!(previous, "Bearer" | "bearer" | "Basic") && word.len() >= 16,
                _ => false,
            };
        // In `max_tokens=4096` the name counts things.
        let is_count = previous.ends_with('s') && word.bytes().all(|byte| byte.is_ascii_digit());
        (previous, joint) = (word, separator);
        (word, separator, found && !is_count)
    })
}

fn holds_credential(text: &str) -> bool {
    words(text).any(|(.., is_credential)| is_credential)
        || (text.contains('-') && text.contains(KEY_BLOCK))
        || has_url_password(text)
}

fn is_issued_key(word: &str) -> bool {
    word.len() >= 20 && KEY_PREFIXES.iter().any(|(prefix, least)| word.len() >= *least && word.starts_with(prefix))
}

fn has_url_password(text: &str) -> bool {
    text.contains('@')
        && text.split("://").skip(1).any(|rest| {
            let authority = rest.split(['/', ' ']).next().unwrap_or_default();
            authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
        })
}
