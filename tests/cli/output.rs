//! The output directory, what a run prints, and `clean`.

use std::fs;

use crate::processes::SpawnedCommand;
use crate::support::{Project, Run, create_manifest, find_mutant, get_mutants};

const HALF_TESTED: &str = "\
pub fn over(n: u32) -> bool {
    n > 1
}
pub fn under(n: u32) -> bool {
    n < 5
}
#[test]
fn edge() {
    assert!(!over(1) && under(0));
}
";
const BOUNDARIES: &[&str] = &["--operators", "boundary"];
/// Standard input is empty, so this diff selects nothing.
const NOTHING: &[&str] = &["--in-diff", "-"];

#[test]
fn the_sample_shows_its_survivors_with_reasons() {
    let project = Project::from_sample("shop");
    let run = project
        .run_tool(&[])
        .assert_exit_code(2)
        .assert_output_contains("survived src/cart.rs:29:21")
        .assert_output_contains("+ if subtotal > free_from");
    run.assert_output_contains("untested-boundary")
        .assert_output_contains("Cart::is_empty (src/cart.rs:32): never run")
        .assert_output_contains("Failed:")
        .assert_output_excludes("\u{1b}");
    let report = project.read_report();
    assert_eq!(find_mutant(&report, ">=", ">")["reason"], "untested-boundary");
    assert!(["discover", "build", "judge"].iter().all(|phase| report["timings"][phase].as_f64().unwrap() > 0.0));
    for name in ["index.html", "stryker.json", "report.sarif", "summary.md", "junit.xml", "gl-code-quality.json"] {
        assert!(project.read_file(project.get_output_path(name)).contains("src/cart.rs"), "{name}");
    }
}

#[test]
fn two_thousand_survivors_fit_in_a_few_screens() {
    let function = |index| format!("pub fn f{index}(a: u32, b: u32) -> [bool; 4] {{ [a < b, a > b, b < a, b > a] }}\n");
    let project = Project::from_library(&(0..500).map(function).collect::<String>());
    let run = project
        .run_tool(BOUNDARIES)
        .assert_exit_code(2)
        .assert_output_contains("2000 survived")
        .assert_output_contains("other functions");
    assert!(run.get_text().lines().count() < 250, "{}", run.get_text());
}

#[test]
fn quiet_says_nothing_when_the_gates_pass_and_verbose_names_the_kills() {
    let project = Project::from_library(HALF_TESTED);
    assert_eq!(project.run_tool(&[BOUNDARIES, &["-q", "--re", "over"]].concat()).assert_exit_code(0).get_text(), "");
    project
        .run_tool(&[BOUNDARIES, &["-q"]].concat())
        .assert_exit_code(2)
        .assert_output_contains("src/lib.rs:5:7")
        .assert_output_excludes("Building");
    project
        .run_tool(&[BOUNDARIES, &["-v"]].concat())
        .assert_exit_code(2)
        .assert_output_contains("killed src/lib.rs:2:7");
}

#[test]
fn nothing_is_built_when_nothing_is_selected() {
    let project = Project::from_library(HALF_TESTED);
    project.write_file("build.rs", "fn main() { panic!() }");
    project.run_tool(NOTHING).assert_exit_code(0).assert_output_contains("no mutant was selected");
    assert!(!project.get_path("target/mutate/work").exists());
    assert!(project.read_file("target/CACHEDIR.TAG").starts_with("Signature: 8a477f597d28d172789f06886806bc55"));
}

#[test]
fn changed_code_that_the_build_leaves_out_is_reported() {
    let project = Project::from_library("");
    project.commit_all("start");
    project.write_file("src/lib.rs", "#[cfg(feature = \"x\")]\npub fn over(n: u32) -> bool { n > 1 }\n");
    project
        .run_tool(&["--since", "main"])
        .assert_exit_code(0)
        .assert_output_contains("leaves out some of the selected code")
        .assert_output_contains("src/lib.rs:2");
    project.run_tool(&["--since", "main", "--fail-on-skipped"]).assert_exit_code(8);
}

#[test]
fn runs_that_test_nothing_keep_the_verdicts_for_iterate() {
    let project = Project::from_library(HALF_TESTED);
    project.run_tool(BOUNDARIES).assert_exit_code(2);
    project.run_tool(&["--config", "missing.toml"]).assert_exit_code(1);
    project.write_file("tests/more.rs", "#[test]\nfn broken() { panic!() }\n");
    project.run_tool(BOUNDARIES).assert_exit_code(4);
    assert_eq!(project.read_report()["status"], "baseline-failed");
    project.write_file("tests/more.rs", "#[test]\nfn five() { assert!(!subject::under(5)) }\n");
    project
        .run_tool(&[BOUNDARIES, &["--iterate"]].concat())
        .assert_exit_code(0)
        .assert_output_contains("1 carried over");
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["carried"], true);
}

#[test]
fn a_report_is_the_same_wherever_the_tree_is_checked_out_and_holds_no_environment() {
    let identity = |flags: &str, args: &[&str]| {
        let project = Project::from_library(HALF_TESTED);
        let flags = format!("--cfg {flags} --remap-path-prefix={}=.", project.root.display());
        Run::from_command(project.create_tool_command(&[NOTHING, args].concat()).env("RUSTFLAGS", flags))
            .assert_exit_code(0);
        assert!(!project.read_file(project.get_output_path("report.json")).contains("hunter2"));
        let run = &project.read_report()["run"];
        [run["tree"].clone(), run["configuration"].clone()]
    };
    let first = identity("hunter2", &[]);
    assert_eq!(first, identity("hunter2", &["-j", "7", "--offline"]));
    assert_ne!(first, identity("other", &[]));
    assert_ne!(first, identity("hunter2", &["--no-default-features"]));
}

#[test]
fn a_users_file_with_one_of_our_names_is_refused_and_kept() {
    let project = Project::from_library(HALF_TESTED);
    for name in ["index.html", "report.json", "summary.md"] {
        let path = format!("site-{name}/{name}");
        project.write_file(&path, "How we use cargo-mutate");
        project
            .run_tool(&["-o", &format!("site-{name}")])
            .assert_exit_code(1)
            .assert_output_contains(name)
            .assert_output_contains("was not written by cargo-mutate");
        project.run_tool(&["clean", "-o", &format!("site-{name}")]).assert_exit_code(0);
        assert_eq!(project.read_file(&path), "How we use cargo-mutate");
    }
}

#[test]
fn clean_removes_what_the_tool_wrote_and_nothing_else() {
    let project = Project::new(&[
        ("app/Cargo.toml", &create_manifest("app", "2021")),
        ("app/src/lib.rs", HALF_TESTED),
        ("app/target/debug/theirs", "kept"),
        ("out/notes.txt", "kept"),
        ("sibling/file", "kept"),
    ]);
    let location = ["--manifest-path", "app/Cargo.toml", "-o", "out"];
    project.run_tool(&[BOUNDARIES, &location].concat()).assert_exit_code(2);
    project.run_tool(&[&["clean"], &location[..]].concat()).assert_exit_code(0);
    assert!(!project.get_path("app/target/mutate").exists());
    assert_eq!(fs::read_dir(project.get_path("out")).unwrap().count(), 1);
    for path in ["app/target/debug/theirs", "out/notes.txt", "sibling/file"] {
        assert_eq!(project.read_file(path), "kept");
    }
    project
        .run_tool(&[&["clean"], &location[..]].concat())
        .assert_exit_code(0)
        .assert_output_contains("Nothing to remove");
}

#[test]
fn clean_refuses_while_a_run_is_in_progress() {
    let project = Project::from_library(HALF_TESTED);
    project.write_file("target/mutate/work/lock", "");
    let lock = fs::File::open(project.get_path("target/mutate/work/lock")).unwrap();
    lock.lock().unwrap();
    project.run_tool(&["clean"]).assert_exit_code(1).assert_output_contains("a run is using it");
}

#[test]
fn a_failed_write_is_an_error_and_leaves_the_last_report_whole() {
    let project = Project::from_library(HALF_TESTED);
    project.write_file("a-file", "");
    project.run_tool(&["-o", "a-file/report"]).assert_exit_code(1).assert_output_contains("a-file");

    project.run_tool(NOTHING).assert_exit_code(0);
    let before = ["report.json", "index.html"].map(|name| project.read_file(project.get_output_path(name)));
    fs::create_dir(project.get_output_path(".cargo-mutate.new.summary.md")).unwrap();
    project
        .run_tool(BOUNDARIES)
        .assert_exit_code(1)
        .assert_output_contains("cannot write")
        .assert_output_contains("summary.md");
    assert_eq!(before, ["report.json", "index.html"].map(|name| project.read_file(project.get_output_path(name))));
}

#[test]
#[cfg(unix)]
fn reports_have_the_permissions_of_any_new_file() {
    let project = Project::from_library(HALF_TESTED);
    project.run_tool(NOTHING).assert_exit_code(0);
    let permissions = |path| fs::metadata(path).unwrap().permissions();
    assert_eq!(permissions(project.get_output_path("index.html")), permissions(project.get_path("src/lib.rs")));
}

#[test]
#[cfg(target_os = "linux")]
fn open_passes_the_page_to_xdg_open() {
    let project = Project::from_library(HALF_TESTED);
    project.write_file("bin/xdg-open", "#!/bin/sh\nprintf %s \"$1\" > opening && mv opening opened\n");
    Run::from_command(project.create_program_command("chmod").args(["+x", "bin/xdg-open"])).assert_exit_code(0);
    let path = format!("{}:{}", project.get_path("bin").display(), std::env::var("PATH").unwrap());
    let mut tool = SpawnedCommand::new(project.create_tool_command(&[NOTHING, &["--open"]].concat()).env("PATH", path));
    tool.wait_for_exit().assert_exit_code(0);
    tool.list_leaked_processes(crate::processes::HANG_TIMEOUT);
    assert_eq!(project.read_file("opened"), project.get_output_path("index.html").to_str().unwrap());
}

#[test]
fn concurrent_runs_are_both_correct_and_leave_one_set_of_reports() {
    let project = Project::from_library(HALF_TESTED);
    let start =
        |function| SpawnedCommand::new(&mut project.create_tool_command(&[BOUNDARIES, &["--re", function]].concat()));
    let (mut killing, mut surviving) = (start("over"), start("under"));
    killing.wait_for_exit().assert_exit_code(0).assert_output_contains("1 killed");
    surviving.wait_for_exit().assert_exit_code(2).assert_output_contains("1 survived");
    let report = project.read_report();
    assert_eq!(report["status"], "complete");
    let id = get_mutants(&report)[0]["id"].as_str().unwrap();
    assert!(
        ["index.html", "stryker.json"].iter().all(|name| project.read_file(project.get_output_path(name)).contains(id))
    );
}
