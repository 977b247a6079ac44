//! `cargo mutate accept`.

use anyhow::{Result, ensure};

use super::last_run::{find_entries, load_last_run, save_last_run};
use crate::accepted::{self, Store};
use crate::cli::Location;
use crate::model::exit::Exit;
use crate::model::text::format_count;
use crate::model::verdict::Outcome;
use crate::report::terminal::{self, streams};
use crate::schema::report::{Report, Status};

const DEFAULT_REASON: &str = "survived before the gate was switched on";

#[derive(Debug, clap::Args)]
#[command(
    group(clap::ArgGroup::new("subject").required(true).multiple(true)),
    after_help = "The record is .cargo/mutate-accepted.toml in the workspace: commit it. Delete a line to revoke its entry."
)]
pub struct Args {
    /// Survivors of the last run: an id, or FILE:LINE for every survivor on that line
    #[arg(value_name = "ID|FILE:LINE", group = "subject", requires = "reason")]
    selectors: Vec<String>,
    /// Why no test needs to kill them
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Accept every survivor of the last run, so that only new ones fail
    #[arg(long, group = "subject", conflicts_with = "selectors")]
    all: bool,
    /// Remove the entries that the last run found killed or gone
    #[arg(long, group = "subject")]
    prune: bool,
    #[command(flatten)]
    location: Location,
}

pub fn accept_survivors(args: Args) -> Result<Exit> {
    let reason = args.reason.as_deref().unwrap_or(DEFAULT_REASON).trim();
    ensure!(!reason.is_empty(), "--reason is blank; say why no test needs to kill it");
    let project = args.location.resolve_project()?;
    let (mut report, mut store) = load_last_run(&project)?;

    let mut messages = Vec::new();
    let selections = args.selectors.iter().map(|selector| find_entries(&project, &report, selector));
    for entry in selections.collect::<Result<Vec<_>>>()?.concat() {
        let (id, outcome) = (&entry.id, entry.outcome);
        ensure!(
            outcome == Outcome::Survived,
            "only a survivor can be accepted, and the outcome of {id} is `{outcome}`"
        );
        store.accept_entry(entry, reason);
        messages.push(format!("Accepted {} at {}:{}: {}", entry.id, entry.file, entry.line, entry.description));
    }
    if args.all {
        messages
            .push(format!("Accepted {}", format_count(accept_all_survivors(&mut store, &report, reason)?, "survivor")));
    }
    if args.prune {
        let (pruned_count, kept_count) = store.prune_stale_entries(&report);
        messages.push(format!("Pruned {}", format_count(pruned_count, "stale line")));
        if kept_count > 0 {
            terminal::print_warning(&format!(
                "kept {kept_count} whose source has changed since the last run; run again first"
            ));
        }
    }
    save_last_run(&project, &mut report, &mut store)?;
    messages.push(format!("The record is {}: commit it.", accepted::PATH));
    streams::write_stdout(messages)?;
    Ok(Exit::Success)
}

/// Survivors that are already accepted keep their reasons.
fn accept_all_survivors(store: &mut Store, report: &Report, reason: &str) -> Result<usize> {
    if report.status != Status::Complete {
        ensure!(
            report.summary.count_tested() > 0,
            "the last run ended before it tested any mutant; run `cargo mutate` again"
        );
        terminal::print_warning("the last run ended early, so there may be more survivors; `--iterate` tests the rest");
    }
    let survivors: Vec<_> = report.mutants.iter().filter(|entry| entry.is_open_survivor()).collect();
    survivors.iter().for_each(|entry| store.accept_entry(entry, reason));
    Ok(survivors.len())
}
