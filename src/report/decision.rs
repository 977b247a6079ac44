//! Whether a report passes its gates, and what to do if it does not.

use super::scope;
use crate::gate;
use crate::model::exit::Exit;
use crate::model::options::Gates;
use crate::model::text::format_count;
use crate::schema::report::{Origin, Report, Status};

const SURVIVOR_ACTION: &str = "Add the tests below. If no caller could tell a mutant from the original, run \
                               `cargo mutate accept ID --reason TEXT` and commit the file that it writes.";

const REGRESSION_ACTION: &str = "Restore the checks that detected these mutants on the base, or add others. If a check \
                                 was removed on purpose, run `cargo mutate accept ID --reason TEXT` and commit the file \
                                 that it writes.";

/// The headline, which continues "Mutation testing", and the next step. Both have code between backticks.
pub fn describe_decision(report: &Report) -> (String, Option<String>) {
    let gates = report.run.gates.clone().unwrap_or_default();
    let shard = report.run.shard.filter(|shard| shard.count > 1);
    let is_gated = matches!(report.status, Status::Complete | Status::Interrupted) && shard.is_none();
    let failures = if is_gated { gate::list_failures(report, &gates) } else { Vec::new() };
    let (headline, action) = match (report.status, shard, failures.first()) {
        (Status::Error, ..) => ("failed with an error".into(), Some("Fix the error below, and run it again.")),
        (Status::BaselineFailed, ..) => (
            "failed: the build or the tests fail without any mutant".into(),
            Some("Make `cargo test` pass, and run it again."),
        ),
        (_, Some(shard), _) => {
            let survivors = format_count(report.summary.count_open_survivors(), "survivor");
            let action = "`cargo mutate merge` applies the gates to all shards together.";
            (format!("shard {}/{}: {survivors}", shard.index, shard.count), Some(action))
        }
        (_, _, Some((exit, cause))) => (format!("failed: {cause}"), suggest_action(report, *exit)),
        (Status::Interrupted, _, None) => ("stopped before it had a result".into(), Some("Run it again.")),
        (Status::Complete, _, None) => {
            let is_partial = scope::is_partial_run(report) && report.summary.count_tested() > 0;
            let scope = if is_partial { format!(" ({})", scope::format_tested_count(report)) } else { String::new() };
            (format!("passed: {}{scope}", format_pass_reason(report, &gates)), None)
        }
    };
    let other_failures = failures.iter().skip(1);
    let sentences = action.map(str::to_owned).into_iter().chain(other_failures.map(|(_, it)| format!("Also, {it}.")));
    let action = sentences.reduce(|text, sentence| format!("{text} {sentence}"));
    (headline, action)
}

/// `None` where the gate's own message says what to do.
fn suggest_action(report: &Report, exit: Exit) -> Option<&'static str> {
    let mut survivors = report.mutants.iter().filter(|entry| entry.is_open_survivor()).peekable();
    let has_only_regressions = survivors.peek().is_some() && survivors.all(|it| it.origin == Some(Origin::Regressed));
    match exit {
        Exit::Survivors if has_only_regressions => Some(REGRESSION_ACTION),
        Exit::Survivors => Some(SURVIVOR_ACTION),
        Exit::Unreached => Some("Add tests that run the code of the `unreached` findings."),
        Exit::Timeouts => Some("Open `index.html` for the test in which each mutant timed out."),
        _ if report.summary.untested > 0 => Some("Allow more time, or continue with `cargo mutate --iterate`."),
        _ => None,
    }
}

pub fn format_pass_reason(report: &Report, gates: &Gates) -> String {
    match gates.min_score {
        _ if report.mutants.is_empty() && report.run.narrowed => "no mutant was selected".into(),
        _ if report.summary.count_tested() == 0 => "there was no mutant to test".into(),
        Some(min_score) if report.summary.score.is_some() => format!("the score is at least {min_score}%"),
        _ if report.summary.inherited > 0 => "the change adds no survivor".into(),
        _ if report.summary.accepted > 0 => "every survivor is accepted".into(),
        _ => "no tested mutant survived".into(),
    }
}
