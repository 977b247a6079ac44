//! Test selection: which tests a mutant must pass, and which of them must share a process.

use std::collections::VecDeque;
use std::time::Duration;

use fixedbitset::FixedBitSet;

use super::context::Context;
use super::coverage::{BinaryCoverage, CoverageMap, Test, TestBatch};
use super::history::Reliability;
use super::ranking::{KillCounts, sort_tests};
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::statics::StaticChanges;

/// About the cost of starting a process, so tests that fit in it are almost free.
const FIRST_BATCH_COST: Duration = Duration::from_micros(500);
const BATCH_GROWTH_FACTOR: u32 = 4;
/// A batch goes on after a failure, so it grows only until starting its process is this small a fraction of it.
const MAX_BATCH_COST_IN_STARTUPS: u32 = 24;
/// Keeps a command line short enough for every system.
const MAX_FILTER_BYTES: usize = 24_000;
/// A survivor must pass tests with varying coverage this many more times, or until that has cost `MAX_REPEAT_COST`.
const MAX_REPEAT_COUNT: u128 = 7;
const MAX_REPEAT_COST: Duration = Duration::from_millis(500);
/// Earlier tests that change the same state as a later one join a rerun until they cost this much.
const REDUNDANT_PREREQUISITE_COST: Duration = Duration::from_millis(5);

/// The tests that a mutant has yet to pass.
#[derive(Debug)]
pub struct TestQueue {
    /// Likely and cheap killers first. These can be batched freely.
    pub tests: VecDeque<TestIndex>,
    /// Run last and undivided, since their tests affect each other or must be repeated.
    pub groups: VecDeque<TestBatch>,
    batch_cost: Duration,
}

/// How the tests of one binary affect each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sharing {
    Independent,
    /// Through the statics that `BinaryCoverage::writers` change.
    ThroughWriters,
    /// In a way that only the whole binary shows. A kill by one test still stands.
    WholeForSurvivors,
    /// In an unknown way, so no result of a single test counts.
    WholeOnly,
}

fn get_sharing(coverage: &CoverageMap, binary: &BinaryCoverage) -> Sharing {
    let Some(whole) = binary.whole.map(|whole| &coverage.tests[whole]) else { return Sharing::Independent };
    let has_writer = whole.statics.has_workspace_changes()
        || binary.writers.iter().any(|&writer| coverage.tests[writer].statics.has_workspace_changes());
    if binary.parts.is_empty() || whole.statics == StaticChanges::Unknown || binary.has_unsplit_tests && has_writer {
        Sharing::WholeOnly
    } else if binary.has_unsplit_tests || binary.has_order_dependent_coverage {
        Sharing::WholeForSurvivors
    } else if has_writer {
        Sharing::ThroughWriters
    } else {
        Sharing::Independent
    }
}

/// Whether the results of single tests decide for the whole binary.
pub fn has_independent_parts(coverage: &CoverageMap, binary: &BinaryCoverage) -> bool {
    get_sharing(coverage, binary) == Sharing::Independent
}

pub fn select_tests(context: &Context<'_>, kill_counts: &KillCounts, mutant: MutantIndex) -> TestQueue {
    let (coverage, info) = (&context.coverage, &context.settings.mutants[mutant]);
    let can_detect = |test: &TestIndex| coverage.tests[*test].can_detect_mutant(mutant, info.source);
    let (mut tests, mut groups, mut repeats) = (Vec::new(), Vec::new(), Vec::new());
    for binary in &coverage.binaries {
        let mut selected: Vec<_> = binary.parts.iter().copied().filter(can_detect).collect();
        let detecting_whole = binary.whole.filter(can_detect);
        if selected.is_empty() && detecting_whole.is_none() {
            continue;
        }
        let is_varying = |test: &TestIndex| coverage.tests[*test].has_varying_coverage && can_detect(test);
        repeats.extend(repeat_batch(coverage, binary.list_smallest_tests().filter(is_varying).collect()));
        let group: TestBatch = match get_sharing(coverage, binary) {
            Sharing::WholeOnly if !context.settings.finds_all_killers || selected.is_empty() => {
                tests.extend(binary.whole);
                continue;
            }
            // The parts show all values of a condition, so the whole binary adds nothing to what they have ruled out.
            Sharing::Independent
                if !selected.is_empty()
                    || detecting_whole.is_some_and(|whole| coverage.tests[whole].has_constant_condition(mutant)) =>
            {
                Vec::new()
            }
            Sharing::ThroughWriters if !selected.is_empty() => group_with_writers(coverage, binary, mutant, &selected),
            _ => binary.whole.into_iter().collect(),
        };
        if !group.is_empty() && !context.settings.finds_all_killers {
            // Only the group can clear the mutant, so single tests are only worth the chance of a quick kill.
            sort_tests(context, kill_counts, mutant, &mut selected);
            let mut remaining_cost = Some(coverage.get_expected_cpu(&group) / 2 + binary.startup_cpu);
            selected.retain(|&test| {
                remaining_cost = remaining_cost.and_then(|cost| cost.checked_sub(coverage.get_marginal_cost(test)));
                remaining_cost.is_some()
            });
        }
        tests.append(&mut selected);
        groups.extend((!group.is_empty()).then_some(group));
    }
    sort_tests(context, kill_counts, mutant, &mut tests);
    groups.sort_by_cached_key(|group| coverage.get_expected_cpu(group));
    TestQueue::new(tests, groups.into_iter().chain(repeats))
}

/// Any test may read what a writer leaves. So a mutant that a writer reaches needs the whole binary, and any other
/// mutant needs its own tests after the writers.
fn group_with_writers(
    coverage: &CoverageMap,
    binary: &BinaryCoverage,
    mutant: MutantIndex,
    selected: &[TestIndex],
) -> TestBatch {
    let is_writer = |test: TestIndex| coverage.tests[test].statics.has_workspace_changes();
    let is_member = |&test: &TestIndex| is_writer(test) || coverage.tests[test].reaches_mutant(mutant);
    let mut group: TestBatch = binary.parts.iter().copied().filter(is_member).collect();
    group.extend(selected.iter().filter(|test| !is_member(test)));
    let filter_bytes: usize = group.iter().map(|&test| coverage.tests[test].name.len() + 1).sum();
    if selected.iter().copied().any(is_writer) || filter_bytes > MAX_FILTER_BYTES {
        binary.whole.into_iter().collect()
    } else {
        group
    }
}

fn repeat_batch(coverage: &CoverageMap, batch: TestBatch) -> impl Iterator<Item = TestBatch> {
    let usage = coverage.sum_usage(&batch);
    let affordable_count =
        MAX_REPEAT_COST.as_nanos() / (coverage.get_expected_cpu(&batch) + usage.idle).as_nanos().max(1);
    let repeat_count = if batch.is_empty() { 0 } else { affordable_count.clamp(1, MAX_REPEAT_COUNT) };
    std::iter::repeat_n(batch, repeat_count as usize)
}

/// `test`, after the tests that `cargo test` runs earlier and whose statics or files could make it pass.
pub fn add_prerequisites(coverage: &CoverageMap, test: TestIndex) -> TestBatch {
    let (own, Some(own_binary)) = (&coverage.tests[test], coverage.get_binary(test)) else { return vec![test] };
    if get_sharing(coverage, own_binary) == Sharing::WholeOnly && own.filter.is_some() {
        return own_binary.whole.into_iter().collect();
    }
    // Rustdoc and nextest run their processes in no fixed order.
    let candidates = coverage
        .binaries
        .iter()
        .filter(|binary| binary.binary.is_sequential)
        .flat_map(|binary| binary.writers.iter().copied().chain(binary.whole.filter(|_| binary.parts.is_empty())));
    let is_earlier = |other: &TestIndex| {
        let other = &coverage.tests[*other];
        (other.target, &other.filter) < (own.target, &own.filter)
    };
    let mut candidates: Vec<_> = candidates.filter(is_earlier).collect();
    let list_statics =
        |other: &Test| if other.target == own.target { other.statics.list_changes() } else { FixedBitSet::new() };
    let (mut batch, mut cost) = (vec![test], Duration::ZERO);
    let (mut covered_statics, mut covers_files) = (FixedBitSet::new(), false);
    // The last write to a file or to a static of the workspace counts, so the nearest writers come first. A dependency's
    // static is mostly a cache that any test can fill, so there the cheapest one does.
    let is_ordered =
        |other: &Test| other.changes_files || other.target == own.target && other.statics.has_workspace_changes();
    candidates.reverse();
    candidates.sort_by_key(|&it| (!is_ordered(&coverage.tests[it])).then(|| coverage.get_marginal_cost(it)));
    for candidate in candidates {
        let (other, marginal_cost) = (&coverage.tests[candidate], coverage.get_marginal_cost(candidate));
        let statics = list_statics(other);
        let adds_state = !statics.is_subset(&covered_statics) || other.changes_files && !covers_files;
        if adds_state || is_ordered(other) && cost + marginal_cost <= REDUNDANT_PREREQUISITE_COST {
            covered_statics.union_with(&statics);
            covers_files |= other.changes_files;
            cost += marginal_cost;
            batch.push(candidate);
        }
    }
    batch.sort_by_key(|&it| (coverage.tests[it].target, &coverage.tests[it].filter));
    batch
}

impl TestQueue {
    pub fn new(tests: Vec<TestIndex>, groups: impl IntoIterator<Item = TestBatch>) -> Self {
        Self { tests: tests.into(), groups: groups.into_iter().collect(), batch_cost: FIRST_BATCH_COST }
    }

    /// The next test, with as many more of its binary as the growing batch cost allows.
    pub fn take_batch(&mut self, context: &Context<'_>) -> Option<TestBatch> {
        let (coverage, first) = (&context.coverage, self.tests.pop_front()?);
        let can_share_process = |index: TestIndex| {
            let test = &coverage.tests[index];
            test.target == coverage.tests[first].target
                && test.filter.is_some()
                && test.read_sources.is_empty()
                && context.history.get_reliability(index) == Reliability::Reliable
        };
        let mut batch = vec![first];
        if can_share_process(first) && !context.settings.finds_all_killers {
            let (mut remaining_cost, mut filter_bytes) = (self.batch_cost, 0);
            self.tests.retain(|&test| {
                let cost = coverage.get_marginal_cost(test);
                let joins_batch = cost <= remaining_cost && filter_bytes < MAX_FILTER_BYTES && can_share_process(test);
                if joins_batch {
                    remaining_cost -= cost;
                    filter_bytes += coverage.tests[test].name.len() + 1;
                    batch.push(test);
                }
                !joins_batch
            });
            let startup_cpu = coverage.get_binary(first).map_or(Duration::ZERO, |binary| binary.startup_cpu);
            let max_cost = startup_cpu.max(FIRST_BATCH_COST) * MAX_BATCH_COST_IN_STARTUPS;
            self.batch_cost = (self.batch_cost * BATCH_GROWTH_FACTOR).min(max_cost);
        }
        Some(batch)
    }

    pub fn return_tests(&mut self, tests: &[TestIndex]) {
        tests.iter().rev().for_each(|&test| self.tests.push_front(test));
    }
}
