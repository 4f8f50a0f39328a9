//! What a SAMP route adds to a set-up.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::draft::{Draft, fill, key, quoted};
use super::{Credential, RouteOptions};
use crate::cli::admin::read_secret;
use crate::config::{Settings, Sources};
use crate::domain::Secret;
use crate::snapshot::read_document;

pub fn add(
    draft: &mut Draft,
    existing: &Settings,
    route: &str,
    path: &str,
    options: &RouteOptions,
) -> Result<Credential> {
    let has_bearer_flag = options.upstream_token_file.is_some()
        || options.oauth_issuer.is_some()
        || options.allow_anonymous
        || options.scrub;
    ensure!(
        !has_bearer_flag,
        "SAMP signs its messages: --upstream-token-file, --oauth-issuer, --allow-anonymous and --scrub are for the other protocols"
    );
    let peer = if existing.peers.is_empty() { "manager".to_owned() } else { format!("{route}-manager") };
    let (upstream, upstream_secret_file) = add_upstream(draft, route, options)?;

    let mut values = vec![
        ("route", key(route)),
        ("peer", key(&peer)),
        ("peer_name", quoted(&peer)),
        ("compartment", quoted(&options.compartment)),
        ("place", options.place(path)),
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
    Ok(credential)
}

/// Returns the upstream's table, and where its secret is.
fn add_upstream(draft: &mut Draft, route: &str, options: &RouteOptions) -> Result<(String, Option<PathBuf>)> {
    let mut upstream = options.upstream(draft, route)?;
    let upstream_secret_file = (!options.upstream_unsigned).then(|| format!("secrets/{route}-upstream.secret"));
    if let Some(file) = &upstream_secret_file {
        let given = options.upstream_secret_file.as_deref().map(read_secret).transpose()?;
        draft.add_secret(file, &given.map_or_else(Secret::generate, Ok)?);
        upstream.push(format!("secret_file = {}", quoted(file)));
    }
    upstream.extend(options.upstream_key_id.iter().map(|id| format!("key_id = {}", quoted(id))));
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
