//! What the baseline observed at each mutant, over all tests. It explains survivors, and decides no verdict.

use std::collections::BTreeMap;

use typed_index_collections::{TiSlice, TiVec};

use super::context::MutantInfo;
use crate::model::indexes::{MutantIndex, SourceIndex, TestIndex};
use crate::model::operands::OperandSamples;
use crate::model::task::{Coverage, TestResult};
use crate::model::verdict::ObservedValues;

/// A survivor's trace costs one more run of a test, so only a test that takes at most this long is chosen.
const MAX_TRACED_TEST_TIME: std::time::Duration = std::time::Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The number of tests in which the mutant would have changed a value.
    pub differing_test_count: usize,
    pub operands: OperandSamples,
    pub trace_candidate: Option<TraceCandidate>,
}

/// A test in which a mutant changes a value. The greatest candidate runs the mutant most often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TraceCandidate {
    hit_count: u32,
    /// The result of [`FunctionChecksums::get_checksum_outside`] with no mutant active.
    pub checksum: u64,
    pub test: TestIndex,
}

/// The checksum of the hit counts in one run, in total and for each function.
pub struct FunctionChecksums {
    total: u64,
    by_function: BTreeMap<(SourceIndex, usize), u64>,
}

impl FunctionChecksums {
    pub fn new(mutants: &TiSlice<MutantIndex, MutantInfo>, coverage: &Coverage) -> Self {
        let (mut total, mut by_function) = (0_u64, BTreeMap::<_, u64>::new());
        for hit in &coverage.hits {
            let (info, checksum) = (&mutants[hit.mutant], hit.compute_checksum());
            let sum = by_function.entry((info.source, info.function_offset)).or_default();
            (*sum, total) = (sum.wrapping_add(checksum), total.wrapping_add(checksum));
        }
        Self { total, by_function }
    }

    /// The checksum of all functions except that of `mutant`.
    pub fn get_checksum_outside(&self, mutant: &MutantInfo) -> u64 {
        self.total.wrapping_sub(self.by_function.get(&(mutant.source, mutant.function_offset)).copied().unwrap_or(0))
    }
}

pub struct Observations<'a> {
    mutants: &'a TiSlice<MutantIndex, MutantInfo>,
    pub by_mutant: TiVec<MutantIndex, Observation>,
}

impl<'a> Observations<'a> {
    pub fn new(mutants: &'a TiSlice<MutantIndex, MutantInfo>) -> Self {
        Self { mutants, by_mutant: vec![Observation::default(); mutants.len()].into() }
    }

    /// Call it once for each test, and not for a binary whose tests are added separately.
    pub fn add_test(&mut self, test: TestIndex, TestResult { coverage, process, .. }: &TestResult) {
        let mut pair_counts = BTreeMap::new();
        for &(mutant, pair) in &coverage.operands {
            self.by_mutant[mutant].operands.add_pair(pair);
            *pair_counts.entry(mutant).or_default() += 1;
        }
        let is_traceable =
            process.usage.cpu + process.usage.idle <= MAX_TRACED_TEST_TIME && coverage.read_sources.is_empty();
        let checksums = is_traceable.then(|| FunctionChecksums::new(self.mutants, coverage));
        for hit in &coverage.hits {
            let (observation, info) = (&mut self.by_mutant[hit.mutant], &self.mutants[hit.mutant]);
            let has_difference = hit.observed.contains(ObservedValues::DIFFERENT);
            observation.differing_test_count += usize::from(has_difference);
            observation.operands.is_partial |= pair_counts.get(&hit.mutant) != Some(&hit.hit_count);
            if let Some(checksums) = checksums.as_ref().filter(|_| info.needs_trace && has_difference) {
                let checksum = checksums.get_checksum_outside(info);
                let candidate = TraceCandidate { hit_count: hit.hit_count, checksum, test };
                observation.trace_candidate = observation.trace_candidate.max(Some(candidate));
            }
        }
    }
}
