//! `accept`, `note`, and the file that they keep.

use cargo_mutate::accepted::Store;
use cargo_mutate::discover::discover_mutants;
use cargo_mutate::model::mutant::{Mutant, MutationOperator};
use cargo_mutate::workspace::Workspace;
use serde_json::{Value, json};

use crate::support::{Project, Run, find_mutant, get_mutants};

const FILE: &str = ".cargo/mutate-accepted.toml";
const STORED_FILE: &str = include_str!("../../testdata/formats/accepted-1.toml");

pub fn load_stored_report() -> Value {
    serde_json::from_str(include_str!("../../testdata/formats/report-1.json")).unwrap()
}

fn create_project_with_report(report: &Value) -> Project {
    let project = Project::from_library(report["sources"]["src/lib.rs"].as_str().unwrap());
    project.write_file(project.get_output_path("report.json"), report.to_string());
    project
}

fn read_accepted_entries(project: &Project) -> Vec<toml::Value> {
    project.read_file(FILE).parse::<toml::Table>().unwrap()["mutants"].as_array().unwrap().clone()
}

fn create_report_with_survivors(count: usize) -> Value {
    let mut report = load_stored_report();
    let survivor = |index| {
        let mut entry = report["mutants"][1].clone();
        (entry["id"], entry["function"]) = (json!(format!("{index:010}")), json!(format!("f{index:02}")));
        entry
    };
    report["mutants"] = (0..count).map(survivor).collect();
    report
}

#[test]
fn a_report_and_an_accepted_file_of_format_1_open_whole() {
    let project = create_project_with_report(&load_stored_report());
    for saved in [STORED_FILE.to_owned(), format!("\u{feff}{}", STORED_FILE.replace('\n', "\r\n"))] {
        let saved = saved.replace("\r\r", "\r");
        project.write_file(FILE, &saved);
        project.run_tool(&["note", "2222222222", "Ask sales about 100"]).assert_exit_code(0);
        assert_eq!(project.read_file(FILE), saved);
        for (key, value) in load_stored_report().as_object().unwrap() {
            assert_contains_fields(&project.read_report()[key], value);
        }
    }
}

/// Later releases may add fields.
fn assert_contains_fields(actual: &Value, stored: &Value) {
    match stored {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| assert_contains_fields(&actual[key], value)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_contains_fields(&actual[index], item))
        }
        _ => assert_eq!(actual, stored),
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_and_left_as_it_is() {
    let project = create_project_with_report(&load_stored_report());
    for (text, cause) in [
        ("format = 2\nsurvivors = 1\n".to_owned(), "update cargo-mutate"),
        (STORED_FILE.replace("reason =", "reasn ="), "reasn"),
        (STORED_FILE.replace("  # Agreed", "<<<<<<< HEAD\n#"), "line 5 starts a merge conflict"),
    ] {
        project.write_file(FILE, &text);
        project
            .run_tool(&["accept", "--all"])
            .assert_exit_code(1)
            .assert_output_contains("mutate-accepted.toml")
            .assert_output_contains(cause);
        assert_eq!(project.read_file(FILE), text);
    }
}

#[test]
fn only_a_survivor_with_a_reason_is_accepted() {
    let project = create_project_with_report(&load_stored_report());
    project.run_tool(&["accept"]).assert_exit_code(1);
    project.run_tool(&["accept", "2222222222"]).assert_exit_code(1).assert_output_contains("--reason");
    project.run_tool(&["accept", "2222222222", "--reason", " "]).assert_exit_code(1).assert_output_contains("blank");
    project
        .run_tool(&["accept", "2222222222", "1111111111", "--reason", "why"])
        .assert_exit_code(1)
        .assert_output_contains("killed");
    project
        .run_tool(&["accept", "2222222222", "9999999999", "--reason", "why"])
        .assert_exit_code(1)
        .assert_output_contains("9999999999");
    assert!(!project.get_path(FILE).exists());
}

#[test]
fn accepting_all_keeps_earlier_reasons_and_notes() {
    let project = create_project_with_report(&load_stored_report());
    project.write_file(FILE, STORED_FILE);
    project
        .run_tool(&["accept", "--all", "--reason", "old code"])
        .assert_exit_code(0)
        .assert_output_contains("1 survivor");
    let report = project.read_report();
    assert_eq!(report["mutants"][1]["justification"], "old code");
    assert_eq!(report["mutants"][1]["note"], "Ask sales about 100");
    assert_eq!(report["mutants"][2]["justification"], "The limit changes weekly");
    assert_eq!(report["summary"]["score"], 100.0);
}

#[test]
fn any_text_comes_back_as_it_was_given_and_an_empty_note_goes() {
    let project = create_project_with_report(&load_stored_report());
    let text = "\"\"\" ''' \\ # }, ]\r\n<<<<<<< \u{7f}\u{1b} 说 🦀";
    project.run_tool(&["note", "2222222222", text]).assert_exit_code(0);
    project.run_tool(&["note", "1111111111", "second"]).assert_exit_code(0);
    assert_eq!(project.read_report()["mutants"][1]["note"], text);
    assert_eq!(project.read_report()["mutants"][1]["accepted"], false);
    project.run_tool(&["note", "2222222222", ""]).assert_exit_code(0);
    assert_eq!(read_accepted_entries(&project).len(), 1);
}

#[test]
fn writers_at_the_same_time_lose_no_entry() {
    let project = create_project_with_report(&create_report_with_survivors(8));
    std::thread::scope(|scope| {
        for index in 0..8 {
            let mut command = project.create_tool_command(&["accept", &format!("{index:010}"), "--reason", "why"]);
            scope.spawn(move || Run::from_command(&mut command).assert_exit_code(0));
        }
    });
    let functions: Vec<_> =
        read_accepted_entries(&project).iter().map(|entry| entry["function"].as_str().unwrap().to_owned()).collect();
    assert_eq!(functions, (0..8).map(|index| format!("f{index:02}")).collect::<Vec<_>>());
}

#[test]
fn keeping_both_sides_of_a_git_merge_loses_nothing() {
    let project = create_project_with_report(&create_report_with_survivors(5));
    let accept = |index: usize, reason| {
        project.run_tool(&["accept", &format!("{index:010}"), "--reason", reason]).assert_exit_code(0)
    };
    project.write_file(".gitattributes", format!("{FILE} merge=union\n"));
    accept(0, "base");
    project.commit_all("start");
    project.run_git(&["branch", "topic"]);
    for (branch, own) in [("topic", 1), ("main", 2)] {
        project.run_git(&["switch", "-q", branch]);
        accept(own, "same words");
        accept(3, branch);
        project.commit_all("accept");
    }
    project.run_git(&["merge", "-q", "topic", "-m", "merge"]);
    accept(4, "later");
    let reasons: Vec<_> =
        read_accepted_entries(&project).iter().map(|entry| entry["reason"].as_str().unwrap().to_owned()).collect();
    assert_eq!(reasons, ["base", "same words", "same words", "main; topic", "later"]);
}

#[test]
fn entries_that_are_killed_or_gone_are_pointed_out_and_pruned() {
    let function = |name: &str| format!("pub fn {name}(n: u32) -> bool {{\n    n > 5\n}}\n");
    let project = Project::from_library(&["kept", "killed", "gone"].map(function).concat());
    project.run_tool(&["--operators", "boundary"]).assert_exit_code(2);
    project.run_tool(&["accept", "--all"]).assert_exit_code(0);

    project.run_tool(&["--operators", "boundary", "--re", "kept"]).assert_exit_code(0).assert_output_excludes("stale");
    project
        .run_tool(&["--operators", "boundary", "--shard", "2/3"])
        .assert_exit_code(0)
        .assert_output_excludes("stale");
    project.run_tool(&["accept", "--prune"]).assert_exit_code(0).assert_output_contains("Pruned 0");

    let source = ["kept", "killed"].map(function).concat() + "#[test]\nfn five() { assert!(!killed(5)); }\n";
    project.write_file("src/lib.rs", &source);
    project
        .run_tool(&["--operators", "boundary"])
        .assert_exit_code(0)
        .assert_output_contains("in killed (killed)")
        .assert_output_contains("in gone (gone)");
    assert_eq!(get_mutants(&project.read_report()).len(), 2);

    project.write_file("src/lib.rs", ["kept", "killed", "gone"].map(function).concat());
    project
        .run_tool(&["accept", "--prune"])
        .assert_exit_code(0)
        .assert_output_contains("Pruned 0")
        .assert_output_contains("changed since");
    project.write_file("src/lib.rs", &source);
    project.run_tool(&["accept", "--prune"]).assert_exit_code(0).assert_output_contains("Pruned 2");
    assert!(matches!(&read_accepted_entries(&project)[..], [entry] if entry["function"].as_str() == Some("kept")));
}

#[test]
fn a_file_that_does_not_parse_makes_no_entry_stale() {
    let project = Project::new(&[("src/lib.rs", "pub mod a;\n"), ("src/a.rs", "pub fn f(n: u8) -> bool { n > 5 }\n")]);
    let listed = project.run_tool(&["list", "--json"]).assert_exit_code(0).parse_json();
    let id = &find_mutant(&listed, ">", ">=")["id"];
    project
        .write_file(FILE, format!("format = 1\nmutants = [{{ id = {id}, file = \"src/a.rs\", reason = \"why\" }}]\n"));
    project.write_file("src/a.rs", "pub fn f(n: u8) -> bool { n > }\n");
    project.run_tool(&[]).assert_output_excludes("stale");
    project.run_tool(&["accept", "--prune"]).assert_exit_code(0);
    assert_eq!(read_accepted_entries(&project).len(), 1);
}

/// Accepts the `boundary` mutants on the lines of `before` that end in `// accept`, and asserts that in `after`
/// exactly the mutants on such lines are accepted.
#[track_caller]
fn assert_acceptance_after_edit(before: &str, after: &str) {
    let list_mutants = |project: &Project| {
        let manifest = camino::Utf8PathBuf::try_from(project.get_path("Cargo.toml")).unwrap();
        let workspace = Workspace::load_metadata(Some(&manifest)).unwrap();
        let mutants = discover_mutants(&workspace, &workspace.default_members, &Default::default()).unwrap().mutants;
        (workspace, mutants.into_iter().filter(|mutant| mutant.operator == MutationOperator::Boundary))
    };
    let is_marked = |mutant: &Mutant| mutant.source.text.lines().nth(mutant.line - 1).unwrap().ends_with("// accept");
    let project = Project::from_library(before);
    let format_record = |mutant: Mutant| {
        format!(
            "{{ id = '{}', fingerprint = '{}', file = 'src/lib.rs', reason = 'why' }},",
            mutant.id, mutant.fingerprint
        )
    };
    let records: String = list_mutants(&project).1.filter(is_marked).map(format_record).collect();
    assert!(!records.is_empty());
    project.write_file(FILE, format!("format = 1\nmutants = [{records}]"));
    project.write_file("src/lib.rs", after);
    let (workspace, mutants) = list_mutants(&project);
    let store = Store::load_file(&workspace.root).unwrap();
    let results: Vec<_> = mutants.map(|mutant| (store.is_accepted(&mutant, false), is_marked(&mutant))).collect();
    assert!(!results.is_empty() && results.iter().all(|(actual, expected)| actual == expected), "{results:?}");
}

#[test]
fn an_acceptance_stays_with_its_code_and_never_passes_to_an_equal_expression() {
    let accepted = "if n > 9 { log(); } // accept\n";
    let other = "if n > 9 { deny(); }\n";
    let unmarked = "if n > 9 { log(); }\n";
    for (before, after) in [
        ([accepted, ""], [other, accepted]),
        ([accepted, ""], ["if a && n > 9 { log(); }\n", accepted]),
        ([accepted, ""], ["if a && n > 9 { log(); }\n", ""]),
        ([accepted, ""], [unmarked, unmarked]),
        ([accepted, ""], ["setup();\n", "if n > 9 { log(); count(); } // accept\n"]),
        ([accepted, other], [other, accepted]),
        ([accepted, other], [other, ""]),
        ([accepted, unmarked], [unmarked, ""]),
        ([unmarked, accepted], [unmarked, accepted]),
        (["match k { 1 => n > 9, // accept\n", "}"], ["match k { 0 => n > 9,\n", "1 => { n > 9 } // accept\n}"]),
        (["g(|n| n > 9); // accept\n", ""], ["h(); g(|n| {\n", "n > 9 // accept\n});"]),
    ] {
        let [before, after] = [before, after].map(|lines| format!("fn f() {{\n{}}}", lines.concat()));
        assert_acceptance_after_edit(&before, &after);
    }
}

#[test]
fn an_acceptance_follows_a_renamed_function_but_not_a_copy() {
    let function = |name: &str, comment: &str| format!("fn {name}(n: u8) -> bool {{ n > 9 }} {comment}\n");
    let original = function("original", "// accept");
    assert_acceptance_after_edit(&original, &format!("mod moved {{\n{}}}", function("renamed", "// accept")));
    assert_acceptance_after_edit(&original, &(function("copy", "") + &original));
    assert_acceptance_after_edit(&(function("copy", "") + &original), &function("copy", ""));
    assert_acceptance_after_edit(&original, &function("other", "").replace("u8", "u16"));
}

#[test]
fn an_acceptance_follows_renamed_variables_but_not_swapped_ones_or_another_field() {
    let original = "fn original(a: P, b: u8) -> bool { let x = a.x; x > b } // accept\n";
    assert_acceptance_after_edit(original, "fn renamed(p: P, max: u8) -> bool { let n = p.x; n > max } // accept\n");
    assert_acceptance_after_edit(original, "fn renamed(p: P, max: u8) -> bool { let n = p.x; max > n }\n");
    assert_acceptance_after_edit(original, "fn renamed(a: P, b: u8) -> bool { let y = a.y; y > b }\n");
}

#[test]
fn an_acceptance_without_a_fingerprint_holds_but_not_for_an_inserted_duplicate() {
    let source = "pub fn f(n: u8) -> u8 {\n    if n > 9 { return 1; }\n    0\n}\n";
    let project = Project::from_library(source);
    let listed = project.run_tool(&["list", "--json"]).parse_json();
    let id = &find_mutant(&listed, ">", ">=")["id"];
    project.write_file(FILE, format!("format = 1\nmutants = [{{ id = {id}, file = 'src/lib.rs', reason = 'old' }}]\n"));
    project.commit_all("start");
    project.run_tool(&["--operators", "boundary"]).assert_exit_code(0);

    project.write_file("src/lib.rs", source.replace("    if", "    if n % 2 == 0 && n > 9 { return 2; }\n    if"));
    let review = || project.run_tool(&["--operators", "boundary", "--since", "main"]);
    review().assert_exit_code(2);
    project.run_tool(&["accept", "--all"]).assert_exit_code(0);
    review().assert_exit_code(0);
}
