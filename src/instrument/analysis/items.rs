//! Records functions, constants and statics.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Stmt, Type};

use super::analyzer::Analyzer;
use super::context::{ExprContext, Role, Scope};
use super::facts::has_generic_parameters;
use super::inference::analyze_variables;
use crate::instrument::constants::{Declaration, DeclarationKind, Symbol};
use crate::instrument::edits::convert_to_single_line;
use crate::instrument::site::{ByteRange, DeclarationIndex, Function, ReturnKind};
use crate::syntax::predicates::{self, is_listed};
use crate::syntax::tokens::{self, Kind};

/// Attributes that do not affect the value or the linkage of a constant or static.
const INERT_ATTRIBUTES: &str = "doc cfg allow expect warn deny deprecated skip";
/// A function that contains one of these defines a global symbol, which a copy would define again.
const GLOBAL_DEFINITIONS: &str = "no_mangle export_name macro_export asm";

/// The visibility, the first keyword and the name of a declaration.
type Header<'a> = (&'a syn::Visibility, Span, &'a syn::Ident);

impl Analyzer<'_> {
    pub fn visit_function(
        &mut self,
        attributes: &[Attribute],
        visibility: &syn::Visibility,
        signature: &syn::Signature,
        body: &syn::Block,
    ) {
        // Compile-time code in a transcriber has no mutants, and its name may be a metavariable.
        if self.macro_name.is_some() && signature.constness.is_some() {
            return;
        }
        attributes.iter().for_each(|attribute| self.visit_attribute(attribute));
        self.with_scope(|scope| *scope = Scope::default(), |this| visit::visit_signature(this, signature));
        let function = self.describe_function(attributes, signature, body);
        let const_function = signature.constness.map(|keyword| {
            let const_keyword = self.offsets.get_range(keyword.span);
            let kind = DeclarationKind::Function { const_keyword, has_receiver: signature.receiver().is_some() };
            // A variant would lack the switches of a nested function.
            let is_copyable = function.is_copyable && !has_nested_function(body);
            let header = (visibility, keyword.span, &signature.ident);
            self.add_declaration(attributes, header, kind, function.bytes.end, is_copyable)
        });
        let has_concrete_result = function.return_kind == ReturnKind::Concrete;
        let scope = Scope {
            is_run_time: true,
            function: Some(self.analysis.functions.push_and_get_key(function)),
            const_function,
            owner: self.scope.owner.clone(),
            is_generic: self.scope.is_generic || has_generic_parameters(&signature.generics),
            is_unsafe: signature.unsafety.is_some(),
            ..Scope::default()
        };
        let variables = analyze_variables(self.offsets, self.facts, signature, body, has_concrete_result);
        let outer_variables = std::mem::replace(&mut self.variables, variables);
        self.with_scope(
            |inner| *inner = scope,
            |this| {
                this.add_body_sites(body);
                let role = if has_concrete_result { Role::ExpectedType } else { Role::Other };
                this.visit_block_in(body, ExprContext::new_temporary_scope(role));
            },
        );
        self.variables = outer_variables;
    }

    fn get_attribute_range(&self, attribute: &Attribute) -> ByteRange {
        self.offsets.get_start(attribute.pound_token.span)..self.offsets.get_end(attribute.bracket_token.span.close())
    }

    fn describe_function(&self, attributes: &[Attribute], signature: &syn::Signature, body: &syn::Block) -> Function {
        let (text, braces) = (&self.source.text, self.offsets.get_block_range(body));
        let list_tokens =
            |start| tokens::tokenize_from(&text[..braces.end], start).filter(|it| it.kind != Kind::Comment);
        let last_inner = attributes.iter().rfind(|attribute| matches!(attribute.style, syn::AttrStyle::Inner(_)));
        // An inner attribute may be a `//!` comment, which extends to the end of its line.
        let first_token = last_inner.and_then(|last| list_tokens(self.get_attribute_range(last).end).next());
        let inner_bytes = first_token.map_or(braces.start + 1, |token| token.start)..braces.end - 1;
        let return_kind = match &signature.output {
            syn::ReturnType::Type(_, ty) if predicates::is_opaque_iterator(ty) && !predicates::has_return(body) => {
                ReturnKind::OpaqueIterator
            }
            syn::ReturnType::Type(_, ty) if predicates::contains_type(ty, &|it| matches!(it, Type::ImplTrait(_))) => {
                ReturnKind::Opaque
            }
            _ => ReturnKind::Concrete,
        };
        let first_keyword = signature.constness.map_or(signature.fn_token.span, |keyword| keyword.span);
        Function {
            bytes: self.offsets.get_start(first_keyword)..braces.end,
            return_kind,
            has_items: body.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_))),
            is_copyable: self.is_collapsible(&inner_bytes)
                && !list_tokens(inner_bytes.start).any(|token| is_listed(GLOBAL_DEFINITIONS, token.text)),
            body: inner_bytes,
        }
    }

    fn add_declaration(
        &mut self,
        attributes: &[Attribute],
        (visibility, keyword, name): Header<'_>,
        kind: DeclarationKind,
        end: usize,
        is_copyable: bool,
    ) -> DeclarationIndex {
        let first_span = if *visibility == syn::Visibility::Inherited { keyword } else { visibility.span() };
        let bytes = self.offsets.get_start(first_span)..end;
        let conditions = attributes.iter().filter(|it| it.style == syn::AttrStyle::Outer && it.path().is_ident("cfg"));
        let conditions = conditions.map(|it| convert_to_single_line(&self.source.text[self.get_attribute_range(it)]));
        let declaration = Declaration {
            symbol: Symbol { owner: self.scope.owner.clone(), name: name.to_string() },
            kind,
            name: self.offsets.get_range(name.span()),
            cfg_attributes: conditions.collect(),
            is_copyable: is_copyable && self.is_collapsible(&bytes),
            bytes,
        };
        self.analysis.constants.declarations.push_and_get_key(declaration)
    }

    /// Visits a constant or a static. One inside a function is not deferred, but is part of that function's copies.
    pub fn visit_value(
        &mut self,
        attributes: &[Attribute],
        header: Header<'_>,
        ty: &Type,
        initializer: &Expr,
        semicolon: syn::Token![;],
        is_static: bool,
    ) {
        if self.macro_name.is_some() {
            return;
        }
        self.visit_type(ty);
        let is_inert =
            |attribute: &Attribute| is_listed(INERT_ATTRIBUTES, &predicates::get_last_segment(attribute.path()));
        let name = header.2;
        let is_deferrable = self.scope.function.is_none()
            && name != "_"
            && !name.to_string().contains(char::is_lowercase)
            && attributes.iter().all(is_inert);
        let declaration = is_deferrable.then(|| {
            let is_place = is_static || matches!(ty, Type::Array(_));
            let kind = DeclarationKind::Value { type_bytes: self.offsets.get_range(ty.span()), is_place };
            self.add_declaration(attributes, header, kind, self.offsets.get_end(semicolon.span), true)
        });
        if !is_deferrable {
            self.record_unparsed_name(name.to_string(), name.span());
        }
        let enter_initializer = |scope: &mut Scope| {
            (scope.is_run_time, scope.const_value, scope.probe) = (false, declaration, None);
        };
        self.with_scope(enter_initializer, |this| this.visit_expr(initializer));
    }
}

fn has_nested_function(body: &syn::Block) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_signature(&mut self, _: &syn::Signature) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    finder.visit_block(body);
    finder.0
}
