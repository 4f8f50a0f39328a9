//! `audit verify`, `tail` and `show`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Output;
use super::admin::read_secret;
use crate::audit::{self, ANCHOR_FILE, Expectations, Lines, PUBLIC_KEY_FILE, Report, list_files};
use crate::config::{ConfigFile, Sources};

const FOLLOW_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the hash chain and the checkpoints' signatures
    Verify(Verify),
    /// Print the newest records, without checkpoints
    Tail {
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        lines: usize,
        /// Keep printing new ones
        #[arg(short, long)]
        follow: bool,
    },
    /// Print the records of a decision id, or of a message's own id
    Show { id: uuid::Uuid },
    /// Print records as JSON lines: all, or one caller's
    Export(super::export::Export),
}

#[derive(Default, clap::Args)]
pub struct Verify {
    /// A log folder or file [default: the configuration's]
    path: Option<PathBuf>,
    /// The log's public key; with it and PATH, no configuration is needed [default: audit.pub in the state folder]
    #[arg(long, value_name = "FILE")]
    public_key: Option<PathBuf>,
    /// A checkpoint that the log must contain [default, without PATH: audit.anchor in the state folder]
    #[arg(long, value_name = "FILE")]
    anchor: Option<PathBuf>,
    /// Accept a log whose older files are elsewhere
    #[arg(long)]
    partial: bool,
}

pub fn run(config: &Path, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Verify(options) => {
            let report = verify(config, &options)?;
            output.report(&report, describe(&report));
            Ok(())
        }
        Command::Tail { lines, follow } => tail(&Folders::of(config)?.log, lines, follow, output),
        Command::Export(export) => super::export::run(config, &export),
        Command::Show { id } => {
            let records = find(config, &id.to_string())?;
            ensure!(
                !records.is_empty(),
                "no record has this id; a summary of many refusals is written up to 10 s later"
            );
            output.report(&records, records.iter().flat_map(in_full));
            Ok(())
        }
    }
}

pub struct Folders {
    pub log: PathBuf,
    pub state: PathBuf,
}

impl Folders {
    pub fn of(config: &Path) -> Result<Self> {
        let config = ConfigFile::read(config, &mut Sources::default())?;
        Ok(Self { log: config.resolve(&config.settings.audit.dir), state: config.resolve(&config.settings.state_dir) })
    }
}

pub fn verify(config: &Path, options: &Verify) -> Result<Report> {
    let in_state = |name| Folders::of(config).map(|folders| folders.state.join(name));
    let key_file = options.public_key.clone().map_or_else(|| in_state(PUBLIC_KEY_FILE), Ok)?;
    let key = const_hex::decode_to_array::<_, 32>(read_secret(&key_file)?.reveal().trim());
    let public_key = key.with_context(|| format!("{} is not 64 hex digits", key_file.display()))?;
    let (path, anchor) = match &options.path {
        Some(path) => (path.clone(), options.anchor.clone()),
        None => (Folders::of(config)?.log, Some(options.anchor.clone().map_or_else(|| in_state(ANCHOR_FILE), Ok)?)),
    };
    // Read before the log, which by then holds it.
    let anchor = anchor.as_deref().map(read_secret).transpose()?;
    let anchor = anchor.as_ref().map(|line| line.reveal().as_bytes());
    audit::verify(&path, &Expectations { public_key: &public_key, anchor, partial: options.partial })
}

pub fn describe(report: &Report) -> Vec<String> {
    let Report { records, checkpoints, first_seq, last_seq, unsigned_records, adopted_records, torn_bytes, anchored } =
        *report;
    let mut lines = vec![format!(
        "verified {records} records ({first_seq} to {last_seq}), {checkpoints} of them signed checkpoints"
    )];
    lines.extend((unsigned_records > 0).then(|| format!("the last {unsigned_records} are chained but not yet signed")));
    lines.extend(
        (adopted_records > 0)
            .then(|| format!("{adopted_records} were signed only after a restart, as they were found then")),
    );
    lines.extend((torn_bytes > 0).then(|| format!("{torn_bytes} bytes of an unfinished record follow")));
    lines.extend((!anchored).then(|| "no anchor was met, so records cut from the end would not show".to_owned()));
    lines
}

/// The newest run of records that name `id`.
pub fn find(config: &Path, id: &str) -> Result<Vec<Value>> {
    audit::find(&Folders::of(config)?.log, id)
}

fn tail(folder: &Path, count: usize, follow: bool, output: Output) -> Result<()> {
    let print = |line: &[u8]| {
        let record = serde_json::from_slice(line).unwrap_or_else(|_| Value::from("a line that is not a record"));
        output.report(&record, [in_brief(&record)]);
    };
    let mut newest: VecDeque<Vec<u8>> = VecDeque::new();
    let mut open = None;
    for log in list_files(folder)?.into_iter().rev() {
        let (mut lines, mut here) = (Lines::open(&log.path)?, VecDeque::new());
        read_records(&mut lines, |line| {
            here.push_back(line.to_vec());
            if here.len() + newest.len() > count {
                here.pop_front();
            }
        })?;
        here.append(&mut newest);
        newest = here;
        open.get_or_insert((log.first_seq, lines));
        if newest.len() >= count {
            break;
        }
    }
    newest.iter().for_each(|line| print(line));
    if !follow {
        return Ok(());
    }
    loop {
        // Listed first: once a later file exists, the open one is complete.
        let next =
            list_files(folder)?.into_iter().find(|log| open.as_ref().is_none_or(|(first, _)| log.first_seq > *first));
        open.as_mut().map(|(_, lines)| read_records(lines, print)).transpose()?;
        match next {
            Some(log) => open = Some((log.first_seq, Lines::open(&log.path)?)),
            None => std::thread::sleep(FOLLOW_EVERY),
        }
    }
}

fn read_records(lines: &mut Lines, mut each: impl FnMut(&[u8])) -> Result<()> {
    while let Some(line) = lines.next_line()? {
        if !str::from_utf8(line).is_ok_and(|line| line.contains(r#","kind":"checkpoint","#)) {
            each(line);
        }
    }
    Ok(())
}

fn in_brief(record: &Value) -> String {
    let time = text(record, "time").and_then(|time| time.parse::<jiff::Timestamp>().ok()).unwrap_or_default();
    let field = |name| record.get(name).map_or_else(|| "-".to_owned(), shown);
    if text(record, "kind") != Some("decision") {
        let rest = members(record).filter(|(name, _)| !matches!(*name, "time" | "kind"));
        let rest: Vec<_> = rest.map(|(name, value)| format!("{name}={}", shown(value))).collect();
        return format!("{time:.3}  {:<8}  {}", field("kind"), rest.join(" "));
    }
    let caller = record.get("peer").map_or_else(|| field("source"), shown);
    let why: Vec<_> = ["cause", "rules"].into_iter().filter_map(|name| record.get(name).map(shown)).collect();
    let [verdict, status, agent, action, id] = ["verdict", "status", "agent", "action", "id"].map(field);
    format!("{time:.3}  {verdict:<8}  {status:>3}  {caller} -> {agent}  {action}  {}  {id}", why.join(" "))
}

fn in_full(record: &Value) -> impl Iterator<Item = String> {
    members(record).map(|(name, value)| format!("{name:<11} {}", shown(value))).chain([String::new()])
}

/// A record's members, without those that only chain it.
fn members(record: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = record.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    members.filter(|(name, _)| !matches!(*name, "v" | "chain" | "seq" | "prev"))
}

fn text<'a>(record: &'a Value, name: &str) -> Option<&'a str> {
    record.get(name)?.as_str()
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
