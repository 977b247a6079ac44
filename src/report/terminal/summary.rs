//! The end of a run: the findings, the counts, and why the gates pass or fail.

use std::collections::BTreeMap;
use std::time::Duration;

use camino::Utf8Path;
use console::{Style, Term};
use textwrap::WordSplitter::NoHyphenation;

use super::json_messages::print_final_messages;
use super::messages::print_warning;
use super::streams::{BOLD, CYAN, DIM, GREEN, Line, RED, YELLOW, print_stdout, reserve_stdout_for_json};
use crate::model::exit::Exit;
use crate::model::options::{Gates, MessageFormat, Verbosity};
use crate::model::text::{format_count, round_down_percent};
use crate::model::verdict::Reason;
use crate::report::decision::format_pass_reason;
use crate::report::findings::{self, Finding, FunctionFindings};
use crate::report::{diff_notes, scope};
use crate::schema::report::{Entry, Report, Status};

/// These limit the output of any run to a few screens. The report has every finding.
const MAX_EXPLAINED_FINDINGS: usize = 20;
const MAX_EXPLAINED_FINDINGS_PER_FUNCTION: usize = 4;
const MAX_LISTED_ITEMS: usize = 10;

/// Prints nothing for a run that failed before it had verdicts, because its error is printed.
pub fn print_summary(
    report: &Report,
    gates: &Gates,
    failures: &[(Exit, String)],
    output_directory: &Utf8Path,
    verbosity: Verbosity,
) {
    let has_failed = matches!(report.status, Status::Error | Status::BaselineFailed);
    let failures = if has_failed { &[] } else { failures };
    if verbosity.message_format == MessageFormat::Json {
        reserve_stdout_for_json();
        print_final_messages(report, failures, output_directory);
    }
    if (has_failed && report.summary.count_tested() == 0) || (verbosity.quiet && failures.is_empty()) {
        return;
    }
    print_stdout(format_findings(&findings::group_by_function(report), verbosity));
    for (heading, items) in diff_notes::list_sections(report) {
        print_stdout([Line::default(), Line::new_styled(BOLD, heading)]);
        print_stdout(items.iter().map(|item| format!("  {item}")));
    }
    if report.run.narrowed {
        warn_about_unbuilt_code(report);
    }
    let mut lines = vec![Line::default(), format_counts(report), scope::describe_scope(report).into()];
    lines.extend(format_score(report));
    if verbosity.verbose > 0 {
        let timings = report.timings.iter().map(|(phase, seconds)| format!("{phase} {seconds:.2} s"));
        lines.push(format!("Time: {}", timings.collect::<Vec<_>>().join(", ")).into());
    }
    let format_status =
        |style: Style, label, text: &str| Line::new_styled(style.bold(), label).append_text(" ").append_text(text);
    if let Some(message) = report.message.as_ref().filter(|_| report.status == Status::Interrupted) {
        lines.push(format_status(YELLOW, "Incomplete:", &format!("{message}; --iterate goes on from here")));
    }
    lines.extend(failures.iter().map(|(_, failure)| format_status(RED, "Failed:", failure)));
    if failures.is_empty() && report.status == Status::Complete {
        lines.push(format_status(GREEN, "Passed:", &format_pass_reason(report, gates)));
    }
    let page = output_directory.join("index.html");
    let relative_page = std::env::current_dir().ok().and_then(|directory| page.strip_prefix(directory).ok());
    lines.push(format!("Report: {}", relative_page.unwrap_or(&page)).into());
    if report.mutants.iter().any(Entry::is_open_survivor) {
        let hint = "`cargo mutate show ID` explains a survivor; `cargo mutate browse` walks through them";
        lines.push(Line::new_styled(DIM, hint));
    }
    print_stdout(lines);
}

fn format_findings(functions: &[FunctionFindings<'_>], verbosity: Verbosity) -> Vec<Line> {
    let finding_count: usize = functions.iter().map(|function| function.findings.len()).sum();
    let is_truncated = verbosity.verbose == 0 && finding_count > MAX_EXPLAINED_FINDINGS;
    let max_per_function = if is_truncated { MAX_EXPLAINED_FINDINGS_PER_FUNCTION } else { usize::MAX };
    let (mut lines, mut explained_count, mut remaining) = (Vec::new(), 0, functions);
    while let [function, rest @ ..] = remaining
        && !(is_truncated && explained_count >= MAX_EXPLAINED_FINDINGS)
    {
        lines.extend([Line::default(), format_heading(function)]);
        lines.extend(function.findings.iter().take(max_per_function).flat_map(format_finding));
        if let Some(omitted_count @ 1..) = function.findings.len().checked_sub(max_per_function) {
            lines.push(Line::new_styled(DIM, format!("  and {omitted_count} more here")));
        }
        (explained_count, remaining) = (explained_count + function.findings.len().min(max_per_function), rest);
    }
    let (listed, omitted) = remaining.split_at(remaining.len().min(MAX_LISTED_ITEMS));
    if !listed.is_empty() {
        lines.push(Line::default());
        lines.extend(listed.iter().map(format_heading));
    }
    if !omitted.is_empty() {
        let survivors = format_count(omitted.iter().map(|function| function.survivor_count).sum(), "more survivor");
        lines.push(format!("and {survivors} in {}", format_count(omitted.len(), "other function")).into());
    }
    lines
}

fn format_heading(function: &FunctionFindings<'_>) -> Line {
    let details = format!(" ({}:{}): {}", function.file, function.line, function.format_summary());
    Line::new_styled(BOLD, function.function).append_text(details)
}

fn format_finding(finding: &Finding<'_>) -> Vec<Line> {
    let entry = finding.primary;
    let title =
        Line::from(format!("  {}:{}:{}: {}  ", entry.file, entry.line, entry.column, entry.get_mutation_text()))
            .append_styled(YELLOW, entry.reason.map(|reason| reason.to_string()).unwrap_or_default())
            .append_text(" ")
            .append_styled(DIM, &entry.id);
    let paragraphs = [
        (YELLOW, diff_notes::describe_origin(entry)),
        (Style::new(), entry.explanation.clone()),
        (CYAN, entry.advice.clone()),
        (DIM, finding.format_related_count()),
    ];
    let notes = finding.list_survivors().map(|it| (Style::new(), it.note.as_ref().map(|note| format!("Note: {note}"))));
    let paragraphs =
        paragraphs.into_iter().chain(notes).filter_map(|(style, text)| Some(wrap_paragraph(&style, &text?)));
    [title].into_iter().chain(paragraphs.flatten()).collect()
}

/// Wraps `text` in a terminal, and keeps it on one line for programs that read the output.
fn wrap_paragraph(style: &Style, text: &str) -> Vec<Line> {
    const INDENTATION: &str = "      ";
    let create_line = |text: &str| Line::from(INDENTATION).append_styled(style.clone(), text);
    let Some((_, column_count)) = Term::stdout().size_checked() else { return vec![create_line(text)] };
    let width = usize::from(column_count).clamp(40, 120) - INDENTATION.len();
    textwrap::wrap(text, textwrap::Options::new(width).word_splitter(NoHyphenation))
        .iter()
        .map(|it| create_line(it))
        .collect()
}

/// Without this warning, selected code that the build excludes would appear to have passed.
fn warn_about_unbuilt_code(report: &Report) {
    let mut files: BTreeMap<&Utf8Path, (&Entry, usize)> = BTreeMap::new();
    for entry in report.mutants.iter().filter(|entry| entry.reason == Some(Reason::NotBuilt)) {
        files.entry(&entry.file).or_insert((entry, 0)).1 += 1;
    }
    if files.is_empty() {
        return;
    }
    let format_location = |(file, (first, count)): (_, &(&Entry, usize))| {
        let explanation = first.explanation.as_deref().unwrap_or("");
        format!("\n  {file}:{}: {}. {explanation}", first.line, format_count(*count, "mutant"))
    };
    let mut locations: String = files.iter().take(MAX_LISTED_ITEMS).map(format_location).collect();
    if files.len() > MAX_LISTED_ITEMS {
        locations += &format!("\n  and {}", format_count(files.len() - MAX_LISTED_ITEMS, "more file"));
    }
    print_warning(&format!(
        "this build leaves out some of the selected code, so it was not tested (not-built); \
         --features or --target may include it:{locations}"
    ));
}

fn format_counts(report: &Report) -> Line {
    let summary = &report.summary;
    let outcomes = [
        (summary.killed, GREEN, "killed"),
        (summary.timeout, GREEN, "timed out"),
        (summary.count_open_survivors(), YELLOW.bold(), "survived"),
        (summary.inherited, Style::new(), "inherited"),
        (summary.accepted, Style::new(), "accepted"),
        (summary.unviable, Style::new(), "unviable"),
        (summary.skipped, Style::new(), "skipped"),
        (summary.untested, YELLOW, "untested"),
    ];
    let mut line = Line::from(format_count(report.mutants.len(), "mutant"));
    if !report.timings.is_empty() {
        line = line
            .append_text(" in ")
            .append_text(format_duration(Duration::from_secs_f64(report.timings.values().sum())));
    }
    for (index, (count, style, label)) in outcomes.into_iter().filter(|(count, ..)| *count > 0).enumerate() {
        line = line.append_text(format!("{} {count} ", if index == 0 { ':' } else { ',' })).append_styled(style, label);
    }
    match report.mutants.iter().filter(|entry| entry.carried).count() {
        0 => line,
        carried_count => line.append_text(format!(" ({carried_count} carried over)")),
    }
}

fn format_score(report: &Report) -> Option<Line> {
    let summary = &report.summary;
    let score = summary.score.filter(|_| summary.has_representative_score())?;
    let reached = summary.reached.map(|reached| format!(", reached {}%", round_down_percent(reached)));
    let qualifier = if scope::is_partial_run(report) { ", for the tested mutants only" } else { "" };
    Some(format!("Score {}%{}{qualifier}", round_down_percent(score), reached.unwrap_or_default()).into())
}

fn format_duration(duration: Duration) -> String {
    match duration.as_secs() {
        ..100 => format!("{:.1} s", duration.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
