//! Writing JSON text and pointers.

use std::borrow::Cow;

/// Writes one object, member by member.
pub struct ObjectWriter(String);

impl ObjectWriter {
    pub fn new() -> Self {
        Self(String::from("{"))
    }

    pub fn string(self, name: &str, value: &str) -> Self {
        let mut writer = self.raw(name, "");
        quote_into(&mut writer.0, value);
        writer
    }

    /// Adds a member whose value is already JSON.
    pub fn raw(mut self, name: &str, json: &str) -> Self {
        if self.0.len() > 1 {
            self.0.push(',');
        }
        quote_into(&mut self.0, name);
        self.0.push(':');
        self.0.push_str(json);
        self
    }

    pub fn finish(mut self) -> String {
        self.0.push('}');
        self.0
    }
}

impl Default for ObjectWriter {
    fn default() -> Self {
        Self::new()
    }
}

pub fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    quote_into(&mut out, text);
    out
}

/// Appends `text` as a JSON string, escaped as RFC 8785 §3.2.2.2 requires.
pub fn quote_into(out: &mut String, text: &str) {
    out.push('"');
    let mut copied = 0;
    for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| matches!(byte, ..0x20 | b'"' | b'\\')) {
        out.push_str(text.get(copied..at).unwrap_or_default());
        copied = at + 1;
        out.push('\\');
        match byte {
            b'"' | b'\\' => out.push(char::from(byte)),
            0x08 => out.push('b'),
            b'\t' => out.push('t'),
            b'\n' => out.push('n'),
            0x0c => out.push('f'),
            b'\r' => out.push('r'),
            _ => {
                out.push_str("u00");
                out.extend([byte >> 4, byte & 0xf].into_iter().filter_map(|digit| char::from_digit(digit.into(), 16)));
            }
        }
    }
    out.push_str(text.get(copied..).unwrap_or_default());
    out.push('"');
}

/// The RFC 6901 pointer to `step` below `parent`.
pub fn pointer_to(parent: &str, step: &str) -> String {
    [parent, "/", &step.replace('~', "~0").replace('/', "~1")].concat()
}

/// The steps of an RFC 6901 pointer, or nothing if it is not one.
pub fn pointer_steps(pointer: &str) -> Option<impl Iterator<Item = Cow<'_, str>>> {
    let mut steps = pointer.split('/');
    steps.next().filter(|before_first_slash| before_first_slash.is_empty())?;
    Some(steps.map(|step| {
        if step.contains('~') { Cow::Owned(step.replace("~1", "/").replace("~0", "~")) } else { Cow::Borrowed(step) }
    }))
}
