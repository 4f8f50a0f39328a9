//! Routes: a host and path, a plugin, and where its messages go. A fleet has two.

use std::collections::HashMap;
use std::sync::Arc;

use http::uri::Authority;

use super::{Builder, Roster, Route, Target};
use crate::config::{Credential, Problem, Problems};
use crate::domain::Name;
use crate::plugin::Plugin;
use crate::route::{HeaderSet, Table, is_unambiguous};

/// What a route's table and a fleet's have in common.
struct Shared<'a> {
    keys: [&'a str; 2],
    name: &'a Name,
    host: Option<&'a str>,
    settings: &'a toml::Table,
    path: &'a str,
    credentials: Option<&'a [Credential]>,
    has_issuers: bool,
    body_size: Option<usize>,
    forward_headers: &'a [String],
}

macro_rules! shared {
    ($section:literal, $name:expr, $table:expr) => {
        Shared {
            keys: [$section, $name],
            name: $name,
            host: $table.host.as_deref(),
            settings: &$table.settings,
            path: &$table.path,
            credentials: $table.credentials.as_deref(),
            has_issuers: false,
            body_size: $table.body_size,
            forward_headers: &$table.forward_headers,
        }
    };
}

impl Builder<'_> {
    pub(super) fn routes(&mut self, plugins: &[Arc<Plugin>]) -> Result<Table<Route>, Problems> {
        let (config, settings) = (self.config, &self.config.settings);
        self.check_agents()?;
        let (mut routes, mut aliases) = (Table::default(), HashMap::<_, Vec<_>>::new());
        for plugin in plugins {
            for (name, table) in settings.routes.iter().filter(|(_, route)| route.protocol == plugin.name) {
                let shared = Shared { has_issuers: !table.oauth.is_empty(), ..shared!("routes", name, table) };
                config.lookup(&["routes", name, "agent"], "agents", &settings.agents, &table.agent)?;
                let upstream = self.upstream(&["routes", name, "upstream"], &table.upstream, plugin)?;
                let target = Target::Agent(table.agent.clone(), Arc::new(upstream));
                let route = Route {
                    admission: self.admission(name, table)?,
                    args: table.args.clone(),
                    callbacks: table.callbacks.clone(),
                    card_key: self.card_key(name, table)?,
                    posture: self.posture(name, table.scrub.as_ref(), plugin)?,
                    ..self.route(&shared, plugin, [&table.agent], target)?
                };
                for path in &plugin.manifest.well_known {
                    aliases.entry((shared.host, path)).or_default().push(Route { is_alias: true, ..route.clone() });
                }
                self.place(&mut routes, &shared, "path", &table.path, route)?;
            }
            for (name, table) in settings.fleets.iter().filter(|(_, fleet)| fleet.protocol == plugin.name) {
                let shared = shared!("fleets", name, table);
                if plugin.manifest.envelope.is_none() {
                    return Err(config
                        .problem(&shared.at("protocol"), format!("`{}` has no fleets", plugin.name))
                        .into());
                }
                let fleet = Arc::new(self.fleet(name, table, plugin)?);
                let members =
                    settings.agents.iter().filter(|(_, agent)| agent.fleet.as_ref() == Some(name)).map(|(id, _)| id);
                let to_manager = self.route(&shared, plugin, members, Target::Manager(fleet.clone()))?;
                let to_agents = Route { target: Target::Fleet(fleet.clone()), ..to_manager.clone() };
                self.place(&mut routes, &shared, "path", &table.path, to_manager)?;
                self.place(&mut routes, &shared, "agents_path", &fleet.agents_path, to_agents)?;
                self.fleets.insert(name.clone(), fleet);
            }
        }
        for ((host, path), claimants) in aliases {
            if let Ok([route]) = <[_; 1]>::try_from(claimants) {
                // What the operator has placed there stays.
                routes.insert(host, path, route).map(|placed| routes.insert(host, path, placed));
            }
        }
        Ok(routes)
    }

    fn check_agents(&self) -> Result<(), Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        for (id, agent) in &settings.agents {
            match &agent.fleet {
                // An agent also calls, and then it is the peer of that name.
                _ if settings.peers.contains_key(id) => {
                    return Err(config.problem(&["agents", id], "a peer has this name too"));
                }
                Some(fleet) => _ = config.lookup(&["agents", id, "fleet"], "fleets", &settings.fleets, fleet)?,
                None if agent.heartbeats || agent.endpoint.is_some() => {
                    return Err(
                        config.problem(&["agents", id], "`heartbeats` and `endpoint` are for an agent with a `fleet`")
                    );
                }
                None => {}
            }
        }
        Ok(())
    }

    fn route<'a>(
        &mut self,
        shared: &Shared,
        plugin: &Arc<Plugin>,
        agents: impl IntoIterator<Item = &'a Name>,
        target: Target,
    ) -> Result<Route, Problems> {
        let (config, listen) = (self.config, &self.config.settings.listen);
        if plugin.manifest.requires_tls && listen.certificate_file.is_none() && !listen.address.ip().is_loopback() {
            let message = format!("`{}` never runs over plain HTTP off loopback", plugin.name);
            return Err(config
                .problem(&shared.at("protocol"), message)
                .help("give `certificate_file` and `key_file` under [listen]")
                .into());
        }

        let settings = self.route_settings(&shared.at("settings"), plugin, shared.settings)?;
        let declared = agents.into_iter().map(|id| Ok((id.clone(), self.prepare(id, plugin, &settings)?)));
        Ok(Route {
            name: shared.name.clone(),
            plugin: plugin.clone(),
            roster: Roster::of(declared.collect::<Result<HashMap<_, _>, Problems>>()?),
            settings: settings.into(),
            target,
            credentials: self.credential_kinds(
                &shared.at("credentials"),
                shared.credentials,
                shared.has_issuers,
                plugin,
            )?,
            body_size: shared.body_size.unwrap_or(config.settings.limits.body_size),
            headers: self.header_set(shared, plugin.manifest.headers.iter().chain(shared.forward_headers))?,
            reply_headers: self.header_set(shared, plugin.manifest.reply_headers.iter())?,
            host: shared.host.map(str::to_owned),
            path: shared.path.to_owned(),
            is_alias: false,
            admission: Default::default(),
            args: Default::default(),
            callbacks: Default::default(),
            card_key: None,
            posture: None,
            lookups: Default::default(),
        })
    }

    fn place(
        &self,
        routes: &mut Table<Route>,
        shared: &Shared,
        key: &str,
        path: &str,
        route: Route,
    ) -> Result<(), Problem> {
        if !is_unambiguous(path) || (path.ends_with('/') && path != "/") {
            let message = "a path starts with `/`, and has no closing slash, dot segment, query or needless escape";
            return Err(self.config.problem(&shared.at(key), message));
        }
        let is_bare_host =
            |host: &str| !host.contains('*') && host.parse().is_ok_and(|parsed: Authority| parsed.host() == host);
        if shared.host.is_some_and(|host| !is_bare_host(host)) {
            return Err(self.config.problem(&shared.at("host"), "expected one host name, without scheme or port"));
        }
        match routes.insert(shared.host, path, route) {
            Some(other) => {
                Err(self.config.problem(&shared.at(key), format!("`{}` has the same host and path", other.name)))
            }
            None => Ok(()),
        }
    }

    fn header_set<'a>(
        &self,
        shared: &Shared,
        patterns: impl Iterator<Item = &'a String>,
    ) -> Result<HeaderSet, Problem> {
        let mut headers = HeaderSet::default();
        for text in patterns {
            headers.add(text).ok_or_else(|| {
                let message = format!("`{text}` is not a header that may be forwarded");
                let help = "hop-by-hop, framing, credential and identity headers never are";
                self.config.problem(&shared.at("forward_headers"), message).help(help)
            })?;
        }
        Ok(headers)
    }
}

impl<'a> Shared<'a> {
    fn at(&self, key: &'a str) -> [&'a str; 3] {
        let [section, name] = self.keys;
        [section, name, key]
    }
}
