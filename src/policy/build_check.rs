//! The build of one rebuilt mutant. A failure is the patch's only if the unmutated code builds.

use super::confirmation::ConfirmedKill;
use super::context::Context;
use super::driver::RunError;
use super::limits::have_limits_grown;
use crate::model::indexes::MutantIndex;
use crate::model::resources::ResourceLimits;
use crate::model::task::{BuildResult, BuildStatus, Task};
use crate::model::verdict::{Engine, Outcome};

#[derive(Debug)]
pub struct BuildCheck {
    mutant: MutantIndex,
    limits: ResourceLimits,
    /// How the patched build failed, while the unmutated build runs.
    failure: Option<BuildStatus>,
}

#[derive(Debug)]
pub enum BuildConclusion {
    Passed,
    Unviable(String),
    Detected(ConfirmedKill),
}

impl BuildCheck {
    pub fn new(context: &Context<'_>, mutant: MutantIndex) -> Self {
        Self { mutant, limits: context.get_build_limits(mutant), failure: None }
    }

    pub fn get_next_task(&self, context: &Context<'_>) -> Task {
        match self.failure {
            None => Task::Build { mutant: Some(self.mutant), limits: self.limits.clone() },
            Some(_) => create_unmutated_build(context),
        }
    }

    /// Returns `None` while another build is needed.
    pub fn handle_result(
        &mut self,
        context: &mut Context<'_>,
        result: BuildResult,
    ) -> Result<Option<BuildConclusion>, RunError> {
        let status = match self.failure.take() {
            Some(failure) => {
                check_unmutated_build(context, &result)?;
                failure
            }
            // Undoing the patch recompiles the same crates, which shows what the build should have cost.
            None if matches!(result.status, BuildStatus::ExceededLimit)
                || !context.has_passing_build && !matches!(result.status, BuildStatus::Passed { .. }) =>
            {
                self.failure = Some(result.status);
                return Ok(None);
            }
            None => result.status,
        };
        let detect = |outcome, excerpt| {
            BuildConclusion::Detected(ConfirmedKill::from_build(self.mutant, Engine::Rebuild, outcome, excerpt))
        };
        Ok(Some(match status {
            BuildStatus::Passed { .. } => {
                context.record_passing_build(result.usage);
                BuildConclusion::Passed
            }
            BuildStatus::Rejected(excerpt) => BuildConclusion::Unviable(excerpt),
            BuildStatus::TestsRejected(excerpt) => detect(Outcome::Killed, Some(excerpt)),
            BuildStatus::ExceededLimit if have_limits_grown(&self.limits, &context.get_build_limits(self.mutant)) => {
                self.limits = context.get_build_limits(self.mutant);
                return Ok(None);
            }
            BuildStatus::ExceededLimit => detect(Outcome::Timeout, None),
        }))
    }
}

pub fn create_unmutated_build(context: &Context<'_>) -> Task {
    Task::Build { mutant: None, limits: context.settings.limits.get_unmeasured_limits() }
}

pub fn check_unmutated_build(context: &mut Context<'_>, result: &BuildResult) -> Result<(), RunError> {
    let cause = match &result.status {
        BuildStatus::Passed { .. } => {
            context.record_passing_build(result.usage);
            return Ok(());
        }
        BuildStatus::Rejected(excerpt) | BuildStatus::TestsRejected(excerpt) => excerpt,
        BuildStatus::ExceededLimit => "The build exceeded its time or memory limit.",
    };
    Err(RunError::BaselineFailed(format!(
        "the unmutated code does not build. Make `cargo test` pass first.\n\n{cause}"
    )))
}
