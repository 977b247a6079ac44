//! Applies one patch at a time to a full copy of the tree, and runs the user's whole test command on it.
//!
//! It uses no instrumentation, test selection, trimmed or saved build, merged doctest or fork server.

use anyhow::{Result, ensure};

use super::comparison::{Observation, UNMUTATED_LIMITS, compute_limits, is_slow_run};
use crate::cargo::{Build, BuildMode, Cargo, Stage};
use crate::executor::excerpt::Redactor;
use crate::model::exit::Exit;
use crate::model::resources::{ProcessResult, ProcessStatus, ResourceLimits, ResourceUsage};
use crate::model::stop::StopFlag;
use crate::model::verdict::Outcome;
use crate::process::{CommandSpec, Job, Supervisor};
use crate::sandbox::{Edits, Sandbox};

/// How much of each end of a command's output is read.
const OUTPUT_END_BYTES: u64 = 64 << 10;

pub struct Oracle<'a> {
    pub cargo: Cargo<'a>,
    pub sandbox: Sandbox,
    pub supervisor: Supervisor,
    pub redactor: Redactor,
    pub stop: &'a StopFlag,
}

/// What the unmutated build and tests used.
#[derive(Clone, Copy)]
pub struct Baseline {
    build: ResourceUsage,
    tests: ResourceUsage,
}

impl Oracle<'_> {
    /// Fails with [`Exit::BaselineFailed`] unless the unmutated tests pass.
    pub fn run_baseline(&mut self) -> Result<Baseline> {
        let build = self.run_build(Edits::new(), UNMUTATED_LIMITS)?;
        let create_error = |problem: &str, output: String| {
            Exit::BaselineFailed.create_error(format!("{problem} without any mutant:\n\n{output}"))
        };
        if !build.has_passed() {
            return Err(create_error(
                "the build fails",
                self.redactor.create_long_excerpt(&build.format_build_errors()),
            ));
        }
        let tests = self.run_tests(UNMUTATED_LIMITS)?;
        if tests.status != ProcessStatus::Passed {
            return Err(create_error("the tests fail", self.read_output_excerpt()?));
        }
        Ok(Baseline { build: build.result.usage, tests: tests.usage })
    }

    /// `reported` only chooses the limits. The text is an excerpt of the output, if the build or the tests failed.
    pub fn observe_patch(
        &mut self,
        edits: Edits,
        reported: Outcome,
        baseline: Baseline,
    ) -> Result<(Observation, String)> {
        let options = self.cargo.inputs.options;
        let build = self.run_build(edits, compute_limits(baseline.build, reported, options))?;
        match build.result.status {
            ProcessStatus::Passed => {}
            ProcessStatus::Exceeded(_) => return Ok((Observation::BuildExceededLimits, String::new())),
            ProcessStatus::Failed => {
                let errors = self.redactor.create_short_excerpt(&build.format_build_errors());
                ensure!(build.was_rejected(), "the build failed, but not because of the patch:\n{errors}");
                return Ok((Observation::BuildFailed, errors));
            }
        }
        let ProcessResult { status, usage } = self.run_tests(compute_limits(baseline.tests, reported, options))?;
        let is_slow = is_slow_run(usage, baseline.tests, options.limits.timeout);
        Ok(match status {
            ProcessStatus::Passed if is_slow => (Observation::PassedSlowly, String::new()),
            ProcessStatus::Passed => (Observation::Passed, String::new()),
            ProcessStatus::Failed => (Observation::Failed, self.read_output_excerpt()?),
            ProcessStatus::Exceeded(_) => (Observation::ExceededLimits, String::new()),
        })
    }

    fn run_build(&mut self, edits: Edits, limits: ResourceLimits) -> Result<Build> {
        self.sandbox.set_edits(edits)?;
        let command = self.cargo.create_build_command(self.sandbox.get_paths(), BuildMode::Incremental);
        let build = Build::parse_output(self.run_command(command, limits)?, self.supervisor.open_output()?)?;
        self.sandbox.record_build(&build.list_output_directories())?;
        Ok(build)
    }

    fn run_tests(&mut self, limits: ResourceLimits) -> Result<ProcessResult> {
        let paths = self.sandbox.get_paths().clone();
        if let Some([program, args @ ..]) = self.cargo.inputs.options.tests.reset_command.as_deref() {
            let mut command = CommandSpec::new(program, &paths.workspace_root);
            command.add_args(args);
            let status = self.run_command(command, UNMUTATED_LIMITS)?.status;
            ensure!(status == ProcessStatus::Passed, "`reset_command` failed:\n{}", self.read_output_excerpt()?);
        }
        self.run_command(self.cargo.create_test_command(&paths, BuildMode::Incremental, Stage::Everything, &[]), limits)
    }

    fn run_command(&mut self, mut command: CommandSpec, limits: ResourceLimits) -> Result<ProcessResult> {
        command.set_env("CARGO_MUTATE_WORKER", "0");
        self.supervisor.set_temporary_variables(&mut command);
        self.sandbox.apply_environment(&mut command);
        self.supervisor.run_job(Job { command, limits }, &|| self.stop.is_requested())
    }

    fn read_output_excerpt(&self) -> Result<String> {
        Ok(self.redactor.create_long_excerpt(&self.supervisor.read_truncated_output(OUTPUT_END_BYTES)?))
    }
}
