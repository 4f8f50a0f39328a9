//! Who sent a message: HMAC-SHA256 over canonical JSON, and the keys for it.

mod keys;
mod message;

pub use keys::{Key, KeyRing};
pub use message::{Message, Signer};
