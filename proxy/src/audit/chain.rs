//! The line format. Each line names the SHA-256 of the one before; a checkpoint also signs its own start.

use std::io::Write;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, UnparsedPublicKey};
use serde::Deserialize;
use sha2::{Digest, Sha256};

pub const FORMAT_VERSION: u32 = 1;
const SIGNATURE_MEMBER: &[u8] = br#","signature":""#;
const SIGNATURE_END: &[u8] = br#""}"#;

/// The members that place a line in its chain.
#[derive(Deserialize)]
pub struct Link<'a> {
    pub v: u32,
    pub chain: &'a str,
    pub seq: u64,
    pub prev: &'a str,
    pub kind: &'a str,
    pub first_kept: Option<u64>,
}

impl<'a> Link<'a> {
    pub fn read(line: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }

    pub fn is_checkpoint(&self) -> bool {
        self.kind == "checkpoint"
    }
}

/// The end of a chain.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Head {
    pub seq: u64,
    pub hash: [u8; 32],
}

impl Head {
    pub fn at(seq: u64, line: &[u8]) -> Self {
        Self { seq, hash: Sha256::digest(line).into() }
    }

    pub fn precedes(&self, link: &Link) -> bool {
        link.seq.checked_sub(1) == Some(self.seq) && const_hex::decode_to_array(link.prev) == Ok(self.hash)
    }

    /// Appends `record`, a JSON object, as the next line; signed, if a key is given.
    pub fn append(&mut self, chain: &str, record: &[u8], key: Option<&Ed25519KeyPair>, out: &mut Vec<u8>) {
        let start = out.len();
        let mut hex = const_hex::Buffer::<32>::new();
        let (seq, prev) = (self.seq + 1, hex.format(&self.hash));
        _ = write!(out, r#"{{"v":{FORMAT_VERSION},"chain":"{chain}","seq":{seq},"prev":"{prev}","#);
        out.extend_from_slice(record.get(1..).unwrap_or_default());
        if let Some(key) = key {
            out.pop();
            let signature = const_hex::encode(key.sign(out.split_at(start).1));
            out.extend([SIGNATURE_MEMBER, signature.as_bytes(), SIGNATURE_END].concat());
        }
        *self = Self::at(seq, out.split_at(start).1);
        out.push(b'\n');
    }
}

/// A chain is named after its key.
pub fn name(public_key: &[u8]) -> String {
    const_hex::encode(Sha256::digest(public_key).split_at(6).0)
}

pub fn is_signed(line: &[u8], public_key: &[u8]) -> bool {
    let parts = line.strip_suffix(SIGNATURE_END).and_then(<[u8]>::split_last_chunk::<128>);
    let parts = parts.and_then(|(rest, hex)| {
        let signature = const_hex::decode(hex).ok().filter(|_| !hex.iter().any(u8::is_ascii_uppercase))?;
        Some((rest.strip_suffix(SIGNATURE_MEMBER)?, signature))
    });
    parts.is_some_and(|(signed, signature)| {
        UnparsedPublicKey::new(&ED25519, public_key).verify(signed, &signature).is_ok()
    })
}
