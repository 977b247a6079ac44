//! Deletes a method call whose receiver can be used like its result.

use syn::{Expr, ExprMethodCall};

use super::context::{Context, DataKind, ExprContext, Node, Proposal};
use crate::discover::text;
use crate::discover::types::Ty;
use crate::model::mutant::Change;
use crate::syntax::expressions::{calls_any, parse_integer_literal, strip_parentheses};

/// Methods that return a `String` for a `str`.
const STRING_METHODS: &[&str] =
    &["to_lowercase", "to_uppercase", "to_ascii_lowercase", "to_ascii_uppercase", "replace", "replacen"];
const TRIM_METHODS: &[&str] = &["trim", "trim_start", "trim_end", "trim_ascii", "trim_ascii_start", "trim_ascii_end"];
const PATTERN_TRIM_METHODS: &[&str] = &["trim_matches", "trim_start_matches", "trim_end_matches"];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Expr(expr @ Expr::MethodCall(call), expr_context) = node else { return Vec::new() };
    if context.frame.data == DataKind::Table || !is_deletable(call, expr_context, context) {
        return Vec::new();
    }
    // The package's own method of that name can have any signature.
    if context.values.catalog.has_function(&call.method.to_string())
        && context.infer_library_type_name(&call.receiver).is_empty()
    {
        return Vec::new();
    }
    let site = context.offsets.get_expr_range(expr);
    let bytes = context.offsets.get_start(call.dot_token.span)..site.end;
    let summary = format!("delete call {}", text::format_excerpt(&context.text[bytes.clone()]));
    vec![context.propose_edit(site, Change::DeleteCall, bytes, "", summary)]
}

fn is_deletable(call: &ExprMethodCall, expr_context: ExprContext<'_>, context: &Context<'_>) -> bool {
    let is_borrowed = || matches!(context.infer_type(&call.receiver), Ty::Reference { .. });
    let is_owned =
        |names: &[&str]| !is_borrowed() && names.contains(&&*context.infer_library_type_name(&call.receiver));
    let next_call = find_next_call(call, expr_context);
    match (call.method.to_string().as_str(), call.args.len()) {
        ("abs" | "floor" | "ceil" | "round" | "trunc", 0) | ("min" | "max" | "rem_euclid", 1) | ("clamp", 2) => {
            !is_borrowed() && !matches!(strip_parentheses(&call.receiver), Expr::Lit(_))
        }
        ("reverse", 0) | ("then" | "then_with", 1) => {
            calls_any(&call.receiver, &["cmp", "total_cmp", "then_with", "reverse"])
        }
        ("filter" | "skip_while" | "take_while", 1) if matches!(call.args[0], Expr::Closure(_)) => true,
        // The `literal` mutant of a constant limit survives in the same cases.
        ("take", 1) if parse_integer_literal(&call.args[0]).is_some() => false,
        ("rev" | "sorted" | "unique", 0) | ("filter" | "skip" | "take" | "step_by" | "chain", 1) => {
            next_call.is_some() || takes_any_iterator(expr_context, context)
        }
        (name, 0) if TRIM_METHODS.contains(&name) => next_call.is_some() || !is_owned(&["String", "Vec"]),
        (name, 1) if PATTERN_TRIM_METHODS.contains(&name) => next_call.is_some() || !is_owned(&["String"]),
        // `Option::replace` and `Cell::replace` have one argument.
        (name, argument_count) if STRING_METHODS.contains(&name) && argument_count != 1 => {
            let needs_string = |next: &ExprMethodCall| {
                ["as_str", "into_", "collect", "next"].iter().any(|it| next.method.to_string().starts_with(it))
            };
            next_call.is_some_and(|next| !needs_string(next))
                || matches!(expr_context.consumer, Some(Expr::Reference(_)))
                || calls_any(&call.receiver, STRING_METHODS)
                || is_owned(&["String"])
                || name.contains("ascii") && is_owned(&["char", "u8"])
        }
        _ => false,
    }
}

/// The method call that has `call` as its receiver.
fn find_next_call<'a>(call: &ExprMethodCall, expr_context: ExprContext<'a>) -> Option<&'a ExprMethodCall> {
    let Expr::MethodCall(next) = expr_context.consumer? else { return None };
    matches!(strip_parentheses(&next.receiver), Expr::MethodCall(receiver) if std::ptr::eq(receiver, call))
        .then_some(next)
}

/// Deleting an iterator adapter changes the type of the expression.
fn takes_any_iterator(expr_context: ExprContext<'_>, context: &Context<'_>) -> bool {
    match expr_context.consumer {
        Some(Expr::ForLoop(_)) => true,
        Some(consumer) => calls_any(consumer, &["extend", "chain", "zip", "from_iter"]),
        None => expr_context.is_inferred || context.frame.returns.has_impl_trait(),
    }
}
