//! Selects the switch forms that are equivalent to a site's patches. The compiler decides which of them are valid.

use cargo_metadata::Edition;
use syn::spanned::Spanned;
use syn::{Expr, Stmt};

use super::analyzer::Analyzer;
use super::context::{Closure, ExprContext, Role};
use crate::instrument::site::{ByteRange, GuardKind, OperandBinding, Probe, ReturnKind, Site, SwitchForm};
use crate::model::mutant::{Change, Mutant, MutationOperator};
use crate::syntax::expressions::{has_let, is_diverging};
use crate::syntax::predicates::{self, contains_expression, creates_temporaries};
use crate::syntax::{macros, tokens};

/// The limit on the code that is copied for each literal of a table, or each call of a method chain.
const MAX_EXPRESSION_BYTES: usize = 400;
/// The limit on all copies of a struct literal together, one for each field.
const MAX_STRUCT_BYTES: usize = 64 << 10;
/// Methods that end a chain with a result whose type does not depend on the adapters before them.
const TERMINAL_METHODS: &str = "all any collect contains count ends_with eq find fold for_each is_empty is_none is_some \
    join last len max min next nth parse position product starts_with sum to_lowercase to_string to_uppercase";

impl Analyzer<'_> {
    /// Removes and returns the pending mutants at `bytes` that satisfy `predicate`, grouped by kind of change.
    fn take_mutants(&mut self, bytes: &ByteRange, predicate: fn(&Change) -> bool) -> Vec<Vec<usize>> {
        let Some(pending) = self.pending_mutants.get_mut(bytes) else { return Vec::new() };
        let get_kind = |mutant: usize| {
            let mutant = &self.mutants[mutant];
            (std::mem::discriminant(&mutant.change), mutant.operator == MutationOperator::Condition)
        };
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for mutant in pending.extract_if(.., |mutant| predicate(&self.mutants[*mutant].change)) {
            match groups.iter_mut().find(|group| get_kind(group[0]) == get_kind(mutant)) {
                Some(group) => group.push(mutant),
                None => groups.push(vec![mutant]),
            }
        }
        groups
    }

    pub fn add_site(&mut self, bytes: &ByteRange, mutants: Vec<usize>, forms: impl IntoIterator<Item = SwitchForm>) {
        let (mutant, scope, variables) = (&self.mutants[mutants[0]], &self.scope, &self.variables);
        let (mut forms, mut probe) = (Vec::from_iter(forms), scope.probe.clone());
        let is_statement = mutant.operator == MutationOperator::Statement;
        let removes_code = is_statement
            || matches!(mutant.change, Change::Value(_) | Change::DeleteArm | Change::DeleteField | Change::DeleteCall);
        // An inline switch keeps the removed code, and with it that code's captures and type constraints.
        if removes_code {
            if let Some(closure) = self.find_affected_closure(bytes) {
                probe = closure.probe.clone();
                forms.clear();
            } else if variables.changes_inference(bytes) {
                forms.clear();
            }
        }
        if scope.const_value.is_some() {
            forms = vec![SwitchForm::ConstVariant];
        } else if !scope.is_run_time {
            forms.clear();
        } else if let Some(borrow) = &scope.promoted_borrow {
            forms = Vec::from_iter(self.copy_range(borrow, false).filter(|_| borrow.len() <= MAX_EXPRESSION_BYTES));
        }
        let is_body = matches!(mutant.change, Change::Body(_));
        // Removed code may have moved a value that a `const fn` cannot drop.
        let needs_const_check = scope.const_function.is_some()
            && ((removes_code || is_body) && variables.has_droppable_binding()
                || mutants.iter().any(|&mutant| has_call_in_replacement(&self.mutants[mutant])));
        // An instantiation error that a `compile_fail` doctest expects would remain in the instrumented code.
        let needs_rebuild = self.facts.has_compile_fail_doctest
            && scope.is_generic
            && (!scope.is_run_time
                || (removes_code || is_body) && self.facts.has_generic_assertion && variables.instantiates_code(bytes));
        let adds_control_flow = is_statement
            || matches!(mutant.operator, MutationOperator::Loop | MutationOperator::Arm | MutationOperator::Field);
        self.analysis.sites.push(Site {
            bytes: bytes.clone(),
            mutants,
            forms,
            is_run_time: scope.is_run_time,
            declaration: scope.const_value.or(scope.const_function),
            function: scope.function,
            probe: probe.unwrap_or(Probe::FunctionEntry),
            adds_control_flow,
            needs_const_check,
            macro_name: self.macro_name.clone(),
            removes_metavariable: removes_code && self.macro_name.is_some() && self.has_metavariable(bytes),
            needs_rebuild,
        });
    }

    /// Returns the outermost closure that may capture less without the code at `removed`.
    pub fn find_affected_closure(&self, removed: &ByteRange) -> Option<&Closure> {
        let captures_fields = self.source.edition >= Edition::E2021;
        self.scope.closures.iter().find(|closure| self.variables.changes_captures(removed, closure, captures_fields))
    }

    fn has_metavariable(&self, bytes: &ByteRange) -> bool {
        let tokens = Vec::from_iter(tokens::tokenize_from(&self.source.text[..bytes.end], bytes.start));
        tokens.windows(2).any(|pair| pair[0].text == "$" && pair[1].text != "crate")
    }

    fn copy_range(&self, bytes: &ByteRange, is_unit: bool) -> Option<SwitchForm> {
        self.is_collapsible(bytes).then(|| SwitchForm::ExpressionCopy { bytes: bytes.clone(), is_unit })
    }

    fn copy_expression(&self, expr: &Expr, context: &ExprContext, is_unit: bool) -> Option<SwitchForm> {
        self.copy_range(&self.offsets.get_expr_range(expr), is_unit).filter(|_| can_move_into_arm(expr, context))
    }

    /// Returns `None` inside a closure.
    fn get_return_kind(&self) -> Option<ReturnKind> {
        let function = self.scope.function.filter(|_| self.scope.closures.is_empty())?;
        Some(self.analysis.functions[function].return_kind)
    }

    fn is_concrete_return(&self, context: &ExprContext) -> bool {
        context.role == Role::Returned && self.get_return_kind() == Some(ReturnKind::Concrete)
    }

    pub fn has_expected_type(&self, context: &ExprContext) -> bool {
        context.role == Role::ExpectedType || self.is_concrete_return(context)
    }

    pub fn add_body_sites(&mut self, body: &syn::Block) {
        let bytes = self.offsets.get_block_range(body);
        for mutants in self.take_mutants(&bytes, |change| matches!(change, Change::Body(_))) {
            let form = (self.get_return_kind() != Some(ReturnKind::Opaque)).then_some(SwitchForm::Body);
            self.add_site(&bytes, mutants, form);
        }
    }

    pub fn add_statement_sites(&mut self, statement: &Stmt, context: &ExprContext) {
        let bytes = self.offsets.get_statement_range(statement);
        for mutants in self.take_mutants(&bytes, |change| *change == Change::DeleteStatement) {
            let start = match statement {
                Stmt::Expr(expr, _) if !is_diverging(expr) && can_move_into_arm(expr, context) => {
                    Some(self.offsets.get_expr_range(expr).start)
                }
                Stmt::Local(local) if matches!(local.pat, syn::Pat::Wild(_)) => {
                    Some(self.offsets.get_start(local.let_token.span))
                }
                // Any other macro may declare a variable or an item.
                Stmt::Macro(call)
                    if matches!(macros::parse_contents(&call.mac), Some(macros::Contents::Arguments(_))) =>
                {
                    Some(self.offsets.get_start(call.mac.path.span()))
                }
                _ => None,
            };
            self.add_site(&bytes, mutants, start.map(|start| SwitchForm::Statement { start }));
        }
    }

    pub fn add_arm_sites(&mut self, arm: &syn::Arm, has_expected_type: bool) {
        let bytes = self.offsets.get_arm_range(arm);
        for mutants in self.take_mutants(&bytes, |change| *change == Change::DeleteArm) {
            let arrow = self.offsets.get_start(arm.fat_arrow_token.spans[0]);
            let (guard, kind) = match &arm.guard {
                None => (arrow..arrow, GuardKind::Absent),
                Some((keyword, guard)) => {
                    let kind = if has_let(guard) { GuardKind::LetChain } else { GuardKind::Boolean };
                    (self.offsets.get_end(keyword.span)..arrow, kind)
                }
            };
            let keeps_type = has_expected_type || !self.variables.determines_parent_type(&bytes);
            self.add_site(&bytes, mutants, keeps_type.then_some(SwitchForm::Arm { guard, kind }));
        }
    }

    pub fn add_expr_sites(&mut self, expr: &Expr, context: &ExprContext) {
        let bytes = self.offsets.get_expr_range(expr);
        if let Expr::Struct(literal) = expr {
            for pair in literal.fields.pairs() {
                let field = self.offsets.get_field_range(pair.value(), pair.punct().copied());
                for mutants in self.take_mutants(&field, |change| *change == Change::DeleteField) {
                    let is_small = literal.fields.len() * bytes.len() <= MAX_STRUCT_BYTES;
                    let keeps_type = self.has_expected_type(context) || self.variables.is_resolved(&bytes);
                    let form = self.copy_expression(expr, context, false).filter(|_| is_small && keeps_type);
                    self.add_site(&field, mutants, form);
                }
            }
        }
        self.add_chain_sites(expr, context, &bytes);
        if let Expr::Binary(binary) = expr
            && predicates::is_lazy_operator(&binary.op)
            && !context.is_temporary_scope
        {
            // Without the operator, the temporaries of the other operand live longer.
            for (deleted, kept) in [(&binary.left, &binary.right), (&binary.right, &binary.left)] {
                let deleted = self.offsets.get_expr_range(deleted);
                if creates_temporaries(kept) {
                    for mutants in self.take_mutants(&deleted, |change| matches!(change, Change::Value(_))) {
                        self.add_site(&deleted, mutants, None);
                    }
                }
            }
        }
        let is_expression_change = |change: &Change| {
            matches!(change, Change::Operator(_) | Change::Method(_) | Change::Value(_) | Change::DeleteUnary)
                || matches!(change, Change::Swap(_) | Change::IgnoreError)
        };
        for mutants in self.take_mutants(&bytes, is_expression_change) {
            let mutant = &self.mutants[mutants[0]];
            let is_condition = matches!(mutant.operator, MutationOperator::Condition | MutationOperator::Operand)
                && context.is_temporary_scope;
            let forms = match (&mutant.change, expr) {
                _ if has_let(expr) => Vec::new(),
                (Change::Value(_), _) if is_condition => vec![SwitchForm::Condition],
                (Change::Value(_), _) => Vec::from_iter(self.select_value_form(expr, context)),
                (Change::DeleteUnary, _) if predicates::is_literal(expr) => {
                    Vec::from_iter(self.copy_range(context.literal_parent.as_ref().unwrap_or(&bytes), false))
                }
                (Change::DeleteUnary, Expr::Unary(unary)) => {
                    vec![SwitchForm::Unary { operator: self.offsets.get_range(unary.op.span()) }]
                }
                (Change::Operator(_), Expr::Binary(binary)) => self.select_binary_forms(expr, binary, context),
                (Change::Operator(_), Expr::Range(range)) => self.select_range_forms(range, context),
                (Change::Method(_), Expr::MethodCall(call)) => self.select_method_forms(expr, call, context),
                (Change::Swap(_), _) if mutants.len() * bytes.len() <= MAX_STRUCT_BYTES => {
                    Vec::from_iter(self.copy_expression(expr, context, false))
                }
                (Change::IgnoreError, Expr::Try(try_expr)) => {
                    vec![SwitchForm::Try { operator: self.offsets.get_range(try_expr.question_token.span) }]
                }
                _ => Vec::new(),
            };
            self.add_site(&bytes, mutants, forms);
        }
    }

    /// Deleting a call can change the type of each later call in its chain. So the copied expression extends to a later call
    /// whose type stays the same, and without one the mutant takes a function copy.
    fn add_chain_sites(&mut self, expr: &Expr, context: &ExprContext, bytes: &ByteRange) {
        let Expr::MethodCall(last_call) = expr else { return };
        let is_terminal = predicates::is_listed(TERMINAL_METHODS, &last_call.method.to_string());
        let can_copy = bytes.len() <= MAX_EXPRESSION_BYTES && (is_terminal || self.has_expected_type(context));
        let mut link = expr;
        while let Expr::MethodCall(call) = link {
            let is_last = std::ptr::eq(link, expr);
            let call_bytes =
                self.offsets.get_start(call.dot_token.span)..self.offsets.get_end(call.paren_token.span.close());
            for mutants in self.take_mutants(&(bytes.start..call_bytes.end), |change| *change == Change::DeleteCall) {
                // Without an expected type, one arm could be coerced to the type of the other.
                let keeps_type = can_copy && (!is_last || self.has_expected_type(context));
                let form = self.copy_expression(expr, context, false).filter(|_| keeps_type);
                self.add_site(&call_bytes, mutants, form);
            }
            if !can_copy {
                break;
            }
            link = &call.receiver;
        }
    }

    fn select_value_form(&self, expr: &Expr, context: &ExprContext) -> Option<SwitchForm> {
        match &context.literal_parent {
            Some(parent) if predicates::is_literal(expr) => self.copy_range(parent, false),
            _ => can_move_into_arm(expr, context)
                .then(|| SwitchForm::Value { has_expected_type: self.is_concrete_return(context) }),
        }
    }

    fn select_binary_forms(&self, expr: &Expr, binary: &syn::ExprBinary, context: &ExprContext) -> Vec<SwitchForm> {
        use OperandBinding::{Copy, Move, SharedBorrow};
        let operator = self.offsets.get_range(binary.op.span());
        let is_right_resolved = self.variables.is_resolved(&self.offsets.get_expr_range(&binary.right));
        let create_form =
            |left, right| SwitchForm::Binary { operator: operator.clone(), left, right, is_right_resolved };
        if predicates::is_lazy_operator(&binary.op) {
            vec![SwitchForm::Logic { operator }]
        } else if predicates::is_comparison_operator(&binary.op) {
            // A primitive is read before the right operand is evaluated, and unsafe code can modify it meanwhile.
            let has_effects = |expr: &Expr| matches!(expr, Expr::Call(_) | Expr::MethodCall(_) | Expr::Assign(_));
            let may_be_modified = self.scope.is_unsafe
                && predicates::is_place_expression(&binary.left)
                && contains_expression(&binary.right, has_effects);
            let borrowing = (!may_be_modified).then(|| create_form(SharedBorrow, SharedBorrow));
            borrowing.into_iter().chain([create_form(Copy, SharedBorrow), create_form(Copy, Copy)]).collect()
        } else if predicates::is_compound_assignment(&binary.op) {
            // Primitives evaluate the right operand first and other types the left. Only a copy is right for both.
            Vec::from_iter(self.copy_expression(expr, context, true))
        } else {
            vec![create_form(Move, Move)]
        }
    }

    fn select_range_forms(&self, range: &syn::ExprRange, context: &ExprContext) -> Vec<SwitchForm> {
        let operator = self.offsets.get_range(range.limits.span());
        match &context.role {
            _ if range.end.is_none() => Vec::new(),
            Role::Iterated if range.start.is_some() => vec![SwitchForm::IteratedRange { operator }],
            Role::Index(borrow) => {
                let copy = borrow.as_ref().and_then(|borrow| self.copy_range(borrow, false));
                let index = (!self.facts.has_range_index_impl).then_some(SwitchForm::IndexRange { operator });
                copy.into_iter().chain(index).collect()
            }
            _ => Vec::new(),
        }
    }

    fn select_method_forms(&self, expr: &Expr, call: &syn::ExprMethodCall, context: &ExprContext) -> Vec<SwitchForm> {
        let receiver = self.offsets.get_expr_range(&call.receiver);
        let binding = match call.method.to_string().as_str() {
            "any" | "all" => OperandBinding::MutableBorrow,
            "min" | "max" if call.args.is_empty() => OperandBinding::Iterator,
            "min" | "max" => OperandBinding::Copy,
            name if name.ends_with("_add") || name.ends_with("_sub") => OperandBinding::Copy,
            _ => OperandBinding::SharedBorrow,
        };
        let can_move_arguments = context.is_temporary_scope || !call.args.iter().any(creates_temporaries);
        let method = (can_move_arguments
            && self.is_collapsible(&(receiver.end..self.offsets.get_expr_range(expr).end)))
        .then_some(SwitchForm::Method { receiver_end: receiver.end, binding });
        let copy = self.copy_expression(expr, context, false);
        let may_exit = contains_expression(&call.receiver, |expr| matches!(expr, Expr::Try(_) | Expr::Await(_)));
        let forms = if receiver.len() <= MAX_EXPRESSION_BYTES && !may_exit { [copy, method] } else { [method, copy] };
        forms.into_iter().flatten().collect()
    }
}

/// A `match` arm drops its temporaries at its end, which must not be earlier than `expr` drops them.
fn can_move_into_arm(expr: &Expr, context: &ExprContext) -> bool {
    context.is_temporary_scope || !creates_temporaries(expr)
}

/// Whether the replacement of `mutant` may call a function that is not `const`.
fn has_call_in_replacement(mutant: &Mutant) -> bool {
    let (Change::Body(value) | Change::Value(value)) = &mutant.change else {
        return matches!(mutant.change, Change::Method(_));
    };
    let is_call = |expr: &Expr| match expr {
        Expr::Call(call) => !predicates::is_constructor_call(call),
        _ => matches!(expr, Expr::MethodCall(_) | Expr::Macro(_)),
    };
    syn::parse_str(value).is_ok_and(|expr| contains_expression(&expr, is_call))
}
