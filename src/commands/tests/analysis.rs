//! What each test kills, and which tests can be removed together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::verdict::{Engine, Outcome, Reason};
use crate::report::test_locations::TestLocation;
use crate::schema::report::{Entry, Report};

const FORMAT: u32 = 1;

/// What `tests --json` prints. A timeout counts as killed.
#[derive(Debug, Serialize)]
pub struct Analysis<'a> {
    pub format: u32,
    /// How many mutants were killed.
    pub killed: usize,
    /// Most kills first.
    pub tests: Vec<Test<'a>>,
    pub kill_nothing: Vec<&'a str>,
    /// All of these can be removed together. It includes `kill_nothing`.
    pub removable: Vec<&'a str>,
    /// Why no test can be called removable.
    pub withheld: Option<String>,
    /// How many of the kills stopped at the first failure, so that other tests may make them too.
    pub first_killer_only: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Test<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub location: TestLocation,
    /// Mutants' ids.
    pub kills: Vec<&'a str>,
    /// Those that no other test is known to kill.
    pub kills_alone: Vec<&'a str>,
    /// Why it is never removable.
    pub kept: Option<RetentionReason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum RetentionReason {
    #[strum(to_string = "flaky, so its kills are not counted")]
    #[serde(rename = "unreliable")]
    Flaky,
    #[strum(to_string = "killed a rebuilt mutant")]
    KilledRebuilt,
    #[strum(to_string = "its binary kills a mutant only when run whole")]
    SharesState,
}

pub fn analyze_report(report: &Report) -> Analysis<'_> {
    let create_test = |name| Test { name, ..Test::default() };
    let mut tests: BTreeMap<&str, Test<'_>> = report.tests.iter().map(|name| (&**name, create_test(name))).collect();
    let flaky_tests: BTreeSet<&str> = report.unreliable_tests.iter().map(|name| &**name).collect();
    // For each killed mutant, how many of the tests that remain kill it.
    let mut killer_counts: BTreeMap<&str, usize> = BTreeMap::new();
    let (mut untraced_kills, mut first_killer_only) = (BTreeMap::new(), 0);

    for entry in report.mutants.iter().filter(|entry| is_killed_by_tests(entry)) {
        let all_known = !entry.killers.is_empty() && entry.engine == Some(Engine::Switch);
        first_killer_only += usize::from(!all_known);
        let killers = if all_known { &entry.killers } else { entry.killed_by.as_slice() };
        let killers: BTreeSet<&str> = killers.iter().map(|name| &**name).collect();
        let (known, unknown): (Vec<&str>, _) = killers.iter().partition(|name| tests.contains_key(*name));
        let stable_killers: Vec<&str> = known.into_iter().filter(|name| !flaky_tests.contains(name)).collect();
        if stable_killers.is_empty() && (killers.is_empty() || !unknown.is_empty()) {
            untraced_kills.insert(unknown.first().copied(), entry.id.as_str());
        }
        killer_counts.insert(&entry.id, stable_killers.len());
        for name in &stable_killers {
            let test = tests.get_mut(name).expect("it is a known test");
            test.kills.push(&entry.id);
            test.kills_alone.extend((stable_killers.len() == 1).then_some(entry.id.as_str()));
            test.kept = test.kept.or((!all_known).then_some(RetentionReason::KilledRebuilt));
        }
    }
    for name in flaky_tests {
        tests.entry(name).or_insert_with(|| create_test(name)).kept = Some(RetentionReason::Flaky);
    }

    let mut withheld = (report.summary.untested > 0).then(|| "the run ended before every mutant was tested".to_owned());
    for (binary_name, id) in untraced_kills {
        let mut members: Vec<_> = tests
            .values_mut()
            .filter(|test| binary_name.is_some_and(|binary| may_belong_to_binary(test.name, binary)))
            .collect();
        members.iter_mut().for_each(|test| test.kept = test.kept.or(Some(RetentionReason::SharesState)));
        if members.is_empty() {
            withheld.get_or_insert_with(|| {
                format!("which test kills mutant {id} is unknown; skip that mutant, or use `--engine switch`")
            });
        }
    }

    let mut tests: Vec<_> = tests.into_values().collect();
    tests.sort_by_key(|test| Reverse(test.kills.len()));
    let killed = killer_counts.len();
    let removable = if withheld.is_none() { find_removable_tests(&tests, killer_counts) } else { Vec::new() };
    let non_killing = tests.iter().filter(|test| test.kills.is_empty() && test.kept.is_none() && withheld.is_none());
    let kill_nothing = non_killing.map(|test| test.name).collect();
    Analysis { format: FORMAT, killed, tests, kill_nothing, removable, withheld, first_killer_only }
}

/// A build fails or times out independently of any test.
fn is_killed_by_tests(entry: &Entry) -> bool {
    matches!(entry.outcome, Outcome::Killed | Outcome::Timeout) && entry.reason != Some(Reason::Build)
}

/// Whether a test may be a part of the binary that this target's path names.
fn may_belong_to_binary(test: &str, binary: &str) -> bool {
    match test.split_once(": ") {
        Some((target, _)) => target == binary,
        // Only a library's own tests go without a prefix.
        None => binary.ends_with("lib.rs") && !test.contains(' ') && !test.ends_with(".rs"),
    }
}

/// Removes the tests with the fewest kills first. No remaining test is removable, though a larger set may exist.
fn find_removable_tests<'a>(tests: &[Test<'a>], mut killer_counts: BTreeMap<&'a str, usize>) -> Vec<&'a str> {
    let mut removable = Vec::new();
    for test in tests.iter().rev().filter(|test| test.kept.is_none()) {
        if test.kills.iter().all(|id| killer_counts[id] > 1) {
            test.kills.iter().for_each(|id| *killer_counts.entry(id).or_default() -= 1);
            removable.push(test.name);
        }
    }
    removable.sort_unstable();
    removable
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each mutant is its engine and its killers.
    fn create_report(tests: &[&str], flaky_tests: &[&str], mutants: &[(&str, Vec<&str>)]) -> Report {
        let entry = |(id, (engine, killers)): (usize, &(&str, Vec<&str>))| {
            json!({
                "id": id.to_string(), "package": "", "file": "", "function": "", "function_line": 1, "line": 1,
                "column": 1, "bytes": [0, 0], "original": "", "replacement": "", "operator": "body", "description": "",
                "outcome": "killed", "accepted": false, "engine": engine, "killed_by": killers[0], "killers": killers,
            })
        };
        let mutants: Vec<_> = mutants.iter().enumerate().map(entry).collect();
        serde_json::from_value(json!({"tests": tests, "unreliable_tests": flaky_tests, "mutants": mutants})).unwrap()
    }

    #[track_caller]
    fn assert_removable(flaky_tests: &[&str], mutants: &[(&str, Vec<&str>)], removable: &[&str]) {
        let report = create_report(&["a", "b", "tests/x.rs: c"], flaky_tests, mutants);
        assert_eq!(analyze_report(&report).removable, removable);
    }

    #[test]
    fn flaky_tests_and_killers_of_rebuilt_mutants_are_kept() {
        assert_removable(&[], &[("switch", vec!["a", "b"])], &["b", "tests/x.rs: c"]);
        assert_removable(&["a"], &[("switch", vec!["a", "b"])], &["tests/x.rs: c"]);
        assert_removable(&[], &[("switch", vec!["a", "b"]), ("rebuild", vec!["b"])], &["a", "tests/x.rs: c"]);
    }

    #[test]
    fn a_kill_by_a_whole_binary_keeps_its_tests_and_an_untraced_one_keeps_all() {
        assert_removable(&[], &[("switch", vec!["tests/x.rs"])], &["a", "b"]);
        assert_removable(&[], &[("switch", vec!["src/lib.rs"])], &["tests/x.rs: c"]);
        assert_removable(&[], &[("rebuild", vec!["cargo nextest run"])], &[]);
    }

    #[test]
    fn remaining_tests_keep_every_kill_and_are_minimal() {
        let (names, mut random) = (["a", "b", "c", "d", "e", "f", "g"], fastrand::Rng::with_seed(1));
        for _ in 0..200 {
            let mut killers = |count: usize| ("switch", random.choose_multiple(names, 1 + count % 4));
            let mutants: Vec<_> = (0..7).map(&mut killers).collect();
            let report = create_report(&names, &[], &mutants);
            let removable = analyze_report(&report).removable;
            let filter_remaining = |killers: &[&'static str]| {
                Vec::from_iter(killers.iter().copied().filter(|name| !removable.contains(name)))
            };
            assert!(mutants.iter().all(|(_, killers)| !filter_remaining(killers).is_empty()));
            assert!(
                filter_remaining(&names)
                    .iter()
                    .all(|name| mutants.iter().any(|(_, killers)| filter_remaining(killers) == [*name]))
            );
        }
    }
}
