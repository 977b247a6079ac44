//! The status flags. They are computed on demand, so that only those that are read shrink the iteration range.

use iced_x86::ConditionCode;

use super::value::{IterationRange, Line, Value, create_low_mask};

// The bits of RFLAGS.
pub const CARRY: u64 = 1;
pub const ZERO: u64 = 1 << 6;
pub const SIGN: u64 = 1 << 7;
pub const OVERFLOW: u64 = 1 << 11;
pub const ALL_FLAGS: u64 = CARRY | ZERO | SIGN | OVERFLOW;

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add { carry: bool },
    Subtract { borrow: bool },
    Multiply { is_signed: bool },
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub operator: Operator,
    pub left: Value,
    pub right: Value,
    pub bit_count: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Flags {
    /// A value of RFLAGS.
    Register(Value),
    /// The flags in `defined` describe `operation`; the others are unknown.
    Result { operation: Operation, defined: u64 },
}

impl Operation {
    pub fn compute_result(self) -> Value {
        match self.operator {
            Operator::Add { carry } => self.left + self.right + u64::from(carry).into(),
            Operator::Subtract { borrow } => self.left - self.right - u64::from(borrow).into(),
            Operator::Multiply { .. } => self.left * self.right,
        }
    }

    /// Whether the exact result does not fit in `bit_count` bits.
    fn check_overflow(self, is_signed: bool, range: &mut IterationRange) -> Option<bool> {
        let is_signed = if let Operator::Multiply { is_signed } = self.operator { is_signed } else { is_signed };
        let left = range.interpret_integer(self.left, self.bit_count, is_signed)?;
        let right = range.interpret_integer(self.right, self.bit_count, is_signed)?;
        let (base, step) = match self.operator {
            Operator::Add { carry } => (left.base + right.base + i128::from(carry), left.step + right.step),
            Operator::Subtract { borrow } => (left.base - right.base - i128::from(borrow), left.step - right.step),
            Operator::Multiply { .. } if left.step != 0 && right.step != 0 => return None,
            Operator::Multiply { .. } => {
                (left.base.saturating_mul(right.base), left.base * right.step + left.step * right.base)
            }
        };
        let min = -(i128::from(is_signed) << (self.bit_count - 1));
        Some(!range.is_within(Line { base, step }, min, min + i128::from(create_low_mask(self.bit_count))))
    }
}

impl Flags {
    pub const UNKNOWN: Self = Self::Register(Value::UNKNOWN);

    /// The flags of a logical operation.
    pub fn describe_value(value: Value, bit_count: u32, defined: u64) -> Self {
        let operator = Operator::Add { carry: false };
        Self::Result { operation: Operation { operator, left: value, right: 0.into(), bit_count }, defined }
    }

    pub fn get_flag(self, flag: u64, range: &mut IterationRange) -> Option<bool> {
        match self {
            Self::Register(value) => (value & flag.into()).get_constant().map(|bit| bit != 0),
            Self::Result { defined, .. } if defined & flag == 0 => None,
            Self::Result { operation, .. } if flag & (CARRY | OVERFLOW) != 0 => {
                operation.check_overflow(flag == OVERFLOW, range)
            }
            Self::Result { operation, .. } => {
                let result = range.interpret_integer(operation.compute_result(), operation.bit_count, true)?;
                let (min, max) = if flag == ZERO { (0, 0) } else { (i64::MIN.into(), -1) };
                Some(range.is_within(result, min, max))
            }
        }
    }

    pub fn evaluate_condition(self, condition: ConditionCode, range: &mut IterationRange) -> Option<bool> {
        use ConditionCode as Code;
        let mut get_flag = |flag| self.get_flag(flag, range);
        let is_true = match condition {
            Code::o | Code::no => get_flag(OVERFLOW)?,
            Code::b | Code::ae => get_flag(CARRY)?,
            Code::e | Code::ne => get_flag(ZERO)?,
            Code::be | Code::a => get_flag(CARRY)? || get_flag(ZERO)?,
            Code::s | Code::ns => get_flag(SIGN)?,
            Code::l | Code::ge => get_flag(SIGN)? != get_flag(OVERFLOW)?,
            Code::le | Code::g => get_flag(SIGN)? != get_flag(OVERFLOW)? || get_flag(ZERO)?,
            Code::p | Code::np | Code::None => return None,
        };
        Some(is_true != matches!(condition, Code::no | Code::ae | Code::ne | Code::a | Code::ns | Code::ge | Code::g))
    }
}
