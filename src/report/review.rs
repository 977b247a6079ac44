//! Text that the code review formats share. Each format escapes it.

use camino::{Utf8Component, Utf8Path};

use super::diff_notes::describe_origin;
use super::findings::Finding;
use crate::model::text::escape_line;
use crate::schema::report::{Entry, Report};

/// The path of `entry`'s file relative to the repository root, with `/`.
pub fn get_repository_path(report: &Report, entry: &Entry) -> String {
    format_repository_path(report, &entry.file)
}

fn format_repository_path(report: &Report, file: &Utf8Path) -> String {
    let mut components = Vec::new();
    for component in report.run.repository_prefix.components().chain(file.components()) {
        match (component, components.last()) {
            (Utf8Component::ParentDir, Some(&last)) if last != ".." => drop(components.pop()),
            _ => components.push(component.as_str()),
        }
    }
    components.join("/")
}

/// A review shows only changed lines, and a mutant of a changed expression can start on an unchanged line.
/// For a regression in unchanged code, this is the changed test.
pub fn get_review_location(report: &Report, entry: &Entry) -> (String, usize) {
    match entry.changed_test.as_ref().filter(|_| entry.changed_line.is_none()) {
        Some(test) => (format_repository_path(report, &test.file), test.line),
        None => (get_repository_path(report, entry), entry.changed_line.unwrap_or(entry.line)),
    }
}

/// The reason, or else the outcome.
pub fn format_category(entry: &Entry) -> String {
    entry.reason.map_or_else(|| entry.outcome.to_string(), |reason| reason.to_string())
}

/// The explanation and advice of `finding`, its size, and the note of each of its survivors.
pub fn list_details(finding: &Finding<'_>) -> Vec<String> {
    let diagnosis =
        [finding.primary.explanation.clone(), finding.primary.advice.clone(), finding.format_related_count()];
    let notes = finding.list_survivors().map(|entry| entry.note.as_ref().map(|note| format!("Note: {note}")));
    [describe_origin(finding.primary)].into_iter().chain(diagnosis).chain(notes).flatten().collect()
}

/// `finding` as a few lines of plain text without control characters.
pub fn format_message(finding: &Finding<'_>) -> Vec<String> {
    let mut lines = vec![format!("No test fails when you {}.", finding.primary.description)];
    lines.extend(list_details(finding));
    lines.push(format!("More: cargo mutate show {}", finding.primary.id));
    lines.iter().map(|line| escape_line(line).into_owned()).collect()
}
