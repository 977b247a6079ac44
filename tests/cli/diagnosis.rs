//! Why each survivor survived.

use serde_json::Value;

use crate::support::{Project, get_mutants};

pub const LOOSELY_TESTED: &str = r#"pub fn never_equal(qty: u32) -> bool {
    qty >= 3
}

pub fn equal_but_loosely_checked(size: u32) -> u32 {
    if size >= 3 { 10 } else { 20 }
}

pub fn never_checked(age: u32) -> bool {
    age > 17
}

pub fn one_sided(member: bool, total: u32) -> bool {
    member && total > 20
}

pub fn either(small: bool, light: bool) -> bool {
    small || light
}

pub fn capped(level: u32) -> u32 {
    if level > 50 { 50 } else { level }
}

pub fn padded(width: u32, margin: u32) -> u32 {
    width + margin
}

pub fn configure(log: &mut Vec<u8>) -> u8 {
    log.push(1);
    7
}

pub fn reset(log: &mut Vec<u8>) {
    log.clear();
}

#[derive(Default)]
pub struct Server {
    pub port: u16,
    pub workers: u8,
    pub tls: bool,
}

pub fn server() -> Server {
    Server { port: 80, workers: 4, ..Default::default() }
}

pub fn parse(n: u32) -> Result<u32, String> {
    if n > 99 {
        return Err(String::from("too big"));
    }
    Ok(n)
}

pub fn never_called(a: u32) -> bool {
    a * 2 < 9
}

fn helper() -> u8 {
    5
}

use std::fmt::Display;

impl Display for Server {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.port.fmt(out)
    }
}

#[test]
fn loosely() {
    assert!(never_equal(5) && !never_equal(2));
    assert!(equal_but_loosely_checked(3) >= 10);
    assert_eq!(equal_but_loosely_checked(1), 20);
    never_checked(25);
    assert!(one_sided(true, 50) && !one_sided(false, 5));
    assert!(either(true, true) && !either(false, false));
    assert_eq!(capped(7), 7);
    assert_eq!(padded(7, 0), 7);
    assert_eq!(configure(&mut Vec::new()), 7);
    reset(&mut vec![1]);
    assert_eq!(server().port, 80);
    assert_eq!(parse(5), Ok(5));
}
"#;

#[track_caller]
pub fn find_survivor<'a>(report: &'a Value, function: &str, operator: &str) -> &'a Value {
    let is_match =
        |one: &&Value| one["function"] == function && one["operator"] == operator && one["outcome"] == "survived";
    get_mutants(report).iter().find(is_match).unwrap_or_else(|| panic!("no {operator} survivor in {function}"))
}

#[track_caller]
fn assert_diagnosis(report: &Value, function: &str, operator: &str, reason: &str, expected_text: &str) {
    let entry = find_survivor(report, function, operator);
    let message = format!("{} {}", entry["explanation"].as_str().unwrap(), entry["advice"].as_str().unwrap());
    assert!(entry["reason"] == reason && message.contains(expected_text), "{entry:#}");
}

#[test]
fn each_survivor_gets_the_first_reason_that_fits_and_a_sentence_about_its_code() {
    let project = Project::from_library(LOOSELY_TESTED);
    project.run_tool(&[]).assert_exit_code(2);
    let report = project.read_report();
    for (function, operator, reason, expected_text) in [
        ("never_called", "body", "unreached", "No test calls `never_called`."),
        ("never_called", "arithmetic", "unreached", "No test runs `a * 2` in `never_called`."),
        ("never_checked", "body", "unchecked-result", "Assert on what `never_checked` returns"),
        ("never_checked", "boundary", "unchecked-result", "none with `age` equal to 17"),
        ("never_equal", "boundary", "untested-boundary", "1 test reaches `qty >= 3`, but none with `qty` equal to 3."),
        ("parse", "condition", "unchecked-error", "Add a test in which `n > 99` is true"),
        ("one_sided", "logic", "one-sided-condition", "none with `member` true and `total > 20` false."),
        ("either", "logic", "one-sided-condition", "none with `small` false and `light` true."),
        ("either", "operand", "weak-assertion", "in a case where `small` alone makes the whole condition true"),
        ("capped", "condition", "one-sided-condition", "`level > 50`, but it is never true."),
        ("capped", "literal", "weak-assertion", "reaches the `50` of `if level > 50 { 50 } else { level }`"),
        ("one_sided", "literal", "weak-assertion", "`member && total > 20` and `member && total > 21` differ"),
        ("helper", "body", "unreached", "assert on behaviour that depends on `helper`"),
        ("<impl Display for Server>::fmt", "body", "unreached", "the text that"),
        ("server", "field", "unchecked-field", "where `workers` differs"),
        ("configure", "statement", "unchecked-effect", "Assert on an effect of `log.push(1)`"),
        ("reset", "body", "unchecked-effect", "none fails when it does nothing."),
        ("equal_but_loosely_checked", "boundary", "weak-assertion", "its two sides are equal at times"),
        ("padded", "arithmetic", "weak-assertion", "`width - margin` gave the same value every time"),
    ] {
        assert_diagnosis(&report, function, operator, reason, expected_text);
    }
    assert_eq!(find_survivor(&report, "never_equal", "boundary")["reached_by"][0], "loosely");
}

#[test]
fn a_result_is_not_called_unchecked_when_only_some_bodies_were_tested() {
    let project =
        Project::from_library("pub fn odd(n: u8) -> bool { n % 2 == 1 }\n#[test] fn one() { assert!(odd(1)); }\n");
    project.run_tool(&[]).assert_exit_code(2);
    let id = find_survivor(&project.read_report(), "odd", "body")["id"].as_str().unwrap().to_owned();
    project.run_tool(&["--mutant", &id]).assert_exit_code(2);
    assert_diagnosis(&project.read_report(), "odd", "body", "weak-assertion", "where it should not return `true`");
}

#[test]
fn nothing_is_claimed_about_the_coverage_of_a_rebuilt_mutant() {
    let project =
        Project::from_library("pub fn big(n: u8) -> bool { n > 9 }\n#[test] fn one() { assert!(!big(1)); }\n");
    project.run_tool(&["--engine", "rebuild", "--operators", "boundary"]).assert_exit_code(2);
    assert_diagnosis(&project.read_report(), "big", "boundary", "no-evidence", "whether any runs it is unknown");
}

#[test]
fn whatever_leads_to_an_error_is_an_unchecked_error() {
    let source = r#"
        macro_rules! bail { () => { return Err(()) } }
        fn step() -> Result<(), ()> { Ok(()) }
        pub fn tried() -> Result<u8, ()> { step()?; Ok(7) }
        pub fn bails(n: u8) -> Result<u8, ()> { if n == 9 { let _a = 0; bail!(); } Ok(7) }
        pub fn arms(n: u8) -> Result<u8, ()> { match n { 1 => { step()? } _ => {} } Ok(7) }
        #[test] fn sevens() { assert_eq!([tried(), bails(1), arms(1)], [Ok(7); 3]); }
    "#;
    let project = Project::from_library(source);
    project.run_tool(&["--operators", "statement,condition,arm"]).assert_exit_code(2);
    for (function, operator) in [("tried", "statement"), ("bails", "condition"), ("arms", "arm")] {
        assert_diagnosis(&project.read_report(), function, operator, "unchecked-error", "with which error");
    }
    assert_diagnosis(&project.read_report(), "tried", "statement", "unchecked-error", "an effect of `step()?`");
}

#[test]
fn a_condition_with_both_values_is_not_called_one_sided() {
    let source = "pub fn f(a: bool, b: bool) -> u8 { let _ = if a { 1 } else { 2 }; let _ = a && b; 7 }\n\
                  #[test] fn all() { assert_eq!([f(true, true), f(true, false), f(false, true)], [7; 3]); }\n";
    let project = Project::from_library(source);
    project.run_tool(&["--operators", "condition"]).assert_exit_code(2);
    assert_eq!(find_survivor(&project.read_report(), "f", "condition")["reason"], "weak-assertion");
}

#[test]
fn a_body_that_cannot_compile_does_not_hide_an_unchecked_result() {
    let project = Project::new(&[
        (
            "src/lib.rs",
            "pub fn f() -> Result<(), std::fmt::Error> { g() }\nuse crate::h as g;\n#[test] fn t() { let _ = f(); }\n\
                        fn h() -> std::fmt::Result { Ok(()) }\n",
        ),
        (".cargo/mutate.toml", "error_values = ['no_such_function()']"),
    ]);
    project.run_tool(&["--operators", "body"]).assert_exit_code(2);
    assert!(project.read_report()["summary"]["unviable"].as_u64().unwrap() > 0);
    assert_diagnosis(&project.read_report(), "f", "body", "unchecked-result", "Assert on what `f` returns");
}

#[test]
fn advice_names_the_nearest_test_and_starts_with_evidence_of_equivalence() {
    let source = "pub fn sum(values: &[u8]) -> u8 { if values.is_empty() { return 0; } values.iter().sum() }
pub fn clamp(n: i8) -> i8 { if n < 0 { 0 } else { n } }
pub fn fee(n: u8) -> u8 { if n > 9 { n - 1 } else { 7 } }
#[test] fn all() { assert_eq!((sum(&[]), sum(&[2]), clamp(0), clamp(3), fee(1)), (0, 2, 0, 3, 7)); }
#[test] fn clamp_negative() { assert_eq!(clamp(-3), 0); }
";
    let project = Project::from_library(source);
    project
        .run_tool(&["--operators", "condition,boundary,comparison,arithmetic", "--include-unproductive"])
        .assert_exit_code(2);
    let report = project.read_report();
    for (function, operator, explanation_start, advice_end) in [
        ("sum", "condition", "This may be a fast path", "The nearest test is `all` (src/lib.rs:4)."),
        ("clamp", "boundary", "This mutant may be equivalent", "The nearest test is `clamp_negative` (src/lib.rs:5)."),
        ("fee", "condition", "1 test reaches", "The nearest test is `all` (src/lib.rs:4)."),
        ("fee", "boundary", "1 test reaches", "The nearest test is `all` (src/lib.rs:4)."),
        ("fee", "arithmetic", "No test runs", "The nearest test is `all` (src/lib.rs:4)."),
    ] {
        let entry = find_survivor(&report, function, operator);
        let [explanation, advice] = ["explanation", "advice"].map(|key| entry[key].as_str().unwrap());
        assert!(explanation.starts_with(explanation_start) && advice.ends_with(advice_end), "{entry:#}");
    }
}
