use super::expansion::create_unit;
use super::fake_project::{Behavior, FakeProject, FakeTest, fail_if, from_millis};
use crate::model::expansion::UnitKind;
use crate::model::indexes::MutantIndex;
use crate::model::operands::OperandValue;
use crate::model::task::MutantPlacement;
use crate::policy::ExecutorEvent;

/// Mutants 0 and 1 are in one function and need a trace. Mutant 2 is in another function.
fn create_project(tests: Vec<FakeTest>) -> FakeProject {
    let mut project = FakeProject::new(3, tests);
    project.settings.mutants.iter_mut().take(2).for_each(|mutant| mutant.needs_trace = true);
    project.settings.mutants[MutantIndex(2)].function_offset = 100;
    project
}

fn list_effects(project: &FakeProject) -> Vec<Option<bool>> {
    project.run_policy().verdicts.iter().map(|it| it.evidence.as_ref()?.affects_other_functions).collect()
}

#[test]
fn only_changed_hit_counts_in_another_function_are_an_effect() {
    let test =
        FakeTest::new("a", &[0, 1, 2]).with_effect(&[0], Behavior::Reach(2)).with_effect(&[1], Behavior::Reach(0));
    assert_eq!(list_effects(&create_project(vec![test])), [Some(true), Some(false), None]);
}

#[test]
fn traced_test_is_cheap_and_changes_a_value() {
    let slow = FakeTest::new("slow", &[0, 1]).with_cpu(from_millis(100));
    let uninfected = FakeTest { uninfected: vec![0], ..FakeTest::new("quick", &[0, 1]) };
    let project = create_project(vec![slow, uninfected]);
    assert_eq!(list_effects(&project), [None, Some(false), None]);
    let run = project.run_policy();
    let counts = run.verdicts.iter().map(|verdict| verdict.evidence.as_ref().unwrap().differing_test_count);
    assert_eq!(Vec::from_iter(counts), [1, 2, 0]);
}

#[test]
fn failed_trace_leaves_a_survivor_without_that_evidence() {
    let test = FakeTest::new("a", &[0])
        .with_behavior(|call| if call.is_recording && call.mutant.is_some() { Behavior::Fail } else { Behavior::Pass });
    let run = create_project(vec![test]).run_policy();
    assert_eq!(run.verdicts[0].evidence.as_ref().unwrap().affects_other_functions, None);
}

#[test]
fn stop_request_cancels_the_traces_and_keeps_the_verdicts() {
    let mut project = create_project(vec![FakeTest::new("a", &[0, 1]).with_cpu(from_millis(50))]);
    let first_trace = project.run_policy().log.iter().find(|task| task.description.starts_with("trace")).unwrap().start;
    project.stops.push((first_trace + from_millis(1), || ExecutorEvent::FinishRequested));
    let run = project.run_policy();
    assert!(run.error.is_none());
    assert!(run.verdicts.iter().all(|it| it.evidence.as_ref().unwrap().affects_other_functions.is_none()));
}

#[test]
fn operands_are_partial_unless_every_hit_was_sampled() {
    let sampling = || FakeTest { sampled: vec![0], ..FakeTest::new("a", &[0]) };
    let get_operands = |project: FakeProject| project.run_policy().verdicts[0].operands.clone();
    let complete = get_operands(create_project(vec![sampling()]));
    assert_eq!((complete.values[0].clone(), complete.is_partial), ([OperandValue::Integer(7)].into(), false));
    assert!(get_operands(create_project(vec![FakeTest::new("0", &[0]), sampling()])).is_partial);

    let dependent = FakeTest::new("b", &[]).with_behavior(|call| fail_if(call.earlier_tests.is_empty()));
    let unsplit = create_project(vec![sampling(), dependent]).with_binary("other", vec![FakeTest::new("c", &[])]);
    assert!(get_operands(unsplit).is_partial);
    let units = vec![create_unit(UnitKind::TestTarget, &[0], &[0])];
    assert!(get_operands(FakeProject { units, ..create_project(vec![sampling()]) }).is_partial);
}

#[test]
fn test_is_traced_up_to_100_ms_unless_it_reads_sources_or_varies() {
    let is_traced = |test| list_effects(&create_project(vec![test]))[1].is_some();
    let test = FakeTest::new("a", &[1]);
    assert!(is_traced(test.clone().with_cpu(from_millis(99))));
    assert!(!is_traced(FakeTest { read_sources: vec![0], ..test.clone() }));
    assert!(!is_traced(test.with_behavior(|call| if call.repeat_count == 1 {
        Behavior::Reach(1)
    } else {
        Behavior::Pass
    })));
}

#[test]
fn traces_use_the_regular_workers_and_the_full_limits() {
    let slow = FakeTest::new("a", &[0, 1]).with_effect(&[1], Behavior::Compute(from_millis(900)));
    let mut project = create_project(vec![slow]);
    assert!(project.run_policy().log.iter().all(|task| task.worker == 0));
    project.placements[0] = MutantPlacement::NotBuilt;
    assert_eq!(list_effects(&project), [None, Some(false), None]);
}

#[test]
fn stopped_run_traces_no_survivor() {
    let mut project = create_project(vec![FakeTest::new("a", &[0, 1]).with_cpu(from_millis(50))]);
    let second_search = project.run_policy().log.iter().find(|task| task.description.starts_with("m1")).unwrap().start;
    project.stops.push((second_search + from_millis(1), || ExecutorEvent::FinishRequested));
    assert!(project.run_policy().list_tasks_with_prefix("trace").is_empty());
}

#[test]
fn abort_during_a_trace_stops_the_run() {
    let mut project = create_project(vec![FakeTest::new("a", &[0]).with_cpu(from_millis(50))]);
    let trace = project.run_policy().log.last().unwrap().start;
    project.stops.push((trace + from_millis(1), || ExecutorEvent::AbortRequested));
    assert_eq!(project.run_policy().format_error(), "Stopped");
}
