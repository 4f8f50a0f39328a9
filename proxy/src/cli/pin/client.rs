//! Just enough of an MCP client to list a server's tools.

use anyhow::{Context, Result, ensure};
use hornwork_mcp_core::{
    ACCEPT, CAPABILITIES_KEY, METHOD_HEADER, SESSION_HEADER, STATELESS, VERSION_HEADER, VERSION_KEY,
};
use http::{HeaderMap, HeaderValue, Method, header};
use serde_json::{Value, json};

use crate::lookup::{self, Answer};
use crate::plugin::contract::{Ask, Listing, Lookup};
use crate::upstream::{Outgoing, Reply, SendError, Upstream};

pub async fn list_tools(upstream: &Upstream, revision: &'static str, limit: usize) -> Result<Answer> {
    let mut session = Session { upstream, headers: HeaderMap::from_iter(upstream.token.clone()) };
    session.headers.insert(header::ACCEPT, HeaderValue::from_static(ACCEPT));
    session.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    // Some servers list a tool only to a client that could answer what it will ask.
    let capabilities = json!({
        "sampling": {"tools": {}}, "elicitation": {"form": {}, "url": {}}, "roots": {},
        "tasks": {"requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
    });
    let [items, key, name, next, cursor] =
        ["/result/tools", "name", "", "/result/nextCursor", "/params/cursor"].map(str::to_owned);
    let lookup = Lookup {
        ask: Ask::Get(Vec::new()),
        answer_members: vec!["result".to_owned(), "error".to_owned()],
        listing: Some(Listing { items, key, name, next, cursor }),
        keep_ms: 0,
        standing: false,
    };
    let listing = async {
        let params = if revision == STATELESS {
            session.headers.insert(VERSION_HEADER, HeaderValue::from_static(revision));
            session.headers.insert(METHOD_HEADER, HeaderValue::from_static("tools/list"));
            json!({"_meta": {VERSION_KEY: revision, CAPABILITIES_KEY: capabilities}})
        } else {
            session.initialize(revision, &capabilities, &lookup.answer_members, limit).await?;
            json!({})
        };
        let request = session.request(
            Method::POST,
            Some(&json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list", "params": params})),
        )?;
        anyhow::Ok(lookup::fetch(upstream, request, &lookup, limit).await?)
    };
    let listed = tokio::time::timeout(upstream.timeout, listing).await.context("it took too long")??;
    if session.headers.contains_key(SESSION_HEADER) {
        _ = session.send(Method::DELETE, None).await;
    }
    ensure!(listed.status.is_success(), "it answered {}", listed.status);
    Ok(listed)
}

struct Session<'a> {
    upstream: &'a Upstream,
    headers: HeaderMap,
}

impl Session<'_> {
    async fn initialize(
        &mut self,
        revision: &str,
        capabilities: &Value,
        answer_members: &[String],
        limit: usize,
    ) -> Result<()> {
        let params = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": {"name": "hornwork", "version": env!("CARGO_PKG_VERSION")}});
        let reply = self
            .send(Method::POST, Some(&json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})))
            .await?;
        if let Some(session) = reply.headers.get(SESSION_HEADER) {
            self.headers.insert(SESSION_HEADER, session.clone());
        }
        let (status, answer) = lookup::read_page(reply, answer_members, limit).await?;
        let agreed = answer.as_ref().and_then(|answer| answer.root().pointer("/result/protocolVersion")?.as_str());
        self.headers.insert(
            VERSION_HEADER,
            agreed.with_context(|| format!("it refused `initialize`, with {status}"))?.parse()?,
        );
        self.send(Method::POST, Some(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))).await.map(drop)
    }

    async fn send(&self, method: Method, message: Option<&Value>) -> Result<Reply> {
        Ok(self.upstream.open_endpoint(self.request(method, message)?).await.map_err(SendError::into_refusal)?)
    }

    fn request(&self, method: Method, message: Option<&Value>) -> Result<Outgoing> {
        Ok(Outgoing {
            method,
            target: self.upstream.target("")?,
            headers: self.headers.clone(),
            body: message.map(Value::to_string).unwrap_or_default().into(),
        })
    }
}
