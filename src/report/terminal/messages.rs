//! Warnings, errors and diffs, in the style of cargo's.

use camino::Utf8PathBuf;
use console::Style;

use super::streams::{GREEN, Line, RED, YELLOW, print_stderr};
use crate::model::patch::Patch;

pub fn print_warning(message: &str) {
    print_diagnostic(YELLOW.bold(), "warning:", message);
}

pub fn print_error(message: &str) {
    print_diagnostic(RED.bold(), "error:", message);
}

fn print_diagnostic(style: Style, label: &str, message: &str) {
    let mut lines = message.trim_end().lines();
    let first_line = Line::new_styled(style, label).append_text(" ").append_text(lines.next().unwrap_or(""));
    print_stderr([first_line].into_iter().chain(lines.map(Line::from)));
}

pub fn warn_about_unparsed_files(files: &[(Utf8PathBuf, String)]) {
    for (path, cause) in files {
        print_warning(&format!("{path} is not mutated, because it cannot be parsed: {cause}"));
    }
}

/// The coloured diff of `patch`, with at most `max_lines` lines on each side.
pub fn format_diff(patch: &Patch<'_>, max_lines: usize, indentation_width: usize) -> Vec<Line> {
    let style_line = |line: String| {
        Line::from(" ".repeat(indentation_width)).append_styled(if line.starts_with('-') { RED } else { GREEN }, line)
    };
    patch.format_diff(max_lines).into_iter().map(style_line).collect()
}
