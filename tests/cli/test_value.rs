//! `cargo mutate tests`.

use serde_json::{Value, json};

use crate::support::Project;

const SOURCE: &str = "
pub const LIMIT: usize = 7; pub type Buffer = [u8; LIMIT];
pub fn adult(age: u32) -> bool { age >= 18 }
#[test] fn child() { assert!(!adult(17)); }
#[test] fn eighteen() { assert!(adult(18)); }
#[test] fn eighteen_again() { assert!(adult(18)); }
#[test] fn idle() { adult(30); }
#[test] fn limit() { assert_eq!(size_of::<Buffer>(), 7); }
#[test] fn thirty() { assert!(adult(30)); }
";

fn find_test<'a>(analysis: &'a Value, name: &str) -> &'a Value {
    analysis["tests"].as_array().unwrap().iter().find(|test| test["name"] == name).unwrap()
}

#[test]
fn the_removable_set_loses_no_kill_and_the_last_report_stays() {
    let project = Project::from_library(SOURCE);
    project.run_tool(&[]);
    let before = project.read_report();
    let analysis = project.run_tool(&["tests", "--json"]).assert_exit_code(0).parse_json();
    assert_eq!(project.read_report(), before);

    assert_eq!(analysis["killed"], before["summary"]["killed"]);
    assert_eq!(analysis["kill_nothing"], json!(["idle"]));
    assert_eq!(analysis["removable"], json!(["eighteen_again", "idle", "thirty"]));
    assert_eq!(find_test(&analysis, "eighteen")["kills"], find_test(&analysis, "eighteen_again")["kills"]);
    assert_eq!(find_test(&analysis, "limit")["kept"], "killed-rebuilt");

    let mut source = SOURCE.to_owned();
    for name in analysis["removable"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
        source = source.replace(&format!("#[test] fn {name}()"), "// ");
    }
    project.write_file("src/lib.rs", source);
    project.run_tool(&[]);
    assert_eq!(project.read_report()["summary"], before["summary"]);
}

#[test]
fn the_table_names_the_kills_and_says_how_far_they_hold() {
    (Project::from_library(SOURCE).run_tool(&["tests", "-v", "--operators", "boundary"]).assert_exit_code(0))
        .assert_output_contains("    1      0  eighteen (src/lib.rs:5)\n")
        .assert_output_contains("src/lib.rs:3: replace >= with >")
        .assert_output_contains("Removable together, keeping all 1 kill (5 tests)")
        .assert_output_contains("for these mutants only");
}

#[test]
fn tests_that_kill_only_in_one_process_are_not_removable() {
    let project = Project::from_library(
        "use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
        static CALLS: AtomicU8 = AtomicU8::new(0);
        pub fn ready() -> bool { if CALLS.fetch_add(1, SeqCst) == 0 { true } else { warm(1) } }
        fn warm(n: u8) -> bool { n >= 1 }
        #[test] fn first() { assert!(ready()); }
        #[test] fn second() { assert!(ready()); }",
    );
    let analysis = project.run_tool(&["tests", "--json", "--operators", "boundary"]).assert_exit_code(0).parse_json();
    assert_eq!((&analysis["killed"], &analysis["removable"]), (&json!(1), &json!([])), "{analysis:#}");
}

#[test]
fn a_failing_baseline_gives_no_advice() {
    let project = Project::from_library(&format!("{SOURCE}#[test] fn broken() {{ panic!() }}"));
    project.run_tool(&["tests"]).assert_exit_code(4).assert_output_excludes("Removable");
}
