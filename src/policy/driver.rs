//! The boundary between policy and I/O, and the event loop that keeps workers busy within each task's isolation.

use std::collections::VecDeque;
use std::time::Duration;

use typed_index_collections::TiVec;

use crate::model::indexes::WorkerIndex;
use crate::model::task::{Isolation, Task, TaskResult};

/// The only route from the policy to processes, files and the clock.
pub trait Executor {
    /// `worker` has no other task.
    fn start_task(&mut self, worker: WorkerIndex, task: Task);
    /// The task still ends with an event: [`ExecutorEvent::TaskCancelled`], or its result if that was ready.
    fn cancel_task(&mut self, worker: WorkerIndex);
    /// Blocks until a task ends or a stop is requested. An error is the tool's or the machine's, never a verdict.
    fn wait_for_event(&mut self) -> anyhow::Result<ExecutorEvent>;
    fn get_elapsed_time(&self) -> Duration;
    /// A file that a build or a test has tried to access, and that the user has but the sandboxes lack.
    fn find_missing_path(&self) -> Option<String>;
}

#[derive(Debug)]
pub enum ExecutorEvent {
    TaskFinished(WorkerIndex, Box<TaskResult>),
    TaskCancelled(WorkerIndex),
    /// Test no more mutants, but confirm the kills so far.
    FinishRequested,
    /// Return at once.
    AbortRequested,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("the run was stopped")]
    Stopped,
    /// The unmutated build or tests fail. A fuller sandbox may cure that.
    #[error("{0}")]
    BaselineFailed(String),
    /// The unmutated tests exceed `--timeout`.
    #[error("{0}")]
    BaselineTimedOut(String),
    /// A test that passed in the baseline no longer passes unmutated.
    #[error("{0}")]
    BaselineBroken(String),
    #[error(transparent)]
    Executor(#[from] anyhow::Error),
}

/// A state machine that produces tasks for idle workers.
pub trait TaskSource {
    fn take_next_task(&mut self, worker: WorkerIndex, now: Duration) -> Option<Task>;
    fn handle_result(&mut self, worker: WorkerIndex, result: TaskResult, now: Duration) -> Result<(), RunError>;
    /// Returns the workers whose tasks it abandons. A source with nothing to finish stops the run.
    fn handle_finish_request(&mut self) -> Result<Vec<WorkerIndex>, RunError> {
        Err(RunError::Stopped)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WorkerState {
    Idle,
    /// Its task is in `Driver::blocked_tasks`.
    Blocked,
    /// With the task's isolation, if it runs tests.
    Running(Option<Isolation>),
    Cancelling(Option<Isolation>),
}

pub struct Driver<'a> {
    executor: &'a mut dyn Executor,
    workers: TiVec<WorkerIndex, WorkerState>,
    /// In order of arrival.
    blocked_tasks: VecDeque<(WorkerIndex, Task)>,
}

impl<'a> Driver<'a> {
    pub fn new(executor: &'a mut dyn Executor, worker_count: usize) -> Self {
        Self { executor, workers: vec![WorkerState::Idle; worker_count].into(), blocked_tasks: VecDeque::new() }
    }

    pub fn check_sandboxes(&self) -> Result<(), RunError> {
        let create_error =
            |path| RunError::BaselineFailed(format!("the tests access {path}, which is not in the sandbox"));
        self.executor.find_missing_path().map(create_error).map_or(Ok(()), Err)
    }

    /// Runs each task on the worker with the same index, all at once.
    pub fn run_tasks(&mut self, tasks: Vec<Task>) -> Result<Vec<TaskResult>, RunError> {
        let mut source = TaskList { tasks: tasks.into_iter().map(Some).collect(), results: Vec::new() };
        self.run_source(&mut source)?;
        Ok(source.results)
    }

    pub fn run_task<T: TryFrom<TaskResult>>(&mut self, task: Task) -> Result<T, RunError> {
        Ok(unwrap_result(self.run_tasks(vec![task])?.remove(0)))
    }

    /// Returns when `source` has no task for any worker and none is running.
    pub fn run_source(&mut self, source: &mut dyn TaskSource) -> Result<(), RunError> {
        loop {
            // Polling one worker can release a job to a worker that was polled before it.
            for _ in 0..2 {
                self.poll_idle_workers(source);
            }
            self.start_unblocked_tasks();
            if self.workers.iter().all(|&state| state == WorkerState::Idle) {
                return Ok(());
            }
            match self.executor.wait_for_event()? {
                ExecutorEvent::TaskFinished(worker, result) => {
                    if matches!(
                        std::mem::replace(&mut self.workers[worker], WorkerState::Idle),
                        WorkerState::Running(_)
                    ) {
                        source.handle_result(worker, *result, self.executor.get_elapsed_time())?;
                    }
                }
                ExecutorEvent::TaskCancelled(worker) => self.workers[worker] = WorkerState::Idle,
                ExecutorEvent::FinishRequested => {
                    source.handle_finish_request()?.into_iter().for_each(|worker| self.cancel_task(worker));
                }
                ExecutorEvent::AbortRequested => return Err(RunError::Stopped),
            }
        }
    }

    fn poll_idle_workers(&mut self, source: &mut dyn TaskSource) {
        let now = self.executor.get_elapsed_time();
        for (worker, state) in self.workers.iter_mut_enumerated().filter(|(_, state)| **state == WorkerState::Idle) {
            if let Some(task) = source.take_next_task(worker, now) {
                *state = WorkerState::Blocked;
                self.blocked_tasks.push_back((worker, task));
            }
        }
    }

    fn start_unblocked_tasks(&mut self) {
        // Later tests must not overtake an exclusive one, or it could wait for ever.
        let mut is_draining = false;
        for (worker, task) in std::mem::take(&mut self.blocked_tasks) {
            let isolation = match &task {
                Task::Test(test) => Some(test.isolation),
                _ => None,
            };
            if isolation.is_some_and(|isolation| is_draining || self.has_conflicting_task(isolation)) {
                is_draining |= isolation == Some(Isolation::Exclusive);
                self.blocked_tasks.push_back((worker, task));
            } else {
                self.workers[worker] = WorkerState::Running(isolation);
                self.executor.start_task(worker, task);
            }
        }
    }

    fn has_conflicting_task(&self, isolation: Isolation) -> bool {
        self.workers.iter().any(|state| match *state {
            WorkerState::Running(Some(other)) | WorkerState::Cancelling(Some(other)) => {
                isolation.max(other) == Isolation::Exclusive || isolation.min(other) == Isolation::Serial
            }
            _ => false,
        })
    }

    fn cancel_task(&mut self, worker: WorkerIndex) {
        if let WorkerState::Running(isolation) = self.workers[worker] {
            self.workers[worker] = WorkerState::Cancelling(isolation);
            self.executor.cancel_task(worker);
        } else {
            self.workers[worker] = WorkerState::Idle;
            self.blocked_tasks.retain(|(other, _)| *other != worker);
        }
    }
}

pub fn unwrap_result<T: TryFrom<TaskResult>>(result: TaskResult) -> T {
    T::try_from(result).ok().expect("an executor answers each task with the matching kind of result")
}

struct TaskList {
    tasks: TiVec<WorkerIndex, Option<Task>>,
    results: Vec<TaskResult>,
}

impl TaskSource for TaskList {
    fn take_next_task(&mut self, worker: WorkerIndex, _now: Duration) -> Option<Task> {
        self.tasks.get_mut(worker)?.take()
    }

    fn handle_result(&mut self, _worker: WorkerIndex, result: TaskResult, _now: Duration) -> Result<(), RunError> {
        self.results.push(result);
        Ok(())
    }
}
