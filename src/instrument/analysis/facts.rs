//! Facts about all sources together, collected before any file is analyzed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use camino::Utf8PathBuf;
use rayon::prelude::*;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt, Type};

use crate::model::mutant::Source;
use crate::syntax::predicates::{self, contains_type, get_last_segment, get_qualifier};
use crate::syntax::{self, Offsets, macros};

#[derive(Default)]
pub struct Facts {
    pub module_names: HashSet<String>,
    /// The names of constants and statics outside functions.
    pub constant_names: HashSet<String>,
    /// By the name of a declared type: whether any type of that name has type parameters.
    pub type_is_generic: HashMap<String, bool>,
    /// By name, merged over all functions of that name.
    pub signatures: HashMap<String, Signature>,
    /// Some function or macro reads the line number of its call site.
    pub observes_lines: bool,
    /// By file: the offsets of `line!` calls, and of doctests inside functions.
    pub line_dependent_offsets: HashMap<Utf8PathBuf, Vec<usize>>,
    /// Some type implements indexing by a range.
    pub has_range_index_impl: bool,
    pub has_compile_fail_doctest: bool,
    /// Some generic function evaluates a constant that may fail for some generic arguments.
    pub has_generic_assertion: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Signature {
    pub has_generic_input: bool,
    pub has_generic_output: bool,
    /// The return type has a type parameter that no parameter's type has.
    pub has_inferred_output: bool,
    pub consumes_receiver: bool,
}

impl Facts {
    /// Must run on threads from [`syntax::run_with_large_stacks`].
    pub fn collect_from(sources: &[Arc<Source>]) -> Self {
        let collect_from_file = |source: &Arc<Source>| {
            let mut facts = Self::default();
            if let Ok(parsed) = syntax::parse_source(&source.text, source.edition) {
                let (offsets, facts) = (&parsed.offsets, &mut facts);
                FactCollector { source, offsets, facts, is_generic: false, is_in_function: false }
                    .visit_file(&parsed.file);
            }
            proc_macro2::extra::invalidate_current_thread_spans();
            facts
        };
        sources.par_iter().map(collect_from_file).reduce(Self::default, Self::merge_facts)
    }

    fn merge_facts(mut self, other: Self) -> Self {
        self.module_names.extend(other.module_names);
        self.constant_names.extend(other.constant_names);
        self.line_dependent_offsets.extend(other.line_dependent_offsets);
        other.type_is_generic.into_iter().for_each(|(name, is_generic)| self.add_type(name, is_generic));
        other.signatures.into_iter().for_each(|(name, signature)| self.add_signature(name, signature));
        self.observes_lines |= other.observes_lines;
        self.has_range_index_impl |= other.has_range_index_impl;
        self.has_compile_fail_doctest |= other.has_compile_fail_doctest;
        self.has_generic_assertion |= other.has_generic_assertion;
        self
    }

    fn add_type(&mut self, name: String, is_generic: bool) {
        *self.type_is_generic.entry(name).or_default() |= is_generic;
    }

    fn add_signature(&mut self, name: String, signature: Signature) {
        let merged = self.signatures.entry(name).or_default();
        merged.has_generic_input |= signature.has_generic_input;
        merged.has_generic_output |= signature.has_generic_output;
        merged.has_inferred_output |= signature.has_inferred_output;
        merged.consumes_receiver |= signature.consumes_receiver;
    }
}

/// Whether `generics` has a type or const parameter.
pub fn has_generic_parameters(generics: &syn::Generics) -> bool {
    generics.params.len() > generics.lifetimes().count()
}

pub fn get_doc_text(attribute: &syn::Attribute) -> Option<String> {
    let syn::Meta::NameValue(syn::MetaNameValue { path, value: Expr::Lit(literal), .. }) = &attribute.meta else {
        return None;
    };
    if let (true, syn::Lit::Str(text)) = (path.is_ident("doc"), &literal.lit) { Some(text.value()) } else { None }
}

/// Returns the info string if `line` opens or closes a Markdown code block.
pub fn parse_code_fence(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(['*', ' ', '\t']);
    line.strip_prefix("```").or_else(|| line.strip_prefix("~~~"))
}

/// Whether `statement` only forces the evaluation of a constant, as `let () = Self::IS_VALID;` does.
pub fn is_const_assertion(statement: &Stmt) -> bool {
    let expr = match statement {
        Stmt::Expr(expr @ Expr::Const(_), _) | Stmt::Expr(expr, Some(_)) => expr,
        Stmt::Local(syn::Local { init: Some(init), pat, .. }) if !matches!(pat, syn::Pat::Ident(_)) => &init.expr,
        _ => return false,
    };
    matches!(expr, Expr::Const(_))
        || matches!(expr, Expr::Path(path) if predicates::is_constant_name(&get_last_segment(&path.path)))
}

struct FactCollector<'a> {
    source: &'a Source,
    offsets: &'a Offsets,
    facts: &'a mut Facts,
    is_generic: bool,
    is_in_function: bool,
}

impl FactCollector<'_> {
    fn add_line_dependent_offset(&mut self, span: proc_macro2::Span) {
        let offsets = self.facts.line_dependent_offsets.entry(self.source.path.clone()).or_default();
        offsets.push(self.offsets.get_start(span));
    }
}

impl Visit<'_> for FactCollector<'_> {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item;
        let was_generic = self.is_generic;
        self.is_generic = match item {
            Item::Impl(block) => has_generic_parameters(&block.generics),
            _ => matches!(item, Item::Trait(_)),
        };
        match item {
            Item::Mod(module) => _ = self.facts.module_names.insert(module.ident.to_string()),
            Item::Const(syn::ItemConst { ident, .. }) | Item::Static(syn::ItemStatic { ident, .. }) => {
                self.facts.constant_names.insert(ident.to_string());
            }
            Item::Struct(syn::ItemStruct { ident, generics, .. })
            | Item::Enum(syn::ItemEnum { ident, generics, .. })
            | Item::Type(syn::ItemType { ident, generics, .. }) => {
                self.facts.add_type(ident.to_string(), has_generic_parameters(generics));
            }
            Item::Impl(syn::ItemImpl { trait_: Some((_, path, _)), .. }) => {
                let names = predicates::list_macro_identifiers(quote::ToTokens::to_token_stream(path));
                self.facts.has_range_index_impl |= is_range_index(&names);
            }
            _ => {}
        }
        visit::visit_item(self, item);
        self.is_generic = was_generic;
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        let was_generic = self.is_generic;
        if let syn::ImplItem::Const(constant) = item {
            self.facts.constant_names.insert(constant.ident.to_string());
        }
        visit::visit_impl_item(self, item);
        self.is_generic = was_generic;
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.is_generic |= has_generic_parameters(&signature.generics);
        let inputs = signature.inputs.iter().filter_map(|input| match input {
            syn::FnArg::Typed(typed) => Some(&*typed.ty),
            syn::FnArg::Receiver(_) => None,
        });
        let mut summary = Signature {
            has_generic_input: inputs.clone().any(|ty| contains_type(ty, &|it| matches!(it, Type::ImplTrait(_)))),
            consumes_receiver: signature.receiver().is_some_and(|it| !predicates::is_dropless_type(&it.ty)),
            ..Signature::default()
        };
        for parameter in signature.generics.type_params() {
            let is_parameter = |ty: &Type| matches!(ty, Type::Path(it) if it.path.segments[0].ident == parameter.ident);
            let is_input = inputs.clone().any(|ty| contains_type(ty, &is_parameter));
            let is_output =
                matches!(&signature.output, syn::ReturnType::Type(_, ty) if contains_type(ty, &is_parameter));
            summary.has_generic_input |= is_input;
            summary.has_generic_output |= is_output;
            summary.has_inferred_output |= is_output && !is_input;
        }
        self.facts.add_signature(signature.ident.to_string(), summary);
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let was_in_function = std::mem::replace(&mut self.is_in_function, true);
        self.facts.has_generic_assertion |= self.is_generic && block.stmts.iter().any(is_const_assertion);
        visit::visit_block(self, block);
        self.is_in_function = was_in_function;
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        // The text of `#[doc = include_str!(..)]` is unknown.
        self.facts.has_compile_fail_doctest |= attribute.path().is_ident("doc")
            && matches!(attribute.meta, syn::Meta::NameValue(syn::MetaNameValue { value: Expr::Macro(_), .. }));
        for info_string in get_doc_text(attribute).iter().flat_map(|text| text.lines()).filter_map(parse_code_fence) {
            self.facts.has_compile_fail_doctest |= info_string.contains("compile_fail");
            if self.is_in_function {
                self.add_line_dependent_offset(attribute.pound_token.span);
            }
        }
    }

    fn visit_expr_path(&mut self, expr: &syn::ExprPath) {
        self.facts.observes_lines |=
            get_last_segment(&expr.path) == "caller" && get_qualifier(&expr.path).is_some_and(|it| it == "Location");
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Some(contents @ (macros::Contents::Branches(_) | macros::Contents::Wrapped(_))) =
            macros::parse_contents(call)
        {
            contents.visit_with(self);
        }
        let (name, tokens) = (macros::get_macro_name(call), predicates::list_macro_identifiers(call.tokens.clone()));
        let is_line_macro = |span| self.source.text[self.offsets.get_end(span)..].starts_with('!');
        let has_line_macro = name == "line" || tokens.iter().any(|(name, span)| name == "line" && is_line_macro(*span));
        let has_caller = tokens.windows(2).any(|pair| pair[0].0 == "Location" && pair[1].0 == "caller");
        self.facts.observes_lines |= has_caller || has_line_macro && name == "macro_rules";
        self.facts.has_range_index_impl |= is_range_index(&tokens);
        if has_line_macro {
            self.add_line_dependent_offset(call.bang_token.span);
        }
    }
}

/// Whether `identifiers` may spell a trait such as `Index<Range<usize>>`.
fn is_range_index(identifiers: &[(String, proc_macro2::Span)]) -> bool {
    let mut names = identifiers.iter().map(|(name, _)| name);
    names.any(|name| name == "Index" || name == "IndexMut") && names.any(|name| name.starts_with("Range"))
}
