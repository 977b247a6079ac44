//! Compares `--iterate` with a fresh run, after each of several random edits to a random crate.
//!
//! `GENERATED_EDITS=N` makes `N` edits in all, to as many crates as that takes.

use std::env;

use fastrand::Rng;
use serde_json::Value;

use crate::oracle::Oracle;
use crate::random_crate::RandomCrate;
use crate::support::{Project, get_mutants};

const MODULE_COUNT: usize = 4;
const EDITS_PER_CRATE: u64 = 3;
const FRESH_OUTPUT: &str = "../fresh";

#[test]
fn iterate_agrees_with_a_fresh_run_after_random_edits() {
    let read_variable = |name| env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let crate_count = read_variable("GENERATED_EDITS").map_or(1, |count| count.div_ceil(EDITS_PER_CRATE));
    let first_seed = read_variable("GENERATED_SEED").unwrap_or(0);
    let entries = Vec::from_iter((first_seed..first_seed + crate_count).flat_map(compare_edits));
    for outcome in ["killed", "survived"] {
        let count_entries = |is_reused: bool| {
            entries.iter().filter(|it| it["outcome"] == outcome && (it["carried"] == true) == is_reused).count()
        };
        let (reused_count, tested_count) = (count_entries(true), count_entries(false));
        println!("{outcome}: {reused_count} reused, {tested_count} tested");
        assert!(reused_count > 0 && tested_count > 0);
    }
}

/// Returns the entries of all runs with `--iterate`.
fn compare_edits(seed: u64) -> Vec<Value> {
    let (mut random_crate, random) =
        (RandomCrate::generate_crate(seed, MODULE_COUNT, false), &mut Rng::with_seed(seed));
    let (project, mut entries) = (Project::new(&[]), Vec::new());
    for edit_count in 0..=EDITS_PER_CRATE {
        let (modules, values) = Oracle::new(&random_crate.configuration).record_values(&random_crate.modules);
        for (path, text) in random_crate.render_files(&modules, Some(&values)) {
            project.write_file(path, text);
        }
        let run_tool = |flags: &[&str]| {
            let args = random_crate.list_tool_args();
            let run = project.run_tool(&Vec::from_iter(flags.iter().copied().chain(args.iter().map(String::as_str))));
            assert!(matches!(run.code, Some(0 | 2)), "seed {seed}, edit {edit_count}: {}", run.get_text());
        };
        run_tool(&["--iterate"]);
        if edit_count > 0 {
            run_tool(&["--output", FRESH_OUTPUT]);
            let (report, fresh) = (project.read_report(), project.read_json(format!("{FRESH_OUTPUT}/report.json")));
            assert_eq!(get_mutants(&report).len(), get_mutants(&fresh).len());
            for (entry, expected) in get_mutants(&report).iter().zip(get_mutants(&fresh)) {
                assert_eq!(
                    summarize_entry(entry),
                    summarize_entry(expected),
                    "seed {seed}, edit {edit_count}: {entry}"
                );
            }
            entries.extend_from_slice(get_mutants(&report));
        }
        random_crate.modules[random.usize(..MODULE_COUNT)].apply_random_edit(random);
    }
    entries
}

/// Whether a detected mutant is killed or times out can depend on the order of the tests.
fn summarize_entry(entry: &Value) -> [&Value; 3] {
    match entry["outcome"].as_str() {
        Some("killed" | "timeout") => [&entry["id"], &Value::Null, &Value::Null],
        _ => [&entry["id"], &entry["outcome"], &entry["reason"]],
    }
}
