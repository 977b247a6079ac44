//! The reference engine: applies one patch, builds, and runs the user's test command.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::failure::FailedRun;
use super::schemata::SchemataArtifacts;
use super::worker::{Worker, WorkerContext};
use crate::cargo::doctests::DoctestMode;
use crate::cargo::{Build, BuildMode, Stage};
use crate::harness::{libtest, nextest};
use crate::model::indexes::MutantIndex;
use crate::model::options::TestTool;
use crate::model::resources::{ProcessStatus, ResourceLimits};
use crate::model::task::{
    BuildResult, BuildStatus, FailureKind, FailureOutput, TestCommand, TestResult, TestTarget, TestTask,
};
use crate::process::CommandSpec;
use crate::sandbox::Edits;

pub struct RebuildWorker<'a> {
    worker: Worker<'a>,
    /// Of the last build that passed.
    targets: Vec<crate::cargo::TestTarget<'a>>,
}

impl<'a> RebuildWorker<'a> {
    pub fn new(context: &WorkerContext<'a>) -> Result<Self> {
        let mut worker = Worker::new(context, 'r', &context.inputs.listing, Edits::new())?;
        if let Some(build) = context.inputs.first_build.get() {
            worker.sandbox.seed_builds(&build.target_directory, &build.local_outputs)?;
        }
        worker.trim_build()?;
        Ok(Self { worker, targets: Vec::new() })
    }

    pub fn build_tests(&mut self, mutant: Option<MutantIndex>, limits: ResourceLimits) -> Result<BuildResult> {
        let (cargo, paths) = (&self.worker.inputs.cargo, self.worker.sandbox.get_paths().clone());
        self.worker.apply_patch(mutant)?;
        let build = self.worker.run_build(cargo.create_build_command(&paths, BuildMode::Incremental), limits)?;
        if build.has_passed() {
            self.targets = build.list_test_targets(cargo.inputs.workspace, &paths);
        }
        let status = match (build.result.status, mutant) {
            (ProcessStatus::Exceeded(_), _) => BuildStatus::ExceededLimit,
            (ProcessStatus::Passed, Some(_)) => BuildStatus::Passed { not_built: Default::default() },
            (ProcessStatus::Passed, None) => {
                self.worker.share_first_build(&build)?;
                let mutants = build.find_built_mutants(cargo, &paths)?.into_iter().zip((0..).map(MutantIndex));
                BuildStatus::Passed { not_built: mutants.filter(|(is_built, _)| !is_built).map(|(_, it)| it).collect() }
            }
            (ProcessStatus::Failed, Some(mutant)) => self.classify_rejection(&build, mutant)?,
            (ProcessStatus::Failed, None) => {
                BuildStatus::Rejected(self.worker.inputs.redactor.create_long_excerpt(&build.format_build_errors()))
            }
        };
        Ok(BuildResult { status, usage: build.result.usage })
    }

    fn classify_rejection(&self, build: &Build, mutant: MutantIndex) -> Result<BuildStatus> {
        let (inputs, paths) = (self.worker.inputs, self.worker.sandbox.get_paths());
        let excerpt = inputs.redactor.create_short_excerpt(&build.format_build_errors());
        ensure!(build.was_rejected(), "the build failed, but not because of the mutant:\n{excerpt}");
        let source = &inputs.cargo.inputs.mutants[mutant.0].source;
        Ok(if build.has_only_downstream_errors(inputs.cargo.inputs.workspace, paths, source) {
            BuildStatus::TestsRejected(excerpt)
        } else {
            BuildStatus::Rejected(excerpt)
        })
    }

    /// Each stage is a task of its own.
    pub fn run_tests(&mut self, task: &TestTask) -> Result<TestResult> {
        let (cargo, target) = (&self.worker.inputs.cargo, task.commands[0].target);
        let stage = if target == TestTarget::CargoDoctests { Stage::Doctests } else { Stage::WithoutDoctests };
        let mut command =
            cargo.create_test_command(self.worker.sandbox.get_paths(), BuildMode::Incremental, stage, &[]);
        let is_merged = stage == Stage::Doctests && task.merges_doctests;
        if is_merged {
            cargo.wrap_rustdoc_in(&mut command, DoctestMode::Merged);
        }
        // Doctests run after the other tests, and may use the files that those have left.
        if stage != Stage::Doctests {
            self.worker.sandbox.restore_files()?;
        }
        self.worker.reset_external_state()?;
        let mut result = TestResult::new(self.worker.run_test_command(command, task.limits.clone())?);
        if result.process.status != ProcessStatus::Passed {
            let output = self.worker.read_output()?;
            let mut failure = self.describe_failure(task, &output, result.process.status)?;
            // Merged doctests run like separate ones, but their build takes another time and has other checks.
            if is_merged
                && !(result.process.status == ProcessStatus::Failed && libtest::has_failed_doctest_run(&output))
            {
                failure.kind = FailureKind::MergedDoctests;
            }
            result.failure = Some(failure);
        }
        Ok(result)
    }

    /// Runs one command of the schemata build with this build's executable instead of its own.
    pub fn run_binary(&mut self, artifacts: &SchemataArtifacts<'_>, task: &TestTask) -> Result<TestResult> {
        let TestCommand { target: target @ TestTarget::Binary(index), filters } = &task.commands[0] else {
            unreachable!("a patched run names a binary")
        };
        let (binary, inputs) = (&artifacts.binaries[*index], self.worker.inputs);
        let rebuilt = self.targets.iter().find(|it| binary.has_target(it)).context("the build lacks a test binary")?;
        let mut command = artifacts.relocation.relocate_command(
            &binary.create_command(filters),
            self.worker.sandbox.get_paths(),
            None,
        );
        command.program = rebuilt.executable.to_string();
        self.worker.sandbox.restore_files()?;
        self.worker.reset_external_state()?;
        let mut result =
            TestResult::new(self.worker.run_test_command(self.worker.prepend_runner(command), task.limits.clone())?);
        if result.process.status != ProcessStatus::Passed {
            let run =
                FailedRun { target: *target, mode: task.mode, output: &self.worker.read_output()?, tests: filters };
            result.failure = Some(run.describe_failure(&inputs.redactor, |test| binary.format_test_name(test)));
        }
        Ok(result)
    }

    fn describe_failure(&mut self, task: &TestTask, output: &str, status: ProcessStatus) -> Result<FailureOutput> {
        let (inputs, target, mode) = (self.worker.inputs, task.commands[0].target, task.mode);
        if inputs.cargo.inputs.options.tests.tool == TestTool::Nextest {
            let name = nextest::find_failed_test(output).unwrap_or("cargo nextest run");
            return Ok(
                FailedRun { target, mode, output, tests: &[] }.describe_failure(&inputs.redactor, |_| name.into())
            );
        }
        let output = libtest::get_last_binary_output(output);
        let header = output.lines().next().unwrap_or_default();
        let index =
            self.targets.iter().position(|it| it.executable.file_name().is_some_and(|name| header.contains(name)));
        let tests = match index {
            Some(index) if status != ProcessStatus::Failed => self.list_tests(index, task.limits.clone())?,
            _ => Vec::new(),
        };
        Ok(FailedRun { target, mode, output, tests: &tests }.describe_failure(&inputs.redactor, |test| match index {
            Some(index) => self.targets[index].format_test_name(test),
            None => test.unwrap_or("the test command").into(),
        }))
    }

    /// With several threads, the harness names a test only when it ends, so one that hangs is found by elimination.
    fn list_tests(&mut self, target_index: usize, limits: ResourceLimits) -> Result<Vec<Arc<str>>> {
        let (cargo, target) = (&self.worker.inputs.cargo, &self.targets[target_index]);
        if !target.has_standard_harness(cargo.inputs.workspace) {
            return Ok(Vec::new());
        }
        let mut command = CommandSpec::new(target.executable.clone(), &self.worker.sandbox.get_paths().workspace_root);
        command.add_args(libtest::remove_display_flags(&cargo.inputs.options.tests.args)).add_args(libtest::LIST);
        self.worker.run_test_command(self.worker.prepend_runner(command), limits)?;
        self.worker.read_test_list()
    }
}
