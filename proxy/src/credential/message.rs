//! A JSON message that carries its own authentication tag.

use std::time::Duration;

use bytes::Bytes;
use hmac::Mac;
use hornwork_json::{Canonical, Document, Edits, Kind, Value, quote};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::domain::{KeyedHash, Name, Refusal};
use crate::plugin::contract::Envelope;

/// A secret, and the key id to write beside its tags.
#[derive(Clone)]
pub struct Signer {
    pub hash: KeyedHash,
    pub key_id: Option<Name>,
}

impl Signer {
    /// Recognises the secret in a later snapshot.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.hash.of(&["fingerprint", ""])
    }
}

/// A message with its canonical form. Nothing about it is verified yet.
pub struct Message<'a> {
    pub document: &'a Document,
    pub names: &'a Envelope,
    canonical: Canonical,
}

impl<'a> Message<'a> {
    pub fn new(document: &'a Document, names: &'a Envelope) -> Result<Self, Refusal> {
        if document.root().kind() != Kind::Object {
            return Err(Refusal::MissingMember(names.agent.clone()));
        }
        Ok(Self { document, names, canonical: Canonical::of_object(document.root(), &names.tag, &names.key_id)? })
    }

    /// The cheap checks that come before the tag. Returns the message's time.
    pub fn precheck(
        document: &Document,
        names: &Envelope,
        window: Duration,
        now: Timestamp,
    ) -> Result<Timestamp, Refusal> {
        let member = |name: &String| document.root().get(name).ok_or_else(|| Refusal::MissingMember(name.clone()));
        names.required.iter().chain([&names.agent]).try_for_each(|name| member(name).map(drop))?;
        let sent = member(&names.timestamp)?.as_utc_timestamp().and_then(|ms| Timestamp::from_millisecond(ms).ok());
        let sent = sent.ok_or_else(|| Refusal::BadTimestamp(names.timestamp.clone()))?;
        if now.duration_since(sent).unsigned_abs() > window {
            return Err(Refusal::StaleTimestamp(window));
        }
        Ok(sent)
    }

    pub fn agent(&self) -> Option<&'a str> {
        self.member(&self.names.agent)?.as_str()
    }

    pub fn is_unsigned(&self) -> bool {
        self.member(&self.names.tag).is_none()
    }

    pub fn key_id(&self) -> Result<Option<&'a str>, Refusal> {
        self.member(&self.names.key_id).map(|id| id.as_str().ok_or(Refusal::UnknownKey)).transpose()
    }

    pub fn tag(&self) -> Result<[u8; 32], Refusal> {
        let hex = self.member(&self.names.tag).and_then(Value::as_str);
        hex.filter(|hex| hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')))
            .and_then(|hex| const_hex::decode_to_array(hex).ok())
            .ok_or(Refusal::MissingTag)
    }

    /// Compares in constant time.
    pub fn has_tag(&self, tag: &[u8; 32], hash: &KeyedHash) -> bool {
        hash.start().chain_update(self.canonical.as_str()).verify_slice(tag).is_ok()
    }

    /// Checks a message that only one key can have signed.
    pub fn verify(&self, signer: &Signer) -> Result<(), Refusal> {
        let tag = self.tag()?;
        if self.key_id()?.zip(signer.key_id.as_deref()).is_some_and(|(named, ours)| named != ours) {
            return Err(Refusal::UnknownKey);
        }
        self.has_tag(&tag, &signer.hash).then_some(()).ok_or(Refusal::BadTag)
    }

    /// Tells a retry from another message under the same id.
    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(self.canonical.as_str()).into()
    }

    /// The message with the sender's key id and tag replaced by the signer's, or removed.
    pub fn signed(&self, signer: Option<&Signer>) -> Bytes {
        let key_id = signer.and_then(|signer| signer.key_id.as_deref());
        let tag = signer.map(|signer| {
            let mut mac = signer.hash.start();
            self.canonical.with(key_id, |piece| mac.update(piece.as_bytes()));
            ["\"", &const_hex::encode(mac.finalize().into_bytes()), "\""].concat()
        });
        let key_id = key_id.map(quote);
        let replaced = [(self.names.key_id.as_str(), key_id.as_deref()), (self.names.tag.as_str(), tag.as_deref())];
        Edits::replace_members(self.document.root(), &replaced).into()
    }

    fn member(&self, name: &str) -> Option<Value<'a>> {
        self.document.root().get(name).filter(|value| value.kind() != Kind::Null)
    }
}
