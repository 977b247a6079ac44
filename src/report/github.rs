//! Annotations and the job summary, under GitHub Actions. Neither needs a token, so both work from forks.

use std::collections::HashSet;
use std::env;
use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use super::terminal::streams::print_workflow_command;
use super::{findings, markdown, review};
use crate::model::options::Annotations;
use crate::model::verdict::Reason;
use crate::schema::report::{Entry, Report};

/// GitHub shows this many annotations of each level from one step, and silently drops the rest.
const MAX_ANNOTATIONS_PER_LEVEL: usize = 10;

pub fn publish_report(report: &Report, annotations: Annotations) -> Result<()> {
    let is_github = env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    if annotations == Annotations::Github || annotations == Annotations::Auto && is_github {
        annotate_findings(report);
        annotate_unbuilt_changes(report);
    }
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| is_github && !path.is_empty()) else {
        return Ok(());
    };
    let file = File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| writeln!(file, "{}", markdown::render_summary(report)))
        .with_context(|| format!("cannot write the job summary {}", path.display()))
}

fn annotate_findings(report: &Report) {
    let functions = findings::group_by_function(report);
    let mut findings = findings::interleave_findings(&functions);
    let mut annotated_lines = HashSet::new();
    findings.retain(|it| annotated_lines.insert(review::get_review_location(report, it.primary)));
    for (index, finding) in findings.iter().take(MAX_ANNOTATIONS_PER_LEVEL).enumerate() {
        let mut lines = review::format_message(finding);
        if index + 1 == MAX_ANNOTATIONS_PER_LEVEL && findings.len() > MAX_ANNOTATIONS_PER_LEVEL {
            lines.push("More lines have survivors than can be annotated: see the job summary.".into());
        }
        let title = format!("Surviving mutant: {}", review::format_category(finding.primary));
        print_annotation("warning", report, finding.primary, &title, &lines);
    }
}

fn annotate_unbuilt_changes(report: &Report) {
    let mut annotated_functions = HashSet::new();
    let entries = report.mutants.iter().filter(|it| it.reason == Some(Reason::NotBuilt) && it.changed_line.is_some());
    let entries = entries.filter(|entry| annotated_functions.insert((&entry.file, entry.function_line)));
    for entry in entries.take(MAX_ANNOTATIONS_PER_LEVEL) {
        let lines: Vec<_> = [&entry.explanation, &entry.advice].into_iter().flatten().cloned().collect();
        print_annotation("notice", report, entry, "Changed code was not tested", &lines);
    }
}

fn print_annotation(level: &'static str, report: &Report, entry: &Entry, title: &str, lines: &[String]) {
    let (file, line) = review::get_review_location(report, entry);
    print_workflow_command(level, &[("file", &file), ("line", &line.to_string()), ("title", title)], lines);
}
