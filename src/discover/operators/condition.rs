//! An `if` condition or a guard becomes `true`, and `false`; a `while` condition, `false`.

use syn::Expr;

use super::context::{ConditionKind, Context, DataKind, Node, Proposal};
use crate::discover::text;
use crate::syntax::effects::is_predicate;
use crate::syntax::expressions;
use crate::syntax::macros;

pub fn propose_mutants(node: &Node<'_>, context: &Context<'_>) -> Vec<Proposal> {
    let &Node::Condition(condition, condition_kind) = node else { return Vec::new() };
    // The body needs the bindings of a `let`, so only the other operands of a let-chain are replaced.
    let mut operands: Vec<&Expr> = if expressions::has_let(condition) {
        expressions::list_conjuncts(condition).collect()
    } else {
        vec![condition]
    };
    operands.retain(|operand| context.frame.data != DataKind::Table && can_vary(operand));
    let always = operands.iter().filter(|_| condition_kind != ConditionKind::While).map(|operand| (operand, true));
    let never = operands.first().map(|operand| (operand, false));
    let kind = if condition_kind == ConditionKind::Guard { "match guard" } else { "condition" };
    let proposals = always.chain(never).map(|(operand, value)| {
        let summary = format!("replace {kind} {} with {value}", text::format_excerpt(context.get_expr_text(operand)));
        let constant_condition = is_predicate(operand).then_some(value);
        Proposal { constant_condition, ..context.propose_replacement(operand, &value.to_string(), summary) }
    });
    proposals.collect()
}

pub fn can_vary(operand: &Expr) -> bool {
    match expressions::strip_parentheses(operand) {
        Expr::Let(_) | Expr::Lit(_) => false,
        Expr::Macro(call) => macros::get_macro_name(&call.mac) != "cfg",
        Expr::Unary(negation) => can_vary(&negation.expr),
        _ => true,
    }
}
