//! Approximates type inference in one function, to find the code that a type may be inferred from.
//!
//! An unrecognized expression is assumed to constrain its variables, which costs a function copy.

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Lit, Pat, Stmt};

use super::bindings::{BindingResolver, get_annotation_state};
use super::facts::Facts;
use super::variables::TypeState::{self, Numeric, Partial, Resolved, Unknown};
use super::variables::{Effect, Variables};
use crate::instrument::site::ByteRange;
use crate::syntax::expressions::{is_catch_all, is_diverging};
use crate::syntax::predicates::{self, get_last_segment, get_qualifier, is_listed};
use crate::syntax::{Offsets, get_expr_attributes, macros};

// The lists below describe the standard library.
const NON_GENERIC_TYPES: &str = "Self String PathBuf Path OsString Duration Instant SystemTime Command File Ordering";
/// Functions and methods whose result type is at least partly inferred from its use.
const INFERRED_RESULTS: &str = "new default with_capacity with_hasher uninit zeroed null null_mut channel \
    sync_channel empty into try_into parse collect sum product unzip partition transmute cast";
/// Functions whose result type follows from their arguments.
const FORWARDING_FUNCTIONS: &str = "from min max take replace once repeat";
const WRAPPER_TYPES: &str = "Box Rc Arc Cell RefCell Mutex RwLock BufReader BufWriter Cursor";
const FIXED_RESULT_METHODS: &str =
    "len count contains contains_key starts_with ends_with any all position rposition to_string capacity join";
/// Methods whose result type follows from the receiver and the results of closure arguments.
const RECEIVER_METHODS: &str = "clone cloned copied iter iter_mut into_iter chars bytes lines char_indices next peek \
    peekable first last get get_mut pop take skip rev enumerate map filter filter_map flat_map find and_then chain \
    min max abs pow lock borrow borrow_mut keys values entry remove replace split splitn split_at split_once trim \
    strip_prefix strip_suffix unwrap_or unwrap_or_else unwrap_or_default or_insert or_insert_with or_default chunks \
    windows drain step_by parent file_name path";
const RECEIVER_METHOD_PREFIXES: &[&str] = &["as_", "to_", "checked_", "wrapping_", "saturating_", "trim_"];
/// Methods that only require the receiver to be a `Result` or an `Option`, and not its contents to be known.
const UNWRAPPING_METHODS: &str = "unwrap expect ok ok_or ok_or_else map_err context with_context";
/// Methods whose result type also follows from their other arguments.
const COMBINING_METHODS: &str = "fold try_fold scan zip map_or then_some and";
/// Methods whose arguments are elements of the receiver.
const INSERTING_METHODS: &str = "push push_back push_front insert extend extend_from_slice";
/// Methods whose arguments do not determine the element type of the receiver.
const QUERYING_METHODS: &str = "reserve truncate contains_key get get_mut remove entry swap drain split_off nth";

pub fn analyze_variables(
    offsets: &Offsets,
    facts: &Facts,
    signature: &syn::Signature,
    body: &syn::Block,
    has_concrete_result: bool,
) -> Variables {
    let resolver = BindingResolver { offsets, variables: Variables::default(), scope: Vec::new() };
    let mut inference = Inference { resolver, facts, has_concrete_result, child_state: Resolved };
    for input in &signature.inputs {
        match input {
            syn::FnArg::Receiver(receiver) => {
                let may_need_drop = !predicates::is_dropless_type(&receiver.ty);
                inference.resolver.add_binding("self".to_owned(), receiver.self_token.span, Resolved, may_need_drop);
            }
            syn::FnArg::Typed(typed) => {
                inference.resolver.bind_pattern(&typed.pat, Resolved, !predicates::is_dropless_type(&typed.ty));
            }
        }
    }
    inference.infer_block(body);
    if let (true, Some(Stmt::Expr(tail, None))) = (has_concrete_result, body.stmts.last()) {
        inference.resolver.set_effect(tail, Effect::Resolves);
    }
    inference.resolver.variables
}

struct Inference<'a> {
    resolver: BindingResolver<'a>,
    facts: &'a Facts,
    /// A `return` at this point has a declared type.
    has_concrete_result: bool,
    /// The maximum state of the children that the `Visit` implementation has seen.
    child_state: TypeState,
}

/// The state of a value that contains a value in `state`.
fn wrap_state(state: TypeState) -> TypeState {
    if state == Numeric { Partial } else { state }
}

impl Inference<'_> {
    fn get_range(&self, expr: &Expr) -> ByteRange {
        self.resolver.offsets.get_expr_range(expr)
    }

    fn with_scope(&mut self, infer: impl FnOnce(&mut Self) -> TypeState) -> TypeState {
        let depth = self.resolver.scope.len();
        let state = infer(self);
        self.resolver.scope.truncate(depth);
        state
    }

    fn infer_block(&mut self, block: &syn::Block) -> TypeState {
        self.with_scope(|this| block.stmts.iter().fold(Resolved, |_, statement| this.infer_statement(statement)))
    }

    fn infer_statement(&mut self, statement: &Stmt) -> TypeState {
        match statement {
            Stmt::Local(local) => {
                let Some(init) = &local.init else {
                    self.resolver.bind_pattern(&local.pat, Partial, true);
                    return Resolved;
                };
                let state = self.infer_expr(&init.expr);
                init.diverge.iter().for_each(|(_, block)| _ = self.infer_expr(block));
                if matches!(&local.pat, Pat::Type(typed) if get_annotation_state(&typed.ty) == Resolved) {
                    self.resolver.set_effect(&init.expr, Effect::Resolves);
                }
                let is_dropless = predicates::is_literal(&init.expr) || matches!(*init.expr, Expr::Reference(_));
                self.resolver.bind_pattern(&local.pat, state, !is_dropless);
            }
            // The statement may not be compiled, so it resolves nothing.
            Stmt::Expr(expr, _) if !get_expr_attributes(expr).is_empty() => {
                self.record_tokens(quote::ToTokens::to_token_stream(expr), Effect::Depends);
                return Unknown;
            }
            Stmt::Expr(expr, None) => return self.infer_expr(expr),
            Stmt::Expr(expr, Some(_)) => _ = self.infer_expr(expr),
            Stmt::Macro(call) => _ = self.infer_macro(&call.mac),
            Stmt::Item(_) => {}
        }
        Resolved
    }

    fn infer_expr(&mut self, expr: &Expr) -> TypeState {
        if matches!(expr, Expr::Call(_) | Expr::MethodCall(_) | Expr::Const(_) | Expr::Macro(_))
            || matches!(expr, Expr::Path(path) if path.qself.is_some() || path.path.segments.len() > 1)
        {
            let start = self.get_range(expr).start;
            self.resolver.variables.instantiation_offsets.push(start);
        }
        let state = self.compute_state(expr);
        if state >= Numeric {
            let bytes = self.get_range(expr);
            self.resolver.variables.unresolved_expressions.insert(bytes);
        }
        state
    }

    fn infer_children(&mut self, expr: &Expr) -> TypeState {
        let outer_state = std::mem::take(&mut self.child_state);
        visit::visit_expr(self, expr);
        std::mem::replace(&mut self.child_state, outer_state)
    }

    fn compute_state(&mut self, expr: &Expr) -> TypeState {
        match expr {
            Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) if number.suffix().is_empty() => Numeric,
            Expr::Lit(syn::ExprLit { lit: Lit::Float(number), .. }) if number.suffix().is_empty() => Numeric,
            Expr::Path(path) if get_last_segment(&path.path) == "None" => Partial,
            Expr::Path(path) => {
                let name = path.path.get_ident();
                name.and_then(|it| self.resolver.record_use(&it.to_string(), it.span(), Effect::Depends))
                    .unwrap_or(Resolved)
            }
            Expr::Field(field) => {
                let state = self.infer_expr(&field.base);
                if let Some(found) = self.resolver.find_use(&field.base) {
                    found.fields.push(quote::ToTokens::to_token_stream(&field.member).to_string());
                }
                self.resolver.require_known_type(&field.base, state)
            }
            Expr::Index(index) => {
                let state = self.infer_expr(&index.expr);
                self.resolver.mark_borrowed(&index.expr);
                if self.infer_expr(&index.index) == Numeric {
                    self.resolver.set_effect(&index.index, Effect::Resolves);
                }
                self.resolver.require_known_type(&index.expr, state)
            }
            Expr::Reference(borrow) => {
                let state = self.infer_expr(&borrow.expr);
                self.resolver.mark_borrowed(&borrow.expr);
                state
            }
            Expr::Cast(cast) => {
                self.infer_expr(&cast.expr);
                get_annotation_state(&cast.ty)
            }
            Expr::Binary(binary) => self.infer_binary(binary),
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), .. }) => {
                self.infer_expr(start).min(self.infer_expr(end))
            }
            Expr::Assign(assignment) => {
                let (left, right) = (self.infer_expr(&assignment.left), self.infer_expr(&assignment.right));
                self.resolver.mark_borrowed(&assignment.left);
                self.unify_operands((&assignment.left, left), (&assignment.right, right), Effect::Resolves);
                Resolved
            }
            Expr::Array(array) if array.elems.is_empty() => Partial,
            Expr::Repeat(repeat) => wrap_state(self.infer_expr(&repeat.expr)),
            Expr::Array(_) | Expr::Tuple(_) => wrap_state(self.infer_children(expr)),
            Expr::Call(call) => self.infer_call(call),
            Expr::MethodCall(call) => self.infer_method_call(call),
            Expr::Macro(call) => self.infer_macro(&call.mac),
            Expr::Struct(literal) => {
                let state = wrap_state(self.infer_children(expr));
                if !self.is_non_generic(&literal.path) {
                    return if literal.rest.is_some() { Partial } else { state };
                }
                literal.fields.iter().for_each(|field| self.resolver.set_effect(&field.expr, Effect::Resolves));
                Resolved
            }
            Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.infer_block(block)
            }
            Expr::Let(binding) => {
                let state = self.infer_expr(&binding.expr);
                self.resolver.bind_pattern(&binding.pat, state, true);
                Resolved
            }
            Expr::If(conditional) => {
                let state = self.with_scope(|this| {
                    this.infer_expr(&conditional.cond);
                    this.infer_block(&conditional.then_branch)
                });
                // A branch that diverges does not determine the type.
                let has_value =
                    matches!(conditional.then_branch.stmts.last(), Some(Stmt::Expr(it, None)) if !is_diverging(it));
                match conditional
                    .else_branch
                    .as_ref()
                    .map(|(_, branch)| (self.infer_expr(branch), is_diverging(branch)))
                {
                    Some((else_state, false)) if has_value => state.min(else_state),
                    other => state.max(other.map_or(Resolved, |(else_state, _)| else_state)),
                }
            }
            Expr::While(while_loop) => self.with_scope(|this| {
                this.infer_expr(&while_loop.cond);
                this.infer_block(&while_loop.body)
            }),
            Expr::ForLoop(for_loop) => self.with_scope(|this| {
                let state = this.infer_expr(&for_loop.expr);
                let state = this.resolver.require_known_type(&for_loop.expr, state);
                this.resolver.bind_pattern(&for_loop.pat, state, true);
                this.infer_block(&for_loop.body)
            }),
            Expr::Loop(_) => self.infer_children(expr).max(Partial),
            Expr::Match(match_expr) => self.infer_match(match_expr),
            Expr::Closure(closure) => {
                let has_untyped_input = closure.inputs.iter().any(|input| !matches!(input, Pat::Type(_)));
                self.infer_closure(closure, Partial).max(if has_untyped_input { Partial } else { Resolved })
            }
            Expr::Async(inner) => {
                let outer = std::mem::replace(&mut self.has_concrete_result, false);
                let state = self.infer_block(&inner.block);
                self.has_concrete_result = outer;
                wrap_state(state)
            }
            Expr::Return(syn::ExprReturn { expr: Some(value), .. }) if self.has_concrete_result => {
                self.infer_expr(value);
                self.resolver.set_effect(value, Effect::Resolves);
                Resolved
            }
            Expr::Return(syn::ExprReturn { expr: Some(value), .. })
            | Expr::Break(syn::ExprBreak { expr: Some(value), .. }) => {
                if self.infer_expr(value) != Numeric {
                    let bytes = self.get_range(value);
                    self.resolver.variables.type_sources.push(bytes);
                }
                Resolved
            }
            _ => self.infer_children(expr),
        }
    }

    /// Records the constraint that `left` and `right` have the same type. Each has `effect` if the other is known.
    fn unify_operands(&mut self, left: (&Expr, TypeState), right: (&Expr, TypeState), effect: Effect) {
        for ((expr, state), (other_expr, other_state)) in [(left, right), (right, left)] {
            if other_state == Resolved || other_state == Unknown && state > Unknown {
                self.resolver.set_effect(expr, effect);
            } else if predicates::is_literal(other_expr) {
                self.resolver.set_effect(expr, if state == Numeric { Effect::None } else { Effect::Constrains });
            }
        }
    }

    fn infer_binary(&mut self, binary: &syn::ExprBinary) -> TypeState {
        let (left, right) = (self.infer_expr(&binary.left), self.infer_expr(&binary.right));
        let is_statement_or_test =
            predicates::is_compound_assignment(&binary.op) || predicates::is_comparison_operator(&binary.op);
        if is_statement_or_test {
            self.resolver.mark_borrowed(&binary.left);
        }
        if predicates::is_comparison_operator(&binary.op) {
            self.resolver.mark_borrowed(&binary.right);
        }
        match binary.op {
            BinOp::And(_) | BinOp::Or(_) | BinOp::ShlAssign(_) | BinOp::ShrAssign(_) => Resolved,
            BinOp::Shl(_) | BinOp::Shr(_) => left,
            _ => {
                // The type of an arithmetic result flows on, so only an operand that is resolved has a known effect.
                if is_statement_or_test || left.min(right) == Resolved {
                    self.unify_operands((&binary.left, left), (&binary.right, right), Effect::ResolvesNumber);
                }
                if is_statement_or_test { Resolved } else { left.min(right) }
            }
        }
    }

    fn infer_match(&mut self, match_expr: &syn::ExprMatch) -> TypeState {
        let scrutinee = self.infer_expr(&match_expr.expr);
        let refutable_count = match_expr.arms.iter().filter(|arm| !is_catch_all(arm)).count();
        let mut results = Vec::new();
        for arm in &match_expr.arms {
            let bytes = self.resolver.offsets.get_arm_range(arm);
            let is_untyped =
                matches!(&arm.pat, Pat::Lit(syn::ExprLit { lit: Lit::Int(it), .. }) if it.suffix().is_empty());
            if scrutinee == Numeric && !is_untyped
                || scrutinee == Partial
                || scrutinee == Unknown && refutable_count == 1
            {
                self.resolver.variables.type_sources.push(bytes.clone());
            }
            let state = self.with_scope(|this| {
                this.resolver.bind_pattern(&arm.pat, scrutinee, true);
                arm.guard.iter().for_each(|(_, guard)| _ = this.infer_expr(guard));
                this.infer_expr(&arm.body)
            });
            results.extend((!is_diverging(&arm.body)).then_some((bytes, state)));
        }
        let resolved_count = results.iter().filter(|(_, state)| *state <= Unknown).count();
        let numeric_count = results.iter().filter(|(_, state)| *state == Numeric).count();
        let determines_type = |state| match state {
            Resolved | Unknown => resolved_count == 1,
            Numeric => resolved_count == 0 && numeric_count == 1,
            Partial => resolved_count == 0,
        };
        let typed_arms = results.iter().filter(|(_, state)| determines_type(*state)).map(|(bytes, _)| bytes.clone());
        self.resolver.variables.typed_arms.extend(typed_arms);
        results.iter().map(|(_, state)| *state).min().unwrap_or(Resolved)
    }

    /// Returns the state of the closure's result.
    fn infer_closure(&mut self, closure: &syn::ExprClosure, input_state: TypeState) -> TypeState {
        let has_return_type = closure.output != syn::ReturnType::Default;
        let outer = std::mem::replace(&mut self.has_concrete_result, has_return_type);
        let state = self.with_scope(|this| {
            closure.inputs.iter().for_each(|input| this.resolver.bind_pattern(input, input_state, true));
            this.infer_expr(&closure.body)
        });
        self.has_concrete_result = outer;
        if has_return_type { Resolved } else { wrap_state(state) }
    }

    /// Returns the maximum states of the closure results and of the other arguments. With `is_combining`, the
    /// parameters of a closure also depend on the arguments before it.
    fn infer_arguments(
        &mut self,
        arguments: &Punctuated<Expr, syn::Token![,]>,
        input_state: TypeState,
        is_combining: bool,
    ) -> (TypeState, TypeState) {
        arguments.iter().fold((Resolved, Resolved), |(closures, others), argument| match argument {
            Expr::Closure(closure) => {
                let input_state = if is_combining { input_state.max(others) } else { input_state };
                (closures.max(self.infer_closure(closure, input_state)), others)
            }
            _ => (closures, others.max(self.infer_expr(argument))),
        })
    }

    /// Whether `path` is, or is qualified by, a type without inferred parameters.
    fn is_non_generic(&self, path: &syn::Path) -> bool {
        path.segments.iter().any(|segment| {
            let name = segment.ident.to_string();
            self.facts.type_is_generic.get(&name).map_or_else(
                || is_listed(NON_GENERIC_TYPES, &name) || is_listed(predicates::PRIMITIVE_TYPES, &name),
                |is_generic| !is_generic,
            )
        })
    }

    fn infer_call(&mut self, call: &syn::ExprCall) -> TypeState {
        let callee = self.infer_expr(&call.func);
        let is_local = self.resolver.find_use(&call.func).is_some();
        let (closures, others) = self.infer_arguments(&call.args, Unknown, true);
        let arguments = wrap_state(closures.max(others));
        let (Expr::Path(syn::ExprPath { path, .. }), false) = (&*call.func, is_local) else {
            return callee.max(Unknown);
        };
        let (name, is_non_generic) = (get_last_segment(path), self.is_non_generic(path));
        let qualifier = get_qualifier(path).filter(|qualifier| predicates::is_type_name(qualifier));
        let is_own =
            qualifier.as_ref().is_none_or(|it| it == "Self" || self.facts.type_is_generic.get(it) == Some(&false));
        let is_external =
            path.segments.len() > 1 && is_listed("std core mem mpsc", &path.segments[0].ident.to_string());
        let signature = self.facts.signatures.get(&name).filter(|_| is_own && !is_external);
        let is_constructor = predicates::is_constructor_call(call);
        if signature.is_some_and(|it| !it.has_generic_input) || is_constructor && is_non_generic {
            call.args.iter().for_each(|argument| self.resolver.set_effect(argument, Effect::Resolves));
        }
        match (signature, qualifier) {
            _ if path.segments.iter().any(|segment| has_explicit_arguments(&segment.arguments)) => Resolved,
            _ if is_listed("Ok Err", &name) => Partial,
            (Some(signature), _) if signature.has_inferred_output => Partial,
            (Some(signature), _) if signature.has_generic_output => arguments,
            (Some(_), _) => Resolved,
            _ if is_non_generic => Resolved,
            _ if is_constructor || is_listed(FORWARDING_FUNCTIONS, &name) => arguments,
            (_, Some(owner)) if name == "new" && is_listed(WRAPPER_TYPES, &owner) => arguments,
            (_, Some(owner)) if self.facts.type_is_generic.contains_key(&owner) => Partial,
            _ if is_listed(INFERRED_RESULTS, &name) => Partial,
            _ => Unknown,
        }
    }

    fn infer_method_call(&mut self, call: &syn::ExprMethodCall) -> TypeState {
        let (name, state) = (call.method.to_string(), self.infer_expr(&call.receiver));
        let receiver = self.resolver.require_known_type(&call.receiver, state);
        let signature = self.facts.signatures.get(&name);
        let consumes_receiver = signature.is_some_and(|it| it.consumes_receiver)
            || name.starts_with("into")
            || is_listed("unwrap expect map and_then join send", &name);
        if !consumes_receiver {
            self.resolver.mark_borrowed(&call.receiver);
        }
        let is_combining = is_listed(COMBINING_METHODS, &name);
        let (closures, others) = self.infer_arguments(&call.args, receiver, is_combining);
        let has_closure = call.args.iter().any(|argument| matches!(argument, Expr::Closure(_)));
        let receiver_effect = match (call.args.is_empty(), has_closure || is_listed(QUERYING_METHODS, &name)) {
            (true, _) if is_listed("len is_empty clear", &name) => Effect::None,
            (false, false) if others <= Unknown && receiver == Partial => Effect::Resolves,
            (false, false) if is_listed(INSERTING_METHODS, &name) => Effect::Constrains,
            _ => Effect::Depends,
        };
        if matches!(*call.receiver, Expr::Path(_)) {
            self.resolver.set_effect(&call.receiver, receiver_effect);
        }
        let is_self = matches!(&*call.receiver, Expr::Path(it) if it.path.is_ident("self"));
        if is_self && signature.is_some_and(|it| !it.has_generic_input)
            || receiver == Resolved && name.starts_with("push")
        {
            call.args.iter().for_each(|argument| self.resolver.set_effect(argument, Effect::Resolves));
        }
        match signature {
            _ if call.turbofish.as_ref().is_some_and(has_explicit_types) => Resolved,
            _ if is_listed(FIXED_RESULT_METHODS, &name) || name.starts_with("is_") => Resolved,
            _ if is_listed(UNWRAPPING_METHODS, &name) => state,
            _ if is_combining => receiver.max(closures).max(others),
            Some(signature) if signature.has_inferred_output => Partial,
            _ if call.turbofish.is_some() && name == "collect" => wrap_state(receiver),
            _ if is_listed(INFERRED_RESULTS, &name) && !is_self => Partial,
            Some(signature) if signature.has_generic_output => receiver.max(closures).max(wrap_state(others)),
            Some(_) => receiver,
            _ if is_listed(RECEIVER_METHODS, &name)
                || RECEIVER_METHOD_PREFIXES.iter().any(|it| name.starts_with(it)) =>
            {
                receiver.max(closures)
            }
            None => receiver.max(closures).max(Unknown),
        }
    }

    fn record_tokens(&mut self, tokens: proc_macro2::TokenStream, effect: Effect) {
        for (name, span) in predicates::list_macro_identifiers(tokens) {
            self.resolver.record_use(&name, span, effect);
        }
    }

    fn infer_macro(&mut self, call: &syn::Macro) -> TypeState {
        let Some(macros::Contents::Arguments(arguments)) = macros::parse_contents(call) else {
            self.record_tokens(call.tokens.clone(), Effect::Depends);
            return if macros::get_macro_name(call) == "matches" { Resolved } else { Unknown };
        };
        let name = macros::get_macro_name(call);
        let is_format = is_listed("format format_args write writeln print println", &name);
        let mut states = Vec::new();
        for argument in &arguments {
            states.push(self.infer_expr(argument));
            if let (true, Expr::Lit(literal)) = (is_format, argument) {
                self.record_tokens(quote::ToTokens::to_token_stream(literal), Effect::Constrains);
            } else if is_format {
                self.resolver.mark_borrowed(argument);
            }
        }
        // The last argument of `vec![element; length]` does not determine the type, so the first one is used.
        if is_format { Resolved } else { states.first().map_or(Partial, |&state| wrap_state(state)) }
    }
}

fn has_explicit_types(arguments: &syn::AngleBracketedGenericArguments) -> bool {
    arguments.args.iter().all(|it| !matches!(it, syn::GenericArgument::Type(ty) if get_annotation_state(ty) == Partial))
}

fn has_explicit_arguments(arguments: &syn::PathArguments) -> bool {
    matches!(arguments, syn::PathArguments::AngleBracketed(arguments) if has_explicit_types(arguments))
}

impl Visit<'_> for Inference<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let state = self.infer_expr(expr);
        self.child_state = self.child_state.max(state);
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let state = self.infer_block(block);
        self.child_state = self.child_state.max(state);
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}
