//! Runs the tool on a case, and compares the result with the case's expectations.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use crate::audit;
use crate::case::Case;
use crate::processes::SpawnedCommand;
use crate::support::{Run, TOOL, get_mutants};

/// `within` is multiplied by this, so that it detects a hang and does not measure speed.
const TIMEOUT_FACTOR: u64 = 10;
const MIN_WITHIN_SECONDS: u64 = 60;

/// One `` `old` -> `new` outcome/reason `` annotation, with the mutant that makes its edit.
struct Expectation<'a> {
    description: String,
    outcome: String,
    reason: Option<String>,
    mutant: Option<&'a Value>,
}

impl Expectation<'_> {
    fn format_mismatch(&self) -> Option<String> {
        let get_field = |key: &str| self.mutant.and_then(|mutant| mutant[key].as_str());
        let (outcome, reason) = (get_field("outcome"), get_field("reason"));
        let outcome_matches = match (self.outcome.as_str(), outcome) {
            ("detected", Some("killed" | "timeout")) | ("unjudged", Some("skipped") | None) => true,
            (expected, actual) => actual.unwrap_or("absent") == expected,
        };
        let reason_matches = self.reason.is_none() || self.reason.as_deref() == reason;
        (!outcome_matches || !reason_matches).then(|| format!("{}, found {outcome:?}/{reason:?}", self.description))
    }
}

pub fn check_case(case_text: &str) {
    let repeat_count = check_one_run(case_text).header.get_number("repeat").unwrap_or(1);
    for _ in 1..repeat_count {
        check_one_run(case_text);
    }
}

/// Audits the mutants that have an expectation, and a sample of the others.
pub fn audit_case(case_text: &str) {
    let case = Case::unpack_files(case_text);
    run_tool(&case);
    let report = read_report(&case);
    let annotated = list_expectations(&case, &report).into_iter().filter_map(|expectation| expectation.mutant);
    audit::audit_mutants(&case, &audit::sample_mutants(get_mutants(&report), annotated.collect()));
}

fn check_one_run(case_text: &str) -> Case {
    let case = Case::unpack_files(case_text);
    let run = run_tool(&case);
    case.run_check_script();
    let expected_status = case.header.get_expected_status();
    if expected_status == "any" {
        return case;
    }
    let report = read_report(&case);
    assert_eq!(report["status"], expected_status, "{}", run.get_text());
    for mutant in get_mutants(&report) {
        let count_lines = |key: &str| mutant[key].as_str().unwrap().matches('\n').count();
        assert_eq!(count_lines("original"), count_lines("replacement"), "this patch moves lines: {mutant}");
    }
    let mismatches: Vec<_> =
        list_expectations(&case, &report).iter().filter_map(Expectation::format_mismatch).collect();
    assert!(mismatches.is_empty(), "{}\n\n{}", mismatches.join("\n"), run.get_text());
    if case.header.get_value("audit").is_some() {
        let mutants: Vec<_> = get_mutants(&report).iter().filter(|mutant| audit::has_verdict(mutant)).collect();
        assert!(!mutants.is_empty(), "the case has an `audit` header, but no mutant has a verdict");
        audit::audit_mutants(&case, &mutants);
    }
    case
}

/// Runs the tool, and checks its exit code, its output and its side effects.
fn run_tool(case: &Case) -> Run {
    let (header, initial_files) = (&case.header, case.take_snapshot());
    let mut command = case.create_command(TOOL);
    command.args(["mutate", "--output"]).arg(case.get_output_directory()).args(header.split_words("args"));
    let mut tool = SpawnedCommand::new(&mut command);
    let within_seconds = header.get_number("within").unwrap_or(0).max(MIN_WITHIN_SECONDS);
    let timeout = Duration::from_secs(within_seconds * TIMEOUT_FACTOR);
    let Some(mut run) = tool.wait_with_timeout(timeout) else {
        panic!("the tool did not exit within {timeout:?}:\n{}", tool.read_output());
    };
    fs::write(case.get_log_path(), run.get_text()).unwrap();
    assert_eq!(tool.list_leaked_processes(Duration::ZERO), [""; 0], "processes were left running");
    assert!(case.take_snapshot() == initial_files, "the user's files were changed");
    if let Some(codes) = header.get_value("exit") {
        let is_allowed = codes.split(',').any(|code| Some(code.trim().parse().unwrap()) == run.code);
        assert!(is_allowed, "exit code {:?}, expected {codes}:\n{}", run.code, run.get_text());
    }
    if let Some(text) = header.get_value("never") {
        run = run.assert_output_excludes(text);
    }
    run.assert_output_contains(header.get_value("says").unwrap_or(""))
}

fn read_report(case: &Case) -> Value {
    case.project.read_json(case.get_output_directory().join("report.json"))
}

fn list_expectations<'a>(case: &Case, report: &'a Value) -> Vec<Expectation<'a>> {
    let index_mutant = |mutant| {
        let (path, text) = case.get_patched_source(mutant);
        ((path, normalize_source(&text)), mutant)
    };
    let mutants_by_source: HashMap<(PathBuf, String), _> = get_mutants(report).iter().map(index_mutant).collect();
    let pattern = Regex::new(r"`([^`]+)` -> `([^`]*)` ([a-z]+)(?:/([a-z-]+))?").unwrap();
    let mut expectations = Vec::new();
    for (path, content) in case.take_snapshot() {
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let text = String::from_utf8_lossy(&content);
        let lines: Vec<&str> = text.split('\n').collect();
        for (index, line) in lines.iter().enumerate() {
            let Some((code, annotations)) = line.split_once("//~") else { continue };
            for captures in pattern.captures_iter(annotations) {
                assert_eq!(code.matches(&captures[1]).count(), 1, "`{}` must occur once in {line}", &captures[1]);
                let patched_line = code.replace(&captures[1], &captures[2]);
                let source = [&lines[..index], &[patched_line.as_str()], &lines[index + 1..]].concat().join("\n");
                expectations.push(Expectation {
                    description: format!("{}:{}: expected {}", path.display(), index + 1, &captures[0]),
                    outcome: captures[3].to_owned(),
                    reason: captures.get(4).map(|reason| reason.as_str().to_owned()),
                    mutant: mutants_by_source.get(&(path.clone(), normalize_source(&source))).copied(),
                });
            }
        }
    }
    expectations
}

/// Removes annotations, whitespace and parentheses from `source`.
fn normalize_source(source: &str) -> String {
    static IGNORED_TEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//~.*|[\s()]").unwrap());
    IGNORED_TEXT.replace_all(source, "").into_owned()
}
