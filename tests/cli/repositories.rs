//! Tests may run git, and whatever they do with it stays in the sandbox.

use crate::support::Project;

const BOUNDARIES: [&str; 2] = ["--operators", "boundary"];

/// A library whose test runs each of these git commands.
fn create_git_test_project(commands: &[&str]) -> String {
    format!(
        "pub fn over(n: u32) -> bool {{ n > 2 }}\n#[test]\nfn two() {{\n    for words in {commands:?} {{\n        \
         assert!(std::process::Command::new(\"git\").args(words.split(' ')).status().unwrap().success());\n    \
         }}\n    assert!(!over(2));\n}}\n"
    )
}

#[test]
fn a_commit_stays_in_the_sandbox() {
    let project = Project::from_library(&create_git_test_project(&["commit --allow-empty -m junk"]));
    project.commit_all("start");
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    assert_eq!(project.run_git(&["log", "--format=%s"]), "start\n");
}

#[test]
fn a_commit_in_a_linked_worktree_stays_in_the_sandbox() {
    let project =
        Project::from_library(&create_git_test_project(&["describe --always --dirty", "commit --allow-empty -m junk"]));
    project.commit_all("start");
    project.run_git(&["worktree", "add", "-q", "../linked"]);
    project.run_tool(&["--operators", "boundary", "--manifest-path", "../linked/Cargo.toml"]).assert_exit_code(0);
    assert_eq!(project.run_git(&["log", "--all", "--format=%s"]), "start\n");
}

#[test]
fn a_reset_in_a_submodule_keeps_the_users_edits() {
    let project = Project::from_library(&create_git_test_project(&["submodule status", "-C data reset --hard"]));
    project.write_file("data/notes.txt", "committed");
    for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "start"]] {
        project.run_git(&[&["-C", "data"], args].concat());
    }
    project.write_file(".gitmodules", "[submodule \"data\"]\npath = data\nurl = ./data\n");
    project.commit_all("start");
    project.run_git(&["submodule", "absorbgitdirs"]);
    project.write_file("data/notes.txt", "edited");
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    assert_eq!(project.read_file("data/notes.txt"), "edited");
}

#[test]
fn a_split_index_can_be_read() {
    let project = Project::from_library(&create_git_test_project(&["status"]));
    project.commit_all("start");
    project.run_git(&["update-index", "--split-index"]);
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
}
