//! The interface for editors and scripts: JSON output, `FILE:LINE`, and the locations of tests.

use serde_json::{Value, json};

use crate::support::{Project, Run, get_mutants};

const LIBRARY: &str = "/// ```
/// subject::is_adult(50);
/// ```
pub fn is_adult(age: u32) -> bool {
    age >= 18 && age < 130
}
#[cfg(test)]
mod checks;
";

fn create_project() -> Project {
    Project::new(&[
        ("src/lib.rs", LIBRARY),
        ("src/checks.rs", "mod nested {\n    mod ages;\n}\n"),
        (
            "src/checks/nested/ages.rs",
            "\u{feff}use crate::*;\r\n#[test]\r\nfn accepts() { assert!(is_adult(30)); }\r\n",
        ),
        (
            "tests/api.rs",
            "#[path = \"shared/é.rs\"]\nmod other;\nmacro_rules! case { ($n:ident) => { #[test] fn $n() {} } }\ncase!(generated);\n",
        ),
        ("tests/shared/é.rs", "\n\n\n#[test]\nfn accepts() { assert!(subject::is_adult(40)); }\n"),
    ])
}

fn parse_events(run: &Run) -> Vec<Value> {
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

fn list_locations(tests: &Value) -> Vec<String> {
    let format_location = |test: &Value| format!("{}:{}", test["file"].as_str().unwrap_or("?"), test["line"]);
    let mut locations: Vec<_> = tests.as_array().unwrap().iter().map(format_location).collect();
    locations.sort();
    locations
}

#[test]
fn json_messages_are_the_only_stdout_and_agree_with_the_report() {
    let project = create_project();
    let mut command = project.create_tool_command(&["--message-format", "json", "--operators", "boundary,comparison"]);
    let run = Run::from_command(command.env("GITHUB_ACTIONS", "true")).assert_exit_code(2);
    assert!(run.stderr.contains("Failed:") && run.stderr.contains("::warning file=src/lib.rs"), "{}", run.stderr);
    let (events, report) = (parse_events(&run), project.read_report());
    let filter_events = |reason: &str| Vec::from_iter(events.iter().filter(|event| event["reason"] == reason));
    for mutant in get_mutants(&report) {
        let last_verdict = filter_events("mutant-tested").into_iter().rfind(|event| event["id"] == mutant["id"]);
        assert_eq!(last_verdict.unwrap()["outcome"], mutant["outcome"]);
    }
    let survivors: Vec<_> = get_mutants(&report).iter().filter(|mutant| mutant["outcome"] == "survived").collect();
    assert_eq!(Vec::from_iter(filter_events("finding").iter().map(|event| &event["mutant"])), survivors);
    let last = events.last().unwrap();
    assert_eq!(
        [&last["reason"], &last["success"], &last["summary"]],
        [&json!("run-finished"), &json!(false), &report["summary"]]
    );

    let listed = parse_events(&project.run_tool(&["list", "--message-format=json", "--operators", "boundary"]));
    assert_eq!((listed.len(), &listed[0]["mutant"]["line"]), (2, &json!(5)));
    project.write_file("tests/broken.rs", "#[test] fn fails() { panic!() }");
    let events = parse_events(&project.run_tool(&["--message-format=json", "-q"]).assert_exit_code(4));
    assert_eq!(events.last().unwrap()["status"], "baseline-failed");
}

#[test]
fn file_and_line_select_the_survivors_on_that_line() {
    let project = create_project();
    project.run_tool(&["--operators", "boundary,comparison"]).assert_exit_code(2);
    let shown = project.run_tool(&["show", "src/lib.rs:5", "--json"]).assert_exit_code(0).parse_json();
    assert_eq!(get_mutants(&shown).len(), 2);
    assert_eq!(shown[0]["diff"], json!(["- age >= 18 && age < 130", "+ age > 18 && age < 130"]));
    assert_eq!(
        list_locations(&shown[0]["tests"]),
        ["src/checks/nested/ages.rs:3", "src/lib.rs:1", "tests/shared/é.rs:5"]
    );

    let mut command = project.create_tool_command(&["show", "../lib.rs:5"]);
    Run::from_command(command.current_dir(project.get_path("src/checks")))
        .assert_output_contains("age <= 130")
        .assert_output_contains("checks::nested::ages::accepts (src/checks/nested/ages.rs:3)");
    for (selector, message) in [
        ("src/lib.rs:4", "no survivor on line 4"),
        ("src/other.rs:5", "no mutant in src/other.rs"),
        ("a:b", "FILE:LINE"),
    ] {
        project.run_tool(&["show", selector]).assert_exit_code(1).assert_output_contains(message);
    }

    project.run_tool(&["note", &format!("{}:5", project.get_path("src/lib.rs").display()), "ask"]).assert_exit_code(0);
    project.run_tool(&["accept", "src/lib.rs:5", "--reason", "unspecified"]).assert_exit_code(0);
    let report = project.read_report();
    let is_annotated = |mutant: &&Value| mutant["accepted"] == true && mutant["note"] == "ask";
    assert_eq!(get_mutants(&report).iter().filter(is_annotated).count(), 2);
    project.write_file("src/lib.rs", format!("\n{LIBRARY}"));
    project
        .run_tool(&["accept", "src/lib.rs:5", "--reason", "x"])
        .assert_exit_code(1)
        .assert_output_contains("has changed");
}

#[test]
fn tests_json_gives_each_known_location() {
    let analysis = create_project().run_tool(&["tests", "--json", "--operators", "comparison"]).parse_json();
    let expected = ["?:null", "src/checks/nested/ages.rs:3", "src/lib.rs:1", "tests/shared/é.rs:5"];
    assert_eq!(list_locations(&analysis["tests"]), expected);
}
