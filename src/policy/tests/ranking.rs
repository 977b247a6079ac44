use super::fake_project::{FakeProject, FakeTest, from_millis};
use crate::model::indexes::MutantIndex;
use crate::model::verdict::ObservedValues;
use crate::policy::ranking::KillCounts;
use crate::policy::selection::select_tests;

const MUTANT: usize = 20;

fn create_test(name: &str, cpu_millis: u64) -> FakeTest {
    FakeTest::new(name, &[MUTANT, MUTANT + 1]).with_cpu(from_millis(cpu_millis - 1))
}

/// The first letter of each test's name. `a`, `b` and `c` cost 20 ms each.
fn list_order(last_test: FakeTest, function_name: &str) -> String {
    let tests = vec![create_test("a", 20), create_test("b", 20), create_test("c", 20), last_test];
    let mut project = FakeProject::new(40, tests);
    project.settings.mutants[MutantIndex(MUTANT)].function_name = function_name.into();
    project.settings.mutants[MutantIndex(MUTANT + 1)].constant_condition = Some(true);
    let context = project.record_baseline();
    let queue = select_tests(&context, &KillCounts::default(), MutantIndex(MUTANT));
    queue.tests.iter().map(|&test| &context.coverage.tests[test].name[..1]).collect()
}

#[test]
fn test_with_a_new_profile_runs_before_one_that_repeats_a_profile() {
    let test = create_test("d", 50);
    assert_eq!(list_order(test.clone(), "run"), "abcd");
    assert_eq!(list_order(FakeTest { reached: vec![MUTANT], ..test.clone() }, "run"), "abdc");
    assert_eq!(list_order(FakeTest { uninfected: vec![MUTANT + 1], ..test.clone() }, "run"), "abdc");
    assert_eq!(list_order(FakeTest { conditions: vec![(MUTANT + 1, ObservedValues::TRUE)], ..test }, "run"), "abdc");
}

#[test]
fn profile_covers_only_the_nearest_mutants() {
    let orders = [3, 4, 35, 36].map(|neighbor| {
        list_order(FakeTest { reached: vec![MUTANT, MUTANT + 1, neighbor], ..create_test("d", 50) }, "run")
    });
    assert_eq!(orders, ["abcd", "abdc", "abdc", "abcd"]);
}

#[test]
fn test_that_is_named_after_the_function_or_its_type_runs_earlier() {
    assert_eq!(list_order(create_test("d::test_no_color", 50), "<impl Flag for NoColor>::update"), "dabc");
    assert_eq!(list_order(create_test("d::parses", 159), "Config::parse"), "dabc");
    assert_eq!(list_order(create_test("d::parses", 161), "Config::parse"), "adbc");
    assert_eq!(list_order(create_test("d::load", 50), "load"), "dabc");
    assert_eq!(list_order(create_test("d::new", 50), "new"), "abcd");
    assert_eq!(list_order(create_test("d::config::other", 50), "Config::parse"), "abcd");
}

#[test]
fn cheap_tests_are_ordered_by_cost_alone() {
    let orders = [39, 40].map(|cpu_millis| list_order(create_test("d::parses", cpu_millis), "parse"));
    assert_eq!(orders, ["abcd", "dabc"]);
}
