//! The changed lines of product code, each with the mutants that cover it.

use std::collections::BTreeMap;
use std::ops::Range;

use camino::Utf8PathBuf;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, TraitItem};

use super::changes::Changes;
use super::layout::list_normalized_tokens;
use crate::discover::{
    AttributeFacts, Discovery, get_impl_item_attributes, get_item_attributes, get_trait_item_attributes,
};
use crate::model::mutant::{MutationOperator, Source};
use crate::syntax::{self, Offsets, cfg};

#[derive(Debug)]
pub struct ChangedLine {
    pub file: Utf8PathBuf,
    pub line: usize,
    /// It is part of a type definition.
    pub is_declaration: bool,
    /// Whether or not the run selects them.
    pub mutant_ids: Vec<String>,
}

/// Omits test code, imports, signatures, and lines that have only brackets and separators.
pub fn list_changed_lines(changes: &Changes, discovery: &Discovery) -> Vec<ChangedLine> {
    let mut found = Vec::new();
    for source in
        discovery.sources.iter().filter(|it| !it.inclusions.iter().all(|it| cfg::is_test_only(&it.conditions)))
    {
        let Some(edits) = changes.get_edits(source) else { continue };
        let (regions, tokens) = (list_code_regions(source), list_normalized_tokens(&source.text, source.edition));
        let is_significant = |text: &str| !"{}()[],;".contains(text) && text != "else" && !text.starts_with("use ");
        let mut lines = BTreeMap::new();
        for token in tokens.iter().filter(|token| is_significant(&token.text)) {
            let region = regions[..regions.partition_point(|(bytes, _)| bytes.start <= token.start)].last();
            if let Some((_, is_declaration)) = region.filter(|(bytes, _)| bytes.contains(&token.start))
                && let Some(line) = edits.find_first_changed_line(token.first_line..=token.last_line)
            {
                let file = source.path.clone();
                lines.insert(line, ChangedLine { file, line, is_declaration: *is_declaration, mutant_ids: Vec::new() });
            }
        }
        let first_index = discovery.mutants.partition_point(|mutant| mutant.source.path < source.path);
        for mutant in discovery.mutants[first_index..].iter().take_while(|mutant| mutant.source.path == source.path) {
            // Replacing a whole body says little about one line among several.
            let list_code_lines = || {
                let site = tokens.partition_point(|it| it.start < mutant.site.start)
                    ..tokens.partition_point(|it| it.start < mutant.site.end);
                tokens[site].iter().filter(|token| is_significant(&token.text)).map(|token| token.first_line)
            };
            if mutant.operator != MutationOperator::Body || list_code_lines().min() == list_code_lines().max() {
                let covered = lines.range_mut(edits.get_line_range(&mutant.site));
                covered.for_each(|(_, line)| line.mutant_ids.push(mutant.id.clone()));
            }
        }
        found.extend(lines.into_values());
    }
    found
}

/// The disjoint ranges of bodies, initialisers, macros and type definitions, in order. The flag marks the last kind.
fn list_code_regions(source: &Source) -> Vec<(Range<usize>, bool)> {
    let collect_regions = || {
        let parsed = syntax::parse_source(&source.text, source.edition).ok()?;
        let mut visitor = RegionVisitor { offsets: &parsed.offsets, regions: Vec::new() };
        if !is_test_code(&parsed.file.attrs) {
            parsed.file.items.iter().for_each(|item| visitor.visit_item(item));
        }
        Some(visitor.regions)
    };
    syntax::run_with_large_stacks(collect_regions).ok().flatten().unwrap_or_default()
}

fn is_test_code(attributes: &[Attribute]) -> bool {
    AttributeFacts::from_attributes(attributes).is_test
}

struct RegionVisitor<'a> {
    offsets: &'a Offsets,
    regions: Vec<(Range<usize>, bool)>,
}

impl Visit<'_> for RegionVisitor<'_> {
    fn visit_item(&mut self, item: &Item) {
        match item {
            _ if is_test_code(get_item_attributes(item)) => {}
            Item::Struct(_) | Item::Enum(_) | Item::Union(_) | Item::Type(_) => {
                self.regions.push((self.offsets.get_range(item.span()), true));
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !is_test_code(get_impl_item_attributes(item)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_trait_item(&mut self, item: &TraitItem) {
        if !is_test_code(get_trait_item_attributes(item)) {
            visit::visit_trait_item(self, item);
        }
    }

    fn visit_block(&mut self, block: &syn::Block) {
        self.regions.push((self.offsets.get_block_range(block), false));
    }

    fn visit_expr(&mut self, expr: &syn::Expr) {
        self.regions.push((self.offsets.get_expr_range(expr), false));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.regions.push((self.offsets.get_range(call.delimiter.span().join()), false));
    }

    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_signature(&mut self, _: &syn::Signature) {}
}
