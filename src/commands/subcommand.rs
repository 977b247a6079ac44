//! The subcommands, and the dispatch to their modules.

use anyhow::Result;

use super::{accept, browse, clean, completions, list, merge, note, show, tests, verify};
use crate::model::exit::Exit;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show the mutants that a run would test, without building anything
    List(Box<list::Args>),
    /// Accept survivors, so that they pass the gate
    Accept(accept::Args),
    /// Attach a note to a mutant, kept from run to run; it still fails the gate
    Note(note::Args),
    /// Merge the reports of shards, and apply the gates
    Merge(merge::Args),
    /// Explain one mutant of the last run: its patch, diagnosis and tests, and how to test it again
    Show(show::Args),
    /// Triage the last run's survivors in the terminal
    Browse(browse::Args),
    /// Show what each test kills, and which tests add nothing
    Tests(Box<tests::Args>),
    /// Check a sample of the last run's verdicts against plain `cargo test`
    Verify(verify::Args),
    /// Remove the reports, copies and builds that this tool wrote
    Clean(clean::Args),
    /// Print a script that completes this tool's arguments in a shell
    Completions(completions::Args),
}

impl Command {
    /// `cli` is the definition of the whole command line, for `completions`.
    pub fn run_command(self, cli: clap::Command) -> Result<Exit> {
        match self {
            Self::List(args) => list::list_mutants(*args),
            Self::Accept(args) => accept::accept_survivors(args),
            Self::Note(args) => note::save_note(args),
            Self::Merge(args) => merge::merge_reports(args),
            Self::Show(args) => show::show_mutant(args),
            Self::Browse(args) => browse::browse_survivors(args),
            Self::Tests(args) => tests::analyze_tests(*args),
            Self::Verify(args) => verify::verify_report(args),
            Self::Clean(args) => clean::remove_outputs(args),
            Self::Completions(args) => completions::print_completions(args, cli),
        }
    }
}
