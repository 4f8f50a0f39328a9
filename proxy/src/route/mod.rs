//! Reading an HTTP request without ambiguity: its host and path, its headers, its body.

mod arriving;
mod body;
mod headers;
mod site;
mod table;

pub use arriving::Arriving;
pub use body::{EVENT_STREAM, FORM, discard_body, has_type, is_any_json, is_compressed, is_json, read_body};
pub use headers::{DECISION_HEADER, HeaderSet, IDENTITY_HEADER, PEER_HEADER, TIER_HEADER, header_text, source_address};
pub use site::Site;
pub use table::{Table, host_of, is_unambiguous};
