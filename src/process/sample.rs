//! The state of a process tree at one moment.

use std::time::Duration;

#[derive(Debug, Default)]
pub struct Sample {
    pub cpu: Duration,
    pub memory: u64,
    pub process_count: usize,
    /// Some thread is runnable, or waits for disk I/O.
    pub is_busy: bool,
    /// Every thread waits for another, with no timeout.
    pub is_deadlocked: bool,
}
