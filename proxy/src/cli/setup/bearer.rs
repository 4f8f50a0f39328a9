//! What a route adds to a set-up, for the protocols whose callers send a bearer token.

use anyhow::{Context, Result, ensure};
use rcgen::KeyPair;

use super::draft::{Draft, fill, key, quoted};
use super::{Credential, Protocol, RouteOptions};
use crate::config::{Settings, Sources};
use crate::credential::{new_token, token_digest};
use crate::domain::{PUBLIC, Secret};

const IDENTITIES: &str = "# The ids that its messages may give as `from.id`. With none, the agent is told this peer's name.\nidentities = []\n";

pub fn add(
    draft: &mut Draft,
    existing: &Settings,
    route: &str,
    path: &str,
    options: &RouteOptions,
) -> Result<Credential> {
    ensure!(
        !options.fleet && options.upstream_secret_file.is_none() && options.upstream_key_id.is_none(),
        "--fleet, --upstream-secret-file and --upstream-key-id are for SAMP; give the agent's key with --upstream-token-file"
    );
    let agent = options.agent_id.as_deref().unwrap_or(if existing.agents.is_empty() { "agent" } else { route });
    ensure!(!existing.agents.contains_key(agent), "there is already an agent `{agent}`; choose another --agent-id");
    let peer = if existing.peers.is_empty() { "client".to_owned() } else { format!("{route}-client") };
    let (key_id, token) = (format!("{peer}-1"), new_token()?);
    let token_file = format!("secrets/{key_id}.token");
    draft.add_secret(&token_file, &token);

    // AMMP is between two operators' agents.
    let is_ammp = options.protocol == Protocol::Ammp;
    let compartment = if is_ammp { format!("{route}-clients") } else { options.compartment.to_string() };
    let (mut extras, mut approver_token_file) = (String::new(), None);
    if is_ammp {
        let file = format!("secrets/{route}-approver.token");
        draft.add_secret(&file, &Secret::generate()?);
        let values = [
            ("operator", key(&format!("{route}-approver"))),
            ("peer_compartment", quoted(&compartment)),
            ("token_file", quoted(&file)),
        ];
        extras += &fill(include_str!("../../../templates/ammp-sides.toml"), &values);
        extras += &format!(
            "\n# Names, organisations and code names that the mentor must never see.\n[compartments.{}]\nterms = []\n",
            key(&compartment)
        );
        extras += &grant(&compartment, options);
        approver_token_file = Some(draft.resolve(file));
    }
    let mut lines = Vec::new();
    if let Some(url) = &options.oauth_issuer {
        extras += &format!(
            "\n[oauth.{}]\ndiscovery_url = {}\ncompartment = {}\n",
            key(route),
            quoted(url),
            quoted(&compartment)
        );
        lines.push(format!("oauth = [{}]\n", quoted(route)));
    }
    if options.allow_anonymous {
        extras += &grant(PUBLIC, options);
        let oauth = if options.oauth_issuer.is_some() { r#""oauth", "# } else { "" };
        let signature = if options.protocol == Protocol::Amp { r#""signature", "# } else { "" };
        lines.push(format!("credentials = [\"bearer\", {oauth}{signature}\"anonymous\"]\n"));
    }
    if !speaks_mcp(options) {
        let file = format!("secrets/{route}-card.key");
        draft.add_secret(
            &file,
            &Secret::from_text(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?.serialize_pem()),
        );
        lines
            .push(format!("# Signs the agent's card, once that names the proxy.\ncard_key_file = {}\n", quoted(&file)));
        lines.push(
            "# URLs that callers may have the agent call or fetch, such as \"https://hooks.example.com/a2a\".\ncallbacks = []\n"
                .to_owned(),
        );
    }
    lines.extend(options.over_a2a.then(|| "settings = { binding = \"a2a\" }\n".to_owned()));
    lines.extend((options.scrub || is_ammp).then(|| "scrub = { refuse = [], keep = [] }\n".to_owned()));

    let values = [
        ("route", key(route)),
        ("protocol", options.protocol.name().to_owned()),
        ("agent", key(agent)),
        ("agent_name", quoted(agent)),
        ("compartment", quoted(&options.compartment)),
        ("profile", add_document(draft, existing, route, options)?),
        ("peer", key(&peer)),
        ("peer_name", quoted(&peer)),
        ("peer_compartment", quoted(&compartment)),
        ("identities", if options.protocol == Protocol::Amp { IDENTITIES } else { "" }.to_owned()),
        ("key", key(&key_id)),
        ("token_sha256", const_hex::encode(token_digest(token.reveal()))),
        ("extras", extras),
        ("place", options.place(path)),
        ("options", lines.concat()),
        ("upstream", options.upstream(draft, route)?.join("\n")),
    ];
    draft.append(&fill(include_str!("../../../templates/bearer-route.toml"), &values));
    let (agent_id, token_file) = (Some(agent.to_owned()), Some(draft.resolve(token_file)));
    Ok(Credential {
        agent_id,
        peer: Some(peer),
        key_id: Some(key_id),
        token_file,
        approver_token_file,
        ..Credential::default()
    })
}

fn grant(from: &str, options: &RouteOptions) -> String {
    let actions = match options.protocol {
        Protocol::Ammp if options.over_a2a => r#""A2a::*", "Ammp::*""#,
        Protocol::Ammp => r#""Mcp::*", "Ammp::*""#,
        Protocol::A2a => r#""A2a::*""#,
        // Anyone can make a key, so a signature alone opens no more than this.
        Protocol::Amp => r#""Amp::manifest", "Amp::query", "Amp::discover", "Amp::job""#,
        Protocol::Mcp | Protocol::Samp => r#""Mcp::*""#,
    };
    format!("\n[[grants]]\nfrom = {}\nto = {}\nactions = [{actions}]\n", quoted(from), quoted(&options.compartment))
}

/// Returns the agent's lines that name the file.
fn add_document(draft: &mut Draft, existing: &Settings, route: &str, options: &RouteOptions) -> Result<String> {
    let (file, comment) = match options.protocol {
        _ if speaks_mcp(options) => (
            format!("pins/{route}.json"),
            "`hornwork mcp pin` fills this. From then on, a tool that is new or has changed is hidden.",
        ),
        Protocol::Amp if options.profile.is_some() => {
            (format!("profiles/{route}.json"), "Its manifest, in place of the one that it serves.")
        }
        _ => {
            return options
                .profile
                .is_none()
                .then(String::new)
                .context("an A2A agent has no --profile; the proxy reads its card");
        }
    };
    match &options.profile {
        Some(original) => {
            draft.add_copy(&file, original, Sources::default().text(original, existing.limits.profile_size)?.content)
        }
        None => draft.add_file(&file, "{}\n"),
    }
    Ok(format!("# {comment}\nprofile_file = {}\n", quoted(&file)))
}

fn speaks_mcp(options: &RouteOptions) -> bool {
    matches!(options.protocol, Protocol::Mcp | Protocol::Ammp) && !options.over_a2a
}
