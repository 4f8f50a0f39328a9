//! A JSON text with its index. The layout is part of the plugin contract (`json` in the WIT).

use crate::Value;

/// A parsed JSON text.
#[derive(Clone, Debug)]
pub struct Document {
    pub(crate) text: String,
    pub(crate) unescaped: String,
    pub(crate) index: Vec<u32>,
}

impl Document {
    /// Reassembles a document that crossed the plugin boundary.
    pub fn from_parts(text: String, unescaped: String, index: Vec<u32>) -> Self {
        Self { text, unescaped, index }
    }

    /// The text, the unescaped strings and the index.
    pub fn parts(&self) -> (&str, &str, &[u32]) {
        (&self.text, &self.unescaped, &self.index)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn root(&self) -> Value<'_> {
        Value::at(self, 0)
    }

    pub(crate) fn entry(&self, position: u32) -> Entry {
        let (entries, _) = self.index.as_chunks::<4>();
        let [head, start, end, link] = entries.get(position as usize).copied().unwrap_or_default();
        Entry { tag: head & 0xf, size: head >> 4, start, end, link }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub tag: u32,
    pub size: u32,
    pub start: u32,
    pub end: u32,
    pub link: u32,
}

pub(crate) mod tag {
    pub const NULL: u32 = 0;
    pub const FALSE: u32 = 1;
    pub const TRUE: u32 = 2;
    pub const NUMBER: u32 = 3;
    pub const STRING: u32 = 4;
    pub const ESCAPED_STRING: u32 = 5;
    pub const ARRAY: u32 = 6;
    pub const OBJECT: u32 = 7;
}
