//! Write a Hornwork plugin: implement [`Validator`] and call [`export_validator!`], or implement [`Protocol`]
//! and call [`export_protocol!`].
//!
//! A plugin is a pure function. Each call runs in a new instance with no files, sockets or environment, and says
//! what a message is; the host decides what happens to it.

mod fields;
mod plan;
mod protocol;
#[cfg(feature = "testing")]
pub mod testing;
mod typed;
mod validator;

pub use fields::{Misspelt, fields, present_fields};
pub use hornwork_json as json;
pub use protocol::{AgentDocument, Context, Found, Halt, Protocol, Rejection, Reply, Request, header_values};
pub use typed::{NoSettings, Settings, Time, problems, typed};
pub use validator::{Host, Validator};

pub use bindings::exports::hornwork::plugin::codec::{
    Announcement, Ask, Caller, Cause, Checked, Claim, Condition, Content, Description, Edit, Effect, Envelope,
    Evidence, Expectation, Expected, Finding, Grant, Handle, Header, HeaderEdit, Intent, Limit, Listing, Lookup, Need,
    Note, NoteText, Otherwise, Piece, Plan, Position, Post, Privacy, Proof, Question, Reference, Refusal, Release,
    Response, Ruling, Scrub, Scrubbing, Sender, Shape, Signature, Sought, Source, Test, Tier, Want, Whereabouts,
};
pub use bindings::hornwork::plugin::types::{Fact, Kind as FactKind, Problem, Value as FactValue};
pub use validator_bindings::exports::hornwork::plugin::reader::{
    Attestation, Description as ValidatorDescription, Outcome, Recommendation,
};
pub use validator_bindings::hornwork::plugin::host::Algorithm;

/// The standard library's allocator grows memory for its first byte, which costs the host two system calls
/// in every instance. This one first uses the heap that the linker reserved.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "protocol",
        pub_export_macro: true,
        default_bindings_module: "::hornwork_plugin_sdk::bindings",
        additional_derives: [PartialEq],
        // Validators share these types, and use one that protocols do not.
        generate_unused_types: true,
    });
}

// `pub_export_macro` moves a world's exports into its macro, and the linker drops imports that nothing calls.
// So a component has only the world that it exports.
#[doc(hidden)]
pub mod validator_bindings {
    wit_bindgen::generate!({
        world: "validator",
        pub_export_macro: true,
        default_bindings_module: "::hornwork_plugin_sdk::validator_bindings",
        additional_derives: [PartialEq],
        with: { "hornwork:plugin/types@0.1.0": crate::bindings::hornwork::plugin::types },
    });
}

/// Makes a [`Protocol`] the component's export. Outside WebAssembly it exports nothing, so that tests run natively.
#[macro_export]
macro_rules! export_protocol {
    ($plugin:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::bindings::export!($plugin);
    };
}

/// Makes a [`Validator`] the component's export. Outside WebAssembly it exports nothing, so that tests run natively.
#[macro_export]
macro_rules! export_validator {
    ($plugin:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::validator_bindings::export!($plugin);
    };
}
