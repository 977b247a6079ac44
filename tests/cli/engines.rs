//! What the engines do with other test tools, warm copies, and the user's surroundings.

use serde_json::Value;

use crate::support::{Project, Run, create_manifest, find_mutant, get_mutants};

const OVER_TWO: &str = "pub fn over(n: u32) -> bool { n > 2 }\n#[test]\nfn two() { assert!(!over(2)); }\n";
const BOUNDARIES: [&str; 2] = ["--operators", "boundary"];

fn list_outcomes(report: &Value) -> Vec<(String, String)> {
    let outcome = |mutant: &Value| mutant["outcome"].as_str().unwrap().replace("timeout", "killed");
    get_mutants(report).iter().map(|mutant| (mutant["id"].to_string(), outcome(mutant))).collect()
}

#[test]
fn both_engines_agree_on_the_sample() {
    let project = Project::from_sample("shop");
    project.run_tool(&["--engine", "switch"]).assert_exit_code(2);
    let switched = project.read_report();
    project.run_tool(&["--engine", "rebuild"]).assert_exit_code(2);
    assert_eq!(list_outcomes(&switched), list_outcomes(&project.read_report()));
}

#[test]
fn a_warm_run_sees_edits_even_to_an_older_version() {
    let project = Project::new(&[
        ("src/lib.rs", "pub fn over(n: u32) -> bool { n > 2 }\n"),
        ("tests/it.rs", "#[test]\nfn it() { assert!(!subject::over(2)); }\n"),
    ]);
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    project.write_file("tests/it.rs", "#[test]\nfn it() { assert!(!subject::over(1)); }\n");
    filetime::set_file_mtime(project.get_path("tests/it.rs"), filetime::FileTime::from_unix_time(1_000_000, 0))
        .unwrap();
    project.run_tool(&BOUNDARIES).assert_exit_code(2);
    std::fs::remove_file(project.get_path("tests/it.rs")).unwrap();
    project.run_tool(&BOUNDARIES).assert_exit_code(2);
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["reason"], "unreached");
}

#[test]
fn a_constant_is_switched_though_rustdoc_reads_it() {
    let project = Project::from_library("pub const LIMIT: u8 = 7;\n#[test] fn limit() { assert_eq!(LIMIT, 7); }\n");
    project.run_tool(&[]).assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_report(), "7", "8")["engine"], "switch");
}

#[test]
fn a_rebuild_reuses_a_dependency_that_shares_a_tests_name() {
    let script = "use std::io::Write;\nfn main() { let log = std::env::var(\"LOG\").unwrap();\n\
                  writeln!(std::fs::File::options().create(true).append(true).open(log).unwrap(), \"built\").unwrap(); }";
    let project = Project::new(&[
        ("Cargo.toml", &(create_manifest("subject", "2021") + "[dependencies]\nhelper = { git = \"URL\" }\n")),
        ("src/lib.rs", "pub static LIMIT: u8 = 7;\n"),
        ("tests/helper.rs", "#[test] fn limit() { assert_eq!(subject::LIMIT, 7); }\n"),
    ]);
    let helper =
        Project::new(&[("Cargo.toml", &create_manifest("helper", "2021")), ("src/lib.rs", ""), ("build.rs", script)]);
    helper.commit_all("Start");
    let url = format!("file://{}", helper.root.display()).replace('\\', "/");
    project.write_file("Cargo.toml", project.read_file("Cargo.toml").replace("URL", &url));
    let mut command = project.create_tool_command(&[]);
    Run::from_command(
        command.env("LOG", project.get_sibling_path("log")).env("CARGO_HOME", project.get_sibling_path("home")),
    )
    .assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_report(), "7", "8")["engine"], "rebuild");
    assert_eq!(project.read_file(project.get_sibling_path("log")), "built\n");
}

#[test]
fn a_warm_run_still_knows_what_a_macro_reaches() {
    let source = "#[proc_macro]\npub fn many(input: proc_macro::TokenStream) -> proc_macro::TokenStream {\n\
                  (input.into_iter().count() > 1).to_string().parse().unwrap()\n}\n";
    let project = Project::new(&[
        ("Cargo.toml", &(create_manifest("subject", "2021") + "[lib]\nproc-macro = true\n")),
        ("src/lib.rs", source),
        ("tests/it.rs", "#[test]\nfn one() { assert!(!subject::many!(a)); }\n"),
    ]);
    for _ in 0..2 {
        project.run_tool(&BOUNDARIES).assert_exit_code(0);
        let engine = if cfg!(target_os = "linux") { "switch" } else { "rebuild" };
        assert_eq!(find_mutant(&project.read_report(), ">", ">=")["engine"], engine);
    }
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_runs_each_test_in_its_own_process_without_doctests_and_obeys_test_groups() {
    let source = r#"
        /// ```
        /// assert!(!subject::documented(1));
        /// ```
        pub fn documented(n: u32) -> bool { n > 1 }
        pub fn tested(n: u32) -> bool { n < 2 && n != 7 }
        #[cfg(test)]
        fn hold_the_lock() {
            let lock = std::env::var("LOCK").unwrap();
            std::fs::create_dir(&lock).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(50));
            std::fs::remove_dir(&lock).unwrap();
        }
        #[test] fn locked_a() { hold_the_lock(); assert!(!tested(2)); }
        #[test] fn locked_b() { hold_the_lock(); assert!(tested(1)); }
    "#;
    let groups = "[test-groups]\nlock = { max-threads = 1 }\n\
                  [[profile.default.overrides]]\nfilter = 'test(locked)'\ntest-group = 'lock'\n";
    let project = Project::new(&[("src/lib.rs", source), (".config/nextest.toml", groups)]);
    for engine in ["auto", "rebuild"] {
        let args = ["--test-tool", "nextest", "--engine", engine, "--operators", "boundary,comparison", "-j", "4"];
        Run::from_command(project.create_tool_command(&args).env("LOCK", project.get_sibling_path("lock")))
            .assert_exit_code(2);
        let report = project.read_report();
        assert_eq!(find_mutant(&report, ">", ">=")["outcome"], "survived");
        assert_eq!(find_mutant(&report, "<", "<=")["killed_by"], "locked_a");
        assert_eq!(find_mutant(&report, "<", "<=")["engine"], engine.replace("auto", "switch"));
        assert_eq!(report["unreliable_tests"], serde_json::json!([]));
    }
}

#[test]
fn a_test_command_decides_by_its_exit_status() {
    let project = Project::new(&[
        ("src/main.rs", "fn main() { std::process::exit((std::env::args().count() > 1).into()) }\n"),
        (".cargo/mutate.toml", "test_command = [\"cargo\", \"run\"]\n"),
    ]);
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["outcome"], "killed");
}

#[test]
fn a_program_that_cannot_start_is_an_error_and_no_verdict() {
    let project = Project::new(&[("src/lib.rs", OVER_TWO), (".cargo/mutate.toml", "test_command = [\"no-such\"]\n")]);
    project.run_tool(&BOUNDARIES).assert_exit_code(1).assert_output_contains("cannot start no-such");
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["outcome"], "untested");
}

#[test]
fn debug_log_records_the_runs_behind_a_verdict() {
    let project = Project::from_library(OVER_TWO);
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    let report = project.read_report();
    let log = project.read_file(project.get_output_path("cargo-mutate-debug.log"));
    let lines = log.lines().filter(|line| line.contains(find_mutant(&report, ">", ">=")["id"].as_str().unwrap()));
    let steps: Vec<_> =
        lines.map(|line| line.split_once("DEBUG ").unwrap().1.split(" mutant=").next().unwrap()).collect();
    assert_eq!(steps, ["search: Failed", "rerun: Failed", "rerun: Failed", "verdict: killed"]);
}

#[test]
fn reports_hold_no_environment_values() {
    let source = "pub fn over(n: u32) -> bool { n > 2 }\n\
                  #[test]\nfn two() { assert!(!over(2), \"{:?}\", std::env::var(\"TOKEN\")); }\n";
    let project = Project::from_library(source);
    Run::from_command(project.create_tool_command(&BOUNDARIES).env("TOKEN", "very\"secret-value")).assert_exit_code(0);
    assert!(find_mutant(&project.read_report(), ">", ">=")["output"].as_str().unwrap().contains("$TOKEN"));
    let entries = walkdir::WalkDir::new(project.get_output_path("")).into_iter().map(Result::unwrap);
    for file in entries.filter(|entry| entry.file_type().is_file()) {
        assert!(!project.read_file(file.path()).contains("secret-value"));
    }
}

#[cfg(unix)]
#[test]
fn a_workspace_named_through_a_link_is_tested_in_the_sandbox() {
    let project = Project::from_library(OVER_TWO);
    std::os::unix::fs::symlink(&project.root, project.get_sibling_path("link")).unwrap();
    let manifest = project.get_sibling_path("link").join("Cargo.toml");
    project.run_tool(&["--operators", "boundary", "--manifest-path", manifest.to_str().unwrap()]).assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["outcome"], "killed");
}

/// `rules` is tested by `app`; `other` has the given dependencies and a test that fails.
fn create_three_member_workspace(others_dependencies: &str) -> Project {
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"rules\", \"app\", \"other\", \"base\"]\nresolver = \"2\"\n"),
        ("base/Cargo.toml", &(create_manifest("base", "2021") + "[features]\nwide = []\n")),
        ("base/src/lib.rs", "pub const LIMIT: u32 = if cfg!(feature = \"wide\") { 9 } else { 2 };\n"),
        ("rules/Cargo.toml", &(create_manifest("rules", "2021") + "[dependencies]\nbase = { path = \"../base\" }\n")),
        ("rules/src/lib.rs", ""),
        ("app/Cargo.toml", &(create_manifest("app", "2021") + "[dependencies]\nrules = { path = \"../rules\" }\n")),
        ("app/src/lib.rs", "#[test]\nfn two() { assert!(!rules::over(2)); }\n"),
        ("other/Cargo.toml", &format!("{}[dependencies]\n{others_dependencies}", create_manifest("other", "2021"))),
        ("other/src/lib.rs", "#[test]\nfn broken() { panic!() }\n"),
    ]);
    project.commit_all("start");
    project.write_file("rules/src/lib.rs", "pub fn over(n: u32) -> bool { n > base::LIMIT }\n");
    project
}

#[test]
fn a_diff_run_does_not_build_members_that_cannot_detect_a_mutant() {
    let project = create_three_member_workspace("");
    project.write_file("other/src/lib.rs", "compile_error!(\"never built\");\n");
    project.run_tool(&["--since", "HEAD", "--operators", "boundary"]).assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["killed_by"], "app/src/lib.rs: two");
}

#[test]
fn a_diff_run_keeps_the_features_that_other_members_turn_on() {
    let project = create_three_member_workspace("base = { path = \"../base\", features = [\"wide\"] }\n");
    project.run_tool(&["--since", "HEAD", "--operators", "boundary"]).assert_exit_code(2);
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["reason"], "untested-boundary");
}

#[cfg(unix)]
#[test]
fn a_member_named_by_its_absolute_path_is_tested_in_the_sandbox() {
    let project = create_three_member_workspace("");
    let rules = format!("[dependencies]\nrules = {{ path = \"{}\" }}\n", project.get_path("rules").display());
    project.write_file("app/Cargo.toml", create_manifest("app", "2021") + &rules);
    project.run_tool(&["-p", "rules", "--test-package", "app", "--operators", "boundary"]).assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["outcome"], "killed");
}

/// `helper` never compiles, and the benchmark names it.
fn create_benchmark_project(tests: &str) -> Project {
    let tables =
        "[dev-dependencies]\nhelper = { path = \"../helper\" }\n[[bench]]\nname = \"speed\"\nharness = false\n";
    let project = Project::new(&[
        ("Cargo.toml", &(create_manifest("subject", "2021") + tables)),
        ("src/lib.rs", &format!("{OVER_TWO}{tests}")),
        ("benches/speed.rs", "fn main() { helper::time() }\n"),
    ]);
    project.write_file(project.get_sibling_path("helper/Cargo.toml"), create_manifest("helper", "2021"));
    project.write_file(project.get_sibling_path("helper/src/lib.rs"), "compile_error!(\"helper was built\");\n");
    project
}

#[test]
fn a_dependency_is_built_only_if_more_than_benchmarks_name_it() {
    create_benchmark_project("").run_tool(&BOUNDARIES).assert_exit_code(0);
    create_benchmark_project("#[cfg(test)]\nuse helper as _;\n")
        .run_tool(&BOUNDARIES)
        .assert_exit_code(4)
        .assert_output_contains("helper was built");
}

#[test]
fn an_optimised_profile_is_suggested_only_for_slow_unoptimised_tests() {
    let busy = "#[test]\nfn busy() {\n    let mut sum = 0u64;\n    \
                for n in 0..400_000_000 { sum = std::hint::black_box(sum ^ n); }\n    assert!(over(3));\n}\n";
    Project::from_library(OVER_TWO).run_tool(&BOUNDARIES).assert_exit_code(0).assert_output_excludes("--profile");
    let project = Project::from_library(&format!("{OVER_TWO}{busy}"));
    project.run_tool(&BOUNDARIES).assert_exit_code(0).assert_output_contains("--profile mutate");
    project.write_file(
        "Cargo.toml",
        create_manifest("subject", "2021") + "[profile.mutate]\ninherits = \"test\"\nopt-level = 1\n",
    );
    project
        .run_tool(&["--operators", "boundary", "--profile", "mutate"])
        .assert_exit_code(0)
        .assert_output_excludes("--profile");
}

#[test]
fn second_argument_separator_filters_no_test() {
    Project::from_library(OVER_TWO)
        .run_tool(&["--operators", "boundary", "--", "--", "--include-ignored"])
        .assert_exit_code(0);
}

#[test]
fn lib_in_a_diff_run_does_not_need_a_library_in_the_changed_member() {
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"rules\", \"app\"]\nresolver = \"2\"\n"),
        ("rules/Cargo.toml", &create_manifest("rules", "2021")),
        ("rules/src/lib.rs", OVER_TWO),
        ("app/Cargo.toml", &create_manifest("app", "2021")),
        ("app/src/main.rs", "fn main() {}\n"),
    ]);
    project.commit_all("start");
    project.write_file("app/src/main.rs", "fn main() { println!(\"{}\", std::env::args().count() > 1) }\n");
    project
        .run_tool(&["--since", "HEAD", "--lib", "--operators", "boundary"])
        .assert_exit_code(0)
        .assert_output_contains("not-built");
}

#[test]
fn a_diff_run_keeps_the_tests_that_are_named_though_they_depend_on_nothing() {
    let project = create_three_member_workspace("");
    project
        .run_tool(&["--since", "HEAD", "--test-workspace", "--operators", "boundary"])
        .assert_exit_code(4)
        .assert_output_contains("broken");
}

#[test]
fn a_library_without_doctests_keeps_the_timeout_of_slow_tests() {
    let slow =
        "pub static LIMIT: u32 = 2;\n#[test]\nfn slow() { std::thread::sleep(std::time::Duration::from_secs(11)); }\n";
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"a\", \"b\"]\nresolver = \"2\"\n"),
        ("a/Cargo.toml", &(create_manifest("a", "2021") + "[lib]\ndoctest = false\n")),
        ("a/src/lib.rs", slow),
        ("b/Cargo.toml", &create_manifest("b", "2021")),
        ("b/src/lib.rs", ""),
    ]);
    project.run_tool(&["--operators", "literal"]).assert_exit_code(2);
    assert_eq!(find_mutant(&project.read_report(), "2", "3")["outcome"], "survived");
}

#[test]
fn nondeterministic_mutant_does_not_mark_test_flaky() {
    let source = "pub fn pick(n: u32) -> bool {\n    \
                  n > 2 && std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) % 4 != 0\n}\n";
    let tests: String = (0..16).map(|n| format!("#[test]\nfn t{n}() {{ assert!(!pick(2)); }}\n")).collect();
    let project = Project::from_library(&(source.to_owned() + &tests));
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    assert_eq!(project.read_report()["unreliable_tests"], serde_json::json!([]));
}

#[test]
fn one_build_round_covers_every_layer_of_a_workspace() {
    // The mutant without `push` does not compile, so each package fails once.
    let code = "pub fn count(n: u8) -> usize { let mut v = Vec::new(); v.push(n); v.len() }\n\
                pub fn double(n: u8) -> u8 { n * 2 }\n#[test] fn doubles() { assert_eq!(double(2), 4); }\n";
    let create_member = |name: &str, dependency: &str| {
        create_manifest(name, "2021") + &format!("[dependencies]\n{dependency} = {{ path = '../{dependency}' }}\n")
    };
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = ['low', 'middle', 'top']\nresolver = '2'\n"),
        ("low/Cargo.toml", &create_manifest("low", "2021")),
        ("middle/Cargo.toml", &create_member("middle", "low")),
        ("top/Cargo.toml", &create_member("top", "middle")),
        ("low/src/lib.rs", code),
        ("middle/src/lib.rs", code),
        ("top/src/main.rs", &format!("{code}fn main() {{}}\n")),
    ]);
    // The second run is warm, and has the first one's results.
    for expected_retry_count in [3, 0] {
        let output = project
            .run_tool(&["--workspace", "--operators", "arithmetic,statement", "-v"])
            .assert_exit_code(0)
            .get_text();
        assert_eq!(output.matches("instrumented build:").count(), 1, "{output}");
        assert_eq!(output.matches("again, after removing").count(), expected_retry_count, "{output}");
        let report = project.read_report();
        let mut outcomes =
            Vec::from_iter(get_mutants(&report).iter().map(|mutant| mutant["outcome"].as_str().unwrap()));
        outcomes.sort();
        assert_eq!(outcomes, [["killed"; 3], ["unviable"; 3]].concat());
    }
}
