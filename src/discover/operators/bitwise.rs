//! `&` ↔ `|`, `^` → `&`, `<<` ↔ `>>`, and their assignments.

use super::binary;
use super::context::{Context, Node, Proposal};
use crate::syntax::expressions;

#[rustfmt::skip]
const SWAPS: &[(&str, &str)] = &[
    ("&", "|"), ("|", "&"), ("^", "&"), ("<<", ">>"), (">>", "<<"),
    ("&=", "|="), ("|=", "&="), ("^=", "&="), ("<<=", ">>="), (">>=", "<<="),
];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    binary::swap_operator(node, context, SWAPS, |binary, old| {
        let has_zero = expressions::parse_integer_literal(&binary.left) == Some(0)
            || expressions::parse_integer_literal(&binary.right) == Some(0);
        !(old.starts_with(['<', '>']) && has_zero)
    })
}
