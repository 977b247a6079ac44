//! `<` ↔ `<=`, `>` ↔ `>=`, `..` ↔ `..=`.

use syn::spanned::Spanned;
use syn::{Expr, RangeLimits};

use super::binary;
use super::context::{Context, Node, Proposal};
use crate::model::mutant::Change;
use crate::syntax::expressions;

const SWAPS: &[(&str, &str)] = &[("<", "<="), ("<=", "<"), (">", ">="), (">=", ">")];

/// Methods that take any kind of range.
#[rustfmt::skip]
const RANGE_BOUNDS_METHODS: &[&str] = &[
    "copy_within", "drain", "extend", "extend_from_within", "gen_range", "get", "get_mut", "get_unchecked",
    "get_unchecked_mut", "random_range", "range", "range_mut", "replace_range", "splice",
];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let Node::Expr(expr @ Expr::Range(range), expr_context) = node else {
        return binary::swap_operator(node, context, SWAPS, |_, _| true);
    };
    if range.end.is_none() || !expr_context.consumer.is_some_and(|consumer| takes_either_range(consumer, expr, context))
    {
        return Vec::new();
    }
    let (old, new) = if matches!(range.limits, RangeLimits::HalfOpen(_)) { ("..", "..=") } else { ("..=", "..") };
    let (site, dots) = (context.offsets.get_expr_range(expr), context.offsets.get_range(range.limits.span()));
    vec![context.propose_edit(site, Change::Operator(new), dots, new, format!("replace {old} with {new}"))]
}

/// `Range` and `RangeInclusive` are different types, so most consumers accept only one.
fn takes_either_range(consumer: &Expr, range: &Expr, context: &Context<'_>) -> bool {
    match consumer {
        Expr::ForLoop(_) | Expr::Index(_) => true,
        Expr::MethodCall(call) if std::ptr::eq(expressions::strip_parentheses(&call.receiver), range) => {
            !expressions::calls_any(consumer, &["clone", "into", "start", "end", "into_inner"])
        }
        Expr::MethodCall(call) => {
            let is_own = context.values.catalog.has_function(&call.method.to_string());
            expressions::calls_any(consumer, RANGE_BOUNDS_METHODS)
                && !(is_own && context.infer_library_type_name(&call.receiver).is_empty())
        }
        _ => false,
    }
}
