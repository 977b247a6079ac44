//! Whether evaluating an expression can change state or leave the enclosing code.

use syn::visit::{self, Visit};
use syn::{Expr, Macro};

use super::{expressions, macros, predicates};

/// Functions and methods of the standard library that only compute a value.
#[rustfmt::skip]
const PURE_FUNCTIONS: &[&str] = &[
    "Some", "abs", "abs_diff", "all", "any", "bytes", "chars", "clamp", "clone", "cloned", "contains", "contains_key",
    "copied", "count", "display", "div_ceil", "elapsed", "ends_with", "enumerate", "filter", "first", "get", "iter",
    "keys", "last", "len", "len_utf8", "map", "map_or", "max", "min", "next_multiple_of", "next_power_of_two", "now",
    "pow", "size_hint", "size_of", "starts_with", "sum", "trim", "unwrap_or", "values", "windows", "zip",
];
const PURE_PREFIXES: &[&str] = &["as_", "checked_", "is_", "saturating_", "to_", "wrapping_"];
/// Names that by convention only answer a question.
const PREDICATE_PREFIXES: &[&str] = &["can_", "contains_", "eq", "exists", "has_", "needs_", "should_"];
const PURE_MACROS: &[&str] = &["cfg", "enabled", "format", "log_enabled", "matches"];
#[rustfmt::skip]
const MUTATING_PREFIXES: &[&str] =
    &["drain", "fetch_", "insert", "next", "pop", "push", "recv", "remove", "replace", "send", "swap", "take"];

/// Whether `expr` is known to have no effect.
pub fn is_pure(expr: &Expr) -> bool {
    !has_effect(expr, is_standard_pure_function)
}

/// Whether `expr` probably has no effect. Only a run of the tests can confirm that.
pub fn is_predicate(expr: &Expr) -> bool {
    !has_effect(expr, |name| {
        is_standard_pure_function(name) || has_any_prefix(name, PREDICATE_PREFIXES) || name == "load"
    })
}

fn is_standard_pure_function(name: &str) -> bool {
    PURE_FUNCTIONS.contains(&name) || has_any_prefix(name, PURE_PREFIXES)
}

fn has_any_prefix(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn has_effect(expr: &Expr, is_pure_function: fn(&str) -> bool) -> bool {
    let mut finder = EffectFinder { is_pure_function, is_found: false };
    finder.visit_expr(expr);
    finder.is_found
}

/// Whether the arguments of a logging macro or a debug assertion show an effect. By convention they have none,
/// since they are not always evaluated, so an unknown function counts as pure.
pub fn has_visible_effect(call: &Macro) -> bool {
    let arguments = macros::parse_embedded_expressions(call);
    arguments.iter().any(|argument| has_effect(argument, |name| !has_any_prefix(name, MUTATING_PREFIXES)))
}

struct EffectFinder {
    is_pure_function: fn(&str) -> bool,
    is_found: bool,
}

impl Visit<'_> for EffectFinder {
    fn visit_expr(&mut self, expr: &Expr) {
        self.is_found |= match expr {
            Expr::Call(_) | Expr::MethodCall(_) => {
                !expressions::get_callee_name(expr).is_some_and(|name| (self.is_pure_function)(&name.to_string()))
            }
            Expr::Binary(binary) => predicates::is_compound_assignment(&binary.op),
            Expr::Reference(reference) => reference.mutability.is_some(),
            Expr::Assign(_) | Expr::Await(_) | Expr::Try(_) | Expr::Unsafe(_) | Expr::Yield(_) => true,
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) | Expr::Loop(_) | Expr::While(_) => true,
            _ => false,
        };
        if !self.is_found {
            visit::visit_expr(self, expr);
        }
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.is_found |= !PURE_MACROS.contains(&&*macros::get_macro_name(call));
        macros::parse_embedded_expressions(call).iter().for_each(|argument| self.visit_expr(argument));
    }
}
