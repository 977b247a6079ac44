//! The terminal and the summary say which mutants were tested.

use crate::support::{Project, create_manifest, find_mutant};

const SOURCE: &str = "pub fn is_over(n: u32) -> bool { n > 1 }
pub fn is_under(n: u32) -> bool { n < 5 }
#[cfg(feature = \"extra\")]
pub fn is_large(n: u32) -> bool { n >= 9 }
#[test] fn checks_limit() { assert!(!is_over(1) && is_under(0)); }
";

#[test]
fn narrowed_and_sharded_runs_are_not_shown_as_the_whole_project() {
    let project = Project::new(&[
        ("Cargo.toml", &format!("{}[workspace]\nmembers = [\"other\"]\n", create_manifest("subject", "2021"))),
        ("src/lib.rs", SOURCE),
        ("other/Cargo.toml", &create_manifest("other", "2021")),
        ("other/src/lib.rs", ""),
    ]);
    let total_count = project.run_tool(&["list", "--json"]).parse_json().as_array().unwrap().len();
    let assert_scope = |arguments: &[&str], expected: String| {
        let run = project.run_tool(arguments).assert_output_contains(&expected);
        let summary = project.read_file(project.get_output_path("summary.md"));
        assert!(summary.contains(&expected), "{summary}");
        run.assert_output_contains("for the tested mutants only")
    };
    let (packages, excluded_count) = ("`subject` (1 of 2 workspace members)", total_count - 3);
    assert_scope(
        &["--operators", "boundary"],
        format!("Tested 2 of {total_count} mutants in {packages}. Not tested: {excluded_count} excluded by filters, 1 not built."),
    )
    .assert_output_contains("which needs `cfg(feature = \"extra\")`");
    let report = project.read_report();
    assert!(find_mutant(&report, ">=", ">")["advice"].as_str().unwrap().contains("`--features extra`"));

    let id = find_mutant(&report, ">", ">=")["id"].as_str().unwrap();
    assert_scope(&["--mutant", id], format!("Tested 1 of {total_count} mutants")).assert_exit_code(0);
    let summary = project.read_file(project.get_output_path("summary.md"));
    assert!(summary.starts_with("## Mutation testing passed: no tested mutant survived (1 of "), "{summary}");
    assert_scope(&["--operators", "boundary", "--exclude-re", "large", "--shard", "1/2"], "1 in other shards".into())
        .assert_output_contains("as shard 1/2");
}

#[test]
fn complete_run_has_an_unqualified_score_and_a_stopped_run_has_none() {
    let project = Project::from_library(SOURCE);
    project.run_tool(&[]).assert_output_contains("\nScore ").assert_output_excludes("tested mutants only");
    project
        .run_tool(&["--fail-fast", "--engine", "rebuild", "--jobs", "1"])
        .assert_output_contains("left when the run ended")
        .assert_output_excludes("Score");
    assert!(project.read_file(project.get_output_path("summary.md")).contains("| n/a | n/a |"));
}
