//! What the sample agents share: a socket on loopback, and JSON in and out.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::route::read_body;

const MAX_BODY_BYTES: usize = 2 << 20;

pub trait Sample: Send + Sync + 'static {
    /// The body is empty for a GET.
    fn answer(&self, request: Request<Vec<u8>>) -> Result<Bytes>;
}

/// `make` is given the agent's URL.
pub async fn start<S: Sample>(path: &str, make: impl FnOnce(String) -> S) -> Result<Arc<S>> {
    start_on((Ipv4Addr::LOCALHOST, 0).into(), path, make).await
}

pub async fn start_on<S: Sample>(address: SocketAddr, path: &str, make: impl FnOnce(String) -> S) -> Result<Arc<S>> {
    ensure!(address.ip().is_loopback(), "a sample agent obeys anyone, so it listens on loopback only");
    let socket = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let sample = Arc::new(make(format!("http://{}{path}", socket.local_addr()?)));
    let serving = sample.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = socket.accept().await {
            let sample = serving.clone();
            let service = service_fn(move |request| serve(sample.clone(), request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    Ok(sample)
}

async fn serve(sample: Arc<impl Sample>, mut request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let body = read_body(request.body_mut(), MAX_BODY_BYTES, |_| Ok(())).await?;
    let reply = sample.answer(request.map(|_| body))?;
    let status = if reply.is_empty() { 202 } else { 200 };
    Ok(Response::builder().status(status).header(header::CONTENT_TYPE, "application/json").body(Full::new(reply))?)
}
