//! Orders a mutant's tests so that likely and cheap killers run first. The order changes no verdict.

use std::collections::HashMap;
use std::time::Duration;

use super::context::Context;
use crate::model::indexes::{MutantIndex, SourceIndex, TestIndex};

/// How much likelier a test is to kill for each mutant that it has killed in the same function.
const KILL_WEIGHT: u32 = 8;
const MAX_WEIGHTED_KILL_COUNT: u32 = 4;
/// Below this cost of all the tests, comparing their names and profiles would take longer than it saves.
const MIN_COST_TO_COMPARE: Duration = Duration::from_millis(100);
/// A profile covers this many mutants on each side, which spans the other methods of a small type.
const PROFILE_RADIUS: usize = 16;
/// How much likelier a test is to kill if it is named after the function or its type.
const NAME_WEIGHT: u32 = 8;
/// A shorter name, such as `new`, says little about a test that contains it.
const MIN_NAME_LENGTH: usize = 4;

/// By source and function offset: how many mutants each test has killed there.
#[derive(Default)]
pub struct KillCounts(HashMap<(SourceIndex, usize), HashMap<TestIndex, u32>>);

impl KillCounts {
    pub fn record_kill(&mut self, context: &Context<'_>, mutant: MutantIndex, test: TestIndex) {
        *self.0.entry(get_function_key(context, mutant)).or_default().entry(test).or_default() += 1;
    }
}

fn get_function_key(context: &Context<'_>, mutant: MutantIndex) -> (SourceIndex, usize) {
    (context.settings.mutants[mutant].source, context.settings.mutants[mutant].function_offset)
}

pub fn sort_tests(context: &Context<'_>, kill_counts: &KillCounts, mutant: MutantIndex, tests: &mut [TestIndex]) {
    let (coverage, info) = (&context.coverage, &context.settings.mutants[mutant]);
    let function_kills = kill_counts.0.get(&get_function_key(context, mutant));
    let get_rank = |index: &TestIndex| {
        let test = &coverage.tests[*index];
        let kill_count = function_kills.and_then(|kills| kills.get(index)).copied().unwrap_or_default();
        let class = (
            context.history.get_reliability(*index),
            info.earlier_killer.as_ref() != Some(&test.name),
            test.has_constant_condition(mutant),
        );
        (class, test.get_cost() / (1 + KILL_WEIGHT * kill_count.min(MAX_WEIGHTED_KILL_COUNT)))
    };
    tests.sort_by_cached_key(get_rank);
    if coverage.sum_usage(tests).cpu < MIN_COST_TO_COMPARE {
        return;
    }
    let names = Vec::from_iter(list_names(&info.function_name).filter(|name| name.len() >= MIN_NAME_LENGTH));
    let neighbors = mutant.0.saturating_sub(PROFILE_RADIUS)..mutant.0 + PROFILE_RADIUS;
    let mut profile_counts = HashMap::<_, u32>::new();
    tests.sort_by_cached_key(|index| {
        let ((class, cost), test) = (get_rank(index), &coverage.tests[*index]);
        let test_name = list_names(&test.name).last().unwrap_or_default();
        if names.iter().any(|name| test_name.contains(name)) {
            return (class, cost / NAME_WEIGHT);
        }
        // A test is unlikely to kill where others with the same profile have not.
        let count = profile_counts.entry(test.get_profile(neighbors.clone())).or_default();
        *count += 1;
        (class, cost * *count)
    });
}

/// The identifiers in `path`, in lowercase and without underscores, so that `NoColor` equals `no_color`.
fn list_names(path: &str) -> impl Iterator<Item = String> {
    let identifiers = path.split(|character: char| !character.is_alphanumeric() && character != '_');
    identifiers.map(|identifier| identifier.replace('_', "").to_lowercase())
}
