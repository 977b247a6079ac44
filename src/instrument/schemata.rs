//! The state of every site and mutant, and its transitions.
//!
//! A mutant starts inline, in the best form of its site. Compiler errors demote it to the next form, then to a
//! patched copy of its function, and last to a rebuild.

use std::collections::HashMap;
use std::sync::Arc;

use typed_index_collections::TiVec;

use super::analysis::{self, FileAnalysis};
use super::compile_time::ConstGraph;
use super::constants::{EvaluationContext, FileConstants, SymbolIndex};
use super::site::{FileIndex, Function, FunctionId, FunctionIndex, Site, SiteIndex, SwitchForm, contains_range};
use crate::model::mutant::{Change, Mutant, Source};
use crate::schema::instrumentation::MutantState;

/// Each copy of a function adds to its unoptimized stack frame and to the build time.
const MAX_FUNCTION_COPIES: usize = 48;
const MAX_COPIED_BYTES: usize = 192 << 10;

#[derive(Clone)]
pub struct Schemata<'a> {
    pub mutants: &'a [Mutant],
    pub files: TiVec<FileIndex, SourceFile<'a>>,
    pub sites: TiVec<SiteIndex, SiteState>,
    pub const_graph: ConstGraph,
    pub switch_count: u32,
    /// By mutant. `None` if the analysis did not find the mutant's syntax node.
    switches: Vec<Option<(SiteIndex, u32)>>,
    /// By mutant.
    states: Vec<MutantState>,
    sites_by_function: HashMap<(FileIndex, Option<FunctionIndex>), Vec<SiteIndex>>,
}

#[derive(Clone)]
pub struct SourceFile<'a> {
    pub source: &'a Source,
    pub sites: Vec<SiteIndex>,
    /// Sorted by start offset.
    pub functions: TiVec<FunctionIndex, Function>,
    pub constants: FileConstants,
}

#[derive(Clone)]
pub struct SiteState {
    pub site: Site,
    pub file: FileIndex,
    /// The switch of the first mutant. The others follow consecutively.
    pub first_switch: u32,
    pub failed_form_count: usize,
}

impl SiteState {
    pub fn get_form(&self) -> Option<&SwitchForm> {
        self.site.forms.get(self.failed_form_count)
    }

    pub fn get_function_id(&self) -> Option<FunctionId> {
        Some((self.file, self.site.function?))
    }
}

impl<'a> Schemata<'a> {
    pub fn new(mutants: &'a [Mutant], sources: &'a [Arc<Source>], preserves_lines: bool) -> Self {
        let analyses = analysis::analyze_sources(mutants, sources, preserves_lines);
        let mut schemata = Self {
            mutants,
            files: TiVec::new(),
            sites: TiVec::new(),
            const_graph: ConstGraph::new(&analyses.iter().map(|analysis| &analysis.constants).collect()),
            switch_count: 0,
            switches: vec![None; mutants.len()],
            states: vec![MutantState::NeedsRebuild; mutants.len()],
            sites_by_function: HashMap::new(),
        };
        for (source, FileAnalysis { sites, functions, constants, .. }) in sources.iter().zip(analyses) {
            let file = schemata.files.push_and_get_key(SourceFile { source, sites: Vec::new(), functions, constants });
            sites.into_iter().for_each(|site| schemata.add_site(file, site));
        }
        schemata
    }

    fn add_site(&mut self, file: FileIndex, site: Site) {
        let (index, first_switch) = (self.sites.next_key(), self.switch_count);
        let is_switchable = !site.needs_rebuild && !self.may_stall_compiler(file, &site);
        for &mutant in &site.mutants {
            self.switches[mutant] = Some((index, self.switch_count));
            self.switch_count += 1;
            if is_switchable {
                self.states[mutant] = MutantState::Inline;
            }
        }
        self.files[file].sites.push(index);
        self.sites_by_function.entry((file, site.function)).or_default().push(index);
        self.sites.push(SiteState { site, file, first_switch, failed_form_count: 0 });
        self.set_failed_form_count(index, 0);
    }

    /// Whether a compile-time value in a copy of the site's function could reach a loop that has no iteration limit.
    fn may_stall_compiler(&self, file: FileIndex, site: &Site) -> bool {
        let Some(function) = site.function.filter(|_| !site.is_run_time) else { return false };
        let file = &self.files[file];
        file.constants.references.iter().any(|reference| {
            reference.context == EvaluationContext::Fixed
                && contains_range(&file.functions[function].body, &reference.bytes)
                && self.const_graph.may_call_loop(reference)
        })
    }

    pub fn get_state(&self, mutant: usize) -> &MutantState {
        &self.states[mutant]
    }

    pub fn is_switched(&self, mutant: usize) -> bool {
        matches!(self.states[mutant], MutantState::Inline | MutantState::FunctionCopy)
            && self.is_site_enabled(self.get_site_index(mutant))
    }

    pub fn get_site_index(&self, mutant: usize) -> SiteIndex {
        self.switches[mutant].expect("an instrumented mutant has a site").0
    }

    pub fn get_site(&self, mutant: usize) -> &SiteState {
        &self.sites[self.get_site_index(mutant)]
    }

    pub fn get_switch(&self, mutant: usize) -> u32 {
        self.switches[mutant].expect("an instrumented mutant has a switch").1
    }

    pub fn get_function(&self, (file, function): FunctionId) -> &Function {
        &self.files[file].functions[function]
    }

    /// Returns the `const fn`, constant or static that encloses `site`.
    pub fn find_enclosing_symbol(&self, site: SiteIndex) -> Option<SymbolIndex> {
        let SiteState { site, file, .. } = &self.sites[site];
        Some(self.const_graph.get_index(&self.files[*file].constants.declarations[site.declaration?].symbol))
    }

    fn is_site_enabled(&self, site: SiteIndex) -> bool {
        self.find_enclosing_symbol(site).is_none_or(|symbol| !self.const_graph.nodes[symbol].is_pinned)
    }

    /// Returns the mutants of `site` that are in `state`, or none if the site is in a pinned symbol.
    pub fn list_mutants(&self, site: SiteIndex, state: &MutantState) -> Vec<usize> {
        let mutants = self.sites[site].site.mutants.iter().copied();
        mutants.filter(|&mutant| self.states[mutant] == *state && self.is_site_enabled(site)).collect()
    }

    fn list_sites(&self, file: FileIndex, function: Option<FunctionIndex>) -> impl Iterator<Item = SiteIndex> {
        self.sites_by_function.get(&(file, function)).into_iter().flatten().copied()
    }

    /// Returns the sites in `function`, or else outside all functions, that have an inline switch.
    pub fn list_inline_sites(&self, file: FileIndex, function: Option<FunctionIndex>) -> Vec<SiteIndex> {
        let has_inline_mutant = |site: &SiteIndex| !self.list_mutants(*site, &MutantState::Inline).is_empty();
        self.list_sites(file, function).filter(has_inline_mutant).collect()
    }

    /// Returns the sites that have a switch in the transcriber of a macro whose name satisfies `predicate`.
    pub fn list_macro_sites(&self, predicate: impl Fn(&str) -> bool) -> Vec<SiteIndex> {
        let is_match = |SiteState { site, .. }: &SiteState| {
            site.macro_name.as_deref().is_some_and(&predicate) && site.mutants.iter().any(|&it| self.is_switched(it))
        };
        self.sites.iter_enumerated().filter(|(_, site)| is_match(site)).map(|(index, _)| index).collect()
    }

    pub fn list_copied_mutants(&self, (file, function): FunctionId) -> Vec<usize> {
        let sites = self.list_sites(file, Some(function));
        sites.flat_map(|site| self.list_mutants(site, &MutantState::FunctionCopy)).collect()
    }

    /// Sets the state of `mutant` to one that is not switched, unless the compiler has already given its result.
    pub fn set_final_state(&mut self, mutant: usize, state: MutantState) {
        if !matches!(self.states[mutant], MutantState::Unviable(_) | MutantState::Nonterminating) {
            self.states[mutant] = state;
        }
    }

    pub fn demote_mutant(&mut self, mutant: usize) {
        let is_copyable = |id: FunctionId| {
            let (function, copy_count) = (self.get_function(id), self.list_copied_mutants(id).len() + 1);
            function.is_copyable
                && contains_range(&function.body, &self.mutants[mutant].bytes)
                && !matches!(self.mutants[mutant].change, Change::Body(_))
                && copy_count <= MAX_FUNCTION_COPIES
                && copy_count * function.body.len() <= MAX_COPIED_BYTES
        };
        if self.states[mutant] == MutantState::Inline
            && self.get_site(mutant).get_function_id().is_some_and(is_copyable)
        {
            self.states[mutant] = MutantState::FunctionCopy;
        } else {
            self.set_final_state(mutant, MutantState::NeedsRebuild);
        }
    }

    /// Demotes the inline mutants of `site` if no form is left.
    pub fn set_failed_form_count(&mut self, site: SiteIndex, count: usize) {
        self.sites[site].failed_form_count = count;
        if self.sites[site].get_form().is_none() {
            self.list_mutants(site, &MutantState::Inline).into_iter().for_each(|mutant| self.demote_mutant(mutant));
        }
    }
}

impl SourceFile<'_> {
    /// The leading `::` keeps the path valid under `no_implicit_prelude`, but means the crate root in edition 2015.
    pub fn get_runtime_path(&self) -> &'static str {
        if self.source.edition == cargo_metadata::Edition::E2015 { " __mutate" } else { " ::__mutate" }
    }
}
