//! Adds to each survivor's advice the existing test that is nearest to it, with its file and line.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::test_locations::locate_tests;
use crate::model::text::format_code_span;
use crate::model::verdict::{Outcome, TestName};
use crate::schema::report::{Entry, Report};
use crate::workspace::Workspace;

const SENTENCE_START: &str = " The nearest test is ";

/// `advice` without the sentence that [`add_nearest_tests`] adds.
pub fn strip_nearest_test(advice: &str) -> &str {
    advice.rsplit_once(SENTENCE_START).map_or(advice, |(advice, _)| advice)
}

pub fn add_nearest_tests(workspace: &Workspace, report: &mut Report) -> Result<()> {
    let get_function_key = |entry: &Entry| (entry.file.clone(), entry.function_line);
    let mut tests_by_function: HashMap<_, BTreeSet<TestName>> = HashMap::new();
    for entry in &report.mutants {
        let tests = entry.reached_by.iter().chain(&entry.killed_by).cloned();
        tests_by_function.entry(get_function_key(entry)).or_default().extend(tests);
    }
    // No test reaches an `unreached` survivor, so its candidates are the tests that run the rest of its function.
    let list_candidates = |entry: &Entry| match &entry.reached_by[..] {
        [] => tests_by_function[&get_function_key(entry)].iter().cloned().collect(),
        tests => tests.to_vec(),
    };
    let survivors = report.mutants.iter_mut().filter(|entry| entry.outcome == Outcome::Survived);
    let (candidates, survivors): (Vec<_>, Vec<_>) = survivors.map(|entry| (list_candidates(entry), entry)).unzip();
    let test_names: BTreeSet<&str> = candidates.iter().flatten().map(|name| &**name).collect();
    if test_names.is_empty() {
        return Ok(());
    }
    let locations = locate_tests(workspace, Vec::from_iter(test_names))?;
    for (entry, tests) in survivors.into_iter().zip(&candidates) {
        let function_name = entry.function.rsplit("::").next().unwrap_or_default();
        let nearest = tests.iter().min_by_key(|&name| {
            let file = locations[&**name].file.as_ref();
            let has_related_name = name.rsplit([':', '/']).next().is_some_and(|it| it.contains(function_name));
            let has_related_file = file.is_some_and(|file| file.file_name() == entry.file.file_name());
            Reverse((file.is_some(), has_related_name, has_related_file))
        });
        if let Some((name, advice)) = nearest.zip(entry.advice.as_mut()) {
            // A doctest's name has its location already.
            let location = if name.contains(" (line ") { String::new() } else { locations[&**name].format_suffix() };
            let name = name.split_once(": ").filter(|_| !location.is_empty()).map_or(&**name, |(_target, path)| path);
            *advice = format!("{}{SENTENCE_START}{}{location}.", strip_nearest_test(advice), format_code_span(name));
        }
    }
    Ok(())
}
