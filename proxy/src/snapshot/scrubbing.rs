//! What routes scrub, and each compartment's own terms.

use std::collections::HashMap;
use std::sync::Arc;

use hornwork_scrub::{Kind, Kinds, Terms};

use super::Builder;
use crate::config::{self, Problem};
use crate::domain::Name;
use crate::plugin::Plugin;
use crate::plugin::contract::Scrubbing;
use crate::privacy::Posture;

const MAX_TERMS_FILE_BYTES: usize = 4 << 20;

impl Builder<'_> {
    pub(super) fn posture(
        &self,
        route: &str,
        table: Option<&config::Scrub>,
        plugin: &Plugin,
    ) -> Result<Option<Posture>, Problem> {
        let keys = ["routes", route, "scrub"];
        let kinds = |key, names: &[String]| {
            let kinds: Result<Kinds, _> = names.iter().map(|name| name.to_lowercase().parse::<Kind>()).collect();
            kinds.map_err(|unknown| self.config.problem(&[&keys[..], &[key]].concat(), unknown.to_string()))
        };
        let posture = match (plugin.manifest.scrubbing, table) {
            (Scrubbing::Never, Some(_)) => {
                return Err(self.config.problem(&keys, format!("`{}` cannot be scrubbed", plugin.name)));
            }
            (Scrubbing::Never | Scrubbing::Optional, None) => return Ok(None),
            (Scrubbing::Always, None) => Posture::default(),
            (_, Some(table)) => {
                let (kept, refused) = (kinds("keep", &table.keep)?, kinds("refuse", &table.refuse)?);
                if let Some(both) = Kind::ALL.into_iter().find(|kind| kept.contains(*kind) && refused.contains(*kind)) {
                    return Err(self
                        .config
                        .problem(&keys, format!("`{}` is under both `keep` and `refuse`", both.name())));
                }
                Posture { sought: Kind::ALL.into_iter().filter(|kind| !kept.contains(*kind)).collect(), refused }
            }
        };
        hornwork_scrub::prepare();
        Ok(Some(posture))
    }

    pub(super) fn terms(&mut self) -> Result<HashMap<Name, Arc<Terms>>, Problem> {
        let (config, mut all) = (self.config, HashMap::new());
        for (name, table) in &config.settings.compartments {
            let read =
                |path| config.file(&["compartments", name, "terms_file"], path, MAX_TERMS_FILE_BYTES, self.sources);
            let file = table.terms_file.as_deref().map(read).transpose()?;
            let lines = file.iter().flat_map(|file| file.content.split(['\n', '\r'])).map(str::trim);
            let listed = lines.filter(|line| !line.is_empty() && !line.starts_with("# "));
            let terms: Vec<_> = table.terms.iter().map(String::as_str).chain(listed).collect();
            all.insert(
                name.clone(),
                Terms::new(&terms)
                    .map(Arc::new)
                    .map_err(|error| config.problem(&["compartments", name], error.to_string()))?,
            );
        }
        Ok(all)
    }
}
