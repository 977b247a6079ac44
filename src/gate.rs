//! Whether a report passes, and the exit code that says so.

use crate::model::exit::Exit;
use crate::model::options::Gates;
use crate::model::text::{format_count, round_down_percent};
use crate::model::verdict::Reason;
use crate::schema::report::{Origin, Report, Status, Summary};

/// A run that a signal ended exits with [`Exit::Interrupted`] without calling this.
pub fn get_exit_code(report: &Report, gates: &Gates) -> Exit {
    match report.status {
        Status::Error => Exit::Error,
        Status::BaselineFailed => Exit::BaselineFailed,
        Status::Complete | Status::Interrupted => {
            list_failures(report, gates).first().map_or(Exit::Success, |(exit, _)| *exit)
        }
    }
}

/// Each gate that fails, with its cause. The first decides the exit code.
pub fn list_failures(report: &Report, gates: &Gates) -> Vec<(Exit, String)> {
    let summary = Summary::from_entries(&report.mutants);
    // The mutants that are tested only for regressions would raise the thresholds' values.
    let is_diff = report.run.scope.as_ref().is_some_and(|scope| scope.is_diff);
    let change_summary =
        Summary::from_entries(report.mutants.iter().filter(|it| !is_diff || it.changed_line.is_some()));
    let count_origin =
        |origin| report.mutants.iter().filter(|it| it.is_open_survivor() && it.origin == Some(origin)).count();
    let check_count =
        |count: usize, problem: &str| (count > 0).then(|| format!("{} {problem}", format_count(count, "mutant")));
    let check_skipped =
        |reason, problem| check_count(count_with_reason(report, reason), problem).filter(|_| gates.fail_on_skipped);
    let survivors = match gates.min_score {
        Some(_) => check_threshold("the score", change_summary.score, "--min-score", gates.min_score)
            .or_else(|| check_count(count_origin(Origin::Regressed), "survived that the base's tests detect"))
            .or_else(|| check_count(count_origin(Origin::Inherited), "survived (--fail-on-inherited)")),
        None => check_count(summary.count_open_survivors(), "survived"),
    };
    let timeouts = check_count(summary.timeout, "timed out (--fail-on-timeout)").filter(|_| gates.fail_on_timeout);
    let reached =
        check_threshold("the share that tests reach", change_summary.reached, "--min-reached", gates.min_reached);
    [
        (Exit::Unreached, reached),
        (Exit::Survivors, survivors),
        (Exit::TooLittleTested, check_count(summary.untested, "went untested because the run ended early")),
        (Exit::TooLittleTested, format_overlooked_files(report)),
        (Exit::TooLittleTested, report.run.empty_selection.clone()),
        (Exit::TooLittleTested, check_skipped(Reason::NotBuilt, "lay outside this build (--fail-on-skipped)")),
        (Exit::TooLittleTested, check_skipped(Reason::NeedsRebuild, "needed the rebuild engine (--fail-on-skipped)")),
        (Exit::TooLittleTested, check_tests_measured(report, &summary).map(str::to_owned)),
        (Exit::Timeouts, timeouts),
    ]
    .into_iter()
    .filter_map(|(exit, message)| Some((exit, message?)))
    .collect()
}

/// Fails if mutants were selected, but no test ran against any of them. A diff may hold only such mutants by chance, so
/// it is exempt. So are filters and shards that select only unviable mutants.
fn check_tests_measured(report: &Report, summary: &Summary) -> Option<&'static str> {
    let is_diff_run = report.run.scope.as_ref().is_some_and(|scope| scope.is_diff)
        || report.run.narrowed && report.mutants.iter().any(|entry| entry.changed_line.is_some());
    let is_measured = summary.killed + summary.timeout + summary.survived + summary.untested > 0;
    let is_check_only = count_with_reason(report, Reason::CheckOnly) > 0;
    if is_measured || is_check_only || is_diff_run {
        None
    } else if count_with_reason(report, Reason::NotBuilt) > 0 {
        Some("no mutant was tested, because the build omits their code; check the features, target and test packages")
    } else if count_with_reason(report, Reason::NeedsRebuild) > 0 {
        Some("no mutant was tested, because they need the rebuild engine; use `--engine auto`")
    } else {
        (summary.unviable > 0 && !report.run.narrowed && report.run.shard.is_none())
            .then_some("no mutant was viable, so the tests were not measured")
    }
}

fn format_overlooked_files(report: &Report) -> Option<String> {
    let causes: Vec<_> = report.overlooked.iter().map(|(path, cause)| format!("{path} ({cause})")).collect();
    (!causes.is_empty()).then(|| format!("compiled code was not mutated: {}; --exclude allows that", causes.join(", ")))
}

fn count_with_reason(report: &Report, reason: Reason) -> usize {
    report.mutants.iter().filter(|entry| entry.reason == Some(reason)).count()
}

fn check_threshold(name: &str, percent: Option<f64>, flag: &str, min_percent: Option<f64>) -> Option<String> {
    let (percent, min_percent) = (percent?, min_percent?);
    (percent < min_percent)
        .then(|| format!("{name} is {:.1}%, below {flag} {min_percent}", round_down_percent(percent)))
}
