//! Machine words as linear functions of a loop's iteration number.

/// A field that wraps around more often than once in 2^24 iterations is unknown, since each wrap ends a skip.
const MIN_WRAP_INTERVAL_BITS: u32 = 24;

/// Why a prediction has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Control flow or the address of a store depends on an unknown value.
    UnknownValue,
    /// A system call, or another effect that is not modelled.
    UnsupportedEffect,
    StepLimitReached,
}

/// In iteration `k`, the word equals `base + k * step` modulo 2^64, apart from the bits of `unknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub base: u64,
    pub step: u64,
    pub unknown: u64,
}

/// The integer `base + k * step`, which does not wrap around.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub base: i128,
    pub step: i128,
}

pub fn create_low_mask(bit_count: u32) -> u64 {
    !u64::MAX.unbounded_shl(bit_count)
}

fn extend_sign(word: u64, bit_count: u32) -> i64 {
    word.unbounded_shl(64 - bit_count).cast_signed().unbounded_shr(64 - bit_count)
}

/// The lowest set bit of `word`, and all bits above it.
fn spread_upwards(word: u64) -> u64 {
    word | word.wrapping_neg()
}

impl From<u64> for Value {
    fn from(base: u64) -> Self {
        Self { base, step: 0, unknown: 0 }
    }
}

impl From<Option<u64>> for Value {
    fn from(constant: Option<u64>) -> Self {
        constant.map_or(Self::UNKNOWN, Self::from)
    }
}

impl From<Option<Line>> for Value {
    fn from(line: Option<Line>) -> Self {
        line.map_or(Self::UNKNOWN, |line| Self { base: line.base as u64, step: line.step as u64, unknown: 0 })
    }
}

impl std::ops::Add for Value {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl)]
    fn add(self, other: Self) -> Self {
        let unknown = spread_upwards(self.unknown | other.unknown);
        Self { base: self.base.wrapping_add(other.base), step: self.step.wrapping_add(other.step), unknown }
    }
}

impl std::ops::Sub for Value {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        !(!self + other)
    }
}

impl std::ops::Mul for Value {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self {
            base: self.base.wrapping_mul(other.base),
            step: self.base.wrapping_mul(other.step).wrapping_add(self.step.wrapping_mul(other.base)),
            unknown: spread_upwards(self.unknown | other.unknown | self.step.wrapping_mul(other.step)),
        }
    }
}

impl std::ops::Shl<u32> for Value {
    type Output = Self;

    fn shl(self, count: u32) -> Self {
        let [base, step, unknown] = [self.base, self.step, self.unknown].map(|word| word.unbounded_shl(count));
        Self { base, step, unknown }
    }
}

impl std::ops::Not for Value {
    type Output = Self;

    fn not(self) -> Self {
        Self { base: !self.base, step: self.step.wrapping_neg(), ..self }
    }
}

impl std::ops::BitAnd for Value {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        let [left, right] = [self, other].map(Self::forget_step);
        let possible_bits = (left.base | left.unknown) & (right.base | right.unknown);
        Self { base: left.base & right.base, step: 0, unknown: (left.unknown | right.unknown) & possible_bits }
    }
}

impl std::ops::BitOr for Value {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

impl std::ops::BitXor for Value {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        let [left, right] = [self, other].map(Self::forget_step);
        Self { base: left.base ^ right.base, step: 0, unknown: left.unknown | right.unknown }
    }
}

impl Value {
    pub const UNKNOWN: Self = Self { base: 0, step: 0, unknown: u64::MAX };

    pub fn get_constant(self) -> Option<u64> {
        (self.step == 0 && self.unknown == 0).then_some(self.base)
    }

    pub fn evaluate_at(self, iteration: u64) -> Self {
        Self { base: self.base.wrapping_add(self.step.wrapping_mul(iteration)), step: 0, ..self }
    }

    /// Makes every bit that can vary unknown.
    fn forget_step(self) -> Self {
        Self { step: 0, unknown: self.unknown | spread_upwards(self.step), ..self }
    }

    /// `self` is assumed at the start of an iteration, and `end` results at its end. Returns `None` if that
    /// proves the assumption for the next iteration, and otherwise a weaker one.
    pub fn weaken_assumption(self, end: Self) -> Option<Self> {
        let unknown = self.unknown | end.unknown;
        // A bit matters if it is known, or can carry into a known one.
        let step_mask = u64::MAX.unbounded_shr(unknown.leading_ones());
        let base_mask = step_mask & (!unknown | spread_upwards(self.step));
        let next_base = self.base.wrapping_add(self.step);
        if (self.step ^ end.step) & step_mask == 0 && (next_base ^ end.base) & base_mask == 0 {
            return (unknown != self.unknown).then_some(Self { unknown, ..self });
        }
        let varying_bits = (self.base ^ end.base) | if self.step == 0 { spread_upwards(end.step) } else { 0 };
        let varying_bytes = varying_bits.to_le_bytes().map(|byte| if byte == 0 { 0 } else { u8::MAX });
        Some(Self { base: self.base, step: 0, unknown: unknown | u64::from_le_bytes(varying_bytes) })
    }
}

/// The iterations `0..=last` for which every result so far holds. Operations that are linear only in part shrink it.
#[derive(Debug)]
pub struct IterationRange {
    pub last: u64,
}

impl IterationRange {
    /// Whether `line` lies in `min..=max`. The range shrinks to the iterations that have the same answer.
    pub fn is_within(&mut self, line: Line, min: i128, max: i128) -> bool {
        let is_within = (min..=max).contains(&line.base);
        let distance = match line.step.signum() {
            1 if line.base < min => (min - 1).abs_diff(line.base),
            -1 if line.base > max => (max + 1).abs_diff(line.base),
            1 if is_within => max.abs_diff(line.base),
            -1 if is_within => min.abs_diff(line.base),
            _ => return is_within,
        };
        self.last = self.last.min((distance / line.step.unsigned_abs()).try_into().unwrap_or(u64::MAX));
        is_within
    }

    /// The low `bit_count` bits of `value`, extended with zeros.
    pub fn truncate_value(&mut self, value: Value, bit_count: u32) -> Value {
        if bit_count >= 64 {
            return value;
        }
        let (mask, step) = (create_low_mask(bit_count), extend_sign(value.step, bit_count));
        let (base, unknown) = (value.base & mask, value.unknown & mask);
        if step == 0 || unknown == mask || step.unsigned_abs() > mask >> MIN_WRAP_INTERVAL_BITS {
            return Value { base, step: 0, unknown: value.forget_step().unknown & mask };
        }
        self.is_within(Line { base: base.into(), step: step.into() }, 0, mask.into());
        Value { base, step: step.cast_unsigned(), unknown }
    }

    /// The `bit_count` bits of `value` from bit `offset` on, extended with zeros.
    pub fn extract_field(&mut self, value: Value, offset: u32, bit_count: u32) -> Value {
        if offset == 0 || bit_count == 0 {
            return self.truncate_value(value, bit_count);
        }
        let (bit_count, low_step) = (bit_count.min(64 - offset), extend_sign(value.step, offset).cast_unsigned());
        // The field is linear only while the bits below it carry nothing into it.
        if self.truncate_value(value, offset).step != low_step {
            return self.truncate_value(Value::UNKNOWN, bit_count);
        }
        let step = value.step.wrapping_sub(low_step) >> offset;
        self.truncate_value(Value { base: value.base >> offset, step, unknown: value.unknown >> offset }, bit_count)
    }

    /// `value` with its `bit_count` bits from bit `offset` on replaced by the low bits of `field`.
    pub fn insert_field(&mut self, value: Value, offset: u32, bit_count: u32, field: Value) -> Value {
        if bit_count == 64 {
            return field;
        }
        let end = offset + bit_count;
        let low = self.truncate_value(value, offset);
        let middle = self.truncate_value(field, bit_count) << offset;
        let high = self.extract_field(value, end, 64 - end) << end;
        Value { unknown: low.unknown | middle.unknown | high.unknown, ..low + middle + high }
    }

    /// The integer in the low `bit_count` bits of `value`, if it is known.
    pub fn interpret_integer(&mut self, value: Value, bit_count: u32, is_signed: bool) -> Option<Line> {
        let bias = u64::from(is_signed) << (bit_count - 1);
        let biased = self.truncate_value(value + bias.into(), bit_count);
        let line = Line { base: biased.base.into(), step: biased.step.cast_signed().into() };
        (biased.unknown == 0).then(|| {
            self.is_within(line, 0, create_low_mask(bit_count).into());
            Line { base: line.base - i128::from(bias), ..line }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_word(random: &mut fastrand::Rng) -> u64 {
        let small = random.u64(..40).wrapping_sub(20);
        [0, small, small << 32, small.wrapping_add(1 << random.u32(..64)), random.u64(..)][random.usize(..5)]
    }

    fn generate_value(random: &mut fastrand::Rng) -> Value {
        let unknown = [0, 0, 0, 0xff << (8 * random.u32(..8)), u64::MAX << 32, u32::MAX.into()][random.usize(..6)];
        Value { base: generate_word(random), step: generate_word(random), unknown }
    }

    /// A word that `value` permits in `iteration`.
    fn sample_word(value: Value, iteration: u64, random: &mut fastrand::Rng) -> u64 {
        value.evaluate_at(iteration).base ^ (random.u64(..) & value.unknown)
    }

    fn permits_word(value: Value, iteration: u64, word: u64) -> bool {
        (value.evaluate_at(iteration).base ^ word) & !value.unknown == 0
    }

    #[test]
    fn operations_agree_with_machine_arithmetic_throughout_the_range() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let (left, right) = (generate_value(random), generate_value(random));
            let offset = random.u32(..64);
            let bit_count = random.u32(1..=64 - offset);
            let mask = create_low_mask(bit_count);
            let mut range = IterationRange { last: u64::MAX };
            let (result, compute): (Value, &dyn Fn(u64, u64) -> u64) = match random.u32(..9) {
                0 => (left - right, &u64::wrapping_sub),
                1 => (left * right, &u64::wrapping_mul),
                2 => (left & right, &|left, right| left & right),
                3 => (left | right, &|left, right| left | right),
                4 => (left ^ right, &|left, right| left ^ right),
                5 => (range.extract_field(left, offset, bit_count), &|left, _| (left >> offset) & mask),
                6 => (range.insert_field(left, offset, bit_count, right), &|left, right| {
                    (left & !(mask << offset)) | ((right & mask) << offset)
                }),
                7 => (range.interpret_integer(left, bit_count, false).into(), &|left, _| left & mask),
                _ => (range.interpret_integer(left, bit_count, true).into(), &|left, _| {
                    extend_sign(left, bit_count).cast_unsigned()
                }),
            };
            for iteration in [0, random.u64(..=range.last), range.last] {
                let expected = compute(sample_word(left, iteration, random), sample_word(right, iteration, random));
                assert!(permits_word(result, iteration, expected), "{left:x?} {right:x?} {offset} {bit_count}");
            }
        }
    }

    #[test]
    fn accepted_assumption_holds_in_the_next_iteration() {
        let random = &mut fastrand::Rng::with_seed(2);
        let mut accepted_count = 0;
        for _ in 0..100_000 {
            let (start, noise) = (generate_value(random), generate_value(random));
            let end = Value { base: start.evaluate_at(1).base ^ noise.base, step: start.step ^ noise.step, ..noise };
            if start.weaken_assumption(end).is_none() {
                let iteration = random.u64(..u64::MAX);
                assert!(permits_word(start, iteration + 1, sample_word(end, iteration, random)), "{start:x?} {end:x?}");
                accepted_count += 1;
            }
        }
        assert!(accepted_count > 1000);
    }

    #[test]
    fn range_ends_at_the_last_iteration_with_the_same_answer() {
        for (base, step, is_within, last) in
            [(0, 3, false, 3), (10, 5, true, 2), (20, -11, true, 0), (30, -3, false, 3), (21, 1, false, 99)]
        {
            let mut range = IterationRange { last: 99 };
            assert_eq!((range.is_within(Line { base, step }, 10, 20), range.last), (is_within, last));
        }
    }
}
