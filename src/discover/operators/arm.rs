//! Deletes a match arm that precedes a catch-all arm.

use super::context::{Context, Node, Proposal};
use crate::discover::text;
use crate::model::mutant::Change;
use crate::syntax::expressions;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Arm { arm, fallback: Some(fallback), gives_type: false } = node else { return Vec::new() };
    // The `condition` operator already disables a guarded arm.
    if arm.guard.is_some()
        || text::is_same_code(context.get_expr_text(&arm.body), context.get_expr_text(&fallback.body))
    {
        return Vec::new();
    }
    let summary = format!("delete match arm {}", text::format_single_line(context.get_node_text(&arm.pat)));
    let deletion = context.propose_deletion(context.offsets.get_arm_range(arm), Change::DeleteArm, summary);
    vec![Proposal { concerns_error: expressions::leads_to_error(&arm.body), ..deletion }]
}
