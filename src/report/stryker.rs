//! `stryker.json`, in the mutation-testing-report-schema format.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::slice;

use serde::Serialize;
use serde_json::{Value, json};

use super::utf16::Utf16Index;
use crate::model::mutant::MutationOperator;
use crate::model::verdict::{Outcome, Reason, TestName};
use crate::schema::report::{Entry, Report};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    schema_version: &'static str,
    thresholds: Value,
    framework: Value,
    files: BTreeMap<&'a str, File<'a>>,
    test_files: Value,
}

#[derive(Serialize)]
struct File<'a> {
    language: &'static str,
    source: &'a str,
    mutants: Vec<Mutant<'a>>,
    #[serde(skip)]
    index: Utf16Index,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Mutant<'a> {
    id: &'a str,
    mutator_name: MutationOperator,
    description: &'a str,
    replacement: &'a str,
    location: Location,
    status: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    status_reason: String,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    killed_by: &'a [TestName],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    covered_by: &'a [TestName],
}

#[derive(Serialize)]
struct Location {
    start: LineColumn,
    end: LineColumn,
}

#[derive(Serialize)]
struct LineColumn {
    line: usize,
    column: usize,
}

pub fn write_report(report: &Report, writer: &mut impl Write) -> io::Result<()> {
    let mut files = BTreeMap::new();
    // Viewers refuse a report that mentions a test which it does not define.
    let mut tests = BTreeSet::new();
    for entry in &report.mutants {
        let file = files.entry(entry.file.as_str()).or_insert_with(|| {
            let source = report.sources.get(&entry.file).map_or("", String::as_str);
            File { language: "rust", source, mutants: Vec::new(), index: Utf16Index::new(source) }
        });
        let mutant = convert_entry(entry, &file.index);
        tests.extend(mutant.killed_by.iter().chain(mutant.covered_by));
        file.mutants.push(mutant);
    }
    let tests: Vec<Value> = tests.into_iter().map(|name| json!({"id": name, "name": name})).collect();
    let document = Document {
        schema_version: "2",
        thresholds: json!({"high": 80, "low": 60}),
        framework: json!({"name": "cargo-mutate", "version": report.tool_version}),
        files,
        // The empty name stands for tests whose file is unknown.
        test_files: json!({"": {"tests": tests}}),
    };
    Ok(serde_json::to_writer(writer, &document)?)
}

fn convert_entry<'a>(entry: &'a Entry, index: &Utf16Index) -> Mutant<'a> {
    let [start, end] =
        entry.bytes.map(|byte| index.get_line_and_column(byte)).map(|(line, column)| LineColumn { line, column });
    // Viewers would show a partial list as complete.
    let covered_by = if entry.reaching_tests == Some(entry.reached_by.len()) { &entry.reached_by[..] } else { &[] };
    let killed_by = match (entry.outcome, &entry.killed_by) {
        (Outcome::Killed, Some(test)) if entry.killers.is_empty() => slice::from_ref(test),
        (Outcome::Killed, _) => &entry.killers,
        _ => &[],
    };
    Mutant {
        id: &entry.id,
        mutator_name: entry.operator,
        description: &entry.description,
        replacement: &entry.replacement,
        location: Location { start, end },
        status: get_status(entry),
        status_reason: format_status_reason(entry),
        killed_by,
        covered_by,
    }
}

/// Accepted survivors are `Ignored`, so that a viewer computes the same score.
fn get_status(entry: &Entry) -> &'static str {
    match entry.outcome {
        Outcome::Killed => "Killed",
        Outcome::Timeout => "Timeout",
        Outcome::Survived if entry.accepted => "Ignored",
        Outcome::Survived if entry.reason == Some(Reason::Unreached) => "NoCoverage",
        Outcome::Survived => "Survived",
        Outcome::Unviable => "CompileError",
        Outcome::Skipped => "Ignored",
        Outcome::Untested => "Pending",
    }
}

fn format_status_reason(entry: &Entry) -> String {
    let parts = [
        entry.accepted.then(|| "accepted".to_owned()),
        entry.reason.map(|reason| reason.to_string()),
        entry.justification.clone(),
        entry.explanation.clone(),
        entry.advice.clone(),
        entry.note.as_ref().map(|note| format!("Note: {note}")),
        entry.output.as_deref().map(str::to_owned),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
