//! Help, usage errors, colour, pipes and completions.

use std::process::Stdio;

use crate::support::{Project, Run, TOOL};

const SOURCE: &str = "pub fn over(n: u32) -> bool {\n    n > 1\n}\n";

#[test]
fn it_starts_with_or_without_the_word_that_cargo_adds() {
    let project = Project::from_library(SOURCE);
    let listed = project
        .run_tool(&["list"])
        .assert_exit_code(0)
        .assert_output_contains("src/lib.rs:2:7: replace > with >= in over")
        .stdout;
    assert_eq!(Run::from_command(project.create_program_command(TOOL).arg("list")).assert_exit_code(0).stdout, listed);
    project.run_tool(&["--version"]).assert_exit_code(0).assert_output_contains(env!("CARGO_PKG_VERSION"));
}

#[test]
fn flags_may_come_before_the_command_and_a_value_is_never_taken_for_one() {
    let project = Project::from_library(SOURCE);
    project
        .run_tool(&["--operators", "boundary", "list"])
        .assert_exit_code(0)
        .assert_output_contains("with >=")
        .assert_output_excludes("with <=");
    project
        .run_tool(&["--exclude-re", "clean", "list"])
        .assert_exit_code(0)
        .assert_output_contains("in over")
        .assert_output_excludes("remove");
}

#[test]
fn help_is_grouped_and_has_examples() {
    let help = Project::from_library(SOURCE).run_tool(&["--help"]).assert_exit_code(0);
    help.assert_output_contains("\nSelection:\n")
        .assert_output_contains("\nTests:\n")
        .assert_output_contains("\nExamples:\n")
        .assert_output_contains("cargo mutate --since main");
}

#[test]
fn bad_values_exit_1_and_say_what_is_expected() {
    let project = Project::from_library(SOURCE);
    for (args, message) in [
        (&["--no-such-flag"][..], "unexpected argument"),
        (&["--shard", "0/0"], "K from 0 to N"),
        (&["--shard", "3/2"], "K from 0 to N"),
        (&["--min-score", "NaN"], "from 0 to 100"),
        (&["--min-reached", "101"], "from 0 to 100"),
        (&["--timeout", "0"], "seconds above 0"),
        (&["--max-time", "inf"], "seconds above 0"),
        (&["--memory-limit", "512"], "with its unit"),
        (&["--jobs", "many"], "--jobs"),
        (&["--operators", "boundry"], "boundary"),
        (&["--re", "("], "bad regular expression `(`"),
        (&["--file", "src/[a"], "bad glob `src/[a`"),
        (&["--mutant", "0123456789"], "no mutant has the id `0123456789`"),
        (&["--features", "fast"], "has the feature `fast`"),
        (&["--test", "db"], "a target named `db`"),
        (&["-p", "other"], "its members are subject"),
        (&["--in-diff", "a", "--since", "b"], "cannot be used with"),
        (&["--config", "missing.toml"], "missing.toml does not exist"),
        (&["--manifest-path", "missing/Cargo.toml"], "--manifest-path"),
    ] {
        project.run_tool(args).assert_exit_code(1).assert_output_contains(message);
    }
}

#[test]
fn colour_follows_the_flag_and_then_cargo() {
    let project = Project::from_library(SOURCE);
    let is_coloured = |args: &[&str], variables: &[(&str, &str)]| {
        Run::from_command(project.create_tool_command(args).envs(variables.iter().copied()))
            .assert_exit_code(0)
            .stdout
            .contains('\u{1b}')
    };
    assert!(!is_coloured(&["list"], &[]));
    assert!(is_coloured(&["list", "--color", "always"], &[("NO_COLOR", "1")]));
    assert!(is_coloured(&["list"], &[("CARGO_TERM_COLOR", "always")]));
    assert!(!is_coloured(&["list", "--color", "never"], &[("CARGO_TERM_COLOR", "always")]));
    project.write_file(".cargo/config.toml", "[term]\ncolor = \"always\"\n");
    assert!(is_coloured(&["list"], &[]));
    assert!(is_coloured(&["--help"], &[]));
}

#[test]
fn a_closed_pipe_is_quiet_and_leaves_the_gate_in_force() {
    let project = Project::from_library(SOURCE);
    let into_closed_pipe = |args: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Run::from_command(project.create_tool_command(args).stdout(writer).stderr(Stdio::piped()))
    };
    for args in [&["list"][..], &["list", "--json"], &["--help"], &["completions", "bash"]] {
        assert_eq!(into_closed_pipe(args).assert_exit_code(0).stderr, "");
    }
    assert_eq!(into_closed_pipe(&["-q"]).assert_exit_code(2).stderr, "");
    assert_eq!(project.read_report()["status"], "complete");
}

#[test]
fn completions_know_the_flags() {
    let project = Project::from_library(SOURCE);
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        project.run_tool(&["completions", shell]).assert_exit_code(0).assert_output_contains("fail-on-timeout");
    }
}
