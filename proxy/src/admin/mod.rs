//! The admin listener: health probes without sign-in, and the operators' API.

pub mod agents;
pub mod approvals;
pub mod keys;
pub mod peers;
mod reply;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use http_body_util::Either;
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::reply::{Failure, Reply, ok};
use crate::approval::Decision;
use crate::config::{self, Role};
use crate::credential::{bearer_token, token_digest};
use crate::domain::{Name, Refusal};
use crate::listener::Handler;
use crate::pipeline::{Proxy, Remote, ResponseBody};
use crate::reload::{self, Reloader, Trigger};
use crate::route::read_body;

const MAX_BODY_BYTES: usize = 4 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Admin {
    pub proxy: Arc<Proxy>,
    pub reloader: Arc<Reloader>,
}

pub struct Operator {
    name: Name,
    settings: config::Operator,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    #[serde(flatten)]
    pub files: reload::Status,
    pub routes: usize,
    pub fleets: usize,
    pub permits: usize,
    pub forbids: usize,
    pub requests_in_flight: usize,
    pub websockets: usize,
    pub streams: usize,
    pub sequence_gaps: u64,
    pub remembered_ids: usize,
    pub durable_records: usize,
    pub audit_writable: bool,
}

impl Handler for Admin {
    async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        _: Remote,
        admission: Result<(), Refusal>,
        _: CancellationToken,
    ) -> Response<ResponseBody> {
        let answered = match admission {
            Ok(()) => self.route(request).await,
            Err(refusal) => Err(Failure::unavailable(refusal)),
        };
        answered.unwrap_or_else(Failure::into_reply).map(Either::Left)
    }
}

impl Admin {
    async fn route(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, Failure> {
        let (head, body) = request.into_parts();
        let segments: Vec<_> =
            head.uri.path().split('/').skip(1).map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
        let path: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
        let operator = match (head.method.as_str(), path.as_slice()) {
            ("GET" | "HEAD", ["healthz"]) => return ok(&json!({"alive": true})),
            ("GET" | "HEAD", ["readyz"]) if self.proxy.drain.has_begun() => {
                return Err(Failure::unavailable("draining"));
            }
            ("GET" | "HEAD", ["readyz"]) => {
                return self.proxy.audit.ready().map_err(Failure::unavailable).and(ok(&json!({"ready": true})));
            }
            _ => self.operator(&head.headers).ok_or_else(|| {
                Failure::new(StatusCode::UNAUTHORIZED, "this needs an operator's token, as a bearer token")
            })?,
        };
        let proxy = &self.proxy.clone();
        match (head.method.as_str(), path.as_slice()) {
            ("GET", ["v1", "status"]) => blocking(move || ok(&self.status())).await,
            ("POST", ["v1", "reload"]) => {
                operator.must_be(Role::Admin)?;
                blocking(move || ok(&self.reloader.reload(Trigger::Operator(&operator.name))?)).await
            }
            ("GET", ["v1", "agents"]) => blocking(move || ok(&agents::list(&self.proxy, &operator))).await,
            ("GET", ["v1", "agents", id]) => ok(&agents::show(proxy, &operator, id)?),
            ("POST", ["v1", "agents", id, verb]) if let Ok(verb) = serde_json::from_value(json!(verb)) => {
                ok(&agents::act(proxy, &operator, id, verb, read_json(body).await?).await?)
            }
            ("GET", ["v1", "keys"]) => blocking(move || ok(&keys::list(&self.proxy, &operator))).await,
            ("POST", ["v1", "keys"]) => ok(&keys::issue(proxy, &operator, read_json(body).await?).await?),
            ("POST", ["v1", "keys", id, "revoke"]) => ok(&keys::revoke(proxy, &operator, id).await?),
            ("GET", ["v1", "peers"]) => blocking(move || ok(&peers::list(&self.proxy, &operator))).await,
            ("POST", ["v1", "peers", id, verb @ ("quarantine" | "release")]) => {
                ok(&peers::set_quarantine(proxy, &operator, id, *verb == "quarantine", read_json(body).await?).await?)
            }
            ("GET", ["v1", "approvals"]) => ok(&approvals::list(proxy, &operator)),
            ("GET", ["v1", "approvals", id]) => ok(&approvals::show(proxy, &operator, id)?),
            ("POST", ["v1", "approvals", id, "grant"]) => {
                let approvals::Granting { seen } = read_json(body).await?;
                ok(&approvals::decide(proxy, &operator, id, Decision::Grant { seen: &seen }).await?)
            }
            ("POST", ["v1", "approvals", id, "deny"]) => {
                ok(&approvals::decide(proxy, &operator, id, Decision::Deny).await?)
            }
            _ => Err(Failure::not_found("the admin API has no such method and path")),
        }
    }

    fn operator(&self, headers: &http::HeaderMap) -> Option<Operator> {
        let digest = token_digest(bearer_token(headers).ok()??);
        let snapshot = self.proxy.snapshot.load();
        let name = snapshot.operators.get(&digest)?;
        Some(Operator { name: name.clone(), settings: snapshot.settings.operators.get(name)?.clone() })
    }

    fn status(&self) -> Status {
        let (proxy, snapshot) = (&self.proxy, self.proxy.snapshot.load_full());
        let [remembered_ids, durable_records] = proxy.store.fill();
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            files: self.reloader.status(),
            routes: snapshot.settings.routes.len(),
            fleets: snapshot.fleets.len(),
            permits: snapshot.policies.permits,
            forbids: snapshot.policies.forbids,
            requests_in_flight: proxy.requests.count(),
            websockets: proxy.sockets.count(),
            streams: proxy.streams.count(),
            sequence_gaps: proxy.sequence_gaps.load(Ordering::Relaxed),
            remembered_ids,
            durable_records,
            audit_writable: proxy.audit.ready().is_ok(),
        }
    }
}

impl Operator {
    /// An admin sees every compartment, and the others their own.
    fn sees(&self, compartment: Option<&Name>) -> bool {
        self.settings.role == Role::Admin || compartment == Some(&self.settings.compartment)
    }

    /// For the audit log.
    fn label(&self) -> String {
        format!("operator:{}", self.name)
    }

    fn must_be(&self, role: Role) -> Result<(), Failure> {
        let needed = if role == Role::Admin { "admin" } else { "approver" };
        (self.settings.role >= role)
            .then_some(())
            .ok_or_else(|| Failure::forbidden(format!("this needs the role `{needed}`")))
    }
}

async fn blocking(work: impl FnOnce() -> Result<Reply, Failure> + Send + 'static) -> Result<Reply, Failure> {
    let failed = |_| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "the proxy failed; see its log");
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

async fn read_json<T: DeserializeOwned + Default>(mut body: Incoming) -> Result<T, Failure> {
    let bad = |why: &dyn ToString| Failure::new(StatusCode::BAD_REQUEST, why.to_string());
    let bytes = tokio::time::timeout(BODY_TIMEOUT, read_body(&mut body, MAX_BODY_BYTES, |_| Ok(()))).await;
    match bytes.map_err(|error| bad(&error))?.map_err(|error| bad(&error))? {
        bytes if bytes.is_empty() => Ok(T::default()),
        bytes => serde_json::from_slice(&bytes).map_err(|error| bad(&error)),
    }
}
