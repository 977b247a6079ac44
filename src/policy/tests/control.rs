//! Direct tests of kill confirmation, for orders of events that a simulated run rarely has.

use std::time::Duration;

use super::fake_project::{FakeProject, FakeTest, create_passing_build, find_tests, from_millis};
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::resources::{ExceededLimit, ProcessResult, ProcessStatus, ResourceUsage};
use crate::model::task::{BuildResult, FailureKind, FailureOutput, Isolation, TaskResult, TestResult, TestTarget};
use crate::model::verdict::Engine;
use crate::policy::confirmation::{Conclusion, Confirmation, ReproducedKill};
use crate::policy::context::Context;
use crate::policy::control::{PendingKills, TaskNumber};
use crate::policy::mutant_job::{JobStep, MutantJob};
use crate::policy::search::TestFailure;

const TIMEOUT: ProcessStatus = ProcessStatus::Exceeded(ExceededLimit::Cpu);
const TESTS: TestIndex = TestIndex(0);
const DOCTESTS: TestIndex = TestIndex(1);

fn create_project() -> FakeProject {
    FakeProject::new(1, Vec::new()).with_doctest(FakeTest::new("doc", &[0]))
}

fn create_result(status: ProcessStatus) -> TestResult {
    let failure = (status != ProcessStatus::Passed).then(|| FailureOutput {
        target: TestTarget::CargoTests,
        filter: None,
        name: "a".into(),
        passed_filters: Vec::new(),
        location: String::new(),
        excerpt: String::new(),
        kind: FailureKind::Ordinary,
    });
    TestResult { failure, ..TestResult::new(ProcessResult { status, usage: ResourceUsage::default() }) }
}

fn reproduce_kill(context: &mut Context<'_>, test: TestIndex, status: ProcessStatus) -> ReproducedKill {
    let engine = if context.coverage.stages.contains(&test) { Engine::Rebuild } else { Engine::Switch };
    let (result, limits) = (create_result(status), context.get_full_limits(&[test]));
    let failure = TestFailure { test, batch: vec![test], status, limits, output: result.failure.clone().unwrap() };
    let mut confirmation = Confirmation::new(context, MutantIndex(0), engine, failure, Duration::ZERO);
    match (0..2).find_map(|_| confirmation.handle_result(context, &result)) {
        Some(Conclusion::Reproduced(kill)) => kill,
        conclusion => panic!("two reruns failed, but the conclusion is {conclusion:?}"),
    }
}

/// Each is reproduced at time zero, in task 5.
fn create_pending_kills(context: &mut Context<'_>, test: TestIndex, statuses: &[ProcessStatus]) -> PendingKills {
    let mut pending = PendingKills::default();
    for &status in statuses {
        pending.add_kill(reproduce_kill(context, test, status), TaskNumber(5), Duration::ZERO);
    }
    pending
}

#[test]
fn pass_confirms_a_kill_only_from_a_later_task_and_a_timeout_only_once_measured() {
    let project = create_project();
    let mut context = project.record_baseline();
    let mut pending = create_pending_kills(&mut context, TESTS, &[ProcessStatus::Failed, TIMEOUT]);
    assert_eq!([5, 6].map(|task| pending.take_kills(&context, &[TESTS], TaskNumber(task)).len()), [0, 1]);
    context.coverage.tests[TESTS].set_measured_usage(ResourceUsage::default());
    assert_eq!(pending.take_kills(&context, &[TESTS], TaskNumber(6)).len(), 1);
}

#[test]
fn rebuild_control_is_due_for_one_unmeasured_timeout_or_ten_kills_after_a_minute() {
    let project = create_project();
    let mut context = project.record_baseline();
    let mut is_due = |statuses: &[ProcessStatus], millis| {
        let pending = create_pending_kills(&mut context, TESTS, statuses);
        pending.create_rebuild_control(&context, false, from_millis(millis)).is_some()
    };
    assert!(is_due(&[ProcessStatus::Failed, TIMEOUT], 0));
    assert_eq!([59_999, 60_000].map(|millis| is_due(&[ProcessStatus::Failed; 10], millis)), [false, true]);
}

#[test]
fn control_run_counts_the_failures_of_each_stage_separately() {
    let project = create_project();
    let mut context = project.record_baseline();
    let pending = create_pending_kills(&mut context, DOCTESTS, &[ProcessStatus::Failed]);
    let mut job = pending.create_rebuild_control(&context, true, Duration::ZERO).unwrap();
    let isolations = [ProcessStatus::Failed, ProcessStatus::Passed, ProcessStatus::Passed].map(|status| {
        let run = job.get_next_run().unwrap();
        job.handle_result(&mut context, &run, &create_result(status)).unwrap();
        run.isolation
    });
    assert_eq!(isolations, [Isolation::Concurrent, Isolation::Exclusive, Isolation::Concurrent]);
}

#[test]
fn switch_control_keeps_the_usage_of_the_baseline() {
    let project = create_project();
    let mut context = project.record_baseline();
    let [test] = find_tests(&context, ["doc"]);
    let mut job = create_pending_kills(&mut context, test, &[TIMEOUT]).create_switch_controls().next().unwrap();
    job.handle_result(&mut context, &job.get_next_run().unwrap(), &create_result(ProcessStatus::Passed)).unwrap();
    assert_eq!(context.coverage.tests[test].usage.cpu, from_millis(2));
}

#[test]
fn cpu_timeout_of_a_rebuilt_mutant_is_no_instrumentation_overhead() {
    let project = create_project();
    assert!(!reproduce_kill(&mut project.record_baseline(), TESTS, TIMEOUT).may_be_instrumentation_overhead());
}

#[test]
fn exclusive_rerun_of_a_rebuilt_mutant_is_not_deferred() {
    let project = create_project().with_jobs(2);
    let mut context = project.record_baseline();
    context.coverage.tests[TESTS].usage.wrote_outside_output = true;
    let mut job = MutantJob::new_rebuilt(&context, MutantIndex(0), None);
    let build = BuildResult { status: create_passing_build().0, usage: ResourceUsage::default() };
    job.handle_build_result(&mut context, TaskResult::Build(build)).unwrap();
    let isolations = [(); 3].map(|()| {
        let JobStep::Test(run) = job.plan_next_step(&context) else { panic!("the job left its worker") };
        job.handle_test_result(&mut context, run.clone(), create_result(ProcessStatus::Failed), Duration::ZERO);
        run.isolation
    });
    assert_eq!(isolations, [Isolation::Concurrent, Isolation::Concurrent, Isolation::Exclusive]);
}
