//! `summary.md`: a job summary or a comment on a pull request.

use std::collections::BTreeMap;

use super::decision::describe_decision;
use super::findings::{self, FunctionFindings};
use super::{diff_notes, review, scope};
use crate::model::text::{
    count_consecutive_backticks, escape_line, format_code_span, format_count, round_down_percent, split_code_spans,
    truncate_text,
};
use crate::model::verdict::Reason;
use crate::schema::report::Report;

/// A comment on GitHub holds 65,536 characters, and a job summary more.
const MAX_BYTES: usize = 60_000;
const MAX_NOTICES: usize = 10;
const MAX_NOTICE_CHARACTERS: usize = 600;
/// With the text before them, these fit on one screen.
const MAX_LISTED_FINDINGS: usize = 6;
const MAX_FINDINGS_PER_FUNCTION: usize = 10;
const MAX_PATCH_LINES: usize = 6;

/// Starts with the decision, what to do and the first findings. Everything else is in a collapsed section.
pub fn render_summary(report: &Report) -> String {
    let (headline, action) = describe_decision(report);
    let mut page = format!("## Mutation testing {}\n", render_prose(&headline));
    page.extend(action.map(|action| format!("\n{}\n", render_prose(&action))));
    let functions = findings::group_by_function(report);
    page += &render_finding_list(report, &functions);
    page += &format!("\n{}\n", render_prose(&scope::describe_scope(report)));
    for (heading, items) in diff_notes::list_sections(report) {
        page += &format!("\n**{}**\n\n", render_prose(&heading));
        page.extend(
            items.iter().map(|item| format!("- {}\n", render_prose(&truncate_text(item, MAX_NOTICE_CHARACTERS)))),
        );
    }
    for notice in list_notices(report) {
        page += &format!("\n> {}\n", render_prose(&truncate_text(&notice, MAX_NOTICE_CHARACTERS)));
    }
    page += &format!("\n<details><summary>Counts and patches</summary>\n\n{}", render_totals(report));
    for (index, function) in functions.iter().enumerate() {
        let section = render_function(report, function);
        if page.len() + section.len() > MAX_BYTES {
            page += &format!("\nSee `index.html` for {}.\n", format_count(functions.len() - index, "more function"));
            break;
        }
        page += &section;
    }
    page + "\n</details>\n"
}

fn render_finding_list(report: &Report, functions: &[FunctionFindings<'_>]) -> String {
    let findings = findings::interleave_findings(functions);
    let mut text = String::from(if findings.is_empty() { "" } else { "\n" });
    for finding in findings.iter().take(MAX_LISTED_FINDINGS) {
        let entry = finding.primary;
        let location = render_code(&format!("{}:{}", review::get_repository_path(report, entry), entry.line));
        let advice = diff_notes::describe_origin(entry).or_else(|| entry.advice.clone()).unwrap_or_default();
        let advice = render_prose(&truncate_text(&advice, MAX_NOTICE_CHARACTERS));
        let mutation = escape_markup(&escape_line(entry.get_mutation_text()));
        text += &format!("- {location}: {mutation} ({}). {advice}\n", render_code(&entry.id));
    }
    if let Some(omitted_count @ 1..) = findings.len().checked_sub(MAX_LISTED_FINDINGS) {
        text += &format!("- And {}, under the patches below.\n", format_count(omitted_count, "more finding"));
    }
    text
}

fn render_totals(report: &Report) -> String {
    let summary = &report.summary;
    let format_percent = |percent: Option<f64>| {
        let percent = percent.filter(|_| summary.has_representative_score());
        percent.map_or("n/a".into(), |percent| format!("{:.1}%", round_down_percent(percent)))
    };
    let viable_counts = [summary.killed, summary.timeout, summary.survived - summary.accepted, summary.accepted];
    let counts = viable_counts.into_iter().chain([summary.unviable, summary.skipped, summary.untested]);
    format!(
        "| Score | Reached | Killed | Timeout | Survived | Accepted | Unviable | Skipped | Untested |\n{}|\n| {} | {} |{}\n",
        "|--:".repeat(9),
        format_percent(summary.score),
        format_percent(summary.reached),
        counts.map(|count| format!(" {count} |")).collect::<String>(),
    )
}

fn list_notices(report: &Report) -> Vec<String> {
    let mut unbuilt_counts: BTreeMap<String, usize> = BTreeMap::new();
    for entry in report.mutants.iter().filter(|entry| entry.reason == Some(Reason::NotBuilt)) {
        *unbuilt_counts.entry(review::get_repository_path(report, entry)).or_default() += 1;
    }
    let files: Vec<_> = unbuilt_counts.iter().map(|(path, count)| format!("{} ({count})", render_code(path))).collect();
    let unbuilt =
        (!files.is_empty()).then(|| format!("Mutants in code that this build leaves out: {}", files.join(", ")));
    let unparsed = report.unparsed.iter();
    let unparsed = unparsed.map(|(path, cause)| format!("{} could not be parsed: {cause}", render_code(path.as_str())));
    let overlooked = report.overlooked.iter();
    let overlooked = overlooked.map(|(path, cause)| format!("{} was not mutated: {cause}", render_code(path.as_str())));
    let notices = report
        .message
        .iter()
        .cloned()
        .chain(overlooked)
        .chain(unbuilt)
        .chain(report.warnings.iter().cloned())
        .chain(unparsed);
    notices.take(MAX_NOTICES).collect()
}

fn render_function(report: &Report, function: &FunctionFindings<'_>) -> String {
    let path = render_code(&review::get_repository_path(report, function.findings[0].primary));
    let mut text = format!("\n### {} in {path}\n\n{}\n", render_code(function.function), function.format_summary());
    for finding in function.findings.iter().take(MAX_FINDINGS_PER_FUNCTION) {
        let entry = finding.primary;
        let diff_lines = report.get_patch(entry).format_diff(MAX_PATCH_LINES);
        let diff = diff_lines.iter().map(|line| escape_line(line)).collect::<Vec<_>>().join("\n");
        let fence = "`".repeat(count_consecutive_backticks(&diff).max(2) + 1);
        text +=
            &format!("\n**Line {}**, {}, {}\n\n", entry.line, review::format_category(entry), render_code(&entry.id));
        text += &format!("{fence}diff\n{diff}\n{fence}\n");
        text.extend(review::list_details(finding).iter().map(|detail| format!("\n{}\n", render_prose(detail))));
    }
    if let Some(omitted_count @ 1..) = function.findings.len().checked_sub(MAX_FINDINGS_PER_FUNCTION) {
        text += &format!("\nSee `index.html` for {omitted_count} more.\n");
    }
    text
}

fn render_code(code: &str) -> String {
    format_code_span(&escape_line(code))
}

/// Keeps the code spans of `text`, and escapes all other markup.
fn render_prose(text: &str) -> String {
    let text = escape_line(text.trim());
    let parts = split_code_spans(&text).into_iter().enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { escape_markup(part) } else { format_code_span(part) }).collect()
}

fn escape_markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if "\\`*_[]<>&|~#$@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
