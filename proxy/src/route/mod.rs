//! Reading an HTTP request without ambiguity: its host and path, its headers, its body.

mod arriving;
mod body;
mod headers;
mod table;

pub use arriving::Arriving;
pub use body::{discard_body, is_json, read_body};
pub use headers::{DECISION_HEADER, PEER_HEADER, header_text, is_reserved, select_headers, source_address};
pub use table::{Table, host_of, is_unambiguous};
