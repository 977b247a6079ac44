//! Assigns the jobs of both engines to workers, and records what they conclude.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tracing::debug;
use typed_index_collections::TiVec;

use super::build_check::{check_unmutated_build, create_unmutated_build};
use super::confirmation::ReproducedKill;
use super::context::{Context, TestRun};
use super::control::{ControlJob, PendingKills, TaskNumber};
use super::driver::{RunError, TaskSource, unwrap_result};
use super::history::Reliability;
use super::mutant_job::{JobOutcome, JobStep, MutantJob};
use super::ranking::KillCounts;
use super::reuse::VerdictReuse;
use super::search::WAITING_WORKERS_PER_JOB;
use super::selection::select_tests;
use super::verdicts::VerdictStore;
use crate::model::event::{Event, Phase};
use crate::model::indexes::{MutantIndex, TestIndex, WorkerIndex};
use crate::model::options::EngineChoice;
use crate::model::resources::{ExceededLimit, ProcessStatus};
use crate::model::task::{Task, TaskResult, TestMode, TestResult};
use crate::model::verdict::{Engine, Outcome, Reason};

const MAX_WAITING_WORKER_COUNT: usize = 64;
/// Deferred reruns and control runs start this long after the last ones, or after a quarter of the run's time. An
/// interrupted run loses the kills since then, but each round of exclusive reruns idles the other workers.
const MIN_CONFIRMATION_INTERVAL: Duration = Duration::from_secs(10);
const MAX_CONFIRMATION_INTERVAL: Duration = Duration::from_secs(120);
const CONFIRMATION_INTERVAL_DIVISOR: u32 = 4;
const MUTANTS_PER_REBUILD_WORKER: usize = 6;
const COLLISION_CAUSE: &str = "a collision may have made a test pass";
const DOWNGRADE_CAUSE: &str = "its killing test is no longer reliable";

/// Those beyond `job_count` only wait for tests that sleep or are blocked.
pub fn get_worker_count(job_count: usize) -> usize {
    (job_count * WAITING_WORKERS_PER_JOB as usize).min(MAX_WAITING_WORKER_COUNT).max(job_count)
}

/// Each rebuild worker costs a cold build, and one build keeps about two cores busy. So half the jobs are used
/// readily, and the rest only where each has enough mutants to repay that build.
pub fn get_rebuild_worker_count(job_count: usize, mutant_count: usize) -> usize {
    mutant_count.div_ceil(2).min(job_count / 2).max(mutant_count.div_ceil(MUTANTS_PER_REBUILD_WORKER)).min(job_count)
}

#[derive(Debug)]
enum Job {
    Mutant(Box<MutantJob>),
    Control(ControlJob),
}

#[derive(Default)]
struct WorkerSlot {
    job: Option<Job>,
    /// The job's test run in progress.
    run: Option<(TestRun, TaskNumber)>,
    /// A worker can have external state of its own, so only a pass on the same worker confirms a kill.
    pending_kills: PendingKills,
    control_jobs: Vec<ControlJob>,
}

pub struct Scheduler<'a, 'b> {
    context: &'b mut Context<'a>,
    verdicts: &'b mut VerdictStore<'a>,
    workers: TiVec<WorkerIndex, WorkerSlot>,
    /// These go before all others.
    ready_jobs: VecDeque<Job>,
    switch_queue: VecDeque<MutantIndex>,
    waiting_jobs: VecDeque<Job>,
    deferred_jobs: Vec<Job>,
    rebuild_queue: VecDeque<MutantIndex>,
    /// How many mutants have entered `rebuild_queue`.
    rebuild_count: usize,
    /// Of mutants in `rebuild_queue`.
    instrumented_timeouts: HashMap<MutantIndex, ReproducedKill>,
    /// Pending or confirmed.
    kills_by_test: HashMap<TestIndex, Vec<(MutantIndex, Engine)>>,
    kill_counts: KillCounts,
    reuse: VerdictReuse,
    last_task: TaskNumber,
    last_confirmation_time: Option<Duration>,
    phase: Option<Phase>,
    is_finishing: bool,
}

impl Job {
    fn is_confirming(&self) -> bool {
        !matches!(self, Self::Mutant(job) if !job.is_confirming())
    }
}

impl<'a, 'b> Scheduler<'a, 'b> {
    pub fn new(context: &'b mut Context<'a>, verdicts: &'b mut VerdictStore<'a>) -> Self {
        let worker_count = get_worker_count(context.settings.limits.job_count);
        Self {
            reuse: VerdictReuse::new(context),
            context,
            verdicts,
            workers: std::iter::repeat_with(WorkerSlot::default).take(worker_count).collect(),
            ready_jobs: VecDeque::new(),
            switch_queue: VecDeque::new(),
            waiting_jobs: VecDeque::new(),
            deferred_jobs: Vec::new(),
            rebuild_queue: VecDeque::new(),
            rebuild_count: 0,
            instrumented_timeouts: HashMap::new(),
            kills_by_test: HashMap::new(),
            kill_counts: KillCounts::default(),
            last_task: TaskNumber::default(),
            last_confirmation_time: None,
            phase: None,
            is_finishing: false,
        }
    }

    pub fn reuse_verdict_or_enqueue(&mut self, mutant: MutantIndex, engine: Engine) {
        let Some((verdict, killer)) = self.reuse.reuse_verdict(self.context, mutant, engine) else {
            return self.enqueue_mutant(mutant, engine);
        };
        if let Some(test) = killer {
            self.kill_counts.record_kill(self.context, mutant, test);
            self.kills_by_test.entry(test).or_default().push((mutant, engine));
        }
        self.verdicts.record_reused_verdict(mutant, verdict);
    }

    pub fn store_records(self) {
        self.verdicts.records = self.reuse.finish_records(self.context, &mut self.verdicts.verdicts);
    }

    pub fn enqueue_mutant(&mut self, mutant: MutantIndex, engine: Engine) {
        self.verdicts.mark_queued(mutant, engine);
        match engine {
            Engine::Switch => self.switch_queue.push_back(mutant),
            Engine::Rebuild
                if self.context.settings.engine == EngineChoice::Switch
                    && !self.instrumented_timeouts.contains_key(&mutant) =>
            {
                self.verdicts.record_skip(mutant, Reason::NeedsRebuild);
            }
            Engine::Rebuild => {
                self.rebuild_queue.push_back(mutant);
                self.rebuild_count += 1;
                self.verdicts.emit_event(Event::RebuildsPlanned(self.rebuild_queue.len()));
            }
        }
    }

    fn take_job(&mut self, worker: WorkerIndex, now: Duration) -> Option<Job> {
        let job_count = self.context.settings.limits.job_count;
        if worker.0 >= job_count {
            let is_needed = self.switch_queue.is_empty()
                && self.workers.iter().take(job_count).all(|slot| slot.job.is_some())
                && self.context.can_oversubscribe_workers();
            return self.waiting_jobs.pop_front_if(|_| is_needed);
        }
        let interval =
            (now / CONFIRMATION_INTERVAL_DIVISOR).clamp(MIN_CONFIRMATION_INTERVAL, MAX_CONFIRMATION_INTERVAL);
        let is_due = now >= *self.last_confirmation_time.get_or_insert(now) + interval;
        let is_drained = self.is_finishing || self.switch_queue.is_empty() && self.waiting_jobs.is_empty();
        if self.ready_jobs.is_empty() && (is_due || is_drained) {
            for slot in &mut self.workers {
                slot.control_jobs.extend(slot.pending_kills.create_switch_controls());
            }
            self.ready_jobs.extend(self.deferred_jobs.drain(..));
            self.last_confirmation_time = Some(now);
        }
        if let Some(job) =
            self.workers[worker].control_jobs.pop().map(Job::Control).or_else(|| self.ready_jobs.pop_front())
        {
            return Some(job);
        }
        if let Some(mutant) = self.switch_queue.pop_front_if(|_| !self.is_finishing) {
            self.enter_phase(Phase::TestMutants);
            let mut queue = select_tests(self.context, &self.kill_counts, mutant);
            let observed = self.reuse.start_search(self.context, mutant, &mut queue);
            let mut job = MutantJob::new_switched(self.context, mutant, queue);
            job.search.observed = observed;
            return Some(Job::Mutant(job.into()));
        }
        // Extra workers can do the waiting while this one builds.
        let builds_first = self.context.can_oversubscribe_workers();
        let job = self.waiting_jobs.pop_front_if(|_| !builds_first).or_else(|| self.take_rebuild_job(worker, now));
        job.or_else(|| self.waiting_jobs.pop_front())
    }

    fn take_rebuild_job(&mut self, worker: WorkerIndex, now: Duration) -> Option<Job> {
        if worker.0 >= get_rebuild_worker_count(self.context.settings.limits.job_count, self.rebuild_count) {
            return None;
        }
        let is_last = self.is_finishing || self.rebuild_queue.is_empty();
        if let Some(control) = self.workers[worker].pending_kills.create_rebuild_control(self.context, is_last, now) {
            return Some(Job::Control(control));
        }
        let mutant = self.rebuild_queue.pop_front_if(|_| !self.is_finishing)?;
        self.enter_phase(Phase::Rebuild);
        Some(Job::Mutant(
            MutantJob::new_rebuilt(self.context, mutant, self.instrumented_timeouts.remove(&mutant)).into(),
        ))
    }

    fn enter_phase(&mut self, phase: Phase) {
        if self.phase.replace(phase) != Some(phase) {
            self.verdicts.emit_event(Event::Phase(phase));
        }
    }

    /// Takes `job` to its next task. Without one, the job has ended or has joined a queue.
    fn advance_job(&mut self, worker: WorkerIndex, mut job: Job, now: Duration) -> Option<Task> {
        let step = match &mut job {
            Job::Mutant(job) if self.is_finishing && !job.is_confirming() => return None,
            Job::Mutant(job) => job.plan_next_step(self.context),
            Job::Control(job) if job.needs_build => JobStep::Build(create_unmutated_build(self.context)),
            Job::Control(job) => JobStep::Test(job.get_next_run()?),
        };
        match (step, job) {
            (JobStep::Build(task), job) => {
                self.workers[worker].job = Some(job);
                return Some(task);
            }
            (JobStep::Test(run), job) => {
                let task = self.context.create_task(&run);
                self.last_task.0 += 1;
                let slot = &mut self.workers[worker];
                (slot.job, slot.run) = (Some(job), Some((run, self.last_task)));
                return Some(task);
            }
            (JobStep::Wait, job) => self.waiting_jobs.push_back(job),
            (JobStep::Defer, job) => self.deferred_jobs.push(job),
            (JobStep::Finish(outcome), Job::Mutant(job)) => self.record_outcome(worker, &job, outcome, now),
            (JobStep::Finish(_), Job::Control(_)) => unreachable!("a control job ends by having no run"),
        }
        None
    }

    fn record_outcome(&mut self, worker: WorkerIndex, job: &MutantJob, outcome: JobOutcome, now: Duration) {
        if job.search.has_added_groups() {
            self.reuse.record_side_effects(job.mutant);
        }
        match outcome {
            JobOutcome::Survived(_) if job.collision_count < self.context.collision_count => {
                self.retest_mutant(job.mutant, job.engine, COLLISION_CAUSE);
            }
            JobOutcome::Survived(evidence) => self.verdicts.record_survivor(job.mutant, job.engine, evidence),
            JobOutcome::Unviable(excerpt) => self.verdicts.record_unviable(job.mutant, job.engine, &excerpt),
            JobOutcome::DetectedByBuild(kill) => self.verdicts.record_kill(kill),
            JobOutcome::NeedsRebuild => self.enqueue_mutant(job.mutant, Engine::Rebuild),
            JobOutcome::Killed(kill) if kill.has_lost_reliability(self.context) => {
                self.retest_mutant(job.mutant, job.engine, DOWNGRADE_CAUSE);
            }
            JobOutcome::Killed(kill) if job.engine == Engine::Switch && kill.may_be_instrumentation_overhead() => {
                self.instrumented_timeouts.insert(job.mutant, kill);
                self.enqueue_mutant(job.mutant, Engine::Rebuild);
            }
            JobOutcome::Killed(kill) => {
                if kill.failure.status == ProcessStatus::Failed {
                    self.kill_counts.record_kill(self.context, job.mutant, kill.failure.test);
                }
                self.kills_by_test.entry(kill.failure.test).or_default().push((job.mutant, job.engine));
                self.verdicts.announce_kill(&kill);
                // An extra worker runs no control job.
                let worker = WorkerIndex(worker.0 % self.context.settings.limits.job_count);
                self.workers[worker].pending_kills.add_kill(kill, self.last_task, now);
            }
        }
    }

    fn handle_test_result(
        &mut self,
        worker: WorkerIndex,
        job: Job,
        result: TestResult,
        now: Duration,
    ) -> Result<(), RunError> {
        let (run, task) = self.workers[worker].run.take().expect("a test result answers a test run");
        self.log_run(&job, &run, &result);
        self.reuse.record_run(self.context, &run, &result);
        let passed_batch = result.failure.is_none().then(|| run.batch.clone());
        for &test in passed_batch.iter().flatten() {
            self.context.history.record_pass(test, run.mode != TestMode::Unmutated);
        }
        // The user has prepared ports and databases only for `--jobs` workers, so no failure counts on another.
        let must_move = worker.0 >= self.context.settings.limits.job_count && result.failure.is_some();
        let is_blocked = result.process.status == ProcessStatus::Exceeded(ExceededLimit::Idle);
        let next_job = match job {
            Job::Control(mut job) => {
                job.handle_result(self.context, &run, &result).map(|()| Some(Job::Control(job)))?
            }
            Job::Mutant(mut job) if must_move && !is_blocked => {
                job.search.postpone_batch(run.batch);
                Some(Job::Mutant(job))
            }
            Job::Mutant(mut job) => match job.handle_test_result(self.context, run, result, now) {
                Some(outcome) => {
                    self.record_outcome(worker, &job, outcome, now);
                    None
                }
                None => Some(Job::Mutant(job)),
            },
        };
        if must_move {
            self.ready_jobs.extend(next_job);
        } else {
            self.workers[worker].job = next_job;
        }
        self.handle_downgrades();
        if let Some(batch) = passed_batch {
            self.confirm_kills(worker, &batch, task, now);
        }
        Ok(())
    }

    fn confirm_kills(&mut self, worker: WorkerIndex, batch: &[TestIndex], task: TaskNumber, now: Duration) {
        for kill in self.workers[worker].pending_kills.take_kills(self.context, batch, task) {
            let (mutant, engine, test) = (kill.mutant, kill.engine, kill.failure.test);
            if let Some(confirmed) = kill.confirm_after_pass(self.context) {
                self.verdicts.record_kill(confirmed);
            } else {
                self.kills_by_test.entry(test).or_default().retain(|&(other, _)| other != mutant);
                self.retest_mutant(mutant, engine, "the unmutated tests need higher limits than were estimated");
            }
        }
        self.verdicts.emit_checkpoint_if_due(now);
    }

    /// Reports tests that have lost reliability, and reopens the verdicts that rest on them.
    pub fn handle_downgrades(&mut self) {
        while let Some(downgrade) = self.context.history.take_downgrade() {
            let test = downgrade.test;
            match (downgrade.current, downgrade.reported_name) {
                (Reliability::Flaky, Some(name)) => self.verdicts.report_flaky_test(name),
                (_, Some(name)) => self.verdicts.report_suspect_test(name),
                (_, None) => {}
            }
            if downgrade.previous == Reliability::Reliable {
                self.workers.iter_mut().for_each(|slot| slot.pending_kills.remove_kills_by(test));
                for (mutant, engine) in self.kills_by_test.remove(&test).unwrap_or_default() {
                    self.retest_mutant(mutant, engine, DOWNGRADE_CAUSE);
                }
            }
            if downgrade.previous < downgrade.current && self.context.may_collide(test) {
                self.context.collision_count += 1;
                self.reopen_survivors(test);
            }
        }
    }

    fn reopen_survivors(&mut self, test: TestIndex) {
        let engine = if self.context.coverage.stages.contains(&test) { Engine::Rebuild } else { Engine::Switch };
        for (mutant, info) in self.context.settings.mutants.iter_enumerated() {
            let verdict = &self.verdicts.verdicts[mutant];
            let may_have_run = engine == Engine::Rebuild
                || self.context.is_reached_by_macro(mutant)
                || self.context.coverage.tests[test].can_detect_mutant(mutant, info.source);
            if verdict.outcome == Outcome::Survived && verdict.engine == Some(engine) && may_have_run {
                self.retest_mutant(mutant, engine, COLLISION_CAUSE);
            }
        }
    }

    fn retest_mutant(&mut self, mutant: MutantIndex, engine: Engine, cause: &str) {
        debug!(mutant = self.context.settings.mutants[mutant].id, "result discarded: {cause}");
        self.enqueue_mutant(mutant, engine);
    }

    fn log_run(&self, job: &Job, run: &TestRun, result: &TestResult) {
        let (mutant, purpose) = match job {
            Job::Mutant(job) if job.is_confirming() => (Some(job.mutant), "rerun"),
            Job::Mutant(job) => (Some(job.mutant), "search"),
            Job::Control(_) => (None, "control"),
        };
        debug!(
            mutant = mutant.map(|mutant| self.context.settings.mutants[mutant].id.as_str()),
            is_mutated = run.mode != TestMode::Unmutated,
            first_test = &*self.context.coverage.tests[run.batch[0]].name,
            test_count = run.batch.len(),
            failed_test = result.failure.as_ref().map(|output| &*output.name),
            timeout = ?run.timeout,
            isolation = ?run.isolation,
            cpu = ?result.process.usage.cpu,
            "{purpose}: {:?}",
            result.process.status
        );
    }
}

impl TaskSource for Scheduler<'_, '_> {
    fn take_next_task(&mut self, worker: WorkerIndex, now: Duration) -> Option<Task> {
        loop {
            let job = self.workers[worker].job.take().or_else(|| self.take_job(worker, now))?;
            let is_control = matches!(job, Job::Control(_));
            if let Some(task) = self.advance_job(worker, job, now) {
                let is_search_over = self.switch_queue.is_empty() && self.rebuild_queue.is_empty();
                if is_control
                    && is_search_over
                    && self.workers.iter().flat_map(|slot| &slot.job).all(Job::is_confirming)
                {
                    self.enter_phase(Phase::ConfirmKills);
                }
                return Some(task);
            }
        }
    }

    fn handle_result(&mut self, worker: WorkerIndex, result: TaskResult, now: Duration) -> Result<(), RunError> {
        match (self.workers[worker].job.take().expect("a result answers a job's task"), result) {
            (job, TaskResult::Test(result)) => return self.handle_test_result(worker, job, result, now),
            (Job::Control(mut job), result) => {
                check_unmutated_build(self.context, &unwrap_result(result))?;
                job.needs_build = false;
                self.workers[worker].job = Some(Job::Control(job));
            }
            (Job::Mutant(mut job), result) => match job.handle_build_result(self.context, result)? {
                Some(outcome) => self.record_outcome(worker, &job, outcome, now),
                None => self.workers[worker].job = Some(Job::Mutant(job)),
            },
        }
        Ok(())
    }

    fn handle_finish_request(&mut self) -> Result<Vec<WorkerIndex>, RunError> {
        self.is_finishing = true;
        let slots = self.workers.iter_mut_enumerated();
        Ok(slots.filter_map(|(worker, slot)| slot.job.take_if(|job| !job.is_confirming()).map(|_| worker)).collect())
    }
}
