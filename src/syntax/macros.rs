//! The code inside macro calls.

use cargo_metadata::cargo_platform::CfgExpr;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit::Visit;
use syn::{Block, Expr, Macro, Stmt, Token};

use super::{cfg, macro_rules};

pub enum Contents {
    /// The arguments of `vec!`, `format!`, `write!`, `try!` and similar macros, without any `name =`.
    Arguments(Vec<Expr>),
    Matches {
        value: Box<Expr>,
        pattern: Box<syn::Pat>,
        guard: Option<Box<Expr>>,
    },
    /// The branches of `cfg_if!` or `cfg_select!`; the statics of `thread_local!` or `lazy_static!`.
    Branches(Vec<Branch>),
    /// Items inside any other macro, which may or may not compile them as they are written.
    Wrapped(Vec<Stmt>),
}

pub struct Branch {
    pub conditions: Vec<CfgExpr>,
    /// Items, methods included, come as `Stmt::Item`.
    pub statements: Vec<Stmt>,
}

impl Contents {
    /// The nodes live only as long as `self`, hence the bound on the visitor.
    pub fn visit_with<'a>(&'a self, visitor: &mut impl Visit<'a>) {
        match self {
            Self::Arguments(arguments) => arguments.iter().for_each(|argument| visitor.visit_expr(argument)),
            Self::Matches { value, guard, .. } => {
                std::iter::once(value).chain(guard).for_each(|expr| visitor.visit_expr(expr));
            }
            Self::Branches(branches) => {
                let statements = branches.iter().flat_map(|branch| &branch.statements);
                statements.for_each(|statement| visitor.visit_stmt(statement));
            }
            Self::Wrapped(items) => items.iter().for_each(|item| visitor.visit_stmt(item)),
        }
    }
}

/// The last segment of the macro's path.
pub fn get_macro_name(call: &Macro) -> String {
    call.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// The names in `tokens` that are followed by `!`, at any depth.
pub fn list_called_macros(tokens: TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(tokens);
    let names = tokens.iter().enumerate().flat_map(|(index, token)| match (token, tokens.get(index + 1)) {
        (TokenTree::Group(group), _) => list_called_macros(group.stream()),
        (TokenTree::Ident(name), Some(TokenTree::Punct(next))) if next.as_char() == '!' => vec![name.to_string()],
        _ => Vec::new(),
    });
    names.collect()
}

pub fn parse_contents(call: &Macro) -> Option<Contents> {
    let parser = match get_macro_name(call).as_str() {
        "vec" | "format" | "format_args" | "write" | "writeln" | "print" | "println" | "r#try" | "tr_" | "ready" => {
            parse_arguments
        }
        "matches" => parse_matches,
        "cfg_if" => parse_cfg_if,
        "cfg_select" => parse_cfg_select,
        "thread_local" | "lazy_static" => parse_statics,
        "macro_rules" | "quote" | "quote_spanned" | "parse_quote" | "stringify" => return None,
        _ => parse_wrapped_items,
    };
    call.parse_body_with(parser).ok()
}

/// Visits all the code in `call` that can have mutants.
pub fn visit_macro_code(call: &Macro, visitor: &mut impl for<'a> Visit<'a>) {
    match parse_contents(call) {
        Some(contents) => contents.visit_with(visitor),
        None if call.path.is_ident("macro_rules") => {
            let rules = macro_rules::list_rules(call);
            rules.iter().filter_map(|rule| rule.parse_transcriber()).for_each(|it| visitor.visit_block(&it.block));
        }
        None => parse_embedded_expressions(call).iter().for_each(|expr| visitor.visit_expr(expr)),
    }
}

/// The parts of a call with any syntax that look like values: each expression between separators, and the right
/// side of `key: value`, `name = value` and `pattern => value`. Statements in braces are one block.
pub fn parse_embedded_expressions(call: &Macro) -> Vec<Expr> {
    if let syn::MacroDelimiter::Brace(brace_token) = call.delimiter
        && let Ok(stmts) = call.parse_body_with(Block::parse_within)
        && stmts.len() > 1
    {
        let block = Block { brace_token, stmts };
        return vec![Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block })];
    }
    let mut expressions = Vec::new();
    scan_tokens(call.tokens.clone(), &mut expressions);
    expressions
}

/// What the preceding tokens allow at a token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expectation {
    Nothing,
    /// A value, a key or a pattern.
    Element,
    Value,
}

fn scan_tokens(tokens: TokenStream, expressions: &mut Vec<Expr>) {
    let scan = |input: ParseStream<'_>| {
        let mut expectation = Expectation::Element;
        while !input.is_empty() {
            expectation = if let Some(expr) = parse_value(input, expectation) {
                expressions.push(if let Expr::Assign(named) = expr { *named.right } else { expr });
                Expectation::Element
            } else if input.parse::<Option<Token![=>]>>()?.is_some() {
                Expectation::Value
            } else if input.parse::<Option<Token![::]>>()?.is_some() {
                Expectation::Nothing
            } else {
                match input.parse()? {
                    TokenTree::Group(group) => {
                        if expectation != Expectation::Nothing || group.delimiter() == Delimiter::Brace {
                            scan_tokens(group.stream(), expressions);
                        }
                        Expectation::Nothing
                    }
                    TokenTree::Punct(punct) if matches!(punct.as_char(), ',' | ';') => Expectation::Element,
                    TokenTree::Punct(punct) if matches!(punct.as_char(), ':' | '=') => Expectation::Value,
                    TokenTree::Ident(word) if word == "if" => Expectation::Value,
                    _ => Expectation::Nothing,
                }
            };
        }
        Ok(())
    };
    // The expressions that were found before an error are still valid.
    let _ = scan.parse2(tokens);
}

fn parse_value(input: ParseStream<'_>, expectation: Expectation) -> Option<Expr> {
    let fork = (expectation != Expectation::Nothing).then(|| input.fork())?;
    let is_block = fork.peek(syn::token::Brace);
    let expr = if is_block { fork.parse().map(Expr::Block) } else { fork.parse() }.ok()?;
    let is_complete = is_block
        || fork.is_empty()
        || fork.peek(Token![,])
        || fork.peek(Token![;])
        || fork.peek(Token![=>]) && expectation == Expectation::Value;
    (is_complete && !is_type_prefix(&expr)).then(|| {
        input.advance_to(&fork);
        expr
    })
}

/// `Map<K` and `Trait + Send` parse as expressions.
fn is_type_prefix(expr: &Expr) -> bool {
    let Expr::Binary(syn::ExprBinary { left, op: syn::BinOp::Lt(_) | syn::BinOp::Add(_), .. }) = expr else {
        return false;
    };
    let Expr::Path(path) = &**left else { return is_type_prefix(left) };
    let name = path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
}

fn parse_arguments(input: ParseStream<'_>) -> syn::Result<Contents> {
    let mut arguments = Vec::new();
    while !input.is_empty() {
        arguments.push(match input.parse()? {
            Expr::Assign(named) => *named.right,
            argument => argument,
        });
        if !input.is_empty() && input.parse::<Option<Token![;]>>()?.is_none() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(Contents::Arguments(arguments))
}

fn parse_matches(input: ParseStream<'_>) -> syn::Result<Contents> {
    let value = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Box::new(syn::Pat::parse_multi_with_leading_vert(input)?);
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(Contents::Matches { value, pattern, guard })
}

fn parse_cfg_if(input: ParseStream<'_>) -> syn::Result<Contents> {
    parse_exclusive_branches(input, |input| {
        input.parse::<Option<Token![else]>>()?;
        let mut condition = CfgExpr::True;
        if input.parse::<Option<Token![if]>>()?.is_some() {
            let attributes = input.call(syn::Attribute::parse_outer)?;
            let attribute = attributes.first().ok_or_else(|| input.error("expected #[cfg(..)]"))?;
            condition = CfgExpr::All(attribute.parse_args_with(cfg::parse_predicates)?);
        }
        Ok((condition, input.parse::<Block>()?.stmts))
    })
}

fn parse_cfg_select(input: ParseStream<'_>) -> syn::Result<Contents> {
    parse_exclusive_branches(input, |input| {
        let is_fallback = input.parse::<Option<Token![_]>>()?.is_some();
        let condition = if is_fallback { CfgExpr::True } else { cfg::parse_predicate(input)? };
        input.parse::<Token![=>]>()?;
        let statements = if input.peek(syn::token::Brace) {
            Block::parse(input)?.stmts
        } else {
            vec![Stmt::Expr(input.parse()?, None)]
        };
        input.parse::<Option<Token![,]>>()?;
        Ok((condition, statements))
    })
}

fn parse_exclusive_branches(
    input: ParseStream<'_>,
    branch: fn(ParseStream<'_>) -> syn::Result<(CfgExpr, Vec<Stmt>)>,
) -> syn::Result<Contents> {
    let (mut preceding_conditions, mut branches) = (Vec::new(), Vec::new());
    while !input.is_empty() {
        let (condition, statements) = branch(input)?;
        let conditions = vec![cfg::negate_predicate(CfgExpr::Any(preceding_conditions.clone())), condition.clone()];
        branches.push(Branch { conditions, statements });
        preceding_conditions.push(condition);
    }
    Ok(Contents::Branches(branches))
}

/// Reads `static ref` as `static`, and supplies the last semicolon.
fn parse_statics(input: ParseStream<'_>) -> syn::Result<Contents> {
    let end = input.span();
    let is_ref = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == "ref");
    let mut tokens: TokenStream = input.parse::<TokenStream>()?.into_iter().filter(|token| !is_ref(token)).collect();
    let last = tokens.clone().into_iter().last().map_or(end, |token| token.span());
    tokens.extend(quote::quote_spanned!(last=> ;));
    let mut statements = Block::parse_within.parse2(tokens)?;
    statements.retain(|statement| matches!(statement, Stmt::Item(_)));
    Ok(Contents::Branches(vec![Branch { conditions: Vec::new(), statements }]))
}

fn parse_wrapped_items(input: ParseStream<'_>) -> syn::Result<Contents> {
    let mut items = Vec::new();
    while !input.is_empty() {
        items.push(Stmt::Item(input.parse()?));
    }
    Ok(Contents::Wrapped(items))
}
