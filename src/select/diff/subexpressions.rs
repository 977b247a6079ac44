//! The subexpressions that keep their meaning when the statement around them is edited, as when a variable is
//! extracted or a condition gets another operand.

use std::cmp::Reverse;
use std::ops::Range;

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt};

use crate::syntax::expressions::{get_callee_name, get_negated_number};
use crate::syntax::predicates::is_lazy_operator;
use crate::syntax::{Offsets, Parsed, macros};

pub struct Subexpression {
    pub bytes: Range<usize>,
    pub consumer: Consumer,
}

/// What uses the value of a subexpression.
#[derive(PartialEq)]
pub enum Consumer {
    /// A `let`, or an expression statement.
    Statement,
    /// An `if`, a `while`, `&&` or `||`.
    Condition,
    /// The name of a function, and the index of its parameter.
    Parameter(String, usize),
    /// The target of an assignment, or a field of a struct literal.
    Target(String),
}

impl Consumer {
    /// A value that goes to another parameter or field is new logic.
    pub fn is_compatible(&self, other: &Self) -> bool {
        self == other || [self, other].contains(&&Self::Statement)
    }
}

/// In source order, with an outer one before those in it.
pub fn list_subexpressions(Parsed { file, offsets }: &Parsed) -> Vec<Subexpression> {
    let mut visitor = SubexpressionVisitor { offsets, found: Vec::new() };
    visitor.visit_file(file);
    visitor.found.sort_by_key(|it| (it.bytes.start, Reverse(it.bytes.end)));
    visitor.found
}

/// The innermost of `subexpressions` that contains `bytes`.
pub fn find_subexpression<'a>(subexpressions: &'a [Subexpression], bytes: &Range<usize>) -> Option<&'a Subexpression> {
    let earlier = &subexpressions[..subexpressions.partition_point(|it| it.bytes.start <= bytes.start)];
    earlier.iter().rfind(|it| it.bytes.end >= bytes.end)
}

struct SubexpressionVisitor<'a> {
    offsets: &'a Offsets,
    found: Vec<Subexpression>,
}

impl SubexpressionVisitor<'_> {
    fn add_subexpression(&mut self, expr: &Expr, consumer: Consumer) {
        // A literal means nothing without the expression around it.
        if !matches!(expr, Expr::Lit(_)) && get_negated_number(expr).is_none() {
            self.found.push(Subexpression { bytes: self.offsets.get_expr_range(expr), consumer });
        }
    }

    fn add_arguments<'a>(&mut self, callee: &syn::Ident, arguments: impl IntoIterator<Item = &'a Expr>) {
        for (index, argument) in arguments.into_iter().enumerate() {
            self.add_subexpression(argument, Consumer::Parameter(callee.to_string(), index));
        }
    }
}

impl Visit<'_> for SubexpressionVisitor<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Local(syn::Local { init: Some(init), .. }) => self.add_subexpression(&init.expr, Consumer::Statement),
            Stmt::Expr(expr, _) => self.add_subexpression(expr, Consumer::Statement),
            _ => {}
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::If(syn::ExprIf { cond, .. }) | Expr::While(syn::ExprWhile { cond, .. }) => {
                self.add_subexpression(cond, Consumer::Condition);
            }
            Expr::Binary(binary) if is_lazy_operator(&binary.op) => {
                self.add_subexpression(&binary.left, Consumer::Condition);
                self.add_subexpression(&binary.right, Consumer::Condition);
            }
            Expr::Call(call) => get_callee_name(expr).into_iter().for_each(|it| self.add_arguments(it, &call.args)),
            Expr::MethodCall(call) => self.add_arguments(&call.method, &call.args),
            Expr::Assign(assignment) => {
                let target = assignment.left.to_token_stream().to_string();
                self.add_subexpression(&assignment.right, Consumer::Target(target));
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_field_value(&mut self, field: &syn::FieldValue) {
        self.add_subexpression(&field.expr, Consumer::Target(field.member.to_token_stream().to_string()));
        visit::visit_field_value(self, field);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        macros::visit_macro_code(call, self);
    }
}
