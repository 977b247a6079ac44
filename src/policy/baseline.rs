//! Records coverage with no mutant: each binary whole, then each test alone, then again where coverage may vary.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tracing::info;
use typed_index_collections::TiVec;

use super::context::Context;
use super::coverage::has_coverage_difference;
use super::driver::{RunError, TaskSource, unwrap_result};
use super::observations::Observations;
use crate::model::indexes::{BinaryIndex, TestIndex, WorkerIndex};
use crate::model::statics::StaticChanges;
use crate::model::task::{
    FailureOutput, Isolation, ListedTest, ProcessKind, SourceAccess, Task, TaskResult, TestCommand, TestMode,
    TestResult, TestTarget, TestTask,
};
use crate::model::verdict::TestName;

/// Tests that each repeat a costly setup are run alone only until that has cost this multiple of the whole binary,
/// plus the two allowances.
const MAX_SPLIT_COST_FACTOR: u32 = 5;
const SPLIT_COST_PER_TEST: Duration = Duration::from_millis(20);
const SPLIT_COST_PER_BINARY: Duration = Duration::from_secs(2);
/// A test whose coverage varies is recorded this often more, or until that has cost `MAX_REPEAT_COST`.
const MAX_REPEAT_COUNT: u32 = 9;
const MAX_REPEAT_COST: Duration = Duration::from_secs(1);

#[derive(Debug)]
enum Step {
    List,
    /// With the binary's tests, if it can be divided.
    Whole(Vec<ListedTest>),
    Part(ListedTest),
    Repeat {
        test: TestIndex,
        repeat_count: u32,
    },
}

#[derive(Debug)]
struct BaselineJob {
    binary: BinaryIndex,
    step: Step,
    /// The test that failed in the first attempt.
    failed_test: Option<TestName>,
}

pub struct BaselineRecorder<'a, 'b> {
    pub context: &'b mut Context<'a>,
    pub observations: Observations<'a>,
    queue: VecDeque<BaselineJob>,
    workers: TiVec<WorkerIndex, Option<BaselineJob>>,
    /// What running a binary's tests alone may still cost.
    split_allowances: HashMap<BinaryIndex, Duration>,
    /// Binaries that failed twice. Recording pauses until the caller has taken them.
    pub failures: Vec<(BinaryIndex, FailureOutput)>,
}

impl<'a, 'b> BaselineRecorder<'a, 'b> {
    pub fn new(context: &'b mut Context<'a>) -> Self {
        let queue = context.coverage.binaries.iter_enumerated().map(|(binary, coverage)| {
            let step = if coverage.binary.is_divisible { Step::List } else { Step::Whole(Vec::new()) };
            BaselineJob { binary, step, failed_test: None }
        });
        let workers = std::iter::repeat_with(|| None).take(context.settings.limits.job_count).collect();
        let observations = Observations::new(&context.settings.mutants);
        Self {
            queue: queue.collect(),
            context,
            observations,
            workers,
            split_allowances: HashMap::new(),
            failures: Vec::new(),
        }
    }

    /// Has tests recorded again, unless they and their whole binary already agree on every hit count.
    pub fn enqueue_repeats(&mut self) {
        let coverage = &self.context.coverage;
        for (index, binary) in coverage.binaries.iter_enumerated() {
            let parts = || binary.parts.iter().map(|&part| &coverage.tests[part]);
            let whole = binary.whole.map(|whole| &coverage.tests[whole]);
            if whole.is_some_and(|whole| whole.checksum == parts().map(|it| it.checksum).fold(0, u64::wrapping_add)) {
                continue;
            }
            // Even a test that reached nothing may be the one that sometimes does.
            let has_difference = whole.is_some_and(|whole| has_coverage_difference(whole, parts()));
            // The threads of child processes vary their hit counts, and no random input is the cause.
            let candidates = binary.list_smallest_tests().filter(|&test| {
                (has_difference || coverage.tests[test].reaches_any_mutant())
                    && coverage.tests[test].statics != StaticChanges::NotInstrumented
            });
            let steps = candidates.map(|test| Step::Repeat { test, repeat_count: 1 });
            self.queue.extend(steps.map(|step| BaselineJob { binary: index, step, failed_test: None }));
        }
    }

    fn create_task(&self, job: &BaselineJob) -> Task {
        let (policy, coverage) = (&self.context.settings.limits, &self.context.coverage);
        let binary = &coverage.binaries[job.binary];
        let filter = match &job.step {
            Step::List => return Task::ListTests { binary: job.binary, limits: policy.get_baseline_limits() },
            Step::Whole(_) => None,
            Step::Part(listed) => Some(listed.filter.clone()),
            Step::Repeat { test, .. } => coverage.tests[*test].filter.clone(),
        };
        let is_exclusive =
            binary.binary.runs_alone || job.failed_test.is_some() || filter.is_none() && binary.binary.is_sequential;
        Task::Test(TestTask {
            commands: vec![TestCommand {
                target: TestTarget::Binary(job.binary),
                filters: filter.into_iter().collect(),
            }],
            mode: TestMode::RecordCoverage,
            combined_mutants: Vec::new(),
            // Without the other tests of its binary, a test may wait for ever.
            limits: binary.whole.map_or(policy.get_baseline_limits(), |whole| self.context.get_full_limits(&[whole])),
            isolation: if is_exclusive { Isolation::Exclusive } else { Isolation::Concurrent },
            process: if is_exclusive { ProcessKind::Fresh } else { ProcessKind::Forked },
            source_access: SourceAccess::default(),
            merges_doctests: false,
        })
    }

    fn handle_pass(&mut self, job: BaselineJob, result: &TestResult) {
        let (binary, usage, coverage) = (job.binary, result.process.usage, &mut self.context.coverage);
        let test = match job.step {
            Step::List => unreachable!("a list is no test run"),
            Step::Whole(tests) => {
                let name = if let [only] = &tests[..] { &only.name } else { &coverage.binaries[binary].binary.name };
                let whole = coverage.add_whole_binary(binary, name.clone(), result);
                let allowance = usage.cpu * MAX_SPLIT_COST_FACTOR + SPLIT_COST_PER_TEST * tests.len() as u32;
                self.split_allowances.insert(binary, allowance + SPLIT_COST_PER_BINARY);
                let can_detect = !result.coverage.hits.is_empty() || !result.coverage.read_sources.is_empty();
                if tests.len() > 1 && (can_detect || self.context.settings.finds_all_killers) {
                    self.enqueue_parts(binary, tests);
                } else {
                    self.observations.add_test(whole, result);
                }
                whole
            }
            Step::Part(_) if result.coverage.is_ignored && result.coverage.hits.is_empty() => return,
            Step::Part(listed) => {
                self.split_allowances
                    .entry(binary)
                    .and_modify(|allowance| *allowance = allowance.saturating_sub(usage.cpu));
                let part = coverage.add_part(binary, listed, result);
                self.observations.add_test(part, result);
                part
            }
            Step::Repeat { test, repeat_count } => {
                coverage.add_recording(test, result);
                let is_affordable = coverage.tests[test].get_cost() * repeat_count < MAX_REPEAT_COST;
                if coverage.tests[test].has_varying_coverage && repeat_count < MAX_REPEAT_COUNT && is_affordable {
                    let step = Step::Repeat { test, repeat_count: repeat_count + 1 };
                    self.queue.push_back(BaselineJob { binary, step, failed_test: None });
                }
                test
            }
        };
        self.context.history.record_pass(test, false);
        if let Some(name) = job.failed_test {
            self.context.mark_test_flaky(test, name);
        }
    }

    fn handle_failure(&mut self, job: BaselineJob, output: FailureOutput) {
        match job.step {
            Step::Repeat { test, .. } => self.context.mark_test_flaky(test, output.name),
            _ if job.failed_test.is_none() => {
                self.queue.push_front(BaselineJob { failed_test: Some(output.name), ..job })
            }
            Step::Whole(tests) => {
                info!("test `{}` fails in the instrumented build:\n{}", output.name, output.excerpt);
                if tests.len() > 1 {
                    self.enqueue_parts(job.binary, tests);
                }
                self.failures.push((job.binary, output));
            }
            Step::Part(_) | Step::List => self.context.coverage.binaries[job.binary].has_unsplit_tests = true,
        }
    }

    fn enqueue_parts(&mut self, binary: BinaryIndex, tests: Vec<ListedTest>) {
        self.queue.extend(tests.into_iter().map(|test| BaselineJob {
            binary,
            step: Step::Part(test),
            failed_test: None,
        }));
    }
}

impl TaskSource for BaselineRecorder<'_, '_> {
    fn take_next_task(&mut self, worker: WorkerIndex, _now: Duration) -> Option<Task> {
        while worker.0 < self.workers.len() && self.failures.is_empty() {
            let job = self.queue.pop_front()?;
            if matches!(job.step, Step::Part(_))
                && self.split_allowances.get(&job.binary).is_some_and(Duration::is_zero)
            {
                self.context.coverage.binaries[job.binary].has_unsplit_tests = true;
                continue;
            }
            let task = self.create_task(&job);
            self.workers[worker] = Some(job);
            return Some(task);
        }
        None
    }

    fn handle_result(&mut self, worker: WorkerIndex, result: TaskResult, _now: Duration) -> Result<(), RunError> {
        let job = self.workers[worker].take().expect("a result answers a job's task");
        if matches!(job.step, Step::List) {
            let tests: Option<Vec<ListedTest>> = unwrap_result(result);
            if !tests.as_ref().is_some_and(Vec::is_empty) {
                self.queue.push_front(BaselineJob { step: Step::Whole(tests.unwrap_or_default()), ..job });
            }
            return Ok(());
        }
        let mut result: TestResult = unwrap_result(result);
        match result.failure.take() {
            Some(output) => self.handle_failure(job, output),
            None => self.handle_pass(job, &result),
        }
        Ok(())
    }
}
