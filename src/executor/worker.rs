//! A sandbox, with a supervisor that runs commands in it.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, ensure};
use camino::Utf8Path;

use super::inputs::{FirstBuild, WorkerInputs};
use crate::cargo::Build;
use crate::harness::libtest;
use crate::model::indexes::MutantIndex;
use crate::model::resources::{ProcessResult, ProcessStatus, ResourceLimits};
use crate::process::{CommandSpec, Job, Supervisor};
use crate::sandbox::{Edits, Listing, Sandbox};
use crate::workspace::files::normalize_path;

/// How much of each end of the tests' output is read.
const OUTPUT_END_BYTES: u64 = 256 << 10;
/// Minimum free disk space in bytes. Below it, a failed process is an I/O error, not a verdict.
const MIN_FREE_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct WorkerContext<'a> {
    pub inputs: &'a WorkerInputs<'a>,
    /// From 1. The sandbox of the schemata build has 0.
    pub number: usize,
    /// Applies to the task in progress.
    pub is_cancelled: Arc<AtomicBool>,
}

pub struct Worker<'a> {
    pub inputs: &'a WorkerInputs<'a>,
    pub sandbox: Sandbox,
    pub supervisor: Supervisor,
    number: usize,
    is_cancelled: Arc<AtomicBool>,
}

impl<'a> Worker<'a> {
    pub fn new(context: &WorkerContext<'a>, kind: char, listing: &Arc<Listing>, edits: Edits) -> Result<Self> {
        let WorkerContext { inputs, number, is_cancelled } = context.clone();
        // The supervisor starts while the files are copied.
        let supervisor = Supervisor::spawn_process(&inputs.protection)?;
        let sandbox = inputs.root.create_sandbox(kind, number, listing, edits)?;
        Ok(Self { inputs, sandbox, supervisor, number, is_cancelled })
    }

    /// Makes the sandbox the user's tree with this mutant's patch, or with none.
    pub fn apply_patch(&mut self, mutant: Option<MutantIndex>) -> Result<()> {
        let mutant = mutant.map(|index| &self.inputs.cargo.inputs.mutants[index.0]);
        self.sandbox.set_edits(mutant.map(|it| (it.source.path.clone(), it.apply_patch())).into_iter().collect())
    }

    /// The sandbox's copy of each source, in the order of the sources.
    pub fn list_source_copies(&self) -> Vec<PathBuf> {
        let (root, sources) = (&self.sandbox.get_paths().workspace_root, self.inputs.cargo.inputs.sources);
        sources.iter().map(|source| normalize_path(root.join(&source.path).as_ref())).collect()
    }

    pub fn run_command(&mut self, mut command: CommandSpec, limits: ResourceLimits) -> Result<ProcessResult> {
        self.sandbox.apply_environment(&mut command);
        let result = self.supervisor.run_job(Job { command, limits }, &|| self.is_cancelled.load(Relaxed))?;
        self.check_failure(&result)?;
        Ok(result)
    }

    fn check_failure(&self, result: &ProcessResult) -> Result<()> {
        if result.status == ProcessStatus::Failed {
            check_disk_space(self.inputs.root.get_directory())?;
            check_disk_space(&self.supervisor.get_temporary_directory())?;
        }
        Ok(())
    }

    pub fn run_build(&mut self, command: CommandSpec, limits: ResourceLimits) -> Result<Build> {
        let result = self.run_command(command, limits)?;
        self.read_build(result)
    }

    /// Like [`Self::run_build`], and calls `poll` after each `interval` while `command` runs.
    pub fn run_polled_build(
        &mut self,
        mut command: CommandSpec,
        limits: ResourceLimits,
        interval: Duration,
        mut poll: impl FnMut(&mut Sandbox) -> Result<()> + Send,
    ) -> Result<Build> {
        let Self { sandbox, supervisor, is_cancelled, .. } = self;
        sandbox.apply_environment(&mut command);
        let (sender, receiver) = mpsc::channel::<()>();
        let result = std::thread::scope(|scope| {
            let poller = scope.spawn(move || -> Result<()> {
                while receiver.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                    poll(sandbox)?;
                }
                Ok(())
            });
            let result =
                supervisor.run_job(Job { command, limits }, &|| is_cancelled.load(Relaxed) || poller.is_finished());
            drop(sender);
            poller.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(result)
        })?;
        self.check_failure(&result)?;
        self.read_build(result)
    }

    fn read_build(&mut self, result: ProcessResult) -> Result<Build> {
        let build = Build::parse_output(result, self.supervisor.open_output()?)?;
        self.sandbox.record_build(&build.list_output_directories())?;
        Ok(build)
    }

    /// `build` has passed in this sandbox, and has no patch.
    pub fn share_first_build(&self, build: &Build) -> Result<()> {
        let (paths, first_build) = (self.sandbox.get_paths(), &self.inputs.first_build);
        if first_build.get().is_none() {
            let compiled_targets = build.list_compiled_targets(self.inputs.cargo.inputs.workspace, paths)?;
            let (target_directory, local_outputs) = (paths.get_target_directory(), build.list_local_outputs());
            let _ = first_build.set(FirstBuild { target_directory, local_outputs, compiled_targets });
        }
        Ok(())
    }

    /// Omits from this worker's builds what cannot change a verdict.
    pub fn trim_build(&mut self) -> Result<()> {
        let (inputs, paths) = (self.inputs, self.sandbox.get_paths().clone());
        let manifests = inputs.cargo.select_trimmed_manifests(&paths, |manifests, command| {
            self.sandbox.set_manifests(manifests.clone())?;
            let status = self.run_command(command, inputs.unmeasured_limits.clone())?.status;
            let output = std::io::read_to_string(self.supervisor.open_output()?);
            // Cargo may have updated the lock file.
            self.sandbox.record_build(&BTreeSet::new())?;
            Ok(output.ok().filter(|_| status == ProcessStatus::Passed))
        })?;
        self.sandbox.set_manifests(manifests.clone())
    }

    pub fn run_test_command(&mut self, mut command: CommandSpec, limits: ResourceLimits) -> Result<ProcessResult> {
        command.set_env("CARGO_MUTATE_WORKER", self.number.to_string());
        self.supervisor.set_temporary_variables(&mut command);
        command.set_env(libtest::CAPTURING.0, libtest::CAPTURING.1);
        self.run_command(command, limits)
    }

    /// Has a test binary start through the user's target runner, if there is one.
    pub fn prepend_runner(&self, mut command: CommandSpec) -> CommandSpec {
        if let [runner, args @ ..] = &self.inputs.cargo.toolchain.runner[..] {
            let binary = std::mem::replace(&mut command.program, runner.clone());
            command.args.splice(0..0, args.iter().cloned().chain([binary]));
        }
        command
    }

    pub fn reset_external_state(&mut self) -> Result<()> {
        let Some([program, args @ ..]) = self.inputs.cargo.inputs.options.tests.reset_command.as_deref() else {
            return Ok(());
        };
        let mut command = CommandSpec::new(program, self.sandbox.get_paths().workspace_root.clone());
        command.add_args(args);
        let status = self.run_test_command(command, self.inputs.unmeasured_limits.clone())?.status;
        ensure!(
            status == ProcessStatus::Passed,
            "`reset_command` failed:\n{}",
            self.inputs.redactor.create_long_excerpt(&self.read_output()?)
        );
        Ok(())
    }

    pub fn read_output(&self) -> Result<String> {
        self.supervisor.read_truncated_output(OUTPUT_END_BYTES)
    }

    /// The tests in the output of a command that was given [`libtest::LIST`].
    pub fn read_test_list(&self) -> Result<Vec<Arc<str>>> {
        let lines = self.supervisor.open_output()?.lines().map_while(Result::ok);
        Ok(lines.filter_map(|line| libtest::parse_list_line(&line).map(Arc::from)).collect())
    }
}

fn check_disk_space(directory: &Utf8Path) -> Result<()> {
    let has_space = fs4::available_space(directory)? >= MIN_FREE_BYTES;
    ensure!(has_space, "the disk that holds {directory} is full; free some space and run again");
    Ok(())
}
