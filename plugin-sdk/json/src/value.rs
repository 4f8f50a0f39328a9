//! Reading a document.

use std::ops::Range;

use crate::Document;
use crate::document::{Entry, tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// One value in a [`Document`].
#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document,
    position: u32,
}

impl<'a> Value<'a> {
    pub(crate) fn at(document: &'a Document, position: u32) -> Self {
        Self { document, position }
    }

    pub fn kind(self) -> Kind {
        match self.entry().tag {
            tag::FALSE | tag::TRUE => Kind::Boolean,
            tag::NUMBER => Kind::Number,
            tag::STRING | tag::ESCAPED_STRING => Kind::String,
            tag::ARRAY => Kind::Array,
            tag::OBJECT => Kind::Object,
            tag::NULL | 8.. => Kind::Null,
        }
    }

    /// Where the value stands in the document's text.
    pub fn span(self) -> Range<usize> {
        let entry = self.entry();
        entry.start as usize..entry.end as usize
    }

    /// The value's JSON, as it was written.
    pub fn raw(self) -> &'a str {
        self.document.text.get(self.span()).unwrap_or_default()
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then(|| self.entry().tag == tag::TRUE)
    }

    pub fn as_str(self) -> Option<&'a str> {
        let Entry { tag, size, start, end, link } = self.entry();
        match tag {
            tag::STRING => self.document.text.get(start as usize + 1..(end as usize).checked_sub(1)?),
            tag::ESCAPED_STRING => self.document.unescaped.get(link as usize..link as usize + size as usize),
            _ => None,
        }
    }

    /// A number written without fraction or exponent.
    pub fn as_i64(self) -> Option<i64> {
        self.number()?.parse().ok()
    }

    pub fn as_f64(self) -> Option<f64> {
        self.number()?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// An RFC 3339 time, in milliseconds since the Unix epoch.
    pub fn as_timestamp(self) -> Option<i64> {
        timestamp(self.as_str()?)
    }

    /// The same, if written with the `Z` designator.
    pub fn as_utc_timestamp(self) -> Option<i64> {
        self.as_timestamp().filter(|_| self.as_str().is_some_and(|text| text.ends_with('Z')))
    }

    /// An array's items; nothing for any other kind.
    pub fn items(self) -> impl ExactSizeIterator<Item = Value<'a>> + Clone {
        let mut next = Self::at(self.document, self.position + 1);
        (0..self.size_if(tag::ARRAY)).map(move |_| {
            let item = next;
            next = item.successor();
            item
        })
    }

    /// An object's members in the order written; nothing for any other kind.
    pub fn members(self) -> impl ExactSizeIterator<Item = (&'a str, Value<'a>)> + Clone {
        let mut name = Self::at(self.document, self.position + 1);
        (0..self.size_if(tag::OBJECT)).map(move |_| {
            let value = Self::at(self.document, name.position + 1);
            let member = (name.as_str().unwrap_or_default(), value);
            name = value.successor();
            member
        })
    }

    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.members().find(|(member, _)| *member == name).map(|(_, value)| value)
    }

    /// Follows an RFC 6901 pointer.
    pub fn pointer(self, pointer: &str) -> Option<Value<'a>> {
        crate::write::pointer_steps(pointer)?.try_fold(self, |value, step| match value.kind() {
            Kind::Array => value.items().nth(step.parse().ok()?),
            _ => value.get(&step),
        })
    }

    /// The name of the member whose value this is.
    pub fn name(self) -> Value<'a> {
        Self::at(self.document, self.position.saturating_sub(1))
    }

    #[cfg(feature = "parse")]
    pub(crate) fn has_escapes(self) -> bool {
        self.entry().tag == tag::ESCAPED_STRING
    }

    fn entry(self) -> Entry {
        self.document.entry(self.position)
    }

    fn number(self) -> Option<&'a str> {
        (self.kind() == Kind::Number).then(|| self.raw())
    }

    fn size_if(self, tag: u32) -> u32 {
        let entry = self.entry();
        if entry.tag == tag { entry.size } else { 0 }
    }

    fn successor(self) -> Self {
        let entry = self.entry();
        Self::at(self.document, if entry.tag >= tag::ARRAY { entry.link } else { self.position + 1 })
    }
}

/// An RFC 3339 time, in milliseconds since the Unix epoch.
pub fn timestamp(text: &str) -> Option<i64> {
    has_rfc3339_shape(text.as_bytes()).then(|| text.parse().ok())?.map(jiff::Timestamp::as_millisecond)
}

/// jiff also reads the rest of ISO 8601, which RFC 3339 §5.6 leaves out.
fn has_rfc3339_shape(text: &[u8]) -> bool {
    let fits = |text: &[u8], shape: &[u8]| {
        text.len() == shape.len()
            && text.iter().zip(shape).all(|(byte, want)| match want {
                b'0' => byte.is_ascii_digit(),
                _ => byte.eq_ignore_ascii_case(want),
            })
    };
    let Some((whole_seconds, rest)) = text.split_at_checked(19) else { return false };
    let fraction = rest.strip_prefix(b".").map_or(0, |rest| 1 + rest.iter().take_while(|b| b.is_ascii_digit()).count());
    let zone = rest.get(fraction..).unwrap_or_default();
    fits(whole_seconds, b"0000-00-00T00:00:00") && (fits(zone, b"Z") || fits(zone, b"+00:00") || fits(zone, b"-00:00"))
}
