//! One mutant's way to a verdict: a build if it is rebuilt, the search for a failing test, and confirmation.

use std::time::Duration;

use tracing::debug;

use super::build_check::{BuildCheck, BuildConclusion};
use super::confirmation::{Conclusion, Confirmation, ConfirmedKill, ReproducedKill};
use super::context::{Context, TestRun};
use super::driver::{RunError, unwrap_result};
use super::expansion::{ExpansionCheck, ExpansionConclusion, ExpansionStep};
use super::search::{KillSearch, SearchStep};
use super::selection::TestQueue;
use crate::model::indexes::MutantIndex;
use crate::model::resources::ProcessStatus;
use crate::model::task::{FailureKind, Isolation, Task, TaskResult, TestResult};
use crate::model::verdict::{Engine, Evidence};

#[derive(Debug)]
pub struct MutantJob {
    pub mutant: MutantIndex,
    pub engine: Engine,
    pub search: KillSearch,
    /// [`Context::collision_count`] when the job started.
    pub collision_count: usize,
    state: JobState,
    /// For a switched mutant that a procedural macro runs.
    expansion: Option<ExpansionCheck>,
    /// The first kill, while further killers are sought.
    kill: Option<ReproducedKill>,
    /// A timeout of the instrumented code, which a rebuilt mutant first tries to reproduce.
    instrumented_timeout: Option<ReproducedKill>,
    /// A failure was inconclusive when instrumented, so the switch engine cannot call the mutant a survivor.
    has_inconclusive_failure: bool,
}

#[derive(Debug)]
enum JobState {
    Building(BuildCheck),
    ReproducingTimeout(TestRun),
    Searching,
    Confirming { confirmation: Box<Confirmation>, was_deferred: bool },
}

pub enum JobStep {
    Build(Task),
    Test(TestRun),
    /// Continue when no other test needs a core.
    Wait,
    /// Continue together with the other jobs that need an exclusive run.
    Defer,
    Finish(JobOutcome),
}

pub enum JobOutcome {
    Survived(Option<Evidence>),
    Killed(ReproducedKill),
    DetectedByBuild(ConfirmedKill),
    Unviable(String),
    NeedsRebuild,
}

impl MutantJob {
    pub fn new_switched(context: &Context<'_>, mutant: MutantIndex, queue: TestQueue) -> Self {
        let (queue, expansion) = match context.is_reached_by_macro(mutant) {
            true => (TestQueue::new(Vec::new(), []), Some(ExpansionCheck::new(context, mutant, queue))),
            false => (queue, None),
        };
        // A job that may wait at once never moves to another worker, which would lack its compiled units.
        let search = KillSearch::new(mutant, queue, expansion.is_some());
        Self {
            expansion,
            mutant,
            engine: Engine::Switch,
            search,
            collision_count: context.collision_count,
            state: JobState::Searching,
            kill: None,
            instrumented_timeout: None,
            has_inconclusive_failure: false,
        }
    }

    pub fn new_rebuilt(
        context: &Context<'_>,
        mutant: MutantIndex,
        instrumented_timeout: Option<ReproducedKill>,
    ) -> Self {
        let queue = TestQueue::new(Vec::new(), context.coverage.stages.iter().map(|&stage| vec![stage]));
        let (search, state) =
            (KillSearch::new(mutant, queue, true), JobState::Building(BuildCheck::new(context, mutant)));
        Self {
            mutant,
            engine: Engine::Rebuild,
            search,
            collision_count: context.collision_count,
            state,
            expansion: None,
            kill: None,
            instrumented_timeout,
            has_inconclusive_failure: false,
        }
    }

    pub fn is_confirming(&self) -> bool {
        matches!(self.state, JobState::Confirming { .. })
    }

    pub fn plan_next_step(&mut self, context: &Context<'_>) -> JobStep {
        while let (JobState::Searching, Some(check)) = (&self.state, &mut self.expansion)
            && self.search.has_run_single_tests()
            && let Some(step) = check.plan_next_step(context)
        {
            match step {
                ExpansionStep::Compile(task) => return JobStep::Build(task),
                ExpansionStep::Test(queue) => self.search.add_tests(queue),
            }
        }
        match &mut self.state {
            JobState::Building(check) => JobStep::Build(check.get_next_task(context)),
            JobState::ReproducingTimeout(run) => JobStep::Test(run.clone()),
            JobState::Confirming { confirmation, was_deferred } => {
                let run = confirmation.get_next_run(context);
                // A mutant is tied to the worker that holds its build or its compiled units.
                let can_defer =
                    self.engine == Engine::Switch && self.expansion.is_none() && run.isolation == Isolation::Exclusive;
                if can_defer && !std::mem::replace(was_deferred, true) { JobStep::Defer } else { JobStep::Test(run) }
            }
            JobState::Searching => match self.search.plan_next_step(context) {
                SearchStep::Run(run) => JobStep::Test(run),
                SearchStep::Wait => JobStep::Wait,
                SearchStep::Finish => JobStep::Finish(self.take_outcome(context)),
            },
        }
    }

    pub fn handle_build_result(
        &mut self,
        context: &mut Context<'_>,
        result: TaskResult,
    ) -> Result<Option<JobOutcome>, RunError> {
        if let Some(check) = &mut self.expansion {
            return Ok(check.handle_result(context, unwrap_result(result)).map(|conclusion| match conclusion {
                ExpansionConclusion::Detected(kill) => JobOutcome::DetectedByBuild(kill),
                ExpansionConclusion::NeedsRebuild => {
                    self.kill.take().map_or(JobOutcome::NeedsRebuild, JobOutcome::Killed)
                }
            }));
        }
        let JobState::Building(check) = &mut self.state else { unreachable!("only this state issues a build") };
        Ok(match check.handle_result(context, unwrap_result(result))? {
            None => None,
            Some(BuildConclusion::Passed) => {
                let run = self.instrumented_timeout.as_ref().and_then(|kill| kill.create_patched_run(context));
                self.state = run.map_or(JobState::Searching, JobState::ReproducingTimeout);
                None
            }
            Some(BuildConclusion::Unviable(excerpt)) => Some(JobOutcome::Unviable(excerpt)),
            Some(BuildConclusion::Detected(kill)) => Some(JobOutcome::DetectedByBuild(kill)),
        })
    }

    pub fn handle_test_result(
        &mut self,
        context: &mut Context<'_>,
        run: TestRun,
        result: TestResult,
        now: Duration,
    ) -> Option<JobOutcome> {
        if let JobState::ReproducingTimeout(_) = self.state {
            self.state = JobState::Searching;
            let is_reproduced = matches!(result.process.status, ProcessStatus::Exceeded(_));
            return self.instrumented_timeout.take().filter(|_| is_reproduced).map(JobOutcome::Killed);
        }
        if let JobState::Confirming { confirmation, .. } = &mut self.state {
            let conclusion = confirmation.handle_result(context, &result)?;
            self.state = JobState::Searching;
            return self.handle_conclusion(context, conclusion);
        }
        if result.failure.as_ref().is_some_and(|output| output.kind == FailureKind::MergedDoctests) {
            // Separate doctests take longer to compile than the merged ones did.
            (context.merges_doctests, context.coverage.tests[run.batch[0]].is_usage_estimated) = (false, true);
            self.search.postpone_batch(run.batch);
            return None;
        }
        let failure = self.search.handle_result(context, run, result)?;
        if self.engine == Engine::Switch && failure.output.kind == FailureKind::OtherStackOverflow {
            return self.handle_conclusion(context, Conclusion::NeedsRebuild);
        }
        if self.kill.is_none() || failure.status == ProcessStatus::Failed {
            let confirmation = Box::new(Confirmation::new(context, self.mutant, self.engine, failure, now));
            self.state = JobState::Confirming { confirmation, was_deferred: false };
        }
        None
    }

    fn handle_conclusion(&mut self, context: &Context<'_>, conclusion: Conclusion) -> Option<JobOutcome> {
        let message = match conclusion {
            Conclusion::Reproduced(kill) if context.settings.finds_all_killers && self.engine == Engine::Switch => {
                // A whole binary is named as such, since the test that failed in it may need the others to do so.
                let name = context.coverage.tests[kill.failure.test].name.clone();
                self.kill.get_or_insert(kill).killers.push(name);
                self.search.record_kill();
                return None;
            }
            Conclusion::Reproduced(kill) => return Some(JobOutcome::Killed(kill)),
            Conclusion::Refuted => "the failure does not repeat",
            Conclusion::NeedsWholeBinary(whole) => {
                self.search.add_group(whole.into_iter().collect());
                "the failure depends on other tests, so the whole binary decides"
            }
            Conclusion::NeedsRebuild => {
                self.has_inconclusive_failure = true;
                "the stack overflow may come from instrumentation, so it does not kill"
            }
        };
        debug!(mutant = context.settings.mutants[self.mutant].id, "{message}");
        None
    }

    fn take_outcome(&mut self, context: &Context<'_>) -> JobOutcome {
        if let Some(kill) = self.kill.take() {
            return JobOutcome::Killed(kill);
        } else if self.engine == Engine::Rebuild {
            return JobOutcome::Survived(None);
        } else if context.is_coverage_partial
            || self.has_inconclusive_failure
            || self.expansion.as_ref().is_some_and(|check| check.may_miss_tests)
        {
            return JobOutcome::NeedsRebuild;
        }
        let (evidence, source) =
            (context.coverage.get_evidence(self.mutant), context.settings.mutants[self.mutant].source);
        // A test that compiles the source runs code that records no coverage.
        let may_have_run = evidence.reaching_tests == 0
            && context.coverage.tests.iter().any(|test| test.runs_compiler() && test.read_sources.contains(&source));
        let evidence =
            (!may_have_run).then(|| Evidence { observed: evidence.observed | self.search.observed, ..evidence });
        JobOutcome::Survived(match &self.expansion {
            Some(check) => evidence.and_then(|evidence| check.add_evidence(context, evidence)),
            None => evidence,
        })
    }
}
