//! The walk down to each function, constant and static.

use std::ops::Range;
use std::sync::Arc;

use syn::{Block, Expr, FnArg, Ident, ImplItem, Item, Signature, TraitItem, Type};

use super::walker::Walker;
use crate::discover::attributes;
use crate::discover::ids::Key;
use crate::discover::operators::context::{Context, DataKind, ExprContext, Frame, Node};
use crate::discover::text;
use crate::discover::types::{self, Local, Ty};
use crate::model::mutant::Function;

impl Walker<'_> {
    pub(super) fn walk_item(&mut self, item: &Item) {
        if self.macro_state.is_in_arguments {
            return;
        }
        self.walk_with_attributes(attributes::get_item_attributes(item), |walker| match item {
            Item::Fn(function) => walker.walk_function(&function.sig, &function.block),
            Item::Const(item) => walker.walk_constant(item.const_token.span, &item.ident, &item.ty, &item.expr),
            Item::Static(item) => walker.walk_constant(item.static_token.span, &item.ident, &item.ty, &item.expr),
            Item::Impl(block) => walker.walk_impl_block(block),
            Item::Trait(item) => walker.walk_in_namespace(walker.get_identifier_text(&item.ident), |walker| {
                walker.context.scope.add_generics(&item.generics);
                walker.context.scope.define_type("Self", Ty::Unknown);
                item.items.iter().for_each(|member| walker.walk_trait_item(member));
            }),
            Item::Mod(syn::ItemMod { ident, content: Some((_, items)), .. }) => {
                walker.walk_in_namespace(walker.get_identifier_text(ident), |walker| {
                    items.iter().for_each(|item| walker.walk_item(item))
                });
            }
            Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => walker.walk_macro_definition(name, mac),
            Item::Macro(item) => walker.walk_macro_call(&item.mac),
            _ => {}
        });
    }

    pub(super) fn get_identifier_text(&self, name: &Ident) -> String {
        self.context.text[self.context.offsets.get_range(name.span())].to_owned()
    }

    pub(super) fn walk_in_namespace(&mut self, name: String, walk: impl FnOnce(&mut Self)) {
        let outer = self.context.scope.clone();
        self.namespace.push(name);
        walk(self);
        self.namespace.pop();
        self.context.scope = outer;
    }

    fn walk_impl_block(&mut self, block: &syn::ItemImpl) {
        let self_type = text::format_single_line(self.context.get_node_text(&block.self_ty));
        let name = match &block.trait_ {
            Some((_, path, _)) if path.segments.last().is_some_and(|last| last.ident == "Debug") => return,
            Some((_, path, _)) => {
                format!("<impl {} for {self_type}>", text::format_single_line(self.context.get_node_text(path)))
            }
            None => self_type,
        };
        self.walk_in_namespace(name, |walker| {
            let scope = &mut walker.context.scope;
            scope.add_generics(&block.generics);
            scope.define_type("Self", scope.convert_type(&block.self_ty));
            for member in &block.items {
                if let ImplItem::Type(associated) = member {
                    scope.define_type(format!("Self::{}", associated.ident), scope.convert_type(&associated.ty));
                }
            }
            block.items.iter().for_each(|member| walker.walk_impl_item(member));
            walker.record_size_hint(block);
        });
    }

    fn record_size_hint(&mut self, block: &syn::ItemImpl) {
        let Context { scope, values, offsets, .. } = &self.context;
        let implemented = block.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
        for member in block.items.iter().filter(|_| implemented.is_some_and(|name| name.ident == "Iterator")) {
            if let ImplItem::Fn(function) = member
                && function.sig.ident == "size_hint"
                && !values.catalog.may_have_exact_size(&scope.convert_type(&block.self_ty))
            {
                self.size_hints.push(offsets.get_block_range(&function.block));
            }
        }
    }

    fn walk_impl_item(&mut self, item: &ImplItem) {
        self.walk_with_attributes(attributes::get_impl_item_attributes(item), |walker| match item {
            ImplItem::Fn(function) => walker.walk_function(&function.sig, &function.block),
            ImplItem::Const(item) => walker.walk_constant(item.const_token.span, &item.ident, &item.ty, &item.expr),
            ImplItem::Macro(item) => walker.walk_macro_call(&item.mac),
            _ => {}
        });
    }

    fn walk_trait_item(&mut self, item: &TraitItem) {
        self.walk_with_attributes(attributes::get_trait_item_attributes(item), |walker| match item {
            TraitItem::Fn(syn::TraitItemFn { sig, default: Some(body), .. }) => walker.walk_function(sig, body),
            TraitItem::Const(syn::TraitItemConst { const_token, ident, ty, default: Some((_, value)), .. }) => {
                walker.walk_constant(const_token.span, ident, ty, value);
            }
            TraitItem::Macro(item) => walker.walk_macro_call(&item.mac),
            _ => {}
        });
    }

    fn walk_function(&mut self, signature: &Signature, body: &Block) {
        // Compile-time code in a macro would need a rebuild for each mutant.
        if signature.unsafety.is_some() || signature.constness.is_some() && self.macro_state.is_in_macro() {
            return;
        }
        let offsets = self.context.offsets;
        let keyword = signature.constness.map(|k| k.span).or(signature.asyncness.map(|k| k.span));
        let keyword = keyword.or(signature.abi.as_ref().map(|abi| abi.extern_token.span));
        let bytes = offsets.get_start(keyword.unwrap_or(signature.fn_token.span))..offsets.get_block_range(body).end;
        self.walk_in_namespace(self.get_identifier_text(&signature.ident), |walker| {
            walker.context.scope.add_generics(&signature.generics);
            let returns = walker.context.scope.convert_return_type(&signature.output);
            let is_unit = returns.is_unit();
            let last_statement = body.stmts.last().map(|last| offsets.get_statement_range(last).start);
            let frame = Frame { returns, is_const: signature.constness.is_some(), last_statement, ..Frame::default() };
            walker.walk_in_function(bytes, frame, |walker| {
                signature.inputs.iter().for_each(|input| walker.bind_parameter(input));
                walker.mutate_node(&Node::Body(signature, body));
                walker.walk_statements(&body.stmts, is_unit);
            });
        });
    }

    fn bind_parameter(&mut self, parameter: &FnArg) {
        let scope = &self.context.scope;
        let local = |ty| Local { ty: scope.convert_type(ty), ..Local::default() };
        match parameter {
            FnArg::Receiver(receiver) => {
                self.context.locals.define_local(receiver.self_token.into(), local(&receiver.ty))
            }
            FnArg::Typed(typed) => self.context.locals.bind_pattern(&typed.pat, local(&typed.ty), scope),
        }
    }

    fn walk_constant(&mut self, keyword: proc_macro2::Span, name: &Ident, ty: &Type, value: &Expr) {
        if self.macro_state.is_in_macro() {
            return;
        }
        let bytes = self.context.offsets.get_start(keyword)..self.context.offsets.get_expr_range(value).end;
        let ty = self.context.scope.convert_type(ty);
        let type_name = self.context.values.catalog.resolve_type(&ty).name;
        let data =
            if types::is_number(&type_name) || type_name == "bool" { DataKind::Code } else { DataKind::Compound };
        let frame = Frame {
            is_const: true,
            is_initializer: true,
            is_unsigned_const: types::is_unsigned(&type_name),
            data,
            ..Frame::default()
        };
        self.walk_in_namespace(self.get_identifier_text(name), |walker| {
            walker
                .walk_in_function(bytes, frame, |walker| walker.walk_expr_as_statement(value, ExprContext::default()));
        });
    }

    pub(super) fn walk_in_function(&mut self, bytes: Range<usize>, frame: Frame, walk: impl FnOnce(&mut Self)) {
        let mut key = Key::default().with_word(self.source.path.as_str());
        key = self.namespace.iter().fold(key, |key, name| key.with_code(name));
        key = self.conditions.iter().fold(key, |key, condition| key.with_word(&condition.to_string()));
        let function = Function {
            name: self.namespace.join("::"),
            line: self.line_ends.partition_point(|&end| end < bytes.start) + 1,
            bytes,
            returns_value: frame.last_statement.is_some()
                && !frame.returns.is_unit()
                && !matches!(frame.returns, Ty::Never),
        };
        let enclosing_function = self.enclosing_function.replace((Arc::new(function), key));
        let anchor = std::mem::take(&mut self.anchor);
        let is_function = frame.last_statement.is_some();
        self.walk_with_macro_state(
            |state| state.is_in_function = is_function,
            |walker| walker.walk_in_frame(frame, walk),
        );
        (self.enclosing_function, self.anchor) = (enclosing_function, anchor);
    }

    /// Walks a function, closure or initializer, which `return` and `break` cannot leave.
    pub(super) fn walk_in_frame(&mut self, frame: Frame, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.context.frame, frame);
        let scope_start = self.context.locals.get_scope_start();
        walk(self);
        self.context.locals.end_scope(scope_start);
        self.context.frame = outer;
    }
}
