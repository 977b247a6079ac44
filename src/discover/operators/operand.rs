//! Deletes one operand of `&&` or `||`.

use syn::{BinOp, Expr};

use super::context::{Context, DataKind, Node, Proposal};
use super::{condition, unary};
use crate::discover::{patch, text};
use crate::model::mutant::Change;
use crate::syntax::effects::is_predicate;
use crate::syntax::expressions;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let Node::Expr(expr @ Expr::Binary(binary), expr_context) = node else { return Vec::new() };
    let neutral_value = match binary.op {
        BinOp::And(_) => "true",
        BinOp::Or(_) => "false",
        _ => return Vec::new(),
    };
    // `a && b && c` is handled once, at its outermost node. The `condition` operator covers a let-chain.
    let is_inner_node = matches!(expr_context.parent, Some(Expr::Binary(parent)) if parent.op == binary.op);
    if is_inner_node || context.frame.data == DataKind::Table || expressions::has_let(expr) {
        return Vec::new();
    }
    let operands = list_operands(expr, binary.op);
    if operands.iter().any(|operand| !condition::can_vary(operand) || expressions::is_diverging(operand)) {
        return Vec::new();
    }
    let ranges: Vec<_> = operands.iter().map(|operand| context.offsets.get_expr_range(operand)).collect();
    let symbol = patch::get_operator_symbol(&binary.op);
    let proposals = ranges.iter().enumerate().map(|(index, site)| {
        let (bytes, new) = match index {
            0 if unary::starts_with_block(context.get_expr_text(operands[1])) => (site.clone(), neutral_value),
            0 => (site.start..ranges[1].start, ""),
            _ => (ranges[index - 1].end..site.end, ""),
        };
        let summary = format!("delete operand {} of {symbol}", text::format_excerpt(&context.text[site.clone()]));
        let proposal = context.propose_edit(site.clone(), Change::Value(neutral_value.to_owned()), bytes, new, summary);
        let constant_condition = is_predicate(operands[index]).then_some(matches!(binary.op, BinOp::And(_)));
        Proposal { constant_condition, ..proposal }
    });
    proposals.collect()
}

/// In source order.
fn list_operands(mut expr: &Expr, operator: BinOp) -> Vec<&Expr> {
    let mut operands = Vec::new();
    while let Expr::Binary(binary) = expr
        && binary.op == operator
    {
        operands.push(&*binary.right);
        expr = &binary.left;
    }
    operands.push(expr);
    operands.reverse();
    operands
}
