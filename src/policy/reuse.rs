//! Records the runs that each verdict rests on, and decides which earlier runs need not be repeated.
//!
//! A run would repeat exactly, given the same random input, in any tree that has the units that it depended on. So it
//! holds while the baseline has tests with the same digests, and the tree has each further unit that the run lists.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use typed_index_collections::{TiSlice, TiVec};

use super::context::{Context, TestRun};
use super::coverage::{Test, TestBatch};
use super::history::Reliability;
use super::limits::TimeoutMode;
use super::selection::{TestQueue, add_prerequisites};
use crate::model::digest::compute_hash;
use crate::model::indexes::{MutantIndex, TestIndex};
use crate::model::resources::ProcessStatus;
use crate::model::reuse::{CodeDigests, DigestList, RunRecord, VerdictRecord, VerdictRecords};
use crate::model::task::{TestMode, TestResult};
use crate::model::verdict::{Engine, ObservedValues, Outcome, Verdict};

/// Does nothing unless [`Context::digests`] is present.
#[derive(Default)]
pub struct VerdictReuse {
    test_digests: TiVec<TestIndex, u64>,
    tests_by_digest: HashMap<u64, TestIndex>,
    /// `test_digests`, sorted.
    baseline: DigestList,
    /// Of all binaries together. A run that leaves files changed depends on it.
    suite_digest: u64,
    units: HashSet<u64>,
    traces: HashMap<MutantIndex, Trace>,
}

/// The runs of one mutant since it was last queued, reused ones included.
#[derive(Default)]
struct Trace {
    passes: Vec<RunRecord>,
    last_failure: Option<Failure>,
    has_side_effects: bool,
    /// It has a valid record, and no test has run with it.
    is_reused: bool,
}

struct Failure {
    run: RunRecord,
    is_timeout: bool,
}

impl VerdictReuse {
    pub fn new(context: &Context<'_>) -> Self {
        let (Some(digests), coverage) = (&context.digests, &context.coverage) else { return Self::default() };
        let hash_test = |test: &Test| {
            // The order of units changes when a function is moved.
            let units = test.code_units.ones().map(|unit| digests.units[unit]).fold(0, u64::wrapping_add);
            compute_hash((&test.filter, units, (!test.read_sources.is_empty()).then_some(digests.tree)))
        };
        let test_digests: TiVec<TestIndex, _> = coverage.tests.iter().map(hash_test).collect();
        let whole_binaries = coverage.binaries.iter().filter_map(|binary| binary.whole);
        let suite_digest = whole_binaries.map(|test| test_digests[test]).fold(0, u64::wrapping_add);
        let mut baseline = test_digests.raw.clone();
        baseline.sort_unstable();
        Self {
            tests_by_digest: test_digests.iter_enumerated().map(|(test, &digest)| (digest, test)).collect(),
            test_digests,
            baseline: baseline.into(),
            suite_digest,
            units: digests.units.iter().copied().chain([suite_digest]).collect(),
            traces: HashMap::new(),
        }
    }

    /// The earlier verdict of `mutant` if it holds with no run of tests, and the test that it rests on. A switched
    /// survivor is left to [`Self::start_search`]. Call this before `mutant` is first queued for `engine`.
    pub fn reuse_verdict(
        &mut self,
        context: &Context<'_>,
        mutant: MutantIndex,
        engine: Engine,
    ) -> Option<(Verdict, Option<TestIndex>)> {
        let record = find_record(context, mutant)?;
        let mut verdict = Verdict {
            reason: record.reason,
            killed_by: record.killed_by.clone(),
            output: record.output.clone(),
            ..Verdict::new(record.outcome, Some(record.engine))
        };
        let (mut trace, mut killer) = (Trace { is_reused: true, ..Trace::default() }, None);
        if is_observed(context, mutant, record.engine) {
            let run =
                record.runs.first().filter(|_| engine == Engine::Switch && record.outcome != Outcome::Survived)?;
            let test = *self.resolve_run(context, run)?.first()?;
            // A new or changed test may leave state with which the failing test passes.
            let is_known = |it: &TestIndex| record.baseline.binary_search(&self.test_digests[*it]).is_ok();
            add_prerequisites(&context.coverage, test).iter().all(is_known).then_some(())?;
            // A doctest's name holds its line number.
            if context.coverage.get_binary(test)?.binary.is_doctest {
                verdict.killed_by = Some(context.coverage.tests[test].name.clone());
            }
            trace.last_failure = Some(Failure { run: run.clone(), is_timeout: false });
            killer = Some(test);
        }
        self.traces.insert(mutant, trace);
        Some((verdict, killer))
    }

    /// Removes from `queue` what `mutant` is known to pass, unless it has been tested before in this run. Returns the
    /// values that those passes observed.
    pub fn start_search(
        &mut self,
        context: &Context<'_>,
        mutant: MutantIndex,
        queue: &mut TestQueue,
    ) -> ObservedValues {
        let is_retest = self.traces.insert(mutant, Trace::default()).is_some();
        let is_survivor = |it: &&VerdictRecord| it.outcome == Outcome::Survived;
        let Some(record) = find_record(context, mutant).filter(is_survivor).filter(|_| !is_retest) else {
            return ObservedValues::empty();
        };
        let is_varying = |test: &TestIndex| context.coverage.tests[*test].has_varying_coverage;
        let mut passes = Vec::from_iter(record.runs.iter().filter_map(|it| Some((it, self.resolve_run(context, it)?))));
        if passes.len() < record.runs.len() {
            // The remaining passes of a random test are those that avoided the change, and so no fair sample.
            passes.retain(|(_, batch)| !record.has_side_effects && !batch.iter().any(is_varying));
        }
        let passed_tests: HashSet<_> = passes.iter().flat_map(|(_, batch)| batch).collect();
        let has_passed_whole = |test: &TestIndex| {
            let whole = context.coverage.get_binary(*test).and_then(|binary| binary.whole);
            is_reliable(context, *test) && whole.is_some_and(|whole| passed_tests.contains(&whole))
        };
        queue.tests.retain(|test| !passed_tests.contains(test) && !has_passed_whole(test));
        // A group that must be repeated needs a pass for each time.
        for (_, batch) in &passes {
            queue.groups.iter().position(|group| group == batch).and_then(|index| queue.groups.remove(index));
        }
        queue.groups.retain(|group| group.iter().any(|test| is_varying(test) || !has_passed_whole(test)));
        let passes = Vec::from_iter(passes.iter().map(|&(run, _)| run.clone()));
        let observed = passes.iter().map(|run| ObservedValues::from_bits_truncate(run.observed)).collect();
        let has_side_effects = record.has_side_effects && !passes.is_empty();
        self.traces.insert(mutant, Trace { passes, last_failure: None, has_side_effects, is_reused: true });
        observed
    }

    /// The tests of `run`, if it would have the same result now.
    fn resolve_run(&self, context: &Context<'_>, run: &RunRecord) -> Option<TestBatch> {
        let find_test = |digest| self.tests_by_digest.get(digest).copied().filter(|&it| is_reliable(context, it));
        run.units.iter().all(|unit| self.units.contains(unit)).then(|| run.tests.iter().map(find_test).collect())?
    }

    pub fn record_run(&mut self, context: &Context<'_>, run: &TestRun, result: &TestResult) {
        let (Some(digests), TestMode::Mutated(mutant), coverage) = (&context.digests, run.mode, &context.coverage)
        else {
            return;
        };
        // Uninstrumented binaries report no units.
        let Some(trace) = self.traces.get_mut(&mutant).filter(|_| !result.code_units.is_clear()) else { return };
        trace.is_reused = false;
        // The search repeats such a run with the full limit.
        if matches!(result.process.status, ProcessStatus::Exceeded(limit) if run.timeout.shortens_limit(limit))
            && run.timeout != TimeoutMode::Rerun
        {
            return;
        }
        let mut further_units = result.code_units.clone();
        run.batch.iter().for_each(|&test| further_units.difference_with(&coverage.tests[test].code_units));
        let mut units = list_unit_digests(digests, &further_units);
        let mut tests = run.batch.clone();
        if let Some(output) = &result.failure {
            let failed_test = coverage.list_unpassed_tests(&run.batch, output)[0];
            tests.sort_by_key(|&test| test != failed_test);
            // A timeout is confirmed under short limits, so its earlier run got further.
            let earlier = trace.last_failure.take().filter(|it| it.is_timeout).map(|it| it.run);
            let earlier = earlier.filter(|run| run.tests[0] == self.test_digests[failed_test]);
            units.extend(earlier.iter().flat_map(|run| run.units.iter()));
        } else if result.changed_files {
            units.push(self.suite_digest);
        }
        let tests = tests.iter().map(|&test| self.test_digests[test]).collect();
        let run = RunRecord { tests, units: units.into(), observed: result.observed.bits() };
        match result.process.status {
            ProcessStatus::Passed => trace.passes.push(run),
            status => trace.last_failure = Some(Failure { run, is_timeout: status != ProcessStatus::Failed }),
        }
    }

    /// Notes that the state that some passes of `mutant` left has made other runs necessary.
    pub fn record_side_effects(&mut self, mutant: MutantIndex) {
        self.traces.entry(mutant).or_default().has_side_effects = true;
    }

    /// Returns the records for the next run, and sets [`Verdict::is_reused`].
    pub fn finish_records(
        mut self,
        context: &Context<'_>,
        verdicts: &mut TiSlice<MutantIndex, Verdict>,
    ) -> VerdictRecords {
        let records = verdicts.iter_mut_enumerated().filter_map(|(mutant, verdict)| {
            let trace = self.traces.remove(&mutant).unwrap_or_default();
            let is_reused = trace.is_reused && find_record(context, mutant).map(|it| it.engine) == verdict.engine;
            let record = self.create_record(context, mutant, verdict, trace)?;
            verdict.is_reused = is_reused;
            Some((context.settings.mutants[mutant].id.clone(), Arc::new(record)))
        });
        records.collect()
    }

    fn create_record(
        &self,
        context: &Context<'_>,
        mutant: MutantIndex,
        verdict: &Verdict,
        trace: Trace,
    ) -> Option<VerdictRecord> {
        let (engine, is_valid) = (verdict.engine?, |run: &RunRecord| self.resolve_run(context, run).is_some());
        let runs = match (verdict.outcome, trace.last_failure) {
            (Outcome::Untested | Outcome::Skipped, _) => return None,
            // Its evidence comes from the compilations, which no record holds.
            (Outcome::Survived, _) if engine == Engine::Switch && context.is_reached_by_macro(mutant) => return None,
            _ if !is_observed(context, mutant, engine) => Vec::new(),
            (Outcome::Killed | Outcome::Timeout, Some(failure)) => vec![Some(failure.run).filter(is_valid)?],
            (Outcome::Survived, None) if !trace.has_side_effects || trace.passes.iter().all(is_valid) => {
                trace.passes.into_iter().filter(is_valid).collect()
            }
            // The instrumented build finds these again, or a failure has changed which tests were needed.
            _ => return None,
        };
        Some(VerdictRecord {
            patch: hash_patch(context, mutant, engine)?,
            outcome: verdict.outcome,
            engine,
            reason: verdict.reason,
            killed_by: verdict.killed_by.clone(),
            output: verdict.output.clone(),
            runs,
            baseline: self.baseline.clone(),
            has_side_effects: trace.has_side_effects,
        })
    }
}

fn list_unit_digests(digests: &CodeDigests, units: &FixedBitSet) -> Vec<u64> {
    units.ones().map(|unit| digests.units[unit]).collect()
}

fn hash_patch(context: &Context<'_>, mutant: MutantIndex, engine: Engine) -> Option<u64> {
    let digests = context.digests.as_ref()?;
    Some(compute_hash((digests.patches[mutant], (!is_observed(context, mutant, engine)).then_some(digests.tree))))
}

/// Whether runs of instrumented tests are all that the verdict rests on. Otherwise it depends on the whole tree.
fn is_observed(context: &Context<'_>, mutant: MutantIndex, engine: Engine) -> bool {
    engine == Engine::Switch && !context.is_reached_by_macro(mutant)
}

fn find_record<'a>(context: &Context<'a>, mutant: MutantIndex) -> Option<&'a VerdictRecord> {
    let record = context.settings.mutants[mutant].record.as_deref()?;
    (Some(record.patch) == hash_patch(context, mutant, record.engine)).then_some(record)
}

fn is_reliable(context: &Context<'_>, test: TestIndex) -> bool {
    context.history.get_reliability(test) == Reliability::Reliable
}
