//! The gates, shards, and a review from start to end.

use serde_json::{Value, json};

use crate::accepted::load_stored_report;
use crate::support::{Project, Run, find_mutant, get_mutants};

/// Merges reports that are shards 1, 2 and so on unless they say otherwise, in a directory with no workspace.
pub fn create_merge_command(project: &Project, reports: &[Value], flags: &[&str]) -> std::process::Command {
    let mut command = project.create_tool_command(&["merge", "--output"]);
    command.arg(project.get_output_path("")).args(flags).current_dir(project.get_sibling_path(""));
    for (index, mut report) in reports.iter().cloned().enumerate() {
        if report["run"]["shard"].is_null() {
            report["run"]["shard"] = json!({"index": index + 1, "count": reports.len()});
        }
        project.write_file(format!("shard{index}/report.json"), report.to_string());
        command.arg(project.get_path(format!("shard{index}")));
    }
    command
}

/// Each word is an outcome, with a reason or `accepted` after a slash.
fn create_report_with_outcomes(outcomes: &str) -> Value {
    let mut report = load_stored_report();
    let entry = |(index, word): (usize, &str)| {
        let mut entry = report["mutants"][1].clone();
        let (outcome, detail) = word.split_once('/').map_or((word, None), |(outcome, detail)| (outcome, Some(detail)));
        (entry["id"], entry["outcome"]) = (json!(index.to_string()), json!(outcome));
        entry["changed_line"] = Value::Null;
        entry["accepted"] = json!(detail == Some("accepted"));
        entry["reason"] = json!(detail.filter(|detail| *detail != "accepted"));
        entry
    };
    report["mutants"] = outcomes.split_whitespace().enumerate().map(entry).collect();
    report
}

#[test]
fn each_gate_has_its_exit_code_and_the_first_of_7_2_8_3_wins() {
    let project = Project::from_library("");
    let all = "survived/unreached untested timeout";
    for (outcomes, flags, code) in [
        ("killed timeout unviable skipped/not-built survived/accepted", "", 0),
        ("killed survived", "", 2),
        ("killed survived", "--min-score 50", 0),
        ("killed survived", "--min-score 50.1", 2),
        ("killed survived/unreached survived/no-evidence", "--min-score 0 --min-reached 50", 0),
        ("killed survived/unreached", "--min-score 0 --min-reached 51", 7),
        ("survived/accepted", "--min-score 100 --min-reached 100", 0),
        ("", "--min-score 100 --min-reached 100", 0),
        ("killed skipped/not-built", "--fail-on-skipped", 8),
        ("killed skipped/needs-rebuild", "--fail-on-skipped", 8),
        ("killed skipped/suppressed", "--fail-on-skipped", 0),
        ("unviable unviable", "", 8),
        (all, "--fail-on-timeout --min-reached 90", 7),
        (all, "--fail-on-timeout", 2),
        (all, "--fail-on-timeout --min-score 0", 8),
        ("timeout", "--fail-on-timeout", 3),
    ] {
        let run = Run::from_command(&mut create_merge_command(
            &project,
            &[create_report_with_outcomes(outcomes)],
            &Vec::from_iter(flags.split_whitespace()),
        ));
        assert_eq!(run.code, Some(code), "{outcomes} with {flags:?}: {}", run.get_text());
    }
    for (outcomes, changed_line, code) in [
        ("unviable", None, 0),
        ("skipped/suppressed", None, 0),
        ("skipped/not-built unviable", None, 8),
        ("skipped/needs-rebuild", None, 8),
        ("skipped/not-built", Some(1), 0),
    ] {
        let mut narrowed = create_report_with_outcomes(outcomes);
        (narrowed["run"]["narrowed"], narrowed["mutants"][0]["changed_line"]) = (json!(true), json!(changed_line));
        Run::from_command(&mut create_merge_command(&project, &[narrowed], &[])).assert_exit_code(code);
    }
}

#[test]
fn merge_refuses_shards_that_are_not_one_whole_run() {
    let project = Project::from_library("");
    for (field, value, cause) in [
        ("shard", json!({"index": 1, "count": 2}), "shard 1/2 is repeated"),
        ("shard", json!({"index": 2, "count": 3}), "different runs"),
        ("tree", json!("other"), "different trees"),
        ("tree", json!(""), "ended before it chose its mutants"),
        ("configuration", json!("other"), "same toolchain, features and flags"),
    ] {
        let mut second = create_report_with_outcomes("killed");
        second["run"][field] = value;
        Run::from_command(&mut create_merge_command(&project, &[create_report_with_outcomes("killed"), second], &[]))
            .assert_exit_code(1)
            .assert_output_contains(cause);
    }
    project.run_tool(&["merge", "shard0"]).assert_exit_code(1).assert_output_contains("missing shards: 2/2");
    project
        .run_tool(&["merge", "shard0", "shard1", "--output", "shard1"])
        .assert_exit_code(1)
        .assert_output_contains("would replace");
    project.write_file("whole/report.json", load_stored_report().to_string());
    project.run_tool(&["merge", "whole"]).assert_exit_code(1).assert_output_contains("not a shard");
    assert!(!project.get_output_path("report.json").exists());
}

#[test]
fn a_shard_that_ended_early_or_failed_fails_the_merge() {
    let project = Project::from_library("");
    for (status, code) in [("interrupted", 8), ("baseline-failed", 4), ("error", 1)] {
        let mut second = create_report_with_outcomes("untested");
        (second["status"], second["message"]) = (json!(status), json!("the cause"));
        Run::from_command(&mut create_merge_command(&project, &[create_report_with_outcomes("killed"), second], &[]))
            .assert_exit_code(code)
            .assert_output_contains("shard 2/2: the cause");
        assert_eq!(project.read_report()["status"], status);
        assert_eq!(project.read_report()["summary"]["killed"], 1);
    }
}

const SHOP: &str = "
pub fn is_free(total: u32) -> bool {
    total >= 100
}

pub fn fee(weight: i32) -> i32 {
    weight * 2 + 3
}

#[test]
fn large_orders_ship_free() {
    assert!(is_free(500) && !is_free(5));
    fee(1);
}
";

#[test]
fn three_merged_shards_equal_one_run() {
    let project = Project::from_library(SHOP);
    let verdicts = |report: &Value| {
        let fields = |entry: &Value| ["id", "outcome", "reason"].map(|field| entry[field].to_string());
        get_mutants(report).iter().map(fields).collect::<std::collections::BTreeSet<_>>()
    };
    project.run_tool(&[]).assert_exit_code(2);
    let whole = project.read_report();
    assert_eq!(find_mutant(&whole, "*", "/")["reason"], "unchecked-result");
    let sizes = ["1", "2", "3"].map(|index| {
        project.run_tool(&["--shard", &format!("{index}/3"), "--output", &format!("target/{index}")]);
        get_mutants(&project.read_json(format!("target/{index}/report.json"))).len()
    });
    assert!(sizes[0] - sizes[2] <= 1, "{sizes:?}");
    project.run_tool(&["merge", "target/3", "target/1", "target/2", "--output", "target/all"]).assert_exit_code(2);
    let merged = project.read_json("target/all/report.json");
    assert_eq!(verdicts(&merged), verdicts(&whole));
    assert_eq!(merged["summary"], whole["summary"]);
}

#[test]
fn compiled_file_that_discovery_cannot_see_fails_the_run() {
    let source = "macro_rules! declare { ($name:ident) => { pub mod $name; } }\ndeclare!(hidden);\n\
                  pub const SAMPLE: &[u8] = include_bytes!(\"sample.rs\");\n";
    let hidden = "pub fn is_large(n: u8) -> bool { n > 1 }\n";
    let files =
        [("src/lib.rs", source), ("src/hidden.rs", hidden), ("src/sample.rs", hidden), ("src/unused.rs", hidden)];
    let project = Project::new(&files);
    project.run_tool(&[]).assert_exit_code(8).assert_output_contains("src/hidden.rs");
    assert_eq!(project.read_report()["overlooked"].as_object().unwrap().len(), 1);
    project.run_tool(&["--exclude", "hidden.rs"]).assert_exit_code(0);
    project.commit_all("start");
    project.write_file("src/unused.rs", hidden.replace('1', "2"));
    project.run_tool(&["--since", "HEAD"]).assert_exit_code(0);
    project.write_file("src/hidden.rs", hidden.replace('1', "2"));
    project.run_tool(&["--since", "HEAD", "--shard", "1/1", "--output", "target/1"]).assert_exit_code(8);
    project.run_tool(&["merge", "target/1"]).assert_exit_code(8).assert_output_contains("src/hidden.rs");
}

#[test]
fn module_inside_a_macro_is_tested_only_if_the_macro_keeps_it() {
    let source = "macro_rules! keep_first { ({ $($kept:tt)* } or { $($dropped:tt)* }) => { $($kept)* }; }\n\
                  keep_first! { { #[path = \"other.rs\"] pub mod kept; } or { pub mod dropped; } }\n\
                  macro_rules! declare_root { () => { pub mod fixed; }; }\ndeclare_root!();\n";
    let module = "pub fn is_large(n: u8) -> bool { n > 1 }\n";
    let project = Project::new(&[
        ("src/lib.rs", source),
        ("src/dropped.rs", module),
        ("src/fixed.rs", module),
        ("src/other.rs", module),
    ]);
    project.run_tool(&["--operators", "boundary"]).assert_exit_code(2);
    let report = project.read_report();
    let reasons: Vec<_> = get_mutants(&report).iter().map(|mutant| &mutant["reason"]).collect();
    assert_eq!(reasons, ["not-built", "unreached", "unreached"]);
}

#[test]
fn merge_of_shards_that_tested_nothing_fails() {
    let project = Project::from_library("#[cfg(any())]\npub fn is_large(n: u8) -> bool { n > 1 }\n");
    for index in ["1", "2"] {
        project.run_tool(&["--shard", &format!("{index}/2"), "--output", &format!("target/{index}")]);
    }
    project.run_tool(&["merge", "target/1", "target/2"]).assert_exit_code(8);
    let id = get_mutants(&project.read_report())[0]["id"].as_str().unwrap().to_owned();
    project.run_tool(&["--mutant", &id]).assert_exit_code(8);
    project.run_tool(&["--iterate"]).assert_exit_code(8);
    // Without `merge`, every shard of such a matrix would pass.
    project.run_tool(&["--shard", "1/2"]).assert_exit_code(8);
}

#[test]
fn a_review_goes_from_a_survivor_to_a_pass() {
    let project = Project::from_library("pub fn untested(n: u32) -> bool {\n    n < 7\n}\n");
    project.commit_all("start");
    project.run_git(&["switch", "-qc", "topic"]);
    let add = |text: &str| project.write_file("src/lib.rs", project.read_file("src/lib.rs") + text);
    add("pub fn is_free(total: u32) -> bool { total >= 100 }\n");
    add("pub fn larger(a: char, b: char) -> char { if a > b { a } else { b } }\n");
    add(
        "#[test] fn works() { assert!(is_free(500) && !is_free(5) && larger('a', 'b') == larger('b', 'a')); assert!(larger('a', 'b') == 'b'); }\n",
    );
    project.commit_all("feature");

    let review = || project.run_tool(&["--since", "main"]);
    review().assert_exit_code(2).assert_output_excludes("in untested");
    assert_eq!(find_mutant(&project.read_report(), ">=", ">")["outcome"], "survived");

    add("#[test] fn at_the_limit() { assert!(is_free(100) && !is_free(99)); }\n");
    review().assert_exit_code(2);
    assert_eq!(project.read_report()["summary"]["survived"], 1);
    let id = find_mutant(&project.read_report(), ">", ">=")["id"].as_str().unwrap().to_owned();
    project.run_tool(&["note", &id, "Looks equivalent"]).assert_exit_code(0);
    review().assert_exit_code(2).assert_output_contains("Looks equivalent");
    project.run_tool(&["accept", &id, "--reason", "Equal values give the same result"]).assert_exit_code(0);

    Run::from_command(project.create_program_command("rustfmt").arg("src/lib.rs")).assert_exit_code(0);
    project.commit_all("accept and reformat");
    review().assert_exit_code(0).assert_output_excludes("stale");
    let report = project.read_report();
    let equivalent = find_mutant(&report, ">", ">=");
    assert_eq!([&equivalent["id"], &equivalent["accepted"]], [&json!(id), &json!(true)]);
    assert_eq!(equivalent["note"], "Looks equivalent");
}
