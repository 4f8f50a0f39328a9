//! HTTP/1.1 connections to one origin. A worker never keeps more than it once had requests in flight.

use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Uri;
use http_body_util::Full;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::ClientTls;
use crate::config;

const MAX_REPLY_HEADER_BYTES: usize = 64 << 10;

/// Everything that decides how to connect. A reload keeps a pool whose origin is unchanged.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub host: ServerName<'static>,
    pub port: u16,
    pub tls: Option<ClientTls>,
    pub loopback_only: bool,
    pub connect_timeout: Duration,
    pub idle_timeout: Duration,
    pub requests: usize,
}

impl Origin {
    pub fn new(url: &Uri, tls: Option<ClientTls>, loopback_only: bool, table: &config::Upstream) -> Option<Self> {
        Some(Self {
            host: url.host()?.trim_matches(['[', ']']).to_owned().try_into().ok()?,
            port: url.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 }),
            tls,
            loopback_only,
            connect_timeout: table.connect_timeout,
            idle_timeout: table.idle_timeout,
            requests: table.requests.get() as usize,
        })
    }
}

pub struct Pool {
    pub origin: Origin,
    pub(super) requests: Semaphore,
    /// By the worker that drives them.
    idle: Mutex<HashMap<ThreadId, Vec<Idle>>>,
}

type Idle = (SendRequest<Full<Bytes>>, Instant);

pub(super) struct Connection {
    pub sender: SendRequest<Full<Bytes>>,
    pub reused: bool,
}

impl Pool {
    pub fn new(origin: Origin) -> Self {
        Self { requests: Semaphore::new(origin.requests), idle: Mutex::default(), origin }
    }

    pub(super) async fn connection(&self) -> Result<Connection, String> {
        while let Some((mut sender, since)) = self.take_idle() {
            // An upstream that answered before reading the whole request may never be ready again.
            let ready = sender.is_ready()
                || matches!(tokio::time::timeout(Duration::from_millis(10), sender.ready()).await, Ok(Ok(())));
            if ready && since.elapsed() < self.origin.idle_timeout {
                return Ok(Connection { sender, reused: true });
            }
        }
        match tokio::time::timeout(self.origin.connect_timeout, Box::pin(self.connect())).await {
            Ok(sender) => Ok(Connection { sender: sender.map_err(|error| describe(&*error))?, reused: false }),
            Err(_) => Err(format!("{:?} passed (upstream.connect_timeout)", self.origin.connect_timeout)),
        }
    }

    pub(super) fn put_back(&self, connection: Connection) {
        self.idle.lock().entry(thread::current().id()).or_default().push((connection.sender, Instant::now()));
    }

    pub fn close_idle(&self) {
        self.idle
            .lock()
            .values_mut()
            .for_each(|idle| idle.retain(|(_, since)| since.elapsed() < self.origin.idle_timeout));
    }

    fn take_idle(&self) -> Option<Idle> {
        self.idle.lock().get_mut(&thread::current().id())?.pop()
    }

    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>, Box<dyn Error + Send + Sync>> {
        let Origin { host, port, tls, loopback_only, .. } = &self.origin;
        let addresses = tokio::net::lookup_host((host.to_str().into_owned(), *port)).await?;
        let allowed = |address: IpAddr| !loopback_only || address.to_canonical().is_loopback();
        let addresses: Vec<_> = addresses.filter(|address| allowed(address.ip())).collect();
        let stream = TcpStream::connect(addresses.as_slice()).await?;
        stream.set_nodelay(true)?;
        Ok(match tls {
            Some(tls) => handshake(tls.connector.connect(host.clone(), stream).await?).await?,
            None => handshake(stream).await?,
        })
    }
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> hyper::Result<SendRequest<Full<Bytes>>> {
    let (sender, connection) =
        http1::Builder::new().max_header_size(MAX_REPLY_HEADER_BYTES).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

/// An error with its causes.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    anyhow::Chain::new(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
