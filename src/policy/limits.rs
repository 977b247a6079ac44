//! Resource limits, derived from baseline usage. A mutant that exceeds a full limit is a `timeout`.

use std::time::Duration;

use crate::model::options::MinimumLimits;
use crate::model::resources::{ExceededLimit, LoopWatch, ResourceLimits, ResourceUsage};
use crate::model::verdict::Reason;

/// Every full limit is at least this multiple of the baseline usage.
const BASELINE_FACTOR: u32 = 10;
const MIN_CPU: Duration = Duration::from_secs(3);
/// In a diff run, one verdict decides the gate.
const MIN_DIFF_CPU: Duration = Duration::from_secs(10);
const MIN_IDLE: Duration = Duration::from_secs(10);
const MIN_BUILD_CPU: Duration = Duration::from_secs(10);
const MIN_MEMORY: u64 = 2 << 30;
const MIN_OUTPUT: u64 = 64 << 20;
const MIN_PROCESS_COUNT: usize = 500;
/// A mutant that polls where the original sleeps turns idle time into CPU time, on up to this many threads.
const POLLING_THREAD_COUNT: u32 = 2;
/// For unmutated builds and tests, whose usage is unknown.
const UNMEASURED_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

/// A short limit is this multiple of the baseline usage, plus a margin.
const SHORT_FACTOR: u32 = 3;
const SHORT_CPU_MARGIN: Duration = Duration::from_millis(5);
const SHORT_IDLE_MARGIN: Duration = Duration::from_millis(100);
/// Longer than the 200 ms for which TCP can delay an acknowledgement.
const STALL_MARGIN: Duration = Duration::from_millis(250);
/// Ending a test that holds external state can leave that state broken, so its margins are larger.
const EXTERNAL_STATE_MARGIN_FACTOR: u32 = 30;

#[derive(Clone, Debug)]
pub struct LimitPolicy {
    pub is_diff: bool,
    /// From `--timeout`.
    pub timeout: Option<Duration>,
    /// From `--memory-limit`.
    pub memory_limit: Option<u64>,
    pub minimums: MinimumLimits,
    pub machine_memory: u64,
    pub job_count: usize,
}

/// Only a full limit makes a `timeout`. Shorter ones let other tests go first, since one often fails at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeoutMode {
    /// To confirm a timeout, the rerun only has to exceed the short limits, with no proof of an infinite loop.
    Rerun,
    Short,
    /// The full CPU limit and the short idle limit.
    FullCpu,
    Full,
}

impl TimeoutMode {
    /// Whether `limit` is lower in this mode than the one that decides a verdict.
    pub fn shortens_limit(self, limit: ExceededLimit) -> bool {
        match limit {
            ExceededLimit::Cpu => matches!(self, Self::Rerun | Self::Short),
            ExceededLimit::Idle => self != Self::Full,
            _ => false,
        }
    }
}

impl LimitPolicy {
    /// For unmutated builds and other commands that run no test.
    pub fn get_unmeasured_limits(&self) -> ResourceLimits {
        ResourceLimits {
            cpu: Duration::MAX,
            idle: UNMEASURED_TIMEOUT,
            wall: UNMEASURED_TIMEOUT,
            // Processes share pages, so the sum over a parallel build can exceed the machine's memory.
            memory: self.machine_memory.saturating_mul(2),
            output: 64 * MIN_OUTPUT,
            processes: 20 * MIN_PROCESS_COUNT,
            loops: None,
            stall: None,
        }
    }

    /// For unmutated tests that have not run yet.
    pub fn get_baseline_limits(&self) -> ResourceLimits {
        let timeout = self.timeout.unwrap_or(UNMEASURED_TIMEOUT);
        ResourceLimits { idle: timeout, wall: timeout, ..self.get_unmeasured_limits() }
    }

    /// For unmutated tests that may compile much more than `estimate` includes, but should not wait longer.
    pub fn get_limits_for_estimate(&self, estimate: ResourceUsage) -> ResourceLimits {
        let ResourceLimits { cpu, idle, .. } = self.get_test_limits(estimate);
        ResourceLimits { cpu: cpu.saturating_mul(BASELINE_FACTOR.pow(2)), idle, ..self.get_baseline_limits() }
    }

    pub fn get_build_limits(&self, baseline: ResourceUsage) -> ResourceLimits {
        let MinimumLimits { build_factor, build_time, .. } = self.minimums;
        let cpu = scale_time(baseline.cpu, build_factor, build_time).max(MIN_BUILD_CPU);
        let memory = (self.machine_memory / self.job_count as u64).max(2 * baseline.memory);
        ResourceLimits { cpu, memory, ..self.get_unmeasured_limits() }
    }

    /// For the build of a patch whose macros exceeded [`Self::get_compile_limits`] when instrumented. Expansion is a
    /// small part of `baseline`, so a multiple of that would make each infinite loop cost many builds.
    pub fn get_slow_expansion_limits(&self, baseline: ResourceUsage) -> ResourceLimits {
        let MinimumLimits { build_factor, build_time, .. } = self.minimums;
        let min_cpu = baseline.cpu.mul_f64(build_factor.unwrap_or_default()).max(build_time.unwrap_or_default());
        ResourceLimits { cpu: (baseline.cpu + MIN_BUILD_CPU).max(min_cpu), ..self.get_build_limits(baseline) }
    }

    /// For one unit whose macros alone used `expansion`, of a build that used `build`. Only the memory limit and a
    /// proof of an infinite loop decide a verdict.
    pub fn get_compile_limits(&self, expansion: ResourceUsage, build: ResourceUsage) -> ResourceLimits {
        let limits = self.get_build_limits(build);
        let prove_after = expansion.cpu * BASELINE_FACTOR;
        let loops = Some(LoopWatch { prove_after, full_cpu_limit: limits.cpu });
        ResourceLimits { cpu: (prove_after * BASELINE_FACTOR).clamp(MIN_CPU, limits.cpu), loops, ..limits }
    }

    /// The full limits for tests that used `baseline` with no mutant.
    pub fn get_test_limits(&self, baseline: ResourceUsage) -> ResourceLimits {
        let min_cpu = if self.is_diff { MIN_DIFF_CPU } else { MIN_CPU };
        let MinimumLimits { test_factor, test_time, .. } = self.minimums;
        let cpu = scale_time(baseline.cpu, test_factor, test_time).max(min_cpu) + baseline.idle * POLLING_THREAD_COUNT;
        let idle = scale_time(baseline.idle, test_factor, test_time).max(MIN_IDLE);
        let memory_share = (self.machine_memory / 2 / self.job_count as u64).max(2 * baseline.memory);
        let memory = (baseline.memory * u64::from(BASELINE_FACTOR)).max(MIN_MEMORY).min(memory_share);
        ResourceLimits {
            cpu: self.timeout.map_or(cpu, |_| Duration::MAX),
            idle: self.timeout.unwrap_or(idle),
            // Without `--timeout`, this only ends a process that is stuck in the kernel.
            wall: self.timeout.unwrap_or(100 * (cpu + idle)),
            memory: self.memory_limit.unwrap_or(memory),
            output: (baseline.output * u64::from(BASELINE_FACTOR)).max(MIN_OUTPUT),
            processes: (baseline.processes * BASELINE_FACTOR as usize).max(MIN_PROCESS_COUNT),
            loops: None,
            stall: None,
        }
    }

    /// `expected_cpu` is lower than `baseline.cpu` where tests that were measured separately share a process.
    pub fn get_run_limits(
        &self,
        baseline: ResourceUsage,
        expected_cpu: Duration,
        mode: TimeoutMode,
        may_break_state: bool,
    ) -> ResourceLimits {
        let mut limits = self.get_test_limits(baseline);
        let full_cpu_limit = limits.cpu.min(limits.wall);
        let margin_factor = if may_break_state { EXTERNAL_STATE_MARGIN_FACTOR } else { 1 };
        if mode.shortens_limit(ExceededLimit::Idle) {
            limits.idle = limits.idle.min(baseline.idle * SHORT_FACTOR + SHORT_IDLE_MARGIN * margin_factor);
        }
        if mode.shortens_limit(ExceededLimit::Cpu) {
            limits.cpu = limits.cpu.min(expected_cpu * SHORT_FACTOR + SHORT_CPU_MARGIN * margin_factor);
        }
        let loop_watch = LoopWatch { prove_after: expected_cpu + SHORT_CPU_MARGIN / 2, full_cpu_limit };
        let (loops, stall) = match mode {
            TimeoutMode::Rerun => (None, SHORT_IDLE_MARGIN),
            _ => (Some(loop_watch), baseline.idle * BASELINE_FACTOR + STALL_MARGIN),
        };
        ResourceLimits { loops, stall: Some(stall), ..limits }
    }
}

/// The user's `min_factor` and `min_time` can only raise a limit.
fn scale_time(baseline: Duration, min_factor: Option<f64>, min_time: Option<Duration>) -> Duration {
    (baseline * BASELINE_FACTOR).max(baseline.mul_f64(min_factor.unwrap_or_default())).max(min_time.unwrap_or_default())
}

/// Whether `current` is larger than `earlier` by more than measurement noise, taken as a quarter.
pub fn have_limits_grown(earlier: &ResourceLimits, current: &ResourceLimits) -> bool {
    let list_values = |limits: &ResourceLimits| {
        let times = [limits.cpu, limits.idle].map(|time| time.as_millis());
        times.into_iter().chain([limits.memory, limits.output, limits.processes as u64].map(u128::from))
    };
    list_values(earlier).zip(list_values(current)).any(|(earlier, current)| current > earlier + earlier / 4)
}

pub fn get_timeout_reason(limit: ExceededLimit) -> Reason {
    match limit {
        ExceededLimit::Cpu | ExceededLimit::InfiniteLoop => Reason::Cpu,
        ExceededLimit::Idle | ExceededLimit::Deadlock => Reason::Blocked,
        ExceededLimit::Memory | ExceededLimit::Processes => Reason::Memory,
        ExceededLimit::Output => Reason::Output,
    }
}
