//! What the report of a diff run says about the change: each survivor's origin, and the lines that were not tested.

use std::collections::HashMap;

use super::plan::Plan;
use crate::model::verdict::Outcome;
use crate::schema::report::{Entry, Origin, Report, SourceLine, UnmutatedChange};

/// Must precede the computation of the summary.
pub fn describe_change(plan: &Plan, report: &mut Report) {
    for entry in report.mutants.iter_mut().filter(|entry| entry.outcome == Outcome::Survived) {
        assign_origin(plan, entry);
    }
    report.added_exemptions = plan.added_exemptions.clone();
    let entries: HashMap<_, _> = report.mutants.iter().map(|entry| (&entry.id, entry)).collect();
    let unmutated = plan.changed_lines.iter().filter_map(|line| {
        let selected: Vec<_> = line.mutant_ids.iter().filter_map(|id| entries.get(id)).collect();
        // An unviable mutant says least about why the line was not tested.
        let reason = match selected.iter().min_by_key(|entry| (entry.outcome == Outcome::Unviable, entry.outcome)) {
            Some(entry) if matches!(entry.outcome, Outcome::Killed | Outcome::Timeout | Outcome::Survived) => {
                return None;
            }
            Some(entry) => entry.reason.map_or_else(|| entry.outcome.to_string(), |reason| reason.to_string()),
            None if !line.mutant_ids.is_empty() => UnmutatedChange::NOT_SELECTED.to_owned(),
            None if line.is_declaration => "declaration".to_owned(),
            None => "no-mutant".to_owned(),
        };
        Some(UnmutatedChange { file: line.file.clone(), line: line.line, reason })
    });
    report.unmutated_changes = unmutated.collect();
}

fn assign_origin(plan: &Plan, entry: &mut Entry) {
    let base = plan.base_verdicts.get(&entry.id);
    match base.map(|verdict| verdict.outcome) {
        Some(Outcome::Survived) => (entry.origin, entry.tolerated) = (Some(Origin::Inherited), !plan.fail_on_inherited),
        Some(Outcome::Killed | Outcome::Timeout) if !plan.test_changes.is_empty() => {
            let (killer, changes) = (base.and_then(|verdict| verdict.killed_by.clone()), &plan.test_changes);
            let name = killer.as_deref().unwrap_or_default();
            let change = changes.iter().find(|change| change.names_test(name));
            let change = change.or_else(|| changes.iter().find(|it| it.words.is_empty() && it.scope.is_match(name)));
            entry.changed_test = change.map(|change| SourceLine { file: change.file.clone(), line: change.line });
            (entry.origin, entry.killed_on_base_by) = (Some(Origin::Regressed), killer);
        }
        _ if entry.changed_line.is_some() => entry.origin = Some(Origin::New),
        // The run on the base ended early, so it is unknown whether the change is the cause.
        _ => (entry.outcome, entry.reason, entry.explanation, entry.advice) = (Outcome::Untested, None, None, None),
    }
}
