//! Deletes a call or an assignment.

use syn::{Expr, Stmt};

use super::context::{Context, Node, Proposal};
use crate::discover::{patch, text};
use crate::model::mutant::Change;
use crate::syntax::expressions;
use crate::syntax::macros;

/// Deleting a call to one of these may cause a type error, and they return nothing that a test could check.
const DIVERGING_FUNCTIONS: &[&str] =
    &["exit", "abort", "unreachable_unchecked", "resume_unwind", "panic_any", "handle_alloc_error"];
const HINTS: &[&str] = &["black_box", "spin_loop", "assert_unchecked"];

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let summary = |code: &str| format!("delete statement {}", text::format_excerpt(code.trim_end_matches(';')));
    match *node {
        _ if context.frame.is_initializer => Vec::new(),
        Node::Statement { statement, is_unit } => {
            let (has_effect, concerns_error) = match (statement, expressions::get_statement_expr(statement)) {
                (Stmt::Macro(call), _) if call.semi_token.is_some() => {
                    (is_effect_macro(&call.mac), expressions::is_error_macro(&call.mac))
                }
                (Stmt::Expr(expr, None), _) if !is_unit && !is_assignment(expr) => return Vec::new(),
                (_, Some(expr)) => (is_effect(expr, context), expressions::leads_to_error(expr)),
                _ => return Vec::new(),
            };
            let proposal = has_effect.then(|| {
                let site = context.offsets.get_statement_range(statement);
                let deletion =
                    context.propose_deletion(site.clone(), Change::DeleteStatement, summary(&context.text[site]));
                Proposal { concerns_error, ..deletion }
            });
            Vec::from_iter(proposal)
        }
        // An arm's body without braces is treated as a statement.
        Node::Expr(expr, expr_context) if matches!(expr_context.parent, Some(Expr::Match(_))) => {
            let is_deletable = (expr_context.is_unit || is_assignment(expr)) && is_effect(expr, context);
            let concerns_error = expressions::leads_to_error(expr);
            let deletion = || Proposal {
                concerns_error,
                ..context.propose_replacement(expr, "()", summary(context.get_expr_text(expr)))
            };
            Vec::from_iter(is_deletable.then(deletion))
        }
        _ => Vec::new(),
    }
}

fn is_assignment(expr: &Expr) -> bool {
    matches!(expr, Expr::Assign(_)) || matches!(expr, Expr::Binary(binary) if patch::is_assignment(&binary.op))
}

fn is_effect(expr: &Expr, context: &Context<'_>) -> bool {
    match expressions::strip_result_handling(expr) {
        Expr::Assign(assignment) => !may_initialize_variable(&assignment.left, context),
        Expr::Macro(call) => is_effect_macro(&call.mac),
        call @ (Expr::Call(_) | Expr::MethodCall(_)) => {
            let never_returns = matches!(call, Expr::Call(_)) && expressions::calls_any(call, DIVERGING_FUNCTIONS)
                || expressions::get_callee_name(call)
                    .is_some_and(|name| context.values.catalog.never_returns(&name.to_string()));
            !never_returns && !expressions::is_capacity_hint(call) && !expressions::calls_any(call, HINTS)
        }
        other => is_assignment(other) || !std::ptr::eq(other, expr),
    }
}

fn is_effect_macro(call: &syn::Macro) -> bool {
    matches!(&*macros::get_macro_name(call), "write" | "writeln" | "print" | "println" | "r#try" | "tr_")
}

/// Whether `target` is a variable that was declared without an initializer.
fn may_initialize_variable(target: &Expr, context: &Context<'_>) -> bool {
    match target {
        Expr::Tuple(targets) => targets.elems.iter().any(|target| may_initialize_variable(target, context)),
        _ => context.locals.get_local(target).is_some_and(|local| local.is_deferred),
    }
}
