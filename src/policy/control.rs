//! The last step of kill confirmation: the killing tests must still pass, or damaged external state may be the cause.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::confirmation::ReproducedKill;
use super::context::{Context, TestRun};
use super::coverage::TestBatch;
use super::driver::RunError;
use super::limits::TimeoutMode;
use crate::model::indexes::TestIndex;
use crate::model::task::{FailureOutput, TestMode, TestResult};
use crate::model::verdict::Engine;

/// A test that fails unmutated this often in a row, and more often than its kills must repeat, is broken.
const MIN_FAILURE_COUNT_OF_A_BROKEN_TEST: usize = 5;
/// A control run of rebuilt kills costs as much as a mutant, so it waits for this many kills and this long.
const MIN_REBUILT_KILL_COUNT: usize = 10;
const MIN_REBUILT_KILL_AGE: Duration = Duration::from_secs(60);

/// Tasks are numbered in the order in which they are issued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskNumber(pub u64);

struct PendingKill {
    kill: ReproducedKill,
    /// The last task that was issued before the kill was reproduced.
    last_task: TaskNumber,
    time: Duration,
}

/// Reproduced kills, by the tests that must pass again.
#[derive(Default)]
pub struct PendingKills {
    kills: BTreeMap<TestBatch, Vec<PendingKill>>,
    /// Batches of switched kills for which no control job has been created.
    unscheduled_batches: BTreeSet<TestBatch>,
}

/// Runs tests with no mutant. For the rebuild engine, an unmutated build comes first.
#[derive(Debug)]
pub struct ControlJob {
    pub engine: Engine,
    pub needs_build: bool,
    batches: VecDeque<TestBatch>,
    failure_count: usize,
    last_failure: Option<FailureOutput>,
}

impl PendingKills {
    pub fn add_kill(&mut self, kill: ReproducedKill, last_task: TaskNumber, time: Duration) {
        if kill.engine == Engine::Switch {
            self.unscheduled_batches.insert(kill.batch.clone());
        }
        self.kills.entry(kill.batch.clone()).or_default().push(PendingKill { kill, last_task, time });
    }

    pub fn remove_kills_by(&mut self, test: TestIndex) {
        self.kills.retain(|_, kills| {
            kills.retain(|pending| pending.kill.failure.test != test);
            !kills.is_empty()
        });
    }

    /// The kills that a pass of `batch` in `task` answers. A pass with another mutant counts as well as one with none.
    pub fn take_kills(&mut self, context: &Context<'_>, batch: &[TestIndex], task: TaskNumber) -> Vec<ReproducedKill> {
        let mut taken = Vec::new();
        for key in batch.chunks(1).chain([batch]) {
            let Some(kills) = self.kills.get_mut(key) else { continue };
            let answered = kills.extract_if(.., |it| it.last_task < task && !it.kill.needs_measurement(context));
            taken.extend(answered.map(|pending| pending.kill));
            if kills.is_empty() {
                self.kills.remove(key);
            }
        }
        taken
    }

    pub fn create_switch_controls(&mut self) -> impl Iterator<Item = ControlJob> {
        let batches = std::mem::take(&mut self.unscheduled_batches).into_iter();
        batches.filter(|batch| self.kills.contains_key(batch)).map(|batch| ControlJob::new(Engine::Switch, vec![batch]))
    }

    /// `is_last` if no rebuilt mutant is left whose pass could replace the control run.
    pub fn create_rebuild_control(&self, context: &Context<'_>, is_last: bool, now: Duration) -> Option<ControlJob> {
        let stages: Vec<_> = context.coverage.stages.iter().map(|&stage| vec![stage]).collect();
        let kills = || stages.iter().filter_map(|stage| self.kills.get(stage)).flatten();
        let is_due = is_last
            || kills().any(|pending| pending.kill.needs_measurement(context))
            || kills().count() >= MIN_REBUILT_KILL_COUNT && kills().any(|it| now >= it.time + MIN_REBUILT_KILL_AGE);
        // Doctests may use what the other tests leave, so every earlier stage runs too.
        let last_stage = stages.iter().rposition(|stage| self.kills.contains_key(stage))?;
        is_due.then(|| ControlJob::new(Engine::Rebuild, stages[..=last_stage].to_vec()))
    }
}

impl ControlJob {
    fn new(engine: Engine, batches: Vec<TestBatch>) -> Self {
        let needs_build = engine == Engine::Rebuild;
        Self { engine, needs_build, batches: batches.into(), failure_count: 0, last_failure: None }
    }

    pub fn get_next_run(&self) -> Option<TestRun> {
        let run = TestRun::new(self.batches.front()?.clone(), TestMode::Unmutated, TimeoutMode::Full);
        Some(if self.failure_count > 0 { run.into_isolated() } else { run })
    }

    pub fn handle_result(
        &mut self,
        context: &mut Context<'_>,
        run: &TestRun,
        result: &TestResult,
    ) -> Result<(), RunError> {
        let Some(output) = &result.failure else {
            if let Some(output) = self.last_failure.take() {
                context.mark_test_flaky(context.coverage.list_unpassed_tests(&run.batch, &output)[0], output.name);
            }
            if self.engine == Engine::Rebuild {
                context.coverage.tests[run.batch[0]].set_measured_usage(result.process.usage);
            }
            self.batches.pop_front();
            self.failure_count = 0;
            return Ok(());
        };
        self.failure_count += 1;
        let test = context.coverage.list_unpassed_tests(&run.batch, output)[0];
        if self.failure_count
            >= MIN_FAILURE_COUNT_OF_A_BROKEN_TEST.max(context.history.get_required_rerun_count(test) + 1)
        {
            return Err(RunError::BaselineBroken(format!(
                "stopped: test `{}` no longer passes without a mutant, so a mutant has probably damaged state outside \
                 the workspace. Repair that state, and set `reset_command` to have it restored before each run.",
                output.name
            )));
        }
        self.last_failure = Some(output.clone());
        Ok(())
    }
}
