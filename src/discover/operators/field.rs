//! Deletes a field from a struct literal that has a base.

use super::context::{Context, DataKind, Node, Proposal};
use crate::discover::text;
use crate::model::mutant::Change;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Field { literal, field, comma } = node else { return Vec::new() };
    if literal.rest.is_none() || context.frame.data == DataKind::Table {
        return Vec::new();
    }
    let (name, of) =
        (context.get_node_text(&field.member), text::format_single_line(context.get_node_text(&literal.path)));
    let summary = format!("delete field {name} from struct {of} expression");
    vec![context.propose_deletion(context.offsets.get_field_range(field, comma), Change::DeleteField, summary)]
}
