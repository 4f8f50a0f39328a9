//! Loads each plugin that the configuration uses or names, built in or from a file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Builder;
use crate::config::{self, Problem};
use crate::domain::{Name, nearest};
use crate::plugin::{BUILT_IN, Compiled, Plugin};

const MAX_COMPONENT_BYTES: usize = 256 << 20;

impl Builder<'_> {
    pub(super) fn protocols(&mut self) -> Result<Vec<Arc<Plugin>>, Problem> {
        let settings = &self.config.settings;
        let routes = settings.routes.iter().map(|(route, table)| (&table.protocol, ["routes", route, "protocol"]));
        let fleets = settings.fleets.iter().map(|(fleet, table)| (&table.protocol, ["fleets", fleet, "protocol"]));
        let is_validator = |name: &Name| settings.issuers.values().any(|issuer| issuer.validator == *name);
        let named =
            settings.plugins.keys().filter(|name| !is_validator(name)).map(|name| (name, ["plugins", name, "file"]));
        let start = |(name, keys): (&Name, [&str; 3])| {
            self.start_plugin(name, &keys, |compiled, limits| Plugin::start(name.clone(), compiled, limits))
        };
        routes.chain(fleets).chain(named).collect::<BTreeMap<_, _>>().into_iter().map(start).collect()
    }

    pub(super) fn start_plugin<T>(
        &mut self,
        name: &Name,
        keys: &[&str],
        start: impl FnOnce(Arc<Compiled>, &config::Plugin) -> Result<T, String>,
    ) -> Result<Arc<T>, Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        let limits = settings.plugins.get(name).cloned().unwrap_or_default();
        let bytes = match (&limits.file, BUILT_IN.iter().find(|(built_in, _)| *built_in == &**name)) {
            (Some(path), _) => {
                Cow::Owned(config.bytes(&["plugins", name, "file"], path, MAX_COMPONENT_BYTES, self.sources)?)
            }
            (None, Some((_, bytes))) => Cow::Borrowed(*bytes),
            (None, None) => {
                let known = BUILT_IN.iter().map(|(name, _)| *name).chain(settings.plugins.keys().map(|name| &**name));
                let nearest = nearest(name, known.filter(|known| known != &&**name)).unwrap_or_default();
                let help = format!("did you mean `{nearest}`? Your own needs a `file` under [plugins.{name}]");
                return Err(config.problem(keys, format!("there is no plugin `{name}`")).help(help));
            }
        };
        let failed = |why: String| config.problem(keys, format!("plugin `{name}` {why}"));
        let known = self.previous.iter().flat_map(|previous| &previous.compiled).chain(&self.compiled);
        let compiled = self.sandbox.compile(&bytes, known);
        let compiled = compiled
            .map_err(|error| failed(format!("is not a usable WebAssembly component: {}", error.root_cause())))?;
        self.compiled.push(compiled.clone());
        start(compiled, &limits).map(Arc::new).map_err(failed)
    }
}
