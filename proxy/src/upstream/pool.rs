//! HTTP/1.1 connections to one origin. A worker never keeps more than it once had requests in flight.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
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
use crate::guard::{Reach, resolve};

const MAX_REPLY_HEADER_BYTES: usize = 64 << 10;

/// Everything that decides how to connect. A reload keeps a pool whose origin is unchanged.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub host: ServerName<'static>,
    pub port: u16,
    /// In place of looking the host up.
    pub address: Option<SocketAddr>,
    pub tls: Option<ClientTls>,
    pub reach: Reach,
    pub connect_timeout: Duration,
    pub idle_timeout: Duration,
    pub requests: usize,
}

impl Origin {
    pub fn new(url: &Uri, tls: Option<ClientTls>, reach: Reach, table: &config::Upstream) -> Option<Self> {
        Some(Self {
            host: url.host()?.trim_matches(['[', ']']).to_owned().try_into().ok()?,
            port: url.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 }),
            address: None,
            tls,
            reach,
            connect_timeout: table.connect_timeout,
            idle_timeout: table.idle_timeout,
            requests: table.requests.get() as usize,
        })
    }
}

pub struct Pool {
    pub origin: Origin,
    pub(super) requests: Arc<Semaphore>,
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
        Self { requests: Semaphore::new(origin.requests).into(), idle: Mutex::default(), origin }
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
        let stream = TokioIo::new(Box::pin(self.connect()).await?);
        let handshake = http1::Builder::new().max_header_size(MAX_REPLY_HEADER_BYTES).handshake(stream);
        let (sender, connection) = Box::pin(handshake).await.map_err(|error| describe(&error))?;
        tokio::spawn(connection);
        Ok(Connection { sender, reused: false })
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

    /// A new connection, to an address that was checked, with TLS set up.
    pub async fn connect(&self) -> Result<Box<dyn Stream>, String> {
        let Origin { host, port, address, tls, reach, connect_timeout, .. } = &self.origin;
        let connect = async {
            let (name, port) =
                address.map_or_else(|| (host.to_str(), *port), |given| (given.ip().to_string().into(), given.port()));
            let stream = TcpStream::connect(resolve(&name, port, reach).await?.as_slice()).await?;
            stream.set_nodelay(true)?;
            std::io::Result::<Box<dyn Stream>>::Ok(match tls {
                Some(tls) => Box::new(tls.connector.connect(host.clone(), stream).await?),
                None => Box::new(stream),
            })
        };
        match tokio::time::timeout(*connect_timeout, connect).await {
            Ok(connected) => connected.map_err(|error| describe(&error)),
            Err(_) => Err(format!("{connect_timeout:?} passed (upstream.connect_timeout)")),
        }
    }
}

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// An error with its causes.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    anyhow::Chain::new(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
