//! `audit export`: one caller's records, whole or as AMMP §7.3 allows.

use std::io::{BufWriter, Write, stdout};
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::audit::Folders;
use crate::audit::{Lines, Pseudonyms, list_files};
use crate::domain::printable;

#[derive(clap::Args)]
pub struct Export {
    /// Only this caller's records
    #[arg(long, value_name = "ID")]
    peer: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Records, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The records as they are stored
    Records,
    /// For each AMMP operation, the fields of its section 7.3 and no others
    Ammp,
}

pub fn run(config: &Path, export: &Export) -> Result<()> {
    let (folders, mut out) = (Folders::of(config)?, BufWriter::new(stdout().lock()));
    let pseudonyms = matches!(export.format, Format::Ammp).then(|| Pseudonyms::read(&folders.state)).transpose()?;
    let wanted = export.peer.as_ref().map(|peer| format!(r#""peer":{}"#, json!(peer)));
    for log in list_files(&folders.log)? {
        let mut lines = Lines::open(&log.path)?;
        while let Some(line) = lines.next_line()? {
            let line = String::from_utf8_lossy(line);
            let record = wanted
                .as_ref()
                .is_none_or(|wanted| line.contains(wanted))
                .then(|| line.parse::<Value>().ok())
                .flatten();
            let Some(record) = record
                .filter(|record| export.peer.as_deref().is_none_or(|peer| record.get("peer") == Some(&json!(peer))))
            else {
                continue;
            };
            let shown = pseudonyms.as_ref().map_or_else(
                || Some(line.into_owned()),
                |pseudonyms| Some(ammp_entry(&record, pseudonyms)?.to_string()),
            );
            // A reader such as `head` may close the pipe.
            match shown.map(|shown| writeln!(out, "{}", printable(&shown))) {
                Some(Err(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => return Ok(()),
                written => _ = written.transpose()?,
            }
        }
    }
    Ok(out.flush()?)
}

/// Nothing unless the record ends an AMMP operation.
fn ammp_entry(record: &Value, pseudonyms: &Pseudonyms) -> Option<Value> {
    let text = |pointer: &str| record.pointer(pointer)?.as_str();
    let operation = text("/action")?
        .strip_prefix("Ammp::")
        .filter(|name| *name != "card" && text("/verdict").is_some_and(|verdict| verdict != "admitted"))?;
    let operation: String = operation
        .split('_')
        .filter_map(|word| word.split_at_checked(1))
        .map(|(first, rest)| first.to_uppercase() + rest)
        .collect();
    let failed = record.get("status").and_then(Value::as_u64).filter(|status| *status >= 300).map(|_| "other");
    let caller = pseudonyms.alias(text("/agent")?, text("/peer")?);
    let fields = [
        ("timestamp", text("/time")),
        ("caller", Some(caller.as_str())),
        ("operation", Some(operation.as_str())),
        (
            "outcome",
            text("/cause")
                .map(|cause| if cause == "unknown_handle" { "not_found" } else { cause })
                .or(text("/notes/error/0"))
                .or(failed)
                .or(Some("success")),
        ),
        ("payloadHash", text("/notes/payload/0")),
        ("artefactTitle", text("/notes/artefactTitle/0")),
        ("reviewKindId", text("/notes/reviewKindId/0")),
    ];
    Some(
        fields
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), json!(value?))))
            .collect::<Map<_, _>>()
            .into(),
    )
}
