//! Bearer tokens. They are looked up by their hash, so timing says nothing about them.

use std::io;

use http::{HeaderMap, header};
use sha2::{Digest, Sha256};

use crate::domain::{Secret, TokenFault};

/// Marks the proxy's own keys: secret scanners can find them, and no issuer is ever shown one.
pub const KEY_PREFIX: &str = "hwk_";

pub type TokenDigest = [u8; 32];

pub fn new_token() -> io::Result<Secret> {
    Ok(Secret::from_text([KEY_PREFIX, Secret::generate()?.reveal()].concat()))
}

pub fn token_digest(token: &str) -> TokenDigest {
    Sha256::digest(token).into()
}

/// The token of a request, if it has an `Authorization` header (RFC 6750 §2.1).
pub fn bearer_token(headers: &HeaderMap) -> Result<Option<&str>, TokenFault> {
    let mut values = headers.get_all(header::AUTHORIZATION).iter();
    let Some(value) = values.next() else { return Ok(None) };
    let parts = str::from_utf8(value.as_bytes()).ok().and_then(|value| value.split_once(' '));
    let token = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer") && values.next().is_none());
    token.map(|(_, token)| Some(token.trim_start_matches(' '))).ok_or(TokenFault::Malformed)
}
