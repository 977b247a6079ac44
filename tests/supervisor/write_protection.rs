use std::fs;
use std::process::Command;

use camino::Utf8Path;
use cargo_mutate::model::resources::ProcessStatus;
use cargo_mutate::process::{CommandSpec, WriteProtection};

use crate::support::{run_command, spawn_supervisor};

#[test]
fn read_only_mount_refuses_writes_to_the_project_only() {
    if !Command::new("unshare").args(["-rm", "true"]).status().is_ok_and(|status| status.success()) {
        return eprintln!("skipped, as this system permits no mount namespace");
    }
    let directory = tempfile::tempdir().unwrap();
    let root = Utf8Path::from_path(directory.path()).unwrap();
    fs::create_dir_all(root.join("project/cargo-home")).unwrap();
    fs::write(root.join("project/lib.rs"), "original").unwrap();
    let mut supervisor = spawn_supervisor(&WriteProtection {
        read_only_directories: vec![root.join("project")],
        writable_directories: vec![root.join("project/cargo-home")],
        is_relaxed: false,
    });
    for (script, expected) in [
        ("echo changed >> project/lib.rs", ProcessStatus::Failed),
        ("truncate -s 0 project/lib.rs", ProcessStatus::Failed),
        ("chmod 0 project/lib.rs", ProcessStatus::Failed),
        ("rm project/lib.rs", ProcessStatus::Failed),
        ("ln project/lib.rs hard-link", ProcessStatus::Failed),
        ("mv project moved", ProcessStatus::Failed),
        ("mkdir project/new", ProcessStatus::Failed),
        ("cp project/lib.rs project/cargo-home/file", ProcessStatus::Passed),
        ("mkdir sibling && echo text > sibling/file && mv sibling/file file", ProcessStatus::Passed),
    ] {
        let mut command = CommandSpec::new("sh", root);
        command.add_args(["-c", script]);
        assert_eq!(run_command(&mut supervisor, command).status, expected, "{script}");
    }
    assert_eq!(fs::read_to_string(root.join("project/lib.rs")).unwrap(), "original");
    // The mount is private to the supervisor.
    fs::write(root.join("project/lib.rs"), "edited").unwrap();
}
