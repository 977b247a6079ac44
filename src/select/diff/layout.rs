//! The tokens of a file, without comments and the tokens that depend on formatting.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use cargo_metadata::Edition;
use proc_macro2::{Span, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt};

use crate::syntax::tokens::{self, Kind};
use crate::syntax::{self, Offsets};

#[derive(Debug)]
pub struct Token<'a> {
    pub text: Cow<'a, str>,
    /// The byte offset.
    pub start: usize,
    pub first_line: usize,
    pub last_line: usize,
}

pub fn list_normalized_tokens(text: &str, edition: Edition) -> Vec<Token<'_>> {
    let optional = syntax::run_with_large_stacks(|| find_optional_tokens(text, edition)).unwrap_or_default();
    let mut kept: Vec<Token<'_>> = Vec::new();
    let (mut counted_to, mut line) = (0, 1);
    let code = tokens::tokenize_from(text, tokens::find_code_start(text)).filter(|token| token.kind != Kind::Comment);
    for token in code.filter(|token| !optional.contains(&token.start)) {
        if matches!(token.text, ")" | "]" | "}" | ">" | "{" | ";" | "|") {
            kept.pop_if(|last| last.text == ",");
        }
        line += text[counted_to..token.start].matches('\n').count();
        counted_to = token.start;
        let normalized_text = match token.text {
            // rustfmt turns `vec!(..)` into `vec![..]`.
            "[" if kept.last().is_some_and(|last| last.text == "!") => "(".into(),
            "]" => ")".into(),
            text if text.contains("\r\n") => text.replace("\r\n", "\n").into(),
            text => text.into(),
        };
        kept.push(Token {
            text: normalized_text,
            start: token.start,
            first_line: line,
            last_line: line + token.text.matches('\n').count(),
        });
    }
    sort_imports(&mut kept);
    kept
}

/// rustfmt sorts imports, so each sequence of them becomes one token that holds the sorted set of its tokens.
fn sort_imports(tokens: &mut Vec<Token<'_>>) {
    let mut rest = std::mem::take(tokens).into_iter().peekable();
    while let Some(mut token) = rest.next() {
        // `use<..>` is a bound.
        if token.text == "use" && rest.peek().is_some_and(|next| next.text != "<") {
            let mut words = BTreeSet::new();
            loop {
                words.extend(rest.by_ref().map(|next| next.text).take_while(|text| text != ";"));
                if rest.next_if(|next| next.text == "use").is_none() {
                    break;
                }
            }
            words.retain(|word| !matches!(word.as_ref(), "{" | "}" | ","));
            token.text = format!("use {words:?}").into();
        }
        tokens.push(token);
    }
}

/// Where the tokens start that rustfmt adds and removes as lines grow and shrink.
fn find_optional_tokens(text: &str, edition: Edition) -> HashSet<usize> {
    let Ok(parsed) = syntax::parse_source(text, edition) else { return HashSet::new() };
    let mut optional = OptionalTokenVisitor { offsets: &parsed.offsets, starts: HashSet::new() };
    optional.visit_file(&parsed.file);
    optional.starts
}

struct OptionalTokenVisitor<'a> {
    offsets: &'a Offsets,
    starts: HashSet<usize>,
}

impl OptionalTokenVisitor<'_> {
    fn add_spans(&mut self, spans: impl IntoIterator<Item = Span>) {
        self.starts.extend(spans.into_iter().map(|span| self.offsets.get_start(span)));
    }

    /// The braces around the body of an arm or a closure.
    fn add_braces(&mut self, mut body: &Expr) {
        while let Expr::Block(block) = body
            && let [Stmt::Expr(inner, _)] = &block.block.stmts[..]
        {
            let braces = block.block.brace_token.span;
            self.add_spans([braces.open(), braces.close()]);
            body = inner;
        }
    }
}

impl Visit<'_> for OptionalTokenVisitor<'_> {
    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.add_spans(arm.comma.map(|comma| comma.span));
        self.add_braces(&arm.body);
        visit::visit_arm(self, arm);
    }

    fn visit_expr_closure(&mut self, closure: &syn::ExprClosure) {
        self.add_braces(&closure.body);
        visit::visit_expr_closure(self, closure);
    }

    fn visit_pat_or(&mut self, pattern: &syn::PatOr) {
        self.add_spans(pattern.leading_vert.map(|bar| bar.span));
        visit::visit_pat_or(self, pattern);
    }

    fn visit_expr_paren(&mut self, outer: &syn::ExprParen) {
        if let Expr::Paren(inner) = &*outer.expr {
            self.add_spans([inner.paren_token.span.open(), inner.paren_token.span.close()]);
        }
        visit::visit_expr_paren(self, outer);
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        // `Verbatim` is an empty statement.
        if let Stmt::Expr(Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) | Expr::Verbatim(_), end) = statement {
            self.add_spans(end.map(|semicolon| semicolon.span));
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if call.path.is_ident("macro_rules")
            && let Some(TokenTree::Punct(semicolon)) = call.tokens.clone().into_iter().last()
        {
            self.add_spans([semicolon.span()]);
        }
        for argument in call.parse_body_with(Punctuated::<Expr, syn::Token![,]>::parse_terminated).iter().flatten() {
            self.visit_expr(argument);
        }
    }
}
