//! The host's side of wit/plugin.wit.

pub use self::exports::hornwork::plugin::codec::*;
pub use self::hornwork::plugin::types::Value as FactValue;

pub const CODEC: &str = "hornwork:plugin/codec@0.1.0";

wasmtime::component::bindgen!({
    world: "protocol",
    ownership: Borrowing { duplicate_if_necessary: true },
    additional_derives: [PartialEq],
});

pub fn lend(document: &hornwork_json::Document) -> Json<'_> {
    let (text, unescaped, index) = document.parts();
    Json { text, unescaped: Some(unescaped).filter(|strings| !strings.is_empty()), index }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Boolean,
    Integer,
    Text,
    Texts,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Text => "text",
            Self::Texts => "texts",
        }
    }
}

impl FactValue {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Boolean(_) => Kind::Boolean,
            Self::Integer(_) => Kind::Integer,
            Self::Text(_) => Kind::Text,
            Self::Texts(_) => Kind::Texts,
        }
    }
}
