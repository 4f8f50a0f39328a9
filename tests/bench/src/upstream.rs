//! The agent, or the manager of a fleet, behind both proxies.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::bearer::{ID, NOW};
use crate::fleet;
use crate::pdu::{Key, Template};
use crate::workload::Traffic;

const JSON: &str = "application/json";
const MAX_REQUEST_BYTES: usize = 1024 * 1024;

/// Accepts connections until it is dropped.
pub struct Upstream {
    pub address: SocketAddr,
    accepting: JoinHandle<()>,
}

struct Reply {
    key: Key,
    traffic: &'static Traffic,
    /// For bearer calls, with a mark where the id goes.
    body: String,
}

impl Upstream {
    pub async fn start(key: Key, traffic: &'static Traffic) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot bind the upstream")?;
        let address = listener.local_addr()?;
        let body = match traffic {
            Traffic::Bearer(calls) if calls.streams => {
                (calls.reply)().iter().map(|event| format!("event: message\ndata: {event}\n\n")).collect()
            }
            Traffic::Bearer(calls) => (calls.reply)().concat(),
            Traffic::Signed(_) => String::new(),
        };
        Ok(Self { address, accepting: tokio::spawn(accept(listener, Arc::new(Reply { key, traffic, body }))) })
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, reply: Arc<Reply>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                tokio::spawn(serve(stream, Arc::clone(&reply)));
            }
            Err(error) => {
                eprintln!("the upstream stopped accepting connections: {error}");
                return;
            }
        }
    }
}

async fn serve(stream: TcpStream, reply: Arc<Reply>) {
    // A failure that matters reaches the load generator as a bad reply.
    let _ = stream.set_nodelay(true);
    let service = service_fn(move |request: Request<Incoming>| respond(request, Arc::clone(&reply)));
    let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
    let _ = connection.await;
}

async fn respond(request: Request<Incoming>, reply: Arc<Reply>) -> http::Result<Response<Full<Bytes>>> {
    let is_checked = request.headers().contains_key("hornwork-peer");
    let collected = Limited::new(request.into_body(), MAX_REQUEST_BYTES).collect().await;
    let answer = match collected {
        Ok(body) => answer(&body.to_bytes(), is_checked, &reply),
        Err(error) => Err(anyhow!("{error}")),
    };
    match answer {
        Ok((kind, body)) => {
            Response::builder().header(CONTENT_TYPE, HeaderValue::from_static(kind)).body(Full::new(body))
        }
        Err(error) => {
            eprintln!("the upstream cannot read a request: {error:#}");
            Response::builder().status(StatusCode::BAD_REQUEST).body(Full::new(Bytes::new()))
        }
    }
}

/// With its content type.
fn answer(body: &[u8], is_checked: bool, reply: &Reply) -> Result<(&'static str, Bytes)> {
    let text = std::str::from_utf8(body)?;
    let pdus = match reply.traffic {
        Traffic::Signed(pdus) => pdus,
        Traffic::Bearer(calls) if text.is_empty() => return Ok((JSON, calls.card.into())),
        Traffic::Bearer(calls) => {
            ensure!(
                !(is_checked && calls.withheld.is_some_and(|withheld| text.contains(withheld))),
                "it was not scrubbed"
            );
            let mut body = reply.body.replace(ID, string_after(text.split_once("\"id\":\"")).context("no id")?);
            if let Some(head) = body.strip_suffix(&["\"", NOW, "\"}"].concat()) {
                body = format!("{head}\"{:.3}\"}}", Timestamp::now());
            }
            return Ok((if calls.streams { "text/event-stream" } else { JSON }, body.into()));
        }
    };
    // The members we need lie either side of the payload. Parsing a large one would make the upstream the bottleneck.
    let agent_id = string_after(text.split_once("\"agent_id\":\"")).context("no agent_id")?;
    let request_id = string_after(text.rsplit_once("\"request_id\":\"")).context("no request_id")?;
    let pdu_type = string_after(text.rsplit_once("\"type\":\"")).context("no type")?;
    let payload = if pdu_type == fleet::DISCOVER { fleet::TRUSTED } else { pdus.reply_payload };
    Ok((JSON, Template::response(&reply.key, agent_id, payload).sign(pdu_type, request_id, Timestamp::now())))
}

fn string_after<'a>(split: Option<(&str, &'a str)>) -> Option<&'a str> {
    let (_, rest) = split?;
    rest.split_once('"').map(|(value, _)| value)
}
