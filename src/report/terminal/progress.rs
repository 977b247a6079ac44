//! Counts verdicts, and estimates the remaining time.

use std::time::{Duration, Instant};

use fixedbitset::FixedBitSet;
use indicatif::HumanDuration;

use crate::model::event::Phase;
use crate::model::text::format_count;
use crate::model::verdict::{Engine, Outcome, Verdict};

pub struct Progress {
    tested_mutants: FixedBitSet,
    pub tested_count: usize,
    pub survivor_count: usize,
    phase: Phase,
    /// How many of the mutants that remain need a rebuild.
    rebuild_count: usize,
    phase_start_time: Instant,
    /// Verdicts of this phase that needed a build or a test run.
    executed_count: u32,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        let (tested_mutants, phase_start_time) = (FixedBitSet::with_capacity(total), Instant::now());
        Self {
            tested_mutants,
            tested_count: 0,
            survivor_count: 0,
            phase: Phase::Discover,
            rebuild_count: 0,
            phase_start_time,
            executed_count: 0,
        }
    }

    pub fn get_total_count(&self) -> usize {
        self.tested_mutants.len()
    }

    pub fn start_phase(&mut self, phase: Phase) {
        (self.phase, self.phase_start_time, self.executed_count) = (phase, Instant::now(), 0);
    }

    pub fn set_rebuild_count(&mut self, rebuild_count: usize) {
        self.rebuild_count = rebuild_count;
    }

    pub fn record_verdict(&mut self, mutant_index: usize, verdict: &Verdict) {
        if self.tested_mutants.put(mutant_index) {
            return;
        }
        let is_rebuilt = verdict.engine == Some(Engine::Rebuild);
        let is_reached = verdict.evidence.as_ref().is_none_or(|evidence| evidence.reaching_tests > 0);
        let was_run = is_reached && !matches!(verdict.outcome, Outcome::Skipped | Outcome::Unviable);
        self.tested_count += 1;
        self.executed_count += u32::from(is_rebuilt || was_run);
        self.rebuild_count = self.rebuild_count.saturating_sub(is_rebuilt.into());
    }

    /// A rebuilt mutant takes far longer than a switched one, so the estimate covers only the current phase.
    fn estimate_remaining_time(&self) -> Option<Duration> {
        let remaining_count = match self.phase {
            Phase::TestMutants => (self.get_total_count() - self.tested_count).saturating_sub(self.rebuild_count),
            Phase::Rebuild => self.get_total_count() - self.tested_count,
            _ => return None,
        };
        (self.executed_count >= 3 && remaining_count > 0)
            .then(|| (self.phase_start_time.elapsed() / self.executed_count).mul_f64(remaining_count as f64))
    }

    /// Such as `3 survived, about 2 minutes left, then 4 rebuilds`.
    pub fn format_progress_summary(&self) -> String {
        let survivors = (self.survivor_count > 0).then(|| format!("{} survived", self.survivor_count));
        let time = self
            .estimate_remaining_time()
            .map(|time| format!("about {} left", HumanDuration(time.max(Duration::from_secs(1)))));
        let rebuilds = (self.phase == Phase::TestMutants && self.rebuild_count > 0)
            .then(|| format!("then {}", format_count(self.rebuild_count, "rebuild")));
        [survivors, time, rebuilds].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
