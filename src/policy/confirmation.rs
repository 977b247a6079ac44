//! Kill confirmation, for both engines. A failure must repeat with the mutant, and its tests must then pass without it.
//!
//! ```text
//! Rerunning ──fails often enough──▶ ReproducedKill ──the tests pass again──▶ ConfirmedKill
//!    │ passes                             ▲
//!    ▼                                    │ fails again at a high rate
//! RerunningOriginalBatch ──passes──▶ TestingUnmutated ──passes often──▶ CountingFailures
//!    │ fails                              │ fails                            │ rarely fails
//!    ▼                                    ▼                                  ▼
//! NeedsWholeBinary                 refuted: the test is flaky       refuted: the test is suspect
//! ```

use std::time::Duration;

use super::context::{Context, TestRun};
use super::coverage::TestBatch;
use super::history::Reliability;
use super::limits::{TimeoutMode, get_timeout_reason, have_limits_grown};
use super::search::TestFailure;
use super::selection::add_prerequisites;
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::resources::{ExceededLimit, ProcessStatus};
use crate::model::task::{FailureKind, ProcessKind, TestMode, TestResult};
use crate::model::verdict::{Engine, Outcome, Reason, TestName, Verdict};

/// A nondeterministic mutant is told from a flaky test by these three. Whatever its failure rate, a flaky test meets
/// them about once in a thousand times.
const MIN_UNMUTATED_PASS_COUNT: usize = 50;
const MAX_MUTATED_RUN_COUNT: usize = 10;
const MIN_MUTATED_FAILURE_COUNT: usize = 3;
/// Slower tests are not run that often; they become suspect at once.
const MAX_COST_TO_INVESTIGATE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum KillState {
    Rerunning {
        failure_count: usize,
    },
    /// The rerun passed, but it had other tests in it than the run that failed.
    RerunningOriginalBatch,
    TestingUnmutated,
    CountingFailures {
        run_count: usize,
        failure_count: usize,
    },
}

#[derive(Debug)]
pub struct Confirmation {
    mutant: MutantIndex,
    engine: Engine,
    failure: TestFailure,
    /// What each rerun runs.
    batch: TestBatch,
    /// The failure may be a collision with another worker's test.
    needs_exclusive_rerun: bool,
    state: KillState,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is returned once, and never stored")]
pub enum Conclusion {
    Reproduced(ReproducedKill),
    /// The failure was not the mutant's.
    Refuted,
    /// The failure depends on which tests share a process, so only this whole binary can decide.
    NeedsWholeBinary(Option<TestIndex>),
    /// The failure may come from the instrumentation.
    NeedsRebuild,
}

/// A failure that has repeated. External state that an earlier mutant damaged could still be its cause.
#[derive(Debug)]
pub struct ReproducedKill {
    pub mutant: MutantIndex,
    pub engine: Engine,
    pub batch: TestBatch,
    pub failure: TestFailure,
    /// Every test that kills the mutant, if the run seeks them all.
    pub killers: Vec<TestName>,
    /// Its test was reliable, and so needed few reruns.
    was_reliable: bool,
}

/// The only way to a `killed` or `timeout` verdict.
#[derive(Debug)]
pub struct ConfirmedKill {
    mutant: MutantIndex,
    verdict: Verdict,
}

impl Confirmation {
    pub fn new(
        context: &mut Context<'_>,
        mutant: MutantIndex,
        engine: Engine,
        failure: TestFailure,
        now: Duration,
    ) -> Self {
        let batch = add_prerequisites(&context.coverage, failure.test);
        let usage = context.coverage.sum_usage(&batch);
        let needs_exclusive_rerun = context.settings.limits.job_count > 1
            && usage.may_use_external_state()
            && context.history.reserve_exclusive_rerun(failure.test, &failure.output.location, usage.wall, now);
        Self { mutant, engine, failure, batch, needs_exclusive_rerun, state: KillState::Rerunning { failure_count: 0 } }
    }

    pub fn get_next_run(&self, context: &Context<'_>) -> TestRun {
        // Failures are counted under the same limits as the unmutated passes that they are compared with.
        let is_counting = matches!(self.state, KillState::CountingFailures { .. });
        let timeout = if self.failure.status == ProcessStatus::Failed || is_counting {
            TimeoutMode::Full
        } else {
            TimeoutMode::Rerun
        };
        let mutated_run = |batch: &TestBatch| TestRun::new(batch.clone(), TestMode::Mutated(self.mutant), timeout);
        let isolate_if = |is_isolated: bool, run: TestRun| match is_isolated {
            true => run.into_isolated(),
            false => TestRun { process: ProcessKind::Fresh, ..run },
        };
        let is_suspect = context.history.get_reliability(self.failure.test) != Reliability::Reliable;
        let may_collide = is_suspect && context.coverage.sum_usage(&self.batch).may_use_external_state();
        let is_exclusive = self.needs_exclusive_rerun || may_collide;
        match self.state {
            KillState::Rerunning { .. } if self.has_instrumented_stack_overflow() => {
                TestRun { process: ProcessKind::LargeStack, ..mutated_run(&self.batch) }
            }
            KillState::Rerunning { .. } if self.is_preliminary_rerun(context) => {
                mutated_run(self.get_rerun_batch(context))
            }
            KillState::Rerunning { .. } if !is_suspect && !is_exclusive => {
                TestRun { process: ProcessKind::ForkedIfVerified, ..mutated_run(&self.batch) }
            }
            KillState::Rerunning { .. } | KillState::CountingFailures { .. } => {
                isolate_if(is_exclusive, mutated_run(&self.batch))
            }
            KillState::RerunningOriginalBatch => isolate_if(is_exclusive, mutated_run(&self.failure.batch)),
            // Beside other tests, so that a collision can show.
            KillState::TestingUnmutated => {
                isolate_if(false, TestRun::new(self.batch.clone(), TestMode::Unmutated, TimeoutMode::Full))
            }
        }
    }

    /// `result` is that of [`Self::get_next_run`]. Returns `None` while more runs are needed.
    pub fn handle_result(&mut self, context: &mut Context<'_>, result: &TestResult) -> Option<Conclusion> {
        if self.has_instrumented_stack_overflow() {
            let is_reproduced = result.failure.as_ref().is_some_and(|it| it.kind == FailureKind::TestStackOverflow);
            return Some(if is_reproduced { self.conclude_reproduced(context) } else { Conclusion::NeedsRebuild });
        }
        let (test, has_failed) = (self.failure.test, result.failure.is_some());
        self.state = match (self.state, has_failed) {
            (KillState::Rerunning { failure_count }, true) if failure_count + 1 >= self.get_rerun_count(context) => {
                return Some(self.conclude_reproduced(context));
            }
            (KillState::Rerunning { failure_count }, true) => KillState::Rerunning { failure_count: failure_count + 1 },
            (KillState::Rerunning { .. }, false) if *self.get_rerun_batch(context) != self.failure.batch => {
                KillState::RerunningOriginalBatch
            }
            (KillState::RerunningOriginalBatch, true) if self.is_original_batch_whole(context) => {
                self.batch = self.failure.batch.clone();
                KillState::Rerunning { failure_count: 0 }
            }
            (KillState::RerunningOriginalBatch, true) => {
                return Some(Conclusion::NeedsWholeBinary(context.coverage.get_binary(test).and_then(|it| it.whole)));
            }
            (KillState::Rerunning { .. } | KillState::RerunningOriginalBatch | KillState::TestingUnmutated, false) => {
                match self.plan_investigation(context) {
                    Some(state) => state,
                    None => return Some(self.conclude_uninvestigated(context)),
                }
            }
            (KillState::TestingUnmutated, true) => {
                let output = result.failure.as_ref()?;
                context
                    .mark_test_flaky(context.coverage.list_unpassed_tests(&self.batch, output)[0], output.name.clone());
                context.history.downgrade_test(test, Reliability::Suspect, None);
                return Some(Conclusion::Refuted);
            }
            (KillState::CountingFailures { run_count, failure_count }, _) => {
                let (run_count, failure_count) = (run_count + 1, failure_count + usize::from(has_failed));
                if failure_count == MIN_MUTATED_FAILURE_COUNT {
                    return Some(self.conclude_reproduced(context));
                } else if run_count == MAX_MUTATED_RUN_COUNT {
                    context.history.downgrade_test(test, Reliability::Suspect, None);
                    return Some(Conclusion::Refuted);
                }
                KillState::CountingFailures { run_count, failure_count }
            }
        };
        None
    }

    /// Only a reliable test's last rerun needs the prerequisites, and a check of the address layout: forks share one,
    /// and a flaky test can depend on it.
    fn is_preliminary_rerun(&self, context: &Context<'_>) -> bool {
        context.history.get_reliability(self.failure.test) == Reliability::Reliable
            && matches!(self.state, KillState::Rerunning { failure_count } if failure_count + 1 < self.get_rerun_count(context))
    }

    fn get_rerun_batch(&self, context: &Context<'_>) -> &TestBatch {
        if self.is_preliminary_rerun(context) && self.failure.batch == [self.failure.test] {
            &self.failure.batch
        } else {
            &self.batch
        }
    }

    fn get_rerun_count(&self, context: &Context<'_>) -> usize {
        let (test, history) = (self.failure.test, &context.history);
        // Exceeding a limit is not what a reliable test does by chance.
        let is_timeout = self.failure.status != ProcessStatus::Failed;
        if is_timeout && history.get_reliability(test) == Reliability::Reliable {
            1
        } else {
            history.get_required_rerun_count(test)
        }
    }

    /// Instrumented stack frames are larger, so the patch itself might fit.
    fn has_instrumented_stack_overflow(&self) -> bool {
        self.engine == Engine::Switch
            && matches!(self.failure.output.kind, FailureKind::TestStackOverflow | FailureKind::OtherStackOverflow)
    }

    /// Whole binaries in order are what `cargo test` runs, so their failure needs no smaller reproduction.
    fn is_original_batch_whole(&self, context: &Context<'_>) -> bool {
        self.failure.batch.iter().all(|&test| context.coverage.tests[test].filter.is_none())
    }

    /// The next step in telling a flaky test from a nondeterministic mutant, if that is open and affordable.
    fn plan_investigation(&self, context: &Context<'_>) -> Option<KillState> {
        let (test, usage) = (self.failure.test, context.coverage.sum_usage(&self.batch));
        let is_affordable = self.engine == Engine::Switch && usage.cpu + usage.idle <= MAX_COST_TO_INVESTIGATE;
        if !is_affordable || context.history.get_reliability(test) == Reliability::Flaky {
            None
        } else if context.history.get_unmutated_pass_count(test) < MIN_UNMUTATED_PASS_COUNT {
            Some(KillState::TestingUnmutated)
        } else {
            Some(KillState::CountingFailures { run_count: 0, failure_count: 0 })
        }
    }

    fn conclude_uninvestigated(&self, context: &mut Context<'_>) -> Conclusion {
        let is_known_flaky = context.history.get_reliability(self.failure.test) == Reliability::Flaky;
        let reported_name = (!is_known_flaky).then(|| self.failure.output.name.clone());
        context.history.downgrade_test(self.failure.test, Reliability::Suspect, reported_name);
        Conclusion::Refuted
    }

    fn conclude_reproduced(&self, context: &Context<'_>) -> Conclusion {
        let (mutant, engine, batch, failure) = (self.mutant, self.engine, self.batch.clone(), self.failure.clone());
        let was_reliable = context.history.get_reliability(failure.test) == Reliability::Reliable;
        Conclusion::Reproduced(ReproducedKill { mutant, engine, batch, failure, killers: Vec::new(), was_reliable })
    }
}

impl ReproducedKill {
    pub fn to_provisional_verdict(&self) -> Verdict {
        let reason = match self.failure.status {
            ProcessStatus::Exceeded(limit) => Some(get_timeout_reason(limit)),
            _ => None,
        };
        Verdict {
            reason,
            killed_by: Some(self.failure.output.name.clone()),
            killers: self.killers.clone(),
            output: Some(self.failure.output.excerpt.as_str().into()),
            ..Verdict::new(if reason.is_some() { Outcome::Timeout } else { Outcome::Killed }, Some(self.engine))
        }
    }

    pub fn has_lost_reliability(&self, context: &Context<'_>) -> bool {
        self.was_reliable && context.history.get_reliability(self.failure.test) != Reliability::Reliable
    }

    /// Instrumented code can be ten times slower, so the patch itself might pass within the CPU limit.
    pub fn may_be_instrumentation_overhead(&self) -> bool {
        self.engine == Engine::Switch && self.failure.status == ProcessStatus::Exceeded(ExceededLimit::Cpu)
    }

    /// The same test with the same limits, on a build of the patch. `None` for a doctest, which only rustdoc can build.
    pub fn create_patched_run(&self, context: &Context<'_>) -> Option<TestRun> {
        context.coverage.get_binary(self.failure.test).filter(|binary| !binary.binary.is_doctest)?;
        let run = TestRun::new(vec![self.failure.test], TestMode::Mutated(self.mutant), TimeoutMode::Full);
        Some(TestRun { process: ProcessKind::Patched, ..run })
    }

    /// A timeout under estimated limits says nothing until the unmutated tests have been measured.
    pub fn needs_measurement(&self, context: &Context<'_>) -> bool {
        self.failure.status != ProcessStatus::Failed && context.is_usage_estimated(&self.failure.batch)
    }

    /// Call this once the tests have passed in a run that started after the reruns. `None` if the mutant must be tested
    /// again, since it only exceeded limits that were too low.
    pub fn confirm_after_pass(self, context: &Context<'_>) -> Option<ConfirmedKill> {
        let is_void = self.failure.status != ProcessStatus::Failed
            && have_limits_grown(&self.failure.limits, &context.get_full_limits(&self.failure.batch));
        (!is_void).then(|| ConfirmedKill { mutant: self.mutant, verdict: self.to_provisional_verdict() })
    }
}

impl ConfirmedKill {
    /// For a patched build that fails where an unmutated one passes. Compilers are deterministic, so it is not rerun.
    pub fn from_build(mutant: MutantIndex, engine: Engine, outcome: Outcome, excerpt: Option<String>) -> Self {
        let verdict = Verdict::new(outcome, Some(engine));
        Self { mutant, verdict: Verdict { reason: Some(Reason::Build), output: excerpt.map(Into::into), ..verdict } }
    }

    /// For a compile-time loop whose state repeated in the instrumented build, so that the patched build cannot end.
    pub fn from_infinite_constant(mutant: MutantIndex) -> Self {
        let output = Some("the evaluation of a constant does not terminate".into());
        let verdict = Verdict::new(Outcome::Timeout, Some(Engine::Switch));
        Self { mutant, verdict: Verdict { reason: Some(Reason::Build), output, ..verdict } }
    }

    pub fn into_parts(self) -> (MutantIndex, Verdict) {
        (self.mutant, self.verdict)
    }
}
