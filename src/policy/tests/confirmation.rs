use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::fake_project::{Behavior, FakeProject, FakeTest, SPIN, fail_if, from_millis};
use crate::model::event::Event;
use crate::model::indexes::TestIndex;
use crate::model::options::EngineChoice;
use crate::model::task::{FailureKind, ProcessKind, Task};
use crate::model::verdict::Engine;
use crate::policy::VerdictStore;
use crate::policy::history::{Reliability, TestHistory};

const TEST: TestIndex = TestIndex(0);

#[test]
fn kill_is_rerun_twice_and_then_checked_without_the_mutant() {
    let run = FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_kills(&[0])]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 lib: fail", "m0 lib: fail", "m0 lib fresh: fail", "unmutated lib: pass"]);
    assert_eq!(run.list_outcomes(), ["killed"]);
    let verdict = &run.verdicts[0];
    assert_eq!((verdict.killed_by.as_deref(), verdict.output.as_deref()), (Some("a"), Some("a panicked")));
    assert_eq!(verdict.engine, Some(Engine::Switch));
    let events =
        ["phase build", "phase baseline", "phase judge", "provisional 0 killed", "phase check-kills", "final 0 killed"];
    assert_eq!(run.events, events);
    assert!(
        run.log[4..].iter().all(|it| matches!(&it.task, Task::Test(test) if test.limits.cpu == from_millis(3_000)))
    );
}

#[test]
fn failure_without_external_state_needs_no_exclusive_rerun() {
    let run = FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_kills(&[0])]).with_jobs(2).run_policy();
    assert_eq!(run.list_tasks()[2], "m0 lib fresh: fail");
}

#[test]
fn pass_with_another_mutant_replaces_the_control_run() {
    let tests = vec![FakeTest::new("a", &[0, 1]).with_kills(&[0]), FakeTest::new("b", &[1])];
    let run = FakeProject::new(2, tests).run_policy();
    assert_eq!(run.list_tasks(), ["m0 a: fail", "m0 a: fail", "m0 a fresh: fail", "m1 a,b: pass"]);
    assert_eq!(run.list_outcomes(), ["killed", "survived"]);
}

#[test]
fn timeout_is_rerun_once_with_the_short_limit() {
    let run = FakeProject::new(1, vec![FakeTest::new("a", &[0]).with_effect(&[0], SPIN)]).run_policy();
    assert_eq!(run.list_tasks()[..2], ["m0 lib: cpu 3s", "m0 lib fresh: cpu 11ms"]);
    assert_eq!(run.list_outcomes(), ["timeout/cpu"]);
}

#[test]
fn timeout_that_does_not_repeat_is_counted_under_the_full_limits() {
    let test = FakeTest::new("a", &[0])
        .with_behavior(|call| if call.mutant.is_some() && call.repeat_count == 0 { SPIN } else { Behavior::Pass });
    let run = FakeProject::new(1, vec![test]).run_policy();
    let limits: Vec<_> =
        run.list_mutated_tasks().iter().map(|it| (it.limits.cpu.as_millis(), it.limits.loops.is_some())).collect();
    assert_eq!(limits[..3], [(3_000, true), (11, false), (3_000, true)]);
}

#[test]
fn downgrade_is_queued_if_it_lowers_the_reliability_or_names_the_test() {
    let mut history = TestHistory::default();
    assert_eq!(history.get_unmutated_pass_count(TEST), 0);
    let is_queued = [None, None, Some("a".into())].map(|name| {
        history.downgrade_test(TEST, Reliability::Suspect, name);
        history.take_downgrade().is_some()
    });
    assert_eq!(is_queued, [true, false, true]);
}

#[test]
fn required_rerun_count_follows_the_test_history() {
    let get_count = |pass_count, failure_count| {
        let mut history = TestHistory::default();
        (0..pass_count).for_each(|_| history.record_pass(TEST, true));
        (0..failure_count).for_each(|_| history.downgrade_test(TEST, Reliability::Suspect, None));
        history.get_required_rerun_count(TEST)
    };
    assert_eq!([get_count(0, 0), get_count(59, 0), get_count(60, 0)], [2, 2, 1]);
    assert_eq!([get_count(1000, 1), get_count(7, 1), get_count(10, 10), get_count(0, 9)], [4, 8, 17, 20]);
}

#[test]
fn exclusive_reruns_are_limited_by_time_but_cover_each_location_twice() {
    let mut history = TestHistory::default();
    let mut reserve =
        |location, now| history.reserve_exclusive_rerun(TEST, location, from_millis(500), from_millis(now));
    assert_eq!([0; 5].map(|now| reserve("first", now)), [true, true, true, true, false]);
    assert_eq!([9_999, 10_000].map(|now| reserve("first", now)), [false, true]);
    assert_eq!([0; 3].map(|now| reserve("second", now)), [true, true, false]);
    history.downgrade_test(TestIndex(1), Reliability::Flaky, None);
    assert!(history.reserve_exclusive_rerun(TEST, "second", from_millis(500), from_millis(0)));
}

#[test]
fn failure_with_external_state_is_rerun_exclusively_after_the_other_mutants() {
    let tests =
        vec![FakeTest::new("a", &[0]).with_external_state().with_kills(&[0]), FakeTest::new("b", &[1, 2, 3, 4, 5])];
    let run = FakeProject::new(6, tests.clone()).with_jobs(2).run_policy();
    assert_eq!(run.list_tasks()[7..], ["m0 a exclusive fresh: fail", "unmutated a: pass"]);
    assert_eq!(FakeProject::new(6, tests).run_policy().list_tasks_with_prefix("m0")[2], "m0 a fresh: fail");
}

#[test]
fn failure_at_a_new_location_is_rerun_exclusively_when_time_is_used_up() {
    let test = FakeTest::new("a", &[0, 1, 2, 3]).with_external_state().with_cpu(from_millis(3_000));
    let test = test.with_kills(&[0, 1, 2]).with_effect(&[3], Behavior::FailAt(2));
    let run = FakeProject::new(4, vec![test]).with_jobs(2).run_policy();
    let is_exclusive = |prefix| run.list_tasks_with_prefix(prefix).iter().any(|task| task.contains("exclusive"));
    assert_eq!(["m0", "m1", "m2", "m3"].map(is_exclusive), [true, true, false, true]);
}

#[test]
fn colliding_test_kills_nothing_and_its_survivors_pass_it_serially() {
    let test = FakeTest::new("a", &[0, 1, 2]).with_external_state().with_behavior(|call| fail_if(call.is_overlapped));
    let run = FakeProject::new(3, vec![test]).with_jobs(3).run_policy();
    assert_eq!(run.list_outcomes(), ["survived"; 3]);
    assert_eq!(run.flaky_tests, ["a"]);
    assert_eq!(
        run.list_tasks_with_prefix("m0"),
        ["m0 lib: pass", "m0 lib serial: fail", "m0 lib exclusive fresh: pass"]
    );
    assert_eq!(run.list_events("warning").len(), 1);
}

#[test]
fn flaky_test_is_named_and_its_kills_are_tested_again() {
    // Mutant 0 meets three chance failures in a row, and mutant 1 one.
    let test = FakeTest::new("a", &[0, 1, 2]).with_behavior(|call| match call.mutant {
        Some(0) => fail_if(call.repeat_count < 3),
        Some(1) => fail_if(call.repeat_count == 0),
        Some(_) => Behavior::Fail,
        None => fail_if(!call.is_recording && call.repeat_count == 1),
    });
    let run = FakeProject::new(3, vec![test]).run_policy();
    assert_eq!(run.list_outcomes(), ["survived", "survived", "killed"]);
    assert_eq!(run.flaky_tests, ["a"]);
    assert!(run.list_events("warning")[0].contains("`a` both failed and passed with no mutant"));
    assert_eq!(run.list_tasks()[5..7], ["unmutated lib fresh: pass", "unmutated lib fresh: fail"]);
    // Two unexplained failures in six runs give a rate of 3/8, whose 12th power is the first below 1e-5.
    assert_eq!(run.list_tasks_with_prefix("m2 lib fresh: fail").len(), 12);
    assert_eq!(run.verdicts[1].engine, Some(Engine::Switch));
}

#[test]
fn flaky_prerequisite_makes_the_failed_test_only_suspect() {
    let writer = FakeTest::new("a", &[]).with_behavior(|call| {
        if call.mutant.is_none() && !call.is_recording { Behavior::Fail } else { Behavior::ChangeStatic(0) }
    });
    let test = FakeTest::new("b", &[0]).with_behavior(|call| fail_if(call.mutant.is_some() && call.repeat_count == 0));
    let run = FakeProject::new(1, vec![writer, test.with_external_state()]).run_policy();
    assert_eq!(run.list_tasks()[2..4], ["unmutated a,b fresh: fail", "m0 a,b: pass"]);
    assert_eq!(run.flaky_tests, ["a"]);
}

#[test]
fn flaky_test_is_not_reported_again_as_suspect() {
    let (project, warning_count) = (FakeProject::new(0, Vec::new()), AtomicUsize::new(0));
    let observer = |_: Event<'_>| _ = warning_count.fetch_add(1, Ordering::Relaxed);
    let mut store = VerdictStore::new(&project.settings.mutants, &observer);
    store.report_flaky_test("a".into());
    store.report_suspect_test("a".into());
    assert_eq!(warning_count.load(Ordering::Relaxed), 1);
}

#[test]
fn known_flaky_test_is_not_investigated_again() {
    let test = FakeTest::new("a", &[0]).with_behavior(|call| fail_if(call.repeat_count == 0));
    let run = FakeProject::new(1, vec![test]).run_policy();
    assert_eq!(run.list_tasks(), ["m0 lib: fail", "m0 lib fresh: pass"]);
    assert_eq!((run.list_outcomes(), run.list_events("warning").len()), (vec!["survived".to_owned()], 1));
}

#[test]
fn nondeterministic_mutant_is_killed_and_marks_no_test_flaky() {
    let test =
        FakeTest::new("a", &[0, 1]).with_behavior(|call| fail_if(call.mutant == Some(0) && call.repeat_count % 3 == 0));
    let run = FakeProject::new(2, vec![test.with_kills(&[1])]).run_policy();
    assert_eq!(run.list_outcomes(), ["killed", "killed"]);
    assert_eq!((run.flaky_tests.len(), run.list_events("warning").len()), (0, 0));
    // The baseline gave two of the 50 unmutated passes.
    assert_eq!(run.list_tasks_with_prefix("unmutated lib fresh").len(), 48);
    assert_eq!([run.list_tasks_with_prefix("m0").len(), run.list_tasks_with_prefix("m1").len()], [10, 3]);
}

#[test]
fn failure_that_rarely_repeats_makes_the_test_suspect_but_not_flaky() {
    let test =
        FakeTest::new("a", &[0, 1]).with_behavior(|call| fail_if(call.mutant == Some(0) && call.repeat_count % 5 == 0));
    let run = FakeProject::new(2, vec![test.with_external_state().with_effect(&[1], SPIN)]).run_policy();
    assert_eq!(run.list_outcomes(), ["survived", "timeout/cpu"]);
    assert_eq!((run.flaky_tests.len(), run.list_events("warning").len()), (0, 0));
    assert_eq!(run.list_tasks_with_prefix("m0").len(), 12);
    assert_eq!(run.list_tasks_with_prefix("m1")[0], "m1 lib: cpu 3s");
    assert_eq!(run.list_tasks_with_prefix("m1")[1..5], ["m1 lib exclusive fresh: cpu 156ms"; 4]);
}

#[test]
fn slow_test_is_not_investigated_and_gets_one_warning() {
    let run_with_cpu = |millis| {
        let test =
            FakeTest::new("a", &[0, 1]).with_behavior(|call| fail_if(call.mutant.is_some() && call.repeat_count == 0));
        FakeProject::new(2, vec![test.with_cpu(from_millis(millis))]).run_policy()
    };
    let run = run_with_cpu(250);
    assert_eq!(run.list_tasks(), ["m0 lib: fail", "m0 lib: pass", "m1 lib: fail", "m1 lib fresh: pass"]);
    assert!(matches!(run.list_events("warning")[..], [warning] if warning.contains("with the same mutant")));
    assert!(run.flaky_tests.is_empty());
    assert!(!run_with_cpu(249).list_tasks_with_prefix("unmutated").is_empty());
    let sleeping = FakeTest::new("a", &[0]).with_behavior(|call| match call.mutant {
        Some(_) => fail_if(call.repeat_count == 0),
        None => Behavior::Sleep(from_millis(249)),
    });
    assert!(FakeProject::new(1, vec![sleeping]).run_policy().list_tasks_with_prefix("unmutated").is_empty());
}

#[test]
fn kill_by_a_suspect_test_stands_after_a_second_downgrade() {
    let test =
        FakeTest::new("a", &[0, 1, 2]).with_behavior(|call| fail_if(call.mutant.is_some() && call.repeat_count == 0));
    let run = FakeProject::new(3, vec![test.with_kills(&[1]).with_cpu(from_millis(250))]).run_policy();
    assert_eq!(run.list_events("provisional"), ["1 killed"]);
}

#[test]
fn damaged_external_state_stops_the_run_and_kills_nothing() {
    let is_damaged = Rc::new(Cell::new(false));
    let test = FakeTest::new("a", &[0, 1]).with_behavior(move |call| {
        is_damaged.set(is_damaged.get() || call.mutant == Some(0));
        fail_if(is_damaged.get())
    });
    let run = FakeProject::new(2, vec![test]).run_policy();
    assert_eq!(run.list_outcomes(), ["untested"; 2]);
    assert!(run.format_error().starts_with("BaselineBroken(\"stopped: test `a` no longer passes"));
    let expected = [&["unmutated lib: fail"][..], &["unmutated lib exclusive fresh: fail"; 4]].concat();
    assert_eq!(run.list_tasks_with_prefix("unmutated"), expected);
}

#[test]
fn flaky_test_needs_more_failures_than_its_reruns_to_count_as_broken() {
    let test = FakeTest::new("a", &[0]).with_behavior(|call| fail_if(!call.is_recording || call.repeat_count == 0));
    let run = FakeProject::new(1, vec![test]).run_policy();
    assert_eq!(run.list_tasks_with_prefix("unmutated").len(), run.list_tasks_with_prefix("m0").len());
    assert!(run.format_error().starts_with("BaselineBroken"));
}

#[test]
fn control_run_that_fails_once_marks_the_test_flaky() {
    let test = FakeTest::new("a", &[0]).with_behavior(|call| fail_if(!call.is_recording && call.repeat_count == 0));
    let run = FakeProject::new(1, vec![test.with_kills(&[0])]).run_policy();
    assert_eq!((run.list_outcomes(), &run.flaky_tests), (vec!["killed".to_owned()], &vec!["a".to_owned()]));
    assert_eq!(run.list_events("provisional").len(), 2);
    assert_eq!(run.list_events("final").len(), 1);
}

#[test]
fn stack_overflow_kills_only_if_it_is_not_caused_by_instrumentation() {
    let overflow = Behavior::FailWith(FailureKind::TestStackOverflow);
    let test = FakeTest::new("a", &[0, 1, 2, 3]).with_behavior(move |call| match call.mutant {
        Some(0) => overflow,
        Some(1) if call.is_instrumented && call.process != ProcessKind::LargeStack => overflow,
        Some(2) => Behavior::FailWith(FailureKind::OtherStackOverflow),
        Some(3) if call.is_instrumented => {
            if call.repeat_count == 0 {
                overflow
            } else {
                Behavior::Fail
            }
        }
        _ => Behavior::Pass,
    });
    let run = FakeProject::new(4, vec![test]).run_policy();
    assert_eq!(run.list_outcomes(), ["killed", "survived", "killed", "survived"]);
    assert_eq!(run.list_tasks_with_prefix("m0"), ["m0 lib: fail", "m0 lib large-stack: fail"]);
    assert_eq!(
        run.list_tasks_with_prefix("m2"),
        ["m2 lib: fail", "m2 tests: fail", "m2 tests: fail", "m2 tests fresh: fail"]
    );
    assert!(run.verdicts[1..].iter().all(|verdict| verdict.engine == Some(Engine::Rebuild)));
}

#[test]
fn only_a_reliable_test_may_have_its_last_rerun_forked() {
    let list_kinds = |test: FakeTest| {
        let run = FakeProject::new(1, vec![test]).run_policy();
        run.list_mutated_tasks().iter().map(|task| task.process).collect::<Vec<_>>()
    };
    let reliable = list_kinds(FakeTest::new("a", &[0]).with_kills(&[0]));
    assert_eq!(reliable, [ProcessKind::Forked, ProcessKind::Forked, ProcessKind::ForkedIfVerified]);
    let flaky = FakeTest::new("a", &[0]).with_behavior(|call| fail_if(call.mutant.is_some() || call.repeat_count == 0));
    assert_eq!(list_kinds(flaky)[1..4], [ProcessKind::Fresh; 3]);
}

#[test]
fn cpu_timeout_of_instrumented_code_must_repeat_on_the_patch() {
    let create_test = |patched: Behavior| {
        FakeTest::new("a", &[0]).with_behavior(move |call| match call.mutant {
            Some(_) if call.is_instrumented => SPIN,
            Some(_) => patched,
            None => Behavior::Pass,
        })
    };
    let run = FakeProject::new(1, vec![create_test(SPIN)]).run_policy();
    assert_eq!(run.list_tasks()[2..], ["build m0", "m0 lib patched: cpu 3s", "unmutated lib: pass"]);
    assert_eq!(run.list_outcomes(), ["timeout/cpu"]);

    let slow = Behavior::Compute(from_millis(2_900));
    assert_eq!(FakeProject::new(1, vec![create_test(slow)]).run_policy().list_outcomes(), ["survived"]);
    assert_eq!(FakeProject::new(1, vec![create_test(Behavior::Fail)]).run_policy().list_outcomes(), ["killed"]);

    let run = FakeProject::new(1, Vec::new()).with_doctest(create_test(slow)).run_policy();
    assert_eq!(run.list_tasks()[2..], ["build m0", "m0 tests: pass", "m0 doctests: pass"]);
    let run = FakeProject::new(1, vec![create_test(slow)]).with_engine(EngineChoice::Switch).run_policy();
    assert_eq!(run.list_outcomes(), ["survived"]);
}

#[test]
fn pass_on_another_worker_confirms_no_kill() {
    let (mutants, is_damaged) = (Vec::from_iter(0..12), Rc::new(Cell::new(false)));
    let test = FakeTest::new("a", &mutants).with_behavior(move |call| {
        is_damaged.set(is_damaged.get() || call.mutant == Some(1));
        fail_if(call.worker == 1 && is_damaged.get())
    });
    let run = FakeProject::new(12, vec![test]).with_jobs(2).run_policy();
    assert!(run.format_error().contains("no longer passes"));
    assert!(run.list_outcomes().contains(&"survived".into()) && !run.list_outcomes().contains(&"killed".into()));
}

#[test]
fn kill_that_waits_for_a_rebuild_is_discarded_if_its_test_turns_out_flaky() {
    let test = FakeTest::new("a", &[0, 1]).with_behavior(|call| match (call.mutant, call.repeat_count) {
        (Some(0), 0..=2) => SPIN,
        (Some(1) | None, 0) => fail_if(!call.is_recording),
        _ => Behavior::Pass,
    });
    let run = FakeProject::new(2, vec![test]).run_policy();
    assert!(run.list_tasks().contains(&"m0 lib patched: cpu 3s"));
    assert_eq!(run.list_outcomes(), ["survived"; 2]);
}

#[test]
fn pass_in_an_unfinished_job_is_discarded_after_a_collision() {
    let colliding = FakeTest::new("a", &[0, 1]).with_external_state().with_behavior(|call| match call.mutant {
        Some(0) => fail_if(call.repeat_count > 0),
        _ => fail_if(call.repeat_count == 0 && !call.is_recording),
    });
    let sleeping = FakeTest::new("b", &[0]).with_behavior(|_| Behavior::Sleep(from_millis(400)));
    let run = FakeProject::new(2, vec![colliding]).with_binary("other", vec![sleeping]).with_jobs(2).run_policy();
    assert_eq!(run.list_outcomes(), ["killed", "survived"]);
}

#[test]
fn units_that_contain_a_colliding_test_run_one_at_a_time() {
    let list_rebuilt_runs = |test: FakeTest| {
        let flaky = test.with_behavior(|call| {
            fail_if(call.is_recording && call.earlier_tests.is_empty() && call.repeat_count == 1)
        });
        let project = FakeProject::new(1, vec![flaky, FakeTest::new("b", &[0])]).with_all_rebuilt().with_jobs(2);
        project.run_policy().list_tasks_with_prefix("m0").join(", ")
    };
    assert_eq!(list_rebuilt_runs(FakeTest::new("a", &[0]).with_external_state()), "m0 tests serial: pass");
    assert_eq!(list_rebuilt_runs(FakeTest::new("a", &[0])), "m0 tests: pass");
}
