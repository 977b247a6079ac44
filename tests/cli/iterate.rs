//! `--iterate` gives a fresh run's result.

use crate::support::{Project, Run, create_manifest, get_mutants};

const CACHE_FILE: &str = ".cargo-mutate.verdicts.json";

/// Each mutant's function and outcome, with `*` if the verdict was reused.
#[track_caller]
fn run_iterate(project: &Project, args: &[&str], variables: &[(&str, &str)]) -> String {
    let mut command = project.create_tool_command(&[&["--iterate", "--operators", "boundary"], args].concat());
    let run = Run::from_command(command.envs(variables.iter().copied()));
    assert!(matches!(run.code, Some(0 | 2)), "{}", run.get_text());
    let describe_mutant = |mutant: &serde_json::Value| {
        let marker = if mutant["carried"] == true { "*" } else { "" };
        format!("{} {}{marker}", mutant["function"].as_str().unwrap(), mutant["outcome"].as_str().unwrap())
    };
    get_mutants(&project.read_report()).iter().map(describe_mutant).collect::<Vec<_>>().join(", ")
}

#[test]
fn kill_is_reused_until_a_callee_fixture_variable_or_flag_changes() {
    let source = "pub fn over(n: u32) -> bool { n > get_limit() }\nfn get_limit() -> u32 { 7 }\n\
                  #[test]\nfn checks_limit() {\n    let input = std::fs::read_to_string(\"input.txt\").unwrap();\n\
                  assert!(std::env::var(\"SKIP\").is_ok() || !over(input.parse().unwrap()));\n}\n";
    let project = Project::new(&[("src/lib.rs", source), ("input.txt", "7")]);
    for (path, text, variables) in [
        ("input.txt", "6", &[][..]),
        ("src/lib.rs", &source.replace("{ 7 }", "{ 8 }"), &[]),
        ("input.txt", "7", &[("SKIP", "1")]),
    ] {
        assert_eq!(run_iterate(&project, &[], &[]), "over killed");
        let original = project.read_file(path);
        project.write_file(path, text);
        assert_eq!(run_iterate(&project, &[], variables), "over survived", "{path}");
        project.write_file(path, original);
    }
    assert_eq!(run_iterate(&project, &[], &[]), "over killed");
    assert_eq!(run_iterate(&project, &["--min-score", "50"], &[("GITHUB_RUN_ID", "2")]), "over killed*");
    assert_eq!(run_iterate(&project, &["--", "--skip", "limit"], &[]), "over survived");
}

#[test]
fn change_to_one_member_keeps_the_kills_of_members_that_do_not_depend_on_it() {
    let create_source = |name: &str, limit: &str| {
        format!(
            "pub const LIMIT: u8 = {limit};\npub fn {name}(n: u8) -> bool {{ n > LIMIT }}\n#[test]\nfn checks_limit() {{ assert!(!{name}(7)); }}\n"
        )
    };
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"base\", \"other\", \"top\"]\nresolver = \"2\"\n"),
        ("base/Cargo.toml", &create_manifest("base", "2021")),
        ("base/src/lib.rs", &create_source("base", "7")),
        ("other/Cargo.toml", &create_manifest("other", "2021")),
        ("other/src/lib.rs", &create_source("other", "7")),
        ("top/Cargo.toml", &(create_manifest("top", "2021") + "[dependencies]\nbase = { path = \"../base\" }\n")),
        ("top/src/lib.rs", &create_source("top", "base::LIMIT")),
    ]);
    assert_eq!(run_iterate(&project, &[], &[]), "base killed, other killed, top killed");
    project.write_file("base/src/lib.rs", create_source("base", "8"));
    assert_eq!(run_iterate(&project, &[], &[]), "base survived, other killed*, top survived");

    // `other` now compiles a file of `base`, with no dependency on it.
    project.write_file("base/src/lib.rs", "mod limit;\n".to_owned() + &create_source("base", "limit::LIMIT"));
    project.write_file("base/src/limit.rs", "pub const LIMIT: u8 = 7;\n");
    let declaration = "#[path = \"../../base/src/limit.rs\"]\nmod limit;\n".to_owned();
    project.write_file("other/src/lib.rs", declaration + &create_source("other", "limit::LIMIT"));
    assert_eq!(run_iterate(&project, &[], &[]), "base killed, other killed, top killed");
    project.write_file("base/src/limit.rs", "pub const LIMIT: u8 = 8;\n");
    assert_eq!(run_iterate(&project, &[], &[]), "base survived, other survived, top survived");
}

#[test]
fn output_directory_alone_serves_as_a_cache_in_another_checkout() {
    let source = "pub fn over(n: u8) -> bool { n > 7 }\npub fn under(n: u8) -> bool { n < 7 }\n\
                  pub fn beyond(n: u8) -> bool { n > 9 }\n#[test]\nfn checks_over() { assert!(!over(7) && !beyond(1)); }\n\
                  #[test]\nfn does_nothing() {}\n";
    let (first, second) = (Project::from_library(source), Project::from_library(source));
    let (cache_home, git_config) = (first.get_sibling_path("cache"), first.get_sibling_path("gitconfig"));
    let variables =
        [("XDG_CACHE_HOME", cache_home.to_str().unwrap()), ("GIT_CONFIG_GLOBAL", git_config.to_str().unwrap())];
    assert_eq!(run_iterate(&first, &[], &variables), "over killed, under survived, beyond survived");
    let content = first.read_file(first.get_output_path(CACHE_FILE));
    assert!(!content.contains(first.root.parent().unwrap().file_name().unwrap().to_str().unwrap()));
    second.write_file(second.get_output_path(CACHE_FILE), content);

    // A run of other mutants keeps their records. A first test module and a new function change no other code.
    let tests = "#[cfg(test)]\nmod tests {\n    use super::*;\n    fn get_limit() -> u8 { 7 }\n    \
                 /// The boundary.\n    #[test]\n    fn under() { assert!(!super::under(get_limit())); }\n}\n";
    second.write_file("src/lib.rs", format!("// A new first line.\n{source}{tests}"));
    assert_eq!(run_iterate(&second, &["--re", "under"], &variables), "under killed");
    assert_eq!(run_iterate(&second, &[], &variables), "over killed*, under killed*, beyond survived*");

    second.write_file("src/lib.rs", format!("pub struct Added;\n{source}"));
    let mut command = second.create_tool_command(&["--iterate", "--operators", "boundary"]);
    Run::from_command(command.envs(variables)).assert_output_contains("--iterate reused no verdict: code that");
}
