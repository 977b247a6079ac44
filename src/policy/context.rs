//! The settings and measurements that every rule reads, and the translation of a test run into a task.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use typed_index_collections::TiVec;

use super::coverage::{CoverageMap, TestBatch};
use super::history::{Reliability, TestHistory};
use super::limits::{LimitPolicy, TimeoutMode};
use crate::model::expansion::CompilationUnit;
use crate::model::indexes::{MutantIndex, SourceIndex, TestIndex, UnitIndex};
use crate::model::options::EngineChoice;
use crate::model::resources::{ResourceLimits, ResourceUsage};
use crate::model::reuse::{CodeDigests, VerdictRecord};
use crate::model::task::{Isolation, ProcessKind, SourceAccess, Task, TestMode, TestTask};
use crate::model::test_change::ChangedTestFilter;
use crate::model::verdict::TestName;

#[derive(Clone, Debug)]
pub struct RunSettings {
    /// In source order.
    pub mutants: TiVec<MutantIndex, MutantInfo>,
    pub limits: LimitPolicy,
    pub engine: EngineChoice,
    /// Why test binaries cannot be started directly, so that every mutant needs a rebuild.
    pub rebuild_cause: Option<&'static str>,
    pub runs_doctests: bool,
    /// The doctests cannot be selected alone, so their stage runs the other tests again.
    pub doctests_include_tests: bool,
    /// Some tests must run alone, and the test command cannot separate them.
    pub is_test_command_exclusive: bool,
    pub has_target_runner: bool,
    pub has_reset_command: bool,
    /// Go on after a mutant's first kill, to find every test that kills it.
    pub finds_all_killers: bool,
    /// An earlier attempt failed, so the unmutated tests are checked before anything is instrumented.
    pub starts_with_reference: bool,
    /// The mutants that it excludes are `skipped`, as `unreached`.
    pub changed_tests: Option<ChangedTestFilter>,
}

#[derive(Clone, Debug)]
pub struct MutantInfo {
    pub id: String,
    pub source: SourceIndex,
    /// The byte offset of its function, which identifies that within the source.
    pub function_offset: usize,
    /// With its type, as users see it.
    pub function_name: String,
    /// The constant that replaces a condition which probably has no side effect.
    pub constant_condition: Option<bool>,
    /// The test that killed it in the last run.
    pub earlier_killer: Option<TestName>,
    /// If it survives, its priority depends on whether other functions ran differently.
    pub needs_trace: bool,
    /// Its entry in the verdict cache, under `--iterate`.
    pub record: Option<Arc<VerdictRecord>>,
}

pub struct Context<'a> {
    pub settings: &'a RunSettings,
    pub coverage: CoverageMap,
    pub history: TestHistory,
    pub units: TiVec<UnitIndex, CompilationUnit>,
    /// By source, function offset and unit: how many mutants of the function have made the unit fail to compile.
    pub rejection_counts: HashMap<(SourceIndex, usize, UnitIndex), u32>,
    /// The mutants with which a unit exceeded its CPU limit.
    pub slow_expansions: HashSet<MutantIndex>,
    /// Of the longest build that passed.
    pub build_usage: ResourceUsage,
    /// Some uninstrumented build has passed, so a compile error is the patch's.
    pub has_passing_build: bool,
    pub merges_doctests: bool,
    /// Some tests fail when instrumented, so only a rebuild can show that a mutant survives.
    pub is_coverage_partial: bool,
    /// How many tests have been found to collide. A pass from before the latest one may have come from a collision.
    pub collision_count: usize,
    /// Of the instrumented build, if verdicts are recorded.
    pub digests: Option<CodeDigests>,
}

#[derive(Clone, Debug)]
pub struct TestRun {
    pub batch: TestBatch,
    pub mode: TestMode,
    /// The active mutants of [`TestMode::HigherOrder`].
    pub combined_mutants: Vec<MutantIndex>,
    pub timeout: TimeoutMode,
    /// The minimum; the tests' settings and history can raise it.
    pub isolation: Isolation,
    pub process: ProcessKind,
}

impl TestRun {
    pub fn new(batch: TestBatch, mode: TestMode, timeout: TimeoutMode) -> Self {
        let (isolation, process) = (Isolation::Concurrent, ProcessKind::Forked);
        Self { batch, mode, combined_mutants: Vec::new(), timeout, isolation, process }
    }

    /// A run that verifies a suspect result has no other test beside it, and bypasses the fork server.
    pub fn into_isolated(self) -> Self {
        Self { isolation: Isolation::Exclusive, process: ProcessKind::Fresh, ..self }
    }
}

impl<'a> Context<'a> {
    pub fn new(settings: &'a RunSettings) -> Self {
        Self {
            settings,
            coverage: CoverageMap::new(
                settings.mutants.iter().map(|it| it.constant_condition).collect(),
                settings.runs_doctests,
            ),
            history: TestHistory::default(),
            units: TiVec::new(),
            rejection_counts: HashMap::new(),
            slow_expansions: HashSet::new(),
            build_usage: ResourceUsage::default(),
            has_passing_build: false,
            merges_doctests: false,
            is_coverage_partial: false,
            collision_count: 0,
            digests: None,
        }
    }

    pub fn record_passing_build(&mut self, usage: ResourceUsage) {
        self.has_passing_build = true;
        self.build_usage = std::cmp::max_by_key(self.build_usage, usage, |usage| usage.cpu);
    }

    pub fn is_reached_by_macro(&self, mutant: MutantIndex) -> bool {
        self.units.iter().any(|unit| unit.hits.contains_key(&mutant))
    }

    pub fn get_build_limits(&self, mutant: MutantIndex) -> ResourceLimits {
        if self.slow_expansions.contains(&mutant) {
            self.settings.limits.get_slow_expansion_limits(self.build_usage)
        } else {
            self.settings.limits.get_build_limits(self.build_usage)
        }
    }

    pub fn get_full_limits(&self, batch: &[TestIndex]) -> ResourceLimits {
        self.settings.limits.get_test_limits(self.coverage.sum_usage(batch))
    }

    pub fn is_usage_estimated(&self, batch: &[TestIndex]) -> bool {
        batch.iter().any(|&test| self.coverage.tests[test].is_usage_estimated)
    }

    /// Whether more workers than `--jobs` may wait for tests that need no core.
    pub fn can_oversubscribe_workers(&self) -> bool {
        self.settings.limits.job_count > 1 && !self.settings.has_reset_command && !self.history.has_flaky_test()
    }

    /// A flaky test also makes every larger unit that contains it suspect, or flaky too if it may collide.
    pub fn mark_test_flaky(&mut self, test: TestIndex, name: TestName) {
        self.history.downgrade_test(test, Reliability::Flaky, Some(name));
        let whole = self.coverage.get_binary(test).and_then(|binary| binary.whole);
        let reliability = if self.may_collide(test) { Reliability::Flaky } else { Reliability::Suspect };
        for container in whole.into_iter().chain(self.coverage.stages.iter().copied()).filter(|&it| it != test) {
            self.history.downgrade_test(container, reliability, None);
        }
    }

    pub fn create_task(&self, run: &TestRun) -> Task {
        let (coverage, policy) = (&self.coverage, &self.settings.limits);
        let usage = coverage.sum_usage(&run.batch);
        let limits = match run.mode {
            TestMode::Mutated(_) | TestMode::HigherOrder => {
                let may_break_state = run.batch.iter().any(|&test| {
                    coverage.tests[test].usage.may_use_external_state() && !self.history.tolerates_termination(test)
                });
                policy.get_run_limits(usage, coverage.get_expected_cpu(&run.batch), run.timeout, may_break_state)
            }
            _ if self.is_usage_estimated(&run.batch) => {
                policy.get_limits_for_estimate(usage.add_sequential(self.build_usage))
            }
            _ => policy.get_test_limits(usage),
        };
        let tests = || run.batch.iter().map(|&test| &coverage.tests[test]);
        let reads_mutated_file = matches!(run.mode, TestMode::Mutated(mutant)
            if tests().any(|test| test.read_sources.contains(&self.settings.mutants[mutant].source)));
        Task::Test(TestTask {
            commands: coverage.create_commands(&run.batch),
            mode: run.mode,
            combined_mutants: run.combined_mutants.clone(),
            limits,
            isolation: run.batch.iter().map(|&test| self.get_min_isolation(test)).fold(run.isolation, Isolation::max),
            process: run.process,
            source_access: SourceAccess { reads_mutated_file, runs_compiler: tests().any(|it| it.runs_compiler()) },
            merges_doctests: self.merges_doctests,
        })
    }

    fn get_min_isolation(&self, test: TestIndex) -> Isolation {
        let binary = self.coverage.get_binary(test);
        if binary.map_or(self.settings.is_test_command_exclusive, |binary| binary.binary.runs_alone) {
            Isolation::Exclusive
        } else if self.may_collide(test) {
            Isolation::Serial
        } else {
            Isolation::Concurrent
        }
    }

    /// A collision can also make a test pass, on what another worker wrote.
    pub fn may_collide(&self, test: TestIndex) -> bool {
        self.coverage.tests[test].usage.may_use_external_state()
            && self.history.get_reliability(test) == Reliability::Flaky
    }
}
