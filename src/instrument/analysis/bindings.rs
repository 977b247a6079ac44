//! Resolves the names of local variables while a function is traversed, and records their uses.

use proc_macro2::Span;
use syn::visit::{self, Visit};
use syn::{Expr, Pat, Type};

use super::variables::{Binding, Effect, TypeState, VariableUse, Variables};
use crate::syntax::Offsets;
use crate::syntax::predicates::{self, contains_type, is_capitalized};

pub struct BindingResolver<'a> {
    pub offsets: &'a Offsets,
    pub variables: Variables,
    /// The indexes of the bindings in scope, innermost last.
    pub scope: Vec<usize>,
}

/// Returns the state of a type annotation.
pub fn get_annotation_state(ty: &Type) -> TypeState {
    if contains_type(ty, &|inner| matches!(inner, Type::Infer(_))) { TypeState::Partial } else { TypeState::Resolved }
}

impl BindingResolver<'_> {
    pub fn add_binding(&mut self, name: String, span: Span, state: TypeState, may_need_drop: bool) {
        self.scope.push(self.variables.bindings.len());
        let start = self.offsets.get_start(span);
        self.variables.bindings.push(Binding { name, start, state, may_need_drop, uses: Vec::new() });
    }

    pub fn bind_pattern(&mut self, pattern: &Pat, state: TypeState, may_need_drop: bool) {
        struct NameCollector<'a>(Vec<&'a syn::Ident>);
        impl<'a> Visit<'a> for NameCollector<'a> {
            fn visit_pat_ident(&mut self, pattern: &'a syn::PatIdent) {
                self.0.push(&pattern.ident);
                visit::visit_pat_ident(self, pattern);
            }
        }
        if let Pat::Type(typed) = pattern {
            let state = state.min(get_annotation_state(&typed.ty));
            return self.bind_pattern(&typed.pat, state, !predicates::is_dropless_type(&typed.ty));
        }
        let mut collector = NameCollector(Vec::new());
        collector.visit_pat(pattern);
        for name in collector.0.into_iter().filter(|name| !is_capitalized(&name.to_string())) {
            self.add_binding(name.to_string(), name.span(), state, may_need_drop && state != TypeState::Numeric);
        }
    }

    /// Returns the state of the variable `name`, or `None` if there is no such variable.
    pub fn record_use(&mut self, name: &str, span: Span, effect: Effect) -> Option<TypeState> {
        let Variables { bindings, uses, .. } = &mut self.variables;
        let binding = self.scope.iter().copied().rfind(|&index| bindings[index].name == name)?;
        let (offset, state) = (self.offsets.get_start(span), bindings[binding].state);
        bindings[binding].uses.push(uses.len());
        let (is_resolved, is_numeric) = (state == TypeState::Resolved, state == TypeState::Numeric);
        uses.push(VariableUse { offset, binding, fields: Vec::new(), is_resolved, is_numeric, effect, may_move: true });
        Some(state)
    }

    /// Returns the recorded use of the variable that `expr` is, or of which it is a field.
    pub fn find_use(&mut self, expr: &Expr) -> Option<&mut VariableUse> {
        match expr {
            Expr::Field(syn::ExprField { base: inner, .. }) | Expr::Paren(syn::ExprParen { expr: inner, .. }) => {
                self.find_use(inner)
            }
            Expr::Path(path) => {
                let offset = self.offsets.get_start(path.path.get_ident()?.span());
                let index = self.variables.uses.binary_search_by_key(&offset, |found| found.offset).ok()?;
                self.variables.uses.get_mut(index)
            }
            _ => None,
        }
    }

    pub fn mark_borrowed(&mut self, expr: &Expr) {
        self.find_use(expr).into_iter().for_each(|found| found.may_move = false);
    }

    /// Sets the effect of the variables that make up `expr`, whose types are determined by the type of `expr`.
    pub fn set_effect(&mut self, expr: &Expr, effect: Effect) {
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. })
            | Expr::Index(syn::ExprIndex { expr, .. }) => self.set_effect(expr, effect),
            Expr::Tuple(tuple) => tuple.elems.iter().for_each(|element| self.set_effect(element, effect)),
            Expr::Call(call) if predicates::is_constructor_call(call) => {
                call.args.iter().for_each(|argument| self.set_effect(argument, effect));
            }
            Expr::Path(_) => {
                let Some(found) = self.find_use(expr) else { return };
                found.effect = effect;
                if let (Effect::Resolves | Effect::ResolvesNumber, binding) = (effect, found.binding) {
                    self.variables.bindings[binding].state = TypeState::Resolved;
                }
            }
            _ => {}
        }
    }

    /// Records that `expr` is a receiver or a field's base, which compiles only if its type is already known.
    pub fn require_known_type(&mut self, expr: &Expr, state: TypeState) -> TypeState {
        if state != TypeState::Unknown {
            return state;
        }
        if let (Expr::Path(_), Some(found)) = (expr, self.find_use(expr)) {
            found.is_resolved = true;
            let binding = found.binding;
            self.variables.bindings[binding].state = TypeState::Resolved;
        }
        TypeState::Resolved
    }
}
