use std::time::Duration;

use camino::Utf8Path;
use cargo_mutate::model::resources::{ExceededLimit, LoopWatch, ProcessStatus, ResourceLimits};
use cargo_mutate::process::{CommandSpec, Job, WriteProtection};

use crate::support::{compile_program, create_limits, spawn_supervisor};

/// Runs each loop of `testdata/programs/loops.rs` that is named, both unoptimised and optimised.
fn assert_statuses(expectations: &[(&[&str], ProcessStatus)]) {
    let (mut supervisor, mut mismatches) = (spawn_supervisor(&WriteProtection::default()), Vec::new());
    for optimisation in ["-Copt-level=0", "-Copt-level=3"] {
        let directory = tempfile::tempdir().unwrap();
        let path = Utf8Path::from_path(directory.path()).unwrap();
        compile_program("testdata/programs/loops.rs", path, &[optimisation]);
        for (name, expected) in
            expectations.iter().flat_map(|(names, status)| names.iter().map(|name| (*name, *status)))
        {
            let mut command = CommandSpec::new(path.join("loops"), path);
            command.add_args([name]);
            let full_cpu_limit = Duration::from_secs(3);
            let loops = Some(LoopWatch { prove_after: Duration::from_millis(2), full_cpu_limit });
            let job = Job { command, limits: ResourceLimits { loops, output: 64 << 20, ..create_limits() } };
            let status = supervisor.run_job(job, &|| false).unwrap().status;
            if status != expected {
                mismatches.push(format!("{name} with {optimisation}: {status:?}, expected {expected:?}"));
            }
        }
    }
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn loops_that_cannot_finish_are_ended_early() {
    let emulated_loops = [
        "counts",
        "counts_to_distant_end",
        "counts_away_from_end",
        "counts_atomically",
        "hashes",
        "probes_full_table",
        "counts_in_outer_loop",
        "collects_integers",
        "collects_strings",
        "counts_in_map",
        "repeats_last_element",
        "prints",
        "appends_text",
        "counts_beside_waiting_thread",
        "counts_in_child",
    ];
    let infinite_loop = ProcessStatus::Exceeded(ExceededLimit::InfiniteLoop);
    assert_statuses(&[
        (&["spins", "spins_on_float", "cycles"], infinite_loop),
        (if cfg!(target_arch = "x86_64") { &emulated_loops } else { &[] }, infinite_loop),
        (&["deadlocks"], ProcessStatus::Exceeded(ExceededLimit::Deadlock)),
    ]);
}

#[test]
fn similar_loops_that_finish_are_not_ended() {
    let passing_loops = [
        "reaches_end",
        "reaches_high_bit",
        "reaches_remainder",
        "reaches_square",
        "reaches_float",
        "reaches_mask",
        "wraps_around",
        "changes_sign",
        "carries_into_high_word",
        "overflows_and_is_caught",
        "accumulates_sum",
        "finds_hash",
        "scans_memory",
        "overwrites_condition",
        "fills_vector",
        "increments_last_element",
        "reaches_capacity",
        "fills_map",
        "exhausts_address_space",
        "nests_loops",
        "recurses",
        "prints_finitely",
        "polls_clock",
        "is_ended_by_thread",
        "is_ended_by_signal",
        "is_abandoned_after_timeout",
        "is_killed_by_parent",
        "ends_in_child",
    ];
    assert_statuses(&[(&passing_loops, ProcessStatus::Passed), (&["overflows_stack"], ProcessStatus::Failed)]);
}
