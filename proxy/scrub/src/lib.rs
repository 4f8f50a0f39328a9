//! Replaces personal details and credentials in free text with numbered placeholders.
//!
//! A text is folded (escapes decoded, look-alike characters made plain), each finder marks spans of the folded
//! text, and the spans are replaced in the original. docs/scrubbing.md says what each kind finds.
//!
//! ```
//! use hornwork_scrub::{Kinds, Scrubber, Terms};
//!
//! let terms = Terms::new(&["Falcon"])?;
//! let mut scrubber = Scrubber::new(Kinds::ALL, &terms);
//! let scrubbed = scrubber.scrub("Ask ana@example.org about FalconService 2.1");
//! assert_eq!(scrubbed, "Ask [EMAIL_1] about [TERM_1]Service 2.1");
//! # Ok::<(), hornwork_scrub::TermError>(())
//! ```

mod email;
mod fold;
mod home;
mod ip;
mod keyword;
mod kind;
mod number;
mod placeholder;
mod scan;
mod secret;
mod terms;

use std::borrow::Cow;
use std::ops::Range;

use fold::{Escapes, Folded};
use keyword::Keyword;
pub use kind::{Kind, Kinds, UnknownKind};
use placeholder::Placeholders;
pub use terms::{TermError, Terms};

/// A replacement gives its neighbours new edges, so the result is searched again until nothing is found. A text
/// built to give up one find at a time would make that quadratic; after this many passes it is replaced whole.
const MAX_PASSES: usize = 8;

/// Builds the word lists now, so that the first message does not wait for them.
pub fn prepare() {
    keyword::prepare();
    number::prepare();
}

/// Scrubs the texts of one message: the same value gets the same placeholder in each.
pub struct Scrubber<'a> {
    kinds: Kinds,
    terms: &'a Terms,
    placeholders: Placeholders,
}

impl<'a> Scrubber<'a> {
    pub fn new(kinds: Kinds, terms: &'a Terms) -> Self {
        Scrubber { kinds, terms, placeholders: Placeholders::default() }
    }

    /// `text` with a placeholder for each find, borrowed if there was none.
    pub fn scrub<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for pass in 1..=MAX_PASSES {
            let finds = self.search(&text);
            let Some(first) = finds.first() else { break };
            text = Cow::Owned(if pass < MAX_PASSES {
                self.replace(&text, &finds)
            } else {
                self.replace(&text, &[Find { kind: first.kind, span: 0..text.len() }])
            });
        }
        text
    }

    /// How many replacements of each kind have been made so far, leaving out the kinds with none.
    pub fn found(&self) -> impl Iterator<Item = (Kind, u32)> {
        self.placeholders.counts()
    }

    /// The finds in `text`, in order and without overlaps.
    fn search(&self, text: &str) -> Vec<Find> {
        let folded = Folded::new(text, Escapes::Decode);
        let mut finds = Finds { kinds: self.kinds, list: Vec::new() };
        find_patterns(folded.text(), &mut finds);
        self.terms.find(folded.text(), &mut finds);
        finds.list.iter_mut().for_each(|find| find.span = folded.original(&find.span));

        // In `CORP\tom` the backslash is no escape, and only a listed term can show that.
        if folded.had_escapes() && !self.terms.is_empty() {
            let (literal, known) = (Folded::new(text, Escapes::Keep), finds.list.len());
            self.terms.find(literal.text(), &mut finds);
            finds.list.iter_mut().skip(known).for_each(|find| find.span = literal.original(&find.span));
        }
        // Nor does `%26` end the secret that it stands in. One that begins with an escape is likelier `%7Btoken%7D`.
        if folded.had_escapes() && text.contains('%') {
            let encoded = Folded::new(text, Escapes::KeepPercent);
            let secrets = Kind::ALL.into_iter().filter(|kind| kind.is_secret() && self.kinds.contains(*kind));
            let mut more = Finds { kinds: secrets.collect(), list: Vec::new() };
            find_patterns(encoded.text(), &mut more);
            for find in more.list.iter().filter(|find| encoded.text().as_bytes().get(find.span.start) != Some(&b'%')) {
                finds.push(find.kind, encoded.original(&find.span));
            }
        }
        // The finders read bytes, and one of their limits can fall inside a character.
        for Find { span, .. } in &mut finds.list {
            *span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        }
        finds.merged()
    }

    fn replace(&mut self, text: &str, finds: &[Find]) -> String {
        let (mut scrubbed, mut copied) = (String::with_capacity(text.len()), 0);
        for Find { kind, span } in finds {
            scrubbed.push_str(text.get(copied..span.start).unwrap_or_default());
            self.placeholders.write(*kind, text.get(span.clone()).unwrap_or_default(), &mut scrubbed);
            copied = span.end;
        }
        scrubbed + text.get(copied..).unwrap_or_default()
    }
}

/// Of two finders that mark the same span, the earlier one here names its kind.
fn find_patterns(text: &str, finds: &mut Finds) {
    let bytes = text.as_bytes();
    if finds.wants(&[Kind::UrlSecret]) {
        secret::url::find(bytes, finds);
    }
    if finds.wants(&[Kind::Credential]) {
        secret::token::find(bytes, finds);
    }
    if finds.wants(&[Kind::Credential, Kind::Email]) {
        let mut secret_end = 0;
        for (keyword, span) in keyword::find(text) {
            match keyword {
                Keyword::At => finds.extend(Kind::Email, email::spelled_out(text, span)),
                Keyword::Secret(lead) if span.start >= secret_end => {
                    let secret = secret::after(lead, bytes, span);
                    secret_end = secret.as_ref().map_or(secret_end, |secret| secret.end);
                    finds.extend(Kind::Credential, secret);
                }
                Keyword::Secret(_) => {}
            }
        }
    }
    if finds.wants(&[Kind::Email]) {
        email::find(text, finds);
    }
    if finds.wants(&[Kind::IpAddress]) {
        ip::find(bytes, finds);
    }
    if finds.wants(&[Kind::HomePath]) {
        home::find(text, finds);
    }
    if finds.wants(&[Kind::Phone, Kind::Card, Kind::Account, Kind::NationalId]) {
        number::find(bytes, finds);
    }
}

struct Find {
    kind: Kind,
    span: Range<usize>,
}

/// What the finders have marked, of the kinds that were asked for.
struct Finds {
    kinds: Kinds,
    list: Vec<Find>,
}

impl Finds {
    fn wants(&self, any_of: &[Kind]) -> bool {
        any_of.iter().any(|kind| self.kinds.contains(*kind))
    }

    fn push(&mut self, kind: Kind, span: Range<usize>) {
        if self.kinds.contains(kind) && !span.is_empty() {
            self.list.push(Find { kind, span });
        }
    }

    fn extend(&mut self, kind: Kind, span: Option<Range<usize>>) {
        if let Some(span) = span {
            self.push(kind, span);
        }
    }

    /// Overlapping finds become one, so that no part of either is left behind. A secret names the result whatever
    /// it overlaps, because an operator may refuse secrets where other kinds are only replaced.
    fn merged(mut self) -> Vec<Find> {
        self.list.sort_by_key(|find| (find.span.start, std::cmp::Reverse(find.span.end)));
        self.list.dedup_by(|next, kept| {
            let overlaps = next.span.start < kept.span.end;
            if overlaps {
                kept.span.end = kept.span.end.max(next.span.end);
                if next.kind.is_secret() && !kept.kind.is_secret() {
                    kept.kind = next.kind;
                }
            }
            overlaps
        });
        self.list
    }
}
