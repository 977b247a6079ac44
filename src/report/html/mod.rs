//! `index.html`: one file that works offline.
//!
//! The report goes in as JSON, and the page's script renders only what is visible. The types
//! here are mirrored in `data.js`.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde::Serialize;

use super::utf16::Utf16Index;
use super::{diff_notes, findings, rerun, scope};
use crate::model::mutant::MutationOperator;
use crate::model::verdict::{Engine, Outcome, Priority, Reason, TestName};
use crate::schema::report::{Entry, Report, Status, Summary};

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("data.js"),
    include_str!("route.js"),
    include_str!("patch.js"),
    include_str!("card.js"),
    include_str!("source.js"),
    include_str!("scope.js"),
    include_str!("overview.js"),
    include_str!("page.js")
);
/// Most mutants are killed and have some output, so this decides the size of the page.
const MAX_OUTPUT_BYTES: usize = 800;

#[derive(Serialize)]
struct Page<'a> {
    version: &'a str,
    title: String,
    status: Status,
    scope: Scope,
    notices: Vec<String>,
    summary: Summary,
    /// With `ID` for the mutant's own.
    rerun: String,
    packages: Vec<(&'a str, Summary)>,
    /// Directories, whose paths end in `/`, and files.
    paths: Vec<(&'a str, Summary)>,
    files: Vec<File<'a>>,
    mutants: Vec<Mutant<'a>>,
    functions: Vec<FunctionFindings>,
}

#[derive(Serialize)]
struct Scope {
    is_partial: bool,
    tested: String,
    description: String,
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    package: &'a str,
    source: &'a str,
}

#[derive(Serialize)]
struct Mutant<'a> {
    id: &'a str,
    /// An index into [`Page::files`].
    file: usize,
    function: &'a str,
    line: usize,
    /// In UTF-16 units.
    span: [usize; 2],
    replacement: &'a str,
    operator: MutationOperator,
    description: &'a str,
    outcome: Outcome,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    accepted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tolerated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    engine: Option<Engine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    killer: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reaching: Option<usize>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tests: &'a [TestName],
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    justification: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a str>,
}

#[derive(Serialize)]
struct FunctionFindings {
    summary: String,
    /// The survivors of each finding, as indexes into [`Page::mutants`].
    findings: Vec<Vec<usize>>,
}

pub fn write_report(report: &Report, writer: &mut impl Write) -> io::Result<()> {
    let html = TEMPLATE.replace("/*STYLE*/", STYLE).replace("/*SCRIPT*/", SCRIPT);
    let (head, tail) = html.split_once("/*DATA*/").expect("the template has a placeholder for the data");
    writer.write_all(head.as_bytes())?;
    create_page(report).serialize(&mut serde_json::Serializer::with_formatter(&mut *writer, ScriptFormatter))?;
    writer.write_all(tail.as_bytes())
}

/// Without a `<`, nothing in the data can end its script element or open a comment.
struct ScriptFormatter;

impl serde_json::ser::Formatter for ScriptFormatter {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        writer.write_all(fragment.replace('<', "\\u003c").as_bytes())
    }
}

fn create_page(report: &Report) -> Page<'_> {
    let package_names = report.run.scope.iter().flat_map(|scope| &scope.packages);
    let mut entries_by_package: BTreeMap<_, _> = package_names.map(|name| (name.as_str(), Vec::new())).collect();
    let mut entries_by_file: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
    for entry in &report.mutants {
        entries_by_package.entry(&entry.package).or_default().push(entry);
        entries_by_file.entry(entry.file.as_str()).or_default().push(entry);
    }
    let (mut files, mut mutants) = (Vec::new(), Vec::with_capacity(report.mutants.len()));
    let mut entries_by_path: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
    for (path, mut entries) in entries_by_file {
        entries.sort_by_key(|entry| entry.bytes[0]);
        let source = report.sources.get(&entries[0].file).map_or("", String::as_str);
        let index = Utf16Index::new(source);
        mutants.extend(entries.iter().map(|entry| create_mutant(entry, files.len(), &index)));
        files.push(File { path, package: &entries[0].package, source });
        for directory in path.match_indices('/').map(|(slash, _)| &path[..=slash]) {
            entries_by_path.entry(directory).or_default().extend(&entries);
        }
        entries_by_path.insert(path, entries);
    }
    let indexes: HashMap<&str, usize> = mutants.iter().enumerate().map(|(index, mutant)| (mutant.id, index)).collect();
    let list_indexes =
        |finding: &findings::Finding<'_>| finding.list_survivors().map(|entry| indexes[entry.id.as_str()]).collect();
    let functions = findings::group_by_function(report).into_iter().map(|function| FunctionFindings {
        summary: function.format_summary(),
        findings: function.findings.iter().map(list_indexes).collect(),
    });
    Page {
        version: &report.tool_version,
        title: format_title(report, &Vec::from_iter(entries_by_package.keys().copied())),
        status: report.status,
        scope: Scope {
            is_partial: scope::is_partial_run(report),
            tested: scope::format_tested_count(report),
            description: scope::describe_scope(report),
        },
        notices: list_notices(report),
        summary: summarize_entries(&report.mutants),
        rerun: rerun::format_command(&report.run, "ID"),
        packages: entries_by_package.into_iter().map(|(name, entries)| (name, summarize_entries(entries))).collect(),
        paths: entries_by_path.into_iter().map(|(path, entries)| (path, summarize_entries(entries))).collect(),
        functions: functions.collect(),
        files,
        mutants,
    }
}

fn list_notices(report: &Report) -> Vec<String> {
    let overlooked = report.overlooked.iter().map(|(file, cause)| format!("{file} was not mutated: {cause}"));
    let unparsed = report.unparsed.iter().map(|(file, cause)| format!("{file} could not be parsed: {cause}"));
    let sections = diff_notes::list_sections(report).into_iter();
    let sections = sections.map(|(heading, items)| format!("{heading}:\n{}", items.join("\n")));
    let messages = report.message.iter().chain(&report.warnings).cloned();
    messages.chain(overlooked).chain(unparsed).chain(sections).collect()
}

/// Omits the percentages where they are not representative.
fn summarize_entries<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Summary {
    let summary = Summary::from_entries(entries);
    if summary.has_representative_score() { summary } else { Summary { score: None, reached: None, ..summary } }
}

fn format_title(report: &Report, package_names: &[&str]) -> String {
    match (package_names, &report.run.scope) {
        ([name], _) => (*name).to_owned(),
        (_, Some(scope)) if package_names.len() < scope.member_count => {
            format!("{} of {} packages", package_names.len(), scope.member_count)
        }
        _ => "Workspace".to_owned(),
    }
}

fn create_mutant<'a>(entry: &'a Entry, file: usize, index: &Utf16Index) -> Mutant<'a> {
    Mutant {
        id: &entry.id,
        file,
        function: &entry.function,
        line: entry.line,
        span: entry.bytes.map(|byte| index.get_offset(byte)),
        replacement: &entry.replacement,
        operator: entry.operator,
        description: &entry.description,
        outcome: entry.outcome,
        accepted: entry.accepted,
        tolerated: entry.tolerated,
        origin: diff_notes::describe_origin(entry),
        reason: entry.reason,
        priority: entry.priority,
        engine: entry.engine,
        killer: entry.killed_by.as_deref(),
        reaching: entry.reaching_tests,
        tests: &entry.reached_by,
        explanation: entry.explanation.as_deref(),
        advice: entry.advice.as_deref(),
        justification: entry.justification.as_deref(),
        note: entry.note.as_deref(),
        output: entry.output.as_deref().map(|output| &output[..output.floor_char_boundary(MAX_OUTPUT_BYTES)]),
    }
}
