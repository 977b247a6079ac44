//! Two tests for each file in `testdata/cases`: `GROUP::NAME` checks the tool's run against the
//! case, and the ignored `audit::GROUP::NAME` checks its verdicts against plain `cargo test`.

mod audit;
mod case;
mod check;
mod header;
#[allow(dead_code, reason = "shared with the `cli` tests")]
#[path = "../cli/processes.rs"]
mod processes;
#[allow(dead_code, reason = "shared with the `cli` tests")]
#[path = "../cli/support.rs"]
mod support;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use header::Header;

fn main() -> ExitCode {
    if std::env::var_os(audit::RUSTC_WRAPPER_VARIABLE).is_some() {
        return audit::run_rustc_with_capped_lints();
    }
    let directory = support::get_repository_root().join("testdata/cases");
    let entries = walkdir::WalkDir::new(&directory).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().path().to_owned());
    let case_paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "txt"));
    let trials: Vec<_> = case_paths.flat_map(|path| create_trials(&directory, &path)).collect();
    assert!(!trials.is_empty(), "no case files in {}", directory.display());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn create_trials(directory: &Path, path: &Path) -> Vec<Trial> {
    let stem = path.strip_prefix(directory).unwrap().with_extension("");
    let name = stem.to_str().unwrap().replace(['/', '\\'], "::").replace('-', "_");
    let text = fs::read_to_string(path).unwrap();
    let header = Header::parse_case(&text);
    let requirements = header.list_requirements(&text);
    if !requirements.iter().all(|requirement| requirement.matches_platform()) {
        return Vec::new();
    }
    let create_trial = |name: String, run_case: fn(&str)| {
        let text = text.clone();
        Trial::test(name, move || {
            run_case(&text);
            Ok(())
        })
    };
    let needs_installation = requirements.iter().any(|requirement| requirement.needs_installation());
    let mut trials = vec![create_trial(name.clone(), check::check_case).with_ignored_flag(needs_installation)];
    if header.needs_sampled_audit() {
        trials.push(create_trial(format!("audit::{name}"), check::audit_case).with_ignored_flag(true));
    }
    trials
}
