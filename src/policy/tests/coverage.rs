use std::time::Duration;

use super::fake_project::{Behavior, FakeProject, FakeTest, find_tests};
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::task::{FailureKind, FailureOutput};

#[test]
fn summary_lists_the_writers_and_a_test_costs_a_minimum() {
    let writer = FakeTest::new("a", &[0]).with_behavior(|_| Behavior::ChangeFiles);
    let project = FakeProject::new(1, vec![writer, FakeTest::new("b", &[])]);
    let context = project.record_baseline();
    let [writer] = find_tests(&context, ["a"]);
    assert_eq!(context.coverage.binaries.raw[0].writers, [writer]);
    assert_eq!(context.coverage.get_marginal_cost(writer), Duration::from_micros(60));
}

#[test]
fn coverage_difference_means_order_dependence_unless_some_test_varies() {
    let dependent = FakeTest::new("b", &[])
        .with_behavior(|call| if call.earlier_tests.is_empty() { Behavior::Pass } else { Behavior::Reach(0) });
    let project = FakeProject::new(1, Vec::new()).with_binary("other", vec![FakeTest::new("a", &[]), dependent]);
    let mut context = project.record_baseline();
    let [test] = find_tests(&context, ["a"]);
    let is_order_dependent = [false, true].map(|has_varying_coverage| {
        context.coverage.tests[test].has_varying_coverage = has_varying_coverage;
        context.coverage.summarize_binaries();
        [0, 1].map(|binary| context.coverage.binaries.raw[binary].has_order_dependent_coverage)
    });
    assert_eq!(is_order_dependent, [[false, true], [false, false]]);
}

#[test]
fn child_process_is_no_compiler_unless_it_reads_a_source() {
    let project = FakeProject::new(1, vec![FakeTest { starts_process: true, ..FakeTest::new("a", &[0]) }]);
    assert!(!project.run_policy().list_mutated_tasks()[0].source_access.runs_compiler);
}

#[test]
fn usage_of_a_batch_is_estimated_if_that_of_one_test_is() {
    let project = FakeProject::new(1, vec![FakeTest::new("a", &[0])]);
    let context = project.record_baseline();
    assert!(context.is_usage_estimated(&find_tests(&context, ["a", "the test command"])));
}

#[test]
fn unpassed_tests_start_with_the_one_that_the_output_names() {
    let create_tests = |names: [&str; 3]| names.map(|name| FakeTest::new(name, &[0])).into();
    let project =
        FakeProject::new(1, create_tests(["a", "b", "c"])).with_binary("other", create_tests(["a", "y", "z"]));
    let coverage = project.record_baseline().coverage;
    let (own, namesake) = (&coverage.binaries.raw[0].parts, coverage.binaries.raw[1].parts[0]);
    let list_unpassed = |batch: &[TestIndex], filter: Option<&str>| {
        let output = FailureOutput {
            target: coverage.tests[own[0]].target,
            filter: filter.map(Into::into),
            name: "lib".into(),
            passed_filters: vec!["a".into()],
            location: String::new(),
            excerpt: String::new(),
            kind: FailureKind::Ordinary,
        };
        coverage.list_unpassed_tests(batch, &output)
    };
    assert_eq!(list_unpassed(&[own[0], own[1], own[2], namesake], Some("c")), [own[2], own[1], namesake]);
    assert_eq!(list_unpassed(&own[..1], None), own[..1], "the process failed after its last test");
}

#[test]
fn evidence_counts_all_reaching_tests_and_names_ten() {
    let project = FakeProject::new(1, (0..11).map(|index| FakeTest::new(&index.to_string(), &[0])).collect());
    let evidence = project.record_baseline().coverage.get_evidence(MutantIndex(0));
    assert_eq!((evidence.reaching_tests, evidence.reached_by.len()), (11, 10));
}
