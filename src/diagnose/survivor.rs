//! Chooses a survivor's reason from the evidence.

use crate::model::mutant::{Change, Mutant, MutationOperator};
use crate::model::verdict::{ObservedValues, Reason};

/// The file and the byte offset of a function.
pub type FunctionKey = (String, usize);

pub fn get_function_key(mutant: &Mutant) -> FunctionKey {
    (mutant.source.path.to_string(), mutant.function.bytes.start)
}

pub struct Survivor<'a> {
    pub mutant: &'a Mutant,
    /// Unknown for a rebuilt mutant.
    pub reaching_tests: Option<usize>,
    pub observed: ObservedValues,
    /// Empty unless every viable replacement of its function's body survives.
    pub surviving_bodies: &'a [&'a str],
}

/// A case that the tests never gave to a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingCase {
    /// The condition never had this value.
    Value(bool),
    LeftDecidingAlone,
    RightDecidingAlone,
}

impl Survivor<'_> {
    pub fn choose_reason(&self) -> Reason {
        let Self { mutant, observed, .. } = self;
        match mutant.operator {
            _ if self.reaching_tests == Some(0) => Reason::Unreached,
            _ if !self.surviving_bodies.is_empty() => Reason::UncheckedResult,
            MutationOperator::Boundary if observed.never_differed() => Reason::UntestedBoundary,
            _ if mutant.concerns_error => Reason::UncheckedError,
            _ if self.find_missing_case().is_some() => Reason::OneSidedCondition,
            MutationOperator::Field => Reason::UncheckedField,
            MutationOperator::Statement => Reason::UncheckedEffect,
            MutationOperator::Body if !mutant.function.returns_value => Reason::UncheckedEffect,
            _ if self.reaching_tests.is_some() => Reason::WeakAssertion,
            _ => Reason::NoEvidence,
        }
    }

    pub fn find_missing_case(&self) -> Option<MissingCase> {
        let observed = self.observed;
        match self.mutant.operator {
            MutationOperator::Condition
                if observed.contains(ObservedValues::TRUE) != observed.contains(ObservedValues::FALSE) =>
            {
                Some(MissingCase::Value(observed.contains(ObservedValues::FALSE)))
            }
            // The mutant differs from the original only where the operand has the other value.
            MutationOperator::Operand if observed.intersects(ObservedValues::TRUE | ObservedValues::FALSE) => {
                let deciding_value = self.mutant.change != Change::Value("true".to_owned());
                let deciding = if deciding_value { ObservedValues::TRUE } else { ObservedValues::FALSE };
                (!observed.contains(deciding)).then_some(MissingCase::Value(deciding_value))
            }
            // The switch records whether the call failed.
            MutationOperator::Error if observed.contains(ObservedValues::FALSE) => {
                (!observed.contains(ObservedValues::TRUE)).then_some(MissingCase::Value(true))
            }
            MutationOperator::Logic
                if observed
                    .intersects(ObservedValues::TRUE | ObservedValues::FALSE | ObservedValues::SHORT_CIRCUIT) =>
            {
                let deciding =
                    if self.get_short_circuit_value() { ObservedValues::TRUE } else { ObservedValues::FALSE };
                if !observed.contains(deciding) {
                    Some(MissingCase::RightDecidingAlone)
                } else {
                    (!observed.contains(ObservedValues::SHORT_CIRCUIT)).then_some(MissingCase::LeftDecidingAlone)
                }
            }
            _ => None,
        }
    }

    /// The value with which one operand determines the result of the original `&&` or `||`.
    pub fn get_short_circuit_value(&self) -> bool {
        self.mutant.change == Change::Operator("&&")
    }
}
