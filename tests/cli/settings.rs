//! `.cargo/mutate.toml`, `.cargo/mutants.toml`, and the manual's account of them.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;

use crate::selection::{create_module_project, list_distinct_values};
use crate::support::{Project, Run, create_manifest, find_mutant, get_repository_root};

const FILE: &str = ".cargo/mutate.toml";

#[test]
fn a_flag_wins_over_the_file_and_exclusions_add_up() {
    let project = create_module_project();
    project.write_file(FILE, "examine_globs = [\"net\"]\nexclude_globs = [\"mod.rs\"]\n");
    assert_eq!(list_distinct_values(&project, "file", &[]), "src/net/cart.rs");
    assert_eq!(list_distinct_values(&project, "file", &["-f", "src", "-e", "cart.rs"]), "src/lib.rs");
}

#[test]
fn config_names_another_file_in_place_of_the_default() {
    let project = create_module_project();
    project.write_file(FILE, "examine_globs = [\"net\"]\n");
    project.write_file("ci.toml", "operators = [\"arithmetic\"]\n");
    assert_eq!(list_distinct_values(&project, "file", &["--config", "ci.toml"]), "src/cart.rs");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let project = create_module_project();
    project.write_file(FILE, "\u{feff}examine_globs = [\r\n  \"net\",\r\n]\r\n");
    project.write_file(".cargo/mutants.toml", "\u{feff}exclude_globs = [\"mod.rs\"]\r\n");
    assert_eq!(list_distinct_values(&project, "file", &[]), "src/net/cart.rs");
}

#[test]
fn bad_settings_are_an_error_that_leaves_a_report() {
    let project = create_module_project();
    for (text, message) in [
        ("exclude_glob = []", "unknown field `exclude_glob`"),
        ("min_score = nan", "from 0 to 100"),
        ("timeout = -1", "seconds above 0"),
        ("jobs = \"two\"", "line 1"),
        ("run_alone = [\"tests/db.rs\"]", "a target named `tests/db.rs`"),
        ("test_command = []", "a program and its arguments"),
        ("test_command = [\"make\"]\nengine = \"switch\"", "--engine rebuild"),
        ("test_command = [\"make\"]\ntest_tool = \"cargo\"", "keep one"),
        ("format = 2\nkey_of_the_future = 1", "upgrade cargo-mutate"),
    ] {
        project.write_file(FILE, text);
        project.run_tool(&[]).assert_exit_code(1).assert_output_contains(message);
        let report = project.read_report();
        assert_eq!(report["status"], "error");
        assert!(report["message"].as_str().unwrap().contains(message));
    }
}

#[test]
fn the_exclusions_of_cargo_mutants_are_followed_and_unknown_keys_named() {
    let project = create_module_project();
    project.write_file(
        ".cargo/mutants.toml",
        "exclude_globs = [\"net\"]\nexclude_re = [\"top\"]\ncopy_vcs = true\nfuture = 1\n",
    );
    assert_eq!(list_distinct_values(&project, "file", &[]), "src/cart.rs");
    project.run_tool(&["list"]).assert_exit_code(0).assert_output_contains("ignored: `future`");
}

#[test]
fn the_output_setting_is_relative_to_the_workspace() {
    let project = create_module_project();
    project.write_file(FILE, "output = \"reports\"\n");
    Run::from_command(project.create_tool_command(&["--exclude", "src"]).current_dir(project.get_path("src")))
        .assert_exit_code(8);
    assert_eq!(project.read_json("reports/report.json")["status"], "complete");
    project.write_file(FILE, "output = \"reports\"\nunknown = 1\n");
    project.run_tool(&[]).assert_exit_code(1);
    assert_eq!(project.read_json("reports/report.json")["status"], "error");
}

#[test]
fn settings_reach_the_build_the_tests_and_the_gates() {
    let source = "pub fn over(n: u32) -> bool { n > 1 }\npub fn under(n: u32) -> bool { n < 5 }\n\
                  #[cfg(feature = \"strict\")]\n#[test]\nfn edge() { assert!(!over(1)); }\n\
                  #[test]\nfn broken() { panic!(); }\n";
    let cargo = create_manifest("subject", "2021") + "[features]\nstrict = []\n";
    let project = Project::new(&[("Cargo.toml", &cargo), ("src/lib.rs", source)]);
    project.write_file(
        FILE,
        "operators = [\"boundary\"]\nfeatures = [\"strict\"]\ntest_args = [\"--skip\", \"broken\"]\nmin_score = 50\n",
    );
    project.run_tool(&[]).assert_exit_code(0).assert_output_contains("the score is at least 50%");
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["outcome"], "killed");
    project.run_tool(&["--min-score", "51"]).assert_exit_code(2);
}

#[test]
fn settings_of_format_1_open_whole() {
    let project = create_module_project();
    project.write_file(FILE, include_str!("../../testdata/formats/settings-1.toml"));
    assert_eq!(list_distinct_values(&project, "file", &[]), "src/lib.rs");
    project.write_file(FILE, "test_command = [\"make\"]\ntest_workspace = true\n");
    project.run_tool(&["list"]).assert_exit_code(0);
}

fn read_manual_page(name: &str) -> String {
    fs::read_to_string(get_repository_root().join(name)).unwrap()
}

/// The contents of the manual's fenced blocks in one language.
fn list_manual_code_blocks(language: &str) -> Vec<String> {
    let fence = Regex::new(&format!(r"(?s)```{language}\r?\n(.*?)```")).unwrap();
    let pages = fs::read_dir(get_repository_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.chain([get_repository_root().join("README.md")]).filter(|path| path.extension() == Some("md".as_ref()));
    let texts: Vec<_> = pages.filter_map(|path| fs::read_to_string(path).ok()).collect();
    texts.iter().flat_map(|text| fence.captures_iter(text)).map(|block| block[1].to_owned()).collect()
}

#[test]
fn the_manual_has_every_key() {
    let project = create_module_project();
    project.write_file(FILE, "unknown = 1");
    let (message, manual) = (project.run_tool(&["list"]).stderr, read_manual_page("docs/settings.md"));
    let keys: Vec<_> = message.split_once("expected one of ").unwrap().1.trim().split(", ").collect();
    assert!(keys.len() > 30);
    assert_eq!(keys.into_iter().filter(|key| !manual.contains(key)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_manuals_settings_are_valid() {
    let examples: Vec<_> =
        list_manual_code_blocks("toml").into_iter().filter(|block| block.starts_with("# .cargo/mutate.toml")).collect();
    assert!(!examples.is_empty());
    for example in examples {
        cargo_mutate::config::Settings::parse_text(&example).unwrap_or_else(|error| panic!("{error:#}\n{example}"));
    }
}

#[test]
fn the_manual_has_every_command_and_flag() {
    let (help, manual) = (create_module_project().run_tool(&["--help"]).stdout, read_manual_page("docs/commands.md"));
    let flags = Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)|^  ([a-z]+)  ").unwrap();
    let names: BTreeSet<_> = flags.captures_iter(&help).map(|found| found.extract::<1>().1[0]).collect();
    assert!(names.contains("--iterate") && names.contains("list"));
    assert_eq!(names.into_iter().filter(|name| !manual.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_manuals_commands_parse() {
    let line = Regex::new(r"(?m)^(?:\$ )?(?:.*\| )?cargo mutate\b([^#|>\n]*)").unwrap();
    let scripts = [list_manual_code_blocks("sh"), list_manual_code_blocks("console")].concat().join("\n");
    let commands: Vec<_> = line.captures_iter(&scripts).map(|found| shlex::split(&found[1]).unwrap()).collect();
    assert!(commands.len() > 5);
    for words in commands {
        let parsed =
            <cargo_mutate::commands::Cli as clap::Parser>::try_parse_from(["cargo-mutate".into()].iter().chain(&words));
        assert!(parsed.as_ref().map_or_else(|error| !error.use_stderr(), |_| true), "{words:?}: {parsed:?}");
    }
}
