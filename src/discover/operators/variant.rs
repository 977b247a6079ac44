//! A unit variant of an enum becomes the next one.

use syn::Expr;

use super::context::{Context, DataKind, Node, Proposal};
use crate::discover::{patch, text};
use crate::model::mutant::Change;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let Node::Expr(expr @ Expr::Path(syn::ExprPath { qself: None, path, .. }), expr_context) = node else {
        return Vec::new();
    };
    // A test that detects the `comparison` and `condition` mutants of `x == Kind::A` detects this one too.
    let is_compared = matches!(expr_context.consumer, Some(Expr::Binary(binary))
        if matches!(patch::get_operator_symbol(&binary.op), "==" | "!="));
    if is_compared || context.frame.data != DataKind::Code {
        return Vec::new();
    }
    let Some(sibling) = find_sibling(path, context) else { return Vec::new() };
    let site = context.offsets.get_expr_range(expr);
    let name = context.offsets.get_range(path.segments[path.segments.len() - 1].ident.span());
    let value = text::format_single_line(&context.text[site.start..name.start]) + &sibling;
    let summary = format!("replace {} with {value}", text::format_single_line(&context.text[site.clone()]));
    vec![context.propose_edit(site, Change::Value(value), name, &sibling, summary)]
}

fn find_sibling(path: &syn::Path, context: &Context<'_>) -> Option<String> {
    let mut owner = context.scope.convert_path(path);
    let name = owner.path.pop().filter(|name| name.starts_with(char::is_uppercase) && !owner.path.is_empty())?;
    let owner = context.values.catalog.resolve_type(&context.scope.resolve_path(owner));
    let variants: Vec<&str> = match owner.get_unit_variants() {
        Some(variants) => variants.iter().map(String::as_str).filter(|variant| !variant.starts_with('_')).collect(),
        None if owner.is_standard_type("cmp", "Ordering") => vec!["Equal", "Less", "Greater"],
        None if owner.is_standard_type("io", "ErrorKind") => vec![&name, "Other"],
        None => return None,
    };
    let index = variants.iter().position(|variant| *variant == name)?;
    Some(variants[(index + 1) % variants.len()].to_owned()).filter(|sibling| *sibling != name)
}
