//! Loads the verdict cache of the output directory for a run, and stores that run's records in it.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::cache::verdicts::{decode_records, encode_records};
use crate::executor::RunResult;
use crate::model::digest::compute_digest;
use crate::model::mutant::Mutant;
use crate::model::options::Options;
use crate::model::reuse::{ReuseInputs, VerdictRecords};
use crate::model::verdict::Outcome;
use crate::report;
use crate::schema::report::Run;

pub struct VerdictCache {
    pub inputs: ReuseInputs,
    /// Of the discovered mutants, selected or not.
    stored_records: VerdictRecords,
}

impl VerdictCache {
    /// `None` if the run neither records nor reuses verdicts. Entry marks would make a diff run compile more crates.
    pub fn load_records(options: &Options, discovered: &[Mutant]) -> Option<Self> {
        let (selection, tests) = (&options.selection, &options.tests);
        if tests.all_killers || tests.is_check_only || selection.diff.is_some() && !selection.iterate {
            return None;
        }
        let mut stored_records = decode_records(&report::read_verdict_cache(&options.output));
        let ids: HashSet<_> = discovered.iter().map(|mutant| &mutant.id).collect();
        stored_records.retain(|id, _| ids.contains(id));
        let records = if selection.iterate { stored_records.clone() } else { VerdictRecords::new() };
        Some(Self { inputs: ReuseInputs { records, ..ReuseInputs::default() }, stored_records })
    }

    /// `files` are the digests from which the inputs of `run` were computed.
    pub fn with_inputs(mut self, run: &Run, files: BTreeMap<Utf8PathBuf, u64>) -> Self {
        let environment = run.inputs.as_ref().map(|inputs| &inputs.environment);
        // A diff run has other time limits than a full run.
        let is_diff = run.scope.as_ref().map(|scope| scope.is_diff);
        (self.inputs.settings, self.inputs.files) = (compute_digest((&run.configuration, environment, is_diff)), files);
        self
    }

    /// Replaces the records of those `mutants` that have a verdict in `result`.
    pub fn save_records(&self, directory: &Utf8Path, mutants: &[Mutant], result: &RunResult) -> Result<()> {
        let mut records = self.stored_records.clone();
        for (mutant, _) in mutants.iter().zip(&result.verdicts).filter(|(_, it)| it.outcome != Outcome::Untested) {
            records.remove(&mutant.id);
        }
        // No digest covers the files that the tests turned out to need.
        if !result.has_new_inputs {
            records.extend(result.records.clone());
        }
        report::write_verdict_cache(directory, &encode_records(&records))
    }
}
