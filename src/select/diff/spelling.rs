//! The tokens of a file in one canonical spelling, so that code is recognised after the fixes that clippy and edition
//! migrations make. No rule equates two operators, two values or two orders of evaluation.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, ExprLit, Lit, Stmt};

use super::layout::{Token, list_normalized_tokens};
use crate::discover::{get_operator_symbol, get_precedence};
use crate::model::mutant::Source;
use crate::syntax::predicates::{get_last_segment, is_listed};
use crate::syntax::{Offsets, Parsed, macros};

/// The first string literal among the arguments of these is a format string. `assert!` and `assert_eq!` are absent,
/// since they can have another before it.
const FORMAT_MACROS: &str = "format format_args write writeln print println eprint eprintln panic unreachable";

static MODULE_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[a-z][a-z0-9_]*$").unwrap());
static NUMERIC_TYPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[iuf](\d+|size)$").unwrap());
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:0x([0-9a-fA-F_]+)|0o([0-7_]+)|0b([01_]+)|([0-9][0-9_]*))(?:[iuf](?:[0-9]+|size))?$").unwrap()
});
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{|\{([:}])").unwrap());
static NUMBERED_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\d|\d\$|\.\*").unwrap());

pub fn list_canonical_tokens<'a>(source: &'a Source, Parsed { file, offsets }: &Parsed) -> Vec<Token<'a>> {
    let (removals, replacements) = Default::default();
    let mut visitor = SpellingVisitor { text: &source.text, offsets, self_type: None, removals, replacements };
    visitor.visit_file(file);
    let SpellingVisitor { mut removals, mut replacements, .. } = visitor;
    removals.sort_by_key(|bytes| bytes.start);
    let (mut removals, mut removed_end) = (removals.into_iter().peekable(), 0);
    let mut kept: Vec<Token<'_>> = Vec::new();
    for mut token in list_normalized_tokens(&source.text, source.edition) {
        while let Some(bytes) = removals.next_if(|bytes| bytes.start <= token.start) {
            removed_end = removed_end.max(bytes.end);
        }
        match replacements.remove(&token.start) {
            Some(text) => token.text = text.into(),
            None if token.start < removed_end => continue,
            None => {}
        }
        // A move changes the module qualifiers.
        if let [before @ .., module, first, second] = &kept[..]
            && (&*first.text, &*second.text) == (":", ":")
            && token.text != "<"
            && MODULE_NAME.is_match(&module.text)
            && !NUMERIC_TYPE.is_match(&module.text)
        {
            kept.truncate(before.len());
        }
        kept.push(token);
    }
    kept
}

/// The decimal digits and the type suffix of a number token. The lexer splits a float at its point, so leading zeros stay.
pub fn parse_number(token: &str) -> Option<(String, &str)> {
    let captures = token.starts_with(|first: char| first.is_ascii_digit()).then(|| NUMBER.captures(token))??;
    let (digits, radix) = captures.iter().skip(1).zip([16, 8, 2, 10]).find_map(|(it, radix)| Some((it?, radix)))?;
    let (digits, suffix) = (digits.as_str().replace('_', ""), &token[digits.end()..]);
    Some((if radix == 10 { digits } else { u128::from_str_radix(&digits, radix).ok()?.to_string() }, suffix))
}

struct SpellingVisitor<'a> {
    text: &'a str,
    offsets: &'a Offsets,
    /// The name that `Self` stands for.
    self_type: Option<String>,
    /// The tokens in these ranges are omitted, unless they have a replacement.
    removals: Vec<Range<usize>>,
    /// By the offset of a token.
    replacements: HashMap<usize, String>,
}

impl SpellingVisitor<'_> {
    fn remove_node(&mut self, node: &impl Spanned) {
        self.removals.push(self.offsets.get_range(node.span()));
    }

    /// Omits the tokens of `outer` on both sides of `inner`.
    fn remove_wrapper(&mut self, outer: &Expr, inner: &Expr) {
        let (outer, inner) = (self.offsets.get_expr_range(outer), self.offsets.get_expr_range(inner));
        self.removals.extend([outer.start..inner.start, inner.end..outer.end]);
    }

    /// `expr` must stand where no operator can bind to a part of it.
    fn remove_parentheses(&mut self, expr: &Expr) {
        if let Expr::Paren(parenthesized) = expr {
            self.remove_wrapper(expr, &parenthesized.expr);
        }
    }

    /// Omits each `return` that the function would end with anyway.
    fn remove_final_returns(&mut self, expr: &Expr) {
        match expr {
            Expr::Return(statement) => self.remove_node(&statement.return_token),
            Expr::Block(block) => self.remove_final_returns_in(&block.block),
            Expr::Match(choice) => choice.arms.iter().for_each(|arm| self.remove_final_returns(&arm.body)),
            Expr::If(syn::ExprIf { then_branch, else_branch: Some((_, other)), .. }) => {
                self.remove_final_returns_in(then_branch);
                self.remove_final_returns(other);
            }
            _ => {}
        }
    }

    fn remove_final_returns_in(&mut self, block: &syn::Block) {
        if let Some(Stmt::Expr(expr, _)) = block.stmts.last() {
            self.remove_final_returns(expr);
        }
    }

    /// `format!("{}", name)` becomes `format!("{name}")`.
    fn inline_format_arguments(&mut self, arguments: &[Expr]) {
        let is_string = |expr: &Expr| matches!(expr, Expr::Lit(ExprLit { lit: Lit::Str(_), .. }));
        let Some(index) = arguments.iter().position(is_string) else { return };
        let (text, format) = (self.text, self.offsets.get_expr_range(&arguments[index]));
        if NUMBERED_ARGUMENT.is_match(&text[format.clone()]) {
            return;
        }
        let mut pairs = arguments[index..].windows(2);
        let inlined = PLACEHOLDER.replace_all(&text[format.clone()], |captures: &Captures<'_>| {
            match captures.get(1).and_then(|end| Some((end.as_str(), pairs.next()?))) {
                Some((end, [previous, argument @ Expr::Path(path)])) if path.path.get_ident().is_some() => {
                    let bytes = self.offsets.get_expr_range(argument);
                    self.removals.push(self.offsets.get_expr_range(previous).end..bytes.end);
                    format!("{{{}{end}", &text[bytes])
                }
                _ => captures[0].to_owned(),
            }
        });
        self.replacements.insert(format.start, inlined.replace("\r\n", "\n"));
    }
}

impl Visit<'_> for SpellingVisitor<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Binary(binary) => {
                for operand in [&*binary.left, &*binary.right] {
                    if let Expr::Paren(syn::ExprParen { expr: inner, .. }) = operand
                        && let Expr::Binary(inner) = &**inner
                        && get_precedence(get_operator_symbol(&inner.op))
                            > get_precedence(get_operator_symbol(&binary.op))
                    {
                        self.remove_parentheses(operand);
                    }
                }
            }
            Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. }) => {
                for argument in args {
                    self.remove_parentheses(argument);
                    if let Expr::Reference(syn::ExprReference { mutability: None, and_token, .. }) = argument {
                        self.remove_node(and_token);
                    }
                }
            }
            Expr::If(syn::ExprIf { cond: inner, .. })
            | Expr::While(syn::ExprWhile { cond: inner, .. })
            | Expr::Match(syn::ExprMatch { expr: inner, .. })
            | Expr::Assign(syn::ExprAssign { right: inner, .. })
            | Expr::Return(syn::ExprReturn { expr: Some(inner), .. }) => self.remove_parentheses(inner),
            // The lexer splits `b'a'` after the `b`.
            Expr::Lit(ExprLit { lit: Lit::Byte(byte), .. }) => {
                let start = self.offsets.get_start(byte.span());
                self.removals.push(start..start + 1);
            }
            Expr::Cast(cast)
                if matches!(&*cast.expr, Expr::Lit(ExprLit { lit: Lit::Char(_), .. }))
                    && matches!(&*cast.ty, syn::Type::Path(ty) if ty.path.is_ident("u8")) =>
            {
                self.remove_wrapper(expr, &cast.expr);
            }
            _ => {}
        }
        if let Expr::MethodCall(call) = expr
            && call.args.is_empty()
            && (call.method == "iter" || call.method == "into_iter")
        {
            self.remove_wrapper(expr, &call.receiver);
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = macros::get_macro_name(call);
        if is_listed(FORMAT_MACROS, &name)
            && let Ok(arguments) = call.parse_body_with(Punctuated::<Expr, syn::Token![,]>::parse_terminated)
        {
            self.inline_format_arguments(&Vec::from_iter(arguments));
        } else if name == "r#try" || name == "tr_" {
            let delimiters = call.delimiter.span();
            self.removals.push(self.offsets.get_start(call.path.span())..self.offsets.get_end(delimiters.open()));
            self.replacements.insert(self.offsets.get_start(delimiters.close()), "?".into());
        }
        macros::visit_macro_code(call, self);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|init| self.remove_parentheses(&init.expr));
        visit::visit_local(self, local);
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.remove_final_returns_in(&function.block);
        visit::visit_item_fn(self, function);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.remove_final_returns_in(&function.block);
        visit::visit_impl_item_fn(self, function);
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        let name = if let syn::Type::Path(ty) = &*block.self_ty { Some(get_last_segment(&ty.path)) } else { None };
        let outer = std::mem::replace(&mut self.self_type, name);
        visit::visit_item_impl(self, block);
        self.self_type = outer;
    }

    fn visit_ident(&mut self, ident: &syn::Ident) {
        if let Some(name) = self.self_type.as_ref().filter(|_| ident == "Self") {
            self.replacements.insert(self.offsets.get_start(ident.span()), name.clone());
        }
    }

    fn visit_field_value(&mut self, field: &syn::FieldValue) {
        if let (syn::Member::Named(name), Some(colon), Expr::Path(value)) =
            (&field.member, field.colon_token, &field.expr)
            && value.path.is_ident(name)
        {
            self.remove_node(&colon);
            self.remove_node(name);
        }
        visit::visit_field_value(self, field);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        pattern.by_ref.iter().for_each(|keyword| self.remove_node(keyword));
        pattern.mutability.iter().for_each(|keyword| self.remove_node(keyword));
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_pat_reference(&mut self, pattern: &syn::PatReference) {
        self.remove_node(&pattern.and_token);
        visit::visit_pat_reference(self, pattern);
    }

    fn visit_type_reference(&mut self, ty: &syn::TypeReference) {
        ty.lifetime.iter().for_each(|lifetime| self.remove_node(lifetime));
        visit::visit_type_reference(self, ty);
    }

    fn visit_type_trait_object(&mut self, ty: &syn::TypeTraitObject) {
        ty.dyn_token.iter().for_each(|keyword| self.remove_node(keyword));
        visit::visit_type_trait_object(self, ty);
    }

    fn visit_range_limits(&mut self, limits: &syn::RangeLimits) {
        // Old editions write `...` in a pattern.
        if let syn::RangeLimits::Closed(operator) = limits {
            self.replacements.insert(self.offsets.get_start(operator.spans[2]), "=".into());
        }
    }

    fn visit_visibility(&mut self, visibility: &syn::Visibility) {
        if *visibility != syn::Visibility::Inherited {
            self.remove_node(visibility);
        }
    }
}
