//! Each test's record in this run, from which follows how much evidence its kills need.

use std::collections::HashMap;
use std::time::Duration;

use crate::model::indexes::TestIndex;
use crate::model::verdict::TestName;

/// After this many passes and no unexplained failure, a test that fails 5% of the time is unlikely.
const PASS_COUNT_OF_A_STABLE_TEST: usize = 60;
const MIN_SUSPECT_RERUN_COUNT: usize = 4;
const MAX_SUSPECT_RERUN_COUNT: usize = 20;
/// The accepted probability that all reruns of a suspect test fail by chance.
const MAX_CHANCE_OF_FALSE_KILL: f64 = 1e-5;
/// A collision usually panics elsewhere than a true kill, so each location is rerun exclusively this often.
const MIN_EXCLUSIVE_RERUN_COUNT: usize = 2;
/// Beyond that, exclusive reruns get this time plus a share of the run's, since they idle the other workers.
const EXCLUSIVE_TIME: Duration = Duration::from_secs(2);
const EXCLUSIVE_TIME_DIVISOR: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reliability {
    #[default]
    Reliable,
    /// It failed and passed with the same mutant, and the cause is unknown.
    Suspect,
    /// It failed and passed with no mutant.
    Flaky,
}

/// A drop in a test's reliability, on which the scheduler has yet to act.
#[derive(Debug)]
pub struct Downgrade {
    pub test: TestIndex,
    pub previous: Reliability,
    pub current: Reliability,
    /// The name to report to the user, if there is enough evidence to report it.
    pub reported_name: Option<TestName>,
}

#[derive(Debug, Default)]
struct TestRecord {
    reliability: Reliability,
    pass_count: usize,
    unmutated_pass_count: usize,
    unexplained_failure_count: usize,
    /// It has exceeded a limit, and so was killed partway.
    was_terminated: bool,
    has_passed_since_termination: bool,
    /// By panic location.
    exclusive_rerun_counts: HashMap<String, usize>,
}

#[derive(Debug, Default)]
pub struct TestHistory {
    records: HashMap<TestIndex, TestRecord>,
    downgrades: Vec<Downgrade>,
    exclusive_time: Duration,
}

impl TestHistory {
    pub fn get_reliability(&self, test: TestIndex) -> Reliability {
        self.records.get(&test).map_or(Reliability::Reliable, |record| record.reliability)
    }

    pub fn has_flaky_test(&self) -> bool {
        self.records.values().any(|record| record.reliability == Reliability::Flaky)
    }

    pub fn get_unmutated_pass_count(&self, test: TestIndex) -> usize {
        self.records.get(&test).map_or(0, |record| record.unmutated_pass_count)
    }

    pub fn record_pass(&mut self, test: TestIndex, is_mutated: bool) {
        let record = self.records.entry(test).or_default();
        record.pass_count += 1;
        record.has_passed_since_termination = record.was_terminated;
        record.unmutated_pass_count += usize::from(!is_mutated);
    }

    pub fn record_termination(&mut self, test: TestIndex) {
        self.records.entry(test).or_default().was_terminated = true;
    }

    /// Whether killing the test partway has been seen to leave nothing broken.
    pub fn tolerates_termination(&self, test: TestIndex) -> bool {
        self.records.get(&test).is_some_and(|record| record.has_passed_since_termination)
    }

    /// Records a failure of `test` that did not repeat.
    pub fn downgrade_test(&mut self, test: TestIndex, reliability: Reliability, reported_name: Option<TestName>) {
        let record = self.records.entry(test).or_default();
        record.unexplained_failure_count += 1;
        let previous = record.reliability;
        record.reliability = previous.max(reliability);
        if previous < reliability || reported_name.is_some() {
            self.downgrades.push(Downgrade { test, previous, current: reliability, reported_name });
        }
    }

    pub fn take_downgrade(&mut self) -> Option<Downgrade> {
        self.downgrades.pop()
    }

    /// How many times in a row a failure of `test` must repeat.
    pub fn get_required_rerun_count(&self, test: TestIndex) -> usize {
        match self.records.get(&test) {
            Some(record) if record.reliability != Reliability::Reliable => {
                let failure_count = record.unexplained_failure_count as f64;
                // Laplace's rule of succession.
                let failure_rate = (failure_count + 1.0) / (failure_count + record.pass_count as f64 + 2.0);
                let rerun_count = MAX_CHANCE_OF_FALSE_KILL.log(failure_rate).ceil() as usize;
                rerun_count.clamp(MIN_SUSPECT_RERUN_COUNT, MAX_SUSPECT_RERUN_COUNT)
            }
            Some(record) if record.pass_count >= PASS_COUNT_OF_A_STABLE_TEST => 1,
            _ => 2,
        }
    }

    /// Whether a failure of a test with external state gets an exclusive rerun, which takes `cost`.
    pub fn reserve_exclusive_rerun(&mut self, test: TestIndex, location: &str, cost: Duration, now: Duration) -> bool {
        let has_time = self.exclusive_time + cost <= EXCLUSIVE_TIME + now / EXCLUSIVE_TIME_DIVISOR;
        // Tests that collide come in groups.
        let may_collide = self.has_flaky_test();
        let count = self.records.entry(test).or_default().exclusive_rerun_counts.entry(location.into()).or_default();
        let is_reserved = has_time || may_collide || *count < MIN_EXCLUSIVE_RERUN_COUNT;
        if is_reserved {
            *count += 1;
            self.exclusive_time += cost;
        }
        is_reserved
    }
}
