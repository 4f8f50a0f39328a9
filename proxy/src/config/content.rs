//! Settings about what is in a message: the values that policy reads, and what is scrubbed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::table::table;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arg {
    pub pointer: String,
    #[serde(rename = "type")]
    pub kind: ArgKind,
    /// It is read only from bodies that have these strings at these pointers.
    #[serde(default)]
    pub when: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArgKind {
    Boolean,
    Integer,
    String,
    Strings,
}

table! {
    Scrub {
        /// Kinds that refuse the message instead of being replaced.
        refuse: Vec<String> = Vec::new(),
        /// Kinds that are left as they are.
        keep: Vec<String> = Vec::new(),
    }
}

table! {
    Compartment {
        terms: Vec<String> = Vec::new(),
        terms_file: Option<PathBuf> = None,
    }
}
