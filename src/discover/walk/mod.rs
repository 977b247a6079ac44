//! Walks one file, and passes each node to the mutation operators.

mod code;
mod items;
mod macro_state;
mod macros;
mod walker;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::macro_state::MacroState;
use self::walker::Walker;
use super::fingerprints::{self, FingerprintKeys};
use super::ids::{IdAllocator, Key};
use super::operators::context::{Context, Frame};
use super::skips::Directives;
use super::tree::{File, ModuleForest};
use super::types::{Catalog, Locals, TypeScope, Values};
use super::unproductive::classification::SiteRoles;
use super::unproductive::sinks;
use crate::model::mutant::{Mutant, MutationOperator, UnproductiveRule};
use crate::model::options::DiscoveryOptions;
use crate::syntax::bindings::Bindings;
use crate::syntax::{self, ParseError, Parsed};

pub fn find_mutants_in_file(
    file: &File,
    forest: &ModuleForest,
    catalog: &Catalog<'_>,
    options: &DiscoveryOptions,
) -> Result<(Vec<Mutant>, Vec<FingerprintKeys>), ParseError> {
    let (source, Some(skips)) = (&file.source, &file.skips) else { return Ok(Default::default()) };
    let parsed = syntax::parse_source(&source.text, source.edition)?;
    let mut walker = Walker {
        context: Context {
            text: &source.text,
            offsets: &parsed.offsets,
            values: Values { catalog, file: file.index, has_std: file.has_std, errors: &options.error_values },
            scope: TypeScope::new(file.index),
            locals: Locals::default(),
            frame: Frame::default(),
        },
        source,
        wrappers: &forest.packages[file.package].wrappers,
        skip_calls: &options.skip_calls,
        directives: Directives::parse_comments(&source.text, &parsed).map_err(ParseError::Invalid)?,
        line_ends: memchr::memchr_iter(b'\n', source.text.as_bytes()).collect(),
        namespace: Vec::new(),
        enclosing_function: None,
        conditions: Arc::default(),
        skips: skips.clone(),
        anchor: Key::default(),
        statement: 0..0,
        concerns_error: false,
        tie_sites: HashSet::new(),
        size_hints: Vec::new(),
        macro_state: MacroState::default(),
        local_macros: HashMap::new(),
        ids: IdAllocator::default(),
        patches: HashSet::new(),
        mutants: Vec::new(),
    };
    walker.walk_with_attributes(&parsed.file.attrs, |walker| {
        parsed.file.items.iter().for_each(|item| walker.walk_item(item))
    });
    if !options.include_unproductive {
        mark_unproductive_mutants(&mut walker, &parsed, file, forest);
    }
    let mut mutants = walker.mutants;
    let roles = SiteRoles::from_file(&parsed, catalog);
    mutants.iter_mut().for_each(|(mutant, _)| mutant.role = roles.find_role(mutant));
    mutants.sort_by_key(|(mutant, _)| mutant.bytes.start);
    let keys = fingerprints::compute_keys(&mutants, &Bindings::from_file(&parsed.file, &parsed.offsets));
    let mut mutants: Vec<_> = mutants.into_iter().map(|(mutant, _)| mutant).collect();
    assign_source_locations(&mut mutants, &source.text);
    Ok((mutants, keys))
}

fn mark_unproductive_mutants(walker: &mut Walker<'_>, parsed: &Parsed, file: &File, forest: &ModuleForest) {
    let package_files = forest.files.iter().filter(|other| other.package == file.package);
    let is_used_elsewhere =
        |name: &str| package_files.clone().any(|other| other.index != file.index && other.source.text.contains(name));
    let mut ranges =
        sinks::find_inert_ranges(&file.source.text, parsed, walker.context.values.catalog, is_used_elsewhere);
    // It is unknown for which types a macro implements the trait.
    let has_exact_size_macro = |other: &File| other.source.text.contains("ExactSizeIterator for $");
    if !walker.size_hints.is_empty() && !package_files.clone().any(has_exact_size_macro) {
        ranges.extend(walker.size_hints.drain(..).map(|bytes| (bytes, UnproductiveRule::SizeHint)));
    }
    for (mutant, _) in walker.mutants.iter_mut().filter(|(mutant, _)| mutant.suppressed.is_none()) {
        let is_tie = mutant.operator == MutationOperator::Boundary && walker.tie_sites.contains(&mutant.site);
        let enclosing =
            ranges.iter().find(|(bytes, _)| bytes.start <= mutant.site.start && mutant.site.end <= bytes.end);
        mutant.unproductive = enclosing.map(|(_, rule)| *rule).or(is_tie.then_some(UnproductiveRule::IntegerTie));
    }
}

/// Sets `line` and `column` in one pass over `text`. `mutants` must be sorted by offset.
fn assign_source_locations(mutants: &mut [Mutant], text: &str) {
    let (mut offset, mut line, mut column) = (if text.starts_with('\u{feff}') { 3 } else { 0 }, 1, 1);
    for mutant in mutants {
        let skipped_text = &text[offset..mutant.bytes.start];
        line += memchr::memchr_iter(b'\n', skipped_text.as_bytes()).count();
        column = match skipped_text.rsplit_once('\n') {
            Some((_, last_line)) => 1 + last_line.chars().count(),
            None => column + skipped_text.chars().count(),
        };
        (offset, mutant.line, mutant.column) = (mutant.bytes.start, line, column);
    }
}
