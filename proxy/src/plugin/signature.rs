//! A publisher's signature, kept in the component's last section so that one file holds both.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, UnparsedPublicKey};
use sha2::{Digest, Sha256};

/// A custom section (0) of 83 bytes: the length of its name, its name, and then the 64 of the signature.
const SECTION: &[u8] = b"\x00\x53\x12hornwork-signature";
/// Keeps a signature over anything else from passing for one of these.
const PURPOSE: &[u8] = b"hornwork plugin 1\n";

/// The component without its signature, and that.
pub fn split(file: &[u8]) -> (&[u8], Option<&[u8; 64]>) {
    let signed =
        file.split_last_chunk().and_then(|(head, signature)| Some((head.strip_suffix(SECTION)?, Some(signature))));
    signed.unwrap_or((file, None))
}

/// In place of any earlier signature.
pub fn sign(file: &[u8], key: &Ed25519KeyPair) -> Vec<u8> {
    let (component, _) = split(file);
    [component, SECTION, key.sign(&message(component)).as_ref()].concat()
}

pub fn is_signed_by(file: &[u8], public_key: &[u8]) -> bool {
    let (component, signature) = split(file);
    signature.is_some_and(|signature| {
        UnparsedPublicKey::new(&ED25519, public_key).verify(&message(component), signature).is_ok()
    })
}

fn message(component: &[u8]) -> Vec<u8> {
    [PURPOSE, &Sha256::digest(component)].concat()
}
