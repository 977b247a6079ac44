//! `cargo mutate verify`: compares a sample of the last report's verdicts with plain `cargo test`.

mod comparison;
mod oracle;

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Args as _, FromArgMatches};

use self::comparison::{VERIFIABLE_OUTCOMES, sample_entries};
use self::oracle::Oracle;
use super::last_run::find_entries;
use crate::cargo::{Cargo, CargoInputs};
use crate::cli::{Location, RunArgs};
use crate::executor::excerpt::Redactor;
use crate::model::exit::Exit;
use crate::model::options::Options;
use crate::model::stop::StopFlag;
use crate::model::text::format_count;
use crate::pipeline::Plan;
use crate::process::Supervisor;
use crate::report::terminal::streams::{GREEN, Line, RED, YELLOW, print_stderr, print_stdout};
use crate::report::{self, terminal};
use crate::sandbox::{Edits, SandboxRoot};
use crate::schema::report::{Entry, Report};
use crate::workspace::toolchain::ToolchainQuery;
use crate::workspace::{CopyScope, Workspace};

#[derive(Debug, clap::Args)]
#[command(after_help = "Each verdict costs one build and one run of all tests. Exits 2 if a verdict differs.")]
pub struct Args {
    /// Verify these mutants in place of a sample
    #[arg(value_name = "ID|FILE:LINE", conflicts_with_all = ["sample", "seed"])]
    selectors: Vec<String>,
    /// How many verdicts to verify, taken evenly from each outcome
    #[arg(long, value_name = "N", default_value = "20")]
    sample: NonZeroUsize,
    /// Another seed gives another sample
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    #[command(flatten)]
    location: Location,
}

pub fn verify_report(args: Args) -> Result<Exit> {
    let toolchain = ToolchainQuery::start_thread();
    let project = args.location.resolve_project()?;
    let (workspace, report) = (&project.workspace, report::load_report(&project.output)?);
    let selections = args.selectors.iter().map(|selector| find_entries(&project, &report, selector));
    let mut entries = selections.collect::<Result<Vec<_>>>()?.concat();
    for Entry { id, outcome, .. } in &entries {
        ensure!(VERIFIABLE_OUTCOMES.contains(outcome), "mutant {id} is `{outcome}`, so it has no verdict to verify");
    }
    if args.selectors.is_empty() {
        entries = sample_entries(&report.mutants, args.sample.get(), args.seed);
    }
    if entries.is_empty() {
        return Err(Exit::TooLittleTested.create_error("the last run has no verdict to verify; run `cargo mutate`"));
    }
    let options = resolve_report_options(&report, workspace, args.location)?;
    let plan = Plan::from_options(workspace, &options, toolchain, &|_| {})?;
    check_same_inputs(&report, &plan)?;

    let stop = Arc::new(StopFlag::default());
    let handler_stop = Arc::clone(&stop);
    ctrlc::set_handler(move || handler_stop.request_interrupt()).context("cannot handle signals")?;
    let on_wait = || terminal::print_warning("waiting for another `cargo mutate` in this project to end");
    let result = SandboxRoot::acquire_lock(workspace, &stop, on_wait).and_then(|root| {
        let (toolchain, sources, scope) = (&plan.toolchain, &plan.sources[..], CopyScope::Full);
        let listing = root.scan_workspace(toolchain, sources, &report::list_output_files(&project.output), scope)?;
        let tested_packages = &plan.packages.tested;
        let inputs =
            CargoInputs { workspace, toolchain, options: &options, tested_packages, sources, mutants: &[], scope };
        let mut oracle = Oracle {
            cargo: Cargo::new(inputs, root.get_directory())?,
            supervisor: Supervisor::spawn_process(&listing.get_write_protection().relax_for_retry(""))?,
            sandbox: root.create_sandbox('v', 0, &listing, Edits::new())?,
            redactor: Redactor::new(&workspace.root).with_sandbox_paths(root.get_directory(), listing.get_origin()),
            stop: &stop,
        };
        let result = verify_entries(&mut oracle, &report, &entries);
        oracle.sandbox.remove_directory().and(result)
    });
    if stop.is_interrupted() { Ok(Exit::Interrupted) } else { result }
}

/// The options of the run that wrote `report`, from its stored flags and the current settings.
fn resolve_report_options(report: &Report, workspace: &Workspace, location: Location) -> Result<Options> {
    let run = &report.run;
    let arguments =
        run.rerun_flags.iter().map(String::as_str).chain(["--"]).chain(run.test_args.iter().map(|it| &**it));
    let matches = RunArgs::augment_args(clap::Command::new("verify").no_binary_name(true))
        .try_get_matches_from(arguments)
        .context("the report has flags that this version does not know; run `cargo mutate` again")?;
    let mut args = RunArgs::from_arg_matches(&matches)?;
    args.location = Location { config: location.config.or(args.location.config), ..location };
    let settings = args.location.load_settings(&workspace.root)?;
    args.resolve_options(&settings, workspace, args.location.resolve_output_directory(workspace, Some(&settings))?)
}

/// With other inputs, a different result would say nothing about the report.
fn check_same_inputs(report: &Report, plan: &Plan) -> Result<()> {
    const ADVICE: &str = "since the last run; run `cargo mutate` again, then verify its report";
    for (path, text) in &report.sources {
        let is_unchanged = plan.sources.iter().any(|source| source.path == *path && source.text == *text);
        ensure!(is_unchanged, "{path} has changed {ADVICE}");
    }
    let (reported, current) = (&report.run, &plan.run);
    ensure!(reported.configuration == current.configuration, "the toolchain or the settings have changed {ADVICE}");
    let mut inputs = reported.inputs.iter().zip(&current.inputs);
    ensure!(inputs.all(|(old, new)| old.code == new.code), "a test has changed {ADVICE}");
    Ok(())
}

fn verify_entries(oracle: &mut Oracle<'_>, report: &Report, entries: &[&Entry]) -> Result<Exit> {
    print_stderr(["Building and testing the unmutated code"]);
    let baseline = oracle.run_baseline()?;
    let (mut different_count, mut inconclusive_count) = (0, 0);
    for (index, entry) in entries.iter().enumerate() {
        let edits = create_edits(report, entry)?;
        let (observation, output) = oracle.observe_patch(edits.clone(), entry.outcome, baseline)?;
        let mut result = Line::new_styled(GREEN, "agrees");
        let mut details = Vec::new();
        if !observation.confirms_verdict(entry.outcome, entry.reason) {
            // An earlier mutant may have damaged external state, and a test may be flaky.
            oracle.run_baseline()?;
            let (repeated, _) = oracle.observe_patch(edits, entry.outcome, baseline)?;
            if repeated.confirms_verdict(entry.outcome, entry.reason) {
                inconclusive_count += 1;
                result = Line::new_styled(YELLOW, "inconclusive")
                    .append_text(format!(": cargo test {observation} in one run, and {repeated} in the next"));
            } else {
                different_count += 1;
                result = Line::new_styled(RED.bold(), "differs").append_text(format!(": cargo test {observation}"));
                details = terminal::format_diff(&report.get_patch(entry), usize::MAX, 4);
                details.extend(output.lines().map(|line| Line::from(format!("    {line}"))));
            }
        }
        let Entry { id, file, line, description, outcome, .. } = entry;
        let heading = format!("[{}/{}] {id} {file}:{line}: {description}: {outcome}, ", index + 1, entries.len());
        print_stdout([Line::from(heading).append_line(result)].into_iter().chain(details));
    }
    let agreeing_count = entries.len() - different_count - inconclusive_count;
    let mut summary = format!("Verified {}: {agreeing_count} agree", format_count(entries.len(), "verdict"));
    summary += &format!(" with cargo test, {different_count} differ");
    summary.extend((inconclusive_count > 0).then(|| format!(", {inconclusive_count} inconclusive")));
    print_stdout([summary]);
    Ok(match (different_count, agreeing_count) {
        (1.., _) => Exit::Survivors,
        (0, 0) => Exit::TooLittleTested,
        (0, 1..) => Exit::Success,
    })
}

fn create_edits(report: &Report, entry: &Entry) -> Result<Edits> {
    let (mut text, bytes) =
        (report.sources.get(&entry.file).cloned().unwrap_or_default(), entry.bytes[0]..entry.bytes[1]);
    ensure!(
        text.get(bytes.clone()) == Some(&entry.original),
        "the report's `bytes` of mutant {} are invalid",
        entry.id
    );
    text.replace_range(bytes, &entry.replacement);
    Ok([(entry.file.clone(), text)].into())
}
