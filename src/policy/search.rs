//! The search for a test that fails with one mutant. Its failures are provisional: see `confirmation`.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::context::{Context, TestRun};
use super::coverage::TestBatch;
use super::limits::TimeoutMode;
use super::selection::TestQueue;
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::resources::{ExceededLimit, ProcessStatus, ResourceLimits};
use crate::model::task::{FailureOutput, TestMode, TestResult};
use crate::model::verdict::ObservedValues;

/// After a test exceeds a short limit, others are tried for this share of what its full limit would cost.
const DETOUR_DIVISOR: u32 = 4;
/// Tests that sleep need no core, so this many can be waited for at once for each job.
pub const WAITING_WORKERS_PER_JOB: u32 = 8;
const MIN_SLEEP_FOR_A_WAITING_WORKER: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct TestFailure {
    pub test: TestIndex,
    /// The run in which it failed.
    pub batch: TestBatch,
    pub status: ProcessStatus,
    /// The full limits of `batch` when it ran.
    pub limits: ResourceLimits,
    pub output: FailureOutput,
}

pub enum SearchStep {
    Run(TestRun),
    /// The next run sleeps or is blocked, so it should not hold up tests that need a core.
    Wait,
    /// No test is left.
    Finish,
}

#[derive(Debug)]
pub struct KillSearch {
    mutant: MutantIndex,
    queue: TestQueue,
    /// Tests that exceeded a short limit, and need their full one.
    slow_tests: VecDeque<TestIndex>,
    /// What other tests may still cost before `slow_tests` run.
    detour_time: Option<Duration>,
    is_detour_over: bool,
    /// A run that was put off until the search may wait.
    postponed_batch: Option<TestBatch>,
    has_yielded: bool,
    /// Runs get the full idle limit.
    may_wait: bool,
    /// Groups that the results so far have added to the queue.
    added_groups: BTreeSet<TestBatch>,
    /// Only more killers are sought, which no slow test or group is worth.
    has_kill: bool,
    /// Of the run in progress.
    full_limits: Option<ResourceLimits>,
    pub observed: ObservedValues,
}

impl KillSearch {
    pub fn new(mutant: MutantIndex, queue: TestQueue, may_wait: bool) -> Self {
        Self {
            mutant,
            queue,
            slow_tests: VecDeque::new(),
            detour_time: None,
            is_detour_over: false,
            postponed_batch: None,
            has_yielded: may_wait,
            may_wait,
            added_groups: BTreeSet::new(),
            has_kill: false,
            full_limits: None,
            observed: ObservedValues::empty(),
        }
    }

    pub fn plan_next_step(&mut self, context: &Context<'_>) -> SearchStep {
        if self.may_wait && !std::mem::replace(&mut self.has_yielded, true) {
            return SearchStep::Wait;
        }
        let Some((batch, timeout)) = self.take_batch(context) else { return SearchStep::Finish };
        let usage = context.coverage.sum_usage(&batch);
        let mostly_sleeps = usage.idle > MIN_SLEEP_FOR_A_WAITING_WORKER.max(usage.cpu * WAITING_WORKERS_PER_JOB);
        if mostly_sleeps && !self.may_wait && !self.has_kill && context.can_oversubscribe_workers() {
            self.postpone_batch(batch);
            return self.plan_next_step(context);
        }
        self.full_limits = Some(context.get_full_limits(&batch));
        SearchStep::Run(TestRun::new(batch, TestMode::Mutated(self.mutant), timeout))
    }

    fn take_batch(&mut self, context: &Context<'_>) -> Option<(TestBatch, TimeoutMode)> {
        if self.has_kill {
            return Some((self.queue.take_batch(context)?, TimeoutMode::Rerun));
        }
        let full = if self.may_wait { TimeoutMode::Full } else { TimeoutMode::FullCpu };
        if let Some(batch) = self.postponed_batch.take() {
            return Some((batch, full));
        }
        if let Some(detour_time) = self.detour_time {
            let next_cost = self.queue.tests.front().map(|&test| context.coverage.tests[test].get_cost());
            self.is_detour_over |=
                next_cost.is_none_or(|cost| cost > detour_time && !context.settings.finds_all_killers);
        }
        if let Some(test) = self.slow_tests.pop_front_if(|_| self.is_detour_over) {
            return Some((vec![test], full));
        }
        let Some(batch) = self.queue.take_batch(context) else { return Some((self.queue.groups.pop_front()?, full)) };
        let is_only_test = batch.len() == 1 && self.queue.tests.is_empty() && self.slow_tests.is_empty();
        Some((batch, if self.is_detour_over || is_only_test { full } else { TimeoutMode::Short }))
    }

    /// Has `batch` run next, with its full limits.
    pub fn postpone_batch(&mut self, batch: TestBatch) {
        (self.postponed_batch, self.may_wait) = (Some(batch), true);
    }

    pub fn handle_result(
        &mut self,
        context: &mut Context<'_>,
        run: TestRun,
        result: TestResult,
    ) -> Option<TestFailure> {
        let (status, usage) = (result.process.status, result.process.usage);
        self.observed |= result.observed;
        self.detour_time = self.detour_time.map(|time| time.saturating_sub(usage.cpu + usage.idle));
        let limits = self.full_limits.take().expect("each result answers a planned run");
        let Some(output) = result.failure else {
            self.add_group(context.coverage.list_affected_tests(&run.batch, &result));
            return None;
        };
        let shortened_limit = match status {
            ProcessStatus::Exceeded(limit) if run.timeout.shortens_limit(limit) => Some(limit),
            _ => None,
        };
        let unpassed_tests = context.coverage.list_unpassed_tests(&run.batch, &output);
        let test = unpassed_tests[0];
        if status != ProcessStatus::Failed {
            context.history.record_termination(test);
        }
        if shortened_limit.is_some() && run.timeout == TimeoutMode::FullCpu {
            self.postpone_batch(run.batch);
            return None;
        }
        self.queue.return_tests(&unpassed_tests[1..]);
        let Some(limit) = shortened_limit else {
            return Some(TestFailure { test, batch: run.batch, status, limits, output });
        };
        let full_time = match limit {
            ExceededLimit::Idle if context.can_oversubscribe_workers() => limits.idle / WAITING_WORKERS_PER_JOB,
            ExceededLimit::Idle => limits.idle,
            _ => limits.cpu.min(limits.wall),
        };
        self.detour_time.get_or_insert(full_time / DETOUR_DIVISOR);
        self.slow_tests.push_back(test);
        None
    }

    /// Has `group` run before the search ends, unless it has been added already.
    pub fn add_group(&mut self, group: TestBatch) {
        if !group.is_empty() && self.added_groups.insert(group.clone()) && !self.queue.groups.contains(&group) {
            self.queue.groups.push_back(group);
        }
    }

    /// Whether only groups are left to run.
    pub fn has_run_single_tests(&self) -> bool {
        self.queue.tests.is_empty() && self.slow_tests.is_empty() && self.postponed_batch.is_none()
    }

    pub fn add_tests(&mut self, queue: TestQueue) {
        self.queue.tests.extend(queue.tests);
        self.queue.groups.extend(queue.groups);
    }

    pub fn has_added_groups(&self) -> bool {
        !self.added_groups.is_empty()
    }

    pub fn record_kill(&mut self) {
        self.has_kill = true;
    }
}
