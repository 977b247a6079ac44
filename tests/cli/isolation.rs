//! What a sandbox contains, and what a run leaves behind.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::{Project, Run, create_manifest, find_mutant};

const BOUNDARIES: [&str; 2] = ["--operators", "boundary"];
const SECRET: &str = "dummy-token-5e0b71";

/// A library with one boundary mutant, and a test with this `body`.
fn create_source(body: &str) -> String {
    format!("pub fn exceeds_limit(count: usize) -> bool {{ count > 2 }}\n#[test]\nfn checks_limit() {{ {body} }}\n")
}

/// Outside the project's own files: in its target directory, and in the cache directory.
fn list_secret_copies(project: &Project) -> Vec<PathBuf> {
    let entries = [project.get_path("target"), project.get_sibling_path("cache")].into_iter().flat_map(WalkDir::new);
    let has_secret = |bytes: Vec<u8>| memchr::memmem::find(&bytes, SECRET.as_bytes()).is_some();
    let files = entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    files.filter(|path| fs::read(path).is_ok_and(has_secret)).collect()
}

#[test]
fn failed_baseline_leaves_no_secret() {
    let body = r#"let text = std::fs::read_to_string(".env.production").unwrap();
        std::fs::write(std::env::current_exe().unwrap().with_file_name("settings"), &text).unwrap();
        std::fs::write("target/settings", &text).unwrap();
        panic!("{}", &text[12..]);"#;
    let project = Project::from_library(&create_source(body));
    project.write_file(".env.production", format!("API_TOKEN={SECRET}\n"));
    project.run_tool(&BOUNDARIES).assert_exit_code(4).assert_output_excludes(&SECRET[6..]);
    assert_eq!(list_secret_copies(&project), [] as [&Path; 0]);
}

#[cfg(unix)]
#[test]
fn signals_leave_no_secret() {
    use std::os::unix::process::CommandExt;
    use std::time::Duration;

    use nix::sys::signal::{Signal, killpg};

    let body = r#"std::fs::copy(".env", "target/settings").unwrap();
        std::fs::write(std::env::var("STARTED").unwrap(), "").unwrap();
        std::thread::sleep(std::time::Duration::from_secs(600));"#;
    let project = Project::from_library(&create_source(body));
    project.write_file(".env", format!("API_TOKEN={SECRET}\n"));
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let marker = project.get_sibling_path(signal.as_str());
        let mut command = project.create_tool_command(&BOUNDARIES);
        let mut tool = crate::processes::SpawnedCommand::new(command.env("STARTED", &marker).process_group(0));
        tool.wait_until(|| marker.exists());
        assert!(!list_secret_copies(&project).is_empty());
        killpg(nix::unistd::Pid::from_raw(tool.child.id() as i32), signal).unwrap();
        tool.wait_for_exit();
        tool.list_leaked_processes(Duration::from_secs(20));
        assert_eq!(list_secret_copies(&project), [] as [&Path; 0], "after {signal}");
    }
}

#[cfg(unix)]
#[test]
fn home_directory_in_the_project_is_mapped() {
    let body = r#"let home = std::path::PathBuf::from(std::env::var("HOME").unwrap());
        std::fs::write(home.join("history"), "changed").unwrap();
        assert!(!exceeds_limit(2));"#;
    let project = Project::new(&[("src/lib.rs", &create_source(body)), ("history", "original")]);
    let mut command = project.create_tool_command(&BOUNDARIES);
    command.env("CARGO_HOME", home::cargo_home().unwrap()).env("RUSTUP_HOME", home::rustup_home().unwrap());
    Run::from_command(command.env("HOME", &project.root)).assert_exit_code(0);
    assert_eq!(project.read_file("history"), "original");
}

/// Each test tolerates a missing file, so only the placeholders can show that it needs one.
#[test]
fn omitted_entries_are_copied_once_accessed() {
    let body = r#"let is_directory = |entry: &std::fs::DirEntry| entry.file_type().unwrap().is_dir();
        let corpus = std::fs::read_dir(".").unwrap().flatten().filter(is_directory).find(|it| it.file_name() == "corpus");
        let files = corpus.into_iter().flat_map(|it| std::fs::read_dir(it.path()).unwrap()).flatten();
        if files.filter(|it| it.file_type().unwrap().is_file()).count() == 1100
            && std::fs::read("samples/7").is_ok()
            && std::fs::read("../limits.txt").is_ok()
        {
            assert!(!exceeds_limit(2));
        }"#;
    let project = Project::from_library(&create_source(body));
    for (directory, index) in ["corpus", "samples"].into_iter().flat_map(|it| (0..1100).map(move |index| (it, index))) {
        project.write_file(format!("{directory}/{index}"), "");
    }
    project.write_file(project.get_sibling_path("limits.txt"), "2");
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    assert_eq!(find_mutant(&project.read_report(), ">", ">=")["outcome"], "killed");
}

#[test]
fn relocated_target_directory_provides_prebuilt_artifacts() {
    let body = r#"let directory = std::path::PathBuf::from(std::env::var("CARGO_TARGET_DIR").unwrap());
        assert!(!exceeds_limit(std::fs::read(directory.join("plugins/small.wasm")).unwrap().len()));
        std::fs::write(directory.join("plugins/small.wasm"), "changed").unwrap();"#;
    let project = Project::from_library(&create_source(body));
    let target_directory = project.get_sibling_path("shared-target");
    project.write_file(target_directory.join("plugins/small.wasm"), "ok");
    Run::from_command(project.create_tool_command(&BOUNDARIES).env("CARGO_TARGET_DIR", &target_directory))
        .assert_exit_code(0);
    assert_eq!(project.read_file(target_directory.join("plugins/small.wasm")), "ok");
}

/// As on a fresh CI machine: only the work directory is restored, and every other file is new.
#[test]
fn restored_work_directory_rebuilds_no_dependency() {
    let script = "use std::io::Write;\nfn main() { let log = std::env::var(\"LOG\").unwrap();\n\
                  writeln!(std::fs::File::options().create(true).append(true).open(log).unwrap(), \"built\").unwrap(); }";
    let manifest = create_manifest("subject", "2021") + "[dependencies]\nnative = { path = \"native\" }\n";
    let files = [
        ("Cargo.toml", &*manifest),
        ("src/lib.rs", &create_source("assert!(!exceeds_limit(2));")),
        ("native/Cargo.toml", &create_manifest("native", "2021")),
        ("native/src/lib.rs", ""),
        ("native/build.rs", script),
    ];
    let project = Project::new(&files);
    let run_tool = || {
        let mut command = project.create_tool_command(&BOUNDARIES);
        Run::from_command(command.env("LOG", project.get_sibling_path("log"))).assert_exit_code(0);
    };
    run_tool();
    let (work_directory, archive) = (project.get_path("target/mutate/work"), project.get_sibling_path("archive"));
    fs::rename(&work_directory, &archive).unwrap();
    for directory in [project.root.clone(), project.get_sibling_path("cache")] {
        let _ = fs::remove_dir_all(directory);
    }
    files.iter().for_each(|(path, text)| project.write_file(path, text));
    fs::create_dir_all(work_directory.parent().unwrap()).unwrap();
    fs::rename(archive, work_directory).unwrap();
    run_tool();
    assert_eq!(project.read_file(project.get_sibling_path("log")), "built\n");
}

#[cfg(unix)]
#[test]
fn old_cargo_is_refused() {
    let project = Project::from_library("");
    let cargo = project.get_sibling_path("cargo");
    project.write_file(&cargo, "#!/bin/sh\n[ \"$1\" = --version ] && echo 'cargo 1.70.0 (ec8a8a0ca 2023-04-25)'\n");
    fs::set_permissions(&cargo, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    Run::from_command(project.create_tool_command(&[]).env("CARGO", cargo))
        .assert_exit_code(1)
        .assert_output_contains("uses cargo 1.70.0, and `cargo mutate` needs Rust 1.71");
}

#[cfg(target_os = "linux")]
#[test]
fn unused_directory_is_copied_again_once_a_test_reads_it() {
    let project = Project::from_library(&create_source("assert!(!exceeds_limit(2));"));
    (0..60).for_each(|index| project.write_file(format!("tests/data/{index}"), "ok"));
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    let body = r#"if let Ok(bytes) = std::fs::read("tests/data/7") { assert!(!exceeds_limit(bytes.len())); }"#;
    project.write_file("src/lib.rs", create_source(body));
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
}

#[test]
fn large_artifacts_of_the_users_own_build_cause_no_restart() {
    let project = Project::new(&[
        ("src/lib.rs", &create_source("assert!(!exceeds_limit(2));")),
        ("src/main.rs", "fn main() {}\n"),
        ("tests/empty.rs", ""),
        ("target/debug/.cargo-lock", ""),
    ]);
    for name in ["subject", "libsubject.rlib", "other"] {
        project.write_file(format!("target/debug/{name}"), vec![0; 5 << 20]);
    }
    project.run_tool(&BOUNDARIES).assert_exit_code(0);
    assert!(!project.read_file(project.get_output_path("cargo-mutate-debug.log")).contains("starting again"));
}
