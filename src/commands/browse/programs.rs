//! The programs that `browse` runs in the foreground.

use std::env;
use std::io;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;

use crate::model::exit::Exit;
use crate::model::verdict::Outcome;
use crate::report::terminal::streams;
use crate::report::{self, rerun};
use crate::schema::report::{Entry, Run};
use crate::workspace::Workspace;

pub fn open_editor(file: &Utf8Path, line: usize, column: usize) -> Result<()> {
    let setting = ["VISUAL", "EDITOR"].into_iter().find_map(|name| env::var(name).ok().filter(|set| !set.is_empty()));
    let setting = setting.context("set VISUAL or EDITOR to the editor to open")?;
    // A path may have spaces and backslashes of its own.
    let words = if Utf8Path::new(&setting).is_file() { Some(vec![setting.clone()]) } else { shlex::split(&setting) };
    let (editor, flags) = (words.as_deref().and_then(<[_]>::split_first))
        .with_context(|| format!("the editor `{setting}` is not a command line"))?;
    let location_arguments = match Utf8Path::new(editor).file_stem().unwrap_or_default() {
        "code" | "code-insiders" | "codium" | "cursor" => vec!["--goto".to_owned(), format!("{file}:{line}:{column}")],
        "subl" | "zed" | "hx" | "helix" => vec![format!("{file}:{line}:{column}")],
        "idea" | "rustrover" | "clion" | "kate" => vec!["--line".to_owned(), line.to_string(), file.to_string()],
        "notepad" => vec![file.to_string()],
        _ => vec![format!("+{line}"), file.to_string()],
    };
    let status = Command::new(editor).args(flags).args(location_arguments).status();
    let status = status.with_context(|| format!("cannot start the editor `{editor}`"))?;
    ensure!(status.success(), "the editor `{editor}` ended with {status}");
    Ok(())
}

/// Tests one mutant against the current tree, without changing the last report.
pub fn rerun_mutant(workspace: &Workspace, run: &Run, id: &str) -> Result<Entry> {
    let temporary_directory = tempfile::tempdir().context("cannot create a temporary directory")?;
    let output = <&Utf8Path>::try_from(temporary_directory.path())?;
    let manifest = workspace.root.join("Cargo.toml");
    let status = Command::new(env::current_exe()?)
        .args(rerun::build_arguments(run, id, &["--manifest-path", manifest.as_str(), "--output", output.as_str()]))
        .status()
        .context("cannot start the rerun")?;
    ensure!(status.code() != Some(Exit::Interrupted as i32), "the rerun was interrupted");
    let entries = report::load_report(output).map(|report| report.mutants).unwrap_or_default();
    let tested_entry = entries.into_iter().find(|entry| entry.id == id && entry.outcome != Outcome::Untested);
    if tested_entry.is_none() {
        // The cause is on the screen, and a redraw would hide it.
        streams::print_stderr(["", "Press Enter to go back."]);
        io::stdin().read_line(&mut String::new())?;
    }
    tested_entry.context("the rerun gave no verdict")
}
