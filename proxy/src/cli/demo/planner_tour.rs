//! The tour's AMP part: one delegation at each tier.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::Ed25519KeyPair;
use hornwork_amp::MESSAGE_PATH;
use http::Method;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::planner::ID;
use super::tour::{Reach, Tour};
use crate::cli::admin::read_secret;
use crate::cli::amp::sign;
use crate::cli::client::Client;

/// The peer that `route add` makes.
const PEER: &str = "planner-client";

pub async fn run(tour: &mut Tour<'_>) -> Result<()> {
    let stage = tour.stage;
    let token = read_secret(&stage.config.with_file_name(format!("secrets/{PEER}-1.token")))?;
    let (anyone, peer) = (tour.anonymous("planner")?, tour.client("planner", &token)?);
    let strangers_key = Ed25519KeyPair::generate()?;

    let title = "An AMP delegation from a sender that shows nothing. The public tier may only ask.";
    send(tour, title, &anyone, delegation(Some("stranger.example"), "read-only").into(), Reach::ProxyOnly).await?;
    let title = "It gives a known peer's id. The agent would have believed that.";
    send(tour, title, &anyone, delegation(Some(PEER), "read-write").into(), Reach::ProxyOnly).await?;
    let title = "It signs with a key of its own. The verified tier may delegate, read-only.";
    send(tour, title, &anyone, sign(delegation(None, "read-only"), &strangers_key)?, Reach::Agent).await?;
    let title = "The same key asks for read-write.";
    send(tour, title, &anyone, sign(delegation(None, "read-write"), &strangers_key)?, Reach::ProxyOnly).await?;
    let title = "The known peer, with its token. The trusted tier may ask for read-write.";
    send(tour, title, &peer, delegation(Some(PEER), "read-write").into(), Reach::Agent).await?;
    let title = "Signed with the agent's own key. Only the owned tier may ask for full trust.";
    send(tour, title, &anyone, sign(delegation(Some(ID), "full"), &stage.planner.key)?, Reach::Agent).await
}

/// Without a sender, signing makes the key its sender.
fn delegation(from: Option<&str>, level: &str) -> Map<String, Value> {
    let members = [
        ("amp", json!("1.0")),
        ("id", json!(Uuid::new_v4())),
        ("to", json!(ID)),
        ("type", json!("delegate")),
        ("intent", json!("Book a room for Tuesday's review.")),
        ("trust", json!({"level": level})),
        ("timestamp", json!(Timestamp::now())),
    ];
    let all = members.into_iter().chain(from.map(|id| ("from", json!({"id": id}))));
    all.map(|(name, value)| (name.to_owned(), value)).collect()
}

async fn send(tour: &mut Tour<'_>, title: &'static str, client: &Client, message: Value, reach: Reach) -> Result<()> {
    tour.announce(title);
    let shown = |value: &Value, pointer| value.pointer(pointer).map(Value::to_string);
    let (from, level) = shown(&message, "/from/id").zip(shown(&message, "/trust/level")).context("no sender")?;
    tour.detail(&format!("asked     {level} from {from}"));
    let reply = client.send(Method::POST, MESSAGE_PATH, message.to_string().into()).await?;
    let arrived = tour.stage.planner.heard.lock().take();
    tour.detail(&format!("arrived   {}", arrived.as_ref().map_or_else(|| "nothing".to_owned(), Value::to_string)));
    let body: Value = serde_json::from_slice(&reply.body)?;
    tour.detail(&format!(
        "answer    {}",
        shown(&body, "/error/code").or(shown(&body, "/status")).context("no answer")?
    ));
    ensure!(arrived.is_some() == (reach == Reach::Agent), "that is not what should have happened");
    tour.conclude(title, &reply, arrived).await
}
