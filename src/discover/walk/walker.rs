//! The state of the walk through one file, and the creation of each mutant.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use cargo_metadata::cargo_platform::CfgExpr;
use syn::Attribute;

use super::macro_state::MacroState;
use crate::discover::attributes::AttributeFacts;
use crate::discover::fingerprints::Surroundings;
use crate::discover::ids::{IdAllocator, Key};
use crate::discover::macros::MacroFacts;
use crate::discover::operators;
use crate::discover::operators::context::{Context, Node, Proposal};
use crate::discover::skips::{Directives, Skip};
use crate::discover::wrappers::Wrappers;
use crate::model::mutant::{Change, Function, Mutant, MutationOperator, Source};
use crate::syntax::expressions;

pub struct Walker<'a> {
    pub context: Context<'a>,
    pub source: &'a Arc<Source>,
    pub wrappers: &'a Wrappers,
    pub skip_calls: &'a [String],
    pub directives: Directives,
    pub line_ends: Vec<usize>,
    /// The names of the enclosing inline modules, impls and functions.
    pub namespace: Vec<String>,
    /// The enclosing function or constant, and its component of each mutant id.
    pub enclosing_function: Option<(Arc<Function>, Key)>,
    pub conditions: Arc<[CfgExpr]>,
    pub skips: Vec<Skip>,
    /// The nearest enclosing condition, pattern or name, which distinguishes equal literals and `break`s.
    pub anchor: Key,
    /// As in [`Surroundings::statement`].
    pub statement: Range<usize>,
    pub concerns_error: bool,
    /// The sites of the `boundary` mutants that only change an integer tie.
    pub tie_sites: HashSet<Range<usize>>,
    /// The bodies of `size_hint` methods that no exact size depends on.
    pub size_hints: Vec<Range<usize>>,
    pub macro_state: MacroState,
    /// The macros that the functions of this file define, which the catalog lacks.
    pub local_macros: HashMap<String, MacroFacts>,
    pub ids: IdAllocator,
    pub patches: HashSet<(Range<usize>, Vec<u8>)>,
    pub mutants: Vec<(Mutant, Surroundings)>,
}

impl Walker<'_> {
    pub fn walk_with_attributes(&mut self, attributes: &[Attribute], walk: impl FnOnce(&mut Self)) {
        if attributes.is_empty() {
            walk(self)
        } else {
            self.walk_with_facts(&AttributeFacts::from_attributes(attributes), walk)
        }
    }

    pub fn walk_with_facts(&mut self, facts: &AttributeFacts, walk: impl FnOnce(&mut Self)) {
        if facts.is_test {
            return;
        }
        let outer = self.conditions.clone();
        if !facts.conditions.is_empty() {
            self.conditions = outer.iter().chain(&facts.conditions).cloned().collect();
        }
        self.walk_with_skip(Skip::list_from_attributes(facts), walk);
        self.conditions = outer;
    }

    pub fn walk_with_skip(&mut self, skip: impl IntoIterator<Item = Skip>, walk: impl FnOnce(&mut Self)) {
        let outer = self.skips.len();
        self.skips.extend(skip);
        walk(self);
        self.skips.truncate(outer);
    }

    pub fn walk_with_anchor(&mut self, anchor: Range<usize>, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.anchor, Key::default().with_code(&self.context.text[anchor]));
        walk(self);
        self.anchor = outer;
    }

    pub fn walk_in_statement(&mut self, statement: Range<usize>, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.statement, statement);
        walk(self);
        self.statement = outer;
    }

    pub fn walk_with_error_flag(&mut self, concerns_error: bool, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.concerns_error, concerns_error);
        walk(self);
        self.concerns_error = outer;
    }

    pub fn mutate_node(&mut self, node: &Node<'_>) {
        for (operator, propose) in operators::OPERATORS {
            for proposal in propose(node, &self.context) {
                self.add_mutant(operator, proposal, node);
            }
        }
    }

    fn add_mutant(&mut self, operator: MutationOperator, proposal: Proposal, node: &Node<'_>) {
        if !self.macro_state.allows_proposal(&proposal, self.context.text) {
            return;
        }
        let Proposal { site, change, patch, summary, concerns_error, constant_condition } = proposal;
        let Some((function, key)) = self.enclosing_function.clone() else { return };
        if !self.patches.insert(patch.normalize_edit(self.context.text)) {
            return;
        }
        let (offset, description) = match change {
            Change::Body(_) => (site.start, format!("replace {}{summary}", function.name)),
            _ => (patch.bytes.start, format!("{summary} in {}", function.name)),
        };
        let skip =
            self.directives.list_skips_at(offset).chain(self.skips.iter().rev()).find(|skip| {
                skip.covers_operator(operator) && skip.covers_name(|| self.format_name(offset, &description))
            });
        let suppressed = skip.map(|skip| skip.reason.clone());
        let mutation = self.compute_mutation_key(operator, &change, &site, &patch.bytes, node);
        let statement = if operator == MutationOperator::Body { &site } else { &self.statement }.clone();
        let mutant = Mutant {
            id: self.ids.allocate_id(key.with_key(mutation)),
            fingerprint: String::new(),
            has_duplicates: false,
            source: self.source.clone(),
            function,
            operator,
            site,
            change,
            bytes: patch.bytes,
            replacement: patch.replacement,
            line: 0,
            column: 0,
            description,
            conditions: self.conditions.clone(),
            concerns_error: concerns_error || self.concerns_error,
            suppressed,
            unproductive: None,
            role: None,
            is_in_opaque_macro: self.macro_state.is_opaque,
            constant_condition,
        };
        self.mutants.push((mutant, Surroundings { mutation, function: key, anchor: self.anchor, statement }));
    }

    /// As in [`Mutant::format_name`], for a mutant at `offset`.
    fn format_name(&self, offset: usize, description: &str) -> String {
        let line = self.line_ends.partition_point(|&end| end < offset) + 1;
        let column = self.context.text[..offset].chars().rev().take_while(|&character| character != '\n').count() + 1;
        format!("{}:{line}:{column}: {description}", self.source.path)
    }

    /// Distinguishes a mutant within its function. Any change to the hashed values changes users' stored ids.
    fn compute_mutation_key(
        &self,
        operator: MutationOperator,
        change: &Change,
        site: &Range<usize>,
        patched: &Range<usize>,
        node: &Node<'_>,
    ) -> Key {
        let Context { text, offsets, .. } = self.context;
        let key = Key::default().with_word(&operator.to_string());
        // Otherwise a mutant in a macro would renumber an equal one after it, whose id is already stored.
        let key = if self.macro_state.is_in_macro() { key.with_word("macro") } else { key };
        let key = match change {
            Change::Body(code) => return key.with_word(code),
            // A formatter adds and drops the braces that make an arm's body a statement.
            Change::Value(_) if operator == MutationOperator::Statement => key,
            Change::Value(code) => key.with_code(code),
            Change::Operator(word) | Change::Method(word) => key.with_word(word),
            Change::DeleteUnary | Change::DeleteStatement | Change::DeleteArm | Change::DeleteField => key,
            Change::DeleteCall | Change::Swap(_) | Change::IgnoreError => return key.with_code(&text[patched.clone()]),
        };
        let key = match (operator, node) {
            (_, Node::Arm { arm, .. }) => return key.with_code(self.context.get_node_text(&arm.pat)),
            (MutationOperator::Literal, Node::Expr(_, expr_context)) => {
                let consumer = expr_context
                    .consumer
                    .filter(|consumer| !expressions::has_nested_blocks(consumer))
                    .map(|consumer| &text[offsets.get_expr_range(consumer)]);
                key.with_key(self.anchor).with_code(consumer.unwrap_or_default())
            }
            (MutationOperator::Loop | MutationOperator::Return | MutationOperator::Variant, _) => {
                key.with_key(self.anchor)
            }
            _ => key,
        };
        key.with_code(&text[site.clone()])
    }
}
