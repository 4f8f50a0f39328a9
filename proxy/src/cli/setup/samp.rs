//! What a SAMP route adds to a set-up.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::RouteOptions;
use super::draft::{Draft, fill, key, quoted};
use crate::cli::admin::read_secret;
use crate::config::{Settings, Sources};
use crate::domain::Secret;
use crate::snapshot::read_document;
use crate::upstream::MAX_PEM_BYTES;

#[derive(Default, Serialize)]
pub struct Credential {
    pub agent_id: Option<String>,
    pub key_id: Option<String>,
    pub secret_file: Option<PathBuf>,
    /// A fleet's, in place of the three above.
    pub secrets_dir: Option<PathBuf>,
    pub upstream_secret_file: Option<PathBuf>,
}

impl Credential {
    pub fn describe(&self) -> impl Iterator<Item = String> {
        let line =
            |label: &str, path: &Option<PathBuf>| path.as_ref().map(|path| format!("{label:<24}  {}", path.display()));
        let lines = [
            self.key_id.as_ref().map(|id| format!("  as key_id               {id}")),
            line("  with the secret in", &self.secret_file),
            line("  each with a secret in", &self.secrets_dir.as_ref().map(|folder| folder.join("<agent id>.agent"))),
            line(
                if self.secrets_dir.is_some() { "The manager's secret is" } else { "The agent's secret is in" },
                &self.upstream_secret_file,
            ),
        ];
        lines.into_iter().flatten()
    }
}

pub fn add(
    draft: &mut Draft,
    existing: &Settings,
    route: &str,
    path: &str,
    options: &RouteOptions,
) -> Result<Credential> {
    let peer = if existing.peers.is_empty() { "manager".to_owned() } else { format!("{route}-manager") };
    let (upstream, upstream_secret_file) = add_upstream(draft, route, options)?;
    let host = options.host.iter().map(|host| format!("host = {}\n", quoted(host)));
    let mut values = vec![
        ("route", key(route)),
        ("peer", key(&peer)),
        ("peer_name", quoted(&peer)),
        ("compartment", quoted(&options.compartment)),
        ("place", host.chain([format!("path = {}", quoted(path))]).collect()),
        ("upstream", upstream),
    ];
    let mut credential = Credential { upstream_secret_file, ..Credential::default() };
    if options.fleet {
        let folder = format!("secrets/{route}");
        draft.add_file(format!("{folder}/.gitignore"), "*\n");
        values.extend([
            ("secrets_dir", quoted(&folder)),
            ("endpoints", toml::Value::from(options.endpoint.clone()).to_string()),
        ]);
        draft.append(&fill(include_str!("../../../templates/samp-fleet.toml"), &values));
        credential.secrets_dir = Some(draft.resolve(folder));
    } else {
        let (agent, key_id) = (add_agent(draft, existing, route, options)?, format!("{peer}-1"));
        let secret_file = format!("secrets/{key_id}.secret");
        draft.add_secret(&secret_file, &Secret::generate()?);
        values.extend([("key", key(&key_id)), ("agent_name", quoted(&agent)), ("secret_file", quoted(&secret_file))]);
        draft.append(&fill(include_str!("../../../templates/samp-route.toml"), &values));
        credential = Credential {
            agent_id: Some(agent),
            key_id: Some(key_id),
            secret_file: Some(draft.resolve(secret_file)),
            ..credential
        };
    }
    // An operator who has narrowed or removed the starter permits does not get them back.
    let starter = existing.policy_dir.join("samp.cedar");
    let is_first = existing.fleets.is_empty() && !existing.routes.values().any(|route| &*route.protocol == "samp");
    if is_first && !draft.resolve(&starter).exists() {
        draft.add_file(starter, include_str!("../../../policies/samp/starter.cedar"));
    }
    Ok(credential)
}

/// Returns the upstream's table, and where its secret is.
fn add_upstream(draft: &mut Draft, route: &str, options: &RouteOptions) -> Result<(String, Option<PathBuf>)> {
    let mut upstream = vec![format!("url = {}", quoted(&options.upstream))];
    let upstream_secret_file = (!options.upstream_unsigned).then(|| format!("secrets/{route}-upstream.secret"));
    match &upstream_secret_file {
        Some(file) => {
            let given = options.upstream_secret_file.as_deref().map(read_secret).transpose()?;
            draft.add_secret(file, &given.map_or_else(Secret::generate, Ok)?);
            upstream.push(format!("secret_file = {}", quoted(file)));
        }
        None => upstream.push("unsigned = true".to_owned()),
    }
    upstream.extend(options.upstream_key_id.iter().map(|id| format!("key_id = {}", quoted(id))));
    if let Some(original) = &options.upstream_ca_file {
        let file = format!("tls/{route}-upstream-ca.pem");
        draft.add_copy(&file, original, Sources::default().text(original, MAX_PEM_BYTES)?.content);
        upstream.push(format!("ca_file = {}", quoted(&file)));
    }
    Ok((upstream.join("\n"), upstream_secret_file.map(|file| draft.resolve(file))))
}

/// Returns the agent's id.
fn add_agent(draft: &mut Draft, existing: &Settings, route: &str, options: &RouteOptions) -> Result<String> {
    let text =
        options.profile.as_ref().map(|path| Sources::default().text(path, existing.limits.profile_size)).transpose()?;
    let document = text.as_ref().map(read_document).transpose()?;
    let in_profile = document.as_ref().and_then(|profile| profile.root().get("agent_id")?.as_str());
    let fallback = if existing.agents.is_empty() { "agent" } else { route };
    let id = options.agent_id.as_deref().or(in_profile).unwrap_or(fallback).to_owned();
    if existing.agents.contains_key(id.as_str()) {
        ensure!(text.is_none(), "there is already an agent `{id}`; leave out --profile to add another route to it");
        return Ok(id);
    }
    let is_json = text.as_ref().is_some_and(|text| text.content.trim_start().starts_with('{'));
    let file = format!("profiles/{route}.{}", if is_json { "json" } else { "toml" });
    let values = [
        ("agent", key(&id)),
        ("agent_name", quoted(&id)),
        ("compartment", quoted(&options.compartment)),
        ("profile_file", quoted(&file)),
    ];
    match text {
        Some(text) => draft.add_copy(&file, &text.path, text.content),
        None => draft.add_file(&file, &fill(include_str!("../../../templates/samp-profile.toml"), &values)),
    }
    draft.append(&fill(include_str!("../../../templates/samp-agent.toml"), &values));
    Ok(id)
}
