//! What a process tree may use, what it used, and how it ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceLimits {
    pub cpu: Duration,
    /// Time in which no thread was runnable. Unlike wall-clock time, it does not grow with load.
    pub idle: Duration,
    pub wall: Duration,
    pub memory: u64,
    pub output: u64,
    pub processes: usize,
    pub loops: Option<LoopWatch>,
    /// How long all threads may wait for each other, through sockets too.
    pub stall: Option<Duration>,
}

/// Permits ending a job early, on proof that it cannot finish in time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopWatch {
    /// The CPU time from which a proof is sought.
    pub prove_after: Duration,
    /// The limit that decides the verdict. The job's own limit may be shorter.
    pub full_cpu_limit: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExceededLimit {
    Cpu,
    /// It was proved to loop beyond [`LoopWatch::full_cpu_limit`].
    InfiniteLoop,
    Idle,
    Deadlock,
    Memory,
    Processes,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcessStatus {
    Passed,
    Failed,
    Exceeded(ExceededLimit),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ResourceUsage {
    pub cpu: Duration,
    pub wall: Duration,
    pub idle: Duration,
    /// The peak of the samples; zero for a job too short to be sampled.
    pub memory: u64,
    /// The peak of the samples.
    pub processes: usize,
    pub output: u64,
    /// The job wrote to more than stdout and stderr, or the system does not report it.
    pub wrote_outside_output: bool,
}

impl ResourceUsage {
    /// Whether the job may have used files, sockets or other state that another job could share.
    pub fn may_use_external_state(&self) -> bool {
        self.wrote_outside_output || !self.idle.is_zero() || self.processes > 1
    }

    /// The usage of two jobs that run in sequence.
    pub fn add_sequential(self, next: Self) -> Self {
        Self {
            cpu: self.cpu + next.cpu,
            wall: self.wall + next.wall,
            idle: self.idle + next.idle,
            memory: self.memory.max(next.memory),
            processes: self.processes.max(next.processes),
            output: self.output + next.output,
            wrote_outside_output: self.wrote_outside_output || next.wrote_outside_output,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProcessResult {
    pub status: ProcessStatus,
    pub usage: ResourceUsage,
}
