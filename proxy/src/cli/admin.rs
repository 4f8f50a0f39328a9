//! Commands that talk to a running proxy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Output;
use super::client::Client;
use crate::admin::Status;
use crate::config::{MAX_SECRET_BYTES, Problems, Sources};
use crate::domain::Secret;
use crate::reload::Reloaded;
use crate::server::{Presence, url_of};

#[derive(Default, clap::Args)]
pub struct Access {
    /// The admin listener of a proxy elsewhere
    #[arg(long, global = true, value_name = "URL", requires = "token_file")]
    admin: Option<String>,
    /// An operator's token [default: of those that you can read, the first with the highest role]
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The CA of the admin listener's certificate [default: the system's]
    #[arg(long, global = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub async fn reload(config: &Path, access: &Access, output: Output) -> Result<()> {
    let reloaded: Reloaded = access.post(config, "/v1/reload", &()).await?;
    output.warn(&reloaded.warnings);
    let verb = if reloaded.changed { "now serving" } else { "nothing changed; still serving" };
    output.report(&reloaded, [format!("{verb} snapshot {} (generation {})", reloaded.snapshot, reloaded.generation)]);
    Ok(())
}

pub async fn status(config: &Path, access: &Access, output: Output) -> Result<()> {
    let status: Status = access.get(config, "/v1/status").await?;
    let files = &status.files;
    let mut lines = vec![
        format!("snapshot  {} (generation {}, loaded {:.0})", files.snapshot, files.generation, files.loaded_at),
        format!(
            "serving   routes: {}, fleets: {}, permits: {}, forbids: {}",
            status.routes, status.fleets, status.permits, status.forbids
        ),
        format!(
            "traffic   in flight: {}, streams: {}, WebSockets: {}, sequence gaps: {}",
            status.requests_in_flight, status.streams, status.websockets, status.sequence_gaps
        ),
        format!("state     ids: {}, durable records: {}", status.remembered_ids, status.durable_records),
        format!(
            "audit     {}",
            if status.audit_writable { "writable" } else { "FULL OR FAILING: requests are refused" }
        ),
        format!(
            "files     {}",
            if files.files_differ.is_empty() { "match what is live" } else { "DIFFER from what is live:" }
        ),
    ];
    lines.extend(files.files_differ.iter().map(|path| format!("            {}", path.display())));
    if let Some(failure) = &files.last_failure {
        lines.push(format!("reload    {} at {:.0}:", if failure.held { "HELD" } else { "FAILED" }, failure.at));
        lines.extend(failure.problems.0.iter().map(|problem| format!("            {problem}")));
    }
    output.report(&status, lines);
    Ok(())
}

pub fn read_secret(path: &Path) -> Result<Secret> {
    Ok(Secret::from_text(Sources::default().text(path, MAX_SECRET_BYTES)?.content))
}

impl Access {
    pub async fn get<T: DeserializeOwned>(&self, config: &Path, path: &str) -> Result<T> {
        self.call(config, Method::GET, path, Bytes::new()).await
    }

    pub async fn post<T: DeserializeOwned>(&self, config: &Path, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(config, Method::POST, path, serde_json::to_vec(body)?.into()).await
    }

    async fn call<T: DeserializeOwned>(&self, config: &Path, method: Method, path: &str, body: Bytes) -> Result<T> {
        #[derive(Deserialize)]
        struct Failure {
            error: String,
            problems: Option<Problems>,
        }
        let reply = self.client(config)?.send(method, path, body).await?;
        let unreadable = || format!("the answer, {}, is not from a hornwork admin listener", reply.status);
        if reply.status.is_success() {
            return serde_json::from_slice(&reply.body).with_context(unreadable);
        }
        let failure: Failure = serde_json::from_slice(&reply.body).with_context(unreadable)?;
        Err(failure.problems.map_or_else(|| anyhow!(failure.error), Into::into))
    }

    fn client(&self, config: &Path) -> Result<Client> {
        let given = self.token_file.as_deref().map(read_secret).transpose()?;
        let (url, token) = match &self.admin {
            Some(url) => (url.clone(), given),
            None => {
                let presence = Presence::find(config)?;
                let files = presence.token_files.iter().filter_map(|path| read_secret(path).ok());
                let variables =
                    presence.token_variables.iter().filter_map(|name| std::env::var(name).ok().map(Secret::from_text));
                (url_of(presence.admin_address, false), given.into_iter().chain(files).chain(variables).next())
            }
        };
        let token =
            token.context("no operator's token is readable; pass --token-file, or add one under [operators]")?;
        Client::new(&url, self.ca_file.as_deref())?.with_token(&token)
    }
}
