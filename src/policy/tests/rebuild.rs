use std::rc::Rc;
use std::time::Duration;

use super::fake_project::{BLOCK, Behavior, FakeProject, FakeTest, SPIN, create_passing_build, fail_if, from_millis};
use crate::model::indexes::MutantIndex;
use crate::model::options::EngineChoice;
use crate::model::task::{BuildStatus, FailureKind, Task};
use crate::model::verdict::Engine;
use crate::policy::scheduler::get_rebuild_worker_count;

fn create_project(mutant_count: usize, test: FakeTest) -> FakeProject {
    FakeProject::new(mutant_count, vec![test]).with_all_rebuilt()
}

#[test]
fn rebuilt_kill_is_confirmed_like_a_switched_one() {
    let run = create_project(1, FakeTest::new("a", &[]).with_kills(&[0])).run_policy();
    let reruns = ["build m0", "m0 tests: fail", "m0 tests: fail", "m0 tests fresh: fail"];
    assert_eq!(run.list_tasks(), [&reruns[..], &["build unmutated", "unmutated tests: pass"]].concat());
    assert_eq!(run.list_outcomes(), ["killed"]);
    assert_eq!(run.list_events("phase"), ["build", "baseline", "rebuild", "check-kills"]);
}

#[test]
fn survivor_confirms_the_kills_before_it() {
    let run = create_project(2, FakeTest::new("a", &[]).with_kills(&[0])).run_policy();
    assert_eq!(run.list_tasks_with_prefix("build"), ["build m0", "build m1"]);
    assert_eq!(run.list_outcomes(), ["killed", "survived"]);
    assert!(run.verdicts[1].evidence.is_none());
    assert_eq!(run.list_events("rebuilds"), ["1", "2"]);
}

#[test]
fn control_run_covers_the_stages_up_to_the_killing_one() {
    let list_controls = |test_kills: &[usize], doctest_kills: &[usize]| {
        let project = create_project(1, FakeTest::new("a", &[]).with_kills(test_kills));
        project
            .with_doctest(FakeTest::new("doc", &[]).with_kills(doctest_kills))
            .run_policy()
            .list_tasks_with_prefix("unmutated")
            .join("; ")
    };
    assert_eq!(list_controls(&[0], &[]), "unmutated tests: pass");
    assert_eq!(list_controls(&[], &[0]), "unmutated tests: pass; unmutated doctests: pass");
}

#[test]
fn control_run_comes_after_ten_kills_and_a_minute() {
    let count_mutants_before_control = |build_seconds| {
        let mut project =
            create_project(40, FakeTest::new("a", &[]).with_behavior(|call| fail_if(call.mutant.is_some())));
        project.build = Rc::new(move |_, _| (create_passing_build().0, Duration::from_secs(build_seconds)));
        project.run_policy().list_tasks_with_prefix("build").iter().position(|task| *task == "build unmutated")
    };
    assert_eq!([count_mutants_before_control(15), count_mutants_before_control(3)], [Some(10), Some(21)]);
}

#[test]
fn each_worker_runs_the_last_control_of_its_own_kills() {
    let project = create_project(12, FakeTest::new("a", &[]).with_behavior(|call| fail_if(call.mutant.is_some())));
    let run = project.with_jobs(2).run_policy();
    assert_eq!(run.list_tasks_with_prefix("build unmutated").len(), 2);
    assert_eq!(run.list_tasks_with_prefix("m0")[2], "m0 tests exclusive fresh: fail");
    assert_eq!(run.list_outcomes(), ["killed"; 12]);
}

/// Uninstrumented, it exceeds the estimated limits, except in the first `failure_counts[mutant]` runs, which fail.
fn create_underestimated_project(failure_counts: &'static [usize]) -> FakeProject {
    let test = FakeTest::new("a", &[]).with_behavior(|call| match call.mutant {
        _ if call.is_instrumented => Behavior::Pass,
        Some(mutant) if call.repeat_count < failure_counts[mutant] => Behavior::Fail,
        _ => Behavior::Compute(from_millis(4_000)),
    });
    create_project(failure_counts.len(), test)
}

#[test]
fn failure_under_estimated_limits_stands_even_if_they_were_too_low() {
    assert_eq!(create_underestimated_project(&[3]).run_policy().list_outcomes(), ["killed"]);
}

#[test]
fn discarded_timeout_leaves_the_other_kills_open_to_a_downgrade() {
    let run = create_underestimated_project(&[3, 0, 1]).run_policy();
    assert_eq!(run.list_tasks_with_prefix("build m"), ["build m0", "build m1", "build m2", "build m1", "build m0"]);
    assert_eq!(run.list_outcomes(), ["survived"; 3]);
}

#[test]
fn estimate_does_not_replace_the_reference_baseline() {
    let mut project = create_underestimated_project(&[0]);
    project.settings.starts_with_reference = true;
    assert_eq!(project.run_policy().list_tasks_with_prefix("m0"), ["m0 tests: pass"]);
}

#[test]
fn timeout_under_estimated_limits_is_tested_again_if_they_were_too_low() {
    let run = create_underestimated_project(&[0]).run_policy();
    assert_eq!(run.list_tasks()[3..], ["build unmutated", "unmutated tests: pass", "build m0", "m0 tests: pass"]);
    assert_eq!(run.list_outcomes(), ["survived"]);
}

#[test]
fn timeout_under_estimated_limits_stands_once_the_tests_are_measured() {
    let run = create_project(3, FakeTest::new("a", &[]).with_effect(&[0, 1], SPIN)).run_policy();
    assert_eq!(run.list_tasks_with_prefix("build"), ["build m0", "build unmutated", "build m1", "build m2"]);
    assert_eq!(run.list_outcomes(), ["timeout/cpu", "timeout/cpu", "survived"]);
    assert_eq!(run.list_events("phase"), ["build", "baseline", "rebuild"]);
}

#[test]
fn limits_are_estimated_from_the_instrumented_baseline() {
    let get_limits = |doctests_include_tests| {
        let project = create_project(1, FakeTest::new("a", &[]).with_cpu(from_millis(999)));
        let mut project = project.with_doctest(FakeTest::new("doc", &[]).with_cpu(from_millis(1_999)));
        project.settings.doctests_include_tests = doctests_include_tests;
        let run = project.run_policy();
        let get_cpu_limit = |task: &Task| match task {
            Task::Build { limits, .. } => limits.cpu.as_secs(),
            Task::Test(test) => test.limits.cpu.as_secs(),
            _ => 0,
        };
        run.log[run.log.len() - 3..].iter().map(|logged| get_cpu_limit(&logged.task)).collect::<Vec<_>>()
    };
    assert_eq!([get_limits(false), get_limits(true)], [[20, 10, 27], [20, 10, 37]]);
}

#[test]
fn failure_of_merged_doctests_is_repeated_without_merging() {
    let doctest = FakeTest::new("doc", &[]).with_behavior(|call| match (call.mutant, call.merges_doctests) {
        (Some(_), true) => Behavior::FailWith(FailureKind::MergedDoctests),
        (_, false) => Behavior::Compute(from_millis(60_000)),
        (None, true) => Behavior::Pass,
    });
    let mut project = create_project(1, FakeTest::new("a", &[])).with_doctest(doctest);
    project.can_merge_doctests = true;
    let run = project.run_policy();
    assert_eq!(run.list_tasks()[2..4], ["m0 merged-doctests: fail", "m0 doctests: cpu 7.02s"]);
    assert_eq!(run.list_outcomes(), ["survived"]);
}

#[test]
fn compile_error_is_the_patch_s_only_once_some_build_has_passed() {
    let mut project = create_project(3, FakeTest::new("a", &[]));
    project.build = Rc::new(|mutant, _| match mutant {
        Some(0 | 1) => (BuildStatus::Rejected("type error".into()), from_millis(1)),
        Some(_) => (BuildStatus::TestsRejected("macro panicked".into()), from_millis(1)),
        None => create_passing_build(),
    });
    let run = project.run_policy();
    assert_eq!(run.list_tasks(), ["build m0", "build unmutated", "build m1", "build m2"]);
    assert_eq!(run.list_outcomes(), ["unviable", "unviable", "killed/build"]);
    assert_eq!(run.verdicts[2].output.as_deref(), Some("macro panicked"));
    assert_eq!(run.verdicts[2].engine, Some(Engine::Rebuild));

    project.build = Rc::new(|_, _| (BuildStatus::Rejected("type error".into()), from_millis(1)));
    let run = project.run_policy();
    assert!(run.format_error().starts_with("BaselineFailed"));
    assert_eq!(run.list_outcomes(), ["untested"; 3]);
}

#[test]
fn passing_patched_build_shows_that_the_code_builds() {
    let mut project = create_project(2, FakeTest::new("a", &[]));
    project.build = Rc::new(|mutant, _| {
        if mutant == Some(1) { (BuildStatus::Rejected("".into()), from_millis(1)) } else { create_passing_build() }
    });
    assert_eq!(project.run_policy().list_tasks_with_prefix("build"), ["build m0", "build m1"]);
}

#[test]
fn build_timeout_is_compared_with_an_unmutated_build() {
    let run_with_unmutated_build = |seconds| {
        let mut project = create_project(2, FakeTest::new("a", &[]));
        let get_seconds = move |mutant: Option<usize>| mutant.map_or(seconds, |mutant| [1, 30][mutant]);
        project.build = Rc::new(move |mutant, _| (create_passing_build().0, Duration::from_secs(get_seconds(mutant))));
        let run = project.run_policy();
        (run.list_tasks_with_prefix("build")[1..].join("; "), run.list_outcomes().remove(1))
    };
    assert_eq!(run_with_unmutated_build(1), ("build m1; build unmutated".into(), "timeout/build".into()));
    assert_eq!(run_with_unmutated_build(25), ("build m1; build unmutated; build m1".into(), "survived".into()));
}

#[test]
fn rebuild_engine_prepares_its_workers_and_skips_code_that_is_not_built() {
    let list_first_tasks = |mutant_count, engine| {
        let mut project =
            FakeProject::new(mutant_count, vec![FakeTest::new("a", &[])]).with_engine(engine).with_jobs(2);
        project.is_instrumentable = false;
        project.build = Rc::new(|_, _| (BuildStatus::Passed { not_built: [MutantIndex(0)].into() }, from_millis(1)));
        let run = project.run_policy();
        assert_eq!(run.list_outcomes()[0], "skipped/not-built");
        run.list_tasks_with_prefix("build unmutated").len()
    };
    assert_eq!([list_first_tasks(7, EngineChoice::Rebuild), list_first_tasks(8, EngineChoice::Rebuild)], [1, 3]);
    assert_eq!(list_first_tasks(8, EngineChoice::Switch), 1);
}

#[test]
fn few_mutants_get_few_rebuild_workers() {
    let counts = [(1, 1), (1, 99), (2, 6), (2, 7), (8, 3), (8, 8), (8, 25), (8, 99)]
        .map(|(jobs, mutants)| get_rebuild_worker_count(jobs, mutants));
    assert_eq!(counts, [1, 1, 1, 2, 2, 4, 5, 8]);
    assert!(
        create_project(6, FakeTest::new("a", &[])).with_jobs(2).run_policy().log.iter().all(|task| task.worker == 0)
    );
}

#[test]
fn exclusive_test_command_runs_alone() {
    let mut project = create_project(1, FakeTest::new("a", &[]));
    project.settings.is_test_command_exclusive = true;
    assert_eq!(project.run_policy().list_tasks(), ["build m0", "m0 tests exclusive: pass"]);
}

#[test]
fn failure_that_does_not_repeat_reopens_the_rebuilt_kills() {
    let test = FakeTest::new("a", &[])
        .with_behavior(|call| fail_if(call.mutant.is_some_and(|it| call.repeat_count < [3, 1][it])));
    let run = create_project(2, test).run_policy();
    assert_eq!(run.list_tasks_with_prefix("build"), ["build m0", "build m1", "build m0"]);
    assert_eq!(run.list_outcomes(), ["survived"; 2]);
}

#[test]
fn flaky_test_command_reopens_the_rebuilt_survivors() {
    let test = FakeTest::new("a", &[])
        .with_behavior(|call| fail_if(call.mutant.is_none() && !call.is_recording && call.repeat_count == 0));
    let run = create_project(2, test.with_external_state().with_kills(&[1])).run_policy();
    assert_eq!(run.list_tasks_with_prefix("m0"), ["m0 tests: pass", "m0 tests serial: pass"]);
    assert_eq!(run.list_outcomes(), ["survived", "killed"]);
}

#[test]
fn rebuild_engine_measures_the_test_command_and_merges_no_doctests() {
    let project = FakeProject::new(1, Vec::new()).with_doctest(FakeTest::new("doc", &[]));
    let run = project.with_engine(EngineChoice::Rebuild).run_policy();
    assert_eq!(run.list_events("phase"), ["baseline", "rebuild"]);
    assert_eq!(run.list_tasks_with_prefix("m0"), ["m0 tests: pass", "m0 doctests: pass"]);
}

#[test]
fn blocked_rebuilt_mutant_gets_the_full_idle_limit_at_once() {
    let run = create_project(1, FakeTest::new("a", &[]).with_effect(&[0], BLOCK)).run_policy();
    assert_eq!(run.list_tasks()[1], "m0 tests: idle 10s");
}

#[test]
fn rebuilt_mutant_is_not_searched_for_more_killers() {
    let mut project = create_project(1, FakeTest::new("a", &[]).with_kills(&[0]));
    project.settings.finds_all_killers = true;
    let verdict = project.run_policy().verdicts.remove(0);
    assert_eq!((verdict.killed_by.as_deref(), verdict.killers.len()), (Some("a"), 0));
}

#[test]
fn unmutated_build_that_fails_for_a_worker_or_a_control_run_stops_the_run() {
    for (engine, passing_count, mutant_build_count) in [(EngineChoice::Rebuild, 1, 0), (EngineChoice::Auto, 0, 8)] {
        let test = FakeTest::new("a", &[]).with_behavior(|call| fail_if(call.mutant.is_some()));
        let mut project = create_project(8, test).with_engine(engine).with_jobs(2);
        project.build = Rc::new(move |mutant, count| match mutant {
            None if count >= passing_count => (BuildStatus::Rejected("error".into()), from_millis(1)),
            _ => create_passing_build(),
        });
        let run = project.run_policy();
        assert!(run.format_error().contains("does not build"));
        assert_eq!(run.list_tasks_with_prefix("build m").len(), mutant_build_count);
        assert_eq!(run.list_outcomes(), ["untested"; 8]);
    }
}
