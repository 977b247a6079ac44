//! The final verdicts so far. A mutant whose kill is not confirmed yet is `untested`.

use std::collections::BTreeSet;
use std::time::Duration;

use tracing::debug;
use typed_index_collections::{TiSlice, TiVec};

use super::confirmation::{ConfirmedKill, ReproducedKill};
use super::context::MutantInfo;
use crate::model::event::{Event, Observer};
use crate::model::indexes::MutantIndex;
use crate::model::reuse::VerdictRecords;
use crate::model::verdict::{Engine, Evidence, Outcome, Reason, TestName, Verdict};

/// A checkpoint writes the whole report, so checkpoints are this far apart, or a tenth of the run's time.
const MIN_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
const CHECKPOINT_INTERVAL_DIVISOR: u32 = 10;

pub struct VerdictStore<'a> {
    mutants: &'a TiSlice<MutantIndex, MutantInfo>,
    observer: Observer<'a>,
    pub verdicts: TiVec<MutantIndex, Verdict>,
    /// Every test that the switch engine ran.
    pub tests: Vec<TestName>,
    pub flaky_tests: BTreeSet<TestName>,
    /// For the verdict cache. They are set when scheduling ends.
    pub records: VerdictRecords,
    suspect_tests: BTreeSet<TestName>,
    last_checkpoint: Duration,
}

impl<'a> VerdictStore<'a> {
    pub fn new(mutants: &'a TiSlice<MutantIndex, MutantInfo>, observer: Observer<'a>) -> Self {
        Self {
            mutants,
            observer,
            verdicts: vec![Verdict::new_untested(); mutants.len()].into(),
            tests: Vec::new(),
            flaky_tests: BTreeSet::new(),
            records: VerdictRecords::new(),
            suspect_tests: BTreeSet::new(),
            last_checkpoint: Duration::ZERO,
        }
    }

    pub(super) fn emit_event(&self, event: Event<'_>) {
        (self.observer)(event);
    }

    pub(super) fn mark_queued(&mut self, mutant: MutantIndex, engine: Engine) {
        self.verdicts[mutant] = Verdict::new(Outcome::Untested, Some(engine));
    }

    pub(super) fn record_survivor(&mut self, mutant: MutantIndex, engine: Engine, evidence: Option<Evidence>) {
        self.record_verdict(mutant, Verdict { evidence, ..Verdict::new(Outcome::Survived, Some(engine)) });
    }

    pub(super) fn record_unviable(&mut self, mutant: MutantIndex, engine: Engine, excerpt: &str) {
        self.record_verdict(
            mutant,
            Verdict { output: Some(excerpt.into()), ..Verdict::new(Outcome::Unviable, Some(engine)) },
        );
    }

    pub(super) fn record_skip(&mut self, mutant: MutantIndex, reason: Reason) {
        self.record_verdict(mutant, Verdict::new_skipped(reason));
    }

    /// Shows progress; nothing is stored before the kill is confirmed.
    pub(super) fn announce_kill(&self, kill: &ReproducedKill) {
        self.emit_event(Event::Tested {
            mutant: kill.mutant,
            verdict: &kill.to_provisional_verdict(),
            is_final: false,
        });
    }

    pub(super) fn record_kill(&mut self, kill: ConfirmedKill) {
        let (mutant, verdict) = kill.into_parts();
        self.record_verdict(mutant, verdict);
    }

    /// An earlier run has confirmed `verdict`.
    pub(super) fn record_reused_verdict(&mut self, mutant: MutantIndex, verdict: Verdict) {
        self.record_verdict(mutant, verdict);
    }

    fn record_verdict(&mut self, mutant: MutantIndex, verdict: Verdict) {
        debug!(
            mutant = self.mutants[mutant].id,
            reason = verdict.reason.map(tracing::field::display),
            engine = verdict.engine.map(tracing::field::display),
            killed_by = verdict.killed_by.as_deref(),
            reaching_tests = verdict.evidence.as_ref().map(|evidence| evidence.reaching_tests),
            "verdict: {}",
            verdict.outcome
        );
        self.emit_event(Event::Tested { mutant, verdict: &verdict, is_final: true });
        self.verdicts[mutant] = verdict;
    }

    pub(super) fn report_flaky_test(&mut self, test: TestName) {
        if self.flaky_tests.insert(test.clone()) {
            self.emit_event(Event::Warning(format!(
                "test `{test}` both failed and passed with no mutant: it is flaky, or collides with other tests. \
                 It now kills a mutant only by failing many times in a row."
            )));
        }
    }

    pub(super) fn report_suspect_test(&mut self, test: TestName) {
        if !self.flaky_tests.contains(&test) && self.suspect_tests.insert(test.clone()) {
            self.emit_event(Event::Warning(format!(
                "test `{test}` both failed and passed with the same mutant, so the test or the mutant is \
                 nondeterministic. It now kills a mutant only by failing many times in a row."
            )));
        }
    }

    pub(super) fn emit_checkpoint_if_due(&mut self, now: Duration) {
        if now >= self.last_checkpoint + MIN_CHECKPOINT_INTERVAL.max(now / CHECKPOINT_INTERVAL_DIVISOR) {
            self.last_checkpoint = now;
            self.emit_event(Event::Checkpoint(&self.verdicts.raw));
        }
    }
}
