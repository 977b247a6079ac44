//! JUnit XML: a suite for each file, a case for each mutant, and a failure for each unaccepted survivor.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{findings, review};
use crate::model::text::escape_line;
use crate::model::verdict::Outcome;
use crate::schema::report::{Entry, Report, Status};

pub fn write_report(report: &Report, writer: &mut impl Write) -> io::Result<()> {
    let mut document = quick_junit::Report::new("cargo-mutate");
    // Without this case, an incomplete run would appear to have passed.
    if report.status != Status::Complete {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(escape_text(report.message.as_deref().unwrap_or("the run ended early")));
        let (mut suite, mut case) = (TestSuite::new("run"), TestCase::new("the run finishes", status));
        case.set_classname("run");
        suite.add_test_case(case);
        document.add_test_suite(suite);
    }
    let mut messages = HashMap::new();
    for finding in findings::list_findings(report) {
        let message = format!("Same cause as mutant {}.", finding.primary.id);
        messages.extend(finding.related.iter().map(|entry| (&entry.id, vec![message.clone()])));
        messages.insert(&finding.primary.id, review::format_message(&finding));
    }
    let mut suites = BTreeMap::new();
    for entry in &report.mutants {
        let path = escape_text(&review::get_repository_path(report, entry));
        // Viewers merge cases that have the same name, so the name includes the id.
        let name = escape_text(&format!("{} ({})", entry.description, entry.id));
        let mut case = TestCase::new(name, create_status(entry, messages.remove(&entry.id)));
        case.set_classname(&path);
        case.extra.extend([("file".into(), (&path).into()), ("line".into(), entry.line.to_string().into())]);
        suites.entry(path).or_insert_with_key(|path| TestSuite::new(path)).add_test_case(case);
    }
    document.add_test_suites(suites.into_values()).serialize(writer).map_err(io::Error::other)
}

fn create_status(entry: &Entry, failure_message: Option<Vec<String>>) -> TestCaseStatus {
    let category = if entry.accepted { "accepted".to_owned() } else { review::format_category(entry) };
    let mut status = TestCaseStatus::success();
    if let Some(lines) = failure_message {
        let lines: Vec<_> = lines.iter().map(|line| escape_text(line)).collect();
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_type(category).set_message(&lines[0]).set_description(lines.join("\n"));
    } else if !matches!(entry.outcome, Outcome::Killed | Outcome::Timeout) {
        let justification = entry.justification.as_ref().map_or(String::new(), |text| format!(": {text}"));
        status = TestCaseStatus::skipped();
        status.set_message(escape_text(&(category + &justification)));
    }
    status
}

/// XML cannot represent control characters, U+FFFE or U+FFFF.
fn escape_text(text: &str) -> String {
    escape_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
