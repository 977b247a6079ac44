//! `call()?;` becomes `let _ = call();`.

use syn::{Expr, Stmt};

use super::context::{Context, Node, Proposal};
use crate::discover::text;
use crate::discover::types::Ty;
use crate::model::mutant::Change;
use crate::syntax::expressions;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let Node::Statement { statement: Stmt::Expr(expr @ Expr::Try(try_expr), Some(_)), .. } = node else {
        return Vec::new();
    };
    let call = expressions::strip_result_handling(expr);
    let Some(name) = expressions::get_callee_name(call).map(ToString::to_string) else { return Vec::new() };
    // Without its `?`, nothing determines the `Ok` type of an `Err(..)`.
    if expressions::is_error(call) || is_formatting(call, &name, context) {
        return Vec::new();
    }
    let (site, code) = (context.offsets.get_expr_range(expr), context.get_expr_text(&try_expr.expr));
    let summary = format!("ignore the error of {}", text::format_excerpt(code));
    let proposal = context.propose_edit(site.clone(), Change::IgnoreError, site, &format!("let _ = {code}"), summary);
    vec![Proposal { concerns_error: true, ..proposal }]
}

/// Such a call fails only if the caller's formatter, serializer or writer does, and then the next call fails too.
fn is_formatting(call: &Expr, callee: &str, context: &Context<'_>) -> bool {
    let is_generic = |operand: &Expr| matches!(context.infer_type(operand).strip_references(), Ty::Bounded(..));
    let has_generic_operand = || match call {
        Expr::MethodCall(call) => is_generic(&call.receiver) || call.args.iter().any(is_generic),
        Expr::Call(call) => call.args.iter().any(is_generic),
        _ => false,
    };
    matches!(callee, "fmt" | "write_str" | "write_char" | "write_fmt")
        || callee.starts_with("serialize")
        || callee.starts_with("write") && has_generic_operand()
        || context.values.catalog.resolve_type(&context.frame.returns).is_standard_type("fmt", "Result")
}
