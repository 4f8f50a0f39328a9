//! A fleet beside the set-up's own route. The set-up's mock agent plays every agent in it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Agent, Key, Message, PROFILE, Proxy, Setup, pdu};

pub fn agent_key(id: &str) -> Key {
    Key::new(None, &format!("the secret of the agent {id}"))
}

pub fn from_agent(id: &str, kind: &str, payload: Value) -> Value {
    let mut message = to_agent(id, pdu(kind, payload));
    message["direction"] = json!(if kind == "push" { "notification" } else { "request" });
    message
}

pub fn to_agent(id: &str, mut request: Value) -> Value {
    request["agent_id"] = json!(id);
    request
}

pub struct Fleet {
    pub setup: Setup,
    pub manager: Arc<Agent>,
    pub manager_key: Key,
}

impl Fleet {
    /// `settings` go in the fleet's table; `agents` get a secret each.
    pub fn new(settings: &str, agents: &[&str]) -> Self {
        let (setup, manager, manager_key) =
            (Setup::new(), Agent::start(None), Key::new(None, "the manager's secret for its fleet"));
        *manager.key.lock() = Some(manager_key.clone());
        setup.write("secrets/lab-manager", &manager_key.secret).write("secrets/lab/.keep", "").permit_all().configure(
            &format!(
                "[fleets.lab]\npath = \"/lab\"\nsecrets_dir = \"secrets/lab\"\nendpoints = [\"http://{}\"]\n\
             upstream = {{ url = \"http://{}/in\", secret_file = \"secrets/lab-manager\" }}\n{settings}",
                setup.agent.address, manager.address
            ),
        );
        for id in agents {
            setup.write(format!("secrets/lab/{id}.agent"), agent_key(id).secret);
        }
        Self { setup, manager, manager_key }
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}/own", self.setup.agent.address)
    }

    pub fn discover(&self, id: &str) -> Value {
        let profile = PROFILE.replace("helpdesk", id).replace("2026-08-14T09:00:00Z", "\"2026-08-14T09:00:00Z\"");
        let profile: toml::Table = profile.parse().unwrap();
        from_agent(
            id,
            "discover",
            json!({"profile": profile, "endpoint": self.endpoint(), "capabilities": ["query", "exec"]}),
        )
    }

    /// Sends as the agent that the message names.
    pub fn report(&self, proxy: &Proxy, message: &Value) -> Message {
        self.post(proxy, &agent_key(message["agent_id"].as_str().unwrap()).sign(message))
    }

    pub fn post(&self, proxy: &Proxy, message: &Value) -> Message {
        proxy.connect().post("/lab", message).unwrap()
    }

    /// Sends as the manager.
    pub fn order(&self, proxy: &Proxy, id: &str, request: Value) -> Message {
        proxy.connect().post(&format!("/lab/agents/{id}"), &self.manager_key.sign(&to_agent(id, request))).unwrap()
    }

    #[track_caller]
    pub fn enrol(&self, proxy: &Proxy, id: &str) {
        let response = self.report(proxy, &self.discover(id));
        assert_eq!(response.body["payload"]["state"], "trusted", "{}", response.text);
    }

    pub fn show(&self, proxy: &Proxy, id: &str) -> Value {
        proxy.admin(&format!("GET /v1/agents/{id}"), proxy.read("secrets/admin.token").trim_end()).body
    }

    /// Like the proxy's own, and the manager must receive nothing either.
    #[track_caller]
    pub fn expect_refusal(
        &self,
        proxy: &Proxy,
        want: (u16, &str, &str),
        send: impl FnOnce() -> Message,
    ) -> (Message, Value) {
        let before = self.manager.count();
        let refusal = proxy.expect_refusal(want, send);
        assert_eq!(self.manager.count(), before, "the manager received something");
        refusal
    }
}
