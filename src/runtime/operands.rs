//! Records whether the mutants of a binary operator would change its result, for operands of primitive types.
//!
//! Generic code is compiled with the user's crate, unoptimised, so it is kept minimal.

use core::any::type_name;
use core::cmp::Ordering;
use core::sync::atomic::Ordering::Relaxed;

use crate::channel::Channel;
use crate::protocol::*;
use crate::switches::{enter_site, is_known_inactive, see};

/// Has no bounds, so it takes no part in type inference and runs none of the user's code.
pub trait Operands {
    fn describe_operands(&self) -> [(&'static str, *const u8); 2];
}

impl<L, R> Operands for (L, R) {
    fn describe_operands(&self) -> [(&'static str, *const u8); 2] {
        [(type_name::<L>(), &self.0 as *const L as *const u8), (type_name::<R>(), &self.1 as *const R as *const u8)]
    }
}

/// [`site`](crate::site) for a binary operator. `protocol.rs` describes `operators`; a switch that it omits
/// records no observed values.
#[inline(never)]
#[allow(improper_ctypes_definitions)]
pub extern "C" fn binary(first: u32, count: u32, operators: u64, operands: &dyn Operands) -> u32 {
    if is_known_inactive(first, count) {
        return OFF;
    }
    enter_binary_site(first, count, operators, operands)
}

#[inline(never)]
#[allow(improper_ctypes_definitions)]
extern "C" fn enter_binary_site(first: u32, count: u32, operators: u64, operands: &dyn Operands) -> u32 {
    let offset = enter_site(first, count);
    if offset == RECORDING {
        log_operands(first, count, operands);
        record_operands(first, operators, operands);
    }
    offset
}

#[inline(never)]
fn log_operands(first: u32, count: u32, operands: &dyn Operands) {
    let Some(entry) = Channel::get_instance().and_then(|channel| channel.reserve_log_entry(first)) else { return };
    let [left, right] = operands.describe_operands();
    // SAFETY: each pointer is to a live value of the type that is named with it.
    let (left, right) = unsafe { (encode_operand(left.0, left.1), encode_operand(right.0, right.1)) };
    let words =
        [first, count, left.0, left.1 as u32, (left.1 >> 32) as u32, right.0, right.1 as u32, (right.1 >> 32) as u32];
    entry.iter().zip(&words).for_each(|(word, &value)| word.store(value, Relaxed));
}

/// The kind and the bits for the log. Text may be secret, so a string gives its length, and a `char` nothing.
/// `pointer` must point to a value of type `name`.
#[inline(never)]
unsafe fn encode_operand(name: &str, pointer: *const u8) -> (u32, u64) {
    match (read_value(name, pointer), name.as_bytes()) {
        (Some(Value::Text(text)), _) => (LENGTH_OPERAND, text.len() as u64),
        (Some(Value::Float(value)), _) => (FLOAT_OPERAND, value.to_bits()),
        (None, _) | (_, [.., b'c', b'h', b'a', b'r'] | [.., b'D', b'u', b'r', b'a', b't', b'i', b'o', b'n']) => (0, 0),
        (Some(Value::Integer { value, .. }), [.., b'b', b'o', b'o', b'l']) => (BOOLEAN_OPERAND, value as u64),
        (Some(Value::Integer { value, .. }), _) if value >> 64 == 0 => (UNSIGNED_OPERAND, value as u64),
        (Some(Value::Integer { value, .. }), _) if value >> 63 == -1 => (SIGNED_OPERAND, value as u64),
        _ => (0, 0),
    }
}

#[inline(never)]
fn record_operands(first: u32, operators: u64, operands: &dyn Operands) {
    let get_replacement =
        |index: u32| if index < RECORDED_SWAPS { (operators >> (16 * (index + 1))) as u16 } else { 0 };
    let distance = (operators >> LITERAL_DISTANCE_SHIFT) as u32;
    let mut values = None;
    for index in 0..RECORDED_SWAPS + 1 {
        let is_literal = index == RECORDED_SWAPS && distance > 0;
        let switch = first + if is_literal { distance } else { index };
        // Once a difference is recorded, further hits add nothing.
        let is_recorded = |channel: Channel| channel.get_observed_values(switch) & (DIFFERENT | UNKNOWN) != 0;
        if (get_replacement(index) == 0 && !is_literal) || Channel::get_instance().map_or(true, is_recorded) {
            continue;
        }
        let evaluated = *values.get_or_insert_with(|| {
            let [left, right] = operands.describe_operands();
            // SAFETY: each pointer is to a live value of the type that is named with it.
            let (left, right) = unsafe { (read_value(left.0, left.1)?, read_value(right.0, right.1)?) };
            Some((left, right, apply_operator(operators as u16, left, right)))
        });
        let observed = evaluated.map_or(UNKNOWN, |(left, right, original)| {
            let step = if operators & LITERAL_IS_DECREMENTED == 0 { 1 } else { -1 };
            let mutated = match (is_literal, operators & LITERAL_IS_LEFT != 0) {
                (false, _) => Some((get_replacement(index), left, right)),
                (true, true) => left.add_step(step).map(|left| (operators as u16, left, right)),
                (true, false) => right.add_step(step).map(|right| (operators as u16, left, right)),
            };
            let result = mutated.and_then(|(operator, left, right)| apply_operator(operator, left, right));
            if original.is_some() && original == result { SAME } else { DIFFERENT }
        });
        see(switch, observed);
    }
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Integer { value: i128, bits: u32, is_signed: bool },
    Float(f64),
    Text(&'a str),
}

impl Value<'_> {
    fn add_step(self, step: i128) -> Option<Self> {
        match self {
            Self::Integer { value, bits, is_signed } => {
                Some(Self::Integer { value: check_range(value.checked_add(step)?, bits, is_signed)?, bits, is_signed })
            }
            _ => None,
        }
    }
}

fn check_range(value: i128, bits: u32, is_signed: bool) -> Option<i128> {
    let excess = value >> (bits - u32::from(is_signed));
    (excess == 0 || is_signed && excess == -1).then_some(value)
}

/// Supports only types whose operators no other crate can define. `pointer` must point to a value of type `name`.
#[inline(never)]
unsafe fn read_value<'a>(name: &str, mut pointer: *const u8) -> Option<Value<'a>> {
    let mut name = name.as_bytes();
    while let [b'&', referent @ ..] = name {
        name = referent.strip_prefix(b"mut ").unwrap_or(referent);
        if name == b"str" {
            return Some(Value::Text(*pointer.cast::<&str>()));
        }
        // Half of a wide pointer may be read here, but is never followed: its type is not matched below.
        pointer = *pointer.cast::<*const u8>();
    }
    let (is_signed, bits) = match name {
        b"f32" => return Some(Value::Float((*pointer.cast::<f32>()).into())),
        b"f64" => return Some(Value::Float(*pointer.cast::<f64>())),
        b"bool" => (false, 8),
        b"char" => (false, 32),
        [sign @ (b'i' | b'u'), width @ ..] => (*sign == b'i', parse_bit_width(width)?),
        _ if name.eq(b"core::time::Duration") => {
            let value = (*pointer.cast::<core::time::Duration>()).as_nanos() as i128;
            return Some(Value::Integer { value, bits: 93, is_signed: false });
        }
        _ => return None,
    };
    let unsigned: u128 = match bits {
        8 => (*pointer).into(),
        16 => (*pointer.cast::<u16>()).into(),
        32 => (*pointer.cast::<u32>()).into(),
        64 => (*pointer.cast::<u64>()).into(),
        _ => *pointer.cast::<u128>(),
    };
    if is_signed {
        return Some(Value::Integer { value: ((unsigned << (128 - bits)) as i128) >> (128 - bits), bits, is_signed });
    }
    (unsigned >> 127 == 0).then_some(Value::Integer { value: unsigned as i128, bits: bits.min(127), is_signed })
}

fn parse_bit_width(width: &[u8]) -> Option<u32> {
    match width {
        b"8" => Some(8),
        b"16" => Some(16),
        b"32" => Some(32),
        b"64" => Some(64),
        b"128" => Some(128),
        b"size" => Some(usize::BITS),
        _ => None,
    }
}

/// The bits of the result. None where it may overflow or panic, or has no exact form.
#[inline(never)]
fn apply_operator(operator: u16, left: Value<'_>, right: Value<'_>) -> Option<i128> {
    let operator = operator.to_le_bytes();
    let order = match (left, right) {
        (Value::Integer { value: left, .. }, Value::Integer { value: right, .. }) => Some(left.cmp(&right)),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(&right),
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        _ => return None,
    };
    let is_true = match &operator {
        b"==" => order == Some(Ordering::Equal),
        b"!=" => order != Some(Ordering::Equal),
        b"<\0" => order == Some(Ordering::Less),
        b">\0" => order == Some(Ordering::Greater),
        b"<=" => order.is_some_and(Ordering::is_le),
        b">=" => order.is_some_and(Ordering::is_ge),
        _ => return apply_arithmetic(operator[0], left, right),
    };
    Some(is_true.into())
}

fn apply_arithmetic(operator: u8, left: Value<'_>, right: Value<'_>) -> Option<i128> {
    match (left, right) {
        (Value::Integer { value: left, bits, is_signed }, Value::Integer { value: right, .. }) => {
            let can_shift = 0 <= right && right < i128::from(bits.min(127));
            let result = match operator {
                b'+' => left.checked_add(right)?,
                b'-' => left.checked_sub(right)?,
                b'*' => left.checked_mul(right)?,
                b'/' => left.checked_div(right)?,
                // The minimum overflows with -1.
                b'%' if right != -1 => left.checked_rem(right)?,
                b'&' => left & right,
                b'|' => left | right,
                b'^' => left ^ right,
                b'<' if can_shift => left.checked_mul(1 << right)?,
                b'>' if can_shift => left >> right,
                _ => return None,
            };
            check_range(result, bits, is_signed)
        }
        (Value::Float(left), Value::Float(right)) => {
            let result = match operator {
                b'+' => left + right,
                b'-' => left - right,
                b'*' => left * right,
                b'/' => left / right,
                _ => return None,
            };
            (!result.is_nan()).then_some(result.to_bits().into())
        }
        _ => None,
    }
}
