//! The reports of shards, joined into the report that one run would have written.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use camino::Utf8PathBuf;

use super::findings::share_advice;
use crate::model::verdict::{Outcome, Priority, Reason};
use crate::schema::report::{Entry, Report, Status, Summary, UnmutatedChange};

const MAX_LISTED_MISSING_SHARDS: usize = 10;

/// Each report comes with its directory, for messages.
pub fn merge_shards(shards: Vec<(Utf8PathBuf, Report)>) -> Result<Report> {
    let mut sorted_shards = validate_shards(shards)?.into_iter();
    let mut merged = sorted_shards.next().context("there are no shards to merge")?;
    merged.run.shard = None;
    for shard in sorted_shards {
        if get_severity(shard.status) > get_severity(merged.status) {
            (merged.status, merged.message) = (shard.status, shard.message);
        }
        for (phase, seconds) in shard.timings {
            *merged.timings.entry(phase).or_default() += seconds;
        }
        merged.warnings.extend(shard.warnings);
        merged.unparsed.extend(shard.unparsed);
        merged.overlooked.extend(shard.overlooked);
        if merged.run.inputs != shard.run.inputs {
            merged.run.inputs = None;
        }
        merged.unmutated_changes.retain_mut(|change| {
            let other = shard.unmutated_changes.iter().find(|it| (&it.file, it.line) == (&change.file, change.line));
            if let Some(other) = other.filter(|_| change.reason == UnmutatedChange::NOT_SELECTED) {
                change.reason.clone_from(&other.reason);
            }
            other.is_some()
        });
        merged.gone.extend(shard.gone);
        merged.tests.extend(shard.tests);
        merged.unreliable_tests.extend(shard.unreliable_tests);
        merged.mutants.extend(shard.mutants);
        merged.sources.extend(shard.sources);
        merged.run.all_killers &= shard.run.all_killers;
    }
    remove_duplicates(&mut merged.warnings);
    remove_duplicates(&mut merged.tests);
    remove_duplicates(&mut merged.unreliable_tests);
    merged.mutants.sort_by(|one, other| (&one.file, one.bytes, &one.id).cmp(&(&other.file, other.bytes, &other.id)));
    // Each shard has selected its own candidates for regressions.
    merged.run.scope.iter_mut().for_each(|scope| scope.selected_count = scope.selected_count.max(merged.mutants.len()));
    diagnose_unchecked_results(&mut merged.mutants);
    share_advice(&mut merged);
    merged.summary = Summary::from_entries(&merged.mutants);
    Ok(merged)
}

/// Checks that `shards` are all shards of one run, each once, and sorts them by index.
fn validate_shards(shards: Vec<(Utf8PathBuf, Report)>) -> Result<Vec<Report>> {
    let mut by_index: BTreeMap<usize, (Utf8PathBuf, Report)> = BTreeMap::new();
    let mut count = 0;
    for (directory, mut report) in shards {
        let cause = report.message.clone().unwrap_or_else(|| "no cause was recorded".into());
        ensure!(
            !report.run.tree.is_empty(),
            "the run in {directory} ended before it chose its mutants; run it again: {cause}"
        );
        let shard =
            report.run.shard.with_context(|| format!("{directory} is not a shard: its run had no --shard K/N"))?;
        ensure!((1..=shard.count).contains(&shard.index), "{directory} has no valid shard number");
        if let Some((other_directory, other)) = by_index.values().next() {
            let directories = format!("{other_directory} and {directory}");
            ensure!(
                shard.count == count,
                "{directories} are of different runs: one has {count} shards, the other {}",
                shard.count
            );
            ensure!(
                report.tool_version == other.tool_version,
                "{directories} were made by different versions of cargo-mutate"
            );
            ensure!(
                report.run.tree == other.run.tree,
                "{directories} are from different trees; run every shard on the same commit, with the same selection"
            );
            ensure!(
                report.run.configuration == other.run.configuration,
                "{directories} differ in configuration; run every shard with the same toolchain, features and flags"
            );
        }
        count = shard.count;
        if report.status != Status::Complete {
            report.message = Some(format!("shard {}/{count}: {cause}", shard.index));
        }
        if let Some((duplicate_directory, _)) = by_index.insert(shard.index, (directory.clone(), report)) {
            bail!(
                "shard {}/{count} is repeated, in {duplicate_directory} and {directory}; give each shard once",
                shard.index
            );
        }
    }
    let missing = (1..=count).filter(|index| !by_index.contains_key(index)).take(MAX_LISTED_MISSING_SHARDS);
    let missing: Vec<_> = missing.map(|index| format!("{index}/{count}")).collect();
    ensure!(missing.is_empty(), "missing shards: {}; give the report directory of every shard", missing.join(", "));
    Ok(by_index.into_values().map(|(_, report)| report).collect())
}

/// One shard cannot determine that every viable `body` mutant of a function survives.
fn diagnose_unchecked_results(entries: &mut [Entry]) {
    let get_function_key = |entry: &Entry| (entry.file.clone(), entry.function_line, entry.function.clone());
    // For each function: how many bodies it has, how many of them survive, and how many are unviable.
    let mut body_counts = BTreeMap::new();
    for entry in entries.iter_mut() {
        let Some(bodies) = entry.bodies.take() else { continue };
        let (_, survived, unviable) = body_counts.entry(get_function_key(entry)).or_insert((bodies, 0, 0));
        *survived += usize::from(entry.outcome == Outcome::Survived);
        *unviable += usize::from(entry.outcome == Outcome::Unviable);
    }
    body_counts.retain(|_, (bodies, survived, unviable)| *survived > 0 && *survived + *unviable == *bodies);
    for entry in entries.iter_mut().filter(|entry| entry.outcome == Outcome::Survived) {
        let has_final_reason = matches!(entry.reason, Some(Reason::Unreached | Reason::UncheckedResult));
        if !has_final_reason && body_counts.contains_key(&get_function_key(entry)) {
            entry.reason = Some(Reason::UncheckedResult);
            entry.priority = Some(Priority::High);
            entry.explanation = Some(format!("Every test passes when `{}` returns a fixed value.", entry.function));
            entry.advice = Some(format!("Assert on what `{}` returns.", entry.function));
        }
    }
}

fn get_severity(status: Status) -> u8 {
    match status {
        Status::Complete => 0,
        Status::Interrupted => 1,
        Status::BaselineFailed => 2,
        Status::Error => 3,
    }
}

fn remove_duplicates<T: Clone + Ord>(items: &mut Vec<T>) {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(item.clone()));
}
