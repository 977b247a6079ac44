//! Seeded runs with flaky tests, collisions, stops and any completion order.

use std::rc::Rc;

use super::fake_executor::LoggedTask;
use super::fake_project::{
    BLOCK, Behavior, FakeProject, FakeRun, FakeTest, SPIN, create_passing_build, fail_if, from_millis,
};
use crate::model::indexes::MutantIndex;
use crate::model::options::EngineChoice;
use crate::model::task::{BuildStatus, Isolation, MutantPlacement, Task, TestMode, TestTarget, TestTask};
use crate::model::verdict::Outcome;
use crate::policy::{ExecutorEvent, RunError};

const SEED_COUNT: u64 = 50;

/// A random project, with each mutant's true outcome. A timeout counts as killed.
fn generate_project(seed: u64) -> (FakeProject, Vec<Outcome>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mutant_count = random.usize(1..14);
    let mut outcomes = vec![Outcome::Survived; mutant_count];
    let mut project = FakeProject::new(mutant_count, Vec::new()).with_jobs(random.usize(1..5));
    for binary in 0..random.usize(1..3) {
        let mut tests = Vec::new();
        for index in 0..random.usize(1..5) {
            let reached: Vec<_> = (0..mutant_count).filter(|_| random.bool()).collect();
            let mut test =
                FakeTest::new(&format!("test{binary}{index}"), &reached).with_cpu(from_millis(random.u64(1..30)));
            test = match random.usize(..8) {
                0 => {
                    test.with_behavior(|call| fail_if(!call.is_recording && call.is_instrumented && call.random < 0.05))
                }
                1 => test.with_external_state().with_behavior(|call| fail_if(call.is_overlapped)),
                2 => test.with_behavior(|_| Behavior::Sleep(from_millis(400))),
                3 => test.with_behavior(|_| Behavior::ChangeStatic(0)),
                _ => test,
            };
            for mutant in reached {
                if let Some(&behavior) = [Behavior::Fail, Behavior::Fail, SPIN, BLOCK].get(random.usize(..14)) {
                    test = test.with_effect(&[mutant], behavior);
                    outcomes[mutant] = Outcome::Killed;
                }
            }
            tests.push(test);
        }
        project = project.with_binary(&format!("binary{binary}"), tests);
    }
    project.placements.iter_mut().filter(|_| random.usize(..4) == 0).for_each(|it| *it = MutantPlacement::NeedsRebuild);
    let unviable = random.usize(..mutant_count);
    (project.placements[unviable], outcomes[unviable]) = (MutantPlacement::NeedsRebuild, Outcome::Unviable);
    project.build = Rc::new(move |mutant, _| match mutant == Some(unviable) {
        true => (BuildStatus::Rejected("error".into()), from_millis(100)),
        false => create_passing_build(),
    });
    project.seed = Some(seed);
    (project.with_engine(if random.usize(..6) == 0 { EngineChoice::Rebuild } else { EngineChoice::Auto }), outcomes)
}

fn list_test_tasks(run: &FakeRun) -> Vec<(&LoggedTask, &TestTask)> {
    run.log
        .iter()
        .filter_map(|logged| if let Task::Test(test) = &logged.task { Some((logged, test)) } else { None })
        .collect()
}

/// Each reported kill has failed at least twice, and its test has passed in a task that started after that.
fn assert_kills_are_confirmed(project: &FakeProject, run: &FakeRun, seed: u64) {
    let tasks = list_test_tasks(run);
    for (mutant, verdict) in run.verdicts.iter().enumerate() {
        let Some(killer) = verdict.killed_by.as_ref() else { continue };
        let binary = project.binaries.iter().position(|it| it.tests.iter().any(|test| *test.name == **killer)).unwrap();
        let runs_killer = |task: &TestTask| {
            task.commands.iter().any(|command| match command.target {
                TestTarget::Binary(index) => {
                    index.0 == binary && (command.filters.is_empty() || command.filters.contains(killer))
                }
                _ => true,
            })
        };
        let is_mutated = |task: &TestTask| task.mode == TestMode::Mutated(MutantIndex(mutant));
        let mut failures =
            tasks.iter().filter(|(logged, task)| !logged.has_passed && is_mutated(task) && runs_killer(task));
        let (rerun, _) = failures.nth(1).unwrap_or_else(|| panic!("seed {seed}: the kill of {mutant} was not rerun"));
        let has_control =
            tasks.iter().any(|(logged, task)| logged.has_passed && logged.start >= rerun.end && runs_killer(task));
        assert!(has_control, "seed {seed}: `{killer}` did not pass after it killed {mutant}");
    }
}

fn assert_isolation_holds(run: &FakeRun, seed: u64) {
    let tasks = list_test_tasks(run);
    for (index, (first, first_task)) in tasks.iter().enumerate() {
        for (second, second_task) in tasks[index + 1..].iter().take_while(|(second, _)| second.start < first.end) {
            let pair = [first_task.isolation, second_task.isolation];
            let conflicts = pair.contains(&Isolation::Exclusive) || pair == [Isolation::Serial; 2];
            assert!(!conflicts, "seed {seed}: `{}` overlaps `{}`", first.description, second.description);
        }
    }
}

fn list_coarse_outcomes(run: &FakeRun) -> Vec<Outcome> {
    run.verdicts.iter().map(|it| if it.outcome == Outcome::Timeout { Outcome::Killed } else { it.outcome }).collect()
}

#[test]
fn every_mutant_gets_its_true_verdict() {
    for seed in 0..SEED_COUNT {
        let (project, expected) = generate_project(seed);
        let run = project.run_policy();
        assert!(run.error.is_none(), "seed {seed}: {:?}", run.error);
        assert_eq!(list_coarse_outcomes(&run), expected, "seed {seed}: {:#?}", run.list_tasks());
        assert_kills_are_confirmed(&project, &run, seed);
        assert_isolation_holds(&run, seed);
    }
}

#[test]
fn stopped_run_reports_only_true_and_confirmed_verdicts() {
    let mut partial_run_count = 0;
    for seed in 0..SEED_COUNT {
        let (mut project, expected) = generate_project(seed);
        let log = project.run_policy().log;
        let stop_time = log[fastrand::Rng::with_seed(seed).usize(log.len() / 3..log.len())].start;
        project.stops.push((stop_time, || ExecutorEvent::FinishRequested));
        project.stops.extend(
            (seed % 2 == 0).then_some((stop_time + from_millis(seed), (|| ExecutorEvent::AbortRequested) as fn() -> _)),
        );
        let run = project.run_policy();
        assert!(matches!(run.error, None | Some(RunError::Stopped)), "seed {seed}: {:?}", run.error);
        let outcomes = list_coarse_outcomes(&run);
        assert!(
            outcomes.iter().zip(&expected).all(|(actual, expected)| [*expected, Outcome::Untested].contains(actual)),
            "seed {seed}"
        );
        partial_run_count += u64::from(outcomes.contains(&Outcome::Untested) && outcomes.contains(&Outcome::Killed));
        assert_kills_are_confirmed(&project, &run, seed);
        assert_isolation_holds(&run, seed);
    }
    assert!(partial_run_count > SEED_COUNT / 10, "only {partial_run_count} runs were stopped midway");
}

#[test]
fn test_that_fails_one_run_in_twenty_kills_no_survivor() {
    for seed in 0..10 {
        let (mutants, killed): (Vec<_>, Vec<_>) = ((0..60).collect(), (0..20).collect());
        let test = FakeTest::new("a", &mutants).with_behavior(|call| fail_if(!call.is_recording && call.random < 0.05));
        let mut project = FakeProject::new(60, vec![test.with_kills(&killed)]).with_jobs(2);
        project.seed = Some(seed);
        let expected = [vec!["killed"; 20], vec!["survived"; 40]].concat();
        assert_eq!(project.run_policy().list_outcomes(), expected, "seed {seed}");
    }
}
