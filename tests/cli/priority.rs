//! A survivor's priority, the evidence for it, and the operand values in its advice.

use serde_json::Value;

use crate::support::{Project, get_mutants};

const SOURCE: &str = r#"pub fn sum(values: &[u8]) -> u8 {
    if values.is_empty() { return 0; }
    values.iter().sum()
}
pub fn get_last(values: &[u8], index: usize) -> u8 {
    let limit = values.len() - 1;
    let bound = limit + 3;
    values[index.min(bound).min(limit)]
}
fn count_down(count: u32, log: &mut Vec<u32>) { if count > 0 { log.push(count); count_down(count - 1, log); } }
pub fn run_steps(count: u32) -> u32 {
    count_down(count + 4, &mut Vec::new());
    count
}
pub fn is_later(major: u8, other: u8) -> bool {
    if major != other { return major > other; }
    false
}
pub fn find_first(values: &[u8]) -> u8 {
    let mut first = 0;
    for &value in &values[..1] { first = value; }
    first
}
pub fn get_width(c: char) -> usize { c.encode_utf8(&mut [0; 4]).len() }
pub fn count_slices(is_split: bool) -> u8 { if is_split { 2 + 5 } else { 1 } }
pub fn is_free(subtotal: i32, free_from: i32) -> bool { subtotal >= free_from }
pub fn is_sorted(token: &str, initial: char) -> bool { token > "m" && initial > 'a' }
#[test] fn all() {
    assert_eq!((sum(&[]), sum(&[2, 3]), get_last(&[4, 6], 9), get_last(&[4, 6], 0), run_steps(5)), (0, 5, 6, 4, 5));
    assert_eq!((is_later(2, 1), is_later(1, 2), is_later(1, 1), find_first(&[8])), (true, false, false, 8));
    assert_eq!([get_width('a'), get_width('é')], [1, 2]);
    assert!(count_slices(true) > 2 && count_slices(false) == 1);
    assert!(is_free(120, 100) && !is_free(-30, 100));
    let secret: String = "2retnuh".chars().rev().collect();
    assert!(!is_sorted(&secret, 'q') && is_sorted("x", 'q') && !is_sorted("x", '0'));
}
"#;

#[track_caller]
fn find_survivor<'a>(report: &'a Value, function: &str, original: &str, replacement: &str) -> &'a Value {
    let is_match = |it: &&Value| {
        [&it["function"], &it["original"], &it["replacement"], &it["outcome"]]
            == [function, original, replacement, "survived"]
    };
    get_mutants(report).iter().find(is_match).unwrap_or_else(|| panic!("no survivor {original} in {function}"))
}

#[test]
fn evidence_sets_the_priority_which_orders_every_view() {
    let project = Project::from_library(SOURCE);
    let run = project.run_tool(&["-v"]).assert_exit_code(2);
    let report = project.read_report();
    for (function, original, replacement, priority, expected_text) in [
        ("sum", "values.is_empty()", "false", "low", "This may be a fast path"),
        ("get_last", "3", "4", "low", "no other function ran differently"),
        ("is_later", ">", ">=", "low", "found the two sides unequal"),
        ("find_first", "0", "1", "low", "placeholder"),
        ("get_width", "0", "1", "low", "placeholder"),
        ("run_steps", "4", "5", "high", "other functions then ran differently"),
        ("count_slices", "5", "6", "high", "Assert exactly"),
        ("is_free", ">=", ">", "high", "In the tests, `subtotal` was -30 and 120; `free_from` was 100."),
    ] {
        let entry = find_survivor(&report, function, original, replacement);
        let message = format!("{} {}", entry["explanation"], entry["advice"]);
        assert!(entry["priority"] == priority && message.contains(expected_text), "{entry:#}");
        assert_eq!(entry["advice"].as_str().unwrap().starts_with("This "), priority == "low", "{entry:#}");
    }
    assert!(get_mutants(&report).iter().all(|it| it["priority"].is_null() == (it["outcome"] != "survived")));

    // A string gives only its length, and a `char` nothing.
    let survivors = get_mutants(&report).iter().filter(|it| it["function"] == "is_sorted");
    let advice: String = survivors.filter_map(|it| it["advice"].as_str()).collect();
    assert!(advice.contains("`token` had the length 1 and 7") && !advice.contains("`initial` was"), "{advice}");
    assert!(!report.to_string().contains("hunter2"));

    let files = ["summary.md", "report.sarif", "gl-code-quality.json"];
    let findings = run.stdout.split_once("mutants survived").unwrap().1.to_owned();
    for text in files.map(|name| project.read_file(project.get_output_path(name))).into_iter().chain([findings]) {
        let text = text.rsplit("<details>").next().unwrap();
        let mut offsets: Vec<_> = get_mutants(&report)
            .iter()
            .filter_map(|it| Some((text.find(it["id"].as_str()?)?, it["priority"].as_str()?)))
            .collect();
        offsets.sort_unstable();
        offsets.dedup_by_key(|(_, priority)| *priority);
        assert_eq!(Vec::from_iter(offsets.iter().map(|it| it.1)), ["high", "low"], "{text}");
    }

    let low_id = find_survivor(&report, "is_later", ">", ">=")["id"].as_str().unwrap();
    project.run_tool(&["show", low_id]).assert_output_contains("Priority    low");
    project.run_tool(&["--mutant", low_id]).assert_exit_code(2);
}
