//! A function's body becomes a plausible value of its return type.

use syn::{ReturnType, Signature};

use super::context::{Context, Node, Proposal};
use crate::discover::text;
use crate::model::mutant::Change;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Body(signature, block) = node else { return Vec::new() };
    let (Some(first), Some(last)) = (block.stmts.first(), block.stmts.last()) else { return Vec::new() };
    let bytes = context.offsets.get_statement_range(first).start..context.offsets.get_statement_range(last).end;
    let returns = match &signature.output {
        ReturnType::Type(_, ty) => format!(" -> {}", text::format_single_line(context.get_node_text(ty))),
        ReturnType::Default => String::new(),
    };
    let mut values = context.values.list_values(&context.frame.returns, context.frame.is_const);
    values.retain(|value| {
        let is_circular = is_default_constructor(signature)
            && (value.code == "Default::default()" || value.code.ends_with("::new()"));
        !is_circular && !text::is_same_value(&context.text[bytes.clone()], &value.code)
    });
    let proposals = values.into_iter().map(|value| {
        let (site, summary) = (context.offsets.get_block_range(block), format!("{returns} with {}", value.code));
        let proposal =
            context.propose_edit(site, Change::Body(value.code.clone()), bytes.clone(), &value.code, summary);
        Proposal { concerns_error: value.is_error(), ..proposal }
    });
    proposals.collect()
}

/// In such a function, `Default::default()` and `new()` are either equivalent or infinitely recursive.
fn is_default_constructor(signature: &Signature) -> bool {
    signature.inputs.is_empty() && (signature.ident == "new" || signature.ident == "default")
}
