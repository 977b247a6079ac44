//! The walk through macro calls and `macro_rules!` definitions.

use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, Ident, Macro};

use super::macro_state::{MacroState, TranscriberLayout};
use super::walker::Walker;
use crate::discover::attributes::AttributeFacts;
use crate::discover::macros::{MacroFacts, is_ignored_macro};
use crate::discover::operators::context::{DataKind, ExprContext, Frame, MAX_MUTATED_LIST_LENGTH};
use crate::syntax::macro_rules;
use crate::syntax::macros::{self, Contents};

impl Walker<'_> {
    pub(super) fn walk_with_macro_state(&mut self, update: impl FnOnce(&mut MacroState), walk: impl FnOnce(&mut Self)) {
        let outer = self.macro_state.clone();
        update(&mut self.macro_state);
        walk(self);
        self.macro_state = outer;
    }

    pub(super) fn walk_macro_call(&mut self, call: &syn::Macro) {
        match macros::parse_contents(call) {
            Some(Contents::Arguments(arguments)) => {
                arguments.iter().for_each(|expr| self.walk_expr(expr, ExprContext::default()))
            }
            Some(Contents::Matches { value, pattern, guard }) => {
                self.walk_expr(&value, ExprContext::default());
                let scope_start = self.context.locals.get_scope_start();
                self.bind_pattern(&pattern);
                guard.iter().for_each(|guard| self.walk_guard(guard, false));
                self.context.locals.end_scope(scope_start);
            }
            Some(Contents::Branches(branches)) => {
                for branch in branches {
                    self.walk_with_facts(&AttributeFacts::from_conditions(branch.conditions), |walker| {
                        walker.walk_statements(&branch.statements, false)
                    });
                }
            }
            Some(Contents::Wrapped(items)) => {
                if let Some(facts) = self.wrappers.get_facts(&macros::get_macro_name(call)) {
                    self.walk_with_facts(facts, |walker| walker.walk_statements(&items, false));
                }
            }
            None => self.walk_embedded_expressions(call),
        }
    }

    fn walk_embedded_expressions(&mut self, call: &Macro) {
        let name = macros::get_macro_name(call);
        let facts = self.local_macros.get(&name).copied().unwrap_or(self.context.values.catalog.get_macro_facts(&name));
        // Outside a function, a mutant in an opaque macro would need a rebuild.
        let can_switch = self.macro_state.is_in_function || facts.is_transparent && self.enclosing_function.is_some();
        if !can_switch || self.context.frame.is_initializer || facts.is_logging || is_ignored_macro(&name) {
            return;
        }
        let (expressions, outer_data) = (macros::parse_embedded_expressions(call), self.context.frame.data);
        let literal_count = expressions.iter().filter(|expr| matches!(expr, Expr::Lit(_))).count();
        if outer_data == DataKind::Code && literal_count > MAX_MUTATED_LIST_LENGTH {
            self.context.frame.data = DataKind::List;
        }
        self.walk_with_macro_state(
            |state| (state.is_in_arguments, state.is_opaque) = (true, state.is_opaque || !facts.is_transparent),
            |walker| expressions.iter().for_each(|it| walker.walk_expr_as_statement(it, ExprContext::default())),
        );
        self.context.frame.data = outer_data;
    }

    pub(super) fn walk_macro_definition(&mut self, name: &Ident, definition: &Macro) {
        if self.enclosing_function.is_some() {
            self.local_macros.insert(name.to_string(), MacroFacts::from_definition(definition));
        }
        if self.macro_state.is_in_macro() || is_ignored_macro(&name.to_string()) {
            return;
        }
        self.walk_in_namespace(self.get_identifier_text(name) + "!", |walker| {
            for rule in macro_rules::list_rules(definition) {
                // A transcriber without names is a constant, which may be expanded in a type or a pattern.
                let Some(transcriber) = rule.parse_transcriber().filter(|_| has_identifier(rule.transcriber.stream()))
                else {
                    continue;
                };
                let offsets = walker.context.offsets;
                let bytes = offsets.get_start(rule.matcher.span())..offsets.get_end(rule.transcriber.span());
                let layout = Rc::new(TranscriberLayout::new(&transcriber, offsets));
                walker.walk_in_function(bytes, Frame::default(), |walker| {
                    walker.walk_with_macro_state(
                        |state| state.transcriber = Some(layout),
                        |walker| walker.walk_statements(&transcriber.block.stmts, false),
                    );
                });
            }
        });
    }
}

fn has_identifier(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_identifier(group.stream()),
        token => matches!(token, TokenTree::Ident(_)),
    })
}
