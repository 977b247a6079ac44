//! `true` ↔ `false`; a number is incremented or decremented.

use syn::{Expr, Lit, LitFloat, LitInt};

use super::context::{Context, DataKind, ExprContext, Node, Proposal};
use crate::discover::patch;
use crate::model::mutant::Change;
use crate::syntax::expressions;

const WIDTHS: [u32; 5] = [8, 16, 32, 64, 128];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Expr(expr, expr_context) = node else { return Vec::new() };
    let (sign, literal) = match (expr, expressions::get_negated_number(expr)) {
        _ if context.frame.data != DataKind::Code => return Vec::new(),
        (Expr::Lit(literal), _) => ("", &literal.lit),
        (_, Some(negated)) => ("-", negated),
        _ => return Vec::new(),
    };
    let digits = context.offsets.get_range(literal.span());
    let old = &context.text[digits.clone()];
    let new = match literal {
        Lit::Bool(boolean) => Some((!boolean.value).to_string()),
        Lit::Int(number) => mutate_integer_literal(
            number,
            old,
            !sign.is_empty(),
            should_decrement(expr, expr_context) == sign.is_empty(),
        ),
        Lit::Float(number) => mutate_float_literal(number),
        _ => None,
    };
    let Some(new) = new else { return Vec::new() };
    let summary = format!("replace {sign}{old} with {sign}{new}");
    vec![context.propose_edit(
        context.offsets.get_expr_range(expr),
        Change::Value(format!("{sign}{new}")),
        digits,
        &new,
        summary,
    )]
}

/// For `x < 10`, `x < 11` would duplicate the `boundary` mutant, so the literal becomes 9.
fn should_decrement(expr: &Expr, expr_context: ExprContext<'_>) -> bool {
    let is_self = |side: &Expr| std::ptr::eq(expressions::strip_parentheses(side), expr);
    match expr_context.consumer {
        Some(Expr::Binary(binary)) => match patch::get_operator_symbol(&binary.op) {
            "<" | ">=" => is_self(&binary.right),
            ">" | "<=" => is_self(&binary.left),
            _ => false,
        },
        Some(Expr::Range(syn::ExprRange { limits: syn::RangeLimits::HalfOpen(_), end: Some(end), .. })) => is_self(end),
        _ => false,
    }
}

/// Whether `-magnitude` is the minimum of an integer type.
pub fn is_min_magnitude(magnitude: u128) -> bool {
    WIDTHS.iter().any(|width| magnitude == 1 << (width - 1))
}

fn is_max_value(value: u128) -> bool {
    WIDTHS.iter().any(|width| [u128::MAX >> (128 - width), u128::MAX >> (129 - width)].contains(&value))
}

fn mutate_integer_literal(
    number: &LitInt,
    code: &str,
    is_negative: bool,
    should_decrement_magnitude: bool,
) -> Option<String> {
    let value: u128 = number.base10_parse().ok()?;
    let is_extreme = if is_negative { is_min_magnitude(value) } else { is_max_value(value) };
    let new = if is_extreme || should_decrement_magnitude && value > u128::from(is_negative) {
        value - 1
    } else {
        value.checked_add(1)?
    };
    let digits = code.strip_suffix(number.suffix())?;
    let width = digits.bytes().skip(2).filter(|byte| *byte != b'_').count();
    let new = match digits.get(..2) {
        Some("0x") if digits.contains(char::is_uppercase) => format!("0x{new:0width$X}"),
        Some("0x") => format!("0x{new:0width$x}"),
        Some("0o") => format!("0o{new:0width$o}"),
        Some("0b") => format!("0b{new:0width$b}"),
        _ => new.to_string(),
    };
    Some(new + number.suffix())
}

fn mutate_float_literal(number: &LitFloat) -> Option<String> {
    let value: f64 = number.base10_parse().ok()?;
    // Beyond this, adding one to an `f32` changes nothing.
    let is_exact = value < 16_777_216.0 || number.suffix() == "f64" && value < 9e15;
    let new = match number.base10_digits().split_once('.') {
        Some((whole, fraction)) if !fraction.contains(['e', 'E']) => {
            format!("{}.{fraction:0<1}", whole.parse::<u64>().ok()?.checked_add(1)?)
        }
        _ => format!("{:?}", value + 1.0),
    };
    is_exact.then(|| new + number.suffix())
}
