//! The host's side of wit/plugin.wit.

pub use self::exports::hornwork::plugin::codec::*;
pub use self::hornwork::plugin::types::Value as FactValue;

pub const PACKAGE: &str = "hornwork:plugin@0.1.0";
pub const CODEC: &str = "hornwork:plugin/codec@0.1.0";

wasmtime::component::bindgen!({
    world: "protocol",
    ownership: Borrowing { duplicate_if_necessary: true },
});

pub fn lend(document: &hornwork_json::Document) -> Json<'_> {
    let (text, unescaped, index) = document.parts();
    Json { text, unescaped: Some(unescaped).filter(|strings| !strings.is_empty()), index }
}
