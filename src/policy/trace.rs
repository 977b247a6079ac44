//! Adds evidence to final verdicts: the baseline's observations, and for a survivor one run that records coverage while
//! it is active. No result here changes an outcome.

use std::collections::HashMap;
use std::time::Duration;

use super::context::{Context, TestRun};
use super::driver::{RunError, TaskSource, unwrap_result};
use super::limits::TimeoutMode;
use super::observations::{FunctionChecksums, Observations, TraceCandidate};
use super::verdicts::VerdictStore;
use crate::model::indexes::{MutantIndex, WorkerIndex};
use crate::model::task::{Task, TaskResult, TestMode, TestResult};
use crate::model::verdict::Outcome;

pub struct SurvivorTracer<'a, 'b> {
    context: &'b Context<'a>,
    verdicts: &'b mut VerdictStore<'a>,
    queue: Vec<(MutantIndex, TraceCandidate)>,
    running: HashMap<WorkerIndex, (MutantIndex, TraceCandidate)>,
}

impl<'a, 'b> SurvivorTracer<'a, 'b> {
    pub fn new(context: &'b Context<'a>, observations: &Observations<'_>, verdicts: &'b mut VerdictStore<'a>) -> Self {
        let was_stopped = verdicts.verdicts.iter().any(|verdict| verdict.outcome == Outcome::Untested);
        let has_unsplit_tests = context.coverage.binaries.iter().any(|binary| binary.has_unsplit_tests);
        let mut queue = Vec::new();
        for (mutant, verdict) in verdicts.verdicts.iter_mut_enumerated() {
            let observation = &observations.by_mutant[mutant];
            verdict.operands.clone_from(&observation.operands);
            verdict.operands.is_partial |= has_unsplit_tests || context.is_reached_by_macro(mutant);
            // Only a survivor of the switch engine has evidence.
            let Some(evidence) = &mut verdict.evidence else { continue };
            evidence.differing_test_count = observation.differing_test_count;
            let candidate =
                observation.trace_candidate.filter(|it| !context.coverage.tests[it.test].has_varying_coverage);
            queue.extend(candidate.filter(|_| !was_stopped).map(|candidate| (mutant, candidate)));
        }
        Self { context, verdicts, queue, running: HashMap::new() }
    }
}

impl TaskSource for SurvivorTracer<'_, '_> {
    fn take_next_task(&mut self, worker: WorkerIndex, _now: Duration) -> Option<Task> {
        let (mutant, candidate) = self.queue.pop_if(|_| worker.0 < self.context.settings.limits.job_count)?;
        self.running.insert(worker, (mutant, candidate));
        Some(self.context.create_task(&TestRun::new(vec![candidate.test], TestMode::Traced(mutant), TimeoutMode::Full)))
    }

    fn handle_result(&mut self, worker: WorkerIndex, result: TaskResult, _now: Duration) -> Result<(), RunError> {
        let (mutant, candidate) = self.running.remove(&worker).expect("a result answers a task");
        let (result, mutants): (TestResult, _) = (unwrap_result(result), &self.context.settings.mutants);
        if let Some(evidence) = self.verdicts.verdicts[mutant].evidence.as_mut().filter(|_| result.failure.is_none()) {
            let checksum = FunctionChecksums::new(mutants, &result.coverage).get_checksum_outside(&mutants[mutant]);
            evidence.affects_other_functions = Some(checksum != candidate.checksum);
        }
        Ok(())
    }

    fn handle_finish_request(&mut self) -> Result<Vec<WorkerIndex>, RunError> {
        self.queue.clear();
        Ok(self.running.drain().map(|(worker, _)| worker).collect())
    }
}
