use std::rc::Rc;
use std::time::Duration;

use super::fake_project::{BLOCK, Behavior, Call, FakeProject, FakeTest, SPIN, StaticVisibility, fail_if, from_millis};
use crate::model::options::EngineChoice;
use crate::model::task::{BuildStatus, MutantPlacement, Task};
use crate::model::verdict::Engine;

fn create_random_test(name: &str, reached: &[usize]) -> FakeTest {
    FakeTest::new(name, reached)
        .with_behavior(|call| if call.repeat_count % 2 == 0 { Behavior::Reach(0) } else { Behavior::Pass })
}

#[test]
fn binaries_are_recorded_whole_and_then_test_by_test() {
    let ignored = FakeTest { is_ignored: true, ..FakeTest::new("a", &[]) };
    let project = FakeProject::new(1, vec![ignored, FakeTest::new("c", &[0]), FakeTest::new("b", &[0])])
        .with_binary("empty", Vec::new())
        .with_binary("unrelated", vec![FakeTest::new("x", &[]), FakeTest::new("y", &[])])
        .with_doctest(FakeTest::new("doc", &[0]));
    let run = project.run_policy();
    let wholes = ["record lib exclusive fresh: pass", "record unrelated exclusive fresh: pass", "record doc: pass"];
    let others = ["record a: pass", "record c: pass", "record b: pass", "record doc: pass"];
    assert_eq!(run.list_tasks_with_prefix("record"), [&wholes[..], &others].concat());
    assert_eq!(run.tests, ["b", "c", "unrelated", "doc"]);
    assert_eq!(run.list_tasks_with_prefix("list"), ["list lib", "list empty", "list unrelated"]);
}

#[test]
fn binary_that_only_reads_sources_is_recorded_test_by_test() {
    let reader = FakeTest { read_sources: vec![0], ..FakeTest::new("a", &[]) };
    assert_eq!(FakeProject::new(1, vec![reader, FakeTest::new("b", &[])]).run_policy().tests, ["a", "b"]);
}

#[test]
fn test_that_is_reported_as_ignored_is_kept_if_it_reached_a_mutant() {
    let ignored = FakeTest { is_ignored: true, ..FakeTest::new("a", &[0]) };
    assert_eq!(FakeProject::new(1, vec![ignored, FakeTest::new("b", &[])]).run_policy().tests, ["a", "b"]);
}

#[test]
fn search_for_all_killers_lists_tests_that_reach_nothing() {
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[]), FakeTest::new("b", &[])]);
    project.settings.finds_all_killers = true;
    assert_eq!(project.run_policy().tests, ["a", "b"]);
}

#[test]
fn tests_that_must_run_alone_always_do() {
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[0]), FakeTest::new("b", &[])]).with_jobs(2);
    project.binaries[0].info.runs_alone = true;
    let run = project.run_policy();
    assert_eq!(run.list_tasks_with_prefix("record a"), ["record a exclusive fresh: pass"]);
    assert_eq!(run.list_tasks(), ["m0 a exclusive: pass"]);
}

#[test]
fn tests_with_a_costly_shared_setup_are_not_all_run_alone() {
    let create_test = |index: usize| {
        let setup = |is_first| if is_first { Behavior::Compute(from_millis(998)) } else { Behavior::Pass };
        FakeTest::new(&format!("t{index:03}"), &[0]).with_behavior(move |call| setup(call.earlier_tests.is_empty()))
    };
    let run = FakeProject::new(1, (0..100).map(create_test).collect()).run_policy();
    // Five times the binary's 1.1 s, 2 s for the binary and 2 s for its tests.
    assert_eq!(run.tests.len(), 10);
    assert_eq!(run.list_tasks_with_prefix("record t000").len(), 2, "the allowance does not limit repeats");
    assert_eq!(run.list_tasks().last(), Some(&"m0 lib: pass"));
}

#[test]
fn test_that_blocks_alone_is_ended_at_the_limit_of_its_binary() {
    let dependent = FakeTest::new("b", &[0])
        .with_behavior(|call| if call.earlier_tests.is_empty() { BLOCK } else { Behavior::Pass });
    let run = FakeProject::new(1, vec![FakeTest::new("a", &[]), dependent]).run_policy();
    assert_eq!(run.list_tasks_with_prefix("record b"), ["record b: idle 10s", "record b exclusive fresh: idle 10s"]);
}

#[test]
fn failing_suite_is_reported_after_two_builds_and_four_runs() {
    let project =
        FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_behavior(|_| Behavior::Fail), FakeTest::new("b", &[0])]);
    let run = project.with_binary("other", vec![FakeTest::new("c", &[0])]).run_policy();
    assert_eq!(run.list_tasks_with_prefix("record"), ["record lib exclusive fresh: fail"; 2]);
    assert_eq!(
        run.list_tasks(),
        ["build unmutated", "unmutated tests exclusive fresh: fail", "unmutated tests exclusive fresh: fail"]
    );
    assert!(run.format_error().starts_with("BaselineFailed(\"test `a` fails without any mutant"));
    assert!(run.format_error().ends_with("a panicked\")"));
}

#[test]
fn second_attempt_checks_the_reference_before_it_instruments() {
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_behavior(|_| Behavior::Fail)]);
    project.settings.starts_with_reference = true;
    assert_eq!(project.run_policy().log.len(), 3);
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[0])]).with_engine(EngineChoice::Rebuild);
    project.settings.starts_with_reference = true;
    assert_eq!(project.run_policy().list_tasks_with_prefix("build"), ["build unmutated", "build m0"]);
}

#[test]
fn timeout_option_limits_the_unmutated_tests() {
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_behavior(|_| BLOCK)]);
    project.settings.limits.timeout = Some(Duration::from_secs(3));
    let run = project.run_policy();
    assert!(run.format_error().starts_with("BaselineTimedOut(\"test `a` exceeds the timeout of 3 s"));
    assert_eq!(run.list_tasks_with_prefix("unmutated").len(), 1);
    project.binaries[0].tests[0].behavior = Rc::new(|_| SPIN);
    assert!(project.run_policy().format_error().starts_with("BaselineTimedOut"));
    project.binaries[0].tests[0].behavior = Rc::new(|_| Behavior::Fail);
    assert!(project.run_policy().format_error().starts_with("BaselineFailed"));
}

#[test]
fn code_that_does_not_build_fails_the_baseline_without_a_warning() {
    let mut project = FakeProject::new(1, Vec::new());
    project.is_instrumentable = false;
    project.build = Rc::new(|_, _| (BuildStatus::Rejected("error[E0425]".into()), from_millis(1)));
    let run = project.run_policy();
    assert!(run.format_error().contains("does not build") && run.format_error().contains("E0425"));
    assert!(run.list_events("warning").is_empty());
}

#[test]
fn unsupported_instrumentation_rebuilds_every_mutant() {
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[0])]);
    project.is_instrumentable = false;
    let run = project.run_policy();
    assert_eq!(run.verdicts[0].engine, Some(Engine::Rebuild));
    assert!(
        run.list_events("warning")[0]
            .starts_with("the code does not build when instrumented, so every mutant needs a rebuild")
    );
}

#[test]
fn tests_that_only_the_test_tool_can_start_rebuild_every_mutant() {
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[0])]);
    project.settings.rebuild_cause = Some("there are setup scripts");
    let run = project.run_policy();
    assert_eq!(run.verdicts[0].engine, Some(Engine::Rebuild));
    assert!(run.list_events("warning")[0].starts_with("there are setup scripts, so every mutant needs a rebuild"));
}

#[test]
fn target_runner_that_hides_all_coverage_rebuilds_every_mutant() {
    let get_engine = |reached: &[usize], has_target_runner| {
        let mut project = FakeProject::new(1, vec![FakeTest::new("a", reached)]);
        project.settings.has_target_runner = has_target_runner;
        project.run_policy().verdicts[0].engine.unwrap()
    };
    assert_eq!(
        [get_engine(&[], true), get_engine(&[0], true), get_engine(&[], false)],
        [Engine::Rebuild, Engine::Switch, Engine::Switch]
    );
}

#[test]
fn test_that_fails_only_when_instrumented_sends_survivors_to_the_rebuild_engine() {
    let create_picky_test =
        |name| FakeTest::new(name, &[1]).with_behavior(|call| fail_if(call.is_instrumented || call.mutant == Some(1)));
    let project = FakeProject::new(3, vec![FakeTest::new("a", &[0, 2]).with_kills(&[0]), create_picky_test("b")]);
    let run = project.with_binary("other", vec![create_picky_test("c")]).run_policy();
    assert_eq!(run.list_outcomes(), ["killed", "killed", "survived"]);
    assert_eq!(
        run.verdicts.iter().map(|it| it.engine.unwrap()).collect::<Vec<_>>(),
        [Engine::Switch, Engine::Rebuild, Engine::Rebuild]
    );
    assert!(
        matches!(run.list_events("warning")[..], [warning] if warning.starts_with("test `b` fails in the instrumented build"))
    );
    assert_eq!(run.list_tasks_with_prefix("unmutated tests"), ["unmutated tests exclusive fresh: pass"]);
    assert!(run.list_tasks_with_prefix("record c").is_empty());
    assert_eq!(run.list_tasks_with_prefix("m2"), ["m2 a: pass", "m2 tests: pass"]);
}

#[test]
fn doctest_that_was_not_captured_sends_survivors_to_the_rebuild_engine() {
    let mut project = FakeProject::new(1, vec![FakeTest::new("a", &[0])]);
    project.captures_doctests = false;
    let run = project.run_policy();
    assert_eq!(run.list_tasks()[..2], ["build unmutated", "unmutated tests exclusive fresh: pass"]);
    assert_eq!(run.verdicts[0].engine, Some(Engine::Rebuild));
    assert!(run.list_events("warning")[0].starts_with("a doctest fails"));
    project.binaries[0].tests[0].behavior = Rc::new(|call| fail_if(!call.is_instrumented));
    assert!(project.run_policy().format_error().starts_with("BaselineFailed"));
}

#[test]
fn concurrent_failures_are_all_examined_and_the_first_is_reported() {
    let run_with = |behavior: fn(&Call<'_>) -> Behavior, can_merge_doctests| {
        let create_test = |name| FakeTest::new(name, &[0]).with_behavior(behavior);
        let project = FakeProject::new(1, vec![create_test("a")]).with_doctest(create_test("doc")).with_jobs(2);
        FakeProject { can_merge_doctests, ..project }.run_policy()
    };
    assert_eq!(run_with(|call| fail_if(call.merges_doctests), true).list_tasks_with_prefix("schemata").len(), 2);
    assert!(run_with(|call| fail_if(call.is_instrumented), false).list_events("warning")[0].starts_with("test `doc`"));
}

#[test]
fn doctest_that_fails_when_merged_is_built_separately() {
    let run_with = |behavior: fn(bool) -> Behavior, can_merge_doctests, is_doctest| {
        let test = FakeTest::new("x", &[0]).with_behavior(move |call| behavior(call.merges_doctests));
        let project = FakeProject::new(1, Vec::new());
        let mut project =
            if is_doctest { project.with_doctest(test) } else { project.with_binary("other", vec![test]) };
        project.can_merge_doctests = can_merge_doctests;
        let run = project.run_policy();
        (run.list_tasks_with_prefix("schemata").len(), run.verdicts[0].engine)
    };
    assert_eq!(run_with(fail_if, true, true), (2, Some(Engine::Switch)));
    assert_eq!(run_with(fail_if, true, false), (1, Some(Engine::Rebuild)));
    assert_eq!(run_with(|_| Behavior::Fail, false, true), (1, None));
}

#[test]
fn test_that_fails_once_in_the_baseline_is_flaky() {
    for (engine, failing_run) in [(EngineChoice::Auto, 0), (EngineChoice::Auto, 1), (EngineChoice::Rebuild, 0)] {
        let test = FakeTest::new("a", &[0])
            .with_behavior(move |call| fail_if(call.mutant.is_none() && call.repeat_count == failing_run));
        let run = FakeProject::new(1, vec![test]).with_engine(engine).run_policy();
        assert_eq!((run.list_outcomes(), run.flaky_tests), (vec!["survived".to_owned()], vec!["a".to_owned()]));
    }
    let unrelated = FakeTest::new("a", &[]).with_behavior(|call| fail_if(call.repeat_count == 0));
    assert_eq!(FakeProject::new(1, vec![unrelated]).run_policy().flaky_tests, ["a"]);
}

#[test]
fn flaky_test_makes_its_binary_and_the_test_command_suspect() {
    let flaky = FakeTest::new("a", &[]).with_behavior(|call| fail_if(call.is_recording && call.repeat_count == 1));
    let mut project = FakeProject::new(2, vec![flaky, FakeTest::new("b", &[0, 1]).with_kills(&[0, 1])]);
    (project.binaries[0].statics, project.placements[1]) = (StaticVisibility::Unknown, MutantPlacement::NeedsRebuild);
    let run = project.run_policy();
    assert_eq!([run.list_tasks_with_prefix("m0 lib").len(), run.list_tasks_with_prefix("m1 tests").len()], [18, 21]);
}

#[test]
fn survivor_repeats_a_test_whose_coverage_varies() {
    let random = FakeTest { uninfected: vec![1], ..create_random_test("a", &[1]) };
    let run = FakeProject::new(3, vec![random, FakeTest::new("b", &[2])]).run_policy();
    assert_eq!([run.list_tasks_with_prefix("record a").len(), run.list_tasks_with_prefix("record b").len()], [10, 2]);
    assert_eq!(run.list_tasks(), [&["m0 a: pass"; 8][..], &["m1 a: pass"; 8], &["m2 b: pass"]].concat());
    assert!(matches!(run.list_events("warning")[..], [warning] if warning.ends_with("reproducible: `a`")));
}

#[test]
fn varying_hit_count_repeats_only_the_tests_that_reach_a_mutant() {
    let run = FakeProject::new(1, vec![create_random_test("a", &[0]), FakeTest::new("b", &[])]).run_policy();
    assert_eq!([run.list_tasks_with_prefix("record a").len(), run.list_tasks_with_prefix("record b").len()], [10, 1]);
}

#[test]
fn repeats_of_a_slow_random_test_are_limited_by_cost() {
    let count_runs = |cpu_millis| {
        let run =
            FakeProject::new(1, vec![create_random_test("a", &[]).with_cpu(from_millis(cpu_millis))]).run_policy();
        (run.list_tasks_with_prefix("record").len(), run.list_tasks().len())
    };
    assert_eq!([count_runs(249), count_runs(250), count_runs(5_000)], [(5, 3), (5, 2), (2, 2)]);
}

#[test]
fn warning_lists_five_varying_tests_and_only_those_that_reach_a_survivor() {
    let list_warnings = |test_count, killed: &[usize]| {
        let tests = (0..test_count).map(|index| create_random_test(&format!("t{index}"), &[]).with_kills(killed));
        FakeProject::new(2, tests.collect()).run_policy().list_events("warning").join("")
    };
    assert!(list_warnings(5, &[]).ends_with("`t3`, `t4`"));
    assert!(list_warnings(6, &[]).ends_with("`t3`, `t4`, ..."));
    assert_eq!(list_warnings(2, &[0]), "");
}

#[test]
fn test_of_child_processes_is_not_recorded_again() {
    let mut project = FakeProject::new(1, vec![create_random_test("a", &[0])]);
    project.binaries[0].statics = StaticVisibility::NotInstrumented;
    assert_eq!(project.run_policy().list_tasks_with_prefix("record").len(), 1);
}

#[test]
fn optimization_is_suggested_only_for_slow_unoptimized_computation() {
    let count_tips = |test: FakeTest, cpu_millis, is_optimized| {
        let project = FakeProject::new(1, vec![test.with_cpu(from_millis(cpu_millis))]);
        FakeProject { is_optimized, ..project.with_binary("other", vec![FakeTest::new("b", &[0])]) }
            .run_policy()
            .list_events("tip")
            .len()
    };
    let test = || FakeTest::new("a", &[0]);
    assert_eq!(
        [count_tips(test(), 999, false), count_tips(test(), 998, false), count_tips(test(), 999, true)],
        [1, 0, 0]
    );
    assert_eq!(count_tips(FakeTest { starts_process: true, ..test() }, 999, false), 0);
    assert_eq!(count_tips(FakeTest::new("a", &[]), 999, false), 0);
}

#[test]
fn build_decides_unviable_and_not_built_mutants() {
    let mut project = FakeProject::new(3, vec![FakeTest::new("a", &[])]).with_engine(EngineChoice::Switch);
    project.placements =
        vec![MutantPlacement::Unviable("error".into()), MutantPlacement::NotBuilt, MutantPlacement::NeedsRebuild];
    let run = project.run_policy();
    assert_eq!(run.list_outcomes(), ["unviable", "skipped/not-built", "skipped/needs-rebuild"]);
    assert_eq!((run.verdicts[0].output.as_deref(), run.verdicts[0].engine), (Some("error"), Some(Engine::Switch)));
}

#[test]
fn constant_that_does_not_terminate_is_a_build_timeout() {
    let run = FakeProject { placements: vec![MutantPlacement::Nonterminating], ..FakeProject::new(1, Vec::new()) }
        .run_policy();
    assert_eq!(run.list_outcomes(), ["timeout/build"]);
    assert_eq!(run.verdicts[0].engine, Some(Engine::Switch));
    assert!(run.verdicts[0].output.as_deref().unwrap().contains("does not terminate"));
}

#[test]
fn run_without_mutants_only_builds() {
    let run = FakeProject::new(0, vec![FakeTest::new("a", &[])]).run_policy();
    assert!(run.error.is_none());
    assert!(matches!(&run.log[..], [only] if matches!(only.task, Task::BuildSchemata { .. })));
}

#[test]
fn baseline_that_missed_a_file_gives_no_verdict() {
    let run = FakeProject { missing_path: Some("../data"), ..FakeProject::new(1, Vec::new()) }.run_policy();
    assert!(run.format_error().starts_with("BaselineFailed(\"the tests access ../data"));
    assert_eq!(run.list_outcomes(), ["untested"]);
}
