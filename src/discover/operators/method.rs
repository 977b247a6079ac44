//! Swaps a method for its opposite.

use syn::{Expr, ExprMethodCall};

use super::context::{Context, Node, Proposal};
use crate::discover::types::Ty;
use crate::model::mutant::Change;

/// Each pair, with how many arguments the standard library's methods take.
const OPPOSITES: &[(&str, &str, &[usize])] = &[
    ("min", "max", &[0, 1]),
    ("any", "all", &[1]),
    ("is_some", "is_none", &[0]),
    ("is_ok", "is_err", &[0]),
    ("first", "last", &[0]),
    ("starts_with", "ends_with", &[1]),
    ("checked_add", "checked_sub", &[1]),
    ("saturating_add", "saturating_sub", &[1]),
    ("wrapping_add", "wrapping_sub", &[1]),
];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let Node::Expr(expr @ Expr::MethodCall(call), _) = node else { return Vec::new() };
    let candidates = OPPOSITES.iter().filter(|(.., arguments)| arguments.contains(&call.args.len()));
    let swap = candidates.flat_map(|&(a, b, _)| [(a, b), (b, a)]).find(|(old, _)| call.method == old);
    let Some((old, new)) = swap.filter(|(old, new)| has_opposite(call, old, new, context)) else { return Vec::new() };
    let (site, name) = (context.offsets.get_expr_range(expr), context.offsets.get_range(call.method.span()));
    vec![context.propose_edit(site, Change::Method(new), name, new, format!("replace {old} with {new}"))]
}

fn has_opposite(call: &ExprMethodCall, old: &str, new: &str, context: &Context<'_>) -> bool {
    let catalog = context.values.catalog;
    let receiver = catalog.dereference_type(&context.infer_type(&call.receiver));
    if catalog.get_return_type(&receiver.name, old).is_some() && !receiver.name.is_empty() {
        return catalog.get_return_type(&receiver.name, new).is_some();
    }
    match receiver.ty {
        Ty::Unknown if catalog.has_function(old) && !catalog.has_function(new) && old != "last" => false,
        // Iterators have a `last` but no `first`, and most come straight from a call.
        Ty::Unknown if old == "last" => !matches!(*call.receiver, Expr::MethodCall(_) | Expr::Call(_)),
        Ty::Named(_) | Ty::Bounded(..) if old == "last" => matches!(receiver.get_library_name(), "Vec" | "SmallVec"),
        _ => true,
    }
}
