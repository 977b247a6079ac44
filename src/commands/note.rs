//! `cargo mutate note`.

use anyhow::Result;

use super::last_run::{find_entries, load_last_run, save_last_run};
use crate::accepted;
use crate::cli::Location;
use crate::model::exit::Exit;
use crate::report::terminal::streams;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A mutant of the last run, or FILE:LINE for every survivor on that line
    #[arg(value_name = "ID|FILE:LINE")]
    selector: String,
    /// The note, which replaces any earlier one; an empty text removes it
    text: String,
    #[command(flatten)]
    location: Location,
}

pub fn save_note(args: Args) -> Result<Exit> {
    let project = args.location.resolve_project()?;
    let (mut report, mut store) = load_last_run(&project)?;
    let action = if args.text.trim().is_empty() { "Removed the note on" } else { "Saved the note on" };
    let mut messages = Vec::new();
    for entry in find_entries(&project, &report, &args.selector)? {
        store.set_note(entry, &args.text);
        messages.push(format!("{action} {} in {}", entry.id, accepted::PATH));
        messages.extend(entry.note.as_ref().map(|note| format!("It was: {note}")));
    }
    save_last_run(&project, &mut report, &mut store)?;
    streams::write_stdout(messages)?;
    Ok(Exit::Success)
}
