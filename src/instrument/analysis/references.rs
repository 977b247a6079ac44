//! Records references to `const fn`s, constants and statics, and the loops that the compiler may evaluate.

use proc_macro2::{Span, TokenStream};
use syn::Expr;
use syn::visit::Visit;

use super::analyzer::Analyzer;
use super::facts::{get_doc_text, parse_code_fence};
use super::loops::find_state_variables;
use crate::instrument::constants::{CalleeOrigin, EvaluationContext, Loop, Reference, ReferenceKind, Symbol};
use crate::instrument::site::ByteRange;
use crate::syntax::predicates::{self, PRIMITIVE_TYPES, get_last_segment, get_qualifier, is_listed};
use crate::syntax::tokens::{self, Token};
use crate::syntax::{expressions, macros};

/// The `const` functions of the standard library terminate for all arguments. These lists recognize calls of them.
const STANDARD_PATHS: &str = "std core alloc mem ptr slice str size_of align_of Duration Vec String Option Cell \
    RefCell UnsafeCell Mutex RwLock Once OnceLock OnceCell LazyLock MaybeUninit ManuallyDrop Ipv4Addr Ipv6Addr";
const STANDARD_TYPE_PREFIXES: &[&str] = &["Atomic", "NonZero"];
const STANDARD_METHODS: &str = "len get abs pow isqrt ilog2 ilog10 min max unwrap expect first last split_at \
    count_ones count_zeros div_ceil rem_euclid div_euclid next_power_of_two swap_bytes reverse_bits";
const STANDARD_METHOD_PREFIXES: &[&str] =
    &["as_", "is_", "to_", "checked_", "wrapping_", "saturating_", "overflowing_", "leading_", "trailing_", "rotate_"];
const STANDARD_MACROS: &str = "cfg concat stringify env option_env include_str include_bytes file line column \
    module_path todo unimplemented offset_of addr_of addr_of_mut";

impl Analyzer<'_> {
    fn get_evaluation_context(&self) -> EvaluationContext {
        let scope = &self.scope;
        match (scope.const_value, scope.const_function) {
            (Some(value), _) => EvaluationContext::Declaration(value),
            _ if !scope.is_run_time => EvaluationContext::Fixed,
            (_, Some(function)) if scope.closures.is_empty() => EvaluationContext::Declaration(function),
            _ => EvaluationContext::RunTime,
        }
    }

    fn add_reference(&mut self, symbol: Symbol, kind: ReferenceKind, context: EvaluationContext, name: ByteRange) {
        self.analysis.constants.references.push(Reference { symbol, kind, context, bytes: name.clone(), name });
    }

    fn add_path_reference(&mut self, path: &syn::Path, kind: ReferenceKind, context: EvaluationContext) {
        let (Some(first), Some(last)) = (path.segments.first(), path.segments.last()) else { return };
        let owner = match get_qualifier(path) {
            Some(qualifier) if qualifier == "Self" => self.scope.owner.clone(),
            qualifier => qualifier.filter(|qualifier| predicates::is_type_name(qualifier)),
        };
        let name = self.offsets.get_range(last.ident.span());
        let start = self.offsets.get_start(path.leading_colon.map_or(first.ident.span(), |colon| colon.spans[0]));
        let symbol = Symbol { owner, name: last.ident.to_string() };
        self.analysis.constants.references.push(Reference { symbol, kind, context, bytes: start..name.end, name });
    }

    /// Records compile-time code that may run loops of any crate.
    fn add_external_call(&mut self, span: Span, context: EvaluationContext) {
        let (symbol, kind) = (Symbol { owner: None, name: String::new() }, ReferenceKind::Call(CalleeOrigin::External));
        self.add_reference(symbol, kind, context, self.offsets.get_range(span));
    }

    fn find_callee_origin(&self, path: &syn::Path) -> CalleeOrigin {
        let root = path.segments[0].ident.to_string();
        if self.facts.module_names.contains(&root) || self.facts.type_is_generic.contains_key(&root) {
            CalleeOrigin::Local
        } else if is_listed(STANDARD_PATHS, &root)
            || is_listed(PRIMITIVE_TYPES, &root)
            || STANDARD_TYPE_PREFIXES.iter().any(|prefix| root.starts_with(prefix))
        {
            CalleeOrigin::StandardLibrary
        } else if path.segments.len() == 1 || is_listed("crate self super Self", &root) {
            CalleeOrigin::Local
        } else {
            CalleeOrigin::External
        }
    }

    pub fn record_expr_references(&mut self, expr: &Expr) {
        let context = self.get_evaluation_context();
        let is_const = context != EvaluationContext::RunTime;
        let place_operand = match expr {
            Expr::Reference(syn::ExprReference { expr, .. }) | Expr::Index(syn::ExprIndex { expr, .. }) => Some(expr),
            Expr::MethodCall(call) if call.method == "as_ptr" => Some(&call.receiver),
            _ => None,
        };
        if let Some(path @ Expr::Path(_)) = place_operand.map(|operand| expressions::strip_parentheses(operand)) {
            self.place_paths.insert(self.offsets.get_expr_range(path));
        }
        match expr {
            Expr::While(syn::ExprWhile { body, .. }) | Expr::Loop(syn::ExprLoop { body, .. }) if is_const => {
                let (bytes, body) = (self.offsets.get_expr_range(expr), self.offsets.get_block_range(body));
                let state_variables = find_state_variables(expr, &self.uninitialized_names);
                let is_run_time = self.scope.is_run_time;
                self.analysis.constants.loops.push(Loop { bytes, body, is_run_time, state_variables });
            }
            Expr::Call(call) if is_const && !predicates::is_constructor_call(call) => match &*call.func {
                Expr::Path(syn::ExprPath { path, qself: None, .. }) => {
                    self.add_path_reference(path, ReferenceKind::Call(self.find_callee_origin(path)), context);
                }
                _ => self.add_external_call(call.paren_token.span.open(), context),
            },
            Expr::MethodCall(call) if is_const => {
                let name = call.method.to_string();
                let is_standard = is_listed(STANDARD_METHODS, &name)
                    || STANDARD_METHOD_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
                let origin = if is_standard { CalleeOrigin::StandardLibrary } else { CalleeOrigin::Local };
                let is_self = matches!(&*call.receiver, Expr::Path(receiver) if receiver.path.is_ident("self"));
                let kind = if is_self { ReferenceKind::Call(origin) } else { ReferenceKind::MethodCall(origin) };
                let symbol = Symbol { owner: self.scope.owner.clone(), name };
                self.add_reference(symbol, kind, context, self.offsets.get_range(call.method.span()));
            }
            Expr::Path(syn::ExprPath { path, qself: None, .. })
                if self.facts.constant_names.contains(&get_last_segment(path)) =>
            {
                let is_place = self.place_paths.contains(&self.offsets.get_expr_range(expr));
                // A value that is selected at run time cannot be part of a promoted expression.
                let is_promoted = self.scope.is_run_time && self.scope.promoted_borrow.is_some() && !is_place;
                let context = if is_promoted { EvaluationContext::Fixed } else { context };
                let is_place = is_place && self.scope.is_run_time;
                self.add_path_reference(path, ReferenceKind::Value { is_place }, context);
            }
            _ => {}
        }
    }

    pub fn record_fixed_path(&mut self, path: &syn::Path) {
        if self.facts.constant_names.contains(&get_last_segment(path)) {
            self.add_path_reference(path, ReferenceKind::Value { is_place: false }, EvaluationContext::Fixed);
        }
    }

    /// The constants of a generic item may loop on a const argument.
    pub fn record_generic_argument(&mut self, argument: &syn::GenericArgument) {
        let is_constant = match argument {
            syn::GenericArgument::Type(syn::Type::Path(syn::TypePath { path, .. })) => {
                self.record_fixed_path(path);
                let name = get_last_segment(path);
                predicates::is_constant_name(&name) && (name.len() > 1 || self.facts.constant_names.contains(&name))
            }
            _ => matches!(argument, syn::GenericArgument::Const(_)),
        };
        if is_constant {
            let context = self.scope.const_value.map_or(EvaluationContext::Fixed, EvaluationContext::Declaration);
            self.add_external_call(syn::spanned::Spanned::span(argument), context);
        }
    }

    pub fn record_macro_references(&mut self, call: &syn::Macro) {
        self.record_unparsed_tokens(call.tokens.clone());
        let context = self.get_evaluation_context();
        if context != EvaluationContext::RunTime && !is_listed(STANDARD_MACROS, &macros::get_macro_name(call)) {
            self.add_external_call(call.bang_token.span, context);
        }
    }

    pub fn record_unparsed_tokens(&mut self, tokens: TokenStream) {
        for (name, span) in predicates::list_macro_identifiers(tokens) {
            self.record_unparsed_name(name, span);
        }
    }

    pub fn record_unparsed_name(&mut self, name: String, span: Span) {
        if self.facts.constant_names.contains(&name) {
            let (symbol, bytes) = (Symbol { owner: None, name }, self.offsets.get_range(span));
            self.add_reference(symbol, ReferenceKind::UnparsedValue, EvaluationContext::Fixed, bytes);
        }
    }

    /// Doctests are not instrumented, so the symbols that they need at compile time are pinned.
    pub fn record_doctest_references(&mut self, file: &syn::File) {
        struct DocCollector(Vec<String>);
        impl Visit<'_> for DocCollector {
            fn visit_attribute(&mut self, attribute: &syn::Attribute) {
                self.0.extend(get_doc_text(attribute));
            }
        }
        let mut collector = DocCollector(Vec::new());
        collector.visit_file(file);
        let mut open_fence = None;
        for line in collector.0.iter().flat_map(|text| text.lines()) {
            match (parse_code_fence(line), open_fence) {
                (Some(info_string), None) => open_fence = Some(info_string),
                (Some(_), Some(_)) => open_fence = None,
                (None, Some(info_string)) => self.record_doctest_line(line, info_string.contains("compile_fail")),
                (None, None) => {}
            }
        }
    }

    fn record_doctest_line(&mut self, line: &str, is_compile_fail: bool) {
        let tokens: Vec<Token<'_>> = tokens::tokenize_from(line, 0).collect();
        let get_text = |index: usize| tokens.get(index).map_or("", |token| token.text);
        let is_const_item = tokens.iter().any(|it| is_listed("const static", it.text)) && line.contains('=');
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == tokens::Kind::Word) {
            // A deferred symbol would keep a `compile_fail` doctest failing where the patch makes it compile.
            let kind = if is_compile_fail {
                ReferenceKind::CompileFailDoctest
            } else if self.facts.constant_names.contains(token.text) {
                ReferenceKind::UnparsedValue
            } else if is_const_item && get_text(index + 1) == "(" {
                ReferenceKind::Call(CalleeOrigin::Local)
            } else {
                continue;
            };
            let qualifier = (get_text(index.wrapping_sub(1)) == ":").then(|| get_text(index.wrapping_sub(3)));
            let owner = qualifier.filter(|qualifier| predicates::is_type_name(qualifier)).map(str::to_owned);
            self.add_reference(Symbol { owner, name: token.text.to_owned() }, kind, EvaluationContext::Fixed, 0..0);
        }
    }
}
