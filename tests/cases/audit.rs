//! Checks verdicts against plain `cargo test`, patch by patch. It shares no code with the tool.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

use crate::case::{Case, FileSnapshot};
use crate::processes::{HANG_TIMEOUT, SpawnedCommand};

/// When this variable is set, the test executable is cargo's rustc wrapper.
pub const RUSTC_WRAPPER_VARIABLE: &str = "CASE_AUDIT_RUSTC_WRAPPER";

/// Overrides how many mutants of each outcome are audited in addition to those with an expectation.
const SAMPLE_SIZE_VARIABLE: &str = "CASE_AUDIT_SAMPLE";

const VERDICTS: [&str; 4] = ["killed", "survived", "timeout", "unviable"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum TestOutcome {
    Passed,
    Failed,
    BuildFailed,
}

/// Caps lints in a wrapper, because `RUSTFLAGS` would replace the project's own flags.
pub fn run_rustc_with_capped_lints() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let status = Command::new(arguments.next().unwrap()).args(arguments).arg("--cap-lints=warn").status().unwrap();
    if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn has_verdict(mutant: &Value) -> bool {
    VERDICTS.iter().any(|verdict| mutant["outcome"] == *verdict)
}

/// The `annotated` mutants that have a verdict, and a deterministic sample of each outcome of the other `mutants`.
pub fn sample_mutants<'a>(mutants: &'a [Value], mut annotated: Vec<&'a Value>) -> Vec<&'a Value> {
    let sample_size = env::var(SAMPLE_SIZE_VARIABLE).map_or(1, |size| size.parse().unwrap());
    annotated.retain(|mutant| has_verdict(mutant));
    let mut others: Vec<_> = mutants.iter().filter(|mutant| !annotated.contains(mutant)).collect();
    // An id is a hash, so this order is unrelated to the source order.
    others.sort_by_key(|mutant| mutant["id"].as_str());
    for verdict in VERDICTS {
        annotated.extend(others.iter().filter(|mutant| mutant["outcome"] == verdict).take(sample_size));
    }
    annotated
}

pub fn audit_mutants(case: &Case, mutants: &[&Value]) {
    let initial_files = case.take_snapshot();
    let start_time = Instant::now();
    assert_eq!(run_cargo_test(case, HANG_TIMEOUT), TestOutcome::Passed, "the unmutated tests do not pass");
    let detection_timeout = Duration::from_secs(5) + 2 * start_time.elapsed();
    let (mut uncompilable_count, mut mismatches) = (0, Vec::new());
    for mutant in mutants {
        let expected = match mutant["outcome"].as_str().unwrap() {
            "survived" => TestOutcome::Passed,
            "unviable" => TestOutcome::BuildFailed,
            _ => TestOutcome::Failed,
        };
        restore_files(case, &initial_files);
        let (path, text) = case.get_patched_source(mutant);
        overwrite_file(&path, text.as_bytes());
        match run_cargo_test(case, if expected == TestOutcome::Failed { detection_timeout } else { HANG_TIMEOUT }) {
            actual if actual == expected => {}
            TestOutcome::BuildFailed if mutant["reason"] == "build" => {}
            // A switch can compile where the patch alone leaves a type undetermined, which hides no survivor.
            TestOutcome::BuildFailed => uncompilable_count += 1,
            actual => mismatches.push(format!("{actual:?} with cargo test: {mutant}")),
        }
    }
    assert!(mismatches.is_empty(), "of {} verdicts, these differ:\n{}", mutants.len(), mismatches.join("\n"));
    assert!(uncompilable_count <= (mutants.len() / 50).max(1), "{uncompilable_count} tested patches do not compile");
}

fn run_cargo_test(case: &Case, test_timeout: Duration) -> TestOutcome {
    let run_cargo = |arguments: &[&str], timeout| {
        let mut command = case.create_command("cargo");
        command.args(arguments).args(case.header.split_words("truth-args")).env("RUST_BACKTRACE", "0");
        command.env("RUSTC_WORKSPACE_WRAPPER", env::current_exe().unwrap()).env(RUSTC_WRAPPER_VARIABLE, "1");
        #[cfg(target_os = "linux")]
        #[allow(unsafe_code)]
        // SAFETY: `setrlimit` is a bare system call, which is safe between fork and exec.
        unsafe {
            use nix::sys::resource::{Resource, setrlimit};
            let limit_memory = || Ok(setrlimit(Resource::RLIMIT_DATA, 4 << 30, 4 << 30)?);
            std::os::unix::process::CommandExt::pre_exec(&mut command, limit_memory);
        }
        SpawnedCommand::new(&mut command).wait_with_timeout(timeout).is_some_and(|run| run.code == Some(0))
    };
    if !run_cargo(&["test", "--no-run"], HANG_TIMEOUT) {
        TestOutcome::BuildFailed
    } else if run_cargo(&["test"], test_timeout) {
        TestOutcome::Passed
    } else {
        TestOutcome::Failed
    }
}

/// Reverts a patch, and every change that the tests made to the project.
fn restore_files(case: &Case, initial_files: &FileSnapshot) {
    let current_files = case.take_snapshot();
    let is_new = |path: &Path| !initial_files.contains_key(path) && !path.ends_with("Cargo.lock");
    current_files.keys().filter(|path| is_new(path)).for_each(|path| fs::remove_file(path).unwrap());
    for (path, content) in initial_files.iter().filter(|(path, content)| current_files.get(*path) != Some(content)) {
        overwrite_file(path, content);
    }
}

fn overwrite_file(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if fs::write(path, content).is_err() {
        // The file is read-only.
        fs::remove_file(path).and_then(|()| fs::write(path, content)).unwrap();
    }
}
