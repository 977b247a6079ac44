//! No command prints a user's text as a workflow command or a terminal control sequence.

use crate::support::{Project, Run, find_mutant};

const UNSAFE_TEXT: &str = "a\n::error::one\r::error::two\n \t::stop-commands::x ##[error]three \u{1b}[2J\u{9b}\u{202e}";

const SOURCE: &str = r###"
pub fn is_short(text: &str) -> bool {
    text.len() < "##[error]source".len()
}
pub fn is_large(count: u32) -> bool {
    count > 2
}
#[test]
fn rejects_limit() {
    assert!(!is_large(2), "failed\n::error::output\r::error::x ##[error]y \x1b[2J");
}
"###;

#[track_caller]
fn assert_escaped(run: Run) -> Run {
    let text = run.get_text();
    let is_own_annotation = |line: &str| line.starts_with("::warning file=src/lib.rs,");
    assert!(text.lines().all(|line| !line.trim_start().starts_with("::") || is_own_annotation(line)), "{text}");
    assert!(!text.contains("##[") && !text.contains(['\r', '\u{1b}', '\u{9b}', '\u{202e}']), "{text}");
    run
}

#[test]
fn every_command_escapes_source_notes_test_output_and_arguments() {
    let project = Project::from_library(SOURCE);
    let run_tool = |arguments: &[&str]| {
        assert_escaped(Run::from_command(project.create_tool_command(arguments).env("GITHUB_ACTIONS", "true")))
    };
    run_tool(&["-v", "--shard", "1/1", "--operators", "boundary"])
        .assert_exit_code(2)
        .assert_output_contains("]source");
    let report = project.read_report();
    let [killed, survivor] =
        [(">", ">="), ("<", "<=")].map(|(old, new)| find_mutant(&report, old, new)["id"].as_str().unwrap());
    run_tool(&["note", survivor, UNSAFE_TEXT]).assert_exit_code(0);
    run_tool(&["note", survivor, UNSAFE_TEXT]).assert_output_contains("three");
    run_tool(&["show", survivor]).assert_output_contains("three");
    assert_eq!(run_tool(&["show", "--json", survivor]).parse_json()[0]["note"], UNSAFE_TEXT);
    run_tool(&["show", killed]).assert_output_contains("error::output");
    run_tool(&["merge", "target/mutate/report", "--output", "target/merged"]).assert_output_contains("three");
    run_tool(&["accept", survivor, "--reason", UNSAFE_TEXT]).assert_exit_code(0);
    run_tool(&["tests", "-v", "--operators", "boundary"]).assert_exit_code(0);
    run_tool(&["list"]).assert_exit_code(0);
    assert!(run_tool(&["list", "--json"]).parse_json().to_string().contains("##[error]source"));
    run_tool(&["show", UNSAFE_TEXT]).assert_exit_code(1).assert_output_contains("three");
    run_tool(&["--jobs", UNSAFE_TEXT]).assert_exit_code(1).assert_output_contains("three");

    project.write_file("src/lib.rs", SOURCE.replace("count > 2", "count >= 2"));
    run_tool(&[]).assert_exit_code(4).assert_output_contains("error::output");
}
