//! Which mutants `--in-diff` and `--since` select.

use std::collections::BTreeSet;
use std::fs::{self, File};

use crate::support::{Project, Run, create_manifest, get_mutants};

const BEFORE: &str = "pub fn old(n: u32) -> bool {\n    n > 1\n}\n\npub fn new(n: u32) -> bool {\n    n > 10\n}\n";

/// `file:line` of each selected mutant, or the function's name for a `body` mutant.
#[track_caller]
fn list_mutant_locations(listed: Run) -> Vec<String> {
    let listed = listed.assert_exit_code(0).parse_json();
    let format_location = |mutant: &serde_json::Value| match mutant["operator"].as_str() {
        Some("body") => mutant["function"].as_str().unwrap().to_owned(),
        _ => format!("{}:{}", mutant["file"].as_str().unwrap(), mutant["line"]),
    };
    get_mutants(&listed).iter().map(format_location).collect::<BTreeSet<_>>().into_iter().collect()
}

#[track_caller]
fn list_locations_since(project: &Project, reference: &str) -> Vec<String> {
    list_mutant_locations(project.run_tool(&["list", "--json", "--since", reference]))
}

fn list_in_diff(project: &Project, diff: impl AsRef<[u8]>) -> Run {
    fs::write(project.get_sibling_path("change.diff"), diff).unwrap();
    Run::from_command(
        project
            .create_tool_command(&["list", "--json", "--in-diff", "-"])
            .stdin(File::open(project.get_sibling_path("change.diff")).unwrap()),
    )
}

fn create_changed_project(before: &str, after: &str) -> Project {
    let project = Project::from_library(before);
    project.commit_all("start");
    project.write_file("src/lib.rs", after);
    project
}

fn create_default_changed_project() -> Project {
    create_changed_project(BEFORE, &BEFORE.replace("10", "20"))
}

#[track_caller]
fn assert_selected_locations(before: &str, after: &str, expected: &[&str]) {
    let project = create_changed_project(before, after);
    assert_eq!(list_locations_since(&project, "HEAD"), expected);
    assert_eq!(list_mutant_locations(list_in_diff(&project, project.run_git(&["diff", "-U0"]))), expected);
}

#[test]
fn comments_spacing_and_line_endings_select_nothing() {
    assert_selected_locations(BEFORE, &BEFORE.replace("n > 10", "// Why.\n    n /* so */>10 // Ten."), &[]);
    assert_selected_locations(BEFORE, &BEFORE.replace("pub fn new", "/// Documented.\n/** Twice. */\npub fn new"), &[]);
    assert_selected_locations(BEFORE, &format!("\u{feff}{}", BEFORE.replace('\n', "\r\n")), &[]);
}

const UNFORMATTED: &str = r#"
pub fn sum<T>(items: &[u32], first_of_the_limits: u32, second_of_the_limits: u32, _: T) -> u32 where T: Copy {
    use std::ops::{Sub, Add};
    use std::cmp::{max};
    let list = vec!(1, 2,);
    for item in items { if *item > 3 { continue } }
    let total: u32 = items.iter().map(|item| { item + 1 }).map(|item| max(item.add(first_of_the_limits), second_of_the_limits.sub(list[0])) + first_of_the_limits * second_of_the_limits).sum();;
    match total {
        | 0 => { ((total + 1)) * 2 },
        1 => return first_of_the_limits + second_of_the_limits + first_of_the_limits + second_of_the_limits,
        _ => { let twice = total * 2; twice - 1 },
    }
}

pub fn other(n: u32) -> bool { n > 10 }
"#;

#[test]
fn rustfmt_selects_nothing_and_hides_nothing() {
    let project = create_changed_project(UNFORMATTED, UNFORMATTED);
    Run::from_command(project.create_program_command("rustfmt").args(["--edition", "2024", "src/lib.rs"]))
        .assert_exit_code(0);
    let formatted = project.read_file("src/lib.rs");
    assert!(formatted.lines().count() > 30, "{formatted}");
    assert_selected_locations(UNFORMATTED, &formatted, &[]);
    let line = format!("src/lib.rs:{}", formatted.lines().count() - 1);
    assert_selected_locations(UNFORMATTED, &formatted.replace("n > 10", "n > 11"), &["other", &line]);
}

#[test]
fn what_looks_like_a_comment_or_spacing_inside_a_string_is_a_change() {
    let before = "pub fn f(n: usize) -> bool {\n    n > \"a\n    // b\n    c\".len()\n}\n";
    assert_selected_locations(before, &before.replace("// b", "// d"), &["f", "src/lib.rs:2"]);
    assert_selected_locations(before, &before.replace("    c", "  c"), &["f", "src/lib.rs:2"]);
}

#[test]
fn a_change_on_any_line_of_an_expression_selects_its_operator() {
    let before = "pub fn f(a: u8, b: u8, c: u8) -> u8 {\n    let d = c + 1;\n    a\n        + b\n        + d\n}\n";
    assert_selected_locations(before, &before.replace("    a\n", "    b\n"), &["f", "src/lib.rs:4", "src/lib.rs:5"]);
    assert_selected_locations(before, &before.replace("        + b\n", ""), &["f", "src/lib.rs:4"]);
}

#[test]
fn a_deletion_selects_what_lost_it_and_no_neighbour() {
    let before = "pub fn f(v: &mut Vec<u8>) {\n    v.push(1);\n    v.push(2);\n    v.push(3 + 4);\n}\n";
    assert_selected_locations(before, &before.replace("    v.push(2);\n", ""), &["f"]);
    assert_selected_locations(before, &before.replace(" + 4", ""), &["f", "src/lib.rs:4"]);
    assert_selected_locations(
        &format!("{BEFORE}\n{before}\n{}", before.replace("fn f", "fn g")),
        &format!("{BEFORE}\n{before}"),
        &[],
    );
}

#[test]
fn the_lines_selected_from_random_edits_are_the_lines_edited() {
    let project = Project::from_library("");
    for seed in 0..25 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut before, mut after, mut expected) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut numbers = 100..;
        let mut statement = || format!("    *total += {};", numbers.next().unwrap());
        for function in 0..random.usize(1..8) {
            let signature = format!("pub fn f{function}(total: &mut u32) {{\n    let _ = total;");
            before.push(signature.clone());
            after.extend(signature.lines().map(str::to_owned));
            for _ in 0..random.usize(1..8) {
                let line = statement();
                before.push(line.clone());
                let edit = random.usize(..12);
                match edit {
                    0 => after.push(statement()),
                    1 => after.extend([line, statement()]),
                    2 => {}
                    3 => after.extend(["    // A remark.".to_owned(), format!("\t{line} // Another.")]),
                    _ => after.push(line),
                }
                expected.extend((edit <= 1).then(|| format!("src/lib.rs:{}", after.len())));
                expected.extend((edit <= 2).then(|| format!("f{function}")));
            }
            before.push("}".to_owned());
            after.push("}".to_owned());
        }
        let ending = if random.bool() { "\n" } else { "\r\n" };
        project.write_file("src/lib.rs", before.join(ending));
        project.commit_all("before");
        project.write_file("src/lib.rs", after.join(ending));
        let flag = ["-U0", "-U1", "--patience", "--no-prefix", "--color=always"][seed as usize % 5];
        let expected = Vec::from_iter(expected);
        assert_eq!(
            list_mutant_locations(list_in_diff(&project, project.run_git(&["diff", flag]))),
            expected,
            "seed {seed}"
        );
        assert_eq!(list_locations_since(&project, "HEAD"), expected, "seed {seed}");
    }
}

#[test]
fn a_diff_selects_the_same_however_it_was_made_or_saved() {
    let project = create_default_changed_project();
    let plain = project.run_git(&["diff"]);
    let mut diffs: Vec<Vec<u8>> = vec![
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "  \n").into(),
        format!("\u{feff}{plain}").into(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        plain.trim_end().replace("\n \n", "\n\n").into(),
        plain[plain.find("--- ").unwrap()..].replace("lib.rs\n", "lib.rs\t2020-01-01 00:00:00\n").into(),
        project.run_git(&["-c", "diff.mnemonicPrefix=true", "diff"]).into(),
        project.run_git(&["diff", "--src-prefix=one/two/", "--dst-prefix=three/four/"]).into(),
        project.run_git(&["diff", "--src-prefix=old_", "--dst-prefix=new_"]).into(),
    ];
    project.write_file("logo.png", b"\0\x01");
    project.write_file("说 明.txt", b"caf\xe9\n");
    project.commit_all("Change\n\n--- a line like a header\n");
    diffs.push(project.run_git(&["format-patch", "--stdout", "-1"]).into());
    diffs.push(project.run_git(&["show", "--binary"]).into());
    for diff in diffs {
        assert_eq!(
            list_mutant_locations(list_in_diff(&project, &diff)),
            ["new", "src/lib.rs:6"],
            "{}",
            String::from_utf8_lossy(&diff)
        );
    }
}

#[test]
fn a_series_is_followed_through_edits_renames_and_deletions() {
    let project = Project::new(&[("src/lib.rs", "mod a;\nmod gone;\n"), ("src/a.rs", BEFORE), ("src/gone.rs", "")]);
    project.commit_all("start");
    project.write_file("src/a.rs", BEFORE.replace("10", "20"));
    project.write_file("src/gone.rs", "fn f() {}\n");
    project.commit_all("edit");
    project.run_git(&["mv", "src/a.rs", "src/é b.rs"]);
    project.run_git(&["rm", "-q", "src/gone.rs"]);
    project.write_file("src/lib.rs", "#[path = \"é b.rs\"]\nmod a;\n");
    project.commit_all("rename");
    project.write_file("src/é b.rs", format!("// Moved down.\n{}", BEFORE.replace("10", "30")));
    project.commit_all("edit again");
    let expected = list_locations_since(&project, "HEAD~3");
    assert!(
        matches!(&expected[..], [function, line] if function.ends_with("new") && line == "src/é b.rs:7"),
        "{expected:?}"
    );
    assert_eq!(
        list_mutant_locations(list_in_diff(&project, project.run_git(&["format-patch", "--stdout", "-3"]))),
        expected
    );
    assert_eq!(list_mutant_locations(list_in_diff(&project, project.run_git(&["log", "-p", "-3"]))), expected);
}

#[test]
fn a_workspace_below_the_root_is_not_confused_with_a_crate_above_it() {
    let inner = create_manifest("inner", "2021") + "[workspace]\n";
    let project = Project::new(&[("src/lib.rs", BEFORE), ("in/Cargo.toml", &inner), ("in/src/lib.rs", BEFORE)]);
    project.commit_all("start");
    project.write_file("src/lib.rs", BEFORE.replace("n > 1\n", "n > 2\n"));
    project.write_file("in/src/lib.rs", BEFORE.replace("10", "20"));
    let list = |flags: [&str; 2]| {
        list_mutant_locations(Run::from_command(
            project.create_tool_command(&["list", "--json"]).args(flags).current_dir(project.get_path("in")),
        ))
    };
    assert_eq!(list(["--since", "HEAD"]), ["new", "src/lib.rs:6"]);
    for diff in [project.run_git(&["diff"]), project.run_git(&["-C", "in", "diff", "--relative"])] {
        project.write_file("change.diff", diff);
        assert_eq!(list(["--in-diff", "../change.diff"]), ["new", "src/lib.rs:6"]);
    }
}

#[test]
fn a_diff_adds_the_members_that_it_changes() {
    let root = create_manifest("root", "2021") + "[workspace]\nmembers = [\"a\"]\n";
    let member = create_manifest("a", "2021");
    let project = Project::new(&[
        ("Cargo.toml", &root),
        ("src/lib.rs", BEFORE),
        ("a/Cargo.toml", &member),
        ("a/src/lib.rs", BEFORE),
    ]);
    project.commit_all("start");
    project.write_file("a/src/lib.rs", BEFORE.replace("10", "20"));
    assert_eq!(list_locations_since(&project, "HEAD"), ["a/src/lib.rs:6", "new"]);
}

#[test]
fn an_empty_diff_passes_with_a_report_and_no_build() {
    let project = Project::new(&[("src/lib.rs", BEFORE), ("build.rs", "does not compile"), ("empty.diff", "")]);
    project.run_tool(&["--in-diff", "empty.diff"]).assert_exit_code(0);
    assert_eq!(project.read_report()["status"], "complete");
    assert!(get_mutants(&project.read_report()).is_empty());
}

#[test]
fn text_that_is_not_a_whole_diff_exits_6() {
    let project = create_default_changed_project();
    let plain = project.run_git(&["diff"]);
    let truncated = plain[..plain.find("+    n").unwrap()].to_owned();
    for text in [
        plain.replace('\n', "\r"),
        plain[..plain.find("@@").unwrap()].to_owned(),
        BEFORE.to_owned(),
        project.run_git(&["diff", "--stat"]),
        project.run_git(&["diff", "--word-diff"]),
        truncated,
    ] {
        list_in_diff(&project, text).assert_exit_code(6).assert_output_contains("not a unified diff");
    }
}

#[test]
fn a_diff_of_another_tree_exits_5_and_names_the_file() {
    let project = create_default_changed_project();
    list_in_diff(&project, project.run_git(&["diff", "-R"]))
        .assert_exit_code(5)
        .assert_output_contains("line 6 of")
        .assert_output_contains("src/lib.rs");
    list_in_diff(&project, project.run_git(&["diff"]).replace("lib.rs", "other.rs"))
        .assert_exit_code(5)
        .assert_output_contains("src/other.rs");
}

#[test]
fn since_counts_from_the_merge_base_and_takes_untracked_files() {
    let project = Project::from_library(&format!("{BEFORE}mod fresh;\n"));
    project.commit_all("start");
    project.run_git(&["branch", "topic"]);
    project.write_file("src/lib.rs", BEFORE.replace("n > 1\n", "n > 2\n"));
    project.commit_all("main moves on");
    project.run_git(&["switch", "-q", "topic"]);
    project.write_file("src/fresh.rs", "const LIMIT: u8 = 3;\n");
    assert_eq!(list_locations_since(&project, "main"), ["src/fresh.rs:1"]);
}

#[test]
fn since_ignores_the_users_git_settings_and_leaves_the_index_alone() {
    let project = create_default_changed_project();
    let settings = "[diff]\nexternal = false\nnoprefix = true\nrelative = true\norderFile = /dev/null\n\
                    [diff \"odd\"]\ntextconv = false\nbinary = true\n[color]\nui = always\n";
    project.write_file(".git/config", project.read_file(".git/config") + settings);
    project.write_file(".git/info/attributes", "*.rs diff=odd\n");
    // A file that was only touched is what makes `git diff` refresh the index.
    File::options()
        .write(true)
        .open(project.get_path("Cargo.toml"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    let index = fs::read(project.get_path(".git/index")).unwrap();
    assert_eq!(list_locations_since(&project, "main"), ["new", "src/lib.rs:6"]);
    assert_eq!(fs::read(project.get_path(".git/index")).unwrap(), index);
}

#[test]
fn a_reference_that_starts_with_a_dash_is_a_reference() {
    let project = create_default_changed_project();
    project
        .run_tool(&["list", "--since=--output=written"])
        .assert_exit_code(1)
        .assert_output_contains("no commit named `--output=written`");
    assert!(!project.get_path("written").exists());
    project.run_git(&["update-ref", "refs/heads/-odd", "HEAD"]);
    assert_eq!(list_mutant_locations(project.run_tool(&["list", "--json", "--since=-odd"])), ["new", "src/lib.rs:6"]);
}

#[test]
fn a_shallow_clone_is_told_a_fix_that_works() {
    let project = create_default_changed_project();
    project.run_git(&["switch", "-qc", "topic"]);
    project.commit_all("edit");
    project.run_git(&["clone", "-q", "--no-local", "--depth=1", ".", "../clone"]);
    let clone = project.get_sibling_path("clone");
    let list = || {
        Run::from_command(
            project.create_tool_command(&["list", "--json", "--since", "origin/main"]).current_dir(&clone),
        )
    };
    list()
        .assert_exit_code(1)
        .assert_output_contains("fetch-depth: 0")
        .assert_output_contains("git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'");
    project.run_git(&["-C", "../clone", "fetch", "--unshallow", "origin", "+refs/heads/*:refs/remotes/origin/*"]);
    assert_eq!(list_mutant_locations(list()), ["new", "src/lib.rs:6"]);
}

#[test]
fn since_looks_into_a_submodule_that_holds_a_member() {
    let member = create_manifest("a", "2021");
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"a\"]\n"),
        ("a/Cargo.toml", &member),
        ("a/src/lib.rs", BEFORE),
    ]);
    for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "start"]] {
        project.run_git(&[&["-C", "a"], args].concat());
    }
    project.write_file(".gitmodules", "[submodule \"a\"]\npath = a\nurl = ./a\nignore = all\n");
    project.run_git(&["init", "-q", "-b", "main"]);
    project.run_git(&["add", "--force", "a"]);
    project.commit_all("start");
    project.write_file("a/src/lib.rs", BEFORE.replace("10", "20"));
    assert_eq!(list_locations_since(&project, "HEAD"), ["a/src/lib.rs:6", "new"]);
}

#[test]
fn a_diff_that_only_logs_a_submodules_commits_selects_nothing() {
    let project = Project::from_library(BEFORE);
    project.write_file("change.diff", "Submodule sub 1111111..2222222:\n  > Newer\n  < Older\n");
    project
        .run_tool(&["--in-diff", "change.diff"])
        .assert_exit_code(0)
        .assert_output_contains("no mutant was selected");
}

#[test]
fn a_changed_module_is_selected_whatever_its_extension_or_directory() {
    let root = create_manifest("root", "2021") + "[workspace]\nmembers = [\"a\"]\n";
    let project = Project::new(&[
        ("Cargo.toml", &root),
        ("src/lib.rs", "include!(\"items.in\");"),
        ("src/items.in", BEFORE),
        ("a/Cargo.toml", &create_manifest("a", "2021")),
        ("a/src/lib.rs", "#[path = \"../../shared/rules.rs\"] mod rules;"),
        ("shared/rules.rs", BEFORE),
    ]);
    project.commit_all("start");
    for path in ["src/items.in", "shared/rules.rs"] {
        project.write_file(path, BEFORE.replace("10", "20"));
    }
    let expected = ["new", "shared/rules.rs:6", "src/items.in:6"];
    assert_eq!(list_locations_since(&project, "HEAD"), expected);
    assert_eq!(list_mutant_locations(list_in_diff(&project, project.run_git(&["diff"]))), expected);
}
