//! Command lines, variables and settings that were written for cargo-mutants.

use serde_json::json;

use crate::selection::{create_module_project, list_distinct_values};
use crate::support::{Project, Run, create_manifest, find_mutant, get_mutants};

/// Each of the four kinds of test target kills the boundary mutant of one function.
fn create_target_project() -> Project {
    let source = "pub fn unit(n: u8) -> bool { n > 1 }\npub fn integration(n: u8) -> bool { n > 2 }\n\
                  pub fn example(n: u8) -> bool { n > 3 }\n/// ```\n/// assert!(!subject::doc(4));\n/// ```\n\
                  pub fn doc(n: u8) -> bool { n > 4 }\n#[test]\nfn checks_unit() { assert!(!unit(1)); }\n";
    Project::new(&[
        ("src/lib.rs", source),
        ("tests/it.rs", "#[test]\nfn checks_integration() { assert!(!subject::integration(2)); }\n"),
        ("examples/demo.rs", "fn main() {}\n#[test]\nfn checks_example() { assert!(!subject::example(3)); }\n"),
    ])
}

#[track_caller]
fn list_killed_functions(project: &Project, command_line: &str) -> String {
    let args = shlex::split(command_line).unwrap();
    let run = Run::from_command(project.create_tool_command(&["--operators", "boundary"]).args(args));
    assert!(matches!(run.code, Some(0 | 2)), "{command_line}: {}", run.get_text());
    let report = project.read_report();
    let killed = get_mutants(&report).iter().filter(|mutant| mutant["outcome"] == "killed");
    killed.map(|mutant| mutant["function"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn cargo_arguments_select_the_same_tests_as_in_cargo() {
    let project = create_target_project();
    for (command_line, expected) in [
        ("--in-place -- --lib", "unit"),
        ("-- --doc", "doc"),
        ("--cargo-test-arg=--example --cargo-test-arg demo -- --test it", "integration example"),
        ("-- --no-fail-fast -j1 --tests -- --skip checks_unit", "integration"),
        ("-C --config=profile.test.opt-level=0 -- --test-threads 1 checks_unit", "unit"),
        ("--test-tool=nextest -- --test-threads=1 -E 'test(checks)' -- --skip checks_unit", "integration"),
    ] {
        assert_eq!(list_killed_functions(&project, command_line), expected, "{command_line}");
    }
}

#[test]
fn rerun_flags_repeat_the_cargo_arguments_once() {
    let project = create_target_project();
    project
        .write_file(".cargo/mutants.toml", r#"additional_cargo_test_args = ["--offline", "--", "--test-threads=1"]"#);
    for command_line in ["-- --lib", "--cargo-test-arg=--lib -- --test-threads=1"] {
        assert_eq!(list_killed_functions(&project, command_line), "unit");
        let run = &project.read_report()["run"];
        assert_eq!(run["rerun_flags"], json!(["--cargo-test-arg=--lib"]));
        assert_eq!(run["test_args"], json!(["--test-threads=1"]));
    }
}

#[test]
fn check_builds_mutants_and_runs_no_test() {
    let project =
        Project::from_library("pub fn join(a: String) -> String { a + \"!\" }\n#[test]\nfn fails() { panic!() }\n");
    project.run_tool(&["--check", "-V"]).assert_exit_code(0);
    assert!(get_mutants(&project.read_report()).iter().any(|mutant| mutant["reason"] == "check-only"));
}

#[test]
fn flags_of_public_ci_files_are_accepted() {
    let project = create_module_project();
    for command_line in [
        "--test-tool cargo --timeout 300 --no-shuffle",
        "--shard 0/4 --no-shuffle --baseline=skip",
        "--timeout-multiplier 3 -j 2",
        "--workspace --jobs 4 --cargo-arg=--locked",
        "-p subject -- --release",
        "--test-workspace true --test-package subject --copy-vcs true --gitignore=false --cap-lints=true",
        "-vV -L debug --all-logs --no-times --caught --unviable --colors always --jobserver false",
    ] {
        let args = shlex::split(command_line).unwrap();
        Run::from_command(project.create_tool_command(&["--list"]).args(args))
            .assert_exit_code(0)
            .assert_output_contains("src/");
    }
    project.run_tool(&["--help"]).assert_output_excludes("--in-place").assert_output_excludes("CARGO_MUTANTS");
}

#[test]
fn listing_flags_print_names_files_and_diffs() {
    let project = create_module_project();
    let list = |args: &[&str]| project.run_tool(args).assert_exit_code(0).stdout;
    assert_eq!(list(&["--list-files", "-e", "net"]), "src/cart.rs\nsrc/lib.rs\n");
    let name = "replace > with >= in top";
    assert_eq!(list(&["--list", "--regex", name]), format!("src/lib.rs:3:32: {name}\n"));
    let diff = "- pub fn top(n: u32) -> bool { n > 1 }\n+ pub fn top(n: u32) -> bool { n >= 1 }";
    assert_eq!(list(&["--list", "--diff", "--line-col=false", "-F", name]), format!("src/lib.rs: {name}\n{diff}\n"));
    assert!(list(&["--completions", "bash"]).contains("cargo-mutate"));
}

#[test]
fn skip_calls_flags_decide_which_calls_are_mutated() {
    let project = Project::from_library(
        "pub fn make(n: usize) -> Vec<u8> { let size = n.min(n * 2); Vec::with_capacity(size) }\n",
    );
    let has_mutant = |args: &[&str]| {
        project.run_tool(&[&["--list"], args].concat()).assert_exit_code(0).stdout.contains("replace *")
    };
    assert!(!has_mutant(&[]) && has_mutant(&["--skip-calls-defaults=false"]));
    assert!(!has_mutant(&["--skip-calls-defaults=false", "--skip-calls", "other,min"]));
}

#[test]
fn config_flag_reads_a_file_of_cargo_mutants_in_place_of_its_default() {
    let project = create_module_project();
    project.write_file(".cargo/mutants.toml", "exclude_globs = [\"src/cart.rs\"]\n");
    project.write_file("ci.toml", "exclude_globs = [\"net\"]\ntimeout_multiplier = 2\ncopy_vcs = true\n");
    assert_eq!(list_distinct_values(&project, "file", &["--config", "ci.toml"]), "src/cart.rs src/lib.rs");
}

#[test]
fn features_of_the_file_add_to_flags_and_paths_stay_relative_to_the_caller() {
    let source = "pub fn over(n: u8) -> bool { n > 1 }\n\
                  #[cfg(all(feature = \"a\", feature = \"b\"))]\n#[test]\nfn checks_limit() { assert!(!over(1)); }\n";
    let manifest = create_manifest("subject", "2021") + "[features]\na = []\nb = []\n";
    let settings = "features = [\"a\"]";
    let project = Project::new(&[
        ("app/Cargo.toml", &manifest),
        ("app/src/lib.rs", source),
        ("app/.cargo/mutants.toml", settings),
    ]);
    let mut command = project.create_tool_command(&["-d", "app", "--features", "b", "--operators", "boundary"]);
    Run::from_command(command.env("CARGO_MUTANTS_OUTPUT", "out").env("CARGO_MUTANTS_JOBS", "1")).assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_json("out/report.json"), ">", ">=")["outcome"], "killed");
    assert_eq!(project.read_file("out/mutants.out/caught.txt"), "src/lib.rs:1:32: replace > with >= in over\n");
}
