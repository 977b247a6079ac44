//! `cargo mutate clean`.

use std::fs;

use anyhow::Result;

use crate::cli::{Location, Project};
use crate::model::exit::Exit;
use crate::report::terminal::streams;
use crate::report::{self, rerun};
use crate::sandbox;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    location: Location,
}

pub fn remove_outputs(args: Args) -> Result<Exit> {
    let Project { workspace, output, .. } = args.location.resolve_project()?;
    let work_directory = workspace.get_work_directory();
    let mut removed = Vec::new();
    if sandbox::remove_work_directory(&workspace)? {
        removed.push(format!("Removed the builds and caches in {work_directory}"));
    }
    for directory in [output, workspace.root.join(rerun::OUTPUT)] {
        if report::remove_reports(&directory)? {
            removed.push(format!("Removed the report in {directory}"));
        }
    }
    if let Some(parent) = work_directory.parent() {
        // This fails, as it should, if anything else is kept there.
        let _ = fs::remove_dir(parent);
    }
    streams::write_stdout(if removed.is_empty() { vec!["Nothing to remove".into()] } else { removed })?;
    Ok(Exit::Success)
}
