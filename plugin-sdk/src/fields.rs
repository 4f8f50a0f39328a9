//! Reading an object's members so that the agent cannot read them differently.

use hornwork_json::{Kind, Value, is_same_name};

/// The object holds another spelling of this field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Misspelt(pub &'static str);

/// The members of `object` with the given names.
///
/// Some parsers take `Name` for `name`, or `messageId` for `message_id`. The agent could then act on a value
/// that policy never saw, so such a member is an error.
pub fn fields<'a, const N: usize>(
    object: Value<'a>,
    names: [&'static str; N],
) -> Result<[Option<Value<'a>>; N], Misspelt> {
    let mut found = [None; N];
    for (member, value) in object.members() {
        if let Some((slot, _)) = found.iter_mut().zip(names).find(|(_, name)| *name == member) {
            *slot = Some(value);
        } else if let Some(name) = names.into_iter().find(|name| is_same_name(name, member)) {
            return Err(Misspelt(name));
        }
    }
    Ok(found)
}

/// The same of an object that may be absent. A member that is null counts as absent.
pub fn present_fields<'a, const N: usize>(
    object: Option<Value<'a>>,
    names: [&'static str; N],
) -> Result<[Option<Value<'a>>; N], Misspelt> {
    let found = object.map_or(Ok([None; N]), |object| fields(object, names))?;
    Ok(found.map(|value| value.filter(|value| value.kind() != Kind::Null)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use hornwork_json::Document;

    #[test]
    fn other_spellings_are_errors() {
        for (text, want) in [
            (r#"{"task_id":1,"other":2,"OTHER":3}"#, Ok(Some(1))),
            (r#"{"task":1}"#, Ok(None)),
            (r#"{"task_id":1,"taskId":2}"#, Err(Misspelt("task_id"))),
            (r#"{"Task_ID":1}"#, Err(Misspelt("task_id"))),
            (r#"{"ta\u017f\u212a_id":1}"#, Err(Misspelt("task_id"))),
        ] {
            let document = Document::parse(text).unwrap();
            assert_eq!(fields(document.root(), ["task_id"]).map(|[id]| id.and_then(Value::as_i64)), want, "{text}");
        }
    }
}
