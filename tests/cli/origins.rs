//! What a diff run says about the change: origins, untested lines and added exemptions.

use serde_json::{Value, json};

use crate::support::{Project, Run, create_manifest, get_mutants};

/// Each survivor's function and origin.
fn list_origins(report: &Value) -> String {
    let survivors = get_mutants(report).iter().filter(|mutant| mutant["outcome"] == "survived");
    let origins =
        survivors.map(|it| format!("{} {}", it["function"].as_str().unwrap(), it["origin"].as_str().unwrap()));
    origins.collect::<Vec<_>>().join(", ")
}

fn replace_text(project: &Project, path: &str, old: &str, new: &str) {
    let text = project.read_file(path);
    assert!(text.contains(old), "{old:?} is not in {path}");
    project.write_file(path, text.replace(old, new));
}

/// Each function's boundary mutant is killed through another kind of test code.
fn create_tested_project() -> Project {
    let source = "\
/// ```
/// assert!(!subject::by_doctest(1));
/// ```
pub fn by_doctest(n: u8) -> bool { n > 1 }
pub fn by_helper(n: u8) -> bool { n > 2 }
pub fn by_fixture(n: u8) -> bool { n > 3 }
pub fn by_file(n: u8) -> bool { n > 4 }
pub fn by_nothing(n: u8) -> bool { n > 5 }
";
    let main_test = "\
mod common;
#[test]
fn checks_helper() { common::assert_false(subject::by_helper(2)); subject::by_nothing(9); }
#[test]
fn checks_fixture() { assert!(!subject::by_fixture(std::fs::read(\"data/input.bin\").unwrap()[0])); }
";
    let project = Project::new(&[
        ("src/lib.rs", source),
        ("tests/main.rs", main_test),
        ("tests/common/mod.rs", "pub fn assert_false(value: bool) {\n    assert!(!value);\n}\n"),
        ("tests/other.rs", "#[test]\nfn checks_file() { assert!(!subject::by_file(4)); }\n"),
        ("README.md", "Text.\n"),
    ]);
    project.write_file("data/input.bin", [3, 0, 0xff]);
    project.commit_all("start");
    project
}

const SINCE_HEAD: &[&str] = &["--since", "HEAD", "--operators", "boundary"];

#[test]
fn weakened_doctest_helper_fixture_and_deleted_file_are_regressions() {
    let project = create_tested_project();
    replace_text(&project, "src/lib.rs", "by_doctest(1)", "by_doctest(0)");
    replace_text(&project, "tests/common/mod.rs", "assert!(!value)", "let _ = value");
    project.write_file("data/input.bin", [2, 0, 0xff]);
    std::fs::remove_file(project.get_path("tests/other.rs")).unwrap();
    project
        .run_tool(&[SINCE_HEAD, &["--min-score", "0", "--annotations", "github"]].concat())
        .assert_exit_code(2)
        .assert_output_contains("`tests/main.rs: checks_helper` detected it on the base")
        .assert_output_contains("::warning file=tests/common/mod.rs,line=2,");
    assert!(project.read_file(project.get_output_path("summary.md")).contains("\nRestore the checks that"));
    let report = project.read_report();
    assert_eq!(
        list_origins(&report),
        "by_doctest regressed, by_helper regressed, by_fixture regressed, by_file regressed"
    );
    assert_eq!(get_mutants(&report)[0]["changed_test"], json!({"file": "src/lib.rs", "line": 2}));

    // A diff lacks the content of a binary file, and needs no repository.
    project.write_file(project.get_sibling_path("change.diff"), project.run_git(&["diff"]));
    std::fs::rename(project.get_path(".git"), project.get_sibling_path("git")).unwrap();
    project.run_tool(&["--in-diff", "../change.diff", "--operators", "boundary"]).assert_exit_code(2);
    assert_eq!(list_origins(&project.read_report()), "by_doctest regressed, by_helper regressed, by_file regressed");
}

#[test]
fn weakened_helper_in_another_member_is_a_regression() {
    let dependency = "[dev-dependencies]\nsupport = { path = \"support\" }\n[workspace]\n";
    let source =
        "pub fn over(n: u8) -> bool { n > 1 }\n#[test]\nfn checks_limit() { support::assert_false(over(1)); }\n";
    let project = Project::new(&[
        ("Cargo.toml", &(create_manifest("subject", "2021") + dependency)),
        ("src/lib.rs", source),
        ("support/Cargo.toml", &(create_manifest("support", "2021") + "publish = false\n")),
        ("support/src/lib.rs", "pub fn assert_false(value: bool) { assert!(!value); }\n"),
    ]);
    project.commit_all("start");
    replace_text(&project, "support/src/lib.rs", "assert!(!value)", "let _ = value");
    // The base lacks this member.
    replace_text(&project, "Cargo.toml", "[workspace]", "[workspace]\nmembers = [\"crates/*\"]");
    project.write_file("crates/added/Cargo.toml", create_manifest("added", "2021"));
    project.write_file("crates/added/src/lib.rs", "");
    project.run_tool(SINCE_HEAD).assert_exit_code(2);
    assert_eq!(list_origins(&project.read_report()), "over regressed");
}

#[test]
fn added_tests_and_documentation_need_no_build() {
    let project = create_tested_project();
    project.write_file("tests/formatted.rs", "macro_rules! check { ($a:expr) => { assert!($a) } }\n");
    project.commit_all("add a macro");
    project.write_file("tests/formatted.rs", "macro_rules! check {\n    ($a:expr) => { assert!($a) };\n}\n");
    replace_text(
        &project,
        "tests/main.rs",
        "mod common;\n",
        "mod common;\nuse std::fs;\n// A remark.\n#[test]\nfn is_added() {}\n",
    );
    replace_text(&project, "src/lib.rs", "/// ```\n/// assert", "/// More text.\n///\n/// ```\n/// assert");
    replace_text(
        &project,
        "src/lib.rs",
        "by_doctest(1));\n",
        "by_doctest(1));\n/// assert!(subject::by_doctest(2));\n",
    );
    replace_text(&project, "tests/other.rs", "by_file(4)); ", "by_file(4)); let n = 5; assert!(subject::by_file(n)); ");
    project.write_file("tests/added.rs", "#[test]\nfn is_added() {}\n");
    project.write_file("README.md", "Other text.\n");
    project.run_tool(SINCE_HEAD).assert_exit_code(0);
    assert!(!project.get_path("target/mutate/work").exists());
}

#[test]
fn weakened_example_is_a_regression_only_if_its_tests_run() {
    let project = Project::new(&[
        ("src/lib.rs", "pub fn exceeds_limit(n: u8) -> bool { n > 1 }\n"),
        ("examples/demo.rs", "fn main() {}\n#[test]\nfn checks_limit() { assert!(!subject::exceeds_limit(1)); }\n"),
    ]);
    project.commit_all("start");
    replace_text(&project, "examples/demo.rs", "limit(1)", "limit(0)");
    project.run_tool(SINCE_HEAD).assert_exit_code(0);
    assert!(!project.get_path("target/mutate/work").exists());
    project.run_tool(&[SINCE_HEAD, &["--all-targets"]].concat()).assert_exit_code(2);
    assert_eq!(list_origins(&project.read_report()), "exceeds_limit regressed");
}

#[test]
fn base_is_built_only_for_verdicts_that_are_not_cached() {
    const BASE_PHASE: &str = "Testing the base of the diff";
    let project = create_tested_project();
    project.run_tool(&["--operators", "boundary"]).assert_exit_code(2);
    replace_text(&project, "src/lib.rs", "(n: u8) -> bool { n > 5 }", "(size: u8) -> bool { size > 5 }");
    project.run_tool(SINCE_HEAD).assert_exit_code(0).assert_output_excludes(BASE_PHASE);
    assert_eq!(list_origins(&project.read_report()), "by_nothing inherited");

    replace_text(&project, "tests/other.rs", "by_file(4)", "by_file(0)");
    project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_contains(BASE_PHASE);
    replace_text(&project, "tests/other.rs", "by_file(0)", "by_file(1)");
    project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_excludes(BASE_PHASE);
    assert_eq!(list_origins(&project.read_report()), "by_file regressed, by_nothing inherited");
    assert_eq!(get_mutants(&project.read_report())[0]["killed_on_base_by"], "tests/other.rs: checks_file");

    // Another changed test reaches other mutants.
    replace_text(&project, "tests/main.rs", "by_helper(2)", "by_helper(0)");
    project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_contains(BASE_PHASE);
    assert_eq!(list_origins(&project.read_report()), "by_helper regressed, by_file regressed, by_nothing inherited");

    // This base differs from the first only in files that the change edits too.
    project.run_git(&["commit", "-qm", "weaken a test", "tests/other.rs"]);
    replace_text(&project, "tests/other.rs", "by_file(1)", "by_file(2)");
    project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_contains(BASE_PHASE);
    assert_eq!(list_origins(&project.read_report()), "by_helper regressed, by_nothing inherited");
}

#[test]
fn appended_code_that_weakens_a_test_is_a_regression() {
    let project = Project::from_library(
        "pub fn by_panic(n: u8) -> bool { n > 1 }
pub fn by_item(n: u8) -> bool { n > 2 }
#[test]
#[should_panic]
fn checks_panic() { assert!(by_panic(1)); }
#[test]
fn checks_item() { assert!(!by_item(2)); }
",
    );
    project.commit_all("start");
    replace_text(&project, "src/lib.rs", "by_panic(1)); ", "by_panic(1)); panic!(); ");
    replace_text(&project, "src/lib.rs", "by_item(2)); ", "by_item(2)); fn by_item(_: u8) -> bool { false } ");
    project.run_tool(SINCE_HEAD).assert_exit_code(2);
    assert_eq!(list_origins(&project.read_report()), "by_panic regressed, by_item regressed");
}

#[test]
fn change_that_repairs_a_failing_base_passes_with_a_warning() {
    let project = create_tested_project();
    replace_text(&project, "tests/other.rs", "by_file(4)", "by_file(5)");
    project.commit_all("break a test");
    replace_text(&project, "tests/other.rs", "by_file(5)", "by_file(4)");
    project
        .run_tool(SINCE_HEAD)
        .assert_exit_code(0)
        .assert_output_contains("without the failing test code at tests/other.rs:2");
}

/// The base has `broken_text` in place of `fixed_text`. The change reverts that, and weakens the test of `by_doctest`.
fn repair_base_and_weaken_doctest(path: &str, fixed_text: &str, broken_text: &str) -> Project {
    let project = create_tested_project();
    replace_text(&project, path, fixed_text, broken_text);
    project.commit_all("break the base");
    replace_text(&project, path, broken_text, fixed_text);
    replace_text(&project, "src/lib.rs", "by_doctest(1)", "by_doctest(0)");
    project
}

#[test]
fn repair_of_a_test_that_does_not_compile_hides_no_regression() {
    let project = repair_base_and_weaken_doctest("tests/other.rs", "by_file(4)", "by_old_name(4)");
    project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_contains("test code at tests/other.rs:2");
    assert_eq!(list_origins(&project.read_report()), "by_doctest regressed");
}

#[test]
fn repair_of_product_code_hides_no_regression_and_is_not_inherited() {
    for broken_text in ["{ n > missing }", "{ n > > }"] {
        let project = repair_base_and_weaken_doctest("src/lib.rs", "{ n > 5 }", broken_text);
        project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_contains("on the changed product code");
        assert_eq!(list_origins(&project.read_report()), "by_doctest regressed, by_nothing new", "{broken_text}");
    }
}

#[test]
fn repair_of_a_fixture_hides_no_regression() {
    let project = create_tested_project();
    project.write_file("data/input.bin", [9, 0, 0xff]);
    project.commit_all("break the base");
    project.write_file("data/input.bin", [3, 0, 0xff]);
    replace_text(&project, "src/lib.rs", "by_doctest(1)", "by_doctest(0)");
    project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_contains("test code at data/input.bin:1");
    assert_eq!(list_origins(&project.read_report()), "by_doctest regressed");
}

#[test]
fn test_that_fails_on_both_sides_hides_no_regression() {
    let project = create_tested_project();
    replace_text(&project, "tests/other.rs", "by_file(4)", "by_file(5)");
    project.commit_all("break a test");
    replace_text(&project, "src/lib.rs", "by_doctest(1)", "by_doctest(0)");
    project.run_tool(SINCE_HEAD).assert_exit_code(4).assert_output_contains("checks_file");
}

#[test]
fn failure_of_the_base_that_names_no_changed_test_fails_the_gate() {
    let project =
        repair_base_and_weaken_doctest("tests/other.rs", "assert!(!subject::by_file(4))", "std::process::exit(1)");
    project.write_file(".cargo/mutate.toml", "test_command = [\"cargo\", \"test\", \"--tests\"]\n");
    project
        .run_tool(&[SINCE_HEAD, &["--re", "by_nothing"]].concat())
        .assert_exit_code(8)
        .assert_output_contains("cannot tell whether the changed tests are weaker");
}

#[test]
fn moved_and_renamed_code_is_inherited_but_copied_or_edited_code_is_new() {
    let project = Project::from_library(
        "pub fn get_limit() -> u8 { 7 }
pub fn rename(a: u8) -> bool { let t = a / 2; t > get_limit() }
pub fn extract(a: u8, b: u8) -> u8 { let sum = a + b; if sum > 40 && b != 3 { 1 } else { 2 } }
pub fn swap(a: u8, b: u8) -> bool { a < b }
pub fn copy(n: u8) -> bool { n >= 20 }
",
    );
    project.commit_all("start");
    project.write_file("src/limits.rs", "pub fn get_maximum() -> u8 { 7 }\n");
    project.write_file(
        "src/lib.rs",
        "mod limits;
pub fn renamed(a: u8) -> bool { let half = a / 2; half > limits::get_maximum() }
pub fn extract(a: u8, b: u8) -> u8 { extracted(a + b, b) }
fn extracted(sum: u8, b: u8) -> u8 { if sum > 40 && b != 3 { 1 } else { 2 } }
pub fn swap(x: u8, y: u8) -> bool { y < x }
pub fn copy(n: u8) -> bool { n >= 20 }
pub fn copied(n: u8) -> bool { n >= 20 }
",
    );
    project.run_tool(SINCE_HEAD).assert_exit_code(2).assert_output_contains("2 survivors on the base too");
    assert_eq!(list_origins(&project.read_report()), "renamed inherited, extracted inherited, swap new, copied new");

    let only_moves = [SINCE_HEAD, &["--exclude-re", "swap|copied", "--fail-fast", "--min-score", "100"]].concat();
    project.run_tool(&[&only_moves[..], &["--shard", "1/1", "--output", "target/1"]].concat()).assert_exit_code(0);
    project.run_tool(&["merge", "target/1", "--fail-on-inherited"]).assert_exit_code(2);
}

#[test]
fn respelled_code_is_inherited_but_similar_edits_of_logic_are_new() {
    // Each function has survivors, since there is no test.
    let respelled = [
        ("Pair { left: left, right: 1000 }.left > 0x10", "Self { left, right: 1_000_u32 }.left > 16"),
        ("(left * 2) + 1 > (3 + left) * 2", "left * 2 + 1 > (3 + left) * 2"),
        ("if (left > 4) { return true; } else { return left == 1; }", "if left > 4 { true } else { left == 1 }"),
        ("format!(\"{{}} {:3} {}\", left, left + 1) == \"\"", "format!(\"{{}} {left:3} {}\", left + 1) == \"\""),
        ("left as u8 != 'a' as u8", "left as u8 != b'a'"),
        ("[1].into_iter().zip([2].into_iter()).count() > 3", "[1].iter().zip([2]).count() > 3"),
        ("Some(left).is_some_and(|it| { it > 5 })", "Some(left).is_some_and(|it| it > 5)"),
    ];
    let edited = [
        ("(left + 1) * 2 > 9", "left + 1 * 2 > 9"),
        ("left - (left - 1) > 9", "left - left - 1 > 9"),
        ("1_u8 << left > 9", "1_u64 << left > 9"),
        ("f64::from(left) > 1.05", "f64::from(left) > 1.5"),
        ("left > 0x10", "left > 10"),
        ("if left > 0 { return left > 1; }; false", "if left > 0 { left > 1; }; false"),
    ];
    let render_library = |bodies: Vec<&str>| {
        let functions = bodies.iter().enumerate();
        let functions = functions.map(|(index, body)| format!("pub fn f{index}(left: u32) -> bool {{ {body} }}\n"));
        format!("pub struct Pair {{ left: u32, right: u32 }}\nimpl Pair {{\n{}}}\n", functions.collect::<String>())
    };
    let (base, head) = respelled.into_iter().chain(edited).unzip();
    let project = Project::from_library(&render_library(base));
    project.commit_all("start");
    project.write_file("src/lib.rs", "mod moved;\npub use moved::Pair;\n");
    project.write_file("src/moved.rs", render_library(head));
    project.run_tool(&["--since", "HEAD"]).assert_exit_code(2);
    let origins = list_origins(&project.read_report());
    for index in 0..respelled.len() + edited.len() {
        let has_origin = |origin| origins.contains(&format!("::f{index} {origin}"));
        let is_edited = index >= respelled.len();
        assert_eq!(has_origin("new"), is_edited, "f{index}: {origins}");
        assert!(is_edited || has_origin("inherited"), "f{index}: {origins}");
    }
}

#[test]
fn unchanged_subexpression_is_inherited_unless_its_consumer_changes() {
    let project = Project::from_library(
        "pub fn extract(n: u8) -> Option<bool> { Some(n > 1) }
pub fn extend(n: u8) -> bool { n > 2 && n != 7 }
pub fn negate(n: u8) -> bool { n > 3 }
pub fn redirect(n: u8) -> Result<bool, bool> { Ok(n > 4) }
pub fn widen(n: u8) -> bool { n > 5 }
",
    );
    project.commit_all("start");
    for (old, new) in [
        ("Some(n > 1)", "let is_large = n > 1; Some(is_large)"),
        ("n != 7", "n < 9"),
        ("n > 3", "!(n > 3)"),
        ("Ok(n", "Err(n"),
        ("n > 5", "n > 5 + n / 2"),
    ] {
        replace_text(&project, "src/lib.rs", old, new);
    }
    project.run_tool(SINCE_HEAD).assert_exit_code(2);
    assert_eq!(
        list_origins(&project.read_report()),
        "extract inherited, extend inherited, extend new, negate new, redirect new, widen new"
    );
}

#[test]
fn change_to_a_signature_alone_leaves_its_body_mutants_inherited() {
    let project = Project::from_library("pub fn is_short(text: &str) -> bool {\n    text.len() < 3\n}\n");
    project.commit_all("start");
    replace_text(&project, "src/lib.rs", "&str", "&'_ str");
    project.run_tool(&["--since", "HEAD"]).assert_exit_code(0);
    assert_eq!(list_origins(&project.read_report()), "is_short inherited, is_short inherited");
}

#[test]
fn report_lists_added_exemptions_and_changed_lines_without_a_tested_mutant() {
    let project = Project::new(&[
        (
            "src/lib.rs",
            "// mutate: skip\npub fn moved(n: u8) -> bool { n > 1 }\npub fn skipped(n: u8) -> bool { n > 2 }\n",
        ),
        (".cargo/mutate.toml", "exclude_re = [\n  \"old\",\n]\n"),
    ]);
    project.commit_all("start");
    let source = "\
use std::fmt::Debug;
#[cfg_attr(any(), mutants::skip)]
pub fn skipped(n: u8) -> bool { n > 3 }
pub struct Added(pub u8);
pub fn identity<T: Debug>(
    value: T,
) -> T {
    value
}
pub fn excluded(n: u8) -> bool { n > 4 }
mod other;
#[test]
fn is_added() { identity(1); }
";
    project.write_file("src/lib.rs", source);
    project.write_file("src/other.rs", "// mutate: skip\npub fn moved(n: u8) -> bool { n > 1 }\n");
    replace_text(&project, ".cargo/mutate.toml", "]", "  \"excluded\",\n]");
    Run::from_command(&mut project.create_tool_command(&["--since", "HEAD", "--exclude", "other.rs"]))
        .assert_exit_code(0)
        .assert_output_contains("The change adds 2 exemptions")
        .assert_output_contains("`src/lib.rs`: 8 (no-mutant)");
    let report = project.read_report();
    let format_items = |field: &str, key: &str| {
        let items = report[field].as_array().unwrap().iter();
        items.map(|it| format!("{}:{} {}", it["file"], it["line"], it[key]).replace('"', "")).collect::<Vec<_>>()
    };
    assert_eq!(format_items("added_exemptions", "kind"), ["src/lib.rs:2 skip", ".cargo/mutate.toml:3 exclusion"]);
    assert_eq!(
        format_items("unmutated_changes", "reason"),
        [
            "src/lib.rs:3 suppressed",
            "src/lib.rs:4 declaration",
            "src/lib.rs:8 no-mutant",
            "src/lib.rs:10 not-selected",
            "src/other.rs:2 not-selected"
        ]
    );
    assert!(project.read_file(project.get_output_path("summary.md")).contains("`.cargo/mutate.toml:3`: exclusion"));
}
