//! Renders deferred symbols and their variants.
//!
//! A variant is a renamed copy of a `const fn`, constant or static, which the compiler still evaluates. The base
//! variant is unpatched. A mutant's variants contain its patch and refer to each other, so the compiler reports the
//! same evaluation errors as for the patch. A deferred constant selects one of its variants at each use.

use std::collections::{BTreeMap, BTreeSet};

use crate::instrument::compile_time::SymbolSet;
use crate::instrument::const_eval_limit::limit_loops;
use crate::instrument::constants::{
    Declaration, DeclarationKind, EvaluationContext, Reference, ReferenceKind, SymbolIndex,
};
use crate::instrument::edits::{Edits, Fragment, Layer, Origin, convert_to_single_line};
use crate::instrument::schemata::Schemata;
use crate::instrument::site::{ByteRange, DeclarationIndex, FileIndex, contains_range};
use crate::protocol::{RECORDING, UNKNOWN};

/// The mutant of a variant, or `None` for the base variant.
type VariantId = Option<usize>;

pub struct Variants<'a> {
    schemata: &'a Schemata<'a>,
    pub deferred_symbols: SymbolSet,
    variants: BTreeMap<SymbolIndex, BTreeSet<VariantId>>,
}

fn format_prefix(variant: VariantId) -> String {
    format!("__mutate{}_", variant.map(|mutant| mutant.to_string()).unwrap_or_default())
}

impl<'a> Variants<'a> {
    pub fn new(schemata: &'a Schemata<'a>) -> Self {
        let graph = &schemata.const_graph;
        let mut mutants_by_symbol: BTreeMap<SymbolIndex, Vec<usize>> = BTreeMap::new();
        for mutant in (0..schemata.mutants.len()).filter(|&mutant| schemata.is_switched(mutant)) {
            if let Some(symbol) = schemata.find_enclosing_symbol(schemata.get_site_index(mutant)) {
                mutants_by_symbol.entry(symbol).or_default().push(mutant);
            }
        }
        let deferred_symbols = graph.collect_deferred_symbols(mutants_by_symbol.keys().copied().collect());
        let values = deferred_symbols.iter().filter(|&&symbol| graph.nodes[symbol].is_value);
        let mut pending: Vec<(SymbolIndex, VariantId)> = values.map(|&symbol| (symbol, None)).collect();
        for (&mutated, mutants) in &mutants_by_symbol {
            let symbols = graph.collect_variant_symbols(mutated);
            for &mutant in mutants {
                let checked = schemata.get_site(mutant).site.needs_const_check.then_some(&mutated);
                pending.extend(symbols.iter().chain(checked).map(|&symbol| (symbol, Some(mutant))));
            }
        }
        let mut this = Self { schemata, deferred_symbols, variants: BTreeMap::new() };
        pending.retain(|&(symbol, variant)| this.variants.entry(symbol).or_default().insert(variant));
        // Add the base variants that other variants refer to.
        while let Some((symbol, variant)) = pending.pop() {
            for &(file, declaration) in &graph.nodes[symbol].declarations {
                let targets = this.list_renamed_references(file, declaration, variant);
                let targets = Vec::from_iter(targets.into_iter().map(|(_, symbol, variant)| (symbol, variant)));
                pending.extend(targets.into_iter().filter(|it| this.variants.entry(it.0).or_default().insert(it.1)));
            }
        }
        this
    }

    /// Returns the range that the patch of `variant` replaces in `file`, which is empty for any other file.
    fn get_patched_range(&self, file: FileIndex, variant: VariantId) -> ByteRange {
        let mutant = variant.filter(|&mutant| self.schemata.get_site(mutant).file == file);
        mutant.map_or(0..0, |mutant| self.schemata.mutants[mutant].bytes.clone())
    }

    /// Returns the references in one variant of a declaration that must name a variant, each with that variant.
    fn list_renamed_references(
        &self,
        file: FileIndex,
        declaration: DeclarationIndex,
        variant: VariantId,
    ) -> Vec<(&'a Reference, SymbolIndex, VariantId)> {
        let patched = self.get_patched_range(file, variant);
        let references = self.schemata.files[file].constants.references.iter().filter(|reference| {
            reference.context == EvaluationContext::Declaration(declaration)
                && matches!(reference.kind, ReferenceKind::Call(_) | ReferenceKind::Value { .. })
                && !contains_range(&patched, &reference.name)
        });
        let renamed = references.filter_map(|reference| {
            let symbol = self.schemata.const_graph.find_index(&reference.symbol)?;
            let target = variant.filter(|_| self.variants.get(&symbol).is_some_and(|all| all.contains(&variant)));
            (target.is_some() || self.deferred_symbols.contains(&symbol)).then_some((reference, symbol, target))
        });
        renamed.collect()
    }

    /// Adds the edits that make the references in `file` that satisfy `predicate` select a value at run time.
    fn defer_references(&self, file: FileIndex, edits: &mut Edits, predicate: impl Fn(&Reference) -> bool) {
        let graph = &self.schemata.const_graph;
        for reference in &self.schemata.files[file].constants.references {
            if matches!(reference.kind, ReferenceKind::Value { .. })
                && predicate(reference)
                && let Some(symbol) = graph.find_index(&reference.symbol)
                && self.deferred_symbols.contains(&symbol)
            {
                let create_fragment = |text| Fragment::new(Origin::DeferredConstant(symbol), text);
                let (prefix, suffix) =
                    if graph.nodes[symbol].is_place { ("(*(", ".__value)())") } else { ("(", ".__value)()") };
                edits.wrap_range(&reference.bytes, Layer::Path, create_fragment(prefix), create_fragment(suffix));
            }
        }
    }

    /// Returns the edits that apply to run-time code in `file` and to every copy of that code.
    pub fn create_shared_edits(&self, file: FileIndex) -> Edits {
        let (mut edits, declarations) = (Edits::default(), &self.schemata.files[file].constants.declarations);
        for declaration in declarations {
            if let DeclarationKind::Function { const_keyword, .. } = &declaration.kind
                && self.deferred_symbols.contains(&self.schemata.const_graph.get_index(&declaration.symbol))
            {
                edits.replace_range(const_keyword, Fragment::new(Origin::Unattributed, "     "));
            }
        }
        self.defer_references(file, &mut edits, |reference| match reference.context {
            EvaluationContext::RunTime => true,
            EvaluationContext::Declaration(index) => {
                matches!(declarations[index].kind, DeclarationKind::Function { .. })
            }
            EvaluationContext::Fixed => false,
        });
        edits
    }

    /// Adds the variants of the declarations in `file` to `edits`. Returns the ranges of the copied initializers.
    pub fn render_variants(&self, file: FileIndex, edits: &mut Edits) -> Vec<ByteRange> {
        let source_file = &self.schemata.files[file];
        let (text, mut copied_ranges) = (&source_file.source.text, Vec::new());
        let mut imported: BTreeMap<&str, BTreeMap<VariantId, SymbolIndex>> = BTreeMap::new();
        for (index, declaration) in source_file.constants.declarations.iter_enumerated() {
            let symbol = self.schemata.const_graph.get_index(&declaration.symbol);
            let mut copies = Fragment::default();
            for &variant in self.variants.get(&symbol).into_iter().flatten() {
                // The original declaration of a value becomes its base variant, so its closures keep their switches.
                let is_original = variant.is_none() && matches!(declaration.kind, DeclarationKind::Value { .. });
                let mut copy_edits = Edits::default();
                for (reference, symbol, target) in self.list_renamed_references(file, index, variant) {
                    let name = format_prefix(target) + &reference.symbol.name;
                    let edits = if is_original { &mut *edits } else { &mut copy_edits };
                    edits.replace_range(&reference.name, Fragment::new(Origin::BaseVariant(symbol), name));
                    if reference.symbol.owner.is_none() && reference.bytes.start == reference.name.start {
                        imported.entry(&reference.symbol.name).or_default().insert(target, symbol);
                    }
                }
                if is_original {
                    self.render_deferred_value(file, declaration, symbol, edits);
                    copied_ranges.push(declaration.name.end..declaration.bytes.end);
                } else {
                    let origin = variant.map_or(Origin::BaseVariant(symbol), Origin::MutantVariant);
                    copies.push_text(origin, self.render_copy(file, declaration, variant, copy_edits));
                }
            }
            if self.variants.contains_key(&symbol) {
                edits.wrap_range(&declaration.bytes, Layer::Declaration, Fragment::default(), copies);
            }
        }
        for import in &source_file.constants.imports {
            let name = &text[import.clone()];
            let Some(variants) = imported.get(name) else { continue };
            let mut prefix = Fragment::new(Origin::Unattributed, "{");
            for (&variant, &symbol) in variants {
                prefix.push_text(Origin::BaseVariant(symbol), format!("{}{name}, ", format_prefix(variant)));
            }
            edits.wrap_range(import, Layer::Path, prefix, Fragment::new(Origin::Unattributed, "}"));
        }
        copied_ranges
    }

    fn render_copy(&self, file: FileIndex, declaration: &Declaration, variant: VariantId, mut edits: Edits) -> String {
        let (source_file, patched) = (&self.schemata.files[file], self.get_patched_range(file, variant));
        let name = format_prefix(variant) + &declaration.symbol.name;
        edits.replace_range(&declaration.name, Fragment::new(Origin::Unattributed, name));
        self.defer_references(file, &mut edits, |reference| {
            reference.context == EvaluationContext::RunTime
                && contains_range(&declaration.bytes, &reference.bytes)
                && !contains_range(&patched, &reference.bytes)
        });
        if let Some(mutant) = variant {
            if !patched.is_empty() && contains_range(&declaration.bytes, &patched) {
                let replacement = &self.schemata.mutants[mutant].replacement;
                edits.replace_range(&patched, Fragment::new(Origin::Unattributed, replacement));
            }
            limit_loops(&mut edits, &source_file.constants.loops, &declaration.bytes, &patched);
        }
        let copy = edits.apply_on_single_line(&source_file.source.text, &declaration.bytes);
        format!(" {} {copy}", declaration.cfg_attributes)
    }

    /// Turns `const NAME: T = V;` into the selector `const NAME: LateConst<T> = ..;` and the base variant.
    fn render_deferred_value(
        &self,
        file: FileIndex,
        declaration: &Declaration,
        symbol: SymbolIndex,
        edits: &mut Edits,
    ) {
        let DeclarationKind::Value { type_bytes, .. } = &declaration.kind else { return };
        let (schemata, Declaration { name, bytes, cfg_attributes, .. }) = (self.schemata, declaration);
        let (text, runtime) = (&schemata.files[file].source.text, schemata.files[file].get_runtime_path());
        let (reference_type, borrow) =
            if schemata.const_graph.nodes[symbol].is_place { ("&'static ", "&") } else { ("", "") };
        let qualifier = if declaration.symbol.owner.is_some() { "Self::" } else { "" };
        let format_name = |variant| format_prefix(variant) + &declaration.symbol.name;

        // The switches of one mutated declaration are consecutive, so a single call reads them all.
        let mut switches_by_declaration: BTreeMap<_, BTreeMap<u32, usize>> = BTreeMap::new();
        for &mutant in self.variants[&symbol].iter().flatten() {
            let site = schemata.get_site(mutant);
            let switches = switches_by_declaration.entry((site.file, site.site.declaration)).or_default();
            switches.insert(schemata.get_switch(mutant), mutant);
        }
        let mut selector = String::new();
        for switches in switches_by_declaration.values() {
            let (Some(first), Some(last)) = (switches.keys().next(), switches.keys().next_back()) else { continue };
            selector += &format!("match{runtime}::site({first}, {}) {{ ", last - first + 1);
            for (switch, &mutant) in switches {
                selector += &format!("{} => return {borrow}{qualifier}{}, ", switch - first, format_name(Some(mutant)));
            }
            // Values that a `const fn` observes at run time say nothing about its variants.
            selector += &format!("{RECORDING} => for __s in {first}..={last} {{{runtime}::see(__s, {UNKNOWN}) }}, ");
            selector += "_ => {} } ";
        }
        let (value_type, base_name) = (convert_to_single_line(&text[type_bytes.clone()]), format_name(None));
        let replacement = format!(
            "{}:{runtime}::LateConst<{reference_type}{value_type}, {}> ={runtime}::LateConst {{ \
             __value: || {{ {selector}{borrow}{qualifier}{base_name} }} }}; {cfg_attributes} {}{base_name}",
            &text[name.clone()],
            usize::from(symbol),
            convert_to_single_line(&text[bytes.start..name.start]),
        );
        edits.replace_range(name, Fragment::new(Origin::BaseVariant(symbol), replacement));
    }
}
