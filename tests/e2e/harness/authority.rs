//! An OAuth authorization server, as far as a resource server sees one. Its JWTs are written from RFC 7515.

use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Reply, Route, Server};

pub struct Authority {
    pub server: Arc<Server>,
    pub url: String,
    key_id: String,
    key: EcdsaKeyPair,
}

impl Authority {
    /// The route takes its tokens, under the name `idp`.
    pub fn trusted(route: &Route, settings: &str) -> Self {
        let (server, key) = (Server::start(), new_key());
        let url = format!("http://{}", server.address);
        let metadata = json!({"issuer": url, "jwks_uri": format!("{url}/keys"), "introspection_endpoint": format!("{url}/introspect")});
        server.reply("GET /.well-known/openid-configuration", Reply::json(&metadata));
        route.set("oauth = [\"idp\"]").configure(&format!("[oauth.idp]\ndiscovery_url = \"{url}\"\n{settings}"));
        let authority = Self { server, url, key_id: "first".to_owned(), key };
        authority.publish();
        authority
    }

    pub fn rotate(&mut self) {
        (self.key_id, self.key) = (uuid::Uuid::new_v4().to_string(), new_key());
        self.publish();
    }

    pub fn key_fetches(&self) -> usize {
        self.server.received().iter().filter(|request| request.start_line.starts_with("GET /keys")).count()
    }

    /// Valid claims, with `changes`. Null removes one.
    pub fn claims(&self, audience: &str, changes: Value) -> Value {
        let mut claims = json!({
            "iss": self.url, "sub": "ada", "aud": audience, "exp": Timestamp::now().as_second() + 600, "jti": uuid::Uuid::new_v4(),
        });
        let members = claims.as_object_mut().unwrap();
        members.extend(changes.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        claims
    }

    pub fn token(&self, audience: &str, changes: Value) -> String {
        self.sign(&json!({"alg": "ES256", "kid": self.key_id}), &self.claims(audience, changes))
    }

    pub fn sign(&self, header: &Value, claims: &Value) -> String {
        Self::assemble(header, claims, |input| self.key.sign(&SystemRandom::new(), input).unwrap().as_ref().to_vec())
    }

    pub fn assemble(header: &Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
        let input = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{input}.{}", BASE64_URL_SAFE_NO_PAD.encode(sign(input.as_bytes())))
    }

    /// Its key set holds this as a shared secret too, as a careless issuer's might.
    pub fn public_key(&self) -> &[u8] {
        self.key.public_key().as_ref()
    }

    pub fn publish(&self) {
        let point = self.public_key();
        let [x, y, whole] = [&point[1..33], &point[33..], point].map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(bytes));
        let keys = json!({"keys": [
            {"kty": "new"}, {"kty": "oct", "kid": "shared", "k": whole},
            {"kty": "EC", "crv": "P-256", "kid": self.key_id, "x": x, "y": y},
        ]});
        self.server.reply("GET /keys", Reply::json(&keys));
    }
}

fn new_key() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap()
}
