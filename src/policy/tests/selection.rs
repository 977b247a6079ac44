use std::time::Duration;

use super::fake_project::{BLOCK, Behavior, FakeProject, FakeTest, SPIN, find_tests, from_millis};
use crate::model::indexes::{MutantIndex, SourceIndex};
use crate::model::resources::ExceededLimit;
use crate::model::verdict::ObservedValues;
use crate::policy::ranking::KillCounts;
use crate::policy::search::{KillSearch, SearchStep};
use crate::policy::selection::{TestQueue, select_tests};

fn create_test(name: &str, reached: &[usize], cpu_millis: u64) -> FakeTest {
    FakeTest::new(name, reached).with_cpu(from_millis(cpu_millis))
}

#[test]
fn only_tests_that_could_see_a_difference_are_run() {
    let uninfected = FakeTest { uninfected: vec![0, 1], ..FakeTest::new("b", &[0, 1]) };
    let run = FakeProject::new(3, vec![FakeTest::new("a", &[0]), uninfected, FakeTest::new("c", &[])]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 a: pass"]);
    assert_eq!(run.list_outcomes(), ["survived"; 3]);
    let evidence: Vec<_> = run.verdicts.iter().map(|verdict| verdict.evidence.clone().unwrap()).collect();
    assert_eq!(evidence.iter().map(|it| it.reaching_tests).collect::<Vec<_>>(), [2, 1, 0]);
    assert_eq!(evidence[0].reached_by.join(","), "a,b");
    assert_eq!(evidence[0].observed, ObservedValues::SAME | ObservedValues::DIFFERENT | ObservedValues::TRUE);
    assert_eq!(evidence[1].observed, ObservedValues::SAME);
}

#[test]
fn evidence_names_a_binary_that_has_no_parts() {
    let project = FakeProject::new(1, vec![FakeTest::new("a", &[0])]).with_doctest(FakeTest::new("doc", &[0]));
    assert_eq!(project.run_policy().verdicts[0].evidence.as_ref().unwrap().reached_by.join(","), "a,doc");
}

#[test]
fn batches_grow_and_stay_within_one_binary() {
    let tests = ["a", "b", "c", "d", "e", "f", "g"].map(|name| create_test(name, &[0], 2));
    let project = FakeProject::new(1, [&tests[..], &[create_test("h", &[], 1)]].concat());
    let run = project.with_binary("other", vec![create_test("x", &[0], 3), create_test("y", &[0], 3)]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 a: pass", "m0 b,c,d: pass", "m0 e,f,g: pass", "m0 x,y: pass"]);
}

#[test]
fn batches_stop_growing_once_the_process_start_is_negligible() {
    let list_sizes = |cpu_millis, startup_millis| {
        let tests = (0..18).map(|index| create_test(&format!("t{index:02}"), &[0], cpu_millis));
        let project = FakeProject::new(1, tests.collect());
        let mut context = project.record_baseline();
        context.coverage.binaries.raw[0].startup_cpu = from_millis(startup_millis);
        let mut queue = select_tests(&context, &KillCounts::default(), MutantIndex(0));
        Vec::from_iter(std::iter::from_fn(|| queue.take_batch(&context)).map(|batch| batch.len()))
    };
    // The start costs 2 ms, so up to 48 ms of tests, at 10 ms each, join the first of a batch.
    assert_eq!(list_sizes(11, 2), [1, 1, 1, 4, 5, 5, 1]);
    // A start counts as at least 0.5 ms, which allows 12 ms of tests, at 2 ms each.
    assert_eq!(list_sizes(1, 0), [1, 2, 5, 7, 3]);
}

#[test]
fn batch_respects_the_command_line_limit() {
    let count_batches = |name_length| {
        let tests = ["a", &"b".repeat(name_length), "c"].map(|name| FakeTest::new(name, &[0]));
        FakeProject::new(1, tests.into()).run_policy().list_tasks().len()
    };
    assert_eq!([23_998, 23_999].map(count_batches), [1, 2]);
}

#[test]
fn returned_tests_keep_their_order_and_a_whole_binary_joins_no_batch() {
    let project = FakeProject::new(1, vec![create_test("a", &[0], 0), create_test("b", &[0], 0)]);
    let context = project.record_baseline();
    let [first, second, whole] = find_tests(&context, ["a", "b", "lib"]);
    let mut queue = TestQueue::new(vec![whole], []);
    queue.return_tests(&[first, second]);
    assert_eq!(queue.take_batch(&context), Some(vec![first, second]));
}

#[test]
fn search_runs_an_added_group_once_and_no_empty_group() {
    let project = FakeProject::new(1, Vec::new());
    let (context, mut search) =
        (project.record_baseline(), KillSearch::new(MutantIndex(0), TestQueue::new(Vec::new(), []), true));
    let is_run = [Vec::new(), context.coverage.stages.clone(), context.coverage.stages.clone()].map(|group| {
        search.add_group(group);
        matches!(search.plan_next_step(&context), SearchStep::Run(_))
    });
    assert_eq!(is_run, [false, true, false]);
}

#[test]
fn idle_time_limits_the_repeats_of_a_test_whose_coverage_varies() {
    let project =
        FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_behavior(|_| Behavior::Sleep(from_millis(248)))]);
    let mut context = project.record_baseline();
    let [test] = find_tests(&context, ["a"]);
    context.coverage.tests[test].has_varying_coverage = true;
    assert_eq!(select_tests(&context, &KillCounts::default(), MutantIndex(0)).groups, [[test], [test]]);
}

#[test]
fn binary_without_parts_is_ranked_like_a_single_test() {
    let project = FakeProject::new(1, vec![create_test("a", &[0], 9), create_test("b", &[], 1)]);
    assert_eq!(
        project.with_doctest(FakeTest::new("doc", &[0])).run_policy().list_tasks(),
        ["m0 doc: pass", "m0 a: pass"]
    );
}

#[test]
fn timeout_does_not_move_a_test_ahead() {
    let exceeding = create_test("b", &[0, 1], 50).with_effect(&[0], Behavior::Exceed(ExceededLimit::Memory));
    let run = FakeProject::new(2, vec![create_test("a", &[0, 1], 9), exceeding]).run_policy();
    assert_eq!(run.list_outcomes()[0], "timeout/memory");
    assert_eq!(run.list_tasks_with_prefix("m1"), ["m1 a: pass", "m1 b: pass"]);
}

#[test]
fn limits_of_a_batch_count_the_process_start_once() {
    let tests = vec![create_test("a", &[0], 1), create_test("b", &[0], 1), create_test("c", &[0], 1)];
    let run = FakeProject::new(1, tests).run_policy();
    assert_eq!(run.list_mutated_tasks()[0].limits.cpu, from_millis(3 * 2 + 5));
}

#[test]
fn earlier_killer_runs_first() {
    let mut project = FakeProject::new(1, vec![create_test("a", &[0], 1), create_test("b", &[0], 900)]);
    project.settings.mutants[MutantIndex(0)].earlier_killer = Some("b".into());
    assert_eq!(project.run_policy().list_tasks(), ["m0 b,a: pass"]);
}

#[test]
fn test_that_killed_in_the_same_function_moves_ahead() {
    let mutants: Vec<_> = (0..8).collect();
    let create_project = |killer_cpu| {
        let tests = vec![create_test("a", &mutants, 9), create_test("b", &mutants, killer_cpu).with_kills(&mutants)];
        let mut project = FakeProject::new(8, [tests, vec![create_test("c", &[], 1)]].concat());
        project.settings.mutants[MutantIndex(7)].function_offset = 1;
        project
    };
    let list_first_tests = |killer_cpu| {
        let run = create_project(killer_cpu).run_policy();
        mutants
            .iter()
            .map(|mutant| run.list_tasks_with_prefix(&format!("m{mutant}"))[0][3..4].to_owned())
            .collect::<String>()
    };
    assert_eq!(list_first_tests(88), "abbbbbba");
    assert_eq!(list_first_tests(90), "aabbbbba");
    assert_eq!(list_first_tests(328), "aaaabbba");
    assert_eq!(list_first_tests(330), "aaaaaaaa");
}

#[test]
fn flaky_test_runs_last_and_alone() {
    let flaky = create_test("a", &[0], 1)
        .with_behavior(|call| super::fake_project::fail_if(call.is_recording && call.repeat_count == 1));
    let run = FakeProject::new(1, vec![flaky, create_test("b", &[0], 1), create_test("c", &[0], 1)]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 b,c: pass", "m0 a: pass"]);
}

#[test]
fn failure_in_a_batch_is_rerun_alone() {
    let tests = vec![create_test("a", &[0], 1), create_test("b", &[0], 1).with_kills(&[0]), create_test("c", &[0], 1)];
    let run = FakeProject::new(1, tests).run_policy();
    assert_eq!(run.list_tasks(), ["m0 a,b,c: fail", "m0 b: fail", "m0 b fresh: fail", "unmutated b: pass"]);
}

#[test]
fn other_tests_are_tried_while_one_spins() {
    let tests = vec![
        create_test("a", &[0], 1),
        create_test("b", &[0], 1).with_effect(&[0], SPIN),
        create_test("c", &[0], 1).with_kills(&[0]),
    ];
    let run = FakeProject::new(1, tests).run_policy();
    assert_eq!(run.list_tasks()[..2], ["m0 a,b,c: cpu 11ms", "m0 c: fail"]);
    assert_eq!(run.list_mutated_tasks()[1].limits.cpu, from_millis(11));
    assert_eq!(run.list_outcomes(), ["killed"]);
}

#[test]
fn detour_ends_at_a_quarter_of_the_full_limit() {
    let list_tasks = |behavior, cpu_millis, timeout| {
        let slow = create_test("a", &[0], 1).with_effect(&[0], behavior);
        let mut project =
            FakeProject::new(1, vec![slow, create_test("b", &[0], 99), create_test("c", &[0], cpu_millis)]);
        project.settings.limits.timeout = timeout;
        project.run_policy().list_tasks().iter().map(|task| &task[3..4]).collect::<String>()
    };
    let (compute, sleep) = (Behavior::Compute(from_millis(1_000)), Behavior::Sleep(from_millis(1_000)));
    assert_eq!([list_tasks(compute, 649, None), list_tasks(compute, 650, None)], ["abca", "abac"]);
    assert_eq!(list_tasks(compute, 650, Some(from_millis(3_000))), "abac");
    assert_eq!([list_tasks(sleep, 2_399, None), list_tasks(sleep, 2_400, None)], ["abcaa", "abaac"]);
}

#[test]
fn slow_mutant_that_passes_within_the_full_limit_survives() {
    let slow = Behavior::Compute(from_millis(2_900));
    let tests =
        vec![create_test("a", &[0], 1).with_effect(&[0], slow), create_test("b", &[0], 900).with_effect(&[0], slow)];
    let run = FakeProject::new(1, [tests, vec![create_test("c", &[0], 950)]].concat()).run_policy();
    assert_eq!(run.list_tasks(), ["m0 a: cpu 11ms", "m0 a: pass", "m0 b: pass", "m0 c: pass"]);
    assert_eq!(run.list_outcomes(), ["survived"]);
}

#[test]
fn blocked_mutant_gets_the_full_idle_limit_after_the_others() {
    let run = FakeProject::new(2, vec![FakeTest::new("a", &[0, 1]).with_effect(&[0], BLOCK)]).run_policy();
    let expected =
        ["m0 lib: idle 100ms", "m1 lib: pass", "m0 lib: idle 10s", "m0 lib fresh: idle 100ms", "unmutated lib: pass"];
    assert_eq!(run.list_tasks(), expected);
    assert_eq!(run.list_outcomes(), ["timeout/blocked", "survived"]);
}

#[test]
fn timeout_option_is_the_full_limit() {
    let mut project =
        FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_effect(&[0], Behavior::Compute(from_millis(900)))]);
    project.settings.limits.timeout = Some(Duration::from_millis(800));
    assert_eq!(project.run_policy().list_tasks()[0], "m0 lib: cpu 800ms");
}

#[test]
fn test_that_reads_the_source_sees_the_patch() {
    let reader = FakeTest { read_sources: vec![0], ..FakeTest::new("a", &[1]) };
    let mut project = FakeProject::new(2, vec![reader, FakeTest::new("b", &[1])]);
    project.settings.mutants[MutantIndex(1)].source = SourceIndex(1);
    let run = project.run_policy();
    assert_eq!(run.list_tasks(), ["m0 a: pass", "m1 a: pass", "m1 b: pass"]);
    let access: Vec<_> = run.list_mutated_tasks().iter().map(|task| task.source_access).collect();
    assert_eq!(access.iter().map(|it| it.reads_mutated_file).collect::<Vec<_>>(), [true, false, false]);
    assert!(access.iter().all(|it| !it.runs_compiler));
    assert_eq!(run.verdicts[0].evidence.as_ref().unwrap().reaching_tests, 0);
}

#[test]
fn survivor_of_a_test_that_compiles_the_source_is_not_called_unreached() {
    let compiler = FakeTest { read_sources: vec![0], starts_process: true, ..FakeTest::new("a", &[1]) };
    let mut project = FakeProject::new(3, vec![compiler]);
    project.settings.mutants[MutantIndex(2)].source = SourceIndex(1);
    let run = project.run_policy();
    assert!(run.list_mutated_tasks()[0].source_access.runs_compiler);
    assert_eq!(run.verdicts.iter().map(|verdict| verdict.evidence.is_some()).collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn all_killers_are_found_without_waiting_for_slow_tests() {
    let tests = vec![
        create_test("a", &[0], 1).with_kills(&[0]),
        create_test("b", &[0], 1),
        create_test("c", &[0], 1).with_effect(&[0], SPIN),
        create_test("d", &[0], 1).with_kills(&[0]),
        create_test("e", &[0], 1).with_effect(&[0], Behavior::Exceed(ExceededLimit::Memory)),
        create_test("f", &[0], 1).with_behavior(|_| Behavior::Sleep(from_millis(400))).with_kills(&[0]),
    ];
    let mut project =
        FakeProject::new(1, tests).with_doctest(create_test("doc", &[0], 9).with_kills(&[0])).with_jobs(2);
    project.settings.finds_all_killers = true;
    let run = project.run_policy();
    assert_eq!(
        (run.verdicts[0].killers.join(","), run.verdicts[0].killed_by.as_deref()),
        ("a,d,doc,f".to_owned(), Some("a"))
    );
    assert_eq!(run.list_tasks_with_prefix("m0 c"), ["m0 c: cpu 11ms"]);
    assert_eq!(run.list_tasks_with_prefix("m0 d:").len(), 2);
    assert!(run.list_mutated_tasks()[3].limits.loops.is_none());
}

#[test]
fn search_for_all_killers_tries_every_test_before_a_slow_one() {
    let tests = vec![create_test("a", &[0], 1).with_effect(&[0], SPIN), create_test("b", &[0], 900).with_kills(&[0])];
    let mut project = FakeProject::new(1, tests);
    project.settings.finds_all_killers = true;
    assert_eq!(project.run_policy().verdicts[0].killers.join(","), "b");
}
