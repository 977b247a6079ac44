//! Parses the sources and finds their mutation sites, functions and compile-time declarations.

mod analyzer;
mod bindings;
mod context;
mod facts;
mod forms;
mod inference;
mod items;
mod loops;
mod macros;
mod references;
mod variables;
mod visitor;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use camino::Utf8Path;
use rayon::prelude::*;
use syn::visit::Visit;
use typed_index_collections::TiVec;

use self::analyzer::Analyzer;
pub use self::analyzer::FileAnalysis;
use self::facts::Facts;
use super::site::{FileIndex, Site};
use crate::model::mutant::{Mutant, Source};
use crate::syntax;

/// With `preserves_lines`, no multi-line code is copied. A file that cannot be parsed has no sites, so its mutants
/// need a rebuild.
pub fn analyze_sources(
    mutants: &[Mutant],
    sources: &[Arc<Source>],
    preserves_lines: bool,
) -> TiVec<FileIndex, FileAnalysis> {
    let mut mutants_by_path: HashMap<&Utf8Path, Vec<usize>> = HashMap::new();
    for (index, mutant) in mutants.iter().enumerate() {
        mutants_by_path.entry(&mutant.source.path).or_default().push(index);
    }
    let mut analyses = Vec::from_iter(sources.iter().map(|_| FileAnalysis::default()));
    // If no thread can be started, there are no sites.
    let _ = syntax::run_with_large_stacks(|| {
        let mut facts = Facts::collect_from(sources);
        facts.observes_lines |= preserves_lines;
        let analyze_files = |analyses: &mut [FileAnalysis], has_mutants: bool| {
            analyses.par_iter_mut().zip(sources).for_each(|(analysis, source)| {
                let own_mutants = mutants_by_path.get(source.path.as_path());
                if own_mutants.is_some() == has_mutants
                    && let Ok(parsed) = syntax::parse_source(&source.text, source.edition)
                {
                    let own_mutants = own_mutants.map_or(&[][..], Vec::as_slice);
                    let mut analyzer = Analyzer::new(source, &parsed.offsets, &facts, mutants, own_mutants);
                    analyzer.visit_file(&parsed.file);
                    *analysis = analyzer.analysis;
                }
                proc_macro2::extra::invalidate_current_thread_spans();
            });
        };
        analyze_files(&mut analyses, true);
        // Files without mutants matter only if they may refer to mutated compile-time code, or call a mutated macro.
        let depends_on_uses =
            |site: &Site| site.declaration.is_some() || !site.is_run_time || site.removes_metavariable;
        if analyses.iter().flat_map(|it| &it.sites).any(depends_on_uses) {
            analyze_files(&mut analyses, false);
        }
    });
    // An inline switch would keep the constraints that the patch removes from a macro's callers.
    let names = HashSet::<String>::from_iter(analyses.iter().flat_map(|it| &it.constraining_macros).cloned());
    for site in analyses.iter_mut().flat_map(|it| &mut it.sites) {
        if site.removes_metavariable && site.macro_name.as_ref().is_some_and(|name| names.contains(name)) {
            site.forms.clear();
        }
    }
    analyses.into()
}
