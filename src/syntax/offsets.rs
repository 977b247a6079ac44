//! Byte ranges of syntax nodes. `Spanned::span` visits every token of a node; these visit only the first and last.

use std::ops::Range;

use proc_macro2::{LineColumn, Span};
use syn::spanned::Spanned;
use syn::{Arm, AttrStyle, Attribute, Block, Expr, FieldValue, Stmt};

pub struct Offsets {
    /// For each line, how many characters come before it.
    line_starts: Vec<usize>,
    /// For each character of several bytes: its index, and the extra bytes up to and including it.
    multibyte_characters: Vec<(usize, usize)>,
}

impl Offsets {
    pub(super) fn new(text: &str) -> Self {
        let mut offsets = Self { line_starts: vec![0], multibyte_characters: Vec::new() };
        for (index, (byte, character)) in text.char_indices().enumerate() {
            if character == '\n' {
                offsets.line_starts.push(index + 1);
            } else if !character.is_ascii() {
                offsets.multibyte_characters.push((index, byte + character.len_utf8() - index - 1));
            }
        }
        offsets
    }

    fn get_byte_offset(&self, location: LineColumn) -> usize {
        let index = self.line_starts[location.line - 1] + location.column;
        let before = self.multibyte_characters.partition_point(|(character_index, _)| *character_index < index);
        index + self.multibyte_characters[..before].last().map_or(0, |(_, extra)| *extra)
    }

    pub fn get_start(&self, span: Span) -> usize {
        self.get_byte_offset(span.start())
    }

    pub fn get_end(&self, span: Span) -> usize {
        self.get_byte_offset(span.end())
    }

    pub fn get_range(&self, span: Span) -> Range<usize> {
        self.get_start(span)..self.get_end(span)
    }

    /// Without its outer attributes.
    pub fn get_expr_range(&self, expr: &Expr) -> Range<usize> {
        self.get_start(get_first_span(expr))..self.get_end(get_last_span(expr))
    }

    /// With its braces.
    pub fn get_block_range(&self, block: &Block) -> Range<usize> {
        self.get_range(block.brace_token.span.join())
    }

    /// With its attributes and its semicolon.
    pub fn get_statement_range(&self, statement: &Stmt) -> Range<usize> {
        match statement {
            Stmt::Expr(expr, semicolon) => {
                let end = semicolon.map_or_else(|| get_last_span(expr), |semicolon| semicolon.span);
                self.get_range_with_attributes(get_expr_attributes(expr), get_first_span(expr), end)
            }
            Stmt::Local(local) => {
                self.get_range_with_attributes(&local.attrs, local.let_token.span, local.semi_token.span)
            }
            Stmt::Macro(call) => {
                let end = call.semi_token.map_or(call.mac.delimiter.span().close(), |semicolon| semicolon.span);
                self.get_range_with_attributes(&call.attrs, get_path_start_span(&call.mac.path), end)
            }
            Stmt::Item(item) => self.get_range(item.span()),
        }
    }

    /// With its attributes and its comma.
    pub fn get_arm_range(&self, arm: &Arm) -> Range<usize> {
        let end = arm.comma.map_or_else(|| get_last_span(&arm.body), |comma| comma.span);
        self.get_range_with_attributes(&arm.attrs, arm.pat.span(), end)
    }

    /// With its attributes and its comma.
    pub fn get_field_range(&self, field: &FieldValue, comma: Option<&syn::Token![,]>) -> Range<usize> {
        let end = comma.map_or_else(|| get_last_span(&field.expr), |comma| comma.span);
        self.get_range_with_attributes(&field.attrs, field.member.span(), end)
    }

    fn get_range_with_attributes(&self, attributes: &[Attribute], first: Span, last: Span) -> Range<usize> {
        let outer = attributes.first().filter(|attribute| matches!(attribute.style, AttrStyle::Outer));
        self.get_start(outer.map_or(first, |attribute| attribute.pound_token.span))..self.get_end(last)
    }
}

pub fn get_expr_attributes(expr: &Expr) -> &[Attribute] {
    macro_rules! of {
        ($($kind:ident)*) => { match expr { $(Expr::$kind(expr) => &expr.attrs,)* _ => &[] } };
    }
    of!(Array Assign Async Await Binary Block Break Call Cast Closure Const Continue Field ForLoop Group If Index Infer
        Let Lit Loop Macro Match MethodCall Paren Path Range RawAddr Reference Repeat Return Struct Try TryBlock Tuple
        Unary Unsafe While Yield)
}

fn get_path_start_span(path: &syn::Path) -> Span {
    path.leading_colon.map_or_else(|| path.segments[0].ident.span(), |colons| colons.spans[0])
}

fn get_first_span(mut expr: &Expr) -> Span {
    let labelled = |label: &Option<syn::Label>, span| label.as_ref().map_or(span, |label| label.name.apostrophe);
    let qualified =
        |qself: &Option<syn::QSelf>, path| qself.as_ref().map_or(get_path_start_span(path), |q| q.lt_token.span);
    loop {
        expr = match expr {
            Expr::Assign(e) => &e.left,
            Expr::Await(e) => &e.base,
            Expr::Binary(e) => &e.left,
            Expr::Call(e) => &e.func,
            Expr::Cast(e) => &e.expr,
            Expr::Field(e) => &e.base,
            Expr::Index(e) => &e.expr,
            Expr::MethodCall(e) => &e.receiver,
            Expr::Range(syn::ExprRange { start: Some(start), .. }) => start,
            Expr::Try(e) => &e.expr,
            Expr::Array(e) => return e.bracket_token.span.open(),
            Expr::Async(e) => return e.async_token.span,
            Expr::Block(e) => return labelled(&e.label, e.block.brace_token.span.open()),
            Expr::Break(e) => return e.break_token.span,
            Expr::Closure(e) => {
                let binder = e.lifetimes.as_ref().map(|binder| binder.for_token.span);
                let keyword = e.constness.map(|k| k.span).or(e.movability.map(|k| k.span));
                let keyword = keyword.or(e.asyncness.map(|k| k.span)).or(e.capture.map(|k| k.span));
                return binder.or(keyword).unwrap_or(e.or1_token.span);
            }
            Expr::Const(e) => return e.const_token.span,
            Expr::Continue(e) => return e.continue_token.span,
            Expr::ForLoop(e) => return labelled(&e.label, e.for_token.span),
            Expr::If(e) => return e.if_token.span,
            Expr::Let(e) => return e.let_token.span,
            Expr::Lit(e) => return e.lit.span(),
            Expr::Loop(e) => return labelled(&e.label, e.loop_token.span),
            Expr::Macro(e) => return get_path_start_span(&e.mac.path),
            Expr::Match(e) => return e.match_token.span,
            Expr::Paren(e) => return e.paren_token.span.open(),
            Expr::Path(e) => return qualified(&e.qself, &e.path),
            Expr::Reference(e) => return e.and_token.span,
            Expr::Repeat(e) => return e.bracket_token.span.open(),
            Expr::Return(e) => return e.return_token.span,
            Expr::Struct(e) => return qualified(&e.qself, &e.path),
            Expr::Tuple(e) => return e.paren_token.span.open(),
            Expr::Unary(e) => return e.op.span(),
            Expr::Unsafe(e) => return e.unsafe_token.span,
            Expr::While(e) => return labelled(&e.label, e.while_token.span),
            _ => return expr.span(),
        };
    }
}

fn get_last_span(mut expr: &Expr) -> Span {
    loop {
        expr = match expr {
            Expr::Assign(e) => &e.right,
            Expr::Binary(e) => &e.right,
            Expr::Break(syn::ExprBreak { expr: Some(value), .. }) => value,
            Expr::Closure(e) => &e.body,
            Expr::If(syn::ExprIf { else_branch: Some((_, else_branch)), .. }) => else_branch,
            Expr::Let(e) => &e.expr,
            Expr::Range(syn::ExprRange { end: Some(end), .. }) => end,
            Expr::Reference(e) => &e.expr,
            Expr::Return(syn::ExprReturn { expr: Some(value), .. }) => value,
            Expr::Unary(e) => &e.expr,
            Expr::Array(e) => return e.bracket_token.span.close(),
            Expr::Async(syn::ExprAsync { block, .. })
            | Expr::Block(syn::ExprBlock { block, .. })
            | Expr::Const(syn::ExprConst { block, .. })
            | Expr::ForLoop(syn::ExprForLoop { body: block, .. })
            | Expr::If(syn::ExprIf { then_branch: block, .. })
            | Expr::Loop(syn::ExprLoop { body: block, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. })
            | Expr::While(syn::ExprWhile { body: block, .. }) => return block.brace_token.span.close(),
            Expr::Await(e) => return e.await_token.span,
            Expr::Call(e) => return e.paren_token.span.close(),
            Expr::Cast(e) => return e.ty.span(),
            Expr::Field(syn::ExprField { member: syn::Member::Named(name), .. }) => return name.span(),
            Expr::Field(syn::ExprField { member: syn::Member::Unnamed(index), .. }) => return index.span,
            Expr::Index(e) => return e.bracket_token.span.close(),
            Expr::Lit(e) => return e.lit.span(),
            Expr::Macro(e) => return e.mac.delimiter.span().close(),
            Expr::Match(e) => return e.brace_token.span.close(),
            Expr::MethodCall(e) => return e.paren_token.span.close(),
            Expr::Paren(e) => return e.paren_token.span.close(),
            Expr::Path(e) => match e.path.segments.last() {
                Some(last) if last.arguments.is_none() => return last.ident.span(),
                _ => return expr.span(),
            },
            Expr::Repeat(e) => return e.bracket_token.span.close(),
            Expr::Struct(e) => return e.brace_token.span.close(),
            Expr::Try(e) => return e.question_token.span,
            Expr::Tuple(e) => return e.paren_token.span.close(),
            _ => return expr.span(),
        };
    }
}
