//! Choosing packages and mutants.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Project, Run, create_manifest, find_mutant, get_mutants};

const OVER: &str = "pub fn over(n: u32) -> bool {\n    n > 1\n}\n";

/// The values of one field among the listed mutants, joined by spaces.
#[track_caller]
pub fn list_distinct_values(project: &Project, field: &str, args: &[&str]) -> String {
    join_distinct_values(
        &project.run_tool(&[&["list", "--json"], args].concat()).assert_exit_code(0).parse_json(),
        field,
    )
}

fn join_distinct_values(report: &Value, field: &str) -> String {
    let values: BTreeSet<_> = get_mutants(report).iter().map(|mutant| mutant[field].as_str().unwrap()).collect();
    Vec::from_iter(values).join(" ")
}

pub fn create_module_project() -> Project {
    Project::new(&[
        ("src/lib.rs", "pub mod cart;\npub mod net;\npub fn top(n: u32) -> bool { n > 1 }\n"),
        ("src/cart.rs", "pub fn total(n: u32) -> u32 { n + 2 }\n"),
        ("src/net/mod.rs", "pub mod cart;\npub fn send(n: u32) -> bool { n < 3 }\n"),
        ("src/net/cart.rs", "pub fn fetch(n: u32) -> bool { n == 4 }\n"),
    ])
}

/// Only `app` tests `rules`, and only `rules` is a default member.
fn create_workspace_project() -> Project {
    let root = "[workspace]\nmembers = [\"rules\", \"app\", \"app-extra\"]\ndefault-members = [\"rules\"]\n\
                resolver = \"2\"\n";
    let app = create_manifest("app", "2021") + "[dependencies]\nrules = { path = \"../rules\" }\n";
    Project::new(&[
        ("Cargo.toml", root),
        ("rules/Cargo.toml", &create_manifest("rules", "2021")),
        ("rules/src/lib.rs", OVER),
        ("app/Cargo.toml", &app),
        ("app/src/lib.rs", "pub fn low(n: u32) -> bool { n < 9 }\n#[test]\nfn one() { assert!(!rules::over(1)); }\n"),
        ("app-extra/Cargo.toml", &create_manifest("app-extra", "2021")),
        ("app-extra/src/lib.rs", "pub fn same(n: u32) -> bool { n == 9 }\n"),
    ])
}

#[test]
fn globs_match_names_anywhere_paths_from_the_root_and_whole_directories() {
    let project = create_module_project();
    assert_eq!(
        list_distinct_values(&project, "function", &["-f", "cart.rs"]),
        list_distinct_values(&project, "function", &["-F", "cart.rs:"])
    );
    for (args, files) in [
        (&["-f", "cart.rs"][..], "src/cart.rs src/net/cart.rs"),
        (&["-f", "./src/cart.rs"], "src/cart.rs"),
        (&["-f", "src/*.rs"], "src/cart.rs src/lib.rs"),
        (&["-f", "net"], "src/net/cart.rs src/net/mod.rs"),
        (&["-f", "src/net/", "-e", "mod.rs"], "src/net/cart.rs"),
        (&["-e", "src/net/**", "-e", "lib.rs"], "src/cart.rs"),
        (&["--re", "send|top", "--exclude-re", "top"], "src/net/mod.rs"),
        (&["--operators", "arithmetic"], "src/cart.rs"),
    ] {
        assert_eq!(list_distinct_values(&project, "file", args), files, "{args:?}");
    }
}

#[test]
fn an_inclusion_filter_that_matches_nothing_in_the_workspace_is_an_error() {
    let project = create_module_project();
    project.write_file("empty.diff", "");
    for (args, settings, pattern) in [
        (&["-f", "cart.rs", "-f", "crat.rs"][..], "", "`crat.rs`"),
        (&["list", "-f", "Cargo.toml"], "", "`Cargo.toml`"),
        (&["--re", "total", "--re", "subtotal"], "", "`subtotal`"),
        (&["--re", "subtotal", "--in-diff", "empty.diff"], "", "`subtotal`"),
        (&["--operators", "loop,field"], "", "`loop,field`"),
        (&[], "examine_globs = ['billing']", "`billing`"),
        (&[], "examine_re = ['subtotal']", "`subtotal`"),
        (&["--shard", "1/2"], "operators = ['loop']", "`loop`"),
    ] {
        project.write_file(".cargo/mutate.toml", settings);
        project.run_tool(args).assert_exit_code(1).assert_output_contains(pattern);
    }
}

#[test]
fn valid_filters_that_select_nothing_fail_unless_there_is_a_diff() {
    let project = create_module_project();
    project.write_file("empty.diff", "");
    for args in [&["-e", "src"][..], &["-E", "."], &["-f", "net", "--re", "total"], &["-e", "src", "--shard", "1/1"]] {
        project.run_tool(&[args, &["--in-diff", "empty.diff"]].concat()).assert_exit_code(0);
        project.run_tool(args).assert_exit_code(8).assert_output_contains("select none of the");
    }
    project.run_tool(&["merge", "target/mutate/report", "--output", "target/merged"]).assert_exit_code(8);
    project.write_file(".cargo/mutate.toml", "exclude_globs = ['*.rs']");
    project.run_tool(&["--min-score", "0"]).assert_exit_code(8);
}

#[test]
fn a_run_fails_if_only_other_members_have_selected_mutants() {
    let project = create_workspace_project();
    project.run_tool(&["-f", "app/src"]).assert_exit_code(8).assert_output_contains("--workspace or `-p app`");
    project.write_file("rules/src/lib.rs", "pub struct Rules;");
    project.run_tool(&[]).assert_exit_code(8).assert_output_contains("--workspace");
    project.run_tool(&["list"]).assert_exit_code(0).assert_output_contains("--workspace");
    Project::from_library("pub struct Rules;").run_tool(&[]).assert_exit_code(0);
}

#[test]
fn a_path_typed_from_the_current_directory_selects_its_file() {
    let project = create_module_project();
    let mut command = project.create_tool_command(&["list", "--json", "-f", "../net/cart.rs"]);
    assert_eq!(
        join_distinct_values(&Run::from_command(command.current_dir(project.get_path("src/net"))).parse_json(), "file"),
        "src/net/cart.rs"
    );
}

#[test]
fn an_id_from_the_list_selects_that_mutant_alone() {
    let project = create_module_project();
    let all = project.run_tool(&["list", "--json"]).parse_json();
    let id = find_mutant(&all, "<", "<=")["id"].as_str().unwrap();
    assert_eq!(list_distinct_values(&project, "id", &["--mutant", id]), id);
}

#[test]
fn listing_writes_nothing() {
    let project = create_module_project();
    project.run_tool(&["list"]).assert_exit_code(0);
    assert!(!project.get_path("target").exists() && !project.get_path("Cargo.lock").exists());
}

#[test]
fn packages_are_chosen_as_cargo_chooses_them() {
    let project = create_workspace_project();
    for (args, packages) in [
        (&[][..], "rules"),
        (&["--workspace"], "app app-extra rules"),
        (&["-p", "app"], "app"),
        (&["-p", "app*"], "app app-extra"),
        (&["-p", "app@0.1", "-p", "rules@0.1.0"], "app rules"),
        (&["--workspace", "--exclude-package", "*-extra"], "app rules"),
        (&["--manifest-path", "app/Cargo.toml"], "app"),
    ] {
        assert_eq!(list_distinct_values(&project, "package", args), packages, "{args:?}");
    }
    project
        .run_tool(&["list", "-p", "app@0.2"])
        .assert_exit_code(1)
        .assert_output_contains("no member of the workspace matches `app@0.2`");
    project
        .run_tool(&["list", "--exclude-package", "rules"])
        .assert_exit_code(1)
        .assert_output_contains("no package is left");
}

#[test]
fn a_diff_adds_the_members_that_it_changes_unless_packages_are_named() {
    let project = create_workspace_project();
    project.commit_all("start");
    project.write_file("app-extra/src/lib.rs", OVER);
    assert_eq!(list_distinct_values(&project, "package", &["--since", "main"]), "app-extra");
    assert_eq!(list_distinct_values(&project, "package", &["--since", "main", "-p", "rules"]), "");
}

#[test]
fn tests_of_other_members_run_only_when_requested() {
    let project = create_workspace_project();
    for (args, outcome) in
        [(&[][..], "survived"), (&["--test-package", "app"], "killed"), (&["--test-workspace"], "killed")]
    {
        let run = project.run_tool(&[&["--operators", "boundary"], args].concat());
        assert_eq!(join_distinct_values(&project.read_report(), "outcome"), outcome, "{args:?}: {}", run.get_text());
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_named() {
    let project = Project::new(&[("src/lib.rs", "#[cfg(windows)]\nmod odd;\n"), ("src/odd.rs", "fn fn")]);
    project.run_tool(&["list"]).assert_exit_code(0).assert_output_contains("src/odd.rs is not mutated");
    project.run_tool(&[]).assert_output_contains("src/odd.rs is not mutated");
    assert!(project.read_report()["unparsed"]["src/odd.rs"].is_string());
}
