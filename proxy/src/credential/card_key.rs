//! The key with which the proxy signs an agent's card, once that names the proxy.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::{Jwk, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, crypto};
use serde_json::{Value, json};

pub struct CardKey {
    private: EncodingKey,
    pub public: Jwk,
}

impl CardKey {
    /// From a P-256 key in PKCS #8. Its id is its thumbprint (RFC 7638).
    pub fn new(der: &[u8]) -> Option<Self> {
        let private = EncodingKey::from_ec_der(der);
        let mut public = Jwk::from_encoding_key(&private, Algorithm::ES256).ok()?;
        public.common.key_id = Some(public.thumbprint(ThumbprintHash::SHA256).ok()?);
        Some(Self { private, public })
    }

    /// A JWS without its payload. `keys_url` is where the public key is.
    pub fn sign(&self, payload: &str, keys_url: &str) -> Option<Value> {
        let header = json!({"alg": "ES256", "typ": "JOSE", "kid": self.public.common.key_id, "jku": keys_url});
        let [protected, payload] = [&header.to_string(), payload].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        let signature =
            crypto::sign([&protected, ".", &payload].concat().as_bytes(), &self.private, Algorithm::ES256).ok()?;
        Some(json!({"protected": protected, "signature": signature}))
    }
}
