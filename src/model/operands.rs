//! The values that the tests gave to the operands of a binary operator: only numbers, booleans and lengths.

use std::collections::BTreeSet;

use crate::protocol::{BOOLEAN_OPERAND, FLOAT_OPERAND, LENGTH_OPERAND, SIGNED_OPERAND, UNSIGNED_OPERAND};

/// Beyond this many distinct values of an operand, only the lowest and the highest are kept.
const MAX_VALUE_COUNT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OperandValue {
    Integer(i128),
    /// The bits of an `f64`, transformed so that their order is that of the numbers.
    Float(i64),
    Boolean(bool),
    /// Of a string, in bytes.
    Length(u64),
}

/// The left and the right operand of one evaluation; `None` for a type that is not recorded.
pub type OperandPair = [Option<OperandValue>; 2];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OperandSamples {
    /// Of the left and the right operand.
    pub values: [BTreeSet<OperandValue>; 2],
    /// For each operand, whether `values` omits some between its first and its last.
    pub has_gaps: [bool; 2],
    /// Some evaluations were not recorded.
    pub is_partial: bool,
}

/// Its own inverse. See [`f64::total_cmp`].
fn flip_negative_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63).cast_unsigned() >> 1).cast_signed()
}

impl OperandValue {
    /// `kind` is one of the protocol's `*_OPERAND` constants.
    pub fn decode_bits(kind: u32, bits: u64) -> Option<Self> {
        match kind {
            UNSIGNED_OPERAND => Some(Self::Integer(bits.into())),
            SIGNED_OPERAND => Some(Self::Integer(bits.cast_signed().into())),
            FLOAT_OPERAND => Some(Self::Float(flip_negative_bits(bits.cast_signed()))),
            BOOLEAN_OPERAND => Some(Self::Boolean(bits != 0)),
            LENGTH_OPERAND => Some(Self::Length(bits)),
            _ => None,
        }
    }
}

impl std::fmt::Display for OperandValue {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Integer(value) => value.fmt(formatter),
            Self::Boolean(value) => value.fmt(formatter),
            Self::Length(value) => value.fmt(formatter),
            Self::Float(bits) => match f64::from_bits(flip_negative_bits(bits).cast_unsigned()) {
                // An `f32` was widened, which would show 0.1 as 0.10000000149011612.
                value if f64::from(value as f32) == value => write!(formatter, "{:?}", value as f32),
                value => write!(formatter, "{value:?}"),
            },
        }
    }
}

impl OperandSamples {
    /// The result does not depend on the order of the calls.
    pub fn add_pair(&mut self, pair: OperandPair) {
        for ((values, has_gaps), value) in self.values.iter_mut().zip(&mut self.has_gaps).zip(pair) {
            self.is_partial |= value.is_none() && !values.is_empty();
            values.extend(value);
            if let Some(&median) = values.iter().nth(MAX_VALUE_COUNT / 2).filter(|_| values.len() > MAX_VALUE_COUNT) {
                *has_gaps = values.remove(&median);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_their_order_and_their_shortest_text() {
        let values = [2.5, -1.0, f64::from(0.1_f32), -3.0, 0.1].map(|it: f64| it.to_bits());
        let values = BTreeSet::from(values.map(|bits| OperandValue::decode_bits(FLOAT_OPERAND, bits).unwrap()));
        assert_eq!(Vec::from_iter(values.iter().map(ToString::to_string)), ["-3.0", "-1.0", "0.1", "0.1", "2.5"]);
    }

    #[test]
    fn many_values_are_reduced_to_their_extremes() {
        let mut samples = OperandSamples::default();
        for value in [5, 9, 1, 7, 3, 8] {
            samples.add_pair([Some(OperandValue::Integer(value)), Some(OperandValue::Length(2))]);
        }
        assert_eq!(samples.values[0], [1, 3, 8, 9].map(OperandValue::Integer).into());
        assert_eq!((samples.has_gaps, samples.is_partial), ([true, false], false));
    }
}
