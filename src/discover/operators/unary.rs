//! Deletes `!` or `-`.

use syn::{Expr, UnOp};

use super::context::{Context, DataKind, Node, Proposal};
use super::literal;
use crate::discover::types::Ty;
use crate::model::mutant::Change;
use crate::syntax::expressions;
use crate::syntax::tokens;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let Node::Expr(expr @ Expr::Unary(unary), _) = node else { return Vec::new() };
    let symbol = match unary.op {
        UnOp::Not(_) => "!",
        UnOp::Neg(_) => "-",
        _ => return Vec::new(),
    };
    let is_data = match context.frame.data {
        DataKind::Table => true,
        DataKind::List => expressions::get_negated_number(expr).is_some(),
        DataKind::Code | DataKind::Compound => false,
    };
    let is_fixed = symbol == "-"
        && expressions::parse_integer_literal(&unary.expr).is_some_and(|n| n == 0 || literal::is_min_magnitude(n));
    // `!!x` gives one patch, and `!reference` is the only way from `&bool` to `bool` there.
    let is_doubled = matches!(&*unary.expr, Expr::Unary(inner) if inner.op == unary.op);
    if is_data || is_fixed || is_doubled || matches!(context.infer_type(&unary.expr), Ty::Reference { .. }) {
        return Vec::new();
    }
    let (site, operand) = (context.offsets.get_expr_range(expr), context.get_expr_text(&unary.expr));
    let (bytes, new) = match starts_with_block(operand) {
        true => (site.clone(), format!("({operand})")),
        false => (site.start..site.start + 1, String::new()),
    };
    vec![context.propose_edit(site, Change::DeleteUnary, bytes, &new, format!("delete {symbol}"))]
}

/// At the start of a statement, such an operand would end the statement.
pub fn starts_with_block(code: &str) -> bool {
    let start: Vec<&str> = tokens::tokenize_from(code, 0).take(3).map(|token| token.text).collect();
    matches!(
        start[..],
        ["{" | "if" | "match" | "unsafe" | "loop" | "const", ..] | [_, "!", "{"] | [_, ":", "{" | "loop"]
    )
}
