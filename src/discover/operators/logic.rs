//! `&&` ↔ `||`.

use super::binary;
use super::context::{Context, Node, Proposal};
use crate::syntax::expressions;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    // Only `&&` may join a `let`.
    binary::swap_operator(node, context, &[("&&", "||"), ("||", "&&")], |binary, _| {
        !expressions::has_let(&binary.right) && !expressions::has_let(&binary.left)
    })
}
