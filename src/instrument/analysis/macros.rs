//! Finds the sites in `macro_rules!` transcribers, and in the arguments of macros whose syntax is unknown.

use quote::ToTokens;
use syn::visit::Visit;

use super::analyzer::Analyzer;
use super::context::{ExprContext, Scope};
use super::inference::analyze_variables;
use crate::instrument::site::{ByteRange, contains_range};
use crate::syntax::predicates::list_macro_identifiers;
use crate::syntax::{macro_rules, macros};

impl Analyzer<'_> {
    /// Returns the sites within `bytes` that have pending mutants, in source order.
    fn list_pending_sites(&self, bytes: &ByteRange) -> Vec<ByteRange> {
        let pending = self.pending_mutants.iter().filter(|(site, it)| !it.is_empty() && contains_range(bytes, site));
        let mut sites = Vec::from_iter(pending.map(|(site, _)| site.clone()));
        sites.sort_by_key(|site| (site.start, site.end));
        sites
    }

    /// A mutant in an opaque macro gets no inline form: only a function copy passes the patch's tokens to the macro.
    pub fn visit_macro_arguments(&mut self, call: &syn::Macro) {
        let bytes = self.offsets.get_range(call.delimiter.span().join());
        if self.variables.changes_inference(&bytes) || self.find_affected_closure(&bytes).is_some() {
            self.analysis.constraining_macros.insert(macros::get_macro_name(call));
            self.analysis.constraining_macros.extend(macros::list_called_macros(call.tokens.clone()));
        }
        let sites = self.list_pending_sites(&bytes);
        let is_opaque = |site: &ByteRange| self.mutants[self.pending_mutants[site][0]].is_in_opaque_macro;
        if !sites.iter().all(is_opaque) {
            return macros::parse_embedded_expressions(call).iter().for_each(|expr| self.visit_expr(expr));
        }
        for site in sites {
            let mutants = self.pending_mutants.remove(&site).unwrap_or_default();
            mutants.into_iter().for_each(|mutant| self.add_site(&site, vec![mutant], None));
        }
    }

    /// The calls of an exported macro, and calls in a transcriber, are out of sight, so they may constrain anything.
    pub fn record_unanalyzed_calls(&mut self, name: &syn::Ident, definition: &syn::ItemMacro) {
        let attributes = definition.attrs.iter().filter(|attribute| !attribute.path().is_ident("doc"));
        let mut words = attributes.flat_map(|attribute| list_macro_identifiers(attribute.meta.to_token_stream()));
        let is_exported = words.any(|(word, _)| word == "macro_export");
        self.analysis.constraining_macros.extend(is_exported.then(|| name.to_string()));
        self.analysis.constraining_macros.extend(macros::list_called_macros(definition.mac.tokens.clone()));
    }

    /// A switch in a transcriber is part of every expansion, like the patch. It fails to compile in an expansion
    /// that is not run-time code, and its mutants are then rebuilt.
    pub fn visit_transcribers(&mut self, name: &syn::Ident, definition: &syn::Macro) {
        for rule in macro_rules::list_rules(definition) {
            let has_mutants = !self.list_pending_sites(&self.offsets.get_range(rule.transcriber.span())).is_empty();
            let Some(transcriber) = has_mutants.then(|| rule.parse_transcriber()).flatten() else { continue };
            let signature = syn::parse_quote!(fn transcriber());
            let variables = analyze_variables(self.offsets, self.facts, &signature, &transcriber.block, false);
            let outer_variables = std::mem::replace(&mut self.variables, variables);
            let scope = Scope { is_run_time: true, function: self.scope.function, ..Scope::default() };
            self.macro_name = Some(name.to_string());
            self.with_scope(
                |inner| *inner = scope,
                |this| this.visit_block_in(&transcriber.block, ExprContext::default()),
            );
            (self.macro_name, self.variables) = (None, outer_variables);
        }
    }
}
