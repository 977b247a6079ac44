//! Mutants and their verdicts become a report.

use super::origins::describe_change;
use super::plan::Plan;
use crate::diagnose::{Diagnosis, diagnose_survivors};
use crate::model::mutant::Mutant;
use crate::model::verdict::{Outcome, Reason, Verdict};
use crate::schema::report::{Entry, FORMAT, Report, Status};

pub fn create_empty_report() -> Report {
    Report { format: FORMAT, tool_version: env!("CARGO_PKG_VERSION").into(), ..Report::default() }
}

/// Stands in while the engines work, so that if this process is killed, an older report does not pass for its own.
pub fn create_partial_report(plan: &Plan, new_verdicts: Vec<Verdict>) -> Report {
    let message = "the run is still going, or was killed";
    Report { status: Status::Interrupted, message: Some(message.into()), ..create_report(plan, new_verdicts) }
}

/// `new_verdicts` follows [`Plan::list_mutants_to_test`]; where it ends early, the rest are untested.
pub fn create_report(plan: &Plan, new_verdicts: Vec<Verdict>) -> Report {
    let mut new_verdicts = new_verdicts.into_iter();
    let verdict = |(mutant, carried): (&Mutant, &Option<Box<Entry>>)| match carried {
        _ if mutant.suppressed.is_some() => Verdict::new_skipped(Reason::Suppressed),
        _ if mutant.unproductive.is_some() => Verdict::new_skipped(Reason::Unproductive),
        Some(entry) => Verdict::new(entry.outcome, entry.engine),
        None => match new_verdicts.next().unwrap_or_else(Verdict::new_untested) {
            Verdict { outcome: Outcome::Survived, .. } if plan.is_check_only => Verdict::new_skipped(Reason::CheckOnly),
            verdict => verdict,
        },
    };
    let verdicts: Vec<Verdict> = plan.mutants.iter().zip(&plan.carried).map(verdict).collect();
    let diagnoses = diagnose_survivors(&plan.mutants, &verdicts, &plan.bodies);

    let mut report =
        Report { run: plan.run.clone(), unparsed: plan.unparsed.iter().cloned().collect(), ..create_empty_report() };
    report.mutants.reserve_exact(verdicts.len());
    for (((mutant, carried), verdict), diagnosis) in plan.mutants.iter().zip(&plan.carried).zip(verdicts).zip(diagnoses)
    {
        let carried = carried.as_deref().cloned().filter(|_| !mutant.is_skipped());
        let changed_line = plan.changes.as_ref().and_then(|changes| changes.find_changed_line(mutant));
        let bodies = plan.run.shard.and_then(|_| plan.bodies.get_sibling_count(mutant));
        report.mutants.push(Entry {
            bodies,
            changed_line,
            ..carried.unwrap_or_else(|| create_entry(mutant, verdict, diagnosis))
        });
        if !report.sources.contains_key(&mutant.source.path) {
            report.sources.insert(mutant.source.path.clone(), mutant.source.text.clone());
        }
    }
    report.gone = plan.gone.clone();
    if plan.changes.is_some() {
        describe_change(plan, &mut report);
    }
    plan.accepted.apply_to_report(&mut report);
    report
}

fn create_entry(mutant: &Mutant, verdict: Verdict, diagnosis: Option<Diagnosis>) -> Entry {
    let reason = diagnosis.as_ref().map(|diagnosis| diagnosis.reason).or(verdict.reason);
    let priority = diagnosis.as_ref().and_then(|diagnosis| diagnosis.priority);
    let (explanation, advice) = diagnosis.map(|diagnosis| (diagnosis.explanation, diagnosis.advice)).unzip();
    Entry {
        id: mutant.id.clone(),
        fingerprint: Some(mutant.fingerprint.clone()),
        has_duplicates: mutant.has_duplicates,
        package: mutant.source.package.clone(),
        file: mutant.source.path.clone(),
        function: mutant.function.name.clone(),
        function_line: mutant.function.line,
        line: mutant.line,
        column: mutant.column,
        bytes: [mutant.bytes.start, mutant.bytes.end],
        original: mutant.get_original_text().to_owned(),
        replacement: mutant.replacement.clone(),
        operator: mutant.operator,
        description: mutant.description.clone(),
        outcome: verdict.outcome,
        reason,
        engine: verdict.engine,
        killed_by: verdict.killed_by,
        accepted: false,
        justification: mutant.unproductive.map(|rule| rule.get_explanation().to_owned()).or(mutant.suppressed.clone()),
        rule: mutant.unproductive,
        note: None,
        priority,
        explanation,
        advice,
        reaching_tests: verdict.evidence.as_ref().map(|evidence| evidence.reaching_tests),
        reached_by: verdict.evidence.map(|evidence| evidence.reached_by).unwrap_or_default(),
        killers: verdict.killers,
        output: verdict.output,
        carried: verdict.is_reused,
        bodies: None,
        changed_line: None,
        origin: None,
        tolerated: false,
        killed_on_base_by: None,
        changed_test: None,
    }
}
