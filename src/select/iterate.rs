//! `--iterate` on an unchanged project, which needs no build to know what holds. After a change, `policy/reuse.rs` decides.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use crate::model::mutant::Mutant;
use crate::model::verdict::Outcome;
use crate::schema::report::{Entry, Report, Run};
use crate::workspace::Workspace;

/// For each mutant, its entry from `previous` unless it survived. Fails, with the cause, if anything has changed.
pub fn carry_verdicts(
    previous: &Report,
    run: &Run,
    workspace: &Workspace,
    mutants: &[Mutant],
) -> Result<Vec<Option<Box<Entry>>>> {
    check_same_inputs(&previous.run, run, workspace)?;
    // A survivor's diagnosis depends on the verdicts of other mutants.
    let is_reusable = |entry: &&Entry| match entry.outcome {
        Outcome::Killed | Outcome::Timeout => !run.all_killers || previous.run.all_killers,
        outcome => outcome == Outcome::Unviable,
    };
    let entries: HashMap<_, _> = previous.mutants.iter().filter(is_reusable).map(|entry| (&entry.id, entry)).collect();
    let carry_entry = |mutant: &Mutant| {
        let entry = *entries.get(&mutant.id)?;
        let is_same_patch = entry.file == mutant.source.path
            && entry.bytes == [mutant.bytes.start, mutant.bytes.end]
            && entry.replacement == mutant.replacement;
        (is_same_patch && !mutant.is_skipped()).then(|| Box::new(Entry { carried: true, ..entry.clone() }))
    };
    Ok(mutants.iter().map(carry_entry).collect())
}

fn check_same_inputs(previous: &Run, run: &Run, workspace: &Workspace) -> Result<()> {
    ensure!(previous.configuration == run.configuration, "the toolchain, features or flags have changed");
    let (old, new) = previous.inputs.as_ref().zip(run.inputs.as_ref()).context("the last report records no inputs")?;
    ensure!(old.environment == new.environment, "an environment variable or the version of this tool has changed");
    let is_diff = |run: &Run| run.scope.as_ref().is_some_and(|scope| scope.is_diff);
    ensure!(is_diff(previous) == is_diff(run), "a diff run has other time limits than a full run");
    ensure!(old.shared_files == new.shared_files, "a manifest, a fixture or another file has changed");
    ensure!(old.code == new.code, "code that every verdict depends on has changed");
    ensure!(workspace.has_locked_dependencies(), "without a Cargo.lock, the versions of dependencies can change");
    Ok(())
}
