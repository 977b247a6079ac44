//! The interface to the build loop: render the sources, compile them, apply the errors, and repeat.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use camino::Utf8PathBuf;
use cargo_metadata::diagnostic::Diagnostic;
use xxhash_rust::xxh3::xxh3_64;

use super::attribution;
use super::compile_time::split_identifiers;
use super::constants::Symbol;
use super::entry_marks::{EntryMark, EntryMarks};
use super::render::{self, Rendering};
use super::schemata::Schemata;
use super::site::FunctionId;
use crate::model::mutant::{Mutant, Source};
use crate::schema::instrumentation::{CachedMutant, InstrumentationCache, MutantState};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Activated by the switch with this number.
    Switched(u32),
    /// The patch itself does not compile. Holds the compiler's message.
    Unviable(String),
    /// The compiler would evaluate a constant of the patch without end.
    Nonterminating,
    NeedsRebuild,
}

/// A `usize` parameter is an index into the `mutants` passed to [`Plan::new`].
#[derive(Clone)]
pub struct Plan<'a> {
    schemata: Schemata<'a>,
    entry_marks: EntryMarks,
    last_rendering: Rendering,
    /// For each function, the number of rounds with an error that was attributed heuristically.
    heuristic_round_counts: HashMap<FunctionId, usize>,
}

impl<'a> Plan<'a> {
    pub fn new(mutants: &'a [Mutant], sources: &'a [Arc<Source>]) -> Self {
        let schemata = Schemata::new(mutants, sources, false);
        let (entry_marks, last_rendering, heuristic_round_counts) = Default::default();
        Self { schemata, entry_marks, last_rendering, heuristic_round_counts }
    }

    /// `marks` must be sorted by source.
    pub fn set_entry_marks(&mut self, marks: Vec<EntryMark>) {
        self.entry_marks.marks = marks;
    }

    pub fn get_mark_count(&self) -> usize {
        self.entry_marks.marks.len()
    }

    pub fn get_unmarked_sources(&self) -> &BTreeSet<Utf8PathBuf> {
        &self.entry_marks.unmarked_sources
    }

    /// Leaves the sources for which `is_selected` returns true without entry marks. Returns whether they had any.
    pub fn remove_entry_marks(&mut self, is_selected: impl Fn(&Utf8PathBuf) -> bool) -> bool {
        let (EntryMarks { marks, unmarked_sources }, mut has_changed) = (&mut self.entry_marks, false);
        for (index, path) in self.schemata.files.iter().map(|file| &file.source.path).enumerate() {
            has_changed |= is_selected(path)
                && unmarked_sources.insert(path.clone())
                && marks.binary_search_by_key(&index, |mark| mark.source).is_ok();
        }
        has_changed
    }

    /// Every switch number is below this count.
    pub fn get_switch_count(&self) -> u32 {
        self.schemata.switch_count
    }

    pub fn get_placement(&self, mutant: usize) -> Placement {
        match self.schemata.get_state(mutant) {
            MutantState::Unviable(message) => Placement::Unviable(message.clone()),
            MutantState::Nonterminating => Placement::Nonterminating,
            _ if self.schemata.is_switched(mutant) => Placement::Switched(self.schemata.get_switch(mutant)),
            _ => Placement::NeedsRebuild,
        }
    }

    /// Returns the text of each instrumented file, by [`Source::path`].
    pub fn render_sources(&mut self) -> BTreeMap<Utf8PathBuf, String> {
        let texts;
        (texts, self.last_rendering) = render::render_schemata(&self.schemata, &self.entry_marks);
        texts
    }

    /// Changes the plan to remove `errors`, which come from compiling the last rendering. `resolve_path` converts a
    /// file name of the compiler to a [`Source::path`]. Returns false if no error was attributed to instrumentation.
    pub fn apply_diagnostics(
        &mut self,
        errors: &[Diagnostic],
        resolve_path: &dyn Fn(&str) -> Option<Utf8PathBuf>,
    ) -> bool {
        let (schemata, round_counts) = (&mut self.schemata, &mut self.heuristic_round_counts);
        let causes = attribution::attribute_errors(schemata, &self.last_rendering, round_counts, errors, resolve_path);
        let has_changed = schemata.const_graph.pin_symbols(causes.symbols)
            || !(causes.unviable.is_empty() && causes.nonterminating.is_empty() && causes.failed_variants.is_empty())
            || !(causes.mutants.is_empty() && causes.sites.is_empty());
        for (mutant, message) in causes.unviable {
            schemata.set_final_state(mutant, MutantState::Unviable(message));
        }
        for mutant in causes.nonterminating {
            schemata.set_final_state(mutant, MutantState::Nonterminating);
        }
        for mutant in causes.mutants {
            // An error in an arm may be a consequence of an error in its site's form.
            let has_failed_form = causes.sites.contains(&schemata.get_site_index(mutant));
            if *schemata.get_state(mutant) == MutantState::FunctionCopy || !has_failed_form {
                schemata.demote_mutant(mutant);
            }
        }
        for mutant in causes.failed_variants {
            schemata.set_final_state(mutant, MutantState::NeedsRebuild);
        }
        for site in causes.sites {
            schemata.set_failed_form_count(site, schemata.sites[site].failed_form_count + 1);
        }
        causes.heuristic_functions.into_iter().for_each(|function| *round_counts.entry(function).or_default() += 1);
        has_changed
    }

    /// Like [`Self::apply_diagnostics`], for doctests, whose errors are only available as rendered `output`.
    pub fn apply_doctest_errors(&mut self, output: &str) -> bool {
        let graph = &mut self.schemata.const_graph;
        if graph.pin_symbols(graph.find_symbols_in_message(output, &self.last_rendering.deferred_symbols)) {
            return true;
        }
        let notes = output.lines().filter(|line| line.contains("originates in the macro"));
        let names: HashSet<&str> =
            notes.flat_map(|note| note.split('`').skip(1).step_by(2)).flat_map(split_identifiers).collect();
        let sites = self.schemata.list_macro_sites(|name| names.contains(name));
        let mutants = Vec::from_iter(sites.iter().flat_map(|&site| self.schemata.sites[site].site.mutants.clone()));
        self.mark_mutants_for_rebuild(&mutants);
        !mutants.is_empty()
    }

    pub fn mark_mutants_for_rebuild(&mut self, mutants: &[usize]) {
        mutants.iter().for_each(|&mutant| self.schemata.set_final_state(mutant, MutantState::NeedsRebuild));
    }

    /// Adds the results of this plan to `cache`, which may also hold those of other mutants of the same tree.
    pub fn update_cache(&self, cache: &mut InstrumentationCache) {
        for site in &self.schemata.sites {
            for &mutant in &site.site.mutants {
                let (failed_form_count, state) = (site.failed_form_count, self.schemata.get_state(mutant).clone());
                if failed_form_count > 0 || state != MutantState::Inline {
                    let key = compute_patch_hash(&self.schemata.mutants[mutant]);
                    cache.mutants.insert(key, CachedMutant { failed_form_count, state });
                }
            }
        }
        cache.unmarked_sources.clone_from(&self.entry_marks.unmarked_sources);
        let pinned = self.schemata.const_graph.nodes.iter().filter(|node| node.is_pinned);
        cache.pinned_symbols.extend(pinned.map(|node| format_symbol(&node.symbol)));
    }

    /// `cache` must come from the same release, toolchain, build flags and source tree.
    pub fn apply_cache(&mut self, cache: &InstrumentationCache) {
        self.entry_marks.unmarked_sources.clone_from(&cache.unmarked_sources);
        let schemata = &mut self.schemata;
        for site in schemata.sites.keys() {
            let mut failed_form_count = 0;
            for mutant in schemata.sites[site].site.mutants.clone() {
                let Some(cached) = cache.mutants.get(&compute_patch_hash(&schemata.mutants[mutant])) else { continue };
                failed_form_count = failed_form_count.max(cached.failed_form_count);
                match (&cached.state, schemata.get_state(mutant)) {
                    (MutantState::FunctionCopy, MutantState::Inline) => schemata.demote_mutant(mutant),
                    (MutantState::FunctionCopy | MutantState::Inline, _) => {}
                    (state, _) => schemata.set_final_state(mutant, state.clone()),
                }
            }
            schemata.set_failed_form_count(site, failed_form_count);
        }
        let graph = &mut schemata.const_graph;
        graph.pin_symbols(graph.filter_nodes(|node| cache.pinned_symbols.contains(&format_symbol(&node.symbol))));
    }
}

fn compute_patch_hash(mutant: &Mutant) -> u64 {
    xxh3_64(format!("{}:{:?}:{}", mutant.source.path, mutant.bytes, mutant.replacement).as_bytes())
}

fn format_symbol(Symbol { owner, name }: &Symbol) -> String {
    format!("{}::{name}", owner.as_deref().unwrap_or_default())
}
