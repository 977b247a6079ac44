//! Prepares the sandboxes and the settings, and hands control to the policy.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::{fs, thread};

use anyhow::{Context, Result};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use tracing::info;

use super::excerpt::Redactor;
use super::inputs::{Request, WorkerInputs};
use super::process_executor::ProcessExecutor;
use crate::cargo::{Cargo, CargoInputs, CompiledTarget};
use crate::harness::nextest::NextestSettings;
use crate::model::event::{Event, Phase};
use crate::model::exit::Exit;
use crate::model::indexes::SourceIndex;
use crate::model::options::{EngineChoice, Options, TestTool};
use crate::model::reuse::VerdictRecords;
use crate::model::verdict::{Reason, TestName, Verdict};
use crate::policy::{self, LimitPolicy, MutantInfo, RunError, RunSettings, VerdictStore};
use crate::process::Cancelled;
use crate::sandbox::SandboxRoot;
use crate::workspace::CopyScope;

#[derive(Default)]
pub struct RunResult {
    /// One for each mutant of the request, in order.
    pub verdicts: Vec<Verdict>,
    /// Every test that the switch engine ran.
    pub tests: Vec<TestName>,
    pub flaky_tests: Vec<TestName>,
    /// For the verdict cache.
    pub records: VerdictRecords,
    /// The members' targets in the first build that passed; empty if none did.
    pub compiled_targets: Vec<CompiledTarget>,
    /// The tests have accessed files that were omitted from the sandboxes at the start.
    pub has_new_inputs: bool,
    /// What ended the run early, unless it was asked to stop.
    pub error: Option<anyhow::Error>,
}

pub fn test_mutants(request: &Request<'_>) -> RunResult {
    let mut result =
        RunResult { verdicts: vec![Verdict::new_untested(); request.mutants.len()], ..RunResult::default() };
    result.error = match run_with_retry(request, &mut result) {
        Ok(()) | Err(RunError::Stopped) => None,
        Err(RunError::BaselineFailed(message) | RunError::BaselineTimedOut(message)) => {
            Some(Exit::BaselineFailed.create_error(message))
        }
        Err(RunError::BaselineBroken(message)) => {
            (request.observer)(Event::Warning(message));
            None
        }
        Err(RunError::Executor(error)) => Some(error).filter(|error| !error.is::<Cancelled>()),
    };
    result
}

/// What earlier attempts have shown.
#[derive(Default)]
struct AttemptHistory {
    baseline_failure: Option<String>,
    has_relocation_failed: bool,
}

/// Starts again whenever a test has observed one of the sandbox's savings. A failed baseline is retried once with none
/// of them, before it is attributed to the user's tests.
fn run_with_retry(request: &Request<'_>, result: &mut RunResult) -> Result<(), RunError> {
    let warn = |message: &str| (request.observer)(Event::Warning(message.to_owned()));
    let on_wait = || warn("waiting for another `cargo mutate` in this project to end");
    let root = SandboxRoot::acquire_lock(request.workspace, request.stop, on_wait)?;
    let mut history = AttemptHistory::default();
    loop {
        let had_relocation_failed = history.has_relocation_failed;
        let outcome = run_policy(request, &root, &mut history, result);
        match &outcome {
            Ok(()) => root.forget_accesses_outside_project(),
            Err(RunError::BaselineFailed(_)) => {}
            Err(_) => return outcome,
        }
        if let Some(path) = root.list_missing_paths().first() {
            let message = format!("starting again with a copy of {}, which a test has accessed", path.display());
            result.has_new_inputs = true;
            if outcome.is_ok() { warn(&message) } else { info!("{message}") }
        } else if history.has_relocation_failed == had_relocation_failed {
            let (Err(RunError::BaselineFailed(message)), None) = (&outcome, &history.baseline_failure) else {
                return outcome;
            };
            info!("retrying with a full copy, since {message}");
            history.baseline_failure = Some(message.clone());
        }
        result.verdicts.fill(Verdict::new_untested());
        result.records.clear();
    }
}

fn run_policy(
    request: &Request<'_>,
    root: &SandboxRoot<'_>,
    history: &mut AttemptHistory,
    result: &mut RunResult,
) -> Result<(), RunError> {
    let earlier_failure = history.baseline_failure.as_deref();
    (request.observer)(Event::Phase(Phase::Copy));
    let Request { workspace, toolchain, options, tested_packages, sources, mutants, .. } = *request;
    let scope = if earlier_failure.is_some() { CopyScope::Full } else { CopyScope::Reduced };
    let listing = root.scan_workspace(toolchain, sources, request.not_copied, scope)?;
    let cargo_inputs = CargoInputs { workspace, toolchain, options, tested_packages, sources, mutants, scope };
    let cargo = Cargo::new(cargo_inputs, root.get_directory())?;
    let mut settings = create_settings(request, &cargo)?;
    if history.has_relocation_failed {
        settings.rebuild_cause = Some("the optimised tests use the path at which they were built");
    }
    let member_directories = workspace.members.iter().filter_map(|member| member.manifest_path.parent());
    let redactor = Redactor::from_directories(workspace.root.ancestors().chain(member_directories));
    let protection = listing.get_write_protection();
    let inputs = WorkerInputs {
        cargo,
        root,
        protection: earlier_failure.map(|message| protection.relax_for_retry(message)).unwrap_or(protection),
        redactor: redactor.with_sandbox_paths(root.get_directory(), listing.get_origin()),
        listing,
        reuse: request.reuse,
        unmeasured_limits: settings.limits.get_unmeasured_limits(),
        first_build: OnceLock::new(),
        build_watch: Mutex::default(),
    };
    let mut store = VerdictStore::new(&settings.mutants, request.observer);
    let outcome = if matches!(options.tests.tool, TestTool::Command(_)) && options.engine == EngineChoice::Switch {
        store.verdicts.raw.fill(Verdict::new_skipped(Reason::NeedsRebuild));
        Ok(())
    } else {
        thread::scope(|scope| {
            policy::test_mutants(&mut ProcessExecutor::new(scope, &inputs, request.stop), &settings, &mut store)
        })
    };
    if outcome.is_ok() && !mutants.is_empty() {
        root.record_usage(&inputs.listing)?;
    }
    history.has_relocation_failed |= inputs.has_relocation_failed();
    (result.verdicts, result.tests, result.records) = (store.verdicts.raw, store.tests, store.records);
    result.flaky_tests = store.flaky_tests.into_iter().collect();
    result.compiled_targets = inputs.first_build.into_inner().map(|build| build.compiled_targets).unwrap_or_default();
    outcome
}

fn create_settings(request: &Request<'_>, cargo: &Cargo<'_>) -> Result<RunSettings> {
    let tests = &request.options.tests;
    let nextest_path = request.workspace.root.join(".config/nextest.toml");
    let nextest_text = (tests.tool == TestTool::Nextest).then(|| fs::read_to_string(nextest_path).ok()).flatten();
    let nextest = NextestSettings::parse_toml(&nextest_text.unwrap_or_default());
    let sources: HashMap<_, _> = request.sources.iter().map(|source| &source.path).zip(0..).collect();
    let mutants = request.mutants.iter().map(|mutant| MutantInfo {
        id: mutant.id.clone(),
        source: SourceIndex(sources[&mutant.source.path]),
        function_offset: mutant.function.bytes.start,
        function_name: mutant.function.name.clone(),
        constant_condition: mutant.constant_condition,
        earlier_killer: request.earlier_killers.get(&mutant.id).map(|name| name.as_str().into()),
        needs_trace: request.changed_tests.is_none() && crate::diagnose::needs_trace(mutant),
        record: request.reuse.and_then(|reuse| reuse.records.get(&mutant.id).cloned()),
    });
    Ok(RunSettings {
        mutants: mutants.collect(),
        limits: create_limit_policy(request.options)?,
        engine: if matches!(tests.tool, TestTool::Command(_)) { EngineChoice::Rebuild } else { request.options.engine },
        rebuild_cause: nextest.get_rebuild_cause(),
        runs_doctests: cargo.runs_doctests(),
        doctests_include_tests: !cargo.can_run_doctests_alone(),
        // Nextest keeps a group's tests apart only within one of its own runs.
        is_test_command_exclusive: !tests.run_alone.is_empty() || nextest.has_test_groups,
        has_target_runner: !request.toolchain.runner.is_empty(),
        has_reset_command: tests.reset_command.is_some(),
        finds_all_killers: tests.all_killers,
        changed_tests: request.changed_tests.clone(),
        starts_with_reference: cargo.inputs.scope == CopyScope::Full,
    })
}

fn create_limit_policy(options: &Options) -> Result<LimitPolicy> {
    let refresh_kind = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(refresh_kind).context("cannot read this machine's memory size")?;
    Ok(LimitPolicy {
        is_diff: options.selection.diff.is_some(),
        timeout: options.limits.timeout,
        memory_limit: options.limits.memory,
        minimums: options.limits.minimums,
        machine_memory: system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory),
        job_count: options.limits.jobs.get(),
    })
}
