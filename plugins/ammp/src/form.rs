//! The forms that requests and replies must have.

use hornwork_plugin_sdk::json::{Kind, Value, is_same_name};

pub struct Field {
    pub name: &'static str,
    pub required: bool,
    pub form: Form,
}

/// Lengths are in characters.
#[derive(Clone, Copy)]
pub enum Form {
    Text(usize, usize),
    /// Text that must not identify anyone (§5.4).
    Hint,
    Id,
    /// An id of this kind that the server handed to one caller.
    Handle(&'static str),
    OneOf(&'static [&'static str]),
    Integer(i64, i64),
    Number,
    Time,
    List(&'static Form, usize),
    Object(&'static [Field]),
}

pub const ANY_TEXT: Form = Form::Text(0, usize::MAX);
pub const TEXTS: Form = Form::List(&ANY_TEXT, usize::MAX);
const HINT_CHARACTERS: usize = 200;
const ID_CHARACTERS: usize = 256;

pub const fn required(name: &'static str, form: Form) -> Field {
    Field { name, required: true, form }
}

pub const fn optional(name: &'static str, form: Form) -> Field {
    Field { name, required: false, form }
}

/// Says what is wrong, in the specification's names and none of the sender's words. Other members may be there too.
pub fn check(fields: &[Field], object: Option<Value>) -> Result<(), String> {
    for Field { name, required, form } in fields {
        let mut spellings = object.into_iter().flat_map(Value::members).filter(|(other, _)| is_same_name(other, name));
        match (spellings.next(), spellings.next()) {
            (Some((written, _)), second) if written != *name || second.is_some() => {
                return Err(format!("a member is another spelling of `{name}`"));
            }
            (Some((_, value)), _) if value.kind() != Kind::Null => form.check(name, value)?,
            _ if *required => return Err(format!("`{name}` is missing")),
            _ => {}
        }
    }
    Ok(())
}

impl Form {
    pub fn check(self, name: &str, value: Value) -> Result<(), String> {
        let length = || value.as_str().map(|text| text.chars().count());
        let expected = match self {
            Self::Text(0, usize::MAX) if value.kind() != Kind::String => "a string".to_owned(),
            Self::Text(0, usize::MAX) => return Ok(()),
            Self::Text(least, most) if !length().is_some_and(|length| (least..=most).contains(&length)) => {
                format!("a string of {least} to {most} characters")
            }
            Self::Hint => return Self::Text(0, HINT_CHARACTERS).check(name, value),
            Self::Id | Self::Handle(_) => return Self::Text(0, ID_CHARACTERS).check(name, value),
            Self::OneOf(choices) if !value.as_str().is_some_and(|text| choices.contains(&text)) => {
                format!("one of {}", choices.join(", "))
            }
            Self::Integer(least, most)
                if !whole_number(value).is_some_and(|number| (least..=most).contains(&number)) =>
            {
                format!("an integer from {least} to {most}")
            }
            Self::Number if value.as_f64().is_none() => "a number".to_owned(),
            Self::Time if value.as_timestamp().is_none() => "an RFC 3339 time".to_owned(),
            Self::List(..) if value.kind() != Kind::Array => "an array".to_owned(),
            Self::List(_, most) if value.items().len() > most => format!("an array of at most {most} items"),
            Self::List(form, _) => return value.items().try_for_each(|item| form.check(name, item)),
            Self::Object(_) if value.kind() != Kind::Object => "an object".to_owned(),
            Self::Object(fields) => return check(fields, Some(value)),
            _ => return Ok(()),
        };
        Err(format!("`{name}` must be {expected}"))
    }
}

/// A2A's data has only floats, so its SDKs write 3 as `3.0`.
pub fn whole_number(value: Value) -> Option<i64> {
    value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64)
}
