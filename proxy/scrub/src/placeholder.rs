//! Numbers the values of one message, and recognises the placeholders that stand for them.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::Kind;
use crate::fold::{Escapes, Folded};
use crate::scan::{Scan, digit};

/// Holds one entry for each distinct find, so it is bounded by the message.
#[derive(Default)]
pub(crate) struct Placeholders([Tally; Kind::ALL.len()]);

#[derive(Default)]
struct Tally {
    numbers: BTreeMap<String, usize>,
    replaced: u32,
}

impl Placeholders {
    pub(crate) fn write(&mut self, kind: Kind, value: &str, out: &mut String) {
        let Some(tally) = self.0.get_mut(kind as usize) else { return };
        let next = tally.numbers.len() + 1;
        let number = tally.numbers.entry(identity(kind, value)).or_insert(next);
        tally.replaced = tally.replaced.saturating_add(1);
        out.push('[');
        out.extend(kind.name().chars().map(|letter| letter.to_ascii_uppercase()));
        // Writing to a string cannot fail.
        let _ = write!(out, "_{number}]");
    }

    pub(crate) fn counts(&self) -> impl Iterator<Item = (Kind, u32)> {
        Kind::ALL.into_iter().zip(&self.0).map(|(kind, tally)| (kind, tally.replaced)).filter(|(_, count)| *count > 0)
    }
}

/// The length of the placeholder that `text` begins with. Its number is too short to carry a find.
pub(crate) fn length(text: &[u8]) -> Option<usize> {
    let name_end = text.run(1, 12, |byte| byte.is_ascii_uppercase() || byte == b'_');
    let name = text.cut(1, name_end).strip_suffix(b"_")?;
    let end = text.run(name_end, 6, digit);
    (end > name_end && text.at(end) == b']' && name.is_in(&Kind::ALL.map(Kind::name))).then_some(end + 1)
}

/// What two spellings of one value have in common.
fn identity(kind: Kind, value: &str) -> String {
    let folded = Folded::new(value, Escapes::Decode);
    let value = folded.text();
    match kind {
        Kind::Credential | Kind::UrlSecret => value.to_owned(),
        Kind::Email | Kind::IpAddress | Kind::HomePath => value.to_lowercase(),
        Kind::Term => crate::terms::identity(value),
        Kind::Phone | Kind::Card | Kind::Account | Kind::NationalId => {
            value.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
        }
    }
}
