use super::fake_project::{Behavior, Call, FakeProject, FakeTest, StaticVisibility, fail_if, find_tests, from_millis};
use crate::model::indexes::{MutantIndex, SourceIndex};
use crate::policy::ranking::KillCounts;
use crate::policy::selection::{add_prerequisites, select_tests};

fn follows_test(call: &Call<'_>, name: &str) -> bool {
    call.earlier_tests.iter().any(|test| test == name)
}

fn create_writer(name: &str, behavior: Behavior) -> FakeTest {
    FakeTest::new(name, &[]).with_behavior(move |_| behavior)
}

#[test]
fn static_that_a_mutant_leaves_changed_can_fail_another_test() {
    for change in [Behavior::ChangeStatic(0), Behavior::ChangeDependencyStatic(0)] {
        let victim =
            FakeTest::new("b", &[]).with_behavior(|call| fail_if(call.mutant.is_some() && follows_test(call, "a")));
        let run = FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_effect(&[0], change), victim]).run_policy();
        assert_eq!(
            run.list_tasks(),
            ["m0 a: pass", "m0 lib: fail", "m0 lib: fail", "m0 lib fresh: fail", "unmutated lib: pass"]
        );
        assert_eq!(run.verdicts[0].killed_by.as_deref(), Some("b"));
    }
}

#[test]
fn dependency_cache_does_not_need_the_whole_binary() {
    let test = FakeTest::new("a", &[0]).with_behavior(|_| Behavior::ChangeDependencyStatic(0));
    assert_eq!(FakeProject::new(1, vec![test, FakeTest::new("b", &[])]).run_policy().list_tasks(), ["m0 a: pass"]);
}

#[test]
fn failure_that_an_earlier_test_prevents_is_no_kill() {
    for change in [Behavior::ChangeStatic(0), Behavior::ChangeDependencyStatic(0), Behavior::ChangeFiles] {
        let reader =
            FakeTest::new("b", &[0]).with_behavior(|call| fail_if(call.mutant.is_some() && !follows_test(call, "a")));
        let run = FakeProject::new(1, vec![create_writer("a", change), reader, FakeTest::new("c", &[])]).run_policy();
        assert_eq!(run.list_tasks()[1..4], ["m0 b: fail", "m0 a,b fresh: pass", "m0 b fresh: fail"], "{change:?}");
        assert!(run.list_tasks().contains(&"m0 lib: pass"));
        assert_eq!((run.list_outcomes(), run.flaky_tests), (vec!["survived".to_owned()], vec![]));
    }
}

#[test]
fn survivor_also_passes_its_tests_after_the_writers() {
    let reader =
        FakeTest::new("b", &[0]).with_behavior(|call| fail_if(call.mutant.is_some() && follows_test(call, "a")));
    let uninfected = FakeTest { uninfected: vec![0], ..FakeTest::new("c", &[0]) };
    let tests = vec![create_writer("a", Behavior::ChangeStatic(0)), reader, uninfected, FakeTest::new("d", &[])];
    let run = FakeProject::new(1, tests).run_policy();
    assert_eq!(run.list_tasks()[..3], ["m0 b: pass", "m0 a,b,c: fail", "m0 a,b: fail"]);
    assert_eq!(run.list_outcomes(), ["killed"]);
}

#[test]
fn survivor_that_a_writer_reaches_passes_the_whole_binary_once() {
    let writer = FakeTest::new("a", &[0]).with_behavior(|_| Behavior::ChangeStatic(0));
    let run = FakeProject::new(1, vec![writer, FakeTest::new("b", &[])]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 a: pass", "m0 lib: pass"]);
}

#[test]
fn single_tests_before_a_group_cost_at_most_half_of_it() {
    let writer = FakeTest::new("a", &[0]).with_behavior(|_| Behavior::ChangeStatic(0));
    let tests = ["b", "c", "d", "e"].map(|name| FakeTest::new(name, &[0]).with_cpu(from_millis(11)));
    let mut project = FakeProject::new(1, [&[writer][..], &tests].concat());
    assert_eq!(project.run_policy().list_tasks(), ["m0 a: pass", "m0 b: pass", "m0 c: pass", "m0 lib: pass"]);
    project.settings.finds_all_killers = true;
    assert_eq!(project.run_policy().list_tasks().len(), 6);
}

#[test]
fn rerun_has_the_nearest_writer_of_each_static_and_other_cheap_ones() {
    let create_slow_writer = |name, behavior| create_writer(name, behavior).with_cpu(from_millis(50));
    let list_rerun = |mut tests: Vec<FakeTest>| {
        tests.extend([FakeTest::new("x", &[0]).with_kills(&[0]), create_writer("y", Behavior::ChangeStatic(2))]);
        FakeProject::new(1, tests).run_policy().list_tasks()[2].to_owned()
    };
    let (first, second, files) =
        (Behavior::ChangeStatic(0), Behavior::ChangeDependencyStatic(0), Behavior::ChangeFiles);
    let slow_writers = [("a", first), ("b", files), ("c", second), ("d", first), ("e", files), ("f", second)];
    assert_eq!(
        list_rerun(slow_writers.map(|(name, it)| create_slow_writer(name, it)).into()),
        "m0 d,e,f,x fresh: fail"
    );
    let caches =
        [("a", 9), ("b", 2), ("c", 3)].map(|(name, cpu)| create_writer(name, second).with_cpu(from_millis(cpu)));
    assert_eq!(list_rerun(caches.into()), "m0 b,x fresh: fail");
    let cheap_writers = [("a", first), ("b", files), ("c", first), ("d", files), ("e", first), ("f", files)];
    assert_eq!(
        list_rerun(cheap_writers.map(|(name, it)| create_writer(name, it).with_cpu(from_millis(2))).into()),
        "m0 b,c,d,e,f,x fresh: fail"
    );
}

#[test]
fn earlier_binary_matters_through_files_but_not_through_statics() {
    let list_rerun = |behavior| {
        let project = FakeProject::new(1, vec![create_writer("a", behavior)]);
        project.with_binary("other", vec![FakeTest::new("b", &[0]).with_kills(&[0])]).run_policy().list_tasks()[2]
            .to_owned()
    };
    assert_eq!(list_rerun(Behavior::ChangeFiles), "m0 lib+other fresh: fail");
    assert_eq!(list_rerun(Behavior::ChangeStatic(0)), "m0 other fresh: fail");
}

#[test]
fn file_that_a_mutant_changes_can_fail_a_later_binary() {
    let victim =
        FakeTest::new("b", &[]).with_behavior(|call| fail_if(call.mutant == Some(0) && follows_test(call, "a")));
    let project = FakeProject::new(2, vec![FakeTest::new("a", &[0, 1]).with_effect(&[0, 1], Behavior::ChangeFiles)]);
    let run = project.with_binary("other", vec![victim]).run_policy();
    assert_eq!(run.list_outcomes(), ["killed", "survived"]);
    let confirmation = ["m0 other: pass", "m0 lib+other fresh: fail", "m0 lib+other: fail", "m0 lib+other fresh: fail"];
    assert_eq!(run.list_tasks_with_prefix("m0")[2..], confirmation);
    assert_eq!(run.list_tasks_with_prefix("m1"), ["m1 lib: pass", "m1 lib+other: pass"]);
}

#[test]
fn only_test_that_changes_files_is_not_run_twice() {
    let run = FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_effect(&[0], Behavior::ChangeFiles)]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 lib: pass"]);
}

#[test]
fn binary_with_unknown_statics_is_never_split() {
    let mut project = FakeProject::new(2, vec![FakeTest::new("a", &[0]).with_kills(&[0]), FakeTest::new("b", &[1])]);
    project.binaries[0].statics = StaticVisibility::Unknown;
    assert_eq!(
        project.run_policy().list_tasks(),
        ["m0 lib: fail", "m0 lib: fail", "m0 lib fresh: fail", "m1 lib: pass"]
    );
    project.settings.finds_all_killers = true;
    let run = project.run_policy();
    assert_eq!(run.list_tasks()[1..3], ["m0 a: fail", "m0 lib fresh: fail"]);
    assert_eq!(run.list_tasks_with_prefix("m1"), ["m1 b: pass", "m1 lib: pass"]);
}

#[test]
fn test_that_fails_alone_is_run_as_part_of_its_binary() {
    let list_tasks = |behavior| {
        let dependent = FakeTest::new("b", &[]).with_behavior(|call| fail_if(!follows_test(call, "a")));
        let project = FakeProject::new(1, vec![create_writer("a", behavior), dependent, FakeTest::new("c", &[0])]);
        project.run_policy().list_tasks().join("; ")
    };
    assert_eq!(list_tasks(Behavior::Pass), "m0 c: pass; m0 lib: pass");
    assert_eq!(list_tasks(Behavior::ChangeStatic(0)), "m0 lib: pass");
}

#[test]
fn coverage_that_depends_on_other_tests_needs_the_whole_binary() {
    let cached = FakeTest::new("b", &[1])
        .with_behavior(|call| if follows_test(call, "a") { Behavior::Reach(0) } else { Behavior::Pass });
    let mut project = FakeProject::new(2, vec![FakeTest::new("a", &[]), cached]);
    let run = project.run_policy();
    assert_eq!(run.list_tasks(), ["m0 lib: pass", "m1 b: pass", "m1 lib: pass"]);
    assert_eq!(run.verdicts[0].evidence.as_ref().unwrap().reached_by.join(","), "lib");
    project.binaries[0].statics = StaticVisibility::NotInstrumented;
    assert_eq!(project.run_policy().list_tasks(), ["m0 lib: pass", "m1 b: pass"]);
}

#[test]
fn static_that_changes_only_alone_or_only_in_the_whole_binary_needs_a_group() {
    let list_tasks = |is_in_whole: bool| {
        let writer = FakeTest::new("b", &[]).with_behavior(move |call| {
            if call.is_recording && follows_test(call, "a") == is_in_whole {
                Behavior::ChangeStatic(0)
            } else {
                Behavior::Pass
            }
        });
        FakeProject::new(1, vec![FakeTest::new("a", &[]), writer, FakeTest::new("c", &[0])])
            .run_policy()
            .list_tasks()
            .join("; ")
    };
    assert_eq!([true, false].map(list_tasks), ["m0 c: pass; m0 c: pass", "m0 c: pass; m0 b,c: pass"]);
}

#[test]
fn test_that_compiles_the_source_runs_after_the_writers_with_the_patch() {
    let compiler = FakeTest { read_sources: vec![0], starts_process: true, ..FakeTest::new("b", &[]) };
    let run = FakeProject::new(1, vec![create_writer("a", Behavior::ChangeStatic(0)), compiler]).run_policy();
    assert_eq!(run.list_tasks()[..2], ["m0 b: pass", "m0 a,b: pass"]);
    let access = run.list_mutated_tasks()[1].source_access;
    assert!(access.reads_mutated_file && access.runs_compiler);
}

#[test]
fn cheapest_single_tests_and_cheapest_groups_run_first() {
    let create_test = |name, cpu_millis| FakeTest::new(name, &[0]).with_cpu(from_millis(cpu_millis));
    let writer = |name| create_test(name, 1).with_behavior(|_| Behavior::ChangeStatic(0));
    let project = FakeProject::new(1, vec![writer("a"), create_test("b", 50), create_test("c", 5)]);
    let run = project.with_binary("other", vec![writer("x"), FakeTest::new("y", &[])]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 a: pass", "m0 x: pass", "m0 c: pass", "m0 other: pass", "m0 lib: pass"]);
}

#[test]
fn group_beyond_the_command_line_limit_becomes_the_whole_binary() {
    let count_members = |name_length| {
        let writer = create_writer(&"a".repeat(name_length), Behavior::ChangeStatic(0));
        let project = FakeProject::new(1, vec![writer, FakeTest::new("b", &[0])]);
        select_tests(&project.record_baseline(), &KillCounts::default(), MutantIndex(0)).groups[0].len()
    };
    assert_eq!([23_997, 23_998].map(count_members), [2, 1]);
}

#[test]
fn mutant_that_only_the_whole_binary_can_detect_runs_it_and_not_only_the_writers() {
    let project = FakeProject::new(2, vec![create_writer("a", Behavior::ChangeStatic(0)), FakeTest::new("b", &[1])]);
    let mut context = project.record_baseline();
    let [whole] = find_tests(&context, ["lib"]);
    context.coverage.tests[whole].read_sources.insert(SourceIndex(0));
    assert_eq!(select_tests(&context, &KillCounts::default(), MutantIndex(0)).groups, [[whole]]);
}

#[test]
fn prerequisites_exclude_the_test_itself_and_processes_without_a_fixed_order() {
    let project = FakeProject::new(1, vec![create_writer("a", Behavior::ChangeStatic(0)), FakeTest::new("b", &[0])])
        .with_doctest(create_writer("x", Behavior::ChangeFiles))
        .with_doctest(FakeTest::new("y", &[0]));
    let context = project.record_baseline();
    for test in find_tests(&context, ["a", "y"]) {
        assert_eq!(add_prerequisites(&context.coverage, test), [test]);
    }
}
