//! The result of testing a mutant.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::mutant::Change;
use super::operands::OperandSamples;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Killed,
    Timeout,
    Survived,
    Unviable,
    Skipped,
    Untested,
}

/// Why a mutant timed out, was skipped or survived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    Cpu,
    Blocked,
    Memory,
    Output,
    Build,

    NotBuilt,
    Suppressed,
    Unproductive,
    NeedsRebuild,
    /// It builds, and `--check` ran no test.
    CheckOnly,

    Unreached,
    UncheckedResult,
    UntestedBoundary,
    UncheckedError,
    OneSidedCondition,
    UncheckedField,
    UncheckedEffect,
    WeakAssertion,
    NoEvidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Engine {
    Switch,
    Rebuild,
}

/// How likely a survivor is a real gap in the tests. The order is that of every view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Priority {
    #[default]
    High,
    Low,
}

pub type TestName = Arc<str>;

bitflags::bitflags! {
    /// What a switch observed, over every time that the tests ran it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ObservedValues: u8 {
        /// The original and the mutated expression gave the same value.
        const SAME = crate::protocol::SAME;
        /// They gave different values. For a `boundary` comparison: the two sides were equal.
        const DIFFERENT = crate::protocol::DIFFERENT;
        /// The two could not be compared, as with operands of the user's own types.
        const UNKNOWN = crate::protocol::UNKNOWN;
        /// A condition, or the right operand of `&&` or `||`, was true.
        const TRUE = crate::protocol::TRUE;
        /// It was false.
        const FALSE = crate::protocol::FALSE;
        /// The left operand of `&&` or `||` decided, so the original did not run the right one.
        const SHORT_CIRCUIT = crate::protocol::SHORT_CIRCUIT;
    }
}

impl ObservedValues {
    /// Adds `DIFFERENT` if `change` replaces a condition by a constant, and the condition had the other value.
    pub fn compare_with_constant(self, change: &Change) -> Self {
        let opposite = match change {
            Change::Value(value) if value == "true" => Self::FALSE,
            Change::Value(value) if value == "false" => Self::TRUE,
            _ => return self,
        };
        if self.contains(opposite) { self | Self::DIFFERENT } else { self }
    }

    /// The mutation was measured every time, and never changed its own expression's value.
    pub fn never_differed(self) -> bool {
        self & (Self::SAME | Self::DIFFERENT | Self::UNKNOWN) == Self::SAME
    }
}

/// The coverage of a switched mutant.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// How many tests run this code.
    pub reaching_tests: usize,
    /// The first [`Evidence::NAMED_TESTS`] of them; kept for survivors only.
    pub reached_by: Vec<TestName>,
    pub observed: ObservedValues,
    /// The number of tests in which the mutant changes the value of its expression, where its switch measures that.
    pub differing_test_count: usize,
    /// Whether the hit counts of other functions changed in one test with the mutant active. `None` if not traced.
    pub affects_other_functions: Option<bool>,
}

impl Evidence {
    pub const NAMED_TESTS: usize = 10;
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub outcome: Outcome,
    /// Set for timeouts and skips. A survivor's reason is diagnosed later, from `evidence`.
    pub reason: Option<Reason>,
    /// For an untested mutant, the engine that it is queued for.
    pub engine: Option<Engine>,
    /// The test that failed or exceeded a limit.
    pub killed_by: Option<TestName>,
    /// Every test that detects it, when the run asked for all of them.
    pub killers: Vec<TestName>,
    /// An excerpt of what the failing test or the compiler printed.
    pub output: Option<Arc<str>>,
    /// Absent where it is unknown whether any test ran the code.
    pub evidence: Option<Evidence>,
    /// For one mutant of each binary operator that the tests evaluated.
    pub operands: OperandSamples,
    /// It rests only on runs of tests that the verdict cache holds.
    pub is_reused: bool,
}

impl Verdict {
    pub fn new(outcome: Outcome, engine: Option<Engine>) -> Self {
        let (killed_by, killers, output, evidence, operands) = Default::default();
        Self { outcome, reason: None, engine, killed_by, killers, output, evidence, operands, is_reused: false }
    }

    pub fn new_untested() -> Self {
        Self::new(Outcome::Untested, None)
    }

    pub fn new_skipped(reason: Reason) -> Self {
        Self { reason: Some(reason), ..Self::new(Outcome::Skipped, None) }
    }
}
