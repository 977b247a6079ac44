//! The predicates of `cfg` and `cfg_attr`.

use cargo_metadata::cargo_platform::{Cfg, CfgExpr, Ident};
use syn::Token;
use syn::ext::IdentExt;
use syn::parse::ParseStream;

pub fn parse_predicate(input: ParseStream<'_>) -> syn::Result<CfgExpr> {
    let name = input.call(syn::Ident::parse_any)?.unraw().to_string();
    if input.peek(syn::token::Paren) {
        let inside;
        syn::parenthesized!(inside in input);
        let operands = parse_predicates(&inside)?;
        return match name.as_str() {
            "all" => Ok(CfgExpr::All(operands)),
            "any" => Ok(CfgExpr::Any(operands)),
            "not" => Ok(negate_predicate(CfgExpr::All(operands))),
            _ => Err(input.error("unknown cfg operator")),
        };
    }
    Ok(match name.as_str() {
        "true" => CfgExpr::True,
        "false" => CfgExpr::False,
        _ if input.parse::<Option<Token![=]>>()?.is_some() => {
            CfgExpr::Value(Cfg::KeyPair(Ident { name, raw: false }, input.parse::<syn::LitStr>()?.value()))
        }
        _ => CfgExpr::Value(Cfg::Name(Ident { name, raw: false })),
    })
}

/// Separated by commas.
pub fn parse_predicates(input: ParseStream<'_>) -> syn::Result<Vec<CfgExpr>> {
    Ok(input.parse_terminated(parse_predicate, Token![,])?.into_iter().collect())
}

pub fn negate_predicate(condition: CfgExpr) -> CfgExpr {
    CfgExpr::Not(Box::new(condition))
}

/// Whether the conditions can all hold only while compiling tests.
pub fn is_test_only(conditions: &[CfgExpr]) -> bool {
    let holds = |testing| evaluate_operands(conditions, false, testing);
    holds(false) == Some(false) && holds(true) != Some(false)
}

/// The value that follows from `test` and `doctest` alone, if one does.
fn evaluate_predicate(condition: &CfgExpr, testing: bool) -> Option<bool> {
    match condition {
        CfgExpr::Not(inner) => evaluate_predicate(inner, testing).map(|value| !value),
        CfgExpr::All(operands) => evaluate_operands(operands, false, testing),
        CfgExpr::Any(operands) => evaluate_operands(operands, true, testing),
        CfgExpr::Value(Cfg::Name(name)) if *name == "test" || *name == "doctest" => Some(testing),
        CfgExpr::Value(_) => None,
        CfgExpr::True => Some(true),
        CfgExpr::False => Some(false),
    }
}

/// Evaluates `all` (`decisive` is false) or `any` (`decisive` is true).
fn evaluate_operands(operands: &[CfgExpr], decisive: bool, testing: bool) -> Option<bool> {
    let mut result = Some(!decisive);
    for operand in operands {
        match evaluate_predicate(operand, testing) {
            Some(value) if value == decisive => return Some(decisive),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
