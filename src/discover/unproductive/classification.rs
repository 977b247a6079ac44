//! Finds the roles of code that show whether its survivors are worth a test. A role is no proof, so it skips no mutant.

use std::ops::Range;

use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, ExprBinary, ExprIf, Macro, Pat, Stmt};

use crate::discover::types::Catalog;
use crate::model::mutant::{Mutant, MutationOperator, SiteRole};
use crate::syntax::expressions::{self, strip_parentheses};
use crate::syntax::predicates::{self, PRIMITIVE_TYPES};
use crate::syntax::{Offsets, Parsed, macros};

/// In the order of a pre-order walk, so an inner range follows the one that contains it.
pub struct SiteRoles(Vec<(Range<usize>, SiteRole)>);

impl SiteRoles {
    pub fn from_file(parsed: &Parsed, catalog: &Catalog<'_>) -> Self {
        let mut finder = RoleFinder { offsets: &parsed.offsets, catalog, unequal_pairs: Vec::new(), roles: Vec::new() };
        finder.visit_file(&parsed.file);
        Self(finder.roles)
    }

    pub fn find_role(&self, mutant: &Mutant) -> Option<SiteRole> {
        let site = &mutant.site;
        let is_match = |(bytes, role): &&(Range<usize>, SiteRole)| match role {
            SiteRole::UnequalOperands => bytes == site && mutant.operator == MutationOperator::Boundary,
            SiteRole::Result => bytes == site,
            _ => bytes.start <= site.start && site.end <= bytes.end,
        };
        self.0.iter().rfind(is_match).map(|(_, role)| *role)
    }
}

struct RoleFinder<'a> {
    offsets: &'a Offsets,
    catalog: &'a Catalog<'a>,
    /// The operands that the enclosing code has found to be unequal.
    unequal_pairs: Vec<[Expr; 2]>,
    roles: Vec<(Range<usize>, SiteRole)>,
}

impl RoleFinder<'_> {
    fn add_expr(&mut self, expr: &Expr, role: SiteRole) {
        self.roles.push((self.offsets.get_expr_range(expr), role));
    }

    /// Visits code that runs only if `condition` has the given `value`.
    fn visit_branch(&mut self, condition: &Expr, value: bool, visit: impl FnOnce(&mut Self)) {
        let outer_count = self.unequal_pairs.len();
        collect_unequal_pairs(condition, value, &mut self.unequal_pairs);
        visit(self);
        self.unequal_pairs.truncate(outer_count);
    }

    fn add_buffer(&mut self, fill_value: &Expr, length: &Expr) {
        if expressions::parse_integer_literal(fill_value).is_some() {
            self.add_expr(fill_value, SiteRole::Placeholder);
        }
        self.add_expr(length, SiteRole::BufferLength);
    }

    fn add_constant(&mut self, ty: &syn::Type, value: &Expr) {
        let is_numeric =
            |name: String| name.starts_with(['i', 'u', 'f']) && predicates::is_listed(PRIMITIVE_TYPES, &name);
        if matches!(ty, syn::Type::Path(path) if is_numeric(predicates::get_last_segment(&path.path))) {
            self.add_expr(value, SiteRole::NumericConstant);
        }
    }

    fn add_block_result(&mut self, block: &Block) {
        if let Some(Stmt::Expr(tail, None)) = block.stmts.last() {
            self.add_result(tail);
        }
    }

    /// Adds `expr`, which its function returns, and the parts of it whose values it preserves.
    fn add_result(&mut self, expr: &Expr) {
        self.add_expr(expr, SiteRole::Result);
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Cast(syn::ExprCast { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. }) => self.add_result(expr),
            Expr::Binary(ExprBinary { left, op: BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_), right, .. }) => {
                [left, right].into_iter().for_each(|operand| self.add_result(operand));
            }
            Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.add_block_result(block);
            }
            Expr::If(if_expr) => {
                self.add_block_result(&if_expr.then_branch);
                if_expr.else_branch.iter().for_each(|(_, branch)| self.add_result(branch));
            }
            Expr::Match(match_expr) => match_expr.arms.iter().for_each(|arm| self.add_result(&arm.body)),
            Expr::Call(call) if predicates::is_constructor_call(call) => {
                call.args.iter().for_each(|it| self.add_result(it))
            }
            Expr::Tuple(tuple) => tuple.elems.iter().for_each(|element| self.add_result(element)),
            Expr::Struct(literal) => literal.fields.iter().for_each(|field| self.add_result(&field.expr)),
            _ => {}
        }
    }

    fn is_panic_call(&self, expr: &Expr) -> bool {
        let is_listed = |name: String| name.contains("panic") && self.catalog.never_returns(&name);
        expressions::calls_any(expr, &["expect"])
            || expressions::get_callee_name(expr).is_some_and(|name| is_listed(name.to_string()))
    }
}

impl Visit<'_> for RoleFinder<'_> {
    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if function.sig.ident == "hash" && function.sig.inputs.len() == 2 && !function.sig.generics.params.is_empty() {
            self.roles.push((self.offsets.get_block_range(&function.block), SiteRole::Hashing));
        }
        self.add_block_result(&function.block);
        visit::visit_impl_item_fn(self, function);
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        self.add_constant(&item.ty, &item.expr);
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        self.add_constant(&item.ty, &item.expr);
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.add_block_result(&function.block);
        visit::visit_item_fn(self, function);
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        function.default.iter().for_each(|body| self.add_block_result(body));
        visit::visit_trait_item_fn(self, function);
    }

    fn visit_block(&mut self, block: &Block) {
        let outer_count = self.unequal_pairs.len();
        for (index, statement) in block.stmts.iter().enumerate() {
            match statement {
                Stmt::Local(local) => {
                    let value = find_placeholder(local, &block.stmts[index + 1..]);
                    value.into_iter().for_each(|value| self.add_expr(value, SiteRole::Placeholder));
                }
                Stmt::Expr(Expr::Call(call), _) if is_early_drop(call) => {
                    self.roles.push((self.offsets.get_statement_range(statement), SiteRole::EarlyDrop));
                }
                _ => {}
            }
            self.visit_stmt(statement);
            if let Stmt::Expr(Expr::If(guard), _) = statement
                && get_last_expr(&guard.then_branch).is_some_and(expressions::is_diverging)
            {
                collect_unequal_pairs(&guard.cond, false, &mut self.unequal_pairs);
            }
        }
        self.unequal_pairs.truncate(outer_count);
    }

    fn visit_expr_if(&mut self, if_expr: &ExprIf) {
        if let Some(role) = classify_condition(if_expr) {
            self.add_expr(&if_expr.cond, role);
        }
        self.visit_expr(&if_expr.cond);
        self.visit_branch(&if_expr.cond, true, |finder| finder.visit_block(&if_expr.then_branch));
        if let Some((_, else_branch)) = &if_expr.else_branch {
            self.visit_branch(&if_expr.cond, false, |finder| finder.visit_expr(else_branch));
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        let argument_role = match expr {
            Expr::Binary(ExprBinary { left, right, .. }) => {
                let is_same_pair = |[first, second]: &[Expr; 2]| {
                    (first, second) == (&**left, &**right) || (second, first) == (&**left, &**right)
                };
                if self.unequal_pairs.iter().any(is_same_pair) {
                    self.add_expr(expr, SiteRole::UnequalOperands);
                }
                None
            }
            Expr::Return(exit) => {
                exit.expr.iter().for_each(|value| self.add_result(value));
                None
            }
            Expr::Repeat(array) => {
                self.add_buffer(&array.expr, &array.len);
                None
            }
            Expr::MethodCall(call) if call.method == "collect" => {
                if let Expr::Range(syn::ExprRange { end: Some(end), .. }) = strip_parentheses(&call.receiver) {
                    self.add_expr(end, SiteRole::BufferLength);
                }
                None
            }
            _ if expressions::is_capacity_hint(expr) => Some(SiteRole::Capacity),
            _ => self.is_panic_call(expr).then_some(SiteRole::PanicMessage),
        };
        if let (
            Some(role),
            Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. }),
        ) = (argument_role, expr)
        {
            args.iter().for_each(|argument| self.add_expr(argument, role));
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &Macro) {
        match macros::get_macro_name(call).as_str() {
            "panic" | "unreachable" => {
                self.roles.push((self.offsets.get_range(call.delimiter.span().join()), SiteRole::PanicMessage));
            }
            "vec" => {
                let parser = |input: syn::parse::ParseStream<'_>| {
                    Ok((input.parse()?, input.parse::<syn::Token![;]>()?, input.parse()?))
                };
                call.parse_body_with(parser).iter().for_each(|(value, _, length)| self.add_buffer(value, length));
            }
            _ => {}
        }
    }
}

fn classify_condition(if_expr: &ExprIf) -> Option<SiteRole> {
    let else_block = if_expr.else_branch.as_ref().and_then(|(_, branch)| match &**branch {
        Expr::Block(inner) => Some(&inner.block),
        _ => None,
    });
    let is_capacity_statement = |it| expressions::get_statement_expr(it).is_some_and(expressions::is_capacity_hint);
    let statements = &if_expr.then_branch.stmts;
    if std::iter::once(&if_expr.then_branch).chain(else_block).any(is_impossible_branch) {
        Some(SiteRole::InvariantCheck)
    } else if if_expr.else_branch.is_none() && !statements.is_empty() && statements.iter().all(is_capacity_statement) {
        Some(SiteRole::Capacity)
    } else {
        let exit = get_last_expr(&if_expr.then_branch)?;
        (matches!(exit, Expr::Return(_) | Expr::Continue(_) | Expr::Break(_)) && !expressions::leads_to_error(exit))
            .then_some(SiteRole::EarlyExit)
    }
}

fn get_last_expr(block: &Block) -> Option<&Expr> {
    expressions::get_statement_expr(block.stmts.last()?)
}

/// Whether `block` states that it cannot run, or ends the process for a lack of resources.
fn is_impossible_branch(block: &Block) -> bool {
    match block.stmts.last() {
        Some(Stmt::Macro(syn::StmtMacro { mac, .. }) | Stmt::Expr(Expr::Macro(syn::ExprMacro { mac, .. }), _)) => {
            macros::get_macro_name(mac) == "unreachable"
        }
        Some(Stmt::Expr(call @ Expr::Call(_), _)) => {
            expressions::calls_any(call, &["unreachable_unchecked", "handle_alloc_error", "abort"])
        }
        _ => false,
    }
}

fn is_early_drop(call: &syn::ExprCall) -> bool {
    let is_drop =
        matches!(&*call.func, Expr::Path(path) if path.path.segments.last().is_some_and(|it| it.ident == "drop"));
    is_drop && matches!(call.args.first(), Some(Expr::Path(_)))
}

/// Adds the operands that are unequal if `condition` has the given `value`.
fn collect_unequal_pairs(condition: &Expr, value: bool, pairs: &mut Vec<[Expr; 2]>) {
    let Expr::Binary(ExprBinary { left, op, right, .. }) = strip_parentheses(condition) else { return };
    match (op, value) {
        (BinOp::Ne(_), true) | (BinOp::Eq(_), false) => pairs.push([(**left).clone(), (**right).clone()]),
        (BinOp::And(_), true) | (BinOp::Or(_), false) => {
            [left, right].into_iter().for_each(|operand| collect_unequal_pairs(operand, value, pairs));
        }
        _ => {}
    }
}

/// The number with which `local` initializes a variable that the `following` statements assign, and never update.
fn find_placeholder<'a>(local: &'a syn::Local, following: &[Stmt]) -> Option<&'a Expr> {
    struct Assignments<'a> {
        variable: &'a syn::Ident,
        is_assigned: bool,
        is_updated: bool,
    }
    impl Visit<'_> for Assignments<'_> {
        fn visit_expr(&mut self, expr: &Expr) {
            let is_variable = |it: &Expr| matches!(it, Expr::Path(path) if path.path.is_ident(self.variable));
            match expr {
                Expr::Assign(assignment) if is_variable(&assignment.left) => {
                    self.is_assigned = true;
                    return self.visit_expr(&assignment.right);
                }
                Expr::Binary(binary) if is_variable(&binary.left) => {
                    self.is_updated |= predicates::is_compound_assignment(&binary.op);
                }
                _ => {}
            }
            visit::visit_expr(self, expr);
        }
    }
    let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
    let (Pat::Ident(syn::PatIdent { ident, mutability: Some(_), .. }), Some(init)) = (pattern, &local.init) else {
        return None;
    };
    if expressions::parse_integer_literal(&init.expr).is_none() && expressions::get_negated_number(&init.expr).is_none()
    {
        return None;
    }
    let mut assignments = Assignments { variable: ident, is_assigned: false, is_updated: false };
    following.iter().for_each(|statement| assignments.visit_stmt(statement));
    (assignments.is_assigned && !assignments.is_updated).then_some(&init.expr)
}
