//! Predicates and accessors for expressions.

use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Ident, Lit, Pat, Stmt, UnOp};

use super::macros;

pub fn strip_parentheses(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(inner) = expr {
        expr = &inner.expr;
    }
    expr
}

pub fn parse_integer_literal(expr: &Expr) -> Option<u128> {
    let Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) = strip_parentheses(expr) else { return None };
    number.base10_parse().ok()
}

pub fn is_number(expr: &Expr, value: f64) -> bool {
    match strip_parentheses(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok() == Some(value),
        Expr::Lit(syn::ExprLit { lit: Lit::Float(number), .. }) => number.base10_parse().ok() == Some(value),
        _ => false,
    }
}

/// The `1` of `-1`.
pub fn get_negated_number(expr: &Expr) -> Option<&Lit> {
    let Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) = expr else { return None };
    let Expr::Lit(syn::ExprLit { lit: number @ (Lit::Int(_) | Lit::Float(_)), .. }) = &**expr else { return None };
    Some(number)
}

pub fn get_callee_path(expr: &Expr) -> Option<&syn::Path> {
    let Expr::Call(call) = expr else { return None };
    if let Expr::Path(function) = &*call.func { Some(&function.path) } else { None }
}

pub fn get_callee_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::MethodCall(call) => Some(&call.method),
        _ => get_callee_path(expr)?.segments.last().map(|last| &last.ident),
    }
}

pub fn calls_any(expr: &Expr, names: &[&str]) -> bool {
    get_callee_name(expr).is_some_and(|called| names.iter().any(|name| called == name))
}

pub fn is_capacity_hint(expr: &Expr) -> bool {
    let constructors = ["with_capacity", "with_capacity_in", "with_capacity_and_hasher"];
    let methods = ["reserve", "reserve_exact", "try_reserve", "try_reserve_exact", "shrink_to", "shrink_to_fit"];
    calls_any(expr, &constructors)
        || matches!(expr, Expr::MethodCall(call) if call.args.len() < 2) && calls_any(expr, &methods)
}

/// The expression whose value `statement` discards.
pub fn get_statement_expr(statement: &Stmt) -> Option<&Expr> {
    match statement {
        Stmt::Expr(expr, _) => Some(expr),
        Stmt::Local(syn::Local { pat: Pat::Wild(_), init: Some(init), .. }) => Some(&init.expr),
        _ => None,
    }
}

/// The `f()` of `f().await?` or `f().unwrap()`.
pub fn strip_result_handling(mut expr: &Expr) -> &Expr {
    loop {
        expr = match expr {
            Expr::Try(try_expr) => &try_expr.expr,
            Expr::Await(await_expr) => &await_expr.base,
            Expr::MethodCall(call)
                if calls_any(expr, &["unwrap", "expect"]) && get_callee_name(&call.receiver).is_some() =>
            {
                &call.receiver
            }
            _ => return expr,
        };
    }
}

pub fn has_own_scope(expr: &Expr) -> bool {
    matches!(expr, Expr::If(_) | Expr::While(_) | Expr::ForLoop(_) | Expr::Match(_) | Expr::Closure(_))
}

/// Whether `expr` contains braced code in addition to its operands.
pub fn has_nested_blocks(expr: &Expr) -> bool {
    has_own_scope(expr) || matches!(expr, Expr::Struct(_))
}

/// The operands of `a && b && c`, last first.
pub fn list_conjuncts(condition: &Expr) -> impl Iterator<Item = &Expr> {
    let mut rest = Some(condition);
    std::iter::from_fn(move || match rest.take()? {
        Expr::Binary(syn::ExprBinary { left, op: BinOp::And(_), right, .. }) => {
            rest = Some(left);
            Some(&**right)
        }
        first => Some(first),
    })
}

pub fn has_let(condition: &Expr) -> bool {
    list_conjuncts(condition).any(|operand| matches!(operand, Expr::Let(_)))
}

pub fn is_catch_all(arm: &syn::Arm) -> bool {
    let matches_anything = match &arm.pat {
        Pat::Wild(_) => true,
        Pat::Ident(name) => name.subpat.is_none() && !name.ident.to_string().starts_with(char::is_uppercase),
        _ => false,
    };
    matches_anything && arm.guard.is_none() && !arm.attrs.iter().any(|attribute| attribute.path().is_ident("cfg"))
}

pub fn is_diverging(expr: &Expr) -> bool {
    let panics =
        |call| matches!(&*macros::get_macro_name(call), "panic" | "unreachable" | "todo" | "unimplemented" | "bail");
    match strip_parentheses(expr) {
        Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => true,
        call @ Expr::Call(_) => calls_any(call, &["exit", "abort"]),
        Expr::Macro(call) => panics(&call.mac),
        Expr::Block(inner) => match inner.block.stmts.last() {
            Some(Stmt::Expr(last, _)) => is_diverging(last),
            Some(Stmt::Macro(call)) => panics(&call.mac),
            _ => false,
        },
        _ => false,
    }
}

/// `Err(..)`.
pub fn is_error(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(_)) && calls_any(expr, &["Err"])
}

/// Whether it is, returns or propagates an error.
pub fn leads_to_error(expr: &Expr) -> bool {
    match expr {
        Expr::Try(_) => true,
        Expr::Return(exit) => exit.expr.as_deref().is_some_and(is_error),
        Expr::Macro(call) => is_error_macro(&call.mac),
        Expr::Block(inner) => ends_in_error(&inner.block),
        _ => is_error(expr),
    }
}

pub fn ends_in_error(block: &Block) -> bool {
    match block.stmts.last() {
        Some(Stmt::Expr(last, _)) => leads_to_error(last),
        Some(Stmt::Macro(call)) => is_error_macro(&call.mac),
        _ => false,
    }
}

pub fn is_error_macro(call: &syn::Macro) -> bool {
    matches!(&*macros::get_macro_name(call), "bail" | "ensure" | "r#try" | "tr_")
}

/// Whether a `break` without a value leaves this loop.
pub fn has_plain_break(loop_expr: &syn::ExprLoop) -> bool {
    struct Search<'a> {
        label: Option<&'a syn::Lifetime>,
        depth: usize,
        found: bool,
    }
    impl Visit<'_> for Search<'_> {
        fn visit_expr(&mut self, expr: &Expr) {
            if let Expr::Break(syn::ExprBreak { label, expr: None, .. }) = expr {
                self.found |= label.as_ref().map_or(self.depth == 0, |label| Some(label) == self.label);
            }
            let inner = usize::from(matches!(expr, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_)));
            self.depth += inner;
            visit::visit_expr(self, expr);
            self.depth -= inner;
        }
    }
    let mut search = Search { label: loop_expr.label.as_ref().map(|label| &label.name), depth: 0, found: false };
    search.visit_block(&loop_expr.body);
    search.found
}
