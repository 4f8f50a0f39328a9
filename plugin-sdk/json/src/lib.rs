//! Strict JSON, parsed once into a flat index that Hornwork and its plugins both read.
//!
//! The host judges, signs and forwards from the same index that a plugin reads, so no second parser can
//! see another meaning in the same bytes.

mod document;
mod spelling;
mod value;
mod write;

#[cfg(feature = "parse")]
mod canonical;
#[cfg(feature = "parse")]
mod edit;
#[cfg(feature = "parse")]
mod parse;

pub use document::Document;
pub use spelling::{bare_id, is_same_name};
pub use value::{Kind, Value, timestamp};
pub use write::{ObjectWriter, pointer_steps, pointer_to, quote, quote_into};

#[cfg(feature = "parse")]
pub use canonical::{Canonical, InexactNumber};
#[cfg(feature = "parse")]
pub use edit::{EditError, Edits};
#[cfg(feature = "parse")]
pub use parse::{MAX_DEPTH, ParseError, Reason};

#[cfg(test)]
mod tests;
