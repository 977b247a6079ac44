//! How the removal of code affects the captures and the inferred types of a function's variables.

use std::collections::HashSet;

use super::context::Closure;
use crate::instrument::site::{ByteRange, contains_range};

/// How much of a type is known from the code up to and including an expression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TypeState {
    #[default]
    Resolved,
    /// The result of an unknown function, whose type may be inferred from its uses.
    Unknown,
    /// A number without a type, which falls back to `i32` or `f64`.
    Numeric,
    /// A type with a parameter that is inferred from its uses, such as `Vec<_>`.
    Partial,
}

/// How one use of a variable takes part in the inference of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It neither constrains the type nor depends on it.
    None,
    /// It may constrain the type, and does not depend on it.
    Constrains,
    /// It may constrain the type, and may need it to be known already.
    Depends,
    /// It determines the type of a number without one. Any other type must be known already, as for an operator.
    ResolvesNumber,
    /// It determines the type.
    Resolves,
}

pub struct Binding {
    pub name: String,
    pub start: usize,
    /// At the current point of the traversal.
    pub state: TypeState,
    pub may_need_drop: bool,
    /// Indexes into `Variables::uses`, in order.
    pub uses: Vec<usize>,
}

pub struct VariableUse {
    pub offset: usize,
    pub binding: usize,
    /// The fields that are accessed, outermost first.
    pub fields: Vec<String>,
    /// The type was resolved before this use.
    pub is_resolved: bool,
    /// Before this use, the variable was a number without a type.
    pub is_numeric: bool,
    pub effect: Effect,
    /// It may move the value out of the variable.
    pub may_move: bool,
}

#[derive(Default)]
pub struct Variables {
    pub bindings: Vec<Binding>,
    /// Sorted by offset.
    pub uses: Vec<VariableUse>,
    /// The expressions whose state is `Numeric` or `Partial`.
    pub unresolved_expressions: HashSet<ByteRange>,
    /// The arms that may determine the result type of their `match`.
    pub typed_arms: HashSet<ByteRange>,
    /// Code that may determine a type other than through a variable: a pattern, or the value that a closure returns.
    pub type_sources: Vec<ByteRange>,
    /// The offsets of calls, paths to constants and `const` blocks.
    pub instantiation_offsets: Vec<usize>,
}

impl Variables {
    fn list_uses_within(&self, bytes: &ByteRange) -> impl Iterator<Item = (&VariableUse, &Binding)> {
        let first_index = self.uses.partition_point(|found| found.offset < bytes.start);
        let uses = self.uses[first_index..].iter().take_while(|found| found.offset < bytes.end);
        uses.map(|found| (found, &self.bindings[found.binding]))
    }

    fn list_uses_of(&self, binding: &Binding) -> impl Iterator<Item = &VariableUse> {
        binding.uses.iter().map(|&index| &self.uses[index])
    }

    pub fn is_resolved(&self, expression: &ByteRange) -> bool {
        !self.unresolved_expressions.contains(expression)
    }

    pub fn determines_parent_type(&self, arm: &ByteRange) -> bool {
        self.typed_arms.contains(arm)
    }

    pub fn has_droppable_binding(&self) -> bool {
        self.bindings.iter().any(|binding| binding.may_need_drop)
    }

    pub fn instantiates_code(&self, bytes: &ByteRange) -> bool {
        self.instantiation_offsets.iter().any(|offset| bytes.contains(offset))
    }

    /// Whether some type may be inferred differently, or not at all, without the code at `removed`.
    pub fn changes_inference(&self, removed: &ByteRange) -> bool {
        let is_resolved_later = |found: &VariableUse, binding| {
            let mut effects = self.list_uses_of(binding).filter(|it| it.offset >= removed.end).map(|it| it.effect);
            let effect = effects.find(|effect| !matches!(effect, Effect::None | Effect::Constrains));
            effect == Some(Effect::Resolves) || effect == Some(Effect::ResolvesNumber) && found.is_numeric
        };
        self.type_sources.iter().any(|source| contains_range(removed, source))
            || self.list_uses_within(removed).any(|(found, binding)| {
                binding.start < removed.start
                    && !found.is_resolved
                    && found.effect != Effect::None
                    && !is_resolved_later(found, binding)
            })
    }

    /// Whether `closure` may own fewer values without the code at `removed`, so that they are dropped later.
    pub fn changes_captures(&self, removed: &ByteRange, closure: &Closure, captures_fields: bool) -> bool {
        self.list_uses_within(removed).any(|(found, binding)| {
            let is_elsewhere =
                |other: &&VariableUse| closure.bytes.contains(&other.offset) && !removed.contains(&other.offset);
            let has_same_capture = |other: &VariableUse| !captures_fields || found.fields.starts_with(&other.fields);
            let is_captured_elsewhere = || self.list_uses_of(binding).filter(is_elsewhere).any(has_same_capture);
            binding.start < closure.bytes.start
                && binding.may_need_drop
                && if closure.is_move { !is_captured_elsewhere() } else { found.may_move }
        })
    }
}
