//! A comparison becomes its negation.

use super::binary;
use super::context::{Context, Node, Proposal};

const SWAPS: &[(&str, &str)] = &[("==", "!="), ("!=", "=="), ("<", ">="), ("<=", ">"), (">", "<="), (">=", "<")];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    binary::swap_operator(node, context, SWAPS, |_, _| true)
}
