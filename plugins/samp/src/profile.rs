//! Profile validation (§5.4), and the prepared form that requests are held to:
//!
//! ```text
//! { "profile_version": …, "fields": { "system.status": null, … },
//!   "config": { "cooldown": …, "max_per_minute": …, "fields": { <writable field>: <schema or null> } },
//!   "exec":   { "cooldown": …, "max_per_minute": …, "commands": { <command>: { <param>: <schema> } } } }
//! ```
//!
//! `config` and `exec` are there only when enabled.

use std::collections::BTreeSet;

use hornwork_plugin_sdk::json::{Kind, ObjectWriter, Value, pointer_to};
use hornwork_plugin_sdk::{AgentDocument, Checked, Edit, Misspelt, Problem, fields};

use crate::{mask, schema, settings};

const IDENTITY: [&str; 6] = ["agent_id", "name", "agent_version", "profile_version", "agent_type", "autonomy_class"];
const SECTIONS: [&str; 4] = ["config_policy", "exec_policy", "deployment", "capabilities"];
const RELATIONS: [&str; 2] = ["parent_agent_id", "relationship_type"];
const CLASSES: [&str; 4] = ["advisory", "operational-readonly", "operational-write", "critical-write"];
const MODELS: [&str; 5] = ["embedded", "sidecar", "supervisor", "gateway", "infrastructure"];
const SYSTEM: [(&str, &str); 4] =
    [("status", "string"), ("uptime", "int"), ("version", "string"), ("last_seen", "timestamp")];
const MAX_COOLDOWN_SECONDS: f64 = 30.0 * 24.0 * 3600.0;
const MAX_PER_MINUTE: i64 = 1_000_000;

pub fn check(settings: Value, document: &AgentDocument) -> Result<Checked, Vec<Problem>> {
    let mut findings = Findings { announced: document.announced, ..Findings::default() };
    let Some(profile) = document.content.filter(|profile| profile.kind() == Kind::Object) else {
        findings.error("", "a SAMP agent needs a profile: a TOML table or JSON object with §5.1's fields");
        return Err(findings.errors);
    };
    let autonomy = identity(profile, document.agent, &mut findings);
    let [config, exec, deployment, capabilities] = findings.known(profile, "", SECTIONS);
    let enabled = [
        ("config", config.and_then(|policy| config_policy(policy, settings, &mut findings))),
        ("exec", exec.and_then(|policy| exec_policy(policy, settings, &mut findings))),
    ];
    let policies = || {
        enabled.iter().fold(ObjectWriter::new(), |all, (name, policy)| match policy {
            Some(policy) => all.raw(name, policy),
            None => all,
        })
    };
    let prepared = policies()
        .raw("fields", &categories(profile, &mut findings))
        .raw("profile_version", profile.get("profile_version").map_or("null", Value::raw));
    for (operation, policy) in [("config", config), ("exec", exec)] {
        if policy.is_none() && capabilities.is_some_and(|capabilities| advertises(capabilities, operation)) {
            findings
                .error("/capabilities", format!("`{operation}` is advertised, so `{operation}_policy` is required"));
        }
    }
    let deployment = deployment.and_then(|deployment| endpoint_model(deployment, &mut findings));
    if !findings.errors.is_empty() {
        return Err(findings.errors);
    }
    Ok(Checked {
        significant: policies().finish(),
        autonomy,
        deployment,
        warnings: findings.warnings,
        ..Checked::new(prepared.finish())
    })
}

/// A field may be declared by a sample of its value, and that may be a credential.
pub fn masks(profile: Value) -> Vec<Edit> {
    let categories = profile.members().filter(|(key, _)| !is_reserved(key));
    let masks = |(category, table): (&str, Value)| match table.kind() {
        Kind::Object => {
            let samples = table.members().filter(|(_, field)| declared_type(*field).is_none());
            samples.flat_map(|(name, sample)| mask::field(category, name, sample)).collect()
        }
        _ => mask::member(category, table, "", mask::Extent::Whole),
    };
    categories.flat_map(masks).collect()
}

fn is_reserved(key: &str) -> bool {
    IDENTITY.contains(&key) || SECTIONS.contains(&key) || RELATIONS.contains(&key)
}

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Problem>,
    warnings: Vec<Problem>,
    announced: bool,
}

impl Findings {
    pub fn error(&mut self, at: &str, message: impl Into<String>) {
        self.errors.push(Problem { pointer: at.to_owned(), message: message.into() });
    }

    pub fn table<'a>(&mut self, value: Value<'a>, at: &str) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        if value.kind() != Kind::Object {
            self.error(at, "this must be a table");
        }
        value.members()
    }

    /// §8.6: unknown profile fields are ignored, but logged.
    fn ignored(&mut self, at: &str, key: &str) {
        self.warnings
            .push(Problem { pointer: pointer_to(at, key), message: format!("unknown field `{key}` is ignored") });
    }

    fn known<'a, const N: usize>(
        &mut self,
        table: Value<'a>,
        at: &str,
        keys: [&'static str; N],
    ) -> [Option<Value<'a>>; N] {
        fields(table, keys).unwrap_or_else(|Misspelt(key)| {
            self.error(at, format!("a key here is another spelling of `{key}`; write it exactly so"));
            keys.map(|key| table.get(key))
        })
    }

    fn section<'a, const N: usize>(
        &mut self,
        table: Value<'a>,
        at: &str,
        keys: [&'static str; N],
    ) -> [Option<Value<'a>>; N] {
        for (key, _) in self.table(table, at).filter(|(key, _)| !keys.contains(key)) {
            self.ignored(at, key);
        }
        self.known(table, at, keys)
    }

    fn names<'a>(&mut self, list: Option<Value<'a>>, at: &str, key: &str) -> BTreeSet<&'a str> {
        let list = list.filter(|list| list.kind() == Kind::Array);
        let names = list.and_then(|list| list.items().map(|name| name.as_str().filter(|n| !n.is_empty())).collect());
        names.unwrap_or_else(|| {
            self.error(&pointer_to(at, key), format!("`{key}` must be an array of names"));
            BTreeSet::new()
        })
    }

    /// An operator's schema under a mistyped name would hold nothing to it. A fleet's settings serve many
    /// profiles, though, so an announced one need not list them all.
    fn all_listed(&mut self, settings: Value, key: &str, listed: &BTreeSet<&str>, at: &str) {
        if self.announced {
            return;
        }
        for (name, _) in
            settings.get(key).into_iter().flat_map(Value::members).filter(|(name, _)| !listed.contains(name))
        {
            self.error(at, format!("the route's `settings.{key}` names `{name}`, which is not in this list"));
        }
    }

    fn flag(&mut self, flag: Option<Value>, at: &str, key: &str) -> bool {
        flag.and_then(Value::as_bool).unwrap_or_else(|| {
            self.error(&pointer_to(at, key), format!("`{key}` must be true or false"));
            false
        })
    }
}

/// Checks §5.1 and returns the autonomy class.
fn identity(profile: Value, agent: &str, findings: &mut Findings) -> Option<String> {
    let values = findings.known(profile, "", IDENTITY).map(|value| value?.as_str().filter(|text| !text.is_empty()));
    for (key, _) in IDENTITY.into_iter().zip(values).filter(|(_, value)| value.is_none()) {
        findings.error(&pointer_to("", key), format!("`{key}` is required, as a string"));
    }
    let [agent_id, .., class] = values;
    if agent_id.is_some_and(|id| id != agent) {
        findings.error("/agent_id", format!("`agent_id` must be `{agent}`, the id that the agent is known by"));
    }
    if class.is_some_and(|class| !CLASSES.contains(&class)) {
        findings.error("/autonomy_class", format!("`autonomy_class` must be one of {}", CLASSES.join(", ")));
    }
    class.map(str::to_owned)
}

/// Checks §5.2 and §5.3 and returns the declared fields. A field is a sample value or `{type = …}`.
fn categories(profile: Value, findings: &mut Findings) -> String {
    for (name, kind) in SYSTEM {
        let fits = |field| schema::has_type(field, kind) || declared_type(field).and_then(Value::as_str) == Some(kind);
        if !profile.get("system").and_then(|system| system.get(name)).is_some_and(fits) {
            findings.error(&pointer_to("/system", name), format!("`system.{name}` is required, of type {kind}"));
        }
    }
    let mut declared = BTreeSet::new();
    for (category, table) in profile.members().filter(|(key, _)| !is_reserved(key)) {
        if table.kind() != Kind::Object {
            findings.ignored("", category);
        }
        for (name, field) in table.members() {
            if declared_type(field).is_some_and(|kind| !kind.as_str().is_some_and(|k| schema::TYPES.contains(&k))) {
                let at = pointer_to(&pointer_to("", category), name);
                findings.error(&at, format!("a field's `type` must be one of {}", schema::TYPES.join(", ")));
            }
            declared.insert(format!("{category}.{name}"));
        }
    }
    declared.iter().fold(ObjectWriter::new(), |fields, name| fields.raw(name, "null")).finish()
}

fn declared_type(field: Value) -> Option<Value> {
    field.get("type").filter(|_| field.members().all(|(key, _)| matches!(key, "type" | "schema" | "description")))
}

fn advertises(capabilities: Value, operation: &str) -> bool {
    capabilities.items().any(|item| item.as_str() == Some(operation))
        || capabilities.get(operation).is_some_and(|flag| flag.as_bool() != Some(false))
}

fn config_policy(policy: Value, settings: Value, findings: &mut Findings) -> Option<String> {
    let at = "/config_policy";
    let keys = ["enabled", "audit", "cooldown", "max_per_minute", "writable_fields", "field_schemas"];
    let [enabled, audit, cooldown, rate, writable, schemas] = findings.section(policy, at, keys);
    let (enabled, prepared) = shared_policy([enabled, audit, cooldown, rate], at, findings);
    let writable = findings.names(writable, at, "writable_fields");
    findings.all_listed(settings, "field_schemas", &writable, "/config_policy/writable_fields");
    let at = "/config_policy/field_schemas";
    for (name, _) in schemas.map(|schemas| findings.table(schemas, at)).into_iter().flatten() {
        if !writable.contains(name) {
            findings.error(&pointer_to(at, name), format!("`{name}` is not in `writable_fields` (quote a dotted key)"));
        }
    }
    let fields = writable.into_iter().fold(ObjectWriter::new(), |fields, name| {
        let supplied = settings.get("field_schemas").and_then(|schemas| schemas.get(name));
        let rules = match supplied.or_else(|| schemas?.get(name)) {
            Some(reference) => field_schema(reference, settings, &pointer_to(at, name), findings),
            None => "null".to_owned(),
        };
        fields.raw(name, &rules)
    });
    enabled.then(|| prepared.raw("fields", &fields.finish()).finish())
}

/// §5.7 has a field name "a schema identifier approved by the deployment": here, a type or an entry of `schemas`.
fn field_schema(reference: Value, settings: Value, at: &str, findings: &mut Findings) -> String {
    let Some(identifier) = reference.as_str() else {
        schema::check(reference, at, findings);
        return reference.raw().to_owned();
    };
    if let Some(approved) = settings.get("schemas").and_then(|schemas| schemas.get(identifier)) {
        return approved.raw().to_owned();
    }
    if !schema::TYPES.contains(&identifier) {
        findings.error(at, "this schema is neither a type nor defined under the route's `settings.schemas`");
    }
    ObjectWriter::new().string("type", identifier).finish()
}

fn exec_policy(policy: Value, settings: Value, findings: &mut Findings) -> Option<String> {
    let at = "/exec_policy";
    let keys = ["enabled", "audit", "cooldown", "max_per_minute", "allowed_commands", "commands"];
    let [enabled, audit, cooldown, rate, allowed, own] = findings.section(policy, at, keys);
    let (enabled, prepared) = shared_policy([enabled, audit, cooldown, rate], at, findings);
    if let Some(own) = own {
        settings::check_commands(own, "/exec_policy/commands", findings);
    }
    let allowed = findings.names(allowed, at, "allowed_commands");
    findings.all_listed(settings, "commands", &allowed, "/exec_policy/allowed_commands");
    let commands = allowed.into_iter().fold(ObjectWriter::new(), |all, name| {
        let command = [settings.get("commands"), own].into_iter().flatten().find_map(|commands| commands.get(name));
        all.raw(name, command.and_then(|command| command.get("params")).map_or("{}", Value::raw))
    });
    enabled.then(|| prepared.raw("commands", &commands.finish()).finish())
}

/// What §5.7 and §5.8 have in common: whether the operation is enabled, and its limits.
fn shared_policy(keys: [Option<Value>; 4], at: &str, findings: &mut Findings) -> (bool, ObjectWriter) {
    let [enabled, audit, cooldown, rate] = keys;
    findings.flag(audit, at, "audit");
    if cooldown.is_some_and(|value| !value.as_f64().is_some_and(|s| (0.0..=MAX_COOLDOWN_SECONDS).contains(&s))) {
        findings.error(&pointer_to(at, "cooldown"), "`cooldown` must be a number of seconds, from 0 to 30 days");
    }
    if rate.is_some_and(|value| !value.as_i64().is_some_and(|count| (1..=MAX_PER_MINUTE).contains(&count))) {
        findings.error(&pointer_to(at, "max_per_minute"), "`max_per_minute` must be an integer from 1 to 1000000");
    }
    let limits = ObjectWriter::new()
        .raw("cooldown", cooldown.map_or("null", Value::raw))
        .raw("max_per_minute", rate.map_or("null", Value::raw));
    (findings.flag(enabled, at, "enabled"), limits)
}

/// Checks §5.9 and returns the endpoint model.
fn endpoint_model(deployment: Value, findings: &mut Findings) -> Option<String> {
    let at = "/deployment";
    let keys = [
        "endpoint_model",
        "independently_enforceable_operations",
        "shared_process",
        "shared_host",
        "shared_failure_domain",
        "management_path_survives_failure",
        "evidence_path_survives_failure",
    ];
    let [model, operations, flags @ ..] = findings.section(deployment, at, keys);
    let [_, operations_key, flag_keys @ ..] = keys;
    for (key, flag) in flag_keys.into_iter().zip(flags).filter(|(_, flag)| flag.is_some()) {
        findings.flag(flag, at, key);
    }
    if operations.is_some() {
        findings.names(operations, at, operations_key);
    }
    let model = model?.as_str().filter(|model| MODELS.contains(model));
    if model.is_none() {
        findings.error("/deployment/endpoint_model", format!("`endpoint_model` must be one of {}", MODELS.join(", ")));
    }
    model.map(str::to_owned)
}
