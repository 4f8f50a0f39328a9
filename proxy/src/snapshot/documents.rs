//! Agents' documents and routes' settings, as their plugin checks them.

use hornwork_json::{Document, pointer_steps};

use super::{Builder, Prepared};
use crate::config::{Problem, Problems, Text, toml_offset, toml_to_json};
use crate::domain::{Name, Refusal};
use crate::plugin::{Plugin, contract};

/// Reads a JSON object, or else TOML, in which nothing starts with a brace.
pub fn read_document(text: &Text) -> Result<Document, Problem> {
    if is_json(text) {
        return Document::parse(text.content.as_str())
            .map_err(|error| text.problem(Some(error.offset), error.reason.to_string()));
    }
    table_as_document(text.parse_toml()?).map_err(|why| text.problem(None, why))
}

impl Builder<'_> {
    pub(super) fn route_settings(
        &self,
        keys: &[&str],
        plugin: &Plugin,
        table: &toml::Table,
    ) -> Result<Document, Problems> {
        let settings = self.settings_document(keys, table)?;
        self.accept_settings(keys, plugin.check(&settings, None).map(|checked| checked.err().unwrap_or_default()))?;
        Ok(settings)
    }

    pub(super) fn settings_document(&self, keys: &[&str], table: &toml::Table) -> Result<Document, Problem> {
        table_as_document(table.clone()).map_err(|why| self.config.problem(keys, why))
    }

    /// Places in the configuration what a plugin has found wrong with the settings at `keys`.
    pub(super) fn accept_settings(
        &self,
        keys: &[&str],
        checked: Result<Vec<contract::Problem>, Refusal>,
    ) -> Result<(), Problems> {
        let problems = checked.map_err(|fault| self.config.problem(keys, fault.to_string()))?;
        let located: Vec<_> =
            problems.into_iter().map(|problem| locate_in_toml(self.config.text(), keys, problem)).collect();
        if located.is_empty() { Ok(()) } else { Err(Problems(located)) }
    }

    /// Checks a configured agent's document.
    pub(super) fn prepare(&mut self, id: &Name, plugin: &Plugin, settings: &Document) -> Result<Prepared, Problems> {
        let config = self.config;
        let keys = ["agents", id, "profile_file"];
        let agent = config.lookup(&keys, "agents", &config.settings.agents, id)?;
        let limit = config.settings.limits.profile_size;
        let text = agent.profile_file.as_ref().map(|path| config.file(&keys, path, limit, self.sources)).transpose()?;
        let document = text.as_ref().map(read_document).transpose()?;
        let locate = |problem: contract::Problem| match text.as_ref().zip(document.as_ref()) {
            Some((text, document)) if is_json(text) => locate_in_json(text, document, problem),
            Some((text, _)) => locate_in_toml(text, &[], problem),
            None => config.problem(&keys, problem.message).help("name it with `profile_file`"),
        };
        let mut checked = plugin
            .check(settings, Some((id, document.as_ref())))
            .map_err(|fault| config.problem(&keys, fault.to_string()))?
            .map_err(|problems| Problems(problems.into_iter().map(locate).collect()))?;
        self.warnings.extend(std::mem::take(&mut checked.warnings).into_iter().map(locate));
        self.declared_classes.extend(checked.autonomy.clone().map(|class| (id.clone(), class)));
        Ok(Prepared::new(plugin, checked).map_err(|fault| config.problem(&keys, fault.to_string()))?)
    }
}

fn is_json(text: &Text) -> bool {
    text.content.trim_start().starts_with('{')
}

fn table_as_document(table: toml::Table) -> Result<Document, String> {
    Document::parse(toml_to_json(&table.into()).to_string()).map_err(|error| error.reason.to_string())
}

fn locate_in_toml(text: &Text, table: &[&str], problem: contract::Problem) -> Problem {
    let steps: Vec<_> = pointer_steps(&problem.pointer).into_iter().flatten().collect();
    let keys: Vec<_> = table.iter().copied().chain(steps.iter().map(|step| &**step)).collect();
    text.problem(toml_offset(&text.content, &keys), problem.message)
}

fn locate_in_json(text: &Text, document: &Document, problem: contract::Problem) -> Problem {
    let mut places = std::iter::successors(Some(problem.pointer.as_str()), |pointer| Some(pointer.rsplit_once('/')?.0));
    let nearest = places.find_map(|pointer| document.root().pointer(pointer));
    text.problem(nearest.map(|value| value.span().start), problem.message)
}
