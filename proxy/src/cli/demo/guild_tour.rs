//! The tour's AMMP part: what a client asked, beside what arrived.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::{Value, json};

use super::guild::Guild;
use super::tour::{Reach, Tour};
use crate::admin::keys::{KeyView, Order};
use crate::cli::admin::{Access, read_secret};
use crate::cli::client::Client;
use crate::domain::Secret;

const SUMMARY: &str = "We propose to move the nightly export from cron to the job queue, so that a failed run is retried and its owner is told.";

pub async fn run(tour: &mut Tour<'_>) -> Result<()> {
    let stage = tour.stage;
    let (mentor, reviewer) = (&*stage.mentor, &*stage.reviewer);
    let token = |route| read_secret(&stage.config.with_file_name(format!("secrets/{route}-client-1.token")));
    let (mentee, author) = (tour.client("mentor", &token("mentor")?)?, tour.client("reviewer", &token("reviewer")?)?);
    let password = format!("password={}", Secret::generate()?.reveal().split_at(16).0);

    let question = format!(
        "Project Falcon's sync from 10.20.30.40 fails with {password}. Dana (dana@corp-mail.net, +44 20 7946 0958) runs v2.4.1. Why?"
    );
    let title = "A question for an AMMP mentor is scrubbed on its way, and the answer loses its contact details.";
    call(tour, title, (&mentee, mentor), "ammp_ask_mentor", json!({"question": question}), Reach::Agent).await?;

    let submission = |content: &str| json!({"reviewKindId": "design-light", "artefactType": "adr", "artefactTitle": "Nightly export", "artefactSummary": SUMMARY, "artefactContent": content});
    let title = "An artefact for review has a credential in it.";
    call(
        tour,
        title,
        (&author, reviewer),
        "ammp_request_review",
        submission(&format!("Connect with {password}.")),
        Reach::ProxyOnly,
    )
    .await?;
    let title = "Without one it passes whole, addresses and all.";
    let accepted = call(
        tour,
        title,
        (&author, reviewer),
        "ammp_request_review",
        submission("Owner: dana@corp-mail.net."),
        Reach::Agent,
    )
    .await?;

    let order = Order { peer: Some("rival".parse()?), agents: vec!["reviewer".parse()?], ..Order::default() };
    let key: KeyView = Access::default().post(&stage.config, "/v1/keys", &order).await?;
    let rival = tour.client("reviewer", &Secret::from_text(key.token.context("no token")?))?;
    let title = "Another client asks for that review. The reviewer would have told it.";
    call(
        tour,
        title,
        (&rival, reviewer),
        "ammp_get_review",
        json!({"reviewId": accepted.get("reviewId")}),
        Reach::ProxyOnly,
    )
    .await
    .map(drop)
}

/// Returns what the operation gave back.
async fn call(
    tour: &mut Tour<'_>,
    title: &'static str,
    (client, server): (&Client, &Guild),
    tool: &str,
    arguments: Value,
    reach: Reach,
) -> Result<Value> {
    tour.announce(title);
    let shown = |arguments: &Value| {
        ["question", "artefactContent", "reviewId"]
            .into_iter()
            .find_map(|name| arguments.get(name).map(Value::to_string))
    };
    tour.detail(&format!("asked     {}", shown(&arguments).unwrap_or_default()));
    let message =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    let reply = client.send(Method::POST, "", message.to_string().into()).await?;
    let arrived = server.heard.lock().take();
    tour.detail(&format!("arrived   {}", arrived.as_ref().and_then(shown).as_deref().unwrap_or("nothing")));
    let body: Value = serde_json::from_slice(&reply.body)?;
    let text = body
        .pointer("/result/content/0/text")
        .or(body.pointer("/error/message"))
        .and_then(Value::as_str)
        .context("no answer")?;
    tour.detail(&format!("answer    {text}"));
    ensure!(arrived.is_some() == (reach == Reach::Agent), "that is not what should have happened");
    tour.conclude(title, &reply, arrived).await?;
    Ok(text.parse().unwrap_or_default())
}
