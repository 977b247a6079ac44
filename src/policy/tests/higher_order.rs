use super::fake_project::{Behavior, FakeProject, FakeTest, SPIN, from_millis};
use crate::model::indexes::MutantIndex;
use crate::model::task::{MutantPlacement, Task};
use crate::model::verdict::ObservedValues;
use crate::policy::ExecutorEvent;

const CONDITIONS: [usize; 10] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

/// It costs 10 ms, of which 2 ms are the start of its process, and finds every condition true.
fn create_test(name: &str) -> FakeTest {
    let conditions = CONDITIONS.map(|mutant| (mutant, ObservedValues::TRUE)).into();
    FakeTest { conditions, ..FakeTest::new(name, &CONDITIONS).with_cpu(from_millis(9)) }
}

/// Each mutant replaces its condition with `true`.
fn create_project(mut tests: Vec<FakeTest>) -> FakeProject {
    tests.push(FakeTest::new("z", &[]));
    let mut project = FakeProject::new(CONDITIONS.len(), tests);
    project.settings.mutants.iter_mut().for_each(|mutant| mutant.constant_condition = Some(true));
    project
}

#[test]
fn one_run_of_a_test_stands_for_all_of_its_constant_conditions() {
    let run = create_project(vec![create_test("a"), create_test("b")]).with_jobs(2).run_policy();
    assert_eq!(run.list_tasks(), ["combined 10 a: pass", "combined 10 b: pass"]);
    assert_eq!(run.list_outcomes(), ["survived"; 10]);
}

#[test]
fn condition_is_constant_only_if_it_always_had_the_value_of_its_replacement() {
    let list_tasks = |replacement, values| {
        let mut test = create_test("a").with_cpu(from_millis(99));
        test.conditions[0].1 = values;
        let mut project = create_project(vec![test]);
        project.settings.mutants[MutantIndex(0)].constant_condition = replacement;
        project.run_policy().list_tasks().join("; ")
    };
    assert_eq!(list_tasks(Some(false), ObservedValues::FALSE), "combined 10 a: pass");
    for (replacement, values) in [
        (Some(false), ObservedValues::TRUE),
        (Some(true), ObservedValues::FALSE),
        (Some(true), ObservedValues::TRUE | ObservedValues::FALSE),
        (Some(true), ObservedValues::empty()),
        (None, ObservedValues::TRUE),
    ] {
        assert_eq!(list_tasks(replacement, values), "combined 9 a: pass; m0 a: pass");
    }
}

#[test]
fn test_that_depends_on_a_side_effect_runs_with_each_mutant() {
    for (behavior, outcome) in [(Behavior::Fail, "killed"), (SPIN, "timeout/cpu")] {
        let run = create_project(vec![create_test("a"), create_test("b").with_effect(&[3], behavior)]).run_policy();
        assert_eq!(run.list_outcomes()[2..4], ["survived", outcome]);
        assert_eq!(run.list_tasks_with_prefix("m2"), ["m2 b: pass"]);
    }
}

#[test]
fn run_that_leaves_state_for_other_tests_rules_out_nothing() {
    for behavior in [Behavior::ChangeFiles, Behavior::ChangeStatic(0)] {
        let run = create_project(vec![create_test("a").with_effect(&[3], behavior)]).run_policy();
        assert_eq!(run.list_tasks_with_prefix("m3"), ["m3 a: pass", "m3 lib: pass"]);
    }
}

#[test]
fn tests_that_share_state_are_checked_as_a_whole_binary() {
    let writer = create_test("a").with_behavior(|_| Behavior::ChangeStatic(0));
    let run = create_project(vec![writer, create_test("b")]).run_policy();
    assert_eq!(run.list_tasks(), ["combined 10 lib: pass"]);
}

#[test]
fn test_is_not_checked_unless_that_saves_eight_times_its_cost() {
    let mut project = create_project(vec![create_test("a")]);
    project.placements[0] = MutantPlacement::NotBuilt;
    let run = project.run_policy();
    assert_eq!((run.list_tasks_with_prefix("combined").len(), run.list_tasks_with_prefix("m").len()), (0, 9));
}

#[test]
fn condition_of_a_test_with_varying_coverage_is_not_constant() {
    let random = create_test("a")
        .with_behavior(|call| if call.repeat_count % 2 == 0 { Behavior::Reach(0) } else { Behavior::Pass });
    assert!(create_project(vec![random]).run_policy().list_tasks_with_prefix("combined").is_empty());
}

#[test]
fn test_that_saw_another_value_runs_before_a_cheaper_one_that_did_not() {
    let killer = FakeTest::new("b", &[0]).with_cpu(from_millis(50)).with_kills(&[0]);
    let run = create_project(vec![create_test("a").with_cpu(from_millis(5)), killer]).run_policy();
    assert_eq!(run.list_tasks_with_prefix("m0")[0], "m0 b: fail");
}

#[test]
fn rebuilt_mutant_is_not_combined() {
    let mut project = create_project(vec![create_test("a").with_cpu(from_millis(99))]);
    project.placements[0] = MutantPlacement::NeedsRebuild;
    assert_eq!(project.run_policy().list_tasks_with_prefix("combined"), ["combined 9 a: pass"]);
}

#[test]
fn stop_request_during_the_check_stops_the_run() {
    let mut project = create_project(vec![create_test("a")]);
    let check = project.run_policy().log.last().unwrap().start;
    project.stops.push((check + from_millis(1), || ExecutorEvent::FinishRequested));
    assert_eq!(project.run_policy().format_error(), "Stopped");
}

#[test]
fn test_that_the_check_ends_and_that_passes_afterwards_tolerates_termination() {
    let run = create_project(vec![create_test("a").with_external_state().with_effect(&[9], SPIN)]).run_policy();
    let Task::Test(check) = &run.log.iter().find(|it| it.description.starts_with("combined")).unwrap().task else {
        unreachable!("the check runs a test")
    };
    assert!(check.limits.loops.is_none());
    assert_eq!(run.list_mutated_tasks()[1].limits.idle, from_millis(100));
}
