//! `hornwork amp`: makes a key, and signs a manifest or a message with it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hornwork_amp::keys::{ALGORITHM, SIGNATURE, did_key};
use hornwork_json::Document;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Output;
use super::evidence::{make_key, read_key};
use crate::config::Sources;
use crate::snapshot::read_document;

const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an Ed25519 key, and print its did:key and its entry for a manifest
    Keygen {
        /// Where the private key goes
        file: PathBuf,
    },
    /// Print a manifest or a message, signed
    ///
    /// A manifest gets the key in its `identity.certs`. A message gets an `id`, a `timestamp` and, as its sender, the
    /// key's did:key, each unless it has one.
    Sign {
        /// JSON; one with `endpoints` or `capabilities` is a manifest
        file: PathBuf,
        /// The private key
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
    },
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Keygen { file } => {
            make_key(&file)?;
            let key = read_key(&file)?;
            let (did, cert) = (did_key(key.public_key().as_ref()), cert(&key));
            output.report(
                &json!({"key_file": file, "did": did, "cert": cert}),
                [format!("did   {did}"), format!("cert  {cert}")],
            );
        }
        Command::Sign { file, key } => {
            let signed = sign(read_object(&file)?, &read_key(&key)?)?;
            output.report(&signed, [signed.to_string()]);
        }
    }
    Ok(())
}

/// Ed25519 over the RFC 8785 form of everything but `signature`.
pub fn sign(mut object: Map<String, Value>, key: &Ed25519KeyPair) -> Result<Value> {
    let own = cert(key);
    object.remove(SIGNATURE);
    let mut key_id = own.get("key_id").cloned();
    if object.contains_key("endpoints") || object.contains_key("capabilities") {
        let identity =
            object.entry("identity").or_insert(json!({})).as_object_mut().context("`identity` is not an object")?;
        let certs =
            identity.entry("certs").or_insert(json!([])).as_array_mut().context("`identity.certs` is not an array")?;
        match certs.iter().find(|cert| cert.get("public_key") == own.get("public_key")) {
            Some(listed) => key_id = listed.get("key_id").cloned().or(key_id),
            None => certs.push(own),
        }
    } else {
        let from = json!({"id": did_key(key.public_key().as_ref())});
        for (name, value) in [
            ("amp", json!("1.0")),
            ("id", json!(Uuid::new_v4())),
            ("from", from),
            ("timestamp", json!(format!("{:.3}", Timestamp::now()))),
        ] {
            object.entry(name).or_insert(value);
        }
    }
    let canonical = Document::parse(json!(object).to_string())?.root().canonical()?;
    let value = BASE64_URL_SAFE_NO_PAD.encode(key.sign(canonical.as_bytes()));
    object.insert(SIGNATURE.to_owned(), json!({"alg": ALGORITHM, "value": value, "key_id": key_id}));
    Ok(object.into())
}

/// An entry of a manifest's `identity.certs`.
pub fn cert(key: &Ed25519KeyPair) -> Value {
    let public = key.public_key().as_ref();
    json!({"type": ALGORITHM, "public_key": BASE64_URL_SAFE_NO_PAD.encode(public), "key_id": const_hex::encode(Sha256::digest(public))})
}

fn read_object(file: &Path) -> Result<Map<String, Value>> {
    let document = read_document(&Sources::default().text(file, MAX_FILE_BYTES)?)?;
    // Before serde_json rounds it, or keeps what the proxy would refuse.
    document.root().canonical()?;
    Ok(serde_json::from_str(document.text())?)
}
