//! The dependency graph of `const fn`s, constants and statics, and which of them can be deferred to run time.
//!
//! A deferred function loses its `const`, and a deferred constant or static selects its value at each use. A pinned
//! symbol keeps its declaration, so its mutants need a rebuild. References are resolved by name. A wrong resolution
//! cannot change a verdict, because any remaining compile-time use of a deferred symbol fails to compile.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use typed_index_collections::TiVec;

use super::constants::{
    CalleeOrigin, DeclarationKind, EvaluationContext, FileConstants, Reference, ReferenceKind, Symbol, SymbolIndex,
};
use super::site::{DeclarationIndex, FileIndex, contains_range};
use crate::syntax::predicates::is_capitalized;

/// The limit on the source text that is copied for the variants of one mutant.
const MAX_VARIANT_BYTES: usize = 8 << 10;

pub type SymbolSet = BTreeSet<SymbolIndex>;

#[derive(Clone)]
pub struct Node {
    pub symbol: Symbol,
    pub declarations: Vec<(FileIndex, DeclarationIndex)>,
    /// A constant or a static, as opposed to a function.
    pub is_value: bool,
    /// Its uses need the address of the value, and not a copy.
    pub is_place: bool,
    pub is_pinned: bool,
    has_receiver: bool,
    is_copyable: bool,
    byte_count: usize,
    /// It is a value, or the initializer of a value depends on it.
    is_evaluated: bool,
    /// It contains a loop or an unbounded call, or may depend on a symbol that does.
    may_loop: bool,
    /// It calls code whose loops cannot be limited.
    has_unbounded_call: bool,
    dependencies: Vec<SymbolIndex>,
    dependents: Vec<SymbolIndex>,
    /// The methods that its calls on receivers of unknown type may refer to.
    possible_dependencies: Vec<SymbolIndex>,
    possible_dependents: Vec<SymbolIndex>,
}

#[derive(Clone, Default)]
pub struct ConstGraph {
    pub nodes: TiVec<SymbolIndex, Node>,
    indexes_by_name: HashMap<String, Vec<SymbolIndex>>,
}

impl ConstGraph {
    pub fn new(files: &TiVec<FileIndex, &FileConstants>) -> Self {
        let mut graph = Self::default();
        files.iter_enumerated().for_each(|(file, constants)| graph.add_declarations(file, constants));
        let mut pinned = Vec::new();
        for constants in files {
            for reference in &constants.references {
                let targets = graph.resolve_reference(reference);
                if reference.kind == (ReferenceKind::Value { is_place: true }) {
                    targets.iter().for_each(|&target| graph.nodes[target].is_place = true);
                }
                match (reference.context, reference.kind) {
                    (EvaluationContext::Declaration(index), _) => {
                        graph.add_edges(graph.get_index(&constants.declarations[index].symbol), reference, &targets);
                    }
                    (EvaluationContext::RunTime, _) | (_, ReferenceKind::MethodCall(_)) => {}
                    (_, ReferenceKind::CompileFailDoctest) => pinned.extend(graph.collect_possible_callees(targets)),
                    (EvaluationContext::Fixed, _) => pinned.extend(targets),
                }
            }
        }
        graph.propagate_properties();
        pinned.extend(graph.filter_nodes(|node| node.is_evaluated).into_iter().filter(|&it| !graph.has_variants(it)));
        graph.pin_symbols(pinned);
        graph
    }

    fn add_declarations(&mut self, file: FileIndex, constants: &FileConstants) {
        for (declaration_index, declaration) in constants.declarations.iter_enumerated() {
            let index = self.find_index(&declaration.symbol).unwrap_or_else(|| self.add_node(&declaration.symbol));
            let node = &mut self.nodes[index];
            node.declarations.push((file, declaration_index));
            node.byte_count += declaration.bytes.len();
            node.is_copyable &= declaration.is_copyable;
            node.may_loop |= constants.loops.iter().any(|found| contains_range(&declaration.bytes, &found.bytes));
            match declaration.kind {
                DeclarationKind::Function { has_receiver, .. } => node.has_receiver |= has_receiver,
                DeclarationKind::Value { is_place, .. } => {
                    node.is_value = true;
                    node.is_place |= is_place;
                }
            }
        }
    }

    fn add_node(&mut self, symbol: &Symbol) -> SymbolIndex {
        self.indexes_by_name.entry(symbol.name.clone()).or_default().push(self.nodes.next_key());
        self.nodes.push_and_get_key(Node {
            symbol: symbol.clone(),
            declarations: Vec::new(),
            is_value: false,
            is_place: false,
            is_pinned: false,
            has_receiver: false,
            is_copyable: true,
            byte_count: 0,
            is_evaluated: false,
            may_loop: false,
            has_unbounded_call: false,
            dependencies: Vec::new(),
            dependents: Vec::new(),
            possible_dependencies: Vec::new(),
            possible_dependents: Vec::new(),
        })
    }

    fn add_edges(&mut self, source: SymbolIndex, reference: &Reference, targets: &[SymbolIndex]) {
        self.nodes[source].has_unbounded_call |= is_unknown_call(reference, targets);
        for &target in targets {
            if matches!(reference.kind, ReferenceKind::MethodCall(_)) {
                self.nodes[source].possible_dependencies.push(target);
                self.nodes[target].possible_dependents.push(source);
            } else {
                self.nodes[source].dependencies.push(target);
                self.nodes[target].dependents.push(source);
            }
        }
    }

    fn propagate_properties(&mut self) {
        for index in self.collect_reachable(self.filter_nodes(|node| node.is_value), |node| [&node.dependencies]) {
            self.nodes[index].is_evaluated = true;
        }
        let looping = self.filter_nodes(|node| !node.is_value && (node.may_loop || node.has_unbounded_call));
        for index in self.collect_reachable(looping, |node| [&node.dependents, &node.possible_dependents]) {
            self.nodes[index].may_loop = true;
            // Only a call with a known target can be redirected to a variant with limited loops.
            for caller in self.nodes[index].possible_dependents.clone() {
                self.nodes[caller].has_unbounded_call = true;
            }
        }
    }

    pub fn filter_nodes(&self, predicate: impl Fn(&Node) -> bool) -> Vec<SymbolIndex> {
        self.nodes.iter_enumerated().filter(|(_, node)| predicate(node)).map(|(index, _)| index).collect()
    }

    fn collect_reachable<const N: usize>(
        &self,
        roots: impl IntoIterator<Item = SymbolIndex>,
        get_edges: fn(&Node) -> [&Vec<SymbolIndex>; N],
    ) -> SymbolSet {
        self.collect_reachable_through(roots, get_edges, |_| true)
    }

    /// Returns `roots` and the nodes that are reachable from them along paths whose nodes all satisfy `predicate`.
    fn collect_reachable_through<const N: usize>(
        &self,
        roots: impl IntoIterator<Item = SymbolIndex>,
        get_edges: fn(&Node) -> [&Vec<SymbolIndex>; N],
        predicate: fn(&Node) -> bool,
    ) -> SymbolSet {
        let (mut stack, mut visited) = (Vec::from_iter(roots), SymbolSet::new());
        while let Some(index) = stack.pop() {
            if visited.insert(index) {
                let neighbors = get_edges(&self.nodes[index]).into_iter().flatten();
                stack.extend(neighbors.filter(|&&neighbor| predicate(&self.nodes[neighbor])));
            }
        }
        visited
    }

    fn list_by_name(&self, name: &str) -> impl Iterator<Item = SymbolIndex> {
        self.indexes_by_name.get(name).into_iter().flatten().copied()
    }

    pub fn find_index(&self, symbol: &Symbol) -> Option<SymbolIndex> {
        self.list_by_name(&symbol.name).find(|&index| self.nodes[index].symbol == *symbol)
    }

    pub fn get_index(&self, declared_symbol: &Symbol) -> SymbolIndex {
        self.find_index(declared_symbol).expect("every declaration has a node")
    }

    fn resolve_reference(&self, reference: &Reference) -> Vec<SymbolIndex> {
        let is_target = |node: &Node| match reference.kind {
            ReferenceKind::Value { .. } | ReferenceKind::Call(_) => node.symbol == reference.symbol,
            ReferenceKind::MethodCall(_) => node.has_receiver,
            ReferenceKind::UnparsedValue => node.is_value,
            ReferenceKind::CompileFailDoctest => true,
        };
        self.list_by_name(&reference.symbol.name).filter(|&index| is_target(&self.nodes[index])).collect()
    }

    /// Whether `reference` is a call that may not terminate for some arguments.
    pub fn may_call_loop(&self, reference: &Reference) -> bool {
        let targets = self.resolve_reference(reference);
        let is_looping_function = |&index: &SymbolIndex| self.nodes[index].may_loop && !self.nodes[index].is_value;
        is_unknown_call(reference, &targets) || targets.iter().any(is_looping_function)
    }

    /// Returns the symbols that need a variant for each mutant of `mutated`: the evaluated symbols that depend on it,
    /// and the functions that they call whose loops must be limited.
    pub fn collect_variant_symbols(&self, mutated: SymbolIndex) -> SymbolSet {
        if !self.nodes[mutated].is_evaluated {
            return SymbolSet::new();
        }
        let affected = self.collect_reachable_through([mutated], |node| [&node.dependents], |node| node.is_evaluated);
        self.collect_reachable_through(affected, |node| [&node.dependencies], |node| node.may_loop && !node.is_value)
    }

    fn has_variants(&self, mutated: SymbolIndex) -> bool {
        let nodes = Vec::from_iter(self.collect_variant_symbols(mutated).into_iter().map(|index| &self.nodes[index]));
        nodes.iter().all(|node| node.is_copyable && !node.has_unbounded_call)
            && nodes.iter().map(|node| node.byte_count).sum::<usize>() <= MAX_VARIANT_BYTES
    }

    /// Returns `symbols` and every symbol that they may depend on.
    pub fn collect_possible_callees(&self, symbols: Vec<SymbolIndex>) -> SymbolSet {
        self.collect_reachable(symbols, |node| [&node.dependencies, &node.possible_dependencies])
    }

    /// Pins `symbols` and their transitive dependencies. Returns true if any was not yet pinned.
    pub fn pin_symbols(&mut self, symbols: impl IntoIterator<Item = SymbolIndex>) -> bool {
        let mut has_changed = false;
        for index in self.collect_reachable(symbols, |node| [&node.dependencies]) {
            has_changed |= !std::mem::replace(&mut self.nodes[index].is_pinned, true);
        }
        has_changed
    }

    /// Returns `mutated` and the unpinned symbols that may depend on them, all of which must be deferred.
    pub fn collect_deferred_symbols(&self, mutated: SymbolSet) -> SymbolSet {
        let is_unpinned = |node: &Node| !node.is_pinned;
        self.collect_reachable_through(mutated, |node| [&node.dependents, &node.possible_dependents], is_unpinned)
    }

    /// Returns the symbols of `deferred` that the compiler's `message` shows to be needed at compile time.
    pub fn find_symbols_in_message(&self, message: &str, deferred: &SymbolSet) -> Vec<SymbolIndex> {
        static NON_CONST_CALL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"non-const (?:fn|function|method|associated function) `([^`]+)`").unwrap());
        static DEFERRED_TYPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"LateConst<[^`\n]*?, (\d+)>").unwrap());
        let indexes = DEFERRED_TYPE.captures_iter(message).filter_map(|captures| captures[1].parse::<usize>().ok());
        let mut symbols = Vec::from_iter(indexes.map(SymbolIndex::from).filter(|index| deferred.contains(index)));
        let paths = NON_CONST_CALL.captures_iter(message).filter_map(|captures| captures.get(1));
        // A trait method, printed as `<T as Trait>::name`, is never deferred.
        for path in paths.map(|path| path.as_str()).filter(|path| !path.contains(" as ")) {
            let segments = path.split("::").filter(|segment| !segment.contains('>'));
            let Some(name) = segments.filter_map(|segment| split_identifiers(segment).next()).last() else { continue };
            let candidates = Vec::from_iter(self.list_by_name(name).filter(|index| deferred.contains(index)));
            let has_matching_owner = |index: &SymbolIndex| match &self.nodes[*index].symbol.owner {
                Some(owner) => split_identifiers(path).any(|identifier| identifier == owner),
                None => !split_identifiers(path).any(is_capitalized),
            };
            // No owner matches if the `impl` names its type through an alias.
            let has_match = candidates.iter().any(has_matching_owner);
            let functions = candidates.into_iter().filter(|index| !has_match || has_matching_owner(index));
            symbols.extend(self.collect_possible_callees(functions.collect()));
        }
        symbols
    }
}

fn is_unknown_call(reference: &Reference, targets: &[SymbolIndex]) -> bool {
    let (ReferenceKind::Call(origin) | ReferenceKind::MethodCall(origin)) = reference.kind else { return false };
    origin == CalleeOrigin::External || origin == CalleeOrigin::Local && targets.is_empty()
}

/// Splits text that need not be Rust code, such as a compiler message.
pub fn split_identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|word| !word.is_empty())
}
