//! Loads each plugin that the configuration uses or names, built in or from a file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::Builder;
use crate::config::{self, Problem};
use crate::domain::{Name, nearest};
use crate::plugin::{BUILT_IN, Compiled, Plugin, signature};

pub const MAX_COMPONENT_BYTES: usize = 256 << 20;

impl Builder<'_> {
    pub(super) fn protocols(&mut self) -> Result<Vec<Arc<Plugin>>, Problem> {
        let settings = &self.config.settings;
        let routes = settings.routes.iter().map(|(route, table)| (&table.protocol, ["routes", route, "protocol"]));
        let fleets = settings.fleets.iter().map(|(fleet, table)| (&table.protocol, ["fleets", fleet, "protocol"]));
        let is_validator = |name: &Name| settings.issuers.values().any(|issuer| issuer.validator == *name);
        let named =
            settings.plugins.keys().filter(|name| !is_validator(name)).map(|name| (name, ["plugins", name, "file"]));
        let config = self.config;
        let start =
            |(name, keys): (&Name, [&str; 3])| {
                let plugin =
                    self.start_plugin(name, &keys, |compiled, limits| Plugin::start(name.clone(), compiled, limits))?;
                match settings.plugins.get(name).is_some_and(|table| !table.settings.is_empty()) {
                    true => Err(config
                        .problem(&["plugins", name, "settings"], "a protocol's settings go in each of its routes")),
                    false => Ok(plugin),
                }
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
        self.check_origin(name, &limits, &bytes)?;
        let failed = |why: String| config.problem(keys, format!("plugin `{name}` {why}"));
        let known = self.previous.iter().flat_map(|previous| &previous.compiled).chain(&self.compiled);
        let compiled = self.sandbox.compile(signature::split(&bytes).0, known);
        let compiled = compiled
            .map_err(|error| failed(format!("is not a usable WebAssembly component: {}", error.root_cause())))?;
        self.compiled.push(compiled.clone());
        start(compiled, &limits).map(Arc::new).map_err(failed)
    }

    /// Before a byte of it is compiled.
    fn check_origin(&mut self, name: &Name, table: &config::Plugin, file: &[u8]) -> Result<(), Problem> {
        let (config, at) = (self.config, |key| ["plugins", name, key]);
        if let Some(pin) = &table.sha256 {
            let digest = const_hex::encode(Sha256::digest(file));
            if !pin.strip_prefix("sha256:").unwrap_or(pin).eq_ignore_ascii_case(&digest) {
                return Err(config.problem(
                    &at("sha256"),
                    format!("plugin `{name}` is not the pinned one: its SHA-256 is {digest}"),
                ));
            }
        }
        if let Some(signer) = &table.signed_by {
            let key = config.lookup(&at("signed_by"), "plugin_signers", &config.settings.plugin_signers, signer)?;
            let key = const_hex::decode_to_array::<_, 32>(key).map_err(|_| {
                config.problem(&["plugin_signers", signer], "expected an Ed25519 public key as 64 hex digits")
            })?;
            if !signature::is_signed_by(file, &key) {
                let state = if signature::split(file).1.is_some() {
                    "has changed, or was signed by another key than that of"
                } else {
                    "has no signature, and needs that of"
                };
                return Err(config
                    .problem(&at("signed_by"), format!("plugin `{name}` {state} `{signer}`"))
                    .help("sign it with `hornwork plugin sign`"));
            }
        }
        if table.file.is_some() && table.sha256.is_none() && table.signed_by.is_none() {
            let risk = format!("whoever can write this file decides what `{name}` says");
            self.warnings.push(config.problem(&at("file"), risk).help("give its `sha256`, or `signed_by`"));
        }
        Ok(())
    }
}
