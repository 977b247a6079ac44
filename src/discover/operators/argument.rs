//! Swaps two arguments of a call, or the values of two fields of a struct literal, that have the same type.

use std::ops::Range;

use syn::{Expr, ExprStruct, FieldValue, Lit};

use super::context::{Context, DataKind, Node, Proposal};
use crate::discover::text;
use crate::model::mutant::Change;
use crate::syntax::expressions;

/// A patch extends from one value to the other, and a longer one is hard to read.
const MAX_PATCH_BYTES: usize = 300;
/// The order of arguments rarely matters to a function that has one of these words in its name.
const COMMUTATIVE_OPERATIONS: &[&str] =
    &["add", "and", "cmpeq", "eq", "equal", "gcd", "lcm", "max", "min", "mul", "ne", "or", "same", "swap", "xor"];

/// One of the two swapped values.
struct Value<'a> {
    expr: &'a Expr,
    /// What the other value needs before it at this location: `name: ` for a shorthand field.
    prefix: String,
}

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Expr(expr, _) = node else { return Vec::new() };
    let pairs = match expr {
        _ if context.frame.data != DataKind::Code => return Vec::new(),
        Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. })
            if args.len() > 1 && !is_commutative(expr, args.len()) =>
        {
            list_argument_pairs(expr, &Vec::from_iter(args), context)
        }
        Expr::Struct(literal) => list_field_pairs(literal, context),
        _ => return Vec::new(),
    };
    pairs.into_iter().filter_map(|pair| propose_swap(expr, pair, context)).collect()
}

fn is_commutative(call: &Expr, argument_count: usize) -> bool {
    let name = expressions::get_callee_name(call).map(ToString::to_string).unwrap_or_default();
    // `graph.add_edge(from, to)` is not an operation on two values.
    let is_operation = |word: &str| matches!(call, Expr::Call(_)) && argument_count == 2 || word == name;
    name.split('_').any(|word| COMMUTATIVE_OPERATIONS.contains(&word) && is_operation(word))
}

fn list_argument_pairs<'a>(call: &Expr, arguments: &[&'a Expr], context: &Context<'_>) -> Vec<[Value<'a>; 2]> {
    let catalog = context.values.catalog;
    let declared = catalog.find_callee_signature(call, &context.locals, &context.scope);
    let pairs = match declared.filter(|signature| signature.names.len() == arguments.len()) {
        Some(signature) => {
            let pairs = signature.same_type_pairs.iter().copied();
            pairs.filter(|&[a, b]| !are_interchangeable(&signature.names[a], &signature.names[b])).collect()
        }
        // Nothing shows whether the order matters to a closure.
        None if matches!(call, Expr::Call(call) if context.locals.get_local(&call.func).is_some()) => Vec::new(),
        None => {
            let types: Vec<_> = arguments.iter().map(|argument| context.infer_type(argument)).collect();
            let is_variable = |index: usize| matches!(arguments[index], Expr::Path(_) | Expr::Field(_));
            let mut pairs = (1..types.len()).map(|index| [index - 1, index]);
            Vec::from_iter(pairs.find(|&[a, b]| is_variable(a) && is_variable(b) && types[a].is_same_type(&types[b])))
        }
    };
    pairs.into_iter().map(|pair| pair.map(|index| Value { expr: arguments[index], prefix: String::new() })).collect()
}

/// Parameters named `a` and `b`, or `needle1` and `needle2`, have the same role.
fn are_interchangeable(first: &str, second: &str) -> bool {
    (first, second) == ("a", "b") || first.strip_suffix('1').is_some_and(|stem| second.strip_suffix('2') == Some(stem))
}

fn list_field_pairs<'a>(literal: &'a ExprStruct, context: &Context<'_>) -> Vec<[Value<'a>; 2]> {
    let Some(signature) = context.values.catalog.find_path_signature(&literal.path, &context.scope) else {
        return Vec::new();
    };
    let find_value = |index: usize| {
        let name = &signature.names[index];
        let is_match = |field: &&FieldValue| matches!(&field.member, syn::Member::Named(member) if member == name);
        let field = literal.fields.iter().find(is_match).filter(|field| field.attrs.is_empty())?;
        let prefix = if field.colon_token.is_some() { String::new() } else { format!("{name}: ") };
        Some(Value { expr: &field.expr, prefix })
    };
    signature.same_type_pairs.iter().filter_map(|&[a, b]| Some([find_value(a)?, find_value(b)?])).collect()
}

fn propose_swap(expr: &Expr, mut pair: [Value<'_>; 2], context: &Context<'_>) -> Option<Proposal> {
    pair.sort_by_key(|value| context.offsets.get_expr_range(value.expr).start);
    let ranges: [Range<usize>; 2] = pair.each_ref().map(|value| context.offsets.get_expr_range(value.expr));
    let [first, second] = ranges.clone().map(|range| &context.text[range]);
    let bytes = ranges[0].start..ranges[1].end;
    if bytes.len() > MAX_PATCH_BYTES
        || text::is_same_value(first, second)
        || pair.iter().any(|value| is_mutated_literal(value.expr))
        || pair.iter().all(|value| is_fixed_value(value.expr))
    {
        return None;
    }
    let separator = &context.text[ranges[0].end..ranges[1].start];
    let new = [&pair[0].prefix, second, separator, &pair[1].prefix, first].concat();
    let summary = format!("swap {} and {}", text::format_excerpt(first), text::format_excerpt(second));
    let site = context.offsets.get_expr_range(expr);
    Some(context.propose_edit(site, Change::Swap(Box::new(ranges)), bytes, &new, summary))
}

/// The `literal` mutant already shows whether a test depends on this value.
fn is_mutated_literal(expr: &Expr) -> bool {
    matches!(expr, Expr::Lit(syn::ExprLit { lit: Lit::Int(_) | Lit::Float(_) | Lit::Bool(_), .. }))
}

/// Two such values are usually equal or are parts of a message.
fn is_fixed_value(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(_) => true,
        Expr::Call(call) => call.args.is_empty() || expressions::is_capacity_hint(expr),
        _ => false,
    }
}
