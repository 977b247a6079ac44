//! `report.sarif`: SARIF 2.1.0, for code scanning and editors.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::findings::{self, Finding};
use super::{review, scope};
use crate::model::verdict::Priority;
use crate::schema::report::{Report, Status};

/// GitHub shows this many results of a run, and refuses a file with five times as many.
const MAX_RESULTS: usize = 5_000;

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn render_log(report: &Report) -> String {
    let findings: Vec<_> = findings::list_findings(report).collect();
    let (shown, omitted) = findings.split_at(findings.len().min(MAX_RESULTS));
    let categories: BTreeSet<_> = shown.iter().map(|finding| review::format_category(finding.primary)).collect();
    let overflow = (!omitted.is_empty()).then(|| format!("{} more findings are in index.html.", omitted.len()));
    let scope = scope::is_partial_run(report).then(|| scope::describe_scope(report));
    let notifications =
        report.message.iter().chain(&scope).chain(&overflow).map(|text| json!({"message": create_message(text)}));
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "cargo-mutate",
                "version": report.tool_version,
                "rules": categories.iter().map(|category| create_rule(category)).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": report.status == Status::Complete,
                "toolExecutionNotifications": notifications.collect::<Value>(),
            }],
            "columnKind": "unicodeCodePoints",
        }],
    });
    // `json!` would clone every result.
    log["runs"][0]["results"] = shown.iter().map(|finding| create_result(report, finding)).collect();
    format!("{log}\n")
}

fn create_rule(category: &str) -> Value {
    json!({
        "id": category,
        "shortDescription": {"text": format!("Surviving mutant: {}", category.replace('-', " "))},
        "fullDescription": {"text": "This code can be changed without any test failing."},
        "help": {"text": "Add the test that the message asks for. If the change makes no difference that matters, \
                          record that with `cargo mutate accept ID --reason TEXT`."},
    })
}

fn create_result(report: &Report, finding: &Finding<'_>) -> Value {
    let entry = finding.primary;
    let last_line = entry.original.rsplit('\n').next().unwrap_or_default();
    let extra_lines = entry.original.matches('\n').count();
    json!({
        "ruleId": review::format_category(entry),
        "level": if entry.get_priority() == Priority::High { "warning" } else { "note" },
        "message": create_message(&review::format_message(finding).join("\n")),
        "locations": [{"physicalLocation": {
            "artifactLocation": {
                "uri": utf8_percent_encode(&review::get_repository_path(report, entry), ESCAPED_IN_PATHS).to_string(),
                "uriBaseId": "%SRCROOT%",
            },
            "region": {
                "startLine": entry.line,
                "startColumn": entry.column,
                "endLine": entry.line + extra_lines,
                "endColumn": last_line.chars().count() + if extra_lines == 0 { entry.column } else { 1 },
            },
        }}],
        "partialFingerprints": {"mutantId/v1": entry.id},
    })
}

/// Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link.
fn create_message(text: &str) -> Value {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    json!({"text": text})
}
