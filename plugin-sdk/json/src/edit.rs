//! Changing a document in one pass. Whatever no edit touches keeps its exact text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::{Kind, MAX_DEPTH, Value, pointer_steps, quote_into};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("an edit's pointer is not a JSON pointer below the root")]
    BadPointer,
    #[error("an edit names a place that does not exist")]
    NoSuchPlace,
}

/// A set of changes. Pointers all refer to the document as it was; a removal outweighs any other edit of that place.
#[derive(Default)]
pub struct Edits<'a> {
    change: Option<Change<'a>>,
    below: BTreeMap<Cow<'a, str>, Edits<'a>>,
}

#[derive(Clone, Copy)]
enum Change<'a> {
    Set(&'a str),
    Remove,
}

impl<'a> Edits<'a> {
    /// Sets the value at `pointer` to `json`, or removes it.
    pub fn add(&mut self, pointer: &'a str, json: Option<&'a str>) -> Result<(), EditError> {
        let steps: Vec<_> = pointer_steps(pointer).ok_or(EditError::BadPointer)?.take(MAX_DEPTH + 1).collect();
        if !(1..=MAX_DEPTH).contains(&steps.len()) {
            return Err(EditError::BadPointer);
        }
        steps.into_iter().fold(self, |edits, step| edits.below.entry(step).or_default()).change_to(json);
        Ok(())
    }

    /// The text of `root` with the value at each pointer set to some JSON, or removed.
    pub fn apply_all(
        root: Value,
        changes: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<String, EditError> {
        let mut edits = Self::default();
        changes.into_iter().try_for_each(|(pointer, json)| edits.add(pointer, json))?;
        edits.apply(root)
    }

    /// The text of `object` with these members set or removed.
    pub fn replace_members(object: Value, members: &[(&'a str, Option<&'a str>)]) -> String {
        let mut edits = Self::default();
        members.iter().for_each(|(name, json)| edits.below.entry((*name).into()).or_default().change_to(*json));
        // Only an object has members to replace.
        edits.apply(object).unwrap_or_else(|_| object.raw().to_owned())
    }

    /// The edited text. Values given to [`Self::add`] are copied in unchecked.
    pub fn apply(self, root: Value) -> Result<String, EditError> {
        let mut out = String::with_capacity(root.raw().len() + 128);
        self.write(root, &mut out)?;
        Ok(out)
    }

    fn change_to(&mut self, json: Option<&'a str>) {
        if !self.removes() {
            self.change = Some(json.map_or(Change::Remove, Change::Set));
        }
    }

    fn removes(&self) -> bool {
        matches!(self.change, Some(Change::Remove))
    }

    fn write(self, value: Value, out: &mut String) -> Result<(), EditError> {
        match (self.change, value.kind()) {
            (Some(Change::Set(json)), _) => out.push_str(json),
            _ if self.below.is_empty() => out.push_str(value.raw()),
            (_, Kind::Object) => self.write_object(value, out)?,
            (_, Kind::Array) => self.write_array(value, out)?,
            _ => return Err(EditError::NoSuchPlace),
        }
        Ok(())
    }

    fn write_object(mut self, object: Value, out: &mut String) -> Result<(), EditError> {
        out.push('{');
        let empty = out.len();
        for (name, value) in object.members() {
            let edits = self.below.remove(name).unwrap_or_default();
            if !edits.removes() {
                out.extend([comma(out, empty), value.name().raw(), ":"]);
                edits.write(value, out)?;
            }
        }
        for (name, edits) in self.below {
            if let Change::Set(json) = edits.change.ok_or(EditError::NoSuchPlace)? {
                out.push_str(comma(out, empty));
                quote_into(out, &name);
                out.extend([":", json]);
            }
        }
        out.push('}');
        Ok(())
    }

    fn write_array(mut self, array: Value, out: &mut String) -> Result<(), EditError> {
        out.push('[');
        let empty = out.len();
        for (position, item) in array.items().enumerate() {
            let edits = self.below.remove(position.to_string().as_str()).unwrap_or_default();
            if !edits.removes() {
                out.push_str(comma(out, empty));
                edits.write(item, out)?;
            }
        }
        out.push(']');
        if self.below.is_empty() { Ok(()) } else { Err(EditError::NoSuchPlace) }
    }
}

fn comma(out: &str, length_when_empty: usize) -> &'static str {
    if out.len() > length_when_empty { "," } else { "" }
}
