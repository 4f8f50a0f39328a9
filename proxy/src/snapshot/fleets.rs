//! Builds a fleet from its table and its folder of secrets.

use std::collections::HashMap;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::fleet::{Fleet, Sides, sha256_hex};
use super::identities::Holder;
use super::{Builder, Limiter};
use crate::config::{self, MAX_SECRET_BYTES, Problem};
use crate::credential::Key;
use crate::domain::{Name, Period, Secret};
use crate::plugin::Plugin;

impl Builder<'_> {
    pub(super) fn fleet(&mut self, name: &Name, table: &config::Fleet, plugin: &Plugin) -> Result<Fleet, Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        let at = |key| ["fleets", name, key];
        config.lookup(&at("manager"), "peers", &settings.peers, &table.manager)?;
        if settings.listen.public_url.is_none() && settings.listen.address.ip().is_unspecified() {
            return Err(config.problem(
                &["fleets", name],
                "a fleet needs `public_url` under [listen], to tell the manager where agents are",
            ));
        }
        let (manager, to_agents) = (&table.upstream, &table.agent_upstream);
        if !to_agents.url.is_empty() || to_agents.has_secret() || to_agents.unsigned || to_agents.key_id.is_some() {
            return Err(config.problem(
                &at("agent_upstream"),
                "agents announce their own URL, and their secrets are in `secrets_dir`",
            ));
        }
        if !manager.peers.is_empty() || !to_agents.peers.is_empty() {
            return Err(config.problem(
                &["fleets", name],
                "a fleet has no upstream `peers`; give an agent its own `<id>.manager` file",
            ));
        }
        let source = (&manager.secret_file, &manager.secret_env);
        let shared = manager
            .has_secret()
            .then(|| self.secret(&at("upstream"), "secret", source, Holder::Peer(table.manager.clone())));
        let mut fleet = Fleet {
            name: name.clone(),
            settings: table.clone(),
            manager: self.scope(["fleets", name], &table.manager, &[], std::slice::from_ref(name))?,
            upstream: self.way(&at("upstream"), manager, plugin.manifest.requires_tls)?,
            agents_path: table.agents_path(),
            newcomers: Limiter::new(settings.limits.rate_per_second),
            strangers: Limiter::new(table.unauthenticated_per_second),
            shared_key: shared
                .transpose()?
                .map(|secret| Key::new(name, manager.key_id.as_ref(), &secret, Period::default())),
            secrets: table
                .secrets_dir
                .as_ref()
                .map(|folder| self.secrets(&config.resolve(folder), table))
                .transpose()?
                .unwrap_or_default(),
            registration_keys: HashMap::new(),
            by_token: HashMap::new(),
            by_thumbprint: HashMap::new(),
            registered_ids: table.registrations.values().filter_map(|one| one.agent_id.clone()).collect(),
            declared_endpoints: HashMap::new(),
            admin_address: settings.admin.address,
            agent_tls: self.client_tls(&at("agent_upstream"), to_agents)?,
            pools: Default::default(),
        };
        for (registration, entry) in &table.registrations {
            self.register(&mut fleet, registration, entry)?;
        }
        for (id, agent) in settings.agents.iter().filter(|(_, agent)| agent.fleet.as_ref() == Some(name)) {
            if let Some(Err(why)) = agent.endpoint.as_ref().map(|endpoint| table.endpoints.admit(endpoint)) {
                return Err(config
                    .problem(&["agents", id, "endpoint"], why.to_string())
                    .help("add it to the fleet's `endpoints`"));
            }
            fleet.declared_endpoints.extend(agent.endpoint.clone().map(|endpoint| (id.clone(), endpoint)));
        }
        Ok(fleet)
    }

    fn register(&mut self, fleet: &mut Fleet, name: &Name, table: &config::Registration) -> Result<(), Problem> {
        let (config, fleet_name) = (self.config, fleet.name.clone());
        let keys = ["fleets", &fleet_name, "registrations", name];
        let earlier = match (&table.thumbprint, table.token_file.is_some() || table.token_env.is_some()) {
            (Some(thumbprint), false) => fleet.by_thumbprint.insert(thumbprint.clone(), name.clone()),
            (None, true) => {
                let token = config.secret(&keys, "token", (&table.token_file, &table.token_env), self.sources)?;
                fleet.by_token.insert(sha256_hex(token.reveal()), name.clone())
            }
            _ => {
                return Err(
                    config.problem(&keys, "give either a token (`token_file` or `token_env`) or a `thumbprint`")
                );
            }
        };
        if let Some(earlier) = earlier {
            return Err(config.problem(&keys, format!("registration `{earlier}` has the same token or thumbprint")));
        }
        let secret =
            self.secret(&keys, "secret", (&table.secret_file, &table.secret_env), Holder::Registration(name.clone()))?;
        fleet.registration_keys.insert(name.clone(), Key::new(name, table.key_id.as_ref(), &secret, Period::default()));
        Ok(())
    }

    /// Reads `<agent id>.agent` and `<agent id>.manager`, each optionally followed by `@<key id>`.
    fn secrets(&mut self, folder: &Path, table: &config::Fleet) -> Result<HashMap<Name, Sides>, Problem> {
        let mut secrets = HashMap::<_, Sides>::new();
        for path in self.sources.folder(folder, |path| !path.is_dir())? {
            let Some((label, id, is_agents, key_id)) = path.file_name().and_then(|name| read_file_name(name.to_str()?))
            else {
                self.warnings.push(Problem::in_file(
                    &path,
                    "ignored: a secret is named `<agent id>.agent` or `<agent id>.manager`",
                ));
                continue;
            };
            let secret = Secret::from_text(self.sources.text(&path, MAX_SECRET_BYTES)?.content);
            let holder = if is_agents { Holder::Agent(id.clone()) } else { Holder::Peer(table.manager.clone()) };
            self.vet(&secret, "secret", holder, |message| Problem::in_file(&path, message))?;
            let sides = secrets.entry(id).or_default();
            if is_agents { &mut sides.agent } else { &mut sides.manager }.push(Key::new(
                &label,
                key_id.as_ref(),
                &secret,
                Period::default(),
            ));
        }
        Ok(secrets)
    }
}

/// The file's own name, the agent's id, whether it is the agent's side, and the key id.
fn read_file_name(name: &str) -> Option<(Name, Name, bool, Option<Name>)> {
    let (stem, key_id) = name
        .rsplit_once('@')
        .filter(|(stem, _)| side(stem).is_some())
        .map_or((name, None), |(stem, id)| (stem, Some(id)));
    let (id, is_agents) = side(stem)?;
    let id: Name = percent_decode_str(id).decode_utf8().ok()?.parse().ok()?;
    Some((name.parse().unwrap_or_else(|_| id.clone()), id, is_agents, key_id.map(str::parse).transpose().ok()?))
}

fn side(stem: &str) -> Option<(&str, bool)> {
    let (id, ending) = stem.rsplit_once('.')?;
    [("agent", true), ("manager", false)]
        .into_iter()
        .find(|(side, _)| ending.eq_ignore_ascii_case(side))
        .map(|(_, is_agents)| (id, is_agents))
}
