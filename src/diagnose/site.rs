//! Extracts the parts of a mutated expression that a message quotes.

use std::ops::Range;

use syn::Expr;
use syn::spanned::Spanned;

use crate::model::mutant::{Change, Mutant, MutationOperator};
use crate::model::patch::Patch;
use crate::model::text::{format_code_span, truncate_text};
use crate::syntax::predicates::is_literal;

const MAX_QUOTED_CHARACTERS: usize = 60;
/// The operands of anything longer are too long to quote, so it is not worth parsing.
const MAX_PARSED_BYTES: usize = 300;

pub fn quote_code(code: &str) -> String {
    format_code_span(&truncate_text(code, MAX_QUOTED_CHARACTERS))
}

pub fn get_site_text(mutant: &Mutant) -> &str {
    &mutant.source.text[mutant.site.clone()]
}

/// The site as the mutant has it, where that is short enough for the change to show.
pub fn quote_mutated_site(mutant: &Mutant) -> Option<String> {
    let Mutant { source, site, bytes, .. } = mutant;
    if let Change::Value(value) = &mutant.change {
        return Some(quote_code(value));
    }
    let before = source.text.get(site.start..bytes.start).unwrap_or("");
    let after = source.text.get(bytes.end..site.end).unwrap_or("");
    let code = (site.len() <= MAX_PARSED_BYTES).then(|| [before, &mutant.replacement, after].concat())?;
    Some(quote_code(&code)).filter(|quoted| !quoted.trim_end_matches(['`', ' ']).ends_with('…'))
}

/// For a literal or a keyword, which is ambiguous alone: the surrounding code, quoted, before and after the change.
pub fn quote_context(mutant: &Mutant) -> Option<(String, String)> {
    let is_bare =
        matches!(mutant.operator, MutationOperator::Literal | MutationOperator::Return | MutationOperator::Loop);
    let patch = Patch::new(&mutant.source.text, mutant.bytes.clone(), &mutant.replacement).filter(|_| is_bare)?;
    let mut before = patch.prefix.trim_start_matches([' ', '\t', '}']);
    let mut after = patch.suffix.split(" //").next()?.trim_end_matches([' ', '{', ';', ',']);
    let max_context_length = MAX_QUOTED_CHARACTERS.checked_sub(patch.original.len().max(patch.replacement.len()))?;
    while before.len() + after.len() > max_context_length {
        if before.len() > after.len() {
            before = before.split_once(' ').map_or("", |(_, rest)| rest.trim_start_matches(['=', ' ']));
        } else {
            after = after.rsplit_once(' ').map_or("", |(rest, _)| rest.trim_end_matches(['=', ' ']));
        }
    }
    let quote_with_context = |code| quote_code(&[before, code, after].concat());
    (before.len() + after.len() > 0)
        .then(|| (quote_with_context(patch.original), quote_with_context(patch.replacement)))
}

/// The function's text, from its visibility to its body.
pub fn get_signature(mutant: &Mutant) -> &str {
    let (text, bytes) = (&mutant.source.text, &mutant.function.bytes);
    let head = Patch::new(text, bytes.start..bytes.start, "").map_or("", |patch| patch.prefix);
    let item = &text[bytes.start - head.len()..bytes.end];
    item.split(['{', '=']).next().unwrap_or(item).trim_start()
}

/// The two sides of a binary expression or a range, quoted. A plain number needs no backticks.
pub fn quote_operands(mutant: &Mutant) -> (String, String) {
    let code = get_site_text(mutant);
    let quote_operand = |operand: &Expr| match (operand, &code[operand.span().byte_range()]) {
        (Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(_) | syn::Lit::Float(_), .. }), number) => number.to_owned(),
        (_, operand) => quote_code(operand),
    };
    match parse_expression(code) {
        Some(Expr::Binary(binary)) => (quote_operand(&binary.left), quote_operand(&binary.right)),
        _ => ("its left side".to_owned(), "its right side".to_owned()),
    }
}

/// The two sides of the binary expression `code`, quoted; `None` for a side that is a literal.
pub fn quote_variable_operands(code: &str) -> Option<[Option<String>; 2]> {
    let Expr::Binary(binary) = parse_expression(code)? else { return None };
    Some(
        [binary.left, binary.right]
            .map(|side| (!is_literal(&side)).then(|| quote_code(&code[side.span().byte_range()]))),
    )
}

/// The two `values` that an `argument` mutant swaps, quoted.
pub fn quote_swapped_values(mutant: &Mutant, values: &[Range<usize>; 2]) -> String {
    values.clone().map(|bytes| quote_code(&mutant.source.text[bytes])).join(" and ")
}

pub fn is_range(mutant: &Mutant) -> bool {
    matches!(mutant.change, Change::Operator(".." | "..="))
}

/// The name of the field that a `field` mutant deletes, quoted.
pub fn quote_field_name(mutant: &Mutant) -> String {
    quote_code(get_site_text(mutant).split([':', ',']).next().unwrap_or_default())
}

/// The pattern and guard of the arm that an `arm` mutant deletes, quoted.
pub fn quote_arm_pattern(mutant: &Mutant) -> String {
    let code = get_site_text(mutant);
    quote_code(code.split_once("=>").map_or(code, |(pattern, _)| pattern))
}

fn parse_expression(code: &str) -> Option<Expr> {
    (code.len() <= MAX_PARSED_BYTES).then(|| syn::parse_str(code).ok())?
}
