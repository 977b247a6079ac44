//! Which verdicts are verified, with which limits, and when `cargo test` agrees with one.

use std::time::Duration;

use crate::model::digest::compute_digest;
use crate::model::options::Options;
use crate::model::resources::{ResourceLimits, ResourceUsage};
use crate::model::verdict::{Outcome, Reason};
use crate::schema::report::Entry;

/// The outcomes that are a claim about `cargo test`.
pub const VERIFIABLE_OUTCOMES: [Outcome; 4] = [Outcome::Survived, Outcome::Killed, Outcome::Timeout, Outcome::Unviable];

/// The documented minimum limits. They are not shared with the engine, whose limits are being verified.
const MIN_CPU: Duration = Duration::from_secs(3);
const MIN_IDLE: Duration = Duration::from_secs(10);
const MIN_MEMORY: u64 = 2 << 30;
const UNMEASURED_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

pub const UNMUTATED_LIMITS: ResourceLimits = ResourceLimits {
    cpu: UNMEASURED_TIMEOUT.saturating_mul(1000),
    idle: UNMEASURED_TIMEOUT,
    wall: UNMEASURED_TIMEOUT,
    memory: u64::MAX,
    output: 4 << 30,
    processes: 10_000,
    loops: None,
    stall: None,
};

/// What plain `cargo test` does with one patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Observation {
    #[strum(to_string = "passes")]
    Passed,
    /// The patch adds more than a minimum limit, which a single test's own limit can be.
    #[strum(to_string = "passes, but much more slowly")]
    PassedSlowly,
    #[strum(to_string = "fails")]
    Failed,
    #[strum(to_string = "exceeds its limits")]
    ExceededLimits,
    #[strum(to_string = "fails to compile")]
    BuildFailed,
    #[strum(to_string = "exceeds its limits while compiling")]
    BuildExceededLimits,
}

impl Observation {
    /// Killed and timeout are interchangeable, because the order of the tests decides between them.
    pub fn confirms_verdict(self, outcome: Outcome, reason: Option<Reason>) -> bool {
        let is_detected = matches!(outcome, Outcome::Killed | Outcome::Timeout);
        match self {
            Self::Passed => outcome == Outcome::Survived,
            Self::PassedSlowly => matches!(outcome, Outcome::Survived | Outcome::Timeout),
            Self::Failed | Self::ExceededLimits => is_detected,
            Self::BuildFailed => outcome == Outcome::Unviable || (is_detected && reason == Some(Reason::Build)),
            Self::BuildExceededLimits => outcome == Outcome::Unviable || is_detected,
        }
    }
}

/// The limits of a command that used `baseline` with no patch, for a mutant that is reported as `outcome`.
pub fn compute_limits(baseline: ResourceUsage, outcome: Outcome, options: &Options) -> ResourceLimits {
    // A reported timeout is expected to use up its limit, so that limit is lower.
    let (factor, min_factor) = if outcome == Outcome::Timeout { (2, 1) } else { (10, 10) };
    let timeout = options.limits.timeout.unwrap_or_default();
    ResourceLimits {
        cpu: (baseline.cpu + baseline.idle) * factor + MIN_CPU.max(timeout) * min_factor,
        idle: baseline.idle * factor + MIN_IDLE.max(timeout) * min_factor,
        memory: (2 * baseline.memory).max(options.limits.memory.unwrap_or(MIN_MEMORY) + baseline.memory),
        ..UNMUTATED_LIMITS
    }
}

/// Whether a run that passed with `usage` may have held a test that exceeded its own limit.
pub fn is_slow_run(usage: ResourceUsage, baseline: ResourceUsage, timeout: Option<Duration>) -> bool {
    match timeout {
        Some(timeout) => usage.wall > timeout,
        // A test's own time is at most a tenth of its limit.
        None => usage.cpu > baseline.cpu + MIN_CPU.mul_f32(0.9) || usage.idle > baseline.idle + MIN_IDLE.mul_f32(0.9),
    }
}

/// Takes from each outcome in turn, so that rare outcomes are verified too.
pub fn sample_entries(entries: &[Entry], sample_size: usize, seed: u64) -> Vec<&Entry> {
    let mut ranked = Vec::new();
    for outcome in VERIFIABLE_OUTCOMES {
        let mut pool: Vec<_> = entries.iter().filter(|entry| entry.outcome == outcome).collect();
        pool.sort_by_cached_key(|entry| compute_digest((seed, &entry.id)));
        ranked.extend(pool.into_iter().enumerate());
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(sample_size).map(|(_, entry)| entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_observation_confirms_only_its_outcomes() {
        use Outcome::{Killed, Survived, Timeout, Unviable};
        for (observation, expected) in [
            (Observation::Passed, &[Survived][..]),
            (Observation::PassedSlowly, &[Survived, Timeout]),
            (Observation::Failed, &[Killed, Timeout]),
            (Observation::ExceededLimits, &[Killed, Timeout]),
            (Observation::BuildFailed, &[Unviable]),
            (Observation::BuildExceededLimits, &[Killed, Timeout, Unviable]),
        ] {
            let confirmed = VERIFIABLE_OUTCOMES.into_iter().filter(|it| observation.confirms_verdict(*it, None));
            assert_eq!(confirmed.collect::<Vec<_>>(), expected, "{observation:?}");
        }
        assert!(Observation::BuildFailed.confirms_verdict(Killed, Some(Reason::Build)));
    }

    #[test]
    fn run_is_slow_only_if_a_test_can_have_exceeded_its_limit() {
        let create_usage = |milliseconds| {
            let time = Duration::from_millis(milliseconds);
            ResourceUsage { cpu: time, wall: time, ..ResourceUsage::default() }
        };
        assert!(!is_slow_run(create_usage(3600), create_usage(1000), None));
        assert!(is_slow_run(create_usage(3800), create_usage(1000), None));
        assert!(!is_slow_run(create_usage(3800), create_usage(1000), Some(Duration::from_secs(4))));
        assert!(is_slow_run(create_usage(1200), create_usage(1000), Some(Duration::from_secs(1))));
    }
}
