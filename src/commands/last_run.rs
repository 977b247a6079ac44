//! The last run's report, with the current acceptances and notes applied.

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;

use crate::accepted::Store;
use crate::cli::Project;
use crate::model::verdict::Outcome;
use crate::report;
use crate::schema::report::{Entry, Report};
use crate::workspace::make_relative_path;

pub fn load_last_run(project: &Project) -> Result<(Report, Store)> {
    let mut report = report::load_report(&project.output)?;
    let store = Store::load_file(&project.workspace.root)?;
    store.apply_to_report(&mut report);
    Ok((report, store))
}

/// Saves `store`, and rewrites `report` so that every format shows the change.
pub fn save_last_run(project: &Project, report: &mut Report, store: &mut Store) -> Result<()> {
    store.save_file()?;
    store.apply_to_report(report);
    report::write_reports(&project.output, report)
}

/// The mutant whose id starts with `selector`, or for `FILE:LINE`, the survivors that start on that line.
/// `FILE` is absolute, or relative to the current directory or to the workspace root.
pub fn find_entries<'a>(project: &Project, report: &'a Report, selector: &str) -> Result<Vec<&'a Entry>> {
    let Some((file, line)) = selector.rsplit_once(':') else { return Ok(vec![report.find_entry(selector)?]) };
    let line: usize = line.parse().with_context(|| format!("`{selector}` is neither a mutant's id nor FILE:LINE"))?;
    let root = &project.workspace.root;
    let resolve_path = |path| Some(make_relative_path(Utf8Path::from_path(&dunce::canonicalize(path).ok()?)?, root));
    let path = [file.into(), root.join(file)].into_iter().find_map(resolve_path).unwrap_or_else(|| file.into());
    let source = report.sources.get(&path).with_context(|| format!("the last run has no mutant in {path}"))?;
    // After an edit, the line number could select other code than the user sees.
    let current_source = std::fs::read_to_string(root.join(&path)).unwrap_or_default();
    ensure!(
        source.lines().nth(line.wrapping_sub(1)) == current_source.lines().nth(line.wrapping_sub(1)),
        "line {line} of {path} has changed since the last run; give a mutant's id, or run `cargo mutate` again"
    );
    let survivors = report.mutants.iter().filter(|entry| entry.file == path && entry.outcome == Outcome::Survived);
    let entries: Vec<_> = survivors.filter(|entry| entry.line == line || entry.changed_line == Some(line)).collect();
    ensure!(!entries.is_empty(), "the last run has no survivor on line {line} of {path}");
    Ok(entries)
}
