//! The walk through statements and expressions.

use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Label, Pat, Stmt};

use super::walker::Walker;
use crate::discover::operators::context::{
    ConditionKind, DataKind, ExprContext, Frame, Loop, MAX_MUTATED_LIST_LENGTH, Node,
};
use crate::discover::skips::Skip;
use crate::discover::types::{Local, Ty};
use crate::discover::unproductive::ties;
use crate::syntax::expressions;
use crate::syntax::get_expr_attributes;

impl Walker<'_> {
    /// `is_unit` is true if the block's type is `()`.
    pub(super) fn walk_statements(&mut self, statements: &[Stmt], is_unit: bool) {
        let scope_start = self.context.locals.get_scope_start();
        for (index, statement) in statements.iter().enumerate() {
            if let Stmt::Expr(Expr::If(if_expr), _) = statement {
                self.record_tie(if_expr, &statements[index + 1..]);
            }
            self.walk_in_statement(self.context.offsets.get_statement_range(statement), |walker| {
                walker.walk_statement(statement, is_unit, index + 1 == statements.len());
            });
        }
        self.context.locals.end_scope(scope_start);
    }

    fn walk_statement(&mut self, statement: &Stmt, is_unit: bool, is_last: bool) {
        match statement {
            Stmt::Item(item) => self.walk_item(item),
            Stmt::Local(local) => self.walk_with_attributes(&local.attrs, |walker| {
                walker.mutate_statement(statement, false);
                walker.walk_local(local);
            }),
            Stmt::Macro(call) => self.walk_with_attributes(&call.attrs, |walker| {
                walker.mutate_statement(statement, false);
                walker.walk_macro_call(&call.mac);
            }),
            Stmt::Expr(expr, semicolon) => self.walk_with_attributes(get_expr_attributes(expr), |walker| {
                // Under a `cfg`, an expression that is not the last can still be the block's value.
                let is_unit = semicolon.is_none() && (is_unit || !is_last && get_expr_attributes(expr).is_empty());
                walker.mutate_statement(statement, is_unit);
                walker.walk_expr_without_attributes(expr, ExprContext { is_unit, ..ExprContext::default() });
            }),
        }
    }

    /// Treats `expr` as a statement, so that braces that a formatter adds around it change no fingerprint.
    pub(super) fn walk_expr_as_statement(&mut self, expr: &Expr, expr_context: ExprContext<'_>) {
        self.walk_in_statement(self.context.offsets.get_expr_range(expr), |walker| {
            walker.walk_expr(expr, expr_context)
        });
    }

    fn mutate_statement(&mut self, statement: &Stmt, is_unit: bool) {
        let skip = expressions::get_statement_expr(statement)
            .and_then(|expr| self.find_call_skip(expressions::strip_result_handling(expr)));
        self.walk_with_skip(skip, |walker| walker.mutate_node(&Node::Statement { statement, is_unit }));
    }

    fn walk_local(&mut self, local: &syn::Local) {
        let mut ty = Ty::Unknown;
        if let Some(init) = &local.init {
            let start = self.context.offsets.get_start(local.let_token.span);
            self.walk_with_anchor(start..self.context.offsets.get_start(init.eq_token.span), |walker| {
                let is_inferred = !matches!(local.pat, Pat::Type(_));
                walker.walk_expr(&init.expr, ExprContext { is_inferred, ..ExprContext::default() });
                init.diverge.iter().for_each(|(_, else_branch)| walker.walk_expr(else_branch, ExprContext::default()));
            });
            ty = self.context.infer_type(&init.expr);
        }
        self.context.locals.bind_pattern(
            &local.pat,
            Local { ty, is_deferred: local.init.is_none() },
            &self.context.scope,
        );
    }

    pub(super) fn bind_pattern(&mut self, pattern: &Pat) {
        self.context.locals.bind_pattern(pattern, Local::default(), &self.context.scope);
    }

    pub(super) fn walk_expr(&mut self, expr: &Expr, expr_context: ExprContext<'_>) {
        self.walk_with_attributes(get_expr_attributes(expr), |walker| {
            walker.walk_expr_without_attributes(expr, expr_context)
        });
    }

    /// The caller has applied the attributes of `expr`.
    fn walk_expr_without_attributes(&mut self, expr: &Expr, expr_context: ExprContext<'_>) {
        if matches!(expr, Expr::Path(path) if path.path.segments.len() == 1) {
            return;
        }
        let operand_context = ExprContext::for_operands(expr, expr_context);
        // The receiver of a skipped call is not one of its arguments.
        if let Expr::MethodCall(call) = expr {
            self.walk_expr(&call.receiver, operand_context);
        }
        if expressions::is_capacity_hint(expr) {
            return;
        }
        self.walk_with_skip(self.find_call_skip(expr), |walker| {
            walker.mutate_node(&Node::Expr(expr, expr_context));
            let scope_start = walker.context.locals.get_scope_start();
            walker.walk_with_error_flag(walker.concerns_error || expressions::is_error(expr), |walker| {
                walker.walk_operands(expr, expr_context, operand_context);
            });
            if expressions::has_own_scope(expr) {
                walker.context.locals.end_scope(scope_start);
            }
        });
    }

    fn find_call_skip(&self, expr: &Expr) -> Option<Skip> {
        let name = expressions::get_callee_name(expr).filter(|_| !self.skip_calls.is_empty())?;
        let path = expressions::get_callee_path(expr).map(|path| self.context.scope.convert_path(path).path.join("::"));
        let ends_path =
            |skipped: &str| path.as_ref().is_some_and(|path| format!("::{path}").ends_with(&format!("::{skipped}")));
        let skipped = self.skip_calls.iter().find(|skipped| name == skipped || ends_path(skipped))?;
        Some(Skip::from_reason(format!("calls to `{skipped}` are skipped in the settings")))
    }

    fn walk_operands(&mut self, expr: &Expr, expr_context: ExprContext<'_>, operand_context: ExprContext<'_>) {
        match expr {
            Expr::Lit(_) | Expr::Path(_) => {}
            Expr::Unary(_) if expressions::get_negated_number(expr).is_some() => {}
            Expr::MethodCall(call) => call.args.iter().for_each(|argument| self.walk_expr(argument, operand_context)),
            Expr::Macro(call) => self.walk_macro_call(&call.mac),
            Expr::Repeat(repeat) => self.walk_expr(&repeat.expr, operand_context),
            Expr::Block(syn::ExprBlock { block, label: None, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.walk_statements(&block.stmts, expr_context.is_unit);
            }
            Expr::Block(labeled_block) => self.walk_in_loop(&labeled_block.label, None, |walker| {
                walker.walk_statements(&labeled_block.block.stmts, false)
            }),
            Expr::If(if_expr) => self.walk_if(if_expr, expr_context),
            Expr::Match(match_expr) => self.walk_match(match_expr, expr_context, operand_context),
            Expr::Let(binding) => {
                self.walk_expr(&binding.expr, operand_context);
                self.bind_pattern(&binding.pat);
            }
            Expr::Loop(loop_expr) => {
                let may_end = expr_context.is_unit && self.context.frame.returns.is_unit()
                    || expressions::has_plain_break(loop_expr);
                self.walk_in_loop(&loop_expr.label, Some(may_end), |walker| {
                    walker.walk_statements(&loop_expr.body.stmts, true)
                });
            }
            Expr::While(while_loop) => {
                self.walk_condition(&while_loop.cond, ConditionKind::While, false);
                self.walk_loop_body(&while_loop.label, &while_loop.cond, &while_loop.body);
            }
            Expr::ForLoop(for_loop) => {
                self.walk_expr(&for_loop.expr, operand_context);
                self.bind_pattern(&for_loop.pat);
                self.walk_loop_body(&for_loop.label, &for_loop.expr, &for_loop.body);
            }
            Expr::Closure(closure) => {
                let is_declared = matches!(closure.output, syn::ReturnType::Type(..));
                let returns =
                    if is_declared { self.context.scope.convert_return_type(&closure.output) } else { Ty::Unknown };
                self.walk_in_frame(Frame { returns, ..Frame::default() }, |walker| {
                    closure.inputs.iter().for_each(|input| walker.bind_pattern(input));
                    walker.walk_expr_as_statement(&closure.body, operand_context);
                });
            }
            Expr::Async(future) => {
                self.walk_in_frame(Frame::default(), |walker| walker.walk_statements(&future.block.stmts, false))
            }
            Expr::Const(_) if self.macro_state.is_in_macro() => {}
            Expr::Const(constant) => {
                let frame =
                    Frame { is_const: true, is_initializer: true, data: DataKind::Compound, ..Frame::default() };
                self.walk_in_frame(frame, |walker| walker.walk_statements(&constant.block.stmts, false));
            }
            Expr::Struct(literal) => self.walk_struct_literal(literal, operand_context),
            Expr::Array(array) => {
                let outer = self.context.frame.data;
                self.context.frame.data = match outer {
                    DataKind::Code if array.elems.len() > MAX_MUTATED_LIST_LENGTH => DataKind::List,
                    DataKind::Compound => DataKind::Table,
                    data => data,
                };
                array.elems.iter().for_each(|element| self.walk_expr(element, operand_context));
                self.context.frame.data = outer;
            }
            // The left side of a destructuring assignment is a pattern.
            Expr::Assign(assign) if matches!(*assign.left, Expr::Struct(_)) => {
                self.walk_expr(&assign.right, operand_context)
            }
            _ => visit::visit_expr(&mut OperandVisitor { walker: self, expr_context: operand_context }, expr),
        }
    }

    fn walk_condition(&mut self, condition: &Expr, kind: ConditionKind, guards_error: bool) {
        self.walk_with_error_flag(guards_error, |walker| {
            walker.walk_with_skip(walker.find_call_skip(condition), |walker| {
                walker.mutate_node(&Node::Condition(condition, kind))
            });
            walker.walk_expr(condition, ExprContext::default());
        });
    }

    pub(super) fn walk_guard(&mut self, guard: &Expr, guards_error: bool) {
        self.walk_in_statement(self.context.offsets.get_expr_range(guard), |walker| {
            walker.walk_condition(guard, ConditionKind::Guard, guards_error)
        });
    }

    fn record_tie(&mut self, if_expr: &syn::ExprIf, following: &[Stmt]) {
        let condition = ties::find_tie(if_expr, following, &self.context);
        self.tie_sites.extend(condition.map(|condition| self.context.offsets.get_expr_range(condition)));
    }

    fn walk_if(&mut self, if_expr: &syn::ExprIf, expr_context: ExprContext<'_>) {
        self.record_tie(if_expr, &[]);
        let else_branch = if_expr.else_branch.as_ref().map(|(_, else_branch)| &**else_branch);
        let is_unit = expr_context.is_unit || else_branch.is_none();
        let guards_error =
            expressions::ends_in_error(&if_expr.then_branch) || else_branch.is_some_and(expressions::leads_to_error);
        self.walk_condition(&if_expr.cond, ConditionKind::If, guards_error);
        self.walk_with_anchor(self.context.offsets.get_expr_range(&if_expr.cond), |walker| {
            walker.walk_statements(&if_expr.then_branch.stmts, is_unit);
            else_branch.iter().for_each(|else_branch| {
                walker.walk_expr_as_statement(else_branch, ExprContext { is_unit, ..ExprContext::default() })
            });
        });
    }

    fn walk_match(
        &mut self,
        match_expr: &syn::ExprMatch,
        expr_context: ExprContext<'_>,
        operand_context: ExprContext<'_>,
    ) {
        self.walk_expr(&match_expr.expr, operand_context);
        let fallback = match_expr.arms.iter().position(expressions::is_catch_all);
        let values = match_expr.arms.iter().filter(|arm| !expressions::is_diverging(&arm.body)).count();
        for (index, arm) in match_expr.arms.iter().enumerate() {
            let scope_start = self.context.locals.get_scope_start();
            self.bind_pattern(&arm.pat);
            self.walk_with_attributes(&arm.attrs, |walker| {
                let fallback = fallback.filter(|&fallback| index < fallback).map(|fallback| &match_expr.arms[fallback]);
                let gives_type = values == 1 && expr_context.is_inferred && !expressions::is_diverging(&arm.body);
                walker.walk_in_statement(walker.context.offsets.get_arm_range(arm), |walker| {
                    walker.mutate_node(&Node::Arm { arm, fallback, gives_type })
                });
                walker.walk_with_anchor(walker.context.offsets.get_range(arm.pat.span()), |walker| {
                    arm.guard
                        .iter()
                        .for_each(|(_, guard)| walker.walk_guard(guard, expressions::leads_to_error(&arm.body)));
                    walker.walk_expr_as_statement(
                        &arm.body,
                        ExprContext { is_unit: expr_context.is_unit, ..operand_context },
                    );
                });
            });
            self.context.locals.end_scope(scope_start);
        }
    }

    fn walk_loop_body(&mut self, label: &Option<Label>, head: &Expr, body: &Block) {
        self.walk_with_anchor(self.context.offsets.get_expr_range(head), |walker| {
            walker.walk_in_loop(label, Some(true), |walker| walker.walk_statements(&body.stmts, true));
        });
    }

    /// `may_end` is `None` for a labelled block.
    fn walk_in_loop(&mut self, label: &Option<Label>, may_end: Option<bool>, walk: impl FnOnce(&mut Self)) {
        let label = label.as_ref().map(|label| label.name.clone());
        self.context.frame.loops.push(Loop { label, may_continue: may_end.is_some(), may_end: may_end == Some(true) });
        walk(self);
        self.context.frame.loops.pop();
    }

    fn walk_struct_literal(&mut self, literal: &syn::ExprStruct, operand_context: ExprContext<'_>) {
        for (field, comma) in literal.fields.pairs().map(syn::punctuated::Pair::into_tuple) {
            self.walk_with_attributes(&field.attrs, |walker| {
                walker.walk_in_statement(walker.context.offsets.get_field_range(field, comma), |walker| {
                    walker.mutate_node(&Node::Field { literal, field, comma })
                });
                walker.walk_with_anchor(walker.context.offsets.get_range(field.member.span()), |walker| {
                    walker.walk_expr_as_statement(&field.expr, operand_context)
                });
            });
        }
        literal.rest.iter().for_each(|base| self.walk_expr(base, operand_context));
    }
}

/// Passes the direct operands of an expression to the walker, skipping types and attributes.
struct OperandVisitor<'w, 'a, 'p> {
    walker: &'w mut Walker<'a>,
    expr_context: ExprContext<'p>,
}

impl Visit<'_> for OperandVisitor<'_, '_, '_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.walker.walk_expr(expr, self.expr_context);
    }

    fn visit_block(&mut self, block: &Block) {
        self.walker.walk_statements(&block.stmts, false);
    }

    fn visit_type(&mut self, _: &syn::Type) {}

    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}
