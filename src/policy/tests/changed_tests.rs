use regex::Regex;

use super::expansion::create_unit;
use super::fake_project::{FakeProject, FakeTest};
use crate::model::expansion::UnitKind;
use crate::model::indexes::MutantIndex;
use crate::model::task::MutantPlacement;
use crate::model::test_change::{ChangedTestFilter, TestChange};
use crate::policy::changed_tests::list_unaffected_mutants;
use crate::policy::coverage::BinaryCoverage;

fn create_project(word: &str, has_exact_names: bool, exempt_count: usize) -> FakeProject {
    let tests = vec![FakeTest::new("a", &[0]).with_kills(&[0]), FakeTest::new("b", &[1]).with_kills(&[1])];
    let mut project = FakeProject::new(4, tests);
    let scope = Regex::new("").unwrap();
    let change = TestChange {
        file: "tests.rs".into(),
        line: 1,
        scope,
        words: [word.into()].into(),
        has_exact_names,
        base_item: None,
    };
    project.settings.changed_tests = Some(ChangedTestFilter { changes: vec![change], exempt_count });
    project
}

fn list_skipped_mutants(project: &FakeProject) -> Vec<usize> {
    let outcomes = project.run_policy().list_outcomes();
    (0..outcomes.len()).filter(|&index| outcomes[index].starts_with("skipped")).collect()
}

#[test]
fn only_exempt_mutants_and_those_that_a_changed_test_reaches_are_tested() {
    assert_eq!(list_skipped_mutants(&create_project("b", true, 0)), [0, 2, 3]);
    assert_eq!(list_skipped_mutants(&create_project("b", true, 1)), [2, 3]);
    assert_eq!(create_project("b", true, 0).run_policy().list_outcomes()[0], "skipped/unreached");
}

#[test]
fn unmatched_name_selects_the_whole_scope_unless_it_is_exact() {
    assert_eq!(list_skipped_mutants(&create_project("generated", false, 0)), [2, 3]);
    assert_eq!(list_skipped_mutants(&create_project("ignored", true, 0)), [0, 1, 2, 3]);
}

#[test]
fn rebuilt_mutant_is_tested_unless_coverage_shows_that_its_function_is_not_reached() {
    let mut project = create_project("b", true, 0);
    project.placements[2..].fill(MutantPlacement::NeedsRebuild);
    for (mutant, function_offset) in [(1, 10), (3, 20)] {
        project.settings.mutants[MutantIndex(mutant)].function_offset = function_offset;
    }
    assert_eq!(list_skipped_mutants(&project), [0, 2]);
    assert_eq!(list_skipped_mutants(&project.with_engine(crate::model::options::EngineChoice::Rebuild)), [0; 0]);
}

#[test]
fn rebuilt_mutant_is_tested_if_its_function_is_reached_and_some_test_is_affected() {
    let list_skipped = |word| {
        let mut project = create_project(word, true, 0);
        project.placements[2..].fill(MutantPlacement::NeedsRebuild);
        project.settings.mutants[MutantIndex(3)].function_offset = 20;
        list_skipped_mutants(&project)
    };
    assert_eq!(["a", "ignored"].map(list_skipped), [vec![1], vec![0, 1, 2, 3]]);
}

#[test]
fn no_mutant_is_skipped_if_a_changed_test_reads_its_source_or_coverage_is_partial() {
    let mut project = create_project("b", true, 0);
    project.binaries[0].tests[1].read_sources.push(0);
    assert_eq!(list_skipped_mutants(&project), [0; 0]);
    assert_eq!(list_skipped_mutants(&FakeProject { captures_doctests: false, ..create_project("b", true, 0) }), [0; 0]);
}

#[test]
fn binary_in_scope_is_affected_whole_if_the_coverage_of_its_tests_is_not_separate() {
    let list_affected = |scope, modify_binary: fn(&mut BinaryCoverage)| {
        let mut project = create_project("b", false, 0).with_doctest(FakeTest::new("doc", &[2]));
        project.settings.changed_tests.as_mut().unwrap().changes[0].scope = Regex::new(scope).unwrap();
        let mut context = project.record_baseline();
        modify_binary(&mut context.coverage.binaries.raw[0]);
        let unaffected = list_unaffected_mutants(&context, &project.placements.clone().into());
        Vec::from_iter((0..4).filter(|&mutant| !unaffected.contains(&MutantIndex(mutant))))
    };
    assert_eq!(list_affected("", |_| ()), [1]);
    assert_eq!(list_affected("", |binary| binary.has_unsplit_tests = true), [0, 1]);
    assert_eq!(list_affected("", |binary| binary.has_order_dependent_coverage = true), [0, 1]);
    assert_eq!(list_affected("", |it| (it.binary.is_divisible, it.binary.is_sequential) = (false, true)), [0, 1]);
    assert_eq!(list_affected("", |it| (it.binary.is_divisible, it.binary.is_sequential) = (false, false)), [1]);
    assert_eq!(list_affected("doc", |binary| binary.has_unsplit_tests = true), [2]);
}

#[test]
fn mutant_that_a_macro_reaches_is_tested_if_some_test_is_affected() {
    let list_skipped = |word| {
        let units = vec![create_unit(UnitKind::TestTarget, &[2], &[0])];
        list_skipped_mutants(&FakeProject { units, ..create_project(word, true, 0) })
    };
    assert_eq!(["a", "ignored"].map(list_skipped), [vec![1, 3], vec![0, 1, 2, 3]]);
}
