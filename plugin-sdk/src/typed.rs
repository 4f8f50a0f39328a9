//! Reading JSON into a plugin's own types, with errors that name the place.

use hornwork_json::{Value, pointer_to};
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error};
use serde_path_to_error::Segment;

use crate::Problem;

/// Reads `value` as a `T`. With `#[serde(deny_unknown_fields)]`, a misspelt member is an error too.
pub fn typed<T: DeserializeOwned>(value: Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(value.raw())).map_err(|error| {
        let pointer = error.path().iter().fold(String::new(), |pointer, step| match step {
            Segment::Map { key } => pointer_to(&pointer, key),
            Segment::Seq { index } => pointer_to(&pointer, &index.to_string()),
            _ => pointer,
        });
        // Its line and column are those of a text that the operator never sees.
        let message = error.inner().to_string();
        Problem::new(pointer, message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
    })
}

/// What an operator may set.
pub trait Settings: Sized {
    fn read(settings: Value) -> Result<Self, Problem>;
}

impl<T: DeserializeOwned> Settings for T {
    fn read(settings: Value) -> Result<Self, Problem> {
        typed(settings)
    }
}

pub struct NoSettings;

impl Settings for NoSettings {
    fn read(settings: Value) -> Result<Self, Problem> {
        let first = settings.members().next();
        first.map_or(Ok(Self), |(name, _)| Err(Problem::new(pointer_to("", name), "this plugin has no settings")))
    }
}

/// For [`Protocol::check_settings`](crate::Protocol::check_settings).
pub fn problems<S: Settings>(settings: Value) -> Vec<Problem> {
    S::read(settings).err().into_iter().collect()
}

impl From<Problem> for String {
    fn from(Problem { pointer, message }: Problem) -> Self {
        if pointer.is_empty() { message } else { format!("{pointer}: {message}") }
    }
}

/// An RFC 3339 time, as milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = hornwork_json::timestamp(&String::deserialize(deserializer)?);
        time.map(Self).ok_or_else(|| D::Error::custom("expected a time such as 2030-01-31T12:00:00Z"))
    }
}

#[cfg(test)]
mod tests {
    use hornwork_json::Document;

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Windows {
        starts: Vec<Time>,
    }

    #[test]
    fn a_mistake_is_named_by_its_pointer() {
        for (text, want) in [
            (r#"{"starts":["1970-01-01T01:00:01+01:00"]}"#, Ok(Windows { starts: vec![Time(1000)] })),
            (
                r#"{"starts":["1970-01-01T00:00:00Z","noon"]}"#,
                Err("/starts/1: expected a time such as 2030-01-31T12:00:00Z"),
            ),
            (r#"{"a/b":1}"#, Err("/a~1b: unknown field `a/b`, expected `starts`")),
            ("{}", Err("missing field `starts`")),
        ] {
            let read = typed::<Windows>(Document::parse(text).unwrap().root());
            assert_eq!(read.map_err(String::from), want.map_err(str::to_owned));
        }
    }
}
