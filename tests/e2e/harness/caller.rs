//! A caller of a route, and what became of each of its requests.

use std::ops::Deref;

use serde_json::Value;

use super::{Connection, Gate, Message, Setup};

#[derive(Clone)]
pub struct Caller<'a> {
    gate: &'a Gate<'a>,
    path: String,
    headers: Vec<String>,
}

/// A response, and what the upstream got meanwhile apart from the proxy's own lookups.
pub struct Trip<'a> {
    setup: &'a Setup,
    request: String,
    pub response: Message,
    pub arrived: Vec<Message>,
}

/// An event stream that is read as it comes.
pub struct Events<'a> {
    setup: &'a Setup,
    head: Message,
    connection: Connection,
    unread: String,
}

impl<'a> Caller<'a> {
    pub(super) fn new(gate: &'a Gate<'a>) -> Self {
        let headers = vec!["Host: localhost".to_owned(), "Content-Type: application/json".to_owned()];
        Self { gate, path: format!("/{}", gate.route.protocol), headers }
    }

    pub fn at(&self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self.clone() }
    }

    /// One header a line. They replace those of the same name, and a name alone removes those.
    pub fn with(&self, lines: &str) -> Self {
        let name = |line: &str| line.split(':').next().unwrap().to_lowercase();
        let kept = self.headers.iter().filter(|old| lines.lines().all(|new| name(new) != name(old))).cloned();
        let headers = kept.chain(lines.lines().filter(|line| line.contains(':')).map(str::to_owned)).collect();
        Self { headers, ..self.clone() }
    }

    pub fn head(&self, method: &str) -> String {
        format!("{method} {} HTTP/1.1\n{}", self.path, self.headers.join("\n"))
    }

    pub fn post(&self, body: &Value) -> Trip<'a> {
        self.send("POST", &body.to_string())
    }

    pub fn send(&self, method: &str, body: &str) -> Trip<'a> {
        let head = self.head(method);
        self.trip(format!("{head}\n{body:.600}"), |connection| connection.send(&head, body).unwrap())
    }

    pub fn post_chunked(&self, body: &str) -> Trip<'a> {
        let head = self.with("Transfer-Encoding: chunked").head("POST").replace('\n', "\r\n");
        let request = format!("{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        self.trip(head, |connection| connection.write(request).unwrap())
    }

    #[track_caller]
    pub fn open(&self, method: &str, body: &str) -> Events<'a> {
        let mut connection = self.gate.connect();
        connection.send(&self.head(method), body).unwrap();
        let head = connection.read_head().unwrap();
        assert_eq!((head.status(), head.header("content-type")), (200, Some("text/event-stream")));
        Events { setup: self.gate.route, head, connection, unread: String::new() }
    }

    fn trip(&self, request: String, send: impl FnOnce(&mut Connection)) -> Trip<'a> {
        let (server, mut connection) = (&self.gate.route.server, self.gate.connect());
        let before = server.count();
        send(&mut connection);
        let response = connection.read().unwrap();
        let is_lookup = |message: &Message| {
            message.body["id"].as_str().is_some_and(|id| id.starts_with("hornwork-"))
                || (message.start_line.starts_with("GET") && message.start_line.contains("/.well-known/"))
        };
        let arrived = server.received().into_iter().skip(before).filter(|message| !is_lookup(message)).collect();
        Trip { setup: self.gate.route, request, response, arrived }
    }
}

impl Trip<'_> {
    pub fn record(&self) -> Value {
        self.setup.record_of(&self.response)
    }

    /// The JSON of each event, or else the body.
    pub fn messages(&self) -> Vec<Value> {
        match self.header("content-type") {
            Some("text/event-stream") => self.text.split("\n\n").filter_map(data).collect(),
            _ => vec![self.body.clone()],
        }
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        self.passed();
        self.messages().last().unwrap_or_else(|| panic!("no message in {}", self.text))["result"].clone()
    }

    /// Checks that it was allowed, and returns what the upstream got.
    #[track_caller]
    pub fn passed(&self) -> Message {
        let record = self.record();
        assert!(record["verdict"] == "allowed" && self.arrived.len() == 1, "{}", self.story(&record));
        self.arrived[0].clone()
    }

    /// Checks the status and the audit record, and that the upstream got nothing.
    #[track_caller]
    pub fn refused(&self, status: u16, cause: &str) -> &Self {
        let record = self.record();
        assert_eq!((self.status(), record["cause"].as_str()), (status, Some(cause)), "{}", self.story(&record));
        assert!(record["verdict"] == "refused" && record["forwarded"] == false, "{}", self.story(&record));
        assert!(self.arrived.is_empty(), "the upstream received something: {}", self.story(&record));
        assert!(self.text.contains(record["id"].as_str().unwrap()), "the body names the decision");
        self
    }

    /// Checks that the request ran and its reply was kept back, for a reason with these words in it.
    #[track_caller]
    pub fn withheld(&self, why: &str) -> &Self {
        let record = self.record();
        let is_explained = record["detail"].as_str().is_some_and(|detail| detail.contains(why));
        assert!(
            record["verdict"] == "refused" && record["forwarded"] == true && is_explained,
            "{}",
            self.story(&record)
        );
        assert!(self.text.contains(record["id"].as_str().unwrap()), "the body names the decision: {}", self.text);
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(!format!("{:?}{}", self.headers, self.text).contains(text), "{text} is in {:?}", self.response);
        self
    }

    fn story(&self, record: &Value) -> String {
        format!("\n{}\n{}\n{:.1000}\n{record}", self.request, self.start_line, self.text)
    }
}

impl Deref for Trip<'_> {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.response
    }
}

impl Events<'_> {
    /// The next event that has data; nothing at the end.
    pub fn next(&mut self) -> Option<Value> {
        loop {
            while let Some((event, rest)) = self.unread.split_once("\n\n") {
                let message = data(event);
                self.unread = rest.to_owned();
                if message.is_some() {
                    return message;
                }
            }
            self.unread.push_str(&self.connection.read_chunk().unwrap()?);
        }
    }

    /// Checks that the proxy ends it with no further event, and for this cause.
    #[track_caller]
    pub fn expect_end(mut self, cause: &str) {
        assert_eq!(self.next(), None);
        let record = self.setup.record_of(&self.head);
        assert_eq!(record["cause"], cause, "{record}");
    }
}

fn data(event: &str) -> Option<Value> {
    let lines: Vec<_> = event.lines().filter_map(|line| line.strip_prefix("data:")).collect();
    Some(lines.join("\n")).filter(|data| !data.trim().is_empty()).map(|data| data.parse().unwrap())
}
