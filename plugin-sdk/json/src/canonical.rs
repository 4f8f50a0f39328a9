//! RFC 8785 canonical form, written straight from the index.

use std::cmp::Ordering;
use std::ops::Range;

use crate::{Kind, Value, quote_into};

/// A number that canonical form would turn into another one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the number at byte {offset} does not survive RFC 8785 canonicalisation; send it as a string")]
pub struct InexactNumber {
    pub offset: usize,
}

/// The canonical form of an object, with a gap for one string member that may differ between signatures.
pub struct Canonical {
    text: String,
    gap: Gap,
}

struct Gap {
    name: String,
    /// The member as it stands in `text`, with the comma that joins it.
    span: Range<usize>,
    comma: Comma,
}

#[derive(Clone, Copy, PartialEq)]
enum Comma {
    Before,
    After,
    Neither,
}

impl Canonical {
    /// Canonicalises `object` without the member `omitted`, leaving `variable` open to [`Self::with`].
    pub fn of_object(object: Value, omitted: &str, variable: &str) -> Result<Self, InexactNumber> {
        let mut members: Vec<_> = object.members().filter(|(name, _)| *name != omitted && *name != variable).collect();
        sort(&mut members);
        let (before, after) = members.split_at(members.partition_point(|(name, _)| order(name, variable).is_lt()));
        let comma = match (before, after) {
            ([_, ..], _) => Comma::Before,
            ([], [_, ..]) => Comma::After,
            ([], []) => Comma::Neither,
        };
        let mut writer = Writer { out: String::with_capacity(object.raw().len()), spare: Vec::new() };
        writer.out.push('{');
        writer.members(before, false)?;
        let start = writer.out.len();
        if let Some(value) = object.get(variable) {
            writer.members(&[(variable, value)], comma == Comma::Before)?;
            writer.out.push_str(if comma == Comma::After { "," } else { "" });
        }
        let span = start..writer.out.len();
        writer.members(after, comma == Comma::Before)?;
        writer.out.push('}');
        Ok(Self { text: writer.out, gap: Gap { name: variable.to_owned(), span, comma } })
    }

    /// The canonical form of `object` without one member.
    pub fn without(object: Value, omitted: &str) -> Result<String, InexactNumber> {
        let mut text = String::new();
        Self::of_object(object, omitted, omitted)?.with(None, |piece| text.push_str(piece));
        Ok(text)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Passes on, piece by piece, the canonical form with the variable member set to `value` or left out.
    pub fn with(&self, value: Option<&str>, mut sink: impl FnMut(&str)) {
        sink(self.text.get(..self.gap.span.start).unwrap_or_default());
        if let Some(value) = value {
            let mut member = String::with_capacity(self.gap.name.len() + value.len() + 6);
            member.push_str(if self.gap.comma == Comma::Before { "," } else { "" });
            quote_into(&mut member, &self.gap.name);
            member.push(':');
            quote_into(&mut member, value);
            member.push_str(if self.gap.comma == Comma::After { "," } else { "" });
            sink(&member);
        }
        sink(self.text.get(self.gap.span.end..).unwrap_or_default());
    }
}

impl Value<'_> {
    pub fn canonical(self) -> Result<String, InexactNumber> {
        let mut writer = Writer { out: String::with_capacity(self.raw().len()), spare: Vec::new() };
        writer.value(self)?;
        Ok(writer.out)
    }
}

type Member<'a> = (&'a str, Value<'a>);

struct Writer<'a> {
    out: String,
    /// Emptied lists, so that many small objects do not each allocate one.
    spare: Vec<Vec<Member<'a>>>,
}

impl<'a> Writer<'a> {
    fn value(&mut self, value: Value<'a>) -> Result<(), InexactNumber> {
        match value.kind() {
            Kind::Null | Kind::Boolean => self.out.push_str(value.raw()),
            Kind::Number => self.number(value)?,
            Kind::String => self.string(value),
            Kind::Array => {
                self.out.push('[');
                for (position, item) in value.items().enumerate() {
                    if position > 0 {
                        self.out.push(',');
                    }
                    self.value(item)?;
                }
                self.out.push(']');
            }
            Kind::Object => {
                let mut members = self.spare.pop().unwrap_or_default();
                members.extend(value.members());
                sort(&mut members);
                self.out.push('{');
                self.members(&members, false)?;
                self.out.push('}');
                members.clear();
                self.spare.push(members);
            }
        }
        Ok(())
    }

    fn members(&mut self, members: &[Member<'a>], continued: bool) -> Result<(), InexactNumber> {
        for (position, (_, value)) in members.iter().enumerate() {
            if continued || position > 0 {
                self.out.push(',');
            }
            self.string(value.name());
            self.out.push(':');
            self.value(*value)?;
        }
        Ok(())
    }

    fn string(&mut self, value: Value) {
        if value.has_escapes() {
            quote_into(&mut self.out, value.as_str().unwrap_or_default());
        } else {
            self.out.push_str(value.raw());
        }
    }

    fn number(&mut self, value: Value) -> Result<(), InexactNumber> {
        let written = value.raw();
        let is_integer = written != "-0" && !written.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
        if is_integer && written.len() <= 15 {
            self.out.push_str(written);
            return Ok(());
        }
        let inexact = InexactNumber { offset: value.span().start };
        let mut buffer = ryu_js::Buffer::new();
        let canonical = buffer.format_finite(value.as_f64().ok_or(inexact)?);
        // §3.2.2.3 writes each number as a double, so neighbouring integers past 2^53 would share a signature.
        if is_integer && canonical != written {
            return Err(inexact);
        }
        self.out.push_str(canonical);
        Ok(())
    }
}

fn sort(members: &mut [Member]) {
    members.sort_unstable_by(|(a, _), (b, _)| order(a, b));
}

/// §3.2.3 sorts by UTF-16 code units, which puts U+E000..=U+FFFF (lead bytes EE and EF) after the astral planes.
fn order(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if matches!(byte, 0xee | 0xef) { u16::from(byte) + 0x100 } else { byte.into() };
    match a.bytes().zip(b.bytes()).find(|(a, b)| a != b) {
        Some((a, b)) => rank(a).cmp(&rank(b)),
        None => a.len().cmp(&b.len()),
    }
}
