//! Survivors with one cause are one finding in every view, and advice never suggests a deletion.

use std::collections::HashSet;

use crate::support::{Project, get_mutants};

const SOURCE: &str = "pub fn compute_fee(amount: u32, log: &mut Vec<u32>) -> u32 {
    log.push(amount * 2 + 7);
    match amount {
        0 => amount * 5 + 9,
        _ => u32::from(amount >= 30),
    }
}
#[test]
fn computes_fee() {
    assert_eq!([compute_fee(29, &mut Vec::new()), compute_fee(50, &mut Vec::new())], [0, 1]);
}
";

#[test]
fn survivors_with_one_cause_are_one_finding_in_every_view() {
    let project = Project::from_library(SOURCE);
    let run = project.run_tool(&["--operators", "statement,arithmetic,boundary,literal"]).assert_exit_code(2);
    let report = project.read_report();
    let survivors: Vec<_> = get_mutants(&report).iter().filter(|mutant| mutant["outcome"] == "survived").collect();
    assert!(survivors.len() >= 10, "{survivors:#?}");

    // The unchecked statement, the unreached arm and the untested boundary.
    let issues = project.read_json(project.get_output_path("gl-code-quality.json"));
    let categories: Vec<_> =
        issues.as_array().unwrap().iter().map(|issue| issue["check_name"].as_str().unwrap()).collect();
    assert_eq!(
        categories,
        ["unchecked-effect", "unreached", "untested-boundary"].map(|it| format!("cargo-mutate/{it}"))
    );
    let sarif = project.read_json(project.get_output_path("report.sarif"));
    assert_eq!(sarif["runs"][0]["results"].as_array().unwrap().len(), 3);
    for text in [run.stdout, project.read_file(project.get_output_path("summary.md"))] {
        assert_eq!(text.matches("the same cause").count(), 2, "{text}");
    }
    let junit = project.read_file(project.get_output_path("junit.xml"));
    assert_eq!(junit.matches("message=\"Same cause as").count(), survivors.len() - 3);

    let advice: HashSet<_> = survivors.iter().map(|survivor| survivor["advice"].as_str().unwrap()).collect();
    assert_eq!(advice.len(), 3, "{advice:#?}");

    let suggests_deletion = |advice: &str| advice.contains("delete") || advice.contains("remove");
    assert!(
        survivors.iter().all(|survivor| !suggests_deletion(survivor["advice"].as_str().unwrap())),
        "{survivors:#?}"
    );
}

#[test]
fn backtick_in_code_stays_inside_its_code_span() {
    let project =
        Project::from_library("pub fn is_word(c: char) -> bool { c > '`' }\n#[test] fn t() { is_word('a'); }\n");
    project.run_tool(&["--operators", "boundary"]).assert_exit_code(2);
    let summary = project.read_file(project.get_output_path("summary.md"));
    let is_expected_span = |event| matches!(event, pulldown_cmark::Event::Code(code) if &*code == "c > '`'");
    assert!(pulldown_cmark::Parser::new(&summary).any(is_expected_span), "{summary}");
}
