//! Estimates the score of a stopped run. Each engine tests its mutants in the order of their ids, which are hashes.

use serde::{Deserialize, Serialize};

use crate::model::verdict::{Engine, Outcome};

/// The standard normal quantile for a two-sided 95% interval.
const Z_SCORE: f64 = 1.96;
const MIN_SAMPLE_COUNT: usize = 20;

/// In percent, apart from `sample_count`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScoreEstimate {
    pub score: f64,
    pub low: f64,
    pub high: f64,
    /// How many verdicts it rests on.
    pub sample_count: usize,
}

/// A mutant that counts in the score, or that may once it is tested.
#[derive(Clone, Copy)]
pub struct SampledMutant<'a> {
    pub id: &'a str,
    /// `None` for a verdict that was carried over, and so is no part of a sample.
    pub engine: Option<Engine>,
    pub outcome: Outcome,
}

impl ScoreEstimate {
    /// `None` if the run is complete, or too little was tested.
    pub fn from_mutants(mut mutants: Vec<SampledMutant<'_>>) -> Option<Self> {
        mutants.iter().find(|mutant| mutant.outcome == Outcome::Untested)?;
        mutants.sort_by_key(|mutant| (mutant.engine, mutant.id));
        let (mut detected_bounds, mut sample_detected_count, mut sample_count) = ([0.0; 3], 0, 0);
        let mut unsampled_count = 0;
        for stratum in mutants.chunk_by(|left, right| left.engine == right.engine) {
            // Survivors are decided before kills are confirmed, so only a prefix with no gap is unbiased.
            let prefix: Vec<_> = stratum.iter().take_while(|mutant| mutant.outcome != Outcome::Untested).collect();
            let detected_count = prefix.iter().filter(|mutant| mutant.outcome != Outcome::Survived).count();
            let rates = compute_wilson_interval(detected_count, prefix.len());
            for (bound, rate) in detected_bounds.iter_mut().zip(rates) {
                *bound += detected_count as f64 + rate * (stratum.len() - prefix.len()) as f64;
            }
            unsampled_count += if prefix.is_empty() { stratum.len() } else { 0 };
            (sample_detected_count, sample_count) =
                (sample_detected_count + detected_count, sample_count + prefix.len());
        }
        if sample_count < MIN_SAMPLE_COUNT {
            return None;
        }
        detected_bounds[1] += unsampled_count as f64 * sample_detected_count as f64 / sample_count as f64;
        let [low, score, high] = detected_bounds.map(|count| 100.0 * count / mutants.len() as f64);
        Some(Self { score, low, high, sample_count })
    }
}

/// The lower bound, the observed rate and the upper bound.
fn compute_wilson_interval(success_count: usize, trial_count: usize) -> [f64; 3] {
    if trial_count == 0 {
        return [0.0, 0.0, 1.0];
    }
    let (successes, trials, z_squared) = (success_count as f64, trial_count as f64, Z_SCORE * Z_SCORE);
    let center = (successes + z_squared / 2.0) / (trials + z_squared);
    let margin = Z_SCORE * (successes * (trials - successes) / trials + z_squared / 4.0).sqrt() / (trials + z_squared);
    [(center - margin).max(0.0), successes / trials, (center + margin).min(1.0)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use Outcome::{Killed, Survived, Untested};

    fn estimate_score(groups: &[(Engine, Outcome, usize)]) -> Option<[i64; 4]> {
        let mutants = groups.iter().flat_map(|&(engine, outcome, count)| std::iter::repeat_n((engine, outcome), count));
        let mutants: Vec<_> = mutants.enumerate().map(|(index, mutant)| (format!("{index:06}"), mutant)).collect();
        let mutants = mutants.iter().rev().map(|(id, (engine, outcome))| SampledMutant {
            id,
            engine: Some(*engine),
            outcome: *outcome,
        });
        let estimate = ScoreEstimate::from_mutants(mutants.collect())?;
        Some([estimate.low, estimate.score, estimate.high, estimate.sample_count as f64].map(|it| it.round() as i64))
    }

    #[test]
    fn estimate_uses_only_the_decided_prefix() {
        let sample = [(Engine::Switch, Killed, 80), (Engine::Switch, Survived, 20)];
        let remainder = [(Engine::Switch, Untested, 99_000), (Engine::Switch, Survived, 900)];
        assert_eq!(estimate_score(&[sample, remainder].concat()), Some([71, 80, 87, 100]));
        assert_eq!(estimate_score(&sample), None);
        assert_eq!(estimate_score(&[(Engine::Switch, Killed, 19), remainder[0]]), None);
    }

    #[test]
    fn engine_with_no_verdict_widens_the_interval_by_its_share() {
        let groups = [(Engine::Switch, Killed, 45), (Engine::Switch, Survived, 45), (Engine::Rebuild, Untested, 10)];
        assert_eq!(estimate_score(&groups), Some([45, 50, 55, 90]));
    }
}
