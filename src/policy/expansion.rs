//! Tests a mutant that a procedural macro runs: compiles the units that reach it one by one, and selects the tests of
//! each whose expansion has changed.

use std::collections::BTreeSet;

use tracing::debug;

use super::confirmation::ConfirmedKill;
use super::context::Context;
use super::selection::TestQueue;
use crate::model::expansion::{CompilationUnit, CompileResult, CompileStatus, CompileTask, UnitKind};
use crate::model::indexes::{BinaryIndex, MutantIndex, UnitIndex};
use crate::model::resources::ExceededLimit;
use crate::model::task::{Task, TestTarget};
use crate::model::verdict::{Engine, Evidence, ObservedValues, Outcome};

#[derive(Debug)]
pub struct ExpansionCheck {
    mutant: MutantIndex,
    pending_units: BTreeSet<UnitIndex>,
    /// The pending units that have changed and pass the type check.
    checked_units: BTreeSet<UnitIndex>,
    /// The compilation in progress.
    task: Option<CompileTask>,
    /// Those that a changed unit affects, and that have not been selected yet.
    pending_binaries: BTreeSet<BinaryIndex>,
    /// The tests that reach the mutant at run time. They go last, when every binary is up to date.
    run_time_tests: Option<TestQueue>,
    /// A changed expansion may define tests that no binary runs, so only a rebuild can show survival.
    pub may_miss_tests: bool,
    observed: ObservedValues,
}

pub enum ExpansionStep {
    Compile(Task),
    Test(TestQueue),
}

pub enum ExpansionConclusion {
    Detected(ConfirmedKill),
    NeedsRebuild,
}

impl ExpansionCheck {
    pub fn new(context: &Context<'_>, mutant: MutantIndex, run_time_tests: TestQueue) -> Self {
        let is_infected = |unit: &CompilationUnit| unit.hits.get(&mutant).is_some_and(|it| !it.never_differed());
        Self {
            mutant,
            pending_units: context.units.keys().filter(|&unit| is_infected(&context.units[unit])).collect(),
            checked_units: BTreeSet::new(),
            task: None,
            pending_binaries: BTreeSet::new(),
            run_time_tests: Some(run_time_tests),
            may_miss_tests: false,
            observed: ObservedValues::empty(),
        }
    }

    /// Call this when the tests of the last step have passed. Returns `None` if nothing is left.
    pub fn plan_next_step(&mut self, context: &Context<'_>) -> Option<ExpansionStep> {
        // `cargo test` builds every target before it runs a test, and a failed build is the reason for the kill.
        let is_unchecked =
            |unit: &UnitIndex| context.units[*unit].kind <= UnitKind::TestTarget && !self.checked_units.contains(unit);
        let unchecked_units = BTreeSet::from_iter(self.pending_units.iter().copied().filter(is_unchecked));
        let is_current = |binary: &BinaryIndex| {
            unchecked_units.is_empty()
                && self.pending_units.iter().all(|&unit| !context.units[unit].binaries.contains(binary))
        };
        let binaries = Vec::from_iter(self.pending_binaries.extract_if(.., is_current));
        if !binaries.is_empty() {
            return Some(ExpansionStep::Test(self.select_binaries(context, &binaries)));
        }
        let candidates = if unchecked_units.is_empty() { &self.pending_units } else { &unchecked_units };
        let Some(unit) = candidates.iter().copied().min_by_key(|&unit| self.get_rank(context, unit)) else {
            return self.run_time_tests.take().map(ExpansionStep::Test);
        };
        // The last unchecked unit is built in full, since its tests run next.
        let is_check_only = context.units[unit].kind == UnitKind::TestTarget && unchecked_units.len() > 1;
        let limits = context.settings.limits.get_compile_limits(context.units[unit].usage, context.build_usage);
        let task = self.task.insert(CompileTask { unit, mutant: self.mutant, is_check_only, limits });
        Some(ExpansionStep::Compile(Task::CompileUnit(task.clone())))
    }

    /// Libraries go in the order of their dependencies. Of the tests, cheap and likely killers go first.
    fn get_rank(&self, context: &Context<'_>, index: UnitIndex) -> impl Ord + use<> {
        let unit = &context.units[index];
        let info = &context.settings.mutants[self.mutant];
        let rejection_count = context.rejection_counts.get(&(info.source, info.function_offset, index));
        let is_leaf = matches!(unit.kind, UnitKind::TestTarget | UnitKind::Doctest);
        (unit.kind, is_leaf.then(|| unit.usage.cpu / (1 + rejection_count.unwrap_or(&0))))
    }

    /// A binary runs whole, since any of its tests may use the changed code, and their names may have changed.
    fn select_binaries(&mut self, context: &Context<'_>, indexes: &[BinaryIndex]) -> TestQueue {
        let coverage = &context.coverage;
        if let Some(queue) = &mut self.run_time_tests {
            queue.tests.retain(|&test| indexes.iter().all(|&it| coverage.tests[test].target != TestTarget::Binary(it)));
        }
        let binaries = indexes.iter().map(|&index| &coverage.binaries[index]);
        self.may_miss_tests |= binaries.clone().any(|binary| binary.whole.is_none());
        let wholes = binaries.clone().filter_map(|binary| binary.whole);
        if context.settings.finds_all_killers {
            TestQueue::new(binaries.flat_map(|it| it.list_smallest_tests()).collect(), wholes.map(|whole| vec![whole]))
        } else {
            TestQueue::new(wholes.collect(), [])
        }
    }

    /// Returns `None` while the mutant's test goes on.
    pub fn handle_result(&mut self, context: &mut Context<'_>, result: CompileResult) -> Option<ExpansionConclusion> {
        let CompileTask { unit: index, is_check_only, .. } = self.task.take().expect("a result answers a task");
        let info = &context.settings.mutants[self.mutant];
        debug!(mutant = info.id, unit = index.0, is_check_only, cpu = ?result.cpu, "compile: {}", <&str>::from(&result.status));
        self.pending_units.remove(&index);
        self.observed |= result.observed;
        let unit = &context.units[index];
        let detect = |outcome, excerpt| {
            ExpansionConclusion::Detected(ConfirmedKill::from_build(self.mutant, Engine::Switch, outcome, excerpt))
        };
        Some(match result.status {
            CompileStatus::Unchanged => return None,
            _ if unit.is_opaque => ExpansionConclusion::NeedsRebuild,
            CompileStatus::Changed if is_check_only => {
                self.pending_units.insert(index);
                self.checked_units.insert(index);
                return None;
            }
            CompileStatus::Changed => {
                let dependents = context.units.keys().filter(|&it| context.units[it].dependencies.contains(&index));
                self.pending_units.extend(dependents);
                self.pending_binaries.extend(&unit.binaries);
                self.may_miss_tests |= unit.has_fixed_test_list;
                return None;
            }
            // An error in a crate that contains the patch makes the mutant unviable.
            CompileStatus::Rejected(excerpt) if !unit.sources.contains(&info.source) => {
                *context.rejection_counts.entry((info.source, info.function_offset, index)).or_default() += 1;
                detect(Outcome::Killed, Some(excerpt))
            }
            // The other limits are lower than those of a build.
            CompileStatus::Exceeded(ExceededLimit::InfiniteLoop | ExceededLimit::Memory) => {
                detect(Outcome::Timeout, None)
            }
            CompileStatus::Exceeded(ExceededLimit::Cpu) => {
                context.slow_expansions.insert(self.mutant);
                ExpansionConclusion::NeedsRebuild
            }
            _ => ExpansionConclusion::NeedsRebuild,
        })
    }

    /// Adds what the macros observed to the run-time `evidence`. `None` if no test can be named as reaching the mutant.
    pub fn add_evidence(&self, context: &Context<'_>, mut evidence: Evidence) -> Option<Evidence> {
        let mut binaries = BTreeSet::new();
        for (unit, observed) in context.units.iter().filter_map(|unit| Some((unit, unit.hits.get(&self.mutant)?))) {
            evidence.observed |= *observed | self.observed;
            binaries.extend(unit.binaries.iter().filter(|_| unit.kind != UnitKind::Dependency));
        }
        for whole in binaries.into_iter().filter_map(|binary: BinaryIndex| context.coverage.binaries[binary].whole) {
            let test = &context.coverage.tests[whole];
            if !test.reaches_mutant(self.mutant) {
                evidence.reaching_tests += 1;
                evidence.reached_by.push(test.name.clone());
            }
        }
        evidence.reached_by.truncate(Evidence::NAMED_TESTS);
        (evidence.reaching_tests > 0).then_some(evidence)
    }
}
