//! The policy's [`Executor`]: one thread for each worker, started when it gets its first task.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::inputs::WorkerInputs;
use super::rebuild::RebuildWorker;
use super::schemata::{SchemataArtifacts, SchemataWorker, build_schemata};
use super::worker::WorkerContext;
use crate::model::indexes::WorkerIndex;
use crate::model::stop::StopFlag;
use crate::model::task::{ProcessKind, SchemataResult, Task, TaskResult, TestTarget};
use crate::policy::{Executor, ExecutorEvent};
use crate::process::Cancelled;

const STOP_POLL_INTERVAL: Duration = Duration::from_millis(20);

enum Message<'a> {
    Run(Task),
    /// Later tests run these binaries. The flag asks for the sandbox to be created at once.
    UseSchemata(Arc<SchemataArtifacts<'a>>, bool),
}

struct Response<'a> {
    worker: WorkerIndex,
    result: Result<TaskResult>,
    /// Of a [`Task::BuildSchemata`] that passed.
    artifacts: Option<Arc<SchemataArtifacts<'a>>>,
}

struct WorkerHandle<'a> {
    messages: Sender<Message<'a>>,
    is_cancelled: Arc<AtomicBool>,
}

pub struct ProcessExecutor<'scope, 'a> {
    scope: &'scope Scope<'scope, 'a>,
    inputs: &'a WorkerInputs<'a>,
    stop: &'a StopFlag,
    workers: HashMap<WorkerIndex, WorkerHandle<'a>>,
    responses: (Sender<Response<'a>>, Receiver<Response<'a>>),
    artifacts: Option<Arc<SchemataArtifacts<'a>>>,
    start_time: Instant,
    has_reported_finish: bool,
}

impl<'scope, 'a> ProcessExecutor<'scope, 'a> {
    pub fn new(scope: &'scope Scope<'scope, 'a>, inputs: &'a WorkerInputs<'a>, stop: &'a StopFlag) -> Self {
        Self {
            scope,
            inputs,
            stop,
            workers: HashMap::new(),
            responses: mpsc::channel(),
            artifacts: None,
            start_time: Instant::now(),
            has_reported_finish: false,
        }
    }

    fn get_or_spawn_worker(&mut self, worker: WorkerIndex) -> &WorkerHandle<'a> {
        self.workers.entry(worker).or_insert_with(|| {
            let ((messages, receiver), is_cancelled) = (mpsc::channel(), Arc::<AtomicBool>::default());
            let context =
                WorkerContext { inputs: self.inputs, number: worker.0 + 1, is_cancelled: is_cancelled.clone() };
            let mut thread = WorkerThread { context, artifacts: self.artifacts.clone(), schemata: None, rebuild: None };
            let responses = self.responses.0.clone();
            self.scope.spawn(move || thread.serve_messages(worker, &receiver, &responses));
            WorkerHandle { messages, is_cancelled }
        })
    }

    fn distribute_artifacts(&mut self, artifacts: Arc<SchemataArtifacts<'a>>) {
        let cargo_inputs = self.inputs.cargo.inputs;
        let prepared_count = cargo_inputs.options.limits.jobs.get().min(cargo_inputs.mutants.len());
        (0..prepared_count).for_each(|index| _ = self.get_or_spawn_worker(WorkerIndex(index)));
        for (worker, handle) in &self.workers {
            let _ = handle.messages.send(Message::UseSchemata(artifacts.clone(), worker.0 < prepared_count));
        }
        self.artifacts = Some(artifacts);
    }
}

impl Executor for ProcessExecutor<'_, '_> {
    fn start_task(&mut self, worker: WorkerIndex, task: Task) {
        let handle = self.get_or_spawn_worker(worker);
        handle.is_cancelled.store(false, Relaxed);
        handle.messages.send(Message::Run(task)).expect("a worker thread runs until its sender is dropped");
    }

    fn cancel_task(&mut self, worker: WorkerIndex) {
        self.workers[&worker].is_cancelled.store(true, Relaxed);
    }

    fn wait_for_event(&mut self) -> Result<ExecutorEvent> {
        loop {
            if self.stop.is_aborted() {
                return Ok(ExecutorEvent::AbortRequested);
            } else if self.stop.is_requested() && !std::mem::replace(&mut self.has_reported_finish, true) {
                return Ok(ExecutorEvent::FinishRequested);
            }
            let Ok(Response { worker, result, artifacts }) = self.responses.1.recv_timeout(STOP_POLL_INTERVAL) else {
                continue;
            };
            artifacts.into_iter().for_each(|artifacts| self.distribute_artifacts(artifacts));
            return match result {
                Ok(result) => Ok(ExecutorEvent::TaskFinished(worker, Box::new(result))),
                Err(error) if error.is::<Cancelled>() && self.workers[&worker].is_cancelled.load(Relaxed) => {
                    Ok(ExecutorEvent::TaskCancelled(worker))
                }
                Err(error) => Err(error),
            };
        }
    }

    fn get_elapsed_time(&self) -> Duration {
        self.start_time.elapsed()
    }

    fn find_missing_path(&self) -> Option<String> {
        let build_directory = self.inputs.has_relocation_failed().then(|| "the build's directory".to_owned());
        self.inputs.root.list_missing_paths().first().map(|path| path.display().to_string()).or(build_directory)
    }
}

impl Drop for ProcessExecutor<'_, '_> {
    fn drop(&mut self) {
        self.workers.values().for_each(|handle| handle.is_cancelled.store(true, Relaxed));
    }
}

/// Has a sandbox for each engine that it has been given tasks of.
struct WorkerThread<'a> {
    context: WorkerContext<'a>,
    artifacts: Option<Arc<SchemataArtifacts<'a>>>,
    schemata: Option<SchemataWorker<'a>>,
    rebuild: Option<RebuildWorker<'a>>,
}

impl<'a> WorkerThread<'a> {
    fn serve_messages(
        &mut self,
        worker: WorkerIndex,
        messages: &Receiver<Message<'a>>,
        responses: &Sender<Response<'a>>,
    ) {
        for message in messages {
            match message {
                Message::UseSchemata(artifacts, is_eager) => {
                    (self.artifacts, self.schemata) = (Some(artifacts), None);
                    // An error recurs at the first task.
                    let _ = is_eager && self.get_schemata_worker().is_ok();
                }
                Message::Run(task) => {
                    let mut artifacts = None;
                    // Without a response, the event loop would wait for ever.
                    let result = catch_unwind(AssertUnwindSafe(|| self.run_task(task, &mut artifacts)));
                    let result = result.unwrap_or_else(|_| Err(anyhow!("a worker thread panicked")));
                    let _ = responses.send(Response { worker, result, artifacts });
                }
            }
        }
    }

    fn run_task(&mut self, task: Task, artifacts: &mut Option<Arc<SchemataArtifacts<'a>>>) -> Result<TaskResult> {
        Ok(match task {
            Task::BuildSchemata { may_merge_doctests } => {
                TaskResult::Schemata(match build_schemata(&self.context, may_merge_doctests)? {
                    Some((build, built_artifacts)) => {
                        *artifacts = Some(Arc::new(built_artifacts));
                        SchemataResult::Built(build)
                    }
                    None => SchemataResult::Unsupported,
                })
            }
            Task::Build { mutant, limits } => {
                TaskResult::Build(self.get_rebuild_worker()?.build_tests(mutant, limits)?)
            }
            Task::CompileUnit(task) => TaskResult::Compile(self.get_schemata_worker()?.compile_unit(&task)?),
            Task::ListTests { binary, limits } => {
                TaskResult::TestList(self.get_schemata_worker()?.list_tests(binary, limits)?)
            }
            Task::Test(task) if task.process == ProcessKind::Patched => {
                let artifacts = self.get_artifacts()?;
                TaskResult::Test(self.get_rebuild_worker()?.run_binary(&artifacts, &task)?)
            }
            Task::Test(task) if matches!(task.commands[0].target, TestTarget::Binary(_)) => {
                TaskResult::Test(self.get_schemata_worker()?.run_tests(&task)?)
            }
            Task::Test(task) => TaskResult::Test(self.get_rebuild_worker()?.run_tests(&task)?),
        })
    }

    fn get_artifacts(&self) -> Result<Arc<SchemataArtifacts<'a>>> {
        self.artifacts.clone().context("the schemata have not been built")
    }

    fn get_schemata_worker(&mut self) -> Result<&mut SchemataWorker<'a>> {
        if self.schemata.is_none() {
            self.schemata = Some(SchemataWorker::new(&self.context, self.get_artifacts()?)?);
        }
        Ok(self.schemata.as_mut().expect("it has been created"))
    }

    fn get_rebuild_worker(&mut self) -> Result<&mut RebuildWorker<'a>> {
        if self.rebuild.is_none() {
            self.rebuild = Some(RebuildWorker::new(&self.context)?);
        }
        Ok(self.rebuild.as_mut().expect("it has been created"))
    }
}
