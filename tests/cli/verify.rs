//! `cargo mutate verify`.

use serde_json::{Value, json};

use crate::support::{Project, create_manifest, find_mutant};

/// Its verdicts depend on a feature and on a test argument. The ignored test writes to the tree.
const SOURCE: &str = r#"
pub fn is_adult(age: u32) -> bool { age >= 18 }
pub fn join_words(first: String, second: &str) -> String { first + second }
#[cfg(feature = "exact")]
#[test]
#[ignore]
fn boundary() {
    assert!(std::fs::File::create_new("written-by-test").is_ok());
    assert!(is_adult(18));
}
"#;

fn create_tested_project() -> Project {
    let manifest = create_manifest("subject", "2021") + "[lib]\ndoctest = false\n[features]\nexact = []\n";
    let project = Project::new(&[("Cargo.toml", &manifest), ("src/lib.rs", SOURCE)]);
    let flags = ["--features=exact", "--operators=boundary,arithmetic,body", "--", "--include-ignored"];
    project.run_tool(&flags).assert_exit_code(2);
    project
}

fn overwrite_mutant(project: &Project, report: &Value, id: &Value, field: &str, value: Value) {
    let mut report = report.clone();
    let mut mutants = report["mutants"].as_array_mut().unwrap().iter_mut();
    mutants.find(|mutant| mutant["id"] == *id).unwrap()[field] = value;
    project.write_file(project.get_output_path("report.json"), report.to_string());
}

#[test]
fn verify_uses_the_flags_of_the_run_and_detects_a_wrong_verdict() {
    let project = create_tested_project();
    let report = project.read_report();
    project
        .run_tool(&["verify", "--sample", "3"])
        .assert_exit_code(0)
        .assert_output_contains("survived, agrees")
        .assert_output_contains("killed, agrees")
        .assert_output_contains("Verified 3 verdicts: 3 agree with cargo test, 0 differ");
    assert_eq!((project.read_report(), project.read_file("src/lib.rs")), (report.clone(), SOURCE.to_owned()));
    assert!(!project.get_path("written-by-test").exists() && !project.get_path("Cargo.lock").exists());

    let id = &find_mutant(&report, ">=", ">")["id"];
    overwrite_mutant(&project, &report, id, "outcome", json!("survived"));
    project
        .run_tool(&["verify", id.as_str().unwrap()])
        .assert_exit_code(2)
        .assert_output_contains("survived, differs: cargo test fails")
        .assert_output_contains("assertion failed: is_adult(18)");
}

#[test]
fn verify_refuses_a_report_that_it_cannot_check() {
    let project = create_tested_project();
    let report = project.read_report();
    project.run_tool(&["verify", "--sample", "0"]).assert_exit_code(1);

    project.write_file("src/lib.rs", SOURCE.replace("18 }", "21 }"));
    project.run_tool(&["verify"]).assert_exit_code(1).assert_output_contains("src/lib.rs has changed");
    project.write_file("src/lib.rs", SOURCE);

    project.write_file(".cargo/mutate.toml", "no_default_features = true");
    project.run_tool(&["verify"]).assert_exit_code(1).assert_output_contains("the settings have changed");
    project.write_file(".cargo/mutate.toml", "");

    project.write_file("tests/added.rs", "#[test] fn added() {}");
    project.run_tool(&["verify"]).assert_exit_code(1).assert_output_contains("has changed");

    let id = &find_mutant(&report, ">=", ">")["id"];
    overwrite_mutant(&project, &report, id, "outcome", json!("untested"));
    project.run_tool(&["verify", id.as_str().unwrap()]).assert_exit_code(1).assert_output_contains("is `untested`");

    let mut empty_report = report;
    empty_report["mutants"] = json!([]);
    project.write_file(project.get_output_path("report.json"), empty_report.to_string());
    project.run_tool(&["verify"]).assert_exit_code(8);
}
