//! Finds the variables that carry state from one iteration of a compile-time loop to the next.

use std::collections::{BTreeSet, HashSet};

use syn::visit::{self, Visit};
use syn::{Expr, Pat, Stmt, UnOp};

use crate::syntax::expressions::strip_parentheses;
use crate::syntax::macros::get_macro_name;
use crate::syntax::predicates::{is_compound_assignment, is_listed};

/// Standard `const` methods that do not modify their receiver.
const READING_METHODS: &str = "len abs pow min max count_ones unwrap";
const READING_METHOD_PREFIXES: &[&str] = &["is_", "to_", "checked_", "wrapping_", "saturating_", "rotate_", "leading_"];
const PANIC_MACROS: &str = "assert debug_assert panic unreachable";

/// Returns the variables that `loop_expr` both writes and reads. If they have the same values at the start of two
/// iterations, the loop is infinite. Returns `None` if one of them cannot be compared, or if there may be other state.
pub fn find_state_variables(loop_expr: &Expr, uninitialized: &HashSet<String>) -> Option<Vec<String>> {
    let mut accesses = Accesses::default();
    accesses.visit_expr(loop_expr);
    let Accesses { written, read, primitives, arguments, pattern_bindings, has_indirect_write, .. } = accesses;
    let state = Vec::from_iter(written.intersection(&read).cloned());
    let is_comparable =
        |name: &String| primitives.contains(name) && !pattern_bindings.contains(name) && !uninitialized.contains(name);
    (!has_indirect_write && arguments.is_subset(&primitives) && state.iter().all(is_comparable)).then_some(state)
}

/// The sets hold the names of variables that no `let` statement in the loop declares.
#[derive(Default)]
struct Accesses {
    /// The variables of the `let` statements in scope.
    locals: Vec<String>,
    pattern_bindings: BTreeSet<String>,
    written: BTreeSet<String>,
    read: BTreeSet<String>,
    /// Operands of built-in operators, which are the only operators of `const` code.
    primitives: BTreeSet<String>,
    /// Passed to a function, which could write through a reference.
    arguments: BTreeSet<String>,
    has_indirect_write: bool,
}

impl Accesses {
    fn find_variable(&self, expr: &Expr) -> Option<String> {
        let Expr::Path(path) = strip_parentheses(expr) else { return None };
        Some(path.path.get_ident()?.to_string()).filter(|name| !self.locals.contains(name))
    }

    /// Returns the variable of which `place` is a part.
    fn find_root(&self, place: &Expr) -> Option<String> {
        match strip_parentheses(place) {
            Expr::Index(syn::ExprIndex { expr, .. })
            | Expr::Field(syn::ExprField { base: expr, .. })
            | Expr::Reference(syn::ExprReference { expr, .. }) => self.find_root(expr),
            place => self.find_variable(place),
        }
    }

    fn visit_assigned_place(&mut self, place: &Expr) {
        match strip_parentheses(place) {
            Expr::Index(index) => {
                self.visit_assigned_place(&index.expr);
                self.visit_expr(&index.index);
            }
            Expr::Field(field) => self.visit_assigned_place(&field.base),
            Expr::Path(_) => self.written.extend(self.find_variable(place)),
            _ => self.has_indirect_write = true,
        }
    }

    fn add_arguments<'a>(&mut self, arguments: impl IntoIterator<Item = &'a Expr>) {
        arguments.into_iter().for_each(|argument| self.arguments.extend(self.find_root(argument)));
    }
}

impl Visit<'_> for Accesses {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assignment) => {
                self.visit_assigned_place(&assignment.left);
                return self.visit_expr(&assignment.right);
            }
            Expr::Binary(binary) => {
                self.primitives.extend(
                    [self.find_variable(&binary.left), self.find_variable(&binary.right)].into_iter().flatten(),
                );
                if is_compound_assignment(&binary.op) {
                    self.visit_assigned_place(&binary.left);
                }
            }
            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => {
                self.primitives.extend(self.find_variable(&unary.expr))
            }
            Expr::Path(_) => self.read.extend(self.find_variable(expr)),
            Expr::Call(call) => self.add_arguments(&call.args),
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                if !is_listed(READING_METHODS, &name) && !READING_METHOD_PREFIXES.iter().any(|it| name.starts_with(it))
                {
                    self.add_arguments(call.args.iter().chain([&*call.receiver]));
                }
            }
            Expr::Reference(borrow) => self.has_indirect_write |= borrow.mutability.is_some(),
            Expr::Unsafe(_) | Expr::RawAddr(_) => self.has_indirect_write = true,
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let outer_count = self.locals.len();
        for statement in &block.stmts {
            let Stmt::Local(local) = statement else {
                self.visit_stmt(statement);
                continue;
            };
            local.init.iter().for_each(|init| self.visit_local_init(init));
            let outer_bindings = std::mem::take(&mut self.pattern_bindings);
            self.visit_pat(&local.pat);
            self.locals.extend(std::mem::replace(&mut self.pattern_bindings, outer_bindings));
        }
        self.locals.truncate(outer_count);
    }

    fn visit_pat(&mut self, pattern: &Pat) {
        if let Pat::Ident(binding) = pattern {
            self.has_indirect_write |= binding.by_ref.is_some();
            self.pattern_bindings.insert(binding.ident.to_string());
        }
        visit::visit_pat(self, pattern);
    }

    fn visit_type_reference(&mut self, reference: &syn::TypeReference) {
        self.has_indirect_write |= reference.mutability.is_some();
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        match call.parse_body_with(syn::punctuated::Punctuated::<Expr, syn::Token![,]>::parse_terminated) {
            Ok(arguments) if is_listed(PANIC_MACROS, &get_macro_name(call)) => {
                arguments.iter().for_each(|argument| self.visit_expr(argument));
            }
            _ => self.has_indirect_write = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_state_only_where_all_of_it_is_comparable() {
        for (code, expected) in [
            ("while i < N { let x = i * 2; table[i] = f(x, i); i += 1; }", Some(&["i"][..])),
            ("while j < 8 { c = c >> 1; assert!(c != 3); j += 1 }", Some(&["c", "j"])),
            ("loop { { let mut i = 0; i += 1; } i -= 1; }", Some(&["i"])),
            ("while i < n { table[i] = table[i - 1]; i += 1 }", None),
            ("while i < n { advance(&mut i) }", None),
            ("while i < n { advance(cursor); i += 1 }", None),
            ("while cursor.advance() {}", None),
            ("while *i < n { *i += 1 }", None),
            ("while i < n { step!(); }", None),
            ("loop { late = 1; if late > 2 { break } }", None),
            ("loop { if let Some(mut v) = w { v += 1 } }", None),
        ] {
            let state = find_state_variables(&syn::parse_str(code).unwrap(), &HashSet::from(["late".to_owned()]));
            assert_eq!(state, expected.map(|names| names.iter().map(ToString::to_string).collect()), "{code}");
        }
    }
}
