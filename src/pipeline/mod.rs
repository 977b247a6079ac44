//! A whole run: choose the mutants, test them, and leave a report however it ends.

mod assemble;
mod base;
mod base_cache;
mod compiled_files;
mod debug_log;
mod identity;
mod origins;
mod plan;
mod signals;
mod timings;
mod verdict_cache;

use std::collections::HashSet;

use anyhow::Result;
use camino::Utf8PathBuf;

use self::base::{BaseComparison, BaseState};
use self::debug_log::DebugLog;
pub use self::plan::Plan;
use self::signals::Signals;
use self::timings::Timings;
use crate::executor::excerpt::Redactor;
use crate::executor::{self, Request};
use crate::model::event::{Event, Phase};
use crate::model::exit::Exit;
use crate::model::options::{Gates, Options, Verbosity};
use crate::model::verdict::{Outcome, Reason, Verdict};
use crate::report;
use crate::report::terminal::{self, Live};
use crate::schema::report::{Report, Status};
use crate::workspace::Workspace;
use crate::workspace::toolchain::ToolchainQuery;

/// What a command resolves from its flags and the settings.
pub struct Invocation {
    pub workspace: Workspace,
    pub output: Utf8PathBuf,
    pub verbosity: Verbosity,
    /// A run with invalid settings still writes its report, which holds this error.
    pub options: Result<Options>,
}

/// A run whose report has been written.
pub struct Conclusion {
    pub report: Report,
    pub output: Utf8PathBuf,
    pub gates: Gates,
    /// A signal or a failure, with its exit code. Any other early stop goes through the gates.
    pub error: Option<anyhow::Error>,
}

/// Fails only where no report could be written. Takes over the process's signals, so call it once.
/// `resolve_invocation` runs after the clock, the signal handler and the toolchain query have started.
pub fn run_pipeline(resolve_invocation: impl FnOnce() -> Result<Invocation>) -> Result<Conclusion> {
    let (timings, signals, toolchain) =
        (Timings::start_clock(), Signals::install_handler()?, ToolchainQuery::start_thread());
    let Invocation { workspace, output, verbosity, options } = resolve_invocation()?;
    let had_target_directory = workspace.target_directory.exists();
    report::check_output_directory(&output)?;
    signals.set_output_directory(&output);

    let live = Live::new(verbosity);
    let redactor = Redactor::new(&workspace.root);
    let _log = DebugLog::install_subscriber(&output, redactor, verbosity.verbose, Box::new(live.create_log_printer()));
    let pipeline = Pipeline { workspace: &workspace, timings: &timings, signals: &signals, live: &live };
    let (mut report, mut gates) = (assemble::create_empty_report(), Gates::default());
    let result = options.and_then(|options| {
        gates = options.gates.clone();
        pipeline.run_stages(&options, toolchain, &mut report)
    });
    drop(live);

    signals.defer_exit();
    let error = set_report_status(&mut report, result, &signals, &gates);
    report.warnings.iter().for_each(|warning| terminal::print_warning(warning));
    timings.copy_into(&mut report);
    let written = report::write_reports(&output, &report);
    signals.mark_finished();
    if !had_target_directory {
        workspace.tag_target_directory();
    }
    match (written, error) {
        (Ok(()), error) => Ok(Conclusion { report, output, gates, error }),
        (Err(write_error), Some(error)) if format!("{error:#}") != format!("{write_error:#}") => {
            Err(write_error.context(format!("{error:#}\nThe report is missing too")))
        }
        (Err(write_error), _) => Err(write_error),
    }
}

struct Pipeline<'a> {
    workspace: &'a Workspace,
    timings: &'a Timings,
    signals: &'a Signals,
    live: &'a Live,
}

impl Pipeline<'_> {
    /// Leaves in `report` all that is known, even if it fails.
    fn run_stages(&self, options: &Options, toolchain: ToolchainQuery, report: &mut Report) -> Result<()> {
        let (workspace, stop) = (self.workspace, self.signals.get_stop_flag());
        if let Some(limit) = options.limits.max_time {
            self.signals.set_max_time(limit.saturating_sub(self.timings.get_elapsed_time()));
        }
        self.handle_event(Event::Phase(Phase::Discover));
        let mut plan = Plan::from_options(workspace, options, toolchain, &|event| self.handle_event(event))?;
        terminal::warn_about_unparsed_files(&plan.unparsed);
        let mut earlier_killers = report::load_last_killers(&options.output);
        let not_copied = &report::list_output_files(&camino::absolute_utf8(&options.output)?);
        let base_observer = &|event: Event<'_>| self.handle_event(event);
        let mut base = BaseComparison {
            workspace,
            options,
            not_copied,
            observer: base_observer,
            stop,
            state: BaseState::NotLoaded,
        };
        let compares_with_base = plan.changes.is_some() && !options.tests.all_killers && !plan.is_check_only;
        if compares_with_base && !plan.test_changes.is_empty() {
            self.signals.defer_exit();
            *report = assemble::create_partial_report(&plan, Vec::new());
            report::write_reports(&options.output, report)?;
            base.add_regression_candidates(&mut plan)?;
            let killers =
                plan.base_verdicts.iter().filter_map(|(id, it)| Some((id.clone(), it.killed_by.as_deref()?.into())));
            earlier_killers.extend(killers);
        }
        let mutants = plan.collect_mutants_to_test();
        if mutants.is_empty() && !compiled_files::needs_build(&plan, workspace, &options.selection) {
            *report = assemble::create_report(&plan, Vec::new());
            return Ok(());
        }
        self.signals.defer_exit();
        report::write_reports(&options.output, &assemble::create_partial_report(&plan, Vec::new()))?;

        // A survivor that may be inherited must not stop the run.
        let needs_pairs = compares_with_base && options.gates.fail_fast && !options.gates.fail_on_inherited;
        let paired_ids = if needs_pairs { base.list_paired_ids(&plan)? } else { HashSet::new() };
        self.live.set_mutant_count(mutants.len(), plan.carried.iter().flatten().count());
        let observer = |event: Event<'_>| {
            if let Event::Tested { mutant: index, verdict, .. } = &event {
                let mutant = &mutants[index.0];
                let is_accepted = plan.is_accepted(mutant);
                let is_finding = verdict.outcome == Outcome::Survived && !is_accepted && !options.tests.all_killers;
                let is_built_only = plan.is_check_only && verdict.outcome == Outcome::Survived;
                let skip = is_built_only.then(|| Verdict::new_skipped(Reason::CheckOnly));
                self.live.show_verdict(index.0, mutant, skip.as_ref().unwrap_or(verdict), is_finding);
                let is_regression = plan.base_verdicts.get(&mutant.id).is_some_and(|it| it.killed_by.is_some());
                if is_finding && options.gates.fail_fast && (is_regression || !paired_ids.contains(&mutant.id)) {
                    stop.request_finish();
                }
            }
            if let Event::Checkpoint(verdicts) = event {
                // If this fails, so will the last write, which says why.
                let _ =
                    report::write_reports(&options.output, &assemble::create_partial_report(&plan, verdicts.to_vec()));
            } else {
                self.handle_event(event);
            }
        };
        let mut run = executor::test_mutants(&Request {
            workspace,
            toolchain: &plan.toolchain,
            options,
            tested_packages: &plan.packages.tested,
            sources: &plan.sources,
            mutants: &mutants,
            earlier_killers: &earlier_killers,
            reuse: plan.cache.as_ref().filter(|_| !mutants.is_empty()).map(|cache| &cache.inputs),
            changed_tests: None,
            not_copied,
            observer: &observer,
            stop,
        });
        let has_mutants = !mutants.is_empty();
        base_cache::save_survivors(&plan, workspace, &run);
        if let Some(Err(error)) = plan.cache.as_ref().map(|cache| cache.save_records(&options.output, &mutants, &run)) {
            self.handle_event(Event::Warning(format!("{error:#}")));
        }
        let has_reused_none = run.error.is_none() && !run.verdicts.iter().any(|verdict| verdict.is_reused);
        if let Some(cause) = plan.change_cause.as_ref().filter(|_| has_reused_none) {
            self.handle_event(Event::Tip(format!("--iterate reused no verdict: {cause}")));
        }
        if compares_with_base && run.error.is_none() {
            run.error = base.test_survivors(&mut plan, &run.verdicts).err();
        }
        *report = assemble::create_report(&plan, run.verdicts);
        report::nearest_test::add_nearest_tests(workspace, report)?;
        report::findings::share_advice(report);
        (report.tests, report.unreliable_tests) = (run.tests, run.flaky_tests);
        let targets = &run.compiled_targets;
        report.overlooked = compiled_files::find_overlooked_files(&plan, workspace, &options.selection, targets);
        if let Some(inputs) = report.run.inputs.as_mut().filter(|_| run.has_new_inputs) {
            // The digest does not cover those, so it must equal no later one.
            inputs.shared_files.clear();
        }
        // A stop during the build of a run without mutants leaves nothing `untested` to fail the gate.
        if !has_mutants && targets.is_empty() && run.error.is_none() && stop.is_requested() {
            return Err(Exit::TooLittleTested.create_error("the run was stopped before its build ended"));
        }
        run.error.map_or(Ok(()), Err)
    }

    fn handle_event(&self, event: Event<'_>) {
        self.timings.record_event(&event);
        self.live.show_event(&event);
    }
}

/// Says in the report how the run ended, and returns the error to exit with.
fn set_report_status(
    report: &mut Report,
    result: Result<()>,
    signals: &Signals,
    gates: &Gates,
) -> Option<anyhow::Error> {
    // A signal also reaches cargo and git, whose failure is then beside the point.
    let error = if signals.get_stop_flag().is_interrupted() {
        Some(Exit::Interrupted.create_error(signals::INTERRUPT_MESSAGE))
    } else {
        result.err()
    };
    let (status, message) = match &error {
        Some(error) => match Exit::from_error(error) {
            Exit::Interrupted => (Status::Interrupted, Some(format!("{error:#}"))),
            Exit::BaselineFailed => (Status::BaselineFailed, Some(format!("{error:#}"))),
            _ => (Status::Error, Some(format!("{error:#}"))),
        },
        None if report.summary.untested == 0 => (Status::Complete, None),
        None if gates.fail_fast && report.summary.count_open_survivors() > 0 => {
            (Status::Interrupted, Some("stopped at the first survivor, as --fail-fast asks".into()))
        }
        None if signals.get_stop_flag().is_requested() => (Status::Interrupted, Some(signals::MAX_TIME_MESSAGE.into())),
        None => (Status::Interrupted, Some("stopped before every mutant was tested".into())),
    };
    (report.status, report.message) = (status, message);
    error
}
