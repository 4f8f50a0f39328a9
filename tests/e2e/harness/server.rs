//! An upstream of any protocol. It records what it gets, and answers with whatever bytes a test gives it.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::spawn;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Connection, Message, PATIENCE, eventually};

type Script = Arc<dyn Fn(&Message) -> Reply + Send + Sync>;

pub struct Server {
    pub address: SocketAddr,
    scripts: Mutex<Vec<(String, Script)>>,
    received: Mutex<Vec<Message>>,
    feeds: Mutex<Vec<Feed>>,
}

#[derive(Clone)]
pub struct Reply {
    head: String,
    body: Vec<u8>,
    delivery: Delivery,
}

#[derive(Clone, Copy)]
enum Delivery {
    Whole,
    Chunks(usize),
    Open,
    Never,
}

/// A reply that is still open. The test says what comes next, and when.
pub struct Feed(TcpStream);

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { head: format!("HTTP/1.1 {status} X"), body: Vec::new(), delivery: Delivery::Whole }
    }

    pub fn json(body: &Value) -> Self {
        Self::status(200).body("application/json", body.to_string())
    }

    pub fn result(request: &Message, result: &Value) -> Self {
        Self::json(&json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}))
    }

    pub fn events(text: impl AsRef<[u8]>) -> Self {
        Self::status(200).body("text/event-stream", text).in_chunks_of(usize::MAX)
    }

    /// The head of an event stream. [`Server::feed`] gives the rest.
    pub fn open() -> Self {
        Self { delivery: Delivery::Open, ..Self::events("") }
    }

    /// Not even a head.
    pub fn never() -> Self {
        Self { delivery: Delivery::Never, ..Self::status(200) }
    }

    pub fn header(self, line: &str) -> Self {
        Self { head: format!("{}\r\n{line}", self.head), ..self }
    }

    pub fn body(self, content_type: &str, body: impl AsRef<[u8]>) -> Self {
        Self { body: body.as_ref().to_vec(), ..self.header(&format!("Content-Type: {content_type}")) }
    }

    pub fn in_chunks_of(self, size: usize) -> Self {
        Self { delivery: Delivery::Chunks(size), ..self }
    }
}

impl Server {
    /// Unscripted, it gives a JSON-RPC request an empty result, any other POST 202, and the rest 404.
    pub fn start() -> Arc<Self> {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let (scripts, received, feeds) = Default::default();
        let server = Arc::new(Self { address: socket.local_addr().unwrap(), scripts, received, feeds });
        let serving = server.clone();
        spawn(move || {
            for stream in socket.incoming().map(Result::unwrap) {
                let server = serving.clone();
                spawn(move || server.serve(stream));
            }
        });
        server
    }

    /// `topic` is how the request line begins, a JSON-RPC method, or the `name` in its parameters. The latest wins.
    pub fn script(&self, topic: &str, script: impl Fn(&Message) -> Reply + Send + Sync + 'static) {
        self.scripts.lock().push((topic.to_owned(), Arc::new(script)));
    }

    pub fn reply(&self, topic: &str, reply: Reply) {
        self.script(topic, move |_| reply.clone());
    }

    pub fn result(&self, topic: &str, result: Value) {
        self.script(topic, move |request| Reply::result(request, &result));
    }

    pub fn received(&self) -> Vec<Message> {
        self.received.lock().clone()
    }

    pub fn count(&self) -> usize {
        self.received.lock().len()
    }

    /// The reply that was left open last.
    pub fn feed(&self) -> Feed {
        eventually("a reply is open", || self.feeds.lock().pop())
    }

    fn answer(&self, request: &Message) -> Reply {
        let (line, body) = (&request.start_line, &request.body);
        let fits = |topic: &str| line.starts_with(topic) || body["method"] == topic || body["params"]["name"] == topic;
        let script = self.scripts.lock().iter().rev().find(|(topic, _)| fits(topic)).map(|(_, script)| script.clone());
        match script {
            Some(script) => script(request),
            None if body["method"].is_string() && !body["id"].is_null() => Reply::result(request, &json!({})),
            None => Reply::status(if line.starts_with("POST") { 202 } else { 404 }),
        }
    }

    fn serve(&self, mut socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut connection = Connection::over(socket.try_clone()?);
        loop {
            let request = connection.read()?;
            self.received.lock().push(request.clone());
            let Reply { head, body, delivery } = self.answer(&request);
            let chunked = format!("{head}\r\nTransfer-Encoding: chunked\r\n\r\n");
            match delivery {
                Delivery::Whole => connection.send(&head.replace('\r', ""), body)?,
                Delivery::Chunks(size) => {
                    socket.write_all(chunked.as_bytes())?;
                    body.chunks(size).chain([&[][..]]).try_for_each(|piece| socket.write_all(&chunk(piece)))?;
                }
                Delivery::Open | Delivery::Never => {
                    if matches!(delivery, Delivery::Open) {
                        socket.write_all(chunked.as_bytes())?;
                    }
                    self.feeds.lock().push(Feed(socket));
                    return Ok(());
                }
            }
        }
    }
}

impl Feed {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(&chunk(bytes.as_ref())).unwrap();
    }

    pub fn event(&mut self, message: &Value) {
        self.send(format!("data: {message}\n\n"));
    }

    pub fn expect_close(self) {
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        Connection::over(self.0).expect_close();
    }
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}
