//! Loads each plugin that a route uses or the configuration names, built in or from a file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Builder;
use crate::config::Problem;
use crate::domain::nearest;
use crate::plugin::{BUILT_IN, Plugin, Sandbox};

const MAX_COMPONENT_BYTES: usize = 256 << 20;

impl Builder<'_> {
    pub(super) fn plugins(&mut self, sandbox: &Sandbox) -> Result<Vec<Arc<Plugin>>, Problem> {
        let (config, settings) = (self.config, &self.config.settings);
        let used = settings.routes.iter().map(|(route, table)| (&table.protocol, ["routes", route, "protocol"]));
        let named = settings.plugins.keys().map(|name| (name, ["plugins", name, "file"]));
        let mut plugins: Vec<Arc<Plugin>> = Vec::new();
        for (name, keys) in used.chain(named).collect::<BTreeMap<_, _>>() {
            let limits = settings.plugins.get(name).cloned().unwrap_or_default();
            let bytes = match (&limits.file, BUILT_IN.iter().find(|(built_in, _)| *built_in == &**name)) {
                (Some(path), _) => Cow::Owned(config.bytes(&keys, path, MAX_COMPONENT_BYTES, self.sources)?),
                (None, Some((_, bytes))) => Cow::Borrowed(*bytes),
                (None, None) => {
                    let known =
                        BUILT_IN.iter().map(|(name, _)| *name).chain(settings.plugins.keys().map(|name| &**name));
                    let nearest = nearest(name, known.filter(|known| known != &&**name)).unwrap_or_default();
                    let help = format!("did you mean `{nearest}`? Your own needs a `file` under [plugins.{name}]");
                    return Err(config.problem(&keys, format!("there is no plugin `{name}`")).help(help));
                }
            };
            let failed = |why: String| config.problem(&keys, format!("plugin `{name}` {why}"));
            let known = self.previous.iter().flat_map(|previous| &previous.plugins).chain(&plugins);
            let compiled = sandbox
                .compile(&bytes, known.map(|plugin| &plugin.compiled))
                .map_err(|error| failed(format!("is not a usable WebAssembly component: {}", error.root_cause())))?;
            plugins.push(Arc::new(Plugin::start(name.clone(), compiled, &limits).map_err(failed)?));
        }
        Ok(plugins)
    }
}
