//! `break` ↔ `continue`.

use syn::Expr;

use super::context::{Context, Loop, Node, Proposal};
use crate::model::mutant::Change;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Expr(expr, _) = node else { return Vec::new() };
    let (old, new, label, allows): (_, _, _, fn(&Loop) -> bool) = match expr {
        _ if context.frame.is_initializer => return Vec::new(),
        Expr::Break(exit) if exit.expr.is_none() => ("break", "continue", &exit.label, |target| target.may_continue),
        Expr::Continue(exit) => ("continue", "break", &exit.label, |target| target.may_end),
        _ => return Vec::new(),
    };
    if !context.frame.loops.iter().rfind(|target| label.is_none() || target.label == *label).is_some_and(allows) {
        return Vec::new();
    }
    let site = context.offsets.get_expr_range(expr);
    let keyword = site.start..site.start + old.len();
    let value = label.as_ref().map_or_else(|| new.to_owned(), |label| format!("{new} {label}"));
    vec![context.propose_edit(site, Change::Value(value), keyword, new, format!("replace {old} with {new}"))]
}
