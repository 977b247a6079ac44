//! States which mutants a run tested, so that no view presents a part as the whole project.

use crate::model::text::{format_code_span, format_count};
use crate::model::verdict::Reason;
use crate::schema::estimate::ScoreEstimate;
use crate::schema::report::{Report, Status};

const MAX_LISTED_PACKAGES: usize = 3;

/// True if the run was stopped, sharded or narrowed by a flag, or left out workspace members.
pub fn is_partial_run(report: &Report) -> bool {
    let (run, scope) = (&report.run, report.run.scope.as_ref());
    report.status != Status::Complete
        || run.shard.is_some_and(|shard| shard.count > 1)
        || (run.narrowed && scope.is_none_or(|scope| scope.selected_count < scope.discovered_count))
        || scope.is_some_and(|scope| scope.packages.len() < scope.member_count)
}

/// Such as `12 of 400 mutants`. A report of release 0.1.0 does not record how many mutants were not selected.
pub fn format_tested_count(report: &Report) -> String {
    let total_count = match &report.run.scope {
        Some(scope) => format_count(scope.discovered_count.max(report.mutants.len()), "mutant"),
        None => format_count(report.mutants.len(), "selected mutant"),
    };
    format!("{} of {total_count}", report.summary.count_tested())
}

/// Such as ``Tested 12 of 400 mutants in `shop`. Not tested: 380 outside the diff, 8 not built.``
pub fn describe_scope(report: &Report) -> String {
    let mut text = format!("Tested {}", format_tested_count(report));
    let mut untested_counts = Vec::new();
    if let Some(scope) = &report.run.scope {
        text += &match scope.packages.len() {
            1..=MAX_LISTED_PACKAGES => {
                format!(
                    " in {}",
                    scope.packages.iter().map(|name| format_code_span(name)).collect::<Vec<_>>().join(", ")
                )
            }
            package_count => format!(" in {}", format_count(package_count, "package")),
        };
        if scope.packages.len() < scope.member_count {
            text += &format!(" ({} of {} workspace members)", scope.packages.len(), scope.member_count);
        }
        let cause = if scope.is_diff { "outside the diff or filters" } else { "excluded by filters" };
        untested_counts.push((scope.discovered_count.saturating_sub(scope.selected_count), cause));
        untested_counts.push((scope.selected_count.saturating_sub(report.mutants.len()), "in other shards"));
    }
    if let Some(shard) = report.run.shard {
        text += &format!(", as shard {}/{}", shard.index, shard.count);
    }
    let unbuilt_count = report.mutants.iter().filter(|entry| entry.reason == Some(Reason::NotBuilt)).count();
    untested_counts.extend([
        (report.summary.untested, "left when the run ended"),
        (unbuilt_count, "not built"),
        (report.summary.skipped.saturating_sub(unbuilt_count), "skipped"),
    ]);
    let causes =
        untested_counts.iter().filter(|(count, _)| *count > 0).map(|(count, cause)| format!("{count} {cause}"));
    text += &match causes.collect::<Vec<_>>().join(", ") {
        causes if causes.is_empty() => ".".to_owned(),
        causes => format!(". Not tested: {causes}."),
    };
    if let Some(ScoreEstimate { score, low, high, sample_count }) = report.summary.estimate {
        let (low, high) = (low.floor(), high.ceil());
        text +=
            &format!(" Estimated score {score:.0}% (95% interval {low}% to {high}%), from a sample of {sample_count}.");
    }
    text
}
