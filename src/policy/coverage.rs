//! What the baseline recorded: each test's usage, the mutants that it reaches, and the state that it shares.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fixedbitset::FixedBitSet;
use typed_index_collections::TiVec;

use crate::model::indexes::{BinaryIndex, MutantIndex, SourceIndex, TestIndex};
use crate::model::resources::ResourceUsage;
use crate::model::statics::StaticChanges;
use crate::model::task::{
    Coverage, FailureOutput, ListedTest, MutantHit, TestBinary, TestCommand, TestResult, TestTarget,
};
use crate::model::verdict::{Evidence, ObservedValues, TestName};

/// Tests that run in one task. Those of one binary are adjacent, and share a process.
pub type TestBatch = Vec<TestIndex>;

/// The smallest unit that can be run: one test of a binary, a whole binary, or a stage of the test command.
#[derive(Debug)]
pub struct Test {
    pub target: TestTarget,
    /// The harness's name for it; `None` for the whole target.
    pub filter: Option<Arc<str>>,
    pub name: TestName,
    pub usage: ResourceUsage,
    /// `usage` comes from the instrumented build, and the target has not run unmutated yet.
    pub is_usage_estimated: bool,
    pub read_sources: BTreeSet<SourceIndex>,
    pub statics: StaticChanges,
    pub changes_files: bool,
    /// Two unmutated runs had different coverage, as with random input.
    pub has_varying_coverage: bool,
    reached: FixedBitSet,
    /// The reached mutants that would have changed a value, or that record no values.
    infected: FixedBitSet,
    /// The reached mutants that may do more than replace a condition with the value that it always had.
    non_constant: FixedBitSet,
    /// A weighted sum of hit counts, so that the checksums of a binary's tests add up to the binary's.
    pub checksum: u64,
    /// As in [`TestResult::code_units`].
    pub code_units: FixedBitSet,
}

#[derive(Debug)]
pub struct BinaryCoverage {
    pub binary: TestBinary,
    /// `None` if the binary has no tests, or fails when instrumented.
    pub whole: Option<TestIndex>,
    /// In order of name, which is the harness's order.
    pub parts: Vec<TestIndex>,
    /// Some tests are missing from `parts`: they fail alone, or cost too much alone.
    pub has_unsplit_tests: bool,
    /// The tests reach other mutants together than separately.
    pub has_order_dependent_coverage: bool,
    /// The parts that leave statics or files changed.
    pub writers: Vec<TestIndex>,
    /// The CPU time of starting the binary.
    pub startup_cpu: Duration,
}

#[derive(Debug, Default)]
pub struct CoverageMap {
    pub tests: TiVec<TestIndex, Test>,
    pub binaries: TiVec<BinaryIndex, BinaryCoverage>,
    /// The tests of the rebuild engine, cheapest first.
    pub stages: Vec<TestIndex>,
    /// Over all tests.
    observed: TiVec<MutantIndex, ObservedValues>,
    /// As in `MutantInfo::constant_condition`.
    constant_conditions: TiVec<MutantIndex, Option<bool>>,
}

impl Test {
    fn new(target: TestTarget, filter: Option<Arc<str>>, name: TestName) -> Self {
        Self {
            target,
            filter,
            name,
            usage: ResourceUsage::default(),
            is_usage_estimated: true,
            read_sources: BTreeSet::new(),
            statics: StaticChanges::Unknown,
            changes_files: false,
            has_varying_coverage: false,
            reached: FixedBitSet::new(),
            infected: FixedBitSet::new(),
            non_constant: FixedBitSet::new(),
            checksum: 0,
            code_units: FixedBitSet::new(),
        }
    }

    pub fn reaches_mutant(&self, mutant: MutantIndex) -> bool {
        self.reached.contains(mutant.0)
    }

    pub fn reaches_any_mutant(&self) -> bool {
        !self.reached.is_clear()
    }

    /// With varying input, values that were equal in the baseline may differ in another run.
    pub fn can_detect_mutant(&self, mutant: MutantIndex, source: SourceIndex) -> bool {
        let candidates = if self.has_varying_coverage { &self.reached } else { &self.infected };
        candidates.contains(mutant.0) || self.read_sources.contains(&source)
    }

    /// Whether the mutant only replaces a condition with the value that it always had in this test.
    pub fn has_constant_condition(&self, mutant: MutantIndex) -> bool {
        self.reaches_mutant(mutant) && !self.non_constant.contains(mutant.0) && !self.has_varying_coverage
    }

    pub fn list_constant_conditions(&self) -> Vec<MutantIndex> {
        self.reached.ones().map(MutantIndex).filter(|&mutant| self.has_constant_condition(mutant)).collect()
    }

    pub fn mark_uninfected(&mut self, mutant: MutantIndex) {
        if self.has_constant_condition(mutant) {
            self.infected.remove(mutant.0);
        }
    }

    /// Tests with equal profiles took the same branches around `mutants`, and saw the same values change.
    pub fn get_profile(&self, mutants: Range<usize>) -> FixedBitSet {
        let sets = [&self.reached, &self.infected, &self.non_constant];
        let bits = mutants.flat_map(|mutant| sets.map(|set| set.contains(mutant)));
        bits.enumerate().filter_map(|(index, is_set)| is_set.then_some(index)).collect()
    }

    pub fn runs_compiler(&self) -> bool {
        !self.read_sources.is_empty() && self.usage.processes > 1
    }

    pub fn get_cost(&self) -> Duration {
        self.usage.cpu + self.usage.idle
    }

    pub fn set_measured_usage(&mut self, usage: ResourceUsage) {
        (self.usage, self.is_usage_estimated) = (usage, false);
    }
}

impl CoverageMap {
    pub fn new(constant_conditions: TiVec<MutantIndex, Option<bool>>, runs_doctests: bool) -> Self {
        let observed = vec![ObservedValues::empty(); constant_conditions.len()].into();
        let mut coverage = Self { observed, constant_conditions, ..Self::default() };
        for target in [TestTarget::CargoTests].into_iter().chain(runs_doctests.then_some(TestTarget::CargoDoctests)) {
            let stage = coverage.tests.push_and_get_key(Test::new(target, None, "the test command".into()));
            coverage.stages.push(stage);
        }
        coverage
    }

    pub fn add_binary(&mut self, binary: TestBinary) -> BinaryIndex {
        self.binaries.push_and_get_key(BinaryCoverage {
            binary,
            whole: None,
            parts: Vec::new(),
            has_unsplit_tests: false,
            has_order_dependent_coverage: false,
            writers: Vec::new(),
            startup_cpu: Duration::ZERO,
        })
    }

    pub fn add_whole_binary(&mut self, binary: BinaryIndex, name: TestName, result: &TestResult) -> TestIndex {
        let test = self.add_test(Test::new(TestTarget::Binary(binary), None, name), result);
        *self.binaries[binary].whole.insert(test)
    }

    pub fn add_part(&mut self, binary: BinaryIndex, listed: ListedTest, result: &TestResult) -> TestIndex {
        let test = self.add_test(Test::new(TestTarget::Binary(binary), Some(listed.filter), listed.name), result);
        self.binaries[binary].parts.push(test);
        test
    }

    fn add_test(&mut self, mut test: Test, result: &TestResult) -> TestIndex {
        test.set_measured_usage(result.process.usage);
        (test.statics, test.checksum) = (result.statics.clone(), compute_checksum(&result.coverage));
        let test = self.tests.push_and_get_key(test);
        self.add_recording(test, result);
        test
    }

    /// Adds one passing run's coverage to that of the test's earlier runs.
    pub fn add_recording(&mut self, test: TestIndex, result: &TestResult) {
        let test = &mut self.tests[test];
        test.has_varying_coverage |= compute_checksum(&result.coverage) != test.checksum;
        test.changes_files |= result.changed_files;
        test.code_units.union_with(&result.code_units);
        test.read_sources.extend(&result.coverage.read_sources);
        for hit in &result.coverage.hits {
            test.reached.grow_and_insert(hit.mutant.0);
            if !hit.observed.never_differed() {
                test.infected.grow_and_insert(hit.mutant.0);
            }
            let get_value = |value| if value { ObservedValues::TRUE } else { ObservedValues::FALSE };
            if self.constant_conditions[hit.mutant].map(get_value) != Some(hit.observed) {
                test.non_constant.grow_and_insert(hit.mutant.0);
            }
            self.observed[hit.mutant] |= hit.observed;
        }
    }

    /// Derives each binary's summary from its tests, once all are recorded.
    pub fn summarize_binaries(&mut self) {
        for binary in &mut self.binaries {
            binary.parts.sort_by_key(|&part| &self.tests[part].filter);
            let parts = || binary.parts.iter().map(|&part| &self.tests[part]);
            binary.startup_cpu = parts().map(|test| test.usage.cpu).min().unwrap_or_default();
            let is_writer =
                |part: &TestIndex| self.tests[*part].changes_files || self.tests[*part].statics.has_changes();
            binary.writers = binary.parts.iter().copied().filter(is_writer).collect();
            let Some(whole) = binary.whole.map(|whole| &self.tests[whole]) else { continue };
            // Child processes share no memory, and random input explains a difference by itself.
            binary.has_order_dependent_coverage = whole.statics != StaticChanges::NotInstrumented
                && !parts().any(|test| test.has_varying_coverage)
                && has_coverage_difference(whole, parts());
        }
    }

    pub fn get_binary(&self, test: TestIndex) -> Option<&BinaryCoverage> {
        let TestTarget::Binary(binary) = self.tests[test].target else { return None };
        Some(&self.binaries[binary])
    }

    /// What the test adds to a process that is started anyway.
    pub fn get_marginal_cost(&self, test: TestIndex) -> Duration {
        const MIN_COST: Duration = Duration::from_micros(60);
        let startup_cpu = self.get_binary(test).map_or(Duration::ZERO, |binary| binary.startup_cpu);
        self.tests[test].get_cost().saturating_sub(startup_cpu).max(MIN_COST)
    }

    pub fn sum_usage(&self, batch: &[TestIndex]) -> ResourceUsage {
        batch.iter().map(|&test| self.tests[test].usage).fold(ResourceUsage::default(), ResourceUsage::add_sequential)
    }

    /// The CPU time of a batch, in which each binary starts once.
    pub fn get_expected_cpu(&self, batch: &[TestIndex]) -> Duration {
        let saved = self.split_by_target(batch).map(|tests| {
            self.get_binary(tests[0]).map_or(Duration::ZERO, |binary| binary.startup_cpu * (tests.len() as u32 - 1))
        });
        self.sum_usage(batch).cpu.saturating_sub(saved.sum())
    }

    pub fn create_commands(&self, batch: &[TestIndex]) -> Vec<TestCommand> {
        let create_command = |tests: &[TestIndex]| TestCommand {
            target: self.tests[tests[0]].target,
            filters: tests.iter().filter_map(|&test| self.tests[test].filter.clone()).collect(),
        };
        self.split_by_target(batch).map(create_command).collect()
    }

    fn split_by_target<'a>(&self, batch: &'a [TestIndex]) -> impl Iterator<Item = &'a [TestIndex]> {
        batch.chunk_by(|&left, &right| self.tests[left].target == self.tests[right].target)
    }

    /// The members of `batch` that `output` does not show to have passed. The one that it names comes first.
    pub fn list_unpassed_tests(&self, batch: &[TestIndex], output: &FailureOutput) -> TestBatch {
        let has_passed = |test: &Test| {
            test.target < output.target
                || test.target == output.target
                    && test.filter.as_ref().is_some_and(|it| output.passed_filters.contains(it))
        };
        let mut tests: TestBatch = batch.iter().copied().filter(|&test| !has_passed(&self.tests[test])).collect();
        if tests.is_empty() {
            // The process failed after its last test, as in an exit handler.
            tests.extend(batch);
        }
        tests.sort_by_key(|&test| (self.tests[test].target, self.tests[test].filter != output.filter));
        tests
    }

    /// The tests that could fail, without reaching the mutant, on the state that a passing run of `batch` has left.
    pub fn list_affected_tests(&self, batch: &[TestIndex], result: &TestResult) -> TestBatch {
        let Some(binary) = self.get_binary(batch[0]) else { return Vec::new() };
        if result.changed_files {
            let suite: TestBatch = self.binaries.iter().filter_map(|binary| binary.whole).collect();
            return if suite == batch { Vec::new() } else { suite };
        }
        let is_affected = |whole: &TestIndex| {
            !batch.contains(whole) && result.statics.may_affect_other_tests(&self.tests[*whole].statics)
        };
        Vec::from_iter(binary.whole.filter(is_affected))
    }

    pub fn get_evidence(&self, mutant: MutantIndex) -> Evidence {
        let reaches_mutant = |test: &TestIndex| self.tests[*test].reaches_mutant(mutant);
        let mut reaching_tests = Vec::new();
        for binary in &self.binaries {
            let earlier_count = reaching_tests.len();
            reaching_tests.extend(binary.parts.iter().copied().filter(reaches_mutant));
            if reaching_tests.len() == earlier_count {
                reaching_tests.extend(binary.whole.filter(reaches_mutant));
            }
        }
        let names = reaching_tests.iter().take(Evidence::NAMED_TESTS).map(|&test| self.tests[test].name.clone());
        Evidence {
            reaching_tests: reaching_tests.len(),
            reached_by: names.collect(),
            observed: self.observed[mutant],
            ..Evidence::default()
        }
    }

    /// The tests as users count them: a whole binary only where it has no parts.
    pub fn list_smallest_tests(&self) -> impl Iterator<Item = TestIndex> {
        self.binaries.iter().flat_map(BinaryCoverage::list_smallest_tests)
    }
}

impl BinaryCoverage {
    pub fn list_smallest_tests(&self) -> impl Iterator<Item = TestIndex> {
        self.parts.iter().copied().chain(self.whole.filter(|_| self.parts.is_empty()))
    }
}

/// Whether `whole` reaches other mutants than `parts` do.
pub fn has_coverage_difference<'a>(whole: &Test, parts: impl Iterator<Item = &'a Test>) -> bool {
    let mut reached_separately = FixedBitSet::new();
    parts.for_each(|test| reached_separately.union_with(&test.reached));
    reached_separately.symmetric_difference_count(&whole.reached) > 0
}

fn compute_checksum(coverage: &Coverage) -> u64 {
    coverage.hits.iter().map(MutantHit::compute_checksum).fold(0, u64::wrapping_add)
}
