//! What a macro does with its arguments: from its definition if the package has one, or else from its name.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Block, Expr, Stmt};

use crate::syntax::macro_rules::{self, Rule};
use crate::syntax::macros::get_macro_name;

#[rustfmt::skip]
const LOGGING_MACROS: &[&str] = &["debug", "eprint", "eprintln", "error", "event", "info", "log", "trace", "warn"];
/// They evaluate each expression at run time, and do not depend on its tokens.
#[rustfmt::skip]
const TRANSPARENT_MACROS: &[&str] = &[
    "anyhow", "bail", "btreemap", "btreeset", "eyre", "format", "format_args", "format_err", "hashmap", "hashset",
    "indexmap", "join", "json", "panic", "params", "pin", "print", "println", "select", "select_biased", "smallvec",
    "try_join", "unreachable", "vec", "write", "writeln",
];
/// Their arguments are messages, or are not run-time code.
#[rustfmt::skip]
const IGNORED_MACROS: &[&str] = &[
    "addr_of", "addr_of_mut", "asm", "cfg", "compile_error", "concat", "dbg", "env", "global_asm", "include", "macro_rules",
    "offset_of", "panic", "parse_quote", "parse_quote_spanned", "quote", "quote_spanned", "span", "stringify", "todo",
    "unimplemented", "unreachable",
];
/// A matcher that has only these fragments accepts every expression alike.
const TRANSPARENT_FRAGMENTS: &[&str] = &["block", "expr", "expr_2021", "ident", "lifetime", "path", "ty"];

#[derive(Clone, Copy)]
pub struct MacroFacts {
    /// It has no effect other than a log message.
    pub is_logging: bool,
    /// An expression in its arguments can be replaced with an equivalent one, such as a switch.
    pub is_transparent: bool,
}

impl MacroFacts {
    pub fn from_name(name: &str) -> Self {
        Self { is_logging: LOGGING_MACROS.contains(&name), is_transparent: TRANSPARENT_MACROS.contains(&name) }
    }

    pub fn from_definition(definition: &syn::Macro) -> Self {
        let rules = macro_rules::list_rules(definition);
        let is_transparent = |rule: &Rule| {
            let fragments = rule.list_fragments();
            // Which of several rules matches must not depend on the form of an expression.
            let is_unambiguous = rules.len() == 1
                || fragments.values().all(|it| it.specifier == "expr") && has_only_separators(rule.matcher.stream());
            is_unambiguous
                && fragments.values().all(|fragment| TRANSPARENT_FRAGMENTS.contains(&&*fragment.specifier))
                && is_plain_code(rule.transcriber.stream())
        };
        // A `block` fragment is empty in the parsed transcriber, but can hold any code.
        let is_logging = |rule: &Rule| {
            rule.list_fragments().values().all(|fragment| fragment.specifier != "block")
                && rule.parse_transcriber().is_some_and(|transcriber| only_logs(&transcriber.block))
        };
        Self { is_logging: rules.iter().all(is_logging), is_transparent: rules.iter().all(is_transparent) }
    }

    /// The facts that hold for both of two definitions with one name.
    pub fn intersect_with(self, other: Self) -> Self {
        Self {
            is_logging: self.is_logging && other.is_logging,
            is_transparent: self.is_transparent && other.is_transparent,
        }
    }
}

/// Whether the arguments of the macro `name` get no mutants.
pub fn is_ignored_macro(name: &str) -> bool {
    IGNORED_MACROS.contains(&name) || name.contains("assert") || name.ends_with("_span")
}

fn only_logs(block: &Block) -> bool {
    block.stmts.iter().all(|statement| match statement {
        Stmt::Macro(syn::StmtMacro { mac, .. }) | Stmt::Expr(Expr::Macro(syn::ExprMacro { mac, .. }), _) => {
            LOGGING_MACROS.contains(&&*get_macro_name(mac))
        }
        Stmt::Expr(Expr::Block(syn::ExprBlock { block, .. }), _)
        | Stmt::Expr(Expr::If(syn::ExprIf { then_branch: block, else_branch: None, .. }), _) => only_logs(block),
        _ => false,
    })
}

/// Whether `matcher` has nothing but fragments, repetitions and separators.
fn has_only_separators(matcher: TokenStream) -> bool {
    let mut previous = ' ';
    matcher.into_iter().all(|token| {
        let character = match &token {
            TokenTree::Punct(punct) => punct.as_char(),
            TokenTree::Ident(_) if matches!(previous, '$' | ':') => ' ',
            TokenTree::Group(group) if previous == '$' && has_only_separators(group.stream()) => ' ',
            _ => return false,
        };
        previous = character;
        " $:,;=>*+?".contains(character)
    })
}

/// Whether `tokens` declare no function or constant, and call only transparent and logging macros.
fn is_plain_code(tokens: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    tokens.iter().enumerate().all(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Group(group), _) => is_plain_code(group.stream()),
        (TokenTree::Ident(name), [TokenTree::Punct(bang), TokenTree::Group(_), ..]) if bang.as_char() == '!' => {
            let facts = MacroFacts::from_name(&name.to_string());
            facts.is_transparent || facts.is_logging || name == "if" || name == "while"
        }
        (TokenTree::Ident(word), _) => !["fn", "const", "static", "macro_rules"].iter().any(|keyword| word == keyword),
        _ => true,
    })
}
