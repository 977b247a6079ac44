//! Shared code of the mutation operators that replace a binary operator.

use syn::{Expr, ExprBinary};

use super::context::{Context, DataKind, Node, Proposal};
use crate::discover::patch::{self, Patch};
use crate::model::mutant::Change;

/// Replaces the operator according to `table`, if `is_applicable` returns true.
pub fn swap_operator(
    node: &Node<'_>,
    context: &Context<'_>,
    table: &[(&str, &'static str)],
    is_applicable: impl FnOnce(&ExprBinary, &str) -> bool,
) -> Vec<Proposal> {
    let Node::Expr(expr @ Expr::Binary(binary), expr_context) = node else { return Vec::new() };
    let old = patch::get_operator_symbol(&binary.op);
    let Some(&(_, new)) = table.iter().find(|(from, _)| *from == old) else { return Vec::new() };
    if context.frame.data == DataKind::Table || lacks_trait(context, binary, old, new) || !is_applicable(binary, old) {
        return Vec::new();
    }
    vec![Proposal {
        site: context.offsets.get_expr_range(expr),
        change: Change::Operator(new),
        patch: Patch::from_operator(context.text, context.offsets, expr, expr_context.parent, new),
        summary: format!("replace {old} with {new}"),
        concerns_error: false,
        constant_condition: None,
    }]
}

/// The left side is one of the crate's own types, or a generic one, and has only the old operator.
fn lacks_trait(context: &Context<'_>, binary: &ExprBinary, old: &str, new: &str) -> bool {
    let (Some(old), Some(new)) = (get_operator_trait(old), get_operator_trait(new)) else { return false };
    context.values.catalog.implements_only(&context.infer_type(&binary.left), &old, &new)
}

fn get_operator_trait(operator: &str) -> Option<String> {
    let base_operator = operator.strip_suffix('=').unwrap_or(operator);
    let name = match base_operator {
        "+" => "Add",
        "-" => "Sub",
        "*" => "Mul",
        "/" => "Div",
        "%" => "Rem",
        "&" => "BitAnd",
        "|" => "BitOr",
        "^" => "BitXor",
        "<<" => "Shl",
        ">>" => "Shr",
        _ => return None,
    };
    Some(format!("{name}{}", if base_operator == operator { "" } else { "Assign" }))
}
