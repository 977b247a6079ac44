use std::collections::BTreeSet;
use std::time::Duration;

use super::fake_executor::FakeExecutor;
use super::fake_project::{BLOCK, Behavior, FakeProject, FakeRun, FakeTest, fail_if, find_tests, from_millis};
use crate::model::indexes::{MutantIndex, WorkerIndex};
use crate::model::task::{MutantPlacement, Task, TaskResult};
use crate::model::verdict::{Engine, Outcome, Verdict};
use crate::policy::driver::{Driver, TaskSource};
use crate::policy::history::Reliability;
use crate::policy::scheduler::{Scheduler, get_worker_count};
use crate::policy::search::{KillSearch, SearchStep};
use crate::policy::selection::TestQueue;
use crate::policy::{ExecutorEvent, RunError, VerdictStore};

fn count_workers(run: &FakeRun) -> usize {
    run.log.iter().map(|task| task.worker).collect::<BTreeSet<_>>().len()
}

fn create_sleeping_project(mutant_count: usize, sleep_millis: u64, cpu_millis: u64) -> FakeProject {
    let test = FakeTest::new("a", &Vec::from_iter(0..mutant_count)).with_cpu(from_millis(cpu_millis));
    FakeProject::new(mutant_count, vec![test.with_behavior(move |_| Behavior::Sleep(from_millis(sleep_millis)))])
        .with_jobs(2)
}

/// Each run of its one test takes a second, and kills every mutant.
fn create_slow_project(mutant_count: usize) -> FakeProject {
    let mutants = Vec::from_iter(0..mutant_count);
    FakeProject::new(mutant_count, vec![FakeTest::new("a", &mutants).with_cpu(from_millis(999)).with_kills(&mutants)])
}

#[test]
fn sleeping_tests_are_waited_for_by_extra_workers() {
    assert_eq!([1, 2, 16, 100].map(get_worker_count), [8, 16, 64, 100]);
    let count = |project: FakeProject| count_workers(&project.run_policy());
    assert_eq!([count(create_sleeping_project(30, 251, 1)), count(create_sleeping_project(30, 250, 1))], [16, 2]);
    assert_eq!([count(create_sleeping_project(5, 801, 99)), count(create_sleeping_project(5, 800, 99))], [5, 2]);
    assert_eq!(create_sleeping_project(5, 400, 1).run_policy().list_tasks().len(), 5);
}

#[test]
fn extra_worker_is_used_only_when_no_mutant_is_queued_and_the_regular_workers_are_busy() {
    let sleeping = FakeTest::new("a", &[0, 1]).with_behavior(|_| Behavior::Sleep(from_millis(400)));
    let project =
        FakeProject::new(5, vec![sleeping]).with_binary("other", vec![FakeTest::new("b", &[2, 3, 4])]).with_jobs(2);
    let poll_workers = |mutant_count, workers: [usize; 3]| {
        let (mut context, mut store) =
            (project.record_baseline(), VerdictStore::new(&project.settings.mutants, &|_| ()));
        let mut scheduler = Scheduler::new(&mut context, &mut store);
        (0..mutant_count).for_each(|mutant| scheduler.enqueue_mutant(MutantIndex(mutant), Engine::Switch));
        workers.map(|worker| scheduler.take_next_task(WorkerIndex(worker), Duration::ZERO).is_some())
    };
    assert_eq!(poll_workers(4, [0, 1, 2]), [true, true, true]);
    assert_eq!(poll_workers(5, [0, 1, 2]), [true, true, false]);
    assert_eq!(poll_workers(3, [0, 2, 1]), [true, false, true]);
}

#[test]
fn search_yields_once_before_a_sleeping_test_if_extra_workers_are_allowed() {
    let list_waits = |job_count| {
        let project = create_sleeping_project(1, 400, 1).with_jobs(job_count);
        let context = project.record_baseline();
        let mut search = KillSearch::new(MutantIndex(0), TestQueue::new(find_tests(&context, ["a"]).into(), []), false);
        [(); 2].map(|()| matches!(search.plan_next_step(&context), SearchStep::Wait))
    };
    assert_eq!([list_waits(2), list_waits(1)], [[true, false], [false, false]]);
}

#[test]
fn extra_workers_are_not_used_with_one_job_a_reset_command_or_a_flaky_test() {
    assert_eq!(count_workers(&create_sleeping_project(9, 400, 1).with_jobs(1).run_policy()), 1);
    let mut project = create_sleeping_project(9, 400, 1);
    project.settings.has_reset_command = true;
    assert_eq!(count_workers(&project.run_policy()), 2);
    let flaky = FakeTest::new("b", &[]).with_behavior(|call| fail_if(call.repeat_count == 0));
    assert_eq!(count_workers(&create_sleeping_project(9, 400, 1).with_binary("other", vec![flaky]).run_policy()), 2);
    let blocked = FakeTest::new("a", &[0, 1, 2]).with_effect(&[0, 1, 2], BLOCK);
    assert_eq!(count_workers(&FakeProject::new(3, vec![blocked]).run_policy()), 1);
}

#[test]
fn failure_on_an_extra_worker_is_repeated_on_a_regular_one() {
    let test = FakeTest::new("a", &[0, 1, 2, 3])
        .with_behavior(|call| if call.worker < 2 { Behavior::Sleep(from_millis(400)) } else { Behavior::Fail });
    let run = FakeProject::new(4, vec![test]).with_jobs(2).run_policy();
    assert_eq!(run.list_outcomes(), ["survived"; 4]);
    assert_eq!(run.list_tasks_with_prefix("m3"), ["m3 lib: fail", "m3 lib: pass"]);
    assert!(run.list_events("warning").is_empty());
}

#[test]
fn blocked_mutants_are_waited_for_at_once_and_only_once() {
    let mutants = [0, 1, 2, 3, 4];
    let run =
        FakeProject::new(5, vec![FakeTest::new("a", &mutants).with_effect(&mutants, BLOCK)]).with_jobs(2).run_policy();
    assert_eq!(run.list_outcomes(), ["timeout/blocked"; 5]);
    assert!(run.log.last().unwrap().end < Duration::from_secs(12));
    assert!(run.log.iter().filter(|task| task.worker >= 2).all(|task| task.description.ends_with("idle 10s")));
}

#[test]
fn kills_are_confirmed_at_growing_intervals() {
    let run = create_slow_project(260).run_policy();
    let times: Vec<_> =
        run.log.iter().filter(|task| task.description.starts_with("unmutated")).map(|it| it.start.as_secs()).collect();
    assert_eq!(times[..3], [15, 25, 35]);
    assert_eq!(times.windows(2).map(|pair| pair[1] - pair[0]).max(), Some(121));
    let mut growing_intervals = times.windows(2).filter(|pair| (60..450).contains(&pair[1]));
    assert!(growing_intervals.clone().count() > 3);
    assert!(growing_intervals.all(|pair| (pair[1] - pair[0]).abs_diff(pair[1] / 4) <= 3), "{times:?}");
    assert_eq!(run.list_events("phase"), ["build", "baseline", "judge", "check-kills"]);
}

#[test]
fn checkpoints_become_rarer_as_the_run_goes_on() {
    let mut project = create_slow_project(200);
    project.binaries[0].tests[0].behavior = std::rc::Rc::new(|_| Behavior::Pass);
    assert_eq!(project.run_policy().list_events("checkpoint").len(), 22);
}

#[test]
fn finish_request_abandons_searches_and_confirms_the_kills_so_far() {
    let mut project = create_slow_project(4);
    project.placements[3] = MutantPlacement::NeedsRebuild;
    project.stops.push((from_millis(6_500), || ExecutorEvent::FinishRequested));
    let run = project.run_policy();
    assert_eq!(run.list_tasks()[3..], ["m1 lib: fail (cancelled)", "unmutated lib: pass"]);
    assert_eq!(run.list_outcomes(), ["killed", "untested", "untested", "untested"]);
    assert!(run.error.is_none());

    // The cancelled task delivers its result, which is ignored.
    project.stops[0].0 = from_millis(7_000);
    assert_eq!(project.run_policy().list_tasks()[3..], ["m1 lib: fail", "unmutated lib: pass"]);

    project.stops[0].0 = from_millis(7_500);
    assert_eq!(project.run_policy().list_outcomes(), ["killed", "killed", "untested", "untested"]);
}

#[test]
fn mutants_are_tested_in_the_order_of_their_ids() {
    let mut project = create_slow_project(3);
    project.settings.mutants.raw[2].id = "0".into();
    project.placements[1] = MutantPlacement::NeedsRebuild;
    project.stops.push((from_millis(6_500), || ExecutorEvent::FinishRequested));
    let run = project.run_policy();
    assert_eq!(run.list_outcomes(), ["untested", "untested", "killed"]);
    assert_eq!([run.verdicts[0].engine, run.verdicts[1].engine], [Some(Engine::Switch), Some(Engine::Rebuild)]);
}

#[test]
fn finish_request_confirms_rebuilt_kills() {
    let mut project = create_slow_project(3).with_all_rebuilt();
    project.stops.push((from_millis(6_700), || ExecutorEvent::FinishRequested));
    let run = project.run_policy();
    assert_eq!(run.list_tasks()[4..], ["build m1 (cancelled)", "build unmutated", "unmutated tests: pass"]);
    assert_eq!(run.list_outcomes(), ["killed", "untested", "untested"]);
}

#[test]
fn abort_request_leaves_unconfirmed_kills_untested() {
    let mut project = create_slow_project(2);
    project.stops.push((from_millis(6_500), || ExecutorEvent::AbortRequested));
    let run = project.run_policy();
    assert_eq!(
        (run.list_events("provisional"), run.list_outcomes()),
        (vec!["0 killed"], vec!["untested".to_owned(); 2])
    );
    assert!(matches!(run.error, Some(RunError::Stopped)));
}

#[test]
fn finish_request_during_the_baseline_stops_the_run() {
    // In the first recording, and in its repeat.
    for millis in [1_500, 2_500] {
        let mut project = create_slow_project(1);
        project.stops.push((from_millis(millis), || ExecutorEvent::FinishRequested));
        assert!(matches!(project.run_policy().error, Some(RunError::Stopped)));
    }
}

#[test]
fn finish_request_drops_a_task_that_waits_for_an_exclusive_one() {
    let mut project = create_slow_project(2).with_jobs(2);
    project.binaries[0].info.runs_alone = true;
    project.stops.push((from_millis(3_500), || ExecutorEvent::FinishRequested));
    assert_eq!(project.run_policy().list_tasks(), ["m0 lib exclusive: fail (cancelled)"]);
}

#[test]
fn exclusive_run_is_not_overtaken_by_later_tests() {
    let mut project = FakeProject::new(20, vec![FakeTest::new("a", &[2])]).with_jobs(3);
    project.binaries[0].info.runs_alone = true;
    let others: Vec<_> = (0..20).filter(|&mutant| mutant != 2).collect();
    let test = FakeTest::new("b", &others).with_effect(&[1], Behavior::Compute(from_millis(3)));
    let run = project.with_binary("other", vec![test]).run_policy();
    assert_eq!(run.list_tasks()[..4], ["m0 other: pass", "m1 other: pass", "m2 lib exclusive: pass", "m3 other: pass"]);
}

#[test]
fn finish_request_abandons_waiting_jobs() {
    let tests =
        vec![FakeTest::new("a", &[0]).with_effect(&[0], BLOCK), FakeTest::new("b", &[1]).with_cpu(from_millis(999))];
    let mut project = FakeProject::new(2, tests);
    project.stops.push((from_millis(3_500), || ExecutorEvent::FinishRequested));
    assert_eq!(project.run_policy().list_tasks(), ["m0 a: idle 100ms", "m1 b: pass (cancelled)"]);
}

#[test]
fn control_runs_wait_for_waiting_jobs_and_for_exclusive_reruns() {
    let tests = vec![FakeTest::new("a", &[0]).with_kills(&[0]), FakeTest::new("b", &[1]).with_effect(&[1], BLOCK)];
    assert_eq!(FakeProject::new(2, tests).run_policy().list_tasks()[3..5], ["m1 b: idle 100ms", "m1 b: idle 10s"]);
    let mutants = [0, 1, 2, 3, 4, 5];
    let test = FakeTest::new("a", &mutants).with_external_state().with_kills(&mutants);
    assert_eq!(FakeProject::new(6, vec![test]).with_jobs(2).run_policy().list_tasks_with_prefix("unmutated").len(), 3);
}

#[test]
fn control_run_beside_a_search_starts_no_new_phase() {
    let tests = vec![FakeTest::new("a", &[0]).with_kills(&[0]), FakeTest::new("b", &[1]).with_cpu(from_millis(99))];
    assert_eq!(
        FakeProject::new(2, tests).with_jobs(2).run_policy().list_events("phase"),
        ["build", "baseline", "judge"]
    );
}

#[test]
fn newly_colliding_test_reopens_only_the_switched_survivors_that_ran_it() {
    let tests = vec![FakeTest::new("a", &[0, 2, 3]).with_external_state(), FakeTest::new("b", &[1])];
    let project = FakeProject::new(4, tests);
    let (mut context, mut store) = (project.record_baseline(), VerdictStore::new(&project.settings.mutants, &|_| ()));
    store.verdicts.raw[3] = Verdict::new(Outcome::Killed, Some(Engine::Switch));
    let reopened = find_tests(&context, ["a", "a", "b"]).map(|test| {
        for (mutant, engine) in [Engine::Switch, Engine::Switch, Engine::Rebuild].into_iter().enumerate() {
            store.record_survivor(MutantIndex(mutant), engine, None);
        }
        context.history.downgrade_test(test, Reliability::Flaky, Some("name".into()));
        Scheduler::new(&mut context, &mut store).handle_downgrades();
        Vec::from_iter((0..4).filter(|&mutant| store.verdicts.raw[mutant].outcome == Outcome::Untested))
    });
    assert_eq!(reopened, [vec![0], vec![], vec![]]);
}

#[test]
fn task_that_a_later_worker_releases_is_started_on_an_earlier_one() {
    struct ReleasingSource {
        held_task: Option<Task>,
        released_task: Option<Task>,
    }
    impl TaskSource for ReleasingSource {
        fn take_next_task(&mut self, worker: WorkerIndex, _now: Duration) -> Option<Task> {
            let task = self.released_task.take();
            self.released_task = self.held_task.take_if(|_| worker.0 == 1);
            task
        }

        fn handle_result(&mut self, _: WorkerIndex, _: TaskResult, _: Duration) -> Result<(), RunError> {
            Ok(())
        }
    }
    let project = FakeProject::new(0, Vec::new());
    let mut executor = FakeExecutor::new(&project);
    let mut source =
        ReleasingSource { held_task: Some(Task::BuildSchemata { may_merge_doctests: false }), released_task: None };
    Driver::new(&mut executor, 2).run_source(&mut source).unwrap();
    assert_eq!(Vec::from_iter(executor.log.iter().map(|task| task.worker)), [0]);
}

#[test]
fn rebuild_starts_before_a_wait_only_if_an_extra_worker_can_wait() {
    let list_first_tasks = |job_count| {
        let mut project = FakeProject::new(2, vec![FakeTest::new("a", &[0]).with_effect(&[0], BLOCK)]);
        (project.placements[1], project.settings.limits.job_count) = (MutantPlacement::NeedsRebuild, job_count);
        project.run_policy().list_tasks()[..2].join("; ")
    };
    assert_eq!(list_first_tasks(1), "m0 lib: idle 100ms; m0 lib: idle 10s");
    assert!(list_first_tasks(2).contains("build m1"));
}
