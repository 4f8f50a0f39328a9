//! Members that agents accept under more than one name. Agents differ in which they prefer, so only one may be there.

use hornwork_plugin_sdk::Refusal;
use hornwork_plugin_sdk::json::{Kind, Value, is_same_name, pointer_to};

use crate::Code;

/// A value, and the pointer to it.
#[derive(Clone)]
pub struct Node<'a> {
    pub value: Value<'a>,
    pub at: String,
}

impl<'a> Node<'a> {
    /// The member with one of these names, in camel case or in snake case. Null counts as absent.
    pub fn get(&self, names: &[&'static str]) -> Result<Option<Self>, Refusal> {
        let mut alike = self.value.members().filter_map(|(written, value)| {
            Some((*names.iter().find(|name| is_same_name(name, written))?, written, value))
        });
        match (alike.next(), alike.next()) {
            (None, _) => Ok(None),
            (Some((name, written, value)), None) if written == name || written == snake_case(name) => {
                Ok((value.kind() != Kind::Null).then(|| Self { value, at: pointer_to(&self.at, written) }))
            }
            (Some((name, ..)), _) => Err(Code::InvalidParams
                .because(format!("`{name}` is there twice, or in a spelling that A2A does not have"))),
        }
    }

    pub fn of_kind(&self, names: &[&'static str], kind: Kind) -> Result<Option<Self>, Refusal> {
        match self.get(names)? {
            Some(node) if node.value.kind() != kind => {
                Err(Code::InvalidParams
                    .because(format!("`{}` must be of the type {kind:?}", names.first().unwrap_or(&""))))
            }
            node => Ok(node),
        }
    }

    pub fn object(&self, names: &[&'static str]) -> Result<Option<Self>, Refusal> {
        self.of_kind(names, Kind::Object)
    }

    /// An empty one counts as absent, as in Protocol Buffers.
    pub fn text(&self, names: &[&'static str]) -> Result<Option<&'a str>, Refusal> {
        Ok(self.of_kind(names, Kind::String)?.and_then(|node| node.value.as_str()).filter(|text| !text.is_empty()))
    }

    pub fn list(&self, names: &[&'static str]) -> Result<Vec<Self>, Refusal> {
        let Some(list) = self.of_kind(names, Kind::Array)? else { return Ok(Vec::new()) };
        Ok(list
            .value
            .items()
            .enumerate()
            .map(|(position, value)| Self { value, at: format!("{}/{position}", list.at) })
            .collect())
    }
}

pub fn snake_case(name: &str) -> String {
    name.chars()
        .flat_map(|letter| letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter.to_ascii_lowercase()]))
        .collect()
}
