//! `+` ↔ `-`, `*` ↔ `/`, `%` → `/`, and their assignments.

use syn::{Expr, ExprBinary};

use super::binary;
use super::context::{Context, Node, Proposal};
use crate::discover::types::Ty;
use crate::syntax::expressions;

#[rustfmt::skip]
const SWAPS: &[(&str, &str)] = &[
    ("+", "-"), ("-", "+"), ("*", "/"), ("/", "*"), ("%", "/"),
    ("+=", "-="), ("-=", "+="), ("*=", "/="), ("/=", "*="), ("%=", "/="),
];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    binary::swap_operator(node, context, SWAPS, |binary, old| match &old[..1] {
        "+" => {
            !expressions::is_number(&binary.right, 0.0)
                && !is_string_concatenation(binary, context)
                && !would_underflow(binary, context)
        }
        "-" => !expressions::is_number(&binary.right, 0.0) && !has_no_sum(binary, context),
        "*" | "/" => !expressions::is_number(&binary.right, 1.0) && !is_duration_scaling(binary, context),
        _ => true,
    })
}

fn is_string_concatenation(binary: &ExprBinary, context: &Context<'_>) -> bool {
    let is_text = |side| matches!(&*context.infer_library_type_name(side), "String" | "str");
    let adds_reference_to_unknown_type =
        matches!(*binary.right, Expr::Reference(_)) && matches!(context.infer_type(&binary.left), Ty::Unknown);
    adds_reference_to_unknown_type || is_text(&binary.left) || is_text(&binary.right)
}

fn would_underflow(binary: &ExprBinary, context: &Context<'_>) -> bool {
    let sides = expressions::parse_integer_literal(&binary.left).zip(expressions::parse_integer_literal(&binary.right));
    context.frame.is_unsigned_const && sides.is_some_and(|(left, right)| left < right)
}

/// Points in time and sets implement `Sub` with themselves, but not `Add`.
fn has_no_sum(binary: &ExprBinary, context: &Context<'_>) -> bool {
    matches!(
        &*context.infer_library_type_name(&binary.right),
        "Instant" | "DateTime" | "NaiveDate" | "HashSet" | "BTreeSet"
    )
}

fn is_duration_scaling(binary: &ExprBinary, context: &Context<'_>) -> bool {
    context.infer_library_type_name(&binary.right) == "Duration"
}
