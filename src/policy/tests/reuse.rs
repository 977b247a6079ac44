use super::expansion::create_unit;
use super::fake_project::{Behavior, FakeProject, FakeRun, FakeTest, SPIN, fail_if, from_millis};
use crate::model::expansion::{CompileStatus, UnitKind};
use crate::model::indexes::MutantIndex;
use crate::model::options::EngineChoice;
use crate::model::resources::{ProcessResult, ProcessStatus};
use crate::model::reuse::CodeDigests;
use crate::model::task::{MutantPlacement, TestResult};
use crate::model::verdict::ObservedValues;
use crate::policy::ranking::KillCounts;
use crate::policy::reuse::VerdictReuse;
use crate::policy::selection::select_tests;

const UNIT_COUNT: u64 = 8;

/// It reaches mutant 0. In a binary that also has a quick test, it is too slow to share a batch.
fn create_test(name: &str, unit: usize) -> FakeTest {
    FakeTest { units: vec![unit], ..FakeTest::new(name, &[0]).with_cpu(from_millis(50)) }
}

fn create_project(tests: Vec<FakeTest>) -> FakeProject {
    let digests = CodeDigests { units: (1..=UNIT_COUNT).map(|it| 1 << it).collect(), tree: 1, patches: vec![1].into() };
    FakeProject { digests: Some(digests), ..FakeProject::new(1, tests) }
}

/// It has two mutants. Runs with another `last_patch` cannot reuse the verdict of mutant 1.
fn create_pair_project(tests: Vec<FakeTest>, last_patch: u64) -> FakeProject {
    let mut project = FakeProject { digests: create_project(Vec::new()).digests, ..FakeProject::new(2, tests) };
    project.digests.as_mut().unwrap().patches.push(last_patch);
    project
}

/// It reaches both mutants, and fails once with `mutant`, which makes it suspect.
fn create_suspect_test(name: &str, unit: usize, mutant: usize) -> FakeTest {
    FakeTest { reached: vec![0, 1], ..create_test(name, unit) }
        .with_behavior(move |call| fail_if(call.mutant == Some(mutant) && call.repeat_count == 0))
}

fn make_varying(test: FakeTest) -> FakeTest {
    test.with_behavior(
        |call| if call.is_recording && call.repeat_count == 1 { Behavior::Reach(0) } else { Behavior::Pass },
    )
}

/// Runs `project` with the records of `earlier`, after a change to each of `changed_units`.
fn run_again(earlier: &FakeRun, mut project: FakeProject, changed_units: &[usize]) -> FakeRun {
    for mutant in &mut project.settings.mutants {
        mutant.record = earlier.records.get(&mutant.id).cloned();
    }
    let digests = project.digests.as_mut().unwrap();
    for &unit in changed_units {
        digests.units[unit] <<= UNIT_COUNT;
        digests.tree += 1;
    }
    project.run_policy()
}

fn is_reused(run: &FakeRun) -> bool {
    assert_eq!(run.verdicts[0].is_reused, run.list_tasks().is_empty(), "{:?}", run.list_tasks());
    run.verdicts[0].is_reused
}

#[test]
fn kill_holds_until_a_unit_of_its_test_changes_with_or_without_the_mutant() {
    let create =
        || create_project(vec![create_test("a", 0), create_test("b", 1).with_effect(&[0], Behavior::FailIn(2))]);
    let first = create().run_policy();
    assert!(!is_reused(&first));
    let second = run_again(&first, create(), &[0, 3]);
    assert!(is_reused(&second));
    let [old, new] = [&first, &second].map(|run| &run.verdicts[0]);
    assert_eq!(
        (old.outcome, old.engine, &old.killed_by, &old.output),
        (new.outcome, new.engine, &new.killed_by, &new.output)
    );
    for earlier in [&first, &second] {
        assert!(is_reused(&run_again(earlier, create(), &[])));
        assert!(!is_reused(&run_again(earlier, create(), &[1])));
        assert!(!is_reused(&run_again(earlier, create(), &[2])));
    }
}

#[test]
fn kill_needs_the_same_patch_test_and_placement() {
    let create = |name| create_project(vec![create_test("a", 0), create_test(name, 1).with_kills(&[0])]);
    let first = create("b").run_policy();
    assert!(!is_reused(&run_again(&first, create("renamed"), &[])));
    assert!(!is_reused(&run_again(&first, create("b").with_all_rebuilt(), &[])));
    let mut project = create("b");
    project.digests.as_mut().unwrap().patches[MutantIndex(0)] += 1;
    assert!(!is_reused(&run_again(&first, project, &[])));
}

#[test]
fn new_test_that_leaves_state_can_undo_a_kill() {
    let killer =
        create_test("b", 1).with_behavior(|call| fail_if(call.mutant.is_some() && call.earlier_tests.is_empty()));
    let writer = FakeTest { reached: vec![], ..create_test("a", 0).with_behavior(|_| Behavior::ChangeStatic(0)) };
    let first = create_project(vec![killer.clone(), create_test("c", 2)]).run_policy();
    assert_eq!(first.list_outcomes(), ["killed"]);
    let second = run_again(&first, create_project(vec![writer, killer, create_test("c", 2)]), &[]);
    assert_eq!(second.list_outcomes(), ["survived"]);
}

#[test]
fn kill_after_a_writer_keeps_its_own_test_and_depends_on_the_writer() {
    let writer = FakeTest { reached: vec![], ..create_test("a", 0).with_behavior(|_| Behavior::ChangeFiles) };
    let create = || create_project(vec![writer.clone(), create_test("b", 1).with_kills(&[0])]);
    let first = create().run_policy();
    assert!(is_reused(&run_again(&first, create(), &[2])));
    assert!(!is_reused(&run_again(&first, create(), &[0])));
    // A writer that is added between the two precedes only the failing test.
    let mut project = create();
    project.binaries[0].tests.insert(1, FakeTest { name: "aa".into(), ..writer.clone() });
    assert!(!is_reused(&run_again(&first, project, &[])));
}

#[test]
fn reused_kill_by_a_doctest_has_its_new_name() {
    let create = |name| create_project(vec![]).with_doctest(create_test(name, 0).with_kills(&[0]));
    let second = run_again(&create("line 1").run_policy(), create("line 2"), &[]);
    assert!(is_reused(&second));
    assert_eq!(second.verdicts[0].killed_by.as_deref(), Some("line 2"));

    // The name of a whole binary does not replace that of the test that failed in it.
    let create = || {
        let mut project = create_project(vec![create_test("a", 0).with_kills(&[0])]);
        project.binaries[0].info.is_divisible = false;
        project
    };
    assert_eq!(run_again(&create().run_policy(), create(), &[]).verdicts[0].killed_by.as_deref(), Some("a"));
}

#[test]
fn timeout_depends_on_its_longest_run() {
    let create = |first_behavior| {
        let test = create_test("a", 0).with_behavior(move |call| match (call.mutant, call.repeat_count) {
            (None, _) => Behavior::Pass,
            (_, 0) => first_behavior,
            _ => SPIN,
        });
        create_project(vec![test]).with_engine(EngineChoice::Switch)
    };
    let first = create(Behavior::SpinIn(1)).run_policy();
    assert_eq!(run_again(&first, create(SPIN), &[2]).list_outcomes(), ["timeout/cpu"]);
    assert!(is_reused(&run_again(&first, create(SPIN), &[2])));
    assert!(!is_reused(&run_again(&first, create(SPIN), &[1])));
}

#[test]
fn survivor_that_only_exceeded_a_short_limit_is_reused() {
    let slow = create_test("a", 0).with_effect(&[0], Behavior::Compute(from_millis(500)));
    let create = || create_project(vec![slow.clone(), create_test("b", 1)]);
    let first = create().run_policy();
    assert!(first.list_tasks()[0].contains(": cpu"));
    assert!(is_reused(&run_again(&first, create(), &[])));
}

#[test]
fn survivor_runs_only_the_tests_that_are_new_or_changed() {
    let create = || {
        let second = create_test("b", 1).with_effect(&[0], Behavior::Enter(2));
        create_project(vec![create_test("a", 0), second, FakeTest::new("quick", &[])])
    };
    let first = create().run_policy();
    let second = run_again(&first, create(), &[3]);
    assert!(is_reused(&second));
    assert!(second.verdicts[0].evidence.as_ref().unwrap().observed.contains(ObservedValues::TRUE));
    assert_eq!(run_again(&second, create(), &[0]).list_tasks(), ["m0 a: pass"]);
    assert_eq!(run_again(&second, create(), &[2]).list_tasks(), ["m0 b: pass"]);

    let extend = |test| {
        let mut project = create();
        project.binaries[0].tests.push(test);
        project
    };
    let third = run_again(&second, extend(create_test("c", 3)), &[]);
    assert_eq!((third.list_tasks(), is_reused(&third)), (vec!["m0 c: pass"], false));
    assert!(is_reused(&run_again(&third, extend(create_test("c", 3)), &[])));
    assert_eq!(run_again(&third, extend(create_test("d", 3).with_kills(&[0])), &[]).list_outcomes(), ["killed"]);
}

#[test]
fn survivor_that_leaves_state_depends_on_the_tests_that_could_see_it() {
    for (change, sees_other_binary) in [(Behavior::ChangeStatic(0), false), (Behavior::ChangeFiles, true)] {
        let unreaching = |name, unit| FakeTest { reached: vec![], ..create_test(name, unit) };
        let create = || create_project(vec![create_test("a", 0).with_effect(&[0], change), unreaching("b", 1)]);
        let second = run_again(&create().run_policy(), create(), &[2]);
        assert!(is_reused(&second));
        assert_eq!(run_again(&second, create(), &[1]).list_tasks(), ["m0 a: pass", "m0 lib: pass"]);
        let third = run_again(&second, create().with_binary("other", vec![unreaching("c", 2)]), &[]);
        assert_eq!(is_reused(&third), !sees_other_binary);
    }
}

#[test]
fn pass_of_a_group_holds_for_that_group_and_pass_of_a_binary_for_its_tests() {
    let writer = FakeTest { reached: vec![], ..create_test("a", 0).with_behavior(|_| Behavior::ChangeStatic(0)) };
    let create = || create_project(vec![writer.clone(), create_test("b", 1), create_test("c", 2)]);
    assert!(is_reused(&run_again(&create().run_policy(), create(), &[3])));
    let independent = create_project(vec![create_test("b", 1), create_test("c", 2)]).run_policy();
    assert_eq!(run_again(&independent, create(), &[]).list_tasks(), ["m0 a,b,c: pass", "m0 lib: pass"]);

    let mut undivided = create();
    undivided.binaries[0].info.is_divisible = false;
    assert!(is_reused(&run_again(&undivided.run_policy(), create(), &[])));
}

#[test]
fn test_that_reads_sources_depends_on_the_whole_tree() {
    let create = || create_project(vec![FakeTest { read_sources: vec![0], ..create_test("a", 0) }]);
    let first = create().run_policy();
    assert!(is_reused(&run_again(&first, create(), &[])));
    assert!(!is_reused(&run_again(&first, create(), &[1])));
}

#[test]
fn no_run_of_a_flaky_test_is_recorded_or_reused() {
    let stable = create_test("a", 0);
    let flaky = create_test("a", 0).with_behavior(|call| fail_if(call.is_recording && call.repeat_count == 0));
    for kills in [&[0][..], &[]] {
        let create = |test: &FakeTest| create_project(vec![test.clone().with_kills(kills)]);
        assert!(!is_reused(&run_again(&create(&stable).run_policy(), create(&flaky), &[])));
        assert!(!is_reused(&run_again(&create(&flaky).run_policy(), create(&stable), &[])));
    }
}

#[test]
fn repeated_passes_of_a_random_test_hold_only_together() {
    let random = create_test("a", 0).with_behavior(|call| match (call.mutant, call.repeat_count) {
        (Some(_), 2) => Behavior::Enter(2),
        (None, 1) => Behavior::Reach(0),
        _ => Behavior::Pass,
    });
    let create =
        |test: &FakeTest| create_project(vec![test.clone(), FakeTest { reached: vec![], ..create_test("b", 1) }]);
    let first = create(&random).run_policy();
    assert!(first.list_tasks().len() > 3);
    assert!(is_reused(&run_again(&first, create(&random), &[3])));
    assert_eq!(run_again(&first, create(&random), &[2]).list_tasks(), first.list_tasks());
    let stable = create(&create_test("a", 0)).run_policy();
    assert!(run_again(&stable, create(&random), &[]).list_tasks().len() >= first.list_tasks().len() - 2);
}

#[test]
fn rebuilt_verdict_holds_only_in_the_same_tree() {
    for kills in [&[0][..], &[]] {
        let create = || create_project(vec![create_test("a", 0).with_kills(kills)]).with_all_rebuilt();
        let first = create().run_policy();
        let second = run_again(&first, create(), &[]);
        assert_eq!((is_reused(&second), second.list_outcomes()), (true, first.list_outcomes()));
        assert!(!is_reused(&run_again(&second, create(), &[1])));
    }
}

#[test]
fn kill_through_a_procedural_macro_holds_only_in_the_same_tree() {
    let create = |kills: &[usize]| FakeProject {
        units: vec![create_unit(UnitKind::TestTarget, &[0], &[0])],
        compile: |_, _| CompileStatus::Changed,
        ..create_project(vec![create_test("a", 0).with_kills(kills)])
    };
    let first = create(&[0]).run_policy();
    assert!(is_reused(&run_again(&first, create(&[0]), &[])));
    assert!(!is_reused(&run_again(&first, create(&[0]), &[1])));
    assert!(create(&[]).run_policy().records.is_empty());
}

#[test]
fn verdict_of_the_instrumented_build_has_no_record() {
    for placement in
        [MutantPlacement::Unviable("error".into()), MutantPlacement::Nonterminating, MutantPlacement::NotBuilt]
    {
        let project = FakeProject { placements: vec![placement], ..create_project(vec![create_test("a", 0)]) };
        assert!(project.run_policy().records.is_empty());
    }
}

#[test]
fn reused_kill_is_discarded_when_its_test_proves_flaky() {
    let create = |is_flaky: bool| {
        let test = FakeTest { reached: vec![0, 1], ..create_test("a", 0) }.with_behavior(move |call| {
            fail_if(if is_flaky { call.mutant == Some(1) && call.repeat_count == 0 } else { call.mutant == Some(0) })
        });
        create_pair_project(vec![test], is_flaky.into())
    };
    assert_eq!(run_again(&create(false).run_policy(), create(true), &[]).list_outcomes(), ["survived"; 2]);
}

#[test]
fn run_records_only_the_units_that_its_tests_do_not_enter_unmutated() {
    let run = create_project(vec![create_test("a", 0).with_effect(&[0], Behavior::Enter(2))]).run_policy();
    assert_eq!(*run.records["00000"].runs[0].units, [1 << 3]);
}

#[test]
fn kill_depends_on_the_units_of_its_last_rerun() {
    let create = |first: Behavior| {
        create_project(vec![create_test("a", 0).with_behavior(move |call| match (call.mutant, call.repeat_count) {
            (None, _) => Behavior::Pass,
            (_, 0) => first,
            _ if first == Behavior::FailIn(1) => Behavior::FailIn(2),
            _ => Behavior::SpinIn(2),
        })])
    };
    let list_units = |first| create(first).run_policy().records["00000"].runs[0].units.to_vec();
    assert_eq!(list_units(Behavior::FailIn(1)), [1 << 3]);
    assert!(list_units(Behavior::SpinIn(1)).contains(&(1 << 3)));
}

#[test]
fn test_depends_on_the_units_of_all_its_recordings() {
    let project = create_project(vec![create_test("a", 0)]);
    let mut coverage = project.record_baseline().coverage;
    let test = coverage.tests.last_key().unwrap();
    let mut result = TestResult::new(ProcessResult { status: ProcessStatus::Passed, usage: Default::default() });
    result.code_units.grow_and_insert(2);
    coverage.add_recording(test, &result);
    assert_eq!(Vec::from_iter(coverage.tests[test].code_units.ones()), [0, 2]);
}

#[test]
fn second_search_of_a_mutant_reuses_no_pass() {
    let mut project = create_project(vec![create_test("a", 0)]);
    project.settings.mutants[MutantIndex(0)].record = project.run_policy().records.get("00000").cloned();
    let mut context = project.record_baseline();
    context.digests.clone_from(&project.digests);
    let mut reuse = VerdictReuse::new(&context);
    let test_counts = [(); 2].map(|()| {
        let mut queue = select_tests(&context, &KillCounts::default(), MutantIndex(0));
        reuse.start_search(&context, MutantIndex(0), &mut queue);
        queue.tests.len()
    });
    assert_eq!(test_counts, [0, 1]);
}

#[test]
fn pass_of_a_test_that_became_suspect_is_dropped_and_with_side_effects_so_is_the_record() {
    let count_runs = |behavior| {
        let tests = vec![create_test("a", 0).with_effect(&[0], behavior), create_suspect_test("b", 1, 1)];
        let run = create_pair_project([tests, vec![FakeTest::new("quick", &[])]].concat(), 0).run_policy();
        run.records.get("00000").map(|record| record.runs.len())
    };
    assert_eq!([Behavior::Pass, Behavior::ChangeStatic(0)].map(count_runs), [Some(1), None]);
}

#[test]
fn side_effects_are_forgotten_with_the_passes_that_had_them() {
    let create = |behavior| create_project(vec![create_test("a", 0).with_effect(&[0], behavior), create_test("b", 1)]);
    let first = create(Behavior::ChangeStatic(0)).run_policy();
    let second = run_again(&first, create(Behavior::Pass), &[0]);
    assert_eq!([&first, &second].map(|run| run.records["00000"].has_side_effects), [true, false]);
}

#[test]
fn batch_with_a_random_test_is_repeated_if_another_pass_no_longer_holds() {
    let create_quick = |name| FakeTest { units: vec![0], ..FakeTest::new(name, &[0]) };
    let create = || create_project(vec![make_varying(create_quick("a")), create_quick("b"), create_test("c", 1)]);
    assert_eq!(run_again(&create().run_policy(), create(), &[1]).list_tasks()[0], "m0 a,b: pass");
}

#[test]
fn pass_of_a_binary_does_not_hold_for_a_random_or_suspect_test() {
    let run_undivided = |mut project: FakeProject| {
        project.binaries[0].info.is_divisible = false;
        project.run_policy()
    };
    let writer = FakeTest { reached: vec![], ..create_test("a", 0).with_behavior(|_| Behavior::ChangeStatic(0)) };
    let first = run_undivided(create_project(vec![writer.clone(), create_test("b", 1)]));
    let second = run_again(&first, create_project(vec![writer, make_varying(create_test("b", 1))]), &[]);
    assert_eq!(second.list_tasks()[0], "m0 a,b: pass");

    let stable = |name, unit| FakeTest { reached: vec![0, 1], ..create_test(name, unit) };
    let mut first = run_undivided(create_pair_project(vec![stable("a", 0), stable("b", 1)], 0));
    first.records.remove("00000");
    let second = run_again(&first, create_pair_project(vec![stable("a", 0), create_suspect_test("b", 1, 0)], 0), &[]);
    assert_eq!(second.list_tasks_with_prefix("m1"), ["m1 b: pass"]);
}

#[test]
fn timeout_after_a_writer_depends_on_the_writer() {
    let writer = FakeTest { reached: vec![], ..create_test("a", 0).with_behavior(|_| Behavior::ChangeStatic(0)) };
    let run = create_project(vec![writer, create_test("b", 1).with_effect(&[0], SPIN)]).run_policy();
    assert_eq!((run.list_outcomes(), run.records["00000"].runs[0].tests.len()), (vec!["timeout/cpu".into()], 2));
}

#[test]
fn survivor_that_now_needs_a_rebuild_is_not_carried() {
    let create = || create_project(vec![create_test("a", 0)]);
    let second = run_again(&create().run_policy(), FakeProject { captures_doctests: false, ..create() }, &[]);
    assert!(!is_reused(&second));
}

#[test]
fn rebuilt_survivor_of_a_macro_holds_in_the_same_tree() {
    let units = vec![create_unit(UnitKind::TestTarget, &[0], &[0])];
    let create =
        || FakeProject { units: units.clone(), ..create_project(vec![create_test("a", 0)]).with_all_rebuilt() };
    assert!(is_reused(&run_again(&create().run_policy(), create(), &[])));
}

#[test]
fn test_of_a_reused_kill_runs_first_for_the_other_mutants_of_its_function() {
    let killer = FakeTest { reached: vec![0, 1], ..create_test("b", 1).with_kills(&[0, 1]) };
    let tests = vec![FakeTest::new("a", &[0, 1]).with_cpu(from_millis(9)), killer, FakeTest::new("quick", &[])];
    let first = create_pair_project(tests.clone(), 0).run_policy();
    assert_eq!(run_again(&first, create_pair_project(tests, 1), &[]).list_tasks()[0], "m1 b: fail");
}
