//! Routes: a host and path, a plugin, an agent and the way to it.

use std::sync::Arc;

use http::HeaderName;
use http::uri::Authority;

use super::{Builder, Route};
use crate::config::{self, Problem, Problems};
use crate::domain::Name;
use crate::plugin::Plugin;
use crate::route::{Table, is_reserved, is_unambiguous};

impl Builder<'_> {
    pub(super) fn routes(&mut self, plugins: &[Arc<Plugin>], has_tls: bool) -> Result<Table<Route>, Problems> {
        let config = self.config;
        let mut table = Table::default();
        for plugin in plugins {
            for (name, route) in config.settings.routes.iter().filter(|(_, route)| route.protocol == plugin.name) {
                self.check_place(name, route)?;
                if plugin.manifest.requires_tls && !has_tls && !config.settings.listen.address.ip().is_loopback() {
                    let message = format!("`{}` never runs over plain HTTP off loopback", plugin.name);
                    let help = "give `certificate_file` and `key_file` under [listen]";
                    return Err(config.problem(&["routes", name, "protocol"], message).help(help).into());
                }
                let settings = self.route_settings(name, plugin, &route.settings)?;
                let built = Route {
                    name: name.clone(),
                    plugin: plugin.clone(),
                    agent: self.agent(name, &route.agent, plugin, &settings)?,
                    settings: settings.into(),
                    upstream: self.upstream(name, &route.upstream, plugin)?,
                    body_size: route.body_size.unwrap_or(config.settings.limits.body_size),
                    headers: self.forwarded_headers(name, route, plugin)?,
                };
                if let Some(other) = table.insert(route.host.as_deref(), &route.path, built) {
                    let message = format!("route `{}` has the same host and path", other.name);
                    return Err(config.problem(&["routes", name, "path"], message).into());
                }
            }
        }
        Ok(table)
    }

    fn check_place(&self, name: &Name, route: &config::Route) -> Result<(), Problem> {
        if !is_unambiguous(&route.path) || (route.path.ends_with('/') && route.path != "/") {
            let message = "a path starts with `/`, and has no closing slash, dot segment, query or needless escape";
            return Err(self.config.problem(&["routes", name, "path"], message));
        }
        let is_bare_host =
            |host: &str| !host.contains('*') && host.parse().is_ok_and(|parsed: Authority| parsed.host() == host);
        if route.host.as_deref().is_some_and(|host| !is_bare_host(host)) {
            return Err(self
                .config
                .problem(&["routes", name, "host"], "expected one host name, without scheme or port"));
        }
        Ok(())
    }

    fn forwarded_headers(
        &self,
        name: &Name,
        route: &config::Route,
        plugin: &Plugin,
    ) -> Result<Vec<HeaderName>, Problem> {
        let mut headers = Vec::new();
        for text in plugin.manifest.headers.iter().chain(&route.forward_headers) {
            let header = text.parse().ok().filter(|header| !is_reserved(header)).ok_or_else(|| {
                let message = format!("`{text}` is not a header that may be forwarded");
                let help = "hop-by-hop, framing, credential and identity headers never are";
                self.config.problem(&["routes", name, "forward_headers"], message).help(help)
            })?;
            if !headers.contains(&header) {
                headers.push(header);
            }
        }
        Ok(headers)
    }
}
