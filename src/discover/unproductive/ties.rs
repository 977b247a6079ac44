//! Finds the comparisons of integers whose branches give the same result when both sides are equal.

use syn::{BinOp, Block, Expr, ExprBinary, ExprIf, Stmt};

use crate::discover::operators::context::Context;
use crate::discover::types;
use crate::syntax::effects::is_pure;
use crate::syntax::expressions::{parse_integer_literal, strip_parentheses};

/// The value of a branch when the compared integers are equal.
#[derive(PartialEq, Eq)]
enum TieValue {
    Operand,
    Zero,
}

/// Returns the condition of `if_expr` if it is such a comparison. `following` are the statements after `if_expr`.
pub fn find_tie<'a>(if_expr: &'a ExprIf, following: &[Stmt], context: &Context<'_>) -> Option<&'a Expr> {
    let condition = strip_parentheses(&if_expr.cond);
    let comparison = get_ordering_comparison(condition)?;
    let then_branch = get_only_expr(&if_expr.then_branch)?;
    let has_same_value = |first: &Expr, second: Option<&Expr>| {
        evaluate_at_tie(first, comparison)
            .is_some_and(|value| second.and_then(|it| evaluate_at_tie(it, comparison)) == Some(value))
    };
    let is_tie = match (then_branch, &if_expr.else_branch) {
        (Expr::Assign(assignment), None) => {
            is_operand(&assignment.left, comparison) && is_operand(&assignment.right, comparison)
        }
        (Expr::Return(exit), None) => {
            has_same_value(exit.expr.as_deref()?, find_returned_value(following, comparison, context))
        }
        (_, Some((_, else_branch))) => has_same_value(then_branch, find_else_value(else_branch, comparison)),
        _ => false,
    };
    // Equal floats and equal keys can still be different values.
    let is_integer = |side: &Expr| types::is_integer(&context.infer_library_type_name(side));
    (is_tie && is_pure(condition) && (is_integer(&comparison.left) || is_integer(&comparison.right)))
        .then_some(condition)
}

fn get_ordering_comparison(condition: &Expr) -> Option<&ExprBinary> {
    let Expr::Binary(binary) = strip_parentheses(condition) else { return None };
    matches!(binary.op, BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_)).then_some(binary)
}

fn get_only_expr(block: &Block) -> Option<&Expr> {
    if let [Stmt::Expr(expr, _)] = &block.stmts[..] { Some(expr) } else { None }
}

fn is_operand(expr: &Expr, comparison: &ExprBinary) -> bool {
    [&comparison.left, &comparison.right].iter().any(|side| strip_parentheses(side) == strip_parentheses(expr))
}

fn evaluate_at_tie(expr: &Expr, comparison: &ExprBinary) -> Option<TieValue> {
    match strip_parentheses(expr) {
        expr if is_operand(expr, comparison) => Some(TieValue::Operand),
        Expr::Binary(ExprBinary { left, op: BinOp::Sub(_), right, .. }) => {
            (is_operand(left, comparison) && is_operand(right, comparison)).then_some(TieValue::Zero)
        }
        expr => (parse_integer_literal(expr) == Some(0)).then_some(TieValue::Zero),
    }
}

/// Whether `if_expr` is the second half of a clamp: it compares `value`, a side of `first`, with the opposite
/// bound, and gives that bound.
fn is_opposite_bound(if_expr: &ExprIf, first: &ExprBinary, value: &Expr) -> bool {
    let is_upper_bound =
        |comparison: &ExprBinary| matches!(comparison.op, BinOp::Gt(_) | BinOp::Ge(_)) == (*comparison.left == *value);
    let bound = match get_only_expr(&if_expr.then_branch) {
        Some(Expr::Return(exit)) => exit.expr.as_deref(),
        bound => bound,
    };
    get_ordering_comparison(&if_expr.cond).zip(bound).is_some_and(|(second, bound)| {
        is_operand(value, second) && is_operand(bound, second) && is_upper_bound(first) != is_upper_bound(second)
    })
}

fn find_else_value<'a>(else_branch: &'a Expr, comparison: &ExprBinary) -> Option<&'a Expr> {
    match else_branch {
        Expr::Block(inner) => get_only_expr(&inner.block),
        Expr::If(second) => {
            let value = find_else_value(&second.else_branch.as_ref()?.1, comparison)?;
            is_opposite_bound(second, comparison, value).then_some(value)
        }
        _ => None,
    }
}

/// The value that the function returns after `statements`, if they do nothing else.
fn find_returned_value<'a>(statements: &'a [Stmt], comparison: &ExprBinary, context: &Context<'_>) -> Option<&'a Expr> {
    match statements {
        [Stmt::Expr(Expr::Return(exit), _)] => exit.expr.as_deref(),
        [tail @ Stmt::Expr(value, None)] => {
            (context.frame.last_statement == Some(context.offsets.get_statement_range(tail).start)).then_some(value)
        }
        [Stmt::Expr(Expr::If(second @ ExprIf { else_branch: None, .. }), _), _] => {
            let value = find_returned_value(&statements[1..], comparison, context)?;
            is_opposite_bound(second, comparison, value).then_some(value)
        }
        _ => None,
    }
}
