//! HTTP/1.1 by hand, so that a test can send what no client library would.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion};
use serde_json::Value;

use super::PATIENCE;

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Connection(BufReader<Box<dyn Stream>>);

/// A request or a response.
#[derive(Clone, Debug)]
pub struct Message {
    pub start_line: String,
    pub headers: Vec<(String, String)>,
    pub text: String,
    pub body: Value,
}

impl Message {
    pub fn status(&self) -> u16 {
        self.start_line.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// A member of the SAMP error.
    pub fn error(&self, member: &str) -> &str {
        self.body["payload"]["error"][member].as_str().unwrap_or_else(|| panic!("no {member} in {}", self.text))
    }

    /// The status, and the SAMP error code or "".
    pub fn outcome(&self) -> (u16, &str) {
        (self.status(), self.body["payload"]["error"]["code"].as_str().unwrap_or_default())
    }
}

pub fn client_tls(ca_file: &Path, versions: &[&'static SupportedProtocolVersion]) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca_file).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    builder.with_protocol_versions(versions).unwrap().with_root_certificates(roots).with_no_client_auth()
}

impl Connection {
    pub fn over(stream: impl Stream + 'static) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    pub fn socket(address: SocketAddr) -> TcpStream {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        socket
    }

    pub fn tls(address: SocketAddr, config: Arc<ClientConfig>) -> Self {
        let session = ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap();
        Self::over(StreamOwned::new(session, Self::socket(address)))
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())?;
        self.0.get_mut().flush()
    }

    /// Sends the start line and headers in `head`, a length, and the body.
    pub fn send(&mut self, head: &str, body: impl AsRef<[u8]>) -> io::Result<()> {
        let head = format!("{}\r\nContent-Length: {}\r\n\r\n", head.replace('\n', "\r\n"), body.as_ref().len());
        self.write([head.as_bytes(), body.as_ref()].concat())
    }

    pub fn post(&mut self, path: &str, pdu: &Value) -> io::Result<Message> {
        self.send(&format!("POST {path} HTTP/1.1\nHost: localhost\nContent-Type: application/json"), pdu.to_string())?;
        self.read()
    }

    pub fn read(&mut self) -> io::Result<Message> {
        let mut message = self.read_head()?;
        let length = message.header("content-length").map_or(0, |length| length.parse().unwrap());
        self.0.by_ref().take(length).read_to_string(&mut message.text)?;
        if message.header("transfer-encoding").is_some() {
            while let Some(chunk) = self.read_chunk()? {
                message.text.push_str(&chunk);
            }
        }
        message.body = message.text.parse().unwrap_or_default();
        Ok(message)
    }

    pub fn read_head(&mut self) -> io::Result<Message> {
        let mut lines = self.0.by_ref().lines();
        let start_line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let mut headers = Vec::new();
        while let Some((name, value)) = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??.split_once(':') {
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        Ok(Message { start_line, headers, text: String::new(), body: Value::Null })
    }

    /// Nothing at the body's end.
    pub fn read_chunk(&mut self) -> io::Result<Option<String>> {
        let size = self.0.by_ref().lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let size = usize::from_str_radix(&size, 16).unwrap();
        let mut chunk = vec![0; size + 2];
        self.0.read_exact(&mut chunk)?;
        chunk.truncate(size);
        Ok((size > 0).then(|| String::from_utf8(chunk).unwrap()))
    }

    /// Waits for the other side to close, and fails if it does not.
    pub fn expect_close(&mut self) {
        let ended = self.0.read_to_end(&mut Vec::new());
        assert!(!ended.is_err_and(|error| matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)));
    }
}
