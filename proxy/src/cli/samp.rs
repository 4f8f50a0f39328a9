//! `samp send`: a manager for one request.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use hornwork_json::Document;
use hornwork_samp::pdu::{self, Draft, Operation};
use http::Method;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::Output;
use super::admin::read_secret;
use super::client::Client;
use super::evidence::read_input;
use super::setup::local_authority;
use crate::config::{self, ConfigFile, Sources};
use crate::credential::{Message, Signer};
use crate::domain::{KeyedHash, Name};
use crate::plugin::contract::Envelope;
use crate::server::{Presence, url_of};
use crate::snapshot::path_segment;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign a request, send it through the proxy, and verify the reply
    Send(Send),
}

#[derive(clap::Args)]
pub struct Send {
    #[command(flatten)]
    target: Target,
    /// The request's id [default: a new one]
    #[arg(long, global = true, value_name = "UUID")]
    request_id: Option<Uuid>,
    /// The request's time; with --request-id, this repeats an earlier request exactly [default: now]
    #[arg(long, global = true, value_name = "TIME")]
    timestamp: Option<Timestamp>,
    /// Send this as `runtime_evidence`; - for standard input. May be repeated
    #[arg(long, global = true, value_name = "FILE")]
    evidence: Vec<PathBuf>,
    /// Print the request, unsigned, and send nothing
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(subcommand)]
    request: Request,
}

#[derive(Default, clap::Args)]
pub struct Target {
    /// The route or fleet to use [default: the only one]
    #[arg(long, global = true, value_name = "NAME")]
    pub route: Option<String>,
    /// The key to sign with [default: the first that may name the route's agent]
    #[arg(long, global = true, value_name = "ID")]
    pub key_id: Option<Name>,
    /// Send here, with no configuration
    #[arg(long, global = true, requires_all = ["agent_id", "secret_file"], conflicts_with = "route")]
    pub url: Option<String>,
    /// The agent to name, in a fleet or with --url
    #[arg(long, global = true, value_name = "ID")]
    pub agent_id: Option<String>,
    /// The secret to sign with, with --url
    #[arg(long, global = true, value_name = "FILE", requires = "url")]
    pub secret_file: Option<PathBuf>,
    /// The CA to trust [default: the one that `init` made, or the system's]
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Request {
    /// Read fields, such as system.status
    Query {
        #[arg(required = true)]
        fields: Vec<String>,
    },
    /// Subscribe to events; to all of them if none is named
    Subscribe {
        event_types: Vec<String>,
        #[arg(long, default_value = "system")]
        category: String,
        #[arg(long, default_value_t = 300, value_name = "SECONDS")]
        ttl: u32,
    },
    /// End a subscription
    Unsubscribe { subscription_id: String },
    /// Set fields. A value is JSON if it reads as JSON, and otherwise text
    Config {
        #[arg(required = true, value_name = "FIELD=VALUE")]
        fields: Vec<String>,
    },
    /// Run a command. A value is JSON if it reads as JSON, and otherwise text
    Exec {
        command: String,
        #[arg(value_name = "PARAM=VALUE")]
        params: Vec<String>,
    },
    /// Send the `type`, `payload` and `request_id` of a request in a file; - for standard input
    Pdu { file: PathBuf },
}

pub async fn send(config: &Path, mut send: Send, output: Output) -> Result<ExitCode> {
    let (operation, mut payload) = match send.request {
        Request::Pdu { file } => {
            let (operation, payload, id) =
                read_request(&Document::parse(read_input(&file)?.content).context("the request is not JSON")?)?;
            send.request_id = send.request_id.or(id);
            (operation, payload)
        }
        Request::Query { fields } => (Operation::Query, json!({"fields": fields})),
        Request::Subscribe { event_types, category, ttl } => {
            (Operation::Subscribe, json!({"event_types": event_types, "category": category, "ttl_seconds": ttl}))
        }
        Request::Unsubscribe { subscription_id } => {
            (Operation::Unsubscribe, json!({"subscription_id": subscription_id}))
        }
        Request::Config { fields } => (Operation::Config, json!({"fields": assignments(&fields)?, "scope": "agent"})),
        Request::Exec { command, params } => {
            (Operation::Exec, json!({"command": command, "params": assignments(&params)?}))
        }
    };
    let manager = Manager::new(config, &send.target)?;
    let (id, time) = (send.request_id.unwrap_or_else(Uuid::new_v4), send.timestamp.unwrap_or_else(Timestamp::now));
    let read = |path: &PathBuf| {
        read_input(path)?.content.parse::<Value>().with_context(|| format!("{} is not JSON", path.display()))
    };
    let evidence = send.evidence.iter().map(read).collect::<Result<Vec<_>>>()?;
    if let Some(members) = payload.as_object_mut().filter(|_| !evidence.is_empty()) {
        members.insert(hornwork_samp::evidence::MEMBER.to_owned(), evidence.into());
    }
    if send.dry_run {
        let request: Value = manager.draft(operation, &payload, id, time)?.text().parse()?;
        output.report(&request, [request.to_string()]);
        return Ok(ExitCode::SUCCESS);
    }
    let answer = manager.post(manager.sign(operation, &payload, id, time)?).await?;
    let is_response = answer.reply.get("direction") == Some(&json!("response"));
    let answers_ours = answer.reply.get("request_id") == Some(&json!(id));
    ensure!(
        !is_response || (answer.verified && answers_ours),
        "the response's tag or request_id is wrong, so it is not shown"
    );
    let heading = format!("{} {}", answer.status, if answer.verified { "(tag verified)" } else { "(unsigned)" });
    let body = format!("{:#}", answer.reply.get("payload").unwrap_or(&answer.reply));
    output.report(&answer, [heading].into_iter().chain(body.lines().map(str::to_owned)));
    Ok(if is_response { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Its type, its payload and its id.
pub fn read_request(request: &Document) -> Result<(Operation, Value, Option<Uuid>)> {
    let text = |name| request.root().get(name).and_then(|value| value.as_str());
    let operation = text("type").and_then(Operation::named).context("the request's `type` is not one of SAMP's")?;
    let payload = request.root().get("payload").context("the request has no `payload`")?.raw().parse()?;
    Ok((operation, payload, text("request_id").map(str::parse).transpose().context("`request_id` is not a UUID")?))
}

pub struct Manager {
    client: Client,
    agent_id: String,
    signer: Signer,
}

#[derive(Serialize)]
pub struct Answer {
    pub status: u16,
    pub verified: bool,
    pub reply: Value,
}

impl Manager {
    pub fn new(config: &Path, target: &Target) -> Result<Self> {
        let Some(((url, agent_id), secret_file)) =
            target.url.as_ref().zip(target.agent_id.clone()).zip(target.secret_file.as_ref())
        else {
            return Self::configured(config, target);
        };
        let signer = Signer { hash: KeyedHash::new(&read_secret(secret_file)?), key_id: target.key_id.clone() };
        Ok(Self { client: Client::new(url, target.ca_file.as_deref())?, agent_id, signer })
    }

    fn configured(path: &Path, target: &Target) -> Result<Self> {
        let config = ConfigFile::read(path, &mut Sources::default())?;
        let settings = &config.settings;
        let routes = settings.routes.iter().filter(|(_, route)| &*route.protocol == "samp").map(|(name, _)| &**name);
        let names: Vec<_> = routes.chain(settings.fleets.keys().map(|name| &**name)).collect();
        let name = match (target.route.as_deref(), names.as_slice()) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, []) => bail!("the configuration has no SAMP route; add one with `hornwork route add`"),
            (None, _) => bail!("choose with --route: {}", names.join(", ")),
        };
        let (agent_id, place, host) = match settings.fleets.get(name) {
            Some(fleet) => {
                let id = target.agent_id.clone().context("name one of the fleet's agents with --agent-id")?;
                (id.clone(), format!("{}/{}", fleet.agents_path(), path_segment(&id)), &fleet.host)
            }
            None => {
                let route = config.lookup(&["routes"], "routes", &settings.routes, name)?;
                (route.agent.to_string(), route.path.clone(), &route.host)
            }
        };
        let base = match &settings.listen.public_url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None => url_of(Presence::find(path)?.address, settings.listen.certificate_file.is_some()),
        };
        let ca_file = target.ca_file.clone().or_else(|| local_authority(&config));
        let mut client = Client::new(&format!("{base}{place}"), ca_file.as_deref())?;
        host.as_deref().map(|host| client.set_host(host)).transpose()?;
        Ok(Self { client, signer: configured_signer(&config, name, &agent_id, target.key_id.as_ref())?, agent_id })
    }

    pub fn draft(&self, operation: Operation, payload: &Value, id: Uuid, time: Timestamp) -> Result<Document> {
        let (request_id, payload, now) = (&id.to_string(), &payload.to_string(), time.as_millisecond());
        Ok(Document::parse(
            Draft { operation, direction: "request", agent_id: &self.agent_id, request_id, now, payload }.write(),
        )?)
    }

    pub fn sign(&self, operation: Operation, payload: &Value, id: Uuid, time: Timestamp) -> Result<Bytes> {
        sign(&self.draft(operation, payload, id, time)?, &self.signer)
    }

    pub async fn post(&self, request: Bytes) -> Result<Answer> {
        let incoming = self.client.send(Method::POST, "", request).await?;
        let document =
            Document::parse(incoming.body).with_context(|| format!("the answer, {}, is not JSON", incoming.status))?;
        Ok(Answer {
            status: incoming.status.as_u16(),
            verified: is_signed(&document, &self.signer),
            reply: document.text().parse()?,
        })
    }
}

/// A key under [keys] that may name the agent, or else the secret of the fleet's manager.
fn configured_signer(config: &ConfigFile, route: &str, agent: &str, key_id: Option<&Name>) -> Result<Signer> {
    let (settings, sources, now) = (&config.settings, &mut Sources::default(), Timestamp::now());
    let fits = |key: &config::Key| {
        key.agents.iter().any(|named| &**named == agent) || key.fleets.iter().any(|named| &**named == route)
    };
    let key = match key_id {
        Some(id) => Some((id, config.lookup(&["keys"], "keys", &settings.keys, id)?)),
        None => settings.keys.iter().find(|(_, key)| fits(key) && key.validity().includes(now)),
    };
    let (secret, key_id) = match (key, settings.fleets.get(route).map(|fleet| &fleet.upstream)) {
        (Some((id, key)), _) => {
            (config.secret(&["keys", id], "secret", (&key.secret_file, &key.secret_env), sources)?, Some(id.clone()))
        }
        (None, Some(manager)) if manager.has_secret() => (
            config.secret(
                &["fleets", route, "upstream"],
                "secret",
                (&manager.secret_file, &manager.secret_env),
                sources,
            )?,
            manager.key_id.clone(),
        ),
        _ => bail!("no current key under [keys] may name `{agent}`"),
    };
    Ok(Signer { hash: KeyedHash::new(&secret), key_id })
}

pub fn sign(pdu: &Document, signer: &Signer) -> Result<Bytes> {
    Ok(Message::new(pdu, &envelope())?.signed(Some(signer)))
}

pub fn is_signed(document: &Document, signer: &Signer) -> bool {
    Message::new(document, &envelope()).is_ok_and(|message| message.verify(signer).is_ok())
}

fn envelope() -> Envelope {
    let [tag, key_id, timestamp, agent] = [pdu::TAG, pdu::KEY_ID, pdu::TIMESTAMP, pdu::AGENT_ID].map(str::to_owned);
    // Signing and verifying need no other member.
    let [id, role, token, thumbprint, public_key] = Default::default();
    Envelope {
        tag,
        key_id,
        timestamp,
        agent,
        required: Vec::new(),
        id,
        role,
        reply_roles: Vec::new(),
        token,
        thumbprint,
        public_key,
    }
}

pub fn assignments(words: &[String]) -> Result<Map<String, Value>> {
    let assignment = |word: &String| {
        let (name, value) = word.split_once('=').with_context(|| format!("`{word}` is not NAME=VALUE"))?;
        // A long run of digits would be rounded as a number, so it stays text.
        let exact = Document::parse(value).is_ok_and(|json| json.root().canonical().is_ok());
        Ok((name.to_owned(), if exact { value.parse()? } else { value.into() }))
    };
    words.iter().map(assignment).collect()
}
