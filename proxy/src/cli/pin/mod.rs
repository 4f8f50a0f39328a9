//! `hornwork mcp pin`: writes down what a server's tools are now, so that a change is noticed.

mod client;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hornwork_mcp_core::REVISIONS;
use hornwork_mcp_core::tools::digest;
use serde::Serialize;
use serde_json::json;

use super::Output;
use super::admin::Access;
use super::serve::load;
use crate::admin::Status;
use crate::config::Sources;
use crate::domain::Name;
use crate::snapshot::{Route, Snapshot, Target, read_document};

/// A running proxy notices the file within this many pauses.
const RELOAD_WAIT: (u32, Duration) = (100, Duration::from_millis(100));

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask the server for its tools, and pin them as they are now
    Pin(Pin),
}

#[derive(clap::Args)]
pub struct Pin {
    /// Pin only these, and leave the other pins as they are [default: all]
    tools: Vec<String>,
    /// [default: the only MCP or AMMP route]
    #[arg(long, value_name = "NAME")]
    route: Option<Name>,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

type Pins = BTreeMap<String, BTreeSet<String>>;

#[derive(Serialize)]
struct Report {
    file: PathBuf,
    pinned: usize,
    /// With each definition, by name.
    added: BTreeMap<String, serde_json::Value>,
    changed: BTreeMap<String, serde_json::Value>,
    removed: Vec<String>,
}

pub async fn run(config: &Path, pin: &Pin, output: Output) -> Result<()> {
    let snapshot = load(config)?;
    let Target::Agent(agent, upstream) = &choose(&snapshot, pin.route.as_ref())?.target else {
        bail!("this route leads to a fleet")
    };
    let file = snapshot.settings.agents.get(agent).and_then(|agent| agent.profile_file.as_ref());
    let file = config.with_file_name("").join(
        file.with_context(|| format!("give [agents.{agent}] a `profile_file` that holds `{{}}`; the pins go there"))?,
    );
    let document = read_document(&Sources::default().text(&file, snapshot.settings.limits.profile_size)?)?;
    let before: Pins =
        document.root().get("tools").map(|pins| serde_json::from_str(pins.raw())).transpose()?.unwrap_or_default();

    let (mut after, mut definitions, mut failure) = (Pins::new(), BTreeMap::new(), None);
    for revision in REVISIONS {
        match client::list_tools(upstream, revision, snapshot.settings.limits.reply_size).await {
            Ok(listed) => listed.items().for_each(|(name, tool)| {
                after.entry(name.clone()).or_default().insert(digest(tool.root()));
                definitions.entry(name.clone()).or_insert_with(|| tool.text().parse().unwrap_or_default());
            }),
            Err(error) => failure = Some(error),
        }
    }
    if after.is_empty() {
        return Err(failure
            .unwrap_or_else(|| anyhow::anyhow!("it lists none"))
            .context(format!("cannot get the tools of {}", upstream.url)));
    }
    if !pin.tools.is_empty() {
        pin.tools.iter().try_for_each(|name| {
            after.get(name).map(drop).with_context(|| format!("the server lists no tool `{name}`"))
        })?;
        after =
            before.clone().into_iter().chain(after.into_iter().filter(|(name, _)| pin.tools.contains(name))).collect();
    }
    definitions.retain(|name, _| after.get(name) != before.get(name));
    let (changed, added) = definitions.into_iter().partition(|(name, _)| before.contains_key(name));
    let removed = before.keys().filter(|name| !after.contains_key(*name)).cloned().collect();
    if !pin.dry_run {
        save(&file, &format!("{:#}\n", json!({"tools": after})), snapshot.settings.limits.profile_size)?;
        if !takes_effect(config, &file).await {
            output.aside("The running proxy has not loaded the pins; see `hornwork status`.");
        }
    }
    let report = Report { file, pinned: after.len(), added, changed, removed };
    output.report(&report, report.lines(pin.dry_run));
    Ok(())
}

fn choose<'a>(snapshot: &'a Snapshot, name: Option<&Name>) -> Result<&'a Route> {
    let tables = snapshot.settings.routes.iter().filter(|(own, _)| name.is_none_or(|name| name == *own));
    let routes = tables.filter_map(|(_, table)| {
        Some(snapshot.routes.find(table.host.as_deref().unwrap_or_default(), &table.path).ok()?.0)
    });
    let routes: Vec<_> =
        routes.filter(|route| snapshot.policies.action(&route.plugin, "Mcp::tools/call").is_ok()).collect();
    match routes.as_slice() {
        [route] => Ok(route),
        [] => bail!("there is no such MCP or AMMP route"),
        several => bail!(
            "choose one with --route: {}",
            several.iter().map(|route| &*route.name).collect::<Vec<_>>().join(", ")
        ),
    }
}

/// Whole or not at all, since a running proxy is watching.
fn save(file: &Path, text: &str, limit: usize) -> Result<()> {
    ensure!(text.len() <= limit, "the pins take {} bytes; raise limits.profile_size", text.len());
    let file = file.canonicalize()?;
    let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(file.metadata()?.permissions())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

/// Waits for the watch. Asking for a reload would also let through a change that is being held.
async fn takes_effect(config: &Path, file: &Path) -> bool {
    let (tries, pause) = RELOAD_WAIT;
    for _ in 0..tries {
        match Access::default().get::<Status>(config, "/v1/status").await {
            Ok(status) if status.files.files_differ.iter().any(|other| other == file) => {
                tokio::time::sleep(pause).await
            }
            _ => return true,
        }
    }
    false
}

impl Report {
    fn lines(&self, dry_run: bool) -> Vec<String> {
        let shown = [("new", &self.added), ("changed", &self.changed)].into_iter().flat_map(|(what, tools)| {
            tools.iter().map(move |(name, tool)| {
                format!(
                    "{what:<8} {name}: {}",
                    tool.get("description").and_then(|text| text.as_str()).unwrap_or_default()
                )
            })
        });
        let end = format!(
            "{} {} tools in {}",
            if dry_run { "would pin" } else { "pinned" },
            self.pinned,
            self.file.display()
        );
        shown.chain(self.removed.iter().map(|name| format!("gone     {name}"))).chain([end]).collect()
    }
}
