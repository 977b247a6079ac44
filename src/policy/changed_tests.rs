//! Finds the mutants that changed tests may detect, for a run on the base of a diff.

use std::collections::{BTreeSet, HashMap};

use typed_index_collections::TiVec;

use super::context::Context;
use super::coverage::CoverageMap;
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::task::MutantPlacement;
use crate::model::test_change::TestChange;

/// The mutants that the settings' filter excludes. Where coverage is unknown, a mutant is kept.
pub fn list_unaffected_mutants(
    context: &Context<'_>,
    placements: &TiVec<MutantIndex, MutantPlacement>,
) -> BTreeSet<MutantIndex> {
    let (coverage, mutants) = (&context.coverage, &context.settings.mutants);
    let has_coverage = !context.is_coverage_partial && !coverage.binaries.is_empty();
    let Some(filter) = context.settings.changed_tests.as_ref().filter(|_| has_coverage) else { return BTreeSet::new() };
    let tests: BTreeSet<_> = filter.changes.iter().flat_map(|change| list_affected_tests(coverage, change)).collect();
    let is_reached = |mutant: MutantIndex| {
        let may_be_expanded = !tests.is_empty() && context.is_reached_by_macro(mutant);
        let mut tests = tests.iter().map(|&test| &coverage.tests[test]);
        may_be_expanded
            || tests.any(|test| test.reaches_mutant(mutant) || test.read_sources.contains(&mutants[mutant].source))
    };
    // A rebuilt mutant records no coverage, but it cannot run unless its function does.
    let get_function = |mutant: MutantIndex| (mutants[mutant].source, mutants[mutant].function_offset);
    let is_switched = |mutant: &MutantIndex| matches!(placements[*mutant], MutantPlacement::Switched);
    let mut reached_functions: HashMap<_, bool> = HashMap::new();
    for mutant in mutants.keys().filter(is_switched) {
        *reached_functions.entry(get_function(mutant)).or_default() |= is_reached(mutant);
    }
    let is_affected = |mutant: &MutantIndex| match is_switched(mutant) {
        true => is_reached(*mutant),
        false => !tests.is_empty() && reached_functions.get(&get_function(*mutant)) != Some(&false),
    };
    mutants.keys().skip(filter.exempt_count).filter(|mutant| !is_affected(mutant)).collect()
}

fn list_affected_tests(coverage: &CoverageMap, change: &TestChange) -> Vec<TestIndex> {
    let mut named: Vec<_> =
        coverage.list_smallest_tests().filter(|&it| change.names_test(&coverage.tests[it].name)).collect();
    let is_whole_scope = named.is_empty() && !change.has_exact_names;
    for binary in &coverage.binaries {
        let tests = || binary.parts.iter().copied().chain(binary.whole);
        let is_in_scope = |test: &TestIndex| change.scope.is_match(&coverage.tests[*test].name);
        // The coverage of the changed test is then only a part of the binary's. A doctest, or a test under nextest,
        // is a binary without parts.
        let is_unsplit = binary.has_unsplit_tests
            || binary.has_order_dependent_coverage && !binary.parts.is_empty()
            || !binary.binary.is_divisible && binary.binary.is_sequential;
        if is_whole_scope || is_unsplit {
            named.extend(tests().filter(is_in_scope));
        }
    }
    named
}
