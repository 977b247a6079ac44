//! `mutants.out/`: the files of cargo-mutants that CI scripts read. An accepted or inherited survivor is not missed.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::model::mutant::MutationOperator;
use crate::model::text::escape_line;
use crate::model::verdict::Outcome;
use crate::schema::report::{Entry, Report};

pub const CAUGHT: &str = "CaughtMutant";
pub const MISSED: &str = "MissedMutant";
pub const TIMEOUT: &str = "Timeout";
pub const UNVIABLE: &str = "Unviable";

fn get_summary(entry: &Entry) -> Option<&'static str> {
    match entry.outcome {
        Outcome::Killed => Some(CAUGHT),
        Outcome::Survived if entry.is_open_survivor() => Some(MISSED),
        Outcome::Timeout => Some(TIMEOUT),
        Outcome::Unviable => Some(UNVIABLE),
        Outcome::Survived | Outcome::Skipped | Outcome::Untested => None,
    }
}

fn list_entries<'a>(report: &'a Report, summary: &str) -> impl Iterator<Item = &'a Entry> {
    report.mutants.iter().filter(move |entry| get_summary(entry) == Some(summary))
}

/// Writes one line for each mutant whose outcome cargo-mutants calls `summary`.
pub fn write_names(report: &Report, summary: &str, writer: &mut impl Write) -> io::Result<()> {
    list_entries(report, summary).try_for_each(|entry| writeln!(writer, "{}", escape_line(&entry.format_name())))
}

pub fn write_outcomes(report: &Report, writer: &mut impl Write) -> io::Result<()> {
    let counts = [CAUGHT, MISSED, TIMEOUT, UNVIABLE].map(|summary| list_entries(report, summary).count());
    let [caught, missed, timeout, unviable] = counts;
    let total_count: usize = counts.iter().sum();
    write!(
        writer,
        r#"{{"tool":"cargo-mutate","total_mutants":{total_count},"caught":{caught},"missed":{missed},"timeout":{timeout},"unviable":{unviable},"success":0,"outcomes":["#
    )?;
    let outcomes = report.mutants.iter().filter_map(|entry| Some((entry, get_summary(entry)?)));
    for (index, (entry, summary)) in outcomes.enumerate() {
        writer.write_all(if index == 0 { b"" } else { b"," })?;
        serde_json::to_writer(
            &mut *writer,
            &json!({"scenario": {"Mutant": describe_mutant(entry)}, "summary": summary}),
        )?;
    }
    writeln!(writer, "]}}")
}

fn describe_mutant(entry: &Entry) -> Value {
    let (end_line, end_column) = match entry.original.rsplit_once('\n') {
        Some((_, last_line)) => (entry.line + entry.original.matches('\n').count(), 1 + last_line.chars().count()),
        None => (entry.line, entry.column + entry.original.chars().count()),
    };
    json!({
        "name": entry.format_name(),
        "package": entry.package,
        "file": entry.file,
        "function": {"function_name": entry.function},
        "span": {"start": {"line": entry.line, "column": entry.column}, "end": {"line": end_line, "column": end_column}},
        "replacement": entry.replacement,
        "genre": if entry.operator == MutationOperator::Body { "FnValue".to_owned() } else { entry.operator.to_string() },
    })
}
