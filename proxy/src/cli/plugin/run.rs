//! `plugin run` and `plugin bench`: one message through the real pipeline, with its plugins' calls on view.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use http::{Method, Request, header};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cli::Output;
use crate::cli::evidence::read_input;
use crate::config::{ConfigFile, Sources};
use crate::domain::{Name, clock};
use crate::pipeline::{Rehearsal, rehearse};
use crate::plugin::{Call, Sandbox, Transcript};
use crate::snapshot::{Snapshot, read_document};

#[derive(clap::Args)]
pub struct Fixture {
    /// The message's body, without a credential; - for standard input
    message: Option<PathBuf>,
    /// [default: the only one]
    #[arg(long, value_name = "NAME")]
    route: Option<String>,
    /// Who sends it [default: the first peer with a key for the agent]
    #[arg(long, value_name = "NAME")]
    peer: Option<Name>,
    /// The time to judge it at [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// [default: POST with a message, or else GET]
    #[arg(long)]
    method: Option<Method>,
    /// What follows the route's own path
    #[arg(long, default_value = "")]
    path: String,
    /// May be repeated
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
}

pub async fn show(config: &Path, fixture: &Fixture, output: Output) -> Result<ExitCode> {
    let (rehearsal, calls) = judge(config, fixture, NonZeroU32::MIN, output).await?;
    let lines = calls.iter().flat_map(describe).chain(verdict(&rehearsal));
    output.report(&json!({"calls": calls, "record": rehearsal.record, "response": rehearsal.response}), lines);
    let is_allowed = rehearsal.record.get("verdict").is_some_and(|verdict| verdict == "allowed");
    Ok(if is_allowed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub async fn measure(config: &Path, fixture: &Fixture, repeats: NonZeroU32, output: Output) -> Result<ExitCode> {
    let (rehearsal, mut calls) = judge(config, fixture, repeats, output).await?;
    calls.iter_mut().for_each(|call| call.times.sort());
    let times = |call: &Call| {
        let at =
            |percent| call.times.get(call.times.len().saturating_sub(1) * percent / 100).copied().unwrap_or_default();
        [at(50), at(99), at(100), call.limits.time]
    };
    let figures = calls.iter().map(|call| {
        let [median, p99, most, limit] = times(call).map(|time: Duration| time.as_secs_f64() * 1e6);
        json!({
            "plugin": call.plugin, "function": call.function, "calls": call.times.len(), "fault": call.fault,
            "median_us": median, "p99_us": p99, "max_us": most, "time_limit_us": limit,
            "memory": call.memory, "memory_limit": call.limits.memory,
        })
    });
    let rows = calls.iter().map(|call| {
        let [median, p99, most, limit] = times(call).map(|time| format!("{time:.1?}"));
        let [memory, allowed] = [call.memory, call.limits.memory].map(|bytes| ByteSize(bytes as u64).to_string());
        [call.plugin.to_string(), call.function.to_owned(), median, p99, most, limit, memory, allowed]
    });
    let headings = ["PLUGIN", "CALL", "MEDIAN", "P99", "MAX", "LIMIT", "MEMORY", "LIMIT"];
    output.table(&json!({"calls": figures.collect::<Vec<_>>(), "record": rehearsal.record}), headings, rows);
    verdict(&rehearsal).iter().for_each(|line| output.say(line));
    Ok(if calls.iter().all(|call| call.fault.is_none()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn judge(
    config: &Path,
    fixture: &Fixture,
    repeats: NonZeroU32,
    output: Output,
) -> Result<(Rehearsal, Vec<Call>)> {
    let file = ConfigFile::read(config, &mut Sources::default())?;
    let request = fixture.request(&file)?;
    fixture.at.into_iter().for_each(clock::stop_at);
    let transcript = Arc::new(Transcript::new(repeats));
    let sandbox = Sandbox::for_command(Some(transcript.clone()))?;
    let snapshot = Snapshot::build(config, &sandbox, None, &mut Sources::default());
    let telling = transcript.take().into_iter().filter(|call| call.fault.is_some() || !call.log.is_empty());
    telling.flat_map(|call| describe(&call)).for_each(|line| output.aside(&line));
    Ok((rehearse(snapshot?, request, fixture.peer.as_ref()).await?, transcript.take()))
}

impl Fixture {
    fn request(&self, config: &ConfigFile) -> Result<Request<Option<hornwork_json::Document>>> {
        let routes = &config.settings.routes;
        let route = match (&self.route, routes.values().next()) {
            (Some(name), _) => config.lookup(&["routes"], "routes", routes, name)?,
            (None, Some(only)) if routes.len() == 1 => only,
            _ => bail!("choose with --route: {}", routes.keys().map(|name| &**name).collect::<Vec<_>>().join(", ")),
        };
        let body = self.message.as_deref().map(|file| anyhow::Ok(read_document(&read_input(file)?)?)).transpose()?;
        let method = self.method.clone().unwrap_or(if body.is_some() { Method::POST } else { Method::GET });
        let public = config.settings.listen.public_url.as_ref().and_then(|url| url.parse::<http::Uri>().ok());
        let host = route.host.as_deref().or(public.as_ref().and_then(http::Uri::host)).unwrap_or("localhost");
        let mut request = Request::builder().method(method).uri([&*route.path, &self.path].concat());
        for line in &self.header {
            let (name, value) = line.split_once(':').context("write a header as \"Name: value\"")?;
            request = request.header(name, value.trim());
        }
        request.header(header::HOST, host).body(body).context("--path or --header cannot be sent")
    }
}

fn describe(call: &Call) -> Vec<String> {
    let answer = call.answer.as_object().into_iter().flatten().map(|(name, value)| (&**name, plain(value)));
    let log = call.log.iter().map(|line| ("log", line.clone()));
    let fault = call.fault.iter().map(|fault| ("fault", fault.clone()));
    let backtrace = call.backtrace.iter().map(|frame| ("  in", frame.clone()));
    let details = log.chain(answer).chain(fault).chain(backtrace).map(|(name, text)| format!("  {name:12}{text}"));
    [format!("{} {}", call.plugin, call.function)].into_iter().chain(details).collect()
}

fn verdict(Rehearsal { record, response }: &Rehearsal) -> Vec<String> {
    let known = ["verdict", "cause", "detail", "rules"].into_iter().filter_map(|name| Some((name, record.get(name)?)));
    known
        .chain(response.iter().map(|body| ("response", body)))
        .map(|(name, value)| format!("{name:14}{}", plain(value)))
        .collect()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
