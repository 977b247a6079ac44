//! Exit codes. Scripts rely on these numbers.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Every gate passed.
    Success = 0,
    /// Usage or other error.
    Error = 1,
    /// Survivors, or below `--min-score`.
    Survivors = 2,
    /// Timeouts, with `--fail-on-timeout`.
    Timeouts = 3,
    /// The unmutated build or tests fail.
    BaselineFailed = 4,
    /// The diff does not match the tree.
    DiffMismatch = 5,
    /// The input is not a diff.
    NotADiff = 6,
    /// Below `--min-reached`.
    Unreached = 7,
    /// Too little was tested.
    TooLittleTested = 8,
    /// Interrupted by a signal.
    Interrupted = 130,
}

/// An error that has an exit code of its own. Any other error exits with [`Exit::Error`].
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Exit {
    pub fn create_error(self, message: impl Into<String>) -> anyhow::Error {
        Failure { exit: self, message: message.into() }.into()
    }

    pub fn from_error(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Failure>().map_or(Self::Error, |failure| failure.exit)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
