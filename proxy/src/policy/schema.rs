//! Joins the core schema with each plugin's namespace.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use cedar_policy::{Schema, SchemaFragment};
use serde_json::{Map, Value, json};

use super::facts::Declared;
use crate::config::{ConfigFile, Problem};
use crate::plugin::contract::Kind;
use crate::plugin::{Plugin, Validator};

const CORE: &str = include_str!("../../policies/core/schema.cedarschema");
const HOSTS_ACTIONS: &str = include_str!("../../policies/core/actions.cedarschema");

pub struct Namespace {
    pub name: String,
    /// By action.
    pub facts: HashMap<String, Vec<Declared>>,
}

/// The whole schema; and in it the host's namespaces, followed by each plugin's.
pub fn merge(
    config: &ConfigFile,
    plugins: &[Arc<Plugin>],
    validators: &[Arc<Validator>],
) -> Result<(Schema, Vec<Vec<Namespace>>), Problem> {
    let invalid = |error| config.problem(&["plugins"], format!("the plugins' schemas are not valid: {error:#}"));
    let mut whole = namespaces(CORE).map_err(invalid)?;
    let findings =
        validators.iter().flat_map(|validator| &validator.findings).map(|(name, kind)| (name.as_str(), *kind));
    add_optional(&mut whole, "findings", findings).map_err(invalid)?;
    add_optional(&mut whole, "args", super::args::declared(config)?).map_err(invalid)?;
    let mut added = vec![add(&mut whole, HOSTS_ACTIONS).map_err(invalid)?];
    for plugin in plugins {
        added.push(add(&mut whole, &plugin.manifest.schema).map_err(|error| {
            config.problem(&["plugins", &plugin.name], format!("plugin `{}` has a bad schema: {error:#}", plugin.name))
        })?);
    }
    Ok((Schema::from_json_value(whole.into()).map_err(|error| invalid(error.into()))?, added))
}

/// Fills one of the core schema's empty records.
fn add_optional<'a>(
    whole: &mut Map<String, Value>,
    record: &str,
    members: impl IntoIterator<Item = (&'a str, Kind)>,
) -> Result<()> {
    let place = whole
        .get_mut("")
        .and_then(|core| core.pointer_mut(&format!("/commonTypes/Circumstances/attributes/{record}/attributes")));
    let known = place.and_then(Value::as_object_mut).with_context(|| format!("the core schema lacks `{record}`"))?;
    for (name, kind) in members {
        let declared = match kind {
            Kind::Boolean => json!({"type": "Boolean", "required": false}),
            Kind::Integer => json!({"type": "Long", "required": false}),
            Kind::Text => json!({"type": "String", "required": false}),
            Kind::Texts => json!({"type": "Set", "element": {"type": "String"}, "required": false}),
        };
        ensure!(
            *known.entry(name).or_insert(declared.clone()) == declared,
            "`{record}.{name}` is given two different types"
        );
    }
    Ok(())
}

fn add(whole: &mut Map<String, Value>, fragment: &str) -> Result<Vec<Namespace>> {
    namespaces(fragment)?.into_iter().map(|(name, namespace)| add_namespace(whole, name, namespace)).collect()
}

/// Cedar's schema language cannot extend a record, so the host's context members are added in its JSON form.
fn add_namespace(whole: &mut Map<String, Value>, name: String, mut namespace: Value) -> Result<Namespace> {
    let circumstances =
        whole.get("").and_then(|core| core.pointer("/commonTypes/Circumstances/attributes")?.as_object());
    let circumstances = circumstances.cloned().context("the core schema lacks Circumstances")?;
    ensure!(!name.is_empty(), "everything in it must be inside a namespace");
    let mut declared_facts = HashMap::new();
    let actions = namespace.get_mut("actions").and_then(Value::as_object_mut).into_iter().flatten();
    for (action, applies) in
        actions.filter_map(|(name, action)| Some((name, action.get_mut("appliesTo")?.as_object_mut()?)))
    {
        // A group applies to nobody.
        if applies.get("principalTypes") == Some(&json!([])) {
            continue;
        }
        let parties = (applies.get("principalTypes"), applies.get("resourceTypes"));
        ensure!(
            parties == (Some(&json!(["Peer"])), Some(&json!(["Agent"]))),
            "`{action}` must apply to Peer and Agent"
        );
        let context = applies.entry("context").or_insert(json!({"type": "Record", "attributes": {}}));
        let facts = context.get_mut("attributes").and_then(Value::as_object_mut);
        let facts = facts.with_context(|| format!("the context of `{action}` must be written inline"))?;
        declared_facts.insert(action.clone(), facts.iter().map(declared_fact).collect::<Result<_>>()?);
        for (member, kind) in &circumstances {
            ensure!(facts.insert(member.clone(), kind.clone()).is_none(), "`context.{member}` is the host's");
        }
    }
    let earlier = whole.entry(&name).or_insert_with(|| namespace.clone());
    ensure!(*earlier == namespace, "another plugin declares the namespace `{name}` differently");
    Ok(Namespace { name, facts: declared_facts })
}

fn declared_fact((name, declared): (&String, &Value)) -> Result<Declared> {
    let text = |pointer| declared.pointer(pointer).and_then(Value::as_str);
    let kind = match (text("/name"), text("/element/name")) {
        (Some("Bool"), _) => Kind::Boolean,
        (Some("Long"), _) => Kind::Integer,
        (Some("String"), _) => Kind::Text,
        (_, Some("String")) => Kind::Texts,
        _ => bail!("`context.{name}` must be a Bool, a Long, a String or a Set<String>"),
    };
    Ok(Declared { name: name.clone(), kind, required: declared.get("required") != Some(&json!(false)) })
}

fn namespaces(text: &str) -> Result<Map<String, Value>> {
    let (fragment, _warnings) = SchemaFragment::from_cedarschema_str(text)?;
    Ok(serde_json::from_value(fragment.to_json_value()?)?)
}
