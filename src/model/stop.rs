//! Requests to end a run early.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Each level implies those before it.
#[derive(Clone, Copy)]
enum StopLevel {
    Finish = 1,
    Abort,
    Interrupt,
}

#[derive(Debug, Default)]
pub struct StopFlag(AtomicU8);

impl StopFlag {
    /// Test no more mutants, confirm the kills so far, and return.
    pub fn request_finish(&self) {
        self.raise_level(StopLevel::Finish);
    }

    /// Kill every job and return at once.
    pub fn request_abort(&self) {
        self.raise_level(StopLevel::Abort);
    }

    /// An abort that a signal causes.
    pub fn request_interrupt(&self) {
        self.raise_level(StopLevel::Interrupt);
    }

    pub fn is_requested(&self) -> bool {
        self.has_level(StopLevel::Finish)
    }

    pub fn is_aborted(&self) -> bool {
        self.has_level(StopLevel::Abort)
    }

    pub fn is_interrupted(&self) -> bool {
        self.has_level(StopLevel::Interrupt)
    }

    fn raise_level(&self, level: StopLevel) {
        self.0.fetch_max(level as u8, Relaxed);
    }

    fn has_level(&self, level: StopLevel) -> bool {
        self.0.load(Relaxed) >= level as u8
    }
}
