//! The load generator: a closed loop on each connection, with every reply checked.

use std::net::SocketAddr;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::header::HOST;
use http::{HeaderValue, Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use uuid::Uuid;

use crate::pdu::Sender;
use crate::script::{Replier, Script};

/// How long connecting may take, and how far a round may overrun.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long sending each request once may take; an enrolment waits for the disk.
const PASS_LIMIT: Duration = Duration::from_secs(300);
const ENROLMENTS_AT_ONCE: u16 = 32;
const MAX_REQUESTS_PER_ROUND: usize = 5_000_000;
const MAX_REPLY_BYTES: usize = 1024 * 1024;

/// The requests of one workload, the same for each proxy.
pub struct Load {
    pub connections: u16,
    tls: TlsConnector,
    script: Arc<Script>,
}

/// Connections that have shaken hands, so that a round measures only requests.
pub struct Connected(Vec<Connection>);

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    host: HeaderValue,
    script: Arc<Script>,
    /// Its part of the script. A round starts here and goes on through all the others.
    share: Range<usize>,
    replier: Replier,
}

impl Load {
    pub fn new(script: Script, connections: u16, ca_file: &Path) -> Result<Self> {
        let tls = connector(ca_file).with_context(|| format!("cannot trust {}", ca_file.display()))?;
        Ok(Self { connections, tls, script: script.into() })
    }

    /// A DISCOVER from each agent, to the proxies that this load is for.
    pub fn enrolment(&self, agents: &[Sender]) -> Self {
        Self { connections: ENROLMENTS_AT_ONCE, tls: self.tls.clone(), script: Script::enrolment(agents).into() }
    }

    pub fn mean_request_bytes(&self) -> usize {
        let id = Uuid::new_v4().to_string();
        let total: usize =
            (0..self.script.len()).filter_map(|turn| self.script.request(turn, &id)).map(|body| body.len()).sum();
        total / self.script.len().max(1)
    }

    pub async fn connect(&self, address: SocketAddr, replier: &Replier) -> Result<Connected> {
        let count = usize::from(self.connections);
        let share_start = |index: usize| index * self.script.len() / count;
        let mut connections = Vec::new();
        for index in 0..count {
            let sender = timeout(PATIENCE, self.handshake(address)).await.context("connecting timed out")?;
            connections.push(Connection {
                sender: sender.with_context(|| format!("cannot connect to {address}"))?,
                host: HeaderValue::from_str(&address.to_string())?,
                script: Arc::clone(&self.script),
                share: share_start(index)..share_start(index + 1),
                replier: replier.clone(),
            });
        }
        Ok(Connected(connections))
    }

    async fn handshake(&self, address: SocketAddr) -> Result<SendRequest<Full<Bytes>>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let stream = self.tls.connect(ServerName::try_from("localhost")?, stream).await?;
        let (sender, connection) = http1::handshake::<_, Full<Bytes>>(TokioIo::new(stream)).await?;
        // It ends with the sender, which also reports its errors.
        tokio::spawn(connection);
        Ok(sender)
    }
}

impl Connected {
    /// Returns the latency of every request. The first bad reply fails the round.
    pub async fn run(self, length: Duration) -> Result<Vec<Duration>> {
        let quota = MAX_REQUESTS_PER_ROUND / self.0.len().max(1);
        self.send(length, |_| quota).await
    }

    pub async fn send_each_once(self) -> Result<()> {
        let total: usize = self.0.iter().map(|connection| connection.share.len()).sum();
        let answered = self.send(PASS_LIMIT, |connection| connection.share.len()).await?.len();
        ensure!(answered == total, "only {answered} of {total} requests were answered within {PASS_LIMIT:?}");
        Ok(())
    }

    async fn send(self, length: Duration, quota: impl Fn(&Connection) -> usize) -> Result<Vec<Duration>> {
        let deadline = Instant::now() + length;
        let mut tasks = JoinSet::new();
        for connection in self.0 {
            let quota = quota(&connection);
            tasks.spawn(connection.run(deadline, quota));
        }
        timeout(length + PATIENCE, gather(tasks)).await.context("a request was never answered")?
    }
}

impl Connection {
    async fn run(mut self, deadline: Instant, quota: usize) -> Result<Vec<Duration>> {
        let mut latencies = Vec::new();
        let mut id_buffer = Uuid::encode_buffer();
        while latencies.len() < quota && Instant::now() < deadline {
            let id: &str = Uuid::new_v4().hyphenated().encode_lower(&mut id_buffer);
            let turn = (self.share.start + latencies.len()) % self.script.len().max(1);
            let body = self.script.request(turn, id).context("the workload has no payloads")?;
            let sent = Instant::now();
            let (status, reply) = self.post(body).await?;
            latencies.push(sent.elapsed());

            self.script
                .check(turn, id, (status, &reply), &self.replier)
                .with_context(|| format!("bad reply: {}", excerpt(&reply)))?;
        }
        Ok(latencies)
    }

    async fn post(&mut self, body: Bytes) -> Result<(StatusCode, Bytes)> {
        let mut request = Request::post(self.script.path.clone()).body(Full::new(body))?;
        request.headers_mut().clone_from(&self.script.headers);
        request.headers_mut().insert(HOST, self.host.clone());
        self.sender.ready().await.context("the proxy closed the connection")?;
        let response = self.sender.send_request(request).await.context("no reply")?;
        let status = response.status();
        let collected = Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await;
        let body = collected.map_err(|error| anyhow!("cannot read the reply: {error}"))?;
        Ok((status, body.to_bytes()))
    }
}

async fn gather(mut tasks: JoinSet<Result<Vec<Duration>>>) -> Result<Vec<Duration>> {
    let mut latencies = Vec::new();
    while let Some(finished) = tasks.join_next().await {
        latencies.extend(finished??);
    }
    Ok(latencies)
}

fn connector(ca_file: &Path) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca_file)?)?;
    let mut config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(TlsConnector::from(Arc::new(config)))
}

fn excerpt(reply: &[u8]) -> String {
    String::from_utf8_lossy(reply).chars().take(1000).collect()
}
