//! `plugin inspect`: what a component is, by its types and its own word.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use hornwork_json::Document;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::read_component;
use crate::cli::Output;
use crate::config;
use crate::domain::Name;
use crate::plugin::{BUILT_IN, Plugin, Sandbox, Validator, World, signature};

/// No configuration says how much this plugin may have.
const MEMORY: usize = 1 << 30;

pub fn run(file: &Path, output: Output) -> Result<()> {
    let built_in = BUILT_IN.iter().find(|(name, _)| file == Path::new(name) && !file.is_file());
    let bytes = built_in.map_or_else(|| read_component(file), |(_, bytes)| Ok(bytes.to_vec()))?;
    let failed = |why: String| anyhow!("{} {why}", file.display());
    let (component, signature) = signature::split(&bytes);
    let compiled = Sandbox::for_command(None)?.compile(component, [].into_iter());
    let compiled = compiled.map_err(|error| failed(format!("is not a usable component: {}", error.root_cause())))?;
    let (world, contract) =
        compiled.world().with_context(|| format!("{} exports neither world of hornwork:plugin", file.display()))?;
    let mut rows = vec![
        ("world", json!(world.name())),
        ("contract", json!(contract)),
        ("bytes", json!(bytes.len())),
        ("sha256", json!(const_hex::encode(Sha256::digest(&bytes)))),
        ("has_signature", json!(signature.is_some())),
        ("imports", json!(compiled.imports())),
    ];
    let (name, limits) = (Name::literal("inspected"), config::Plugin { memory: MEMORY, ..Default::default() });
    match world {
        World::Protocol => {
            let own = Plugin::start(name, compiled, &limits).map_err(failed)?.manifest;
            rows.splice(..0, [("name", json!(own.name)), ("version", json!(own.version))]);
            rows.extend([("schema", json!(own.schema)), ("baseline", json!(own.baseline))]);
        }
        World::Validator => {
            let own = Validator::start(name, compiled, &limits, Vec::new(), Document::parse("{}")?).map_err(failed)?;
            let findings: Map<_, _> =
                own.findings.iter().map(|(name, kind)| (name.clone(), json!(kind.name()))).collect();
            rows.splice(..0, [("name", json!(own.own_name)), ("version", json!(own.version))]);
            rows.extend([("formats", json!(own.formats)), ("findings", findings.into())]);
        }
    }
    let lines = rows.iter().flat_map(|(name, value)| {
        let lines = lines_of(value).into_iter().enumerate();
        lines.map(move |(number, line)| format!("{:14}{line}", if number == 0 { name } else { "" }))
    });
    output.report(&Map::from_iter(rows.iter().map(|(name, value)| ((*name).to_owned(), value.clone()))), lines);
    Ok(())
}

fn lines_of(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => text.lines().map(str::to_owned).collect(),
        Value::Array(items) => items.iter().flat_map(lines_of).collect(),
        other => vec![other.to_string()],
    }
}
