//! The SAMP agent, or the manager of a fleet, behind both proxies.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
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

use crate::fleet;
use crate::pdu::{Key, Template};

const MAX_REQUEST_BYTES: usize = 1024 * 1024;

/// Accepts connections until it is dropped.
pub struct Upstream {
    pub address: SocketAddr,
    accepting: JoinHandle<()>,
}

struct Reply {
    key: Key,
    payload: &'static str,
}

impl Upstream {
    pub async fn start(key: Key, payload: &'static str) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot bind the upstream")?;
        let address = listener.local_addr()?;
        Ok(Self { address, accepting: tokio::spawn(accept(listener, Arc::new(Reply { key, payload }))) })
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
    let collected = Limited::new(request.into_body(), MAX_REQUEST_BYTES).collect().await;
    let answer = match collected {
        Ok(body) => answer(&body.to_bytes(), &reply),
        Err(error) => Err(anyhow!("{error}")),
    };
    match answer {
        Ok(pdu) => {
            Response::builder().header(CONTENT_TYPE, HeaderValue::from_static("application/json")).body(Full::new(pdu))
        }
        Err(error) => {
            eprintln!("the upstream cannot read a request: {error:#}");
            Response::builder().status(StatusCode::BAD_REQUEST).body(Full::new(Bytes::new()))
        }
    }
}

fn answer(body: &[u8], reply: &Reply) -> Result<Bytes> {
    let text = std::str::from_utf8(body)?;
    // The members we need lie either side of the payload. Parsing a large one would make the upstream the bottleneck.
    let agent_id = string_after(text.split_once("\"agent_id\":\"")).context("no agent_id")?;
    let request_id = string_after(text.rsplit_once("\"request_id\":\"")).context("no request_id")?;
    let pdu_type = string_after(text.rsplit_once("\"type\":\"")).context("no type")?;
    let payload = if pdu_type == fleet::DISCOVER { fleet::TRUSTED } else { reply.payload };
    Ok(Template::response(&reply.key, agent_id, payload).sign(pdu_type, request_id, Timestamp::now()))
}

fn string_after<'a>(split: Option<(&str, &'a str)>) -> Option<&'a str> {
    let (_, rest) = split?;
    rest.split_once('"').map(|(value, _)| value)
}
