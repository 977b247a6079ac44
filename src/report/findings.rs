//! Groups unaccepted survivors by priority and function, and within those by cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use camino::Utf8Path;

use super::nearest_test::strip_nearest_test;
use crate::model::mutant::MutationOperator;
use crate::model::text::format_count;
use crate::model::verdict::{Outcome, Priority, Reason};
use crate::schema::report::{Entry, Report};

/// Survivors that have one cause.
#[derive(Clone, Debug)]
pub struct Finding<'a> {
    /// The survivor whose explanation and advice apply to the whole finding.
    pub primary: &'a Entry,
    /// The other survivors, in source order.
    pub related: Vec<&'a Entry>,
}

/// A function's unaccepted survivors of one priority.
#[derive(Clone, Debug)]
pub struct FunctionFindings<'a> {
    pub file: &'a Utf8Path,
    pub function: &'a str,
    /// The line on which the function starts.
    pub line: usize,
    pub priority: Priority,
    /// In source order; never empty.
    pub findings: Vec<Finding<'a>>,
    pub survivor_count: usize,
    /// How many of the function's mutants were killed or timed out.
    pub detected_count: usize,
    /// The detected mutants, and the survivors of both priorities.
    tested_count: usize,
    /// Set where one reason covers the whole function: no test calls it, or none checks its result.
    common_reason: Option<Reason>,
}

impl<'a> Finding<'a> {
    pub fn list_survivors(&self) -> impl Iterator<Item = &'a Entry> {
        [self.primary].into_iter().chain(self.related.iter().copied())
    }

    /// Such as `2 more survivors have the same cause.`
    pub fn format_related_count(&self) -> Option<String> {
        let verb = if self.related.len() == 1 { "has" } else { "have" };
        let count = format_count(self.related.len(), "more survivor");
        (!self.related.is_empty()).then(|| format!("{count} {verb} the same cause."))
    }
}

impl FunctionFindings<'_> {
    /// Such as `3 of 12 mutants survived`, or `never run: 12 of 12 mutants survived`.
    pub fn format_summary(&self) -> String {
        let prefix = match self.common_reason {
            Some(Reason::Unreached) => "never run: ",
            Some(_) => "result unchecked: ",
            None if self.priority == Priority::Low => "low priority: ",
            None => "",
        };
        let tested = format_count(self.tested_count, "mutant");
        format!("{prefix}{} of {tested} survived", self.survivor_count)
    }
}

/// Sorted by priority, then by the number of survivors, descending, and then by the number of detected mutants.
pub fn group_by_function(report: &Report) -> Vec<FunctionFindings<'_>> {
    let mut entries_by_function: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
    for entry in &report.mutants {
        entries_by_function.entry((entry.file.as_str(), entry.function_line, &entry.function)).or_default().push(entry);
    }
    let mut functions = Vec::new();
    for mut entries in entries_by_function.into_values() {
        // An enclosing mutant precedes the mutants inside it.
        entries.sort_by_key(|entry| (entry.bytes[0], Reverse(entry.bytes[1])));
        functions.extend([Priority::High, Priority::Low].into_iter().filter_map(|it| group_by_cause(&entries, it)));
    }
    functions.sort_by_key(|function| (function.priority, Reverse(function.survivor_count), function.detected_count));
    functions
}

/// Every finding, in the order of [`group_by_function`].
pub fn list_findings(report: &Report) -> impl Iterator<Item = Finding<'_>> {
    group_by_function(report).into_iter().flat_map(|function| function.findings)
}

/// For each priority: every function's first finding, then every function's second, and so on.
pub fn interleave_findings<'f, 'a>(functions: &'f [FunctionFindings<'a>]) -> Vec<&'f Finding<'a>> {
    let mut findings: Vec<_> = functions.iter().flat_map(|function| function.findings.iter().enumerate()).collect();
    findings.sort_by_key(|(index_in_function, finding)| (finding.primary.get_priority(), *index_in_function));
    findings.into_iter().map(|(_, finding)| finding).collect()
}

/// Gives every survivor the advice of its finding, so that no view of a single mutant contradicts the finding.
pub fn share_advice(report: &mut Report) {
    let mut advice_by_id = HashMap::new();
    for finding in list_findings(report) {
        advice_by_id.extend(finding.related.iter().map(|entry| (entry.id.clone(), finding.primary.advice.clone())));
    }
    for entry in &mut report.mutants {
        if let Some(advice) = advice_by_id.remove(&entry.id) {
            entry.advice = advice;
        }
    }
}

/// `entries` are all mutants of one function, in source order.
fn group_by_cause<'a>(entries: &[&'a Entry], priority: Priority) -> Option<FunctionFindings<'a>> {
    let is_member = |entry: &&Entry| entry.is_open_survivor() && entry.get_priority() == priority;
    let survivors: Vec<_> = entries.iter().copied().filter(is_member).collect();
    let first = *survivors.first()?;
    let detected_count = entries.iter().filter(|entry| is_detected(entry)).count();
    let function_primary = find_function_primary(&survivors, detected_count);
    let findings = match function_primary {
        Some(primary) => {
            vec![Finding { primary, related: survivors.iter().copied().filter(|it| it.id != primary.id).collect() }]
        }
        None => collect_findings(entries, priority),
    };
    Some(FunctionFindings {
        file: &first.file,
        function: &first.function,
        line: first.function_line,
        priority,
        findings,
        survivor_count: survivors.len(),
        detected_count,
        tested_count: detected_count + entries.iter().filter(|entry| entry.is_open_survivor()).count(),
        common_reason: function_primary.and_then(|primary| primary.reason),
    })
}

/// The survivor that represents a function which no test calls, or whose result no test checks.
fn find_function_primary<'a>(survivors: &[&'a Entry], detected_count: usize) -> Option<&'a Entry> {
    let find_body = |reason| {
        survivors.iter().copied().find(|entry| entry.operator == MutationOperator::Body && entry.reason == Some(reason))
    };
    find_body(Reason::UncheckedResult).or_else(|| find_body(Reason::Unreached)).or_else(|| {
        // Some return types have no replacement value, so the function may have no `body` mutant.
        let is_unreached = detected_count == 0 && survivors.iter().all(|entry| is_unreached(entry));
        survivors.first().copied().filter(|_| is_unreached)
    })
}

fn collect_findings<'a>(entries: &[&'a Entry], priority: Priority) -> Vec<Finding<'a>> {
    let mut findings: Vec<Finding<'a>> = Vec::new();
    // The index of the finding for the current run of unreached code, which the next reached mutant ends.
    let mut unreached_index = None;
    for &entry in entries {
        if is_detected(entry) || (entry.outcome == Outcome::Survived && !is_unreached(entry)) {
            unreached_index = None;
        }
        if !entry.is_open_survivor() || entry.get_priority() != priority {
            continue;
        }
        let index = if is_unreached(entry) {
            Some(*unreached_index.get_or_insert(findings.len()))
        } else {
            findings.iter().rposition(|finding| has_same_cause(finding.primary, entry))
        };
        match index.and_then(|index| findings.get_mut(index)) {
            Some(finding) => finding.related.push(entry),
            None => findings.push(Finding { primary: entry, related: Vec::new() }),
        }
    }
    findings
}

/// `primary` precedes `entry` in the source.
fn has_same_cause(primary: &Entry, entry: &Entry) -> bool {
    let is_deletion = match primary.operator {
        MutationOperator::Statement | MutationOperator::Field => true,
        MutationOperator::Body => primary.reason == Some(Reason::UncheckedEffect),
        _ => false,
    };
    // If no test detects the deletion of some code, none checks the effect of a change inside it.
    let is_inside_deletion = is_deletion && entry.bytes[1] <= primary.bytes[1];
    let [primary_advice, advice] = [primary, entry].map(|it| it.advice.as_deref().map(strip_nearest_test));
    let has_same_advice = advice.is_some() && (primary_advice, primary.line) == (advice, entry.line);
    !is_unreached(primary) && (is_inside_deletion || has_same_advice)
}

fn is_detected(entry: &Entry) -> bool {
    matches!(entry.outcome, Outcome::Killed | Outcome::Timeout)
}

fn is_unreached(entry: &Entry) -> bool {
    entry.reason == Some(Reason::Unreached)
}
