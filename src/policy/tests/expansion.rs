use std::rc::Rc;
use std::time::Duration;

use super::fake_executor::LoggedTask;
use super::fake_project::{BLOCK, Behavior, FakeProject, FakeTest, create_passing_build, fail_if, from_millis};
use crate::model::expansion::CompileStatus::{Changed, Exceeded, Inconclusive, Rejected, Unchanged};
use crate::model::expansion::{CompilationUnit, CompileStatus, UnitKind};
use crate::model::indexes::{BinaryIndex, MutantIndex, SourceIndex, UnitIndex};
use crate::model::options::EngineChoice;
use crate::model::resources::{ExceededLimit, ResourceUsage};
use crate::model::task::Task;
use crate::model::verdict::{Engine, ObservedValues};

pub fn create_unit(kind: UnitKind, reached: &[usize], binaries: &[usize]) -> CompilationUnit {
    CompilationUnit {
        kind,
        hits: reached.iter().map(|&mutant| (MutantIndex(mutant), ObservedValues::DIFFERENT)).collect(),
        dependencies: Vec::new(),
        binaries: binaries.iter().copied().map(BinaryIndex).collect(),
        sources: [].into(),
        usage: ResourceUsage { cpu: from_millis(50), ..ResourceUsage::default() },
        is_opaque: false,
        has_fixed_test_list: false,
    }
}

/// The binaries `lib` and `other` have the tests `a` and `b`, and each is the output of one unit that reaches every
/// mutant. A mutant that needs a rebuild is skipped.
fn create_project(mutant_count: usize, compile: fn(usize, usize) -> CompileStatus) -> FakeProject {
    let mutants = Vec::from_iter(0..mutant_count);
    let project = FakeProject::new(mutant_count, vec![FakeTest::new("a", &[])])
        .with_binary("other", vec![FakeTest::new("b", &[])]);
    let units = [0, 1].map(|binary| create_unit(UnitKind::TestTarget, &mutants, &[binary])).to_vec();
    FakeProject { units, compile, ..project.with_engine(EngineChoice::Switch) }
}

#[test]
fn only_binaries_whose_expansion_has_changed_are_run() {
    let run = create_project(1, |unit, _| if unit == 1 { Changed } else { Unchanged }).run_policy();
    assert_eq!(run.list_tasks(), ["check u0 m0", "compile u1 m0", "m0 other: pass"]);
    assert_eq!(run.list_outcomes(), ["survived"]);
}

#[test]
fn failing_test_is_confirmed_before_another_unit_is_linked() {
    let mut project = create_project(1, |_, _| Changed);
    project.binaries[1].tests[0] = FakeTest::new("b", &[]).with_kills(&[0]);
    let run = project.run_policy();
    assert_eq!(run.list_outcomes(), ["killed"]);
    assert_eq!(run.list_tasks_with_prefix("compile"), ["compile u1 m0"]);
    assert_eq!(run.list_tasks().last(), Some(&"unmutated other: pass"));
}

#[test]
fn no_test_runs_until_every_target_is_known_to_compile_but_doctests_wait() {
    let mut project = create_project(1, |unit, _| if unit == 1 { Rejected("error".into()) } else { Changed });
    project.binaries[0].tests[0] = FakeTest::new("a", &[]).with_kills(&[0]);
    assert_eq!(project.run_policy().list_outcomes(), ["killed/build"]);
    project.units[0].kind = UnitKind::Dependency;
    assert_eq!(project.run_policy().list_outcomes(), ["killed/build"]);
    for kind in [UnitKind::Doctest, UnitKind::Rustdoc] {
        project.units[1].kind = kind;
        assert_eq!(project.run_policy().list_outcomes(), ["killed"]);
    }
}

#[test]
fn compile_failure_decides_only_where_a_rebuild_would_fail_alike() {
    let compile = |_, mutant: usize| {
        let statuses = [ExceededLimit::InfiniteLoop, ExceededLimit::Memory, ExceededLimit::Cpu].map(Exceeded);
        [Rejected("error".into()), Inconclusive].into_iter().chain(statuses).nth(mutant).unwrap()
    };
    let run = create_project(5, compile).run_policy();
    let rebuilt = "skipped/needs-rebuild";
    assert_eq!(run.list_outcomes(), ["killed/build", rebuilt, "timeout/build", "timeout/build", rebuilt]);
    assert_eq!((run.verdicts[0].engine, run.verdicts[0].output.as_deref()), (Some(Engine::Switch), Some("error")));

    let changes: [fn(&mut CompilationUnit); 2] =
        [|unit| unit.is_opaque = true, |unit| unit.sources = [SourceIndex(0)].into()];
    for change in changes {
        let mut project = create_project(1, compile);
        project.units.iter_mut().for_each(change);
        assert_eq!(project.run_policy().list_outcomes(), [rebuilt]);
    }
}

#[test]
fn survivor_needs_a_rebuild_if_a_changed_unit_may_have_tests_that_did_not_run() {
    let changes: [fn(&mut FakeProject); 3] = [
        |project| project.units[0].is_opaque = true,
        |project| project.units[0].has_fixed_test_list = true,
        |project| project.binaries[0].tests.clear(),
    ];
    for change in changes {
        let mut project = create_project(2, |_, mutant| if mutant == 0 { Changed } else { Unchanged });
        change(&mut project);
        assert_eq!(project.run_policy().list_outcomes(), ["skipped/needs-rebuild", "survived"]);
    }
}

#[test]
fn changed_library_has_its_dependents_compiled_before_their_tests_run() {
    let mut project = create_project(1, |_, _| Changed);
    let create_dependent =
        |kind, binaries| CompilationUnit { dependencies: vec![UnitIndex(0)], ..create_unit(kind, &[], binaries) };
    project.units = vec![
        create_unit(UnitKind::Dependency, &[0], &[]),
        create_dependent(UnitKind::TestTarget, &[1]),
        create_dependent(UnitKind::Dependency, &[0, 1]),
        create_unit(UnitKind::TestTarget, &[], &[0]),
    ];
    project.units[2].usage.cpu = from_millis(900);
    let run = project.run_policy();
    let expected = ["compile u0 m0", "compile u2 m0", "compile u1 m0", "m0 lib: pass", "m0 other: pass"];
    assert_eq!(run.list_tasks(), expected);
    assert!(run.verdicts[0].evidence.is_none());
}

#[test]
fn cheap_units_go_first_until_another_has_rejected_mutants_of_the_function() {
    let mut project = create_project(3, |unit, _| if unit == 0 { Rejected("error".into()) } else { Unchanged });
    project.units[0].usage.cpu = from_millis(120);
    let expected = ["check u1 m0", "compile u0 m0", "check u1 m1", "compile u0 m1", "check u0 m2"];
    assert_eq!(project.run_policy().list_tasks(), expected);
}

#[test]
fn unit_in_which_no_value_differs_is_not_compiled_and_counts_as_evidence() {
    let mut project = create_project(2, |_, _| Unchanged);
    project.units[0].hits.insert(MutantIndex(0), ObservedValues::SAME);
    project.units.iter_mut().for_each(|unit| _ = unit.hits.remove(&MutantIndex(1)));
    project.binaries[1].tests[0].reached = vec![0];
    let run = project.run_policy();
    assert_eq!(run.list_tasks(), ["compile u1 m0", "m0 other: pass"]);
    let [reached, unreached] = [0, 1].map(|mutant| run.verdicts[mutant].evidence.clone().unwrap());
    assert_eq!((reached.reaching_tests, unreached.reaching_tests), (2, 0));
    assert_eq!(reached.reached_by, ["b".into(), "a".into()]);
    assert_eq!(reached.observed, ObservedValues::all() - ObservedValues::UNKNOWN - ObservedValues::SHORT_CIRCUIT);
}

#[test]
fn run_time_tests_go_last_unless_their_binary_has_run() {
    let mut project = create_project(1, |unit, _| if unit == 1 { Changed } else { Unchanged });
    project.binaries.iter_mut().for_each(|binary| binary.tests[0].reached = vec![0]);
    let expected = ["check u0 m0", "compile u1 m0", "m0 other: pass", "m0 lib: pass"];
    assert_eq!(project.run_policy().list_tasks(), expected);
}

#[test]
fn whole_suite_runs_after_all_units_if_a_test_changes_files() {
    let mut project = create_project(1, |_, _| Changed);
    project.binaries[1].tests[0] = FakeTest::new("b", &[]).with_effect(&[0], Behavior::ChangeFiles);
    let expected =
        ["check u0 m0", "compile u1 m0", "m0 other: pass", "compile u0 m0", "m0 lib: pass", "m0 lib+other: pass"];
    assert_eq!(project.run_policy().list_tasks(), expected);
}

#[test]
fn every_killer_in_a_changed_binary_is_found_and_outlasts_an_inconclusive_unit() {
    let mut project = create_project(1, |unit, _| if unit == 0 { Changed } else { Inconclusive });
    project.binaries[0].tests = ["a", "c"].map(|name| FakeTest::new(name, &[]).with_kills(&[0])).to_vec();
    project.units[1].kind = UnitKind::Doctest;
    project.settings.finds_all_killers = true;
    assert_eq!(project.run_policy().verdicts[0].killers, ["a".into(), "c".into()]);
}

#[test]
fn tests_run_on_the_worker_that_compiled_them() {
    let mut project = create_project(6, |_, _| Changed).with_jobs(2);
    project.binaries[0].tests[0] =
        FakeTest::new("a", &[]).with_external_state().with_kills(&[0, 1, 2]).with_effect(&[3, 4], BLOCK);
    let run = project.run_policy();
    for (index, task) in run.log.iter().enumerate().filter(|(_, task)| task.description.starts_with('m')) {
        let is_compile = |it: &&LoggedTask| matches!(it.task, Task::CompileUnit(_));
        let compile = run.log[..index].iter().filter(is_compile).rfind(|it| it.worker == task.worker).unwrap();
        assert!(compile.description.ends_with(&task.description[..2]), "{}", task.description);
    }
    assert_eq!(run.list_outcomes()[2..], ["killed", "timeout/blocked", "timeout/blocked", "survived"]);
}

#[test]
fn compile_limits_grow_with_the_expansion_up_to_those_of_the_build() {
    let policy = FakeProject::new(0, Vec::new()).settings.limits;
    let create_usage = |millis| ResourceUsage { cpu: from_millis(millis), ..ResourceUsage::default() };
    let limits = [10, 50, 500].map(|millis| policy.get_compile_limits(create_usage(millis), create_usage(2000)));
    assert_eq!(limits.each_ref().map(|it| it.cpu.as_secs()), [3, 5, 20]);
    let loops = limits[1].loops.as_ref().unwrap();
    assert_eq!((loops.prove_after, loops.full_cpu_limit), (from_millis(500), Duration::from_secs(20)));
}

#[test]
fn slow_expansion_is_a_timeout_only_if_the_patch_adds_ten_seconds_to_the_longest_build() {
    let compile = |_, mutant| if mutant == 2 { Inconclusive } else { Exceeded(ExceededLimit::Cpu) };
    let mut project = create_project(3, compile).with_engine(EngineChoice::Auto);
    project.build = Rc::new(|mutant, _| {
        let (status, unmutated_cpu) = create_passing_build();
        (status, mutant.map_or(unmutated_cpu, |mutant| from_millis([12_001, 12_000, 19_000][mutant])))
    });
    assert_eq!(project.run_policy().list_outcomes(), ["timeout/build", "survived", "survived"]);
    project.settings.limits.minimums.build_factor = Some(7.0);
    assert_eq!(project.run_policy().list_outcomes()[0], "survived");
    project.settings.limits.minimums.build_factor = None;
    project.settings.limits.minimums.build_time = Some(Duration::from_secs(13));
    assert_eq!(project.run_policy().list_outcomes()[0], "survived");
}

#[test]
fn binary_runs_once_after_all_of_its_units() {
    let mut project = create_project(1, |_, _| Changed);
    project.units[1] = create_unit(UnitKind::Doctest, &[0], &[0]);
    assert_eq!(project.run_policy().list_tasks(), ["compile u0 m0", "compile u1 m0", "m0 lib: pass"]);
}

#[test]
fn evidence_names_a_limited_number_of_binaries_and_none_through_a_dependency() {
    let mut project = create_project(1, |_, _| Unchanged);
    project.units = vec![create_unit(UnitKind::Dependency, &[0], &[0]), create_unit(UnitKind::TestTarget, &[0], &[1])];
    assert_eq!(project.run_policy().verdicts[0].evidence.as_ref().unwrap().reached_by.join(","), "b");
    for index in 0..10 {
        project = project.with_binary("more", vec![FakeTest::new(&format!("t{index}"), &[])]);
    }
    project.units[1].binaries = (0..12).map(BinaryIndex).collect();
    let evidence = project.run_policy().verdicts[0].evidence.clone().unwrap();
    assert_eq!((evidence.reaching_tests, evidence.reached_by.len()), (12, 10));
}

#[test]
fn one_changed_binary_without_tests_makes_a_survivor_need_a_rebuild() {
    let mut project = create_project(1, |_, _| Changed).with_binary("empty", Vec::new());
    project.units = vec![create_unit(UnitKind::Dependency, &[0], &[0, 2])];
    assert_eq!(project.run_policy().list_outcomes(), ["skipped/needs-rebuild"]);
}

#[test]
fn test_that_reaches_the_mutant_does_not_run_again_after_its_binary() {
    let mut project = create_project(1, |_, _| Changed);
    project.binaries[0].tests[0].reached = vec![0];
    project.units = vec![create_unit(UnitKind::Dependency, &[0], &[0, 1])];
    assert_eq!(project.run_policy().list_tasks_with_prefix("m0"), ["m0 lib: pass", "m0 other: pass"]);
}

#[test]
fn group_that_reaches_the_mutant_at_run_time_is_run_too() {
    let writer = FakeTest::new("a", &[0]).with_behavior(|_| Behavior::ChangeStatic(0));
    let mut project = create_project(1, |_, _| Unchanged);
    let victim = FakeTest::new("z", &[]).with_kills(&[0]);
    project.binaries[0].tests = vec![writer.with_effect(&[0], Behavior::Pass), victim];
    assert_eq!(project.run_policy().list_outcomes(), ["killed"]);
}

#[test]
fn loop_in_a_macro_is_sought_after_ten_times_its_expansion() {
    let Task::CompileUnit(task) = create_project(1, |_, _| Unchanged).run_policy().log.pop().unwrap().task else {
        unreachable!("the last task compiles a unit")
    };
    assert_eq!(task.limits.loops.unwrap().prove_after, from_millis(500));
}

#[test]
fn slow_test_finishes_before_the_next_unit_is_compiled() {
    let (compute, sleep) = (Behavior::Compute(from_millis(900)), Behavior::Sleep(from_millis(900)));
    for (behavior, binaries) in [(compute, &[0, 1][..]), (sleep, &[0])] {
        let mut project = create_project(1, |_, _| Changed);
        project.binaries[0].tests[0] = FakeTest::new("a", &[]).with_effect(&[0], behavior);
        project.units =
            vec![create_unit(UnitKind::Dependency, &[0], binaries), create_unit(UnitKind::Doctest, &[0], &[])];
        assert_eq!(project.run_policy().list_tasks().last(), Some(&"compile u1 m0"));
    }
}

#[test]
fn collision_reopens_a_survivor_that_a_macro_reaches() {
    let mut project = create_project(2, |_, _| Unchanged);
    project.units = vec![create_unit(UnitKind::TestTarget, &[0], &[0])];
    let colliding =
        FakeTest::new("a", &[1]).with_behavior(|call| fail_if(!call.is_recording && call.repeat_count == 0));
    project.binaries[0].tests[0] = colliding.with_external_state();
    assert_eq!(project.run_policy().list_tasks_with_prefix("compile"), ["compile u0 m0"; 2]);
}
