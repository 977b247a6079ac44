//! `cargo mutate list`.

use anyhow::Result;
use camino::Utf8Path;
use serde::Serialize;

use crate::cli::{OutputFlags, Project, RunArgs};
use crate::model::event::Event;
use crate::model::exit::Exit;
use crate::model::mutant::{Mutant, MutationOperator};
use crate::model::options::{MessageFormat, Options};
use crate::model::patch::Patch;
use crate::pipeline::Plan;
use crate::report::terminal;
use crate::report::terminal::streams::{self, DIM, Line};
use crate::workspace::toolchain::ToolchainQuery;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print a JSON array, with fields named as in report.json
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    name: String,
    package: &'a str,
    file: &'a Utf8Path,
    function: &'a str,
    line: usize,
    column: usize,
    bytes: [usize; 2],
    original: &'a str,
    replacement: &'a str,
    operator: MutationOperator,
    description: &'a str,
}

impl<'a> From<&'a Mutant> for Listed<'a> {
    fn from(mutant: &'a Mutant) -> Self {
        Self {
            id: &mutant.id,
            name: mutant.format_name(),
            package: &mutant.source.package,
            file: &mutant.source.path,
            function: &mutant.function.name,
            line: mutant.line,
            column: mutant.column,
            bytes: [mutant.bytes.start, mutant.bytes.end],
            original: mutant.get_original_text(),
            replacement: &mutant.replacement,
            operator: mutant.operator,
            description: &mutant.description,
        }
    }
}

fn create_plan(args: &mut RunArgs) -> Result<(Plan, Options)> {
    args.enter_directory()?;
    let Project { workspace, settings, output } = args.location.resolve_project()?;
    let options = args.resolve_options(&settings, &workspace, output)?;
    let observer = |event: Event<'_>| {
        if let Event::Warning(warning) = event {
            terminal::print_warning(&warning);
        }
    };
    let plan = Plan::from_options(&workspace, &options, ToolchainQuery::start_thread(), &observer)?;
    terminal::warn_about_unparsed_files(&plan.unparsed);
    plan.run.empty_selection.iter().for_each(|cause| terminal::print_warning(cause));
    Ok((plan, options))
}

pub fn list_mutants(mut args: Args) -> Result<Exit> {
    let (plan, _) = create_plan(&mut args.run)?;
    if args.run.verbosity.message_format == MessageFormat::Json {
        for mutant in plan.list_mutants_to_test().map(Listed::from) {
            streams::write_json_line(&serde_json::json!({"reason": "mutant-listed", "mutant": mutant}))?;
        }
    } else if args.json {
        streams::write_json(&plan.list_mutants_to_test().map(Listed::from).collect::<Vec<_>>())?;
    } else {
        let format_line =
            |mutant: &Mutant| Line::new_styled(DIM, &mutant.id).append_text("  ").append_text(mutant.format_name());
        streams::write_stdout(plan.list_mutants_to_test().map(format_line))?;
    }
    Ok(Exit::Success)
}

/// `--list` and `--list-files`, whose lines have no ids.
pub fn list_as_cargo_mutants(mut args: RunArgs, flags: &OutputFlags) -> Result<Exit> {
    let (plan, options) = create_plan(&mut args)?;
    let sources = plan.sources.iter().filter(|source| options.selection.admits_file(&source.path));
    let format_lines = |mutant: &Mutant| {
        let short_name = || format!("{}: {}", mutant.source.path, mutant.description);
        let patch = Patch::new(&mutant.source.text, mutant.bytes.clone(), &mutant.replacement).filter(|_| flags.diff);
        let diff = patch.into_iter().flat_map(|patch| patch.format_diff(usize::MAX));
        [if flags.line_col { mutant.format_name() } else { short_name() }].into_iter().chain(diff).collect::<Vec<_>>()
    };
    match (flags.list_files, flags.json) {
        (true, true) => {
            let files = sources.map(|source| serde_json::json!({"path": source.path, "package": source.package}));
            streams::write_json(&files.collect::<Vec<_>>())
        }
        (true, false) => streams::write_stdout(sources.map(|source| source.path.as_str())),
        (false, true) => streams::write_json(&plan.list_mutants_to_test().map(Listed::from).collect::<Vec<_>>()),
        (false, false) => streams::write_stdout(plan.list_mutants_to_test().flat_map(format_lines)),
    }?;
    Ok(Exit::Success)
}
