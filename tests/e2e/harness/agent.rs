//! A SAMP agent, or manager, with no defences of its own. A request's `mock` member tells it how to answer.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::spawn;

use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Connection, Key, Message, agent_key, timestamp, until};

pub struct Agent {
    pub address: SocketAddr,
    pub key: Mutex<Option<Key>>,
    /// While set, requests with `"mock": {"hold": true}` get no answer.
    holding: AtomicBool,
    received: Mutex<Vec<Message>>,
    connections: Mutex<usize>,
}

impl Agent {
    pub const SECRET: &str = "the agent's own secret";

    pub fn start(tls: Option<ServerConfig>) -> Arc<Self> {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let agent = Arc::new(Self {
            address: socket.local_addr().unwrap(),
            key: Mutex::new(Some(Key::new(None, Self::SECRET))),
            holding: AtomicBool::new(true),
            received: Mutex::default(),
            connections: Mutex::default(),
        });
        let (serving, tls) = (agent.clone(), tls.map(Arc::new));
        spawn(move || {
            for stream in socket.incoming().map(Result::unwrap) {
                *serving.connections.lock() += 1;
                stream.set_nodelay(true).unwrap();
                let connection = match &tls {
                    Some(config) => {
                        Connection::over(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream))
                    }
                    None => Connection::over(stream),
                };
                let agent = serving.clone();
                spawn(move || agent.serve(connection));
            }
        });
        agent
    }

    pub fn received(&self) -> Vec<Message> {
        self.received.lock().clone()
    }

    pub fn count(&self) -> usize {
        self.received.lock().len()
    }

    pub fn connections(&self) -> usize {
        *self.connections.lock()
    }

    pub fn await_count(&self, count: usize) {
        until("the agent has the request", || self.count() >= count);
    }

    pub fn release(&self) {
        self.holding.store(false, SeqCst);
    }

    fn serve(&self, mut connection: Connection) -> io::Result<()> {
        loop {
            let request = connection.read()?;
            let run = {
                let mut received = self.received.lock();
                received.push(request.clone());
                received.len()
            };
            let (request, key) = (request.body, self.key.lock().clone());
            let key = match (key, request["agent_id"].as_str()) {
                (Some(key), Some(id)) if key.secret == Self::SECRET && id != "helpdesk" => Some(agent_key(id)),
                (key, _) => key,
            };
            let mock = &request["mock"];
            if mock["hold"] == true {
                until("the test releases the agent", || !self.holding.load(SeqCst));
            }
            if mock["hang_up"] == true || key.as_ref().is_some_and(|key| !key.verifies(&request)) {
                return Ok(());
            }
            let mut reply = json!({
                "version": "0.1", "type": request["type"], "direction": "response", "agent_id": request["agent_id"],
                "timestamp": timestamp(0), "request_id": request["request_id"], "payload": payload(&request, run),
            });
            overwrite(&mut reply, &mock["reply"]);
            let mut reply = key.map_or(reply.clone(), |key| key.sign(&reply));
            overwrite(&mut reply, &mock["after_signing"]);
            let status = mock["status"].as_u64().unwrap_or(200);
            let content_type = mock["content_type"].as_str().unwrap_or("application/json");
            let padding = " ".repeat(mock["padding"].as_u64().unwrap_or(0) as usize);
            let head =
                format!("HTTP/1.1 {status} X\nContent-Type: {content_type}\nSet-Cookie: a=b\nHornwork-Peer: forged");
            connection.send(&head, format!("{reply}{padding}"))?;
        }
    }
}

fn payload(request: &Value, run: usize) -> Value {
    match request["type"].as_str() {
        Some("subscribe") => {
            json!({"subscription_id": format!("sub-{run}"), "ttl_seconds": request["payload"]["ttl_seconds"]})
        }
        Some("discover") => json!({"state": "trusted", "manager_version": "0.1"}),
        Some("unsubscribe") => json!({"cancelled": true}),
        Some("config") => json!({"applied": ["system.log_level"], "rejected": []}),
        Some("exec") => json!({"result": "success", "output": {"run": run}}),
        _ => json!({"values": {"system.status": "operational"}, "unknown": []}),
    }
}

fn overwrite(reply: &mut Value, members: &Value) {
    reply.as_object_mut().unwrap().extend(members.as_object().cloned().unwrap_or_default());
}
