//! Rules out tests in which a mutant only replaces a condition with the value that it always had.
//!
//! Such a mutant changes nothing unless the condition has a side effect, which the syntax cannot exclude. So each test
//! runs once with all of these mutants active together. If it passes, it depends on none of their conditions.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tracing::debug;
use typed_index_collections::TiVec;

use super::context::{Context, TestRun};
use super::driver::{RunError, TaskSource, unwrap_result};
use super::limits::TimeoutMode;
use super::selection::has_independent_parts;
use crate::model::indexes::{MutantIndex, WorkerIndex};
use crate::model::resources::ProcessStatus;
use crate::model::task::{Task, TaskResult, TestMode, TestResult};

/// Only survivors would have run the test, so the run must stand for this multiple of its own cost.
const MIN_SAVING_FACTOR: u32 = 8;

pub struct HigherOrderCheck<'a, 'b> {
    context: &'b mut Context<'a>,
    queue: VecDeque<TestRun>,
    workers: TiVec<WorkerIndex, Option<TestRun>>,
}

impl<'a, 'b> HigherOrderCheck<'a, 'b> {
    /// `mutants` are those that the switch engine is to test.
    pub fn new(context: &'b mut Context<'a>, mutants: &BTreeSet<MutantIndex>) -> Self {
        let (coverage, mut queue) = (&context.coverage, VecDeque::new());
        for binary in &coverage.binaries {
            let tests = if has_independent_parts(coverage, binary) { &binary.parts } else { binary.whole.as_slice() };
            for &test in tests {
                let mut combined_mutants = coverage.tests[test].list_constant_conditions();
                combined_mutants.retain(|mutant| mutants.contains(mutant));
                let saving = coverage.get_marginal_cost(test) * combined_mutants.len() as u32;
                if saving >= coverage.tests[test].get_cost() * MIN_SAVING_FACTOR {
                    let run = TestRun::new(vec![test], TestMode::HigherOrder, TimeoutMode::Rerun);
                    queue.push_back(TestRun { combined_mutants, ..run });
                }
            }
        }
        let workers = vec![None; context.settings.limits.job_count].into();
        Self { context, queue, workers }
    }
}

impl TaskSource for HigherOrderCheck<'_, '_> {
    fn take_next_task(&mut self, worker: WorkerIndex, _now: Duration) -> Option<Task> {
        let run = self.workers.get_mut(worker)?.insert(self.queue.pop_front()?);
        Some(self.context.create_task(run))
    }

    fn handle_result(&mut self, worker: WorkerIndex, result: TaskResult, _now: Duration) -> Result<(), RunError> {
        let run = self.workers[worker].take().expect("a result answers a run");
        let (result, test): (TestResult, _) = (unwrap_result(result), run.batch[0]);
        let (coverage, status) = (&mut self.context.coverage, result.process.status);
        let (name, mutant_count) = (&*coverage.tests[test].name, run.combined_mutants.len());
        debug!(test = name, mutant_count, cpu = ?result.process.usage.cpu, "higher-order: {status:?}");
        if let ProcessStatus::Exceeded(_) = status {
            self.context.history.record_termination(test);
        }
        if status != ProcessStatus::Passed || !coverage.list_affected_tests(&run.batch, &result).is_empty() {
            return Ok(());
        }
        let binary = coverage.get_binary(test).filter(|binary| binary.whole == Some(test));
        for test in binary.map(|binary| binary.parts.clone()).into_iter().flatten().chain([test]) {
            run.combined_mutants.iter().for_each(|&mutant| coverage.tests[test].mark_uninfected(mutant));
        }
        Ok(())
    }
}
