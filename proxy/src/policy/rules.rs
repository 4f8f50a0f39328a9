//! Reads the baseline and the operator's policy files, and validates them strictly.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use cedar_policy::{Effect, PolicyId, PolicySet, Schema, ValidationMode, ValidationWarning, Validator};
use miette::Diagnostic;

use super::facts;
use crate::config::{ConfigFile, Problem, Problems, Settings, Sources, Text};
use crate::domain::{ANONYMOUS, SIGNED, nearest};
use crate::plugin::Plugin;

const CORE_BASELINE: &str = include_str!("../../policies/core/baseline.cedar");
const BASELINE_PREFIX: &str = "baseline/";
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_FOLDER_DEPTH: usize = 8;
const MAX_REPORTED: usize = 20;
const MAX_SUGGESTED_FROM: usize = 200;

/// Without a limit, deep nesting overflows the stack and aborts the process.
const MAX_EXPRESSION_DEPTH: usize = 200;

#[derive(Default)]
pub struct Rules {
    pub all: PolicySet,
    pub permits: usize,
    pub forbids: usize,
    origins: HashMap<PolicyId, Origin>,
}

struct Origin {
    text: Rc<Text>,
    offset: usize,
    owner: Owner,
    mentioned: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Baseline,
    Operator,
}

pub fn load(
    config: &ConfigFile,
    plugins: &[Arc<Plugin>],
    schema: &Schema,
    sources: &mut Sources,
    warnings: &mut Vec<Problem>,
) -> Result<Rules, Problems> {
    let mut rules = Rules::default();
    let mut baselines = vec![("the core", CORE_BASELINE)];
    for plugin in plugins {
        if baselines.iter().all(|(_, known)| *known != plugin.manifest.baseline) {
            baselines.push((&plugin.name, &plugin.manifest.baseline));
        }
    }
    for (owner, content) in baselines {
        let name = format!("baseline of {owner}");
        rules.add(Text { path: name.clone().into(), content: content.to_owned() }, &name, Owner::Baseline)?;
    }
    let folder = config.resolve(&config.settings.policy_dir);
    for path in policy_files(&folder, 0, sources)? {
        let name = path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy();
        rules.add(sources.text(&path, MAX_FILE_BYTES)?, &name, Owner::Operator)?;
    }
    rules.validate(schema, warnings)?;
    Ok(rules)
}

impl Rules {
    /// Whether a rule may read this member of the context.
    pub fn mentions(&self, rule: &PolicyId, member: &str) -> bool {
        self.origins.get(rule).is_none_or(|origin| origin.mentioned.contains(member))
    }

    /// Every string that stands in a rule.
    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.origins.values().flat_map(|origin| &origin.mentioned)
    }

    /// A forbid for a mistyped peer or agent is well typed, and would never fire.
    pub fn check_names(
        &self,
        settings: &Settings,
        may_enrol: impl Fn(&str) -> bool,
        warnings: &mut Vec<Problem>,
    ) -> Result<(), Problem> {
        for (rule, origin) in self.all.policies().filter_map(|rule| Some((rule, self.origins.get(rule.id())?))) {
            for named in rule.entity_literals() {
                let id = named.id().unescaped();
                let known: Vec<_> = match named.type_name().to_string().as_str() {
                    _ if may_enrol(id) => continue,
                    "Agent" if settings.fleets.values().any(|fleet| &*fleet.manager == id) => continue,
                    "Peer" if settings.agents.contains_key(id) || id == ANONYMOUS || id.starts_with(SIGNED) => continue,
                    "Peer" if id.split_once(':').is_some_and(|(issuer, _)| settings.oauth.contains_key(issuer)) => {
                        continue;
                    }
                    "Peer" if !settings.peers.contains_key(id) => {
                        settings.peers.keys().take(MAX_SUGGESTED_FROM).collect()
                    }
                    "Agent" if !settings.agents.contains_key(id) => {
                        settings.agents.keys().take(MAX_SUGGESTED_FROM).collect()
                    }
                    _ => continue,
                };
                let help =
                    nearest(id, known.into_iter().map(|name| &**name)).map(|name| format!("did you mean `{name}`?"));
                let problem = Problem {
                    help,
                    ..origin.text.problem(Some(origin.offset), format!("{named} is not in the configuration"))
                };
                match rule.effect() {
                    // A manager may yet assign this id.
                    Effect::Forbid if settings.fleets.is_empty() => return Err(problem),
                    _ => warnings.push(problem),
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, text: Text, name: &str, owner: Owner) -> Result<(), Problems> {
        let parsed = PolicySet::from_str_with_depth_limit(&text.content, MAX_EXPRESSION_DEPTH).map_err(|errors| {
            Problems(errors.iter().take(MAX_REPORTED).map(|error| diagnose(&text, error, None)).collect())
        })?;
        if let Some(template) = parsed.templates().next() {
            let offset = template.as_ref().loc().map(|place| place.start());
            return Err(text
                .problem(offset, "templates are not supported")
                .help("replace each `?slot` with an entity")
                .into());
        }
        let line_ends: Vec<_> = text.content.match_indices('\n').map(|(offset, _)| offset).collect();
        let text = Rc::new(text);
        for rule in parsed.policies() {
            let offset = rule.as_ref().loc().map_or(0, |place| place.start());
            let id = match rule.annotation("id").filter(|id| !id.is_empty()) {
                Some(id) => id.to_owned(),
                None => format!("{name}:{}", line_ends.partition_point(|end| *end < offset) + 1),
            };
            let refuse = |message: String| Err(text.problem(Some(offset), message).into());
            match (owner, rule.effect()) {
                (Owner::Baseline, Effect::Permit) => return refuse("a baseline may only forbid".into()),
                (Owner::Baseline, Effect::Forbid) => {}
                _ if id.starts_with(BASELINE_PREFIX) => {
                    return refuse(format!("ids under `{BASELINE_PREFIX}` are reserved"));
                }
                (Owner::Operator, Effect::Permit) => self.permits += 1,
                (Owner::Operator, Effect::Forbid) => self.forbids += 1,
            }
            let key = PolicyId::new(&id);
            if self.all.add(rule.new_id(key.clone())).is_err() {
                return refuse(format!("another rule already has the id `{id}`; give each its own @id"));
            }
            let mut mentioned = BTreeSet::new();
            facts::mentioned(
                &rule.to_json().map_err(|error| text.problem(Some(offset), error.to_string()))?,
                &mut mentioned,
            );
            self.origins.insert(key, Origin { text: text.clone(), offset, owner, mentioned });
        }
        Ok(())
    }

    fn validate(&self, schema: &Schema, warnings: &mut Vec<Problem>) -> Result<(), Problems> {
        let result = Validator::new(schema.clone()).validate(&self.all, ValidationMode::Strict);
        let locate = |id: &PolicyId, finding: &dyn Diagnostic| {
            self.origins.get(id).map(|origin| diagnose(&origin.text, finding, Some(origin.offset)))
        };
        let errors = result.validation_errors().take(MAX_REPORTED);
        let mut problems: Vec<_> = errors.filter_map(|error| locate(error.policy_id(), error)).collect();
        let is_operators = |id| self.origins.get(id).is_some_and(|origin| origin.owner == Owner::Operator);
        for warning in result.validation_warnings().filter(|warning| is_operators(warning.policy_id())) {
            let forbids = self.all.policy(warning.policy_id()).is_some_and(|rule| rule.effect() == Effect::Forbid);
            let located = locate(warning.policy_id(), warning);
            // `context has comand` is well typed, and would leave a forbid that never fires.
            if forbids && matches!(warning, ValidationWarning::ImpossiblePolicy(_)) && result.validation_passed() {
                problems
                    .extend(located.map(|problem| problem.help("this forbid can never apply; correct or remove it")));
            } else {
                warnings.extend(located);
            }
        }
        problems.sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
        problems.dedup();
        if result.validation_passed() && problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
    }
}

fn diagnose(text: &Text, finding: &dyn Diagnostic, fallback: Option<usize>) -> Problem {
    let label = finding.labels().and_then(|mut labels| labels.next());
    let help = finding.help().map(|help| help.to_string()).or_else(|| Some(label.as_ref()?.label()?.to_owned()));
    Problem { help, ..text.problem(label.map(|label| label.offset()).or(fallback), finding.to_string()) }
}

fn policy_files(folder: &Path, depth: usize, sources: &mut Sources) -> Result<Vec<PathBuf>, Problem> {
    if depth > MAX_FOLDER_DEPTH {
        return Err(Problem::in_file(folder, format!("policy folders may nest {MAX_FOLDER_DEPTH} deep")));
    }
    let wanted =
        |path: &Path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cedar")) || path.is_dir();
    let mut files = Vec::new();
    for entry in sources.folder(folder, wanted)? {
        if entry.is_dir() {
            files.extend(policy_files(&entry, depth + 1, sources)?);
        } else {
            files.push(entry);
        }
    }
    Ok(files)
}
