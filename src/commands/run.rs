//! `cargo mutate` with no command: tests the mutants, and applies the gates.

use anyhow::Result;

use super::{completions, list};
use crate::cli::{GateArgs, OutputFlags, RunArgs};
use crate::config::Settings;
use crate::gate;
use crate::model::exit::Exit;
use crate::model::options::Options;
use crate::model::verdict::Outcome;
use crate::pipeline::{self, Conclusion, Invocation};
use crate::report::{github, terminal};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// Open the report in a browser when the run ends
    #[arg(long, help_heading = "Output")]
    open: bool,
    /// Stop at the first survivor that is not accepted
    #[arg(long, help_heading = "Tests")]
    fail_fast: bool,
    #[command(flatten)]
    gates: GateArgs,
    #[command(flatten)]
    cargo_mutants: OutputFlags,
}

/// Runs the pipeline with the options that `args` and the settings give, as changed by `adjust_options`.
pub fn run_mutation_tests(
    args: &mut RunArgs,
    adjust_options: impl FnOnce(&mut Options, &Settings),
) -> Result<Conclusion> {
    args.enter_directory()?;
    pipeline::run_pipeline(|| {
        let workspace = args.location.load_workspace()?;
        let settings = args.location.load_settings(&workspace.root);
        let output = args.location.resolve_output_directory(&workspace, settings.as_ref().ok())?;
        let options = settings.and_then(|settings| {
            let mut options = args.resolve_options(&settings, &workspace, output.clone())?;
            adjust_options(&mut options, &settings);
            Ok(options)
        });
        Ok(Invocation { workspace, output, verbosity: args.verbosity, options })
    })
}

/// `cli` is the definition of the whole command line, for `--completions`.
pub fn run_default_command(mut args: Args, cli: clap::Command) -> Result<Exit> {
    args.run.verbosity.verbose |= u8::from(args.cargo_mutants.is_verbose());
    match args.cargo_mutants {
        OutputFlags { completions: Some(shell), .. } => {
            completions::print_completions(completions::Args { shell }, cli)
        }
        flags if flags.list || flags.list_files => list::list_as_cargo_mutants(args.run, &flags),
        _ => run_gate(args),
    }
}

fn run_gate(mut args: Args) -> Result<Exit> {
    let Conclusion { report, output, gates, error } = run_mutation_tests(&mut args.run, |options, settings| {
        options.gates = args.gates.resolve_gates(settings);
        options.gates.fail_fast |= args.fail_fast;
    })?;
    // With `--verbose`, they have been shown already.
    if args.cargo_mutants.unviable && args.run.verbosity.verbose == 0 {
        let unviable = report.mutants.iter().filter(|entry| entry.outcome == Outcome::Unviable);
        terminal::streams::print_stdout(unviable.map(|entry| format!("unviable {}", entry.format_name())));
    }
    terminal::print_summary(&report, &gates, &gate::list_failures(&report, &gates), &output, args.run.verbosity);
    // A failure to publish or to open the report must not replace the gates' exit code.
    if let Err(error) = github::publish_report(&report, args.cargo_mutants.annotations) {
        terminal::print_warning(&format!("{error:#}"));
    }
    match error {
        Some(error) if Exit::from_error(&error) == Exit::Interrupted => return Ok(Exit::Interrupted),
        Some(error) => return Err(error),
        None => {}
    }
    let page = output.join("index.html");
    if args.open
        && let Err(error) = open::that_detached(&page)
    {
        terminal::print_warning(&format!("cannot open {page} in a browser: {error}"));
    }
    Ok(gate::get_exit_code(&report, &gates))
}
