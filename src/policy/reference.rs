//! The reference baseline: the user's own test command on an unmutated, uninstrumented build.

use std::collections::BTreeSet;

use super::build_check::{check_unmutated_build, create_unmutated_build};
use super::context::Context;
use super::driver::{Driver, RunError};
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::resources::ProcessStatus;
use crate::model::task::{
    BuildResult, BuildStatus, Isolation, ProcessKind, SourceAccess, Task, TestMode, TestResult, TestTask,
};

/// Measures each stage of the test command, and returns the mutants whose code the build leaves out.
pub fn record_reference_baseline(
    driver: &mut Driver<'_>,
    context: &mut Context<'_>,
) -> Result<BTreeSet<MutantIndex>, RunError> {
    let build: BuildResult = driver.run_task(create_unmutated_build(context))?;
    check_unmutated_build(context, &build)?;
    for stage in context.coverage.stages.clone() {
        measure_stage(driver, context, stage)?;
    }
    Ok(if let BuildStatus::Passed { not_built } = build.status { not_built } else { BTreeSet::new() })
}

fn measure_stage(driver: &mut Driver<'_>, context: &mut Context<'_>, stage: TestIndex) -> Result<(), RunError> {
    let task = Task::Test(TestTask {
        commands: context.coverage.create_commands(&[stage]),
        mode: TestMode::Unmutated,
        combined_mutants: Vec::new(),
        limits: context.settings.limits.get_baseline_limits(),
        isolation: Isolation::Exclusive,
        process: ProcessKind::Fresh,
        source_access: SourceAccess::default(),
        merges_doctests: false,
    });
    let mut result: TestResult = driver.run_task(task.clone())?;
    if let Some(first_failure) = result.failure.take_if(|_| result.process.status == ProcessStatus::Failed) {
        result = driver.run_task(task)?;
        if result.failure.is_none() {
            context.mark_test_flaky(stage, first_failure.name);
        }
    }
    let Some(output) = result.failure else {
        context.coverage.tests[stage].set_measured_usage(result.process.usage);
        return Ok(());
    };
    let (name, excerpt) = (output.name, output.excerpt);
    Err(match context.settings.limits.timeout.filter(|&timeout| result.process.usage.wall >= timeout) {
        Some(timeout) => RunError::BaselineTimedOut(format!(
            "test `{name}` exceeds the timeout of {} s without any mutant, so no mutant was tested. Raise `--timeout`, \
             or leave the test out with `-- --skip NAME`.\n\n{excerpt}",
            timeout.as_secs_f64()
        )),
        None => RunError::BaselineFailed(format!(
            "test `{name}` fails without any mutant, so no mutant was tested. Make `cargo test` pass first, or leave \
             the test out with `-- --skip NAME`.\n\n{excerpt}"
        )),
    })
}
