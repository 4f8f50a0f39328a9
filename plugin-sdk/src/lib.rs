//! Write a Hornwork protocol plugin: implement [`Protocol`] and call [`export_protocol!`].
//!
//! A plugin is a pure function. Each call runs in a new instance with no files, sockets or clock, and says
//! what a message is; the host decides what happens to it.

mod fields;
mod protocol;

pub use fields::{Misspelt, fields};
pub use hornwork_json as json;
pub use protocol::{Context, Protocol, Rejection, Reply, Request};

pub use bindings::exports::hornwork::plugin::codec::{
    Cause, Checked, Condition, Description, Edit, Effect, Envelope, Grant, Handle, Header, Limit, Note, NoteText, Plan,
    Question, Refusal, Release, Response, Test,
};
pub use bindings::hornwork::plugin::types::{Fact, Problem, Value as FactValue};

/// The standard library's allocator grows memory for its first byte, which costs the host two system calls
/// in every instance. This one first uses the heap that the linker reserved.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "protocol",
        pub_export_macro: true,
        default_bindings_module: "::hornwork_plugin_sdk::bindings",
        additional_derives: [PartialEq],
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
