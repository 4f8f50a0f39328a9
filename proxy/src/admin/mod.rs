//! The admin listener: health probes without sign-in, and the operators' API.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::domain::{Name, Refusal};
use crate::listener::{Drain, Handler};
use crate::pipeline::Proxy;
use crate::reload::{self, Reloader, Trigger};

#[derive(Clone)]
pub struct Admin {
    pub proxy: Arc<Proxy>,
    pub reloader: Arc<Reloader>,
    /// The data listener's.
    pub drain: Drain,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    #[serde(flatten)]
    pub files: reload::Status,
    pub routes: usize,
    pub permits: usize,
    pub forbids: usize,
    pub requests_in_flight: usize,
    pub remembered_ids: usize,
    pub durable_records: usize,
    pub audit_writable: bool,
}

type Reply = Response<Full<Bytes>>;

impl Handler for Admin {
    async fn handle(&self, request: Request<Incoming>, _: IpAddr, admission: Result<(), Refusal>) -> Reply {
        if let Err(refusal) = admission {
            return error(StatusCode::SERVICE_UNAVAILABLE, &refusal.to_string());
        }
        match (request.method().as_str(), request.uri().path(), self.operator(&request)) {
            ("GET" | "HEAD", "/healthz", _) => reply(StatusCode::OK, &json!({"alive": true})),
            ("GET" | "HEAD", "/readyz", _) => self.readiness(),
            (_, _, None) => {
                let mut refusal = error(StatusCode::UNAUTHORIZED, "this needs an operator's token, as a bearer token");
                refusal.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                refusal
            }
            ("GET", "/v1/status", Some(_)) => self.blocking(|admin| reply(StatusCode::OK, &admin.status())).await,
            ("POST", "/v1/reload", Some(operator)) => self.blocking(move |admin| admin.reload(&operator)).await,
            _ => error(StatusCode::NOT_FOUND, "the admin API has no such method and path"),
        }
    }
}

impl Admin {
    /// Tokens are looked up by their hash, so timing says nothing about them.
    fn operator(&self, request: &Request<Incoming>) -> Option<Name> {
        let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
        let digest: [u8; 32] = scheme.eq_ignore_ascii_case(b"bearer ").then(|| Sha256::digest(token).into())?;
        self.proxy.snapshot.load().operators.get(&digest).cloned()
    }

    async fn blocking(&self, work: impl FnOnce(Self) -> Reply + Send + 'static) -> Reply {
        let admin = self.clone();
        let finished = tokio::task::spawn_blocking(move || work(admin)).await;
        finished.unwrap_or_else(|_| error(StatusCode::INTERNAL_SERVER_ERROR, "the proxy failed; see its log"))
    }

    fn reload(&self, operator: &str) -> Reply {
        match self.reloader.reload(Trigger::Operator(operator)) {
            Ok(reloaded) => reply(StatusCode::OK, &reloaded),
            Err(problems) => {
                reply(StatusCode::UNPROCESSABLE_ENTITY, &json!({"error": "not reloaded", "problems": problems}))
            }
        }
    }

    fn readiness(&self) -> Reply {
        match self.proxy.audit.ready() {
            _ if self.drain.has_begun() => error(StatusCode::SERVICE_UNAVAILABLE, "draining"),
            Err(refusal) => error(StatusCode::SERVICE_UNAVAILABLE, &refusal.to_string()),
            Ok(()) => reply(StatusCode::OK, &json!({"ready": true})),
        }
    }

    fn status(&self) -> Status {
        let snapshot = self.proxy.snapshot.load_full();
        let [remembered_ids, durable_records] = self.proxy.store.fill();
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            files: self.reloader.status(),
            routes: snapshot.settings.routes.len(),
            permits: snapshot.policies.permits,
            forbids: snapshot.policies.forbids,
            requests_in_flight: self.proxy.requests.count(),
            remembered_ids,
            durable_records,
            audit_writable: self.proxy.audit.ready().is_ok(),
        }
    }
}

fn error(status: StatusCode, message: &str) -> Reply {
    reply(status, &json!({"error": message}))
}

fn reply(status: StatusCode, body: &impl Serialize) -> Reply {
    let (status, body) = match serde_json::to_vec(body) {
        Ok(body) => (status, body),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, json!({"error": error.to_string()}).to_string().into()),
    };
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
