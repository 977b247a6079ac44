//! The state of the traversal of one file. `visitor`, `forms`, `items` and `references` add its methods.

use std::collections::{HashMap, HashSet};

use syn::Expr;
use typed_index_collections::TiVec;

use super::context::{ExprContext, Scope};
use super::facts::Facts;
use super::variables::Variables;
use crate::instrument::constants::FileConstants;
use crate::instrument::site::{ByteRange, Function, FunctionIndex, Site};
use crate::model::mutant::{Mutant, Source};
use crate::syntax::Offsets;

#[derive(Default)]
pub struct FileAnalysis {
    pub sites: Vec<Site>,
    pub functions: TiVec<FunctionIndex, Function>,
    pub constants: FileConstants,
    /// The names of macros with a call that may determine a variable's type or a closure's captures.
    pub constraining_macros: HashSet<String>,
}

pub struct Analyzer<'a> {
    pub source: &'a Source,
    pub offsets: &'a Offsets,
    pub facts: &'a Facts,
    pub mutants: &'a [Mutant],
    /// The mutants whose nodes have not been visited, by site.
    pub pending_mutants: HashMap<ByteRange, Vec<usize>>,
    /// The contexts that parents have set for children that have not been visited.
    pub pending_contexts: HashMap<*const Expr, ExprContext>,
    /// The ranges of paths that are borrowed or indexed.
    pub place_paths: HashSet<ByteRange>,
    /// The variables that were declared without a value, up to the current node.
    pub uninitialized_names: HashSet<String>,
    /// Of the current function.
    pub variables: Variables,
    pub scope: Scope,
    /// The macro whose transcriber is being visited.
    pub macro_name: Option<String>,
    pub analysis: FileAnalysis,
}

impl<'a> Analyzer<'a> {
    pub fn new(
        source: &'a Source,
        offsets: &'a Offsets,
        facts: &'a Facts,
        mutants: &'a [Mutant],
        own_mutants: &[usize],
    ) -> Self {
        let mut pending_mutants: HashMap<ByteRange, Vec<usize>> = HashMap::new();
        for &mutant in own_mutants {
            pending_mutants.entry(mutants[mutant].site.clone()).or_default().push(mutant);
        }
        let (pending_contexts, place_paths, uninitialized_names, variables, scope, analysis) = Default::default();
        Self {
            source,
            offsets,
            facts,
            mutants,
            pending_mutants,
            pending_contexts,
            place_paths,
            uninitialized_names,
            variables,
            scope,
            macro_name: None,
            analysis,
        }
    }

    pub fn set_context(&mut self, child: &Expr, context: ExprContext) {
        self.pending_contexts.insert(child, context);
    }

    pub fn with_scope(&mut self, update_scope: impl FnOnce(&mut Scope), visit: impl FnOnce(&mut Self)) {
        let outer_scope = self.scope.clone();
        update_scope(&mut self.scope);
        visit(self);
        self.scope = outer_scope;
    }

    /// Whether the code at `bytes` may be moved to a single line, which changes the line numbers that it reports.
    pub fn is_collapsible(&self, bytes: &ByteRange) -> bool {
        let line_dependent = self.facts.line_dependent_offsets.get(&self.source.path).into_iter().flatten();
        !self.source.text[bytes.clone()].contains('\n')
            || !self.facts.observes_lines && !line_dependent.into_iter().any(|offset| bytes.contains(offset))
    }
}
