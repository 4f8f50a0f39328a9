//! Building the index. jiter reads the grammar; this adds the limits and the check for repeated members.

use jiter::{Jiter, JiterError, JiterErrorType, Peek};

use crate::document::tag;
use crate::{Document, Value};

/// Arrays and objects may nest this deep.
pub const MAX_DEPTH: usize = 64;

/// The index keeps sizes in 28 bits.
const MAX_BYTES: usize = (1 << 28) - 1;

/// Why a text is not strict JSON. It gives a position and never quotes the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason} at byte {offset}")]
pub struct ParseError {
    pub reason: Reason,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("not UTF-8")]
    NotUtf8,
    #[error("a byte-order mark")]
    ByteOrderMark,
    #[error("nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("larger than 256 MiB")]
    TooLarge,
    #[error("a repeated member name")]
    RepeatedMember,
    #[error("invalid JSON ({0})")]
    Syntax(String),
}

impl Document {
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self, ParseError> {
        let text = String::from_utf8(bytes.into())
            .map_err(|error| ParseError { reason: Reason::NotUtf8, offset: error.utf8_error().valid_up_to() })?;
        if text.len() > MAX_BYTES {
            return Err(ParseError { reason: Reason::TooLarge, offset: MAX_BYTES });
        }
        if text.starts_with('\u{feff}') {
            return Err(ParseError { reason: Reason::ByteOrderMark, offset: 0 });
        }
        let mut lexer = Jiter::new(text.as_bytes());
        let mut indexer = Indexer {
            text: text.as_bytes(),
            unescaped: String::new(),
            entries: Vec::with_capacity((text.len() / 8).min(4096)),
        };
        let first = lexer.peek()?;
        indexer.value(&mut lexer, first, 0)?;
        lexer.finish()?;
        let Indexer { unescaped, entries, .. } = indexer;
        let document = Self { text, unescaped, index: entries.into_flattened() };
        document.refuse_repeated_members()?;
        Ok(document)
    }

    fn refuse_repeated_members(&self) -> Result<(), ParseError> {
        let mut members = Vec::new();
        for position in (0..(self.index.len() / 4) as u32).filter(|&at| self.entry(at).tag == tag::OBJECT) {
            members.clear();
            members.extend(Value::at(self, position).members().map(|(name, value)| ((sketch(name), name), value)));
            members.sort_unstable_by_key(|(key, _)| *key);
            if let Some([(_, one), (_, other)]) = members.array_windows().find(|[(a, _), (b, _)]| a == b) {
                let offset = one.name().span().start.max(other.name().span().start);
                return Err(ParseError { reason: Reason::RepeatedMember, offset });
            }
        }
        Ok(())
    }
}

/// Tells most names apart in one comparison. Those that it does not are compared whole, so no input is slower for it.
fn sketch(name: &str) -> u64 {
    name.bytes()
        .rev()
        .take(16)
        .fold(name.len() as u64, |sketch, byte| sketch.wrapping_mul(257).wrapping_add(byte.into()))
}

impl From<JiterError> for ParseError {
    fn from(error: JiterError) -> Self {
        let what = match error.error_type {
            JiterErrorType::JsonError(syntax) => syntax.to_string(),
            JiterErrorType::WrongType { .. } => "expected a value".to_owned(),
        };
        Self { reason: Reason::Syntax(what), offset: error.index }
    }
}

struct Indexer<'a> {
    text: &'a [u8],
    unescaped: String,
    entries: Vec<[u32; 4]>,
}

impl Indexer<'_> {
    fn value(&mut self, lexer: &mut Jiter, first: Peek, depth: usize) -> Result<(), ParseError> {
        let start = lexer.current_index();
        let tag = match first {
            Peek::Array | Peek::Object => return self.container(lexer, first, depth + 1),
            Peek::String => {
                let string = self.keep(lexer.known_str()?);
                self.push_string(start, lexer.current_index(), string);
                return Ok(());
            }
            Peek::Null => lexer.known_null().map(|()| tag::NULL)?,
            Peek::True => lexer.known_bool(first).map(|_| tag::TRUE)?,
            Peek::False => lexer.known_bool(first).map(|_| tag::FALSE)?,
            _ => lexer.known_number_bytes(first).map(|_| tag::NUMBER)?,
        };
        self.entries.push(entry(tag, 0, start, lexer.current_index(), 0));
        Ok(())
    }

    fn container(&mut self, lexer: &mut Jiter, first: Peek, depth: usize) -> Result<(), ParseError> {
        let start = lexer.current_index();
        if depth > MAX_DEPTH {
            return Err(ParseError { reason: Reason::TooDeep, offset: start });
        }
        let position = self.entries.len();
        self.entries.push([0; 4]);
        let (tag, size) = match first {
            Peek::Array => (tag::ARRAY, self.items(lexer, depth)?),
            _ => (tag::OBJECT, self.members(lexer, depth)?),
        };
        let finished = entry(tag, size, start, lexer.current_index(), self.entries.len());
        if let Some(slot) = self.entries.get_mut(position) {
            *slot = finished;
        }
        Ok(())
    }

    fn items(&mut self, lexer: &mut Jiter, depth: usize) -> Result<usize, ParseError> {
        let mut count = 0;
        let mut next = lexer.known_array()?;
        while let Some(first) = next {
            self.value(lexer, first, depth)?;
            count += 1;
            next = lexer.array_step()?;
        }
        Ok(count)
    }

    fn members(&mut self, lexer: &mut Jiter, depth: usize) -> Result<usize, ParseError> {
        let mut count = 0;
        loop {
            let from = lexer.current_index();
            let Some(name) = (if count == 0 { lexer.known_object()? } else { lexer.next_key()? }) else {
                return Ok(count);
            };
            let name = self.keep(name);
            // The lexer has passed the punctuation on both sides of the name.
            let passed = lexer.slice_to_current(from);
            let open = passed.iter().position(|&byte| byte == b'"').unwrap_or_default();
            let close = passed.iter().rposition(|&byte| byte == b'"').unwrap_or_default();
            self.push_string(from + open, from + close + 1, name);
            let first = lexer.peek()?;
            self.value(lexer, first, depth)?;
            count += 1;
        }
    }

    /// Stores a string that is not a slice of the text, and returns its offset and length.
    fn keep(&mut self, string: &str) -> Option<(usize, usize)> {
        if self.text.as_ptr_range().contains(&string.as_ptr()) {
            return None;
        }
        let offset = self.unescaped.len();
        self.unescaped.push_str(string);
        Some((offset, string.len()))
    }

    fn push_string(&mut self, start: usize, end: usize, kept: Option<(usize, usize)>) {
        self.entries.push(match kept {
            None => entry(tag::STRING, 0, start, end, 0),
            Some((offset, length)) => entry(tag::ESCAPED_STRING, length, start, end, offset),
        });
    }
}

/// Every argument is at most `MAX_BYTES`, so nothing is cut off.
fn entry(tag: u32, size: usize, start: usize, end: usize, link: usize) -> [u32; 4] {
    [(size as u32) << 4 | tag, start as u32, end as u32, link as u32]
}
