//! `cargo mutate merge`.

use std::env;

use anyhow::{Result, ensure};
use camino::Utf8PathBuf;

use crate::cli::{GateArgs, Location, Project};
use crate::config::Settings;
use crate::gate;
use crate::model::exit::Exit;
use crate::model::options::{Annotations, Verbosity};
use crate::report::{self, github, terminal};
use crate::schema::report::Status;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The report directory of each shard
    #[arg(value_name = "DIR", required = true)]
    shards: Vec<Utf8PathBuf>,
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    gates: GateArgs,
    #[command(flatten)]
    verbosity: Verbosity,
}

pub fn merge_reports(args: Args) -> Result<Exit> {
    let (settings, output) = resolve_settings_and_output(&args.location)?;
    let mut shards = Vec::new();
    for directory in args.shards {
        let report = report::load_report(&directory)?;
        ensure!(
            dunce::canonicalize(&output).ok() != Some(dunce::canonicalize(&directory)?),
            "the merged report would replace the shard in {directory}; give --output another directory"
        );
        shards.push((directory, report));
    }
    let (mut merged, gates) = (report::merge_shards(shards)?, args.gates.resolve_gates(&settings));
    merged.run.gates = Some(gates.clone());
    merged.set_fail_on_inherited(gates.fail_on_inherited);
    report::write_reports(&output, &merged)?;

    merged.warnings.iter().for_each(|warning| terminal::print_warning(warning));
    terminal::print_summary(&merged, &gates, &gate::list_failures(&merged, &gates), &output, args.verbosity);
    if let Err(error) = github::publish_report(&merged, Annotations::Auto) {
        terminal::print_warning(&format!("{error:#}"));
    }
    let exit = gate::get_exit_code(&merged, &gates);
    match merged.status {
        Status::Error | Status::BaselineFailed => Err(exit.create_error(merged.message.unwrap_or_default())),
        Status::Complete | Status::Interrupted => Ok(exit),
    }
}

/// The job that merges may have the shards' directories and no checkout.
fn resolve_settings_and_output(location: &Location) -> Result<(Settings, Utf8PathBuf)> {
    let current_directory = Utf8PathBuf::try_from(env::current_dir()?)?;
    let has_workspace =
        location.manifest_path.is_some() || current_directory.ancestors().any(|path| path.join("Cargo.toml").exists());
    match &location.output {
        Some(output) if !has_workspace => {
            Ok((location.load_settings(&current_directory)?, current_directory.join(output)))
        }
        _ => location.resolve_project().map(|Project { settings, output, .. }| (settings, output)),
    }
}
