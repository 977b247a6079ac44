//! An early return's value becomes a plausible other value.

use syn::Expr;

use super::context::{Context, Node, Proposal};
use crate::discover::text;
use crate::discover::types::Value;
use crate::syntax::expressions;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let Node::Expr(exit @ Expr::Return(syn::ExprReturn { expr: Some(value), .. }), _) = node else { return Vec::new() };
    let frame = &context.frame;
    // Every `return` of an `impl Trait` must have the one type that the others have.
    if frame.last_statement == Some(context.offsets.get_expr_range(exit).start) || frame.returns.has_impl_trait() {
        return Vec::new();
    }
    let old = context.get_expr_text(value);
    let mut others = context.values.list_values(&frame.returns, frame.is_const);
    others.retain(|other| !other.is_guess && !text::is_same_value(old, &other.code));
    // Prefer a success value, both for an error and for another success value.
    let is_error = expressions::is_error(value);
    others.sort_by_key(Value::is_error);
    others.truncate(if others.iter().all(|other| matches!(&*other.code, "true" | "false")) { 2 } else { 1 });
    let proposals = others.iter().filter(|other| !(is_error && other.is_error())).map(|other| {
        let summary = format!("replace return {} with return {}", text::format_excerpt(old), other.code);
        Proposal {
            concerns_error: is_error || other.is_error(),
            ..context.propose_replacement(value, &other.code, summary)
        }
    });
    proposals.collect()
}
