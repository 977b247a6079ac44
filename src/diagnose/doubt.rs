//! Finds evidence that a survivor is not worth a test, which gives it a low priority. None of it is proof.
//!
//! A mutant that never changed a value lacks an input, and one whose change reached the function's result or other
//! functions lacks an assertion: both are real gaps. A change that vanishes in well-tested code probably has no effect.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::site;
use super::survivor::{FunctionKey, get_function_key};
use crate::model::mutant::{Change, Mutant, MutationOperator, SiteRole};
use crate::model::verdict::{Evidence, ObservedValues, Outcome, Verdict};

/// An equivalent mutant is usually isolated. This many survivors on a line, if they are its majority, suggest weak tests.
const MIN_CLUSTER_SIZE: usize = 4;
/// A single test that takes a branch often does not check it.
const MIN_TESTS_OF_BRANCH: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The syntax tree alone suggests it.
    Role(SiteRole),
    /// Both outcomes of a comparison passed with equal operands.
    Tie,
    /// The tests take a branch, and pass without it.
    RedundantBranch,
    /// The changed value did not affect other functions.
    AbsorbedValue,
}

/// Whether the priority of `mutant`, if it survives, depends on [`Evidence::affects_other_functions`].
pub fn needs_trace(mutant: &Mutant) -> bool {
    use MutationOperator::*;
    matches!(mutant.operator, Arithmetic | Bitwise | Comparison | Literal | Operand)
        && matches!(mutant.role, None | Some(SiteRole::EarlyExit))
}

#[derive(Default)]
struct VerdictCounts {
    detected_count: usize,
    /// Of the mutants that some test runs.
    survivor_count: usize,
}

#[derive(Default)]
struct FunctionVerdicts {
    by_line: HashMap<usize, VerdictCounts>,
    total: VerdictCounts,
    /// Some survivor changes the function's result.
    has_unchecked_result: bool,
}

/// What the verdicts of the other mutants show about the tests of the code around a survivor.
pub struct Neighbors<'a> {
    functions: HashMap<FunctionKey, FunctionVerdicts>,
    /// The file, site and change of each survivor that forces or negates a decision.
    surviving_decisions: HashSet<(&'a str, &'a Range<usize>, Option<&'a str>)>,
}

impl<'a> Neighbors<'a> {
    pub fn new(mutants: &'a [Mutant], verdicts: &[Verdict]) -> Self {
        let mut neighbors = Self { functions: HashMap::new(), surviving_decisions: HashSet::new() };
        for (mutant, verdict) in mutants.iter().zip(verdicts) {
            let function = neighbors.functions.entry(get_function_key(mutant)).or_default();
            let evidence = verdict.evidence.as_ref().filter(|it| it.reaching_tests > 0);
            for counts in [&mut function.total, function.by_line.entry(mutant.line).or_default()] {
                counts.detected_count += usize::from(matches!(verdict.outcome, Outcome::Killed | Outcome::Timeout));
                counts.survivor_count += usize::from(evidence.is_some());
            }
            let Some(evidence) = evidence else { continue };
            function.has_unchecked_result |= mutant.operator == MutationOperator::Body
                || mutant.role == Some(SiteRole::Result) && !evidence.observed.never_differed();
            let value = match (mutant.operator, &mutant.change) {
                (MutationOperator::Comparison, _) => None,
                (MutationOperator::Condition, Change::Value(value)) => Some(value.as_str()),
                _ => continue,
            };
            neighbors.surviving_decisions.insert((mutant.source.path.as_str(), &mutant.site, value));
        }
        neighbors
    }

    /// `evidence` is absent for a rebuilt mutant.
    pub fn find_doubt(&self, mutant: &Mutant, evidence: Option<&Evidence>) -> Option<Doubt> {
        match mutant.role {
            None | Some(SiteRole::EarlyExit | SiteRole::Result) => {}
            Some(role) => return Some(Doubt::Role(role)),
        }
        let evidence = evidence.filter(|it| it.observed.contains(ObservedValues::DIFFERENT))?;
        let function = &self.functions[&get_function_key(mutant)];
        if function.has_unchecked_result
            || function.total.survivor_count > function.total.detected_count.max(1)
            || mutant.concerns_error
        {
            return None;
        }
        let survives = |value| self.surviving_decisions.contains(&(mutant.source.path.as_str(), &mutant.site, value));
        match (mutant.operator, &mutant.change) {
            (MutationOperator::Boundary, _) => (!survives(None)).then_some(Doubt::Tie),
            (MutationOperator::Condition, change) => {
                // A fast path can be skipped. A branch that is always taken usually hides a missing input.
                let is_redundant = *change == Change::Value("false".into())
                    && evidence.observed.contains(ObservedValues::TRUE | ObservedValues::FALSE)
                    && !survives(Some("true"))
                    && (mutant.role == Some(SiteRole::EarlyExit)
                        || evidence.differing_test_count >= MIN_TESTS_OF_BRANCH);
                is_redundant.then_some(Doubt::RedundantBranch)
            }
            _ => {
                let line = &function.by_line[&mutant.line];
                let is_cluster = line.survivor_count >= MIN_CLUSTER_SIZE && line.survivor_count > line.detected_count;
                (evidence.affects_other_functions == Some(false) && !is_cluster).then_some(Doubt::AbsorbedValue)
            }
        }
    }
}

impl Doubt {
    /// The evidence, and the condition under which to accept the mutant.
    pub fn explain_doubt(self, mutant: &Mutant) -> (String, String) {
        const EQUIVALENT: &str = "This mutant may be equivalent";
        const SPEED_ONLY: &str = "This mutant may change only speed or memory use";
        const MINOR: &str = "This mutant may not be worth a test";
        let (claim, evidence, condition) = match self {
            Self::Tie => {
                let (left, right) = site::quote_operands(mutant);
                let condition = format!("both outcomes give the same result when {left} equals {right}");
                (EQUIVALENT, "the tests include the boundary of this comparison", condition)
            }
            Self::RedundantBranch => (
                "This may be a fast path or a redundant guard",
                "the tests take this branch, and pass without it",
                "the code gives the same result when this condition is false".into(),
            ),
            Self::AbsorbedValue => (
                EQUIVALENT,
                "it changed a value, but in a traced test no other function ran differently",
                "later code ignores or limits the changed value".into(),
            ),
            Self::Role(SiteRole::NumericConstant) => (
                MINOR,
                "it changes a constant that may be a tuning value",
                "no caller relies on the exact number".into(),
            ),
            Self::Role(SiteRole::UnequalOperands) => (
                EQUIVALENT,
                "an earlier condition has found the two sides unequal",
                "neither side changes after that condition".into(),
            ),
            Self::Role(SiteRole::Placeholder) => (
                EQUIVALENT,
                "it changes an initial value that later code may overwrite",
                "that value is only a placeholder or a sentinel".into(),
            ),
            Self::Role(SiteRole::InvariantCheck) => (
                EQUIVALENT,
                "one branch of this condition is declared unreachable, or aborts",
                "no input can take that branch".into(),
            ),
            Self::Role(SiteRole::PanicMessage) => {
                (MINOR, "it changes only the message of a panic", "no caller relies on that message".into())
            }
            Self::Role(SiteRole::BufferLength) => {
                (SPEED_ONLY, "it changes the length of a buffer", "the other length is sufficient too".into())
            }
            Self::Role(SiteRole::EarlyDrop) => {
                (SPEED_ONLY, "the value is still dropped, but later", "nothing waits for that drop".into())
            }
            Self::Role(SiteRole::Hashing) => {
                (SPEED_ONLY, "equal values still have equal hashes", "collisions only cost time".into())
            }
            Self::Role(_) => (SPEED_ONLY, "it changes how much memory is reserved", "no capacity is promised".into()),
        };
        (format!("{claim}: {evidence}."), format!("{claim}. If {condition}, keep the code and accept the mutant."))
    }
}
