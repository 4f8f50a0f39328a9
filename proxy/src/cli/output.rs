//! What commands print: JSON for scripts, or lines that are safe for a terminal.

use std::io::{Write, stderr, stdout};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

use crate::config::{Problem, Problems};
use crate::domain::printable;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` under `--json`, and otherwise `lines`.
    pub fn report(self, value: &impl Serialize, lines: impl IntoIterator<Item = String>) {
        match self.json {
            true => print(
                &serde_json::to_string(value).unwrap_or_else(|error| json!({"error": error.to_string()}).to_string()),
            ),
            false => lines.into_iter().for_each(|line| print(&line)),
        }
    }

    /// The same, with rows set in columns.
    pub fn table<const N: usize>(
        self,
        value: &impl Serialize,
        headings: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
        });
        let line = |row: &[String; N]| {
            row.iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell:width$}  "))
                .collect::<String>()
                .trim_end()
                .to_owned()
        };
        self.report(value, rows.iter().map(line));
    }

    /// Prints a line for people only.
    pub fn say(self, line: &str) {
        if !self.json {
            print(line);
        }
    }

    /// The same, apart from what a script would capture.
    pub fn aside(self, line: &str) {
        if !self.json {
            _ = writeln!(stderr(), "{}", printable(line));
        }
    }

    pub fn warn(self, warnings: &[Problem]) {
        warnings.iter().filter(|_| !self.json).for_each(|warning| _ = writeln!(stderr(), "warning: {warning}"));
    }

    pub fn fail(self, error: &anyhow::Error) -> ExitCode {
        let problems = match (error.downcast_ref::<Problems>(), error.downcast_ref::<Problem>()) {
            (Some(problems), _) => problems.0.clone(),
            (None, problem) => problem.cloned().into_iter().collect(),
        };
        let message = format!("{error:#}");
        if self.json {
            print(&json!({"error": message, "problems": problems}).to_string());
        }
        message.lines().for_each(|line| _ = writeln!(stderr(), "error: {}", printable(line)));
        ExitCode::FAILURE
    }
}

/// A reader such as `head` may close the pipe, which is no fault.
fn print(line: &str) {
    _ = writeln!(stdout(), "{}", printable(line));
}
