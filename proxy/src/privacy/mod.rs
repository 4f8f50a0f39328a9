//! Scrubs the parts of a JSON message that a plugin points out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use hornwork_json::{Document, Kind as Json, Value, pointer_steps, quote};
use hornwork_scrub::{Kind, Kinds, Scrubber, Terms};

use crate::domain::Refusal;
use crate::plugin::contract::{Scrub, Sought};

/// A shorter number identifies nobody.
const SHORTEST_NUMBER: usize = 4;
/// A longer member name is no hint to its value.
const LONGEST_HINT: usize = 64;
/// JSON inside a string is scrubbed as JSON down to this depth, and as text below it.
const MAX_EMBEDDING: usize = 2;

/// A route's choices.
#[derive(Clone, Copy)]
pub struct Posture {
    pub sought: Kinds,
    pub refused: Kinds,
}

pub struct Scrubbed {
    pub document: Document,
    pub counts: Counts,
}

pub type Counts = BTreeMap<Kind, u32>;

impl Default for Posture {
    fn default() -> Self {
        Self { sought: Kinds::ALL, refused: Kinds::NONE }
    }
}

impl Posture {
    /// Nothing if nothing was found.
    pub fn scrub(self, document: &Document, rules: &[Scrub], terms: &Terms) -> Result<Option<Scrubbed>, Refusal> {
        let mut tree = Rules::default();
        for rule in rules {
            let steps = pointer_steps(&rule.pointer).into_iter().flatten().take(hornwork_json::MAX_DEPTH);
            steps.fold(&mut tree, |tree, step| tree.below.entry(step).or_default()).here = Some(rule);
        }
        let mut walk = Walk { posture: self, terms, scrubbers: Vec::new(), hinted: String::new(), embedding: 0 };
        let Some(text) = walk.rewrite(document, Some(&tree), None)? else { return Ok(None) };
        let mut counts = Counts::new();
        for (kind, count) in walk.scrubbers.iter().flat_map(|(_, scrubber)| scrubber.found()) {
            *counts.entry(kind).or_default() += count;
        }
        // Two member names may have become one placeholder.
        let document = Document::parse(text).map_err(|_| identifying(counts.keys().copied(), "member names"))?;
        Ok(Some(Scrubbed { document, counts }))
    }

    fn kinds(self, sought: Sought) -> Kinds {
        let is_sought = |kind: &Kind| match sought {
            Sought::Everything => self.sought.contains(*kind),
            Sought::Patterns => self.sought.contains(*kind) && *kind != Kind::Term,
            Sought::Credentials => matches!(kind, Kind::Credential | Kind::UrlSecret),
            Sought::Contacts => matches!(kind, Kind::Email | Kind::Phone),
            Sought::Nothing => false,
        };
        Kind::ALL.into_iter().filter(is_sought).collect()
    }
}

#[derive(Default)]
struct Rules<'a> {
    here: Option<&'a Scrub>,
    below: BTreeMap<Cow<'a, str>, Rules<'a>>,
}

struct Walk<'a> {
    posture: Posture,
    terms: &'a Terms,
    /// One for the whole message, so that equal values get equal placeholders.
    scrubbers: Vec<(Sought, Scrubber<'a>)>,
    hinted: String,
    embedding: usize,
}

type Changes = Vec<(Range<usize>, String)>;

impl Walk<'_> {
    fn rewrite(
        &mut self,
        document: &Document,
        rules: Option<&Rules>,
        rule: Option<&Scrub>,
    ) -> Result<Option<String>, Refusal> {
        let mut changes = Changes::new();
        self.visit(document.root(), "", rules, rule, &mut changes)?;
        if changes.is_empty() {
            return Ok(None);
        }
        let (text, mut out, mut copied) = (document.text(), String::with_capacity(document.text().len()), 0);
        for (span, replacement) in changes {
            out.extend([text.get(copied..span.start).unwrap_or_default(), &quote(&replacement)]);
            copied = span.end;
        }
        out.push_str(text.get(copied..).unwrap_or_default());
        Ok(Some(out))
    }

    fn visit(
        &mut self,
        value: Value,
        name: &str,
        rules: Option<&Rules>,
        inherited: Option<&Scrub>,
        changes: &mut Changes,
    ) -> Result<(), Refusal> {
        let rule = rules.and_then(|rules| rules.here).or(inherited).filter(|rule| rule.sought != Sought::Nothing);
        let below = rules.map(|rules| &rules.below).filter(|below| !below.is_empty());
        // `progressToken` is no hint that an id is a secret.
        let name = if rules.and_then(|rules| rules.here).is_some_and(|own| own.refuses) { "" } else { name };
        let changed = match (value.kind(), rule) {
            (_, None) if below.is_none() => None,
            (Json::Object, _) => {
                for (name, member) in value.members() {
                    let own = below.and_then(|below| below.get(name));
                    // A plain name that has a rule is one that the plugin knows.
                    if let Some(rule) = rule.filter(|_| {
                        own.is_none() || !name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-./".contains(&byte))
                    }) {
                        changes.extend(self.text("", name, rule)?.map(|text| (member.name().span(), text)));
                    }
                    self.visit(member, name, own, rule, changes)?;
                }
                None
            }
            (Json::Array, _) => {
                for (position, item) in value.items().enumerate() {
                    self.visit(
                        item,
                        name,
                        below.and_then(|below| below.get(position.to_string().as_str())),
                        rule,
                        changes,
                    )?;
                }
                None
            }
            (Json::String, Some(rule)) => self.string(name, value.as_str().unwrap_or_default(), rules, rule)?,
            (Json::Number, Some(rule)) if value.raw().len() >= SHORTEST_NUMBER => self.text(name, value.raw(), rule)?,
            _ => None,
        };
        changes.extend(changed.map(|text| (value.span(), text)));
        Ok(())
    }

    /// A string that holds JSON still does afterwards, and a rule's pointer may lead on into it.
    fn string(
        &mut self,
        name: &str,
        text: &str,
        rules: Option<&Rules>,
        rule: &Scrub,
    ) -> Result<Option<String>, Refusal> {
        let may_be_json = self.embedding < MAX_EMBEDDING && text.starts_with(['{', '[']);
        let Some(embedded) = may_be_json.then(|| Document::parse(text).ok()).flatten() else {
            return self.text(name, text, rule);
        };
        self.embedding += 1;
        let rewritten = self.rewrite(&embedded, rules, Some(rule));
        self.embedding -= 1;
        rewritten
    }

    fn text(&mut self, name: &str, text: &str, rule: &Scrub) -> Result<Option<String>, Refusal> {
        if self.scrubbers.iter().all(|(sought, _)| *sought != rule.sought) {
            self.scrubbers.push((rule.sought, Scrubber::new(self.posture.kinds(rule.sought), self.terms)));
        }
        let Some((_, scrubber)) = self.scrubbers.iter_mut().find(|(sought, _)| *sought == rule.sought) else {
            return Ok(None);
        };
        // Under `password` or `phone`, a value is one whatever it looks like.
        let hint = Some(name).filter(|name| (1..=LONGEST_HINT).contains(&name.len()));
        self.hinted.clear();
        self.hinted.extend(hint.into_iter().flat_map(|name| [name, ": "]));
        let hint_length = self.hinted.len();
        self.hinted.push_str(text);
        let Cow::Owned(whole) = scrubber.scrub(&self.hinted) else { return Ok(None) };
        let scrubbed = match whole.strip_prefix(self.hinted.split_at(hint_length).0) {
            Some(scrubbed) => scrubbed.to_owned(),
            None => scrubber.scrub(text).into_owned(),
        };
        let mut alone = Scrubber::new(self.posture.kinds(rule.sought), self.terms);
        let refused = match rule.sought {
            _ if rule.refuses => Kinds::ALL,
            Sought::Everything => self.posture.refused,
            _ => Kinds::NONE,
        };
        if refused != Kinds::NONE {
            alone.scrub(&self.hinted);
        }
        let mut found = alone.found().map(|(kind, _)| kind).filter(|kind| refused.contains(*kind)).peekable();
        if found.peek().is_some() {
            return Err(identifying(found, &rule.pointer));
        }
        Ok(Some(scrubbed).filter(|scrubbed| scrubbed != text))
    }
}

fn identifying(kinds: impl Iterator<Item = Kind>, place: &str) -> Refusal {
    Refusal::Identifying { kinds: kinds.map(Kind::name).collect::<Vec<_>>().join(", "), place: place.to_owned() }
}

#[cfg(test)]
mod tests;
