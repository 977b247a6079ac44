//! Traverses a file and tracks the context of each node.

use cargo_metadata::Edition;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt};

use super::analyzer::Analyzer;
use super::context::{Closure, ExprContext, Role, Scope};
use super::facts::has_generic_parameters;
use crate::instrument::site::{ByteRange, Probe};
use crate::syntax::expressions::{has_let, strip_parentheses};
use crate::syntax::macros;
use crate::syntax::predicates::{self, is_listed};

/// Their arguments contain no mutants, but may refer to constants.
const ASSERTION_MACROS: &str =
    "assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne panic unreachable eprintln";

/// Methods that behave the same on the runtime's range type as on `Range` and `RangeInclusive`.
const RANGE_METHODS: &str = "all any chain collect contains count cycle enumerate filter filter_map find find_map \
    flat_map fold for_each into_iter map map_while max_by max_by_key min_by min_by_key position product rev scan skip \
    skip_while step_by sum take take_while try_fold try_for_each zip";

impl Analyzer<'_> {
    fn visit_at_compile_time(&mut self, visit: impl FnOnce(&mut Self)) {
        self.with_scope(|scope| scope.is_run_time = false, visit);
    }

    fn with_probe(&mut self, probe: Probe, visit: impl FnOnce(&mut Self)) {
        let outer_probe = self.scope.probe.clone();
        if self.scope.is_run_time && self.scope.promoted_borrow.is_none() {
            self.scope.probe = Some(probe);
        }
        visit(self);
        self.scope.probe = outer_probe;
    }

    /// Visits an expression that is a temporary scope and is evaluated conditionally.
    fn visit_branch(&mut self, expr: &Expr, role: Role) {
        self.set_context(expr, ExprContext::new_temporary_scope(role));
        if has_let(expr) {
            return self.visit_expr(expr);
        }
        self.with_probe(Probe::AroundExpression(self.offsets.get_expr_range(expr)), |this| this.visit_expr(expr));
    }

    pub fn visit_block_in(&mut self, block: &syn::Block, mut context: ExprContext) {
        if let Some(Stmt::Expr(tail, None)) = block.stmts.last() {
            let has_locals = block.stmts.iter().any(|statement| matches!(statement, Stmt::Local(_) | Stmt::Macro(_)));
            context.is_temporary_scope &= !has_locals;
            context.is_temporary_scope |= self.source.edition >= Edition::E2024;
            context.role = get_branch_role(&context);
            self.set_context(tail, context);
        }
        block.stmts.iter().for_each(|statement| self.visit_stmt(statement));
    }

    fn visit_closure_body(&mut self, bytes: ByteRange, is_move: bool, visit: impl FnOnce(&mut Self)) {
        let enter_closure = |scope: &mut Scope| {
            scope.closures.push(Closure { bytes, is_move, probe: scope.probe.clone() });
            (scope.is_run_time, scope.const_value) = (true, None);
        };
        self.with_scope(enter_closure, visit);
    }

    fn set_child_contexts(&mut self, expr: &Expr, context: &ExprContext) {
        let inherited = ExprContext { is_temporary_scope: context.is_temporary_scope, ..ExprContext::default() };
        let get_bytes = || self.offsets.get_expr_range(expr);
        match expr {
            Expr::Paren(inner) => self.set_context(&inner.expr, context.clone()),
            Expr::Cast(cast) => {
                self.set_context(&cast.expr, ExprContext { literal_parent: Some(get_bytes()), ..inherited });
            }
            Expr::Unary(unary) if !matches!(unary.op, syn::UnOp::Deref(_)) => {
                let is_negative = matches!(unary.op, syn::UnOp::Neg(_)) && predicates::is_literal(expr);
                let literal_parent = context.literal_parent.clone().or(is_negative.then(get_bytes));
                self.set_context(&unary.expr, ExprContext { literal_parent, ..inherited });
            }
            Expr::Call(call) if predicates::is_constructor_call(call) => {
                call.args.last().into_iter().for_each(|last| self.set_context(last, inherited.clone()));
            }
            Expr::Return(syn::ExprReturn { expr: Some(value), .. }) => {
                self.set_context(value, ExprContext::new_temporary_scope(Role::Returned));
            }
            Expr::ForLoop(for_loop) => self.set_context(&for_loop.expr, ExprContext::with_role(Role::Iterated)),
            Expr::MethodCall(call) if is_listed(RANGE_METHODS, &call.method.to_string()) => {
                self.set_context(&call.receiver, ExprContext::with_role(Role::Iterated));
            }
            Expr::Reference(borrow) => {
                self.set_context(&borrow.expr, ExprContext::with_role(Role::Borrowed(get_bytes())));
            }
            Expr::Index(index) if matches!(strip_parentheses(&index.index), Expr::Range(_)) => {
                let borrow = match &context.role {
                    Role::Borrowed(bytes) if !predicates::creates_temporaries(expr) => Some(bytes.clone()),
                    _ => None,
                };
                self.set_context(&index.index, ExprContext::with_role(Role::Index(borrow)));
            }
            _ => {}
        }
    }

    fn visit_children(&mut self, expr: &Expr, context: ExprContext) {
        let branch_role = get_branch_role(&context);
        match expr {
            Expr::If(conditional) => {
                self.visit_branch(&conditional.cond, Role::Other);
                self.visit_block_in(&conditional.then_branch, ExprContext::new_temporary_scope(branch_role.clone()));
                if let Some((_, else_branch)) = &conditional.else_branch {
                    self.set_context(else_branch, ExprContext::new_temporary_scope(branch_role));
                    self.visit_expr(else_branch);
                }
            }
            Expr::While(while_loop) => {
                self.visit_branch(&while_loop.cond, Role::Other);
                self.visit_block(&while_loop.body);
            }
            Expr::Binary(binary) if predicates::is_lazy_operator(&binary.op) => {
                self.set_context(&binary.left, ExprContext::new_temporary_scope(Role::Other));
                self.visit_expr(&binary.left);
                self.visit_branch(&binary.right, Role::Other);
            }
            Expr::Match(match_expr) => {
                self.visit_expr(&match_expr.expr);
                for arm in &match_expr.arms {
                    self.add_arm_sites(arm, self.has_expected_type(&context));
                    self.visit_pat(&arm.pat);
                    arm.guard.iter().for_each(|(_, guard)| self.visit_branch(guard, Role::Other));
                    self.visit_branch(&arm.body, branch_role.clone());
                }
            }
            Expr::Block(inner) => self.visit_block_in(&inner.block, context),
            Expr::Unsafe(inner) => {
                self.with_scope(|scope| scope.is_unsafe = true, |this| this.visit_block_in(&inner.block, context));
            }
            Expr::Closure(closure) => {
                self.visit_closure_body(self.offsets.get_expr_range(expr), closure.capture.is_some(), |this| {
                    closure.inputs.iter().for_each(|input| this.visit_pat(input));
                    this.visit_branch(&closure.body, Role::Other);
                });
            }
            Expr::Async(inner) => {
                self.visit_closure_body(self.offsets.get_expr_range(expr), inner.capture.is_some(), |this| {
                    this.visit_block_in(&inner.block, ExprContext::new_temporary_scope(Role::Other));
                });
            }
            Expr::Repeat(repeat) => {
                self.visit_expr(&repeat.expr);
                self.visit_at_compile_time(|this| this.visit_expr(&repeat.len));
            }
            Expr::Const(inner) => self.visit_at_compile_time(|this| this.visit_block(&inner.block)),
            _ => visit::visit_expr(self, expr),
        }
    }
}

fn get_branch_role(parent: &ExprContext) -> Role {
    if parent.role == Role::ExpectedType { Role::ExpectedType } else { Role::Other }
}

/// Whether `expr` borrows a constant expression, explicitly or through its receiver.
fn is_promoted_borrow(expr: &Expr) -> bool {
    match expr {
        Expr::Reference(borrow) => borrow.mutability.is_none() && predicates::is_promotable(&borrow.expr),
        Expr::MethodCall(call) => {
            let borrows_receiver = matches!(&*call.receiver, Expr::Array(_) | Expr::Repeat(_))
                || call.method.to_string().starts_with("as_");
            borrows_receiver && call.args.is_empty() && predicates::is_promotable(&call.receiver)
        }
        _ => false,
    }
}

impl Visit<'_> for Analyzer<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let context = self.pending_contexts.remove(&(expr as *const Expr)).unwrap_or_default();
        self.record_expr_references(expr);
        self.add_expr_sites(expr, &context);
        self.set_child_contexts(expr, &context);
        if self.scope.promoted_borrow.is_none() && is_promoted_borrow(expr) {
            let bytes = self.offsets.get_expr_range(expr);
            self.with_scope(|scope| scope.promoted_borrow = Some(bytes), |this| this.visit_children(expr, context));
        } else {
            self.visit_children(expr, context);
        }
    }

    /// Only reached for the body of a loop and for a `const` block.
    fn visit_block(&mut self, block: &syn::Block) {
        self.visit_block_in(block, ExprContext::new_temporary_scope(Role::ExpectedType));
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        let mut context = ExprContext::new_temporary_scope(Role::ExpectedType);
        match statement {
            Stmt::Item(item) => return self.visit_item(item),
            Stmt::Local(syn::Local { pat, init: Some(init), .. }) => {
                let is_inferred = |ty: &syn::Type| matches!(ty, syn::Type::Infer(_));
                let is_annotated =
                    matches!(pat, syn::Pat::Type(it) if !predicates::contains_type(&it.ty, &is_inferred));
                let role = if is_annotated { Role::ExpectedType } else { Role::Other };
                self.set_context(&init.expr, ExprContext::new_temporary_scope(role));
            }
            Stmt::Local(local) => {
                let names = predicates::list_macro_identifiers(quote::ToTokens::to_token_stream(&local.pat));
                self.uninitialized_names.extend(names.into_iter().map(|(name, _)| name));
            }
            // The enclosing block has already set the context of its tail expression.
            Stmt::Expr(expr, _) => context = self.pending_contexts.entry(expr).or_insert(context).clone(),
            Stmt::Macro(_) => {}
        }
        self.with_probe(Probe::BeforeStatement(self.offsets.get_statement_range(statement)), |this| {
            this.add_statement_sites(statement, &context);
            visit::visit_stmt(this, statement);
        });
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = macros::get_macro_name(call);
        let parse_arguments = || call.parse_body_with(Punctuated::<Expr, syn::Token![,]>::parse_terminated);
        match macros::parse_contents(call) {
            Some(macros::Contents::Matches { value, pattern, guard }) => {
                self.visit_expr(&value);
                self.visit_pat(&pattern);
                guard.iter().for_each(|guard| self.visit_branch(guard, Role::Other));
            }
            Some(macros::Contents::Branches(branches)) if is_listed("thread_local lazy_static", &name) => {
                for statement in branches.iter().flat_map(|branch| &branch.statements) {
                    let Stmt::Item(syn::Item::Static(item)) = statement else { continue };
                    self.set_context(&item.expr, ExprContext::new_temporary_scope(Role::ExpectedType));
                    let scope = Scope { is_run_time: true, function: self.scope.function, ..Scope::default() };
                    self.with_scope(|inner| *inner = scope, |this| this.visit_expr(&item.expr));
                }
            }
            Some(contents) => contents.visit_with(self),
            None => match is_listed(ASSERTION_MACROS, &name).then(parse_arguments) {
                Some(Ok(arguments)) => arguments.iter().for_each(|argument| self.visit_expr(argument)),
                _ => {
                    self.record_macro_references(call);
                    self.visit_macro_arguments(call);
                }
            },
        }
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        let Some(name) = item.ident.as_ref().filter(|_| self.macro_name.is_none()) else {
            return visit::visit_item_macro(self, item);
        };
        self.record_macro_references(&item.mac);
        self.record_unanalyzed_calls(name, item);
        self.visit_transcribers(name, &item.mac);
    }

    fn visit_item(&mut self, item: &syn::Item) {
        let mut scope =
            Scope { function: self.scope.function, const_function: self.scope.const_function, ..Scope::default() };
        scope.is_generic = matches!(item, syn::Item::Trait(_));
        if let syn::Item::Impl(block) = item {
            scope.is_generic = has_generic_parameters(&block.generics);
            scope.owner = Some(match &*block.self_ty {
                syn::Type::Path(path) => predicates::get_last_segment(&path.path),
                _ => String::new(),
            });
        }
        self.with_scope(|inner| *inner = scope, |this| visit::visit_item(this, item));
    }

    fn visit_file(&mut self, file: &syn::File) {
        self.record_doctest_references(file);
        visit::visit_file(self, file);
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.visit_function(&item.attrs, &item.vis, &item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.visit_function(&item.attrs, &item.vis, &item.sig, &item.block);
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        match &item.default {
            Some(body) => self.visit_function(&item.attrs, &syn::Visibility::Inherited, &item.sig, body),
            None => self.visit_signature(&item.sig),
        }
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        let header = (&item.vis, item.const_token.span, &item.ident);
        self.visit_value(&item.attrs, header, &item.ty, &item.expr, item.semi_token, false);
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        if item.mutability != syn::StaticMutability::None {
            return visit::visit_item_static(self, item);
        }
        let header = (&item.vis, item.static_token.span, &item.ident);
        self.visit_value(&item.attrs, header, &item.ty, &item.expr, item.semi_token, true);
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        self.visit_type(&block.self_ty);
        for item in &block.items {
            match item {
                // A trait fixes the types of its constants, so they cannot be deferred.
                syn::ImplItem::Const(item) if block.trait_.is_none() => {
                    let header = (&item.vis, item.const_token.span, &item.ident);
                    self.visit_value(&item.attrs, header, &item.ty, &item.expr, item.semi_token, false);
                }
                _ => self.visit_impl_item(item),
            }
        }
    }

    fn visit_use_name(&mut self, leaf: &syn::UseName) {
        self.analysis.constants.imports.push(self.offsets.get_range(leaf.ident.span()));
    }

    fn visit_use_rename(&mut self, leaf: &syn::UseRename) {
        // If this names a macro, its calls have another name.
        self.analysis.constraining_macros.insert(leaf.ident.to_string());
        self.record_unparsed_name(leaf.ident.to_string(), leaf.ident.span());
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        if let syn::Meta::List(list) = &attribute.meta {
            self.record_unparsed_tokens(list.tokens.clone());
        }
    }

    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        for name in predicates::list_format_captures(&literal.value()) {
            self.record_unparsed_name(name.to_owned(), literal.span());
        }
    }

    fn visit_pat(&mut self, pattern: &syn::Pat) {
        match pattern {
            syn::Pat::Ident(binding) => self.record_unparsed_name(binding.ident.to_string(), binding.ident.span()),
            syn::Pat::Path(path) => self.record_fixed_path(&path.path),
            _ => {}
        }
        self.visit_at_compile_time(|this| visit::visit_pat(this, pattern));
    }

    fn visit_type(&mut self, ty: &syn::Type) {
        self.visit_at_compile_time(|this| visit::visit_type(this, ty));
    }

    fn visit_generic_argument(&mut self, argument: &syn::GenericArgument) {
        self.record_generic_argument(argument);
        self.visit_at_compile_time(|this| visit::visit_generic_argument(this, argument));
    }
}
