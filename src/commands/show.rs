//! `cargo mutate show`.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::last_run::{find_entries, load_last_run};
use crate::cli::Location;
use crate::model::exit::Exit;
use crate::model::text::format_count;
use crate::model::verdict::{Engine, Outcome, Reason};
use crate::report::diff_notes;
use crate::report::terminal::format_diff;
use crate::report::terminal::streams::{self, BOLD, CYAN, Line};
use crate::report::test_locations::{TestLocation, locate_tests};
use crate::report::{findings, rerun};
use crate::schema::report::{Entry, Report};

const MAX_PATCH_LINES: usize = 40;
pub(super) const LABEL_WIDTH: usize = 12;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A mutant's id or a prefix of it, or FILE:LINE for the survivors on that line
    #[arg(value_name = "ID|FILE:LINE")]
    selector: String,
    /// Print a JSON array, with fields named as in report.json
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    location: Location,
}

#[derive(Serialize)]
struct ShownMutant<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    diff: Vec<String>,
    /// The tests that `killed_by` and `reached_by` name.
    tests: Vec<ShownTest<'a>>,
    /// The ids of the other survivors of its finding.
    related: Vec<&'a str>,
    rerun: String,
}

#[derive(Serialize)]
struct ShownTest<'a> {
    name: &'a str,
    #[serde(flatten)]
    location: &'a TestLocation,
}

pub fn show_mutant(args: Args) -> Result<Exit> {
    let project = args.location.resolve_project()?;
    let (report, _) = load_last_run(&project)?;
    let mut entries = find_entries(&project, &report, &args.selector)?;
    entries.sort_by_key(|entry| entry.get_priority());
    let locations =
        locate_tests(&project.workspace, entries.iter().flat_map(|entry| list_test_names(entry)).collect())?;
    let mutants = entries.into_iter().map(|entry| ShownMutant {
        entry,
        diff: report.get_patch(entry).format_diff(usize::MAX),
        tests: list_test_names(entry).map(|name| ShownTest { name, location: &locations[name] }).collect(),
        related: list_related_ids(&report, entry),
        rerun: rerun::format_command(&report.run, &entry.id),
    });
    if args.json {
        streams::write_json(&mutants.collect::<Vec<_>>())?;
    } else {
        let sections: Vec<_> = mutants.map(|mutant| format_mutant(&report, &mutant, &locations)).collect();
        streams::write_stdout(sections.join(&Line::default()))?;
    }
    Ok(Exit::Success)
}

fn list_test_names(entry: &Entry) -> impl Iterator<Item = &str> {
    let reaching_tests = entry.reached_by.iter().filter(|name| Some(*name) != entry.killed_by.as_ref());
    entry.killed_by.iter().chain(reaching_tests).map(|name| &**name)
}

fn list_related_ids<'a>(report: &'a Report, entry: &Entry) -> Vec<&'a str> {
    let finding = findings::list_findings(report).find(|finding| finding.list_survivors().any(|it| it.id == entry.id));
    let ids = finding.iter().flat_map(|finding| finding.list_survivors()).map(|survivor| survivor.id.as_str());
    ids.filter(|id| *id != entry.id).collect()
}

fn format_mutant(report: &Report, mutant: &ShownMutant<'_>, locations: &HashMap<&str, TestLocation>) -> Vec<Line> {
    let entry = mutant.entry;
    let name = format!("{}:{}:{}: {}", entry.file, entry.line, entry.column, entry.description);
    let mut lines = vec![Line::new_styled(BOLD, name), Line::default()];
    lines.extend(format_diff(&report.get_patch(entry), MAX_PATCH_LINES, 2));
    lines.push(Line::default());
    let related = (!mutant.related.is_empty()).then(|| ("Same cause", mutant.related.join(" ")));
    for (label, text) in list_fields(report, entry, locations).into_iter().chain(related) {
        lines.push(Line::new_styled(CYAN, format!("{label:LABEL_WIDTH$}")).append_text(text));
    }
    lines
}

/// Pairs of a label and one unescaped line. The continuation lines of a field have an empty label.
pub(super) fn list_fields(
    report: &Report,
    entry: &Entry,
    locations: &HashMap<&str, TestLocation>,
) -> Vec<(&'static str, String)> {
    let reason = entry.reason.map_or_else(String::new, |reason| format!(" ({reason})"));
    let rebuilt = if entry.engine == Some(Engine::Rebuild) { ", rebuilt" } else { "" };
    let carried = if entry.carried { ", carried over from an earlier run" } else { "" };
    let format_test =
        |name: &str| format!("{name}{}", locations.get(name).map(TestLocation::format_suffix).unwrap_or_default());
    let killer = match (entry.outcome, entry.reason) {
        (Outcome::Killed, Some(Reason::Build)) => Some("the tests, which no longer compile".to_owned()),
        _ => entry.killed_by.as_deref().map(format_test),
    };
    let fields = [
        ("Outcome", Some(format!("{}{reason}{rebuilt}{carried}", entry.outcome))),
        ("Priority", entry.priority.map(|priority| priority.to_string())),
        ("Origin", diff_notes::describe_origin(entry)),
        ("Why", entry.explanation.clone()),
        ("Next", entry.advice.clone()),
        ("Accepted", entry.accepted.then(|| entry.justification.clone().unwrap_or_else(|| "yes".to_owned()))),
        ("Skipped", entry.justification.clone().filter(|_| !entry.accepted)),
        ("Note", entry.note.clone()),
        (if entry.outcome == Outcome::Timeout { "Stopped in" } else { "Killed by" }, killer),
        ("Reached by", format_reaching_tests(entry, entry.reached_by.iter().map(|name| format_test(name)).collect())),
        ("Output", entry.output.as_deref().map(str::to_owned)),
        ("Rerun", Some(rerun::format_command(&report.run, &entry.id))),
    ];
    let mut lines = Vec::new();
    for (mut label, text) in fields {
        for line in text.iter().flat_map(|text| text.lines()) {
            lines.push((std::mem::take(&mut label), line.to_owned()));
        }
    }
    lines
}

fn format_reaching_tests(entry: &Entry, listed_tests: Vec<String>) -> Option<String> {
    let count = entry.reaching_tests.filter(|&count| count > 0)?;
    Some(match count.saturating_sub(listed_tests.len()) {
        _ if listed_tests.is_empty() => format_count(count, "test"),
        0 => listed_tests.join(", "),
        omitted_count => format!("{}, and {omitted_count} more", listed_tests.join(", ")),
    })
}
